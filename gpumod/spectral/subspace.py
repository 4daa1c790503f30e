"""Dense work on tall blocks. It reaches their rows only through the backend's steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpumod.backend import Array, Backend
from gpumod.backend.randomness import Rng
from gpumod.spectral.operator import Operator

# In units of the block's rounding error: a Gram eigenvalue below this is indistinguishable from 0.
_LOST = 32

# Two passes are the rule and a third mends the worst blocks.
_PASSES = 5

# A basis whose Gram matrix has no eigenvalue below this needs no further pass: Rayleigh–Ritz
# straightens it as it rotates, and magnifies no rounding error by more than 2.
_WELL_CONDITIONED = 0.25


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
    result = None
    for block, part in zip(blocks, parts, strict=True):
        result = backend.rotate(block, part, result)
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
            block = backend.rotate(basis, -backend.gram(basis, block), block)
        gram = backend.gram(block, block)
        lengths = np.sqrt(np.diagonal(gram)) if attempt == 0 else np.ones(len(gram))
        lengths[lengths == 0] = 1
        values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
        if attempt:
            values, vectors = values[values > faint], vectors[:, values > faint]
        if not len(values):
            return block[:, :0]
        block = backend.rotate(block, vectors / np.sqrt(values.clip(faint)) / lengths[:, None])
        if values[0] > _WELL_CONDITIONED and (attempt or not against):
            break
    return block


def full_basis(
    backend: Backend, block: Array, width: int, rng: Rng, against: Sequence[Array] = ()
) -> Array:
    """`orthonormalise`, then made up to `width` columns with random directions."""
    block = orthonormalise(backend, block, against)
    while block.shape[1] < width:
        fresh = rng.block(block.shape[0], width - block.shape[1], block.dtype)
        known = [basis for basis in (*against, block) if basis.shape[1]]
        block = backend.join([block, orthonormalise(backend, fresh, known)])
    return block


def near_orthonormal_basis(
    backend: Backend, block: Array, rng: Rng, spent: Array | None = None
) -> Array:
    """As wide a basis of the block's span, near enough to orthonormal for `rayleigh_ritz`.

    One pass does it, unless a direction is lost in the rounding of the block or of its Gram matrix.
    The basis may be written over a `spent` block.
    """
    gram = backend.joint_gram(block)
    lengths = np.sqrt(np.diagonal(gram))
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    rounding = max(float(np.finfo(block.dtype).eps) ** 2, _LOST * float(np.finfo(float).eps))
    if values[0] <= _LOST * rounding * values[-1]:
        return full_basis(backend, block, block.shape[1], rng)
    whitening = vectors / np.sqrt(values) / lengths[:, None]
    if spent is None:
        return backend.rotate(block, whitening)
    return backend.rotate_over(block, whitening, spent)


def residual_block(backend: Backend, values: np.ndarray, vectors: Array, images: Array) -> Array:
    return backend.rotate(vectors, -np.diag(values), images)


def rayleigh_ritz(operator: Operator, basis: Array) -> Ritz:
    """The best eigenpairs in the span of a well-conditioned basis, with fresh residuals.

    Their vectors may be written over the basis.
    """
    backend, width = operator.backend, basis.shape[1]
    images = operator.apply(basis)
    gram = backend.joint_gram(basis, images)
    own, mixed, squares = gram[:width, :width], gram[:width, width:], gram[width:, width:]
    lengths, axes = np.linalg.eigh(own)
    straighten = axes / np.sqrt(lengths)
    values, rotation = descending_eigh(straighten.T @ mixed @ straighten)
    rotation = straighten @ rotation

    if basis.dtype == np.float64:
        vectors = backend.rotate_over(basis, rotation, basis)
        images = backend.rotate_over(images, rotation, images)
        residual = residual_block(backend, values, vectors, images)
        return Ritz(values, vectors, column_norms(backend, residual))
    del images
    vectors = backend.rotate_over(basis, rotation, basis)
    # ‖Mu − βu‖² = ‖Mu‖² − β², which takes no pass over the rows. Its root keeps half of float64's
    # digits, and that is all that a float32 block has.
    image_squares = (rotation * (squares @ rotation)).sum(axis=0)
    rounding = float(np.finfo(basis.dtype).eps) ** 2 * image_squares.max()
    return Ritz(values, vectors, np.sqrt((image_squares - values**2).clip(rounding)))


def verified(operator: Operator, vectors: Array) -> Ritz:
    """Values and residuals from a fresh product, for a solver that only estimates them."""
    backend = operator.backend
    images, lengths = operator.apply(vectors), column_norms(backend, vectors)
    values = np.diagonal(backend.gram(vectors, images)) / lengths**2
    residuals = column_norms(backend, residual_block(backend, values, vectors, images)) / lengths
    # Rounding can swap the values of a repeated eigenvalue, but not by enough to move its vectors.
    return Ritz(np.minimum.accumulate(values), vectors, residuals)
