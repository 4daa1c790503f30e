"""The verdict: what kind of structure a graph has, and how many clusters its spectrum shows.

The decisions here return a `Finding`. reasons.py puts it into words.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import CPU, Array, Csr
from gpumod.backend.contract.moves import INNER
from gpumod.choices import Structure
from gpumod.partition.levels import Partition, contract, finest_level
from gpumod.pipeline.closeness import qualified
from gpumod.pipeline.finding import Finding, PureCase, Shape
from gpumod.pipeline.reasons import reason
from gpumod.pipeline.run import Run
from gpumod.pipeline.thresholds import CLEAR_GAP, NO_GAP, SMALL
from gpumod.runtime.limits import MAX_CLUSTERS
from gpumod.runtime.randomness import Rng, Step
from gpumod.spectral.bounds import lanczos_quadrature
from gpumod.spectral.counting import Count, Counter
from gpumod.spectral.ideal import count_cliques, count_even_components, count_parts
from gpumod.spectral.noise import NoiseModel, noise_model
from gpumod.spectral.operator import Negated, modularity_operator
from gpumod.spectral.solve import NARROW_BLOCK, WIDE_BLOCK, solve
from gpumod.spectral.verdict import LargestGap, Verdict

_LANCZOS_STEPS = 20

# Two ends whose masses are within this factor of each other are balanced.
_BALANCE = 2.0

# Where the noise's edge cuts through a band, a clear gap is sought up to this many times the count.
_REACH = 3

# An eigenvalue that falls short of the noise's edge by less than this share may be a real one.
_BORDERLINE = 0.05

# The count's own cap on weights, as a multiple of their mean. Under a looser one, chance runs of
# heavy edges make outliers of their own in a large graph.
_COUNTING_CAP = 2.0

# The rest of a graph is linked to a core of hubs at least this much more densely than to itself.
_CORE_CONTRAST = 1.25

# An estimate of a hundred eigenvalues from one random vector is good to within this factor.
_DOUBT = 1.4

# Hubs account for an eigenvalue or two, which matters only when there are no more than this.
_FEW = 8


class Diagnosis(NamedTuple):
    verdict: Verdict
    vectors: Array | None  # of the top end's eigenvalues, which are near those of the default's M


def find_verdict(run: Run) -> Diagnosis:
    """The settings' structure can fix which end is counted."""
    most = min(run.settings.max_k or WIDE_BLOCK, MAX_CLUSTERS, run.matrix.size)
    with run.phases.phase("diagnose"):
        found = _decide(run, most)
    verdict = Verdict(
        structure=found.structure,
        k=found.k,
        reason=reason(found, run.graph.bipartite),
        positive=found.top.values,
        negative=-found.bottom.values,
        upper_threshold=found.top.threshold,
        lower_threshold=-found.bottom.threshold,
        saturated=found.saturated,
        borderline=found.borderline,
    )
    if found.pure:
        return Diagnosis(verdict, None)
    return Diagnosis(qualified(verdict, run.graph), None if found.hubs else found.top.vectors)


def _decide(run: Run, most: int) -> Finding:
    """Count on the edges alone and then on their weights. The larger count stands."""
    matrix, rng = run.matrix, run.rng(Step.VERDICT)
    pattern = matrix if matrix.weights is None else matrix.reweighted(None)
    found = _count(run, pattern, most, rng)
    if matrix.weights is not None and not found.saturated:
        weighted = _count(run, matrix.capped(_COUNTING_CAP), most, rng)
        found = weighted if weighted.k > found.k else found
    if not (pure := _pure_case(run, pattern, found.k == 1)):
        return found
    structure = Structure.ANTICOMMUNITY if pure.shape is Shape.MULTIPARTITE else Structure.COMMUNITY
    if run.settings.structure is Structure.BLOCKS:
        structure = Structure.BLOCKS
    k, saturated = min(pure.k, most), pure.k > most
    return replace(
        found, structure=structure, k=k, saturated=saturated, borderline=False, pure=pure
    )


def _pure_case(run: Run, pattern: Csr, nothing_found: bool) -> PureCase | None:
    """Such a graph has no noise to count against. Its weights may hold more structure."""
    sought = run.settings.structure
    if not nothing_found and run.matrix.weights is not None:
        return None
    communities = sought.sign >= 0 and (nothing_found or run.effort.columns >= NARROW_BLOCK)
    if communities and (k := count_cliques(pattern)) > 1:
        return PureCase(Shape.CLIQUES, k)
    if sought is not Structure.COMMUNITY and 1 < (k := count_parts(pattern)) < pattern.size:
        return PureCase(Shape.MULTIPARTITE, k)
    if communities and nothing_found and (k := count_even_components(pattern)) > 1:
        return PureCase(Shape.EVEN_COMPONENTS, k)
    return None


