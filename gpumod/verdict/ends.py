"""Counting the eigenvalues outside the noise, at both ends of the spectrum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.backend.randomness import Rng
from gpumod.choices import Structure
from gpumod.context import Context
from gpumod.spectral.bounds import Quadrature, lanczos_quadrature
from gpumod.spectral.counting import Count, Counter
from gpumod.spectral.noise import NoiseModel, noise_model
from gpumod.spectral.operator import Negated
from gpumod.spectral.solve import NARROW_BLOCK

# Lanczos steps: for a first estimate, and for one that tells a gap from a slope.
_STEPS = 20
_MORE_STEPS = 60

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


@dataclass(frozen=True, eq=False)
class Glance:
    """What Lanczos steps from one random vector show of the eigenvalues outside the noise."""

    matrix: Csr
    asked: Inquiry
    model: NoiseModel
    rule: Quadrature
    spare: int = 1  # how many values inside the noise the rule is long enough to give
    first_estimate: float | None = None  # the first glance's count, less the largest eigenvalue

    @classmethod
    def at(cls, matrix: Csr, asked: Inquiry) -> "Glance":
        return cls.first(matrix, asked).deflated()

    @classmethod
    def first(cls, matrix: Csr, asked: Inquiry) -> "Glance":
        """A shorter one, which also counts the largest eigenvalue."""
        model = noise_model(matrix)
        return cls(matrix, asked, model, lanczos_quadrature(model.operator, asked.rng))

    def deflated(self) -> "Glance":
        """The glance that follows the first."""
        model = self.model.deflated(self.rule.bounds, self.asked.rng)
        rule = lanczos_quadrature(model.operator, self.asked.rng, _STEPS)
        return replace(self, model=model, rule=rule, first_estimate=max(self.above.likely - 1, 0))

    @cached_property
    def closer(self) -> "Glance":
        rule = lanczos_quadrature(self.model.operator, self.asked.rng, _MORE_STEPS)
        return replace(self, rule=rule, spare=2)

    @property
    def above(self) -> Count:
        count = Count.estimated(self.rule, 1, self.model.upper, self.matrix.size, self.spare)
        return replace(count, also_likely=self.first_estimate)

    @property
    def below(self) -> Count:
        return Count.estimated(self.rule, -1, self.model.lower, self.matrix.size, self.spare)

    @property
    def shows_a_gap(self) -> bool:
        """Whether the eigenvalues above the noise stand apart from it, as planted blocks' do."""
        likely = self.above.likely
        return likely > 0 and self.rule.hints_at_gap(likely, self.matrix.size)

    @property
    def shows_a_crowd(self) -> bool:
        """Whether far more eigenvalues lie above the noise than a narrow block holds."""
        return self.above.least > DOUBT * DOUBT * NARROW_BLOCK

    @property
    def shows_a_few(self) -> bool:
        """Whether some eigenvalues lie above the noise, and a narrow block may hold them all."""
        above = self.above
        return above.likely > 0 and (
            above.least < NARROW_BLOCK or above.likely < DOUBT * NARROW_BLOCK
        )


def count_ends(glance: Glance) -> tuple[End, End]:
    """The top end and the bottom."""
    asked = glance.asked
    operator = glance.model.operator
    bounds = glance.rule.bounds
    low_effort = asked.context.effort.columns < NARROW_BLOCK
    upward = Counter(operator, bounds, asked.rng, asked.note, low_effort)
    downward = replace(upward, operator=Negated(operator), bounds=bounds.negated())

    # That an end is empty is proved as well by one vector's further steps as by a block's.
    is_top_empty = low_effort and not (glance.above.likely or glance.closer.above.likely)
    above = glance.closer.above if is_top_empty else _count_top(glance, upward)
    top = End.of(glance.matrix, upward, above)
    # On a large graph the bottom end stays an estimate, unless it could change the verdict.
    below = glance.below
    outweighed = top.count.saturated or top.excess.sum() > DOUBT * BALANCE * below.estimated_mass
    if is_top_empty and not (below.likely or glance.closer.below.likely):
        below = glance.closer.below
    elif asked.sought.sign < 1 or not (low_effort and outweighed):
        below = _count_end(downward, below, asked.most, wide=not top.count.saturated)
    return top, End.of(glance.matrix, downward, below)


def _count_top(glance: Glance, counter: Counter) -> Count:
    """A wide block is filled only if that is cheap, or if the count would end at a gap."""
    most = glance.asked.most
    end = glance.above
    is_cheap = not counter.low_effort and end.likely <= glance.asked.context.effort.columns
    if is_cheap or most <= NARROW_BLOCK or end.least > DOUBT * most:
        return _count_end(counter, end, most, wide=True)
    if end.likely <= NARROW_BLOCK or 2 * end.least < NARROW_BLOCK:
        end = counter.count(end, NARROW_BLOCK)
        is_worth_widening = end.saturated and glance.closer.shows_a_gap
        return counter.count(end, most) if is_worth_widening else end
    closer = glance.closer
    # The two ends are weighed against each other, so both masses come from one random vector.
    above = closer.above
    end = replace(above, likely=max(above.likely, NARROW_BLOCK), estimated_mass=end.estimated_mass)
    return _count_end(counter, end, most, wide=closer.shows_a_gap)


def _count_end(counter: Counter, end: Count, most: int, wide: bool) -> Count:
    """Real graphs have thousands of eigenvalues outside the noise, and no gap to be found."""
    wide = wide and most > NARROW_BLOCK and end.least < DOUBT * most
    if counter.low_effort and not wide and end.least > DOUBT * NARROW_BLOCK:
        return end
    end = counter.count(end, most if wide and end.least > NARROW_BLOCK else NARROW_BLOCK)
    if wide and end.saturated and end.found < most and end.likely < DOUBT * most:
        return counter.count(end, most)
    return end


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
