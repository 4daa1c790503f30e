"""From rows to a symmetric matrix, by the rules of input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpumod.backend import Csr, backend_of
from gpumod.backend.building import Edges, count_true, symmetric_csr
from gpumod.backend.pairs import Listing
from gpumod.errors import InputError
from gpumod.graph.mirrors import drop_mirror_images
from gpumod.graph.nodes import Nodes, Sides, check_node_count, pair_namer
from gpumod.graph.reading import Reading
from gpumod.graph.weights import are_weighted, checked_weights, relative_weights

NO_EDGES = "the graph has no edges: give at least one, between two nodes and of positive weight"


class NoEdges(InputError):
    """It keeps the nodes, for a caller that needs no edge."""

    def __init__(self, nodes: Nodes) -> None:
        super().__init__(nodes)  # as its one argument, so that it can be pickled
        self.nodes = nodes

    def __str__(self) -> str:
        return NO_EDGES


@dataclass(frozen=True)
class Weighing:
    """What becomes of the weights."""

    ignored: bool = False  # each pair counts once
    logarithmic: bool = False


@dataclass(frozen=True, eq=False)
class Assembly:
    """A finished matrix, and what became of the rows that it was made of."""

    adjacency: Csr
    unit: float
    nodes: Nodes
    weighing: Weighing
    has_weights: bool
    rows: int
    self_loops: int
    kept: int  # the rows that are neither self-loops nor zeros
    listing: Listing

    @property
    def is_directed(self) -> bool:
        """Whether the two directions of some pair were added."""
        return self.listing.both_ways > 0 and self.listing.adds(self.has_weights)

    def reading(self) -> Reading:
        notes = []
        if self.weighing.ignored:
            notes.append("weights ignored")
        if self.weighing.logarithmic and self.has_weights:
            notes.append("each weight w taken as log(1 + w)")
        if isinstance(self.nodes, Sides):
            left = f"{len(self.nodes.left):,} nodes on the left"
            notes.append(f"bipartite, with {left} and {len(self.nodes.right):,} on the right")
        return Reading(
            rows=self.rows,
            merged=self.kept - self.adjacency.entries // 2,
            self_loops=self.self_loops,
            zero_weights=self.rows - self.self_loops - self.kept,
            notes=tuple(notes),
            directed=self.is_directed,
        )


def assemble(
    edges: Edges,
    nodes: Nodes,
    weighing: Weighing,
    locate: Callable[[int], str] | None = None,
    thorough: bool = False,
) -> Assembly:
    """The rows' ends are positions in `nodes`, all on one device. The caller gives the arrays up.

    `locate` names a row in an error, such as "line 7 of edges.tsv"; the default names its pair.
    Unless it is `thorough`, a long table with no weights may be directed and not be called so.
    """
    backend = backend_of(edges.source)
    size = len(nodes.nodes if isinstance(nodes, Sides) else nodes)
    check_node_count(size)
    rows = len(edges.source)
    edges.source = backend.asarray(edges.source, np.int32)
    edges.target = backend.asarray(edges.target, np.int32)
    weigh(edges, weighing, locate or pair_namer(edges.source, edges.target, nodes))
    self_loops = drop_loops_and_zeros(edges)
    kept = len(edges.source)
    if not kept:
        raise NoEdges(nodes)

    has_weights = are_weighted(edges.weight)
    edges.weight, unit = relative_weights(edges.weight if has_weights else None)
    listing = drop_mirror_images(edges, thorough)
    return Assembly(
        adjacency=symmetric_csr(edges, size, counted=not weighing.ignored),
        unit=unit,
        nodes=nodes,
        weighing=weighing,
        has_weights=has_weights,
        rows=rows,
        self_loops=self_loops,
        kept=kept,
        listing=listing,
    )


def weigh(edges: Edges, weighing: Weighing, locate: Callable[[int], str]) -> None:
    if weighing.ignored or edges.weight is None:
        edges.weight = None
        return
    edges.weight = checked_weights(edges.weight, locate)
    if weighing.logarithmic:
        edges.weight = backend_of(edges.weight).xp.log1p(edges.weight)


def drop_loops_and_zeros(edges: Edges) -> int:
    """Returns the number of self-loops."""
    rows = len(edges.source)
    keep = edges.source != edges.target
    kept = count_true(keep)
    self_loops = rows - kept
    if edges.weight is not None:
        keep &= edges.weight > 0
        kept = count_true(keep)
    if kept < rows:
        edges.keep(keep)
    return self_loops
