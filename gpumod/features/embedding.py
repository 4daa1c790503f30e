"""A point for each node: MCA finds the features' directions, and Bolla's operator chooses some.

Blocks are float32, with a row for each node. A node with no features has a row of zeros.
"""

from dataclasses import replace

import numpy as np

from gpumod.backend import Array, Backend, Csr
from gpumod.backend.building import count_true
from gpumod.backend.contract.blocks import Recurrence
from gpumod.backend.randomness import Rng
from gpumod.choices import Method
from gpumod.mca.decomposition import MAX_PRODUCTS
from gpumod.mca.eigenpairs import Request, leading_pairs
from gpumod.partition.levels import renumber
from gpumod.points.copies import Copies
from gpumod.samples.arrays import refuse_non_finite
from gpumod.samples.rectangular import Rectangular
from gpumod.spectral.operator import (
    SparseOperator,
    default_regularization,
    modularity_operator,
    node_weights,
)

# More components raise the level of chance, under which a direction is dropped. But up to twice as
# many columns are all kept, since MCA would not single out one good column among independent ones.
COMPONENTS = 64
_ROWS_A_COMPONENT = 4  # with fewer, even shuffled rows could fit the edges
_TOLERANCE = 1e-2  # only the components' span matters
_RANK = 1e-8  # a direction with under this share of the largest variance is rounding

# A column that varies and is filled in this share of the rows is a measurement with a few gaps.
_MEASURED = 0.9
_ROUNDING = 1e-12

_ONE_UNIT = 30  # no column of an embedding spreads over so many times as widely as the median one
_OTHER_UNITS = 0.05  # but this share of the columns may have been added to it

_SORTED = 0.95  # the rank correlation of its principal axes' spreads with their places
# In any order, the squares of their correlations are under this share of what chance would give.
_UNCORRELATED = 0.25

_OVER_CHANCE = 1.2

# With few directions, the largest ρ by chance differs widely from one shuffle to the next. So there
# are this many over their number squared, unless the graph is so large that chance is negligible.
_SHUFFLES, _MOST_SHUFFLES, _SHUFFLED_CELLS = 2048, 128, 1 << 24

# Each step takes this share from the neighbours, and the rest from the node's own features.
_SMOOTHING = 0.75
_STEPS = 6

# With the constant coordinate there are 16, and a multiple of eight is much quicker to search.
_DIMENSIONS = 15

# The graph's own clusters break ties by a vector of this length, beside features of length 1, if
# all are tied. Rich features leave few ties, and often know better than the graph.
_TIE_LENGTH = 0.3
_TIE_DIMENSIONS = 16
_TIE_STEPS = 3


