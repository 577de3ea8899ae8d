"""How dates and pandas objects are written. The tags and field names are the file format."""

import datetime as dt
import sys
from decimal import Decimal
from functools import partial
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .._utils.columns import is_a
from .._utils.extras import import_extra
from .._utils.typing import Array
from .codecs import Codec, by_attributes, exactly

_OFFSETS = {
    name: kind
    for name, kind in vars(pd.offsets).items()
    if isinstance(kind, type) and issubclass(kind, pd.offsets.BaseOffset)
}


def _zone_name(zone: Any) -> str | None:
    return getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo, pytz


def _named_zone(name: str, pytz: bool = True) -> Any:
    """Pandas 2 makes a pytz zone of a name, and keeps it apart from zoneinfo's of the same name."""
    zone = ZoneInfo(name)  # This checks the name.
    return pd.DatetimeIndex([], tz=name).tz if pytz else zone


def _fixed_zone(offset: dt.timedelta, pytz: bool = False) -> Any:
    library = sys.modules.get("pytz") if pytz else None  # Pandas 2 has imported it.
    return library.FixedOffset(offset.total_seconds() // 60) if library else dt.timezone(offset)


def _utc(stamps: Any) -> Any:
    return stamps if stamps.tz is None else stamps.tz_convert(None)


def _zoned(stamps: Any, zone: Any) -> Any:
    return stamps if zone is None else stamps.tz_localize("UTC").tz_convert(zone)


def _join_dates(utc: Array, zone: Any, freq: Any, name: Any) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(_zoned(pd.DatetimeIndex(utc), zone), freq=freq, name=name)


def _column(values: Any) -> Any:
    """Return a Series' values as an array or, if their dtype is pandas' own, as an Index."""
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else pd.Index(values.array)


def _series(values: Any, index: Any = None, name: Any = None) -> Any:
    return pd.Series(values, index=index, name=name, dtype=values.dtype)


def _join_frame(values: list[Any], index: Any, columns: Any) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(_series, values))), index=pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(columns, axis=1)


def _split_index(index: Any) -> dict[str, Any]:
    plain = isinstance(index.dtype, np.dtype)
    dtype = index.dtype if plain or isinstance(index.dtype, pd.ArrowDtype) else str(index.dtype)
    return {"values": index.to_numpy(None if plain else object), "dtype": dtype, "name": index.name}


_arrow, _polars = partial(import_extra, "pyarrow", "parquet"), partial(import_module, "polars")

LABEL_CODECS = {
    "NA": Codec(lambda v: v is pd.NA, lambda v: {}, lambda: pd.NA),
    "NaT": Codec(lambda v: v is pd.NaT, lambda v: {}, lambda: pd.NaT),
    "decimal": Codec(exactly(Decimal), lambda v: {"value": str(v)}, Decimal),
    "date": by_attributes(dt.date, "year", "month", "day"),
    "time": by_attributes(dt.time, "hour", "minute", "second", "microsecond", "tzinfo", "fold"),
    "datetime": Codec(
        exactly(dt.datetime),
        lambda v: {"date": v.date(), "time": v.timetz()},
        dt.datetime.combine,
    ),
    "timedelta": by_attributes(dt.timedelta, "days", "seconds", "microseconds"),
    "fixed zone": Codec(
        lambda v: isinstance(v, dt.tzinfo) and not _zone_name(v) and v.utcoffset(None) is not None,
        lambda v: {"offset": v.utcoffset(None), "pytz": type(v).__module__ == "pytz"},
        _fixed_zone,
    ),
    "zone": Codec(
        lambda v: isinstance(v, dt.tzinfo) and bool(_zone_name(v)),
        lambda v: {"name": _zone_name(v), "pytz": not isinstance(v, ZoneInfo)},
        _named_zone,
    ),
    "timestamp": Codec(
        exactly(pd.Timestamp),
        lambda v: {"utc": _utc(v).to_datetime64(), "zone": v.tz},
        lambda utc, zone: _zoned(pd.Timestamp(utc), zone),
    ),
    "duration": Codec(
        exactly(pd.Timedelta),
        lambda v: {"value": v.to_timedelta64()},
        lambda value: pd.Timedelta(value),
    ),
    "period": by_attributes(pd.Period, "ordinal", "freq"),
    "interval": by_attributes(pd.Interval, "left", "right", "closed"),
    "calendar": by_attributes(np.busdaycalendar, "weekmask", "holidays"),
    # By class, since pandas renames its frequency strings and they leave out holidays.
    "offset": Codec(
        exactly(*_OFFSETS.values()),
        lambda v: {"name": type(v).__name__, "n": v.n, "normalize": v.normalize, "options": v.kwds},
        lambda name, n, normalize, options: _OFFSETS[name](n, normalize, **options),
    ),
    "range index": by_attributes(pd.RangeIndex, "start", "stop", "step", "name"),
    "date index": Codec(
        exactly(pd.DatetimeIndex),
        lambda v: {"utc": _utc(v).to_numpy(), "zone": v.tz, "freq": v.freq, "name": v.name},
        _join_dates,
    ),
    "duration index": Codec(
        exactly(pd.TimedeltaIndex),
        lambda v: {"data": v.to_numpy(), "freq": v.freq, "name": v.name},
        pd.TimedeltaIndex,
    ),
    "period index": Codec(
        exactly(pd.PeriodIndex),
        lambda v: {"ordinals": v.asi8, "freq": v.freq, "name": v.name},
        pd.PeriodIndex.from_ordinals,
    ),
    "category index": Codec(
        exactly(pd.CategoricalIndex),
        lambda v: {n: getattr(v, n) for n in ("codes", "categories", "ordered", "name")},
        lambda name, **parts: pd.CategoricalIndex(pd.Categorical.from_codes(**parts), name=name),
    ),
    "multi-index": Codec(
        exactly(pd.MultiIndex),
        lambda v: {n: list(getattr(v, n)) for n in ("levels", "codes", "names")},
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    ),
    "index": Codec(
        exactly(pd.Index, pd.IntervalIndex),
        _split_index,
        lambda values, dtype, name: pd.Index(values, dtype=dtype, name=name, tupleize_cols=False),
    ),
    # In Arrow's own format, since the name of a type does not always rebuild it.
    "arrow dtype": by_attributes(pd.ArrowDtype, "pyarrow_dtype"),
    "arrow type": Codec(
        lambda v: is_a(v, "pyarrow", "DataType"),
        lambda v: {"schema": _arrow().schema([("", v)]).serialize().to_pybytes()},
        lambda schema: _arrow().ipc.read_schema(_arrow().py_buffer(schema)).types[0],
    ),
    "polars type": Codec(
        lambda v: is_a(v, "polars", "DataType"),
        lambda v: {"table": _polars().DataFrame(schema={"": v}).write_ipc_stream(None).getvalue()},
        lambda table: _polars().read_ipc_stream(table).dtypes[0],
    ),
    "series": Codec(
        exactly(pd.Series),
        lambda v: {"values": _column(v), "index": v.index, "name": v.name},
        _series,
    ),
    "frame": Codec(
        exactly(pd.DataFrame),
        lambda v: {
            "values": [_column(column) for _, column in v.items()],
            "index": v.index,
            "columns": v.columns,
        },
        _join_frame,
    ),
}
