"""The targets, each one figure against one bound."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean, median

from benchmarks.clustering import LOUVAIN_LIKE, SCIKIT_LEARN, STOCK
from benchmarks.graphs import LARGEST, LEAGUE, LEAST_Q, LEIDEN_Q, SMALLEST_IN_THE_LEAGUE
from benchmarks.model import Row
from benchmarks.normalized import CROWDED_PEERS
from benchmarks.tables import TABLES
from benchmarks.workloads import LARGE, REAL, under

Rows = dict[str, Row]  # one workload's, by program

# Some peers take one core whatever there is, so a ratio means little without this.
CPU_CORES = 2

# A partition is as good as a peer's if its NMI is no lower, or its Q is within this.
_CLOSE_Q = 0.003

# Two equal times can differ by this factor from run to run.
_NOISE = 1.1

_TITLES = {
    "leiden": "Leiden",
    "plm": "PLM",
    "raft": "RAFT",
    "networkx": "NetworkX's Louvain",
    "gpumod-1-core": "on one core",
}
# A third of what release 0.3.0 took, at its rate of 25 s for 40M rows of Parquet.
_SECONDS_TO_READ = {name: table.edges / 40e6 * 25 / 3 for name, table in TABLES.items()}

_DESCENT = ["pynndescent"]


@dataclass(frozen=True)
class Target:
    workloads: Sequence[str]  # `figure` and `provided` take the rows of each
    claim: str
    figure: Callable[..., float]  # raises LookupError if a row that it needs was not measured
    least: float | None = None
    most: float | None = None
    peers: Collection[str] = ()
    provided: Callable[..., bool] = lambda *rows: True  # the quality at which the figure counts
    aim: bool = False  # to fall short of an aim is no failure


def _ours(field: str, rows: Rows) -> float:
    return rows["gpumod"][field]


def _quickest(peers: Collection[str], rows: Rows) -> Row:
    """The quickest of these peers that reached the tolerance, or else one that ran out of time.

    There is none if any was left out or failed, since that one might have been the quickest. One
    that ended short of the tolerance may have computed nonsense, so its time says nothing.
    """
    rows = [rows[peer] for peer in peers]
    if not all(row["status"] in ("ok", "overlong") and _spent(row) for row in rows):
        raise LookupError
    finished = [row for row in rows if row.get("accurate") and "over_seconds" not in row]
    return sorted(finished or [row for row in rows if "over_seconds" in row], key=_spent)[0]


def _spent(row: Row) -> float:
    return row.get("over_seconds") or row["seconds"]


def _speedup(
    peers: Collection[str], *each: Rows, combine: Callable[..., float] = min, ours: str = "gpumod"
) -> float:
    return combine([_spent(_quickest(peers, rows)) / rows[ours]["seconds"] for rows in each])


def _nmi_lead(peers: Collection[str], rows: Rows) -> float:
    return _ours("nmi", rows) - _quickest(peers, rows)["nmi"]


def _as_good(peer: str, rows: Rows) -> bool:
    close = _ours("q", rows) >= _quickest([peer], rows)["q"] - _CLOSE_Q
    return close or ("nmi" in rows["gpumod"] and _nmi_lead([peer], rows) >= 0)


def _held(rows: Rows) -> float:
    return _ours("input_bytes", rows) + _ours("peak_bytes", rows)


def _faster(names: Sequence[str], title: str, peers: Collection[str], times: float) -> Target:
    return Target(names, f"times faster than {title}", partial(_speedup, peers), times, peers=peers)


def _on_average(names: Sequence[str], peer: str, times: float, ours: str = "gpumod") -> Target:
    claim = f"times faster than {_TITLES[peer]}, geometric mean"
    claim += "" if ours == "gpumod" else f", as {ours}"
    figure = partial(_speedup, [peer], combine=geometric_mean, ours=ours)
    return Target(names, claim, figure, times, peers=[peer])


def _nmi_above(name: str, title: str, peers: Collection[str]) -> Target:
    return Target([name], f"NMI above that of {title}", partial(_nmi_lead, peers), 0, peers=peers)


def _race(name: str, title: str, peers: Collection[str], times: float) -> list[Target]:
    return [_faster([name], title, peers, times), _nmi_above(name, title, peers)]


def _beside(name: str, peer: str, times: float, least_q: float | None = None) -> Target:
    """A speed at the peer's quality; or at a stated Q, where we are held to a k and it is not."""
    target = _faster([name], _TITLES[peer], [peer], times)
    if least_q is None:
        claim, provided = "at its quality", partial(_as_good, peer)
    else:
        claim, provided = f"at Q ≥ {least_q}", lambda rows: _ours("q", rows) >= least_q
    return replace(target, claim=f"{target.claim}, {claim}", provided=provided)


