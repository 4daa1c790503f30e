"""How good a partition is, in float64 on the user's own weights."""

from dataclasses import dataclass, field, replace

import numpy as np

from gpumod.backend import Array, Csr
from gpumod.backend.contract.moves import SIZE, VOLUME
from gpumod.partition import objectives
from gpumod.partition.description import Description
from gpumod.partition.weights import CappedWeights


@dataclass(frozen=True, eq=False)
class Scores:
    """The scores of one partition. The arrays have one entry a cluster.

    Attributes:
        modularity, balanced_modularity, normalized_modularity, penalized_modularity: Q, Q_B, Q_N
            and Q_τ.
        nats_saved: How much shorter the block model's description length is than with no partition,
            on capped weights.
        normalized_cut: Σ cut_a/vol_a.
        ratio_cut: Σ cut_a/n_a for clusters of n_a nodes, in the graph's own weights.
        edge_cut: The weight between clusters, likewise.
        consistent: Whether Bolla's condition holds for every cluster.
        sizes, volumes: Each cluster's nodes, and the sum of their weighted degrees.
        conductances: The weight that leaves each, over its volume or that of the rest if smaller.
        potts: The constant Potts model's value, if a density was given.

    Examples:
        >>> import gpumod
        >>> triangles = gpumod.Graph.from_edges([0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5])
        >>> scores = gpumod.score(triangles, [0, 0, 0, 1, 1, 1])
        >>> scores.edge_cut, scores.sizes.tolist()
        (1.0, [3, 3])
    """

    modularity: float
    balanced_modularity: float
    normalized_modularity: float
    penalized_modularity: float
    nats_saved: float
    normalized_cut: float
    ratio_cut: float
    edge_cut: float
    consistent: bool
    sizes: np.ndarray = field(repr=False)
    volumes: np.ndarray = field(repr=False)
    conductances: np.ndarray = field(repr=False)
    potts: float | None = None

    def totals(self) -> dict[str, float | bool]:
        """The scores of the partition as a whole."""
        return {name: x for name, x in vars(self).items() if isinstance(x, float | bool)}

    def reordered(self, order: np.ndarray) -> "Scores":
        sizes, volumes = self.sizes[order], self.volumes[order]
        return replace(self, sizes=sizes, volumes=volumes, conductances=self.conductances[order])


def score_partition(
    matrix: Csr,
    weights: CappedWeights,
    labels: Array,
    k: int,
    *,
    weight_unit: float,
    tau: float,
    density: float | None = None,
    by_size: bool = False,
) -> Scores:
    """Score labels 0..k − 1. The consistency condition is Q_B's if `by_size`, and else Q_N's."""
    backend, xp = matrix.backend, matrix.backend.xp
    of_nodes = (backend.inside_weights(matrix, labels), matrix.degrees, xp.ones(matrix.size))
    sums = [backend.group_sums(labels, values, k) for values in of_nodes]
    # √m_a·e(a, a) > Σ_b √m_b·e(a, b) over the other clusters b, where m is the size or the volume.
    # Applying A to √m, node by node, gives the sum over all b.
    reach = backend.neighbour_sums(matrix, xp.sqrt(sums[SIZE if by_size else VOLUME])[labels])
    sums.append(backend.group_sums(labels, reach, k))
    # The description is of the capped weights, and of the nodes that have an edge.
    if (capped := weights.matrix) is not matrix or matrix.degree_range[0] == 0:
        linked = (matrix.degrees > 0).astype(np.float64)
        of_nodes = (backend.inside_weights(capped, labels), capped.degrees, linked)
        sums += [backend.group_sums(labels, values, k) for values in of_nodes]
    table = backend.to_host(xp.stack(sums, axis=1))
    inner, volume, size, reached = table.T[:4]
    described = table[:, 4:] if len(sums) > 4 else table[:, :3]
    nodes = int(described[:, SIZE].sum())
    description = Description(nodes, capped.total, weights.edges / capped.total)
    consistent = (2 * np.sqrt(size if by_size else volume) * inner > reached)[volume > 0].all()

    cut, total = np.maximum(volume - inner, 0), matrix.total
    measures = (
        objectives.modularity(total),
        objectives.balanced_modularity(total),
        objectives.normalized_modularity(),
        objectives.penalized_modularity(tau),
        *([objectives.potts(total, density / weight_unit)] if density else []),
    )
    return Scores(
        **{measure.name: float(measure.terms(table[:, :3], total).sum()) for measure in measures},
        nats_saved=description.saving(described),
        normalized_cut=float(_ratio(cut, volume).sum()),
        ratio_cut=float(_ratio(cut, size).sum()) * weight_unit,
        edge_cut=float(cut.sum()) / 2 * weight_unit,
        consistent=bool(consistent),
        sizes=size.astype(np.int64),
        volumes=volume * weight_unit,
        conductances=_ratio(cut, np.minimum(volume, volume.sum() - volume)),
    )


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)
