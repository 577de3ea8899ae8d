"""The rows from which a backtest forecasts, and those that a model may learn before them."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...._utils.params import check_real
from ...._utils.typing import Array
from ..model import TooShortError
from ..panel import Panel, ranges


class Windows(NamedTuple):
    """Origins, sorted by series and row. With dates, those of one turn are at the same date."""

    series: Array
    rows: Array
    turns: Array

    @classmethod
    def of(cls, panel: Panel, horizon: int, start: Any, stride: int, count: int | None) -> Windows:
        """Return every origin from `start` on, or the last `count`, that a series has room for."""
        # Outside a table, a position counts only the rows that were given.
        given = None if panel.absent is None or panel.form.table else ~panel.absent
        lengths, starts = panel.lengths, panel.offsets[:-1]
        earliest = np.ones_like(lengths) if start is None else _start_rows(start, panel, given)
        if earliest.max() < 1:
            raise ValueError(f"{start=} leaves no rows to forecast from")
        if start is not None and (room := (lengths - earliest).max()) < horizon:
            advice = ""
            if isinstance(start, numbers.Integral) and len(panel) == 1:
                n_rows = lengths[0] if given is None else given.sum()
                advice = f"; a whole number is a position among the {n_rows:,} rows"
            raise ValueError(
                f"{start=} leaves {max(room, 0)} rows to forecast, but {horizon=} needs at least "
                f"{horizon}{advice}"
            )
        firsts, last = earliest, 2**60
        if count is not None:
            ends, span = panel.rows_to_end(), horizon + stride * (count - 1)
            if start is None and span >= ends.max():
                raise TooShortError(
                    f"n_windows={count} with {horizon=} and {stride=} needs more than {span:,} "
                    f"rows, but y has {ends.max():,}"
                )
            stride, last = min(stride, int(ends.max())), min(count, int(ends.max())) - 1
            firsts = ends - horizon - stride * last
        stride = min(stride, 2**40)
        if len(panel) > 1:  # An origin needs a value before it.
            known = np.flatnonzero(np.append(~np.isnan(panel.values).all(axis=1), True))
            earliest = np.maximum(earliest, known[known.searchsorted(starts)] - starts + 1)
        begins = np.maximum(-((firsts - earliest) // stride), 0)
        stops = np.minimum((lengths - horizon - firsts) // stride, last) + 1
        series = np.arange(len(panel)).repeat(np.maximum(stops - begins, 0))
        if not len(series):
            raise ValueError("no series has values before the rows to forecast")
        turns = ranges(begins, stops)
        return cls(series, firsts[series] + stride * turns, turns)

    def pick(self, chosen: Array) -> Windows:
        return Windows(*(own[chosen] for own in self))

    def first_moment(self, panel: Panel) -> float:
        moments, starts = panel.calendar.moments(panel.lengths)
        return float(moments[starts[self.series] + self.rows].min())

    def rows_before(self, panel: Panel) -> Array:
        """Count the rows of each series that precede every origin, or without dates, its own."""
        if panel.timeline:
            return np.clip(panel.calendar.rows_until(self.first_moment(panel)), 0, panel.lengths)
        counts = np.zeros(len(panel), np.intp)
        own, firsts = np.unique(self.series, return_index=True)
        counts[own] = self.rows[firsts]
        return counts


def _start_rows(start: Any, panel: Panel, given: Array | None) -> Array:
    """Return the place of `start` among the rows of each series, which may lie beyond them."""
    sizes, calendar = panel.lengths, panel.calendar
    is_share = isinstance(start, float | np.floating | bool)
    if not is_share and not isinstance(start, numbers.Integral):
        places = np.array([_place_of(start, grid.times) for grid in calendar.grids])
        return places[calendar.which] - calendar.firsts
    times = None
    if panel.timeline or (len(panel) == 1 and given is not None):
        moments = panel.row_moments()
        times = np.sort(pd.unique(moments if given is None or is_share else moments[given]))
        sizes = np.array([len(times)])
    if is_share:
        positions = np.round(check_real("start", start, above=0, below=1) * sizes).astype(np.intp)
    else:
        positions = np.clip(int(start), -(2**60), 2**60) + sizes * (int(start) < 0)
    if times is None:
        return np.minimum(positions, sizes)
    if positions[0] >= len(times):
        return panel.lengths
    return calendar.rows_until(times[max(positions[0], 0)])


def _place_of(start: Any, index: Any) -> int:
    if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        raise ValueError(f"y has no dates, so start must be a row or a share; got start={start!r}")
    try:
        return int(index.slice_locs(start)[0])
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(f"start={start!r} is not a time like those of y: {error}") from None
