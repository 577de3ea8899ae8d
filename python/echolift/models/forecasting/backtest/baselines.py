"""The naive forecasts that a model has to beat, and the scales that they give to its errors."""

import numpy as np

from ...._engine.folds import thinned
from ...._utils.typing import Array
from ..panel import Panel, ranges
from ..seasons import find_cycle, find_seasons

# These bound the cost of choosing among periods.
_MOST_COLUMNS, _MOST_ROWS, _MOST_STEPS = 16, 20_000, 100_000


class Naive:
    """Repeats the last `season` rows of series that are laid end to end.

    A missing value is the last one seen at its phase, or else the last one of all.
    """

    def __init__(self, values: Array, season: int) -> None:
        self._values, self._season = values, season
        self._gaps = bool(np.isnan(values).any())
        if self._gaps:
            self._latest = _latest_known(values, 1)
            self._at_phase = _latest_known(values, season) if season > 1 else self._latest

    def forecast(self, starts: Array, origins: Array, horizon: int) -> Array:
        """Forecast from `origins`, whose series begin at `starts`."""
        rows = origins[:, None] - self._season + np.arange(horizon) % self._season
        starts, last = starts[:, None], origins[:, None] - 1
        rows = np.where(rows >= starts, rows, last)
        if not self._gaps:
            return self._values[rows]
        rows, starts = self._at_phase[rows], starts[:, :, None]
        rows = np.where(rows >= starts, rows, self._latest[last])
        return np.where(rows >= starts, self._values[rows, np.arange(rows.shape[2])], np.nan)


def _latest_known(values: Array, season: int) -> Array:
    """Return the last row that has a value, a whole number of seasons back, or else -1."""
    rows = np.where(np.isnan(values), -1, np.arange(len(values))[:, None])
    rows = np.pad(rows, ((0, -len(rows) % season), (0, 0))).reshape(-1, season, rows.shape[1])
    return np.maximum.accumulate(rows).reshape(-1, values.shape[1])


def error_scales(rows: Panel, stops: Array, season: int) -> Array:
    """Return the mean absolute and the mean squared change over a season, before `stops`.

    The result is (2, series, column). A series that has no such change, or only changes of zero,
    uses those from row to row, and failing that has NaN.
    """
    values, starts = rows.values, rows.offsets[:-1]
    firsts = np.minimum(starts + season, starts + stops)
    edges = np.column_stack([firsts, starts + stops]).ravel()
    changes = np.full_like(values, np.nan)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        changes[season:] = np.abs(values[season:] - values[:-season])
        counts = np.add.reduceat(~np.isnan(changes), edges, dtype=np.intp)[::2]
        np.nan_to_num(changes, copy=False)
        sums = np.stack([np.add.reduceat(changes**power, edges)[::2] for power in (1, 2)])
        usable = (stops > season)[:, None] & (sums[0] > 0)
        plain = error_scales(rows, stops, 1) if season > 1 and not usable.all() else np.nan
        return np.where(usable, sums / counts, plain)


def best_season(past: Panel, horizon: int, periods: list[int] | None) -> int:
    """Return the period that makes the strongest baseline on these rows, or 1 if there is none."""
    if periods is None:
        found = find_seasons(past.values, past.offsets, past.calendar.periods).periods
        periods = [period for period in found if 2 * period <= past.lengths.max()]
        periods = periods or [find_cycle(past.values, past.offsets) or 1]
    if len(periods) < 2:
        return periods[0] if periods else 1
    sample = past.pick(thinned(len(past), _MOST_COLUMNS))
    starts, stops = sample.offsets[:-1], sample.offsets[1:]
    values = sample.values[:, :_MOST_COLUMNS]
    sizes = np.fmax(np.fmax.reduceat(np.abs(values), starts), 1e-300)
    values = values / sizes.repeat(sample.lengths, axis=0)
    origins = ranges(np.maximum(starts, stops - _MOST_ROWS) + max(periods), stops - horizon + 1)
    origins = origins[thinned(len(origins), max(_MOST_STEPS // horizon, 1))]
    starts = starts[stops.searchsorted(origins, "right")]
    truth = values[origins[:, None] + np.arange(horizon)]
    forecasts = (Naive(values, period).forecast(starts, origins, horizon) for period in periods)
    return periods[int(np.argmin([np.nansum((forecast - truth) ** 2) for forecast in forecasts]))]
