"""Turn columns of text or numbers, indexed by line number, into dates and times of day."""

import datetime
import re
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..._core import tables as core
from .packed import MonthsOrWeeksError, find_packing, unpack
from .stamps import from_seconds

SERIAL_EPOCH = datetime.datetime(1899, 12, 30)  # the day that most spreadsheets count from
MONTH = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|jun[ei]?|jul[yi]?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
DATE = re.compile(
    rf"(?:{_WEEKDAY})?(?:\d{{1,4}}(?:([-/])\d\d?\1|\. ?\d\d?\. ?)(?:\d{{4}}|\d\d?)"
    r"|\d{4}(?:[-/]|-?[mqw]| q)\d\d?|(?:\d\d?|q\d)[-/]\d{4}|q\d ?\d{4}|\d{8}t\d{4,6}"
    rf"|\d{{4}}年\d\d?月(?:\d\d?日)?|(?:\d+(?:st|nd|rd|th|\.)?[-/ ]?)?{MONTH}[-/ ]?\d+(?:\w\w)?"
    rf"(?:,? \d+|[-/]\d+)?|\d{{4}}[-/ ]{MONTH})(?:$|[t\s_]\s*\d\d?(?:[:.]|\s*[ap]m)|z$|, \d+:)",
    re.I,
)
# Forms have a letter per part. They are explained in cpp/echolift/tables/dates.hpp.
_ORDERS = {"dmy": ["dmY", "dmy", "dby"], "mdy": ["mdY", "mdy", "dby"], "ymd": ["ymd", "ybd"]}
_PLAIN = ["Ymd", "dbY", "bdY", "Ybd", "bdy", "Yw", "Ywu"]
_MONTHLY = ["Ym", "mY", "bY", "Yb", "Yq", "qY", "by", "Y"]
_STATED_PACKINGS = {"ym": "month", "yw": "week"}
_RESOLUTIONS = {"quarter": "month", "month": "month", "week": "week"}
ORDERS = (*_ORDERS, *_STATED_PACKINGS)


def parse_dates(
    cells: "pd.Series[str]", order: str | None = None, *, utc: bool = False
) -> tuple[pd.DatetimeIndex, str]:
    """Return the moments, and the resolution at which they are spelled."""
    column = core.DateColumn(cells.tolist(), datetime.date.today().year + 10)
    days, form = _read_days(cells, column, order)
    if column.clocks is None:
        return days, "month" if form in _MONTHLY else "day"
    return at_clocks(days, cells, column.clocks, utc=utc)


def at_clocks(
    days: pd.DatetimeIndex, cells: "pd.Series[str]", clocks: Any, *, utc: bool = False
) -> tuple[pd.DatetimeIndex, str]:
    """Add the `clocks` of the cells. With offsets, the result is in `utc` or has the latest one."""
    seconds, offsets, _, has_seconds = checked_clocks(cells, clocks)
    nanos = (seconds * 1e9).round().astype("int64")
    wall = days + pd.to_timedelta(nanos).as_unit("ns" if (nanos % 1000).any() else days.unit)
    resolution = "second" if has_seconds else "minute"
    if np.isnan(offsets).all():
        return wall, resolution
    if np.isnan(offsets).any():
        refuse(cells, np.isnan(offsets), "has no offset from UTC, though other rows do")
    moments = (wall - pd.to_timedelta(offsets.astype("int64"), unit="s")).tz_localize("UTC")
    if np.ptp(offsets) and not np.ptp(seconds) and not utc and wall.nunique() == moments.nunique():
        return wall, resolution  # Daily or slower data keep their local time all year.
    latest = datetime.timedelta(seconds=0 if utc else offsets[moments.argmax()])
    return moments.tz_convert(datetime.timezone(latest)), resolution


def checked_clocks(cells: "pd.Series[str]", clocks: Any) -> Any:
    """Return what the core read as times of day, unless a cell has none."""
    seconds, offsets, other_zone, _ = clocks
    if np.isnan(seconds).any():
        refuse(cells, np.isnan(seconds), "is not a time of day")
    # In 08:00-09:00 the end reads as an offset. A real one moves by an hour, and not with the time.
    lengths, spread = -offsets - seconds, np.ptp(offsets)
    if (spread > 0 and not np.ptp(lengths)) or (spread > 3600 and (lengths > 0).all()):
        refuse(cells, np.ones(1), "is a span of time, of which only the start should be given")
    # An abbreviation such as CST names several zones; it is harmless only if it never changes.
    if other_zone.any():
        refuse(cells, other_zone, "changes time zone by name, not by an offset like +01:00")
    return clocks


