"""The default with no k: the shortest description, then the level of its tree that stands out."""

from dataclasses import replace

import numpy as np

from gpumod.choices import Basis, Structure
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition
from gpumod.partition.merging import merged_down
from gpumod.partition.multilevel import Criterion
from gpumod.partition.splitting import halve, resolutions_of
from gpumod.pipeline.answer import Answer, Solution
from gpumod.pipeline.by_spectrum import by_spectrum
from gpumod.pipeline.contracted import contracted_solution
from gpumod.pipeline.diagnosis import find_verdict
from gpumod.pipeline.run import Run
from gpumod.pipeline.search import Fine, Search, refined, worth
from gpumod.pipeline.thresholds import CLEAR_GAP, NARROW, STEEP_FALL
from gpumod.pipeline.with_k import is_settled
from gpumod.spectral.solve import Eigenpairs
from gpumod.spectral.verdict import Verdict

# A start, what refinement made of it, what that raised, and what decided the number of clusters.
Choice = tuple[Partition, Partition, Criterion, Basis]


def without_k(run: Run) -> Answer:
    """Whatever the verdict finds. The default's communities are connected, and of any number."""
    verdict, vectors = find_verdict(run)
    k, structure = verdict.k, verdict.structure
    if structure.sign < 1 or not run.settings.is_default:
        return by_spectrum(run, run.solve(k - 1, structure), structure, verdict)
    search, description = run.search, run.search.description
    if structure is Structure.RANDOM:
        one, nothing = run.kmeans(run.solve(0))
        found = pieces(search.partition(one))
        return _answer(run, (found, found, search.modularity, Basis.COMPONENTS), verdict, nothing)

    # A wide solve pays only for a planted partition, some of which moves from below have missed.
    spectral = solution = None
    if not verdict.saturated and (k <= NARROW or (search.fine.k < k and search.fine.is_flat)):
        labels, solution = run.kmeans(run.solve(k - 1, start=vectors), free=True)
        del vectors
        spectral = search.partition(labels)
        settled = is_settled(spectral, solution.pairs)
        if settled and not run.is_cheap(k) and search.saves(spectral):
            with run.phases.phase("refine"):
                found = search.connected(search.moves(spectral, description), description)
            return _answer(run, (spectral, found, description, Basis.GAP), verdict, solution)

    start, fine = search.fine.partition, search.fine
    with run.phases.phase("refine"):
        if spectral and solution:
            start, fine = _shorter(search, start, fine, spectral)
            # A block can be too small to lift an eigenvalue out of the noise, and yet be plain to
            # see. Merging is surer than splitting, so another start has twice as many clusters.
            more = min(2 * k, run.matrix.size)
            if solution.pairs.gap < CLEAR_GAP and run.is_cheap(more) and fine.is_flat:
                labels, solution = run.kmeans(run.solve(more - 1), free=True)
                start, fine = _shorter(search, start, fine, search.partition(labels))
        # The graph, or the clusters that the spectrum singles out, can be too small to compress.
        if spectral and (not search.saves(fine.partition) or (settled and fine.k < spectral.k)):
            found = search.connected(search.moves(spectral, search.penalized), search.modularity)
            choice: Choice = spectral, found, search.penalized, Basis.COUNT
        else:
            choice = _choose_level(search, start, fine)
    return _answer(run, choice, verdict, solution)


def at_resolution(run: Run, resolution: float) -> Answer:
    """Connected communities of high Q at this resolution, however many that makes."""
    search = run.search
    criterion = replace(search.modularity, resolution=resolution)
    with run.phases.phase("bottom-up"):
        start = search.bottom_up(criterion)
    with run.phases.phase("refine"):
        found = search.settled(search.cycles(start, criterion, free=True), criterion)
    return _answer(run, (start, found, criterion, Basis.RESOLUTION), None, None)


def _shorter(
    search: Search, start: Partition, fine: Fine, other: Partition
) -> tuple[Partition, Fine]:
    """The start that leads to the shorter description, and where it leads."""
    found = search.shortest(search.moves(other, search.description))
    saved, before = (worth(x.partition, search.description) for x in (found, fine))
    return (other, found) if saved >= before else (start, fine)


def _choose_level(search: Search, start: Partition, fine: Fine) -> Choice:
    description, modularity, tree = search.description, search.modularity, fine.tree
    if search.saves(fine.partition):
        gap = search.gap_in(fine)
        apart = gap is not None and gap.k == fine.k and _are_solid(search, fine)
        if apart or fine.is_flat:
            basis = Basis.GAP if apart else Basis.DESCRIPTION
            return start, search.settled(fine.partition, description), description, basis
        if gap and gap.k < fine.k:
            start = fine.prolong(gap)
            found = search.connected(search.moves(start, description), description)
            return start, found, description, Basis.GAP
    coarse = search.cycles(fine.grouped(tree.cut_at(1.0)), modularity, free=True)
    start = fine.prolong(coarse)
    found = search.settled(search.cycles(start, modularity, free=True), modularity)
    return start, found, modularity, Basis.MODULARITY


def _are_solid(search: Search, fine: Fine) -> bool:
    """Whether the clusters hold together far better than they hold to each other.

    The arcs of a chain are as dense as cliques beside their links, yet each parts at one more.
    """
    inner, volume, size = fine.partition.table.T
    links_out = search.description.edges * np.median((volume - inner) / size)
    if links_out > 1:  # no chain has one for every node
        return True
    halves = resolutions_of(fine.partition, halve(fine.partition, search.rng))
    return bool(np.median(halves) > 2 * STEEP_FALL * fine.tree.resolutions[0])


def _answer(run: Run, choice: Choice, verdict: Verdict | None, solution: Solution | None) -> Answer:
    """Keep to `max_k`, and find the eigenpairs that describe these very clusters."""
    (start, found, criterion, basis), max_k = choice, run.settings.max_k
    if max_k and found.k > max_k:
        start = merged_down(found, max_k, criterion)
        found, basis = run.search.moves(start, criterion), Basis.MAX_K

    if not (solution and len(solution.pairs.values) == found.k - 1):
        solution = _solution_for(run, found, solution.pairs if solution else None)
    if basis in (Basis.DESCRIPTION, Basis.COUNT) and not solution.contracted:
        basis = Basis.GAP if found.k > 1 and solution.pairs.gap > CLEAR_GAP else basis
    structure = verdict.structure if verdict else Structure.COMMUNITY
    return Answer(refined(start, found, criterion), solution, structure, basis, verdict)


def _solution_for(run: Run, found: Partition, pairs: Eigenpairs | None) -> Solution:
    count = found.k - 1
    if pairs and len(pairs.values) >= count:
        return run.kmeans(pairs.leading(count))[1]
    if count < NARROW and run.is_cheap(count):
        return run.kmeans(run.solve(count))[1]
    return contracted_solution(run, found)
