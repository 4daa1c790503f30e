"""Refusing a row or column of totals, which would pass for a hub, a sample or a feature."""

import re
from typing import Any

import numpy as np

from gpumod.io.arguments import refusal, shown

# What pandas, R and spreadsheets call their margins.
_MARGIN = re.compile(r"(grand |row |col(umn)? )?(totals?|sums?)|\(?all\)?|mean|average", re.I)


def refuse_totals(values: np.ndarray, rows: Any, columns: Any, remedy: str = "remove it") -> None:
    """`rows` and `columns` are their names, or None. The remedy is the one for a column."""
    remedies = {"row": "remove it", "column": remedy}
    for kind, lines, names in (("row", values, rows), ("column", values.T, columns)):
        for at in {0, len(lines) - 1} if min(lines.shape) > 1 else ():
            name = at + 1 if names is None else names[at]
            named = _MARGIN.fullmatch(str(name).strip(" :_"))
            # A last row with such a name may hold means, or totals of other rows than these.
            if (named and at and kind == "row") or ((named or at) and _is_sum(lines, at, named)):
                cause = f"the {kind} {shown(name)} looks like the totals of the other {kind}s"
                raise refusal(cause, f"{remedies[kind]}, or if it is data, move it between them")


def _is_sum(lines: np.ndarray, at: int, named: object) -> bool:
    """With no such name, a sum must be of several lines and exceed them, or it may be chance."""
    line, others = lines[at], lines[:-1] if at else lines[1:]
    with np.errstate(all="ignore"):
        if not np.allclose(line, others.sum(axis=0, dtype=np.float64), 1e-3, 0) or not line.any():
            return False
    return bool(named or (others.any(axis=1).sum() > 2 and line.max() > others.max()))
