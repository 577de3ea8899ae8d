"""The step of an index, its regular grid and its future labels."""

import functools
import re
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..._core import tables as core
from ..._core.tables import exact_spacing
from ..._utils.estimator import Saveable
from .packed import find_packing, pack, unpack_all
from .stamps import find_zone, in_zone, native_times

Data = TypeVar("Data", pd.DataFrame, "pd.Series[Any]")

_DAY = 86_400 * 10**9
_LENGTHS = {
    "week": 7 * _DAY,
    "day": _DAY,
    "hour": 3600 * 10**9,
    "minute": 60 * 10**9,
    "second": 10**9,
    "millisecond": 10**6,
    "microsecond": 10**3,
    "nanosecond": 1,
}
_TICKS = dict(zip(["W", "D", "h", "min", "s", "ms", "us", "ns"], _LENGTHS.values(), strict=True))
_MONTHS = {"Y": 12, "Q": 3, "M": 1}
_DAYS_ADRIFT = 4  # A monthly stamp may slip this far, past a weekend and a holiday.
_MAX_GROWTH = 20
# The frequencies that a few labels show in full. Any other is kept, and makes the labels itself.
_PLAIN = re.compile(r"\d*(ns|us|ms|s|min|h|D|W(-...)?|B?[MQY][SE](-...)?)|B")
# Those whose step does not depend on the dates, as that of business months can.
_REGULAR = (
    *(pd.offsets.Tick, pd.offsets.Day, pd.offsets.Week, pd.offsets.MonthBegin, pd.offsets.MonthEnd),
    *(pd.offsets.QuarterBegin, pd.offsets.QuarterEnd, pd.offsets.YearBegin, pd.offsets.YearEnd),
)


