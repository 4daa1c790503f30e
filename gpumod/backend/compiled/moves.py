"""Local moving. It makes the moves of `reference/moves.py`, visiting only the nodes concerned."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from gpumod.backend.compiled.jit import helper, jit, prefetch
from gpumod.backend.compiled.rows import rows_of, tasks
from gpumod.backend.contract.moves import (
    BATCHES,
    INNER,
    MOVE_MARGIN,
    SIZE,
    VOLUME,
    Likelihood,
    Moves,
    Objective,
)
from gpumod.backend.contract.sparse import Level
from gpumod.runtime.threads import parallel_map

# A cluster's row holds its term beside its totals, so that weighing it costs one cache line.
_TERM = 3

_LOG_FACTORIALS = gammaln(np.arange(1024) + 1.0)
_VACANT = -1
_UNCONSTRAINED, _NO_MIN_GAIN = np.empty(0, np.int32), np.empty(0)

# Whether it is a likelihood, the coefficient of vol², and the objective's other numbers.
Formula = tuple[bool, float, float, float, float, float]


def _formula(objective: Objective, total: float) -> Formula:
    if isinstance(objective, Likelihood):
        return (
            True,
            objective.background / total,
            objective.edges / 2,
            objective.cost + 0.0,
            0.0,
            0.0,
        )
    a, b, c = map(float, (objective.constant, objective.per_volume, objective.per_node))
    return False, objective.resolution / total, a, b, c, float(objective.sign)


@dataclass(frozen=True, eq=False)
class _Batch:
    """The moves of one batch. `shifts` has the inner weight that each takes away and brings."""

    nodes: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    shifts: np.ndarray


def move_nodes(
    level: Level, labels: np.ndarray, totals: np.ndarray, objective: Objective, rules: Moves
) -> tuple[np.ndarray, np.ndarray]:
    mover = _Mover(level, labels, totals, objective, rules)
    active, activated = np.ones(level.size, bool), np.empty(level.size, bool)
    dealt, counts = np.empty((BATCHES, level.size), np.int32), np.empty(BATCHES, np.int64)
    halvings, gained = 0, 0.0
    for sweep in range(rules.sweeps):
        skip = np.uint64((1 << min(halvings, 31)) - 1)
        _deal(active, np.uint64(rules.seed), sweep << 32, skip, dealt, counts, activated)
        batches, gain = [], 0.0
        for nodes, count in zip(dealt, counts.tolist(), strict=True):
            if count and (batch := mover.choose(nodes[:count], activated)):
                gain += mover.make(batch)
                batches.append(batch)
        if batches and gain <= MOVE_MARGIN * mover.magnitude:
            for batch in reversed(batches):
                mover.make(
                    _Batch(batch.nodes, batch.targets, batch.sources, batch.shifts[:, ::-1].copy())
                )
            halvings += 1
            continue
        active, activated, gained = activated, active, gained + gain
        if not active.any() or (halvings == 0 and gain <= rules.settled * gained):
            break
        halvings = max(0, halvings - 1)
    return mover.labels, np.ascontiguousarray(mover.clusters[:, :_TERM])


class _Mover:
    """The labels and the clusters as they stand."""

    def __init__(
        self,
        level: Level,
        labels: np.ndarray,
        totals: np.ndarray,
        objective: Objective,
        rules: Moves,
    ) -> None:
        self._level, self._rules, self._rows = level, rules, rows_of(level.links)
        self._formula = _formula(objective, level.total)
        self._within = _UNCONSTRAINED if rules.within is None else rules.within
        self._toll = _NO_MIN_GAIN if rules.min_gain is None else rules.min_gain
        self._leaving = None if rules.may_empty else np.zeros(len(totals))
        self.labels = labels.copy()
        spare = np.empty(4 * len(totals) + 3)  # so that rows can start on 32 bytes
        self.clusters = spare[-spare.ctypes.data // 8 % 4 :][: 4 * len(totals)].reshape(-1, 4)
        self.magnitude = _fill(totals, self._formula, self.clusters)  # Σ |term|

    def choose(self, nodes: np.ndarray, activated: np.ndarray) -> _Batch | None:
        """What these nodes choose. `make` must follow, since the movers' labels are left marked."""
        level, rules, labels, clusters = self._level, self._rules, self.labels, self.clusters
        if rules.min_gain is not None:
            nodes = nodes[rules.min_gain[nodes] < np.inf]
        targets = np.empty(len(nodes), np.int32)

        def best_moves(part: slice) -> None:
            _best_moves(
                *self._rows, level.totals, labels, clusters, self._formula, rules.anywhere,
                rules.may_empty, self._within, self._toll, nodes[part], targets[part],
            )  # fmt: skip

        parallel_map(best_moves, tasks(level.links, len(nodes)))
        if self._leaving is not None:
            _hold_last_members(
                level.totals, labels, clusters, nodes, targets, self._leaving, activated
            )
        sources = np.empty_like(targets)
        if not (count := _mark_movers(labels, nodes, sources, targets)):
            return None
        batch = _Batch(nodes[:count], sources[:count], targets[:count], np.empty((count, 2)))

        def weigh(part: slice) -> None:
            _weigh_moves(
                *self._rows, level.totals, labels, batch.nodes, batch.sources, batch.targets,
                part.start, part.stop, rules.anywhere, batch.shifts, activated,
            )  # fmt: skip

        parallel_map(weigh, tasks(level.links, count))
        return batch

    def make(self, batch: _Batch) -> float:
        """Make the moves, and return their gain."""
        gain, growth = _make_moves(
            self._level.totals, self._formula, batch.nodes, batch.sources, batch.targets,
            batch.shifts, self.labels, self.clusters,
        )  # fmt: skip
        self.magnitude += growth
        return gain


