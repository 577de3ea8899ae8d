"""From the user's rows to a model's, and back.

A model's rows keep its seasons in step: they follow the wall clock, and include the holidays that a
calendar skips. Its inputs include the public holidays.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._utils.typing import Array
from ...tables.time.calendars import season_places, slips
from .holidays import Holidays
from .intervals import Forecasts
from .panel import Calendar, Grid, Panel, offsets_of, ranges


class Alignment:
    """Where the rows of a panel lie among a model's.

    If they are `following` earlier rows, the model's begin just after those. A row that repeats an
    hour, when the clocks go back, then lies before the first.
    """

    def __init__(self, panel: Panel, holidays: Holidays | None, *, following: bool = False) -> None:
        self._panel, self._holidays, calendar = panel, holidays, panel.calendar
        self.moves = any(_slips(grid) for grid in calendar.grids)
        if not self.moves:
            return
        grids, starts = calendar.laid_out(panel.lengths)
        self._grids, self._grid_places = grids, list(map(_places, grids))
        rows = ranges(starts, starts + panel.lengths)
        # By place in the grids: the model's row, and how many of those there have been up to it.
        places = np.concatenate(self._grid_places)
        reached = np.concatenate([np.maximum.accumulate(own) + 1 for own in self._grid_places])
        firsts = places[starts]
        if following:
            firsts = np.where(calendar.firsts > 0, reached[starts - 1], firsts)
        shifts = firsts.repeat(panel.lengths)
        self._places, self._reached = places[rows] - shifts, reached[rows] - shifts
        self._firsts = firsts
        self._offsets = offsets_of(self._reached[panel.offsets[1:] - 1])

    def panel(self) -> Panel:
        """Return the series as a model takes them. A row that was skipped has the next inputs."""
        panel = self._with_holidays()
        if not self.moves:
            return panel
        starts = self._offsets[:-1].repeat(panel.lengths)
        targets = np.where(self._places < 0, -1, starts + self._places)
        wanted = np.arange(self._offsets[-1])
        lasts = (panel.offsets[1:] - 1).repeat(np.diff(self._offsets))
        rows = np.minimum(np.maximum.accumulate(targets).searchsorted(wanted), lasts)
        given = (targets[rows] == wanted)[:, None]
        values, past = (np.where(given, own[rows], np.nan) for own in (panel.values, panel.past))
        grids = list(map(_aligned, self._grids, self._grid_places))
        calendar = Calendar(grids, panel.calendar.which, self._firsts)
        panel = replace(panel, offsets=self._offsets, calendar=calendar)
        return replace(panel, values=values, exog=panel.exog[rows], past=past)

    def _with_holidays(self) -> Panel:
        panel = self._panel
        if self._holidays is None:
            return panel
        grids, starts = panel.calendar.laid_out(panel.lengths)
        counts = np.vstack([self._holidays.counts(grid) for grid in grids])
        exog = np.hstack([panel.exog, counts[ranges(starts, starts + panel.lengths)]])
        return replace(panel, exog=exog)

    def model_rows(self) -> Array | slice:
        """Return the row of the model's panel that stands for each given row."""
        if not self.moves:
            return slice(None)
        return self._offsets[:-1].repeat(self._panel.lengths) + np.maximum(self._places, 0)

    def given_rows(self, series: Array, rows: Array) -> Array:
        """Return the first given row of each series at or after one of the model's."""
        if not self.moves:
            return rows
        reached = self._offsets[:-1].repeat(self._panel.lengths) + self._reached
        found = reached.searchsorted(self._offsets[series] + rows, "right")
        return found - self._panel.offsets[series]

    def future(self, horizon: int) -> tuple[Array, Array | None]:
        """Return the model's (series, step, input) inputs for a panel of rows to forecast.

        Also return the model's step for each (series, step), or None if they are the same.
        """
        exog, count = self._with_holidays().exog, len(self._panel)
        if not self.moves:
            return exog.reshape(count, horizon, exog.shape[1]), None
        steps = np.maximum(self._places, 0).reshape(count, horizon)
        reach, series = int(steps.max()) + 1, np.arange(count)[:, None]
        reached = (np.maximum.accumulate(steps, axis=1) + series * reach).ravel()
        rows = reached.searchsorted(series * reach + np.arange(reach))
        return exog[np.minimum(rows, (series + 1) * horizon - 1)], steps

    def from_origins(
        self, predict: Callable[..., Forecasts], series: Array, rows: Array, horizon: int
    ) -> Forecasts:
        """Forecast from given rows by `predict(panel, series, rows, horizon)`, in a model's rows.

        Every origin has a row before it and `horizon` rows from it on.
        """
        panel = self.panel()
        if not self.moves:
            return predict(panel, series, rows, horizon)
        places = self._panel.offsets[series] + rows
        rows = self._reached[places - 1]
        steps = np.maximum(self._places[places[:, None] + np.arange(horizon)] - rows[:, None], 0)
        reach = int(steps.max()) + 1
        # The rows of a repeated hour share an origin, and a skipped hour takes one step more.
        distinct, which = np.unique(np.column_stack([series, rows]), axis=0, return_inverse=True)
        lacking = np.zeros(len(panel), np.intp)
        np.maximum.at(lacking, series, rows + reach - panel.lengths[series])
        owners = np.arange(len(panel)).repeat(lacking)
        panel = panel.appended(owners, exog=panel.exog[panel.offsets[owners + 1] - 1])
        return predict(panel, distinct[:, 0], distinct[:, 1], reach).gathered(which.ravel(), steps)


def _slips(grid: Grid) -> bool:
    return grid.step is not None and slips(grid.times, grid.step)


def _places(grid: Grid) -> Array:
    """Return the place of each time on the grid where seasons keep their length."""
    places = None if grid.step is None else season_places(grid.times, grid.step)
    return np.arange(len(grid.times)) if places is None else np.maximum(places, 0)


def _aligned(grid: Grid, places: Array) -> Grid:
    """Return that grid. Its times are those of the wall clock, without a zone."""
    if grid.step is None:
        return Grid()
    if not _slips(grid):
        return grid
    wall, size = grid.times.tz_localize(None), int(places.max()) + 1
    aligned = Grid(wall[:1], replace(grid.step, offset=None)).until(size)
    # Half an hour of daylight saving, say, fits no grid of hours, so no row has moved.
    return aligned if aligned.times[-1] == wall.max() else Grid(wall, grid.step)
