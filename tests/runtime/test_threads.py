"""Our pool of threads, and answers that do not depend on it."""

import os
import subprocess
import sys

import pytest

from gpumod.runtime.threads import parallel_map, slices

# Prints a digest of the answers for each number of threads, and then a forked child's.
PROGRAM = """
import hashlib, multiprocessing, sys, threading
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits
import gpumod
from gpumod.runtime import threads

edges = sparse.triu(gpumod.datasets.planted_partition(12_000, 6, 24, 0.5)[0].to_scipy()).tocoo()
graph = gpumod.Graph.from_edges(*edges.coords, np.random.default_rng(0).uniform(1, 2, edges.nnz))

def digest():
    free, given = (gpumod.cluster(graph, k, device="cpu") for k in (None, 9))
    arrays = free.labels, free.eigenvalues, free.confidence, given.labels, given.hierarchy.linkage
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

for cores in (1, 2, 5):
    threads.usable_cores = lambda: cores
    threads._pool.cache_clear()
    with threadpool_limits(cores):
        print(digest(), flush=True)
assert threading.active_count() > 2 and "gpumod.backend.compiled" in sys.modules

if "fork" in multiprocessing.get_all_start_methods():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(digest).get(300))
"""


@pytest.fixture(scope="module")
def digests():
    return subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split()


def test_any_number_of_threads_gives_the_same_answers(digests):
    assert digests[0] == digests[1] == digests[2]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_child_forked_after_a_run_gives_the_same_answers(digests):
    assert digests[3] == digests[0]


def test_results_come_in_order_even_from_a_pool_that_is_busy():
    def total(part):
        return sum(parallel_map(lambda x: x * x, range(100)[part]))

    expected = [sum(x * x for x in range(at, min(at + 7, 100))) for at in range(0, 100, 7)]
    assert parallel_map(total, slices(100, 7)) == expected


def test_an_error_in_any_item_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda x: 1 / (x - 40), range(100))
