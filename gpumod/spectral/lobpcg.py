"""LOBPCG: Rayleigh–Ritz over the iterate X, its residuals W and the last step P.

The basis [X P W] is kept orthonormal, so the projected problem is a standard one and cannot
become singular as the method converges. An iteration is one product and about 30 passes over a
block.
"""

import numpy as np

from gpumod.backend import Array
from gpumod.spectral.problem import Problem
from gpumod.spectral.subspace import (
    column_norms,
    combine,
    descending_eigh,
    full_basis,
    orthonormalise,
    residual_block,
)

# M·X and M·P are updated, not recomputed, so rounding builds up in them and in XᵀX.
_REFRESH_EVERY = 25


def lobpcg(problem: Problem) -> Array:
    """A block of orthonormal Ritz vectors, the wanted ones first."""
    operator, backend, width = problem.operator, problem.operator.backend, problem.width
    basis = [problem.first_block(width)]
    images: list[Array] = []
    age = 0
    while True:
        if age % _REFRESH_EVERY == 0:
            basis[0] = full_basis(backend, basis[0], width, problem.rng)
            for place in range(1, len(basis)):
                basis[place] = orthonormalise(backend, basis[place], basis[:place])
            basis = [block for block in basis if block.shape[1]]
            images = [operator.apply(block) for block in basis]
            problem.products += len(basis)
        age += 1

        projected = np.block([[backend.gram(left, image) for image in images] for left in basis])
        values, rotation = descending_eigh(projected)
        # X ← the leading Ritz vectors; P ← the part of the old X that they leave out
        leading, rest = rotation[:, :width], rotation[:, width:]
        step = rest @ np.linalg.svd(rest[:width].T, full_matrices=False)[0]
        parts = [leading, step] if step.size else [leading]
        basis = [combine(backend, basis, part) for part in parts]
        images = [combine(backend, images, part) for part in parts]

        # W ← M·X − X·Θ
        residual = residual_block(backend, values[:width], basis[0], images[0])
        if problem.finished(column_norms(backend, residual)):
            return basis[0]
        search = orthonormalise(backend, residual, basis)
        problem.products += 1
        if search.shape[1]:
            basis.append(search)
            images.append(operator.apply(search))
