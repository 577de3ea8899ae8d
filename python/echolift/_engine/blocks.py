"""Training rows in blocks, which is how every model feeds its readout."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .._utils.docstrings import for_models
from .._utils.runtime import block_rows, row_slices
from .._utils.typing import Array
from .._utils.validation import as_columns


class Block(NamedTuple):
    """Consecutive training rows, C-ordered and finite. The next block may reuse their memory.

    Attributes
    ----------
    features : ndarray of shape (n_rows, n_features)
        In float64 or float32.
    targets : ndarray of shape (n_rows, n_targets)
        In float64.
    weights : ndarray of shape (n_rows,) or None
        How much each row counts. None weights all rows equally.
    """

    features: Array
    targets: Array
    weights: Array | None = None

    @for_models
    def take(self, rows: slice | Array) -> "Block":
        """Return some of the rows, by a slice or a mask."""
        weights = None if self.weights is None else self.weights[rows]
        return Block(self.features[rows], self.targets[rows], weights)


class Passes(Protocol):
    """The two kinds of pass that an iterative solver makes. It samples first."""

    def sample(self, share: float, rng: np.random.Generator) -> Iterator[Block]:
        """Yield some rows, weighted so that sums over them are about `share` of the full sums."""

    def product(self, shift: Array, vectors: Array) -> Array:
        """Return `vectors @ Z.T @ Z`, for the rows Z that `Statistics` describes."""

    def rough(self) -> "Passes | None":
        """Return passes whose products take half the time, in float32, if there are any."""


@dataclass(frozen=True)
class Blocks:
    """Training rows that are made on demand.

    Attributes
    ----------
    read : callable
        Each call makes one pass over all the rows, and yields a `Block` at a time.
    n_rows, n_features : int
        The size of all the features together.
    target_shape : tuple of int
        The shape of one row of the user's `y`: () or (n_targets,).
    row_cost : float or None
        What making a row again costs, in the time of one entry of a Gram update. Only `fit` gives
        it, as it allows a solver that reads the rows several times.
    passes : object or None
        A faster way than `read` for an iterative solver, if the model has one.
    in_time : bool
        Whether the rows are steps of time in their order, so that neighbours are alike.
    """

    read: Callable[[], Iterator[Block]]
    n_rows: int
    n_features: int
    target_shape: tuple[int, ...]
    row_cost: float | None = None
    passes: Passes | None = None
    in_time: bool = False

    @classmethod
    @for_models
    def of(cls, features: Array, targets: Array, weights: Array | None = None) -> "Blocks":
        """Return rows that are held in memory as one block. `targets` may be 1-D."""
        block = Block(np.ascontiguousarray(features), as_columns(targets), weights)
        n_rows, n_features = features.shape
        return cls(lambda: iter([block] if n_rows else []), n_rows, n_features, targets.shape[1:])

    @property
    def n_targets(self) -> int:
        """The number of columns of each block's targets."""
        return self.target_shape[0] if self.target_shape else 1


def expanded_blocks(
    X: Array, y: Array, weights: Array | None, n_features: int, expand: Callable[[Array], Array]
) -> Blocks:
    """Return the blocks of `expand(X[rows])`, for features that depend on their own row alone."""

    def read() -> Iterator[Block]:
        for rows in row_slices(X.shape[0], block_rows(max(n_features, X.shape[1]))):
            part = None if weights is None else weights[rows]
            yield Block(expand(X[rows]), as_columns(y[rows]), part)

    return Blocks(read, X.shape[0], n_features, y.shape[1:])
