"""Generated graphs with known clusters."""

import math
from collections.abc import Sequence

import numpy as np

from gpumod.backend import Array, select_backend
from gpumod.backend.memory import frees_on_shortage, memory_guard
from gpumod.backend.randomness import Rng
from gpumod.errors import InputError, check_choice, check_integer
from gpumod.graph import Graph, Reading
from gpumod.graph.nodes import check_node_count

__all__ = ["planted_partition"]

# The heaviest node of a block expects this many times the edges of the lightest.
_DEGREE_RANGE = 30.0

_BATCH = 1 << 24  # edges drawn at once
_BYTES_AN_EDGE = 40


@frees_on_shortage
def planted_partition(
    n: int,
    k: int,
    mean_degree: float = 20,
    mixing: float = 0.3,
    seed: int = 0,
    *,
    structure: str = "community",
    sizes: Sequence[int] | None = None,
    exponent: float | None = 2.5,
    device: str = "cpu",
) -> tuple[Graph, Array]:
    """A degree-corrected block model with shuffled node ids, and each node's block.

    n·mean_degree/2 edges are drawn, and the few loops and repeats are dropped. The share `mixing`
    is drawn with no regard to blocks; the rest lie inside a block, or between two blocks if
    `structure` is "anticommunity". Blocks are equal unless `sizes` are given. Expected degrees
    follow a power law with this `exponent`, or are all equal if it is None.

    With `device="cuda"` the graph is made on the GPU, and both results stay there.

    Examples:
        >>> import gpumod
        >>> graph, blocks = gpumod.datasets.planted_partition(100, 2, sizes=[70, 30])
        >>> graph.n_nodes, int(blocks.sum())
        (100, 30)
    """
    n, k = check_integer("n", n, 2), check_integer("k", k, 1)
    check_node_count(n)
    check_choice("structure", structure, ("community", "anticommunity"))
    if k > n:
        raise InputError(f"k={k} is more than the {n:,} nodes: lower k")
    if not 0 <= mixing <= 1:
        raise InputError(f"mixing must be between 0 and 1; got {mixing!r}")
    if not 0 < mean_degree < math.inf:
        raise InputError(f"mean_degree must be a positive number; got {mean_degree!r}")
    if exponent is not None and not exponent > 2:
        raise InputError(f"exponent must be above 2, or None for even degrees; got {exponent!r}")
    counts = np.diff(np.arange(k + 1) * n // k) if sizes is None else np.asarray(sizes, np.int64)
    if counts.shape != (k,) or counts.min() < 1 or counts.sum() != n:
        raise InputError(f"sizes must be {k} positive numbers that sum to {n:,}")

    edges = math.ceil(n * mean_degree / 2)
    backend = select_backend(device, work=2 * edges)
    with memory_guard(backend, _BYTES_AN_EDGE * edges):
        xp, rng = backend.xp, Rng(backend, check_integer("seed", seed, 0))
        size, start = backend.asarray(counts), backend.asarray(np.cumsum(counts) - counts)
        # Nodes lie in block order, the heaviest of a block first, and `ids` then shuffles them.
        block_at = xp.searchsorted(start, xp.arange(n), side="right").astype(np.int32) - 1
        ids = xp.argsort(rng.uniform(n)).astype(np.int32)

        def any_block(count: int) -> Array:
            return block_at[(rng.uniform(count) * n).astype(np.int64)]

        def node_of(block: Array) -> Array:
            place = _power_law(rng.uniform(len(block)), exponent) * size[block]
            return ids[start[block] + xp.minimum(place.astype(np.int64), size[block] - 1)]

        def partner_of(block: Array) -> Array:
            if structure == "community" or k == 1:
                return block
            place = (rng.uniform(len(block)) * (n - size[block])).astype(np.int64)
            return block_at[place + size[block] * (place >= start[block])]

        sources, targets = [], []
        for done in range(0, edges, _BATCH):
            count = min(_BATCH, edges - done)
            block = any_block(count)
            other = xp.where(rng.uniform(count) < mixing, any_block(count), partner_of(block))
            source, target = node_of(block), node_of(other)
            distinct = source != target
            sources.append(source[distinct])
            targets.append(target[distinct])
        source, target = xp.concatenate(sources), xp.concatenate(targets)
        del sources, targets
        if not len(source):
            raise InputError("no edge was drawn: raise mean_degree or lower k")
        matrix = backend.symmetric_csr(source, target, None, n)
        truth = xp.empty(n, np.int32)
        truth[ids] = block_at
        return Graph(matrix, xp.arange(n), 1.0, Reading(matrix.entries // 2), backend), truth


def _power_law(uniform: Array, exponent: float | None) -> Array:
    """Places in [0, 1) whose density falls as (place + offset)^(−1/(exponent − 1))."""
    if exponent is None:
        return uniform
    power = (exponent - 2) / (exponent - 1)
    offset = 1 / math.expm1(min(700.0, (exponent - 1) * math.log(_DEGREE_RANGE)))
    low, high = offset**power, (1 + offset) ** power
    return abs((low + uniform * (high - low)) ** (1 / power) - offset)
