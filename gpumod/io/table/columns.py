"""Which columns of a table hold the ends of its edges and their weights."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from gpumod.errors import InputError
from gpumod.io.arguments import EdgeOptions, listed, refusal, shown
from gpumod.io.table.cells import Table, is_number, is_value
from gpumod.io.table.names import (
    ENDS,
    UNNAMED,
    WEIGHTS,
    data_sets,
    find_column,
    kinds,
    linked_ends,
    may_be_end,
    may_be_score,
    named_ends,
    simplified,
    stem,
    twin_ends,
)

_FRACTION = r"[-+]?((0|[1-9]\d*)?[.,]\d*[1-9]\d*|\d(\.\d+)?[eE]-\d+)"
_UNSIGNED = r"[0-9]{1,20}(\.[0-9]*)?([eE][-+]?[0-9]{1,2})?"
_DATE = r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?|\d\d?:\d\d(:\d\d)?|(19|20)\d\d[01]\d[0-3]\d"

# Unix times from 1990 to 2040 in s, ms, µs and ns. Weights are never all in one such range.
_UNIX_TIMES = [(6.3e8 * 1000**n, 2.2e9 * 1000**n) for n in range(4)]
_YEARS = [(1500, 2100), (19e6, 21e6)]  # alone, and as YYYYMMDD

# A run of distinct or rising weights shorter than this is no sign of a counter or a clock.
_SHORTEST_COUNTER = 8


@dataclass(frozen=True)
class Columns:
    """Positions from 0."""

    ends: list[int]  # the source and the target
    data_sets: list[int]  # of each end, or none
    weight: list[int]  # one, or none
    unused_scores: tuple[str, ...]  # if there is no weight: the names of what could have been one
    note: str  # for the summary

    @property
    def ids(self) -> list[int]:
        return self.ends + self.data_sets

    @property
    def used(self) -> list[int]:
        return self.ids + self.weight


def choose_columns(table: Table, options: EdgeOptions) -> Columns:
    names = table.names
    given = _given(table, options)
    ends = _ends(table, given)
    if not options.ids and not named_ends(names or []):
        _refuse_fractions(table, ends, [at for at in ends if at not in given.values()])
    sets = data_sets(names, ends) if names else []
    others = [at for at in range(len(table.sample)) if at not in ends + sets]
    numeric = [at for at in others if any(map(is_number, table.sample[at]))]
    if names and all(re.fullmatch(UNNAMED, name) for name in names):
        table = replace(table, names=None)
        numeric = [at for at in numeric if names[at]]
    weight = [given["weight"]] if "weight" in given else []
    if options.weighted and not weight:
        weight = _weight(table, others, numeric)
    unused = numeric if options.weighted and not weight else []

    def label(columns: list[int]) -> str:
        return ", ".join(shown(names[at]) if names else str(at + 1) for at in columns)

    note = f"columns: source {label(ends[:1])}, target {label(ends[1:])}, "
    if sets:
        note += f"data sets {label(sets)}, "
    note += f"weight {label(weight)}" if weight else "no weight"
    if unused:
        note += f" ({label(unused[:3])} not used: see --weight)"
    scores = _scores(table, others) if options.weighted and not weight else ()
    return Columns(ends, sets, weight, scores, note)


def _given(table: Table, options: EdgeOptions) -> dict[str, int]:
    """The column of each setting that names one."""
    width = len(table.sample)
    if width < 2:
        raise refusal(f"{table.name} has only one column", "set `delimiter`")
    settings = (*ENDS, "weight") if options.weighted else ENDS
    given = {
        setting: find_column(table.names, width, getattr(options, setting), setting)
        for setting in settings
        if getattr(options, setting) is not None
    }
    if len(set(given.values())) < len(given):
        raise InputError("source, target and weight must be different columns")
    return given


def _scores(table: Table, others: list[int]) -> tuple[str, ...]:
    """The names of those columns that may say how alike the two ends are."""
    if not table.names:
        return ()  # its one such column is the weight
    numeric = (at for at in others if any(is_number(x.rstrip("% ")) for x in table.sample[at]))
    timeless = (table.names[at] for at in numeric if not _is_time(table.sample[at]))
    return tuple(filter(may_be_score, timeless))


def _refuse_fractions(table: Table, ends: list[int], guessed: list[int]) -> None:
    """Ids such as 1.10 are known by standing at both ends."""
    for at, other in (ends, ends[::-1]):
        fractions = _fractions(table.sample[at]) if at in guessed else []
        is_odd_one = len(table.sample) == 2 and 2 * len(fractions) < len(table.sample[at])
        if fractions and not is_odd_one and not set(fractions) & set(table.sample[other]):
            column = shown(table.names[at]) if table.names else at + 1
            cause = f"column {column} of {table.name} has fractions such as {fractions[0]}, not ids"
            raise refusal(cause, "set `source` and `target` to the columns of the ends")


def _fractions(cells: list[str]) -> list[str]:
    """The numbers that are not whole, in a column of nothing but numbers."""
    if not re.search("[.,-]", "".join(cells)) or not all(map(is_value, cells)):
        return []
    return [cell for cell in cells if re.fullmatch(_FRACTION, cell)]


def _ends(table: Table, given: dict[str, int]) -> list[int]:
    header = table.names or []
    names = [simplified(name) for name in header]
    stems = [stem(name) for name in names]
    free = [at for at in range(len(table.sample)) if at not in given.values()]
    free = [at for at in free if not names or not re.fullmatch(WEIGHTS[0], names[at])]
    # user_name says no more than user_id, and a time or a score is no end.
    things = [at for at in free if names and stems.index(stems[at]) == at]
    things = [at for at in things if may_be_end(header[at])]
    pair = named_ends(names) or twin_ends(header)
    if len(things) > 2 and not named_ends(names):
        whole = [at for at in things if not _fractions(table.sample[at])]
        is_measured = any(_fractions(table.sample[at]) for at in pair)
        if len(whole) == 2 and (is_measured or (len(things) == 3 and not pair)):
            things, pair = whole, []  # as in `jaccard, a, b`, or `lat1, lat2, a, b`
    # pandas' index stands before the other columns, though it is stored after them.
    index = range(len(names) - table.levels, len(names))
    keys = [at for at in free if at in index and (at in things or table.levels > 1)]
    free, things = (sorted(x, key=lambda at: at not in keys) for x in (free, things))
    rest = [at for at in pair if at in free] if pair else things[:] if len(things) > 1 else free
    ends = [given[end] if end in given else rest.pop(0) if rest else -1 for end in ENDS]
    if -1 in ends or given.keys() & ENDS:
        unclear = -1 in ends
    elif pair:  # in `caller, callee, start, end`, the last two are when and not who
        times = names[pair[0]] in ("start", "from") and _is_time(table.sample[pair[0]], *_YEARS)
        unclear = times and len({*things} - {*pair}) > 1
    elif len(found := kinds([names[at] for at in ends if names])) == 2:
        unclear = found[0] != 0 and len(kinds(names)) > 2  # as in `order, customer, product`
    else:
        keyed = {at for at, name in enumerate(names) if re.search("(?<!edge)(id|no)$", name)}
        unclear = len(keyed) > len(keyed & {*ends}) == 1  # as in `employee_id, name, manager_id`
        unclear |= any(re.search("id_[lr]$", header[at]) for at in rest if names)
        unclear |= names[:2] == ["id", "name"] and bool(_numbers(table.sample[ends[1]]))
        unclear |= bool(rest) and _other_ends(table, ends[0], ends[1], rest)
        unclear |= bool(keys) and not {*ends} <= {*keys} and len({*things} - {*keys}) > 1
    if unclear:
        among = listed(table.names) if table.names else f"the {len(table.sample)} columns"
        cause = f"it is not clear which of {among} in {table.name} are the ends of an edge"
        raise refusal(cause, "set `source` and `target`")
    return ends


def _other_ends(table: Table, source: int, target: int, rest: list[int]) -> bool:
    """Whether another column may well be an end, as in `a binds b`, `1 ann 2 bob` or `row i j`."""
    first, second, third = (_numbers(table.sample[at]) for at in (source, target, rest[0]))
    if len(rest) > 1 and not all(map(float.is_integer, first)):
        return True  # measurements, and not ids
    if _counts_rows(first) and len(set(third)) > 3 and second and not _counts_rows(second):
        return all(map(float.is_integer, third)) and 0.5 <= max(second) / max(third) <= 2
    one, other = set(table.sample[source]), set(table.sample[target])
    shared = {cell for at in rest for cell in table.sample[at] if cell} & (one | other)
    mixed = len(rest) > 1 and bool(first) != bool(second)
    dated = _is_time(table.sample[source], *_YEARS) and len(shared) > 1
    named = len(kinds(table.names or [])) > 1 or any(mixed or not is_number(x) for x in shared)
    return not one & other and (named or dated or other <= {"->", "--", "<->", "=>", "→"})


def _weight(table: Table, others: list[int], numeric: list[int]) -> list[int]:
    names, sample = table.names, table.sample
    remedy = "set `weight` to the weight's column, or `weight=none`"
    plain, found = [simplified(name) for name in names or []], list[int]()
    for words, among in zip(WEIGHTS, (others, others, numeric, numeric), strict=True):
        found = found or [at for at in among if names and re.fullmatch(words, plain[at])]
    if [plain[at] for at in others if names] == ["0"]:  # what pandas calls the sizes of groups
        found = numeric
    if not names:
        row_numbers = 0 in numeric and _counts_rows(_numbers(sample[0]))
        found = [at for at in numeric[row_numbers:] if not _is_time(sample[at])]
    if len(found) > 1:
        columns = listed([names[at] if names else str(at + 1) for at in found])
        raise refusal(f"any of the columns {columns} of {table.name} could be the weight", remedy)
    if found and names and plain[found[0]] == "matchweight" and linked_ends(names):
        cause = f"{shown(names[found[0]])} in {table.name} is log odds, and no probability"
        raise refusal(cause, f"add a column match_probability, 1 / (1 + 2**-w), or {remedy}")
    if found and not names:
        values, column = _numbers(sample[found[0]]), f"column {found[0] + 1} of {table.name}"
        distinct = len(set(values))
        rising = distinct > max(len(values) / 2, _SHORTEST_COUNTER) and values == sorted(values)
        if (rising or _counts_rows(sorted(values))) and all(map(float.is_integer, values)):
            raise refusal(f"{column} has no name and counts up like an id or a time", remedy)
        inside = (sum(low <= x <= high for x in values) for low, high in _UNIX_TIMES + _YEARS)
        if 2 * max(inside) > len(values):
            raise refusal(f"{column} has no name, and could be times, years or weights", remedy)
    return found


def _numbers(cells: list[str]) -> list[float]:
    return [float(cell) for cell in cells if re.fullmatch(_UNSIGNED, cell)]


def _is_time(cells: list[str], *more: tuple[float, float]) -> bool:
    values = _numbers(cells) or [0]
    within = (low <= min(values) and max(values) <= high for low, high in (*_UNIX_TIMES, *more))
    return any(within) or all(re.fullmatch(_DATE, cell) for cell in cells if cell)


def _counts_rows(values: list[float]) -> bool:
    return len(values) >= _SHORTEST_COUNTER and all(b == a + 1 for a, b in pairwise(values))
