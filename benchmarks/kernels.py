"""Single steps, each with the fewest bytes that it could move."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks import stock
from benchmarks.graphs import Network
from benchmarks.model import Case, Program, Row, Trial
from gpumod.backend import Array, Backend, Csr, adopt
from gpumod.backend.contract.lloyd import Points
from gpumod.backend.randomness import Rng
from gpumod.runtime.progress import Phases
from gpumod.spectral.operator import modularity_operator


def _error(found: Array, exact: Array) -> Row:
    return {"error": float(((found - exact) ** 2).sum() / (exact**2).sum()) ** 0.5}


@dataclass(frozen=True)
class Product:
    matrix: Csr
    block: Array

    @classmethod
    def make(cls, graph: Callable[[Case], Network], width: int, case: Case) -> "Product":
        matrix = graph(case).matrix
        return cls(matrix, Rng(case.backend, 0).block(matrix.size, width, np.float32))

    @property
    def size(self) -> str:
        return f"{self.matrix.entries:,} entries, a block of {len(self.block):,} rows"

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes + self.block.nbytes

    @property
    def floor_bytes(self) -> int:
        """The pattern and the block read once, and the result written once."""
        return self.nbytes + self.block.nbytes

    def exact(self) -> Array:
        csr = stock.scaled(self.matrix, self.matrix.degrees, np.float64)
        return csr @ self.block.astype(np.float64)


def our_product(given: Product) -> Trial:
    """With the rank-one term, which the peer is spared."""
    matrix, block = given.matrix, given.block
    operator = modularity_operator(matrix, matrix.degrees, np.float32)

    def assess(image: Array) -> Row:
        null = stock.null_vector(matrix, matrix.degrees)
        return _error(image, given.exact() - null[:, None] * (null @ block))

    return Trial(lambda phases: operator.apply(block), assess)


def stock_product(given: Product) -> Trial:
    csr = stock.scaled(given.matrix, given.matrix.degrees, np.float32)
    blocks = {order: given.block.copy(order) for order in "CF"}
    return Trial(
        lambda phases, order: csr @ blocks[order],
        lambda image: _error(image, given.exact()),
        [[{"order": order}] for order in blocks],
    )


@dataclass(frozen=True)
class Blobs:
    """Points around centres, in float32. Weights are 1, as flash-kmeans takes none."""

    backend: Backend
    points: Array
    centres: Array

    @classmethod
    def make(cls, count: int, dimensions: int, k: int, case: Case) -> "Blobs":
        rng, count = Rng(case.backend, 0), max(k, round(count * case.scale))
        centres = rng.uniform(k * dimensions, np.float32).reshape(k, dimensions)
        points = rng.uniform(count * dimensions, np.float32).reshape(count, dimensions) - 0.5
        points += centres[(rng.uniform(count) * k).astype(np.int64)]
        return cls(case.backend, points, centres)

    @property
    def size(self) -> str:
        return f"{len(self.points):,} × {self.points.shape[1]}, k = {len(self.centres)}"

    @property
    def nbytes(self) -> int:
        return self.points.nbytes

    floor_bytes = nbytes

    def assess(self, means: Array) -> Row:
        xp, points, centres = self.backend.xp, self.points.astype(float), self.centres.astype(float)
        return _error(means, stock.kmeans_step(xp, points, xp.ones(len(points)), centres)[1])


def our_kmeans_step(given: Blobs) -> Trial:
    """One pass, which labels the points and finds the clusters' means."""
    backend, (n, d) = given.backend, given.points.shape
    frame = backend.asarray(np.append(np.zeros(d), [1, 1]))  # the points as they are
    points = Points(given.points, backend.xp.ones(n), frame)
    starts = given.centres[None].astype(np.float64)
    return Trial(lambda phases: backend.lloyd(points, starts, 0.0, 0).means, given.assess)


def stock_kmeans_step(given: Blobs) -> Trial:
    xp = given.backend.xp
    weights = xp.ones(len(given.points), np.float32)
    return Trial(
        lambda phases: stock.kmeans_step(xp, given.points, weights, given.centres)[1], given.assess
    )


def flash_kmeans_step(given: Blobs) -> Trial:
    """The two calls of its own loop. Like that loop, it has the points' norms beforehand."""
    import torch
    from flash_kmeans.assign_euclid_triton import euclid_assign_triton
    from flash_kmeans.centroid_update_triton import triton_centroid_update_sorted_euclid

    points, centres = (torch.from_dlpack(array[None]) for array in (given.points, given.centres))
    norms = (points**2).sum(-1)

    def call(phases: Phases, heuristic: bool) -> Any:
        labels = euclid_assign_triton(points, centres, norms, use_heuristic=heuristic)
        return triton_centroid_update_sorted_euclid(points, labels, centres)

    @contextmanager
    def meter() -> Iterator[Callable[[], int]]:
        torch.cuda.reset_peak_memory_stats()
        start = torch.cuda.memory_allocated()
        yield lambda: torch.cuda.max_memory_allocated() - start

    ladders = [[{"heuristic": True}], [{"heuristic": False}]]  # False lets Triton tune itself
    return Trial(call, lambda means: given.assess(adopt(means)[0]), ladders, meter=meter)


PRODUCTS = {"gpumod": Program(our_product), "stock": Program(stock_product)}
KMEANS_STEPS = {
    "gpumod": Program(our_kmeans_step),
    "stock": Program(stock_kmeans_step),
    "flash-kmeans": Program(flash_kmeans_step, "flash_kmeans", "cuda"),
}
