"""The launches of kernels/moves.cu."""

import numpy as np

from gpumod.backend.contract.device import Array
from gpumod.backend.contract.formula import Formula
from gpumod.backend.contract.moves import BATCHES, MOVE_MARGIN, SIZE, Moves, Objective
from gpumod.backend.contract.sparse import Csr, Level
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.cuda.gpu import Gpu
from gpumod.backend.cuda.launcher import Bound
from gpumod.backend.queues import turned_away

# The sweeps queued before the host's one look. A good start has all but settled by then.
FIRST_SWEEPS = 3

# One block finishes sooner than a hundred launches if it has at most this many active nodes, this
# many entries among them at the mean degree, and this many clusters to judge after each sweep.
TAIL_NODES, TAIL_ENTRIES, TAIL_CLUSTERS = 1 << 11, 1 << 16, 1 << 14

# As many as the kernel's registers let a multiprocessor hold.
_BLOCKS = 3

START = -1


def move_nodes(
    gpu: Gpu, level: Level, labels: Array, totals: Array, objective: Objective, rules: Moves
) -> tuple[Array, Array]:
    xp, links, n, k = gpu.xp, level.links, level.size, len(totals)
    blocks, formula = gpu.looping_blocks(links, _BLOCKS), Formula.of(objective, level.total)
    state = xp.empty(constant("moves.cu", "STATE_BYTES") // 4, np.int32)
    moved = xp.empty(n, np.int32), xp.empty((k, 3))
    mover_lists, choices = xp.empty((2, n), np.int32), xp.empty((n, 2), np.int32)
    arriving, gains = (xp.empty(k), xp.empty(n)) if rules.cap < np.inf else (None, None)
    run = gpu.launch.bind(
        "move_nodes",
        *(links.offsets, n, links.indices, links.weights, gpu.dense(level.totals)),
        *(gpu.dense(labels, np.int32), gpu.dense(totals), k),
        *(formula.is_likelihood, formula.rate, formula.factor, formula.constant),
        *(formula.per_volume, formula.per_node),
        *(rules.seed, rules.sweeps, rules.settled, MOVE_MARGIN, rules.anywhere, rules.may_empty),
        None if rules.within is None else gpu.dense(rules.within, np.int32),
        None if rules.min_gain is None else gpu.dense(rules.min_gain, np.float64),
        *(rules.cap, arriving, gains, state, *moved, xp.empty(n, np.int32), xp.empty((k, 3))),
        *(xp.empty((2, n), np.int32), mover_lists, choices, xp.empty(n, np.int32)),
        *(xp.empty(k), xp.empty(k, np.int32), *spare_slots(gpu, links, k), xp.empty((blocks, 2))),
    )
    phases = constant("moves.cu", "SWEEP_PHASES")
    last = rules.sweeps * phases

    run((blocks,), START, 0)
    if gains is not None:  # under a cap, the host looks once each batch has chosen
        queued = 0
        for batch in range(rules.sweeps * BATCHES):
            sweep, turn = divmod(batch, BATCHES)
            _queue(run, blocks, k, range(queued, queued := sweep * phases + 2 * turn + 1))
            settled, _, oversubscribed, count, *ends = gpu.to_host(state).tolist()
            if settled:
                return moved
            if oversubscribed == batch + 1:
                movers = mover_lists[sweep % 2, ends[turn - 1] if turn else 0 : count]
                _admit(gpu, level, moved[1], rules.cap, movers, choices, gains)
        _queue(run, blocks, k, range(queued, last + 1))
        return moved

    # A look cannot save more than it costs when a single sweep is left.
    queued = FIRST_SWEEPS * phases if rules.sweeps > FIRST_SWEEPS + 1 else 0
    if queued:
        _queue(run, blocks, k, range(queued))
        settled, active = gpu.to_host(state)[:2].tolist()
        if settled:
            return moved
        few = active <= TAIL_NODES and active * links.entries <= TAIL_ENTRIES * n
        if few and k <= TAIL_CLUSTERS:
            run((1,), queued, last + 1)
            return moved
    _queue(run, blocks, k, range(queued, last + 1))
    return moved


def _queue(run: Bound, blocks: int, k: int, phases: range) -> None:
    """A launch for each of these phases that has work of its own."""
    period, few = constant("moves.cu", "SWEEP_PHASES"), constant("moves.cu", "FEW_CLUSTERS")
    for phase in phases:
        if k > few or phase % period < period - 1:
            run((blocks,), phase, phase + 1)


def _admit(
    gpu: Gpu, level: Level, totals: Array, cap: float, movers: Array, choices: Array, gains: Array
) -> None:
    """Withdraw the choices of those of a batch's movers that their targets have no room for."""
    xp, (batches, targets) = gpu.xp, choices[movers].T
    sizes, room = level.totals[:, SIZE][movers], cap - totals[:, SIZE][targets]
    loses = turned_away(xp, movers, targets, gains[movers], sizes, room)
    choices[:, 0][movers] = xp.where(loses, -1, batches)


def spare_slots(gpu: Gpu, links: Csr, k: int) -> list[Array | None]:
    """The clusters and weights of the tables that outgrow a block's, or None if none can."""
    slots = constant("links.cuh", "BLOCK_SLOTS")
    # Finding the hubs would cost a wait, so there is room for as many as there could be.
    hubs = links.entries // (slots * 2 // 3) if k > slots else 0
    spare = min(links.entries * 3 // 2 + hubs, hubs * k)
    return [gpu.xp.empty(spare, dtype) if spare else None for dtype in (np.int32, np.float64)]
