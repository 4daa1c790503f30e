"""The default with k given: of a few starts, the one that ends with the shortest description."""

from dataclasses import replace

import numpy as np

from gpumod.backend.contract.moves import SIZE
from gpumod.choices import Basis
from gpumod.partition.levels import Partition
from gpumod.partition.merging import keeping, merge_down, merged_down
from gpumod.partition.multilevel import bottom_up
from gpumod.partition.tree import Leaves
from gpumod.pipeline import thresholds
from gpumod.pipeline.answer import Answer
from gpumod.pipeline.run import Run
from gpumod.pipeline.verdict import find_verdict
from gpumod.runtime.randomness import Step
from gpumod.spectral.solve import NARROW_BLOCK, WIDE_BLOCK, Eigenpairs


def given_k(run: Run, k: int, pairs: Eigenpairs | None = None) -> Answer:
    """Exactly k communities. Given k − 1 eigenpairs, as in a sweep, it solves no more."""
    candidates, search = run.candidates, run.candidates.description
    spectral = solution = None
    if pairs := pairs or _solve_if_it_pays(run, k):
        labels, solution = run.kmeans(pairs)
        spectral = Partition.of(search.level, *labels)
        solution = solution if pairs.tol == run.settings.tol else None

    with run.phases.phase("refine"):
        has_gap = pairs and pairs.gap > thresholds.CLEAR_GAP
        is_settled = spectral and has_gap and _count_sizeable(spectral, k) == k
        if plain := spectral if is_settled else _natural_clusters(run, k):
            starts, ends = [plain], [search.moves(plain)]
        else:
            # A nested graph has evidence to spare, so its weights can count in full.
            search = candidates.weighed if candidates.is_nested else search
            starts = _starts(run, k, spectral)
            ends = [search.cycles(start) for start in starts]
        start = starts[ends.index(found := search.best(ends))]

        is_spectral = spectral and not plain
        is_useful = np.mean(found.table[:, SIZE] == 1) <= thresholds.SINGLE_NODES
        if candidates.saves(found) and is_useful and not (is_spectral and _only_peels(run, found)):
            found = candidates.following_heavy_edges(found)
        else:
            search = run.penalized
            start = starts[-1] if is_spectral and not run.has_thin_cut else search.best(starts)
            found = search.moves(start)
    answer = Answer.of(start, found, Basis.GIVEN, search)
    return replace(answer, solution=solution, converged=not pairs or pairs.converged)


def _solve_if_it_pays(run: Run, k: int) -> Eigenpairs | None:
    """A costly solve helps only at a gap, or where moves have found too little."""
    # Each column costs a pass over the entries, and one over all the columns.
    if k * (1 + k * run.matrix.size / run.matrix.entries) <= run.effort.columns:
        return run.solve(k - 1)
    if k <= NARROW_BLOCK and (pairs := run.solve_at_gap(k - 1)):
        return pairs
    candidates = run.candidates
    if k > WIDE_BLOCK or candidates.is_nested or run.has_thin_cut:
        return None
    planted = candidates.planted.partition
    is_enough = candidates.fits(planted) and _count_sizeable(planted, k) >= k
    return None if is_enough else run.solve(k - 1, rough=True)


def _only_peels(run: Run, found: Partition) -> bool:
    """Whether it takes a few groups off one giant cluster, in which the spectrum shows more."""
    candidates = run.candidates
    if candidates.fits(found) or 2 * _count_sizeable(found, found.k) > found.k:
        return False
    if candidates.is_nested or run.has_thin_cut:
        return False
    if not candidates.saves(candidates.planted.partition):
        return True
    _, main = run.by_component()[0]  # a dense stray would drown the count
    saves = main.candidates.saves(main.candidates.planted.partition)
    return not (saves and main.candidates.accounts_for(find_verdict(main).verdict))


def _count_sizeable(found: Partition, k: int) -> int:
    return int(np.count_nonzero(found.table[:, SIZE] >= thresholds.SMALL * found.level.size / k))


def _leaves(run: Run, k: int) -> Leaves:
    """The clusters to be grouped into k: the finest, or P's if those are too few or too costly."""
    candidates, first = run.candidates, run.candidates.first_pass
    is_hurried = candidates.is_nested and not (run.effort.all_starts or run.graph.geometric)
    if (is_hurried and _count_sizeable(first, k) >= k) or candidates.fine.partition.k < k:
        return Leaves(first)
    return candidates.fine


def _natural_clusters(run: Run, k: int) -> Partition | None:
    """The graph's own clusters, if it has just k: planted blocks, components, or shapes.

    A stray clique can save more nats than a whole block, but it is not what k was meant to count.
    """
    leaves = _leaves(run, k)
    if not run.candidates.is_nested and _count_sizeable(found := leaves.partition, k) == k:
        return keeping(found, np.argsort(-found.table[:, SIZE], kind="stable")[:k])
    merges = leaves.tree.weighty_merges(run.tiny(k))
    if len(merges) < k - 1:
        return None
    inside, between = np.r_[np.inf, leaves.tree.resolutions[merges]][[-k, 1 - k]]
    is_gap = run.graph.geometric and inside >= thresholds.STEEP_FALL * between
    if inside > 0 and (between == 0 or is_gap):
        return leaves.prolonged(leaves.grouped(leaves.tree.cut(k, run.tiny(k))))
    return None


def _starts(run: Run, k: int, spectral: Partition | None) -> list[Partition]:
    """P and the leaves, each merged greedily down to k; the leaves' tree's cut; and k-means'."""
    search, first, leaves = run.candidates.description, run.candidates.first_pass, _leaves(run, k)
    starts = [merged_down(first, k, run.candidates.modularity.criterion)] if first.k >= k else []
    if leaves.partition.k >= k:
        coarse, cuts = search.on(leaves.level), [leaves.tree.cut(k, run.tiny(k))]
        if leaves.partition is not first:
            cuts.insert(0, merge_down(leaves.level, k, search.criterion))
        for labels in cuts:
            if labels.max() + 1 == k:
                starts.append(leaves.prolonged(coarse.cycles(leaves.grouped(labels))))
    if starts and not run.effort.all_starts:
        starts = [search.best(starts)]
    if spectral:
        return [*starts, spectral]
    return starts or [_from_finer(run, k)]


def _from_finer(run: Run, k: int) -> Partition:
    """The resolution rises until a pass finds k clusters or more, and those are merged down."""
    search, found = run.candidates.modularity, run.candidates.first_pass
    resolution, rng = 1.0, run.rng(Step.SPLITTING)
    while found.k < k:
        resolution *= max(2, k / found.k)
        found = bottom_up(search.level, replace(search.modularity, resolution=resolution), rng)
    return merged_down(found, k, search.criterion)