def main_directions(matrix: Rectangular, seed: int) -> Array:
    """Each row along MCA's leading components, at about unit length and centred."""
    if matrix.first_non_finite():
        refuse_non_finite(matrix, None)
    if not matrix.dense:  # hashed features leave most columns empty
        indices, used = renumber(matrix.backend, matrix.indices, matrix.shape[1])
        matrix = replace(matrix, shape=(matrix.shape[0], max(used, 1)), indices=indices)
    (rows, columns), (matrix, present) = matrix.shape, _balanced(matrix, seed)
    most = max(1, rows // _ROWS_A_COMPONENT)
    if columns <= min(2 * COMPONENTS, most):
        components = np.eye(columns)
    elif matrix.column_sums(2).any():
        asked = Request(
            min(COMPONENTS, most), False, _TOLERANCE, MAX_PRODUCTS, seed, lambda _: None
        )
        found = leading_pairs(matrix, asked)
        assert found is not None  # no row is longer than 1
        components = found.vectors
    else:
        components = np.zeros((columns, 1))
    block = matrix.times(matrix.backend.asarray(components, np.float32))
    return _directions(matrix.backend, block, present)


def _balanced(matrix: Rectangular, seed: int) -> tuple[Rectangular, Array]:
    """The matrix without its columns' units and its rows' lengths, and which rows have features.

    A measurement is centred, and its gaps then stand at its mean. Each column's norm becomes
    the fourth root of the number of its entries, so that a rare word counts for more.
    """
    backend, columns, offsets = matrix.backend, matrix.shape[1], matrix.offsets
    ones = backend.xp.ones((columns, 1), np.float32)
    by_row = np.s_[:, None] if matrix.dense else Csr(backend, offsets, matrix.indices, None).rows()

    def by_column(values: np.ndarray) -> Array:
        return backend.asarray(values, matrix.dtype)[np.s_[:] if matrix.dense else matrix.indices]

    cells = replace(matrix, values=matrix.values != 0)
    # In a lone column, zero is a value like any other.
    present = (cells.times(ones)[:, 0] > -(columns == 1)).astype(np.float32)
    filled, count = cells.column_sums(1), float(present.astype(np.float64).sum())
    with np.errstate(all="ignore"):
        means = matrix.column_sums(1) / filled.clip(1)
        varies = matrix.column_sums(2) > (1 + _ROUNDING) * filled * means**2
        is_measured = (filled == count) | (varies & (filled > _MEASURED * count))
        values = matrix.values - by_column(is_measured * means)
        values *= cells.values
        if not np.isfinite(squares := replace(matrix, values=values).column_sums(2)).all():
            refuse_non_finite(matrix, None)
    if is_measured.all() and _are_principal(replace(matrix, values=values), squares, seed):
        squares = np.maximum(squares, squares[_share_a_unit(squares)].max())
    values *= by_column(filled**0.25 / np.sqrt(np.where(squares > 0, squares, np.inf)))
    values = values.astype(np.float32, copy=False)
    values *= _shrinking(replace(matrix, values=values * values).times(ones)[:, 0], columns)[by_row]
    return replace(matrix, values=values), present


def _are_principal(centred: Rectangular, squares: np.ndarray, seed: int) -> bool:
    """Whether MCA must choose among an embedding's principal axes, in whatever order.

    At equal spreads, those would have no leading direction.
    """
    rows, columns = centred.shape
    if columns <= 2 * COMPONENTS or _share_a_unit(squares).mean() < 1 - _OTHER_UNITS:
        return False
    places = np.flatnonzero(_share_a_unit(squares))
    if abs(np.corrcoef(squares[places].argsort().argsort(), places)[0, 1]) > _SORTED:
        return True
    backend = centred.backend
    scales = np.where(squares > 0, squares, np.inf)[:, None] ** -0.5
    signs = np.random.default_rng(seed).choice([-1, 1], (columns, 8)) * (scales > 0)
    images = scales * backend.to_host(centred.gram_times(backend.asarray(scales * signs)))
    correlated = ((images - signs) ** 2).mean(axis=1)  # each column's Σr² with the others
    return bool(np.median(correlated) < _UNCORRELATED * columns / rows)


def _share_a_unit(squares: np.ndarray) -> np.ndarray:
    return squares <= _ONE_UNIT**2 * np.median(squares)


def _shrinking(squares: Array, width: int) -> Array:
    """What brings rows near unit length. In one or two dimensions, some of their length is kept."""
    return (squares + (squares.mean() / width + np.finfo(np.float32).tiny)) ** -0.5


def _directions(backend: Backend, block: Array, present: Array) -> Array:
    """The rows at about unit length, less the mean of those that are present."""
    block *= _shrinking((block * block).sum(axis=1), block.shape[1])[:, None]
    column = present[:, None]
    mean = backend.gram(column, block) / max(backend.gram(column, column).item(), 1)
    return backend.rotate(column, -mean, plus=block)


def borne_out(matrix: Csr, block: Array, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """The solutions (ρ, v) of UᵀMU·v = ρ·UᵀU·v whose ρ is above any that shuffled rows give.

    ρ is the correlation of U·v between the two ends of an edge.
    """
    backend = matrix.backend
    weights = node_weights(matrix, Method.REGULARIZED, default_regularization(matrix))
    operator = modularity_operator(matrix, weights, np.float32)
    spreads, axes = np.linalg.eigh(backend.joint_gram(block))
    is_real = spreads > _RANK * spreads[-1]
    whitening = axes[:, is_real] / np.sqrt(spreads[is_real])

    if not (width := whitening.shape[1]):
        return spreads[:0], whitening
    size, block = len(block), backend.rotate(block, whitening)
    values, vectors = np.linalg.eigh(backend.gram(block, operator.apply(block)))

    count = max(1, min(_MOST_SHUFFLES, _SHUFFLES // width**2, _SHUFFLED_CELLS // block.size))
    orders = rng.uniform(count * size).reshape(count, size).argsort(axis=1)
    block = block[backend.asarray(orders.T)].reshape(size, count * width)
    by_chance = backend.gram(block, operator.apply(block)).reshape(count, width, count, width)
    chance = abs(np.linalg.eigvalsh(np.einsum("iaib->iab", by_chance))).max()
    kept = values > _OVER_CHANCE * chance
    return values[kept], whitening @ vectors[:, kept]


def shares(backend: Backend, block: Array, vectors: np.ndarray) -> tuple[float, float]:
    """The share of the rows that have features, and the share that these directions reach.

    The second is the participation ratio of the rows' squared lengths along them.
    """
    along = backend.rotate(block, np.linalg.qr(vectors)[0])
    squares, present = (along * along).sum(axis=1), _present(block)
    means = backend.xp.stack([x.mean() for x in (present, squares, squares * squares)])
    share, first, second = backend.to_host(means).tolist()
    return share, first**2 / second


def _present(block: Array) -> Array:
    return (abs(block).max(axis=1) > 0).astype(np.float32)


def smoothed(matrix: Csr, start: Array, steps: int = _STEPS) -> Array:
    """Steps of H ← s·P·H + (1 − s)·start, for the random walk P with a loop at each node.

    With D as its degrees, P = D^-½·N·D^½ for a symmetric N, so the steps are taken on D^½·H.
    """
    loop = matrix.total / matrix.entries
    scale = (matrix.degrees + loop) ** -0.5
    operator = SparseOperator.build(matrix, scale, 0 * scale, np.float32)
    scale = scale.astype(np.float32)[:, None]
    block = start = start / scale
    step = Recurrence(_SMOOTHING, carry=1 - _SMOOTHING, previous=start)
    for _ in range(steps):
        block, before = operator.apply(block, step), block
        block += _SMOOTHING * loop * scale**2 * before
    return block * scale


def leading_points(backend: Backend, block: Array) -> Array:
    """The principal components of the rows' directions, to be compared by cosine.

    One more coordinate is constant, or in a single dimension the cosine would see only the sign.
    """
    present = _present(block)
    block = _directions(backend, block, present)
    spreads, axes = (x[..., -_DIMENSIONS:] for x in np.linalg.eigh(backend.gram(block, block)))
    constant = float(spreads.mean() / len(block)) ** 0.5
    return backend.join([backend.rotate(block, axes), constant * present[:, None]])


def share_of_ties(backend: Backend, block: Array, equals: int) -> float:
    """How far these rows leave it open which nodes belong together, from 0 to 1.

    A single direction does so wholly. So do categories, in which each row has many `equals`.
    """
    is_tied = Copies.of(backend, block).sizes > equals
    return max(1 / block.shape[1], count_true(is_tied) / len(block))


def with_ties_broken(
    matrix: Csr, points: Array, share: float, labels: np.ndarray, rng: Rng
) -> Array:
    """The points at unit length, beside a random direction for each one's cluster in the graph.

    Else the links among tied points would be noise. A node with the label −1 has no cluster.
    """
    backend = matrix.backend
    directions = _at_unit_length(rng.block(int(labels.max()) + 2, _TIE_DIMENSIONS, np.float32))
    directions[0] = 0
    ties = smoothed(matrix, directions[backend.asarray(labels + 1)], _TIE_STEPS)
    return backend.join([_at_unit_length(points), _TIE_LENGTH * share * ties])


def _at_unit_length(block: Array) -> Array:
    return block * (((block * block).sum(axis=1) + np.finfo(np.float32).tiny) ** -0.5)[:, None]
