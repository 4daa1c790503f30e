"""The twins of kernels/moves.cu."""

import numpy as np
from scipy import sparse

from gpumod.backend.base import MOVE_MARGIN
from gpumod.backend.cpu.sparse import as_scipy, group_sums, segment_sums
from gpumod.backend.cpu.threads import parallel_map, slices
from gpumod.backend.structures import Level, Objective, Totals

_BATCH = 1 << 18  # (node, cluster) pairs weighed at once


def best_moves(
    level: Level,
    labels: np.ndarray,
    totals: Totals,
    awake: np.ndarray,
    objective: Objective,
    anywhere: bool,
) -> np.ndarray:
    matrix, n, k = as_scipy(level.links), len(labels), len(totals.size)
    membership = sparse.csr_array((np.ones(n), labels, np.arange(n + 1, dtype=np.int32)), (n, k))
    now = objective.terms(totals.inner, totals.volume, totals.size, level.total)
    wishes = labels.copy()

    def term_after(node: np.ndarray, cluster: np.ndarray, link: np.ndarray, way: int) -> np.ndarray:
        """The cluster's term once the node has joined it (way = 1) or left it (way = −1)."""
        return objective.terms(
            totals.inner.take(cluster) + way * (2 * link + level.inner.take(node)),
            totals.volume.take(cluster) + way * level.volume.take(node),
            totals.size.take(cluster) + way * level.size.take(node),
            level.total,
        )

    def choose(nodes: np.ndarray) -> None:
        links = matrix[nodes] @ membership
        if anywhere:
            row, cluster = np.divmod(np.arange(len(nodes) * k), k)
            link = links.toarray().ravel()
        else:
            row = np.repeat(np.arange(len(nodes)), np.diff(links.indptr))
            cluster, link = links.indices.astype(np.intp), links.data
        home = labels.take(nodes)
        at_home = cluster == home.take(row)
        home_link = np.zeros(len(nodes))
        home_link[row[at_home]] = link[at_home]
        away = np.flatnonzero(~at_home)
        if not len(away):
            return
        row, cluster, link = row.take(away), cluster.take(away), link.take(away)

        joining = term_after(nodes.take(row), cluster, link, 1) - now.take(cluster)
        starts = np.flatnonzero(np.diff(row, prepend=-1))
        best = np.maximum.reduceat(joining, starts)
        tied = joining == np.repeat(best, np.diff(starts, append=len(row)))
        target = np.minimum.reduceat(np.where(tied, cluster, k), starts)

        row = row.take(starts)
        nodes, home = nodes.take(row), home.take(row)
        leaving = term_after(nodes, home, home_link.take(row), -1) - now.take(home)
        gains = best + leaving > MOVE_MARGIN * (abs(now.take(home)) + abs(now.take(target)))
        wishes[nodes[gains]] = target[gains]

    nodes = np.flatnonzero(awake)
    pairs_a_node = k if anywhere else 1 + level.links.entries // n
    batches = slices(len(nodes), max(1, _BATCH // pairs_a_node))
    parallel_map(choose, [nodes[batch] for batch in batches])
    return wishes


def apply_moves(
    level: Level, before: np.ndarray, after: np.ndarray, totals: Totals
) -> tuple[Totals, np.ndarray]:
    moved = np.flatnonzero(before != after)
    old, new, k = before.take(moved), after.take(moved), len(totals.size)
    rows = as_scipy(level.links)[moved]
    counts = np.diff(rows.indptr)
    was, now = before.take(rows.indices), after.take(rows.indices)
    # An edge counts from both ends. A neighbour that moved too adds its own end itself.
    weight = rows.data * (1 + (was == now))
    lost = segment_sums(rows.indptr, weight * (was == np.repeat(old, counts)))
    won = segment_sums(rows.indptr, weight * (now == np.repeat(new, counts)))

    def shifted(total: np.ndarray, leaving: np.ndarray, joining: np.ndarray) -> np.ndarray:
        return total - group_sums(old, leaving, k) + group_sums(new, joining, k)

    inner, volume, size = level.inner[moved], level.volume[moved], level.size[moved]
    woken = np.zeros(len(before), bool)
    woken[rows.indices] = True
    return Totals(
        shifted(totals.inner, inner + lost, inner + won),
        shifted(totals.volume, volume, volume),
        shifted(totals.size, size, size),
    ), woken
