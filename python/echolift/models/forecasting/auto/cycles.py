"""The seasons that the linear reservoir follows, with phases from any calendar."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...._core import panels as core
from ...._utils.estimator import Saveable
from ...._utils.runtime import warn
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ....tables.time.calendars import wall_times
from ..panel import Panel
from ..seasons import find_seasons

Table = tuple[Array, Array, list[int], Array, Array]

_DAYS = {(7, 365): 7, (5, 261): 5}  # the days of the week that have rows
_WEEKS = (52,)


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
        *_, lags, places = by_month.table(panel, 0)
        series, rows = panel.row_places()
        others = [np.full(len(rows), period) for period in found if period not in usual]
        backs = lags[2, places[series] + rows] if lags.size else 0 * rows, *others
        likeness = [core.likeness(panel, usual[0], back) for back in backs]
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
            places, lags[_WEEKS[0]], _ = _lags(panel, 1, horizon)
        elif usual in _DAYS and (self.follows_months or usual[1] in periods):
            places, lags[usual[1]], by_month = _lags(panel, _DAYS[usual], horizon)
            if self.follows_months:
                periods = [usual[0], round(usual[1] / 12), usual[1]]
                lags[periods[1]] = by_month
        slots = [*periods[:1], *periods[:0:-1], 0, 0, 0][:3]  # the shortest, the longest, the other
        table = np.zeros((3, max(map(len, lags.values()), default=0)), np.intp)
        for row, period in zip(table, slots, strict=True):
            row[:] = lags.get(period, 0)
        return as_block(panel.values), panel.offsets, slots, table, places

    def _check_state(self) -> None:
        if not all(isinstance(period, int) and period > 1 for period in self.periods):
            raise ValueError("a period must be a whole number of at least two rows")


def _lags(panel: Panel, rows_per_week: int, horizon: int) -> tuple[Array, Array, Array]:
    """Return each series' first place among the dates, and their lags by year and by month."""
    grids, starts = panel.calendar.laid_out(1)
    firsts = np.concatenate([wall_times(grid.times, grid.step) for grid in grids])[starts]
    days = firsts.astype("M8[D]").astype(np.intp)
    return core.calendar_lags(days, panel.lengths, horizon, rows_per_week)
