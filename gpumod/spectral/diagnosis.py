"""What kind of structure a graph has, and how many clusters its spectrum shows.

Every choice behind the verdict is here. docs/method.md gives the evidence for them.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.randomness import Rng
from gpumod.spectral.bounds import spectral_bounds
from gpumod.spectral.census import End
from gpumod.spectral.ideal import count_cliques, count_even_components, count_parts
from gpumod.spectral.noise import noise_model
from gpumod.spectral.operator import Negated, modularity_operator
from gpumod.spectral.solve import solve
from gpumod.spectral.verdict import LargestGap, Verdict

# Real graphs have hundreds of structural eigenvalues and no gap. Refinement does as well from this
# many clusters as from more, so the count goes further only if it would end within max_k.
ENOUGH = 64

# Two ends whose masses are within this factor of each other are balanced.
BALANCE = 2.0

# A gap is the fall from one eigenvalue to the next, as a share of the first. Those within a band
# of like eigenvalues stay under the first figure; past the second, nothing is near enough to doubt.
NO_GAP = 0.1
CLEAR_GAP = 0.3

# Where the threshold cuts through a band, a clear gap is sought up to this many times the count.
REACH = 3

# Weights are capped at these multiples of their mean, since a few heavy edges make outliers of
# their own. The looser cap is a last resort, for structure that lies in the weights alone.
WEIGHT_CAP = 2.0
LOOSE_WEIGHT_CAP = 6.0

# Hubs account for an eigenvalue or two, which matters only when there are no more than this.
FEW = 8
CORE_CONTRAST = 1.25  # the rest is linked to a core at least this much more densely than to itself

_MEANINGS = {
    "community": "groups are linked mostly within themselves",
    "anticommunity": "groups are linked mostly to other groups",
    "mixed": "the two ends weigh about the same, and the graph is clustered as communities",
    "blocks": "both ends are used",
}


def find_verdict(
    matrix: Csr, max_k: int, rng: Rng, note: Callable[[str], None], sought: str = "auto"
) -> Verdict:
    """The verdict on a graph with no isolated node. `sought` can fix which end is counted."""

    def count(weighted: Csr) -> Verdict:
        return _count(weighted, max_k, rng, note, sought)

    verdict = count(matrix.reweighted(None))
    if matrix.weights is not None:
        verdict = max(verdict, count(matrix.capped(WEIGHT_CAP)), key=lambda found: found.k)
        if verdict.k == 1:
            verdict = count(matrix.capped(LOOSE_WEIGHT_CAP))

    def exactly(structure: str, k: int, what: str) -> Verdict:
        found = replace(verdict, k=min(k, max_k), reason=f"The graph {what}.", saturated=k > max_k)
        return replace(found, structure=sought if sought == "blocks" else structure)

    # Weights may hold more structure than a pure pattern does.
    if matrix.weights is None or verdict.k == 1:
        if sought != "anticommunity" and (k := count_cliques(matrix)) > 1:
            return exactly("community", k, f"is {k:,} disjoint cliques")
        if sought != "community" and 1 < (k := count_parts(matrix)) < matrix.size:
            return exactly("anticommunity", k, f"is complete {k:,}-partite")
    if verdict.k == 1 and sought != "anticommunity" and (k := count_even_components(matrix)) > 1:
        return exactly("community", k, f"falls into {k:,} components of comparable size")
    return verdict


def _count(matrix: Csr, max_k: int, rng: Rng, note: Callable[[str], None], sought: str) -> Verdict:
    model = noise_model(matrix, rng)
    bounds = spectral_bounds(model.operator, rng)
    top = End(model.operator, bounds, model.upper, rng, note)
    bottom = End(Negated(model.operator), bounds.negated(), model.lower, rng, note)
    (above, top_cores), (below, bottom_cores) = (_survey(matrix, end) for end in (top, bottom))
    structure = _weigh(above, below)
    if sought != "auto" and structure != "random":
        evidence = {"community": above, "anticommunity": below}
        structure = sought if sought == "blocks" or len(evidence[sought]) else "random"

    end = bottom if structure == "anticommunity" else top
    if end.saturated and max_k > ENOUGH and (expected := end.estimate()) < 1.25 * max_k:
        end.census(max_k, int(1.2 * expected))  # the estimate is good to about a tenth
    counted = ["at least " * side.saturated + str(side.count) for side in (top, bottom)]
    reason = f"Eigenvalues outside the noise: {counted[0]} above and {counted[1]} below"
    if cores := top_cores + bottom_cores:
        reason += f", of which {cores} only set{'s' * (cores == 1)} hubs apart"

    if structure == "random":
        k = 1
        if len(above) or len(below):
            reason += f", so no {sought} structure shows; leave structure out to use the other end."
        else:
            reason += (
                ", so no structure shows; give k (-k on the command line) to force a partition."
            )
    else:
        k = 1 + end.count - (bottom_cores if end is bottom else top_cores)
        if structure == "blocks":
            k += len(below)
        elif end.saturated:
            k = ENOUGH
        elif (at_gap := _clear_gap(end, max_k)) and at_gap != k:
            k, reason = at_gap, f"{reason}, with a clear gap after number {at_gap - 1}"
        reason += f", so {_MEANINGS[structure]}."
    thresholds = (model.upper, -model.lower)
    saturated = end.saturated or k > max_k
    return Verdict(
        structure, min(k, max_k), reason, top.values, -bottom.values, *thresholds, saturated
    )


def _survey(matrix: Csr, end: End) -> tuple[np.ndarray, int]:
    """How far each structural eigenvalue stands out, and how many more were put down to hubs."""
    vectors = end.census(ENOUGH)
    cores = [at for at in range(end.count) if end.count <= FEW and _is_core(matrix, vectors[:, at])]
    return np.delete(end.excess, cores), len(cores)


def _is_core(matrix: Csr, vector: Array) -> bool:
    """Whether an eigenvector only parts a dense core from the rest.

    Two hubs cannot share the many edges that their degrees predict, so a dense random graph has an
    outlying eigenvalue or two. But there the density across lies between those of the two sides,
    whereas for a community it is below both, and for an anticommunity above.
    """
    backend, side = matrix.backend, (vector > 0).astype(np.int32)
    columns = (backend.inside_weights(matrix, side), backend.xp.ones(matrix.size))
    inner, size = (backend.to_host(backend.group_sums(side, x, 2)) for x in columns)
    rest, core = np.sort(inner / np.maximum(size * (size - 1), 1))
    across = (matrix.total - inner.sum()) / max(2 * size.prod(), 1)
    return bool(CORE_CONTRAST * rest < across < core)


def _weigh(above: np.ndarray, below: np.ndarray) -> str:
    """The structure, from how far each end's eigenvalues stand outside the noise."""
    if not len(above) and not len(below):
        return "random"
    # In a bipartite graph the most negative eigenvalue only mirrors the largest, which is dropped.
    mass, rivals = above.sum(), (below.sum(), below[1:].sum())
    if mass and any(mass / BALANCE <= rival <= mass * BALANCE for rival in rivals):
        return "mixed"
    return "community" if mass > below.sum() else "anticommunity"


