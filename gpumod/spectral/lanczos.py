"""Thick-restart block Lanczos, with full reorthogonalisation.

The block is as wide as the number of pairs wanted, so an eigenvalue is found as often as it is
repeated. When the Krylov space runs out of directions, random ones take their place.
"""

import numpy as np

from gpumod.backend import Array
from gpumod.spectral.problem import Problem
from gpumod.spectral.subspace import combine, descending_eigh, full_basis

# The basis holds this many blocks, or more if they are narrow: restarts slow convergence, but a
# step costs passes over the whole basis.
BASIS_BLOCKS = 6
_BASIS_COLUMNS = 96


def lanczos(problem: Problem) -> Array:
    """A block of orthonormal Ritz vectors, the wanted ones first."""
    operator, backend, width = problem.operator, problem.operator.backend, problem.width
    capacity = max(BASIS_BLOCKS * width, _BASIS_COLUMNS)
    basis = [full_basis(backend, problem.first_block(width), width, problem.rng)]
    projected = np.zeros((0, 0))
    while True:
        # T = VᵀMV gains the newest block's row and column.
        image = operator.apply(basis[-1])
        problem.products += 1
        column = np.vstack([backend.gram(block, image) for block in basis])
        newest = slice(len(projected), None)
        projected = np.pad(projected, (0, basis[-1].shape[1]))
        projected[:, newest], projected[newest, :] = column, column.T
        values, rotation = descending_eigh(projected)
        leading = rotation[:, :width]

        room = operator.size - len(projected)
        if room == 0:
            problem.settled = True
            return combine(backend, basis, leading)
        # M·V = V·T + N·(NᵀM·newest), so a Ritz vector's residual lies in the next block N.
        following = full_basis(backend, image, min(width, room), problem.rng, basis)[:, :room]
        coupling = backend.gram(following, image)
        residuals = np.linalg.norm(coupling @ leading[newest], axis=0)
        if problem.finished(values[:width], residuals):
            return combine(backend, basis, leading)

        if len(projected) + width > capacity:
            kept = capacity // 3
            basis, projected = [combine(backend, basis, rotation[:, :kept])], np.diag(values[:kept])
        basis.append(following)