@dataclass(frozen=True, eq=False)
class _End:
    """One end of the spectrum, turned so that it is the top."""

    counter: Counter
    count: Count
    excess: np.ndarray  # over the noise, of each eigenvalue that does more than set hubs apart

    @classmethod
    def of(cls, matrix: Csr, counter: Counter, count: Count) -> "_End":
        if count.vectors is None or count.found > _FEW:
            return cls(counter, count, count.excess)
        hubs = [at for at in range(count.found) if _is_of_hubs(matrix, count.vectors[:, at])]
        return cls(counter, count, np.delete(count.excess, hubs))

    @property
    def mass(self) -> float:
        return max(self.excess.sum(), self.count.estimated_mass * self.count.saturated)


def _count(run: Run, matrix: Csr, most: int, rng: Rng) -> Finding:
    """Count both ends, weigh them to choose the structure, and read k from the end chosen."""
    sought, (top, bottom) = run.settings.structure, _count_ends(run, matrix, most, rng)
    structure = _weigh(top, bottom)
    doubtful = structure is not Structure.COMMUNITY or len(top.excess) < top.count.found
    if doubtful and sought.sign > 0 and (rest := _beside_hubs(run, matrix, bottom, most, rng)):
        return rest

    found = Finding(
        structure=structure,
        top=top.count,
        bottom=bottom.count,
        outliers=(_vouched_for(top.count, most), _vouched_for(bottom.count, most)),
        hub_outliers=sum(end.count.found - len(end.excess) for end in (top, bottom)),
    )
    if structure is Structure.RANDOM:
        return replace(found, borderline=_just_misses(top.count) or _just_misses(bottom.count))
    if sought is Structure.BLOCKS:
        k = 1 + len(top.excess) + len(bottom.excess)
        saturated = top.count.saturated or k > most
        return replace(found, structure=sought, k=min(k, most), saturated=saturated)
    if sought is not Structure.AUTO:
        found = replace(found, structure=sought)
    end = bottom if found.structure.sign < 0 else top
    if sought is not Structure.AUTO and not len(end.excess):
        borderline = _just_misses(top.count) or _just_misses(bottom.count)
        return replace(found, structure=Structure.RANDOM, absent=sought, borderline=borderline)
    return _with_k(run, found, end, most)


def _count_ends(run: Run, matrix: Csr, most: int, rng: Rng) -> tuple[_End, _End]:
    model = noise_model(matrix, rng)
    rule = lanczos_quadrature(model.operator, rng, _LANCZOS_STEPS)
    low_effort = run.effort.columns < NARROW_BLOCK
    upward = Counter(model.operator, rule.bounds, rng, run.phases.note, low_effort)
    downward = replace(upward, operator=Negated(model.operator), bounds=rule.bounds.negated())

    above = Count.estimated(rule, 1, model.upper, matrix.size)
    top = _End.of(matrix, upward, _count_top(run, model, upward, above, most))
    # On a large graph the bottom end stays an estimate, unless it could change the verdict.
    below = Count.estimated(rule, -1, model.lower, matrix.size)
    outweighed = top.count.saturated or top.excess.sum() > _DOUBT * _BALANCE * below.estimated_mass
    if run.settings.structure.sign < 1 or not (low_effort and outweighed):
        below = _count_end(downward, below, most, wide=not top.count.saturated)
    return top, _End.of(matrix, downward, below)


def _weigh(top: _End, bottom: _End) -> Structure:
    """The structure, from how far each end's eigenvalues stand outside the noise."""
    if not len(top.excess) and not len(bottom.excess):
        return Structure.RANDOM
    # In a bipartite graph the most negative eigenvalue only mirrors the largest, which is dropped.
    rivals = bottom.mass, bottom.mass - bottom.excess[:1].sum()
    if top.mass and any(top.mass / _BALANCE <= x <= top.mass * _BALANCE for x in rivals):
        return Structure.MIXED
    return Structure.COMMUNITY if top.mass > bottom.mass else Structure.ANTICOMMUNITY


def _with_k(run: Run, found: Finding, end: _End, most: int) -> Finding:
    """k is one more than the count, unless that stopped short or a clear gap overrules it."""
    if end.count.saturated:
        return replace(found, k=min(NARROW_BLOCK, most), saturated=True)
    k = 1 + len(end.excess)
    at = _clear_gap(end.counter, end.count, most) if _REACH * k <= run.effort.columns else None
    if at is None or at == k:
        found = replace(found, borderline=_just_misses(end.count))
    else:
        found, k = replace(found, gap_after=at - 1), at
    return replace(found, k=min(k, most), saturated=k > most)


