"""The verdict: what kind of structure a graph has, and how many clusters its spectrum shows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import CPU, Array, Csr
from gpumod.backend.contract.moves import INNER
from gpumod.choices import Structure
from gpumod.partition.levels import Partition, contract, finest_level
from gpumod.pipeline.closeness import qualified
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

_MEANINGS = {
    Structure.COMMUNITY: "groups are linked mostly within themselves",
    Structure.ANTICOMMUNITY: "groups are linked mostly to other groups",
    Structure.MIXED: "the two ends weigh about the same, and the graph is clustered as communities",
    Structure.BLOCKS: "both ends are used",
}


class Diagnosis(NamedTuple):
    verdict: Verdict
    vectors: Array | None  # of the top end's eigenvalues, which are near those of the default's M


def find_verdict(run: Run) -> Diagnosis:
    """The settings' structure can fix which end is counted."""
    matrix, rng = run.matrix, run.rng(Step.VERDICT)
    most = min(run.settings.max_k or WIDE_BLOCK, MAX_CLUSTERS, matrix.size)
    with run.phases.phase("diagnose"):
        pattern = matrix if matrix.weights is None else matrix.reweighted(None)
        found = _count(run, pattern, most, rng)
        if matrix.weights is not None and not found.verdict.saturated:
            weighted = _count(run, matrix.capped(_COUNTING_CAP), most, rng)
            found = weighted if weighted.verdict.k > found.verdict.k else found
        if not (pure := _pure_pattern(run, pattern, found.verdict.k == 1)):
            return found._replace(verdict=qualified(found.verdict, run.graph))
    structure, k, what = pure
    structure = Structure.BLOCKS if run.settings.structure is Structure.BLOCKS else structure
    verdict = replace(found.verdict, structure=structure, reason=f"The graph {what}.")
    return Diagnosis(replace(verdict, k=min(k, most), saturated=k > most, borderline=False), None)


def _pure_pattern(run: Run, pattern: Csr, nothing_found: bool) -> tuple[Structure, int, str] | None:
    """It has no noise to count against. Weights may hold more structure than it does."""
    sought = run.settings.structure
    if not nothing_found and run.matrix.weights is not None:
        return None
    communities = sought.sign >= 0 and (nothing_found or run.effort.columns >= NARROW_BLOCK)
    if communities and (k := count_cliques(pattern)) > 1:
        return Structure.COMMUNITY, k, f"is {k:,} disjoint cliques"
    if sought is not Structure.COMMUNITY and 1 < (k := count_parts(pattern)) < pattern.size:
        return Structure.ANTICOMMUNITY, k, f"is complete {k:,}-partite"
    if communities and nothing_found and (k := count_even_components(pattern)) > 1:
        return Structure.COMMUNITY, k, f"falls into {k:,} components of comparable size"
    return None


def _count(run: Run, matrix: Csr, most: int, rng: Rng) -> Diagnosis:
    sought, model = run.settings.structure, noise_model(matrix, rng)
    rule = lanczos_quadrature(model.operator, rng, _LANCZOS_STEPS)
    low_effort = run.effort.columns < NARROW_BLOCK
    upward = Counter(model.operator, rule.bounds, rng, run.phases.note, low_effort)
    downward = replace(upward, operator=Negated(model.operator), bounds=rule.bounds.negated())

    top = _count_top(run, model, upward, Count.estimated(rule, 1, model.upper, matrix.size), most)
    above = _structural(matrix, top, False)
    # On a large graph the bottom end stays an estimate, unless it could change the verdict.
    bottom = Count.estimated(rule, -1, model.lower, matrix.size)
    outweighed = top.saturated or above.sum() > _DOUBT * _BALANCE * bottom.estimated_mass
    if sought.sign < 1 or not (low_effort and outweighed):
        bottom = _count_end(downward, bottom, most, wide=not top.saturated)
    below = _structural(matrix, bottom, len(above) > 0)

    structure = _weigh(top, above, bottom, below)
    doubtful = structure is not Structure.COMMUNITY or len(above) < top.found
    if doubtful and sought.sign > 0 and (found := _beside_hubs(run, matrix, bottom, most, rng)):
        return found
    if sought is not Structure.AUTO and structure is not Structure.RANDOM:
        shown = sought is Structure.BLOCKS or len(above if sought.sign > 0 else below)
        structure = sought if shown else Structure.RANDOM

    counted = [
        "at least " * side.saturated + str(max(side.found, _floor(side, most)))
        for side in (top, bottom)
    ]
    reason = f"Eigenvalues outside the noise: {counted[0]} above and {counted[1]} below"
    if hubs := top.found + bottom.found - len(above) - len(below):
        reason += f", of which {hubs} only set{'s' * (hubs == 1)} hubs apart"
    end, k = (bottom, 1 + len(below)) if structure.sign < 0 else (top, 1 + len(above))
    borderline = structure is Structure.RANDOM and (_just_misses(top) or _just_misses(bottom))
    if structure is Structure.RANDOM:
        k = 1
        if len(above) or len(below):
            reason += f", so no {sought} structure shows; leave structure out to use the other end."
        else:
            doubt = ", but the count is borderline: one only just misses the noise's edge"
            reason += doubt if borderline else ", so no structure shows"
            reason += "; give k (-k on the command line) to force a partition."
    else:
        if structure is Structure.BLOCKS:
            k += len(below)
        elif end.saturated:
            k = NARROW_BLOCK
        elif _REACH * k <= run.effort.columns and (
            at := _clear_gap(upward if end is top else downward, end, most)
        ) not in (None, k):
            k, reason = at, f"{reason}, with a clear gap after number {at - 1}"
        elif borderline := _just_misses(end):
            reason += ", with one more that is borderline"
        reason += f", so {_MEANINGS[structure]}."
    if run.graph.bipartite:
        reason += " The graph is bipartite, so the bottom end only mirrors the top."
    verdict = Verdict(
        structure, min(k, most), reason, top.values, -bottom.values, model.upper, -model.lower,
        end.saturated or k > most, borderline,
    )  # fmt: skip
    return Diagnosis(verdict, top.vectors)


