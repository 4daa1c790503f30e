"""An objective as plain numbers, which is how Numba and CUDA take it."""

from typing import NamedTuple

from gpumod.backend.contract.moves import Likelihood, Objective


class Formula(NamedTuple):
    """`Objective` in kernels/moves.cu has the same members, in the same order."""

    is_likelihood: bool
    rate: float  # the coefficient of vol²
    factor: float  # half the edges to a unit of weight, or the sign
    constant: float  # the cost of a cluster, or the penalty's constant
    per_volume: float = 0.0
    per_node: float = 0.0
    slope: float = 0.0  # the kernel works this out for itself

    @classmethod
    def of(cls, objective: Objective, total: float) -> "Formula":
        if isinstance(objective, Likelihood):
            return cls(
                is_likelihood=True,
                rate=objective.background / total,
                factor=objective.edges / 2,
                constant=float(objective.cost),
            )
        return cls(
            is_likelihood=False,
            rate=objective.resolution / total,
            factor=float(objective.sign),
            constant=float(objective.constant),
            per_volume=float(objective.per_volume),
            per_node=float(objective.per_node),
            slope=objective.slope,
        )
