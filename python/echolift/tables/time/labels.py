"""The labels of a regular grid: within an index, after it and before it."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..._core import tables as core
from .finding import find_step, guess_step, has_plain_frequency, step_of
from .packed import pack
from .stamps import DAY, LENGTHS, checked_times, native_times, ticks_of
from .steps import Step, as_times, calendar_days, check_kind, grid_places, opening_hours

Data = TypeVar("Data", pd.DataFrame, "pd.Series[Any]")

_MAX_GROWTH = 20


def regularize(data: Data, step: Step | None = None) -> Data:
    """Return `data` oldest first on the grid of `step`, with NaN rows for absent stamps.

    Parameters
    ----------
    data : Series or DataFrame
        Rows with an index of dates, periods, durations or numbers.
    step : Step, default=None
        The distance between rows. None finds it from the index.

    Returns
    -------
    data : Series or DataFrame
        The evenly spaced rows. This may share memory with the argument.
    """
    index = checked_times(data.index)
    if index is not data.index:
        data = data.set_axis(native_times(data.index))
    data, step = data.sort_index(), step or guess_step(index)
    positions = grid_places(index, step)
    size = int(positions[-1]) + 1
    if size > max(_MAX_GROWTH * len(index), 1000):
        widest = int(np.diff(positions).argmax())
        raise ValueError(
            f"{len(index):,} rows would spread over {size:,} steps of {step.describe()}; "
            f"the widest gap is from {index[widest]} to {index[widest + 1]}: "
            "correct that time, or keep the rows on one side of it"
        )
    if size == len(index) and (isinstance(index, pd.RangeIndex) or step.offset is not None):
        return data
    grid = _labels(index, step, np.arange(1 - size, 1))
    if index.dtype.kind == "f" and np.abs(grid[positions] - index).max() < 1e-3 * step.size:
        labels = grid.to_numpy(copy=True)
        labels[positions] = index  # Rounding must not make the caller's labels unfindable.
        grid = pd.Index(labels, name=index.name)
    elif size == len(index) and grid.equals(index) and not step.zone:
        return data
    return data.set_axis(positions.astype("int64")).reindex(range(size)).set_axis(grid)


def future_index(index: "pd.Index[Any]", horizon: int, step: Step | None = None) -> "pd.Index[Any]":
    """Return the `horizon` labels after the latest of `index`, with its name, type and zone.

    Given a `step`, the last label alone is enough.

    Parameters
    ----------
    index : pandas.Index
        Dates, periods, durations or numbers, in any order and without repeats.
    horizon : int
        The number of labels.
    step : Step, default=None
        The distance between rows. None finds it from the index.

    Returns
    -------
    labels : pandas.Index
        The next `horizon` labels, in order.
    """
    if horizon < 0:
        raise ValueError(f"horizon must not be negative, not {horizon}")
    dates: Any = index
    if len(dates) and has_plain_frequency(dates) and step == step_of(freq := dates.freq):
        first = dates[-1] + freq
        return pd.date_range(first, periods=horizon, freq=freq, name=dates.name, unit=dates.unit)
    index = checked_times(index)
    step = step or find_step(index)
    check_kind(index, step)
    if isinstance(index, pd.RangeIndex) and isinstance(step.size, int):
        start = index[-1] + step.size
        return pd.RangeIndex(start, start + horizon * step.size, step.size, name=index.name)
    labels: pd.Index[Any] = _labels(index, step, np.arange(1, horizon + 1))
    return labels


def past_index(index: Any, count: int, step: Step) -> Any:
    """Return the `count` labels before those of a regular index."""
    return _labels(index, step, np.arange(1 - len(index) - count, 1 - len(index)))


def _labels(index: Any, step: Step, counts: np.ndarray) -> Any:
    """Return the labels that lie `counts` steps from the last of a sorted index."""
    if step.packing or step.zone:
        plain = replace(step, packing=None, zone=None)
        times = _labels(as_times(index[-64:], step), plain, counts)
        return pack(times, step.packing) if step.packing else times.tz_convert(index.tz)
    if step.unit == "period":
        ordinals = index[-1].ordinal + counts * step.size
        periods: Any = pd.PeriodIndex
        return pd.Index(periods.from_ordinals(ordinals, freq=index.freq), name=index.name)
    if step.unit == "number":
        values = ticks_of(index[-1:])[0] + counts * step.size
        if values.dtype.kind == "f":
            values = values.round(10 - int(np.log10(step.size)))
        return pd.Index(values, name=index.name)

    zone = getattr(index, "tz", None)
    labels: Any
    if step.offset is not None:
        ends = index[[0, -1]].tz_localize(None)
        labels = _by_offset(ends, step.offset, counts).as_unit(index.unit)
    elif step.unit == "nanosecond":
        if step.size % LENGTHS[index.unit]:
            index = index.as_unit("ns")
        ticks, scale = ticks_of(index[-64:], step.local)
        size = int(step.size) // scale
        if step.hours:
            counts = opening_hours(step, scale).slots_until(ticks[-1], counts)
        ticks = core.steady_tick(ticks, size, DAY // scale) + counts * size
        labels = pd.Index(ticks.astype(f"{index.dtype.kind}8[{index.unit}]"))
        if zone is not None and not step.local:
            labels, zone = labels.tz_localize("UTC").tz_convert(zone), None
    else:
        ticks, scale = ticks_of(index[-64:], local=True)
        days, clocks = np.divmod(ticks, DAY // scale)
        days = calendar_days(step).day_after(days[-1], counts * int(step.size))
        clock = pd.Timedelta(np.sort(clocks)[(len(clocks) - 1) // 2], index.unit)
        labels = (pd.DatetimeIndex(days.astype("M8[D]")) + clock).as_unit(index.unit)
    if zone is not None:
        first = np.ones(len(labels), bool)
        labels = labels.tz_localize(zone, ambiguous=first, nonexistent="shift_forward")
    return pd.Index(labels, name=index.name)


def _by_offset(ends: pd.DatetimeIndex, offset: Any, counts: np.ndarray) -> pd.DatetimeIndex:
    """Count from the last of two labels, going back no further than the first."""
    first, last = ends
    earlier = pd.date_range(first, last, freq=offset) if counts.min(initial=1) < 0 else ends
    later = pd.date_range(last + offset, periods=counts.max(initial=0), freq=offset)
    return pd.DatetimeIndex(earlier.append(later)[counts + len(earlier) - 1])
