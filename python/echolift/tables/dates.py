"""Turn columns of text, indexed by line number, into dates and times of day."""

import datetime
import re
from typing import NoReturn

import numpy as np
import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
DATE = re.compile(
    rf"(?:{_WEEKDAY})?(?:\d{{1,4}}(?:([-/])\d\d?\1|\. ?\d\d?\. ?)(?:\d{{4}}|\d\d?)"
    r"|\d{4}(?:[-/]|-?[mqw]| q)\d\d?|(?:\d\d?|q\d)[-/]\d{4}|q\d ?\d{4}|\d{8}t\d{4,6}"
    rf"|\d{{4}}年\d\d?月(?:\d\d?日)?|(?:\d+(?:st|nd|rd|th|\.)?[-/ ]?)?{_MONTH}[-/ ]?\d+(?:\w\w)?"
    rf"(?:,? \d+|[-/]\d+)?|\d{{4}}[-/ ]{_MONTH})(?:$|[t\s_]\s*\d\d?(?:[:.]|\s*[ap]m)|z$|, \d+:)",
    re.I,
)
CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>[a-z]{1,5})?"
    r"\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?",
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
_MONTHLY = ["%Y %m", "%m %Y", "%b %Y", "%Y %b", "%Y m %m", "%b %y"]
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_MOST_PARTS = {5: 4, 6: 53, 7: 366}  # The quarters, weeks and days of a year, by digits.


def parse_dates(
    cells: "pd.Series[str]", clocks: "pd.Series[str] | None", order: str | None
) -> tuple[pd.DatetimeIndex, str]:
    """Return the moments, and the resolution at which they are spelled."""
    if clocks is None and _is_naive_iso(cells):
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
    if clocks is None:
        if parts[1].isna().all():
            return days, resolution
        clocks = parts[1].fillna("0:00").rename(str(cells.name))
    seconds, offsets = parse_clocks(clocks)
    wall = days + pd.to_timedelta((seconds * 1e9).round().astype("int64"))
    resolution = "second" if re.match(r"\d+[:.]\d\d[:.]", clocks.iloc[-1]) else "minute"
    if np.isnan(offsets).all():
        return wall, resolution
    if np.isnan(offsets).any():
        _refuse(clocks, np.isnan(offsets), "has no offset from UTC, though other rows do")
    if np.ptp(offsets) and not np.ptp(seconds) and wall.is_unique:
        return wall, resolution  # Daily or slower data keep their local time all year.
    utc = (wall - pd.to_timedelta(offsets.astype("int64"), unit="s")).tz_localize("UTC")
    latest = datetime.timedelta(seconds=offsets[utc.argmax()])
    return utc.tz_convert(datetime.timezone(latest)), resolution


def parse_clocks(cells: "pd.Series[str]") -> tuple[np.ndarray, np.ndarray]:
    """Return seconds since midnight, and seconds ahead of UTC (NaN where none is given)."""
    codes, distinct = pd.factorize(cells)
    parts = pd.Series(distinct).str.strip().str.lower().str.extract(f"^{CLOCK.pattern}$")
    parts["second"] = parts["second"].fillna("0").astype(str).str.replace(",", ".")
    hour, hours = parts["hour"].astype(float), parts["hours"].astype(float)
    minute, second, minutes = (
        parts[name].astype(float).fillna(0) for name in ("minute", "second", "minutes")
    )
    valid = (minute < 60) & (second < 60) & (parts["half"].isna() | (hour <= 12))
    hour = hour.where(parts["half"].isna(), hour % 12 + 12 * parts["half"].eq("p"))
    seconds = hour * 3600 + minute * 60 + second
    valid &= seconds <= 86400
    if not valid.all():
        _refuse(cells, ~valid.to_numpy()[codes], "is not a time of day")
    sign = np.where(parts["sign"].eq("-"), -1, 1)
    offsets: pd.Series[float] = (hours * 3600 + minutes * 60) * sign
    offsets = offsets.mask(offsets.isna() & parts["zone"].isin(["z", "utc", "gmt"]), 0)
    # An abbreviation such as CST names several zones; it is harmless only if it never changes.
    names = parts["zone"].where(offsets.isna()).fillna("").to_numpy()[codes]
    if (names != names[0]).any():
        _refuse(cells, names != names[0], "changes time zone by name, not by an offset like +01:00")
    return seconds.to_numpy()[codes], offsets.to_numpy()[codes]


