"""Telling a column of ids from a measurement, by what it holds and never by its name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpumod.io.arguments import refusal, shown

# In fewer rows than these, whole numbers often differ by chance.
_LEAST_ROWS = 10

# So many rows rule out nearly every column of measurements, and the rest need not be read.
_TOP_ROWS = 64

# A few rows are often exported twice.
_REPEATED = 0.02

# Whole numbers that fill their range are ids, if measurements would differ less often than this.
_CHANCE = 0.01

# A column that spreads this many times as widely as any measurement decides the distances alone.
_WIDER = 2

# No table has more columns of ids than these. If more hold distinct whole numbers, or all do, it is
# a table of large counts or of ranks, and a column must stand out much further to be the ids.
_MOST_IDS, _MUCH_WIDER = 4, 30


def refuse_id_columns(
    values: Any, names: Sequence[Any] | None, remedy: str = "drop it", ids: np.ndarray | None = None
) -> None:
    """Taken for a feature, a table's column of ids outweighs the rest, and decides the clusters.

    If the `ids` that the rows may have are known, a column of other numbers is a measurement.
    """
    if not names or not isinstance(values, np.ndarray):
        return
    found = _id_columns(values)
    if ids is not None and ids.dtype.kind in "iu":
        found = [at for at in found if np.isin(ids, values[:, at]).mean() > 1 / 2]
    if found:
        cause = f"the column {shown(names[found[0]])} looks like the ids of the rows"
        otherwise = "if it is a measurement, divide it by its standard deviation or pass an array"
        raise refusal(f"{cause}, as its whole numbers differ", f"{remedy}, or {otherwise}")


@np.errstate(all="ignore")
def _id_columns(values: np.ndarray) -> list[int]:
    size, width = values.shape
    if size < _LEAST_ROWS or width < 2 or values.dtype.kind not in "iuf":
        return []
    at_top = np.flatnonzero(_are_keys(values[:_TOP_ROWS]))
    if not (keys := [at for at in at_top.tolist() if _are_keys(values[:, at])]):
        return []
    spreads = np.array([np.std(column, dtype=np.float64) for column in values.T])
    crowded = [at for at in keys if _chance_to_differ(values[:, at]) * width < _CHANCE]
    if len(keys) > _MOST_IDS or len(keys) == width:
        limit, crowded = _MUCH_WIDER * np.sort(spreads)[-2], crowded * (len(crowded) == 1)
    else:
        limit = _WIDER * np.delete(spreads, keys).max()
    return [at for at in keys if at in crowded or spreads[at] > limit]


def _are_keys(columns: np.ndarray) -> Any:
    """Whether each holds whole numbers that differ, or that were too large to stay distinct."""
    ordered = np.sort(columns, axis=0)
    repeats = (ordered[1:] == ordered[:-1]).sum(axis=0)
    differ = (repeats <= _REPEATED * len(ordered)) | (ordered[0] > 2**53)
    return (ordered % 1 == 0).all(axis=0) & differ


def _chance_to_differ(column: np.ndarray) -> float:
    """That so many whole numbers, drawn evenly from the column's range, would all differ."""
    span = float(column.max()) - float(column.min()) + 1
    return float(np.exp(np.log1p(-np.arange(len(np.unique(column))) / span).sum()))
