"""What the plots and the page show, reduced on the graph's device to small arrays on the host."""

import warnings
from dataclasses import dataclass

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.backend.contract.moves import INNER
from gpumod.backend.memory import frees_on_shortage
from gpumod.errors import ConvergenceWarning
from gpumod.partition.levels import contracted
from gpumod.pipeline.eigen import Need, eigenpairs, embedded
from gpumod.pipeline.problem import Weights
from gpumod.pipeline.run import open_run
from gpumod.results.result import Result
from gpumod.runtime.progress import Listener
from gpumod.settings import Settings
from gpumod.verdict import Verdict

# With more cells a side than this, the diagonal is too thin to read.
MOST_CELLS = 100

# A label that is less sure than this counts as doubtful.
DOUBTFUL = 0.9

# More points than this only cover each other. A small cluster still gets enough to be seen.
MOST_POINTS = 5000
_LEAST_POINTS = 40

# Keeps the fit of a view defined when the embedding has lost rank, as a share of its variance.
_RIDGE = 1e-4


@frees_on_shortage
def verdict_of(result: Result, progress: bool | Listener = False) -> Verdict:
    """The result's verdict or, if k was given, the one that the graph would have had without."""
    if result.verdict:
        return result.verdict
    settings = Settings(**{name: result.settings[name] for name in ("device", "seed", "max_k")})
    with open_run(result.graph, settings, progress) as run:
        return run.diagnose().verdict


def main_clusters(result: Result) -> np.ndarray:
    """The ranks of the clusters that are not just small components; all, if that leaves one."""
    ranks = np.arange(result.k)
    if result.k - result.small_components < 2:
        return ranks
    whole = ranks[result.conductances < 1e-12]
    return np.delete(ranks, whole[len(whole) - result.small_components :])


def density(result: Result, ranks: np.ndarray) -> np.ndarray:
    """The weight between these clusters over what their volumes predict, e_ab·S/(vol_a·vol_b)."""
    shares = shares_between(result, ranks)
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=1))
    return shares[:, :-1] / np.where(expected > 0, expected, 1)  # an equal part may have no edge


@frees_on_shortage
def shares_between(result: Result, ranks: np.ndarray) -> np.ndarray:
    """e_ab/S among these clusters, with one more column for all the others."""
    side = len(ranks) + 1
    places = np.full(result.k, len(ranks))  # the last row and column take all the others
    places[ranks] = np.arange(len(ranks))
    cells = places[result.ranks[CPU.asarray(result.graph.adjacency.counts) > 0]]
    with open_run(result.graph, Settings(device=result.settings["device"])) as run:
        level = contracted(run.level(Weights.GIVEN), cells, side)[0].to(CPU)
    used = np.flatnonzero(np.bincount(cells))
    between = np.zeros((side, side))
    between[used, used] = level.totals[:, INNER]
    between[used[level.links.rows()], used[level.links.indices]] = level.links.values()
    return between[:-1] / between.sum()


def doubtful_counts(result: Result) -> np.ndarray:
    """How many members of each cluster are doubtful."""
    doubtful = (result.ranks >= 0) & (CPU.asarray(result.confidence) < DOUBTFUL)
    return np.bincount(result.ranks[doubtful], minlength=result.k)


@dataclass(frozen=True, eq=False)
class View:
    """A sample of the embedding in at most two dimensions."""

    points: np.ndarray
    ranks: np.ndarray  # of each point's cluster
    projected: bool  # False if the columns are the embedding's first ones, as they stand


def view_embedding(result: Result, featured: int) -> View:
    """A whole graph's embedding, as drawn. The `featured` largest clusters are sure to be seen."""
    labels = result.ranks[result.ranks >= 0]
    chance = np.full(result.k, MOST_POINTS / len(labels))
    chance[:featured] = np.maximum(chance[:featured], _LEAST_POINTS / result.sizes[:featured])
    random = np.random.default_rng(0)
    chosen = random.permutation(np.flatnonzero(random.random(len(labels)) < chance[labels]))

    backend, embedding = result.graph.backend, result.points
    if embedding.shape[1] == 1:
        embedding = _unscaled_column(result)
    with backend.active():
        points = CPU.asarray(embedding[backend.asarray(chosen)], np.float64)
    labels = labels[chosen]
    if min(points.shape[1], result.k) <= 2:
        return View(points[:, :2], labels, False)
    return View(_around_a_circle(points, labels, min(featured, result.k)), labels, True)


@frees_on_shortage
def _unscaled_column(result: Result) -> Array:
    """G^-½·u, the paper's coordinate. `regularized` scales its rows, which leaves only ±1."""
    if result.settings["method"] != "regularized":
        return result.points
    settings = Settings.of(**{name: x for name, x in result.settings.items() if name != "k"})
    quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)  # said already
    with quiet, open_run(result.graph, settings) as run:
        pairs = eigenpairs(run, 1, result.structure, Need.START)
        _, weights = embedded(run, pairs, result.structure)
        return pairs.vectors / weights[:, None] ** 0.5


def _around_a_circle(points: np.ndarray, labels: np.ndarray, featured: int) -> np.ndarray:
    """The linear view that best sends each featured cluster to its own place on a circle.

    k clusters sit near the corners of a simplex, so any two eigenvectors pile most of them up.
    This least-squares fit shows them all, and leaves in the middle what it cannot tell apart.
    """
    angles = 2 * np.pi * labels / featured
    places = np.column_stack([np.sin(angles), np.cos(angles)]) * (labels < featured)[:, None]
    points = points - points.mean(axis=0)
    gram = points.T @ points
    gram += np.eye(len(gram)) * (_RIDGE * np.trace(gram) / len(gram) or 1.0)
    return points @ np.linalg.solve(gram, points.T @ places) + places.mean(axis=0)
