"""A warm start: an earlier partition changes only as far as the graph clearly has.

Nothing says whether Q, the description or a thin cut chose the earlier clusters. So a change must
be clear to all of them, and what any one of them chose stands until the graph changes.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from gpumod.backend import CPU
from gpumod.backend.contract.moves import INNER, SIZE, VOLUME
from gpumod.choices import Basis, Structure
from gpumod.errors import InputError
from gpumod.partition.levels import Partition, contract
from gpumod.partition.merging import keeping, merge_gains, merged_down
from gpumod.partition.multilevel import Criterion, bottom_up, move_nodes, objective_near
from gpumod.partition.splitting import halve, resolutions_of, split, split_up
from gpumod.pipeline.answer import Answer, Earlier
from gpumod.pipeline.contracted import contracted_solution
from gpumod.pipeline.run import Run
from gpumod.pipeline.search import Search, refined, worth
from gpumod.pipeline.thresholds import (
    CLEAR_MODULARITY,
    CLEAR_NATS,
    CRUMB,
    NARROW,
    SAMPLE,
    SOLID,
    STEEP_FALL,
    THIN_CUT,
    TOLL,
    VAST_NATS,
)


def warm_start(run: Run, earlier: Earlier, k: int | None) -> Answer:
    search, sought = run.search, run.settings.structure
    known = earlier.ids >= 0
    ids, numbers = np.unique(earlier.ids[known], return_inverse=True)
    if k is not None and k not in (len(ids), had := len(np.union1d(ids, earlier.gone))):
        raise InputError(
            f"init has {had:,} clusters, which cannot keep their ids at k={k}: "
            f"give k={had}, or leave out k or init"
        )
    with run.phases.phase("refine"):
        labels, old = np.empty(len(known), np.int32), len(ids)
        labels[known], labels[~known] = numbers, old + np.arange(np.count_nonzero(~known))
        start = Partition.of(search.level, labels, int(labels.max()) + 1)
        if sought.sign < 0 or (sought is Structure.AUTO and _are_anticommunities(start, old)):
            structure, opposed = Structure.ANTICOMMUNITY, replace(search.modularity, sign=-1.0)
            start = split_up(Partition.of(search.level, labels % old, old), k or 0, search.rng)
            toll = search.level.backend.asarray(known * TOLL * search.edge(start, opposed))
            found = move_nodes(start, opposed, search.rng, anywhere=True, toll=toll)
            judge: Criterion = search.modularity
        else:
            structure, start = Structure.COMMUNITY, _with_newcomers_placed(search, start, old)
            if k is not None:
                # No earlier cluster gives way to a new one, and the smallest of those go first.
                new = np.bincount(CPU.asarray(start.labels)[known], minlength=start.k) == 0
                start = keeping(start, np.lexsort((-start.table[:, SIZE], new))[:k])
                start = split_up(start, k, search.rng)
            found, judge = _communities(run, start, known, k)
        solution = contracted_solution(run, found, structure.sign)
        ids = _inherited_ids(earlier, CPU.asarray(found.labels), found.k)
    outcome = refined(start, found, judge)
    if structure.sign * (worth(found, judge) - worth(start, judge)) < 0:
        outcome = replace(outcome, objective=None)
    return Answer(outcome, solution, structure, Basis.INIT, ids=ids)


def _communities(
    run: Run, start: Partition, known: np.ndarray, k: int | None
) -> tuple[Partition, Criterion]:
    search, resolution, max_k = run.search, run.settings.resolution, run.settings.max_k
    if resolution is None:
        found, judge = _by_agreement(run, start, known, free=k is None)
    else:
        judge = replace(search.modularity, resolution=resolution)
        found = _moved(search, start, known, [judge])
        cycled = search.cycles(found, judge, free=True)
        found = cycled if worth(cycled, judge) - worth(found, judge) > CLEAR_MODULARITY else found
    if k is not None:
        return found, judge
    found = search.connected(found, judge)
    return merged_down(found, max_k or found.k, judge), judge


def _by_agreement(
    run: Run, start: Partition, known: np.ndarray, free: bool
) -> tuple[Partition, Criterion]:
    """Clusters merge, nodes move, clusters split, and then whole groups move."""
    search, modularity = run.search, run.search.modularity
    sound, solid = search.saves(start), False
    judges: list[Criterion] = [modularity, search.description, *[search.penalized] * (not sound)]
    found = _moved(search, _merged(search, start) if free else start, known, judges, free)
    if free:
        while len(chosen := _clear_splits(search, found, halves := _halves(search, found))):
            found = _moved(search, split(halves, chosen), known, judges)
        solid = _is_solid(found, halves)

    stirred = not known.all() or not np.array_equal(found.table, start.table)
    if not sound:
        cycled = search.cycles(search.moves(found, modularity, free), modularity, free)
    elif stirred and (run.is_cheap(NARROW) or (not solid and _has_drifted(search, found))):
        cycled = search.cycles(found, modularity, free, most=1)
    else:
        cycled = found
    if _is_clearly_better(search, cycled, found):
        return search.cycles(cycled, modularity, free), modularity
    return found, judges[-1]


def _are_anticommunities(start: Partition, old: int) -> bool:
    inner, volume, _ = start.table[:old].T
    return old > 1 and inner.sum() < 0.5 * (volume @ volume) / start.level.total


def _with_newcomers_placed(search: Search, start: Partition, old: int) -> Partition:
    """New nodes first gather among themselves, or a new block would be shared out node by node.

    Each such group then joins a neighbour, unless it is clearly a cluster.
    """
    if start.k == old:
        return start
    coarse, groups = contract(start)
    fences = coarse.backend.asarray(np.minimum(np.arange(start.k), old), np.int32)
    gathered = bottom_up(coarse, search.description.objective(), search.rng, fences)
    top, places = contract(gathered)
    toll = np.zeros(top.size)
    toll[CPU.asarray(places)[:old]] = math.inf
    objective = search.description.objective(gathered.table)
    placed = move_nodes(
        Partition.singletons(top),
        replace(objective, cost=objective.cost + CLEAR_NATS),
        search.rng,
        may_empty=True,
        toll=top.backend.asarray(toll),
    )
    return placed.closed_up().prolonged(coarse, places).prolonged(start.level, groups)


def _moved(
    search: Search, start: Partition, known: np.ndarray, judges: list[Criterion], free: bool = True
) -> Partition:
    """The last judge places the nodes that every one would move. Newcomers are free to."""
    xp, barred, pays = start.level.backend.xp, 0.0, start.level.backend.asarray(known)
    for judge in judges:
        objective = objective_near(start, judge)
        toll = xp.where(pays, TOLL * search.edge(start, objective) + barred, 0.0)
        found = move_nodes(start, objective, search.rng, may_empty=free, toll=toll)
        barred = xp.where(found.labels == start.labels, math.inf, 0.0)
    return found.closed_up()


def _merged(search: Search, found: Partition) -> Partition:
    """Clusters that are clearly shorter to describe as one, and linked well beyond chance.

    Moves can tidy two halves of one block until Q keeps them apart, so a vast saving is enough.
    """
    while True:
        coarse, groups = contract(found)
        level, edges = coarse.to(coarse.backend.for_level(0)), search.description.edges
        one, other, between = level.links.rows(), level.links.indices, level.links.values()
        one, other, between = (x[one < other] for x in (one, other, between))
        gains = merge_gains(level, one, other, between, search.description) - CLEAR_NATS
        _, volume, size = level.totals.T
        chance = edges * volume[one] * volume[other] / level.total
        linked = edges * between > chance + 2 * np.sqrt(chance)  # two standard deviations
        clear = np.flatnonzero(gains > ~linked * VAST_NATS * (size[one] + size[other]))
        if not len(clear):
            return found
        labels, taken = np.arange(found.k), set[int]()
        for at in clear[np.argsort(-gains[clear], kind="stable")]:
            if taken.isdisjoint(pair := (one[at], other[at])):
                labels[other[at]] = one[at]
                taken.update(pair)
        found = Partition.of(level, labels, found.k).closed_up().prolonged(found.level, groups)


def _halves(search: Search, found: Partition) -> Partition:
    """Each cluster in two. Moves tidy the cuts that stand out as thin: the rest are in noise."""
    halves, backend = halve(found, search.rng, even=False), found.level.backend
    resolutions = resolutions_of(found, halves)
    thin = (resolutions < THIN_CUT * np.median(resolutions)) | (found.k <= 2)
    if not thin.any():
        return halves
    toll = backend.asarray(np.where(thin, 0.0, math.inf))[found.labels]
    objective = search.description.objective(found.table)
    return move_nodes(halves, objective, search.rng, within=found.labels, toll=toll)


def _clear_splits(search: Search, found: Partition, halves: Partition) -> np.ndarray:
    """Clusters that are clearly shorter to describe in halves, which are linked as clusters are.

    That is, at a resolution nearer to the one between clusters than to that of most halves.
    """
    objective, total = search.description.objective(found.table), found.level.total
    gains = objective.terms(halves.table, total).reshape(-1, 2).sum(axis=1)
    gains -= objective.terms(found.table, total)
    resolutions = resolutions_of(found, halves)
    usual = np.quantile(resolutions, 0.25, weights=found.table[:, VOLUME], method="inverted_cdf")
    usual = max(usual, min(1.0, STEEP_FALL * objective.background))
    clear = (gains > CLEAR_NATS) & (resolutions**2 < objective.background * usual)
    if not _is_solid(found, halves):  # then every cluster has whiskers, and they are no news
        sizes = halves.table[:, SIZE].reshape(-1, 2)
        clear &= sizes.min(axis=1) > CRUMB * found.table[:, SIZE].clip(found.level.size / found.k)
    return np.flatnonzero(clear)


def _is_solid(found: Partition, halves: Partition) -> bool:
    return bool(halves.table[:, INNER].sum() < (1 - SOLID) * found.table[:, INNER].sum())


def _has_drifted(search: Search, found: Partition) -> bool:
    """Whether a V-cycle may add enough to Q, judged by a few clusters. The rest are held whole."""
    level, volumes = found.level, found.table[:, VOLUME] / found.level.total
    backend, order = level.backend, np.random.default_rng(search.rng.seed()).permutation(found.k)
    sample = order[: 1 + np.cumsum(volumes[order]).searchsorted(SAMPLE)]
    loose = backend.asarray(np.isin(np.arange(found.k), sample))[found.labels]
    own = found.k + backend.xp.arange(level.size, dtype=np.int32)
    coarse, groups = backend.contract(
        level, backend.xp.where(loose, own, found.labels), found.k + level.size
    )
    labels = backend.xp.empty(coarse.size, np.int32)
    labels[groups] = found.labels
    start = Partition.of(coarse.to(backend.for_level(coarse.links.entries)), labels, found.k)
    cycled = search.cycles(start, search.modularity, most=1)
    gain = worth(cycled, search.modularity) - worth(start, search.modularity)
    return bool(gain / volumes[sample].sum() > CLEAR_MODULARITY / 2)


def _is_clearly_better(search: Search, cycled: Partition, found: Partition) -> bool:
    higher, shorter = (
        worth(cycled, judge) - worth(found, judge)
        for judge in (search.modularity, search.description)
    )
    thin = found.normalized_cut < THIN_CUT * cycled.normalized_cut
    return higher > CLEAR_MODULARITY and shorter > CLEAR_NATS and search.saves(cycled) and not thin


def _inherited_ids(earlier: Earlier, labels: np.ndarray, k: int) -> np.ndarray:
    """Each earlier id goes to the cluster that shares most with it, if that has none yet."""
    known = earlier.ids >= 0
    old, numbers = np.unique(earlier.ids[known], return_inverse=True)
    shared = sparse.coo_array((np.ones(len(numbers)), (numbers, labels[known])), (len(old), k))
    shared = shared.tocsr().tocoo()
    most = np.zeros(len(old))
    np.maximum.at(most, shared.row, shared.data)
    ids, taken = np.full(k, -1), set()
    for at in np.argsort(-shared.data, kind="stable").tolist():
        one, other = shared.row[at], shared.col[at]
        if shared.data[at] == most[one] and ids[other] < 0 and one not in taken:
            ids[other] = old[one]
            taken.add(one)
    born = np.flatnonzero(ids < 0)
    born = born[np.argsort(-np.bincount(labels, minlength=k)[born], kind="stable")]
    ids[born] = earlier.unused_id + np.arange(len(born))
    return ids
