"""A fixed layer of units as a transformer."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._core.hidden_layer import Layer
from .._utils.docstrings import ROWS, documented_like, for_models
from .._utils.estimator import Estimator
from .._utils.runtime import block_rows, require_memory, row_slices
from .._utils.scaling import ColumnScaler
from .._utils.typing import Array
from .._utils.validation import as_block, check_rows

DEFAULT_UNITS = 500


def expand(layer: Layer, X: Any, scaler: ColumnScaler | None = None) -> Array:
    """Return the features of the finite rows of `X`, scaled by `scaler` as they are read."""
    (n, d), k = X.shape, layer.n_features
    require_memory(8 * n * k, f"a matrix of {n:,} x {k:,} features", "pass fewer rows at a time")
    scaler, out = scaler or ColumnScaler(d), np.empty((n, k))
    for rows in row_slices(n, block_rows(d)):
        layer.expand(as_block(X[rows]), scaler.mean, scaler.scale, rows.start, out[rows], None)
    return out


class LayerFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, ABC):
    """An expansion whose features depend on their own row alone."""

    n_features_in_: int

    @for_models
    @abstractmethod
    def compile(self, factor: float = 1.0, units: slice | Array = slice(None)) -> Layer:
        """Return the compiled layer of the chosen units, each made `factor` times as broad."""

    @for_models
    @abstractmethod
    def broaden(self, factor: float) -> None:
        """Make every unit `factor` times as broad."""

    @property
    @abstractmethod
    def n_placed(self) -> int:
        """The number of units that were placed."""

    @property
    def _n_features_out(self) -> int:
        return self.n_placed

    @property
    def n_features_out_(self) -> int:
        """The number of features."""
        self._require_fitted()
        return self._n_features_out

    @documented_like(ROWS)
    def transform(self, X: Any) -> Array:
        """Return the features of each row, in float64.

        Returns
        -------
        features : ndarray of shape (n_samples, n_features_out_)
            One column per unit.
        """
        self._require_fitted()
        return expand(self.compile(), check_rows(self, X, reset=False))
