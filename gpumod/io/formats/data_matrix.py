"""Matrices of samples by features, from tables and arrays."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from gpumod.errors import InputError
from gpumod.io.arguments import SPACES, Column, Locate, TextOptions, listed, refusal, shown
from gpumod.io.formats.binary import read_array
from gpumod.io.matrices import DataMatrix
from gpumod.io.source import Source
from gpumod.io.table.cells import TEXT, Table, first_row, is_number, is_value, plain
from gpumod.io.table.held import UNNAMED_INDEX
from gpumod.io.table.ids import as_numbers_or_text, checked_ids
from gpumod.io.table.names import find_column, simplified
from gpumod.io.text.delimited import Dialect
from gpumod.io.text.layout import read_layout
from gpumod.io.text.lines import Text
from gpumod.io.totals import refuse_totals
from gpumod.runtime.limits import MAX_WIDE_LINE_LENGTH

# Each column of each block has a fixed cost, so a wide table is read in longer blocks.
_BLOCK_A_COLUMN = 2048

_REMEDY = "correct it, or set `drop` or `id_column` to that column"
_VECTOR = r"[\[(]? *[-+.\d][-+.\deE]*+([,\s]++[-+.\d][-+.\deE]*+)+ *[\])]?"
_ONE_NUMBER = r"[-+]?([\d.]+,\d*([eE][-+]?\d+)?|\d{1,3}([,\s]\d{2,3})*[,\s]\d{3}([.,]\d*)?)"
_WORD2VEC = TextOptions(False, SPACES, comments="", skip_lines=1, ignore_quotes=True)


def from_text(
    source: Source, id_column: Column | None, drop: Sequence[Column], style: TextOptions
) -> DataMatrix:
    text = Text(source, MAX_WIDE_LINE_LENGTH)
    if count := _word2vec_count(*text.peek(2, least=2)):
        style, id_column = _WORD2VEC, id_column or 1
    given = {simplified(str(x)) for x in (id_column, *drop) if x and not str(x).isdigit()}

    def is_header(cells: list[str], below: list[list[str]]) -> bool:
        if len(cells) > 1 and cells == [str(at) for at in range(len(cells))] and not style.header:
            # pandas' names for unnamed columns, unless the rows are whole numbers too.
            if not below or all(cell.lstrip("-").isdigit() for cell in below[0]):
                cause = "counts from 0, and could be a header or a sample"
                raise text.fault(text.line, cause, "set `header=True` or `header=False`")
            return True
        words = all(cells) and not any(map(is_number, cells))
        above_numbers = any(len(x) == len(cells) and any(map(is_number, x)) for x in below[:1])
        return (words and above_numbers) or (bool(given) and given <= set(map(simplified, cells)))

    table = (layout := read_layout(text, style, is_header, Dialect())).table()
    text.block_size = min(text.block_size + len(table.sample) * _BLOCK_A_COLUMN, text.limit // 2)
    data = from_table(table, id_column, drop)
    if count and count != (found := len(data.values)):
        raise refusal(f"{source.name} declares {count:,} rows and has {found:,}", "correct line 1")
    return replace(data, notes=(*layout.notes, *data.notes))


def _word2vec_count(top: str = "", below: str = "") -> int:
    """Such a file begins with its numbers of rows and of coordinates, and each row with a name."""
    width = len(re.findall(r"[^ \t\r\n]+", below)) - 1
    return int(top.split()[0]) if width > 1 and re.fullmatch(rf"\d{{1,18}} {width}\s*", top) else 0


def from_array(source: Source, id_column: Column | None, drop: Sequence[Column]) -> DataMatrix:
    values = read_array(source)
    if values.ndim != 2 or values.dtype.kind not in "biuf" or 0 in values.shape:
        cause = f"{source.name} holds {values.dtype} of shape {values.shape}"
        raise refusal(cause, "give a 2-D array of real numbers, samples by features")
    values = sparse.csr_array(values) if sparse.issparse(values) else values
    ids, features = _choose(None, values.shape[1], 0, id_column, drop)
    names = values[:, ids].sum(axis=1, dtype=values.dtype) if ids else None  # dense, if sparse too
    values = values[:, features] if len(features) < values.shape[1] else values
    columns = [str(at + 1) for at in features]
    _check_finite(values, columns, lambda row: f"row {row + 1} of {source.name}")
    return DataMatrix(values, columns, names)


def _choose(
    names: list[str] | None, width: int, levels: int, id_column: Column | None, drop: Sequence[Any]
) -> tuple[list[int], list[int]]:
    """The position of the id column, if there is one, and those of the features."""
    dropped = {find_column(names, width, column, "drop") for column in drop}
    bare = [simplified(name) or name for name in names or []]
    keys = [at for at, name in enumerate(bare) if name == "id"] + [*range(width - levels, width)]
    keys += [0] * (bare[:1] in ([""], ["unnamed0"]))  # row names, as pandas and R write them
    ids = [at for at in keys if at not in dropped][:1]
    ids = ids if id_column is None else [find_column(names, width, id_column, "id_column")]
    if not (features := sorted({*range(width)} - {*dropped, *keys, *ids})):
        raise InputError("no column is left to be a feature")
    return ids, features


def from_table(
    table: Table, id_column: Column | None, drop: Sequence[Column], has_index: bool = False
) -> DataMatrix:
    ids, features = _choose(table.names, len(table.sample), table.levels, id_column, drop)
    names = [name or str(at + 1) for at, name in enumerate(table.names or [""] * len(table.sample))]
    cells, columns = table.read(features + ids, ids), [names[at] for at in features]
    if not len(cells.columns[0]):
        raise InputError(f"{table.name} has no rows of numbers")
    held = dict(zip(features + ids, map(_as_stored, cells.columns), strict=True))
    if vectors := [at for at in features if _holds_vectors(held[at].type)]:
        if len(vectors) > 1:
            cause = f"the columns {listed([names[at] for at in vectors])} all hold vectors"
            raise refusal(cause, "set `drop` to all but one")
        # Beside an embedding, a column describes the row or names it, and is no coordinate.
        unnamed = all(names[at] == UNNAMED_INDEX and held[at].type != TEXT for at in ids)
        if unnamed and id_column is None and not has_index:
            ids = _key({at: plain(held[at]) for at in features if at not in vectors}, names) or ids
        features, values = vectors, _vectors(held[vectors[0]], names[vectors[0]], cells.locate)
        columns = [f"{names[vectors[0]]}[{at}]" for at in range(values.shape[1])]
    else:
        values = np.empty((len(cells.columns[0]), len(features)), order="F")
        for slot, name in enumerate(columns):
            _refuse_vectors_as_text(held[features[slot]], name, cells.locate)
            remedy = _remedy(held[features[slot]], name)
            values[:, slot] = cells.numbers(slot, f"value in column {shown(name)}", remedy)
    _check_finite(values, [*map(shown, columns)], cells.locate)
    row_names = checked_ids(held[ids[0]], "id", cells.locate).to_numpy() if ids else None
    if not vectors:
        refuse_totals(values, row_names, columns, "set `drop` to it")
    notes = tuple(f"ids from the column {shown(names[at])}" for at in ids)
    if unused := [names[at] for at in sorted({*range(len(names))} - {*features, *ids})]:
        notes += (f"columns left out: {listed(unused)}",)
    return DataMatrix(np.ascontiguousarray(values), columns, row_names, notes, table.counts_rows)


def _as_stored(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A tensor is stored as a list. A UUID is spelled while its type still says what it is."""
    if column.type == pa.uuid():
        return as_numbers_or_text(column)
    return column.cast(getattr(column.type, "storage_type", column.type))


