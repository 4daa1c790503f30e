"""The default with no k: a ladder, each of whose rungs runs only if the last could not answer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import CPU
from gpumod.choices import Basis, Structure
from gpumod.partition.components import pieces, without_sparse_clusters
from gpumod.partition.consensus import consensus
from gpumod.partition.levels import Partition
from gpumod.partition.merging import merged_down
from gpumod.partition.multilevel import bottom_up
from gpumod.partition.search import Search
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.paper import by_verdict
from gpumod.pipeline.run import Run
from gpumod.pipeline.verdict import Diagnosis, find_verdict
from gpumod.runtime.randomness import Step


def ladder(run: Run) -> Answer:
    """Connected communities of one large component, or of all the small ones."""
    candidates = run.candidates
    if candidates.is_nested:
        return by_modularity(run)
    if candidates.fits(candidates.planted.partition):
        return by_description(run)

    verdict = (diagnosis := find_verdict(run)).verdict
    if verdict.structure in (Structure.RANDOM, Structure.ANTICOMMUNITY):
        answer = by_modularity(run) if run.has_thin_cut else _by_components(run)
    elif verdict.saturated:
        answer = by_modularity(run)
    elif candidates.accounts_for(verdict):
        answer = by_description(run)
    else:
        answer = _by_count(run, diagnosis)
    return replace(answer, verdict=verdict)


class Part(NamedTuple):
    nodes: np.ndarray | slice  # its rows in the whole graph, on the host
    run: Run
    answer: Answer

    @classmethod
    def whole(cls, run: Run, answer: Answer) -> "Part":
        return cls(slice(None), run, answer)


def find_communities(run: Run) -> list[Part]:
    """The ladder's answer for each part of a graph, the largest first, or one for all of it."""
    if run.graph.geometric and (shapes := run.candidates.shapes):
        with run.phases.phase("refine"):
            found = run.candidates.description.moves(shapes)
        parts = [Part.whole(run, _answer(run, shapes, found, Basis.GAP))]
    else:
        parts = [Part(nodes, part, ladder(part)) for nodes, part in run.by_component()]

    # Anticommunities are a finding about the whole graph: any small star would pass for a pair.
    # A geometric graph has none, though a few points that are nearly all neighbours look so.
    verdict = None if run.graph.geometric else parts[0].answer.verdict
    if verdict and verdict.structure is Structure.ANTICOMMUNITY:
        verdict = verdict if len(parts) == 1 else find_verdict(run).verdict
        if verdict.structure is Structure.ANTICOMMUNITY:
            return [Part.whole(run, by_verdict(run, verdict))]
    if (max_k := run.settings.max_k) and sum(part.answer.labels.k for part in parts) > max_k:
        return [Part.whole(run, _merged(run, joined(run, parts), max_k))]
    return parts


def joined(run: Run, parts: list[Part]) -> Answer:
    """The answer for the whole graph, which takes its basis from the largest part with clusters."""
    if len(parts) == 1:
        return parts[0].answer

    def side_by_side(each: list[Labels]) -> Labels:
        values, k = np.empty(run.matrix.size, np.int32), 0
        for part, labels in zip(parts, each, strict=True):
            values[part.nodes] = CPU.asarray(labels.values) + k
            k += labels.k
        return Labels(values, k)

    answers = [part.answer for part in parts]
    start = side_by_side([answer.start for answer in answers])
    labels = side_by_side([answer.labels for answer in answers])
    converged = all(answer.converged for answer in answers)
    main = next((answer for answer in answers if _cuts_an_edge(answer)), answers[0])
    return Answer(start, labels, main.basis, main.search, converged=converged)


def _cuts_an_edge(answer: Answer) -> bool:
    assert answer.search
    return Partition.of(answer.search.level, *answer.labels).normalized_cut > 0


def at_resolution(run: Run, resolution: float) -> Answer:
    """Connected communities of high Q at this resolution, on the weights as they are."""
    search = run.search_on(run.matrix)
    search = search.by(criterion := replace(search.modularity, resolution=resolution))
    with run.phases.phase("bottom-up"):
        start = bottom_up(search.level, criterion, search.rng(Step.PASS))
    with run.phases.phase("refine"):
        found = consensus(start, criterion, search.effort.passes, search.rng(Step.CONSENSUS))
        return Answer.of(start, search.connected(found), Basis.RESOLUTION, search)


def finished(run: Run, found: Partition, search: Search, dense: bool = True) -> Partition:
    """The clusters made connected and, if they are to be `dense`, denser than chance."""
    # Q_τ would keep every stray piece, since it rises with the number of clusters.
    joiner = run.candidates.modularity if search.criterion == run.penalized.criterion else search
    found = joiner.connected(found)
    if not dense:
        return found
    return without_sparse_clusters(run.candidates.modularity.own(found))


def _answer(
    run: Run, start: Partition, found: Partition, basis: Basis, search: Search | None = None
) -> Answer:
    search = search or run.candidates.description
    with run.phases.phase("refine"):
        return Answer.of(start, finished(run, found, search), basis, search)


def by_modularity(run: Run) -> Answer:
    """No level stands out, so the one returned is that of Q on the whole graph, as in Leiden."""
    candidates, search = run.candidates, run.candidates.modularity
    search = search.by(replace(search.modularity, resolution=run.share))
    found = candidates.consensus(run.share)
    return _answer(run, candidates.first_pass, found, Basis.MODULARITY, search)


def by_description(run: Run) -> Answer:
    found = run.candidates.following_heavy_edges(run.candidates.planted.partition)
    return _answer(run, run.candidates.first_pass, found, Basis.DESCRIPTION)


def _by_count(run: Run, diagnosis: Diagnosis) -> Answer:
    k = diagnosis.verdict.k
    pairs = run.solve(k - 1, start=diagnosis.vectors, rough=k > run.effort.columns)
    labels, solution = run.kmeans(pairs, free=True)
    start = Partition.of(run.candidates.modularity.level, *labels)
    searches = _searches_from(run, start)
    with run.phases.phase("refine"):
        ends = [search.moves(start) for search in searches]
    search = searches[ends.index(found := run.candidates.modularity.best(ends))]
    answer = _answer(run, start, found, Basis.COUNT, search)
    describes = answer.labels.k == k and pairs.tol == run.settings.tol
    return replace(answer, solution=solution if describes else None, converged=pairs.converged)


def _searches_from(run: Run, start: Partition) -> list[Search]:
    """The description may undo a start that saves no nats, so then Q_τ is tried as well."""
    description = run.candidates.description
    return [description] if run.candidates.saves(start) else [run.penalized, description]


def _by_components(run: Run) -> Answer:
    search = run.candidates.modularity
    found = pieces(Partition.of(search.level, np.zeros(search.level.size, np.int32), 1))
    return Answer.of(found, found, Basis.COMPONENTS, search)


def _merged(run: Run, answer: Answer, k: int) -> Answer:
    search = run.candidates.modularity
    found = Labels.of(merged_down(Partition.of(search.level, *answer.labels), k, search.criterion))
    return replace(
        answer, start=found, labels=found, basis=Basis.MAX_K, search=search, solution=None
    )
