"""A run's spectral steps: solve, embed and k-means."""

import warnings
from enum import Enum, auto

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.backend.memory import require_memory
from gpumod.backend.randomness import Step
from gpumod.choices import Method, Structure
from gpumod.errors import ConvergenceWarning, callers_depth
from gpumod.partition.components import gather_components
from gpumod.partition.kmeans import MAX_ITERATIONS, kmeans
from gpumod.pipeline.answer import Labels, Solution
from gpumod.pipeline.problem import Weights
from gpumod.pipeline.run import Run
from gpumod.spectral.bounds import SpectralBounds, lanczos_quadrature
from gpumod.spectral.embedding import embed
from gpumod.spectral.operator import SparseOperator, modularity_operator, node_weights
from gpumod.spectral.pairs import Eigenpairs
from gpumod.spectral.solve import Band, solve, solve_memory

_ENDS = {1: "positive", -1: "negative", 0: "both"}

# Bytes that a run holds for each entry of the matrix, besides the graph: the operator's values
# while solving, and as much again in passing.
_BYTES_AN_ENTRY = 12

# Moves make as much of k-means at this residual as they do at any smaller one, and they
# finish what its first few iterations leave.
_ROUGH = 0.03
ROUGH_ITERATIONS = 10


def solved_weights(run: Run) -> Weights:
    """The paper's methods take the weights as they are."""
    return Weights.CAPPED if run.settings.method is Method.REGULARIZED else Weights.GIVEN


class Need(Enum):
    """What eigenpairs are for, which decides when a solve stops."""

    ROUGH = auto()  # a start for moves, at a loose tolerance
    START = auto()  # the same at the run's own, so that they can be evidence if they have settled
    EVIDENCE = auto()  # they describe labels that were found without them, if they settle soon
    ANSWER = auto()  # they are asked for, or decide the labels, so their values must settle


# For each need, the `overtime` of a solve.
_OVERTIME = {Need.ROUGH: 0.0, Need.START: 0.0, Need.EVIDENCE: 4.0, Need.ANSWER: np.inf}


def eigenpairs(
    run: Run,
    count: int,
    kind: Structure = Structure.COMMUNITY,
    need: Need = Need.ANSWER,
    *,
    start: Array | None = None,
    weights: Weights | None = None,
) -> Eigenpairs:
    """Those of the whole graph."""
    with run.phases.phase("solve"):
        matrix = run.weigh(weights or solved_weights(run)).matrix
        start = None if start is None else start[:, :count].astype(run.settings.dtype)
        return _solved(run, matrix, _operator(run, matrix, count), count, kind, need, start=start)


def eigenpairs_at_gap(run: Run, count: int, need: Need) -> Eigenpairs | None:
    """The same, but only if a few Lanczos steps hint at a clear gap after so many.

    They stay rough if the gap is not there, since inside a band they would converge slowly.
    """
    with run.phases.phase("solve"):
        matrix = run.weigh(solved_weights(run)).matrix
        operator = _operator(run, matrix, count)
        rule = lanczos_quadrature(operator, run.rng(Step.LANCZOS))
        if not rule.hints_at_gap(count, operator.size):
            return None
        return _solved(run, matrix, operator, count, Structure.COMMUNITY, need, None, rule.bounds)


def _operator(run: Run, matrix: Csr, count: int) -> SparseOperator:
    matrix.backend.require_whole("the spectrum")
    settings, dtype = run.settings, np.dtype(run.settings.dtype)
    blocks = solve_memory(matrix.size, count, settings.solver, dtype)
    require_memory(matrix.backend, blocks + _BYTES_AN_ENTRY * matrix.entries)
    weights = node_weights(matrix, settings.method, settings.regularization or 0.0)
    return modularity_operator(matrix, weights, dtype)


def _solved(
    run: Run,
    matrix: Csr,
    operator: SparseOperator,
    count: int,
    kind: Structure,
    need: Need,
    start: Array | None = None,
    bounds: SpectralBounds | None = None,  # of the steps that hinted at a gap
) -> Eigenpairs:
    settings = run.settings
    is_normalized = settings.method is not Method.BALANCED and not settings.regularization
    pairs = solve(
        operator,
        count,
        _ENDS[kind.sign],
        solver=settings.solver,
        tol=max(settings.tol or 0, _ROUGH if need is Need.ROUGH else 0),
        rng=run.rng(Step.SOLVE),
        max_products=settings.max_products,
        bounds=bounds,
        start=start,
        note=run.phases.note,
        band=Band(run.thresholds.no_gap, _ROUGH) if bounds else None,
        overtime=_OVERTIME[need],
        normalized=matrix if is_normalized and _OVERTIME[need] else None,
    )
    if not (pairs.converged if need is Need.ANSWER else pairs.meets_tol):
        warnings.warn(pairs.shortfall(), ConvergenceWarning, stacklevel=callers_depth())
    return pairs


def embedded(run: Run, pairs: Eigenpairs, kind: Structure) -> tuple[Array, Array]:
    """Each node's point, and its weight in k-means."""
    settings, matrix = run.settings, run.weigh(solved_weights(run)).matrix
    weights = node_weights(matrix, settings.method, settings.regularization or 0.0) / matrix.total
    pairs = pairs.leading(settings.dimensions or len(pairs.values))
    return embed(matrix.backend, weights, pairs, settings.method, kind.sign), weights


def spectral_clusters(
    run: Run, pairs: Eigenpairs, kind: Structure = Structure.COMMUNITY, free: bool = False
) -> tuple[Labels, Solution]:
    """One cluster more than there are pairs. Unless k is `free`, none is lost."""
    backend, k = run.matrix.backend, len(pairs.values) + 1
    with run.phases.phase("k-means"):
        if k == 1:
            labels = Labels(backend.xp.zeros(run.matrix.size, np.int32), 1)
            return labels, Solution(pairs, pairs.vectors, 0.0)
        points, weights = embedded(run, pairs, kind)
        is_rough = pairs.tol != run.settings.tol
        restarts, most = (1, ROUGH_ITERATIONS) if is_rough else (None, MAX_ITERATIONS)
        fit = kmeans(backend, points, weights, k, run.rng(Step.KMEANS), None, restarts, most)
        labels = Labels(fit.labels, k)
        if kind.sign > 0:
            labels = Labels(*gather_components(run.matrix, fit.labels, k, free))
    return labels, Solution(pairs, points, fit.inertia)
