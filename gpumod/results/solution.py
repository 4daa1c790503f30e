"""The eigenpairs that describe clusters which were found without them.

Where a full solve would tell little, they are those of the graph whose nodes are the clusters. Its
matrix is the whole graph's, restricted to vectors that are constant on each cluster. So each of its
eigenvalues is a lower bound on the whole graph's, and it is small enough to solve densely.
"""

import numpy as np

from gpumod.backend import CPU
from gpumod.backend.contract.moves import INNER, SIZE, VOLUME
from gpumod.choices import Basis, Method, Structure
from gpumod.partition.levels import Partition, contract
from gpumod.pipeline.answer import Labels, Solution
from gpumod.pipeline.eigen import Need, eigenpairs, spectral_clusters
from gpumod.pipeline.problem import Weights
from gpumod.pipeline.run import Run
from gpumod.spectral.embedding import embed
from gpumod.spectral.pairs import dense_pairs
from gpumod.spectral.solve import NARROW_BLOCK, WIDE_BLOCK


def solution_for(run: Run, labels: Labels, kind: Structure, basis: Basis) -> Solution:
    """Where the level is one of many, a large graph's eigenvectors sit on a few nodes each."""
    count, stands_out = labels.k - 1, basis in (Basis.DESCRIPTION, Basis.GAP, Basis.COUNT)
    if count < NARROW_BLOCK and (stands_out or count <= run.context.effort.columns):
        pairs = eigenpairs(run, count, kind, Need.EVIDENCE)
        # On a long chain, a full solve would take far longer than the labels did to settle.
        if pairs.settled or not pairs.meets_tol:
            return spectral_clusters(run, pairs, kind)[1]
    with run.phases.phase("solve"):
        return _contracted(run, Partition.of(run.level(Weights.CAPPED), *labels), kind.sign)


def _contracted(run: Run, found: Partition, sign: int) -> Solution:
    """The leading pairs of these clusters' own graph. If they are many, some are pooled."""
    pools, half = np.arange(found.k), WIDE_BLOCK // 2
    if found.k > WIDE_BLOCK:
        # Pooling by size costs no tree, and leaves the largest clusters as they are.
        ranks = np.argsort(-found.table[:, SIZE], kind="stable").argsort()
        pools = np.where(ranks < half, ranks, half + ranks % half)
        pooled = found.level.backend.asarray(pools, np.int32)[found.labels]
        found = Partition.of(found.level, pooled, WIDE_BLOCK)
    level = contract(found)[0].to(CPU)
    links, volumes = level.links, level.totals[:, VOLUME]
    matrix = np.diag(level.totals[:, INNER]) - np.outer(volumes, volumes / level.total)
    matrix[links.rows(), links.indices] += links.values()
    added = (run.settings.regularization or 0.0) * level.total / run.matrix.size
    weights = volumes + added * level.totals[:, SIZE]
    matrix /= np.outer(weights**0.5, weights**0.5)
    pairs = dense_pairs(matrix, min(level.size - 1, NARROW_BLOCK), sign, run.settings.tol or 0.0)
    points = embed(CPU, weights, pairs, Method.REGULARIZED, sign)
    return Solution(pairs, points[pools], 0.0, contracted=True)
