"""How times are stored: as Arrow values, as ticks, or in UTC for a local clock."""

from typing import Any

import numpy as np
import pandas as pd

# In nanoseconds, by pandas' code.
LENGTHS = {u: pd.Timedelta(f"1{u}").value for u in ("W", "D", "h", "min", "s", "ms", "us", "ns")}
DAY = LENGTHS["D"]
_PARSED_UNIT = pd.to_datetime(["2000-01-01"]).unit  # which depends on the version of pandas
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


def checked_times(index: Any) -> Any:
    """Return an index of distinct times or numbers in order, without losing its frequency."""
    index = native_times(index)
    if not isinstance(index, pd.PeriodIndex) and index.dtype.kind not in "iufmM":
        raise ValueError(
            f"the index must hold times or numbers, not {index.dtype}; "
            "convert it with pandas.to_datetime, or drop it with reset_index"
        )
    if not len(index):
        raise ValueError("the series has no rows")
    bad = ~np.isfinite(index.to_numpy()) if index.dtype.kind == "f" else np.asarray(index.isna())
    if bad.any():
        raise ValueError(f"row {bad.argmax()} has no time ({index[bad][0]}); drop or correct it")
    if index.has_duplicates:
        time = index[index.duplicated()][0]
        raise ValueError(f"the time {time} is repeated; keep one row for it")
    if index.is_monotonic_increasing:
        return index
    return index[::-1] if index.is_monotonic_decreasing else index.sort_values()


def ticks_of(index: Any, local: bool = False) -> tuple[np.ndarray, int]:
    """Return the labels as numbers, and the nanoseconds in one where they are times."""
    if isinstance(index.dtype, pd.PeriodDtype):
        return index.asi8, 1
    if index.dtype.kind not in "mM":
        return index.to_numpy(dtype="float64" if index.dtype.kind == "f" else "int64"), 1
    ticks = (index.tz_localize(None) if local else index).asi8
    return np.ascontiguousarray(ticks), LENGTHS[index.unit]


def from_seconds(seconds: np.ndarray, name: Any = None) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(seconds.view("M8[s]"), name=name).as_unit(_PARSED_UNIT)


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
