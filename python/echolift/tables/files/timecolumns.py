"""Choose the columns of a table that tell the time, and make an index of them."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from ..._core.tables import is_clock, parse_clocks
from ..time import dates
from ..time.dates import DATE, dates_from_numbers, parse_dates, refuse, unblurred
from ..time.stamps import native_times
from .numerals import parse_numbers
from .records import Request, Table, listed

_PARTS = ("year", "month", "day", "hour", "minute", "second")
_ALWAYS = re.compile(r"date|datum|date.?time|time.?stamp|year|ds")
# These also name measurements, so they count only when their values run one way.
_IF_ORDERED = re.compile(
    r"(t|ts|time|(time.?)?step|sec(ond)?s?|minute|hour|day|week|wk|month|quarter|period|yr|sample"
    r"|epoch|unix.*|elapsed|(year|iso|fiscal)[ _-]?(week|month|quarter)|yyyy(mm|ww|mmdd))"
    r"([ _/]?[(\[]?(s|sec|seconds|ms|us|min|h|days)[)\]]?)?"
)
_COUNTERS = ("index", "id", "no", "#")


def may_tell_time(name: str) -> bool:
    """Say whether the name alone makes a column a candidate."""
    key = name.casefold()
    return key in _PARTS or bool(_ALWAYS.fullmatch(key) or _IF_ORDERED.fullmatch(key))


def labels_rows(column: "pd.Series[Any]") -> bool:
    """Tell whether a column may hold times in an unknown form or order, or name each row."""
    name, numbers = str(column.name), pd.to_numeric(column.astype(object), errors="coerce")
    dated = re.search(r"(?i)(?<![a-z])(date|datum|when)(?![a-z])", name)
    named = may_tell_time(re.sub(r"(?i)[ _]?(no|nr|number)$", "", name)) and name != "T"
    if numbers.notna().any():
        unordered = (numbers.diff() < 0).any() and not (numbers % 1).any()
        return bool(unordered and (dated or (named and column.is_unique)))
    texts = column.dropna().map(str).astype(object)
    like_dates = (dated or named or texts.str.contains(r"\d\D+\d").all()) and texts.nunique() > 7
    return bool(like_dates or texts.nunique() > max(len(column) / 2, 2))


def is_row_counter(column: "pd.Series[Any]", all_unnamed: set[str]) -> bool:
    """Recognise the row numbers that pandas, R and databases put in the first column."""
    unnamed = column.name in all_unnamed
    if not unnamed and str(column.name).casefold() not in _COUNTERS:
        return False
    values = pd.to_numeric(column, errors="coerce")
    if (values % 1 != 0).any():
        return False
    return values.is_unique if unnamed else bool((values.diff().iloc[1:].abs() == 1).all())


def find_time(table: Table, request: Request, taken: list[str], keys: list[str]) -> list[str]:
    """Return the names of the time columns; none if the rows are simply in order."""
    cells, kinds = table.cells, table.kinds
    free = [n for n in cells.columns if n not in keys and (n not in taken or kinds[n] == "date")]
    if keys and "ds" in free:
        return ["ds"]
    names = {name.casefold(): name for name in free if cells[name].first_valid_index() is not None}
    clocks = [name for name in names.values() if kinds[name] == "clock"]
    if days := [name for name in names.values() if kinds[name] == "date"]:
        hours = [names[key] for key in ("time", "hour", "hr") if key in names]
        return _choose_dates(cells, days, clocks, hours, keys)
    if "year" in names and "month" in names:
        count = next((i for i, part in enumerate(_PARTS) if part not in names), len(_PARTS))
        return [names[part] for part in _PARTS[:count]]
    for part in ("quarter", "week"):
        if "year" in names and part in names:
            return [names["year"], names[part]]
    for position, name in enumerate(names.values()):
        if kinds[name] == "number" and (position == 0 or may_tell_time(name)):
            values = parse_numbers(cells[name].dropna(), request.decimal or ".").dropna()
            ordered = values.is_monotonic_increasing or values.is_monotonic_decreasing
            n_runs = int(np.count_nonzero(np.diff(values))) + 1
            ordered = ordered and n_runs >= max(2, len(values) / 2)
            # A capital T after the first column is more often a temperature.
            named = may_tell_time(name) and (name != "T" or position == 0)
            if named and (ordered or (keys and not cells.duplicated([*keys, name]).any())):
                return [name]
            sure = named or ordered or 1.8e7 <= values.min() <= values.max() < 2.2e7
            if sure and dates_from_numbers(values, request.order, request.epoch):
                return [name]
    found = [name for key, name in names.items() if _ALWAYS.fullmatch(key)] or clocks
    first = cells.columns[0]
    if not found and not keys and first in table.unnamed and first in free:
        steps = pd.to_numeric(cells[first], errors="coerce")
        return [first] if steps.is_monotonic_increasing and steps.is_unique else []
    return found[:1]


def _choose_dates(
    cells: pd.DataFrame, days: list[str], clocks: list[str], hours: list[str], keys: list[str]
) -> list[str]:
    """Return a column of dates, followed by one of times of day if it needs them."""
    probe = cells.iloc[:50].astype(object)
    # 18.00.00 looks like a date too.
    dotted = [name for name in days if is_clock(str(probe[name].iloc[0]))]
    days = sorted(days, key=lambda name: (not _ALWAYS.fullmatch(name.casefold()), name in dotted))
    if len(days) + len(clocks) + len(hours) == 1:
        return days
    timed = [n for n in days if probe[n].map(str).str.contains(r"[1-9]\d?:|:0?[1-9]").any()]
    if days[0] in timed or not cells.duplicated([*keys, days[0]]).any():
        clocks = [name for name in clocks if name.casefold() == "time" and days[0] not in timed]
        return [days[0], *clocks[:1]]
    if full := [name for name in timed if may_tell_time(name)]:
        return full[:1]
    if clocks := [name for name in (*clocks, *hours, *dotted) if name not in (days[0], *timed)]:
        return [days[0], clocks[0]]
    days = [name for name in days if cells[name].nunique() > 1] or days  # not the date of export
    if len(days) > 1 and not _ALWAYS.fullmatch(days[0].casefold()):
        raise ValueError(f"the columns {listed(days)} all hold dates; choose one with time=")
    return days[:1]


def make_index(
    cells: pd.DataFrame, owners: np.ndarray, request: Request
) -> tuple["pd.Index[Any]", str | None]:
    """Return the labels that the time columns spell, and their resolution if they are dates."""
    if not len(cells.columns):
        counts = cells.groupby(owners).cumcount() if owners.any() else range(len(cells))
        return pd.Index(counts), None
    for name in cells:
        if cells[name].hasnans:
            raise ValueError(
                f"line {cells[name].isna().idxmax()}: column {name!r} is empty; "
                "fill it in, remove the row or choose another time="
            )
    column = cells.iloc[:, 0]
    if cells.shape[1] == 1 and (column.dtype.kind in "mM" or column.dtype.type is pd.Period):
        return native_times(pd.Index(column)), "day" if column.dtype.kind == "M" else None
    if not owners.any() and not cells.iloc[:1000].duplicated().any():
        return _parse_times([cells[name] for name in cells], request)
    # Many series share their times, so each distinct one is parsed only once.
    codes = cells.groupby(list(cells), sort=False, observed=True).ngroup().to_numpy()
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    labels, resolution = _parse_times([cells[name].iloc[firsts] for name in cells], request)
    return labels[codes], resolution


def in_zone(
    times: "pd.Index[Any]", zone: str, ids: np.ndarray, lines: "pd.Index[int]"
) -> pd.DatetimeIndex:
    """Place times in a zone. Of two equal local times, the order of the rows tells the earlier."""
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError("timezone= needs a column of dates; name it with time=")
    if times.tz is not None:
        return times.tz_convert(zone)
    rows = pd.DataFrame({"id": ids, "time": times})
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


def _parse_times(columns: "list[pd.Series[Any]]", request: Request) -> tuple[Any, str | None]:
    if len(columns) > 1 and _text(columns[0].iloc[:50]).str.fullmatch(r"\d{4}(\.0)?").all():
        return parse_dates(_join_parts([_text(column) for column in columns]), "ymd")
    if len(columns) > 2:
        raise ValueError("time= takes one column, a date and a time, or year, month, day, hour...")
    times, resolution = _parse_column(columns[0], request)
    if len(columns) == 1:
        return times, resolution
    if not isinstance(times, pd.DatetimeIndex):
        refuse(columns[0], np.ones(1), "is not a date")
    if (typed := _typed_times(columns[1])) is not None:
        since_midnight = typed - typed.normalize() if typed.dtype.kind == "M" else typed
        return times.normalize() + since_midnight, "second"
    clocks = _text(columns[1]).str.removesuffix(".0")
    if clocks.str.fullmatch(r"\d{1,4}").all() and clocks.str.len().max() > 2:
        clocks = clocks.str.zfill(4).str.replace(r"(\d\d)$", r":\1", regex=True)
    return dates.at_clocks(times.normalize(), clocks, parse_clocks(clocks.tolist()))


def _parse_column(cells: "pd.Series[Any]", request: Request) -> tuple[Any, str | None]:
    typed, probe = _typed_times(cells), _text(cells.iloc[:50])
    if typed is not None and typed.dtype.kind == "M":
        return typed, "day"
    if typed is not None or probe.str.fullmatch(r"\d\d?:\d\d.*").all():
        if typed is None:
            seconds = dates.checked_clocks(cells, parse_clocks(cells.tolist()))[0]
        else:
            seconds = typed.total_seconds()
        if (np.diff(seconds) < 0).any() and (np.diff(seconds) > 0).any():
            raise ValueError(
                f"column {cells.name!r} has times of day out of order, and no dates; "
                "give time='none' to take the rows as they come"
            )
        return _labels(pd.Series(seconds)), None
    # 2024.01 to 2024.12 are months, where fractions of a year would run up to .99.
    months = probe.str.fullmatch(r"[12]\d{3}\.(0[1-9]|1[0-2])|(0[1-9]|1[0-2])\.[12]\d{3}").all()
    decimal = request.decimal or "."
    numeric = parse_numbers(cells.iloc[:50], decimal).notna().any()
    if months or any(map(DATE.match, probe)) or not numeric:
        return parse_dates(_text(cells), request.order)
    values = parse_numbers(cells, decimal)
    if not (finite := np.isfinite(values.to_numpy())).all():
        refuse(cells, ~finite, "is not a time")
    found = dates_from_numbers(values, request.order, request.epoch)
    if not found and re.search("date|datum", str(cells.name), re.I) and values.min() > 10_100:
        digits = values.astype("int64").astype(str).str.zfill(8 if values.max() > 1e6 else 6)
        return parse_dates(digits.str.replace(r"^(..)(..)", r"\1/\2/", regex=True), request.order)
    return found or (_labels(values), None)


def _typed_times(cells: "pd.Series[Any]") -> Any:
    """Return dates, or times since midnight, if any cell is typed as one. Others must be ISO."""
    if cells.dtype.kind in "mM":
        return native_times(pd.Index(cells))
    values, kinds = cells.astype(object), set(map(type, cells))
    if any(issubclass(kind, datetime.date) for kind in kinds):
        values = values.where(values.map(lambda cell: isinstance(cell, str | datetime.date)))
        times = pd.Index(pd.to_datetime(values, format="ISO8601", errors="coerce"))
    elif any(issubclass(kind, datetime.time | datetime.timedelta) for kind in kinds):
        values = values.map(lambda v: v if isinstance(v, datetime.timedelta) else str(v))
        values = values.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        times = pd.Index(pd.to_timedelta(values, errors="coerce"))
    else:
        return None
    if times.hasnans:
        refuse(cells, times.isna(), "is not typed as a date or a time, though other cells are")
    return unblurred(times)


def _text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    texts = [str(cell).strip() for cell in cells.to_numpy()]
    return pd.Series(texts, cells.index, object, cells.name)


def _labels(values: "pd.Series[float]") -> "pd.Index[Any]":
    whole = not (values % 1).any() and values.abs().max() < 2**53
    return pd.Index(values.to_numpy(dtype="int64" if whole else "float64"))


def _join_parts(columns: "list[pd.Series[str]]") -> "pd.Series[str]":
    """Spell year, month (or quarter), day, hour, minute and second columns as one date."""
    text = columns[0].str.removesuffix(".0")
    for mark, column in zip("-- ::", columns[1:], strict=False):
        part = column.str.removesuffix(".0")
        if str(column.name).casefold() in ("quarter", "week"):
            letter = str(column.name)[0].upper()
            text = text + letter + part.str.upper().str.lstrip(letter)
        else:
            text = text + mark + part.str.zfill(2)
    return text.rename(",".join(str(column.name) for column in columns))
