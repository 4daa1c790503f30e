"""The settings of a run: checked, and with every default resolved for one graph."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend import Csr
from gpumod.errors import InputError, check_choice, check_integer
from gpumod.limits import MAX_CLUSTERS
from gpumod.spectral.operator import METHODS, default_regularization, is_dense
from gpumod.spectral.solve import MAX_PRODUCTS, SOLVERS

STRUCTURES = ("auto", "community", "anticommunity", "blocks")
MAX_K = 256

# Clusters stop improving at this residual, and float32 reaches it with room to spare.
TOLERANCE = 1e-4
_FLOAT32_TOLERANCE = 2e-5

# On a graph of up to this many entries precision is free, so the eigenvalues are made exact.
_SMALL_ENTRIES = 20_000
_SMALL_TOLERANCE = 1e-8

# Degrees further apart than this would overflow float32 in the squared representatives.
_FLOAT32_DEGREE_RANGE = 1e12

_DENSE_NODES = 4096


@dataclass(frozen=True)
class Settings:
    """The keyword arguments of `cluster`. None stands for a default until `resolved`."""

    method: str = "regularized"
    structure: str = "auto"
    refine: bool | None = None
    solver: str = "auto"
    device: str = "auto"
    seed: int = 0
    tol: float | None = None
    dtype: DTypeLike | None = None
    dimensions: int | None = None
    regularization: float | None = None
    max_k: int = MAX_K
    max_products: int = MAX_PRODUCTS

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("structure", self.structure, STRUCTURES)
        check_choice("solver", self.solver, SOLVERS)
        for name, least in (("seed", 0), ("max_k", 2), ("max_products", 1), ("dimensions", 1)):
            if name != "dimensions" or self.dimensions is not None:
                object.__setattr__(self, name, check_integer(name, getattr(self, name), least))
        if self.max_k > MAX_CLUSTERS:
            raise InputError(f"max_k={self.max_k} is over the limit of {MAX_CLUSTERS:,} clusters")
        if self.tol is not None and not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise InputError(f"tol must be a number between 0 and 1; got {self.tol!r}")
        if self.dtype is not None:
            check_choice("dtype", _dtype_name(self.dtype), ("float32", "float64"))
        if self.refine not in (None, True, False):
            raise InputError(f"refine must be True, False or None; got {self.refine!r}")
        if self.refine and self.structure == "blocks":
            raise InputError("general blocks have no objective to refine: leave refine off")
        if (amount := self.regularization) is not None:
            if self.method != "regularized":
                raise InputError(f"method {self.method!r} takes no regularization: leave it out")
            if not (isinstance(amount, Real) and math.isfinite(amount) and amount >= 0):
                raise InputError(f"regularization must be a finite number ≥ 0; got {amount!r}")

    def resolved(self, matrix: Csr) -> "Settings":
        """These settings for a graph with no isolated node."""
        if self.solver == "dense" and matrix.size > _DENSE_NODES:
            raise InputError(f"the dense solver takes up to {_DENSE_NODES:,} nodes: use auto")
        exact = matrix.entries <= _SMALL_ENTRIES
        dtype = self.dtype
        if dtype is None:
            least, most = matrix.degree_range
            uneven = most / least > _FLOAT32_DEGREE_RANGE
            strict = self.tol is not None and self.tol < _FLOAT32_TOLERANCE
            # In a nearly full matrix the two terms of M all but cancel.
            dtype = np.float64 if exact or uneven or strict or is_dense(matrix) else np.float32
        dtype = _dtype_name(dtype)
        tol = self.tol or (_SMALL_TOLERANCE if exact and dtype == "float64" else TOLERANCE)
        regularized = self.method == "regularized"
        amount = self.regularization
        if regularized:
            amount = default_regularization(matrix) if amount is None else float(amount)
        refine = regularized and self.structure != "blocks" if self.refine is None else self.refine
        return replace(
            self,
            refine=bool(refine),
            device=matrix.backend.name,
            tol=float(tol),
            dtype=dtype,
            regularization=amount,
        )

    def check_k(self, k: object, nodes: int) -> int:
        """k as an int, for a graph in which this many nodes have an edge."""
        k = check_integer("k", k, 1)
        if k > nodes:
            raise InputError(f"k={k} is more than the {nodes:,} nodes that have an edge: lower k")
        if k > MAX_CLUSTERS:
            raise InputError(f"k={k} is over the limit of {MAX_CLUSTERS:,} clusters: lower k")
        return k


def _dtype_name(dtype: Any) -> str:
    try:
        return str(np.dtype(dtype))
    except TypeError:
        return str(dtype)