def _beside_hubs(run: Run, matrix: Csr, bottom: Count, most: int, rng: Rng) -> Diagnosis | None:
    """The communities of the rest, if the bottom end sets a few hubs apart.

    Hubs that link to nodes at random raise the noise, and can drown all else.
    """
    if bottom.vectors is None or not 0 < bottom.found <= _FEW:
        return None
    is_hub = bottom.vectors[:, 0] > 0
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
    verdict = _count(run, rest.without_isolated(), most, rng).verdict
    if verdict.structure is not Structure.COMMUNITY:
        return None
    reason = f"{verdict.reason} That leaves out the links of {hubs:,} hub{'s' * (hubs > 1)}."
    return Diagnosis(replace(verdict, reason=reason), None)


def _count_top(run: Run, model: NoiseModel, counter: Counter, end: Count, most: int) -> Count:
    """Only a planted partition is worth a wide block, and moves may have found its blocks."""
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


def _floor(end: Count, most: int) -> int:
    """What an estimate vouches for."""
    return min(int(end.least / _DOUBT), most) if end.saturated and end.least > NARROW_BLOCK else 0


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


def _structural(matrix: Csr, end: Count, beside_communities: bool) -> np.ndarray:
    """The excess of each eigenvalue that does more than set hubs apart."""
    if end.vectors is None or end.found > _FEW:
        return end.excess
    hubs = [
        at for at in range(end.found) if _is_of_hubs(matrix, end.vectors[:, at], beside_communities)
    ]
    return np.delete(end.excess, hubs)


def _is_of_hubs(matrix: Csr, vector: Array, beside_communities: bool) -> bool:
    """Whether an eigenvector only parts the hubs from the rest.

    Two hubs cannot share the many edges that their degrees predict, so a dense random graph has an
    outlying eigenvalue or two. But there the density across lies between those of the two sides,
    whereas for a community it is below both, and for an anticommunity above. A few hubs that shun
    each other are an anticommunity, but not one to prefer to the communities of all the rest.
    """
    backend, side = matrix.backend, (vector > 0).astype(np.int32)
    columns = (backend.inside_weights(matrix, side), backend.xp.ones(matrix.size))
    inner, size = backend.download(*(backend.group_sums(side, x, 2) for x in columns))
    rest, core = np.sort(inner / np.maximum(size * (size - 1), 1))
    across = (matrix.total - inner.sum()) / max(2 * size.prod(), 1)
    few = beside_communities and size.min() < SMALL * matrix.size
    return bool(few or _CORE_CONTRAST * rest < across < core)


def _weigh(top: Count, above: np.ndarray, bottom: Count, below: np.ndarray) -> Structure:
    """The structure, from how far each end's eigenvalues stand outside the noise."""
    if not len(above) and not len(below):
        return Structure.RANDOM
    mass, other = (
        max(excess.sum(), end.estimated_mass * end.saturated)
        for end, excess in ((top, above), (bottom, below))
    )
    # In a bipartite graph the most negative eigenvalue only mirrors the largest, which is dropped.
    if mass and any(
        mass / _BALANCE <= x <= mass * _BALANCE for x in (other, other - below[:1].sum())
    ):
        return Structure.MIXED
    if mass > other:
        return Structure.COMMUNITY
    return Structure.MIXED if top.saturated else Structure.ANTICOMMUNITY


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
