"""Which columns of a table hold the ends of its edges and their weights."""

import re
from dataclasses import replace
from itertools import combinations, pairwise

from gpumod.errors import InputError
from gpumod.io.arguments import Column, EdgeOptions, listed, refusal, shown
from gpumod.io.table.cells import Table, is_number

_ENDS = ("source", "target")
_NOUN = "((?:node|vertex|user)?(?:id|name|label|index)?)"
_SOURCES = "source|src|from|start|origin|sender|parent|citing|subject|follower"
_TARGETS = "target|tgt|trg|dst|dest|destination|to|end|receiver|recipient|child|cited|object"
_TARGETS += "|followee|followed|following"
_TWINS = r"([^\W\d]{2,})(1 \1[2]|a \1b|i \1j|u \1v)|u v|i j|row col(umn)?|head tail"
_WEIGHTS = (  # from the surest name to the least sure
    "(edge|link)?weights?",
    "w|wt|wgt|combinedscore",
    "(score|value|count|amount|rating|strength|similarity|affinity|correlation|frequency)s?"
    "|freq|.+weight|weight.+(?<!id)(?<!date)(?<!time)(?<!stamp)",
)
NAMELESS = r"|id|unnamed\d*|indexlevel\d+"  # what people and pandas call a column of row names
_NO_END = "|".join([*_WEIGHTS, NAMELESS, "(edge|row)id|index|key|ts?|time.*|date.*|year|type"])
_ID_WORD = "(uuid|guid|id|idx|no|nr|nbr|num|number|key|code|sku|uri|email|handle|name|title|label)?"

# What pandas, Spark, Polars, Excel and R call a column that has no name.
_UNNAMED = r"((_c|[Cc]olumn[_ ]?|V|X)?\d+)?"

# Things of one kind may share their ids, and things of two kinds do not. People come first.
_KINDS = (
    "user|u(?=id)|customer|cust|client|buyer|shopper|member|reviewer|person|author|actor|student"
    "|patient|employee|listener|viewer|reader|player|visitor|voter|donor|developer|investor"
    "|director|senator|legislator|shareholder|subscriber|guest|participant|researcher|contributor"
    "|account",
    "item|i(?=id)|product|prod|sku|asin|stock|movie|film|anime|video|book|isbn|song|track|game|app"
    "|paper|article|document|doc|post|page|recipe|joke|course|project|repo|repository"
    "|album|show|question|ad|url|website|bill|news|tweet|photo|wine|beer|patent|publication",
    "order|basket|invoice|transaction|session|playlist",
    "business|merchant|store|shop|restaurant|hotel|venue|company|firm|place|poi|location|site",
    "group|club|team|event|subreddit|forum|committee|channel|board|organi[sz]ation",
    "tag|hashtag|keyword|term|word|genre|category|topic|skill|ingredient|brand|job|query",
    *("artist", "gene|protein", "disease", "drug|compound", "plant", "pollinator", "species|otu"),
    *("doctor|physician", "pathway", "cell|sample", "country", "school|university", "journal"),
)

_UNSIGNED = r"[0-9]{1,20}(\.[0-9]*)?([eE][-+]?[0-9]{1,2})?"
_DATE = r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?|\d\d?:\d\d(:\d\d)?|(19|20)\d\d[01]\d[0-3]\d"

# Unix times from 1990 to 2040 in s, ms, µs and ns. Weights are never all in one such range.
_UNIX_TIMES = [(6.3e8 * 1000**n, 2.2e9 * 1000**n) for n in range(4)]
_YEARS = [(1500, 2100), (19e6, 21e6)]  # alone, and as YYYYMMDD

# A run of distinct or rising weights shorter than this is no sign of a counter or a clock.
_SHORTEST_COUNTER = 8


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
    choices = (f"one of {listed(names)}, or " if names else "") + f"a position from 1 to {width}"
    raise refusal(f"no single column is called {shown(text)}", f"set `{setting}` to {choices}")


def named_ends(names: list[str]) -> list[int]:
    """The columns that are named as ends: source and target, or source_id and target_id."""
    plain = [simplified(name) for name in names[:100]]
    for pair in (_ENDS, ("from", "to")):
        if {*pair} <= {*plain}:
            return [*map(plain.index, pair)]

    def nouns(words: str) -> dict[int, tuple[str, ...]]:
        found = (re.fullmatch(f"{_NOUN}(?:{words}){_NOUN}", name) for name in plain)
        return {at: match.groups() for at, match in enumerate(found) if match}

    sources, targets = nouns(_SOURCES), nouns(_TARGETS)
    pairs = [[at, to] for at in sources for to in targets]
    return min(pairs, key=lambda pair: sources[pair[0]] != targets[pair[1]], default=[])


