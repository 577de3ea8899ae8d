"""Forecasts and their bounds in the user's units, checked for divergence."""

from functools import cache

import numpy as np

from ...._core.preparation import ForecastOrigins, runaway_factor
from ...._utils.runtime import warn
from ...._utils.typing import Array
from ..intervals import Forecasts
from .calibration import Calibration

Bounds = tuple[Array, Array]
_ADVICE = "use a shorter horizon, strategy='direct' with this horizon, or a larger alpha"


def finished(
    scaled: Array, origins: ForecastOrigins, bounds: Bounds, calibration: Calibration, series: Array
) -> Forecasts:
    """Finish the network's forecasts of these series, and hold them within `bounds`."""
    (centre, escape), horizon = origins.without_escapes(scaled), scaled.shape[1]
    spreads = cache(lambda: calibration.spreads(horizon, series, *origins.gaps()))

    def in_units(version: Array) -> Array:
        values = origins.restore(version)
        if (bad := ~np.isfinite(values)).any():
            step = np.nonzero(bad)[-2].min() + 1
            raise ValueError(f"the forecast diverged and overflowed at step {step}; {_ADVICE}")
        return values.clip(*bounds)

    def at_scores(scores: Array | float) -> Array:
        return in_units(centre + spreads() * calibration.shape.at(scores))

    point, runaway = in_units(centre), origins.first_runaway(centre)
    if (step := min(runaway, escape)) < horizon:
        how = f"moving over {runaway_factor} times the range of the training data"
        if runaway == horizon:
            how = "leaving the range that the series has kept, so its mean stands in"
        message = f"the forecast diverges from step {step + 1}, {how}; {_ADVICE}"
        warn(message, RuntimeWarning)
    return Forecasts(point, at_scores, calibration.shape.persistence)
