"""The steps on tall blocks, which are row-major with one row a node.

The solvers reach a block's rows through these alone. Small matrices stay on the host, in float64.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend.contract.device import Array, Device

# `gram` sums in the block's own precision over at most this many rows, then in float64.
GRAM_ROWS = 4096


@dataclass(eq=False)
class Chain:
    """Links the products of one operator, so that each can leave the next its rank-one sums.

    The caller must not write to a result before the next product has read it.
    """

    result: Array | None = None
    sums: Array | None = None  # vectorᵀ·result, in whatever form the backend likes

    def sums_of(self, block: Array) -> Array | None:
        return self.sums if block is self.result else None


@dataclass(frozen=True, eq=False)
class Recurrence:
    """What a product folds in: it returns scale·(M x) + shift·x + carry·previous."""

    scale: float = 1.0
    shift: float = 0.0
    carry: float = 0.0
    previous: Array | None = None
    # The caller is done with `previous`, which does not overlap x: the result may replace it.
    overwrite: bool = False
    chain: Chain | None = None


PLAIN = Recurrence()


def check_operands(
    shape: tuple[int, int], vector: Array | None, block: Array, fused: Recurrence
) -> None:
    """Compiled code would read past the end of a short one."""
    rows, columns = shape
    if len(block) != columns or (vector is not None and len(vector) != columns):
        raise ValueError(f"the product's operands must have {columns} rows")
    if fused.previous is not None and fused.previous.shape != (rows, block.shape[1]):
        raise ValueError(f"the term that is added must have {rows} rows and the block's width")
    if rows != columns and (vector is not None or fused.shift):
        raise ValueError("a rectangular product takes no shift and no rank-one term")


def random_scale(rows: int) -> float:
    """What gives a column of numbers in [−½, ½) about unit length."""
    return (12 / rows) ** 0.5


class BlockSteps(Device):
    @abstractmethod
    def product(
        self, prepared: Any, vector: Array | None, block: Array, fused: Recurrence
    ) -> Array:
        """Apply M = N − vector·vectorᵀ to a block, with a solver's recurrence folded in.

        With no vector, M is N. If there is no shift either, N may be rectangular.
        """

    @abstractmethod
    def random_block(self, rows: int, width: int, seed: int, dtype: DTypeLike) -> Array:
        """(`uniform` − ½)·`random_scale`, row by row, with the same bits on every device."""

    @abstractmethod
    def gram(self, left: Array, right: Array) -> np.ndarray:
        """leftᵀ·right, on the host in float64."""

    @abstractmethod
    def joint_gram(self, first: Array, second: Array | None = None) -> np.ndarray:
        """JᵀJ for J = [first second], on the host, with every product and sum in float64.

        Squaring a float32 block then loses nothing: this tells its faintest directions apart.
        """

    @abstractmethod
    def rotate(self, block: Array, coefficients: np.ndarray, plus: Array | None = None) -> Array:
        """block·coefficients + plus, for a small matrix on the host."""

    def rotate_over(self, block: Array, coefficients: np.ndarray, spent: Array) -> Array:
        """block·coefficients, which may be written over `spent`.

        That has the result's shape and type, and is the block itself or does not overlap it.
        """
        return self.rotate(block, coefficients)

    @abstractmethod
    def unit_rows(self, block: Array) -> Array:
        """Each row divided by its length. A row of zeros stays so."""

    @abstractmethod
    def tridiagonalise(
        self, apply: Callable[[Array], Array], start: Array, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """α₁…α_steps and β₁…β_steps of Lanczos from one column, with no reorthogonalisation.

        β_j is the length of what step j leaves. After one that is about zero, the rest are finite
        but mean nothing. The host waits once.
        """

    def join(self, blocks: Sequence[Array]) -> Array:
        """The blocks side by side."""
        with self.active():
            return self.xp.concatenate(blocks, axis=1)
