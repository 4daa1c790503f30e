"""The time of every public call on a graph, through the API and through the command.

    python -m benchmarks calls [GRAPH ...] [--device cpu] [--only REGEX]

The generated graphs use seeds and shapes that no default was tuned on.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import networkx as nx
from matplotlib.figure import Figure

import gpumod
from benchmarks.graphs import GRAPHS
from benchmarks.model import ROOT
from gpumod.backend.host import WAIT
from gpumod.datasets import planted_partition
from gpumod.io import write_edges
from gpumod.report import plot_graph, render_report
from gpumod.report.drawing import INCHES

INPUTS: dict[str, Callable[[], gpumod.Graph]] = {
    "caves-600": lambda: gpumod.as_graph(nx.relaxed_caveman_graph(40, 15, 0.2, seed=11)),
    "power-law-50k": lambda: gpumod.as_graph(nx.powerlaw_cluster_graph(50_000, 5, 0.6, seed=11)),
    "com-dblp": lambda: gpumod.read_graph(GRAPHS / "com-dblp.edges.tsv.gz"),
    "planted-1m": lambda: planted_partition(10**6, 16, 20, 0.3, seed=11)[0],
}


def _draw(result: gpumod.Result) -> None:
    figure = Figure(INCHES)
    plot_graph(result, ax=figure.add_axes((0, 0, 1, 1)))
    figure.savefig(BytesIO(), format="png")


def _write_graph(result: gpumod.Result) -> None:
    with TemporaryDirectory() as folder:
        result.write_graph(Path(folder) / "clusters.graphml")


# Each takes the graph and a result whose evidence has not been read.
CALLS: dict[str, Callable[[gpumod.Graph, gpumod.Result], Any]] = {
    "`cluster`": lambda graph, _: gpumod.cluster(graph),
    "`cluster`, k = 16": lambda graph, _: gpumod.cluster(graph, 16),
    "`cluster`, `resolution=1`": lambda graph, _: gpumod.cluster(graph, resolution=1),
    "`cluster`, `max_size=1000`": lambda graph, _: gpumod.cluster(graph, max_size=1000),
    "`cluster`, `init`": lambda graph, result: gpumod.cluster(graph, init=result),
    "`cluster`, `normalized`, k = 4": lambda graph, _: gpumod.cluster(
        graph, 4, method="normalized"
    ),
    "`sweep`, k = 8, 16 and 32": lambda graph, _: gpumod.sweep(graph, [8, 16, 32]),
    "`diagnose`": lambda graph, _: gpumod.diagnose(graph),
    "`spectrum`, 4 at each end": lambda graph, _: gpumod.spectrum(graph, 4),
    "`score`": lambda graph, result: gpumod.score(graph, result.labels),
    "`from_labels`": lambda graph, result: gpumod.from_labels(graph, result.labels),
    "`repr`": lambda _, result: repr(result),
    "The table in a notebook": lambda _, result: result._repr_html_(),
    "`describe()`": lambda _, result: result.describe(),
    "`verdict`": lambda _, result: result.verdict,
    "`embedding`": lambda _, result: result.embedding,
    "`summary()`": lambda _, result: result.summary(),
    "`hierarchy`": lambda _, result: result.hierarchy,
    "`confidence`": lambda _, result: result.confidence,
    "`stability(2)`": lambda _, result: result.stability(2),
    "`subgraph(0)`": lambda _, result: result.subgraph(0),
    "`cluster_graph()`": lambda _, result: result.cluster_graph(),
    "`communities()`": lambda _, result: result.communities(),
    "`write_graph`": lambda _, result: _write_graph(result),
    "`plot_graph`, saved as PNG": lambda _, result: _draw(result),
    "`render_report`": lambda _, result: render_report(result),
}

COMMANDS = (
    "cluster",
    "cluster -k 16",
    "cluster --init labels.csv",
    "cluster --summary summary.json",
    "cluster --levels --confidence",
    "cluster --report report.html",
    "cluster --graph clusters.graphml",
    "diagnose",
    "score labels.csv",
)

_LONG_SECONDS = 3  # a call that takes longer is timed once, and any other twice


def _seconds(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 2 and sum(times) < _LONG_SECONDS:
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return min(times)


def _command(line: str, device: str, folder: str) -> None:
    name, *words = line.split()
    subprocess.run(
        [sys.executable, "-m", "gpumod", name, "edges.tsv", *words, "--device", device, "-q"],
        cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.DEVNULL, check=True,
    )  # fmt: skip


def times_on(graph: gpumod.Graph, device: str, only: str = "") -> dict[str, float]:
    """The seconds of each call. The command's include starting Python and reading the file."""
    result = gpumod.cluster(graph := graph.to(device))
    times = {
        name: _seconds(lambda call=call: call(graph, replace(result)))
        for name, call in CALLS.items()
        if re.search(only, name)
    }
    if not (lines := [line for line in COMMANDS if re.search(only, f"`gpumod {line}`")]):
        return times
    with TemporaryDirectory() as folder:
        write_edges(graph, Path(folder) / "edges.tsv")
        _command("cluster -o labels.csv", device, folder)
        for line in lines:
            times[f"`gpumod {line}`"] = _seconds(partial(_command, line, device, folder))
    return times


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks calls", description=__doc__.splitlines()[0]
    )
    parser.add_argument("graphs", nargs="*", help=f"any of {', '.join(INPUTS)}; all by default")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", default="", metavar="REGEX", help="time only these rows")
    asked = parser.parse_args(arguments)
    if unknown := set(asked.graphs) - set(INPUTS):
        parser.error(f"no graph is called {unknown.pop()}")
    os.environ[WAIT] = "1"
    table = {
        name: times_on(INPUTS[name](), asked.device, asked.only) for name in asked.graphs or INPUTS
    }
    print(f"| Seconds | {' | '.join(table)} |\n|---|{'--:|' * len(table)}")
    for call in next(iter(table.values())):
        print(f"| {call} | {' | '.join(f'{times[call]:.3g}' for times in table.values())} |")
    return 0
