"""The settings of a search."""

from dataclasses import dataclass

from gpumod.backend import Backend, select_backend
from gpumod.errors import check_choice, check_integer
from gpumod.samples.rectangular import Rectangular

NEIGHBORS = 15
RECALL = 0.95
METRICS = ("euclidean", "cosine")

# When the device is chosen, a row counts as at least this many numbers: one for each of its links.
_LEAST_WORK_A_ROW = 32


@dataclass(frozen=True)
class Recipe:
    """They are checked before any data is read."""

    count: int
    metric: str
    device: str
    seed: int
    halves: bool = False  # whether an edge that only one end chose weighs ½, as in scikit-learn
    recall: float = RECALL  # the least, if the search is not exact

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", check_integer("n_neighbors", self.count, 1))
        check_choice("metric", self.metric, METRICS)
        check_integer("seed", self.seed, 0)
        select_backend(self.device)

    def backend_for(self, matrix: Rectangular) -> Backend:
        size, width = matrix.shape
        return select_backend(self.device, matrix.backend, size * max(width, _LEAST_WORK_A_ROW))
