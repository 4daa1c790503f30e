"""From the counts at both ends to a `Finding`, which reasons.py puts into words."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.choices import Structure
from gpumod.graph import Graph
from gpumod.partition.weights import are_uneven
from gpumod.spectral.counting import Count
from gpumod.spectral.ideal import count_cliques, count_even_components, count_parts
from gpumod.spectral.solve import NARROW_BLOCK
from gpumod.verdict.ends import BALANCE, DOUBT, FEW, End, Glance, Inquiry, count_ends
from gpumod.verdict.evidence import Verdict
from gpumod.verdict.finding import Finding, PureCase, Shape
from gpumod.verdict.reasons import reason

# Where the noise's edge cuts through a band, a clear gap is sought up to this many times the count.
_REACH = 3

# An eigenvalue that falls short of the noise's edge by less than this share may be a real one.
_BORDERLINE = 0.05

# The count's own cap on weights, as a multiple of their mean. Under a looser one, chance runs of
# heavy edges make outliers of their own in a large graph.
_COUNTING_CAP = 2.0

# A side with more than this share of the nodes is not a few hubs.
_MOST_HUBS = 0.2


class Diagnosis(NamedTuple):
    verdict: Verdict
    vectors: Array | None  # of the top end's eigenvalues, which are near those of the default's M


def find_verdict(graph: Graph, matrix: Csr, glance: Glance) -> Diagnosis:
    """Of some whole components of the graph, after a glance at their edges with no weights."""
    found = _decide(matrix, glance)
    verdict = Verdict(
        structure=found.structure,
        k=found.k,
        reason=reason(found, graph),
        positive=found.top.values,
        negative=-found.bottom.values,
        upper_threshold=found.top.threshold,
        lower_threshold=-found.bottom.threshold,
        saturated=found.saturated,
        borderline=found.borderline,
    )
    return Diagnosis(verdict, None if found.pure or found.hubs else found.top.vectors)


def _decide(matrix: Csr, glance: Glance) -> Finding:
    """Count on the edges alone and then on their weights. The larger count stands."""
    asked = glance.asked
    found = _count(glance)
    if not found.saturated and are_uneven(matrix):
        weighed = _count(Glance.at(matrix.capped(_COUNTING_CAP), asked))
        found = max(found, weighed, key=lambda each: each.k)
    # A pure case has no noise to count against, but its weights may hold more structure.
    is_asked = found.k == 1 or matrix.weights is None
    if not (is_asked and (pure := _pure_case(glance.matrix, asked, found.k == 1))):
        return found
    structure = Structure.ANTICOMMUNITY if pure.shape is Shape.MULTIPARTITE else Structure.COMMUNITY
    if asked.sought is Structure.BLOCKS:
        structure = Structure.BLOCKS
    found = replace(found, structure=structure, borderline=False, pure=pure)
    return replace(found, k=min(pure.k, asked.most), saturated=pure.k > asked.most)


def _pure_case(pattern: Csr, asked: Inquiry, nothing_found: bool) -> PureCase | None:
    is_cheap = asked.context.effort.columns >= NARROW_BLOCK
    communities = asked.sought.sign >= 0 and (nothing_found or is_cheap)
    if communities and (k := count_cliques(pattern)) > 1:
        return PureCase(Shape.CLIQUES, k)
    opposed = asked.sought is not Structure.COMMUNITY and not asked.has_sides
    if opposed and 1 < (k := count_parts(pattern)) < pattern.size:
        return PureCase(Shape.MULTIPARTITE, k)
    if communities and nothing_found and (k := count_even_components(pattern)) > 1:
        return PureCase(Shape.EVEN_COMPONENTS, k)
    return None


def _count(glance: Glance) -> Finding:
    """Count both ends, weigh them to choose the structure, and read k from the end chosen."""
    asked = glance.asked
    sought = asked.sought
    most = asked.most
    top, bottom = count_ends(glance)
    structure = _weigh(top, bottom)
    if asked.has_sides and structure is Structure.ANTICOMMUNITY:
        structure = Structure.MIXED if len(top.excess) else Structure.RANDOM
    doubtful = structure is not Structure.COMMUNITY or len(top.excess) < top.count.found
    if doubtful and sought.sign > 0 and (rest := _beside_hubs(glance.matrix, bottom, asked)):
        return rest

    found = Finding(
        structure=structure if sought is Structure.AUTO else sought,
        top=top.count,
        bottom=bottom.count,
        outliers=(_vouched_for(top.count, most), _vouched_for(bottom.count, most)),
        hub_outliers=sum(end.count.found - len(end.excess) for end in (top, bottom)),
    )
    end = bottom if found.structure.sign < 0 else top
    is_absent = sought not in (Structure.AUTO, Structure.BLOCKS) and not len(end.excess)
    if structure is Structure.RANDOM or is_absent:
        borderline = _just_misses(top.count) or _just_misses(bottom.count)
        absent = None if structure is Structure.RANDOM else sought
        return replace(found, structure=Structure.RANDOM, absent=absent, borderline=borderline)
    if sought is Structure.BLOCKS:
        k = 1 + len(top.excess) + len(bottom.excess)
        return replace(found, k=min(k, most), saturated=top.count.saturated or k > most)
    return _with_k(found, end, asked)


def _weigh(top: End, bottom: End) -> Structure:
    """The structure, from how far each end's eigenvalues stand outside the noise."""
    if not len(top.excess) and not len(bottom.excess):
        return Structure.RANDOM
    # In a bipartite graph the most negative eigenvalue only mirrors the largest, which is dropped.
    rivals = bottom.mass, bottom.mass - bottom.excess[:1].sum()
    if top.mass and any(top.mass / BALANCE <= x <= top.mass * BALANCE for x in rivals):
        return Structure.MIXED
    return Structure.COMMUNITY if top.mass > bottom.mass else Structure.ANTICOMMUNITY


