"""Modularity Component Analysis, after Jiang and Meyer (arXiv:1510.05492).

Nothing here needs scikit-learn; the estimator is `gpumod.MCA`.
"""

from gpumod.mca.decomposition import Analysis, ZeroMeanWarning, analyze
from gpumod.mca.scatter import plot_scores
from gpumod.mca.secular import modularity_eigenpairs

__all__ = ["Analysis", "ZeroMeanWarning", "analyze", "modularity_eigenpairs", "plot_scores"]
