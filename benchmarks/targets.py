"""The targets, each one figure against one bound, and whether a run met them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

from benchmarks.clustering import SCIKIT_LEARN, STOCK
from benchmarks.graphs import LEAST_Q
from benchmarks.model import Row
from benchmarks.workloads import WORKLOADS, under

Rows = dict[str, Row]  # one workload's, by entrant


@dataclass(frozen=True)
class Target:
    workloads: str | Sequence[str]  # a name, or several; `figure` takes the rows of each
    claim: str
    figure: Callable[..., float]  # raises LookupError if a row that it needs was not measured
    least: float | None = None
    most: float | None = None


def _ours(field: str, rows: Rows) -> float:
    return rows["gpumod"][field]


def _rival(peers: Collection[str], rows: Rows) -> Row:
    """The quickest of these peers, among those that reached the tolerance if any did.

    One that fell short, or was stopped, needs at least the time that it took. One that was not
    run might have been the quickest, so then there is no rival.
    """
    if any(rows[peer]["status"] == "left out" for peer in peers):
        raise LookupError
    ran = [rows[peer] for peer in peers if rows[peer].keys() & {"seconds", "over_seconds"}]
    return sorted(ran, key=lambda row: (not row.get("accurate"), _spent(row)))[0]


def _spent(row: Row) -> float:
    return row.get("seconds") or row["over_seconds"]


def _speedup(peers: Collection[str], *each: Rows, combine: Callable[..., float] = min) -> float:
    return combine([_spent(_rival(peers, rows)) / _ours("seconds", rows) for rows in each])


def _nmi_lead(peers: Collection[str], rows: Rows) -> float:
    return _ours("nmi", rows) - _rival(peers, rows)["nmi"]


def _held(rows: Rows) -> float:
    return _ours("input_bytes", rows) + _ours("peak_bytes", rows)


def _race(name: str, title: str, peers: Collection[str], times: float) -> list[Target]:
    return [
        Target(name, f"times faster than {title}", partial(_speedup, peers), least=times),
        Target(name, f"NMI above that of {title}", partial(_nmi_lead, peers), least=0),
    ]


def _seconds(name: str, most: float) -> Target:
    return Target(name, "seconds", partial(_ours, "seconds"), most=most)


def _at_least(name: str, field: str, least: float) -> Target:
    return Target(name, field.upper(), partial(_ours, field), least=least)


def _analysis(name: str) -> list[Target]:
    speedup = partial(_speedup, ["pca", "truncated-svd"])
    return [
        Target(name, "times faster than PCA and TruncatedSVD", speedup, least=20),
        Target(
            name, "memory over the data's", lambda x: _held(x) / _ours("input_bytes", x), most=2
        ),
    ]


_RAFT = partial(_speedup, ["raft"])
_MEAN_RAFT = partial(_RAFT, combine=geometric_mean)
_LEAST_Q = {name: LEAST_Q[name] for name in ("com-dblp", "web-cnr-2000", "road-fla")}

TARGETS = [
    *_race("planted-1m", "the stock pipeline", STOCK, 5),
    _seconds("planted-1m", 0.025),
    *_race("planted-10m", "the stock pipeline", STOCK, 5),
    _seconds("planted-10m", 0.5),
    Target(
        under("planted-10m"), "memory over a tenth's", lambda a, b: _held(a) / _held(b), most=11
    ),
    *(t for name, q in _LEAST_Q.items() for t in (_seconds(name, 0.25), _at_least(name, "q", q))),
    _seconds("many-1m", 1.5),
    Target("many-1m", "k found", partial(_ours, "k"), least=125, most=125),
    _at_least("many-1m", "nmi", 0.98),
    _seconds("planted-1b", 8),
    _at_least("planted-1b", "nmi", 0.98),
    Target(under("solve"), "times faster than RAFT, at worst", _RAFT, least=1),
    Target(under("solve"), "times faster than RAFT, geometric mean", _MEAN_RAFT, least=2),
    Target(
        under("product"),
        "times faster than csr @ X, at worst",
        partial(_speedup, ["stock"]),
        least=3,
    ),
    Target("k-means", "time over the floor", partial(_ours, "over_floor"), most=3),
    Target("k-means", "times faster than flash-kmeans", partial(_speedup, ["flash-kmeans"]), 1),
    _seconds("command", 4),
    *_analysis("mca/dense"),
    *_analysis("mca/sparse"),
    *_race("planted-200k", "scikit-learn", SCIKIT_LEARN, 2),
    _seconds("read/10m", 5),
    Target(
        under("read"),
        "time for ten times the rows",
        lambda few, many: _ours("seconds", many) / _ours("seconds", few),
        most=15,
    ),
]


def judge(rows: Sequence[Row], device: str, scale: float) -> list[Row]:
    """Each target that the rows bear on. It is met or missed only at full size on its device."""
    table: dict[str, Rows] = {}
    for row in rows:
        table.setdefault(row["workload"], {})[row["entrant"]] = row
    outcomes = []
    for target in TARGETS:
        names = [target.workloads] if isinstance(target.workloads, str) else list(target.workloads)
        if not table.keys() & names:
            continue
        try:
            figure = float(target.figure(*(table[name] for name in names)))
        except LookupError:
            figure = None
        ours = [table[name]["gpumod"] for name in names if name in table]
        if device == "cpu" and not WORKLOADS[names[0]].on_cpu:
            outcome = "not judged: it is for a GPU"
        elif scale != 1:
            outcome = "not judged: it is for full size"
        elif any(has_failed(row) for row in ours):
            outcome = "missed"
        elif figure is None:
            outcome = "not measured"
        else:
            low = target.least is not None and figure < target.least
            outcome = "missed" if low or figure > (target.most or figure) else "met"
        bounds = {"least": target.least, "most": target.most}
        outcomes.append(
            {"workloads": names, "claim": target.claim, **bounds}
            | {"figure": figure, "outcome": outcome}
        )
    return outcomes


def has_failed(row: Row) -> bool:
    return row["status"] in ("failed", "overlong") or not row.get("accurate", True)