def twin_ends(names: list[str]) -> list[int]:
    """The first columns that are named as a pair, such as node1 and node2, or u and v."""
    pairs = combinations(enumerate(map(simplified, names[:32])), 2)
    return next(([i, j] for (i, a), (j, b) in pairs if re.fullmatch(_TWINS, f"{a} {b}")), [])


def kinds(names: list[str]) -> list[int]:
    """The kinds of thing that a header names, such as users and movies, from left to right."""
    patterns = [re.compile(f"(id)?({words})s?{_ID_WORD}") for words in _KINDS]
    plain = map(simplified, names[:32])
    return [*{kind: 0 for name in plain for kind, x in enumerate(patterns) if x.fullmatch(name)}]


def choose_columns(table: Table, options: EdgeOptions) -> tuple[list[int], str]:
    """The source, the target and any weight, counted from 0; and a note for the summary."""
    names, width = table.names, len(table.sample)
    if width < 2:
        raise refusal(f"{table.name} has only one column", "set `delimiter`")
    settings = [*_ENDS, *["weight"] * options.weighted]
    wanted = {name: x for name in settings if (x := getattr(options, name)) is not None}
    given = {name: find_column(names, width, column, name) for name, column in wanted.items()}
    if len(set(given.values())) < len(given):
        raise InputError("source, target and weight must be different columns")
    ends = _ends(table, given)
    others = [at for at in range(width) if at not in ends]
    numeric = [at for at in others if any(map(is_number, table.sample[at]))]
    if names and all(re.fullmatch(_UNNAMED, name) for name in names):
        table, numeric = replace(table, names=None), [at for at in numeric if names[at]]
    weight = [given["weight"]] if "weight" in given else []
    if options.weighted and not weight:
        weight = _weight(table, others, numeric)

    def label(columns: list[int]) -> str:
        return ", ".join(shown(names[at]) if names else str(at + 1) for at in columns)

    note = f"columns: source {label(ends[:1])}, target {label(ends[1:])}, "
    note += f"weight {label(weight)}" if weight else "no weight"
    if options.weighted and numeric and not weight:
        note += f" ({label(numeric[:3])} not used: see --weight)"
    return ends + weight, note


def _ends(table: Table, given: dict[str, int]) -> list[int]:
    names = [simplified(name) for name in table.names or []]
    stems = [re.sub(f"{_ID_WORD}$", "", name) or name for name in names]
    free = [at for at in range(len(table.sample)) if at not in given.values()]
    free = [at for at in free if not names or not re.fullmatch(_WEIGHTS[0], names[at])]
    # user_name says no more than user_id, and a time or a score is no end.
    things = [at for at in free if names and stems.index(stems[at]) == at]
    things = [at for at in things if not re.fullmatch(_NO_END, names[at])]
    pair = named_ends(names) or twin_ends(names)
    # pandas' index stands before the other columns, though it is stored after them.
    index = range(len(names) - table.levels, len(names))
    keys = [at for at in free if at in index and (at in things or table.levels > 1)]
    free, things = (sorted(x, key=lambda at: at not in keys) for x in (free, things))
    rest = [at for at in pair if at in free] if pair else things[:] if len(things) > 1 else free
    ends = [given[end] if end in given else rest.pop(0) if rest else -1 for end in _ENDS]
    if -1 in ends or given.keys() & _ENDS:
        unclear = -1 in ends
    elif pair:  # in `caller, callee, start, end`, the last two are when and not who
        times = names[pair[0]] in ("start", "from") and _is_time(table.sample[pair[0]], *_YEARS)
        unclear = times and len({*things} - {*pair}) > 1
    elif len(found := kinds([names[at] for at in ends if names])) == 2:
        unclear = found[0] != 0 and len(kinds(names)) > 2  # as in `order, customer, product`
    else:
        keyed = {at for at, name in enumerate(names) if re.search("(?<!edge)(id|no)$", name)}
        unclear = len(keyed) > len(keyed & {*ends}) == 1  # as in `employee_id, name, manager_id`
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
    for words, among in zip(_WEIGHTS, (others, numeric, numeric), strict=True):
        found = found or [at for at in among if names and re.fullmatch(words, plain[at])]
    if [plain[at] for at in others if names] == ["0"]:  # what pandas calls the sizes of groups
        found = numeric
    if not names:
        row_numbers = 0 in numeric and _counts_rows(_numbers(sample[0]))
        found = [at for at in numeric[row_numbers:] if not _is_time(sample[at])]
    if len(found) > 1:
        columns = listed([names[at] if names else str(at + 1) for at in found])
        raise refusal(f"any of the columns {columns} of {table.name} could be the weight", remedy)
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
