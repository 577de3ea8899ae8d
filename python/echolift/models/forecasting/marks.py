"""Short runs of the rows that a model learnt, by which `backtest` knows rows it must not score."""

from __future__ import annotations

import numpy as np

from ..._utils.typing import Array
from .base import Forecaster
from .series import Series

MARK_ROWS = 16
_MOST_MARKS, _MOST_MARKED_COLUMNS = 128, 1024  # of one series; over all series


def middle_marks(values: Array, n_series: int) -> tuple[Array, Array]:
    """Return evenly spread runs as (mark, row, column), and the row where each begins."""
    affordable = _MOST_MARKED_COLUMNS // (n_series * values.shape[1])
    count = min(len(values) // MARK_ROWS, _MOST_MARKS, max(affordable, 2))
    places = (2 * np.arange(count) + 1) * len(values) // max(2 * count, 1) - MARK_ROWS // 2
    marks = values[places[:, None] + np.arange(MARK_ROWS)]
    # A run of a few distinct values could turn up in any other series.
    distinct = (np.diff(np.sort(marks, axis=1), axis=1) > 0).sum(axis=(1, 2))
    telling = distinct >= MARK_ROWS // 4
    return marks[telling], places[telling]


def has_learnt(model: Forecaster, panel: list[Series], starts: list[int]) -> bool:
    """Tell whether the model's marks place what it learnt past the start of any series."""
    if panel[0].values.shape[1] != model.n_features_in_:
        return False
    limits, firsts = np.array(starts), model.first_rows_
    if len(panel) == len(firsts) and all(
        np.array_equal(first, series.values[: len(first)], equal_nan=True)
        for first, series in zip(firsts, panel, strict=True)
    ):
        # These are the model's own series, so runs that they share, such as zeros, mean nothing.
        return bool((np.array(model.n_rows_learnt_) > limits).any())
    finder = _Finder(panel)
    for i, count in enumerate(model.n_rows_learnt_):
        owners, rows = finder.find(firsts[i])
        # These begin as the model's series did, so a repeating pattern cannot mislead about them.
        aligned = owners[rows == 0]
        if (count > limits[aligned]).any():
            return True
        marks = [(model.last_rows_[i], count - len(model.last_rows_[i]))]
        marks += zip(model.middle_rows_[i], model.middle_places_[i], strict=True)
        for mark, place in marks:
            owners, rows = finder.find(mark)
            if ((rows + count - place > limits[owners]) & ~np.isin(owners, aligned)).any():
                return True
    return False


class _Finder:
    """Looks runs up in sorted columns, so that many series cost no more than one long one."""

    def __init__(self, panel: list[Series]) -> None:
        self._values = np.concatenate([series.values for series in panel])
        self._offsets = np.cumsum([0, *map(len, panel)])
        self._sorted: dict[int, tuple[Array, Array]] = {}

    def find(self, mark: Array) -> tuple[Array, Array]:
        """Return the series and the row of each occurrence. A value missing from `mark` is free."""
        if np.isnan(mark).all():
            return np.empty(0, np.intp), np.empty(0, np.intp)
        row, column = divmod(int(np.nanargmax(np.abs(mark))), mark.shape[1])
        if column not in self._sorted:
            order = np.argsort(self._values[:, column])
            self._sorted[column] = order, self._values[order, column]
        order, keys = self._sorted[column]
        with np.errstate(over="ignore"):
            # The same rows may have been through float32 or text, but an offset is no likeness.
            spread = np.fmax.reduce(mark) - np.fmin.reduce(mark)
            slack = np.minimum(2e-7 * np.abs(mark), 1e-3 * spread)
            lows, highs = mark - slack, mark + slack
        first = np.searchsorted(keys, lows[row, column])
        places = order[first : np.searchsorted(keys, highs[row, column], "right")] - row
        places = places[(places >= 0) & (places + len(mark) <= len(self._values))]
        for i, (low, high) in enumerate(zip(lows, highs, strict=True)):
            found = self._values[places + i]
            places = places[(((low <= found) & (found <= high)) | np.isnan(low)).all(axis=1)]
        owners = np.searchsorted(self._offsets, places, "right") - 1
        inside = places + len(mark) <= self._offsets[owners + 1]
        return owners[inside], (places - self._offsets[owners])[inside]
