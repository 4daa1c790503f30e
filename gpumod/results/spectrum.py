"""What `spectrum` returns."""

from dataclasses import dataclass, field

import numpy as np

from gpumod.backend import Array


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Both ends of a modularity matrix's spectrum, the most extreme first, with ΣW = 1.

    Attributes:
        positive, negative: The eigenvalues.
        positive_vectors, negative_vectors: Their unit eigenvectors as columns, with a row a node.
        positive_residuals, negative_residuals: ‖Mu − βu‖ for each.
        converged: Whether both solves converged.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> ends = gpumod.spectrum(nx.cycle_graph(6), count=2)
        >>> ends.positive.round(3).tolist(), ends.negative.round(3).tolist()
        ([0.5, 0.5], [-1.0, -0.5])
    """

    positive: np.ndarray
    negative: np.ndarray
    positive_residuals: np.ndarray = field(repr=False)
    negative_residuals: np.ndarray = field(repr=False)
    positive_vectors: Array = field(repr=False)
    negative_vectors: Array = field(repr=False)
    converged: bool
