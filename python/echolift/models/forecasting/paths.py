"""Joint draws of the future, whose series and steps err together as they have in the past."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._utils.runtime import block_rows, row_slices
from ..._utils.typing import Array
from .intervals import Forecasts
from .panel import Panel

_FEWEST_ORIGINS, _MOST_ORIGINS, _MOST_FORECASTS = 16, 96, 200_000
_MOST_HORIZONS = 30  # that the origins go back
_DEFAULT_WEIGHT = 1.0  # the origins that unrelated series count as

Backtester = Callable[[Panel, Array, Array, int], Forecasts]


class Dependence(NamedTuple):
    """A Gaussian copula. Its correlations are those of the errors from some earlier origins."""

    errors: Array  # (earlier origin, series, step, column); their squares add up to 1 at most

    @classmethod
    def of(cls, forecast: Backtester, panel: Panel, horizon: int) -> Dependence:
        """The origins count back from the end of each series, as its forecast does."""
        lengths, width = panel.lengths, panel.values.shape[1]
        usual = int(np.median(lengths))
        reach = int(np.clip(usual // 4, 1, horizon))
        span = max(min(usual * 2 // 3 - reach, _MOST_HORIZONS * reach + _MOST_ORIGINS), 1)
        count = np.clip(_MOST_FORECASTS // (len(panel) * width), _FEWEST_ORIGINS, _MOST_ORIGINS)
        backs = reach + np.unique(np.linspace(0, span - 1, count).astype(np.intp))[::-1]
        errors = np.zeros((len(backs), len(panel), reach, width), np.float32)
        size = block_rows(16 * errors[:, 0].size)
        for part in row_slices(len(panel), size):
            own = lengths[part, None]
            series, places = np.nonzero(own - backs >= np.maximum(own // 4, 4))
            if len(series):
                series += part.start
                rows = lengths[series] - backs[places]
                errors[places, series] = _errors(forecast, panel, series, rows, reach)
        squares, counts = np.square(errors).sum(axis=0), np.count_nonzero(errors, axis=0)
        errors *= np.sqrt(counts / (counts + _DEFAULT_WEIGHT) / np.maximum(squares, 1e-30))
        # Series that are too short for the horizon show it on a smaller scale.
        return cls(errors[:, :, np.arange(horizon) * reach // horizon])

    def draw(self, forecasts: Forecasts, n_paths: int, rng: np.random.Generator) -> Array:
        """Return (path, series, step, column) values, with the quantiles of the forecasts."""
        shape, share = (n_paths, *forecasts.point.shape), forecasts.persistence
        walk = rng.normal(size=shape).cumsum(axis=2) / np.sqrt(1 + np.arange(shape[2]))[:, None]
        unrelated = np.sqrt(share) * walk + np.sqrt(1 - share) * rng.normal(size=shape)
        left = np.sqrt(np.maximum(1 - np.square(self.errors).sum(axis=0), 0))
        shocks = rng.standard_normal((n_paths, len(self.errors)), np.float32)
        return forecasts.at(np.tensordot(shocks, self.errors, 1) + left * unrelated)


def _errors(forecast: Backtester, panel: Panel, series: Array, rows: Array, horizon: int) -> Array:
    """Return the errors from these origins in units of their intervals, or 0 where unknown."""
    own, numbers = np.unique(series, return_inverse=True)
    truth = panel.values[(panel.offsets[series] + rows)[:, None] + np.arange(horizon)]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # They would be about forecasts that nobody asked for.
        try:
            forecasts = forecast(panel.pick(own), numbers, rows, horizon)
        except ValueError:  # The model needs more rows than lie before these origins.
            return np.zeros_like(truth)
        errors = 4 * (truth - forecasts.point) / (forecasts.at(2.0) - forecasts.at(-2.0))
    return np.nan_to_num(errors).clip(-4, 4)
