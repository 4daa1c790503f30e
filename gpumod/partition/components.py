"""Clusters and connected components."""

from dataclasses import replace

import numpy as np

from gpumod.backend import CPU, Array, Csr
from gpumod.backend.contract.moves import SIZE, VOLUME, Objective
from gpumod.backend.contract.sparse import offset_dtype
from gpumod.backend.randomness import Rng
from gpumod.partition.levels import Partition, contract, contracted, renumber, rows_on_host
from gpumod.partition.multilevel import move_nodes
from gpumod.partition.objectives import modularity
from gpumod.partition.tree import forest_labels


def pieces(found: Partition) -> Partition:
    """Each cluster's connected pieces, as clusters."""
    labels, count = _pieces(found := found.closed_up())
    return found if count == found.k else Partition.of(found.level, labels, count)


def _pieces(found: Partition) -> tuple[Array, int]:
    level = found.level
    return renumber(level.backend, level.backend.components(level.links, found.labels), level.size)


def connected(found: Partition, objective: Objective, rng: Rng) -> Partition:
    """Split each cluster into its pieces. All but its largest may join a neighbour."""
    labels, count = _pieces(found := found.closed_up())
    if count == found.k:
        return found
    coarse, groups = contracted(found.level, labels, count)
    cluster_of = found.level.backend.xp.empty(count, np.int32)
    cluster_of[groups] = found.labels
    cluster_of, sizes = CPU.asarray(cluster_of), CPU.asarray(coarse.totals[:, SIZE])
    order, min_gain = np.argsort(-sizes, kind="stable"), np.zeros(count)
    min_gain[order[np.unique(cluster_of[order], return_index=True)[1]]] = np.inf
    start, min_gain = Partition.singletons(coarse), coarse.backend.asarray(min_gain)
    joined = move_nodes(start, objective, rng, may_empty=True, min_gain=min_gain)
    return pieces(joined.closed_up()).prolonged(found.level, groups)


def without_sparse_clusters(found: Partition, density: float) -> Partition:
    """Each cluster that is at most `density` times as dense as chance joins its best neighbours.

    A few hubs that fit no cluster are cheapest to describe on their own, but are no community. A
    large hub needs many neighbours, so each round takes twice as many as the last.
    """
    objective, most = replace(modularity(total := found.level.total), resolution=density), 1
    while (sparse := objective.terms(found.table, total) <= 0).any():
        coarse, groups = contract(found)
        links, volumes = (
            rows_on_host(coarse, rows := np.flatnonzero(sparse)),
            found.table[:, VOLUME],
        )
        ends = np.c_[rows[links.rows()], links.indices]
        gains = links.values() - volumes[ends].prod(axis=1) / total
        wanted = np.flatnonzero(gains > 0)
        if not len(wanted):
            break
        ends = ends[wanted[np.lexsort((-gains[wanted], ends[wanted, 0]))]]
        ranks = np.arange(len(ends)) - np.searchsorted(ends[:, 0], ends[:, 0])
        labels = forest_labels(coarse.size, ends[ranks < most])
        found = Partition.of(coarse, labels, int(labels.max()) + 1).prolonged(found.level, groups)
        most *= 2
    return found


def split_by_component(matrix: Csr, least_entries: float) -> list[tuple[np.ndarray, Csr, bool]]:
    """The nodes and matrix of each component with this many entries, and of a pool of all others.

    The flag marks the pool. The part with the most entries comes first, and there are none if one
    part would be the whole.
    """
    backend, roots = matrix.backend, matrix.backend.components(matrix)
    if int(roots.max()) == 0:
        return []
    roots, counts = backend.download(roots, matrix.counts)
    entries = np.bincount(roots, counts)
    large = np.flatnonzero(entries >= least_entries)
    numbers = np.zeros(len(entries), np.min_scalar_type(len(large)))  # which sort by radix
    numbers[large] = 1 + np.arange(len(large))
    order = np.argsort(parts := numbers[roots], kind="stable")
    if parts[order[0]] == parts[order[-1]]:
        return []
    members = np.split(order, 1 + np.flatnonzero(np.diff(parts[order])))
    places = np.empty(matrix.size, np.int32)
    places[order] = np.concatenate([np.arange(len(nodes)) for nodes in members])
    places = backend.asarray(places)
    found = [
        (nodes, backend.chosen_rows(matrix, backend.asarray(nodes), places), not parts[nodes[0]])
        for nodes in members
    ]
    return sorted(found, key=lambda part: -part[1].entries)


def two_sides(matrix: Csr) -> Array | None:
    """+1 or −1 for each node, so that each edge joins the two signs; or None if there is no way.

    Take two copies of each node, and link each copy to its neighbours' other copies. The two copies
    of a node are then connected only through a cycle of odd length.
    """
    backend = matrix.backend
    xp = backend.xp
    offsets = matrix.offsets.astype(offset_dtype(2 * matrix.entries))
    offsets = xp.concatenate([offsets[:-1], offsets + matrix.entries])
    indices = xp.concatenate([matrix.indices + matrix.size, matrix.indices])
    roots = backend.components(Csr(backend, offsets, indices, None))
    sides = xp.sign(roots[: matrix.size] - roots[matrix.size :])
    return sides if int(abs(sides).min()) else None


def gather_components(matrix: Csr, labels: Array, k: int, free: bool) -> tuple[Array, int]:
    """Give all of each small component one label. Returns the labels and how many are in use.

    The eigenvectors are all but zero on most small components, so k-means scatters their nodes.
    A component is small if it has less than half of an average cluster's volume. Unless k is
    `free` to fall, one stays split if several clusters have nothing else.
    """
    backend, xp, roots = matrix.backend, matrix.backend.xp, matrix.backend.components(matrix)
    if int(roots.max()) == 0:
        return labels, k
    small = backend.group_sums(roots, matrix.degrees, matrix.size) < matrix.total / (2 * k)
    chosen, moved = labels.copy(), set()  # a component takes the label chosen for its root
    while True:
        gathered = xp.where(small[roots], chosen[roots], labels)
        emptied = xp.ones(k, np.int32)
        emptied[gathered] = 0
        if not int(emptied.max()):
            return gathered, k
        node = int(emptied[labels].argmax())
        root = int(roots[node])
        if root not in moved:
            chosen[root] = labels[node]
            moved.add(root)
        elif free:
            return renumber(backend, gathered, k)
        else:
            small[root] = False
