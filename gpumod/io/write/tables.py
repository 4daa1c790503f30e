"""Tables, labels and edges, written as CSV, TSV or Parquet."""

import gzip
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from gpumod.backend import CPU
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.id_counter import METADATA_KEY, counter_path, counter_text
from gpumod.io.source import FilePath
from gpumod.io.write.output import Outputs, check_outputs, is_stream, suffix_among
from gpumod.runtime.limits import require_room

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".csv.gz", ".tsv.gz")
EDGE_SUFFIXES = (*TABLE_SUFFIXES, ".txt", ".gz")  # the last two are tab-separated

# Text is spelled this many cells at a time, which bounds its memory and the wait for Ctrl-C.
BATCH_CELLS = 2**20

# Several times as quick as the default, for files about a tenth larger.
GZIP_LEVEL = 1


def write_table(
    path: FilePath,
    columns: Mapping[str, Any],
    *,
    outputs: Outputs | None = None,
    unused_id: int | None = None,
) -> int:
    """Write named 1-D arrays, from any device, in the format of the path's suffix.

    "-" is CSV on standard output. Returns how many names were escaped in CSV because a
    spreadsheet would run them. The file appears whole, when `outputs` ends if that is given.
    For a table with the column `cluster`, `unused_id` is where a warm start's new ids will begin.

    Examples:
        >>> import gpumod, pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "sizes.csv")
        ...     escaped = gpumod.io.write_table(path, {"cluster": [0, 1], "size": [9, 4]})
        ...     path.read_text().split()
        ['cluster,size', '0,9', '1,4']
    """
    return _write(path, columns, TABLE_SUFFIXES, outputs, unused_id)


def write_labels(
    path: FilePath,
    nodes: Any,
    labels: Any,
    *,
    outputs: Outputs | None = None,
    unused_id: int | None = None,
) -> int:
    """`write_table` with the columns node and cluster.

    Examples:
        >>> import gpumod, pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "labels.csv")
        ...     escaped = gpumod.io.write_labels(path, ["a", "b"], [0, 1])
        ...     path.read_text().split()
        ['node,cluster', 'a,0', 'b,1']
    """
    columns = {"node": nodes, "cluster": labels}
    return write_table(path, columns, outputs=outputs, unused_id=unused_id)


def write_edges(graph: Graph, path: FilePath, *, outputs: Outputs | None = None) -> int:
    """`write_table` with each edge once, and its weight unless all are 1.

    Nodes with no edge are left out.

    Examples:
        >>> import gpumod, pathlib, tempfile
        >>> graph = gpumod.Graph.from_edges([1, 2], [2, 3], [0.5, 2.5])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "edges.csv")
        ...     _ = gpumod.io.write_edges(graph, path)
        ...     path.read_text().splitlines()
        ['source,target,weight', '1,2,0.5', '2,3,2.5']
    """
    matrix, nodes = graph.adjacency.to(CPU), CPU.asarray(graph.nodes)
    rows = matrix.rows()
    upper = rows < matrix.indices
    columns = {"source": nodes[rows[upper]], "target": nodes[matrix.indices[upper]]}
    if graph.weighted or graph.weight_unit != 1:
        columns["weight"] = matrix.values()[upper] * graph.weight_unit
    return _write(path, columns, EDGE_SUFFIXES, outputs)


def _write(
    path: FilePath,
    columns: Mapping[str, Any],
    suffixes: tuple[str, ...],
    outputs: Outputs | None,
    unused_id: int | None = None,
) -> int:
    require_room()
    import pyarrow as pa
    from pyarrow import parquet

    from gpumod.io.table.spelling import arrow_column, spell_rows

    check_outputs([(path, suffixes)])
    suffix = suffix_among(path, suffixes) or ".csv"
    arrays = [arrow_column(values) for values in columns.values()]
    if len(lengths := {len(array) for array in arrays}) != 1:
        raise InputError(f"the columns of a table must be equally long; got {sorted(lengths)}")
    with ExitStack() as stack:
        outputs = outputs or stack.enter_context(Outputs())
        counter = None if unused_id is None else counter_text(int(unused_id))
        if counter and suffix != ".parquet" and not is_stream(path):
            # It is needed only once the highest id has ended. It is renamed before the table is.
            beside = counter_path(path)
            if beside.exists() or unused_id != CPU.asarray(columns["cluster"]).max() + 1:
                outputs.write_text(beside, counter)
        stream: Any = stack.enter_context(outputs.open(path))
        if suffix == ".parquet":
            metadata = {METADATA_KEY: counter} if counter else None
            parquet.write_table(pa.table(arrays, names=list(columns), metadata=metadata), stream)
            return 0
        if suffix.endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile("", "wb", GZIP_LEVEL, stream, mtime=0))
        delimiter = "," if suffix.startswith(".csv") else "\t"
        header, escaped = spell_rows([arrow_column([name]) for name in columns], delimiter)
        stream.write(header)
        step = max(BATCH_CELLS // len(arrays), 1)
        for start in range(0, lengths.pop(), step):
            lines, count = spell_rows([array.slice(start, step) for array in arrays], delimiter)
            stream.write(lines)
            escaped += count
        return escaped
