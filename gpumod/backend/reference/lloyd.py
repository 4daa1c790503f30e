"""Weighted k-means in plain NumPy. The passes over the points are methods of their own."""

from typing import NamedTuple

import numpy as np

from gpumod.backend.contract.lloyd import (
    LEAST_MASS,
    NEGLIGIBLE,
    KMeansSteps,
    LloydFit,
    Points,
    Sample,
)
from gpumod.backend.reference.random import uniform
from gpumod.runtime.threads import slices

_DISTANCES = 1 << 19  # held at once


class Assignment(NamedTuple):
    """One pass over the points, for each of r sets of k centres."""

    labels: np.ndarray  # (r, n)
    sums: np.ndarray  # (r, k, d): Σ w·x̂ over each cluster
    masses: np.ndarray  # (r, k)
    inertia: np.ndarray  # (r,)


def standardised(points: Points, which: int | slice | np.ndarray = slice(None)) -> np.ndarray:
    """x̂ of these points."""
    origin_and_scale = points.frame[:-1].astype(points.rows.dtype)
    return (points.rows[which] - origin_and_scale[:-1]) * origin_and_scale[-1]


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("...j,...j->...", rows, rows)


def _draw(odds: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    ends = np.cumsum(odds)
    marks = (np.arange(len(numbers)) + numbers) / len(numbers) * ends[-1]
    return np.searchsorted(ends[:-1], marks, side="right")


def _restart_empty(
    points: Points, labels: np.ndarray, centres: np.ndarray, empty: np.ndarray
) -> np.ndarray:
    """The new centres of the `empty` clusters."""
    costs = np.empty(len(labels))
    for some in slices(len(labels), max(1, _DISTANCES // centres.shape[1])):
        distances = _squared_lengths(standardised(points, some) - centres[labels[some]])
        costs[some] = points.weights[some] * distances * (distances > NEGLIGIBLE)
    moved = centres[empty]
    for first in range(min(len(empty), len(costs))):
        worst = first + len(empty) * int(costs[first :: len(empty)].argmax())
        if costs[worst] > 0:
            moved[first] = standardised(points, worst)
    return moved


class ReferenceKMeans(KMeansSteps):
    def survey(
        self, rows: np.ndarray, weights: np.ndarray, count: int, seed: int
    ) -> tuple[Points, Sample]:
        (n, d), mass = rows.shape, weights.sum()
        moments, extent = self._moments(rows, weights)
        tiny = float(np.finfo(rows.dtype).tiny)
        scale = max(1 / extent, tiny) if extent > tiny else 1.0
        frame = np.array([*(rows[0] + moments / mass), scale, 0], rows.dtype).astype(float)
        points = Points(rows, weights, frame)
        spreads = self._spreads(points)
        frame[-1] = spreads.sum() / (mass * d)

        drawn: slice | np.ndarray = slice(None)
        if count < n:
            odds = spreads  # in place, as there are n
            odds *= mass / (spreads.sum() or 1.0)
            odds += weights
            drawn = _draw(odds, uniform(count, seed))
            weights = weights[drawn] / np.where(odds[drawn] > 0, odds[drawn], 1)
            weights *= odds.sum() / count
        columns = np.ascontiguousarray(standardised(points, drawn).T)
        return points, Sample(rows[drawn], weights, frame, columns)

    def add_seeds(
        self, sample: Sample, known: LloydFit | None, runs: int, count: int, trials: int, seed: int
    ) -> np.ndarray:
        rows, every_run = sample.columns.T, np.arange(runs)
        numbers = uniform(runs * count * trials, seed).reshape(runs, count, trials)
        nearest = np.full((runs, len(rows)), np.inf, rows.dtype)
        centres = []
        if known is not None:
            nearest[:] = _squared_lengths(rows - known.centres.astype(rows.dtype)[known.labels])
            centres = [np.tile(centre, (runs, 1)) for centre in known.centres]
        for of_round in numbers.swapaxes(0, 1):
            if centres:
                candidates = np.array(list(map(_draw, sample.weights * nearest, of_round)))
            else:
                candidates = np.array([_draw(sample.weights, u[:1]) for u in of_round])
            outcomes, costs = self._try_seeds(sample, nearest, candidates)
            best = every_run, costs.argmin(axis=1)
            nearest = outcomes[best]
            centres.append(rows[candidates[best]])
        return np.stack(centres, axis=1, dtype=float)

    def lloyd(self, points: Points, starts: np.ndarray, tol: float, max_iter: int) -> LloydFit:
        centres, settled = starts, np.zeros(len(starts), bool)
        runs, stopped = np.arange(len(starts)), {}
        earlier = None
        for iteration in range(max_iter + 1):
            rounded = centres.astype(points.rows.dtype)
            labels, sums, masses, inertia = self._assign(points, rounded, earlier)
            empty = masses == 0
            means = sums / (masses + empty)[:, :, None]
            for at in np.flatnonzero(empty.any(axis=1)):
                clusters = np.flatnonzero(empty[at])
                means[at, clusters] = _restart_empty(points, labels[at], rounded[at], clusters)
            for at in np.flatnonzero(settled | (iteration == max_iter)):
                outcome = np.array([inertia[at], iteration])
                stopped[runs[at]] = LloydFit(
                    labels[at], centres[at], means[at], masses[at], outcome
                )
            if settled.all():
                break
            moving, shifts = ~settled, _squared_lengths(means - centres).sum(axis=1)
            runs, centres, earlier = runs[moving], means[moving], labels[moving]
            settled = shifts[moving] <= tol * points.frame[-1]
        return stopped[min(stopped, key=lambda run: (stopped[run].outcome[0], run))]

    def merge_centres(self, centres: np.ndarray, masses: np.ndarray, k: int) -> np.ndarray:
        centres, masses = centres.copy(), masses + LEAST_MASS
        costs = np.array([_squared_lengths(centres - centre) for centre in centres])
        costs /= 1 / masses[:, None] + 1 / masses
        np.fill_diagonal(costs, np.inf)
        kept = np.ones(len(centres), bool)
        for _ in range(len(centres) - k):
            a, b = divmod(int(costs.argmin()), len(costs))
            both = masses[a] + masses[b]
            # Lance and Williams: the costs of the joined pair follow from its members'.
            joined = (masses[a] + masses) * costs[a] + (masses[b] + masses) * costs[b]
            costs[a] = costs[:, a] = (joined - masses * costs[a, b]) / (both + masses)
            costs[b] = costs[:, b] = np.inf
            centres[a] += (centres[b] - centres[a]) * (masses[b] / both)
            masses[a], kept[b] = both, False
        return centres[kept]

    def _moments(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Σ w·(x − the first point), and the largest entry of such a difference."""
        gaps = rows - rows[0].astype(float)
        return np.einsum("i,ij->j", weights, gaps), float(abs(gaps).max())

    def _spreads(self, points: Points) -> np.ndarray:
        """w·‖x̂‖² of each point."""
        return points.weights * _squared_lengths(standardised(points))

    def _try_seeds(
        self, sample: Sample, nearest: np.ndarray, candidates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`nearest` (r, n) were each candidate (r, t) added, as (r, t, n); and its inertia."""
        outcomes = np.zeros((*candidates.shape, nearest.shape[1]), nearest.dtype)
        for column in sample.columns:
            outcomes += (column - column[candidates][:, :, None]) ** 2
        np.minimum(outcomes, nearest[:, None], out=outcomes)
        return outcomes, np.einsum("rtn,n->rt", outcomes, sample.weights)

    def _assign(
        self, points: Points, centres: np.ndarray, earlier: np.ndarray | None
    ) -> Assignment:
        """`earlier` are the labels of the pass before, which can only save time."""
        (runs, k, d), n = centres.shape, len(points.rows)
        labels, inertia = np.empty((runs, n), np.int32), np.zeros(runs)
        totals, flat = np.zeros((d + 1, runs * k)), centres.reshape(runs * k, d)
        for some in slices(n, max(1, _DISTANCES // (runs * max(k, d)))):
            rows, weights = standardised(points, some), points.weights[some]
            distances = _squared_lengths(flat) - 2 * rows @ flat.T  # less ‖x̂‖², which all share
            labels[:, some] = distances.reshape(-1, runs, k).argmin(axis=2).T
            clusters = labels[:, some] + k * np.arange(runs)[:, None]
            inertia += np.einsum("rn,n->r", _squared_lengths(rows - flat[clusters]), weights)
            for total, terms in zip(totals, [*(weights * rows.T), weights], strict=True):
                total += np.bincount(clusters.ravel(), np.tile(terms, runs), runs * k)
        sums, masses = totals[:d].T.reshape(runs, k, d), totals[d].reshape(runs, k)
        return Assignment(labels, sums, masses, inertia)
