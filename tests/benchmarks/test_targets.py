"""Targets, against rows worked by hand."""

import pytest

from benchmarks.targets import TARGETS, judge
from benchmarks.workloads import WORKLOADS, under


def row(workload, entrant, **fields):
    return {"workload": workload, "entrant": entrant, "status": "ok", "accurate": True} | fields


def race(ours=None, eigsh=None, lobpcg=None):
    return [
        row("planted-1m", "gpumod", seconds=0.02, nmi=0.99) | (ours or {}),
        row("planted-1m", "stock-eigsh", seconds=0.08, nmi=0.98) | (eigsh or {}),
        row("planted-1m", "stock-lobpcg", seconds=0.2, nmi=0.995) | (lobpcg or {}),
    ]


def outcomes(rows, device="cuda:0", scale=1):
    found = judge(rows, device, scale)
    return [(each["figure"] and round(each["figure"], 6), each["outcome"]) for each in found]


def test_the_rival_is_the_quicker_peer():
    assert outcomes(race()) == [(4, "missed"), (0.01, "met"), (0.02, "met")]


def test_a_peer_short_of_the_tolerance_gives_way_to_one_within_it():
    assert outcomes(race(eigsh={"accurate": False}))[:2] == [(10, "met"), (-0.005, "missed")]


def test_nothing_is_met_against_a_peer_that_was_left_out():
    assert outcomes(race(eigsh={"status": "left out"}))[:2] == [(None, "not measured")] * 2


@pytest.mark.parametrize("fault", [{"accurate": False}, {"status": "failed"}])
def test_a_faulty_row_of_ours_meets_nothing(fault):
    assert {outcome for _, outcome in outcomes(race(ours=fault))} == {"missed"}


@pytest.mark.parametrize("elsewhere", [{"device": "cpu"}, {"scale": 0.1}])
def test_a_target_holds_only_on_its_device_at_full_size(elsewhere):
    assert all(outcome.startswith("not judged") for _, outcome in outcomes(race(), **elsewhere))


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


def test_every_target_can_be_measured():
    fields = dict.fromkeys(["seconds", "nmi", "q", "k", "over_floor", "input_bytes"], 1)
    rows = [
        row(name, who, peak_bytes=1, **fields)
        for name, workload in WORKLOADS.items()
        for who in workload.entrants
    ]
    found = outcomes(rows)
    assert len(found) == len(TARGETS) and {outcome for _, outcome in found} == {"met", "missed"}
