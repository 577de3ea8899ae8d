"""The base of every expansion that has a state."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    MultiOutputMixin,
    RegressorMixin,
    TransformerMixin,
    clone,
)

from ._core import dynamics as core
from ._engine.blocks import Block, Blocks, expanded_blocks
from ._engine.passes import Pass, check_initial_state, windows
from ._engine.sequences import check_sequences
from ._utils.estimator import Estimator, all_or_nothing
from ._utils.params import draw_seed, make_rng
from ._utils.runtime import block_rows, progress_bar, require_memory, row_slices
from ._utils.typing import Array, Seed
from ._utils.validation import as_block, check_rows, check_targets, check_weights, require_finite

__all__ = ["Block", "Blocks", "Expansion", "Readout"]


class Expansion(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, ABC):
    """Turns sequences into features. Its weights depend on the number of inputs, not on the data.

    A subclass supplies `count_features`, `build` and `compile`.
    """

    n_features_in_: int
    n_features_out_: int
    seed_: int  # for what a model adds: feedback weights and training noise

    @abstractmethod
    def count_features(self, n_inputs: int) -> int:
        """Return the number of features, quickly and from the parameters alone."""

    @abstractmethod
    def build(self, n_inputs: int, rng: np.random.Generator) -> None:
        """Check the parameters and set the fitted attributes."""

    @abstractmethod
    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        """Return the compiled form. Each column of `feedback_weights` is one more input."""

    def feedback_units(self) -> int:
        """Return the rows that feedback weights need, or 0 if outputs cannot be fed back."""
        return 0

    def saturation(self, inputs: Array) -> float:
        """Return the share of units that these rows drive into the flat part of the activation."""
        return 0.0

    def prepare(self, n_inputs: int) -> None:
        """Fit without data."""
        rng = make_rng(getattr(self, "random_state", None))
        self.build(n_inputs, rng)
        self.n_features_in_ = n_inputs
        self.n_features_out_ = self.count_features(n_inputs)
        self.seed_ = draw_seed(rng)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Expansion:
        """Draw the weights for as many inputs as `X` has columns."""
        self.prepare(check_sequences(self, X, reset=True).n_columns)
        return self

    def transform(self, X: Any, initial_state: Any = None) -> Any:
        """Return the features at every step, starting from rest or from `initial_state`.

        A list of 2-D arrays, or a 3-D array, is many sequences and gives a result of that form.
        """
        self._require_fitted()
        dynamics = self.compile()
        dtype, width = dynamics.dtype, dynamics.n_features
        sequences = check_sequences(self, X, reset=False, dtype=dtype)
        initial = check_initial_state(initial_state, len(sequences), dynamics)
        require_memory(
            sequences.n_rows * width * dtype.itemsize,
            f"keeping {width:,} features for {sequences.n_rows:,} steps",
            "transform fewer rows at a time, or use ESNRegressor, which does not keep them",
        )
        out = np.empty((sequences.n_rows, width), dtype)
        with progress_bar(getattr(self, "verbose", False), len(out), "transform") as progress:
            run = Pass(dynamics, initial, progress)
            for window in windows(sequences.offsets, block_rows(sequences.n_columns)):
                inputs = sequences.rows(window.rows.start, window.rows.stop, dtype)
                run.features(window, inputs, out[window.rows])
        return sequences.like_input(out)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def new_expansion(reservoir: object, default: Expansion, seed: Seed) -> Expansion:
    """Return an unfitted copy of a model's `reservoir`, with the model's seed if it has none."""
    reservoir = default if reservoir is None else reservoir
    if not isinstance(reservoir, Expansion):
        raise ValueError(f"reservoir must be a Reservoir or the like; got reservoir={reservoir!r}")
    expansion: Expansion = clone(reservoir)
    rng = make_rng(seed)
    if getattr(expansion, "random_state", 0) is None:
        expansion.set_params(
            random_state=seed if isinstance(seed, int | np.integer) else draw_seed(rng)
        )
    return expansion


class Readout(MultiOutputMixin, RegressorMixin, Estimator, ABC):
    """A linear model that learns from blocks of features. A subclass supplies `learn_blocks`."""

    coef_: Array
    intercept_: Any
    n_features_in_: int

    @abstractmethod
    def learn_blocks(self, blocks: Blocks, *, resume: bool) -> None:
        """Learn from the blocks, on top of what is known if `resume`, and call `set_weights`.

        Must replace arrays, not change them: models resume on a shallow copy of their readout, so
        that a failure leaves the original as it was.
        """

    def check_size(self, n_rows: int, n_features: int) -> None:
        """Refuse a fit that cannot fit in memory. Models ask before they build their features."""

    def fit_blocks(self, blocks: Blocks, *, resume: bool = False) -> None:
        """The entry point for models."""
        if resume and blocks.n_targets != len(self.linear_weights()[1]):
            raise ValueError(
                f"y has {blocks.n_targets} columns, but the model was fitted with "
                f"{len(self.linear_weights()[1])}"
            )
        self.learn_blocks(blocks, resume=resume)
        self.n_features_in_ = blocks.n_features

    def _fit_rows(
        self, X: Any, y: Any, sample_weight: Any, *, resume: bool, whole: bool = False
    ) -> None:
        rows = check_rows(self, X, reset=not resume)
        targets = check_targets(self, y, rows.shape[0])
        weights = check_weights(sample_weight, rows.shape[0], resume=resume)
        blocks = expanded_blocks(rows, targets, weights, rows.shape[1], as_block)
        self.fit_blocks(
            replace(blocks, row_cost=100 * rows.shape[1] if whole else None), resume=resume
        )

    def set_weights(self, coef: Array, intercept: Array, target_shape: tuple[int, ...]) -> None:
        """Store (n_targets, n_features) and (n_targets,) weights in scikit-learn's shapes."""
        self.coef_ = as_block(coef if target_shape else coef[0])
        self.intercept_ = intercept if target_shape else intercept[0]

    def linear_weights(self) -> tuple[Array, Array]:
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
