"""The eigenproblem of a graph whose nodes are clusters.

Its matrix is the whole graph's, restricted to vectors that are constant on each cluster. So each of
its eigenvalues is a lower bound on the whole graph's, and it is small enough to solve densely.
"""

import numpy as np

from gpumod.backend import CPU, Level
from gpumod.backend.contract.moves import INNER, SIZE, VOLUME
from gpumod.choices import Method
from gpumod.partition.kmeans import kmeans
from gpumod.partition.levels import Partition, contract
from gpumod.pipeline.answer import Solution
from gpumod.pipeline.run import Run
from gpumod.pipeline.search import Fine
from gpumod.pipeline.thresholds import CRUMB, NARROW, WIDE
from gpumod.randomness import Rng
from gpumod.spectral.embedding import embed
from gpumod.spectral.solve import Eigenpairs, dense_pairs


def contracted_start(run: Run, fine: Fine, k: int) -> Partition:
    """Weighted k-means on the eigenvectors of a fine level of the tree. It may give under k."""
    groups = fine.tree.cut(WIDE, CRUMB * run.matrix.size / WIDE)
    _, points, weights = _solve(run, contract(fine.grouped(groups))[0], k - 1)
    if len(points) <= k:
        return fine.grouped(groups)
    backend = fine.level.backend.for_level(0)
    fit = kmeans(backend, points.astype(np.float32), weights, k, Rng(backend, run.settings.seed, 2))
    return fine.grouped(fit.labels[groups])


def contracted_solution(run: Run, found: Partition, sign: int = 1) -> Solution:
    """The leading pairs of these clusters' own graph. Past `WIDE` of them, some are pooled."""
    pools = np.arange(found.k)
    if found.k > WIDE:
        # Pooling by size costs no tree, and leaves the largest clusters as they are.
        ranks = np.argsort(-found.table[:, SIZE], kind="stable").argsort()
        pools = np.where(ranks < WIDE // 2, ranks, WIDE // 2 + ranks % (WIDE // 2))
        found = Partition.of(
            found.level, found.level.backend.asarray(pools, np.int32)[found.labels], WIDE
        )
    level = contract(found)[0]
    pairs, points, _ = _solve(run, level, min(level.size - 1, NARROW), sign)
    return Solution(pairs, points[pools], 0.0, contracted=True)


def _solve(
    run: Run, level: Level, count: int, sign: int = 1
) -> tuple[Eigenpairs, np.ndarray, np.ndarray]:
    """Eigenpairs, and each node's point and weight."""
    level, total = level.to(CPU), level.total
    links, volumes = level.links, level.totals[:, VOLUME]
    matrix = np.diag(level.totals[:, INNER]) - np.outer(volumes, volumes / total)
    matrix[links.rows(), links.indices] += links.values()
    added = (run.settings.regularization or 0.0) * total / run.matrix.size
    weights = volumes + added * level.totals[:, SIZE]
    matrix /= np.outer(weights**0.5, weights**0.5)
    pairs = dense_pairs(matrix, min(count, level.size - 1), sign, run.settings.tol or 0.0)
    return pairs, embed(CPU, weights, pairs, Method.REGULARIZED, sign), weights