@helper
def _term(formula: Formula, inner: float, volume: float, size: float) -> float:
    """`Objective.terms`, rounded as it is there."""
    is_likelihood, rate, a, b, c, sign = formula
    expected = rate * volume * volume
    if not is_likelihood:
        penalty = a + b * volume + c * size
        return sign * (inner - expected) / (penalty if penalty else 1.0)
    if size == 0:
        return 0.0
    surprise = inner * math.log(inner / expected) - inner + expected if inner > expected else 0.0
    orders = _LOG_FACTORIALS[np.uint32(size)] if size < 1024 else math.lgamma(size + 1)
    return a * surprise + orders - b


@jit
def _fill(totals: Any, formula: Formula, clusters: Any) -> float:
    magnitude = 0.0
    for at in range(len(totals)):
        inner, volume, size = totals[at, INNER], totals[at, VOLUME], totals[at, SIZE]
        clusters[at, INNER], clusters[at, VOLUME], clusters[at, SIZE] = inner, volume, size
        clusters[at, _TERM] = _term(formula, inner, volume, size)
        magnitude += abs(clusters[at, _TERM])
    return magnitude


@jit
def _deal(
    active: Any, seed: Any, first: int, skip: Any, dealt: Any, counts: Any, activated: Any
) -> None:
    """List the nodes of each batch. Those that sit the sweep out stay active."""
    for batch in range(BATCHES):
        counts[batch] = 0
    for node in range(len(active)):
        activated[node] = False
        if active[node]:
            word = np.uint64(first + node + 1) * np.uint64(0x9E3779B97F4A7C15) + seed
            word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            word ^= word >> np.uint64(31)
            if word & skip:
                activated[node] = True
            else:
                turn = (word >> np.uint64(32)) % np.uint64(BATCHES)
                dealt[turn, np.uint64(counts[turn])] = node
                counts[turn] += 1


