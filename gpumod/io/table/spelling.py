"""How names and numbers are spelled in the text tables that gpumod writes."""

from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpumod.backend import CPU
from gpumod.errors import InputError
from gpumod.io.networks import node_array
from gpumod.io.table.cells import TEXT, matches

# What a spreadsheet would run. Names that only look escaped are escaped too, so none collide.
_FORMULA = r"^'*([\t\r\n]|[\s\pZ]*[-=+@＝＋－＠])"
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"

# When a cell needs quotes. Spreadsheets in some languages split CSV at semicolons.
_NEEDS_QUOTES = {",": r'[",;\t\r\n\x00]|^[ #%]| $', "\t": r'[\t\r\n\x00]|^ *"'}

_text = partial(pa.scalar, type=TEXT)


def arrow_column(values: Any) -> pa.Array:
    """Numbers as they are, and anything else, such as tuples, as its text."""
    array = node_array(values) if isinstance(values, list | tuple) else CPU.asarray(values)
    array = node_array(array) if array.dtype == object else array
    if array.dtype.kind in "biuf":
        return pa.array(array)
    try:
        return pa.array([str(value) for value in array.tolist()], TEXT)
    except UnicodeEncodeError as error:
        raise InputError(f"the name {error.object!a} cannot be written as UTF-8") from None


def escape_formulas(names: pa.Array) -> tuple[pa.Array, int]:
    """An apostrophe before each name that a spreadsheet would run, and how many there were."""
    risky = pa.array(matches(names, _FORMULA) & ~matches(names, _PLAIN_NUMBER))
    escaped = pc.binary_join_element_wise(_text("'"), names, _text(""))
    return pc.if_else(risky, escaped, names), risky.true_count


def spell_rows(columns: list[pa.Array], delimiter: str) -> tuple[pa.Buffer, int]:
    """Lines of CSV or TSV, and how many formulas were escaped: in TSV, none are.

    Arrow's own writer quotes every name or none, and the first would break a join on TSV.
    """
    fields, escaped = [], 0
    for cells in columns:
        if cells.type == TEXT:
            if delimiter == ",":
                cells, count = escape_formulas(cells)
                escaped += count
            if (needs := pc.match_substring_regex(cells, _NEEDS_QUOTES[delimiter])).true_count:
                inside = pc.replace_substring(cells, '"', '""')
                quoted = pc.binary_join_element_wise(_text('"'), inside, _text('"'), _text(""))
                cells = pc.if_else(needs, quoted, cells)
        fields += [cells.cast(TEXT), _text(delimiter)]
    lines = pc.binary_join_element_wise(*fields[:-1], _text("\n"), _text(""))
    whole = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), _text(""))
    return whole[0].as_buffer(), escaped
