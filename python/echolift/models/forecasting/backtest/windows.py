"""The rows from which a backtest forecasts."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...._utils.params import check_real
from ...._utils.typing import Array
from ..panel import Panel, ranges


@dataclass(frozen=True)
class Schedule:
    """Series `k` is forecast from `counts[k]` origins, `stride` apart from row `firsts[k]` on."""

    firsts: Array
    counts: Array
    stride: int

    @classmethod
    def between(
        cls, earliest: Array, latest: Array, stride: int, n_windows: int | None
    ) -> Schedule:
        """Return every origin from the earliest on, or the last `n_windows` up to the latest."""
        counts = np.maximum((latest - earliest) // stride + 1, 0)
        if n_windows is None:
            return cls(earliest, counts, stride)
        counts = np.minimum(counts, n_windows)
        return cls(latest - stride * (counts - 1), counts, stride)

    def after(self, rows: Array) -> Schedule:
        """Leave out the origins at or before these rows."""
        lost = np.clip((rows - self.firsts) // self.stride + 1, 0, self.counts)
        return Schedule(self.firsts + self.stride * lost, self.counts - lost, self.stride)

    def __getitem__(self, series: Array) -> Schedule:
        return Schedule(self.firsts[series], self.counts[series], self.stride)

    def origins(self) -> tuple[Array, Array]:
        """Return the series and the row of every origin."""
        series = np.arange(len(self.counts)).repeat(self.counts)
        return series, self.firsts[series] + self.stride * ranges(0 * self.counts, self.counts)


def start_rows(start: Any, panel: Panel, given: Array | None) -> Array:
    """Return the place of `start` among each series' evenly spaced rows.

    A position counts only the rows of the panel that were `given`. None is all of them.
    """
    lengths, calendar = panel.lengths, panel.calendar
    if isinstance(start, float | np.floating | bool):
        return np.round(check_real("start", start, above=0, below=1) * lengths).astype(np.intp)
    if not isinstance(start, numbers.Integral):
        places = np.array([_place_of(start, grid.times) for grid in calendar.grids])
        return np.clip(places[calendar.which] - calendar.firsts, 0, lengths)
    edges = panel.offsets if given is None else given.searchsorted(panel.offsets)
    sizes = np.diff(edges)
    positions = np.clip(int(start), -(2**60), 2**60) + (sizes if int(start) < 0 else 0 * sizes)
    rows = positions
    if given is not None:
        found = given[edges[:-1] + np.clip(positions, 0, sizes - 1)] - panel.offsets[:-1]
        rows = np.where(positions > 0, found, positions)
    return np.where(positions >= sizes, lengths, rows)


def _place_of(start: Any, index: Any) -> int:
    if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        raise ValueError(f"y has no dates, so start must be a row or a share; got start={start!r}")
    try:
        return int(index.slice_locs(start)[0])
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(f"start={start!r} is not a time like those of y: {error}") from None
