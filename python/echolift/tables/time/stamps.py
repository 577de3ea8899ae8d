"""Times that are stored as something else: Arrow values, or UTC for a local clock."""

from typing import Any

import numpy as np
import pandas as pd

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
