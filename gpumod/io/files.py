"""Reading files: which format a file has, and which reader takes it."""

import re
from collections.abc import Sequence

import numpy as np

from gpumod.errors import InputError, check_choice
from gpumod.graph import Graph
from gpumod.io.data_matrix import DataMatrix
from gpumod.io.options import Column, EdgeOptions, TextOptions, option
from gpumod.io.source import FilePath, Source, open_source

FORMATS = ("edges", "parquet", "mtx", "npz", "metis", "gml", "graphml", "pajek")

# How each format begins, after any byte-order mark. METIS has no such sign.
_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",
    "npz": rb"PK\x03\x04|\x93NUMPY",
    "mtx": rb"(?i)\s*%%?MatrixMarket",
    "graphml": rb"\s*<(\?xml|graphml)",
    "pajek": rb"(?i)(\s|%.*+)*+\*(vertices|network)\s",
    "gml": rb"(\s|#.*+|(Creator|Version)\s.*+)*+graph\s*\[",
}
_SUFFIXES = {f".{name}": name for name in FORMATS} | {
    ".graph": "metis",
    ".npy": "npz",
    ".pq": "parquet",
}
# Formats that would otherwise pass for an edge list.
_FOREIGN = {
    "JSON": rb'\s*(\[\s*)?(\{\s*"|\[\s*["\d])',
    "DOT": rb"\s*(strict\s+)?(di)?graph(\s+\S+)?\s*\{",
    "DIMACS": rb"(\s|c\b.*+)*+p [a-z]+ \d+ \d+",
    "a web page": rb"(?i)\s*<(!doctype|html)",
    "a Git LFS pointer": rb"version https://git-lfs",
}


def _first_match(patterns: dict[str, bytes], source: Source) -> str | None:
    head = source.head.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    return next((name for name, pattern in patterns.items() if re.match(pattern, head)), None)


def format_of(source: Source) -> str:
    """The format by the content, or else by the suffix; "edges" for any other text."""
    return _first_match(_SIGNATURES, source) or _SUFFIXES.get(source.suffix, "edges")


def read_graph(
    path: FilePath,
    *,
    format: str | None = None,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    ignore_weights: bool = False,
    log_weights: bool = False,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    comments: str | None = None,
    skip_lines: int = 0,
    ignore_quotes: bool = False,
) -> Graph:
    """Read a graph from a file, compressed or not, or from standard input if `path` is "-".

    What is left as None is worked out from the file; `graph.changes` says how it was read.

    Args:
        format: "edges", "parquet", "mtx", "npz", "metis", "gml", "graphml" or "pajek".
        source, target, weight: A column's name, or its position from 1. `weight` may also be
            an edge attribute, or "none" for each row to count 1.
        ignore_weights: Count each pair once, whatever its weight and however often it is listed.
        log_weights: Take each weight w as log(1 + w).
        header: Whether an edge list's first row names its columns.
        delimiter: One mark, or "tab", "comma", "semicolon", "pipe" or "space" (any run of them).
        decimal: The weights' decimal mark, "." or ",".
        comments: The characters that begin a comment line, or "" for none.
        skip_lines: How many lines to pass over before looking for the table.
        ignore_quotes: Take quotation marks as part of the names.
    """
    from gpumod.io import binary, declared, edge_list, markup  # they load Arrow

    options = EdgeOptions(source, target, weight, ignore_weights, log_weights)
    style = TextOptions(header, delimiter, decimal, comments, skip_lines, ignore_quotes)
    if format is not None:
        check_choice("format", format, FORMATS)
    with open_source(path) as file:
        kind = format or format_of(file)
        if kind == "edges":
            if not format and (foreign := _first_match(_FOREIGN, file)):
                raise InputError(
                    f"{file.name} looks like {foreign}, which is not read: save an edge list, or "
                    f"set {option('format', 'edges')} if it is one"
                )
            return edge_list.read_edge_list(file, options, style)
        _refuse_text_options(style, kind)
        if kind in ("mtx", "metis", "pajek"):
            options.refuse(f"the format {kind}", "source", "target", "weight")
        readers = {
            "parquet": binary.read_parquet_graph,
            "npz": binary.read_matrix_graph,
            "mtx": declared.read_matrix_market,
            "metis": declared.read_metis,
            "pajek": declared.read_pajek,
            "gml": markup.read_gml,
            "graphml": markup.read_graphml,
        }
        return readers[kind](file, options)


def read_labels(path: FilePath, graph: Graph, *, partial: bool = False) -> np.ndarray:
    """One int64 label for each node of `graph`, in its order, from a table of nodes and labels.

    Whole numbers are kept, and other labels are numbered from 0 in sorted order. A node with no
    edge may be left out, and then gets −1. With `partial` any may be, and is a cluster of its own.
    """
    from gpumod.io.labels import labels_of

    with open_source(path) as file:
        return labels_of(file, format_of(file) == "parquet", graph, partial)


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
    """
    from gpumod.io import samples

    style = TextOptions(header, delimiter, decimal, comments, skip_lines, ignore_quotes)
    drop = [drop] if isinstance(drop, str | int) else drop
    with open_source(path) as file:
        readers = {"parquet": samples.from_parquet, "npz": samples.from_array}
        if (kind := format_of(file)) == "edges":
            return samples.from_text(file, id_column, drop, style)
        if kind not in readers:
            raise InputError(f"{file.name} is {kind}: give CSV, Parquet, .npy or .npz")
        _refuse_text_options(style, kind)
        return readers[kind](file, id_column, drop)


def _refuse_text_options(style: TextOptions, kind: str) -> None:
    for name, default in vars(TextOptions()).items():
        if getattr(style, name) != default:
            raise InputError(f"{option(name)} applies only to text tables; this file is {kind}")