def _clear_gap(end: End, max_k: int) -> int | None:
    """The k of the widest gap, if it is clear and the threshold itself falls in none."""
    if 1 - end.values[end.count] / end.values[end.count - 1] > NO_GAP:
        return None
    values = end.leading(min(REACH * (end.count + 1), max_k))
    values = values[: 1 + int((values > end.threshold / 2).sum())]
    gaps = 1 - values[1:] / values[:-1]
    return int(gaps.argmax()) + 2 if gaps.max() > CLEAR_GAP else None


def largest_gap(matrix: Csr, verdict: Verdict, rng: Rng) -> LargestGap:
    """The paper's rule, over a few more eigenvalues of B_D than the verdict had at each end."""
    operator = modularity_operator(matrix, matrix.degrees, np.float32)
    gaps = []
    for structure, end, sign in (("community", "positive", 1), ("anticommunity", "negative", -1)):
        count = max(12, len(getattr(verdict, end)), verdict.k * (structure == verdict.structure))
        pairs = solve(operator, min(count, matrix.size), end, tol=1e-2, rng=rng)
        falls = -np.diff(np.maximum(sign * pairs.values, 0))
        gaps.append(LargestGap(structure, int(falls.argmax()) + 2, float(falls.max())))
    return max(gaps, key=lambda gap: gap.width)
