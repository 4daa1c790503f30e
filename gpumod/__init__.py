"""Find the clusters of large sparse graphs, on a GPU or a CPU."""

from importlib import import_module
from typing import Any

from gpumod.runtime import startup as _startup  # noqa: F401 (it acts when loaded, so it is first)

# isort: split
from gpumod import datasets, mca, tl
from gpumod.api import cluster, diagnose, score, spectrum, sweep
from gpumod.errors import ConvergenceWarning, InputError, InsufficientMemory
from gpumod.features import with_features
from gpumod.graph import Graph
from gpumod.io import as_graph, read_graph
from gpumod.linear_operator import ModularityOperator
from gpumod.nested import nest
from gpumod.partition.kmeans import KMeans, weighted_kmeans
from gpumod.partition.scores import Scores
from gpumod.points import neighbors
from gpumod.results.adoption import from_labels
from gpumod.results.hierarchy import Hierarchy
from gpumod.results.nested import CommunityTree
from gpumod.results.result import Result
from gpumod.results.spectrum import Spectrum
from gpumod.results.stability import Stability
from gpumod.results.turnover import Turnover
from gpumod.verdict import Verdict

__all__ = [
    "CommunityTree",
    "ConvergenceWarning",
    "Graph",
    "Hierarchy",
    "InputError",
    "InsufficientMemory",
    "KMeans",
    "ModularityOperator",
    "Result",
    "Scores",
    "Spectrum",
    "Stability",
    "Turnover",
    "Verdict",
    "as_graph",
    "cluster",
    "datasets",
    "diagnose",
    "from_labels",
    "mca",
    "neighbors",
    "nest",
    "read_graph",
    "score",
    "spectrum",
    "sweep",
    "tl",
    "weighted_kmeans",
    "with_features",
]

# The estimators need scikit-learn, so they load on first use and are not in `__all__`.
_LAZY = {
    "MCA": "gpumod.mca.transformer",
    "SpectralModularity": "gpumod.estimators",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
