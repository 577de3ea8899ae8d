"""Integers that hold a year and a part of it, such as 202352 or 20240131."""

import re
from typing import Any

import numpy as np
import pandas as pd

# Each packing's digits, its format with %q for the quarter, and the column names that state it.
_PACKINGS = {
    "quarter": (5, "%Y%q", "quarter|qtr"),
    "month": (6, "%Y%m", "month|yyyymm"),
    "week": (6, "%G%V", "week|wk|ww|^kw"),
    "two-digit quarter": (6, "%Y0%q", "quarter|qtr"),
    "day of the year": (7, "%Y%j", "doy|julian"),
    "day": (8, "%Y%m%d", "date|datum|yyyymmdd"),
    "hour": (10, "%Y%m%d%H", "yyyymmdd"),
    "minute": (12, "%Y%m%d%H%M", "yyyymmdd"),
    "second": (14, "%Y%m%d%H%M%S", "yyyymmdd"),
}
_USUAL = {5: "quarter", 6: "month", 7: "day of the year"}
_MOST_PARTS = {5: 4, 6: 53, 7: 366}


class MonthsOrWeeksError(ValueError):
    """Numbers such as 202401 to 202412, under a name that does not say which they are."""


def find_packing(values: np.ndarray, name: Any) -> str | None:
    """Return what follows the year in sorted, distinct integers, or None for plain numbers."""
    name, digits = str(name).casefold(), len(str(values[0]))
    fitting = [packing for packing, (own, _, _) in _PACKINGS.items() if own == digits]
    years, parts = np.divmod(values.astype("int64"), 10 ** max(digits - 4, 0))
    if not fitting or not 1800 <= years[0] <= years[-1] < 2200:
        return None
    if stated := [packing for packing in fitting if re.search(_PACKINGS[packing][2], name)]:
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
    numbers, form = np.asarray(values, "int64"), _PACKINGS[packing][1]
    if "%q" in form:
        years, quarters = np.divmod(numbers, 10 ** (_PACKINGS[packing][0] - 4))
        numbers, form = 100 * years + 3 * quarters - 2, "%Y%m"
    elif packing == "week":
        numbers, form = 10 * numbers + 1, "%G%V%u"
    dates = pd.DatetimeIndex(pd.to_datetime(numbers.astype(str), format=form, errors="coerce"))
    # pandas lets a 53rd week or a 366th day that does not exist run into the next year.
    same = pack(dates.fillna(pd.Timestamp(0)), packing).to_numpy() == np.asarray(values)
    return pd.DatetimeIndex(dates.where(same), name=getattr(values, "name", None))


def pack(dates: Any, packing: str) -> Any:
    """Return the integers that `unpack` reads as `dates`."""
    digits, form, _ = _PACKINGS[packing]
    if "%q" in form:
        return dates.year.astype("int64") * 10 ** (digits - 4) + dates.quarter
    return dates.strftime(form).astype("int64")


def unpack_all(values: Any, packing: str) -> pd.DatetimeIndex:
    """Return the start of each period, and refuse a number that is none."""
    if (dates := unpack(values, packing)).hasnans:
        raise ValueError(
            f"the times look like a year followed by its {packing}, but {values[dates.isna()][0]} "
            f"is no {packing.replace('week', 'ISO week')}; correct it, or give dates"
        )
    return dates
