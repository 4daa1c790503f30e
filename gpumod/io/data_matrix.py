"""A matrix of samples by features, as read from a file."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class DataMatrix:
    values: Any  # a NumPy array or a SciPy CSR array, all finite
    columns: list[str]  # each feature's name, or its position in the file from 1
    ids: np.ndarray | None  # each sample's name, if the file has them
    notes: tuple[str, ...] = ()  # how the file was understood
