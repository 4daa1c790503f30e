"""Dense work on tall blocks. It reaches their rows only through `gram` and `rotate`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpumod.backend import Array, Backend
from gpumod.randomness import Rng
from gpumod.spectral.operator import Operator

# In units of the block's rounding error: a Gram eigenvalue below this is indistinguishable from 0.
_LOST = 32

# Two passes are the rule and a third mends the worst blocks.
_PASSES = 5


@dataclass(frozen=True, eq=False)
class Ritz:
    """Approximate eigenpairs, the largest first."""

    values: np.ndarray
    vectors: Array
    residuals: np.ndarray  # ‖Mu − βu‖


def padded(width: int) -> int:
    """A block width at which every float32 row starts on 16 bytes."""
    return -(-width // 4) * 4


def column_norms(backend: Backend, block: Array) -> np.ndarray:
    return np.sqrt(np.diagonal(backend.gram(block, block)))


def descending_eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return values[::-1], vectors[:, ::-1]


def combine(backend: Backend, blocks: Sequence[Array], coefficients: np.ndarray) -> Array:
    """[B₁ B₂ …]·coefficients, without joining the blocks."""
    parts = np.split(coefficients, np.cumsum([block.shape[1] for block in blocks])[:-1])
    result = backend.rotate(blocks[0], parts[0])
    for block, part in zip(blocks[1:], parts[1:], strict=True):
        result += backend.rotate(block, part)
    return result


def orthonormalise(backend: Backend, block: Array, against: Sequence[Array] = ()) -> Array:
    """An orthonormal basis of what the block adds to some orthonormal blocks. It may be narrower.

    Each pass whitens the block by the eigenvectors of its Gram matrix. The first lifts directions
    that are too faint to measure as far as it safely can; what is still faint after that is
    rounding error, and is dropped.
    """
    faint = _LOST * np.finfo(block.dtype).eps
    for attempt in range(_PASSES):
        for basis in against:
            block = block - backend.rotate(basis, backend.gram(basis, block))
        gram = backend.gram(block, block)
        lengths = np.sqrt(np.diagonal(gram)) if attempt == 0 else np.ones(len(gram))
        lengths[lengths == 0] = 1
        values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
        if attempt:
            values, vectors = values[values > faint], vectors[:, values > faint]
        if not len(values):
            return block[:, :0]
        block = backend.rotate(block, vectors / np.sqrt(values.clip(faint)) / lengths[:, None])
        if values[0] > 0.25 and (attempt or not against):
            break
    return block


def full_basis(
    backend: Backend, block: Array, width: int, rng: Rng, against: Sequence[Array] = ()
) -> Array:
    """`orthonormalise`, then made up to `width` columns with random directions."""
    block = orthonormalise(backend, block, against)
    while block.shape[1] < width:
        fresh = rng.block(len(block), width - block.shape[1], block.dtype)
        known = [basis for basis in (*against, block) if basis.shape[1]]
        block = backend.xp.concatenate([block, orthonormalise(backend, fresh, known)], axis=1)
    return block


def residual_block(backend: Backend, values: np.ndarray, vectors: Array, images: Array) -> Array:
    return images - vectors * backend.asarray(values, vectors.dtype)


def rayleigh_ritz(operator: Operator, basis: Array) -> Ritz:
    """The best eigenpairs in the span of an orthonormal block, with their true residuals."""
    backend = operator.backend
    images = operator.apply(basis)
    values, rotation = descending_eigh(backend.gram(basis, images))
    vectors, images = backend.rotate(basis, rotation), backend.rotate(images, rotation)
    residuals = column_norms(backend, residual_block(backend, values, vectors, images))
    return Ritz(values, vectors, residuals)


def verified(operator: Operator, vectors: Array) -> Ritz:
    """Values and residuals from a fresh product, so that no solver is taken at its word."""
    backend = operator.backend
    images, lengths = operator.apply(vectors), column_norms(backend, vectors)
    values = np.diagonal(backend.gram(vectors, images)) / lengths**2
    residuals = column_norms(backend, residual_block(backend, values, vectors, images)) / lengths
    # Rounding can swap the values of a repeated eigenvalue, but not by enough to move its vectors.
    return Ritz(np.minimum.accumulate(values), vectors, residuals)
