"""Turn columns of text or numbers, indexed by line number, into dates and times of day."""

import datetime
import re
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..._core import tables as core
from .packed import MonthsOrWeeksError, find_packing, unpack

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
_DATE_THEN_CLOCK = (
    r"(?i)^([\d/-]*.*?)(?:[t\s,_]+(\d\d?(?::\d\d|\.\d\d(?:$|\.\d\d(?!\d))|\s*[ap]m).*))?$"
)
_NAIVE_ISO = re.compile(r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*)?\n)*")
_ORDERS = {
    "dmy": ["%d %m %Y", "%d %m %y", "%d %b %y"],
    "mdy": ["%m %d %Y", "%m %d %y"],
    "ymd": ["%y %m %d", "%y %b %d"],
}
_PLAIN = ["%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %d %y", "%G w %V %u"]
_MONTHLY = ["%Y %m", "%m %Y", "%b %Y", "%Y %b", "%Y m %m", "%b %y", "%Y"]
_STATED_PACKINGS = {"ym": "month", "yw": "week"}
_RESOLUTIONS = {"quarter": "month", "month": "month", "week": "week"}
ORDERS = (*_ORDERS, *_STATED_PACKINGS)


def parse_dates(
    cells: "pd.Series[str]", order: str | None = None, *, utc: bool = False
) -> tuple[pd.DatetimeIndex, str]:
    """Return the moments, and the resolution at which they are spelled."""
    if _is_naive_iso(cells):
        stamps = pd.to_datetime(cells, format="ISO8601", errors="coerce")
        if stamps.notna().all():
            lengths = {10: "day", 16: "minute"}
            return pd.DatetimeIndex(stamps), lengths.get(len(cells.iloc[-1]), "second")
    if re.match(r"\d{8}T\d{4}", cells.iloc[0]):
        cells = cells.str.replace(r"T(\d\d)(\d\d)(\d\d)?", r" \1:\2:\3", regex=True)
        cells = cells.str.replace(r":(?!\d)", "", regex=True)
    # Dates and times of day repeat, so each distinct one is parsed only once.
    parts = cells.str.strip().str.extract(_DATE_THEN_CLOCK)
    days, resolution = _parse_days(parts[0].fillna(cells).rename(str(cells.name)), order)
    if parts[1].isna().all():
        return days, resolution
    return at_clocks(days, parts[1].fillna("0:00").rename(str(cells.name)), utc=utc)


def at_clocks(
    days: pd.DatetimeIndex, clocks: "pd.Series[str]", *, utc: bool = False
) -> tuple[pd.DatetimeIndex, str]:
    """Add times of day. With offsets, the result is in `utc` or else has the latest offset."""
    seconds, offsets = parse_clocks(clocks)
    wall = days + pd.to_timedelta((seconds * 1e9).round().astype("int64"))
    resolution = "second" if re.match(r"\d+[:.]\d\d[:.]", clocks.iloc[-1]) else "minute"
    if np.isnan(offsets).all():
        return wall, resolution
    if np.isnan(offsets).any():
        refuse(clocks, np.isnan(offsets), "has no offset from UTC, though other rows do")
    if np.ptp(offsets) and not np.ptp(seconds) and wall.is_unique and not utc:
        return wall, resolution  # Daily or slower data keep their local time all year.
    moments = (wall - pd.to_timedelta(offsets.astype("int64"), unit="s")).tz_localize("UTC")
    latest = datetime.timedelta(seconds=0 if utc else offsets[moments.argmax()])
    return moments.tz_convert(datetime.timezone(latest)), resolution


def parse_clocks(cells: "pd.Series[str]") -> tuple[np.ndarray, np.ndarray]:
    """Return seconds since midnight, and seconds ahead of UTC (NaN where none is given)."""
    seconds, offsets, other_zone = core.parse_clocks(cells.tolist())
    if np.isnan(seconds).any():
        refuse(cells, np.isnan(seconds), "is not a time of day")
    # An abbreviation such as CST names several zones; it is harmless only if it never changes.
    if other_zone.any():
        refuse(cells, other_zone, "changes time zone by name, not by an offset like +01:00")
    return seconds, offsets


