"""LOBPCG: Rayleigh–Ritz over the iterate X, its last step P and its preconditioned residuals W.

The three are held as one block. Its image and its Gram matrix are taken afresh in each iteration,
so no rounding error builds up. An iteration is one product and about 30 passes over X's size.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gpumod.backend import Array
from gpumod.spectral.operator import Operator
from gpumod.spectral.problem import Problem
from gpumod.spectral.subspace import column_norms, descending_eigh, full_basis

# Among unit residuals, a direction whose squared length is under this is left out. Scaling it up
# would magnify the rounding of a float32 Gram matrix enough to invent eigenvalues.
_FAINT = 1e-3


@dataclass(frozen=True, eq=False)
class Iterate:
    values: np.ndarray  # the largest first
    vectors: Array  # X, orthonormal
    residual: Array  # R = M·X − X·Θ
    search: Array  # W = T·R, for the preconditioner T


def lobpcg(problem: Problem) -> Array:
    """A block of orthonormal Ritz vectors, the wanted ones first."""
    backend = problem.operator.backend
    start = full_basis(backend, problem.first_block(problem.width), problem.width, problem.rng)
    steps = iterates(problem.operator, start, lambda residual: residual)
    while True:
        iterate = next(steps)
        problem.products += 1
        if problem.finished(iterate.values, column_norms(backend, iterate.residual)):
            return iterate.vectors


def iterates(
    operator: Operator, basis: Array, precondition: Callable[[Array], Array]
) -> Iterator[Iterate]:
    """Ever better estimates of the largest eigenpairs, from a well-conditioned start."""
    backend = operator.backend
    width = basis.shape[1]
    held = width  # the columns of X and P
    while True:
        images = operator.apply(basis)
        overlaps = backend.gram(basis, basis)
        axes = _orthonormal_axes(overlaps, held)
        values, rotation = descending_eigh(axes.T @ backend.gram(basis, images) @ axes)
        values = values[:width]

        # X ← the leading Ritz vectors; P ← the part of the old X that they leave out
        rest = rotation[:, width:]
        left_out = rest.T @ axes.T @ overlaps[:, :width]
        step = rest @ np.linalg.svd(left_out, full_matrices=False)[0]
        leading = axes @ rotation[:, :width]
        kept = backend.rotate(basis, np.hstack([leading, axes @ step]))
        held = kept.shape[1]

        # R ← M·X − X·Θ
        residual = backend.rotate(images, leading)
        del basis, images
        residual = backend.rotate(kept, -np.eye(held, width) * values, residual)
        search = precondition(residual)
        yield Iterate(values, kept[:, :width], residual, search)

        search = backend.rotate(kept, -backend.gram(kept, search), search)
        basis = backend.join([kept, search])
        del kept, residual, search


def _orthonormal_axes(overlaps: np.ndarray, held: int) -> np.ndarray:
    """Coefficients that make a basis with this Gram matrix orthonormal.

    The span of its first `held` columns is kept whole. Faint directions of the others are dropped.
    """
    columns = np.eye(len(overlaps))
    lengths, turn = np.linalg.eigh(overlaps[:held, :held])
    own = columns[:, :held] @ (turn / np.sqrt(lengths))

    norms = np.sqrt(np.diagonal(overlaps)[held:])
    added = columns[:, held:] / np.where(norms > 0, norms, 1)
    added -= own @ (own.T @ overlaps @ added)
    lengths, turn = np.linalg.eigh(added.T @ overlaps @ added)
    is_clear = lengths > _FAINT
    return np.hstack([own, added @ (turn[:, is_clear] / np.sqrt(lengths[is_clear]))])
