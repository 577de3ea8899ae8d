"""The state that every prototype learner carries from one call to the next."""

from dataclasses import dataclass

import numpy as np

from .._core import prototypes as core
from .._utils.estimator import Saveable
from .._utils.typing import Array
from .._utils.validation import as_block


@dataclass
class UnitNetwork(Saveable):
    """Units and the graph over them. Learning makes a new network and leaves this one as it is."""

    centers: Array
    values: Array  # a row for each unit, whose meaning is up to the learner
    edges: Array  # a row for each edge: its lower unit, its higher unit, and its age
    step: int = 0  # the samples learnt so far

    _shapes = {"centers": ("k", "d"), "values": ("k", "m"), "edges": ("e", 3), "step": "t"}

    @classmethod
    def start(
        cls, centers: Array, values: Array | None = None, pairs: Array | None = None
    ) -> "UnitNetwork":
        """Return a network that has learnt nothing, with new edges between `pairs` of units."""
        edges = np.zeros((0 if pairs is None else len(pairs), 3), np.int64)
        if pairs is not None:
            edges[:, :2] = pairs
        return cls(centers, np.empty((len(centers), 0)) if values is None else values, edges)

    def units(self) -> core.Units:
        """Return a working copy for compiled code, which checks every value and index."""
        edges = as_block(self.edges, np.int64)
        return core.Units(as_block(self.centers), as_block(self.values), edges, self.step)

    def _check_state(self) -> None:
        if self.edges.dtype.kind != "i":
            raise ValueError(f"edges holds {self.edges.dtype} values, not integers")
        self.units()
