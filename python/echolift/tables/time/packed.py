"""Integers that hold a year and a part of it, such as 202352 or 20240131."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..._core import tables as core
from .stamps import from_seconds

# Each packing's form, with a letter per digit, and the column names that state it.
_PACKINGS = {
    "quarter": ("YYYYq", "quarter|qtr"),
    "month": ("YYYYmm", "month|yyyymm"),
    "week": ("YYYYww", "week|wk|ww|^kw"),
    "two-digit quarter": ("YYYYqq", "quarter|qtr"),
    "day of the year": ("YYYYjjj", "doy|julian"),
    "day": ("YYYYmmdd", "date|datum|yyyymmdd"),
    "hour": ("YYYYmmddHH", "yyyymmdd"),
    "minute": ("YYYYmmddHHMM", "yyyymmdd"),
    "second": ("YYYYmmddHHMMSS", "yyyymmdd"),
}
_USUAL = {5: "quarter", 6: "month", 7: "day of the year"}
_MOST_PARTS = {5: 4, 6: 53, 7: 366}


class MonthsOrWeeksError(ValueError):
    """Numbers such as 202401 to 202412, under a name that does not say which they are."""


def find_packing(values: np.ndarray, name: Any) -> str | None:
    """Return what follows the year in sorted integers, or None for plain numbers."""
    name, digits = str(name).casefold(), len(str(values[0]))
    fitting = [packing for packing, (form, _) in _PACKINGS.items() if len(form) == digits]
    years, parts = np.divmod(values.astype("int64"), 10 ** max(digits - 4, 0))
    if not fitting or not 1800 <= years[0] <= years[-1] < 2200:
        return None
    if stated := [packing for packing in fitting if re.search(_PACKINGS[packing][1], name)]:
        return stated[0]
    if digits not in _USUAL:
        return None if unpack(values, fitting[0]).hasnans else fitting[0]
    # Other numbers would not stay so low as they pass a hundred, and then start again.
    turns = np.diff(years) > 0
    restarts = turns.any() and (np.diff(parts)[turns] < 0).all()
    dated = digits > 5 and re.search("date|datum|period|^ds$", name)
    if not (restarts or dated) or parts.max() > _MOST_PARTS[digits] or not parts.all():
        return None
    if digits == 6 and parts.max() <= 12 and not turns.any():
        raise MonthsOrWeeksError(
            f"the times from {values[0]} to {values[-1]} may be months or weeks; "
            "name their column month or week"
        )
    # A year of 13 periods is neither, and is refused as months.
    return "week" if digits == 6 and parts.max() > 12 + turns.any() else _USUAL[digits]


def unpack(values: Any, packing: str) -> pd.DatetimeIndex:
    """Return the start of each period, or NaT where there is no such period."""
    seconds = core.unpack_times(np.ascontiguousarray(values, "int64"), _PACKINGS[packing][0])
    return from_seconds(seconds, getattr(values, "name", None))


def pack(dates: Any, packing: str) -> Any:
    """Return the integers that `unpack` reads as `dates`."""
    packed = core.pack_times(dates.as_unit("s").asi8, _PACKINGS[packing][0])
    return pd.Index(packed, name=dates.name)


def unpack_all(values: Any, packing: str) -> pd.DatetimeIndex:
    """Return the start of each period, and refuse a number that is none."""
    if (dates := unpack(values, packing)).hasnans:
        raise ValueError(
            f"the times look like a year followed by its {packing}, but {values[dates.isna()][0]} "
            f"is no {packing.replace('week', 'ISO week')}; correct it, or give dates"
        )
    return dates
