"""Work that starts from an edge list on disk: reading it, and the whole command."""

import json
import os
import subprocess
import sysconfig
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

import gpumod
from benchmarks import meters
from benchmarks.clustering import quality
from benchmarks.graphs import Network, Planted
from benchmarks.model import Case, Entrant, Row, Trial
from gpumod.io import write_edges
from gpumod.progress import Phases

_COMMAND = Path(sysconfig.get_path("scripts")) / "gpumod"
_READING_CORES = 2


@dataclass(frozen=True)
class EdgeFile:
    """Two columns of integer ids, as text, in the page cache."""

    path: Path
    network: Network

    @classmethod
    def make(cls, graph: Planted, case: Case) -> "EdgeFile":
        network = graph(case)
        write_edges(network.graph, case.folder / "edges.tsv")
        return cls(case.folder / "edges.tsv", network)

    @property
    def size(self) -> str:
        return self.network.size

    @property
    def nbytes(self) -> int:
        return self.path.stat().st_size


def read(given: EdgeFile) -> Trial:
    cores = sorted(os.sched_getaffinity(0))[:_READING_CORES]
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), cores)

    def assess(graph: gpumod.Graph) -> Row:
        if (graph.to_scipy() != given.network.graph.to_scipy()).nnz:
            raise ValueError("the graph that was read is not the one written")
        return {}

    return Trial(lambda phases: gpumod.read_graph(given.path), assess)


def command(given: EdgeFile, cold: bool = False) -> Trial:
    """From starting Python to the labels on disk. A cold run finds no compiled kernel."""
    folder, network = given.path.parent, given.network
    labels, summary = folder / "labels.csv", folder / "summary.json"
    words = [_COMMAND, "cluster", given.path, "-k", str(network.k), "-o", labels]
    words += ["--summary", summary, "--device", network.backend.name]

    def call(phases: Phases) -> None:
        cache = mkdtemp(dir=folder) if cold else str(folder / "kernels")
        environment = os.environ | {"CUPY_CACHE_DIR": cache, "CUDA_CACHE_PATH": cache}
        done = subprocess.run(words, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"exit status {done.returncode}: {done.stderr[-300:]}")
        phases.timings = json.loads(summary.read_text())["timings"]

    def assess(_: None) -> Row:
        nodes, clusters = np.loadtxt(labels, int, delimiter=",", skiprows=1, unpack=True)
        return quality(network, clusters[nodes.argsort()])

    return Trial(call, assess, meter=meters.children_peak)


READERS = {"gpumod": Entrant(read)}
COMMANDS = {
    "gpumod": Entrant(command),
    "gpumod-cold": Entrant(partial(command, cold=True), runs_on="cuda"),
}
