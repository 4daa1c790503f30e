"""Edge tables for the tests on Dask."""

import logging

import numpy as np
import pandas as pd
from scipy import sparse

import gpumod
from tests.optional import optional


def local_cluster(**options):
    """With no dashboard. The scheduler still serves its health, so that gets any free port."""
    return optional("distributed").LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
        threads_per_worker=1,
        **options,
    )


def planted(nodes=600, k=6, weighted=False, degree=16):
    """Clear blocks, which one machine finds with no eigensolver."""
    graph, _ = gpumod.datasets.planted_partition(nodes, k, degree, mixing=0.15, seed=1)
    edges = sparse.triu(graph.to_scipy()).tocoo()
    table = pd.DataFrame({"source": edges.row * 7, "target": edges.col * 7})
    if weighted:
        table["weight"] = np.random.default_rng(2).lognormal(size=len(table))
    return table.sample(frac=1, random_state=3).reset_index(drop=True)


def gathered(matrix):
    """A sharded matrix's offsets, indices and weights, as lists."""
    weights = None if matrix.weights is None else matrix.weights.gathered().tolist()
    return matrix.offsets.tolist(), matrix.indices.gathered().tolist(), weights


def listed(matrix):
    """The same of a matrix on the host."""
    weights = None if matrix.weights is None else matrix.weights.tolist()
    return matrix.offsets.tolist(), matrix.indices.tolist(), weights