@dataclass(frozen=True)
class Step(Saveable):
    """The distance between rows.

    Without an `offset`, `Step(**dataclasses.asdict(step))` survives JSON.

    Parameters
    ----------
    unit : {"number", "nanosecond", "month", "business day", "half month", "period", "offset"}
        What `size` counts.
    size : int or float, default=1
        The units per row.
    day : int, default=None
        The day of the month; 31 is always the last.
    freq : str, default=None
        The pandas frequency of periods, half months and first or last business days.
    local : bool, default=False
        Whether the step follows the wall clock when a zone changes its offset.
    hours : tuple of int, default=None
        Opening hours: the steps since Monday's midnight at which rows begin and cease, in turn.
    offset : pandas.DateOffset, default=None
        A calendar that gives the labels. The other fields then only describe its rhythm.
    zone : str, default=None
        The zone whose clock is followed by times that are stored in UTC.
    packing : str, default=None
        What follows the year in times that are integers, such as "week" for 202352.
    """

    unit: str
    size: int | float = 1
    day: int | None = None
    freq: str | None = None
    local: bool = False
    hours: tuple[int, ...] | None = None
    offset: Any = None
    zone: str | None = None
    packing: str | None = None

    def __post_init__(self) -> None:
        if self.hours is not None:
            object.__setattr__(self, "hours", tuple(self.hours))

    def describe(self) -> str:
        """Return the step in words.

        Returns
        -------
        text : str
            Such as "1 hour", "15 minutes" or "1 quarter".
        """
        unit, size = self._plain()
        if unit == "offset":
            return str(self.offset.freqstr)
        if unit == "number":
            unit = "step" if size == 1 else "unit"
        elif unit == "nanosecond":
            exact = (u for u, length in _LENGTHS.items() if size % length == 0)
            unit = next(exact, "nanosecond")
            size /= _LENGTHS[unit]
        elif unit == "month" and (size % 12 == 0 or size == 3):
            unit, size = ("quarter", 1) if size == 3 else ("year", size // 12)
        return f"{size:.10g} {unit}{'' if size == 1 else 's'}"

    def seasonal_periods(self) -> tuple[int, ...]:
        """Return the lengths of the usual cycles at this step.

        Returns
        -------
        periods : tuple of int
            The rows per cycle, shortest first: (24, 168) for hours.
        """
        unit, size = self._plain()
        if self.hours:
            return tuple(_opening(self, 1).cycles())
        cycles = {"month": [12], "half month": [24], "business day": [5, 261]}.get(unit, [])
        if unit == "nanosecond":
            if size < _LENGTHS["minute"]:
                cycles = [_LENGTHS["minute"], _LENGTHS["hour"]] if size >= 10**9 else []
            else:
                cycles = [_DAY, 7 * _DAY]
            if size >= _DAY:
                cycles.append((365 if size == _DAY else 364) * _DAY)
        return tuple(int(cycle // size) for cycle in cycles if cycle > size and cycle % size == 0)

    def _plain(self) -> tuple[str, float]:
        if self.unit != "period":
            return self.unit, self.size
        code = str(self.freq).split("-")[0].lstrip("0123456789")
        if code in _MONTHS:
            return "month", self.size * _MONTHS[code]
        if code in _TICKS:
            return "nanosecond", self.size * _TICKS[code]
        return "business day", self.size


def find_step(index: "pd.Index[Any]") -> Step:
    """Return the step of an index in any order, or raise ValueError if it has none.

    The index's own `freq` decides, if it has one. Otherwise stamps may be absent, an interval may
    be off by a quarter of a step, and times of the week that never occur are left out.

    Parameters
    ----------
    index : pandas.Index
        Dates, periods, durations or numbers, in any order and without repeats.

    Returns
    -------
    step : Step
        The distance between rows.
    """
    index = _sorted(_checked(index))
    step = _guess(index)
    _positions(index, step)
    return step


def has_plain_frequency(index: Any) -> bool:
    """Tell whether an index has dates without a zone, which rise by a `freq` of a common kind."""
    if not isinstance(index, pd.DatetimeIndex) or index.tz is not None:
        return False
    return isinstance(index.freq, _REGULAR) and index.freq.n > 0


def evident_step(index: Any) -> Step | None:
    """Return the step of an index whose type shows it to be a regular grid, or else None."""
    if isinstance(index, pd.RangeIndex) and index.step > 0:
        return Step("number", index.step)
    # Two times an hour apart could pass for a change of the clocks.
    return _step_of(index.freq) if has_plain_frequency(index) and len(index) > 2 else None


@functools.lru_cache(maxsize=64)
def _step_of(freq: Any) -> Step:
    unit: Any = "ns" if isinstance(freq, pd.offsets.Tick) and freq.nanos % 10**9 else "s"
    sample = pd.date_range("2000", periods=12, freq=freq, unit=unit)
    return _declared(sample, freq)


def regularize(data: Data, step: Step | None = None) -> Data:
    """Return `data` oldest first on the grid of `step`, with NaN rows for absent stamps.

    Parameters
    ----------
    data : Series or DataFrame
        Rows with an index of dates, periods, durations or numbers.
    step : Step, default=None
        The distance between rows. None finds it from the index.

    Returns
    -------
    data : Series or DataFrame
        The evenly spaced rows. This may share memory with the argument.
    """
    index = _checked(data.index)
    if index is not data.index:
        data = data.set_axis(index)
    data = data.sort_index()
    step = step or _guess(_sorted(index))
    index = data.index
    positions = _positions(index, step)
    size = int(positions[-1]) + 1
    if size > max(_MAX_GROWTH * len(index), 1000):
        widest = int(np.diff(positions).argmax())
        raise ValueError(
            f"{len(index):,} rows would spread over {size:,} steps of {step.describe()}; "
            f"the widest gap is from {index[widest]} to {index[widest + 1]}: "
            "correct that time, or keep the rows on one side of it"
        )
    if size == len(index) and (isinstance(index, pd.RangeIndex) or step.offset is not None):
        return data
    grid = _labels(index, step, np.arange(1 - size, 1))
    if index.dtype.kind == "f" and np.abs(grid[positions] - index).max() < 1e-3 * step.size:
        labels = grid.to_numpy(copy=True)
        labels[positions] = index  # Rounding must not make the caller's labels unfindable.
        grid = pd.Index(labels, name=index.name)
    elif size == len(index) and grid.equals(index) and not step.zone:
        return data
    return data.set_axis(positions.astype("int64")).reindex(range(size)).set_axis(grid)


def future_index(index: "pd.Index[Any]", horizon: int, step: Step | None = None) -> "pd.Index[Any]":
    """Return the `horizon` labels after the latest of `index`, with its name, type and zone.

    Given a `step`, the last label alone is enough.

    Parameters
    ----------
    index : pandas.Index
        Dates, periods, durations or numbers, in any order and without repeats.
    horizon : int
        The number of labels.
    step : Step, default=None
        The distance between rows. None finds it from the index.

    Returns
    -------
    labels : pandas.Index
        The next `horizon` labels, in order.
    """
    if horizon < 0:
        raise ValueError(f"horizon must not be negative, not {horizon}")
    dates: Any = index
    if len(dates) and has_plain_frequency(dates) and step == _step_of(freq := dates.freq):
        first = dates[-1] + freq
        return pd.date_range(first, periods=horizon, freq=freq, name=dates.name, unit=dates.unit)
    index = _sorted(_checked(index))
    step = step or find_step(index)
    _check_kind(index, step)
    if isinstance(index, pd.RangeIndex) and isinstance(step.size, int):
        start = index[-1] + step.size
        return pd.RangeIndex(start, start + horizon * step.size, step.size, name=index.name)
    labels: pd.Index[Any] = _labels(index, step, np.arange(1, horizon + 1))
    return labels


def past_index(index: Any, count: int, step: Step) -> Any:
    """Return the `count` labels before those of a regular index."""
    return _labels(index, step, np.arange(1 - len(index) - count, 1 - len(index)))


def season_places(index: Any, step: Step) -> np.ndarray | None:
    """Return the place of each label of a regular index on a grid where seasons keep their length.

    That grid follows the wall clock, and has rows for a calendar's holidays. So places skip an hour
    in spring and go back in autumn. None stands for 0, 1, 2 and so on.
    """
    if not slips(index, step):
        return None
    if step.offset is not None:
        try:
            places = _positions(index, replace(step, offset=None))
        except ValueError:
            return None
    else:
        ticks, scale = _ticks(index, local=True)
        places, rest = np.divmod(ticks - ticks[0], int(step.size) // scale)
        if rest.any():
            return None
    return None if (np.diff(places) == 1).all() else places


def slips(index: Any, step: Step) -> bool:
    """Tell whether clock changes or holidays can put the rows of an index out of season."""
    if step.offset is not None:
        return step.unit in ("nanosecond", "business day")
    zone = getattr(index, "tz", None)
    if zone is None or step.local or step.unit != "nanosecond" or zone.utcoffset(None) is not None:
        return False
    return _LENGTHS["minute"] <= step.size <= _LENGTHS["hour"]


def wall_times(index: Any, step: Step | None) -> np.ndarray | None:
    """Return the local time of each label to the second, or None if the labels are not dates."""
    if step is None:
        return None
    times = index.start_time if step.unit == "period" else _as_times(index, step)
    return times.tz_localize(None).to_numpy().astype("M8[s]") if times.dtype.kind == "M" else None


def days_covered(index: Any, step: Step | None, reach: int, ends: bool) -> np.ndarray | None:
    """Return, per label, the local dates that bound its step and `reach` steps on either side.

    A step counts as at least a day, and months are whole. If labels may be `ends`, the last day of
    a month ends its quarter or year, and any day but Monday ends its week. None means no dates.
    """
    if step is None or (times := wall_times(index, step)) is None:
        return None
    (unit, size), ends = step._plain(), ends and step.unit != "period" and not step.packing
    days, bounds = times.astype("M8[D]")[:, None], np.arange(-reach, reach + 2)
    if unit == "month":
        months = days.astype("M8[M]")
        late = ends and (days - months >= np.timedelta64(25, "D")).all()
        return (months + int(size) * bounds - late * (int(size) - 1)).astype("M8[D]")
    length = {"nanosecond": max(int(size) // _DAY, 1), "half month": 15}.get(unit, 1)
    late = ends and length % 7 == 0 and not np.is_busday(days, "Mon").all()
    return np.asarray(days + length * bounds - late * (length - 1))


def _sorted(index: Any) -> Any:
    """Sort an index without losing its frequency."""
    if index.is_monotonic_increasing:
        return index
    return index[::-1] if index.is_monotonic_decreasing else index.sort_values()


def _checked(index: "pd.Index[Any]") -> "pd.Index[Any]":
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
    return index


def _check_kind(index: "pd.Index[Any]", step: Step) -> None:
    if isinstance(index, pd.PeriodIndex):
        fits = step.unit == "period" and step.freq == index.freqstr
    elif step.packing:
        fits = index.dtype.kind in "iu"
    else:
        kinds = {"number": "iuf", "nanosecond": "mM", "period": ""}.get(step.unit, "M")
        fits = index.dtype.kind in kinds
    if not fits:
        raise ValueError(f"an index of {index.dtype} cannot take steps of {step.describe()}")


def _ticks(index: Any, local: bool = False) -> tuple[np.ndarray, int]:
    """Return the labels as numbers, and the nanoseconds in one where they are times."""
    if isinstance(index.dtype, pd.PeriodDtype):
        return index.asi8, 1
    if index.dtype.kind not in "mM":
        return index.to_numpy(dtype="float64" if index.dtype.kind == "f" else "int64"), 1
    ticks = (index.tz_localize(None) if local else index).asi8
    return np.ascontiguousarray(ticks), _TICKS[index.unit]


def _months(days: Any) -> np.ndarray:
    return np.asarray((days.year.astype("int64") - 1970) * 12 + days.month - 1)


def _guess(index: Any) -> Step:
    freq = getattr(index, "freq", None)
    if isinstance(index, pd.RangeIndex):
        return Step("number", abs(index.step))
    if isinstance(index.dtype, pd.PeriodDtype):
        size = exact_spacing(np.diff(_ticks(index)[0])) if len(index) > 1 else None
        return Step("period", size or index.freq.n, freq=index.freqstr)
    # This comes first, since pandas 2 keeps a daily `freq` through a conversion to UTC.
    if index.dtype.kind == "M" and (zone := find_zone(index[:400].append(index[400:][-400:]))):
        return replace(_guess(in_zone(index, zone)), zone=zone)
    if freq is not None:
        return _declared(index, -freq if freq.n < 0 else freq)
    packed = index.dtype.kind in "iu" and len(index) > 1
    if packed and (packing := find_packing(index.to_numpy(), index.name)):
        return replace(_guess(unpack_all(index, packing)), packing=packing)
    return _measured(index)


def _declared(index: Any, freq: Any) -> Step:
    """Return the step of an index that has a frequency."""
    if isinstance(freq, pd.offsets.Tick) and not isinstance(freq, pd.offsets.Day):
        return Step("nanosecond", freq.nanos)
    if isinstance(freq, pd.offsets.Day):
        return Step("nanosecond", freq.n * _DAY, local=getattr(index, "tz", None) is not None)
    if _PLAIN.fullmatch(freq.freqstr):
        if len(index) < 12:  # Too few rows to show the frequency by themselves.
            index = pd.date_range(index[0], periods=12, freq=freq)
        return _measured(index)
    start = index[0].tz_localize(None)
    sample = pd.date_range(start, start + pd.Timedelta(weeks=10), freq=freq)
    if len(sample) < 12:
        sample = pd.date_range(start, periods=12, freq=freq)
    try:
        rhythm = _measured(sample)
        if _positions(sample, rhythm)[-1] < 1.25 * len(sample):
            return replace(rhythm, offset=freq)
    except ValueError:
        pass
    return Step("offset", offset=freq)


def _measured(index: Any) -> Step:
    """Return the step that the labels of a sorted index show."""
    if len(index) < 2:
        if index.dtype.kind in "iu":
            return Step("number")
        raise ValueError("one row is too few to tell the time step")
    ticks, scale = _ticks(index)
    gaps = np.diff(ticks)
    if index.dtype.kind in "iu":
        return Step("number", exact_spacing(gaps) or round(core.rough_spacing(1.0 * gaps, [1])))
    if index.dtype.kind == "f":
        top = int(np.log10(np.median(gaps))) + 1
        rough = core.rough_spacing(gaps, [10.0**power for power in range(top, top - 12, -1)])
        return Step("number", float(f"{rough:.14g}"))

    size, local = exact_spacing(gaps), False
    if index.dtype.kind == "M":
        slow = np.median(gaps) * scale > 0.9 * _DAY
        calendar = _guess_calendar(index.tz_localize(None)) if slow else None
        if calendar is None or calendar.unit == "business day":
            opening = _guess_hours(index) if gaps.min() < gaps.max() else None
            if opening and not (calendar and opening.hours == (0, 5)):
                return opening
        if calendar:
            return calendar
        if index.tz is not None:
            wall = np.diff(_ticks(index, local=True)[0])
            on_wall = exact_spacing(wall)
            local = bool((on_wall or not size) if slow else (on_wall and not size))
            if local:
                gaps, size = wall, on_wall
    units = [length / scale for length in _LENGTHS.values() if length >= scale]
    size = size or round(core.rough_spacing(1.0 * gaps, units))
    return Step("nanosecond", size * scale, local=local)


def _guess_hours(index: Any) -> Step | None:
    """Return a step with opening hours, if some times of the week never occur."""
    ticks, scale = _ticks(index, local=True)
    gaps = np.diff(ticks)
    size = int(np.gcd.reduce(gaps))
    if gaps.min() <= 0 or size * scale < _LENGTHS["second"] or _DAY % (size * scale):
        return None
    if ticks[-1] - ticks[0] < _DAY // scale or exact_spacing(np.diff(index.asi8)) == gaps.max():
        return None
    strict = size != exact_spacing(gaps)
    hours = tuple(core.find_opening_hours(ticks, size, _DAY // (size * scale), strict))
    return Step("nanosecond", size * scale, local=True, hours=hours) if hours else None


def _guess_calendar(wall: pd.DatetimeIndex) -> Step | None:
    days = wall.normalize()
    if days.has_duplicates:
        return None
    gaps = np.diff(days.to_numpy()).astype("m8[D]").astype("int64")
    months = np.diff(_months(days))
    if months.min() > 0 and gaps.min() > 20:
        size = exact_spacing(months) or 1
        day = 31 if days.is_month_end.all() else int(days.day.max())
        if (days.day == np.minimum(day, days.days_in_month)).all():
            return Step("month", size, day)
        for freq, day in (("BMS", 1), ("BME", 31)):
            if all(map(to_offset(freq).is_on_offset, days)):
                return Step("month", size, day, freq)
        if gaps.min() == gaps.max() or exact_spacing(gaps) in (21, 28):
            return None
        weekday: Any = int(days.day_of_week[0])
        for offset in (
            pd.offsets.WeekOfMonth(size, week=min((days[0].day - 1) // 7, 3), weekday=weekday),
            pd.offsets.LastWeekOfMonth(size, weekday=weekday),
        ):
            if len(days) > 3 and all(map(offset.is_on_offset, days)):
                return Step("month", size, offset=offset)
        early = np.asarray(days.days_in_month - days.day)
        day = 31 if early.max() <= _DAYS_ADRIFT else int(np.median(days.day))
        return Step("month", size, day)
    if len(days) > 3 and gaps.min() > 12:
        for freq in ("SMS-15", "SMS-16", "SME-15"):
            if all(map(to_offset(freq).is_on_offset, days)):
                return Step("half month", freq=freq)
    weekends = (gaps - np.diff(days.day_of_week)).sum() // 7  # One may be absent by chance.
    if days.day_of_week.max() < 5 and weekends > 1 and exact_spacing(gaps) == 1:
        return Step("business day")
    return None


def _positions(index: Any, step: Step) -> np.ndarray:
    """Return the place of each label of a sorted index on the grid."""
    _check_kind(index, step)
    stored, index = index, _as_times(index, step)
    if step.offset is not None and index.freq == step.offset:
        return np.arange(len(index))
    if step.unit in ("number", "nanosecond", "period") and not (step.hours or step.offset):
        ticks, scale = _ticks(index, step.local)
        spans = np.diff(ticks) / (step.size / scale)
        counts = np.where(np.abs(spans - np.rint(spans)) <= core.JITTER, np.rint(spans), 0)
    else:
        wall = index.tz_localize(None)
        days, size = wall.normalize(), 1 if step.hours or step.offset else step.size
        if step.offset is not None:
            places = pd.date_range(wall[0], wall[-1], freq=step.offset).get_indexer(wall)
            fits = places >= 0
        elif step.hours:
            ticks, scale = _ticks(wall)
            places, fits = _opening(step, scale).places(ticks)
            fits &= (ticks - ticks[0]) % (int(step.size) // scale) == 0
        elif step.unit == "month":
            places = _months(days)
            adrift = days.day - np.minimum(step.day or 1, days.days_in_month)
            fits = np.abs(adrift) <= _DAYS_ADRIFT
        elif step.unit == "business day":
            places = np.busday_count(np.datetime64("1970-01-01"), days.to_numpy().astype("M8[D]"))
            fits = days.day_of_week < 5
        else:
            places = pd.date_range(days[0], days[-1], freq=step.freq).get_indexer(days)
            fits = places >= 0
        gaps = np.diff(places)
        counts = np.where(fits[1:] & fits[:-1] & (gaps % size == 0), gaps // size, 0)
        if (step.hours or step.offset) and not fits.all():
            raise ValueError(
                f"{stored[int(fits.argmin())]} is not among the times of the calendar, which has "
                f"a step of {step.describe()} and skips the times that had no rows; drop that row, "
                "or fit again with it"
            )
    if (counts <= 0).any():
        i = int((counts <= 0).argmax())
        raise ValueError(
            f"the times are not evenly spaced: {stored[i]} to {stored[i + 1]} does not fit a step "
            f"of {step.describe()}; resample the series, or drop its times to take rows as they "
            "come"
        )
    places = np.concatenate([[0], np.cumsum(counts)])
    return places.astype("int64") if places[-1] < 2**62 else places


def _as_times(index: Any, step: Step) -> Any:
    """Return the times that the step counts, which may be stored as integers or in UTC."""
    if step.packing:
        return unpack_all(index, step.packing)
    return in_zone(index, step.zone) if step.zone else index


def _labels(index: Any, step: Step, counts: np.ndarray) -> Any:
    """Return the labels that lie `counts` steps from the last of a sorted index."""
    if step.packing or step.zone:
        plain = replace(step, packing=None, zone=None)
        times = _labels(_as_times(index[-64:], step), plain, counts)
        return pack(times, step.packing) if step.packing else times.tz_convert(index.tz)
    if step.unit == "period":
        ordinals = index[-1].ordinal + counts * step.size
        periods: Any = pd.PeriodIndex
        return pd.Index(periods.from_ordinals(ordinals, freq=index.freq), name=index.name)
    if step.unit == "number":
        values = _ticks(index[-1:])[0] + counts * step.size
        if values.dtype.kind == "f":
            values = values.round(10 - int(np.log10(step.size)))
        return pd.Index(values, name=index.name)

    zone = getattr(index, "tz", None)
    labels: Any
    if step.offset is not None:
        ends = index[[0, -1]].tz_localize(None)
        labels = _by_offset(ends, step.offset, counts).as_unit(index.unit)
    elif step.unit == "nanosecond":
        if step.size % _TICKS[index.unit]:
            index = index.as_unit("ns")
        ticks, scale = _ticks(index[-64:], step.local)
        size = int(step.size) // scale
        if step.hours:
            counts = _opening(step, scale).slots_until(ticks[-1], counts)
        ticks = core.steady_tick(ticks, size, _DAY // scale) + counts * size
        labels = pd.Index(ticks.astype(f"{index.dtype.kind}8[{index.unit}]"))
        if zone is not None and not step.local:
            labels, zone = labels.tz_localize("UTC").tz_convert(zone), None
    else:
        wall = index[-64:].tz_localize(None)
        clock = (wall - wall.normalize()).sort_values()[(len(wall) - 1) // 2]
        labels = (_calendar_days(wall[-1:].normalize(), step, counts) + clock).as_unit(index.unit)
    if zone is not None:
        first = np.ones(len(labels), bool)
        labels = labels.tz_localize(zone, ambiguous=first, nonexistent="shift_forward")
    return pd.Index(labels, name=index.name)


def _opening(step: Step, scale: int) -> core.OpeningHours:
    """Return a step's opening hours, for ticks of `scale` nanoseconds."""
    return core.OpeningHours(step.hours or (), int(step.size) // scale, _DAY // int(step.size))


def _by_offset(ends: pd.DatetimeIndex, offset: Any, counts: np.ndarray) -> pd.DatetimeIndex:
    """Count from the last of two labels, going back no further than the first."""
    first, last = ends
    earlier = pd.date_range(first, last, freq=offset) if counts.min(initial=1) < 0 else ends
    later = pd.date_range(last + offset, periods=counts.max(initial=0), freq=offset)
    return pd.DatetimeIndex(earlier.append(later)[counts + len(earlier) - 1])


def _calendar_days(last: pd.DatetimeIndex, step: Step, counts: np.ndarray) -> pd.DatetimeIndex:
    steps = counts * int(step.size)
    if step.unit == "business day":
        days = np.busday_offset(last.to_numpy().astype("M8[D]"), steps, roll="backward")
    elif step.unit == "half month":
        back = -int(steps.min(initial=0))
        start = last[0] - back * to_offset(str(step.freq))
        grid = pd.date_range(start, periods=back + steps.max(initial=0) + 1, freq=step.freq)
        return pd.DatetimeIndex(grid[steps + back])
    else:
        months = (_months(last) + steps).astype("M8[M]")
        days = months.astype("M8[D]") + ((step.day or 1) - 1)
        days = np.minimum(days, (months + 1).astype("M8[D]") - 1)
        if step.freq:
            days = np.busday_offset(days, 0, roll="forward" if step.day == 1 else "backward")
    return pd.DatetimeIndex(days.astype("M8[s]"))
