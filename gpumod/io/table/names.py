"""What the name of a column or an attribute says of it."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any

from gpumod.io.arguments import Column, listed, refusal, shown

ENDS = ("source", "target")
_NOUN = "((?:node|vertex|user)?(?:id|name|label|index)?)"
_SOURCES = "source|src|from|start|origin|sender|parent|citing|subject|follower"
_TARGETS = "target|tgt|trg|dst|dest|destination|to|end|receiver|recipient|child|cited|object"
_TARGETS += "|followee|followed|following"
_TWINS = r"([^\W\d]{2,})(1 \1[2]|a \1b|i \1j|u \1v)|u v|i j|row col(umn)?|head tail"

# Record linkage names its columns for the left and the right record of a pair.
_LEFT_AND_RIGHT = r"(\w+)l \1r|(\w+)left \2right|l(\w+) r\3|left(\w+) right\4"
_KEY = r"(l|left)?\w*(id|key|index|node|record)(l|left)?"
_SURE_KEYS = ("uniqueidl", "idl", "idleft", "lid", "leftid")  # Splink's own name comes first
_DATA_SET = r"(l|r|left|right|source|target)?(source)?dataset(name|id)?(l|r|left|right|[12ab])?"
_TWO_SIDES = rf"{_LEFT_AND_RIGHT}|(\w+)1 \5[2]|(\w+)a \6b|source(\w*) target\7"

# Splink's levels of agreement, Bayes factors and term frequencies, which come in pairs too.
_COMPARISON = r"(?i)(gamma|bf)_.+|tf_.+_[lr]"

WEIGHTS = (  # from the surest name to the least sure
    "(edge|link)?weights?",
    "matchprobability",  # Splink's, beside which match_weight is log odds
    "w|wt|wgt|combinedscore",
    "(score|value|count|amount|rating|strength|similarity|affinity|correlation|frequency)s?"
    "|freq|.+weight|weight.+(?<!id)(?<!date)(?<!time)(?<!stamp)",
)
NAMELESS = r"|id|unnamed\d*|indexlevel\d+"  # what people and pandas call a column of row names
_NO_SCORE = f"{NAMELESS}|(edge|row)id|index|key|ts?|time(stamp)?|date(time)?|year|type"
_NO_END = "|".join([*WEIGHTS, _NO_SCORE, "time.*|date.*", _DATA_SET])
_ID_WORD = "(uuid|guid|id|idx|no|nr|nbr|num|number|key|code|sku|uri|email|handle|name|title|label)?"

# What pandas, Spark, Polars, Excel and R call a column that has no name.
UNNAMED = r"((_c|[Cc]olumn[_ ]?|V|X)?\d+)?"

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


def column_names(data: Any) -> list[Any] | None:
    """The names of an Arrow, pandas or Polars table's columns."""
    names = getattr(data, "column_names" if hasattr(data, "num_columns") else "columns", None)
    return None if names is None else list(names)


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
    for pair in (ENDS, ("from", "to")):
        if {*pair} <= {*plain}:
            return [*map(plain.index, pair)]

    def nouns(words: str) -> dict[int, tuple[str, ...]]:
        found = (re.fullmatch(f"{_NOUN}(?:{words}){_NOUN}", name) for name in plain)
        return {at: match.groups() for at, match in enumerate(found) if match}

    sources, targets = nouns(_SOURCES), nouns(_TARGETS)
    pairs = [[at, to] for at in sources for to in targets]
    return min(pairs, key=lambda pair: sources[pair[0]] != targets[pair[1]], default=[])


def twin_ends(names: list[str]) -> list[int]:
    """The first columns that are named as a pair, such as id_l and id_r, or node1 and node2."""
    linked = linked_ends(names)
    if linked and simplified(names[linked[0]]) in _SURE_KEYS:
        return linked
    twins = (pair for pair, both in _pairs(names) if pair == linked or re.fullmatch(_TWINS, both))
    return next(twins, [])


def linked_ends(names: list[str]) -> list[int]:
    """The ids of a left and a right record. A later pair may be an attribute that was compared."""
    pairs = {
        both.split()[0]: pair for pair, both in _pairs(names) if re.fullmatch(_LEFT_AND_RIGHT, both)
    }
    first = [left for left in [*pairs][:1] if re.fullmatch(_KEY, left)]
    return next((pairs[left] for left in (*_SURE_KEYS, *first) if left in pairs), [])


def _pairs(names: list[str]) -> Iterator[tuple[list[int], str]]:
    """Each two columns that may be ends, and their names."""
    plain = [(at, simplified(x)) for at, x in enumerate(names[:32]) if not _describes_pair(x)]
    for (first, one), (second, other) in combinations(plain, 2):
        yield [first, second], f"{one} {other}"


def _describes_pair(name: str) -> bool:
    return bool(re.fullmatch(_COMPARISON, name) or re.fullmatch(_DATA_SET, simplified(name)))


def data_sets(names: list[str], ends: list[int]) -> list[int]:
    """The columns that say which data set each end's record is from, or none."""
    plain = [simplified(name) for name in names]

    def are_two_sides(pair: Sequence[int]) -> bool:
        return bool(re.fullmatch(_TWO_SIDES, " ".join(plain[at] for at in pair)))

    others = (at for at in range(len(names)) if at not in ends)
    named = [at for at in others if re.fullmatch(f"{_DATA_SET}|source[lr]", plain[at])]
    named.sort(key=lambda at: not plain[at].startswith("sourcedataset"))
    found = [*next(filter(are_two_sides, permutations(named[:32], 2)), ())]
    return found[::-1] if are_two_sides(ends[::-1]) else found


def kinds(names: list[str]) -> list[int]:
    """The kinds of thing that a header names, such as users and movies, from left to right."""
    patterns = [re.compile(f"(id)?({words})s?{_ID_WORD}") for words in _KINDS]
    plain = map(simplified, names[:32])
    return [*{kind: 0 for name in plain for kind, x in enumerate(patterns) if x.fullmatch(name)}]


def stem(name: str) -> str:
    """What a column is about, which is the same for user_id and user_name."""
    plain = simplified(name)
    return re.sub(f"{_ID_WORD}$", "", plain) or plain


def may_be_end(name: str) -> bool:
    """A time, a score or a row's own number is no end of an edge."""
    return not (re.fullmatch(_NO_END, simplified(name)) or _describes_pair(name))


def may_be_score(name: str) -> bool:
    """A time, an id or a row's own number does not say how alike two nodes are."""
    plain = simplified(name)
    return not (re.fullmatch(_NO_SCORE, plain) or re.search(r"(?i)[\W_]id$", name))


def names_edges(names: list[str]) -> bool:
    """Whether a header, which is short unless it names the ends, says that the rows are edges."""
    twins = len(names) < 5 and twin_ends(names)
    things = len(names) < 7 and kinds(names)[1:]
    return bool(named_ends(names) or linked_ends(names) or twins or things)
