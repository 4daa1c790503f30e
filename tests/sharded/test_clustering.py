"""The default on Dask: one machine's labels, what is refused, and a cluster that fails."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

import gpumod
from gpumod import InputError, cli
from gpumod.report import render_report
from tests.optional import optional
from tests.sharded.cases import local_cluster, planted


def use_only(count, monkeypatch):
    from gpumod.backend.sharded.workers import Workers

    limits = Workers._limits
    monkeypatch.setattr(Workers, "_limits", lambda x: dict(sorted(limits(x).items())[:count]))


@pytest.mark.parametrize("workers", [1, 2])  # and all three below
def test_the_labels_are_one_machines(spread, on_workers, monkeypatch, workers):
    use_only(workers, monkeypatch)
    table = planted(weighted=workers == 1)
    table.loc[len(table)] = [-1, -1, 1][: table.shape[1]]  # a node with no edge
    expected, found = gpumod.cluster(table), gpumod.cluster(spread(table), device="dask")
    assert expected.needed.verdict is None and found.device == "dask"
    assert len(found.graph.adjacency.indices.parts) == workers
    assert np.array_equal(found.labels, expected.labels) and found.trail == expected.trail
    assert found.scores.totals() == pytest.approx(expected.scores.totals())


def test_whole_weights_stay_on_the_workers(spread, on_workers):
    table = planted()
    table["weight"] = np.random.default_rng(0).integers(1, 4, len(table))
    found = gpumod.cluster(spread(table), resolution=1, device="dask")
    assert np.array_equal(found.labels, gpumod.cluster(table, resolution=1).labels)


def test_a_killed_worker_changes_no_label(spread, client, on_workers):
    table, pids, killed = planted(), client.run(os.getpid), []

    def kill(phase, detail):
        if detail.endswith("sweep 2") and not killed:
            killed.append(pids[min(pids)])
            psutil.Process(killed[0]).kill()

    result = gpumod.cluster(spread(table), device="dask", progress=kill)
    assert killed and killed[0] not in client.run(os.getpid).values()
    assert np.array_equal(result.labels, gpumod.cluster(table).labels)


def test_no_place_holds_much_more_than_its_share(spread, client, on_workers, monkeypatch):
    table = pd.concat([planted(), planted(40, 1, degree=4) - 1000])  # and a small component
    graph, taken = gpumod.as_graph(spread(table), device="dask"), []
    shards = graph.adjacency.indices
    assert np.diff(shards.layout.cuts).max() < 1.1 * len(shards) / 3
    gather = type(shards).gathered
    monkeypatch.setattr(type(shards), "gathered", lambda x: taken.append(len(x)) or gather(x))
    result = gpumod.cluster(graph, resolution=2.0)
    assert np.array_equal(result.labels, gpumod.cluster(table, resolution=2.0).labels)
    assert 0 < max(taken) <= len(shards) / 8
    homes = client.who_has(shards.parts)
    assert len({homes[part.key][0] for part in shards.parts}) > 1


def test_the_gathered_levels_run_on_the_clients_gpu(client, on_workers, stand_in, monkeypatch):
    monkeypatch.setattr("gpumod.backend.selection.GPU_WORK", 0)
    monkeypatch.setattr("gpumod.backend.cuda.gpu.LEVEL_ENTRIES", 0)
    monkeypatch.setattr("gpumod.backend.sharded.FEW_ENTRIES", 1500)
    graph = gpumod.as_graph(planted(150, 3))
    result = gpumod.cluster(graph, device="dask")
    assert stand_in.peak_bytes > 10_000 and isinstance(result.labels, np.ndarray)
    assert np.array_equal(result.labels, gpumod.cluster(graph, device="cpu").labels)


def test_k_given_a_warm_start_and_components(client):
    """These graphs are small, so the client does the moves, and there are few round trips."""
    table = pd.concat([planted(), planted(400, 4) - 10_000, planted(20, 1, degree=4) + 10_000])
    graph, whole = gpumod.as_graph(table, device="dask"), gpumod.as_graph(table)
    earlier = dict(zip(whole.nodes[::2], 50 - gpumod.cluster(whole).labels[::2], strict=True))
    for options in ({}, {"init": earlier}, {"max_k": 4}, {"k": 1}):
        found, expected = gpumod.cluster(graph, **options), gpumod.cluster(whole, **options)
        assert np.array_equal(found.labels, expected.labels)
    for found in gpumod.sweep(graph, [5, 10]):
        assert found.modularity > gpumod.cluster(whole, found.k).modularity - 0.01
    assert gpumod.score(graph, found.labels).modularity == pytest.approx(found.modularity)


def test_a_graph_that_needs_the_spectrum_is_clustered_without_it(client):
    graph, _ = gpumod.datasets.planted_partition(600, 2, 8, mixing=0.9, seed=0)
    assert gpumod.cluster(graph).needed.verdict
    result, halves = gpumod.cluster(graph, device="dask"), gpumod.cluster(graph, 2, device="dask")
    assert halves.modularity > gpumod.cluster(graph, 2).modularity - 0.01
    client.close()  # a result outlives its cluster
    assert result.basis == "modularity" and result.verdict is None
    assert "spectrum    not consulted" in str(result)
    summary = json.loads(json.dumps(result.summary()))
    assert summary["spectrum_consulted"] is False and summary["device"] == "dask"
    assert summary.keys() == gpumod.cluster(graph).summary().keys()


@pytest.mark.parametrize(
    "options",
    [
        {"method": "normalized"},
        {"structure": "anticommunity"},
        {"structure": "blocks"},
        {"refine": False},
        {"solver": "lobpcg"},
        {"min_size": 3},
        {"max_size": 30},
    ],
    ids=str,
)
def test_settings_are_refused_by_name_before_anything_is_read(options):
    with pytest.raises(InputError, match=f"^{next(iter(options))}.* needs all the edges"):
        gpumod.cluster("absent.parquet", device="dask", **options)


def test_calls_are_refused_by_name(client):
    graph = gpumod.as_graph(planted(), device="dask")
    result = gpumod.cluster(graph)
    trips = graph.backend.workers.trips
    calls = {
        "diagnose": lambda: gpumod.diagnose(graph),
        "spectrum": lambda: gpumod.spectrum(graph),
        "method": lambda: gpumod.cluster(graph, 2, method="balanced"),
        "device cpu": lambda: graph.to("cpu"),
        "to_scipy": graph.to_scipy,
        "ModularityOperator": lambda: gpumod.ModularityOperator(graph),
        "hierarchy": lambda: result.hierarchy,
        "confidence": lambda: result.confidence,
        "stability": result.stability,
        "subgraph": lambda: result.subgraph(0),
        "cluster_graph": result.cluster_graph,
        "embedding": lambda: result.embedding,
        "report": lambda: render_report(result),
    }
    for name, call in calls.items():
        with pytest.raises(InputError, match=f"{name}.* needs all the edges in one place"):
            call()
    assert graph.backend.workers.trips == trips
    with pytest.raises(InputError, match="device dask is for clustering a graph"):
        gpumod.neighbors(np.eye(20), device="dask")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With the edges as Parquet, and the labels of an earlier run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUMOD_DEVICE", raising=False)
    (tmp_path / "edges").mkdir()
    for at in range(2):
        planted()[at::2].to_parquet(f"edges/part-{at}.parquet", index=False)
    (tmp_path / "labels.csv").write_text("earlier")
    return tmp_path


@pytest.fixture
def command(folder, monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", f"gpumod cluster edges -o labels.csv {line}".split())
        with pytest.raises(SystemExit) as stopped:
            cli.run()
        assert (folder / "labels.csv").read_text() == "earlier"
        return stopped.value.code, capsys.readouterr().err

    return run


def test_the_command_writes_one_machines_labels(cluster, folder):
    line = f"cluster edges -o labels.csv --summary run.json --scheduler {cluster.scheduler_address}"
    done = subprocess.run(
        [sys.executable, "-m", "gpumod", *line.split()], capture_output=True, text=True
    )
    assert done.returncode == 0 and "warning" not in done.stderr.lower(), done.stderr
    assert pd.read_csv("labels.csv").cluster.tolist() == gpumod.cluster("edges").labels.tolist()
    assert json.loads((folder / "run.json").read_text())["device"] == "dask"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--levels", "--levels needs all the edges"),
        ("--report page.html", "--report needs all the edges"),
        ("--max-size 9", "max_size needs all the edges"),
        ("--delimiter tab", "--delimiter does not apply to Parquet"),
        ("--device cpu", "cannot go with device cpu"),
    ],
)
def test_the_command_refuses_before_it_connects(command, line, message):
    status, log = command(f"--scheduler no-port {line}")
    assert status == 2 and message in log


def test_a_scheduler_that_cannot_be_reached(command):
    assert command("--scheduler no-port")[0] == 2
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with optional("dask").config.set({"distributed.comm.timeouts.connect": "0.3s"}):
            status, log = command(f"--scheduler {address}")
    assert status == 1 and f"cannot reach a Dask scheduler at {address}" in log


@pytest.fixture
def doomed():
    """A cluster in this process, which a test may stop."""
    with (
        optional("dask").config.set({"distributed.comm.timeouts.connect": "1s"}),
        local_cluster(n_workers=1, processes=False, protocol="tcp://") as started,
    ):
        yield started


def test_a_scheduler_that_is_lost_in_mid_run(doomed, command, on_workers, monkeypatch):
    def stop(detail):
        if detail.endswith("sweep 2"):
            doomed.sync(doomed.scheduler.close)

    monkeypatch.setattr("gpumod.backend.sharded.moves.report", stop)
    status, log = command(f"--scheduler {(address := doomed.scheduler_address)}")
    assert status == 1 and f"lost the Dask scheduler at {address}" in log


def test_a_scheduler_with_no_worker(doomed, command, monkeypatch):
    monkeypatch.setattr("gpumod.backend.sharded.workers.PATIENCE_SECONDS", 1)
    doomed.scale(0)
    doomed.sync(doomed._correct_state)
    status, log = command(f"--scheduler {doomed.scheduler_address}")
    assert status == 1 and "has no worker" in log