def _refuse_vectors_as_text(column: pa.ChunkedArray, name: str, locate: Locate) -> None:
    first = column[0].as_py() if column.type == TEXT else None
    if first and re.fullmatch(_VECTOR, first) and not re.fullmatch(_ONE_NUMBER, first):
        split = f"table.pop({name!r}).str.strip('[]() ').str.split(r'[,\\s]+', expand=True)"
        join = f"table.join({split}.astype(float).add_prefix({name!r}))"
        raise InputError(
            f"{locate(0)} has several numbers in the column {shown(name)}: give each of them a "
            f"column, as {join} does in pandas, or leave it out with drop (--drop)"
        )


def _remedy(column: pa.ChunkedArray, name: str) -> str:
    """What to do if a column proves not to hold numbers, judged by its first cell."""
    first = column[0].as_py() if column.type == TEXT else None
    if not first or is_value(first):
        return _REMEDY
    return (
        "set `drop` or `id_column` to that column, or encode it, with "
        f"pd.get_dummies(table, columns=[{name!r}], dtype=float) for categories or "
        "scikit-learn's TfidfVectorizer for text"
    )


def _key(columns: dict[int, Any], names: list[str]) -> list[int]:
    """The one column of possible ids that all differ. If most do, it may hold damaged ids."""
    usable = {at: x for at, x in columns.items() if _may_be_ids(x)}
    shares = {at: pc.count_distinct(x).as_py() / len(x) for at, x in usable.items()}
    keys = [at for at in shares if shares[at] == 1]
    rivals = [at for at in shares if shares[at] > 0.9]
    is_prose = any(usable[at].type == TEXT and " " in usable[at][0].as_py() for at in keys)
    if rivals != keys[:1] and (len(keys) != 1 or is_prose):
        cause = f"it is unclear which column holds the ids ({listed([names[at] for at in rivals])})"
        raise refusal(cause, "set `id_column` to one with no repeat, or `drop` to number the rows")
    return keys


def _may_be_ids(column: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(kind := column.type):  # one missing id makes floats of the rest
        return not (column.to_numpy() % 1 > 0).any()
    return not (pa.types.is_nested(kind) or pa.types.is_temporal(kind) or kind == pa.null())


def _holds_vectors(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and (pa.types.is_floating(x := kind.value_type) or pa.types.is_integer(x))


def _vectors(column: pa.ChunkedArray, name: str, locate: Locate) -> np.ndarray:
    """A column of lists as rows, in their own precision. A missing value becomes NaN."""
    lengths = pc.list_value_length(column).fill_null(0)
    width = pc.mode(lengths)[0]["mode"].as_py() or pc.max(lengths).as_py() or 1
    if (row := first_row(pc.not_equal(lengths, width))) >= 0:
        cause = f"has {lengths[row]} numbers in column {shown(name)}, and not {width}"
        raise refusal(f"{locate(row)} {cause}", _REMEDY)
    return pc.list_flatten(column).to_numpy().reshape(-1, width).copy()  # Arrow's is read-only


def _check_finite(values: Any, columns: list[str], locate: Locate) -> None:
    if not np.isfinite(values.data if sparse.issparse(values) else values).all():
        entries = sparse.coo_array(values.astype(np.promote_types(values.dtype, np.float32)))
        at = np.isfinite(entries.data).argmin()
        cause = f"has {entries.data[at]} in column {columns[entries.col[at]]}, which must be finite"
        raise refusal(f"{locate(entries.row[at])} {cause}", _REMEDY)
