"""Every workload by name. A name with slashes is also selected by any of its beginnings."""

from collections.abc import Sequence
from functools import partial

from benchmarks.clustering import LOUVAIN_LIKE, OURS, OURS_WITHOUT_K, SCIKIT_LEARN, SOLVERS, STOCK
from benchmarks.components import ANALYSES, documents, images
from benchmarks.files import COMMANDS, READERS, EdgeFile
from benchmarks.graphs import GRAPHS, Planted, Public
from benchmarks.kernels import KMEANS_STEPS, PRODUCTS, Blobs, Product
from benchmarks.model import Workload

M = 10**6

PLANTED = {
    "planted-1m": Planted(M, 10 * M, 16),
    "faint-1m": Planted(M, 6 * M, 32, mixing=0.55),
    "planted-10m": Planted(10 * M, 100 * M, 32),
}
REAL = {
    name: Public(GRAPHS / f"{name}.edges.tsv.gz")
    for name in ("com-dblp", "web-cnr-2000", "road-fla")
}
RACED = PLANTED | REAL
WIDTHS = (16, 32, 64, 128)

_EVERYONE = OURS | STOCK | SCIKIT_LEARN | LOUVAIN_LIKE
_FILES = {name: graph.file for name, graph in REAL.items()}

WORKLOADS = {
    **{name: Workload(graph, _EVERYONE, file=_FILES.get(name)) for name, graph in RACED.items()},
    "planted-10m/tenth": Workload(Planted(M, 10 * M, 32), OURS),
    "many-1m": Workload(Planted(M, 24 * M, 125, mixing=0.35), OURS_WITHOUT_K | LOUVAIN_LIKE),
    "planted-1b": Workload(Planted(50 * M, 1100 * M, 16), OURS),
    "planted-200k": Workload(Planted(M // 5, 2 * M, 16), _EVERYONE, on_cpu=True),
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
    "k-means": Workload(partial(Blobs.make, 10 * M, 31, 32), KMEANS_STEPS),
    "command": Workload(partial(EdgeFile.make, PLANTED["planted-1m"]), COMMANDS),
    "read/1m": Workload(partial(EdgeFile.make, Planted(M // 10, M, 16)), READERS, on_cpu=True),
    "read/10m": Workload(partial(EdgeFile.make, PLANTED["planted-1m"]), READERS, on_cpu=True),
    "mca/dense": Workload(partial(images, M, 784), ANALYSES),
    "mca/sparse": Workload(partial(documents, M, 50_000, 100), ANALYSES),
}

# One of each kind, on generated data.
QUICK = (
    "planted-200k", "solve/planted-1m", "product/planted-1m/16", "k-means",
    "command", "read/10m", "mca/dense",
)  # fmt: skip
QUICK_SCALE = 0.002


def under(beginning: str) -> list[str]:
    return [name for name in WORKLOADS if f"{name}/".startswith(f"{beginning}/")]


def select(beginnings: Sequence[str]) -> dict[str, Workload]:
    return {name: WORKLOADS[name] for beginning in beginnings for name in under(beginning)}
