"""The naive forecasts that a model has to beat."""

import numpy as np

from ..._engine.folds import thinned
from ..._utils.typing import Array
from .gaps import filled
from .seasons import Cycles
from .series import Series


class Naive:
    """Repeats the last `season` rows. A missing value is the last one seen at its phase."""

    def __init__(self, values: Array, season: int) -> None:
        self.season = season
        held = filled(values, season, 0)
        if season > 1 and np.isnan(values).any():
            # With one season a row, holding each column holds each phase.
            rows = np.pad(values, ((0, -len(values) % season), (0, 0)), constant_values=np.nan)
            rows = rows.reshape(-1, season * values.shape[1])
            seen = np.logical_or.accumulate(~np.isnan(rows))
            phases = np.where(seen, filled(rows, 1, 0)[1:], np.nan)
            phases = phases.reshape(-1, values.shape[1])[: len(values)]
            np.copyto(held[season:], phases, where=~np.isnan(phases))
        self._held = held

    def forecast(self, origins: Array, horizon: int) -> Array:
        return self._held[origins[:, None] + np.arange(horizon) % self.season]


def best_season(past: list[Series], horizon: int, season: int | None) -> int:
    """Return the period that makes the strongest baseline on these rows, or 1 if there is none."""
    periods = [season] if season else Cycles(past).periods
    if len(periods) < 2:
        return periods[0] if periods else 1
    errors = np.zeros(len(periods))
    for series in past[:: -(-len(past) // 16)]:
        values = series.values[-20_000:, :16]
        values = values / np.fmax(np.fmax.reduce(np.abs(values)), 1e-300)
        first = max(periods)
        count = len(values) - horizon + 1 - first
        origins = first + thinned(max(count, 0), max(100_000 // horizon, 1))
        truth = values[origins[:, None] + np.arange(horizon)]
        for i, period in enumerate(periods):
            errors[i] += np.nansum((Naive(values, period).forecast(origins, horizon) - truth) ** 2)
    return periods[int(errors.argmin())]
