"""A partition in any form, matched to the nodes of a graph."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.backend import CPU
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.by_node import ByNode, Kind, by_node, match
from gpumod.io.source import FilePath

_LABELS = Kind(
    "label", ("cluster", "community", "modularityclass", "class", "group", "block", "label")
)


@dataclass(frozen=True, eq=False)
class MatchedLabels:
    """Earlier labels as int64, on the host. Names get the next ids, in sorted order."""

    labels: np.ndarray  # one for each node of the graph; −1 where it has none
    known: np.ndarray  # whether it has one, which may itself be −1
    departed: np.ndarray  # the label of each earlier node that is not in the graph
    names: dict[str, int]  # the number that stands for each label that is no whole number
    unused_id: int  # above these labels, and any that were used before them


def match_labels(
    source: Any, graph: Graph, partial: bool = True, strict: bool = False
) -> MatchedLabels:
    """From a labels file or anything that `by_node` takes. The flags are those of `match`."""
    if isinstance(source, str | os.PathLike):
        given, names, unused_id = _read(source, graph)
    else:
        given = by_node(source, _LABELS)
        names = None
        unused_id = getattr(source, "unused_id", 0)
    found = match(given, graph, _LABELS, partial, strict)
    rows = np.r_[found.rows[found.known], found.departed]
    codes = given.values[rows]
    if names is None:
        codes, names = _coded(codes, rows, given)
    labels = np.full(graph.n_nodes, -1)
    labels[found.known], departed = np.split(codes, [np.count_nonzero(found.known)])
    unused_id = int(max(unused_id, codes.max(initial=-1) + 1))
    return MatchedLabels(labels, found.known, departed, names, unused_id)


def numbered(source: Any, graph: Graph) -> tuple[np.ndarray, int]:
    """Labels of any kind as 0..k − 1 in their sorted order, one a node, and k.

    Nodes with no edge may lack a label, and then share the last.
    """
    is_path = isinstance(source, str | os.PathLike)
    given = _read(source, graph)[0] if is_path else by_node(source, _LABELS)
    found = match(given, graph, _LABELS)
    known = found.known
    if not known.all():
        for node in np.flatnonzero(~known & (CPU.asarray(graph.adjacency.counts) > 0))[:1]:
            raise InputError(
                f"node {CPU.asarray(graph.nodes).item(node)!r} has no label: give every node one, "
                "by its id or in an array in the order of the graph's nodes"
            )
    try:
        kinds, numbers = np.unique(given.values[found.rows[known]], return_inverse=True)
    except TypeError:
        kinds, numbers = np.unique(
            [*map(str, given.values[found.rows[known]])], return_inverse=True
        )
    labels = np.full(graph.n_nodes, len(kinds))
    labels[known] = numbers
    return labels, int(labels.max()) + 1


def _read(path: FilePath, graph: Graph) -> tuple[ByNode, dict[str, int], int]:
    """The labels as numbers, the names that some of those stand for, and the counter of ids."""
    from gpumod.io.formats.node_table import read_node_table  # which loads Arrow
    from gpumod.io.table.labels import label_codes

    cells, is_escaped, unused_id = read_node_table(path, graph, _LABELS)
    codes, names = label_codes(cells.columns[1], cells.locate)
    given = ByNode(codes, cells.columns[0], locate=cells.locate, is_escaped=is_escaped)
    return given, names, unused_id


def _coded(
    labels: np.ndarray, rows: np.ndarray, given: ByNode
) -> tuple[np.ndarray, dict[str, int]]:
    if labels.dtype.kind in "biu" or not len(labels):
        return labels.astype(np.int64), {}
    from gpumod.io.table.cells import plain  # which loads Arrow
    from gpumod.io.table.labels import label_codes
    from gpumod.io.table.spelling import arrow_column

    return label_codes(plain(arrow_column(labels)), lambda at: given.locate(rows[at]))
