"""The spectrum first, on a large graph whose edges close few triangles.

Moves are the wrong tool there. Their first groups share hardly any edges, so the levels do not
shrink, and the groups that outgrow the others do so across blocks, which then stay merged.
"""

from typing import NamedTuple

import numpy as np

from gpumod.backend import Array
from gpumod.backend.contract.blocks import PLAIN
from gpumod.backend.randomness import Step
from gpumod.choices import Structure
from gpumod.partition.kmeans import kmeans
from gpumod.partition.levels import Partition, contract
from gpumod.partition.misfits import with_misfits_apart, with_thin_parts_apart
from gpumod.partition.scales import nats_between
from gpumod.partition.shrinking import share_kept_by_pairing
from gpumod.partition.starts import count_sizeable
from gpumod.pipeline.eigen import ROUGH_ITERATIONS
from gpumod.pipeline.planted import saves
from gpumod.pipeline.problem import BY_DESCRIPTION, Weights
from gpumod.pipeline.run import Run
from gpumod.verdict import Verdict


class Blocks(NamedTuple):
    start: Partition  # from k-means
    found: Partition  # after moves
    verdict: Verdict


def resists_contraction(run: Run) -> bool:
    """Whether the spectrum should come before a pass."""
    if not run.has_spectrum or run.matrix.size < run.context.effort.spectral_nodes:
        return False
    kept = run.once("kept", share_kept_by_pairing, run.matrix, run.rng(Step.SAMPLE))
    return kept > run.thresholds.kept_edges


def blocks_of(run: Run) -> Blocks | None:
    """The planted blocks, if they are all the structure that the graph has."""
    return run.once("blocks", _counted_blocks, run) if resists_contraction(run) else None


def _counted_blocks(run: Run) -> Blocks | None:
    glance = run.glance()
    if glance.shows_a_crowd:
        return None
    glance = run.closer(glance)
    if not glance.shows_a_few:
        return None
    diagnosis = run.conclude(glance)
    del glance
    verdict = diagnosis.verdict
    has_communities = verdict.structure in (Structure.COMMUNITY, Structure.MIXED) and verdict.k > 1
    if not has_communities or verdict.saturated or diagnosis.vectors is None:
        return None
    with run.phases.phase("k-means"):
        directions, weights = _directions(run, diagnosis.vectors, verdict.k - 1)
        del diagnosis
        directions = _among_neighbours(run, directions)
        start = _by_kmeans(run, directions, weights, verdict.k)
        del directions
    with run.phases.phase("refine"):
        found = _refined(run, start)
        is_whole = found.k >= verdict.k and are_planted(run, found)
    return Blocks(start, found, verdict) if is_whole else None


def _refined(run: Run, start: Partition) -> Partition:
    """Moves, and V-cycles if there are signs of blocks that hardly rise above the noise.

    K-means shares such a block out among the others, or pools several small ones.
    """
    search = run.search(BY_DESCRIPTION)
    found = search.moves(start, free=True)
    if more := with_misfits_apart(found, search) or with_thin_parts_apart(found, search):
        return search.cycles(more, free=True)
    if count_sizeable(found, found.k, run.thresholds) < found.k:
        return search.cycles(found, free=True)
    return found


def are_planted(run: Run, found: Partition) -> bool:
    """Whether these clusters save nats, and the links between them are noise."""
    if not saves(run, found):
        return False
    edges = run.weigh(Weights.COUNTS).edges
    between = nats_between(contract(found)[0], edges, run.rng(Step.GROUPING))
    return between < run.thresholds.noise_nats


def _directions(run: Run, vectors: Array, count: int) -> tuple[Array, Array]:
    """The direction of each row of the first eigenvectors, and its squared length as its weight.

    Every block then weighs about the same, so a small one is not lost to a cut through a large one.
    """
    backend = run.matrix.backend
    rows = backend.rotate(vectors, np.eye(vectors.shape[1], count))
    weights = backend.rotate(rows * rows, np.ones((count, 1)))[:, 0]
    return backend.unit_rows(rows), weights


def _by_kmeans(run: Run, points: Array, weights: Array, k: int) -> Partition:
    rng = run.rng(Step.KMEANS)
    fit = kmeans(run.matrix.backend, points, weights, k, rng, None, 1, ROUGH_ITERATIONS)
    return Partition.of(run.level(Weights.COUNTS), fit.labels, k)


def _among_neighbours(run: Run, directions: Array) -> Array:
    """The mean direction of each node's neighbours, in which a hub counts for no more than a leaf.

    Moves cannot make up for this: they end near their start, since they see only hard labels.
    """
    matrix = run.weigh(Weights.COUNTS).matrix
    backend = matrix.backend
    prepared = backend.prepare_product(matrix, backend.xp.ones(matrix.size), directions.dtype)
    sums = backend.product(prepared, None, directions, PLAIN)
    del prepared
    return backend.unit_rows(sums)
