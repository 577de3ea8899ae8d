"""Periods that run across a table, and logs whose rows are summed per period."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..._core.tables import is_clock
from ..._utils.runtime import warn
from ..time.dates import DATE, MONTH
from .formats import check_cells

NUMBERED = re.compile(r"(\D*)(\d+)")
_PERIODS = {"s": "s|sec|second", "min": "min|minute", "h": "h|hour", "D": "d|day"}
_PERIODS |= {"W-MON": "w|week", "MS": "m|month", "QS": "q|quarter", "YS": "y|year"}


def period_names(names: Sequence[str]) -> tuple[str, list[str]]:
    """Return the longest run of names such as dates, months or W0, W1, W2, after its kind."""
    runs: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if DATE.match(name):
            runs["date"].append(name)
        elif re.fullmatch(MONTH, name, re.I):
            runs["month"].append(name)
        elif ":" in name and is_clock(name):
            runs["hour"].append(name)
        elif found := NUMBERED.fullmatch(name):
            runs[found[1].casefold().strip(" _-.")].append(name)
    return max(runs.items(), key=lambda run: len(run[1]), default=("", []))


def parse_every(every: str) -> Any:
    """Return the pandas offset of a step such as D, 15min or week. Weeks begin on Monday."""
    for code, words in _PERIODS.items():
        if found := re.fullmatch(rf"([1-9]\d{{0,4}})? ?({words})s?", every, re.I):
            return to_offset(f"{found[1] or 1}{code}")
    raise ValueError(f"every= must be a step such as D, W, M, Q, Y, h or 15min, not {every!r}")


def summed(
    frame: pd.DataFrame, owners: np.ndarray, offset: Any, inputs: list[str], absent: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a row per series and period, and its series. Inputs are averaged, and not summed."""
    if not isinstance(times := frame.index, pd.DatetimeIndex):
        raise ValueError("every= needs a column of dates; name it with time=")
    first, last = times.min(), times.max()
    length = (first + offset + offset) - (first + offset)
    check_cells((owners.max() + 1) * ((last - first) // length + 1), frame.shape[1])
    ends = pd.Series(0, pd.DatetimeIndex([first, last + offset]))
    grid = ends.resample(offset, closed="left", label="left").size().index
    places = grid.searchsorted(times, "right") - 1
    groups = frame.groupby(owners * len(grid) + places)
    result = groups[[name for name in frame if name not in inputs]].sum(min_count=1)
    for name in inputs:
        result[name] = groups[name].mean() if frame[name].dtype.kind == "f" else groups[name].last()
    if absent == "zero" and not inputs:  # With inputs, the model fills them and the zeros together.
        starts = pd.Series(places).groupby(owners).min().to_numpy()
        since = (np.arange(len(grid)) >= starts[:, None]) & (np.arange(len(grid)) <= places.max())
        result = result.reindex(np.flatnonzero(since), fill_value=0.0)
    result = result[~np.isin(result.index % len(grid), _incomplete(times, places, grid))]
    owners, places = np.divmod(result.index.to_numpy(), len(grid))
    return result.set_axis(grid[places]), owners


def _incomplete(times: pd.DatetimeIndex, places: np.ndarray, grid: Any) -> list[int]:
    """Return the first and the last period if the rows cover less of them than of any other."""
    starts = grid[places]
    shares = pd.Series((times - starts) / (grid[places + 1] - starts)).groupby(places)
    found = []
    for unseen, end in (shares.min(), 0), (1 - shares.max(), -1):
        if len(unseen) > 3 and unseen.iloc[end] > unseen.iloc[1:-1].max() + 0.1:
            found.append(unseen.index[end])
            warn(f"the period from {grid[found[-1]]} is left out, as the file has only part of it")
    return found