def _beside_hubs(run: Run, matrix: Csr, bottom: _End, most: int, rng: Rng) -> Finding | None:
    """The communities of the rest, if the bottom end sets a few hubs apart.

    Hubs that link to nodes at random raise the noise, and can drown all else.
    """
    if bottom.count.vectors is None or not 0 < bottom.count.found <= _FEW:
        return None
    is_hub = bottom.count.vectors[:, 0] > 0
    if 2 * (hubs := int(is_hub.astype(np.int64).sum())) > matrix.size:
        is_hub, hubs = ~is_hub, matrix.size - hubs
    if not 0 < hubs < SMALL * matrix.size:
        return None
    # The hubs' links to each other go too, or they would be a component, and so a community.
    xp = matrix.backend.xp
    apart = (xp.arange(matrix.size, dtype=np.int32) + 1) * is_hub.astype(np.int32)
    rest = matrix.backend.inside_clusters(matrix, apart)
    if rest.entries < matrix.size:
        return None
    found = _count(run, rest.without_isolated(), most, rng)
    if found.structure is not Structure.COMMUNITY:
        return None
    return replace(found, hubs=found.hubs + hubs)


def _count_top(run: Run, model: NoiseModel, counter: Counter, end: Count, most: int) -> Count:
    """Only a planted partition needs a wide block, and not if moves have found its clusters."""
    if (
        end.likely <= NARROW_BLOCK
        or end.least > _DOUBT * most
        or int(end.likely) <= run.effort.columns
    ):
        return _count_end(counter, end, most, wide=True)
    if run.candidates.is_nested:
        return _count_end(counter, end, most, wide=False)
    restricted = replace(end, values=_values_on_groups(run, model))
    if restricted.found * _DOUBT > end.likely:
        return replace(restricted, saturated=restricted.found >= most)
    return _count_end(counter, end, most, wide=True)


def _count_end(counter: Counter, end: Count, most: int, wide: bool) -> Count:
    """Real graphs have thousands of eigenvalues outside the noise, and no gap to be found."""
    wide = wide and most > NARROW_BLOCK and end.least < _DOUBT * most
    if counter.low_effort and not wide and end.least > _DOUBT * NARROW_BLOCK:
        return end
    end = counter.count(end, most if wide and end.least > NARROW_BLOCK else NARROW_BLOCK)
    if wide and end.saturated and end.found < most and end.likely < _DOUBT * most:
        return counter.count(end, most)
    return end


def _vouched_for(end: Count, most: int) -> int:
    """How many eigenvalues lie outside the noise for sure, by the count or else by an estimate."""
    if end.saturated and end.least > NARROW_BLOCK:
        return max(end.found, min(int(end.least / _DOUBT), most))
    return end.found


def _values_on_groups(run: Run, model: NoiseModel) -> np.ndarray:
    """Lower bounds on the eigenvalues, from vectors that are constant on the clusters of moves."""
    leaves, level = run.candidates.planted, finest_level(model.links)
    cut = leaves.tree.cut(2 * WIDE_BLOCK, run.tiny(WIDE_BLOCK))
    groups = leaves.prolonged(leaves.grouped(cut))
    coarse = contract(Partition.of(level, groups.labels, groups.k))[0].to(CPU)
    matrix = np.diag(coarse.totals[:, INNER])
    matrix[coarse.links.rows(), coarse.links.indices] = coarse.links.values()
    backend = model.links.backend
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


def _just_misses(end: Count) -> bool:
    """Whether the next eigenvalue is much nearer to the threshold than to the noise after it."""
    if end.vectors is None or len(values := end.values[end.found :]) < 2:
        return False
    short, apart = end.threshold - values[0], values[0] - values[1]
    return bool(short < _BORDERLINE * end.threshold and 2 * short < apart)


def _clear_gap(counter: Counter, end: Count, most: int) -> int | None:
    """The k of the widest gap, if it is clear and the threshold itself falls in none."""
    if end.vectors is None or 1 - end.values[end.found] / end.values[end.found - 1] > NO_GAP:
        return None
    values = counter.leading(end, min(_REACH * (end.found + 1), most))
    values = values[: 1 + int((values > end.threshold / 2).sum())]
    gaps = 1 - values[1:] / values[:-1]
    return int(gaps.argmax()) + 2 if len(gaps) and gaps.max() > CLEAR_GAP else None


def largest_gap(run: Run, verdict: Verdict) -> LargestGap | None:
    """The paper's rule, over a few more eigenvalues of B_D than the verdict had at each end.

    None if the count was saturated, and so a wider gap could lie beyond those eigenvalues.
    """
    matrix, gaps, unseen = run.matrix, [], 0.0
    operator = modularity_operator(matrix, matrix.degrees, np.float32)
    for structure, end in (
        (Structure.COMMUNITY, "positive"),
        (Structure.ANTICOMMUNITY, "negative"),
    ):
        clustered = structure.sign == verdict.structure.sign
        count = min(max(12, len(getattr(verdict, end)), verdict.k * clustered), matrix.size)
        values = (
            structure.sign * solve(operator, count, end, tol=1e-2, rng=run.rng(Step.SOLVE)).values
        )
        falls = -np.diff(np.maximum(values, 0))
        gaps.append(LargestGap(structure, int(falls.argmax()) + 2, float(falls.max())))
        unseen = max(unseen, values[-1] * (clustered and verdict.saturated))
    widest = max(gaps, key=lambda gap: gap.width)
    return widest if widest.width >= unseen else None
