"""Work that starts from an edge list on disk: reading it, and the whole command."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import psutil

import gpumod
from benchmarks import meters
from benchmarks.clustering import quality
from benchmarks.graphs import Network
from benchmarks.model import ROOT, Case, Program, Row, Trial
from gpumod.backend.host import WAIT
from gpumod.io import write_edges
from gpumod.runtime.progress import Phases

_READING_CORES = 2
_CROWD = 4
_CACHES = ("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")


@dataclass(frozen=True)
class EdgeFile:
    """Two columns of integer ids, as text or Parquet, in the page cache."""

    path: Path
    network: Network

    @classmethod
    def make(cls, graph: Callable[[Case], Network], case: Case, suffix: str = ".tsv") -> "EdgeFile":
        network = graph(case)
        path = case.folder / f"edges{suffix}"
        write_edges(network.graph, path)
        return cls(path, network)

    @property
    def edges(self) -> int:
        return self.network.edges

    @property
    def size(self) -> str:
        return self.network.size

    @property
    def nbytes(self) -> int:
        return self.path.stat().st_size


def on_two_cores() -> None:
    cores = sorted(os.sched_getaffinity(0))[:_READING_CORES]
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), cores)


def read(given: EdgeFile) -> Trial:
    on_two_cores()

    def assess(graph: gpumod.Graph) -> Row:
        if (graph.to_scipy() != given.network.graph.to_scipy()).nnz:
            raise ValueError("the graph that was read is not the one written")
        return {}

    return Trial(lambda phases: gpumod.read_graph(given.path), assess)


def _cluster(given: EdgeFile, words: Sequence[str | Path], environment: Mapping[str, str]) -> None:
    run_cluster([given.path, *words, "--device", given.network.backend.name], environment)


def run_cluster(words: Sequence[str | Path], environment: Mapping[str, str]) -> None:
    """As a module in the checkout, which need not be installed."""
    words = [sys.executable, "-m", "gpumod", "cluster", *words]
    done = subprocess.run(words, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"exit status {done.returncode}: {done.stderr[-300:]}")


def _quality(given: EdgeFile, labels: Path) -> Row:
    nodes, clusters = np.loadtxt(labels, int, delimiter=",", skiprows=1, unpack=True)
    return quality(given.network, clusters[nodes.argsort()])


def command(given: EdgeFile, cold: bool = False) -> Trial:
    """From starting Python to the labels on disk. A cold run finds no compiled code."""
    folder = given.path.parent
    labels, summary = folder / "labels.csv", folder / "summary.json"
    words = ["-k", str(given.network.k), "-o", labels, "--summary", summary]

    def call(phases: Phases) -> Path:
        caches = {name: mkdtemp(dir=folder) for name in _CACHES if cold}
        _cluster(given, words, os.environ | caches | {WAIT: "" if cold else "1"})
        for process in psutil.process_iter(["cwd"]) if cold else ():
            if Path(process.info["cwd"] or "/").is_relative_to(caches["NUMBA_CACHE_DIR"]):
                process.kill()  # the compiler that it left running would slow the next sample
        phases.timings = json.loads(summary.read_text())["timings"]
        return labels

    return Trial(call, partial(_quality, given), meter=meters.children_peak)


def default_command(given: EdgeFile, with_report: bool = False) -> Trial:
    """With k not given, and no summary."""
    labels = given.path.with_name("labels.csv")
    report = ["--report", given.path.with_name("report.html")] if with_report else []

    def call(phases: Phases) -> Path:
        _cluster(given, ["-o", labels, *report], os.environ)
        return labels

    return Trial(call, partial(_quality, given), meter=meters.children_peak)


def crowd(given: EdgeFile, **limits: str) -> Trial:
    """Several commands at once, until the last ends, with no limit on threads but these."""
    usual = {name: text for name, text in os.environ.items() if not name.endswith("_NUM_THREADS")}
    outputs = [given.path.with_name(f"labels-{run}.csv") for run in range(_CROWD)]

    def call(phases: Phases) -> Path:
        with ThreadPoolExecutor(_CROWD) as pool:
            list(pool.map(lambda labels: _cluster(given, ["-o", labels], usual | limits), outputs))
        return outputs[-1]

    return Trial(call, partial(_quality, given), meter=meters.children_peak)


READERS = {"gpumod": Program(read)}
COMMANDS = {"gpumod": Program(command), "gpumod-cold": Program(partial(command, cold=True))}
DEFAULT_COMMAND = {"gpumod": Program(default_command)}
WITH_REPORT = {"gpumod-report": Program(partial(default_command, with_report=True))}
CROWDS = {
    "gpumod": Program(crowd),
    "gpumod-1-thread": Program(partial(crowd, OPENBLAS_NUM_THREADS="1")),
}
