"""Choose the columns of a table that tell the time, and make an index of them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .dates import CLOCK, DATE, dates_from_numbers, packed_dates, parse_clocks, parse_dates
from .numerals import parse_numbers

_PARTS = ("year", "month", "day", "hour", "minute", "second")
_ALWAYS = re.compile(r"date|datum|date.?time|time.?stamp|year|ds")
# These also name measurements, so they count only when their values run one way.
_IF_ORDERED = re.compile(
    r"(t|ts|time|(time.?)?step|sec(ond)?s?|minute|hour|day|week|month|quarter|period|yr|sample"
    r"|epoch|unix.*|elapsed|(year|iso|fiscal)[ _-]?(week|month|quarter)|yyyy(mm|ww|mmdd))"
    r"([ _/]?[(\[]?(s|sec|seconds|ms|us|min|h|days)[)\]]?)?"
)
_COUNTERS = ("index", "id", "no", "#")


def may_tell_time(name: str) -> bool:
    """Say whether the name alone makes a column a candidate."""
    key = name.casefold()
    return key in _PARTS or bool(_ALWAYS.fullmatch(key) or _IF_ORDERED.fullmatch(key))


def is_row_counter(column: "pd.Series[Any]", unnamed: bool) -> bool:
    """Recognise the row numbers that pandas, R and databases put in the first column."""
    if not unnamed and str(column.name).casefold() not in _COUNTERS:
        return False
    values = pd.to_numeric(column, errors="coerce")
    if (values % 1 != 0).any():
        return False
    return values.is_unique if unnamed else bool((values.diff().iloc[1:].abs() == 1).all())


def find_time(
    cells: pd.DataFrame, kinds: Mapping[str, str], decimal: str, ids: "pd.Series[Any] | None"
) -> list[str]:
    """Return the names of the time columns; none if the rows are simply in order."""
    filled = [name for name in cells if cells[name].first_valid_index() is not None]
    names = {str(name).casefold(): str(name) for name in filled}
    dates = [name for name in names.values() if kinds[name] == "date"]
    clocks = [name for name in names.values() if kinds[name] == "clock"]
    if dates:
        # 18.00.00 looks like a date too, so the name has the first say.
        date = min(dates, key=lambda name: not _ALWAYS.fullmatch(name.casefold()))
        if cells[date].iloc[:50].astype(str).str.contains(r"[1-9]\d?:|:0?[1-9]", na=False).any():
            return [date]  # It has times of day of its own.
        if len(dates) + len(clocks) == 1 and not names.keys() & {"time", "hour", "hr"}:
            return [date]
        if _repeats(cells[date], ids):
            clocks += [names[key] for key in ("time", "hour", "hr") if key in names]
            clocks += [name for name in dates if CLOCK.fullmatch(str(cells[name].iloc[0]))]
        else:
            clocks = [name for name in clocks if name.casefold() == "time"]
        return [date, *[name for name in clocks if name != date][:1]]
    if "year" in names and "month" in names:
        count = next((i for i, part in enumerate(_PARTS) if part not in names), len(_PARTS))
        return [names[part] for part in _PARTS[:count]]
    for part in ("quarter", "week"):
        if "year" in names and part in names:
            return [names["year"], names[part]]
    for position, (key, name) in enumerate(names.items()):
        if kinds[name] == "number" and (position == 0 or may_tell_time(name)):
            values = _numbers(cells[name].dropna(), decimal).dropna()
            ordered = values.is_monotonic_increasing or values.is_monotonic_decreasing
            ordered = ordered and values.nunique() >= max(2, len(values) / 2)
            # A capital T after the first column is more often a temperature.
            named = may_tell_time(name) and (name != "T" or position == 0)
            if named and (ordered or (ids is not None and not _repeats(cells[name], ids))):
                return [name]
            if (named or ordered) and packed_dates(values, key):
                return [name]
            if ordered and dates_from_numbers(values, key) is not None:
                return [name]
    return ([name for key, name in names.items() if _ALWAYS.fullmatch(key)] or clocks)[:1]


def _repeats(times: "pd.Series[Any]", ids: "pd.Series[Any] | None") -> bool:
    return bool(pd.DataFrame({"id": ids, "time": times}).duplicated().any())


def make_index(
    cells: pd.DataFrame, decimal: str, order: str | None
) -> tuple["pd.Index[Any]", str | None]:
    """Return the labels that the time columns spell, and their resolution if they are dates."""
    for name in cells:
        if cells[name].hasnans:
            raise ValueError(
                f"line {cells[name].isna().idxmax()}: column {name!r} is empty; "
                "fill it in, remove the row or choose another time="
            )
    column = cells.iloc[:, 0]
    if cells.shape[1] == 1 and isinstance(column.dtype, pd.PeriodDtype):
        return pd.Index(column), None
    if cells.shape[1] == 1 and column.dtype.kind in "mM":
        return pd.Index(column), "day" if column.dtype.kind == "M" else None
    # Many series share their times, so each distinct one is parsed only once.
    codes = cells.groupby(list(cells), sort=False, observed=True).ngroup().to_numpy()
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    labels, resolution = _parse_times(cells.iloc[firsts], decimal, order)
    return labels[codes], resolution


def in_zone(
    times: "pd.Index[Any]", zone: str, ids: np.ndarray | None, lines: "pd.Index[int]"
) -> pd.DatetimeIndex:
    """Place times in a zone. Of two equal local times, the order of the rows tells the earlier."""
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError("timezone= needs a column of dates; name it with time=")
    if times.tz is not None:
        return times.tz_convert(zone)
    rows = pd.DataFrame({"id": 0 if ids is None else ids, "time": times})
    rising = (times[1:] > times[:-1]).sum() >= (times[1:] < times[:-1]).sum()
    summer = ~rows.duplicated(keep="first" if rising else "last").to_numpy()
    # Some zones skip a midnight, but no date is absent from them.
    skipped: Any = "shift_forward" if times.is_normalized else "NaT"
    placed = times.tz_localize(zone, ambiguous=summer, nonexistent=skipped)
    if placed.hasnans:
        row = int(placed.isna().argmax())
        raise ValueError(
            f"line {lines[row]}: the clocks of {zone} skipped {times[row]}; "
            "correct it, or change timezone="
        )
    return placed


def _parse_times(
    cells: pd.DataFrame, decimal: str, order: str | None
) -> tuple["pd.Index[Any]", str | None]:
    columns = [cells[name].astype(str).astype(object) for name in cells]
    first = columns[0]
    probe = first.iloc[:50].str.strip()
    if len(columns) > 1 and probe.str.fullmatch(r"\d{4}").all():
        return parse_dates(_join_parts(columns), None, "ymd")
    if len(columns) > 2:
        raise ValueError("time= takes one column, a date and a time, or year, month, day, hour...")
    if len(columns) == 2:
        clocks = columns[1]
        if clocks.str.fullmatch(r"\d{1,4}").all() and clocks.str.len().max() > 2:
            clocks = clocks.str.zfill(4).str.replace(r"(\d\d)$", r":\1", regex=True)
        return parse_dates(first, clocks, order)
    if probe.str.fullmatch(r"\d\d?:\d\d.*").all():
        seconds = parse_clocks(first)[0]
        if (np.diff(seconds) < 0).any() and (np.diff(seconds) > 0).any():
            raise ValueError(
                f"column {first.name!r} has times of day out of order, and no dates; "
                "give time='none' to take the rows as they come"
            )
        return _labels(pd.Series(seconds)), None
    # 2024.01 to 2024.12 are months, where fractions of a year would run up to .99.
    months = probe.str.fullmatch(r"[12]\d{3}\.(0[1-9]|1[0-2])|(0[1-9]|1[0-2])\.[12]\d{3}").all()
    if months or any(map(DATE.match, probe)) or _numbers(probe, decimal).isna().all():
        return parse_dates(first, None, order)
    values = _numbers(first, decimal)
    if not (finite := np.isfinite(values.to_numpy())).all():
        line = values.index[int(finite.argmin())]
        raise ValueError(
            f"line {line}: {first[line][:40]!r} in column {first.name!r} is not a time; "
            "correct it or choose another time="
        )
    name = str(first.name).casefold()
    if packed := packed_dates(values, name):
        return packed
    dates = dates_from_numbers(values, name)
    return (_labels(values), None) if dates is None else (dates, "day")


def _numbers(cells: "pd.Series[Any]", decimal: str) -> "pd.Series[float]":
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    return parse_numbers(cells.astype(str).astype(object), decimal).rename(str(cells.name))


def _labels(values: "pd.Series[float]") -> "pd.Index[Any]":
    whole = not (values % 1).any() and values.abs().max() < 2**53
    return pd.Index(values.to_numpy(dtype="int64" if whole else "float64"))


def _join_parts(columns: "list[pd.Series[str]]") -> "pd.Series[str]":
    """Spell year, month (or quarter), day, hour, minute and second columns as one date."""
    text = columns[0].str.strip()
    for mark, column in zip("-- ::", columns[1:], strict=False):
        part = column.str.strip().str.removesuffix(".0")
        if str(column.name).casefold() in ("quarter", "week"):
            letter = str(column.name)[0].upper()
            text = text + letter + part.str.upper().str.lstrip(letter)
        else:
            text = text + mark + part.str.zfill(2)
    text = text + ":00" if len(columns) == 4 else text
    return text.rename(",".join(str(column.name) for column in columns))
