"""A block grows past a gap if the wanted eigenvalues are some of many that are nearly equal."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import eigsh

import gpumod
from gpumod.backend.compiled import COMPILED
from gpumod.backend.randomness import Rng, Step
from gpumod.spectral.operator import modularity_operator
from gpumod.spectral.solve import solve


def test_three_of_fifteen_crowded_eigenvalues_take_few_products():
    graph, _ = gpumod.datasets.planted_partition(20_000, 16, 20, 0.3)
    matrix = graph.linked
    operator = modularity_operator(matrix, matrix.degrees, np.float32)
    widened, fixed = (
        solve(operator, 3, solver=solver, tol=1e-4, rng=Rng(matrix.backend, 0, Step.SOLVE))
        for solver in ("auto", "chebyshev")
    )
    assert widened.converged and 2 * widened.products < fixed.products

    adjacency = sparse.csr_array((matrix.values(), matrix.indices, matrix.offsets))
    scale = sparse.diags_array(matrix.degrees**-0.5)
    exact = np.sort(eigsh(scale @ adjacency @ scale, 20, which="LA")[0])[::-1]
    assert widened.values == pytest.approx(exact[exact < 1 - 1e-9][:3], abs=1e-4)


@pytest.mark.parametrize("width", [8, 12])
def test_a_start_that_fills_the_block_is_not_written_over(width):
    matrix = gpumod.datasets.planted_partition(2000, 4, 20, 0.3)[0].linked.to(COMPILED)
    operator = modularity_operator(matrix, matrix.degrees, np.float32)
    start = Rng(COMPILED, 1).block(matrix.size, width, np.float32)
    kept = start.copy()
    assert solve(operator, 3, tol=1e-4, rng=Rng(COMPILED, 0), start=start).converged
    np.testing.assert_array_equal(start, kept)
