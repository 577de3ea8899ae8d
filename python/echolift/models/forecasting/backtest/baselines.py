"""The naive forecasts that a model has to beat, and the scales that they give to its errors."""

import numpy as np

from ...._engine.folds import thinned
from ...._utils.typing import Array
from ..panel import Panel
from ..seasons import Cycles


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
    sample = [past[k] for k in range(0, len(past), -(-len(past) // 16))]
    periods = periods or Cycles(sample, n_rows=int(past.lengths.max())).periods
    if len(periods) < 2:
        return periods[0] if periods else 1
    errors = np.zeros(len(periods))
    for series in sample:
        values = series.values[-20_000:, :16]
        values = values / np.fmax(np.fmax.reduce(np.abs(values)), 1e-300)
        first = max(periods)
        count = len(values) - horizon + 1 - first
        origins = first + thinned(max(count, 0), max(100_000 // horizon, 1))
        truth = values[origins[:, None] + np.arange(horizon)]
        for i, period in enumerate(periods):
            forecast = Naive(values, period).forecast(0 * origins, origins, horizon)
            errors[i] += np.nansum((forecast - truth) ** 2)
    return periods[int(errors.argmin())]
