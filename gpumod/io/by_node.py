"""Anything that is given by node: labels, `init`, node weights, or the rows of features.

What has ids is matched by id, and never falls back to position. A bare array follows the order of
the nodes. An unnamed pandas index of 0..n−1 could mean either, and is refused where they disagree.
"""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.backend import CPU, adopt
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.arguments import IN_MEMORY, Locate, listed, refusal, shown
from gpumod.io.networks import node_array
from gpumod.io.table.names import column_names, simplified

_MISSING = ("None", "nan", "<NA>", "NaT")  # as Python, NumPy and pandas spell theirs

# In order of preference. In Gephi's table of nodes, Label is the name that is displayed.
_NODE_NAMES = ("node", "id", "nodeid", "vertex", "name")

_FEW_NODES = 50_000  # for which a dict is quicker than loading Arrow


@dataclass(frozen=True)
class Kind:
    """What is given for each node."""

    noun: str
    names: tuple[str, ...]  # that its column may have, the usual one first


@dataclass(frozen=True, eq=False)
class ByNode:
    """Some values, each with the id of a node."""

    values: np.ndarray
    ids: Any = None  # in NumPy or Arrow; None if the values follow the order of the nodes
    counts_rows: bool = False  # the ids are an unnamed pandas index of 0..n−1
    locate: Locate = IN_MEMORY
    is_escaped: bool = False  # they are from CSV, where a name may follow an apostrophe


@dataclass(frozen=True, eq=False)
class Match:
    rows: np.ndarray  # of each node; −1 if it has none, or its value is missing
    departed: np.ndarray  # a row for each id that is not a node

    @property
    def known(self) -> np.ndarray:
        return self.rows >= 0


def by_node(given: Any, kind: Kind) -> ByNode:
    """From a result, a mapping, a table, a Series, sets of nodes, or one value for each node."""
    if isinstance(given, ByNode):
        return given
    if hasattr(given, "__dask_graph__"):
        given = given.compute()
    if hasattr(given, "iloc") and given.ndim == 1:
        return ByNode(given.to_numpy(), given.index.to_numpy(), counts_rows(given.index))
    if hasattr(given, "nodes") and hasattr(given, "labels"):
        return ByNode(CPU.asarray(given.labels), CPU.asarray(given.nodes))
    if isinstance(given, Mapping):
        return ByNode(node_array(list(given.values())), node_array(given))
    if names := column_names(given):
        return _of_table(given, names, kind)
    if np.ma.isMA(given):
        given = given.tolist()
    if hasattr(given, "membership"):  # igraph's
        return _of_clustering(given)
    if hasattr(given, "shape") or not isinstance(given, Iterable):
        return ByNode(CPU.asarray(adopt(given)))
    items = list(given)
    if _are_pairs(items):
        return by_node(dict(items), kind)
    if not items or not all(isinstance(item, Set | list) for item in items):
        return ByNode(node_array(items))
    numbers = np.arange(len(items)).repeat([len(item) for item in items])
    members = node_array([node for item in items for node in item])
    return ByNode(numbers, members, locate=lambda row: f"set {numbers[row]}")


def _of_clustering(clustering: Any) -> ByNode:
    vertices = getattr(getattr(clustering, "graph", None), "vs", None)
    labels = node_array(clustering.membership)
    if vertices is None or "name" not in vertices.attributes():
        return ByNode(labels)
    return ByNode(labels, node_array(vertices["name"]))


def _are_pairs(items: list[Any]) -> bool:
    """Of a node and its value, as from `dict.items`. As labels, no two would be the same."""
    if not items or not all(isinstance(item, tuple) and len(item) == 2 for item in items):
        return False
    return len(dict(items)) == len(items)


def counts_rows(index: Any) -> bool:
    """Whether a pandas index is the one that a table gets by default."""
    is_plain = index.name is None and index.dtype.kind in "iu"
    return is_plain and np.array_equal(index, np.arange(len(index)))


def _of_table(table: Any, names: list[Any], kind: Kind) -> ByNode:
    header = [*map(str, names)]
    node, value = _named_columns(header, kind)
    if hasattr(table, "iloc") and len(names) == 1:
        return by_node(table.iloc[:, 0], kind)
    if hasattr(table, "iloc") and value and not node and not counts_rows(table.index):
        return by_node(table.iloc[:, value[0]], kind)
    if hasattr(table, "iloc") and not node and table.index.name is not None:
        cause = f"any of {listed(header)} could hold the {kind.noun} of each {table.index.name}"
        raise refusal(cause, "pass just one, or if one holds the nodes, reset the index")
    wanted = two_columns(header, [*range(len(names))], kind, "the table")
    ids, values = (table[names[at]] for at in wanted)
    is_arrow = hasattr(table, "num_columns")  # whose type says how the ids are spelled
    return ByNode(values.to_numpy(), ids if is_arrow else ids.to_numpy())