def _aim(target: Target) -> Target:
    return replace(target, aim=True)


def _with_aim(target: Callable[[float], Target], least: float, aim: float) -> list[Target]:
    return [target(least), _aim(target(aim))]


def _seconds(name: str, most: float) -> Target:
    return Target([name], "seconds", partial(_ours, "seconds"), most=most)


def _peak_an_edge(name: str, most: float, claim: str = "bytes an edge at the peak") -> Target:
    return Target([name], claim, lambda x: _ours("peak_bytes", x) / _ours("edges", x), most=most)


def _at_least(name: str, field: str, least: float) -> Target:
    return Target([name], field.upper(), partial(_ours, field), least=least)


def _over_tenth(name: str, what: str, figure: Callable[[Rows], float], most: float) -> Target:
    names = [name, f"{name}/tenth"]
    return Target(names, f"{what} over a tenth's", lambda a, b: figure(a) / figure(b), most=most)


def _scaling(name: str) -> list[Target]:
    return [
        _over_tenth(name, "time", partial(_ours, "seconds"), 15),
        _over_tenth(name, "memory", _held, 11),
    ]


def _analysis(name: str) -> list[Target]:
    return [
        _faster([name], "PCA and TruncatedSVD", ["pca", "truncated-svd"], 20),
        Target(
            [name], "memory over the data's", lambda x: _held(x) / _ours("input_bytes", x), most=2
        ),
    ]


def _ami_lead(rows: Rows) -> float:
    """To the three places that are published."""
    return round(_ours("ami", rows), 3) - round(_quickest(_DESCENT, rows)["ami"], 3)


def _beyond_the_graph(rows: Rows) -> float:
    return (_ours("peak_bytes", rows) - _ours("graph_bytes", rows)) / _ours("input_bytes", rows)


def _beside_descent(name: str, times: float) -> Target:
    return _faster([name], "PyNNDescent and Leiden", _DESCENT, times)


def _cold(rows: Rows) -> float:
    return _quickest(["gpumod-cold"], rows)["seconds"]


def _outside_steps(name: str) -> Target:
    return Target(
        [name], "seconds outside a GPU's steps", partial(_ours, "outside_steps"), most=0.03
    )


def _over_mixings(ours: str, times: float) -> list[Target]:
    """On planted-1m, over every mixing and seed."""
    names = under("mixing")
    speed = partial(_speedup, ["plm"], combine=median, ours=ours)

    def wrong(*each: Rows) -> float:
        return sum(rows[ours]["k"] != 16 or rows[ours]["nmi"] < rows["plm"]["nmi"] for rows in each)

    def slowest(*each: Rows) -> float:
        seconds = [rows[ours]["seconds"] for rows in each]
        return max(seconds) / median(seconds)

    return [
        Target(names, f"times faster than PLM, median, as {ours}", speed, times, peers=["plm"]),
        Target(names, f"the slowest run over the median, as {ours}", slowest, most=2),
        Target(names, f"runs without 16 clusters or PLM's NMI, as {ours}", wrong, most=0),
    ]


