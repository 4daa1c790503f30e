"""Targets, against rows worked by hand."""

from unittest.mock import patch

import pytest

from benchmarks.judging import faults, judge
from benchmarks.misses import QUALITY_MISSES, SPEED_MISSES
from benchmarks.quality.tables import Target
from benchmarks.targets import CPU_TARGETS, GPU_TARGETS
from benchmarks.workloads import WORKLOADS, under


@pytest.fixture(autouse=True)
def _no_known_misses():
    with patch.dict(SPEED_MISSES, clear=True):
        yield


def row(workload, program, **fields):
    return {"workload": workload, "program": program, "status": "ok", "accurate": True} | fields


def race(ours=None, eigsh=None, lobpcg=None):
    return [
        row("planted-1m", "gpumod", seconds=0.02, nmi=0.99) | (ours or {}),
        row("planted-1m", "stock-eigsh", seconds=0.08, nmi=0.98) | (eigsh or {}),
        row("planted-1m", "stock-lobpcg", seconds=0.2, nmi=0.995) | (lobpcg or {}),
    ]


def outcomes(rows, device="cuda:0", scale=1):
    found = judge(rows, device, scale)
    return [(each["figure"] and round(each["figure"], 6), each["outcome"]) for each in found]


def test_the_quicker_peer_counts():
    assert outcomes(race()) == [(4, "missed"), (0.01, "met"), (0.02, "met")]


def test_a_peer_short_of_the_tolerance_gives_way_to_one_within_it():
    assert outcomes(race(eigsh={"accurate": False}))[:2] == [(10, "met"), (-0.005, "missed")]


@pytest.mark.parametrize("status", ["left out", "failed"])
def test_nothing_is_met_against_a_peer_that_did_not_finish(status):
    assert outcomes(race(eigsh={"status": status}))[:2] == [(None, "not measured")] * 2


def test_nothing_is_met_against_peers_that_are_all_wrong():
    wrong = {"accurate": False, "seconds": 9}
    assert outcomes(race(eigsh=wrong, lobpcg=wrong))[:2] == [(None, "not measured")] * 2


@pytest.mark.parametrize("fault", [{"accurate": False}, {"status": "failed"}])
def test_a_faulty_row_of_ours_meets_nothing(fault):
    assert {outcome for _, outcome in outcomes(race(ours=fault))} == {"missed"}


def beside_plm(ours=None, plm=None):
    return [
        row("no-k/planted-1m", "gpumod", seconds=2, nmi=0.98, q=0.6, cores=2) | (ours or {}),
        row("no-k/planted-1m", "plm", seconds=5, nmi=0.98, q=0.61) | (plm or {}),
    ]


def test_a_target_holds_only_on_its_device_at_full_size():
    assert {outcome for _, outcome in outcomes(race(), scale=0.1)} == {
        "not judged: it is for full size"
    }
    assert {outcome for _, outcome in outcomes(race(), "cpu")} == {
        "not measured",
        "an aim, not measured",
    }
    assert outcomes(beside_plm()) == []
    assert outcomes(beside_plm({"cores": 16}), "cpu")[0] == (2.5, "not judged: it is for 2 cores")


@pytest.mark.parametrize(
    ("ours", "outcome"),
    [
        ({}, "met"),
        ({"nmi": 0.9, "q": 0.608}, "met"),
        ({"nmi": 0.979, "q": 0.606}, "missed on quality"),
    ],
)
def test_speed_counts_only_at_the_peers_nmi_or_near_its_q(ours, outcome):
    assert outcomes(beside_plm(ours), "cpu")[0] == (2.5, outcome)


def test_a_real_graph_has_no_nmi_to_plead():
    rows = [
        row("league/road-fla", "gpumod", seconds=1, q=0.982),
        row("league/road-fla", "plm", seconds=5, q=0.995),
    ]
    assert (5, "missed on quality") in outcomes(rows, "cpu")


def test_only_a_target_is_a_fault_and_not_an_aim():
    assert outcomes(rows := beside_plm(), "cpu")[1] == (2.5, "an aim, missed")
    assert faults(rows, judge(rows, "cpu", 1)) == []
    rows = beside_plm(plm={"seconds": 1})
    assert len(faults(rows, judge(rows, "cpu", 1))) == 1


def test_a_mean_takes_every_graph_and_a_stopped_peer_counts_for_its_limit():
    names = under("solve")
    rows = [row(name, "gpumod", seconds=2) for name in names]
    rows += [row(name, "raft", seconds=1) for name in names[1:]]
    assert outcomes(rows) == [(None, "not measured")] * 2
    rows.append(row(names[0], "raft", status="overlong", over_seconds=6 ** len(names)))
    assert outcomes(rows) == [(0.5, "missed"), (3, "met")]


def test_memory_includes_the_graph():
    rows = [
        row("planted-10m", "gpumod", input_bytes=100, peak_bytes=500),
        row("planted-10m/tenth", "gpumod", input_bytes=10, peak_bytes=40),
    ]
    assert outcomes(rows)[-1] == (12, "missed")


@pytest.mark.parametrize(("device", "targets"), [("cpu", CPU_TARGETS), ("cuda:0", GPU_TARGETS)])
def test_every_target_can_be_measured(device, targets):
    fields = "seconds nmi q k over_floor input_bytes peak_bytes edges ids_changed"
    fields += " ami recall graph_bytes one_thread outside_steps"
    rows = [
        row(name, who, **dict.fromkeys(fields.split(), 1))
        for name, workload in WORKLOADS.items()
        for who in workload.programs
    ]
    found = [outcome.removeprefix("an aim, ") for _, outcome in outcomes(rows, device)]
    assert len(found) >= len(targets) and set(found) == {"met", "missed"}


@pytest.mark.parametrize(("seconds", "is_fault"), [(3, False), (2.6, False), (2, True)])
def test_a_known_miss_is_a_fault_only_once_it_has_grown(monkeypatch, seconds, is_fault):
    rows = beside_plm(plm={"seconds": seconds})
    key = "no-k/planted-1m", "times faster than PLM, at its quality"
    monkeypatch.setitem(SPEED_MISSES, key, 1.5)
    assert bool(faults(rows, judge(rows, "cpu", 1))) == is_fault


@pytest.mark.parametrize(
    ("figure", "outcome"), [(0.5, "Met"), (0.4, "A known miss"), (0.3999, "MISSED")]
)
def test_a_known_miss_in_quality_may_not_grow(monkeypatch, figure, outcome):
    monkeypatch.setitem(QUALITY_MISSES, "AMI", 0.4)
    monkeypatch.setitem(QUALITY_MISSES, "loss", -0.4)
    assert Target.at_least("AMI", figure, 0.5).outcome == outcome
    assert Target.at_most("loss", -figure, -0.5).outcome == outcome
    assert Target.at_least("NMI", 0.4, 0.5).outcome == "MISSED"
