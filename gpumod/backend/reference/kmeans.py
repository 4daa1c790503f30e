"""The twins of the k-means kernels. Distances go through BLAS as ‖x‖² − 2x·c + ‖c‖²."""

import numpy as np
from scipy import sparse

from gpumod.backend.contract.kmeans import Assignment, KMeansSteps
from gpumod.threads import slices

_TILE = 1 << 19  # distances held at once


def try_seeds(
    points: np.ndarray, weights: np.ndarray, nearest: np.ndarray, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    norms = np.einsum("ij,ij->i", points, points)
    trial = (-2 * points[candidates.ravel()] @ points.T).reshape(*candidates.shape, -1)
    trial += norms
    trial += norms[candidates][:, :, None]
    np.clip(trial, 0, nearest[:, None, :], out=trial)
    best = np.einsum("rtn,n->rt", trial, weights).argmin(axis=1)
    runs = np.arange(len(candidates))
    return candidates[runs, best], trial[runs, best]


def assign(points: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> Assignment:
    runs, k, width = centres.shape
    flat = centres.reshape(runs * k, width)
    doubled, norms = -2 * flat.T, np.einsum("ij,ij->i", flat, flat)
    labels = np.empty((runs, len(points)), np.int32)
    sums, masses, inertia = np.zeros((runs * k, width)), np.zeros(runs * k), np.zeros(runs)
    for rows in slices(len(points), max(256, _TILE // (runs * k))):
        tile, weight = points[rows], weights[rows]
        distances = tile @ doubled
        distances += norms
        nearest = distances.reshape(-1, runs, k).argmin(axis=2)
        labels[:, rows] = nearest.T
        nearest += k * np.arange(runs)
        gaps = flat[nearest] - tile[:, None, :]
        inertia += np.einsum("nr,n->r", np.einsum("nrd,nrd->nr", gaps, gaps), weight)
        members = (np.repeat(weight, runs), nearest.ravel(), runs * np.arange(len(tile) + 1))
        sums += sparse.csc_array(members, shape=(runs * k, len(tile))) @ tile
        masses += np.bincount(members[1], members[0], runs * k)
    return Assignment(labels, sums.reshape(centres.shape), masses.reshape(runs, k), inertia)


class ReferenceKMeans(KMeansSteps):
    try_seeds = staticmethod(try_seeds)
    assign = staticmethod(assign)
