"""Clustering a graph again with some of its edges dropped, at the level of an earlier answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpumod.backend import CPU, Csr
from gpumod.choices import SOUGHT, Basis, Structure
from gpumod.partition.subgraphs import edge_draws, with_entries
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.bounds import narrowed, within_bounds
from gpumod.pipeline.communities import Part, at_resolution, by_description, joined, ladder
from gpumod.pipeline.route import with_k, without_k
from gpumod.pipeline.run import Run
from gpumod.runtime.progress import Phases
from gpumod.runtime.randomness import Step

DROPPED = 0.1  # of the edges


class Original(NamedTuple):
    """The answer whose level the reruns keep."""

    labels: Labels  # on the host
    kind: Structure
    basis: Basis


def reruns(run: Run, original: Original, count: int) -> Iterator[np.ndarray]:
    """The labels of each rerun, on the host. Nothing else of one is kept while the next is made."""
    rng, whole = run.rng(Step.STABILITY), narrowed(run)
    for number in range(1, count + 1):
        run.phases.note(f"run {number} of {count}")
        settings = replace(whole.settings, seed=rng.seed())
        rerun = Run(run.graph, thinned(run.matrix, rng.seed()), settings, Phases())
        labels = CPU.asarray(within_bounds(rerun, _at_level(rerun, original)).labels.values)
        del rerun
        yield labels


def thinned(matrix: Csr, seed: int) -> Csr:
    """Without a random share of the edges. A node that would lose all of its edges keeps them."""
    keep = edge_draws(matrix, seed) >= DROPPED
    bare = matrix.reweighted(keep.astype(np.float64)).degrees == 0
    keep |= bare[matrix.rows()] | bare[matrix.indices]
    return with_entries(matrix, keep)


def _at_level(run: Run, original: Original) -> Answer:
    """Left to itself, a rerun could choose another level, and firm clusters would seem to fail."""
    (_, k), kind, basis = original
    if basis is Basis.GIVEN or kind.sign <= 0 or not run.settings.is_default:
        structure = kind if kind in SOUGHT else Structure.COMMUNITY
        return with_k(replace(run, settings=replace(run.settings, structure=structure)), k)
    if basis is Basis.GAP and not run.candidates.shapes:
        return with_k(run, k)
    if basis not in (Basis.MODULARITY, Basis.DESCRIPTION, Basis.COUNT):
        return without_k(run)

    # The basis is that of the largest component with clusters. The others choose their own.
    parts, is_pinned = [], False
    for nodes, part in run.by_component():
        count = np.count_nonzero(np.bincount(original.labels.values[nodes]))
        if is_pinned or count == 1:
            answer = ladder(part)
        elif basis is Basis.COUNT:
            answer = with_k(part, int(count))
        elif basis is Basis.DESCRIPTION:
            answer = by_description(part)
        else:  # the level of `by_modularity`, without the search for others that precedes it
            answer = at_resolution(replace(part, matrix=part.capped.matrix), part.share)
        is_pinned |= bool(count > 1)
        parts.append(Part(nodes, part, answer))
    return joined(run, parts)
