"""The public calls on a graph: their arguments, and which pipeline each one takes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.memory import frees_on_shortage
from gpumod.backend.randomness import Step
from gpumod.choices import Structure
from gpumod.errors import InputError, check_integer
from gpumod.io.labels import numbered
from gpumod.io.node_weights import match_weights
from gpumod.partition.scores import Scores
from gpumod.partition.sized.shares import Shares
from gpumod.pipeline.answer import Labels
from gpumod.pipeline.bounds import check_divisible, narrowed
from gpumod.pipeline.copies import with_copies_together
from gpumod.pipeline.eigen import eigenpairs
from gpumod.pipeline.equal import in_equal_parts
from gpumod.pipeline.far_groups import with_far_groups_apart
from gpumod.pipeline.parts import joined
from gpumod.pipeline.problem import Weights
from gpumod.pipeline.route import cold_parts
from gpumod.pipeline.run import Run, open_run
from gpumod.pipeline.sweep import sweeper
from gpumod.pipeline.warm import warm_start
from gpumod.results.memberships import earlier_partition
from gpumod.results.padding import pad_rows
from gpumod.results.result import Result
from gpumod.results.spectrum import Spectrum
from gpumod.runtime.limits import MAX_CLUSTERS
from gpumod.runtime.progress import Listener
from gpumod.settings import Settings
from gpumod.spectral.solve import MAX_PRODUCTS
from gpumod.verdict import Verdict, largest_gap


@frees_on_shortage
def cluster(
    graph: Any,
    k: int | None = None,
    *,
    resolution: float | None = None,
    density: float | None = None,
    min_size: int | None = None,
    max_size: int | None = None,
    imbalance: float | None = None,
    node_weights: Any = None,
    init: Any = None,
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
    max_k: int | None = None,
    max_products: int = MAX_PRODUCTS,
    progress: bool | Listener = False,
) -> Result:
    """Cluster a graph, and choose the number of clusters unless it is given.

    `resolution`, `density`, the size bounds and `init` need the default method, which takes any k.
    The other methods, `refine=False`, anticommunities and blocks take a k of up to 1,024.

    Args:
        graph: A path, a sparse or dense matrix, a NetworkX or igraph graph, an edge table, an
            object with `edge_index` and `num_nodes`, or a `Graph`. It is never changed.
        k: The number of clusters. Left out, the graph decides it and the kind of structure, and
            every community is connected.
        resolution: Leiden's γ, in place of k. A higher one gives smaller clusters.
        density: In place of k or resolution, the least mean weight between the pairs of a cluster's
            members, in the graph's own units. It clusters by the constant Potts model.
        min_size: The fewest nodes in a cluster, unless it is a whole component. A smaller cluster
            joins its best neighbour. Not with k.
        max_size: The most nodes in a cluster. A larger one is split. Not with k.
        imbalance: With k, make parts of equal size with a small cut, as METIS does. None is more
            than this share over the mean, none is empty, and nodes with no edge get a part too.
        node_weights: With `imbalance`, what each node counts for: an array in the order of the
            graph's nodes, or a file, a table, a mapping or a pandas Series by node id. Left out,
            those of a METIS file count.
        init: An earlier result, a labels file, or labels in any form that `from_labels` takes.
            Its clusters keep their ids, and change only on clear evidence.
        method: "regularized", or Bolla's "normalized" (Q_N) or "balanced" (Q_B).
        structure: "community", "anticommunity", or "blocks" for both ends of the spectrum.
            With k given, "auto" looks for communities.
        refine: Whether to improve on k-means by moves. By default only "regularized" does.
        solver: "auto", "chebyshev", "lobpcg", "lanczos" or "dense".
        device: "auto", "cpu", "cuda" or "cuda:N". Only "auto" ever falls back to the CPU. With
            "dask", the workers of the current Dask client hold the edges of a Dask frame.
        seed: The same seed gives the same labels on the same device.
        tol: The largest ‖Mu − βu‖/‖M‖ accepted: 1e-4, or 1e-8 up to 10,000 edges. Eigenvalues that
            lie closer together than that must also have settled.
        dtype: The solver's precision: float32, or float64 where `tol` needs it.
        dimensions: The paper's d, the number of eigenvectors embedded: k − 1 or fewer.
        regularization: The share of the mean degree that "regularized" adds to each degree:
            0.25, or 0.01 if the matrix is over half full.
        max_k: The most clusters returned when k is left out. Any more are merged.
        max_products: The block products after which the solver gives up.
        progress: True to show phases on standard error, or a function of (phase, detail).

    Raises:
        InputError: The graph or a setting cannot be used.
        InsufficientMemory: The job does not fit the device.

    Examples:
        >>> import gpumod
        >>> graph, _ = gpumod.datasets.planted_partition(600, 3)
        >>> result = gpumod.cluster(graph)
        >>> result.k, result.basis
        (3, 'description')
        >>> gpumod.cluster(graph, 2, method="normalized").k
        2
    """
    settings = Settings.of(
        method=method, structure=structure, refine=refine, solver=solver, device=device, seed=seed,
        tol=tol, dtype=dtype, dimensions=dimensions, regularization=regularization, max_k=max_k,
        max_products=max_products, resolution=resolution, min_size=min_size, max_size=max_size,
        density=density, imbalance=imbalance,
    )  # fmt: skip
    settings.check_parts(k, node_weights)
    if init is not None:
        settings.check_init()
    with open_run(graph, settings, progress) as run:
        if settings.imbalance is not None:
            k, weights = (
                settings.check_k(k, run.graph.n_nodes),
                match_weights(run.graph, node_weights),
            )
            return Result.of(run, in_equal_parts(run, Shares(weights, k, settings.imbalance)), k)
        if k is not None:
            (k,) = _checked(settings, [k], run.matrix.size)
        check_divisible(run)
        if init is not None:
            with run.phases.phase("match"):
                earlier = earlier_partition(run.graph, init)
            warm = warm_start(narrowed(run), earlier, k)
            return Result.of(run, warm.answer, k, warm)
        return _from_cold(run, k)


def _from_cold(run: Run, k: int | None) -> Result:
    answer = with_far_groups_apart(run, joined(cold_parts(narrowed(run), k)), k)
    return Result.of(run, with_copies_together(run, answer, k), k)


@frees_on_shortage
def sweep(
    graph: Any,
    ks: Iterable[int] | None = None,
    *,
    resolutions: Iterable[float] | None = None,
    progress: bool | Listener = False,
    **options: Any,
) -> list[Result]:
    """Cluster at each k or at each resolution, with the work that they share done once.

    The options are `cluster`'s, but not `init` or `imbalance`. Fix `dimensions` to compare
    the results' `k_variance`, as the paper does. The result at a resolution is the one that
    `cluster` gives, so those of a sweep need not nest. A k may be up to 1,024.

    Examples:
        >>> import gpumod
        >>> graph, _ = gpumod.datasets.planted_partition(600, 3)
        >>> results = gpumod.sweep(graph, [2, 3, 4])
        >>> max(results, key=lambda result: result.modularity).k
        3
        >>> [result.k for result in gpumod.sweep(graph, resolutions=[0.01, 1])]
        [1, 3]
    """
    settings = Settings.of(**options)
    if settings.imbalance is not None:
        raise InputError("parts of equal size share no work from one k to the next: use cluster")
    if resolutions is None:
        ks = _listed(ks, "k, such as [4, 8, 16], or else resolutions=[0.5, 1, 2]")
        return _at_each_k(graph, ks, settings, progress)
    if ks is not None:
        raise InputError("resolutions stand in place of the list of k: give only one of them")
    if settings.scale:
        raise InputError(f"resolutions stand in place of {settings.scale}: give only one of them")
    resolutions = _listed(resolutions, "resolutions, such as [0.5, 1, 2]")
    return _at_each_resolution(graph, resolutions, settings, progress)


def _listed(values: Iterable[Any] | None, what: str) -> list[Any]:
    items = list(values) if isinstance(values, Iterable) else []
    if not items or any(item is None for item in items):
        raise InputError(f"give a list of one or more {what}")
    return items


def _at_each_resolution(
    graph: Any, resolutions: list[float], settings: Settings, progress: bool | Listener
) -> list[Result]:
    """Each resolution is checked before the graph is read."""
    checked = [replace(settings, resolution=resolution) for resolution in resolutions]
    with open_run(graph, settings, progress) as run:
        check_divisible(run)
        shared = run.phases.timings
        results = []
        for each in checked:
            run.phases.timings = dict(shared)
            resolved = replace(run.settings, resolution=each.resolution)
            results.append(_from_cold(replace(run, settings=resolved), None))
        return results


def _at_each_k(
    graph: Any, ks: list[int], settings: Settings, progress: bool | Listener
) -> list[Result]:
    with open_run(graph, settings, progress) as run:
        ks = _checked(settings, ks, run.matrix.size)
        if max(ks) > MAX_CLUSTERS:
            raise InputError(f"a sweep's limit of {MAX_CLUSTERS:,} clusters is passed: use cluster")
        answer_at = sweeper(run, max(ks))
        shared = run.phases.timings
        results = []
        for k in ks:
            run.phases.timings = dict(shared)
            answer = answer_at(k)
            results.append(Result.of(run, with_copies_together(run, answer, k), k))
        return results


@frees_on_shortage
def diagnose(
    graph: Any,
    *,
    max_k: int | None = None,
    device: str = "auto",
    seed: int = 0,
    progress: bool | Listener = False,
) -> Verdict:
    """Whether a graph has communities, anticommunities, both or neither, and how many.

    Examples:
        >>> import gpumod
        >>> graph, _ = gpumod.datasets.planted_partition(600, 3)
        >>> verdict = gpumod.diagnose(graph)
        >>> verdict.structure, verdict.k
        ('community', 3)
    """
    settings = Settings(device=device, seed=seed, max_k=max_k)
    with open_run(graph, settings, progress, "diagnose") as run:
        verdict, start = run.diagnose()
        start = None if start is None else start.astype(np.float32, copy=False)
        with run.phases.phase("gap"):
            return replace(
                verdict, largest_gap=largest_gap(run.matrix, verdict, start, run.rng(Step.SOLVE))
            )


@frees_on_shortage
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

    Examples:
        >>> import gpumod
        >>> triangles = gpumod.Graph.from_edges([0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5])
        >>> gpumod.spectrum(triangles, 1).positive.round(3).tolist()
        [0.795]
    """
    if check_integer("count", count, 1) > MAX_CLUSTERS:
        raise InputError(f"count={count} is over the limit of {MAX_CLUSTERS:,}: lower it")
    settings = Settings.of(
        method=method, solver=solver, device=device, seed=seed, tol=tol, dtype=dtype,
        regularization=regularization, max_products=max_products,
    )  # fmt: skip
    with open_run(graph, settings, progress, "spectrum") as run:
        ends, converged = [], True
        for structure in (Structure.COMMUNITY, Structure.ANTICOMMUNITY):
            pairs = eigenpairs(run, min(count, run.matrix.size), structure, weights=Weights.GIVEN)
            zero = np.maximum(pairs.residuals, pairs.rounding)
            ends.append(pairs.leading(int((structure.sign * pairs.values > zero).sum())))
            converged &= pairs.converged
        top, bottom = ends
        above, below = (pad_rows(run.graph, end.vectors, 0) for end in ends)
        return Spectrum(
            top.values, bottom.values, top.residuals, bottom.residuals, above, below, converged
        )


@frees_on_shortage
def score(graph: Any, labels: Any, *, device: str = "auto") -> Scores:
    """Q, Q_B, Q_N and the cuts of a partition.

    `labels` has any form that `from_labels` takes. The arrays of the result follow the sorted
    labels, and leave out any cluster that has no edge.

    Examples:
        >>> import gpumod
        >>> triangles = gpumod.Graph.from_edges([0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5])
        >>> round(gpumod.score(triangles, [{0, 1, 2}, {3, 4, 5}]).modularity, 3)
        0.357
    """
    with open_run(graph, Settings(device=device)) as run:
        numbers, k = numbered(labels, run.graph)
        scores = run.score(Labels(numbers, k))
    return scores.reordered(np.flatnonzero(scores.volumes > 0))


def _checked(settings: Settings, ks: list[int], nodes: int) -> list[int]:
    ks = [settings.check_k(k, nodes) for k in ks]
    if (settings.dimensions or 0) >= max(ks):
        raise InputError(f"dimensions={settings.dimensions} must be less than k={max(ks)}")
    return ks
