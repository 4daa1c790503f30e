"""Reading files: the public calls, and which reader takes each format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from gpumod.backend import CPU
from gpumod.errors import InputError, check_choice
from gpumod.graph import Graph
from gpumod.io.arguments import Column, EdgeOptions, TextOptions, refusal, shown
from gpumod.io.formats.detection import FORMATS, foreign_format, format_of, may_be_metis
from gpumod.io.labels import match_labels
from gpumod.io.matrices import DataMatrix, from_dense, from_sparse
from gpumod.io.source import FilePath, Source, open_source


def read_graph(
    path: FilePath,
    *,
    format: str | None = None,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    ignore_weights: bool = False,
    log_weights: bool = False,
    bipartite: bool | None = None,
    ids: str | None = None,
    geometric: bool = False,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    comments: str | None = None,
    skip_lines: int = 0,
    ignore_quotes: bool = False,
) -> Graph:
    r"""Read a graph from a file, compressed or not, a folder of parts, or "-" for standard input.

    What is left as None is worked out from the file; `graph.changes` says how it was read.

    Args:
        format: One of `gpumod.io.FORMATS`.
        source, target, weight: A column's name, or its position from 1. `weight` may also be
            an edge attribute, or "none" for each row to count 1.
        ignore_weights: Count each pair once, whatever its weight and however often it is listed.
        log_weights: Take each weight w as log(1 + w).
        bipartite: Whether sources and targets, or rows and columns, are two kinds of node.
        ids: "text" keeps all as written; "integer" reads 2.0 as 2 and drops a row with NULL.
        geometric: Whether it links points to those near them, as a neighbour graph or a kernel
            does. Only then does the default return whole shapes where a gap parts them.
        header: Whether an edge list's first row names its columns.
        delimiter: One mark, or "tab", "comma", "semicolon", "pipe" or "space" (any run of them).
        decimal: The weights' decimal mark, "." or ",".
        comments: The characters that begin a comment line, or "" for none.
        skip_lines: How many lines to pass over before looking for the table.
        ignore_quotes: Take quotation marks as part of the names.

    Raises:
        InputError: The file cannot be read, or could be read in two ways.
        InsufficientMemory: A Parquet table has more rows than would fit.

    Examples:
        >>> import gpumod, pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "friends.csv")
        ...     _ = path.write_text("from,to,weight\nann,bob,2\nbob,cy,1\n")
        ...     graph = gpumod.read_graph(path)
        >>> graph
        <Graph: 3 nodes, 2 weighted edges, on cpu>
        >>> graph.changes.describe()
        ["columns: source 'from', target 'to', weight 'weight'"]
    """
    options = EdgeOptions(source, target, weight, ignore_weights, log_weights, bipartite, ids)
    style = TextOptions(header, delimiter, decimal, comments, skip_lines, ignore_quotes)
    if format is not None:
        check_choice("format", format, FORMATS)
    return _read(path, format, options, style).declared(geometric)


def _read(path: FilePath, format: str | None, options: EdgeOptions, style: TextOptions) -> Graph:
    with open_source(path, style.header) as file:
        from gpumod.io.formats import binary, declared, edge_list, listings, markup
        from gpumod.io.table import edges, parquet

        kind = format or format_of(file)
        if format == "edges":
            return edge_list.read_edge_list(file, options, style)
        if kind == "edges":
            with _unless_another_format(file):
                return edge_list.read_edge_list(file, options, style)
        _refuse_text_options(style, kind)
        if kind == "parquet":
            return edges.from_table(parquet.open_parquet(file).table(), options)
        if kind == "npz":
            matrix = binary.read_array(file)
            return (from_dense if isinstance(matrix, np.ndarray) else from_sparse)(matrix, options)
        readers: dict[str, Any] = {
            "mtx": declared.read_matrix_market,
            "metis": declared.read_metis,
            "dimacs": declared.read_dimacs,
            "pajek": listings.read_pajek,
            "gml": markup.read_gml,
            "graphml": markup.read_xml,
            "gexf": markup.read_xml,
            "json": markup.read_json,
        }
        return readers.get(kind, partial(listings.read_lists, kind))(file, options)


@contextmanager
def _unless_another_format(file: Source) -> Iterator[None]:
    """Refuse what only looks like an edge list. METIS has no sign, so it is named on a failure."""
    if foreign := foreign_format(file):
        remedy = "set `format=lgl`" if foreign == "LGL" else "save an edge list"
        raise refusal(f"{file.name} looks like {foreign}", f"{remedy}, or `format=edges`")
    try:
        yield
    except InputError as error:
        if not may_be_metis(file):
            raise
        advice = refusal(f"{file.name} looks like METIS", "set `format=metis`")
        raise InputError(f"{advice}. If it is an edge list, then {error}") from None


def read_labels(path: FilePath, graph: Graph, *, partial: bool = False) -> np.ndarray:
    """One int64 label for each node of `graph`, in its order, from a table of nodes and labels.

    Whole numbers are kept, and other labels get the next numbers, in sorted order. A node with no
    edge may be left out, and then gets −1. With `partial` any may be, and is a cluster of its own.

    Examples:
        >>> import gpumod, tempfile
        >>> graph = gpumod.Graph.from_edges(["a", "b"], ["b", "c"])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = gpumod.io.write_labels(f"{folder}/labels.csv", ["c", "b", "a"], [9, 7, 7])
        ...     gpumod.io.read_labels(f"{folder}/labels.csv", graph).tolist()
        [7, 7, 9]
    """
    matched = match_labels(path, graph, strict=True)
    linked = CPU.asarray(graph.adjacency.counts) > 0
    if len(missing := np.flatnonzero(linked & ~matched.known)) and not partial:
        cause = f"{path} has no label for {len(missing):,} of the nodes that have an edge"
        remedy = "add a row for each, or set `partial=True` to make each a cluster of its own"
        raise refusal(f"{cause}, such as {shown(graph.nodes[int(missing[0])])}", remedy)
    matched.labels[missing] = max(matched.labels.max(), -1) + 1 + np.arange(len(missing))
    return matched.labels


def read_data_matrix(
    path: FilePath,
    *,
    id_column: Column | None = None,
    drop: Column | Sequence[Column] = (),
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    comments: str | None = None,
    skip_lines: int = 0,
    ignore_quotes: bool = False,
) -> DataMatrix:
    """Read samples by features from delimited text, Parquet, .npy or .npz.

    `id_column` holds the samples' names, and the columns in `drop` are left out; each is a name
    or a position from 1. The other settings are those of `read_graph`.

    Examples:
        >>> import gpumod, pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "points.csv")
        ...     _ = path.write_text("id,x,y\\na,0.5,1\\nb,2,3")
        ...     data = gpumod.io.read_data_matrix(path)
        >>> data.ids.tolist(), data.columns
        (['a', 'b'], ['x', 'y'])
    """
    style = TextOptions(header, delimiter, decimal, comments, skip_lines, ignore_quotes)
    drop = [drop] if isinstance(drop, str | int) else drop
    with open_source(path, header) as file:
        from gpumod.io.formats import data_matrix
        from gpumod.io.table import parquet

        if (kind := format_of(file)) == "edges":
            return data_matrix.from_text(file, id_column, drop, style)
        _refuse_text_options(style, kind)
        if kind == "parquet":
            table = parquet.open_parquet(file, row_ids=True).table()
            return data_matrix.from_table(table, id_column, drop)
        if kind == "npz":
            return data_matrix.from_array(file, id_column, drop)
        raise InputError(f"{file.name} is {kind}: give CSV, Parquet, .npy or .npz")


def _refuse_text_options(style: TextOptions, kind: str) -> None:
    for name, default in vars(TextOptions()).items():
        if getattr(style, name) != default:
            raise refusal(f"this file is {kind}, and no text table", f"leave out `{name}`")
