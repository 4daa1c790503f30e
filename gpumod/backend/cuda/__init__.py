"""The CUDA backend: CuPy's arrays and the kernels in kernels/.

CuPy is handed in, never imported here, so this package loads on a machine without it.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.cuda import build, kmeans, moves, product, sparse, sums
from gpumod.backend.cuda.card import Card
from gpumod.backend.structures import Array

Step = TypeVar("Step", bound=Callable[..., Any])


def _on_card(step: Step) -> Step:
    """The step as a method that runs on its own card, whichever is current."""

    @wraps(step)
    def method(card: Card, *arguments: Any, **named: Any) -> Any:
        with card.active():
            return step(card, *arguments, **named)

    return cast(Step, method)


class CudaBackend(Card):
    """Get one from `select_backend`, which keeps one for each card."""

    def __reduce__(self) -> tuple[Any, ...]:
        from gpumod.backend.devices import select_backend

        return select_backend, (self.name,)

    @_on_card
    def uniform(self, count: int, seed: int, dtype: DTypeLike = np.float64) -> Array:
        numbers = self.xp.empty(count, dtype)
        self.launch.each("uniform", count, seed, count, numbers)
        return numbers

    symmetric_csr = _on_card(build.symmetric_csr)
    entry_rows = _on_card(sparse.entry_rows)
    segment_sums = _on_card(sums.segment_sums)
    group_sums = _on_card(sums.group_sums)
    inside_weights = _on_card(sparse.inside_weights)
    components = _on_card(sparse.components)
    prepare_product = _on_card(product.prepare_product)
    try_seeds = _on_card(kmeans.try_seeds)
    assign = _on_card(kmeans.assign)
    best_moves = _on_card(moves.best_moves)
    apply_moves = _on_card(moves.apply_moves)
    product = _on_card(product.product)