@jit
def _best_moves(
    offsets: Any, indices: Any, weights: Any, own: Any, labels: Any, clusters: Any,
    formula: Formula, anywhere: bool, may_empty: bool, within: Any, min_gain: Any,
    nodes: Any, targets: Any,
) -> None:  # fmt: skip
    """Each node's best cluster, or `_VACANT` if it stays.

    A node's weight to each cluster is summed in a hash table that stays in the first cache.
    Unsigned indices spare Numba's test for negative ones.
    """
    k, count, most = len(clusters), len(nodes), 0
    for node in nodes:
        most = max(most, offsets[node + 1] - offsets[node])
    most, bits = k if anywhere else min(most, k), 9
    while 1 << bits < 2 * most:
        bits += 1
    slots = np.empty(1 << bits, np.int32)
    for slot in range(len(slots)):
        slots[slot] = _VACANT
    found, found_slots = np.empty(most, np.uint32), np.empty(most, np.uint32)
    links = np.empty(most, np.float64)
    mask, shift = np.uint64(len(slots) - 1), np.uint64(64 - bits)
    weighted, constrained = len(weights) > 0, len(within) > 0

    for at in range(count):
        if at + 8 < count:
            ahead = np.uint32(nodes[at + 8])
            prefetch(indices, offsets[ahead])
            prefetch(weights, offsets[ahead] * weighted)
            prefetch(own, 3 * ahead)
            prefetch(clusters, 4 * labels[ahead])
            ahead = np.uint32(nodes[at + 2])
            for entry in range(offsets[ahead], min(offsets[ahead + 1], offsets[ahead] + 32)):
                prefetch(labels, indices[np.uint64(entry)])
        node = np.uint32(nodes[at])
        home, home_link, seen = np.uint32(labels[node]), 0.0, 0
        begin, end = offsets[node], offsets[node + 1]
        # To try every cluster, a node gets a further entry of no weight to each.
        for entry in range(begin, end + k * anywhere):
            if entry < end:
                neighbour = np.uint32(indices[np.uint64(entry)])
                cluster = np.uint32(labels[neighbour])
                weight = weights[np.uint64(entry)] if weighted else 1.0
            else:
                neighbour, cluster, weight = node, np.uint32(entry - end), 0.0
            if cluster == home:
                home_link += weight
                continue
            if constrained and within[neighbour] != within[node]:
                continue
            place = (cluster * np.uint64(0x9E3779B97F4A7C15)) >> shift
            while slots[place] != _VACANT and found[np.uint32(slots[place])] != cluster:
                place = (place + np.uint64(1)) & mask
            if slots[place] == _VACANT:
                prefetch(clusters, 4 * cluster)
                slots[place], found[seen], found_slots[seen] = seen, cluster, place
                links[seen] = weight
                seen += 1
            else:
                links[np.uint32(slots[place])] += weight

        targets[at] = _VACANT
        inner, volume, size = own[node, INNER], own[node, VOLUME], own[node, SIZE]
        best, target = -np.inf, home
        for each in range(seen):
            cluster = found[each]
            slots[found_slots[each]] = _VACANT
            joining = -clusters[cluster, _TERM] + _term(
                formula,
                clusters[cluster, INNER] + (inner + 2 * links[each]),
                clusters[cluster, VOLUME] + volume,
                clusters[cluster, SIZE] + size,
            )
            if joining > best or (joining == best and cluster < target):
                best, target = joining, cluster
        if seen and (may_empty or clusters[home, SIZE] > size):
            leaving = -clusters[home, _TERM] + _term(
                formula,
                clusters[home, INNER] - (inner + 2 * home_link),
                clusters[home, VOLUME] - volume,
                clusters[home, SIZE] - size,
            )
            needed = MOVE_MARGIN * (abs(clusters[home, _TERM]) + abs(clusters[target, _TERM]))
            if best + leaving > needed + (min_gain[node] if len(min_gain) else 0.0):
                targets[at] = target


@jit
def _hold_last_members(
    own: Any, labels: Any, clusters: Any, nodes: Any, targets: Any, leaving: Any, activated: Any
) -> None:
    """If all of a cluster would leave, all of it stays. `leaving` is zero before and after."""
    for at in range(len(nodes)):
        if targets[at] != _VACANT:
            leaving[labels[nodes[at]]] += own[nodes[at], SIZE]
    for at in range(len(nodes)):
        if targets[at] != _VACANT:
            home = labels[nodes[at]]
            if leaving[home] == clusters[home, SIZE]:
                targets[at], activated[nodes[at]] = _VACANT, True
    for node in nodes:
        leaving[labels[node]] = 0


