"""The width of intervals, from errors on held-out rows, and forecasts in the user's units."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import special

from ...._core import preparation as core
from ...._utils.estimator import Saveable
from ...._utils.runtime import warn
from ...._utils.typing import Array
from ..intervals import SCORES, ErrorShape, Forecasts
from .network import Weights
from .trial import Holdout

Bounds = tuple[Array, Array]

_PRIOR_ORIGINS = 10
_NORMAL_WEIGHT = 20  # the unrelated errors that the normal law counts as
_ADVICE = "use a shorter horizon, strategy='direct' with this horizon, or a larger alpha"


@dataclass(frozen=True)
class Calibration(Saveable):
    """In scaled units, `error = shape(score) * size(step) * (volatility + calm)`."""

    sizes: Array  # (step, series, column)
    shape: ErrorShape  # of the errors divided by their sizes
    calm: float
    growth: float  # sizes past the last step grow as this power of the step

    _shapes = {"sizes": ("steps", "series", "columns")}

    def pick(self, series: Array) -> Calibration:
        """Return that of these series. One that the model was not fitted on is -1."""
        sizes = np.hstack([self.sizes, self.sizes.mean(axis=1, keepdims=True)])
        return replace(self, sizes=sizes[:, series])

    def spreads(self, horizon: int, series: Array, gaps: Array, volatility: Array) -> Array:
        """Return (origin, step, column) sizes. Steps count from the last value before any gap."""
        n_steps, steps = len(self.sizes), np.arange(horizon)[:, None] + gaps[:, None]
        places = np.minimum(steps, n_steps - 1), series[:, None, None], np.arange(gaps.shape[1])
        sizes = self.sizes[places]
        sizes *= np.maximum((steps + 1) / n_steps, 1) ** self.growth
        return sizes * (volatility + self.calm)[:, None]

    def forecasts(
        self, scaled: Array, origins: core.ForecastOrigins, bounds: Bounds, series: Array
    ) -> Forecasts:
        """Finish the network's forecasts of these series, and hold them within `bounds`."""
        (centre, escape), horizon = origins.without_escapes(scaled), scaled.shape[1]
        spreads = cache(lambda: self.spreads(horizon, series, *origins.gaps()))

        def in_units(version: Array) -> Array:
            values = origins.restore(version)
            if (bad := ~np.isfinite(values)).any():
                step = np.nonzero(bad)[-2].min() + 1
                raise ValueError(f"the forecast diverged and overflowed at step {step}; {_ADVICE}")
            return values.clip(*bounds)

        def at_scores(scores: Array | float) -> Array:
            return in_units(centre + spreads() * self.shape.at(scores))

        point, runaway = in_units(centre), origins.first_runaway(centre)
        if (step := min(runaway, escape)) < horizon:
            how = f"moving over {core.runaway_factor} times the range of the training data"
            if runaway == horizon:
                how = "leaving the range that the series has kept, so its mean stands in"
            message = f"the forecast diverges from step {step + 1}, {how}; {_ADVICE}"
            warn(message, RuntimeWarning)
        return Forecasts(point, at_scores, self.shape.persistence)


def calibrate(holdout: Holdout, weights: list[Weights], final: Array, horizon: int) -> Calibration:
    """Measure the holdout's errors in the scaled units of the `final` columns."""
    origins, series, level_rows = holdout.origins, holdout.series, holdout.design.level_rows
    early, late = core.scaled_units(holdout.columns), core.scaled_units(final)
    ratio = np.divide(early, late, out=np.zeros_like(late), where=late > 0)[series, None]
    volatility = origins.gaps()[1][:, None] * ratio
    calm = max(0.25 * float(volatility.mean()), 1e-12) if len(series) else 1.0
    forecasts = np.nan_to_num(holdout.forecast(weights), nan=1e100).clip(-1e100, 1e100)
    errors = (origins.observed(holdout.horizon) - forecasts) * ratio / (volatility + calm)
    known = ~np.isnan(errors) & (late > 0)[series, None]

    sums, counts = np.zeros((2, len(late), *errors.shape[1:]))
    np.add.at(sums, series, np.where(known, np.abs(errors), 0))
    np.add.at(counts, series, known)
    sizes = _sizes(sums.swapaxes(0, 1), counts.swapaxes(0, 1)) * (late > 0)
    own = sizes.swapaxes(0, 1)[series]
    ratios = np.divide(errors, own, out=np.full(own.shape, np.nan), where=known & (own > 0))
    # Errors are related within a horizon, and across the columns of a series.
    held = np.ptp(holdout.cuts, axis=1)
    n_independent = max(float(np.maximum(1.5 * held / horizon, held > 0).sum()), 2.0)

    typical, growth = sizes.mean(axis=(1, 2)), 0.5
    if (middle := len(typical) // 4) and typical[0] > 0:
        growth = np.log(typical[-1] / typical[middle - 1]) / np.log(len(typical) / middle)
    growth = float(np.clip(growth, 0.25 if level_rows else 0, 1))
    shape = _shape(ratios.swapaxes(1, 2).reshape(-1, holdout.horizon), n_independent)
    return Calibration(sizes, shape, calm, growth)


def _shape(errors: Array, n_independent: float) -> ErrorShape:
    """Return the law of (origin, step) errors whose mean size is one."""
    normal = ErrorShape(SCORES * np.sqrt(np.pi / 2), 0.5)
    seen = normal.updated(errors, n_independent, _NORMAL_WEIGHT)
    # Student's t over the normal allows for having estimated the sizes from few errors.
    scores = np.maximum(np.abs(SCORES), 0.1)
    widening = special.stdtrit(n_independent, special.ndtr(scores)) / scores
    return replace(seen, quantiles=np.sort(seen.quantiles * widening))


def _sizes(sums: Array, counts: Array) -> Array:
    """Return the mean error by (step, series, column). Those with few errors lean on the others."""
    total, count = (own.sum(axis=(1, 2), keepdims=True) for own in (sums, counts))
    lean = _PRIOR_ORIGINS * np.minimum(count, 1)
    sizes = (sums + lean * total / np.maximum(count, 1)) / np.maximum(counts + lean, 1)
    # What is further off is not better known, and the last steps have the fewest errors.
    return np.maximum.accumulate(sizes)
