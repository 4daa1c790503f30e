"""What the plots and the page show, reduced on the graph's device to small arrays on the host."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.errors import ConvergenceWarning
from gpumod.pipeline.diagnosis import find_verdict
from gpumod.pipeline.run import open_run
from gpumod.progress import Listener
from gpumod.result import Result
from gpumod.settings import Settings
from gpumod.spectral.verdict import Verdict

# More cells a side than this would each be smaller than a pixel.
MOST_CELLS = 256

# More points than this only cover each other. A small cluster still gets enough to be seen.
MOST_POINTS = 5000
_LEAST_POINTS = 40

_BATCH = 1 << 26  # entries summed at once, which bounds the memory on a billion-edge graph

# Keeps the fit of a view defined when the embedding has lost rank, as a share of its variance.
_RIDGE = 1e-4


def verdict_of(result: Result, progress: bool | Listener = False) -> Verdict:
    """The result's verdict or, if k was given, the one that the graph would have had without."""
    if result.verdict:
        return result.verdict
    settings = Settings(**{name: result.settings[name] for name in ("device", "seed", "max_k")})
    with open_run(result.graph, settings, progress) as run:
        return find_verdict(run).verdict


def density(result: Result) -> tuple[np.ndarray, int]:
    """The weight between clusters over what their volumes predict, e_ab·S/(vol_a·vol_b).

    Also returns how many consecutive clusters share a cell: 1 unless k is over `MOST_CELLS`.
    """
    matrix, backend = result.graph.adjacency, result.graph.backend
    pooled = -(-result.k // MOST_CELLS)
    side = -(-result.k // pooled)
    between = np.zeros(side * side)
    with backend.active():
        cells, rows = backend.asarray(result.labels, np.int32) // pooled, matrix.rows()
        for start in range(0, matrix.entries, _BATCH):
            part = slice(start, start + _BATCH)
            pairs = cells[rows[part]] * side + cells[matrix.indices[part]]
            values = backend.xp.ones(len(pairs)) if matrix.weights is None else matrix.weights[part]
            between += backend.to_host(backend.group_sums(pairs, values, side * side))
    shares = between.reshape(side, side) / between.sum()
    return shares / np.outer(shares.sum(axis=1), shares.sum(axis=0)), pooled


def best_connected(result: Result, count: int) -> list[list[Any]]:
    """The ids of each cluster's `count` nodes of highest degree, the highest first."""
    graph, labels = result.graph, CPU.asarray(result.labels)
    with graph.backend.active():
        degrees = CPU.asarray(graph.adjacency.degrees)
    order = np.lexsort((-degrees, labels))[(labels < 0).sum() :]
    nodes = CPU.asarray(graph.nodes)
    return [nodes[part[:count]].tolist() for part in np.split(order, result.sizes.cumsum()[:-1])]


@dataclass(frozen=True, eq=False)
class View:
    """A sample of the embedding in at most two dimensions."""

    points: np.ndarray
    labels: np.ndarray
    projected: bool  # False if the columns are the embedding's first ones, as they stand


def view_embedding(result: Result, featured: int) -> View:
    """The embedding as it is drawn. The `featured` largest clusters are sure to be seen."""
    labels = CPU.asarray(result.labels)
    labels = labels[labels >= 0]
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


def _unscaled_column(result: Result) -> Array:
    """A one-column embedding as it was before `regularized` scaled its rows, and left only ±1."""
    if result.settings["method"] != "regularized":
        return result.points
    settings = Settings.of(**{name: x for name, x in result.settings.items() if name != "k"})
    quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)  # said already
    with quiet, open_run(result.graph, settings) as run:
        return run.solve(1, result.structure).vectors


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