def _beside_the_best_solver(combine: Callable[..., float], title: str) -> Target:
    claim = f"times faster than the best other solver, {title}"
    figure = partial(_speedup, CROWDED_PEERS, combine=combine)
    return Target(under("normalized"), claim, figure, 2, peers=CROWDED_PEERS)


_LARGEST = [f"league/{name}" for name in LARGEST]
_OVER_140K = [f"league/{name}" for name in LEAGUE if name not in SMALLEST_IN_THE_LEAGUE]
_SCALED = ("planted-1m", "no-k/planted-1m", "many-200k", "lfr-500k", "k-1024")

# On an H100 or H200. They are estimates from memory traffic.
GPU_TARGETS = [
    *_race("planted-1m", "the stock pipeline", STOCK, 5),
    _seconds("planted-1m", 0.025),
    *_race("planted-10m", "the stock pipeline", STOCK, 5),
    _seconds("planted-10m", 0.5),
    _over_tenth("planted-10m", "memory", _held, 11),
    *(_seconds(name, 0.25) for name in REAL),
    *(_at_least(name, "q", LEAST_Q[name]) for name in REAL),
    *(_seconds(f"league/{name}", 0.1) for name in REAL),
    *(_at_least(f"league/{name}", "q", LEIDEN_Q[name] - _CLOSE_Q) for name in REAL),
    _seconds("many-1m", 1.5),
    Target(["many-1m"], "k found", partial(_ours, "k"), least=125, most=125),
    _at_least("many-1m", "nmi", 0.98),
    _seconds("planted-1b", 8),
    _at_least("planted-1b", "nmi", 0.98),
    _faster(under("solve"), "RAFT, at worst", ["raft"], 1),
    _on_average(under("solve"), "raft", 2),
    _faster(under("product"), "csr @ X, at worst", ["stock"], 3),
    Target(["k-means"], "time over the floor", partial(_ours, "over_floor"), most=3),
    _faster(["k-means"], "flash-kmeans", ["flash-kmeans"], 1),
    _seconds("command/planted-1m", 4),
    _seconds("points/1m", 10),
    _aim(_seconds("points/1m", 3)),
    *_analysis("mca/dense"),
    *_analysis("mca/sparse"),
]

