"""Find the step of an index, from its frequency or else from its labels."""

import functools
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..._core import tables as core
from .packed import find_packing, unpack_all
from .stamps import DAY, checked_times, find_zone, in_zone, ticks_of
from .steps import MONTHS_IN, Step, grid_places

# The frequencies that a step holds in full. Any other is kept, and makes the labels itself.
_PLAIN = re.compile(r"([1-9]\d*)?(ns|us|ms|s|min|h|D|W(-...)?|B?[MQY][SE](-...)?)|B")


def find_step(index: "pd.Index[Any]") -> Step:
    """Return the step of an index in any order, or raise ValueError if it has none.

    The index's own `freq` decides, if it has one. Otherwise stamps may be absent, an interval may
    be off by a quarter of a step, and times of the week that never occur are left out.

    Parameters
    ----------
    index : pandas.Index
        Dates, periods, durations or numbers, in any order and without repeats.

    Returns
    -------
    step : Step
        The distance between rows.
    """
    index = checked_times(index)
    step = guess_step(index)
    grid_places(index, step)
    return step


def has_plain_frequency(index: Any) -> bool:
    """Tell whether an index has dates without a zone, which rise by a `freq` of a common kind."""
    naive = isinstance(index, pd.DatetimeIndex) and index.tz is None
    return naive and bool(_PLAIN.fullmatch(index.freqstr or ""))


def evident_step(index: Any) -> Step | None:
    """Return the step of an index whose type shows it to be a regular grid, or else None."""
    if isinstance(index, pd.RangeIndex) and index.step > 0:
        return Step("number", index.step)
    # Two times an hour apart could pass for a change of the clocks.
    return step_of(index.freq) if has_plain_frequency(index) and len(index) > 2 else None


@functools.lru_cache(maxsize=64, typed=True)  # In pandas 2, a day equals 24 hours.
def step_of(freq: Any, zoned: bool = False) -> Step:
    """Return the step of a plain frequency."""
    if isinstance(freq, pd.offsets.Day | pd.offsets.Week):
        days = 7 * freq.n if isinstance(freq, pd.offsets.Week) else freq.n
        return Step("nanosecond", days * DAY, local=zoned)
    if isinstance(freq, pd.offsets.Tick):
        return Step("nanosecond", freq.nanos)
    if (code := freq.name.partition("-")[0]) == "B":
        return Step("business day")
    business, span, end = code[:-2], code[-2], code[-1]
    weekday = f"BM{end}" if business else None
    return Step("month", freq.n * MONTHS_IN[span], 1 if end == "S" else 31, weekday)


def guess_step(index: Any) -> Step:
    """Return the likeliest step of a sorted index, which some labels may not fit."""
    if isinstance(index, pd.RangeIndex):
        return Step("number", abs(index.step))
    if isinstance(index.dtype, pd.PeriodDtype):
        size = core.exact_spacing(np.diff(index.asi8))
        return Step("period", size or index.freq.n, freq=index.freqstr)
    # This comes first, since pandas 2 keeps a daily `freq` through a conversion to UTC.
    if index.dtype.kind == "M" and (zone := find_zone(index[:400].append(index[400:][-400:]))):
        return replace(guess_step(in_zone(index, zone)), zone=zone)
    if (freq := getattr(index, "freq", None)) is not None:
        return _declared(index, -freq if freq.n < 0 else freq)
    if len(index) < 2:
        if index.dtype.kind in "iu":
            return Step("number")
        raise ValueError("one row is too few to tell the time step")
    if index.dtype.kind in "iu" and (packing := find_packing(index.to_numpy(), index.name)):
        return replace(guess_step(unpack_all(index, packing)), packing=packing)
    return _measured(index)


def _declared(index: Any, freq: Any) -> Step:
    """Return the step of an index that has a frequency."""
    if _PLAIN.fullmatch(freq.freqstr):
        return step_of(freq, getattr(index, "tz", None) is not None)
    start = index[0].tz_localize(None)
    sample = pd.date_range(start, start + pd.Timedelta(weeks=10), freq=freq)
    if len(sample) < 12:
        sample = pd.date_range(start, periods=12, freq=freq)
    with suppress(ValueError):
        rhythm = _measured(sample)
        if grid_places(sample, rhythm)[-1] < 1.25 * len(sample):
            return replace(rhythm, offset=freq)
    return Step("offset", offset=freq)


def _measured(index: Any) -> Step:
    """Return the step that the labels of a sorted index show."""
    ticks, scale = ticks_of(index)
    gaps = np.diff(ticks)
    if index.dtype.kind in "iu":
        size = core.exact_spacing(gaps) or round(core.rough_spacing(1.0 * gaps, [1]))
        return Step("number", size)
    if index.dtype.kind == "f":
        top = int(np.log10(np.median(gaps))) + 1
        rough = core.rough_spacing(gaps, [10.0**power for power in range(top, top - 12, -1)])
        return Step("number", float(f"{rough:.14g}"))
    if index.dtype.kind == "m":
        return Step("nanosecond", core.step_of_durations(gaps, DAY // scale) * scale)
    wall, zoned = ticks_of(index, local=True)[0], index.tz is not None
    unit, size, day, freq, local, hours = core.step_of_dates(ticks, wall, zoned, DAY // scale)
    if freq and "WOM" in freq:  # such as third Fridays
        return Step(unit, size, offset=size * to_offset(freq))
    return Step(unit, size * scale if unit == "nanosecond" else size, day, freq, local, hours)
