import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumod.io.source import Source
from gpumod.io.text import delimited
from gpumod.io.text.delimited import Dialect, read_columns
from gpumod.io.text.lines import Text

PIECES = ["a", "1", "é", " ", "  ", "\t", '"', '""', '"q"', '"x,y z"', "#", "// ", "\ufeff", "\n"]
CELLS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=2).map("".join)
ENDS = st.sampled_from(["\n", "\r\n", "\r", "\n\n"])


def text_of(content):
    return Text(Source("file", "", b"", io.BytesIO(content.encode("utf-8-sig"))))


@settings(max_examples=400)
@given(st.lists(st.tuples(CELLS, CELLS, ENDS), min_size=1, max_size=2), st.sampled_from(", \t"))
def test_a_regular_block_is_read_the_same_if_it_is_tidied_first(rows, delimiter):
    text = text_of("".join(first + delimiter + second + end for first, second, end in rows))
    block, dialect = next(text.blocks()), Dialect(delimiter, 2)
    plain = '"' not in block.text or delimited._plainly_quoted(block.text, dialect)
    if quick := plain and delimited._regular(block, dialect, [0, 1]):
        columns, lines = delimited._irregular(block, dialect, [0, 1], text)
        assert (quick[0], list(quick[1])) == (columns, list(lines))


@pytest.mark.parametrize(
    ("content", "delimiter"), [("  1   2 \r\n3\t4", " "), ('"a,b",c\n', ","), ("1, 2\n", ",")]
)
def test_the_common_dialects_need_no_tidying(content, delimiter):
    block = next(text_of(content).blocks())
    assert delimited._regular(block, Dialect(delimiter, 2), [0, 1]) is not None


@settings(max_examples=100)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(", \t|\\"))
def test_what_the_csv_module_quotes_comes_back(small_blocks, rows, delimiter):
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL, delimiter=delimiter).writerows(rows)
    cells = read_columns(text_of(written.getvalue()), Dialect(delimiter, 2), [0, 1], ())
    assert list(zip(*(column.to_pylist() for column in cells.columns), strict=True)) == rows


DIGITS = ["0", "7", "10", str(2**63 - 1)] * 6 + [
    "07",
    "-1",
    str(2**63),
    str(2**64 + 1),
    "",
    "1 ",
    "x",
]


@settings(max_examples=200, deadline=None)
@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from(DIGITS), min_size=3, max_size=4), ENDS),
        min_size=1,
        max_size=2,
    ),
    st.sampled_from(", \t"),
    st.sampled_from([[0, 1], [2, 0], [0, 1, 2], [1, 2, 0]]),
)
def test_compiled_code_splits_a_block_as_arrow_does(rows, delimiter, wanted):
    block = next(text_of("".join(delimiter.join(cells) + end for cells, end in rows)).blocks())

    def spelled(long):
        found = delimited._regular(block, Dialect(delimiter, 3), wanted, long)
        return found and ([[*map(str, x.to_pylist())] for x in found[0]], list(found[1]))

    assert spelled(long=True) == spelled(long=False)


def test_compiled_code_takes_plain_integers():
    block = next(text_of(f"1 {2**63 - 1}\t0.5\r\n0 20 x\n").blocks())
    columns, _ = delimited._regular(block, Dialect(" ", 3), [1, 0, 2], long=True)
    assert [x.to_pylist() for x in columns] == [[2**63 - 1, 20], [1, 0], ["0.5", "x"]]
