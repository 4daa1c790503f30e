"""Fitting a planted partition, and judging whether it fits."""

from dataclasses import replace

from gpumod.backend.contract.moves import SIZE
from gpumod.backend.randomness import Step
from gpumod.partition.levels import Partition
from gpumod.partition.matching import are_matched
from gpumod.partition.multilevel import bottom_up
from gpumod.pipeline.problem import BY_DESCRIPTION, BY_MODULARITY, BY_WEIGHED_DESCRIPTION
from gpumod.pipeline.run import Run
from gpumod.pipeline.trail import Outcome
from gpumod.verdict import Verdict


def planted_fit(run: Run, first: Partition, groups: Partition) -> Partition:
    """The connected clusters of shortest description, from those of a pass or of its groups."""
    search, by_q = run.search(BY_DESCRIPTION), run.search(BY_MODULARITY)
    with run.phases.phase("refine"):
        # Merging is surer than splitting.
        start = search.best([first, groups]) if groups.k > first.k else first
        if run.context.effort.all_starts:
            # Q's resolution limit merges small blocks, which V-cycles may then fail to part.
            finer = replace(by_q.modularity, resolution=2.0)
            starts = start, bottom_up(by_q.level, finer, run.rng(Step.PASS))
            start = search.best(search.moves(each, free=True) for each in starts)
        elif groups.k == first.k and are_matched(first.labels, groups.labels):
            return search.connected(search.moves(start, free=True))  # the two searches agree
        return search.connected(search.cycles(start, free=True))


def saves(run: Run, found: Partition) -> bool:
    """Whether, as communities, it describes the graph in fewer nats than no partition does."""
    search = run.search(BY_DESCRIPTION)
    return search.value(found := search.own(found)) > 1 and found.value(search.modularity) > 0


def misfit(run: Run, found: Partition) -> tuple[Outcome, float | None] | None:
    """Why it does not fit: it saves nothing, or only peels a few groups off one giant cluster."""
    if not saves(run, found):
        return Outcome.SAVES_NOTHING, None
    largest = float(found.table[:, SIZE].max() / found.level.size)
    return (Outcome.GIANT, largest) if largest > run.thresholds.giant else None


def accounts_for(run: Run, found: Partition, verdict: Verdict) -> bool:
    """Whether it saves nats and has a cluster for each that the spectrum counts."""
    return not verdict.saturated and verdict.k <= found.k and saves(run, found)


def following_heavy_edges(run: Run, found: Partition) -> Partition:
    """Nodes move once more if heavy edges side with the clusters, as in a table of flows."""
    by_q, by_length = run.search(BY_MODULARITY), run.search(BY_DESCRIPTION)
    if by_q.level is by_length.level:
        return found
    muted = by_length.by(by_length.modularity).value(found)
    is_borne_out = by_q.value(found) > run.thresholds.heavy_gain * muted
    return run.search(BY_WEIGHED_DESCRIPTION).moves(found) if is_borne_out else found
