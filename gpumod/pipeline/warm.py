"""A warm start: an earlier partition changes only as far as the graph clearly has."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from gpumod.backend import CPU
from gpumod.backend.contract.moves import VOLUME, Likelihood, Objective
from gpumod.choices import Basis, Structure
from gpumod.errors import InputError
from gpumod.partition.levels import Partition, contract
from gpumod.partition.merging import merge_down
from gpumod.partition.multilevel import Criterion, bottom_up, move_nodes, objective_near
from gpumod.partition.splitting import halve, split, split_up
from gpumod.pipeline.answer import Answer, Earlier
from gpumod.pipeline.contracted import contracted_solution
from gpumod.pipeline.run import Run
from gpumod.pipeline.search import Search, refined, worth
from gpumod.pipeline.thresholds import CLEAR_MODULARITY, CLEAR_NATS, STEEP_FALL, TOLL

# Clusters of about this many entries in all, or else one, stand for the rest.
_SAMPLE_ENTRIES = 1 << 18


def warm_start(run: Run, earlier: Earlier, k: int | None) -> Answer:
    search, settings = run.search, run.settings
    known = earlier.ids >= 0
    ids, numbers = np.unique(earlier.ids[known], return_inverse=True)
    if k is not None and k not in (len(ids), had := len(np.union1d(ids, earlier.gone))):
        raise InputError(
            f"init has {had:,} clusters, which cannot keep their ids at k={k}: "
            f"give k={had}, or leave out k or init"
        )
    with run.phases.phase("refine"):
        labels = np.empty(len(known), np.int32)
        labels[known], labels[~known] = numbers, len(ids) + np.arange(np.count_nonzero(~known))
        start = Partition.of(search.level, labels, int(labels.max()) + 1)
        if settings.structure is Structure.ANTICOMMUNITY or (
            settings.structure is Structure.AUTO and _are_anticommunities(start, len(ids))
        ):
            structure = Structure.ANTICOMMUNITY
            criterion: Criterion = search.modularity
            start = Partition.of(search.level, labels % len(ids), len(ids))
            start = split_up(start, k or 0, search.rng)
            opposed = replace(search.modularity, sign=-1.0)
            found = move_nodes(
                start,
                opposed,
                search.rng,
                anywhere=True,
                toll=_tolls(search, start, opposed, known),
            )
        else:
            structure, start = Structure.COMMUNITY, _with_newcomers_grouped(search, start, len(ids))
            start, found, criterion = _communities(
                search, start, known, len(ids), k, settings.resolution
            )
            if k is None and settings.max_k:
                found = _merged_down(found, settings.max_k, criterion)
        solution = contracted_solution(run, found, structure.sign)
        ids = _inherited_ids(earlier, CPU.asarray(found.labels), found.k)
    return Answer(refined(start, found, criterion), solution, structure, Basis.INIT, ids=ids)


def _communities(
    search: Search,
    start: Partition,
    known: np.ndarray,
    old: int,
    k: int | None,
    resolution: float | None,
) -> tuple[Partition, Partition, Criterion]:
    """The start with its newcomers placed, what becomes of it, and the criterion."""
    description = search.description
    nested = resolution is not None or _have_structure_inside(search, start)
    criterion: Criterion = description
    if nested or not search.saves(start):
        resolution = resolution or (1.0 if k else _resolution_of(search, start, old))
        criterion = replace(search.modularity, resolution=resolution)

    clear = CLEAR_NATS if criterion is description else CLEAR_MODULARITY
    start = _merged(
        search, start, criterion, old, clear if k is None and search.saves(start) else math.inf
    )
    if k is not None:
        start = split_up(_merged_down(start, k, criterion), k, search.rng)

    found = _moved(search, start, criterion, known, free=k is None)
    if nested and k and worth(found, description) < worth(start, description):
        criterion, nested = description, False  # Q is evening out clusters that are truly unequal
        found = _moved(search, start, criterion, known, free=False)
    if nested:
        cycled = search.cycles(found, criterion, free=k is None, most=1)
        gains = (worth(cycled, judge) - worth(found, judge) for judge in (criterion, description))
        if next(gains) > CLEAR_MODULARITY and (k is None or next(gains) > 0):
            found = cycled
    elif k is None:
        while len(chosen := _clear_splits(search, found, halves := halve(found, search.rng))):
            criterion = description
            found = _moved(search, split(halves, chosen), criterion, known, free=True)
    return start, found if k else search.connected(found, criterion), criterion


def _are_anticommunities(start: Partition, old: int) -> bool:
    inner, volume, _ = start.table[:old].T
    return old > 1 and inner.sum() < 0.5 * (volume @ volume) / start.level.total


def _with_newcomers_grouped(search: Search, start: Partition, old: int) -> Partition:
    """New nodes first gather among themselves, or a new block would be shared out node by node."""
    if start.k == old:
        return start
    coarse, groups = contract(start)
    fences = np.minimum(np.arange(start.k), old)
    found = bottom_up(
        coarse, search.description.objective(), search.rng, coarse.backend.asarray(fences, np.int32)
    )
    return found.prolonged(start.level, groups)


def _have_structure_inside(search: Search, found: Partition) -> bool:
    """Whether most clusters would describe the graph better in parts.

    Then the earlier run chose a coarse level of a nested graph, and their parts are no news.
    """
    level, backend = found.level, found.level.backend
    order = (
        np.random.default_rng(search.rng.seed()).exponential(size=found.k) / found.table[:, VOLUME]
    )
    order = order.argsort()
    entries = np.cumsum(found.table[order, VOLUME]) * level.links.entries / level.total
    chosen = np.zeros(found.k, np.int32)
    chosen[order[: max(1, entries.searchsorted(_SAMPLE_ENTRIES))]] = 1

    own = found.k + backend.xp.arange(level.size, dtype=np.int32)
    labels = backend.xp.where(backend.asarray(chosen)[found.labels] > 0, own, found.labels)
    sample, groups = backend.contract(level, labels, found.k + level.size)
    fences = backend.xp.empty(sample.size, np.int32)
    fences[groups] = found.labels
    sample = sample.to(backend.for_level(sample.links.entries))
    parts = bottom_up(
        sample, search.description.objective(), search.rng, sample.backend.asarray(fences)
    )

    objective, whole = objective_near(found, search.description), np.empty(parts.k, np.int64)
    whole[CPU.asarray(parts.labels)] = CPU.asarray(fences)
    gains = np.bincount(whole, objective.terms(parts.table, level.total), found.k)
    gains -= objective.terms(found.table, level.total)
    volumes = found.table[:, VOLUME] * chosen
    return 2 * volumes[gains > CLEAR_NATS].sum() > volumes.sum()


def _resolution_of(search: Search, found: Partition, old: int) -> float:
    """1, unless the clusters are apart at a far lower one: then they were cut at a gap."""
    level = contract(found)[0].to(CPU)
    links, volumes = level.links, level.totals[:, VOLUME]
    rows = links.rows()
    if old == 1:
        return 1.0
    apart = links.values() * level.total / (volumes[rows] * volumes[links.indices])
    by_one_edge = level.total / search.description.edges / np.sort(volumes)[-2:].prod()
    highest = apart[(rows < old) & (links.indices < old)].max(initial=by_one_edge)
    return float(min(1.0, STEEP_FALL * highest))


def _merged(
    search: Search, start: Partition, criterion: Criterion, old: int, clear: float
) -> Partition:
    """Groups of newcomers join a cluster for any gain, and the `old` clusters for a clear one."""
    coarse, groups = contract(start)
    toll = coarse.backend.asarray(np.where(np.arange(start.k) < old, clear, 0.0))
    objective = objective_near(start, criterion)
    found = move_nodes(
        Partition.singletons(coarse), objective, search.rng, may_empty=True, toll=toll
    )
    return found.closed_up().prolonged(start.level, groups)


def _merged_down(found: Partition, k: int, criterion: Criterion) -> Partition:
    if found.k <= k:
        return found
    coarse, groups = contract(found)
    return Partition.of(coarse, merge_down(coarse, k, criterion), k).prolonged(found.level, groups)


def _moved(
    search: Search, start: Partition, criterion: Criterion, known: np.ndarray, free: bool
) -> Partition:
    objective = objective_near(start, criterion)
    toll = _tolls(search, start, objective, known)
    return move_nodes(start, objective, search.rng, may_empty=free, toll=toll).closed_up()


def _tolls(search: Search, start: Partition, objective: Objective, known: np.ndarray) -> np.ndarray:
    """`TOLL` edges, as the objective values one more edge inside a cluster. Newcomers pay none."""
    level = start.level
    if isinstance(objective, Likelihood):
        inner, volume, _ = start.table.T
        edge = math.log(
            max(inner.sum() * level.total / (objective.background * volume @ volume), math.e)
        )
    else:
        edge = 2 / (search.description.edges * level.total)
    return level.backend.asarray(known * (TOLL * edge))


def _clear_splits(search: Search, found: Partition, halves: Partition) -> np.ndarray:
    objective, total = objective_near(found, search.description), found.level.total
    gains = objective.terms(halves.table, total).reshape(-1, 2).sum(axis=1)
    return np.flatnonzero(gains - objective.terms(found.table, total) > CLEAR_NATS)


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
