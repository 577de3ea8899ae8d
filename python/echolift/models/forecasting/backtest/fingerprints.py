"""Recognises rows that a model has learnt, which `backtest` must not score, by short runs."""

from __future__ import annotations

import numpy as np

from ...._utils.typing import Array
from ..panel import Panel, RowLog, ranges

_RUN_ROWS = 16
_MOST_RUNS, _MOST_RUN_COLUMNS = 128, 1024  # of one series; over all series


def has_learnt(log: RowLog, panel: Panel, starts: Array) -> bool:
    """Tell whether the rows learnt from `log` reach past the start of any series of `panel`."""
    own, learnt = log.joined, log.n_learnt()
    if panel.values.shape[1] != own.values.shape[1]:
        return False
    lengths = np.minimum(learnt, _RUN_ROWS)
    if _begin_alike(own, panel, lengths):
        # These are the model's own series, so shared runs, such as zeros, mean nothing.
        return bool((learnt > starts).any())
    finder = _Finder(panel)
    aligned: list[Array] = []
    for k, place in zip(*_run_places(own, learnt), strict=True):
        owners, rows = finder.find(own.values[own.offsets[k] + place :][: lengths[k]])
        if len(aligned) < len(own):
            # These begin as the model's series did, so a repeating pattern cannot mislead.
            aligned.append(owners[rows == 0])
            late = learnt[k] > starts[aligned[k]]
        else:
            late = (rows + learnt[k] - place > starts[owners]) & ~np.isin(owners, aligned[k])
        if late.any():
            return True
    return False


def _begin_alike(first: Panel, second: Panel, lengths: Array) -> bool:
    if len(first) != len(second) or (second.lengths < lengths).any():
        return False
    return np.array_equal(first.cut(lengths).values, second.cut(lengths).values, equal_nan=True)


def _run_places(panel: Panel, sizes: Array) -> tuple[Array, Array]:
    """Return the series and row of each one's first run, then of each last one, then of others."""
    series = np.arange(len(sizes))
    affordable = _MOST_RUN_COLUMNS // (len(sizes) * panel.values.shape[1])
    counts = np.minimum(sizes // _RUN_ROWS, min(_MOST_RUNS, max(affordable, 2)))
    owners, ranks = series.repeat(counts), ranges(0 * counts, counts)
    places = (2 * ranks + 1) * sizes[owners] // (2 * counts[owners]) - _RUN_ROWS // 2
    runs = panel.values[(panel.offsets[owners] + places)[:, None] + np.arange(_RUN_ROWS)]
    # A run of a few distinct values could turn up in any other series.
    kept = (np.diff(np.sort(runs, axis=1), axis=1) > 0).sum(axis=(1, 2)) >= _RUN_ROWS // 4
    lasts = np.maximum(sizes - _RUN_ROWS, 0)
    return np.r_[series, series, owners[kept]], np.r_[0 * sizes, lasts, places[kept]]


class _Finder:
    """Looks runs up in sorted columns, so that many series cost no more than one long one."""

    def __init__(self, panel: Panel) -> None:
        self._values, self._offsets = panel.values, panel.offsets
        self._sorted: dict[int, tuple[Array, Array]] = {}

    def find(self, run: Array) -> tuple[Array, Array]:
        """Return the series and the row of each occurrence. A value missing from `run` is free."""
        if np.isnan(run).all():
            return np.empty(0, np.intp), np.empty(0, np.intp)
        row, column = divmod(int(np.nanargmax(np.abs(run))), run.shape[1])
        if column not in self._sorted:
            order = np.argsort(self._values[:, column])
            self._sorted[column] = order, self._values[order, column]
        order, keys = self._sorted[column]
        with np.errstate(over="ignore"):
            # The same rows may have been through float32 or text, but an offset is no likeness.
            spread = np.fmax.reduce(run) - np.fmin.reduce(run)
            slack = np.minimum(2e-7 * np.abs(run), 1e-3 * spread)
            lows, highs = run - slack, run + slack
        first = np.searchsorted(keys, lows[row, column])
        places = order[first : np.searchsorted(keys, highs[row, column], "right")] - row
        places = places[(places >= 0) & (places + len(run) <= len(self._values))]
        for i, (low, high) in enumerate(zip(lows, highs, strict=True)):
            found = self._values[places + i]
            places = places[(((low <= found) & (found <= high)) | np.isnan(low)).all(axis=1)]
        owners = np.searchsorted(self._offsets, places, "right") - 1
        inside = places + len(run) <= self._offsets[owners + 1]
        return owners[inside], (places - self._offsets[owners])[inside]
