"""Times that are stored as something else: Arrow values, integers, or UTC for a local clock."""

import re
from typing import Any

import numpy as np
import pandas as pd

_YEARS = 1800, 2200
# What follows the year in an integer: its factor, and the names that such a column has.
_PACKINGS = {
    "day": (10_000, ""),
    "month": (100, "month|period|date|yyyymm|^ds$"),
    "week": (100, "week|^wk|^kw|yyyyww|period|date|^ds$"),
    "quarter": (10, "quarter|qtr"),
}
# One zone for each common offset and rule of daylight saving.
_ZONES = (
    *(f"Europe/{city}" for city in ("Berlin", "London", "Helsinki")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    *(f"America/{city}" for city in ("Anchorage", "Halifax", "Santiago", "Sao_Paulo")),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Asia/Jerusalem"),
)


def native_times(index: Any) -> Any:
    """Return an index of Arrow values, nullable numbers or date objects with NumPy's types."""
    dtype = index.dtype
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "mM":
        values = index.array.__arrow_array__().to_pandas(date_as_object=False)
        return pd.Index(values, name=index.name)
    if dtype.kind in "iuf" and not isinstance(dtype, np.dtype) and not index.hasnans:
        return index.astype(dtype.numpy_dtype)
    if dtype == np.dtype(object) and index.inferred_type in ("date", "datetime"):
        return pd.to_datetime(index, utc=getattr(index[0], "tzinfo", None) is not None)
    return index


def find_packing(index: Any) -> str | None:
    """Return the calendar unit that sorted integers such as 202352 count within years, if any."""
    values, name = index.to_numpy(), str(index.name).casefold()
    for packing in sorted(_PACKINGS, key=lambda unit: unit not in name):
        factor, names = _PACKINGS[packing]
        if not _YEARS[0] <= int(values[0]) // factor <= int(values[-1]) // factor < _YEARS[1]:
            continue
        parts = values % factor
        turns = np.diff(values // factor) > 0
        # Other numbers would not stay below 54 as they pass a hundred, and then start again.
        restarts = turns.any() and (np.diff(parts.astype(int))[turns] < 0).all()
        if not (restarts or re.search(names, name)) or np.gcd.reduce(parts) % 5 == 0:
            continue
        if not _dates(values, packing).hasnans:
            return packing
        if packing == "week" and restarts and parts.max() <= 53:
            unpack(index, packing)
    return None


def _dates(values: Any, packing: str) -> pd.DatetimeIndex:
    if packing == "quarter":
        values = values // 10 * 100 + values % 10 * 3 - 2
    suffix, pattern = {"day": ("", "%Y%m%d"), "week": ("1", "%G%V%u")}.get(packing, ("", "%Y%m"))
    text = pd.Index(values).astype(str) + suffix
    dates = pd.DatetimeIndex(pd.to_datetime(text, format=pattern, errors="coerce"))
    if packing == "week":
        # pandas 2 reads a 53rd week that does not exist as the next year's first.
        return pd.DatetimeIndex(dates.where((dates + pd.Timedelta(days=3)).year == values // 100))
    return dates


def unpack(index: Any, packing: str) -> Any:
    """Return the first day of each packed day, ISO week, month or quarter."""
    dates = _dates(index.to_numpy(), packing)
    if dates.hasnans:
        unit = "ISO week" if packing == "week" else packing
        raise ValueError(
            f"the times look like a year followed by its {packing}, but "
            f"{index[dates.isna()][0]} is no {unit}; give dates instead"
        )
    return dates.rename(index.name)


def pack(dates: Any, packing: str) -> Any:
    """Return the integers that `unpack` reads as `dates`."""
    if packing == "week":
        years, parts = dates.isocalendar().to_numpy(dtype="int64").T[:2]
    else:
        years = dates.year.astype("int64")
        parts = dates.month * 100 + dates.day if packing == "day" else getattr(dates, packing)
    return pd.Index(years * _PACKINGS[packing][0] + parts, name=dates.name)


def find_zone(index: Any) -> str | None:
    """Return a zone whose clock shows one time of day, where UTC shows two an hour apart."""
    if index.tz is not None and str(index.tz) != "UTC":
        return None
    clocks = _clocks(index)
    if len(clocks) != 2 or (clocks[1] - clocks[0]).total_seconds() not in (3600, 23 * 3600):
        return None
    steady = {}
    for zone in _ZONES:
        if len(local := _clocks(in_zone(index, zone))) == 1:
            steady[zone] = local[0]
    return min(steady, key=lambda zone: bool(steady[zone]), default=None)  # midnight first


def _clocks(index: Any) -> Any:
    wall = index.tz_localize(None)
    return (wall - wall.normalize()).unique().sort_values()


def in_zone(index: Any, zone: str) -> Any:
    """Return times in `zone`. Those without a zone are taken to be in UTC."""
    return (index.tz_localize("UTC") if index.tz is None else index).tz_convert(zone)
