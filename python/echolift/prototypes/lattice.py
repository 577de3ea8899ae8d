"""The grid of a self-organising map. Units are numbered row by row."""

import math
from dataclasses import dataclass

import numpy as np

from .._utils.estimator import Saveable
from .._utils.params import check_choice, check_int
from .._utils.runtime import block_rows, row_slices
from .._utils.typing import Array
from .kmeans.distances import squared_distances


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

    def within(self, first: Array, second: Array, distance: float) -> Array:
        """Tell which pairs of units are no further apart than `distance`."""
        places = self.places()
        return np.hypot(*(places[first] - places[second]).T) < distance + 1e-6

    def pairs(self) -> Array:
        """Return the pairs of units that are one apart."""
        strides = np.unique([1, self.n_columns - 1, self.n_columns, self.n_columns + 1])
        first = np.arange(self.size).repeat(len(strides))
        second = first + np.tile(strides, self.size)
        pairs = np.column_stack([first, second])[(first < second) & (second < self.size)]
        return pairs[self.within(pairs[:, 0], pairs[:, 1], 1)]

    def smooth(self, sums: Array, counts: Array, radius: float) -> Array:
        """Return each unit's mean of all rows, weighted by a Gaussian of their winner's place.

        `sums` and `counts` are those of the rows that each unit has won.
        """
        places, won = self.places(), counts > 0
        totals, out = np.column_stack([sums[won], counts[won]]), np.empty(sums.shape)
        for part in row_slices(self.size, block_rows(max(totals.shape))):
            squared = squared_distances(places[part], places[won])
            # Lifting the largest weight to 1 keeps a unit far from every winner from 0/0.
            squared -= squared.min(axis=1, keepdims=True)
            weighted = np.exp(squared * (-0.5 / min(max(radius, 1e-3), 1e100) ** 2)) @ totals
            out[part] = weighted[:, :-1] / weighted[:, -1:]
        return out