def _with_k(found: Finding, end: End, asked: Inquiry) -> Finding:
    """k is one more than the count, unless that stopped short or a clear gap overrules it."""
    if end.count.saturated:
        return replace(found, k=min(NARROW_BLOCK, asked.most), saturated=True)
    k = 1 + len(end.excess)
    at = _clear_gap(end, asked) if _REACH * k <= asked.context.effort.columns else None
    if at is None or at == k:
        found = replace(found, borderline=_just_misses(end.count))
    else:
        found, k = replace(found, gap_after=at - 1), at
    return replace(found, k=min(k, asked.most), saturated=k > asked.most)


def _beside_hubs(matrix: Csr, bottom: End, asked: Inquiry) -> Finding | None:
    """The communities of the rest, if the bottom end sets a few hubs apart.

    Hubs that link to nodes at random raise the noise, and can drown all else.
    """
    if bottom.count.vectors is None or not 0 < bottom.count.found <= FEW:
        return None
    is_hub = bottom.count.vectors[:, 0] > 0
    if 2 * (hubs := int(is_hub.astype(np.int64).sum())) > matrix.size:
        is_hub, hubs = ~is_hub, matrix.size - hubs
    if not 0 < hubs < _MOST_HUBS * matrix.size:
        return None
    # The hubs' links to each other go too, or they would be a component, and so a community.
    apart = (matrix.backend.xp.arange(matrix.size, dtype=np.int32) + 1) * is_hub.astype(np.int32)
    rest = matrix.backend.inside_clusters(matrix, apart)
    if rest.entries < matrix.size:
        return None
    found = _count(Glance.at(rest.without_isolated(), asked))
    is_found = found.structure is Structure.COMMUNITY
    return replace(found, hubs=found.hubs + hubs) if is_found else None


def _vouched_for(end: Count, most: int) -> int:
    """How many eigenvalues lie outside the noise for sure, by the count or else by an estimate."""
    if end.saturated and end.least > NARROW_BLOCK:
        return max(end.found, min(int(end.least / DOUBT), most))
    return end.found


def _just_misses(end: Count) -> bool:
    """Whether the next eigenvalue is much nearer to the threshold than to the noise after it."""
    is_rough = end.vectors is None and end.likely > 0
    if is_rough or len(values := end.values[end.found :]) < 2:
        return False
    short, apart = end.threshold - values[0], values[0] - values[1]
    return bool(short < _BORDERLINE * end.threshold and 2 * short < apart)


def _clear_gap(end: End, asked: Inquiry) -> int | None:
    """The k of the widest gap, if it is clear and the threshold itself falls in none."""
    count, thresholds = end.count, asked.context.thresholds
    if count.vectors is None:
        return None
    if 1 - count.values[count.found] / count.values[count.found - 1] > thresholds.no_gap:
        return None
    values = end.counter.leading(count, min(_REACH * (count.found + 1), asked.most))
    values = values[: 1 + int((values > count.threshold / 2).sum())]
    gaps = 1 - values[1:] / values[:-1]
    return int(gaps.argmax()) + 2 if len(gaps) and gaps.max() > thresholds.clear_gap else None
