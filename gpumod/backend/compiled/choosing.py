"""Each node's best cluster: the inner loop of local moving."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln

from gpumod.backend.compiled.jit import helper, inner_step, pick, prefetch
from gpumod.backend.compiled.table import (
    BLOCK_ENTRIES,
    VACANT,
    Scratch,
    add_up,
    emptied,
    slot_of,
    table_bits,
)
from gpumod.backend.contract.formula import Formula
from gpumod.backend.contract.moves import INNER, MOVE_MARGIN, SIZE, VOLUME

_LOG_FACTORIALS = gammaln(np.arange(1024) + 1.0)

_CACHED_LABELS = 1 << 18
_CACHED_CLUSTERS = 1 << 14  # the figures of no more than these need no prefetching

# To try every cluster, a node gets an entry to each. Any whole weight absorbs this one.
_NO_WEIGHT = 1e-300


@helper
def term(formula: Formula, inner: float, volume: float, size: float) -> float:
    """`Objective.terms`, rounded as it is there."""
    expected = formula.rate * volume * volume
    if not formula.is_likelihood:
        penalty = formula.constant + formula.per_volume * volume + formula.per_node * size
        return formula.factor * (inner - expected) / (penalty if penalty else 1.0)
    if size == 0:
        return 0.0
    surprise = inner * math.log(inner / expected) - inner + expected if inner > expected else 0.0
    orders = _LOG_FACTORIALS[np.uint32(size)] if size < 1024 else math.lgamma(size + 1)
    return formula.factor * surprise + orders - formula.constant


@helper
def _with_room(totals: Any, scratch: Scratch, first: Any, last: Any, most: float) -> Any:
    """Close some listed entries up on those to clusters of at most this size. Returns their end."""
    clusters, links, end = scratch.clusters, scratch.weights, first
    for each in range(first, last):
        clusters[end], links[end] = clusters[each], links[each]
        end += np.uint64(totals[clusters[each], SIZE] <= most)
    return end


@helper
def _gather(job: Any, scratch: Scratch, first: int, last: int) -> tuple[int, Any]:
    """List the entries that lead to other clusters, for a block of the nodes from `first` on.

    Only the nodes that might move are kept, in `job.nodes[first:]`, and each one's weight to its
    own cluster goes in `job.shifts`. Returns where the block ends, and how many are kept.
    """
    offsets, indices, weights, labels = job.offsets, job.indices, job.weights, job.labels
    nodes, within, own, hints, homes = job.nodes, job.within, job.own, job.hints, job.shifts
    clusters, links, ends = scratch.clusters, scratch.weights, scratch.ends
    weighted, constrained, slope = len(weights) > 0, len(within) > 0, job.formula.slope
    count, kept, at, extra = np.uint64(0), np.uint64(0), first, len(hints) * job.anywhere
    far = np.uint64(len(labels) > _CACHED_LABELS)
    while at < last and count < BLOCK_ENTRIES:
        ahead = np.uint32(nodes[np.uint64(min(at + 8, last - 1))])
        prefetch(indices, offsets[ahead])
        prefetch(weights, offsets[ahead] * weighted)
        prefetch(own, 3 * ahead + VOLUME)
        prefetch(hints, labels[ahead])
        ahead = np.uint32(nodes[np.uint64(min(at + 3, last - 1))])
        for entry in range(
            np.uint64(offsets[ahead]), np.uint64(offsets[ahead + np.uint32(1)]) * far
        ):
            prefetch(labels, indices[entry])
        node, start, home_link, outside = np.uint32(nodes[np.uint64(at)]), count, 0, 0
        home, block = labels[node], within[node] if constrained else 0
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + np.uint32(1)])):
            neighbour = np.uint32(indices[entry])
            cluster, weight = labels[neighbour], weights[entry] if weighted else 1.0
            is_elsewhere = (cluster != home) & (not constrained or within[neighbour] == block)
            whole = np.int64(weight)  # integers add up sooner
            home_link, outside = (
                home_link + whole * (cluster == home),
                outside + whole * is_elsewhere,
            )
            clusters[count], links[count] = cluster, weight
            count += np.uint64(is_elsewhere)
        for other in range(extra):
            clusters[count], links[count] = other, _NO_WEIGHT
            count += np.uint64(other != home)

        # It stays if it would not gain even were all its other edges to lead to one cluster.
        volume, needed = own[node, VOLUME], job.min_gain[node] if len(job.min_gain) else 0.0
        leaving = -slope * (
            home_link - job.formula.rate * volume * (hints[np.uint32(home)] - volume)
        )
        might = (count > start) & ((slope <= 0) | (slope * outside + leaving > needed))
        place = np.uint64(first) + kept
        nodes[place], homes[place, 0], ends[kept] = node, home_link, count
        count, kept, at = pick(might, count, start), kept + np.uint64(might), at + 1
    if len(hints) > _CACHED_CLUSTERS:
        for each in range(count):
            prefetch(hints, clusters[each])
            prefetch(scratch.sums, clusters[each] * (not job.hashed))
        for each in range(count * np.uint64(slope == 0)):
            prefetch(job.totals, 3 * clusters[each] + VOLUME)
    return at, kept


@helper
def _best_by_weight(
    job: Any, scratch: Scratch, first: Any, last: Any, pull: float, bits: int
) -> tuple[float, Any]:
    """A gain that rises with the weight is at its highest after the last entry to its cluster.

    So the best can be tracked as the weights are summed, with no list of distinct clusters.
    """
    clusters, links, slots, _, keys, sums = scratch
    hints, slope, best, target = job.hints, job.formula.slope, -np.inf, VACANT
    for each in range(first, last):
        slots[each] = slot = slot_of(keys, clusters[each], bits)
        sums[slot] = link = sums[slot] + links[each]
        links[each] = gain = slope * (link - pull * hints[clusters[each]])
        best = gain if gain > best else best
    for each in range(first, last):
        emptied(keys, sums, slots[each], bits)
        target = min(target, pick(links[each] == best, clusters[each], VACANT))
    return best, target


@helper
def _best_of_any(
    job: Any, scratch: Scratch, first: Any, last: Any, node: Any, bits: int
) -> tuple[float, Any]:
    totals, hints, formula, best, target = job.totals, job.hints, job.formula, -np.inf, VACANT
    inner, volume, size = job.own[node, INNER], job.own[node, VOLUME], job.own[node, SIZE]
    for each in range(add_up(scratch, first, last, np.uint64(0), bits)):
        cluster, link = emptied(scratch.keys, scratch.sums, scratch.slots[each], bits)
        link = link if link >= 1 else 0.0
        if formula.slope:
            gain = formula.slope * (link - formula.rate * volume * hints[cluster])
        else:
            gain = -hints[cluster] + term(
                formula,
                totals[cluster, INNER] + (inner + 2 * link),
                totals[cluster, VOLUME] + volume,
                totals[cluster, SIZE] + size,
            )
        wins = (gain > best) | ((gain == best) & (cluster < target))
        best, target = pick(wins, gain, best), pick(wins, cluster, target)
    return best, target


@inner_step
def choose(job: Any, scratch: Scratch, first: int, last: int, cap: float = np.inf) -> int:
    """Close `job.nodes[first:last]` up on the nodes that would move, and note their targets.

    Their gains go in `job.shifts`. They try only the clusters that they would leave within `cap`.
    """
    own, totals, hints, formula, nodes = job.own, job.totals, job.hints, job.formula, job.nodes
    slope, movers, block = formula.slope, np.uint64(first), first
    is_tight = cap < np.inf
    while block < last:
        start, end = np.uint64(block), np.uint64(0)
        block, kept = _gather(job, scratch, block, last)
        if is_tight and kept and len(totals) > _CACHED_CLUSTERS:
            for each in range(scratch.ends[kept - np.uint64(1)]):
                prefetch(totals, 3 * scratch.clusters[each] + SIZE)
        for row in range(kept):
            node, home_link = np.uint32(nodes[start + row]), job.shifts[start + row, 0]
            home, volume, size = np.uint32(job.labels[node]), own[node, VOLUME], own[node, SIZE]
            begin, end = end, scratch.ends[row]
            if not job.may_empty and totals[home, SIZE] <= size:
                continue
            stop = _with_room(totals, scratch, begin, end, cap - size) if is_tight else end
            if stop == begin:
                continue
            pull = formula.rate * volume
            bits = table_bits(min(np.int64(end - begin), len(totals))) if job.hashed else 0
            if slope > 0 and not job.anywhere:
                best, target = _best_by_weight(job, scratch, begin, stop, pull, bits)
            else:
                best, target = _best_of_any(job, scratch, begin, stop, node, bits)

            if slope:
                rounding = abs(slope) * volume
                leaving = -slope * (home_link - pull * (hints[home] - volume))
            else:
                rounding = abs(hints[home]) + abs(hints[target])
                leaving = -hints[home] + term(
                    formula,
                    totals[home, INNER] - (own[node, INNER] + 2 * home_link),
                    totals[home, VOLUME] - volume,
                    totals[home, SIZE] - size,
                )
            needed = job.min_gain[node] if len(job.min_gain) else 0.0
            nodes[movers], job.targets[movers] = node, target
            job.shifts[movers, 0] = best + leaving
            movers += np.uint64(best + leaving > MOVE_MARGIN * rounding + needed)
    return int(np.int64(movers)) - first
