"""`cluster` and `sweep`."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import DTypeLike

from gpumod.errors import InputError
from gpumod.pipeline import open_run
from gpumod.progress import Listener
from gpumod.result import Result
from gpumod.settings import MAX_K, Settings
from gpumod.spectral.solve import MAX_PRODUCTS


def cluster(
    graph: Any,
    k: int | None = None,
    *,
    method: str = "regularized",
    structure: str = "auto",
    refine: bool | None = None,
    solver: str = "auto",
    device: str = "auto",
    seed: int = 0,
    tol: float | None = None,
    dtype: DTypeLike | None = None,
    dimensions: int | None = None,
    regularization: float | None = None,
    max_k: int = MAX_K,
    max_products: int = MAX_PRODUCTS,
    progress: bool | Listener = False,
) -> Result:
    """Cluster a graph by penalized modularity.

    Args:
        graph: A path, a sparse or dense matrix, a NetworkX or igraph graph, an edge table or a
            `Graph`. It is never changed.
        k: The number of clusters. Left out, the spectrum decides it and the kind of structure.
        method: "regularized", or Bolla's "normalized" (Q_N) or "balanced" (Q_B).
        structure: "community", "anticommunity", or "blocks" for both ends of the spectrum.
            With k given, "auto" looks for communities.
        refine: Whether to improve on k-means by moves. By default only "regularized" does.
        solver: "auto", "chebyshev", "lobpcg", "lanczos" or "dense".
        device: "auto", "cpu", "cuda" or "cuda:N". Only "auto" ever falls back to the CPU.
        seed: The same seed gives the same labels on the same device.
        tol: The largest ‖Mu − βu‖/‖M‖ accepted: 1e-4, or 1e-8 on a small graph.
        dtype: The solver's precision: float32, or float64 where `tol` needs it.
        dimensions: The paper's d, the number of eigenvectors embedded: k − 1 or fewer.
        regularization: The share of the mean degree that "regularized" adds to each degree.
        max_k: The most clusters returned when k is left out.
        max_products: The block products after which the solver gives up.
        progress: True to show phases on standard error, or a function of (phase, detail).

    Raises:
        InputError: The graph or a setting cannot be used.
        InsufficientMemory: The job does not fit the device.
    """
    settings = Settings(
        method, structure, refine, solver, device, seed, tol, dtype,
        dimensions, regularization, max_k, max_products,
    )  # fmt: skip
    with open_run(graph, settings, progress) as run:
        if k is None:
            verdict = run.diagnose()
            k, structure = verdict.k, verdict.structure
        else:
            verdict, k = None, _checked(settings, [k], run.matrix.size)[0]
            structure = _sought(structure)
        pairs = run.solve(k - 1, structure)
        return run.partition(pairs, k, structure, verdict)


def sweep(
    graph: Any, ks: Iterable[int], *, progress: bool | Listener = False, **options: Any
) -> list[Result]:
    """Cluster at each k from one eigensolve. The options are `cluster`'s.

    Fix `dimensions` to compare the results' `k_variance`, as the paper does.
    """
    settings = Settings(**options)
    if not isinstance(ks, Iterable) or not (ks := list(ks)):
        raise InputError("give a list of one or more k, such as [4, 8, 16]")
    with open_run(graph, settings, progress) as run:
        ks, structure = _checked(settings, ks, run.matrix.size), _sought(settings.structure)
        pairs = run.solve(max(ks) - 1, structure)
        shared, results = run.phases.timings, []
        for k in ks:
            run.phases.timings = dict(shared)
            results.append(run.partition(pairs.leading(k - 1), k, structure, None))
        return results


def _sought(structure: str) -> str:
    return "community" if structure == "auto" else structure


def _checked(settings: Settings, ks: list[int], nodes: int) -> list[int]:
    ks = [settings.check_k(k, nodes) for k in ks]
    if (settings.dimensions or 0) >= max(ks):
        raise InputError(f"dimensions={settings.dimensions} must be less than k={max(ks)}")
    return ks
