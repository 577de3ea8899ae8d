"""Standardisation of columns, from statistics gathered a block at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core import scaling as core
from .estimator import Saveable
from .runtime import block_rows, row_slices, warn
from .typing import Array
from .validation import as_block

_BLOCK_VALUES = 1 << 17
_JUDGING_ROWS = 4096  # the most rows that are searched for a column's usual range
_LEAST_CHANGE = 1e-8  # of a constant; less may be rounding, which grows as a stream goes on
# The rows of the table of statistics, as in scaling.hpp.
_TABLE_ROWS = 8
_MEAN, _DEVIATION, _SCALE, _LEAST, _GREATEST, _WEIGHT, _TAKEN, _IGNORED = range(_TABLE_ROWS)
_EQUAL = np.empty(0)


def _blocks(X: Any, weights: Array | None) -> Iterator[tuple[Array, Array]]:
    for rows in row_slices(X.shape[0], max(64, _BLOCK_VALUES // X.shape[1])):
        yield as_block(X[rows]), _EQUAL if weights is None else as_block(weights[rows])


def _sample(X: Any, weights: Array | None) -> tuple[Array, float]:
    """Return some of the rows that count, and how many rows each of them stands for."""
    n = X.shape[0] if weights is None else np.count_nonzero(weights)
    stride = max(n / min(_JUDGING_ROWS, block_rows(X.shape[1])), 1.0)
    parts = (block[part > 0] if len(part) else block for block, part in _blocks(X, weights))
    if stride > 1:  # At random, since a fixed stride could miss every beat of a periodic signal.
        rng = np.random.default_rng(0)
        parts = (rows[rng.random(len(rows)) * stride < 1] for rows in parts)
    return np.concatenate(list(parts)), stride


class ColumnScaler(Saveable):
    """The mean and standard deviation of each column. It never changes: `updated` makes another.

    NaN is left out, and so are glitches: a few values that lie 30 times further out than the rest.
    With no rows seen it leaves values as they are, which serves for `standardize=False`.
    """

    _shapes = {"table": (_TABLE_ROWS, "d")}

    def __init__(self, n_columns: int) -> None:
        self.table: Array = np.zeros((_TABLE_ROWS, n_columns))
        self.table[_SCALE] = 1

    @property
    def mean(self) -> Array:
        return self.table[_MEAN]

    @property
    def deviation(self) -> Array:
        return self.table[_DEVIATION]

    @property
    def scale(self) -> Array:
        """The divisor of each column: its deviation, or 1 if it is constant but for rounding."""
        return self.table[_SCALE]

    @property
    def extremes(self) -> Array:
        """The least and the greatest value of each column that was no glitch, as two rows."""
        return self.table[_LEAST : _GREATEST + 1]

    @property
    def count(self) -> float:
        """The total weight of the rows seen."""
        return float(self.table[_WEIGHT].max(initial=0))

    def updated(self, X: Any, weights: Array | None = None, *, screen: bool = True) -> ColumnScaler:
        """Return the statistics of the rows seen so far and those of `X`, which may hold NaN.

        `X` needs only a 2-D `shape` and slices of rows. Without `screen`, no value is a glitch.
        """
        limits = np.empty((2, X.shape[1]))
        limits[0], limits[1] = -np.inf, np.inf
        table = self._with_rows(X, weights, limits)
        if screen and (suspects := core.suspects(table)):
            sample, stride = _sample(X, weights)
            core.set_limits(sample, suspects, stride, as_block(self.table), limits)
            if ((table[_LEAST] < limits[0]) | (table[_GREATEST] > limits[1])).any():
                table = self._with_rows(X, weights, limits)
        return self._from_table(table)

    def woken(self, X: Any, weights: Array | None = None) -> ColumnScaler:
        """Return a scaler in which a column that was constant has its range in `X` as its unit.

        The rows seen so far scale to zero there under any unit, so a fit to them still holds.
        """
        constant = self.scale != self.deviation
        if not constant.any() or not self.count:
            return self
        new, table = ColumnScaler(len(constant)).updated(X, weights), self.table.copy()
        reach = np.where(new.table[_WEIGHT] > 0, np.abs(new.extremes - self.mean).max(axis=0), 0)
        constant &= reach > _LEAST_CHANGE * np.abs(self.mean)
        table[_DEVIATION, constant] = reach[constant]
        return self._from_table(table)

    def without_glitches(self, X: Any, weights: Array | None) -> Array | None:
        """Return weights that are 0 in the rows with a glitch, among rows that have been seen.

        Such a row would outweigh all the others in a regression, so this warns and sets it aside.
        """
        if not self.table[_IGNORED].any():
            return weights
        low, high = np.where(self.table[_IGNORED] > 0, self.extremes, [[-np.inf], [np.inf]])
        blocks = (block for block, _ in _blocks(X, None))
        glitched = np.concatenate([((b < low) | (b > high)).any(axis=1) for b in blocks])
        weights = np.ones(len(glitched)) if weights is None else weights
        if len(rows := np.flatnonzero(glitched & (weights > 0))) and weights[~glitched].any():
            values = as_block(X[rows[0] : rows[0] + 1])[0]
            column = ((values < low) | (values > high)).argmax()
            warn(
                f"X has {values[column]:g} at row {rows[0]}, column {column}, far beyond the other "
                f"values, so the fit leaves out such rows ({len(rows)} in all); if they are real, "
                "transform the column, or scale X yourself and pass standardize=False"
            )
            return np.where(glitched, 0.0, weights)
        return weights

    def require_single_precision(self) -> None:
        """Refuse float32 for a column that varies too little beside its offset."""
        if (lost := (np.abs(self.mean) > 1e5 * self.scale) & (self.scale == self.deviation)).any():
            raise ValueError(
                f"float32 cannot resolve column {lost.argmax()}, whose offset dwarfs its "
                "variation; subtract the offset, or use dtype='float64'"
            )

    def uncentred(self) -> ColumnScaler:
        """Return a scaler that keeps signs: it only divides, by the root mean square."""
        table = self.table.copy()
        table[_DEVIATION], table[_MEAN] = np.hypot(self.deviation, self.mean), 0
        return self._from_table(table)

    def with_units(self, columns: Array, mean: Any = 0, deviation: Any = 1) -> ColumnScaler:
        """Return a scaler with other units for the columns of this mask; by default, their own."""
        table = self.table.copy()
        table[_DEVIATION, columns], table[_MEAN, columns] = deviation, mean
        return self._from_table(table)

    def _with_rows(self, X: Any, weights: Array | None, limits: Array) -> Array:
        table = self.table.copy()
        for block, part in _blocks(X, weights):
            core.add_rows(block, part, limits, table)
        return table

    @staticmethod
    def _from_table(table: Array) -> ColumnScaler:
        if (column := core.set_scales(table)) >= 0:
            raise ValueError(f"the values of column {column} are too large to standardise")
        scaler = ColumnScaler(0)
        scaler.table = table
        return scaler

    def apply(self, X: Any, *, clip: bool = False) -> Array:
        """Return a standardised, C-ordered float64 copy of the rows.

        `clip` is for rows that the scaler has seen: it moves their glitches to the `extremes`.
        """
        out = (as_block(X).clip(*self.extremes) if clip and self.count else as_block(X)) - self.mean
        out /= self.scale
        return out

    def invert(self, X: Array) -> Array:
        """Return standardised rows in their original units."""
        return X * self.scale + self.mean
