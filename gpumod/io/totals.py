"""Refusing a row or column of totals, which would pass for a hub, a sample or a feature."""

import re
from typing import Any

import numpy as np

from gpumod.io.arguments import refusal, shown

# What pandas, R and spreadsheets call their margins.
_MARGIN = re.compile(r"(grand |row |col(umn)? )?(totals?|sums?)|\(?all\)?|mean|average", re.I)

_IF_DATA = "if it is data, rename it and move it away from the table's edge"


def refuse_totals(values: np.ndarray, rows: Any, columns: Any, remedy: str = "remove it") -> None:
    """`rows` and `columns` are their names, or None. The remedy is the one for a column."""
    sides = ("row", values, rows, "remove it"), ("column", values.T, columns, remedy)
    for kind, lines, names, advice in sides if min(values.shape) > 1 else ():
        names, last = range(1, len(lines) + 1) if names is None else names, len(lines) - 1
        words = ((at, name) for at, name in enumerate(names) if isinstance(name, str))
        named = {at for at, word in words if _MARGIN.fullmatch(word.strip(" :_"))}
        for at in sorted({0, last, *named}):
            # A last row with such a name may hold means, or totals of other rows than these.
            if (at in named and at == last and kind == "row") or _is_sum(lines, at, at in named):
                cause = f"the {kind} {shown(names[at])} looks like the totals of the other {kind}s"
                raise refusal(cause, f"{advice}, or {_IF_DATA}")


@np.errstate(all="ignore")
def _is_sum(lines: np.ndarray, at: int, named: bool) -> bool:
    """Whether a line is the sum of all the others, or of those before it.

    With no such name, a sum must be of several lines and exceed them, or it may be chance.
    """
    before, line, after = lines[:at], lines[at], lines[at + 1 :]
    for cells in (line.argmax(), slice(None)):  # one cell settles most tables
        early, late = (part[:, cells].sum(axis=0, dtype=np.float64) for part in (before, after))
        totals = (early + late, early) if at > 1 else (early + late,)
        if not line.any() or not any(np.allclose(line[cells], x, 1e-3, 0) for x in totals):
            return False
    others = before if at else after
    return bool(named or (others.any(axis=1).sum() > 2 and line.max() > others.max()))