def dates_from_numbers(
    values: "pd.Series[float]", order: str | None, epoch: datetime.datetime
) -> tuple[pd.DatetimeIndex, str] | None:
    """Read packed dates, Unix times and spreadsheet serial numbers; None for other numbers."""
    name, low, high = str(values.name).casefold(), values.min(), values.max()
    if 1e4 <= low <= high < 1e14 and not (values % 1).any():
        whole = values.astype("int64")
        try:
            packing = find_packing(np.unique(whole), _STATED_PACKINGS.get(str(order), name))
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


def _is_naive_iso(cells: "pd.Series[str]") -> bool:
    # In blocks, since the regular expression keeps a record of every repeat.
    values = cells.to_numpy()
    blocks = ("\n".join(values[i : i + 4096]) + "\n" for i in range(0, len(values), 4096))
    return all(map(_NAIVE_ISO.fullmatch, blocks))


def _parse_days(cells: "pd.Series[str]", order: str | None) -> tuple[pd.DatetimeIndex, str]:
    """Find the one format that fits every row."""
    codes, distinct = pd.factorize(cells)
    text = pd.Series(distinct, dtype=object).str.lower()
    for pattern, replacement in (
        (rf"^{_WEEKDAY}|(?<=\d)(?:st|nd|rd|th)\b", ""),
        (r"([a-z]{1,3})[a-z]*", r" \1 "),
        (r"[-\s/.,年月日]+", " "),
        (r"^ | $", ""),
        (r"^q (\d) (\d{4})$", r"\2 q \1"),
        (r" q ([1-4])$", lambda quarter: f" {3 * int(quarter[1]) - 2}"),
        (r"( w \d+)$", r"\1 1"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)

    formats = [
        f for key, group in _ORDERS.items() if order == key or order not in _ORDERS for f in group
    ]
    if order == "mdy":
        formats.append("%d %b %y")
    probe = text.iloc[:: max(1, len(text) // 20)]
    readings = {
        form: pd.DatetimeIndex(pd.to_datetime(text, format=form, errors="coerce"))
        for form in _PLAIN + formats + _MONTHLY
        if pd.to_datetime(probe, format=form, errors="coerce").notna().any()
        and (form != "%Y%m%d" or len(text[0]) == 8)
    }
    whole = {form: days for form, days in readings.items() if not days.hasnans}
    if not whole:
        nearest = min((days.isna() for days in readings.values()), key=np.sum, default=None)
        bad = codes >= 0 if nearest is None else np.asarray(nearest)[codes]
        refuse(cells, bad, "is not a date, or not in the date_order= of the other rows")

    # 31/01/24 could be in 2031, but not if that scatters the rows over more years.
    spans = {form: days.max() - days.min() for form, days in whole.items()}
    whole = {f: d for f, d in whole.items() if f[:2] != "%y" or spans[f] == min(spans.values())}
    form, days = next(iter(whole.items()))
    for other in whole.values():
        if (differs := (other != days)[codes]).any():
            first = int(differs.argmax())
            raise ValueError(
                f"line {cells.index[first]}: {cells.iloc[first]!r} may be "
                f"{days[codes[first]]:%Y-%m-%d} or {other[codes[first]]:%Y-%m-%d}; "
                "give date_order= as dmy, mdy or ymd"
            )
    if "%y" in form:
        ahead = days.year > datetime.date.today().year + 10
        days = days.where(~ahead, days - pd.DateOffset(years=100))
        if form == "%b %y" and len(days) > 2 and np.mean(np.diff(days.month) == 0) > 0.5:
            refuse(cells, codes >= 0, "needs a four-digit year")
        if days.max().year - days.min().year > 98:
            refuse(cells, codes >= 0, "needs a four-digit year to tell its century")
    return days[codes], "month" if form in _MONTHLY else "day"


def refuse(cells: "pd.Series[Any]", bad: Any, reason: str) -> NoReturn:
    first = int(bad.argmax())
    raise ValueError(
        f"line {cells.index[first]}: {str(cells.iloc[first])[:40]!r} in column {cells.name!r} "
        f"{reason}; correct it or choose another time="
    )
