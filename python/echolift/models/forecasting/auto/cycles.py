"""The seasons that the linear reservoir follows, with phases from any calendar."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...._utils.estimator import Saveable
from ...._utils.runtime import warn
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ....tables.time.steps import wall_times
from ..panel import Panel
from ..seasons import find_seasons

Table = tuple[Array, Array, list[int], Array, Array]

_DAYS = {(7, 365): "1111111", (5, 261): "1111100"}  # the days of the week that have rows
_WEEKS = (52,)
_MONTH_END = 3  # rows, which are counted from the end of their month


@dataclass(frozen=True)
class Cycles(Saveable):
    """Up to three periods. Among daily rows the month may be one, and is then not listed."""

    periods: list[int]
    follows_months: bool

    @classmethod
    def of(cls, panel: Panel, given: list[int] | None) -> Cycles:
        """Take the periods that are given, or else those of the calendar and the values."""
        usual = panel.calendar.periods
        if given is not None:
            # A period holds those that divide it, so these are the first to go.
            spare = sorted(given[1:-1], key=lambda p: not any(q % p == 0 for q in given if q > p))
            if dropped := spare[: max(len(given) - 3, 0)]:
                warn(f"only three seasons are followed, so not {dropped}")
            return cls([period for period in given if period not in dropped], False)
        found = find_seasons(panel.values, panel.offsets, usual).periods
        if usual not in _DAYS:
            return cls(found, False)
        by_month = cls([period for period in found if period in usual], True)
        if len(found) == len(by_month.periods):
            return by_month
        # A monthly pattern passes for a period of about a month or two, so the rows must choose.
        values, _, _, lags, places = by_month.table(panel, 0)
        series, rows = panel.row_places()
        others = [np.full(len(rows), period) for period in found if period not in usual]
        backs = lags[2, places[series] + rows] if lags.size else 0, *others
        likeness = [_likeness(values, rows, usual[0], back) for back in backs]
        return by_month if np.argmax(likeness) == 0 else cls(found, False)

    def table(self, panel: Panel, horizon: int) -> Table:
        """Return the series as the compiled core takes them, to be forecast this far."""
        periods, usual = list(self.periods), panel.calendar.periods
        steps = (grid.step for grid in panel.calendar.grids)
        if usual and any(step is None or step.seasonal_periods() != usual for step in steps):
            usual = ()
        lags: dict[int, Array] = {}
        places = np.zeros(len(panel), np.intp)
        if usual == _WEEKS and _WEEKS[0] in periods:
            mondays, places = _axis(panel, "1000000", horizon)
            lags[_WEEKS[0]] = _lags_by_week(mondays)
        elif usual in _DAYS and (self.follows_months or usual[1] in periods):
            days, places = _axis(panel, _DAYS[usual], horizon)
            lags[usual[1]] = _lags_by_date(days, _DAYS[usual])
            if self.follows_months:
                periods = [usual[0], round(usual[1] / 12), usual[1]]
                lags[periods[1]] = _lags_by_month(days, _DAYS[usual])
        slots = [*periods[:1], *periods[:0:-1], 0, 0, 0][:3]  # the shortest, the longest, the other
        table = np.zeros((3, max(map(len, lags.values()), default=0)), np.intp)
        for row, period in zip(table, slots, strict=True):
            row[:] = lags.get(period, 0)
        return as_block(panel.values), panel.offsets, slots, table, places

    def _check_state(self) -> None:
        if not all(isinstance(period, int) and period > 1 for period in self.periods):
            raise ValueError("a period must be a whole number of at least two rows")


def _likeness(values: Array, rows: Array, week: int, back: Array | int) -> float:
    """Return the correlation of the changes over a week with those `back` rows earlier."""
    changes = values / np.fmax.reduce(np.abs(values), initial=1e-300)
    changes = np.nan_to_num(changes - np.roll(changes, week, axis=0))
    changes = np.sign(changes) * np.sqrt(np.abs(changes))  # so that no large series decides alone
    later = np.flatnonzero(rows >= back + week)
    now, then = changes[later], changes[later - np.broadcast_to(back, rows.shape)[later]]
    return float((now * then).sum() / (np.square(now).sum() + 1e-300))


def _axis(panel: Panel, weekdays: str, horizon: int) -> tuple[Array, Array]:
    """Return the dates that the series and their forecasts span, and each series' first place."""
    grids, starts = panel.calendar.laid_out(1)
    firsts = np.concatenate([wall_times(grid.times, grid.step) for grid in grids])[starts]
    firsts = np.busday_offset(firsts.astype("M8[D]"), 0, "backward", weekdays)
    places = np.busday_count(firsts.min(), firsts, weekdays).astype(np.intp)
    count = int((places + panel.lengths).max()) + horizon
    return np.busday_offset(firsts.min(), np.arange(count), weekmask=weekdays), places


def _lags_by_week(mondays: Array) -> Array:
    """Return the rows back to the same ISO week, whose year is that of its Thursday."""
    year = (mondays + 3).astype("M8[Y]")
    lags = np.busday_count(year - 1, year, "Thu")
    return np.maximum(lags, np.busday_count(year, mondays + 4, "Thu"))


def _lags_by_date(days: Array, weekdays: str) -> Array:
    """Return the rows back to the same date. That of 29 February is the day before."""
    month = days.astype("M8[M]")
    before = (month - 12).astype("M8[D]") + (days - month)
    return np.busday_count(np.minimum(before, (month - 11).astype("M8[D]") - 1), days, weekdays)


def _lags_by_month(days: Array, weekdays: str) -> Array:
    """Return the rows back to the same place in the month before."""
    month = days.astype("M8[M]")
    earlier = np.busday_count(month, days, weekdays)
    left = np.busday_count(days, month + 1, weekdays)
    from_start = np.maximum(np.busday_count(month - 1, month, weekdays), earlier + _MONTH_END + 1)
    return np.where(left <= _MONTH_END, earlier + left, from_start)
