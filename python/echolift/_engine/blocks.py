"""The interface between models and their linear readouts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin, clone

from .._base import Estimator
from .._runtime import block_rows, row_slices
from .._typing import Array
from .._validation import (
    as_block,
    as_columns,
    check_rows,
    check_targets,
    check_weights,
    require_finite,
)


class Block(NamedTuple):
    """Consecutive training rows, C-ordered and finite. The next block may reuse their memory."""

    features: Array  # (rows, n_features), float64 or float32
    targets: Array  # (rows, n_targets), float64
    weights: Array | None = None  # (rows,), float64


class Passes(Protocol):
    """The two kinds of pass that an iterative solver makes. It samples first."""

    def sample(self, share: float, rng: np.random.Generator) -> Iterator[Block]:
        """Yield some rows, weighted so that sums over them are about `share` of the full sums."""

    def product(self, shift: Array, vectors: Array) -> Array:
        """Return `vectors @ Z.T @ Z`, for the rows Z that `Statistics` describes."""


@dataclass(frozen=True)
class Blocks:
    """Training rows that are made on demand. Each call of `read` is one pass over all of them."""

    read: Callable[[], Iterator[Block]]
    n_rows: int
    n_features: int
    target_shape: tuple[int, ...]  # of one row of the user's y: () or (n_targets,)
    # What making a row again costs, in the time of one entry of a Gram update. Only `fit` gives it:
    # it allows a solver that `partial_fit` cannot build on.
    row_cost: float | None = None
    passes: Passes | None = None  # if the model has a faster way than through `read`

    @property
    def n_targets(self) -> int:
        return self.target_shape[0] if self.target_shape else 1


def expanded_blocks(
    X: Array,
    y: Array,
    weights: Array | None,
    n_features: int,
    expand: Callable[[Array], Array],
) -> Blocks:
    """Return the blocks of `expand(X[rows])`, for features that depend on their own row alone."""

    def read() -> Iterator[Block]:
        for rows in row_slices(X.shape[0], block_rows(max(n_features, X.shape[1]))):
            part = None if weights is None else weights[rows]
            yield Block(expand(X[rows]), as_columns(y[rows]), part)

    return Blocks(read, X.shape[0], n_features, y.shape[1:])


class Readout(MultiOutputMixin, RegressorMixin, Estimator, ABC):
    """A linear model that learns from blocks of features. A subclass supplies `_learn_blocks`."""

    coef_: Array
    intercept_: Any
    n_features_in_: int

    @abstractmethod
    def _learn_blocks(self, blocks: Blocks, *, resume: bool) -> None:
        """Learn from the blocks, on top of what is known if `resume`, and call `_set_weights`.

        Must replace arrays, not change them: models resume on a shallow copy of their readout, so
        that a failure leaves the original as it was.
        """

    def _check_size(self, n_rows: int, n_features: int) -> None:
        """Refuse a fit that cannot fit in memory. Models ask before they build their features."""

    def _fit_blocks(self, blocks: Blocks, *, resume: bool = False) -> None:
        """The entry point for models."""
        if resume and blocks.n_targets != len(self._weights()[1]):
            raise ValueError(
                f"y has {blocks.n_targets} columns, but the model was fitted with "
                f"{len(self._weights()[1])}"
            )
        self._learn_blocks(blocks, resume=resume)
        self.n_features_in_ = blocks.n_features

    def _fit_rows(
        self, X: Any, y: Any, sample_weight: Any, *, resume: bool, whole: bool = False
    ) -> None:
        rows = check_rows(self, X, reset=not resume)
        targets = check_targets(self, y, rows.shape[0])
        weights = check_weights(sample_weight, rows.shape[0], resume=resume)
        blocks = expanded_blocks(rows, targets, weights, rows.shape[1], as_block)
        self._fit_blocks(
            replace(blocks, row_cost=100 * rows.shape[1] if whole else None), resume=resume
        )

    def _set_weights(self, coef: Array, intercept: Array, target_shape: tuple[int, ...]) -> None:
        """Store (n_targets, n_features) and (n_targets,) weights in scikit-learn's shapes."""
        self.coef_ = as_block(coef if target_shape else coef[0])
        self.intercept_ = intercept if target_shape else intercept[0]

    def _weights(self) -> tuple[Array, Array]:
        """Return the weights as (n_targets, n_features) and (n_targets,)."""
        return np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)

    def _check_state(self) -> None:
        coef = self.coef_
        if coef.ndim not in (1, 2) or coef.shape[-1] != self.n_features_in_:
            raise ValueError(f"coef_ has shape {coef.shape} for {self.n_features_in_} features")
        if np.shape(self.intercept_) != coef.shape[:-1]:
            raise ValueError(f"intercept_ does not match coef_, whose shape is {coef.shape}")

    def predict(self, X: Any) -> Array:
        """Return `X @ coef_.T + intercept_`."""
        self._require_fitted()
        rows = check_rows(self, X, reset=False)
        out = np.empty((rows.shape[0], *self.coef_.shape[:-1]))
        with np.errstate(over="ignore", invalid="ignore"):
            for part in row_slices(len(out), block_rows(rows.shape[1])):
                np.matmul(as_block(rows[part]), self.coef_.T, out=out[part])
            out += self.intercept_
        require_finite(out, "X is so large that the prediction")
        return out


def new_readout(readout: object, default: Readout) -> Readout:
    """Return an unfitted copy of a model's `readout` parameter."""
    if readout is None:
        return default
    if not isinstance(readout, Readout):
        raise ValueError(f"readout must be echolift's Ridge, RLS or LMS; got readout={readout!r}")
    return clone(readout)
