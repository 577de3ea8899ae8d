"""Where labels lie on the wall clock and the calendar, for seasons and holidays."""

from dataclasses import replace
from typing import Any

import numpy as np

from .stamps import DAY, LENGTHS, ticks_of
from .steps import Step, as_times, grid_places, plain_size


def season_places(index: Any, step: Step) -> np.ndarray | None:
    """Return the place of each label of a regular index on a grid where seasons keep their length.

    That grid follows the wall clock, and has rows for a calendar's holidays. So places skip an hour
    in spring and go back in autumn. None stands for 0, 1, 2 and so on.
    """
    if not slips(index, step):
        return None
    if step.offset is not None:
        try:
            places = grid_places(index, replace(step, offset=None))
        except ValueError:
            return None
    else:
        ticks, scale = ticks_of(index, local=True)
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
    return LENGTHS["min"] <= step.size <= LENGTHS["h"]


def wall_times(index: Any, step: Step | None) -> np.ndarray | None:
    """Return the local time of each label to the second, or None if the labels are not dates."""
    if step is None:
        return None
    times = index.start_time if step.unit == "period" else as_times(index, step)
    return times.tz_localize(None).to_numpy().astype("M8[s]") if times.dtype.kind == "M" else None


def days_covered(index: Any, step: Step | None, reach: int, ends: bool) -> np.ndarray | None:
    """Return, per label, the local dates that bound its step and `reach` steps on either side.

    A step counts as at least a day, and months are whole. If labels may be `ends`, the last day of
    a month ends its quarter or year, and any day but Monday ends its week. None means no dates.
    """
    if step is None or (times := wall_times(index, step)) is None:
        return None
    (unit, size), ends = plain_size(step), ends and step.unit != "period" and not step.packing
    days, bounds = times.astype("M8[D]")[:, None], np.arange(-reach, reach + 2)
    if unit == "month":
        months = days.astype("M8[M]")
        late = ends and (days - months >= np.timedelta64(25, "D")).all()
        return (months + int(size) * bounds - late * (int(size) - 1)).astype("M8[D]")
    length = {"nanosecond": max(int(size) // DAY, 1), "half month": 15}.get(unit, 1)
    late = ends and length % 7 == 0 and not np.is_busday(days, "Mon").all()
    return np.asarray(days + length * bounds - late * (length - 1))
