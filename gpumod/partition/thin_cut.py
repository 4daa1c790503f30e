"""The thinnest cut into k clusters that greedy merging finds. k-means misses it in a picture."""

from gpumod.backend import Level
from gpumod.backend.randomness import Rng
from gpumod.partition import objectives
from gpumod.partition.levels import Partition
from gpumod.partition.merging import merge_down
from gpumod.partition.multilevel import coarsen, uncoarsen


def thin_cut(level: Level, k: int, least_size: float, rng: Rng) -> Partition:
    """Groups of high Q, merged greedily on Q_N and refined on it. The smallest merge first."""
    objective = objectives.normalized_modularity()
    coarsening = coarsen(level, objectives.modularity(level.total), rng).split(k)[0]
    top = coarsening.levels[-1]
    merged = Partition.of(top, merge_down(top, k, objective, least_size), k)
    return uncoarsen(coarsening, merged, objective, rng, anywhere=False)
