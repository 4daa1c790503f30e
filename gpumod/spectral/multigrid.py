"""Aggregation multigrid for the normalized Laplacian L = I − J, where J = C^-½·A·C^-½.

C holds a level's degrees, not counting the weight inside its nodes. A coarser level's vector stands
for the finer one that is √c times a constant on each group.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.backend import CPU, Array, Backend, Csr, Level
from gpumod.backend.contract.blocks import PLAIN, Recurrence
from gpumod.backend.contract.moves import VOLUME

# The weights ω of Jacobi steps. Each set is the reciprocal roots of a Chebyshev polynomial that
# damps the rough end of L's spectrum: from 0.3 up to 2 in a cycle, and from 0.05 for the start.
_CYCLE_WEIGHTS = (0.572, 1.863)
_START_WEIGHTS = (0.512, 0.626, 0.976, 2.213, 10.23)

# A preconditioner need not be exact, and each of its steps is bound by the bytes that it moves.
_DTYPE = np.dtype(np.float32)

CYCLE_PRODUCTS = 2 * len(_CYCLE_WEIGHTS)  # on the finest level
START_PRODUCTS = len(_START_WEIGHTS)


@dataclass(frozen=True, eq=False)
class _Grid:
    """A level's three matrices, as the backend's product takes them."""

    walk: Any  # J
    restriction: Any  # to the next coarser level
    prolongation: Any  # its transpose


@dataclass(frozen=True, eq=False)
class Multigrid:
    backend: Backend
    grids: list[_Grid]  # the finest first, and none for the coarsest level
    modes: Array  # the coarsest level's lowest eigenvectors, after those of eigenvalue 0
    inverse: Array  # of its L

    @classmethod
    def build(
        cls,
        backend: Backend,
        levels: Sequence[Level],
        groups: Sequence[Array],
        components: int,
        width: int,
    ) -> Multigrid:
        """For the `width` lowest eigenvectors. `groups[i]` takes level i's nodes to the next's."""
        modes, inverse = _solved_densely(levels[-1].to(CPU), components, width)
        levels = [level.to(backend) for level in levels]
        roots = [_root_degrees(level) for level in levels]
        grids = [
            _grid(levels[depth].links, backend.asarray(places), roots[depth], roots[depth + 1])
            for depth, places in enumerate(groups)
        ]
        return cls(backend, grids, backend.asarray(modes, _DTYPE), backend.asarray(inverse, _DTYPE))

    def start(self, count: int) -> Array:
        """So many of the coarsest level's modes, smoothed on each level down to the finest."""
        block = self.backend.xp.ascontiguousarray(self.modes[:, :count])
        for grid in reversed(self.grids):
            block = self._product(grid.prolongation, block)
            for weight in _START_WEIGHTS:
                block = self._product(grid.walk, block, Recurrence(weight, 1 - weight))
        return block

    def precondition(self, block: Array) -> Array:
        """About L⁻¹·block, by one V-cycle. The map is symmetric and positive definite."""
        solved = self._cycle(0, block.astype(_DTYPE, copy=False))
        return solved.astype(block.dtype, copy=False)

    def _cycle(self, depth: int, target: Array) -> Array:
        """An x for which L·x is about the target b: four products and two transfers a level."""
        if depth == len(self.grids):
            return self.inverse @ target
        grid = self.grids[depth]
        first, second = _CYCLE_WEIGHTS

        # Two steps of x ← x + ω·(b − L·x) from zero, of which the first needs no product
        from_zero = Recurrence(first * second, first + second - first * second)
        solved = self._product(grid.walk, target, from_zero)

        # r ← b − L·x, on the next level
        residual = self._product(grid.walk, solved, Recurrence(1, -1, 1, target))
        residual = self._product(grid.restriction, residual)

        # x ← x + P·(the cycle of r)
        correcting = Recurrence(1, carry=1, previous=solved, overwrite=True)
        solved = self._product(grid.prolongation, self._cycle(depth + 1, residual), correcting)

        for weight in (second, first):
            solved = self._product(
                grid.walk, solved, Recurrence(weight, 1 - weight, weight, target)
            )
        return solved

    def _product(self, prepared: Any, block: Array, fused: Recurrence = PLAIN) -> Array:
        return self.backend.product(prepared, None, block, fused)


def _root_degrees(level: Level) -> Array:
    """√c. A node with no link is a whole component, which no cycle corrects, so any c serves it."""
    backend = level.backend
    links = level.links
    if links.weights is None:
        degrees = links.degrees
    else:
        degrees = backend.segment_sums(links.offsets, links.weights)
    return backend.xp.sqrt(backend.xp.where(degrees > 0, degrees, level.totals[:, VOLUME]))


def _grid(links: Csr, groups: Array, roots: Array, coarse_roots: Array) -> _Grid:
    """A node takes √(c_node/c_group) of its group's value."""
    backend = links.backend
    xp = backend.xp
    places = xp.arange(links.size + 1, dtype=np.int32)
    group_of_each = Csr(backend, places, groups, None)

    # Sorting the pairs (group, node) as single numbers is much quicker than a stable argsort.
    pairs = xp.sort(groups.astype(np.int64) << 32 | places[:-1])
    firsts = xp.searchsorted(pairs, xp.arange(len(coarse_roots) + 1, dtype=np.int64) << 32)
    members_of_each = Csr(backend, firsts.astype(np.int32), pairs.astype(np.int32), None)

    scale = 1 / roots
    coarse_scale = 1 / coarse_roots
    return _Grid(
        walk=backend.prepare_product(links, scale, _DTYPE),
        restriction=backend.prepare_product(members_of_each, coarse_scale, _DTYPE, roots),
        prolongation=backend.prepare_product(group_of_each, roots, _DTYPE, coarse_scale),
    )


def _solved_densely(level: Level, components: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """A host level's lowest modes, and the inverse of its L apart from the components' own."""
    links = level.links
    laplacian = np.diag(links.degrees)
    laplacian[links.rows(), links.indices] = -links.values()
    scale = level.totals[:, VOLUME] ** -0.5
    values, vectors = np.linalg.eigh(laplacian * np.outer(scale, scale))
    vectors *= (scale * _root_degrees(level))[:, None]

    # The block holds the lowest modes already. Magnified in full, they would drown all the others.
    least = max(values[:width][-1], np.finfo(float).eps * values[-1])
    others = vectors[:, components:]
    inverse = others / values[components:].clip(least) @ others.T
    return vectors[:, components:width], inverse
