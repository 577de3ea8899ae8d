"""The distance between rows, and the places that it gives to times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core import tables as core
from ..._utils.estimator import Saveable
from .packed import unpack_all
from .stamps import DAY, LENGTHS, in_zone, ticks_of

_WORDS = ("week", "day", "hour", "minute", "second", "millisecond", "microsecond", "nanosecond")
MONTHS_IN = {"Y": 12, "Q": 3, "M": 1}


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
        unit, size = plain_size(self)
        if unit == "offset":
            return str(self.offset.freqstr)
        if unit == "number":
            unit = "step" if size == 1 else "unit"
        elif unit == "nanosecond":
            lengths = dict(zip(_WORDS, LENGTHS.values(), strict=True))
            unit = next((word for word in _WORDS if size % lengths[word] == 0), unit)
            size /= lengths[unit]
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
        unit, size = plain_size(self)
        if self.hours:
            return tuple(opening_hours(self, 1).cycles())
        cycles = {"month": [12], "half month": [24], "business day": [5, 261]}.get(unit, [])
        if unit == "nanosecond":
            if size < LENGTHS["min"]:
                cycles = [LENGTHS["min"], LENGTHS["h"]] if size >= 10**9 else []
            else:
                cycles = [DAY, 7 * DAY]
            if size >= DAY:
                cycles.append((365 if size == DAY else 364) * DAY)
        return tuple(int(cycle // size) for cycle in cycles if cycle > size and cycle % size == 0)


def plain_size(step: Step) -> tuple[str, float]:
    """Return a step's unit and size, with periods as the months or nanoseconds that they last."""
    if step.unit != "period":
        return step.unit, step.size
    code = str(step.freq).split("-")[0].lstrip("0123456789")
    if code in MONTHS_IN:
        return "month", step.size * MONTHS_IN[code]
    if code in LENGTHS:
        return "nanosecond", step.size * LENGTHS[code]
    return "business day", step.size


def opening_hours(step: Step, scale: int) -> core.OpeningHours:
    """Return a step's opening hours, for ticks of `scale` nanoseconds."""
    return core.OpeningHours(step.hours or (), int(step.size) // scale, DAY // int(step.size))


def calendar_days(step: Step) -> core.CalendarDays:
    return core.CalendarDays(step.unit, step.day or 1, step.freq or "")


def as_times(index: Any, step: Step) -> Any:
    """Return the times that the step counts, which may be stored as integers or in UTC."""
    if step.packing:
        return unpack_all(index, step.packing)
    return in_zone(index, step.zone) if step.zone else index


def check_kind(index: "pd.Index[Any]", step: Step) -> None:
    if isinstance(index, pd.PeriodIndex):
        fits = step.unit == "period" and step.freq == index.freqstr
    elif step.packing:
        fits = index.dtype.kind in "iu"
    else:
        kinds = {"number": "iuf", "nanosecond": "mM", "period": ""}.get(step.unit, "M")
        fits = index.dtype.kind in kinds
    if not fits:
        raise ValueError(f"an index of {index.dtype} cannot take steps of {step.describe()}")


def grid_places(index: Any, step: Step) -> np.ndarray:
    """Return the place of each label of a sorted index on the grid."""
    check_kind(index, step)
    times = as_times(index, step)
    if step.offset is not None and times.freq == step.offset:
        return np.arange(len(index))
    if step.offset is not None or step.hours:
        places, fits = _open_places(times.tz_localize(None), step)
        if not fits.all():
            raise ValueError(
                f"{index[int(fits.argmin())]} is not among the times of the calendar, which has "
                f"a step of {step.describe()} and skips the times that had no rows; drop that row, "
                "or fit again with it"
            )
        counts = np.diff(places)
    elif step.unit in ("number", "nanosecond", "period"):
        ticks, scale = ticks_of(times, step.local)
        spans = np.diff(ticks) / (step.size / scale)
        counts = np.where(np.abs(spans - np.rint(spans)) <= core.JITTER, np.rint(spans), 0)
    else:
        ticks, scale = ticks_of(times, local=True)
        places, fits = calendar_days(step).places(ticks // (DAY // scale))
        counts, rest = np.divmod(np.diff(places), step.size)
        counts = np.where(fits[1:] & fits[:-1] & (rest == 0), counts, 0)
    if (counts <= 0).any():
        i = int((counts <= 0).argmax())
        raise ValueError(
            f"the times are not evenly spaced: {index[i]} to {index[i + 1]} does not fit a step of "
            f"{step.describe()}; sum or average the rows per step (a file is summed with every='D' "
            "or another step), or drop the times to take rows as they come"
        )
    places = np.concatenate([[0], np.cumsum(counts)])
    return places.astype("int64") if places[-1] < 2**62 else places


def _open_places(wall: Any, step: Step) -> tuple[np.ndarray, np.ndarray]:
    """Return the place of each time among those that are not skipped, and whether it is one."""
    if step.offset is not None:
        places = pd.date_range(wall[0], wall[-1], freq=step.offset).get_indexer(wall)
        return places, places >= 0
    ticks, scale = ticks_of(wall)
    places, is_open = opening_hours(step, scale).places(ticks)
    return places, is_open & ((ticks - ticks[0]) % (int(step.size) // scale) == 0)
