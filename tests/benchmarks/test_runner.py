"""Tuning, metering and isolation, on programs made for the purpose."""

import math
import os
import time
from types import SimpleNamespace

import numpy as np

from benchmarks import meters, report, runner
from benchmarks.measure import Options, measure
from benchmarks.model import Program, Trial, Workload
from gpumod.backend import CPU


def nothing(case):
    return SimpleNamespace(size="nothing", nbytes=0)


def idle(given):
    return Trial(lambda phases: None, lambda output: {})


def raising(given):
    return Trial(lambda phases: 1 / 0, dict)


def crashing(given):
    return Trial(lambda phases: os._exit(7), dict)


def hanging(given):
    return Trial(lambda phases: time.sleep(600), dict)


def run(programs, peers=None, timeout=60, **fields):
    workloads = {"toy": Workload(nothing, programs, **fields)}
    rows = runner.run(workloads, {"toy": peers or programs}, Options(repeats=3, timeout=timeout))
    return {row["program"]: row for row in rows}


def test_a_failure_costs_only_its_own_row():
    rows = run({make.__name__: Program(make) for make in (raising, crashing, idle)})
    assert [row["status"] for row in rows.values()] == ["failed", "failed", "ok"]
    assert rows["raising"]["reason"] == "ZeroDivisionError: division by zero"
    assert rows["crashing"]["reason"] == "its process ended with code 7"
    assert rows["idle"]["seconds"] == sorted(rows["idle"]["times"])[1]


def test_an_overlong_call_is_stopped_and_bounds_the_time():
    run({"idle": Program(idle)})  # so that the server's start does not count against the limit
    rows = run({"hanging": Program(hanging)}, timeout=2)
    assert rows["hanging"]["status"] == "overlong"
    facts = {"command": "", "date": "", "scale": 1, "device": "cpu", "copy_bandwidth": 1}
    table = report.markdown(facts | {"rows": list(rows.values()), "targets": []})
    assert "| hanging | cpu | > 2 s | **overlong**" in table


def test_what_cannot_run_is_left_out_with_the_reason(tmp_path):
    programs = {"a": Program(idle, "no_such_module"), "b": Program(idle), "gpumod": Program(idle)}
    rows = run(programs, peers=["a"])
    assert rows["a"]["reason"] == "no_such_module is not installed"
    assert rows["b"]["reason"] == "not in --peers"
    assert rows["gpumod"]["status"] == "ok"
    assert "GPUMOD_DATA" in run(programs, file=tmp_path / "gone.tsv")["gpumod"]["reason"]


def tuned(monkeypatch, *ladders):
    """The row of a program whose settings name their own cost and residual."""
    clock = [0.0]
    monkeypatch.setattr(meters, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def call(phases, cost, residual):
        clock[0] += cost + 100 * (clock[0] == 0)  # the first call compiles
        return {"residual": residual}

    settings = [[{"cost": c, "residual": r} for c, r in ladder] for ladder in ladders]
    program, row = Program(lambda given: Trial(call, dict, settings, tolerance=1)), {}
    for fields in measure(Workload(nothing, {"toy": program}), "toy", Options()):
        row |= fields
    return row


def test_the_quickest_setting_that_is_accurate_is_timed(monkeypatch):
    row = tuned(monkeypatch, [(3, 0.5), (1, 0.1)], [(1, 2), (2, math.nan), (4, 0.1)])
    assert (row["seconds"], row["first_seconds"], row["accurate"]) == (3, 103, True)


def test_a_peer_that_never_gets_there_is_timed_at_its_closest(monkeypatch):
    row = tuned(monkeypatch, [(1, 9), (2, 3), (3, 5)])
    assert (row["seconds"], row["residual"], row["accurate"]) == (2, 3, False)


def test_peak_memory_counts_what_was_freed_again_but_nothing_earlier():
    np.ones(25_000_000)
    with meters.peak_memory(CPU) as peak:
        np.ones(10_000_000)
        assert 70e6 < peak() < 120e6