@jit
def _mark_movers(labels: Any, nodes: Any, sources: Any, targets: Any) -> int:
    """Close the lists up on the movers. A mover's label becomes the complement of its place."""
    count = 0
    for at in range(len(nodes)):
        if targets[at] != _VACANT:
            node = nodes[at]
            nodes[count], sources[count], targets[count] = node, labels[node], targets[at]
            labels[node] = ~count
            count += 1
    return count


@jit
def _weigh_moves(
    offsets: Any, indices: Any, weights: Any, own: Any, labels: Any, nodes: Any, sources: Any,
    targets: Any, first: int, last: int, anywhere: bool, shifts: Any, activated: Any,
) -> None:  # fmt: skip
    """The inner weight that each mover takes away and brings. It activates its neighbours."""
    weighted = len(weights) > 0
    for at in range(first, last):
        if at + 8 < last:
            prefetch(indices, offsets[nodes[at + 8]])
            prefetch(weights, offsets[nodes[at + 8]] * weighted)
            ahead = np.uint32(nodes[at + 2])
            for entry in range(offsets[ahead], min(offsets[ahead + 1], offsets[ahead] + 32)):
                prefetch(labels, indices[np.uint64(entry)])
        node, source, target = nodes[at], sources[at], targets[at]
        lost = won = own[node, INNER]
        for entry in range(offsets[node], offsets[node + 1]):
            neighbour = np.uint32(indices[np.uint64(entry)])
            weight = weights[np.uint64(entry)] if weighted else 1.0
            # An edge counts from both ends. A neighbour that moves too adds its own end itself.
            was = now = labels[neighbour]
            if was < 0:
                was, now = sources[np.uint32(~now)], targets[np.uint32(~now)]
            else:
                weight *= 2
            lost += weight * (was == source)
            won += weight * (now == target)
            if not activated[neighbour] and (anywhere or now != target):
                activated[neighbour] = True
        shifts[at, 0], shifts[at, 1] = lost, won


@jit
def _make_moves(
    own: Any, formula: Formula, nodes: Any, sources: Any, targets: Any, shifts: Any,
    labels: Any, clusters: Any,
) -> tuple[float, float]:  # fmt: skip
    """Returns the change in the sum of the terms, and in the sum of their magnitudes."""
    count, gain, growth = len(nodes), 0.0, 0.0
    stale, stales = np.empty(2 * count, np.int32), 0
    before = np.empty(2 * count, np.float64)
    for at in range(count):
        if at + 16 < count:
            prefetch(clusters, 4 * sources[at + 16])
            prefetch(clusters, 4 * targets[at + 16])
            prefetch(own, 3 * nodes[at + 16])
        node = nodes[at]
        labels[node] = targets[at]
        for side in range(2):
            cluster, way = (targets[at], 1.0) if side else (sources[at], -1.0)
            clusters[cluster, INNER] += way * shifts[at, side]
            clusters[cluster, VOLUME] += way * own[node, VOLUME]
            clusters[cluster, SIZE] += way * own[node, SIZE]
            if not math.isnan(clusters[cluster, _TERM]):
                stale[stales], before[stales] = cluster, clusters[cluster, _TERM]
                clusters[cluster, _TERM] = np.nan
                stales += 1
    for at in range(stales):
        prefetch(clusters, 4 * stale[min(at + 16, stales - 1)])
        cluster = stale[at]
        term = _term(
            formula, clusters[cluster, INNER], clusters[cluster, VOLUME], clusters[cluster, SIZE]
        )
        clusters[cluster, _TERM] = term
        gain += term - before[at]
        growth += abs(term) - abs(before[at])
    return gain, growth
