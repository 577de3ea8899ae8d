"""Standardisation of columns, from statistics gathered a block at a time."""

import copy
from typing import Any

import numpy as np

from .estimator import Saveable
from .runtime import row_slices
from .typing import Array
from .validation import as_block

_BLOCK_VALUES = 1 << 17


def _moments(block: Array, share: Array) -> tuple[Array, Array]:
    """Return the means and standard deviations of columns, for row weights that sum to 1."""
    # Measuring from a row keeps large offsets out, and leaves a constant column exactly zero.
    origin = block[share.argmax()]
    offsets = block - origin
    # Squares of the raw values could overflow or vanish.
    unit = np.abs(offsets).max(axis=0)
    offsets /= np.where(unit > 0, unit, 1)
    mean = np.einsum("i,ij->j", share, offsets)
    offsets -= mean
    return origin + unit * mean, unit * np.sqrt(np.einsum("i,ij,ij->j", share, offsets, offsets))


class ColumnScaler(Saveable):
    """The mean and standard deviation of each column. It never changes: `updated` makes another.

    With no rows seen it leaves values as they are, which serves for `standardize=False`.
    """

    _shapes = {"mean": ("d",), "deviation": ("d",)}

    def __init__(self, n_columns: int) -> None:
        self.count = 0.0
        self.mean: Array = np.zeros(n_columns)
        self.deviation: Array = np.zeros(n_columns)

    @property
    def scale(self) -> Array:
        """The divisor of each column: its deviation, or 1 if it is constant up to rounding."""
        noise = np.maximum(np.finfo(float).eps * np.abs(self.mean), np.finfo(float).tiny)
        return np.where(self.deviation > noise, self.deviation, 1.0)

    def updated(self, X: Any, weights: Array | None = None) -> "ColumnScaler":
        """Return the statistics of the rows seen so far and the finite, 2-D rows of `X`."""
        new = ColumnScaler(0)
        vars(new).update(vars(self))
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in row_slices(X.shape[0], max(16, _BLOCK_VALUES // X.shape[1])):
                block = as_block(X[rows])
                part = np.ones(len(block)) if weights is None else weights[rows]
                if not part.all():
                    block, part = block[part > 0], part[part > 0]
                if total := float(part.sum()):
                    new._merge(total, *_moments(block, part / total))
        if not (good := np.isfinite(new.mean) & np.isfinite(new.deviation)).all():
            raise ValueError(f"the values of column {good.argmin()} are too large to standardise")
        return new

    def woken(self, X: Any, weights: Array | None = None) -> "ColumnScaler":
        """Return a scaler in which a column that was constant has its range in `X` as its unit.

        The rows seen so far scale to zero there under any unit, so what they taught still holds.
        """
        asleep = np.flatnonzero(self.scale != self.deviation)
        if not self.count or not len(asleep):
            return self
        reach = np.zeros(len(asleep))
        for rows in row_slices(X.shape[0], max(16, _BLOCK_VALUES // X.shape[1])):
            block = as_block(X[rows])[:, asleep]
            block = block if weights is None else block[weights[rows] > 0]
            reach = np.maximum(reach, np.abs(block - self.mean[asleep]).max(axis=0, initial=0))
        new = copy.copy(self)
        new.deviation = self.deviation.copy()
        new.deviation[asleep] = reach
        return new

    def _merge(self, count: float, mean: Array, deviation: Array) -> None:
        old, new = self.count / (self.count + count), count / (self.count + count)
        step = mean - self.mean
        within = np.hypot(np.sqrt(old) * self.deviation, np.sqrt(new) * deviation)
        self.deviation = np.hypot(within, np.sqrt(old * new) * step)
        self.mean = self.mean + new * step
        self.count += count

    def apply(self, X: Any) -> Array:
        """Return a standardised, C-ordered float64 copy of the rows."""
        out = as_block(X) - self.mean
        out /= self.scale
        return out

    def invert(self, X: Array) -> Array:
        """Return standardised rows in their original units."""
        return X * self.scale + self.mean
