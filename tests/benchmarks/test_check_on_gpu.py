"""scripts/check-on-gpu, with stages made for the purpose. CI rehearses the real ones."""

import os
import runpy
import subprocess
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

import gpumod
from benchmarks.model import ROOT

SCRIPT = ROOT / "scripts/check-on-gpu"
check = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def stage(name, program, share=1, **fields):
    return check.Stage(name, share, [sys.executable, "-S", "-u", "-c", program], **fields)


def run_all(stages, folder, seconds=600):
    passed = check.run_all(stages, time.monotonic() + seconds, folder, dict(os.environ), ["# A"])
    return passed, (folder / "report.md").read_text()


def test_a_failure_costs_only_its_own_stage_and_the_report_is_written_as_it_goes(tmp_path):
    stages = [
        stage("broken", "1 / 0"),
        stage("lacking", "", needs=("no_such_module",)),
        stage("last", f"assert 'ZeroDivision' in open({str(tmp_path / 'report.md')!r}).read()"),
    ]
    passed, report = run_all(stages, tmp_path)
    assert not passed and "| broken | failed: exit status 1" in report
    assert "| lacking | skipped: no_such_module is missing" in report
    assert "| last | passed" in report


@pytest.mark.parametrize(
    "lacking",
    [stage("lacking", "", needs=("no_such_module",)), check.Stage("lacking", 1, ["no-tool"])],
)
def test_a_skipped_stage_fails_the_check(tmp_path, capsys, lacking):
    passed, report = run_all([lacking, stage("last", "")], tmp_path)
    assert not passed and "| last | passed" in report
    assert "The check fails, since it skipped lacking." in capsys.readouterr().out


def test_a_stage_that_hangs_is_killed_with_all_that_it_started(tmp_path):
    program = f"""if True:
        import os, signal, time
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if child := os.fork():
            open({str(tmp_path / "child")!r}, "w").write(str(child))
        time.sleep(600)"""
    passed, report = run_all([stage("hung", program), stage("next", "", 99)], tmp_path, 400)
    assert not passed and "| hung | failed: out of time" in report and "| next | passed" in report
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((tmp_path / "child").read_text())).status() == "zombie"


@pytest.mark.parametrize(
    ("faults", "outcome"), [("[]", "used its time"), ('["no good"]', "failed: no good")]
)
def test_a_benchmark_may_outlast_its_time_but_not_hide_a_fault(tmp_path, faults, outcome):
    benchmark = stage("benchmark", "", tables=tmp_path / "results.md", open_ended=True)
    assert check.unfinished(benchmark) == "failed: out of time"
    (tmp_path / "results.md").write_text("")
    (tmp_path / "results.json").write_text(f'{{"faults": {faults}}}')
    assert check.unfinished(benchmark) == outcome


BANNER = "========= COMPUTE-SANITIZER\n"


@pytest.mark.parametrize(
    ("printed", "outcome"),
    [
        ("ok      product\n..s..\n========= ERROR SUMMARY: 0 errors", "incomplete"),
        ("========= Error: process didn't terminate successfully\n=========", "incomplete"),
        ("========== short test summary info ==========", "incomplete"),
        ("..========= Invalid __global__ read of size 4 bytes", "failed"),
        ("========= RACECHECK SUMMARY: 2 hazards displayed", "failed"),
        ("FAILED  product: it differs", "failed"),
        ("..F.", "failed"),
    ],
)
def test_a_sanitizer_that_runs_out_of_time_fails_only_if_it_found_an_error(
    tmp_path, monkeypatch, printed, outcome
):
    def overrun(stage, seconds, log, variables):
        log.write_text(BANNER + printed)
        return check.unfinished(stage)

    monkeypatch.setitem(check.run_all.__globals__, "run", overrun)
    passed, report = run_all([stage("memcheck", "", slowed=True)], tmp_path)
    assert f"| memcheck | {outcome}" in report and passed == (outcome == "incomplete")


def test_packed_graphs_are_found_where_there_is_no_data_folder(tmp_path, monkeypatch):
    files = list(check.GRAPHS.values())
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    carried = tmp_path / "clone/gpu-data"
    monkeypatch.setitem(check.pack.__globals__, "ROOT", carried.parent)
    monkeypatch.setitem(check.pack.__globals__, "CARRIED", carried)
    monkeypatch.setenv("GPUMOD_DATA", str(tmp_path))
    check.pack()
    monkeypatch.delenv("GPUMOD_DATA")
    assert check.environment(tmp_path, rehearse=False)["GPUMOD_DATA"] == str(carried)
    assert [(carried / name).read_text() for name in files] == files


def test_the_graphs_of_the_benchmarks_and_of_the_quality_targets_are_packed():
    from benchmarks.graphs import LEAST_Q
    from benchmarks.workloads import select

    named = f"{check.ON_THE_GPU} {check.BESIDE_THE_CPU} {check.PROFILED}".split()
    read = {workload.file.name for workload in select(named).values() if workload.file}
    assert {name.partition(".")[0] for name in read} | LEAST_Q.keys() <= check.GRAPHS.keys()


def test_missing_dependencies_are_named_at_once(tmp_path):
    done = subprocess.run([sys.executable, "-S", SCRIPT], cwd=tmp_path, capture_output=True)
    assert done.returncode == 2 and b"cannot import numpy, scipy, numba" in done.stderr


def test_a_checkout_that_is_not_installed_knows_its_version(tmp_path):
    program = "import importlib.metadata as m; print(m.version('gpumod-cluster'))"
    variables = check.environment(tmp_path, rehearse=False)
    printed = subprocess.check_output([sys.executable, "-S", "-c", program], env=variables)
    assert printed.decode().strip() == check.PROJECT["version"]


def test_the_real_stages_name_real_workloads_and_peers():
    from benchmarks.speed import PEERS
    from benchmarks.workloads import WORKLOADS, under

    assert all(map(under, f"{check.ON_THE_GPU} {check.BESIDE_THE_CPU}".split()))
    assert set(check.PROFILED.split()) <= WORKLOADS.keys()
    assert set(f"{check.GPU_PEERS} {check.CPU_PEERS}".split()) <= set(PEERS)


def test_the_generated_roads_are_as_sparse_as_road_fla(tmp_path):
    graph = gpumod.read_graph(check.write_roads(tmp_path / "roads.tsv", 0.01))
    assert (graph.n_nodes, graph.n_edges) == pytest.approx((10_704, 13_440), rel=0.03)
