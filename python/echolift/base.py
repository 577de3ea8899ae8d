"""The base of every expansion that has a state."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone

from .._base import Estimator, all_or_nothing
from .._core import dynamics as core
from .._params import draw_seed, make_rng
from .._runtime import block_rows, progress_bar, require_memory
from .._typing import Array, Seed
from .passes import Pass, check_initial_state, windows
from .sequences import check_sequences


class TemporalExpansion(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, ABC):
    """Turns sequences into features. Its weights depend on the number of inputs, not on the data.

    A subclass supplies `_count_features`, `_build` and `_dynamics`.
    """

    n_features_in_: int
    n_features_out_: int
    seed_: int  # for what a model adds: feedback weights and training noise

    @abstractmethod
    def _count_features(self, n_inputs: int) -> int:
        """Return the number of features, quickly and from the parameters alone."""

    @abstractmethod
    def _build(self, n_inputs: int, rng: np.random.Generator) -> None:
        """Check the parameters and set the fitted attributes."""

    @abstractmethod
    def _dynamics(self, feedback_weights: Array | None = None) -> core.Dynamics:
        """Return the compiled form. Each column of `feedback_weights` is one more input."""

    def _feedback_units(self) -> int:
        """Return the rows that feedback weights need, or 0 if outputs cannot be fed back."""
        return 0

    def _saturation(self, inputs: Array) -> float:
        """Return the share of units that these rows drive into the flat part of the activation."""
        return 0.0

    def _prepare(self, n_inputs: int) -> None:
        """Fit without data."""
        rng = make_rng(getattr(self, "random_state", None))
        self._build(n_inputs, rng)
        self.n_features_in_ = n_inputs
        self.n_features_out_ = self._count_features(n_inputs)
        self.seed_ = draw_seed(rng)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> TemporalExpansion:
        """Draw the weights for as many inputs as `X` has columns."""
        self._prepare(check_sequences(self, X, reset=True).n_columns)
        return self

    def transform(self, X: Any, initial_state: Any = None) -> Any:
        """Return the features at every step, starting from rest or from `initial_state`.

        A list of 2-D arrays, or a 3-D array, is many sequences and gives a result of that form.
        """
        self._require_fitted()
        dynamics = self._dynamics()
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


def new_expansion(reservoir: object, default: TemporalExpansion, seed: Seed) -> TemporalExpansion:
    """Return an unfitted copy of a model's `reservoir`, with the model's seed if it has none."""
    reservoir = default if reservoir is None else reservoir
    if not isinstance(reservoir, TemporalExpansion):
        raise ValueError(f"reservoir must be a Reservoir or the like; got reservoir={reservoir!r}")
    expansion: TemporalExpansion = clone(reservoir)
    rng = make_rng(seed)
    if getattr(expansion, "random_state", 0) is None:
        expansion.set_params(
            random_state=seed if isinstance(seed, int | np.integer) else draw_seed(rng)
        )
    return expansion
