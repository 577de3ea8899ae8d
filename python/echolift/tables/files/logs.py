"""Logs, whose rows are summed per period."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..._utils.runtime import warn
from .formats import check_cells

# By pandas' code. A small m could be minutes.
_STEPS = {"s": "s|secs?|seconds?", "min": "mins?|minutes?", "h": "h|hours?", "D": "d|days?"}
_STEPS |= {"W-MON": "w|weeks?", "MS": "(?-i:M)|months?", "QS": "q|quarters?", "YS": "y|years?"}


def parse_every(every: str) -> Any:
    """Return the pandas offset of a step such as D, 15min or week. Weeks begin on Monday."""
    for code, words in _STEPS.items():
        if found := re.fullmatch(rf"([1-9]\d{{0,2}})? ?({words})", every, re.I):
            return to_offset(f"{found[1] or 1}{code}")
    raise ValueError(f"every= must be a step such as D, W, M, Q, Y, h or 15min, not {every!r}")


def summed(
    frame: pd.DataFrame, owners: np.ndarray, offset: Any, inputs: list[str], absent: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a row per series and period, and its series. Inputs are averaged, and not summed."""
    times = frame.index.start_time if isinstance(frame.index, pd.PeriodIndex) else frame.index
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError("every= needs a column of dates; name it with time=")
    # Multiples count from a fixed day, so that every file has the same periods.
    period = pd.Period(times.min().tz_localize(None), offset.name.split("-")[0].rstrip("S"))
    first = (period - period.ordinal % offset.n).start_time.tz_localize(
        times.tz, True, "shift_forward"
    )
    n_periods = (times.max() - first) // (first + offset - first) + 1
    check_cells((owners.max() + 1) * n_periods, frame.shape[1])
    ends = pd.Series(0, pd.DatetimeIndex([first, times.max() + offset]))
    origin = "start" if isinstance(offset, pd.offsets.Tick) else "start_day"
    grid = ends.resample(offset, closed="left", label="left", origin=origin).size().index
    places = grid.searchsorted(times, "right") - 1
    groups, targets = frame.groupby(owners * len(grid) + places), frame.columns.drop(inputs)
    starts = pd.Series(places).groupby(owners).min().to_numpy()
    known = frame[targets].notna().any(axis=1).to_numpy()  # Later rows hold only future inputs.
    within = np.arange(len(grid))
    since = (within >= starts[:, None]) & (within <= places[known].max(initial=0))
    sums = groups[list(targets)].sum(min_count=1)
    rows = sums.index.union(pd.Index(np.flatnonzero(since)))
    rows = rows[~np.isin(rows % len(grid), _incomplete(times, places, grid))]
    if rows.empty:
        raise ValueError("once its incomplete periods are left out, the table has no rows")
    result = sums.reindex(rows, fill_value=0.0 if absent == "zero" else np.nan)
    for name in inputs:
        result[name] = groups[name].mean() if frame[name].dtype.kind == "f" else groups[name].last()
    owners, places = np.divmod(rows.to_numpy(), len(grid))
    return result.set_axis(grid[places]), owners


def _incomplete(times: pd.DatetimeIndex, places: np.ndarray, grid: Any) -> list[int]:
    """Return the first and the last period if the rows cover clearly less of them than is usual."""
    starts, found = grid[places], []
    shares = pd.Series((times - starts) / (grid[places + 1] - starts)).groupby(places)
    long_weekend = pd.Timedelta(days=3) / (grid[1] - grid[0])
    for unseen, end in (shares.min(), places.min()), (1 - shares.max(), places.max()):
        low, high = unseen.drop(end).quantile([0.25, 0.75])
        usual = high + 1.5 * (high - low)
        if len(unseen) < 5:  # So few periods do not show what is usual.
            usual = np.fmax(usual, long_weekend)
        if unseen[end] > usual + 0.1:
            found.append(end)
            warn(f"the period from {grid[end]} is left out, as the file has only part of it")
    return found
