"""Matrix Market, METIS and DIMACS, which declare their size and number their nodes from 1.

Nothing is allocated on a header's word: the entries are read first, and must bear it out.
"""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.backend.building import Edges
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.arguments import SPACES, EdgeOptions, Locate, refusal, shown
from gpumod.io.matrices import from_entries, from_rows, matrix_nodes
from gpumod.io.source import Source
from gpumod.io.table.cells import TEXT, Cells, matches
from gpumod.io.table.memory import require_memory_for
from gpumod.io.text.delimited import Dialect, read_columns
from gpumod.io.text.lines import Text, split_lines
from gpumod.runtime.limits import MAX_WIDE_LINE_LENGTH, check_declared_size

_BANNER = "%%?matrixmarket matrix (coordinate|array) (real|double|integer|pattern) "
_BANNER += "(general|symmetric)"
_OR_EDGES = "or for an edge list, set `format=edges`"


def sizes_in(line: str) -> list[int]:
    """The whole numbers that make up a line, or nothing if it holds anything else."""
    words = line.split(maxsplit=8)
    return [*map(int, words)] if all(re.fullmatch("[0-9]{1,30}", word) for word in words) else []


def positions(cells: pa.ChunkedArray, count: int, locate: Locate) -> np.ndarray:
    """Node numbers from 1 to `count`, as positions from 0."""
    whole = pc.if_else(matches(cells, "^[0-9]{1,18}$"), cells, "0") if cells.type == TEXT else cells
    numbers = whole.cast(pa.int64()).to_numpy()
    for row in np.flatnonzero((numbers < 1) | (numbers > count))[:1].tolist():
        raise InputError(f"{locate(row)} has {shown(cells[row])} for a node from 1 to {count:,}")
    return (numbers - 1).astype(np.int32)


def check_count(where: str, declared: int, found: int, what: str) -> None:
    if declared != found:
        remedy = "get a whole copy if it is truncated, " * (found < declared) + "correct the count"
        raise refusal(f"{where} declares {declared:,} {what} but {found:,} follow", remedy)


def read_matrix_market(source: Source, options: EdgeOptions) -> Graph:
    """Not by `scipy.io.mmread`, which reads the value 2,5 as 2 and trusts the size line."""
    text = Text(source, remedy="correct the line, or get a whole copy if the file is truncated")
    comments = text.skip("%") or [""]
    if not (banner := re.fullmatch(_BANNER, " ".join(comments[0].lower().split()))):
        kind = "a real, integer or pattern matrix that is general or symmetric"
        raise refusal(f"{text.name} lacks the banner of {kind}", f"add it, {_OR_EDGES}")
    dense, symmetric = banner[1] == "array", banner[3] == "symmetric"
    line, sizes = text.line, sizes_in("".join(text.peek(1)))
    if not dense and len(sizes) != 3 and len(hidden := sizes_in(comments[-1].lstrip(" %"))) == 3:
        line, sizes = line - 1, hidden  # the size line is commented out
    text.skip_to(line + 1)
    where, shape = text.where(line), tuple(sizes[:2])
    if len(sizes) != 3 - dense or (symmetric and shape[0] != shape[1]):
        raise InputError(f"{where} should be the size line: rows, columns and entries")
    count = sizes[2] if not dense else shape[0] * (shape[1] + symmetric) // (1 + symmetric)
    check_declared_size(where, max(shape), count)
    width = 1 if dense else 3 - (banner[2] == "pattern")
    dialect = Dialect(SPACES, width, "%", quotes=False, decimal=".")
    if not dense:
        require_memory_for(text.expected_lines, width)
    cells = read_columns(text, dialect, [*range(width)], () if dense else (0, 1))
    check_count(where, count, len(cells.columns[0]), "entries")
    nodes = matrix_nodes(shape, options, np, first=1)
    if symmetric and options.bipartite:
        raise refusal(f"{text.name} is symmetric", "leave out `bipartite`")
    if symmetric and dense:
        columns, rows = np.triu_indices(shape[0])
    elif dense:
        columns, rows = np.divmod(np.arange(count), max(shape[0], 1))
    else:
        rows, columns = (positions(cells.columns[at], shape[at], cells.locate) for at in (0, 1))
    values = np.ones(count) if width == 2 else cells.numbers(-1, "value")
    return from_entries(rows, columns, values, nodes, options, cells.locate)


