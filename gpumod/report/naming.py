"""Names on a picture, each beside its disc and clear of the others."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpumod.report.plots import INK

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BACKING = {"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none", "alpha": 0.75}

# A user's text is never read as a formula, whatever Matplotlib's settings are.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False, "ha": "center", "va": "center"}

# Where a name may stand, in order of preference: above, below, at either side, or off centre.
_SIDES = np.array([1j, -1j, 1, -1, 0.6 + 1j, -0.6 + 1j, 0.6 - 1j, -0.6 - 1j])

# In a crowd, a name stands so many ems off, at the end of a line. Only a bold one goes furthest.
_STEPS = (0, 1.2, 2.4)

_LETTER_WIDTH, _LINE_HEIGHT = 0.62, 1.35  # in ems, with some room to spare


class Name(NamedTuple):
    disc: int
    text: str
    size: float  # in points
    bold: bool = False
    ink: str = INK


def points_per_unit(ax: Axes) -> float:
    """For axes with equal scales, whose limits are set."""
    return float((72 * inches(ax) / np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)).min())


def inches(ax: Axes) -> np.ndarray:
    """The width and height that the axes may fill."""
    return np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size) / ax.figure.dpi


def extent(name: Name) -> complex:
    """The width and height of a name in points. It is an estimate, since no renderer is at hand."""
    letters = sum(1 + (unicodedata.east_asian_width(x) in "WF") for x in name.text)
    width = letters * _LETTER_WIDTH * (1.12 if name.bold else 1)
    return name.size * complex(width + 0.3, _LINE_HEIGHT)


def write_names(ax: Axes, names: Iterable[Name], places: np.ndarray, radii: np.ndarray) -> None:
    """Each name takes the side that is clearest of other discs, or is left out if it has no room.

    Only a bold name may cover a disc.
    """
    names, scale = list(names), points_per_unit(ax)
    centres, radii = places * scale, radii * scale
    (left, right), (bottom, top) = np.multiply([ax.get_xlim(), ax.get_ylim()], scale)
    areas = radii**2
    areas[[name.disc for name in names if name.bold]] *= 10  # a named leader must stay in sight
    taken, halves = np.empty(0, complex), np.empty(0, complex)
    for name in names:
        half = extent(name) / 2
        steps = np.repeat(_STEPS if name.bold else _STEPS[:2], len(_SIDES))
        sides = np.resize(_SIDES, len(steps))
        outwards = np.where(sides.imag, 1j * sides.imag, sides)
        reach = radii[name.disc] * outwards + steps * name.size * sides / abs(sides)
        offsets = reach + sides.real * half.real + 1j * sides.imag * half.imag
        spots = centres[name.disc] + offsets
        free = ~_overlap(spots, half, taken, halves).any(axis=1)
        free &= (left < spots.real - half.real) & (spots.real + half.real < right)
        free &= (bottom < spots.imag - half.imag) & (spots.imag + half.imag < top)
        worth, boxes = areas * (np.arange(len(areas)) != name.disc), radii * (1 + 1j)
        covered = _overlap(spots, half, centres, 0.7 * boxes) @ worth
        near = _overlap(spots, half + name.size * (0.3 + 0.3j), centres, boxes) @ worth
        free &= name.bold | (covered == 0)
        if not name.bold:  # nor may its line pass under another name
            free &= ~_overlap(centres[name.disc] + 0.7 * reach, 0, taken, halves).any(axis=1)
        if not free.any():
            continue
        best = np.where(free, 4 * covered + near + steps * areas.mean(), np.inf).argmin()
        taken, halves = np.append(taken, spots[best]), np.append(halves, half)
        if steps[best]:  # no later name may cover the line
            middle = reach[best] / 2
            taken = np.append(taken, centres[name.disc] + middle)
            halves = np.append(halves, complex(abs(middle.real), abs(middle.imag)))
        line = {"arrowstyle": "-", "color": name.ink, "lw": 0.6, "shrinkA": 0}
        line["shrinkB"] = radii[name.disc]
        style = {"bbox": _BACKING, "arrowprops": line if steps[best] else None}
        write_name(ax, name, places[name.disc], offsets[best], **style)


def write_name(ax: Axes, name: Name, place: complex, offset: complex, **style: Any) -> None:
    """The offset is in points."""
    ax.annotate(
        name.text,
        (place.real, place.imag),
        (offset.real, offset.imag),
        textcoords="offset points",
        fontsize=name.size,
        fontweight="bold" if name.bold else "normal",
        color=name.ink,
        **PLAIN,
        **style,
    )


def _overlap(
    spots: np.ndarray, half: complex, others: np.ndarray, halves: np.ndarray
) -> np.ndarray:
    """Whether a box at each spot meets each other box. Boxes are a centre and half a diagonal."""
    apart, needed = spots[:, None] - others, half + halves
    return (abs(apart.real) < needed.real) & (abs(apart.imag) < needed.imag)
