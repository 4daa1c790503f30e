"""Counting the eigenvalues outside the noise, at both ends of the spectrum."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import CPU, Array, Csr
from gpumod.backend.contract.moves import INNER
from gpumod.choices import Structure
from gpumod.context import Context
from gpumod.partition.levels import contracted, finest_level
from gpumod.partition.multilevel import coarsen
from gpumod.partition.scales import scale_of
from gpumod.partition.search import Search
from gpumod.partition.tree import Leaves
from gpumod.runtime.randomness import Rng
from gpumod.spectral.bounds import lanczos_quadrature
from gpumod.spectral.counting import Count, Counter
from gpumod.spectral.noise import NoiseModel, noise_model
from gpumod.spectral.operator import Negated
from gpumod.spectral.solve import NARROW_BLOCK, WIDE_BLOCK

_LANCZOS_STEPS = 20

# Two ends whose masses are within this factor of each other are balanced.
BALANCE = 2.0

# An estimate of a hundred eigenvalues from one random vector is good to within this factor.
DOUBT = 1.4

# Hubs account for an eigenvalue or two, which matters only when there are no more than this.
FEW = 8

# The rest of a graph is linked to a core of hubs at least this much more densely than to itself.
_CORE_CONTRAST = 1.25


@dataclass(frozen=True, eq=False)
class Inquiry:
    """What a verdict is asked."""

    sought: Structure  # which can fix the end that is counted
    has_sides: bool  # whether the graph is declared bipartite, so that its sides are no finding
    most: int  # the k at which the count stops
    context: Context
    rng: Rng
    note: Callable[[str], None]


@dataclass(frozen=True, eq=False)
class End:
    """One end of the spectrum, turned so that it is the top."""

    counter: Counter
    count: Count
    excess: np.ndarray  # over the noise, of each eigenvalue that does more than set hubs apart

    @classmethod
    def of(cls, matrix: Csr, counter: Counter, count: Count) -> "End":
        if count.vectors is None or count.found > FEW:
            return cls(counter, count, count.excess)
        hubs = [at for at in range(count.found) if _is_of_hubs(matrix, count.vectors[:, at])]
        return cls(counter, count, np.delete(count.excess, hubs))

    @property
    def mass(self) -> float:
        return max(self.excess.sum(), self.count.estimated_mass * self.count.saturated)


def count_ends(matrix: Csr, asked: Inquiry) -> tuple[End, End]:
    """The top end and the bottom."""
    model = noise_model(matrix, asked.rng)
    rule = lanczos_quadrature(model.operator, asked.rng, _LANCZOS_STEPS)
    low_effort = asked.context.effort.columns < NARROW_BLOCK
    upward = Counter(model.operator, rule.bounds, asked.rng, asked.note, low_effort)
    downward = replace(upward, operator=Negated(model.operator), bounds=rule.bounds.negated())

    above = Count.estimated(rule, 1, model.upper, matrix.size)
    top = End.of(matrix, upward, _count_top(model, upward, above, asked))
    # On a large graph the bottom end stays an estimate, unless it could change the verdict.
    below = Count.estimated(rule, -1, model.lower, matrix.size)
    outweighed = top.count.saturated or top.excess.sum() > DOUBT * BALANCE * below.estimated_mass
    if asked.sought.sign < 1 or not (low_effort and outweighed):
        below = _count_end(downward, below, asked.most, wide=not top.count.saturated)
    return top, End.of(matrix, downward, below)


def _count_top(model: NoiseModel, counter: Counter, end: Count, asked: Inquiry) -> Count:
    """Only a planted partition needs a wide block, and not if moves can find its clusters."""
    context, most = asked.context, asked.most
    if end.likely <= max(NARROW_BLOCK, context.effort.columns) or end.least > DOUBT * most:
        return _count_end(counter, end, most, wide=True)
    by_q = Search.by_modularity(finest_level(model.links.reweighted(None)), context)
    by_length = by_q.by_description(model.links.entries)
    scale = scale_of(coarsen(by_q.level, by_q.criterion, asked.rng), by_length)
    if scale.is_nested:
        return _count_end(counter, end, most, wide=False)
    leaves = Leaves(by_length.moves(scale.groups, free=True))
    restricted = replace(end, values=_values_on_groups(model, leaves, context))
    if restricted.found * DOUBT > end.likely:
        return replace(restricted, saturated=restricted.found >= most)
    return _count_end(counter, end, most, wide=True)


def _count_end(counter: Counter, end: Count, most: int, wide: bool) -> Count:
    """Real graphs have thousands of eigenvalues outside the noise, and no gap to be found."""
    wide = wide and most > NARROW_BLOCK and end.least < DOUBT * most
    if counter.low_effort and not wide and end.least > DOUBT * NARROW_BLOCK:
        return end
    end = counter.count(end, most if wide and end.least > NARROW_BLOCK else NARROW_BLOCK)
    if wide and end.saturated and end.found < most and end.likely < DOUBT * most:
        return counter.count(end, most)
    return end


def _values_on_groups(model: NoiseModel, leaves: Leaves, context: Context) -> np.ndarray:
    """Lower bounds on the eigenvalues, from vectors that are constant on the clusters of moves."""
    level, backend = finest_level(model.links), model.links.backend
    cut = leaves.tree.cut(2 * WIDE_BLOCK, context.thresholds.tiny * level.size / WIDE_BLOCK)
    groups = leaves.prolonged(leaves.grouped(cut))
    coarse = contracted(level, groups.labels, groups.k)[0].to(CPU)
    matrix = np.diag(coarse.totals[:, INNER])
    matrix[coarse.links.rows(), coarse.links.indices] = coarse.links.values()
    sums = backend.group_sums(backend.asarray(groups.labels), model.diagonal, groups.k)
    roots = np.sqrt(backend.to_host(sums) * level.total / model.links.total)
    return np.linalg.eigvalsh(matrix / np.outer(roots, roots))[-2::-1]


def _is_of_hubs(matrix: Csr, vector: Array) -> bool:
    """Whether an eigenvector only parts the hubs from the rest.

    Two hubs cannot share the many edges that their degrees predict, so a dense random graph has an
    outlying eigenvalue or two. But there the density across lies between those of the two sides,
    whereas for a community it is below both, and for an anticommunity above.
    """
    backend, side = matrix.backend, (vector > 0).astype(np.int32)
    columns = (backend.inside_weights(matrix, side), backend.xp.ones(matrix.size))
    inner, size = backend.download(*(backend.group_sums(side, x, 2) for x in columns))
    rest, core = np.sort(inner / np.maximum(size * (size - 1), 1))
    across = (matrix.total - inner.sum()) / max(2 * size.prod(), 1)
    return bool(_CORE_CONTRAST * rest < across < core)
