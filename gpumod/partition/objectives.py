"""The modularities, scaled as Bolla scales them: the weights sum to 1."""

from gpumod.backend.structures import Level, Objective


def modularity(level: Level) -> Objective:
    """Newman's Q = Σ b_a, where b_a = (e_aa − vol_a²/S)/S."""
    return Objective("modularity", constant=level.total)


def balanced_modularity(level: Level) -> Objective:
    """Q_B = Σ b_a/|V_a|."""
    return Objective("balanced_modularity", per_node=level.total)


def normalized_modularity(level: Level) -> Objective:
    """Q_N = Σ b_a/vol_a, which is k − 1 less the normalized cut."""
    return Objective("normalized_modularity", per_volume=1.0)


def penalized_modularity(level: Level, penalty: float) -> Objective:
    """Q_τ = Σ b_a/(vol_a + τ·|V_a|), where τ is `penalty` times the mean degree."""
    mean_degree = level.total / int((level.volume > 0).sum())
    return Objective("penalized_modularity", per_volume=1.0, per_node=penalty * mean_degree)
