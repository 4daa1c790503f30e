"""Check that an install with nowhere to keep compiled code still clusters a large graph."""

import os
from pathlib import Path

import gpumod
from gpumod.backend import CPU
from gpumod.backend.host import COMPILED_WORK, WAIT

PACKAGE = Path(gpumod.__file__).parent

assert not Path.home().exists()
for folder in (PACKAGE, *PACKAGE.rglob("__pycache__"), Path.home().parent):
    assert not os.access(folder, os.W_OK), f"{folder} is writable"

graph, truth = gpumod.datasets.planted_partition(COMPILED_WORK // 4, 4, mixing=0.1)
result = gpumod.cluster(graph, 4, device="cpu")
assert result.graph.backend is CPU  # for there is no code yet, nor anywhere to keep it
os.environ[WAIT] = "1"
result = gpumod.cluster(graph, 4, device="cpu")
assert result.graph.backend is not CPU
assert result.converged and result.modularity > gpumod.score(graph, truth).modularity - 0.005
assert not any(PACKAGE.rglob("*.nbi"))
print(f"{graph.n_edges:,} edges clustered with no cache; Q = {result.modularity:.4f}")