def _named_columns(names: list[str], kind: Kind) -> list[list[int]]:
    """The column that is named as the nodes, and the one named as their values, or none."""
    header = [simplified(name) for name in names]
    return [
        [header.index(x) for x in usual if x in header][:1] for usual in (_NODE_NAMES, kind.names)
    ]


def two_columns(names: list[str], filled: list[int], kind: Kind, table: str) -> list[int]:
    """The column of the nodes and that of their values, of those that are `filled`."""
    node, value = _named_columns(names, kind)
    if node and value:
        return node + value
    if len(filled) != 2:
        cause = f"{table} has {len(filled)} column{'s' * (len(filled) != 1)}"
        cause += f" ({listed(names)})" if names else ""
        remedy = f"give two columns, the node and its {kind.noun}, or name node and {kind.names[0]}"
        raise refusal(cause, remedy)
    return filled[::-1] if node == filled[1:] else filled


def match(
    given: ByNode, graph: Graph, kind: Kind, partial: bool = False, strict: bool = False
) -> Match:
    """Each node's row. A node may be listed again, with the same value.

    `partial` says that the caller can do without some nodes. "7" is 7, and so is "007" unless
    another id spells 7. `strict` refuses that, and any other id that is not a node.
    """
    size = graph.n_nodes
    places = _places(given, CPU.asarray(graph.nodes), kind, partial, strict)
    present = _present(given.values)
    if places is None:
        return Match(np.where(present, np.arange(size), -1), np.zeros(0, int))
    strays = np.flatnonzero(places >= size)
    if strict and len(strays):
        cause = (
            f"{given.locate(strays[0])} names {shown(given.ids[strays[0]])}, which is not a node"
        )
        raise refusal(f"{cause} ({len(strays):,} in all)", "give this graph's ids, as written")

    used = np.flatnonzero(present)
    places = places[used]
    rows = np.full(max(size, places.max(initial=-1) + 1), -1)
    rows[places[::-1]] = used[::-1]
    again = np.flatnonzero(rows[places] != used)
    for at in again[given.values[used[again]] != given.values[rows[places[again]]]][:1]:
        cause = f"{given.locate(used[at])} names {shown(given.ids[used[at]])} again"
        first = given.locate(rows[places[at]])
        raise refusal(f"{cause}, after {first}", f"give each node one {kind.noun}")
    departed = rows[size:]
    return Match(rows[:size], departed[departed >= 0])


def _places(
    given: ByNode, nodes: np.ndarray, kind: Kind, partial: bool, strict: bool
) -> np.ndarray | None:
    """Each row's node, or None if they are in order. Other ids get the numbers after the nodes'."""
    if given.ids is None:
        if given.values.shape != nodes.shape:
            raise InputError(
                f"give one {kind.noun} for each of {len(nodes):,} nodes, or a file, a mapping or a "
                f"Series that names the nodes; got the shape {given.values.shape}"
            )
        return None
    if isinstance(given.ids, np.ndarray) and np.array_equal(given.ids, nodes):
        return None
    places = _by_id(given, nodes, strict)
    if not given.counts_rows or len(places) != len(nodes):
        return places
    is_node = places < len(nodes)
    may_be_ids = is_node.any() if partial else is_node.all()
    if may_be_ids and (places != np.arange(len(nodes))).any():
        raise InputError(
            f"each {kind.noun} has an unnamed index from 0 to {len(nodes) - 1:,}, which could be "
            "its node's id or its position, and the graph's nodes are in another order: to match "
            "by id, name the index with .rename_axis('node'); to follow the order of graph.nodes, "
            "pass .to_numpy(), or save a file with index=False"
        )
    return None


def _by_id(given: ByNode, nodes: np.ndarray, strict: bool) -> np.ndarray:
    """Ids are compared as Python compares them, and failing that as they are written."""
    equal = None
    is_text = nodes.dtype == object and set(map(type, nodes)) == {str}
    has_objects = nodes.dtype == object and not is_text
    if isinstance(given.ids, np.ndarray) and (has_objects or len(nodes) < _FEW_NODES):
        numbers = {node: at for at, node in enumerate(nodes.tolist())}
        equal = np.array([numbers.get(id, -1) for id in given.ids.tolist()], int)
        if (equal >= 0).all():
            return equal
    from gpumod.io.table.matching import places_as_written  # which loads Arrow

    places = places_as_written(given.ids, nodes, given.locate, given.is_escaped, strict)
    return places if equal is None else np.where(equal >= 0, equal, places)


def _present(values: np.ndarray) -> np.ndarray:
    if values.dtype != object:
        return values == values
    return np.array([isinstance(x, str) or str(x) not in _MISSING for x in values], bool)