CPU_TARGETS = [
    _beside("planted-1m", "plm", 3),
    _aim(_beside("planted-1m", "plm", 4)),
    *_over_mixings("gpumod-k-16", 4),
    *_over_mixings("gpumod", 2.5),
    Target(
        ["sweep/planted-1m"],
        "a sweep of three k, in runs with k given",
        partial(_speedup, ["gpumod-sweep"]),
        most=4,
    ),
    _beside_the_best_solver(geometric_mean, "geometric mean"),
    _beside_the_best_solver(min, "at worst"),
    _on_average(under("diagnose"), "leiden", 1),
    _faster(under("diagnose"), "Leiden, at worst", ["leiden"], 1 / 3),
    _aim(_nmi_above("planted-1m", "PLM", ["plm"])),
    *(_beside(name, "leiden", 1, LEAST_Q[name]) for name in REAL),
    _on_average(under("league"), "plm", 2),
    *_with_aim(partial(_on_average, _LARGEST, "plm"), 3, 5),
    _faster(under("league"), "Leiden, at worst", ["leiden"], 0.5),
    _faster(_OVER_140K, "Leiden, at worst over 140,000 edges", ["leiden"], 1),
    *_with_aim(partial(_on_average, under("league"), "plm", ours="gpumod-k-16"), 1.4, 2),
    *_with_aim(partial(_on_average, under("league"), "gpumod-1-core"), 1.6, 1.8),
    *(_beside(f"league/{name}", "plm", 1.5) for name in REAL),
    *(_outside_steps(f"league/{name}") for name in ("com-dblp", "road-fla")),
    _on_average(under("medium"), "leiden", 1),
    *_with_aim(partial(_on_average, under("medium"), "leiden", ours="gpumod-k-16"), 0.4, 1),
    *_with_aim(partial(_on_average, under("small"), "networkx"), 2, 5),
    _faster(["large/r-mat"], "PLM", ["plm"], 0.5),
    _beside("large/users-by-items", "plm", 5),
    *(_over_tenth(f"large/{kind}", "time", partial(_ours, "seconds"), 15) for kind in LARGE),
    *(_peak_an_edge(f"command/{kind}", 60) for kind in LARGE),
    Target(
        ["command/social"],
        "time with a report over that without",
        partial(_speedup, ["gpumod-report"]),
        most=2,
    ),
    _over_tenth("hub-of-cliques", "time", partial(_ours, "seconds"), 15),
    *_with_aim(partial(_beside, "no-k/planted-1m", "plm"), 2, 4),
    _beside("many-200k", "leiden", 2),
    _aim(_beside("many-200k", "plm", 1)),
    _beside("lfr-500k", "leiden", 1),
    _aim(_beside("lfr-500k", "leiden", 2)),
    _at_least("lfr-500k", "nmi", 0.99),
    Target(["lfr-500k"], "bytes an edge", lambda x: _held(x) / _ours("edges", x), most=150),
    _beside("k-1024", "leiden", 0.2),
    _aim(_beside("k-1024", "leiden", 1)),
    *(target for name in _SCALED for target in _scaling(name)),
    *_race("planted-200k", "scikit-learn", SCIKIT_LEARN, 2),
    *(_faster([name], "a cold start", ["gpumod-cold"], 0.5) for name in under("warm")),
    Target(["warm/com-dblp"], "share of ids changed", partial(_ours, "ids_changed"), most=0.01),
    *(
        Target([name], "seconds with cold caches", _cold, most=3)
        for name in ("command/tiny", "command/first")
    ),
    Target(
        ["command/planted-1m"],
        "seconds more with cold caches",
        lambda rows: _cold(rows) - _ours("seconds", rows),
        most=20,
    ),
    Target(
        ["crowded"],
        "time over that with one BLAS thread",
        lambda rows: 1 / _speedup(["gpumod-1-thread"], rows),
        most=_NOISE,
    ),
    _faster(["mca/flat"], "ARPACK", ["arpack"], 0.7),
    _aim(_faster(["mca/flat"], "ARPACK", ["arpack"], 1)),
    _beside_descent("points/50", 2),
    _aim(_beside_descent("points/50", 4)),
    Target(["points/50"], "AMI above that of PyNNDescent and Leiden", _ami_lead, 0, peers=_DESCENT),
    _aim(_beside_descent("points/384", 2)),
    *(
        Target([name], "recall", partial(_ours, "recall"), least=0.95)
        for name in ("points/50", "points/384", "points/1m", "isotropic-points")
    ),
    _over_tenth("points/1m", "time", partial(_ours, "seconds"), 20),
    Target(["points/1m"], "memory beyond the graph over the data's", _beyond_the_graph, most=4),
    _seconds("features/1m", 60),
    *_scaling("features/1m"),
    _seconds("read/10m", 5),
    Target(
        under("read"),
        "time for ten times the rows",
        lambda few, many: _ours("seconds", many) / _ours("seconds", few),
        most=15,
    ),
    *(_peak_an_edge(name, 50) for name in under("table/read")),
    *(_aim(_peak_an_edge(name, 30, "bytes an edge, the aim")) for name in under("table/read")),
    *(_peak_an_edge(name, 80) for name in under("table/command")),
    _peak_an_edge("table/command/100m/parquet", 60, "bytes an edge, from Parquet"),
    _seconds("table/command/100m/parquet", 90),
    *(_seconds(name, _SECONDS_TO_READ[name.split("/", 2)[2]]) for name in under("table/read")),
]


def cpu_peers() -> dict[str, set[str]]:
    """Each workload with a CPU target, and the peers that its targets name, with Leiden and PLM."""
    peers: dict[str, set[str]] = {}
    for target in CPU_TARGETS:
        for name in target.workloads:
            peers.setdefault(name, set(LOUVAIN_LIKE)).update(target.peers)
    return peers
