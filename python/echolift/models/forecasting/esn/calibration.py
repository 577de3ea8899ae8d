"""The width of intervals, from errors on held-out rows, and forecasts in the user's units."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import special

from ...._core import panels
from ...._core import preparation as core
from ...._utils.estimator import Saveable
from ...._utils.runtime import warn
from ...._utils.typing import Array
from ..intervals import SCORES, ErrorShape, Forecasts
from .network import Weights
from .trial import Holdout

Bounds = tuple[Array, Array]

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

    def forecasts(
        self, scaled: Array, origins: core.ForecastOrigins, bounds: Bounds, series: Array
    ) -> Forecasts:
        """Finish the network's forecasts of these series, and hold them within `bounds`."""
        (centre, escape), horizon = origins.without_escapes(scaled), scaled.shape[1]
        spreads = cache(lambda: panels.error_spreads(self, horizon, series, *origins.gaps()))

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
    origins, held = holdout.origins, np.ptp(holdout.cuts, axis=1)
    # Errors are related within a horizon, and across the columns of a series.
    n_independent = max(float(np.maximum(1.5 * held / horizon, held > 0).sum()), 2.0)
    observed, forecasts = origins.observed(holdout.horizon), holdout.forecast(weights)
    early, late = core.scaled_units(holdout.columns), core.scaled_units(final)
    sizes, quantiles, persistence, calm, growth = panels.calibrate_network(
        holdout.series, observed, forecasts, origins.gaps()[1], early, late, n_independent
    )
    # Student's t over the normal allows for having estimated the sizes from few errors.
    scores = np.maximum(np.abs(SCORES), 0.1)
    widening = special.stdtrit(n_independent, special.ndtr(scores)) / scores
    growth = float(np.clip(growth, 0.25 if holdout.design.level_rows else 0, 1))
    return Calibration(sizes, ErrorShape(np.sort(quantiles * widening), persistence), calm, growth)
