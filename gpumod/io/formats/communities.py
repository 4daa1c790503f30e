"""The stored table of nested communities. This module loads Arrow.

Parquet's metadata holds the format's version, the counter of ids, the settings, and a digest of
those and of the rows. So a table that has been damaged or edited is never taken for a whole one.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from gpumod.errors import InputError
from gpumod.io.arguments import one_line
from gpumod.io.id_counter import METADATA_KEY
from gpumod.io.source import FilePath, Source, open_source
from gpumod.io.table.cells import TEXT
from gpumod.io.table.spelling import arrow_column

_FORMAT = "nested communities"
_VERSION = 1

_COLUMNS = ("community", "level", "parent", "children", "size", "members", "connected", "changed")

_REMEDY = "give the table as gpumod nest wrote it, or leave out init to build a new tree"


def stored_table(
    columns: Mapping[str, np.ndarray],
    offsets: Mapping[str, np.ndarray],
    nodes: np.ndarray,
    facts: Mapping[str, Any],
) -> pa.Table:
    """The rows are in order of level and id, and `members` holds places in `nodes`.

    A column of lists is given as all their items, with the `offsets` at which each list begins.
    """
    names = arrow_column(nodes)
    if nodes.dtype == object and len(names.unique()) < len(names):
        raise InputError("two nodes would be written alike, as 1 and '1' are: rename one of them")
    arrays = {name: pa.array(columns[name]) for name in _COLUMNS}
    arrays["members"] = names.take(arrays["members"])
    for name, starts in offsets.items():
        arrays[name] = pa.LargeListArray.from_arrays(starts, arrays[name])
    table = pa.table(arrays)
    header = {"format": _FORMAT, "version": _VERSION, **facts}
    header["sha256"] = _digest(table, header)
    return table.replace_schema_metadata({METADATA_KEY: json.dumps(header)})


class Stored(NamedTuple):
    """What an update needs of a table. The rows are in order of level and id."""

    ids: np.ndarray
    parents: np.ndarray  # as ids
    connected: np.ndarray
    nodes: np.ndarray
    leaves: np.ndarray  # the row of each node's leaf
    facts: dict[str, Any]


def read_communities(path: FilePath) -> Stored:
    """Rows may have been reordered and columns added, but any other change is refused."""
    with open_source(path) as source:
        if source.parts or not source.head.startswith(b"PAR1"):
            raise _foreign(source)
        try:
            table, header = _checked(source)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Arrow complains of damage by a dozen types
            raise _damaged(source, one_line(error)) from None

    rows = np.flatnonzero(pc.list_value_length(table["children"]).to_numpy() == 0)
    members = table["members"].take(rows)
    return Stored(
        ids=table["community"].to_numpy(),
        parents=table["parent"].to_numpy(),
        connected=table["connected"].to_numpy(),
        nodes=pc.list_flatten(members).to_numpy(),
        leaves=rows.repeat(pc.list_value_length(members).to_numpy()),
        facts=header,
    )


def _checked(source: Source) -> tuple[pa.Table, dict[str, Any]]:
    with parquet.ParquetFile(source.seekable()) as file:
        header = json.loads((file.metadata.metadata or {}).get(METADATA_KEY, "{}"))
        if header.get("format") != _FORMAT:
            raise _foreign(source)
        if header["version"] != _VERSION:
            raise InputError(
                f"{source.name} is in version {header['version']!r} of the format, and this gpumod "
                f"reads version {_VERSION}: upgrade gpumod, or leave out init to build a new tree"
            )
        for name in _COLUMNS:
            if name not in file.schema_arrow.names:
                raise _damaged(source, f"it lacks the column {name}")
        table = file.read(list(_COLUMNS), use_threads=False)
    table.validate(full=True)
    table = table.sort_by([("level", "ascending"), ("community", "ascending")])
    if header.pop("sha256", None) != _digest(table, header):
        raise _damaged(source, "it does not match its digest")
    return table, header


def _foreign(source: Source) -> InputError:
    cause = f"{source.name} is not a table of gpumod nest, or has lost its Parquet metadata"
    return InputError(f"{cause}: {_REMEDY}")


def _damaged(source: Source, sign: str) -> InputError:
    return InputError(f"{source.name} is damaged or has been edited ({sign}): {_REMEDY}")


def _digest(table: pa.Table, header: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in _COLUMNS:
        for part in _content(table[name].combine_chunks()):
            digest.update(part)
    return digest.hexdigest()


def _content(cells: pa.Array) -> Iterator[Any]:
    """A column as bytes that depend on its values, and not on how Arrow lays them out."""
    yield b"%d %d" % (len(cells), cells.null_count)
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        yield from _content(pc.list_value_length(cells))
        yield from _content(cells.flatten())
    elif pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        yield from _content(pc.binary_length(cells))
        whole = pa.LargeListArray.from_arrays([0, len(cells)], cells.cast(TEXT))
        yield pc.binary_join(whole, pa.scalar("", TEXT))[0].as_buffer()
    else:
        values = cells.to_numpy(zero_copy_only=False)
        yield values.astype("<f8" if values.dtype.kind == "f" else "<i8")
