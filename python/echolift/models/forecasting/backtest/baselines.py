"""The choice of the seasonal forecast that a model has to beat."""

from dataclasses import replace

import numpy as np

from ...._core import panels as core
from ...._engine.folds import thinned
from ..holdout import spread_origins
from ..panel import Panel
from ..seasons import find_cycle, find_seasons

# These bound the cost of choosing among periods.
_MOST_COLUMNS, _MOST_ROWS, _MOST_STEPS = 16, 20_000, 100_000


def best_season(past: Panel, horizon: int, periods: list[int] | None) -> int:
    """Return the period that makes the strongest baseline on these rows, or 1 if there is none."""
    if periods is None:
        found = find_seasons(past.values, past.offsets, past.calendar.periods).periods
        periods = [period for period in found if 2 * period <= past.lengths.max()]
        periods = periods or [find_cycle(past.values, past.offsets) or 1]
    if len(periods) < 2:
        return periods[0] if periods else 1
    sample = past.pick(thinned(len(past), _MOST_COLUMNS))
    values = sample.values[:, :_MOST_COLUMNS]
    sizes = np.fmax(np.fmax.reduceat(np.abs(values), sample.offsets[:-1]), 1e-300)
    sample = replace(sample, values=values / sizes.repeat(sample.lengths, axis=0))
    firsts = np.maximum(sample.lengths - _MOST_ROWS, 0) + max(periods)
    most = max(_MOST_STEPS // horizon, 1)
    series, rows = spread_origins(firsts, sample.lengths - horizon + 1, most)
    truth = sample.values[(sample.offsets[series] + rows)[:, None] + np.arange(horizon)]
    forecasts = (core.naive_forecasts(sample, series, rows, horizon, period) for period in periods)
    return periods[int(np.argmin([np.nansum((forecast - truth) ** 2) for forecast in forecasts]))]
