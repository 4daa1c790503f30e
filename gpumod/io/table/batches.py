"""Columns that arrive in batches. Of a column of ids, only each distinct value is kept as it is."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from gpumod.backend.building import is_long
from gpumod.graph.nodes import number_nodes
from gpumod.io.table.cells import TEXT, Coded, joined, plain
from gpumod.runtime.threads import parallel_map, slices

# Rows of Parquet, or of a table in memory, that are taken at once.
BATCH_ROWS = 2**18

# Arrow cannot add to a hash table that it has made, so it hashes the known values again with each
# run of rows. A run has this many rows for each, which bounds that work and the rows' memory.
_ROWS_A_VALUE = 3

# For each column, some chunks of it.
Batch = list[list[pa.Array]]


class _Coder:
    """Once a column is long, a compiled table numbers its integers or text. Arrow does the rest."""

    def __init__(self) -> None:
        self._values, self._waiting = pa.array([], pa.int64()), list[pa.Array]()
        self._codes = bytearray()  # which grows in place
        self._table: Any = None  # while there is one, `_values` has only their type

    def add(self, chunks: list[pa.Array], long: bool) -> None:
        self._waiting += filter(len, chunks)
        if not long:
            return
        while self._waiting and (codes := self._numbered(self._waiting[0])) is not None:
            self._codes += codes.data
            del self._waiting[0]
        if self._waiting:
            self._close_table()
            if sum(map(len, self._waiting)) > _ROWS_A_VALUE * len(self._values):
                self._encode()

    def finish(self) -> Coded:
        self._close_table()
        self._encode()
        return Coded(pa.chunked_array([self._values]), np.frombuffer(self._codes, np.int32))

    def _numbered(self, chunk: pa.Array) -> np.ndarray | None:
        """A chunk's codes, if the table can give them. Integers among text are text."""
        from gpumod.backend.compiled.numbering import IdTable, NameTable

        if not self._codes:
            self._values, whole = pa.array([], chunk.type), pa.types.is_integer(chunk.type)
            self._table = IdTable() if whole else NameTable() if chunk.type == TEXT else None
        if self._table is None or chunk.null_count:
            return None
        if isinstance(self._table, IdTable):
            if chunk.type == self._values.type:
                return self._table.number(chunk.to_numpy().astype(np.int64, copy=False))
            self._close_table()
            self._table, known, self._values = NameTable(), self._values, pa.array([], TEXT)
            if self._table.number(*text_buffers(known)) is None:
                self._table, self._values = None, known
                return None
        return self._table.number(*text_buffers(chunk))

    def _close_table(self) -> None:
        if self._table is not None and self._values.type == TEXT:
            offsets, text = self._table.names
            buffers = pa.py_buffer(offsets), pa.py_buffer(text)
            self._values = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
        elif self._table is not None:
            self._values = pa.array(self._table.ids.astype(self._values.type.to_pandas_dtype()))
        self._table = None

    def _encode(self) -> None:
        if not self._waiting:
            return
        known = len(self._values)
        column, self._waiting = joined([self._values] * bool(known) + self._waiting), []
        if not known and pa.types.is_integer(column.type) and not column.null_count:
            ids = column.to_numpy()
            if ids.min() >= 0 and ids.max() < len(ids):  # which need no hashing
                values, codes = number_nodes(ids)
                self._values, self._codes = pa.array(values, column.type), bytearray(codes.data)
                return
        try:
            chunks = column.dictionary_encode("encode").chunks
        except pa.ArrowNotImplementedError:  # such as lists, which are then refused as ids
            self._values = column.combine_chunks()
            self._codes += np.arange(known, len(column), dtype=np.int32).data
            return
        for chunk in chunks[bool(known) :]:  # the known values come first, and keep their codes
            self._codes += chunk.indices.to_numpy().data
        self._values = chunks[-1].dictionary


def text_buffers(chunk: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each cell begins in the text, and the text."""
    _, offsets, text = (chunk := chunk.cast(TEXT)).buffers()
    starts = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset)
    return np.require(starts, requirements="A"), np.frombuffer(text or b"", np.uint8)


def gathered(
    batches: Iterable[Batch], width: int, ends: int = 0, expected: int = 0
) -> list[pa.ChunkedArray | Coded]:
    """Whole columns, of which the first `ends` are coded. A file may state its `expected` rows."""
    coders, rest = [_Coder() for _ in range(ends)], [list[pa.Array]() for _ in range(ends, width)]
    rows = 0
    for batch in batches:
        rows += sum(map(len, batch[0]))
        long = ends > 0 and is_long(max(rows, expected))
        parallel_map(lambda x: _Coder.add(*x), [*zip(coders, batch, repeat(long))], rows * long)
        for column, chunks in zip(rest, batch[ends:], strict=True):
            column += chunks
    return [*parallel_map(_Coder.finish, coders, rows), *map(joined, rest)]


def coded(column: pa.ChunkedArray | Coded, rows: int = 0) -> Coded:
    """If it holds only the distinct values of a table's columns, `rows` is that table's length."""
    if isinstance(column, Coded):
        return column
    coder, long = _Coder(), is_long(rows or len(column))
    for part in slices(len(column), BATCH_ROWS):
        coder.add(plain(column[part]).chunks, long)
    return coder.finish()
