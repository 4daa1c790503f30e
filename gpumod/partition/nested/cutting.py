"""Cutting many clusters at once into few groups, none with more than so many nodes."""

from dataclasses import replace

import numpy as np

from gpumod.backend import Level
from gpumod.backend.contract.moves import SIZE, VOLUME
from gpumod.backend.randomness import Rng
from gpumod.partition.components import pieces
from gpumod.partition.levels import Partition
from gpumod.partition.multilevel import move_nodes
from gpumod.partition.nested.forest import NONE, owners_of
from gpumod.partition.nested.links import heaviest, links_from
from gpumod.partition.objectives import modularity
from gpumod.partition.sized.capacity import agglomerate
from gpumod.partition.subgraphs import induced

# At a resolution of 1, a cluster falls into groups of about the cap. From the first of these the
# tightest groups form first, and at the second nearly any link is worth a merge.
_FIRST_RESOLUTION = 0.5
_LAST_RESOLUTION = 0.05

# Volumes must be whole numbers. They sum to this many times the weights, so that rounding hardly
# changes them, but never to more than float64 adds exactly.
_VOLUME_SCALE = 2.0**10
_MOST_VOLUME = 2.0**51


def cut(
    level: Level, clusters: np.ndarray, most: int, rng: Rng, *, packs_unlinked: bool
) -> np.ndarray:
    """Each node's group, numbered from 0. A node whose cluster is NONE gets NONE.

    A group is connected, unless its pieces share a neighbour that had no room for them. With
    `packs_unlinked`, pieces that have no neighbour at all may share a group too.
    """
    nodes = np.flatnonzero(clusters != NONE)
    groups = np.full(level.size, NONE)
    groups[nodes] = _connected_groups(_region(level, nodes, clusters[nodes], most), most, rng)
    sizes = np.bincount(groups[nodes])

    small = np.r_[2 * sizes <= most, False]  # the last is for NONE
    hubs = np.full(len(sizes), NONE)
    if small.any():
        links = links_from(level, np.where(small[groups], groups, NONE))
        hubs[: links.shape[0]] = heaviest(links, level.backend.to_host(level.links.counts))
    packed = np.flatnonzero(small[:-1] & (packs_unlinked | (hubs != NONE)))
    owners = owners_of(groups[nodes], clusters[nodes])
    queues = owners[packed] * (level.size + 1) + hubs[packed]

    merged = np.arange(len(sizes))
    merged[packed] = packed[_packed(queues, sizes[packed], most)]
    groups[nodes] = np.unique(merged, return_inverse=True)[1][groups[nodes]]
    return groups


def _region(level: Level, nodes: np.ndarray, clusters: np.ndarray, most: int) -> Level:
    """These nodes, each of size 1, with no link between clusters.

    A cluster with the inner total S_c wants the resolution γ_c = its size / most. With its degrees
    scaled by √(γ_c·S/S_c) as volumes, one resolution serves all the clusters in one pass.
    """
    backend = level.backend
    links = level.links
    if len(nodes) < level.size:
        links = induced(links, backend.asarray(nodes))
    links = backend.inside_clusters(links, backend.asarray(clusters, np.int32))
    links = links.to(backend.for_level(links.entries))

    degrees = links.backend.to_host(links.degrees)
    inner_totals = np.maximum(np.bincount(clusters, degrees), 1)
    volumes = degrees * np.sqrt(np.bincount(clusters) / most / inner_totals)[clusters]
    root_of_total = min(_VOLUME_SCALE * links.total, _MOST_VOLUME) / (volumes.sum() or 1)
    totals = np.zeros((len(nodes), 3))
    totals[:, VOLUME] = np.ceil(volumes * root_of_total)
    totals[:, SIZE] = 1
    return Level(links, links.backend.asarray(totals), root_of_total**2)


def _connected_groups(region: Level, most: int, rng: Rng) -> np.ndarray:
    """No two of them that are linked would fit together."""
    if most == 1 or not region.links.entries:
        return np.arange(region.size)
    objective = replace(modularity(region.links.total), resolution=_LAST_RESOLUTION)
    found = agglomerate(Partition.singletons(region), objective, most, rng, _FIRST_RESOLUTION)
    found = pieces(move_nodes(found, objective, rng, may_empty=True, cap=most))
    found = agglomerate(found, replace(objective, resolution=0.0), most, rng)
    return region.backend.to_host(found.labels)


def _packed(queues: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """For each item, the first of its bin. The items of a queue fill bins, the largest first."""
    order = np.lexsort((-sizes, queues))
    firsts = []
    first = NONE
    open_queue = None
    room = 0
    for item, queue, size in zip(
        order.tolist(), queues[order].tolist(), sizes[order].tolist(), strict=True
    ):
        if queue != open_queue or size > room:
            first = item
            open_queue = queue
            room = most
        room -= size
        firsts.append(first)
    found = np.empty(len(order), np.int64)
    found[order] = firsts
    return found
