"""`python -m benchmarks`, end to end. Nothing here asserts a speed."""

import json

import pytest

from benchmarks.__main__ import COMMANDS
from benchmarks.__main__ import main as dispatch
from benchmarks.speed import PEERS, main, plan
from benchmarks.workloads import QUICK, WORKLOADS, select


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    status = main(["--quick", "--repeats", "1", "-o", str(folder)])
    return status, folder, json.loads((folder / "results.json").read_text())


def rows_of(quick, workload):
    rows = [row for row in quick[2]["rows"] if row["workload"] == workload]
    return {row["program"]: row for row in rows if row["status"] != "left out"}


def test_every_row_is_measured_or_says_why_not(quick):
    status, _, results = quick
    expected = [(name, who) for name in QUICK for who in WORKLOADS[name].programs]
    assert [(row["workload"], row["program"]) for row in results["rows"]] == expected
    for row in results["rows"]:
        if row["status"] == "left out":
            assert row["reason"] in ("it needs a GPU", "networkit is not installed")
            continue
        assert row["status"] == "ok", row
        assert row["accurate"] and row["times"] == [row["seconds"]]
        assert "cores" in row["hardware"] and {"gpumod", "scipy"} <= row["versions"].keys()
        assert "peak_bytes" in row
    assert status == 0


def test_every_program_finds_the_planted_blocks(quick):
    rows = rows_of(quick, "planted-200k")
    assert all(row["nmi"] > 0.95 and 0.55 < row["q"] < 0.7 for row in rows.values())
    assert "solve" in rows["gpumod"]["phases"]
    for name in ("gpumod", "stock-eigsh", "stock-lobpcg"):
        assert 0 < rows[name]["residual"] < 1.01e-4
    assert rows["stock-eigsh"]["eigenvalue_sum"] == pytest.approx(
        rows["stock-lobpcg"]["eigenvalue_sum"]
    )
    for command in rows_of(quick, "command/tiny").values():
        assert command["q"] > 0.35 and "read" in command["phases"] and command["peak_bytes"] > 1e7


def test_kernels_are_right_and_stand_beside_their_floor(quick):
    points = rows_of(quick, "k-means")["gpumod"]
    assert points["floor_bytes"] == 20_000 * 31 * 4
    assert points["floor_seconds"] == points["floor_bytes"] / quick[2]["copy_bandwidth"]
    for workload in ("k-means", "product/planted-1m/16"):
        assert all(row["error"] < 1e-5 for row in rows_of(quick, workload).values())


def test_the_table_and_the_plot_are_written(quick):
    _, folder, results = quick
    table = (folder / "results.md").read_text("utf-8")
    assert all(f"## {name}\n" in table for name in QUICK)
    assert "| planted-200k | times faster than scikit-learn | ≥ 2 |" in table
    assert "- raft, from solve/planted-1m: it needs a GPU." in table
    assert all(target["outcome"].startswith("not judged") for target in results["targets"])
    assert (folder / "results.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["planted"], "there is no workload 'planted'"),
        (["--scale", "0"], "--scale must be above 0"),
        (["--device", "gpu"], "device must be auto, cpu, cuda"),
    ],
)
def test_bad_usage_is_explained(words, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert message in capsys.readouterr().err


def test_a_beginning_selects_whole_names():
    assert list(select(["read", "faint-1m"])) == ["read/1m", "read/10m", "faint-1m"]


def test_the_cpu_runs_what_its_targets_need():
    workloads, peers = plan([], None, by_cpu_targets=True)
    assert {"planted-1m/tenth", "league/road-fla", "crowded", "warm/com-dblp"} <= workloads.keys()
    assert not {"planted-10m", "many-1m", "solve/planted-1m", "mca/dense"} & workloads.keys()
    assert peers["planted-1m"] == {"plm", "leiden"}
    assert peers["planted-200k"] == {"plm", "leiden", "sklearn", "sklearn-tuned"}
    assert plan(["mca/dense"], None, True)[1] == {"mca/dense": PEERS}
    assert plan(["road-fla"], ["all"], True)[1] == {"road-fla": PEERS}
    assert plan(["road-fla"], [], True)[1] == {"road-fla": []}
    assert plan([], None, False)[0] == WORKLOADS


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_reached_by_its_name(name, capsys):
    assert name not in {workload.split("/")[0] for workload in WORKLOADS}
    if name == "sharded":
        pytest.importorskip("distributed")
    with pytest.raises(SystemExit, match="0"):
        dispatch([name, "--help"])
    assert f"usage: python -m benchmarks {name * (name != 'speed')}" in capsys.readouterr().out


def test_a_workload_needs_no_command_before_it(tmp_path, capsys):
    words = ["large/social", "command/social", "--scale", "0.001", "--repeats", "1", "--peers"]
    assert dispatch([*words, "--device", "cpu", "-o", str(tmp_path)]) == 0
    assert "gpumod-report" in capsys.readouterr().out
