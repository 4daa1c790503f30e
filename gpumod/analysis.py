"""Looking at a graph without clustering it: `spectrum` and `diagnose`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend import Array
from gpumod.errors import InputError, check_integer
from gpumod.limits import MAX_CLUSTERS
from gpumod.pipeline import open_run
from gpumod.progress import Listener
from gpumod.result import spread_rows
from gpumod.settings import MAX_K, Settings
from gpumod.spectral.diagnosis import largest_gap
from gpumod.spectral.solve import MAX_PRODUCTS
from gpumod.spectral.verdict import Verdict


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Both ends of a modularity matrix's spectrum, the most extreme first, with ΣW = 1."""

    positive: np.ndarray
    negative: np.ndarray
    positive_residuals: np.ndarray = field(repr=False)
    negative_residuals: np.ndarray = field(repr=False)
    positive_vectors: Array = field(repr=False)  # unit columns, one row a node
    negative_vectors: Array = field(repr=False)
    converged: bool


def spectrum(
    graph: Any,
    count: int = 10,
    *,
    method: str = "normalized",
    solver: str = "auto",
    device: str = "auto",
    seed: int = 0,
    tol: float | None = None,
    dtype: DTypeLike | None = None,
    regularization: float | None = None,
    max_products: int = MAX_PRODUCTS,
    progress: bool | Listener = False,
) -> Spectrum:
    """Up to `count` positive and `count` negative eigenpairs of B_D, or of B if "balanced".

    An eigenvalue within the tolerance of zero is neither. The options are `cluster`'s.
    """
    if check_integer("count", count, 1) > MAX_CLUSTERS:
        raise InputError(f"count={count} is over the limit of {MAX_CLUSTERS:,}: lower it")
    settings = Settings(
        method, solver=solver, device=device, seed=seed, tol=tol, dtype=dtype,
        regularization=regularization, max_products=max_products,
    )  # fmt: skip
    with open_run(graph, settings, progress) as run:
        ends = []
        for structure, sign in (("community", 1), ("anticommunity", -1)):
            pairs = run.solve(min(count, run.matrix.size), structure)
            zero = np.maximum(pairs.residuals, pairs.rounding)
            ends.append((pairs.converged, pairs.leading(int((sign * pairs.values > zero).sum()))))
        (top_converged, top), (bottom_converged, bottom) = ends
        return Spectrum(
            top.values,
            bottom.values,
            top.residuals,
            bottom.residuals,
            spread_rows(run.graph, top.vectors, 0),
            spread_rows(run.graph, bottom.vectors, 0),
            top_converged and bottom_converged,
        )


def diagnose(
    graph: Any,
    *,
    max_k: int = MAX_K,
    device: str = "auto",
    seed: int = 0,
    progress: bool | Listener = False,
) -> Verdict:
    """Whether a graph has communities, anticommunities, both or neither, and how many."""
    with open_run(graph, Settings(device=device, seed=seed, max_k=max_k), progress) as run:
        verdict = run.diagnose()
        with run.phases.phase("gap"):
            gap = largest_gap(run.matrix, verdict, run.rng(1))
        return replace(verdict, largest_gap=gap)
