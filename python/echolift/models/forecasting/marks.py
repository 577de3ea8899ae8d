"""Short runs of the rows that a model learnt, by which `backtest` knows rows it must not score."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from .rows import Joined
from .series import Series

MARK_ROWS = 16
_MOST_MARKS, _MOST_MARKED_COLUMNS = 128, 1024  # of one series; over all series


@dataclass(frozen=True)
class Marks(Saveable):
    """The first run of every series, then the last run of every series, then those between."""

    runs: Array  # (mark, row, column); rows past a run's length mean nothing
    lengths: Array
    owners: Array
    places: Array  # the row of its series at which each run begins

    _shapes = {"runs": ("marks", MARK_ROWS, "columns")} | dict.fromkeys(
        ["lengths", "owners", "places"], ("marks",)
    )

    @classmethod
    def of(cls, rows: Joined) -> Marks:
        sizes = rows.lengths
        series, short = np.arange(len(sizes)), np.minimum(sizes, MARK_ROWS)
        affordable = _MOST_MARKED_COLUMNS // (len(sizes) * rows.values.shape[1])
        counts = np.minimum(sizes // MARK_ROWS, min(_MOST_MARKS, max(affordable, 2)))
        middle = series.repeat(counts)
        ranks = np.arange(len(middle)) - (counts.cumsum() - counts)[middle]
        spread = (2 * ranks + 1) * sizes[middle] // (2 * counts[middle]) - MARK_ROWS // 2
        owners = np.concatenate([series, series, middle])
        places = np.concatenate([0 * sizes, sizes - short, spread])
        runs = _runs(rows, rows.offsets[owners] + places)
        # A run of a few distinct values could turn up in any other series.
        kept = (np.diff(np.sort(runs, axis=1), axis=1) > 0).sum(axis=(1, 2)) >= MARK_ROWS // 4
        kept[: 2 * len(sizes)] = True
        return cls(runs[kept], short[owners[kept]], owners[kept], places[kept])

    def extended(self, rows: Joined, n_rows: Array) -> Marks:
        """Return the marks after learning `rows`, which bring the series to `n_rows`."""
        last, short = slice(len(n_rows), 2 * len(n_rows)), np.minimum(rows.lengths, MARK_ROWS)
        runs, lengths, places = self.runs.copy(), self.lengths.copy(), self.places.copy()
        runs[last] = _runs(rows, rows.offsets[1:] - short)
        lengths[last], places[last] = short, n_rows - short
        return replace(self, runs=runs, lengths=lengths, places=places)

    def reach_past(self, panel: list[Series], starts: list[int]) -> bool:
        """Tell whether the marks place what was learnt past the start of any of these series."""
        if panel[0].values.shape[1] != self.runs.shape[2]:
            return False
        limits, n = np.array(starts), int(self.owners.max()) + 1
        learnt = (self.places + self.lengths)[n : 2 * n]
        if len(panel) == n and self._begin(Joined.of(panel)):
            # These are the model's own series, so shared runs, such as zeros, mean nothing.
            return bool((learnt > limits).any())
        finder, aligned = _Finder(panel), []
        for k, (i, place) in enumerate(zip(self.owners, self.places, strict=True)):
            owners, rows = finder.find(self.runs[k, : self.lengths[k]])
            if k < n:
                # These begin as the model's series did, so a repeating pattern cannot mislead.
                aligned.append(owners[rows == 0])
                late = learnt[i] > limits[aligned[i]]
            else:
                late = (rows + learnt[i] - place > limits[owners]) & ~np.isin(owners, aligned[i])
            if late.any():
                return True
        return False

    def _begin(self, rows: Joined) -> bool:
        """Tell whether each series begins with its own first run."""
        first = slice(len(rows.lengths))
        inside = np.arange(MARK_ROWS) < self.lengths[first, None]
        return bool((rows.lengths >= self.lengths[first]).all()) and np.array_equal(
            _runs(rows, rows.offsets[:-1])[inside], self.runs[first][inside], equal_nan=True
        )


def _runs(rows: Joined, starts: Array) -> Array:
    return rows.values.take(starts[:, None] + np.arange(MARK_ROWS), axis=0, mode="clip")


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
