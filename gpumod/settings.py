"""The settings of a run: checked, and with every default resolved for one graph."""

import math
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpumod.backend import Csr
from gpumod.choices import SOUGHT, Method, Structure
from gpumod.errors import InputError, check_choice, check_integer
from gpumod.runtime.limits import MAX_CLUSTERS
from gpumod.spectral.operator import default_regularization
from gpumod.spectral.solve import MAX_PRODUCTS, SOLVERS

# Clusters stop improving at this residual, and float32 reaches it with room to spare.
TOLERANCE = 1e-4
_FLOAT32_TOLERANCE = 2e-5

# On a graph of up to this size precision is free, so the eigenvalues are made exact. The nodes
# count too, since the products that a chain needs grow with its length.
_SMALL_ENTRIES = 20_000
_SMALL_NODES = 5_000
_SMALL_TOLERANCE = 1e-8

# Degrees further apart than this would overflow float32 in the squared representatives.
_FLOAT32_DEGREE_RANGE = 1e12

_DENSE_NODES = 4096

_LIMIT = f"limit of {MAX_CLUSTERS:,} clusters, which only the default method may pass"
_NO_COUNT = (
    "{bounds} cannot go with {count}, since meeting it changes the number of clusters: "
    "give only one of them"
)


@dataclass(frozen=True)
class Settings:
    """The keyword arguments of `cluster`. None stands for a default until `resolved`."""

    method: Method = Method.REGULARIZED
    structure: Structure = Structure.AUTO
    refine: bool | None = None
    solver: str = "auto"
    device: str = "auto"
    seed: int = 0
    tol: float | None = None
    dtype: DTypeLike | None = None
    dimensions: int | None = None
    regularization: float | None = None
    max_k: int | None = None
    max_products: int = MAX_PRODUCTS
    resolution: float | None = None
    density: float | None = None
    min_size: int | None = None
    max_size: int | None = None
    imbalance: float | None = None

    @classmethod
    def of(cls, **options: Any) -> "Settings":
        """From the user's keywords, which name the choices as strings."""
        for name, kind, choices in (("method", Method, Method), ("structure", Structure, SOUGHT)):
            if name in options:
                check_choice(name, options[name], list(choices))
                options[name] = kind(options[name])
        return cls(**options)

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, SOLVERS)
        for name, least in (("seed", 0), ("max_k", 2), ("max_products", 1), ("dimensions", 1)):
            if name in ("seed", "max_products") or getattr(self, name) is not None:
                object.__setattr__(self, name, check_integer(name, getattr(self, name), least))
        if self.tol is not None and not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise InputError(f"tol must be a number between 0 and 1; got {self.tol!r}")
        if self.dtype is not None:
            check_choice("dtype", _dtype_name(self.dtype), ("float32", "float64"))
        if self.refine not in (None, True, False):
            raise InputError(f"refine must be True, False or None; got {self.refine!r}")
        if self.refine and self.structure is Structure.BLOCKS:
            raise InputError("general blocks have no objective to refine: leave refine off")
        if (amount := self.regularization) is not None:
            if self.method is not Method.REGULARIZED:
                raise InputError(f"method {self.method!r} takes no regularization: leave it out")
            if not (isinstance(amount, Real) and math.isfinite(amount) and amount >= 0):
                raise InputError(f"regularization must be a finite number ≥ 0; got {amount!r}")
        if (self.max_k or 0) > MAX_CLUSTERS and not self.is_default:
            raise InputError(f"max_k={self.max_k} is over the {_LIMIT}: lower it")
        self._check_scale()
        self._check_sizes()
        if (imbalance := self.imbalance) is not None:
            if not (isinstance(imbalance, Real) and 0 <= float(imbalance) < math.inf):
                raise InputError(f"imbalance must be a finite number ≥ 0; got {imbalance!r}")
            self.require_default("imbalance")
            object.__setattr__(self, "imbalance", float(imbalance))

    def _check_scale(self) -> None:
        if self.resolution is not None and self.density is not None:
            raise InputError("density stands in place of resolution: give only one of them")
        if name := self.scale:
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < math.inf):
                raise InputError(f"{name} must be a finite number above 0; got {value!r}")
            self.require_default(name)
            object.__setattr__(self, name, float(value))

    @property
    def scale(self) -> str | None:
        """The name of the option that sets the clusters' scale in place of k, if one is given."""
        return next((x for x in ("resolution", "density") if getattr(self, x) is not None), None)

    def _check_sizes(self) -> None:
        for name in ("min_size", "max_size"):
            if (size := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_integer(name, size, 1))
                self.require_default(name)
                if self.max_k is not None:
                    raise InputError(_NO_COUNT.format(bounds=name, count="max_k"))
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise InputError(
                f"min_size={self.min_size} is over max_size={self.max_size}, so no cluster can "
                "meet both: lower the first or raise the second"
            )

    @property
    def is_bounded(self) -> bool:
        return self.min_size is not None or self.max_size is not None

    @property
    def is_default(self) -> bool:
        """Whether communities may be sought by the default method, moves and all."""
        return self._makes_default_moves and self.structure in (Structure.AUTO, Structure.COMMUNITY)

    @property
    def _makes_default_moves(self) -> bool:
        return self.method is Method.REGULARIZED and (self.refine is None or bool(self.refine))

    def require_default(self, option: str) -> None:
        if not self.is_default:
            raise InputError(
                f"{option} is for the default's communities: leave out method, structure and refine"
            )

    def check_parts(self, k: int | None, node_weights: Any = None) -> None:
        if self.imbalance is None and node_weights is not None:
            raise InputError("node_weights are for parts of equal size: give k and imbalance too")
        if self.imbalance is not None and k is None:
            raise InputError("imbalance is for k parts of equal size: give k too")

    def check_init(self) -> None:
        if self.imbalance is not None:
            raise InputError("parts of equal size cannot start from init: give only one of them")
        if not self._makes_default_moves or self.structure is Structure.BLOCKS:
            raise InputError(
                "init is where the default's moves start: leave out method, structure and refine"
            )

    def as_keywords(self) -> dict[str, Any]:
        return asdict(self) | {"method": self.method.value, "structure": self.structure.value}

    def resolved(self, matrix: Csr) -> "Settings":
        """These settings for a graph with no isolated node."""
        if self.solver == "dense" and matrix.size > _DENSE_NODES:
            raise InputError(f"the dense solver takes up to {_DENSE_NODES:,} nodes: use auto")
        exact = matrix.entries <= _SMALL_ENTRIES and matrix.size <= _SMALL_NODES
        dtype = self.dtype
        if dtype is None:
            least, most = matrix.degree_range
            uneven = most / least > _FLOAT32_DEGREE_RANGE
            strict = self.tol is not None and self.tol < _FLOAT32_TOLERANCE
            # In a nearly full matrix the two terms of M all but cancel.
            dtype = np.float64 if exact or uneven or strict or matrix.is_dense else np.float32
        dtype = _dtype_name(dtype)
        tol = self.tol or (_SMALL_TOLERANCE if exact and dtype == "float64" else TOLERANCE)
        regularized = self.method is Method.REGULARIZED
        amount = self.regularization
        if regularized:
            amount = default_regularization(matrix) if amount is None else float(amount)
        refine = self.refine
        if refine is None:
            refine = regularized and self.structure is not Structure.BLOCKS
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
            which = " that have an edge" * (self.imbalance is None)
            raise InputError(f"k={k} is more than the {nodes:,} nodes{which}: lower k")
        if k > MAX_CLUSTERS and not self.is_default:
            raise InputError(f"k={k} is over the {_LIMIT}: lower k")
        if self.scale:
            raise InputError(f"{self.scale} stands in place of k: give only one of them")
        if self.is_bounded:
            name = "min_size" if self.max_size is None else "max_size"
            raise InputError(_NO_COUNT.format(bounds=name, count="k"))
        return k


def _dtype_name(dtype: Any) -> str:
    try:
        return str(np.dtype(dtype))
    except TypeError:
        return str(dtype)
