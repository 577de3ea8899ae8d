"""Distances from rows to centres, for arrays in memory or on disk."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ..._core import kmeans as core
from ..._utils.docstrings import ROWS, documented_like
from ..._utils.runtime import block_rows, require_memory, row_slices
from ..._utils.typing import Array
from ..._utils.validation import as_block


def working_dtype(X: Any) -> type[np.floating[Any]]:
    """Return float32 for float32 rows, and float64 for any others."""
    return np.float32 if X.dtype == np.float32 else np.float64


def row_blocks(X: Any) -> Iterator[tuple[slice, Array]]:
    """Yield the rows of `X` in blocks that compiled code can take."""
    for rows in row_slices(X.shape[0], block_rows(X.shape[1])):
        yield rows, as_block(X[rows], working_dtype(X))


def row_source(X: Any) -> tuple[int, Callable[[], Iterator[Array]]]:
    """Return the number of rows and a reader of their blocks, for passes in compiled code."""
    return X.shape[0], lambda: (block for _, block in row_blocks(X))


def require_finite_distances(squared: Any) -> None:
    if not np.isfinite(squared).all():
        raise ValueError("X is too large: its squared distances overflow float64; scale it down")


def nearest_centers(X: Any, centers: Array) -> tuple[Array, Array]:
    """Return the index of the nearest centre to each finite row, and the squared distance to it."""
    centers = as_block(centers)
    labels, squared = np.empty(X.shape[0], np.int32), np.empty(X.shape[0])
    for rows, block in row_blocks(X):
        core.nearest(block, centers, labels[rows], squared[rows], None)
    require_finite_distances(squared)
    return labels, squared


def squared_distances(X: Any, centers: Array) -> Array:
    """Return the squared distance from each finite row to each centre."""
    n, k = X.shape[0], len(centers)
    require_memory(8 * n * k, f"a matrix of {n:,} x {k:,} distances", "pass fewer rows at a time")
    centers, out = as_block(centers), np.empty((n, k))
    for rows, block in row_blocks(X):
        core.squared_distances(as_block(block), centers, out[rows], None)
    require_finite_distances(out.max())
    return out


class NearestCenter(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """The methods of an estimator that describes rows by their distances to `cluster_centers_`."""

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _distance_dtype(self, rows: Array) -> Any:
        return np.float64

    @documented_like(ROWS)
    def predict(self, X: Any) -> Array:
        """Return the index of the nearest centre to each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Row numbers of `cluster_centers_`.
        """
        return nearest_centers(self._checked_rows(X), self.cluster_centers_)[0]

    @documented_like(ROWS)
    def transform(self, X: Any) -> Array:
        """Return the distance from each row to each centre.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_centers)
            Euclidean distances.
        """
        rows = self._checked_rows(X)
        squared = squared_distances(rows, self.cluster_centers_)
        return np.sqrt(squared, out=squared).astype(self._distance_dtype(rows), copy=False)