def dates_from_numbers(
    values: "pd.Series[float]", order: str | None, epoch: datetime.datetime
) -> tuple[pd.DatetimeIndex, str] | None:
    """Read packed dates, Unix times and spreadsheet serial numbers; None for other numbers."""
    name, low, high = str(values.name).casefold(), values.min(), values.max()
    if 1e4 <= low <= high < 1e14 and not (values % 1).any():
        whole = values.astype("int64")
        try:
            packing = find_packing(np.sort(whole), _STATED_PACKINGS.get(str(order), name))
        except MonthsOrWeeksError as error:
            raise ValueError(f"{error}, or give date_order='ym' or date_order='yw'") from None
        if packing:
            if (dates := unpack(whole, packing)).hasnans:
                unit = packing.replace("week", "ISO week")
                refuse(whole, dates.isna(), f"is not a year followed by its {unit}")
            return dates, _RESOLUTIONS.get(packing.split()[-1], "day")
    for scale in (1, 1e3, 1e6, 1e9):
        if (
            re.search("date|time|epoch|unix|^ts$", name)
            and 3e8 <= low / scale <= high / scale < 5e9
        ):
            micro = (values * (1e6 / scale)).round().astype("int64")
            return pd.DatetimeIndex(pd.to_datetime(micro, unit="us", utc=True)), "day"
    # Under "time" these could be seconds, unless they step by 24ths, 96ths or the like.
    fractions = values[(values * 1000 - (values * 1000).round()).abs() > 1e-3] * 1440
    clocked = len(fractions) > 1 and (fractions - fractions.round()).abs().max() < 0.01
    if (re.search("date|datum|^ds$", name) or clocked) and 10_000 <= low <= high < 80_000:
        return unblurred(pd.DatetimeIndex(epoch + pd.to_timedelta(values, unit="D"))), "day"
    return None


def unblurred(times: Any) -> Any:
    """Round what a spreadsheet's fractions of a day have blurred by a small part of the step."""
    whole, distinct = times.round("s"), times.round("100ms").unique().sort_values()
    near = len(distinct) < 2 or abs(whole - times).max() <= distinct.diff().min() / 50
    return whole if near else times.round("ms")


def _read_days(
    cells: "pd.Series[str]", column: core.DateColumn, order: str | None
) -> tuple[pd.DatetimeIndex, str]:
    """Return the days, and the one form that fits every row."""
    ordered = _ORDERS.get(str(order)) or [form for own in _ORDERS.values() for form in own]
    forms = _PLAIN + ordered + _MONTHLY
    whole = {form: from_seconds(column.read(form)) for form in forms if column.fits(form)}
    if not whole:
        nearest = min((np.isnat(column.read(form).view("M8[s]")) for form in forms), key=np.sum)
        refuse(cells, nearest, "is not a date, or not in the date_order= of the other rows")

    # 31/01/24 could be in 2031, but not if that scatters the rows over more years.
    spans = {form: np.ptp(days.to_numpy()) for form, days in whole.items()}
    whole = {f: d for f, d in whole.items() if f[0] != "y" or spans[f] == min(spans.values())}
    form, days = next(iter(whole.items()))
    for other in whole.values():
        if (differs := other != days).any():
            first = int(differs.argmax())
            raise ValueError(
                f"line {cells.index[first]}: {cells.iloc[first]!r} may be {days[first]:%Y-%m-%d} "
                f"or {other[first]:%Y-%m-%d}; give date_order= as dmy, mdy or ymd"
            )
    # Jan 10, Jan 11 and Jan 12 are days of some year.
    if form == "by" and days.nunique() > 2 and np.mean(np.diff(days.unique().month) == 0) > 0.5:
        refuse(cells, np.ones(1), "needs a four-digit year")
    if "y" in form and days.max().year - days.min().year > 98:
        refuse(cells, np.ones(1), "needs a four-digit year to tell its century")
    return days, form


def refuse(cells: "pd.Series[Any]", bad: Any, reason: str) -> NoReturn:
    first = int(bad.argmax())
    raise ValueError(
        f"line {cells.index[first]}: {str(cells.iloc[first])[:40]!r} in column {cells.name!r} "
        f"{reason}; correct it or choose another time="
    )
