"""Every workload by name. A name with slashes is also selected by any of its beginnings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from benchmarks.clustering import (
    DIAGNOSING,
    HIERARCHY,
    LOUVAIN_LIKE,
    NETWORKX,
    OURS,
    OURS_BOTH_WAYS,
    OURS_IN_THE_LEAGUE,
    OURS_LOADED,
    OURS_WITHOUT_K,
    SCIKIT_LEARN,
    SOLVERS,
    STOCK,
    SWEEPING,
)
from benchmarks.components import ANALYSES, AT_THE_DEFAULT, documents, images, noise
from benchmarks.features import COMBINING, WithFeatures
from benchmarks.files import COMMANDS, CROWDS, DEFAULT_COMMAND, READERS, WITH_REPORT, EdgeFile
from benchmarks.graphs import (
    GRAPHS,
    LEAGUE,
    MEDIUM,
    SMALL,
    HubOfCliques,
    Lfr,
    Neighbours,
    Planted,
    Public,
    SwissRoll,
)
from benchmarks.kernels import KMEANS_STEPS, PRODUCTS, Blobs, Product
from benchmarks.large import KINDS, Large
from benchmarks.model import Program, Workload
from benchmarks.nightly import RERUNS, Nights
from benchmarks.normalized import CROWDED
from benchmarks.points import ALONE, SEARCHES, Mixture
from benchmarks.tables import TABLE_JOBS, TABLES

M = 10**6

PLANTED = {
    "planted-1m": Planted(M, 10 * M, 16),
    "faint-1m": Planted(M, 6 * M, 32, mixing=0.55),
    "planted-10m": Planted(10 * M, 100 * M, 32),
}
REAL = {name: Public.named(name) for name in ("com-dblp", "web-cnr-2000", "road-fla")}
RACED = PLANTED | REAL
LARGE = {kind: Large(kind, 20 * M) for kind in KINDS}
MIXINGS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55)
SEEDS = range(5)
WIDTHS = (16, 32, 64, 128)

_ROADS_AND_MESHES = ("road-fla", "mesh-mdual", "mesh-wing", "mesh-4elt")
_POINTS = {
    name: Neighbours(GRAPHS.parent / f"points/{name}.npz", metric)
    for name, metric in (("clinc", "cosine"), ("pendigits", "euclidean"))
}

_LIKE_KARATE = Planted(34, 78, 2, mixing=0.1)
_LIKE_CORA = Planted(2708, 5278, 7, mixing=0.2)

_EVERYONE = OURS | STOCK | SCIKIT_LEARN | LOUVAIN_LIKE
_WITHOUT_K = OURS_WITHOUT_K | LOUVAIN_LIKE
_FILES = {name: graph.file for name, graph in REAL.items()}


def _with_tenth(name: str, workload: Workload) -> dict[str, Workload]:
    ours = {"gpumod": workload.programs["gpumod"]}
    tenth = replace(workload, make=workload.make.scaled(0.1), programs=ours)
    return {name: workload, f"{name}/tenth": tenth}


def _large(kind: str) -> dict[str, Workload]:
    """Leiden takes minutes on these, so PLM is the only peer."""
    graph = LARGE[kind]
    programs = OURS_WITHOUT_K | {"plm": LOUVAIN_LIKE["plm"]}
    commands = DEFAULT_COMMAND | (WITH_REPORT if kind == "social" else {})
    return {
        **_with_tenth(f"large/{kind}", Workload(graph, programs)),
        f"command/{kind}": Workload(partial(EdgeFile.make, graph, suffix=".parquet"), commands),
    }


def _public(name: str, programs: dict[str, Program], on_cpu: bool = False) -> Workload:
    graph = Public.named(name)
    return Workload(graph, programs, on_cpu, graph.file)


WORKLOADS = {
    **_with_tenth("planted-1m", Workload(PLANTED["planted-1m"], _EVERYONE)),
    "faint-1m": Workload(PLANTED["faint-1m"], _EVERYONE),
    **_with_tenth("planted-10m", Workload(PLANTED["planted-10m"], _EVERYONE)),
    **{name: _public(name, _EVERYONE) for name in REAL},
    **_with_tenth("no-k/planted-1m", Workload(PLANTED["planted-1m"], _WITHOUT_K)),
    **{
        f"mixing/{mixing}/{seed}": Workload(
            Planted(M, 10 * M, 16, mixing, seed), OURS_BOTH_WAYS | {"plm": LOUVAIN_LIKE["plm"]}
        )
        for mixing in MIXINGS
        for seed in SEEDS
    },
    "sweep/planted-1m": Workload(PLANTED["planted-1m"], SWEEPING),
    **{f"normalized/{name}": _public(name, CROWDED) for name in _ROADS_AND_MESHES},
    **{f"normalized/{name}": Workload(x, CROWDED, file=x.file) for name, x in _POINTS.items()},
    "normalized/swiss-roll": Workload(SwissRoll(M // 10), CROWDED),
    **{
        f"diagnose/{name}": _public(name, DIAGNOSING | {"leiden": LOUVAIN_LIKE["leiden"]})
        for name in LEAGUE
    },
    **{f"league/{name}": _public(name, OURS_IN_THE_LEAGUE | LOUVAIN_LIKE) for name in LEAGUE},
    **{f"medium/{name}": _public(name, OURS_BOTH_WAYS | LOUVAIN_LIKE, True) for name in MEDIUM},
    **{
        f"small/{name}": _public(name, OURS_LOADED | NETWORKX | LOUVAIN_LIKE, on_cpu=True)
        for name in SMALL
    },
    **{name: workload for kind in LARGE for name, workload in _large(kind).items()},
    **_with_tenth("hub-of-cliques", Workload(HubOfCliques(100_000), HIERARCHY)),
    **_with_tenth("many-200k", Workload(Planted(M // 5, 4_800_000, 125, mixing=0.35), _WITHOUT_K)),
    "many-1m": Workload(Planted(M, 24 * M, 125, mixing=0.35), _WITHOUT_K),
    **_with_tenth("lfr-500k", Workload(Lfr(M // 2), _WITHOUT_K, needs="networkit")),
    **_with_tenth("k-1024", Workload(Planted(20_480, 204_800, 1024), OURS | LOUVAIN_LIKE)),
    "planted-1b": Workload(Planted(50 * M, 1100 * M, 16), OURS),
    "planted-200k": Workload(Planted(M // 5, 2 * M, 16), _EVERYONE, on_cpu=True),
    **{
        f"warm/{name}": Workload(partial(Nights.make, RACED[name]), RERUNS, file=_FILES.get(name))
        for name in ("planted-1m", "com-dblp")
    },
    **{
        f"solve/{name}": Workload(graph, SOLVERS, file=_FILES.get(name))
        for name, graph in RACED.items()
    },
    **{
        f"product/{name}/{width}": Workload(
            partial(Product.make, RACED[name], width), PRODUCTS, file=_FILES.get(name)
        )
        for name in ("planted-1m", "web-cnr-2000")
        for width in WIDTHS
    },
    "points/50": Workload(Mixture(M // 5, 50), SEARCHES),
    "points/384": Workload(Mixture(M // 5, 384), SEARCHES),
    **_with_tenth("points/1m", Workload(Mixture(M, 50), ALONE)),
    **_with_tenth(
        "features/1m", Workload(WithFeatures(Planted(M, 5 * M, 32, 0.5), 128), COMBINING)
    ),
    "isotropic-points": Workload(Mixture(M // 10, 50, decay=0), SEARCHES),
    "k-means": Workload(partial(Blobs.make, 10 * M, 31, 32), KMEANS_STEPS),
    "command/planted-1m": Workload(partial(EdgeFile.make, PLANTED["planted-1m"]), COMMANDS),
    "command/tiny": Workload(partial(EdgeFile.make, _LIKE_KARATE), COMMANDS, on_cpu=True),
    "command/first": Workload(partial(EdgeFile.make, Planted(4000, 20_000, 8)), COMMANDS, True),
    "crowded": Workload(partial(EdgeFile.make, _LIKE_CORA), CROWDS, on_cpu=True),
    "read/1m": Workload(partial(EdgeFile.make, Planted(M // 10, M, 16)), READERS, on_cpu=True),
    "read/10m": Workload(partial(EdgeFile.make, PLANTED["planted-1m"]), READERS, on_cpu=True),
    **{
        f"table/{job}/{name}": Workload(table, programs, on_cpu=True)
        for job, programs in TABLE_JOBS.items()
        for name, table in TABLES.items()
    },
    "mca/dense": Workload(partial(images, M, 784), ANALYSES),
    "mca/sparse": Workload(partial(documents, M, 50_000, 100), ANALYSES),
    "mca/flat": Workload(partial(noise, 10_000, 20_000, 0.002), AT_THE_DEFAULT, on_cpu=True),
}

# One of each kind, on generated data.
QUICK = (
    "planted-200k", "solve/planted-1m", "product/planted-1m/16", "k-means",
    "command/tiny", "read/10m", "mca/dense",
)  # fmt: skip
QUICK_SCALE = 0.002


def under(beginning: str) -> list[str]:
    return [name for name in WORKLOADS if f"{name}/".startswith(f"{beginning}/")]


def select(beginnings: Sequence[str]) -> dict[str, Workload]:
    return {name: WORKLOADS[name] for beginning in beginnings for name in under(beginning)}
