"""The default with k given: the best of the spectrum's clusters and of those merged from below."""

import numpy as np

from gpumod.backend.contract.moves import SIZE
from gpumod.choices import Basis, Structure
from gpumod.partition import objectives
from gpumod.partition.levels import Partition
from gpumod.partition.merging import keeping, merge_down, merged_down
from gpumod.partition.multilevel import Criterion, coarsen, uncoarsen
from gpumod.partition.splitting import split_up
from gpumod.pipeline.answer import Answer, Refined
from gpumod.pipeline.contracted import contracted_solution, contracted_start
from gpumod.pipeline.run import Run
from gpumod.pipeline.search import Search, best_of, refined
from gpumod.pipeline.thresholds import (
    CHEAP_WORK,
    CLEAR_GAP,
    CRUMB,
    NARROW,
    SMALL,
    STARVED,
    THIN_CUT,
    WIDE,
)
from gpumod.spectral.solve import Eigenpairs

# Greedy merging can miss the thinnest cut, so it is tried as often as `CHEAP_WORK` allows.
_THIN_CUT_TRIES = (2, 10)


def with_k(run: Run, k: int, pairs: Eigenpairs | None = None) -> Answer:
    """Exactly k communities. Given k − 1 eigenpairs, as in a sweep, it solves no more."""
    search, may_solve = run.search, pairs is None
    pairs = pairs or _solve_if_it_pays(run, k)
    spectral = solution = None
    if pairs:
        labels, solution = run.kmeans(pairs)
        spectral = search.partition(labels)

    if solution and spectral and is_settled(spectral, solution.pairs):
        with run.phases.phase("refine"):
            criterion = search.description if search.saves(spectral) else search.penalized
            best = refined(spectral, search.moves(spectral, criterion), criterion)
        return Answer(best, solution, Structure.COMMUNITY, Basis.GIVEN)

    with run.phases.phase("refine"):
        best = _compete(run, k, spectral, may_solve)
        solution = solution or contracted_solution(run, search.partition(best.labels))
    return Answer(best, solution, Structure.COMMUNITY, Basis.GIVEN)


def is_settled(start: Partition, pairs: Eigenpairs) -> bool:
    """Whether the spectrum has singled these clusters out. Stray cliques open a gap too."""
    sizes = start.table[:, SIZE]
    return pairs.gap > CLEAR_GAP and sizes.min() >= SMALL * sizes.mean()


def _solve_if_it_pays(run: Run, k: int) -> Eigenpairs | None:
    """With far more clusters below than k, a large graph's eigenvectors sit on a few nodes each."""
    if run.is_cheap(k):
        return run.solve(k - 1)
    glimpse = run.solve(k - 1, rounds=1) if k <= NARROW else None
    if (glimpse and glimpse.gap > CLEAR_GAP) or (k <= WIDE and run.search.fine.effective_k < 2 * k):
        return run.solve(k - 1, resume=glimpse)
    return None


def _compete(run: Run, k: int, spectral: Partition | None, may_solve: bool) -> Refined:
    search, fine = run.search, run.search.fine
    description = search.description
    nested = fine.k > k and not fine.is_flat
    gap = search.gap_in(fine) if nested else None
    natural = gap if nested else Partition.singletons(fine.level)
    if fine.k > k and natural and (start := _sizeable(search, natural, k)):
        return refined(start, search.moves(start, description), description)
    # With structure at every scale and no gap, no planted partition fits: Q is the better guide.
    criterion: Criterion = search.modularity if nested and not gap else description

    starts = [spectral] if spectral else []
    if fine.k >= k:
        least = CRUMB * search.level.size / k
        coarse = [
            fine.grouped(x) for x in (merge_down(fine.level, k, criterion), fine.tree.cut(k, least))
        ]
        if not spectral and k <= NARROW:
            coarse.append(contracted_start(run, fine, k))
        coarse = [search.cycles(found, criterion) for found in coarse if found.k == k]
        starts += map(
            fine.prolong, coarse if run.is_cheap(NARROW) else [best_of(coarse, criterion)]
        )
    elif not spectral:
        starts.append(split_up(fine.partition, k, search.rng))
    elif may_solve and run.is_cheap(more := min(2 * k, run.matrix.size)):
        # k-means evens out faint blocks of unequal size, and merging from more clusters does not.
        many = search.partition(run.kmeans(run.solve(more - 1))[0])
        starts.append(merged_down(search.moves(many, description), k, description))

    ends = [search.cycles(start, criterion) for start in starts]
    # The shortest way to spend a spare cluster is on one node, which tells the user nothing.
    singles = [np.count_nonzero(end.table[:, SIZE] == 1) for end in ends]
    fullest = [end for end, n in zip(ends, singles, strict=True) if n == min(singles)]
    best = best_of(fullest, criterion)
    start = starts[ends.index(best)]
    compressible = search.saves(best) or search.saves(fine.partition)
    if not compressible or np.mean(best.table[:, SIZE] == 1) > STARVED:
        start, criterion = starts[0], search.penalized
        best = search.moves(start, criterion)

    thin = _whole_components(search, k)
    if not thin and (nested or not compressible) and search.is_geometric:
        thin = _thin_cut(search, best)
    if thin and thin.normalized_cut < THIN_CUT * best.normalized_cut:
        return refined(start, thin, objectives.normalized_modularity())
    if criterion is search.modularity:
        best = search.settled(best, criterion, free=False)
    return refined(start, best, criterion)


def _sizeable(search: Search, natural: Partition, k: int) -> Partition | None:
    """The clusters that stand out, if just k are not small. The small ones join those.

    A stray clique can save more nats than a whole block, but it is not what k was meant to count.
    """
    sizes = natural.table[:, SIZE]
    if np.count_nonzero(sizes >= SMALL * search.level.size / k) != k:
        return None
    return search.fine.prolong(keeping(natural, np.argsort(-sizes, kind="stable")[:k]))


def _whole_components(search: Search, k: int) -> Partition | None:
    """k clusters with no edge between them, if there are so many components."""
    fine = search.fine
    if np.count_nonzero(fine.tree.resolutions == 0) < k - 1:
        return None
    found = fine.prolong(fine.grouped(fine.tree.cut(k)))
    return found if found.table[:, SIZE].min() >= CRUMB * search.level.size / k else None


def _thin_cut(search: Search, best: Partition) -> Partition | None:
    """Groups of high Q, merged greedily on Q_N and refined on it."""
    level, k, objective = search.level, best.k, objectives.normalized_modularity()
    found: list[Partition] = []
    for _ in range(np.clip(CHEAP_WORK // (2 * level.links.entries), *_THIN_CUT_TRIES)):
        coarsening = coarsen(level, search.modularity, search.rng).down_to(k)
        top = coarsening.levels[-1]
        merged = Partition.of(top, merge_down(top, k, objective, CRUMB * level.size / k), k)
        found.append(uncoarsen(coarsening, merged, objective, search.rng, roam=False))
        if found[0].normalized_cut > best.normalized_cut:
            break  # a mesh with no waist
    return min(found, key=lambda thin: thin.normalized_cut)
