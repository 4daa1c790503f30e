"""The modularities, scaled as Bolla scales them: the weights sum to 1."""

from dataclasses import dataclass

import numpy as np

from gpumod.backend.contract.moves import INNER, SIZE, Modularity


def modularity(total: float) -> Modularity:
    """Newman's Q = Σ b_a, where b_a = (e_aa − vol_a²/S)/S."""
    return Modularity("modularity", constant=total)


def balanced_modularity(total: float) -> Modularity:
    """Q_B = Σ b_a/|V_a|."""
    return Modularity("balanced_modularity", per_node=total)


def normalized_modularity() -> Modularity:
    """Q_N = Σ b_a/vol_a, which is k − 1 less the normalized cut."""
    return Modularity("normalized_modularity", per_volume=1.0)


def penalized_modularity(tau: float) -> Modularity:
    """Q_τ = Σ b_a/(vol_a + τ·|V_a|)."""
    return Modularity("penalized_modularity", per_volume=1.0, per_node=tau)


@dataclass(frozen=True)
class Potts(Modularity):
    """Moves see Q with sizes for volumes. That also charges each node for a pair with itself."""

    def terms(self, totals: np.ndarray, total: float) -> np.ndarray:
        size = totals[..., SIZE]
        return (totals[..., INNER] - self.resolution / total * size * (size - 1)) / self.constant


def potts(total: float, density: float) -> Potts:
    """The constant Potts model, Σ (e_aa − density·|V_a|·(|V_a| − 1))/S.

    Moves raise it only on a level whose volumes are its sizes.
    """
    return Potts("potts", constant=total, resolution=density * total)
