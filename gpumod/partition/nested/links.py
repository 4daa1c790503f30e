"""The questions that nesting asks of a graph. Labels come from the host, and answers go there."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from gpumod.backend import Level
from gpumod.partition.levels import contracted, renumber, rows_on_host
from gpumod.partition.nested.forest import NONE, Forest, owners_of


def inside(level: Level, labels: np.ndarray) -> Level:
    """The same nodes and totals, with no link between clusters."""
    backend = level.backend
    links = backend.inside_clusters(level.links, backend.asarray(labels, np.int32))
    return replace(level, links=links)


def piece_labels(level: Level, labels: np.ndarray) -> np.ndarray:
    """Each node's connected piece of its cluster, numbered from 0."""
    backend = level.backend
    lowest = backend.components(level.links, backend.asarray(labels, np.int32))
    return backend.to_host(renumber(backend, lowest, level.size)[0])


def links_from(level: Level, groups: np.ndarray) -> sparse.csr_array:
    """The weight from each group to each node outside it. A node in no group has NONE."""
    nodes = np.flatnonzero(groups != NONE)
    rows = rows_on_host(level, nodes)
    sources = groups[nodes].repeat(rows.counts)
    leaves_group = sources != groups[rows.indices]
    ends = (sources[leaves_group], rows.indices[leaves_group])
    shape = (int(groups.max()) + 1, level.size)
    return sparse.coo_array((rows.values()[leaves_group], ends), shape).tocsr()


def weights_to(links: sparse.csr_array, labels: np.ndarray, count: int) -> sparse.csr_array:
    """The same rows, with the columns summed by their labels. Those with NONE are left out."""
    entries = links.tocoo()
    columns = labels[entries.col]
    kept = columns != NONE
    ends = (entries.row[kept], columns[kept])
    return sparse.coo_array((entries.data[kept], ends), (links.shape[0], count)).tocsr()


def heaviest(links: sparse.csr_array, merits: np.ndarray) -> np.ndarray:
    """The column of each row's heaviest entry, or NONE.

    A tie goes to the column of the highest whole merit, and then to the last.
    """
    counts = np.diff(links.indptr)
    filled = np.flatnonzero(counts)
    found = np.full(len(counts), NONE)
    if len(filled):
        starts = links.indptr[filled]
        is_heaviest = links.data == np.maximum.reduceat(links.data, starts).repeat(counts[filled])
        ranks = merits[links.indices].astype(np.int64) * len(merits) + links.indices
        found[filled] = np.maximum.reduceat(np.where(is_heaviest, ranks, 0), starts) % len(merits)
    return found


def are_connected(level: Level, forest: Forest) -> np.ndarray:
    """For each community. Above the leaves, their pieces stand for the nodes."""
    pieces = piece_labels(level, forest.leaves)
    leaves = owners_of(pieces, forest.leaves)
    counts = np.bincount(leaves, minlength=forest.count)
    if forest.children.any():
        coarse, _ = contracted(level, pieces, len(leaves))
        for depth in range(int(forest.depths.max())):
            parents = forest.nearest((forest.depths == depth) & (forest.children > 0))[leaves]
            owners = owners_of(piece_labels(coarse, parents), parents)
            counts += np.bincount(owners[owners != NONE], minlength=forest.count)
    return counts == 1