def packed_dates(values: "pd.Series[float]", name: str) -> tuple[pd.DatetimeIndex, str] | None:
    """Read a year and more in one integer, such as 20240131 or 202453, with its resolution."""
    if not 1e4 <= values.min() <= values.max() < 1e14 or (values % 1).any():
        return None
    whole = values.astype("int64")
    digits = len(str(whole.min()))
    years, parts = np.divmod(whole.to_numpy(), 10 ** (digits - 4))
    if years.min() < 1800 or years.max() >= 2200:
        return None
    named = bool(re.search("date|datum|month|period|yyyy", name))
    if digits in _COMPACT:
        stamps = pd.to_datetime(whole.astype(str), format=_COMPACT[digits], errors="coerce")
        if digits == 8 and named and stamps.hasnans:
            _refuse(whole.astype(str), stamps.isna().to_numpy(), "is not a date")
        return None if stamps.hasnans else (pd.DatetimeIndex(stamps), "day")
    # A mere count would not stop short of 99 and start again at 1 with each new year.
    restarts = np.ptp(years) > 0 and parts.min() == 1 and parts.max() <= _MOST_PARTS.get(digits, 0)
    if digits in (5, 6) and (re.search("quarter|qtr", name) or (digits == 5 and restarts)):
        unit, days = "quarter", _first_days(years, 3 * parts - 2)
        fits = (parts >= 1) & (parts <= 4)
    elif digits == 6 and (re.search("week|wk|ww", name) or (restarts and parts.max() >= 52)):
        # The first week of a year is the one that holds 4 January.
        first = np.busday_offset(_first_days(years, 1) + 3, 0, "backward", weekmask="Mon")
        unit, days = "week of the ISO calendar", first + 7 * (parts - 1)
        fits = _first_days(years, 1) == (days + 3).astype("M8[Y]")
    elif digits == 6 and (named or restarts):
        unit, days, fits = "month", _first_days(years, parts), (parts >= 1) & (parts <= 12)
    elif digits == 7 and (named or restarts):
        unit, days = "day of the year", _first_days(years, 1) + (parts - 1)
        fits = _first_days(years, 1) == days.astype("M8[Y]")
    else:
        return None
    if not fits.all():
        _refuse(whole.astype(str), ~fits, f"is not a year and a {unit}")
    return pd.DatetimeIndex(days.astype("M8[s]")), unit.split()[0].replace("quarter", "month")


def _first_days(years: np.ndarray, months: np.ndarray | int) -> np.ndarray:
    return (12 * (years - 1970) + months - 1).astype("M8[M]").astype("M8[D]")


def dates_from_numbers(values: "pd.Series[float]", name: str) -> pd.DatetimeIndex | None:
    """Read Unix times and spreadsheet serial numbers; None for other numbers."""
    low, high = values.min(), values.max()
    for scale in (1, 1e3, 1e6, 1e9):
        if (
            re.search("date|time|epoch|unix|^ts$", name)
            and 3e8 <= low / scale <= high / scale < 5e9
        ):
            micro = (values * (1e6 / scale)).round().astype("int64")
            return pd.DatetimeIndex(pd.to_datetime(micro, unit="us", utc=True))
    # Under "time" these could be seconds, unless they step by 24ths, 96ths or the like.
    fractions = values[(values * 1000 - (values * 1000).round()).abs() > 1e-3] * 1440
    clocked = len(fractions) > 1 and (fractions - fractions.round()).abs().max() < 0.01
    if (re.search("date|datum|^ds$", name) or clocked) and 10_000 <= low <= high < 80_000:
        seconds = ((values - 25_569) * 86_400).round().astype("int64")  # 25569 is 1970-01-01.
        return pd.DatetimeIndex(pd.to_datetime(seconds, unit="s"))
    return None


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

    formats = [f for key, group in _ORDERS.items() if order in (None, key) for f in group]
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
        _refuse(cells, bad, "is not a date, or not in the date_order= of the other rows")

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
            _refuse(cells, codes >= 0, "needs a four-digit year")
        if days.max().year - days.min().year > 98:
            _refuse(cells, codes >= 0, "needs a four-digit year to tell its century")
    return days[codes], "month" if form in _MONTHLY else "day"


def _refuse(cells: "pd.Series[str]", bad: np.ndarray, reason: str) -> NoReturn:
    first = int(bad.argmax())
    raise ValueError(
        f"line {cells.index[first]}: {cells.iloc[first][:40]!r} in column {cells.name!r} {reason}; "
        "correct it or choose another time="
    )
