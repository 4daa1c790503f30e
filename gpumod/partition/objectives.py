"""The modularities, scaled as Bolla scales them: the weights sum to 1."""

from gpumod.backend.contract.moves import Modularity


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
