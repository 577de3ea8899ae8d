"""The grid of a self-organising map. Units are numbered row by row."""

import math
from dataclasses import dataclass

import numpy as np

from .._utils.estimator import Saveable
from .._utils.params import check_choice, check_int
from .._utils.typing import Array


@dataclass
class Lattice(Saveable):
    """Places one apart. On a hexagonal grid the odd rows are shifted right by a half."""

    n_rows: int
    n_columns: int
    topology: str

    def _check_state(self) -> None:
        check_int("n_rows", self.n_rows, at_least=1)
        check_int("n_columns", self.n_columns, at_least=1)
        check_choice("topology", self.topology, ("rectangular", "hexagonal"))

    @property
    def size(self) -> int:
        return self.n_rows * self.n_columns

    def places(self) -> Array:
        """Return the horizontal and vertical position of each unit."""
        row, column = np.divmod(np.arange(self.size), self.n_columns)
        if self.topology == "hexagonal":
            return np.column_stack([column + row % 2 / 2, row * math.sqrt(3) / 2])
        return np.column_stack([column, row]).astype(np.float64)
