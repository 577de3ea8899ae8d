"""Puts the rows of series on regular grids, analysing each distinct index once."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.typing import Array
from ...tables import Step, find_step, regularize
from ...tables.stamps import native_times
from .series import KEPT_LABELS, Labels

_ROWS_THAT_SHOW_A_STEP = 8
_TIMES = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex)


class Placed(NamedTuple):
    """A regular index, whose rows from `first` to `stop` are a series'."""

    times: Any
    step: Step | None
    places: Array | None  # of the given rows, from `first`; None if they are all there, in order
    first: int = 0
    stop: int | None = None


class Axes:
    """Remembers where the labels of each index went."""

    def __init__(self) -> None:
        self._placed: dict[tuple[Any, ...], Placed] = {}

    def share(self, indexes: list[Any], like: Labels | None) -> None:
        """Find one calendar for all the indexes that are unbroken runs of it."""
        distinct = {_key(index): index for index in indexes if isinstance(index, _TIMES)}
        if len(distinct) < 2 or len({key[1:] for key in distinct}) > 1:
            return
        first, *others = distinct.values()
        union = first.append(others).unique().sort_values()
        try:
            own = None if first.freq is None or like else find_step(first)
            times, step = (on_grid(union, own) if own else place(union, like, "y"))[:2]
        except ValueError:
            return
        for key, index in distinct.items():
            start = int(times.asi8.searchsorted(index.asi8[0]))
            if np.array_equal(times.asi8[start : start + len(index)], index.asi8):
                placed = Placed(times, step, None, start, start + len(index))
                self._placed[key, id(like and like.step)] = placed

    def place(self, index: Any, like: Labels | None, name: str) -> Placed:
        """Find the grid of a whole series. If `like` has the same kind of times, its step holds."""
        key = _key(index), id(like and like.step)
        if key not in self._placed:
            self._placed[key] = place(native_times(index), like, name)
        return self._placed[key]

    def follow(self, index: Any, n_rows: int, like: Labels, name: str) -> Placed:
        """Continue the grid of `like`. Without an `index`, the rows simply come next."""
        key = n_rows if index is None else _key(index), id(like.times), like.span
        if key not in self._placed:
            self._placed[key] = _follow(index, n_rows, like, name)
        return self._placed[key]


def _key(index: Any) -> tuple[Any, ...]:
    """Return what equal indexes have in common, and no others."""
    if isinstance(index, pd.RangeIndex):
        return index.start, index.stop, index.step, index.name
    index = native_times(index)
    ticks = index.asi8 if hasattr(index, "freq") else np.asarray(index)
    return ticks.tobytes(), index.dtype, getattr(index, "freq", None), index.name


def place(index: Any, like: Labels | None, name: str) -> Placed:
    step = like.step if like and like.times is not None and same_kind(index, like.times) else None
    if step is None or step.unit == "number":
        return on_grid(index, find_step(index))
    try:
        own = find_step(index) if len(index) >= _ROWS_THAT_SHOW_A_STEP else None
    except ValueError:
        own = None  # The model's step may still explain the gaps.
    if own is not None:
        _require_step(own, step, name)
    try:
        return on_grid(index, step)
    except ValueError:
        if not (step.hours or step.offset or step.packing):
            raise
    # Another series may keep other hours.
    return on_grid(index, own or replace(step, hours=None, offset=None))


def on_grid(index: Any, step: Step | None) -> Placed:
    rows = regularize(pd.Series(np.arange(len(index)), index), step)
    if len(rows) == len(index) and rows.is_monotonic_increasing:
        return Placed(rows.index, step, None)
    given = rows.to_numpy()
    present = np.flatnonzero(~np.isnan(given))
    return Placed(rows.index, step, present[np.argsort(given[present])])


def _require_step(own: Step, step: Step, name: str) -> None:
    """Weekly rows would otherwise pass for daily ones that are mostly absent."""
    if own.unit == step.unit == "nanosecond":
        same = abs(own.size / step.size - 1) < 0.1  # Jitter blurs the size.
    else:
        # A calendar's holidays or closed days need not show in the labels alone.
        closed = bool(own.hours or step.hours) and {own.unit, step.unit} >= {"business day"}
        same = own.describe() == step.describe() or closed or step.unit == "offset"
    if not same:
        raise ValueError(
            f"the model has a row every {step.describe()}, but {name} has one every "
            f"{own.describe()}"
        )


def same_kind(index: Any, other: Any) -> bool:
    kinds = {"u": "i", "f": "i"}
    first, second = (
        (kinds.get(i.dtype.kind, i.dtype.kind), getattr(i, "tz", None) is None)
        for i in (index, other)
    )
    return first == second


def like_earlier(index: Any, earlier: Any, name: str) -> Any:
    """Return new labels with the name and zone of a model's."""
    if not same_kind(index, earlier):
        raise ValueError(f"{name} has an index of {index.dtype}, but the model has {earlier.dtype}")
    if getattr(earlier, "tz", None) is not None:
        index = index.tz_convert(earlier.tz)
    return index.rename(earlier.name)


def too_early(name: str, start: Any, seen: Any) -> ValueError:
    return ValueError(
        f"{name} starts at {start}, but the model has seen rows up to {seen}; "
        "give only the new ones"
    )


def _follow(index: Any, n_rows: int, like: Labels, name: str) -> Placed:
    earlier = like.index[-KEPT_LABELS:]
    if index is None:
        return Placed(earlier.append(like.future(n_rows)), like.step, None, len(earlier))
    index = like_earlier(native_times(index), earlier, name)
    if index.min() <= earlier[-1]:
        raise too_early(name, index.min(), earlier[-1])
    times, step, places = on_grid(earlier.append(index), like.step)[:3]
    lead = len(earlier)
    return Placed(times, step, None if places is None else places[lead:] - lead, lead)


def extended(labels: Labels, horizon: int) -> Any:
    """Return the times with at least `horizon` more, and a `freq` for `shift` and the like."""
    if labels.times is None or labels.step is None:
        return None
    times = labels.times.append(labels.future(max(horizon, _ROWS_THAT_SHOW_A_STEP)))
    if not isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
        return times
    try:
        return type(times)(times, freq=labels.step.offset or "infer")
    except ValueError:
        return times


def spread(rows: Array, places: Array | None, n_rows: int) -> Array:
    """Return `n_rows` rows, with the given ones at their places and NaN elsewhere."""
    if places is None:
        return rows
    out = np.full((n_rows, rows.shape[1]), np.nan)
    out[places] = rows
    return out


def explain_repeat(time: Any, advice: str) -> str:
    """Return what to do about a repeated time."""
    autumn = isinstance(time, pd.Timestamp) and time.tz is None and time.month in (4, 10, 11)
    if autumn and 1 <= time.hour <= 3:
        return "if the clocks went back then, add the zone with tz_localize(ambiguous='infer')"
    return advice
