"""Which columns of a table hold the ends of its edges and their weights."""

import re
from dataclasses import dataclass
from itertools import combinations, pairwise

from gpumod.errors import InputError
from gpumod.io.options import Column, EdgeOptions, listed, option, shown

# As the `weight` setting: the table has no weights, so each row counts 1.
NO_WEIGHT = "none"

# How many rows are looked at to tell what a column holds.
SAMPLE_ROWS = 1000

# A run of distinct or rising weights shorter than this is no sign of a counter or a clock.
SHORTEST_COUNTER = 8

_NOUN = "(?:node|vertex)?(?:id|name|label|index)?"
_SOURCE = re.compile(f"{_NOUN}(?:source|src|from|start|origin|sender|parent|citing){_NOUN}")
_TARGET = re.compile(
    f"{_NOUN}(?:target|tgt|trg|dst|dest|destination|to|end|receiver|recipient|child|cited){_NOUN}"
)
_LETTER_PAIRS = (("u", "v"), ("i", "j"), ("row", "col"), ("row", "column"), ("head", "tail"))
# From the surest name for a weight to the least sure.
_WEIGHTS = (
    re.compile("(?:edge|link)?weights?"),
    re.compile("w|wt|wgt|combinedscore"),
    re.compile(
        "(?:score|value|count|amount|rating|strength|similarity|affinity|correlation|frequency)s?"
        "|freq|.+weight|weight.+(?<!id)(?<!date)(?<!time)(?<!stamp)"
    ),
)
_BOOKKEEPING = re.compile(r"|unnamed\d*|(?:edge|row)?id|index|key|t|ts|time.*|date.*|year|type")
_NUMBER = re.compile(r"[-+]?(?:[.,]?\d[\d.,]*(?:e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)

_UNSIGNED = re.compile(r"[0-9]{1,20}(\.[0-9]*)?([eE][-+]?[0-9]{1,2})?")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?|\d\d?:\d\d(:\d\d)?")

# Unix times from 1990 to 2040 in s, ms, µs and ns; then years, and dates as YYYYMMDD.
_TIMES = (*((6.3e8 * 1000**n, 2.2e9 * 1000**n) for n in range(4)), (1900, 2100), (19e6, 21e6))


@dataclass(frozen=True)
class Columns:
    """Positions counted from 0, and a note for the user's account."""

    source: int
    target: int
    weight: int | None
    note: str

    @property
    def used(self) -> list[int]:
        return [self.source, self.target, *([] if self.weight is None else [self.weight])]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def simplified(name: str) -> str:
    """A column's name without its letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def find_column(names: list[str] | None, width: int, wanted: Column, setting: str) -> int:
    """The position of the column with this name, in any letter case, or this number."""
    text = str(wanted)
    for spelling in (str, str.casefold, simplified):
        found = [at for at, name in enumerate(names or []) if spelling(name) == spelling(text)]
        if len(found) == 1:
            return found[0]
    if re.fullmatch("[0-9]{1,9}", text) and 1 <= int(text) <= width:
        return int(text) - 1
    choices = f"one of {listed(names)}, or " if names else ""
    raise InputError(
        f"no single column is called {shown(text)}: set {option(setting)} to {choices}"
        f"a position from 1 to {width}"
    )


def named_ends(names: list[str]) -> tuple[int, int] | None:
    """The columns whose names say that they are the ends, such as source and target."""
    plain = [simplified(name) for name in names]
    for source, target in (("source", "target"), ("from", "to")):
        if source in plain and target in plain:
            return plain.index(source), plain.index(target)
    sources = [at for at, name in enumerate(plain) if _SOURCE.fullmatch(name)]
    targets = [at for at, name in enumerate(plain) if _TARGET.fullmatch(name)]
    return (sources[0], targets[0]) if sources and targets else None


def twin_ends(names: list[str]) -> tuple[int, int] | None:
    """The first columns that are named as a pair, such as node1 and node2, or u and v."""
    plain = [simplified(name) for name in names[:32]]
    for (first, one), (second, other) in combinations(enumerate(plain), 2):
        stem = len(one) > 2 and one[:-1] == other[:-1] and one[:-1].isalpha()
        if (stem and one[-1] + other[-1] in ("12", "ab", "ij", "uv")) or (
            (one, other) in _LETTER_PAIRS
        ):
            return first, second
    return None


def choose_columns(
    names: list[str] | None, sample: list[list[str]], options: EdgeOptions
) -> Columns:
    """Choose from the names if there are any, or else from `sample`: each column's first cells."""
    width = len(sample)
    if width < 2:
        raise InputError(
            "an edge needs a source and a target, but there is only one column: for a text "
            f"file, set {option('delimiter')}"
        )
    given = {
        setting: find_column(names, width, wanted, setting)
        for setting in ("source", "target", "weight")
        if (wanted := getattr(options, setting)) is not None
        and (setting, wanted) != ("weight", NO_WEIGHT)
    }
    if len(set(given.values())) < len(given):
        raise InputError("source, target and weight must be different columns")
    source, target = _ends(names, sample, given)
    others = [at for at in range(width) if at not in (source, target)]
    numeric = [at for at in others if any(map(is_number, sample[at]))]
    weight = None if options.ignore_weights else given.get("weight")
    guess = options.weight is None and not options.ignore_weights
    if guess and names:
        weight = _named_weight(names, others, sample)
    elif guess:
        row_numbers = 0 in numeric and _counts_rows(_numbers(sample[0]))
        weight = _bare_weight(numeric[row_numbers:], sample)

    def label(at: int) -> str:
        return shown(names[at]) if names else str(at + 1)

    note = f"columns: source {label(source)}, target {label(target)}, "
    note += "no weight" if weight is None else f"weight {label(weight)}"
    if guess and weight is None and numeric:
        note += f" ({', '.join(map(label, numeric[:3]))} not used: see --weight)"
    return Columns(source, target, weight, note)


def _ends(
    names: list[str] | None, sample: list[list[str]], given: dict[str, int]
) -> tuple[int, int]:
    if "source" in given and "target" in given:
        return given["source"], given["target"]
    free = [at for at in range(len(sample)) if at not in given.values()]
    if names:
        plain = [simplified(name) for name in names]
        free = [at for at in free if not _WEIGHTS[0].fullmatch(plain[at])]
        likely = [
            at
            for at in free
            if not any(kind.fullmatch(plain[at]) for kind in (_BOOKKEEPING, *_WEIGHTS))
        ]
        pair = named_ends(names) or twin_ends(names)
        if pair:
            # In `caller, callee, start, end`, the last two are when and not who.
            span = plain[pair[0]] in ("start", "from") and all(_when(sample[at]) for at in pair)
            doubtful = span and not given.keys() - {"weight"} and len({*likely} - {*pair}) > 1
            free = [at for at in pair if at in free and not doubtful]
        elif len(likely) >= 2:
            free = likely
    else:
        pair = None
    source = given["source"] if "source" in given else free.pop(0) if free else None
    target = given["target"] if "target" in given else free.pop(0) if free else None
    if source is None or target is None or (not pair and _rival(sample, source, target, free)):
        among = listed(names) if names else f"the {len(sample)} columns"
        raise InputError(
            f"it is not clear which of {among} are the ends of an edge: set {option('source')} "
            f"and {option('target')}"
        )
    return source, target


def _rival(sample: list[list[str]], source: int, target: int, rest: list[int]) -> bool:
    """Whether the next column looks more like an end, as in `a binds b` or `row i j`."""
    if not rest:
        return False
    indices, ids, weights = (_numbers(sample[at]) for at in (source, target, rest[0]))
    if len(rest) > 1 and not all(value.is_integer() for value in indices or [0.0]):
        return True  # measurements, and not ids
    if _counts_rows(indices) and len(set(weights)) > 3 and ids and not _counts_rows(ids):
        whole = all(value.is_integer() for value in weights)
        return whole and max(ids) <= 2 * max(weights) <= 4 * max(ids)
    first, second, third = (set(sample[at]) for at in (source, target, rest[0]))
    if second <= {"->", "--", "<->", "=>", "→"}:
        return True
    if first & second:
        return False
    shared = third & (first | second)
    return any(not is_number(cell) for cell in shared if cell) or (
        _is_time(_numbers(sample[source])) and len(third & second) > 1
    )


def _named_weight(names: list[str], others: list[int], sample: list[list[str]]) -> int | None:
    for kind in _WEIGHTS:
        found = [at for at in others if kind.fullmatch(simplified(names[at]))]
        if kind is not _WEIGHTS[0]:
            found = [at for at in found if any(map(is_number, sample[at]))]
        if len(found) > 1:
            raise _unclear(f"any of {listed([names[at] for at in found])} could be the weight")
        if found:
            return found[0]
    return None


def _bare_weight(numeric: list[int], sample: list[list[str]]) -> int | None:
    found = [at for at in numeric if not _is_time(_numbers(sample[at]))]
    if len(found) > 1:
        raise _unclear(f"there is no header, and {len(found)} columns could be the weight")
    if found and _is_counter(_numbers(sample[found[0]])):
        raise _unclear(f"column {found[0] + 1} has no name and counts up like an id or a time")
    if found and _is_mostly_time(_numbers(sample[found[0]])):
        raise _unclear(f"column {found[0] + 1} has no name, and most of its values could be times")
    return found[0] if found else None


def _unclear(cause: str) -> InputError:
    return InputError(
        f"{cause}: set {option('weight')} to the weight's column, or {option('weight', NO_WEIGHT)}"
    )


def _numbers(cells: list[str]) -> list[float]:
    return [float(cell) for cell in cells if _UNSIGNED.fullmatch(cell)]


def _is_time(values: list[float]) -> bool:
    return bool(values) and any(low <= min(values) and max(values) <= high for low, high in _TIMES)


def _is_mostly_time(values: list[float]) -> bool:
    """As when an unknown time is written as 0, or a few are older than the rest."""
    return any(2 * sum(low <= x <= high for x in values) > len(values) for low, high in _TIMES)


def _when(cells: list[str]) -> bool:
    return _is_time(_numbers(cells)) or any(map(_DATE.fullmatch, cells))


def _counts_rows(values: list[float]) -> bool:
    return len(values) >= SHORTEST_COUNTER and all(b == a + 1 for a, b in pairwise(values))


def _is_counter(values: list[float]) -> bool:
    """Whole numbers that are consecutive in some order, or never fall and seldom repeat."""
    distinct = len(set(values))
    if distinct < SHORTEST_COUNTER or not all(value.is_integer() for value in values):
        return False
    consecutive = distinct == len(values) == max(values) - min(values) + 1
    return consecutive or (2 * distinct > len(values) and all(a <= b for a, b in pairwise(values)))
