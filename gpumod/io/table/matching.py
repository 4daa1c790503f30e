"""Matching ids to a graph's nodes by how they are written."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.io.arguments import Locate
from gpumod.io.table.cells import TEXT, plain
from gpumod.io.table.ids import checked_ids
from gpumod.io.table.spelling import arrow_column, escape_formulas


def places_as_written(
    ids: Any, nodes: np.ndarray, locate: Locate, escaped: bool, strict: bool
) -> np.ndarray:
    """Each id's node. The distinct ids that are no nodes get the numbers after theirs."""
    if isinstance(ids, np.ndarray):
        are_bytes = all(isinstance(id, bytes) for id in ids)
        ids = pa.array(ids, pa.binary()) if are_bytes and len(ids) else arrow_column(ids)
    names = plain(ids)
    if names.type != TEXT:
        names = checked_ids(names, "node", locate)
    places = _positions(names, arrow_column(nodes), escaped, strict)
    absent = np.flatnonzero(places < 0)
    others = names.take(absent).combine_chunks().dictionary_encode("encode")
    places[absent] = len(nodes) + others.indices.to_numpy()
    return places


def _positions(names: pa.ChunkedArray, nodes: pa.Array, escaped: bool, strict: bool) -> np.ndarray:
    """Each name's node, or −1. Names are read as escaped or as verbatim, whichever fits more."""
    if names.type != nodes.type:
        if not strict and pa.int64() in (names.type, nodes.type):
            names, nodes = (_unpadded(x) if x.type == TEXT else x for x in (names, nodes))
        names, nodes = names.cast(TEXT), nodes.cast(TEXT)
    spellings = [escape_formulas(nodes)[0]] if escaped and nodes.type == TEXT else []
    found = min((pc.index_in(names, x) for x in (*spellings, nodes)), key=lambda x: x.null_count)
    return found.fill_null(-1).to_numpy().astype(np.int64)


def _unpadded(names: Any) -> Any:
    """Digits without their leading zeros, unless that would make two names one."""
    bare = pc.replace_substring_regex(names, r"^0+(\d+)$", r"\1")
    return bare if bare.equals(names) or len(bare.unique()) == len(names.unique()) else names
