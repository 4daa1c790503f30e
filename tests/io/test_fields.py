import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumod.io import fields
from gpumod.io.source import Source, Text

PIECES = ["a", "1", "é", " ", "  ", "\t", '"', '""', '"q"', '"x,y z"', "#", "// ", "\ufeff", "\n"]
CELLS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=2).map("".join)
ENDS = st.sampled_from(["\n", "\r\n", "\r", "\n\n"])


def text_of(content):
    return Text(Source("file", "", b"", io.BytesIO(content.encode("utf-8-sig"))))


@settings(max_examples=400)
@given(st.lists(st.tuples(CELLS, CELLS, ENDS), min_size=1, max_size=2), st.sampled_from(", \t"))
def test_arrow_agrees_with_the_row_reader_on_every_block_that_it_takes(rows, delimiter):
    text = text_of("".join(first + delimiter + second + end for first, second, end in rows))
    block, dialect = next(text.blocks()), fields.Dialect(delimiter, 2)
    if quick := fields._read_quickly(block, dialect, [0, 1]):
        columns, lines = fields._read_by_row(block, dialect, [0, 1], text)
        assert (quick[0], list(quick[1])) == (columns, list(lines))


@pytest.mark.parametrize(
    ("content", "delimiter"), [("  1   2 \r\n\r\n3\t4", " "), ('"a,b",c\n', ","), ("1, 2\n", ",")]
)
def test_arrow_takes_the_common_dialects(content, delimiter):
    block = next(text_of(content).blocks())
    assert fields._read_quickly(block, fields.Dialect(delimiter, 2), [0, 1]) is not None


@settings(max_examples=100)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5))
def test_what_the_csv_module_quotes_comes_back(rows):
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows(rows)
    table = fields.read_table(text_of(written.getvalue()), fields.Dialect(",", 2), [0, 1])
    assert list(zip(*(column.to_pylist() for column in table.columns), strict=True)) == rows
