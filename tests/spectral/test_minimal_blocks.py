"""The solvers need nothing of a tall block but its shape, its type and its leading columns."""

from dataclasses import replace
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from pytest import approx

from gpumod.backend import CPU
from gpumod.backend.contract.blocks import PLAIN
from gpumod.backend.randomness import Rng
from gpumod.spectral.operator import modularity_operator
from gpumod.spectral.solve import solve
from tests.oracles import dense_modularity, graph_of


class Sealed:
    """No arithmetic, no rows, and no way in for NumPy."""

    __array_ufunc__ = None

    def __init__(self, inside):
        self.inside, self.shape, self.dtype = inside, inside.shape, inside.dtype

    def __getitem__(self, index):
        rows, columns = index
        assert rows == slice(None) and columns == slice(columns.stop)
        return Sealed(self.inside[index])


def opened(block):
    return None if block is None else block.inside


def tridiagonalise(apply, start, steps):
    return CPU.tridiagonalise(lambda vector: apply(Sealed(vector)).inside, start.inside, steps)


STEPS = SimpleNamespace(
    random_block=lambda *arguments: Sealed(CPU.random_block(*arguments)),
    gram=lambda left, right: CPU.gram(left.inside, right.inside),
    joint_gram=lambda *blocks: CPU.joint_gram(*map(opened, blocks)),
    rotate=lambda block, small, plus=None: Sealed(CPU.rotate(block.inside, small, opened(plus))),
    rotate_over=lambda block, small, spent: Sealed(CPU.rotate(block.inside, small)),
    join=lambda blocks: Sealed(CPU.join([block.inside for block in blocks])),
    tridiagonalise=tridiagonalise,
)


@pytest.mark.parametrize("solver", ["chebyshev", "lobpcg", "lanczos"])
def test_a_solver_needs_only_the_named_steps(solver):
    graph = graph_of(nx.ring_of_cliques(30, 8))
    plain = modularity_operator(graph.linked, graph.linked.degrees, np.float64)

    def apply(block, fused=PLAIN):
        return Sealed(plain.apply(block.inside, replace(fused, previous=opened(fused.previous))))

    operator = SimpleNamespace(backend=STEPS, size=plain.size, dtype=plain.dtype, apply=apply)
    start = Sealed(np.ones((plain.size, 2)))
    pairs = solve(operator, 5, "both", solver=solver, tol=1e-9, rng=Rng(STEPS, 0), start=start)
    values = np.linalg.eigvalsh(dense_modularity(graph, "normalized"))
    assert isinstance(pairs.vectors, Sealed)
    assert pairs.converged
    assert pairs.values == approx(values[::-1][:5])
