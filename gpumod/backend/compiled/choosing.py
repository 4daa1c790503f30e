"""Each node's best cluster: the inner loop of local moving."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln

from gpumod.backend.compiled.jit import helper, jit, pick, prefetch
from gpumod.backend.compiled.table import (
    BLOCK_ENTRIES,
    VACANT,
    Scratch,
    add_up,
    is_short,
    table_bits,
)
from gpumod.backend.contract.formula import Formula
from gpumod.backend.contract.moves import INNER, MOVE_MARGIN, SIZE, VOLUME

_LOG_FACTORIALS = gammaln(np.arange(1024) + 1.0)

_CACHED_CLUSTERS = 1 << 14  # the figures of no more than these need no prefetching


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
def _gather(job: Any, gathered: Any, first: int, last: int) -> int:
    """Fill `gathered` for a block of the nodes from `first` on, and return where the block ends.

    A neighbour across a constraint counts as `VACANT`.
    """
    offsets, indices, labels = job.offsets, job.indices, job.labels
    nodes, within = job.nodes, job.within
    count, at = np.uint64(0), first
    while at < last and count < BLOCK_ENTRIES:
        ahead = np.uint32(nodes[np.uint64(min(at + 8, last - 1))])
        prefetch(indices, offsets[ahead])
        prefetch(job.weights, offsets[ahead])
        prefetch(job.own, 3 * ahead + VOLUME)
        node = np.uint32(nodes[np.uint64(at)])
        begin, end = np.uint64(offsets[node]), np.uint64(offsets[node + np.uint32(1)])
        prefetch(job.hints, labels[node])
        if len(within):
            for entry in range(begin, end):
                neighbour = np.uint32(indices[entry])
                is_seen = within[neighbour] == within[node]
                gathered[count + entry - begin] = pick(
                    is_seen, np.uint32(labels[neighbour]), VACANT
                )
        else:
            for entry in range(begin, end):
                gathered[count + entry - begin] = labels[np.uint32(indices[entry])]
        count += end - begin
        at += 1
    if len(job.hints) > _CACHED_CLUSTERS:
        for each in range(count):
            prefetch(job.hints, gathered[each])
        for each in range(count * np.uint64(job.formula.slope == 0)):
            prefetch(job.totals, 3 * gathered[each] + VOLUME)
    return at


@jit
def choose(job: Any, scratch: Scratch, first: int, last: int) -> int:
    """Close `job.nodes[first:last]` up on the nodes that would move, and note their targets."""
    offsets, weights, own = job.offsets, job.weights, job.own
    labels, totals, hints, formula = job.labels, job.totals, job.hints, job.formula
    nodes, targets, min_gain = job.nodes, job.targets, job.min_gain
    gathered, clusters, links, filled, keys, sums = scratch
    k, slope, movers = len(totals), formula.slope, np.uint64(first)
    weighted, extra = len(weights) > 0, k * job.anywhere
    usual_bits, block_end, place = table_bits(1, k), first, np.uint64(0)

    for at in range(first, last):
        if at == block_end:
            block_end, place = _gather(job, gathered, at, last), np.uint64(0)
        node = np.uint32(nodes[np.uint64(at)])
        home, volume, size = np.uint32(labels[node]), own[node, VOLUME], own[node, SIZE]

        # Set apart the entries that lead to other clusters.
        home_link, outside, count = 0.0, 0.0, np.uint64(0)
        for entry in range(np.uint64(offsets[node]), np.uint64(offsets[node + np.uint32(1)])):
            cluster, weight = gathered[place], weights[entry] if weighted else 1.0
            is_elsewhere = (cluster != home) & (cluster != VACANT)
            home_link += pick(cluster == home, weight, 0.0)
            outside += pick(is_elsewhere, weight, 0.0)
            clusters[count], links[count] = cluster, weight
            count += np.uint64(is_elsewhere)
            place += np.uint64(1)
        # To try every cluster, a node gets a further entry of no weight to each.
        for other in range(extra):
            clusters[count], links[count] = other, 0.0
            count += np.uint64(other != home)
        if not count or (not job.may_empty and totals[home, SIZE] <= size):
            continue
        pull, needed = formula.rate * volume, min_gain[node] if len(min_gain) else 0.0
        leaving = -slope * (home_link - pull * (hints[home] - volume))
        if slope > 0 and slope * outside + leaving <= needed:
            continue  # it would not gain even if all its other edges led to one cluster

        bits = usual_bits if is_short(np.int64(count)) else table_bits(np.int64(count), k)
        seen = add_up(clusters, links, filled, keys, sums, count, np.uint64(0), bits, k)

        best, target, inner = -np.inf, home, own[node, INNER]
        for each in range(seen):
            slot = filled[each]
            cluster, link = keys[slot], sums[slot]
            keys[slot], sums[slot] = VACANT, 0.0
            if slope:
                joining = slope * (link - pull * hints[cluster])
            else:
                joining = -hints[cluster] + term(
                    formula,
                    totals[cluster, INNER] + (inner + 2 * link),
                    totals[cluster, VOLUME] + volume,
                    totals[cluster, SIZE] + size,
                )
            wins = (joining > best) | ((joining == best) & (cluster < target))
            best, target = pick(wins, joining, best), pick(wins, cluster, target)

        rounding = abs(slope) * volume
        if not slope:
            rounding = abs(hints[home]) + abs(hints[target])
            leaving = -hints[home] + term(
                formula,
                totals[home, INNER] - (inner + 2 * home_link),
                totals[home, VOLUME] - volume,
                totals[home, SIZE] - size,
            )
        nodes[movers], targets[movers] = node, target
        movers += np.uint64(best + leaving > MOVE_MARGIN * rounding + needed)
    return int(np.int64(movers)) - first