def read_dimacs(source: Source, options: EdgeOptions) -> Graph:
    """`p sp` with `a u v length`, `p edge` with `e u v [weight]`, or PACE's `p tw` with `u v`."""
    options.allow("DIMACS")
    text = Text(source, remedy="correct the line")
    text.skip("c")
    where, words = text.where(text.line), "".join(text.peek(1)).split()
    if words[:1] != ["p"] or len(sizes := sizes_in(" ".join(words[2:]))) != 2:
        raise refusal(f"{where} is not a DIMACS header", f"write 'p sp nodes arcs', {_OR_EDGES}")
    text.skip_to(text.line + 1)
    text.skip("[cn]")
    first = "".join(text.peek(1)).split() or ["e"]
    lead, arcs = int(first[0].isalpha()), first[0] == "a"
    wanted = [*range(lead, lead + 2 + (len(first) == 4 and not arcs))]
    dialect = Dialect(SPACES, max(len(first), lead + 2), "cn", quotes=False)
    require_memory_for(text.expected_lines, len(wanted))
    cells = read_columns(text, dialect, wanted, wanted[:2])
    found = len(cells.columns[0])
    if arcs or sizes[1] not in (2 * found, found / 2):  # edges are counted from one end or both
        check_count(where, sizes[1], found, "edges")
    check_declared_size(where, sizes[0], found)
    ends = [positions(end, sizes[0], cells.locate) for end in cells.columns[:2]]
    weight = cells.numbers(2, "weight") if len(wanted) > 2 and options.weighted else None
    options = EdgeOptions(ignore_weights=True) if arcs else options
    graph = from_rows(
        Edges(ends[0], ends[1], weight), np.arange(1, sizes[0] + 1), options, cells.locate
    )
    return graph.noted(*["the arcs' lengths are not weights"] * arcs, directed=arcs)


def read_metis(source: Source, options: EdgeOptions) -> Graph:
    options.allow("METIS")
    text = Text(source, MAX_WIDE_LINE_LENGTH)
    text.skip("%")
    where, sizes = text.where(text.line), sizes_in("".join(text.peek(1)))
    text.skip_to(text.line + 1)
    size, edges, code, constraints = (*sizes, *(0, 0, 0, 1)[len(sizes) :])[:4]
    if not 2 <= len(sizes) <= 4 or not re.fullmatch("[01]{1,3}", str(code)) or constraints > 999:
        raise refusal(f"{where} is not a METIS header", f"write 'nodes edges [fmt]', {_OR_EDGES}")
    check_declared_size(where, size, edges)
    loads = code // 10 % 10 * max(constraints, 1)  # a node's weights, which follow any size
    lead = code // 100 + loads
    step, first = 1 + code % 10, text.line

    lines = pa.chunked_array([split_lines(block.text) for block in text.blocks()], TEXT)
    lines = pc.ascii_trim_whitespace(lines)
    number = first + np.flatnonzero(kept := ~matches(lines, "^%"))
    words = pc.ascii_split_whitespace(pc.if_else(pc.equal(lines, ""), None, lines).filter(kept))
    count = pc.list_value_length(words).fill_null(0).to_numpy()
    # A blank line is a node with no edge, and editors add and remove those at the end.
    count = count[: int(np.flatnonzero(count).max(initial=-1)) + 1]
    check_count(where, size, max(size, len(count)), "nodes")
    if (uneven := (count < lead) | ((count - lead) % step > 0)).any():
        raise InputError(f"{text.where(number[uneven.argmax()])} lacks a weight that fmt promises")
    owner = np.repeat(np.arange(len(count)), count)
    place = np.arange(len(owner)) - (np.cumsum(count) - count)[owner] - lead
    at = np.flatnonzero((place >= 0) & (place % step == 0))
    check_count(where, 2 * edges, len(at), "ends of edges")
    columns = [pc.list_flatten(words).take(at + shift) for shift in range(step)]
    cells = Cells(columns, lambda entry: text.where(number[owner[at[entry]]]), decimal=".")
    neighbours = positions(columns[0], size, cells.locate)
    values = cells.numbers(1, "weight") if step == 2 else np.ones(len(at))
    nodes = np.arange(1, size + 1)
    graph = from_entries(owner[at], neighbours, values, nodes, options, cells.locate)
    if not loads:
        return graph
    at = np.flatnonzero((place >= -loads) & (place < 0))
    cells = Cells([pc.list_flatten(words).take(at)], cells.locate, decimal=".")
    return replace(graph, node_weights=cells.numbers(0, "node weight").reshape(-1, loads))
