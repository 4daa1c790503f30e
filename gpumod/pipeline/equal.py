"""With `imbalance`: k parts of about equal size, with the least weight between them."""

import numpy as np

from gpumod.backend import CPU, Csr
from gpumod.backend.contract.moves import SIZE
from gpumod.backend.randomness import Step
from gpumod.choices import Basis
from gpumod.errors import InputError
from gpumod.partition.levels import finest_level
from gpumod.partition.sized.equal import equal_parts, refined
from gpumod.partition.sized.packing import least_largest, repacked, tightest
from gpumod.partition.sized.shares import Balance, Shares
from gpumod.partition.sized.sizes import SizeBounds
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.problem import Goal, Problem, Weights
from gpumod.pipeline.run import Run


def in_equal_parts(run: Run, shares: Shares) -> Answer:
    """Unlike other answers, it has a label for every node, since a shard must hold them all."""
    with run.phases.phase("parts"):
        labels = _labels(run, _with_every_node(run), shares)
        loads = np.bincount(CPU.asarray(labels.values), shares.weights, shares.k)
    problem = Problem(Goal.MODULARITY, Weights.GIVEN, k=shares.k, is_exact=True, shares=shares)
    return Answer(labels, problem, Basis.GIVEN, balance=Balance.of(shares, loads))


def _with_every_node(run: Run) -> Csr:
    """The run's matrix, which in a rerun has lost some edges, and the nodes that have no edge."""
    whole, matrix, xp = run.graph.adjacency, run.matrix, run.matrix.backend.xp
    if matrix is run.graph.linked:
        return whole
    linked, counts = xp.flatnonzero(whole.counts), xp.zeros(whole.size + 1, matrix.offsets.dtype)
    counts[linked + 1] = matrix.counts
    indices = linked.astype(np.int32)[matrix.indices]
    return Csr(matrix.backend, xp.cumsum(counts, dtype=counts.dtype), indices, matrix.weights)


def _labels(run: Run, matrix: Csr, shares: Shares) -> Labels:
    (sizes, bounds), k, rng = shares.as_sizes(), shares.k, run.rng(Step.PASS)
    if sizes.max() > bounds.most:
        raise _refusal(run, shares, tightest(sizes, k, bounds.most))
    level = finest_level(matrix)
    level.totals[:, SIZE] = level.backend.asarray(sizes)
    found = equal_parts(level, k, bounds, rng)
    if found.breach(bounds):
        labels = repacked(sizes, CPU.asarray(found.labels), k, bounds.most)
        for start in (CPU.asarray(found.labels), None):  # the first spares most of the cut
            if not _fits(labels, sizes, bounds):
                labels = tightest(sizes, k, bounds.most, start)
        if not _fits(labels, sizes, bounds):
            raise _refusal(run, shares, labels)
        found = refined(level, labels, k, bounds, rng)
    return Labels(found.labels, k)


def _fits(labels: np.ndarray, sizes: np.ndarray, bounds: SizeBounds) -> bool:
    return bool(np.bincount(labels, sizes).max() <= bounds.most)


def _refusal(run: Run, shares: Shares, packed: np.ndarray) -> InputError:
    """`packed` is the tightest packing that was found."""
    weights, k, cap = shares.weights, shares.k, shares.cap(shares.imbalance)
    found, floor = float(np.bincount(packed, weights).max()), least_largest(weights, k)
    if (heaviest := float(weights.max())) > cap:
        (node,) = CPU.asarray(run.graph.nodes)[[weights.argmax()]].tolist()
        cause = f"node {node!r} alone weighs {heaviest:,.10g}"
    elif floor > cap:
        cause = f"some part must weigh {floor:,.10g} or more"
    else:
        cause = "no way to pack the node weights so tightly was found"
    imbalance = shares.imbalance_for(found)
    least = "can be met" if imbalance == shares.imbalance_for(floor) else "was reached"
    return InputError(
        f"imbalance={shares.imbalance:g} allows each of {k:,} parts a weight of {cap:,.10g}, but "
        f"{cause}. The least that {least} is imbalance={imbalance:g}: give that, or lower k"
    )
