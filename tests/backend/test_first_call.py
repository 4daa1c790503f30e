"""A first call does not wait for the compiler, unless NumPy would take longer."""

import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

import gpumod
from gpumod.backend import CPU, host
from gpumod.backend.compiled import warming
from gpumod.backend.host import COMPILED_WORK, COMPILER_WORK, compiled_backend, host_backend


@pytest.fixture
def started(monkeypatch):
    """Nothing is compiled. Returns the requests to compile."""
    requests = []
    monkeypatch.delenv(host.WAIT)
    monkeypatch.setattr(CPU, "entries_moved", 0)
    monkeypatch.setattr(warming, "is_ready", lambda: False)
    monkeypatch.setattr(warming, "start", lambda: requests.append(1))
    return requests


def test_numpy_runs_and_gives_the_compiled_labels(started, monkeypatch):
    graph = gpumod.as_graph(nx.powerlaw_cluster_graph(4000, 5, 0.5, seed=0))
    first = gpumod.cluster(graph)
    assert first.graph.backend is CPU and CPU.loaded is None and started
    monkeypatch.setattr(warming, "is_ready", lambda: True)
    later = gpumod.cluster(graph)
    assert later.graph.backend is compiled_backend()
    assert np.array_equal(first.labels, later.labels)


def test_a_job_waits_once_numpy_would_cost_as_much(started):
    assert host_backend(COMPILED_WORK - 1) is CPU and not started
    assert host_backend(COMPILER_WORK) is compiled_backend() and not started
    assert host_backend(COMPILER_WORK - 1000) is CPU
    gpumod.cluster(nx.gnm_random_graph(300, 3000, seed=0))
    assert host_backend(COMPILER_WORK - 1000) is compiled_backend()


def test_a_small_graph_uses_the_compiled_moves_once_they_are_loaded():
    graph = gpumod.as_graph(nx.powerlaw_cluster_graph(500, 4, 0.5, seed=0))
    first = gpumod.cluster(graph)
    host_backend(COMPILED_WORK)
    before = CPU.entries_moved
    assert np.array_equal(gpumod.cluster(graph).labels, first.labels)
    assert CPU.entries_moved == before > 0


START = """
from gpumod.backend.compiled import warming
from gpumod.backend.host import host_backend
import psutil
warming._PROGRAM = "import gpumod; open('ran', 'a').write(gpumod.__file__)"
print(warming.is_ready(), type(host_backend(100_000)).__name__)
psutil.wait_procs(psutil.Process().children())
"""


def test_one_process_compiles_however_many_ask(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), host.WAIT: ""}
    for _ in range(2):
        said = subprocess.check_output([sys.executable, "-c", START], env=variables, text=True)
        assert said.split() == ["False", "ReferenceBackend"]
    assert [file.read_text() for file in tmp_path.rglob("ran")] == [gpumod.__file__]


PRECOMPILE = """
import gc, networkx as nx, gpumod
from gpumod.backend.precompile import compile_steps
from gpumod.backend.compiled import warming
from numba.core.dispatcher import Dispatcher
compile_steps()
assert warming.is_ready()
for step in (each for each in gc.get_objects() if isinstance(each, Dispatcher)):
    step.compile = None
network = nx.disjoint_union(nx.powerlaw_cluster_graph(4000, 5, 0.5, seed=0), nx.path_graph(3))
for k in (None, 3, 16):
    gpumod.cluster(network, k).summary()
"""


def test_precompiling_leaves_a_usual_job_nothing_to_compile():
    subprocess.run([sys.executable, "-c", PRECOMPILE], check=True)
