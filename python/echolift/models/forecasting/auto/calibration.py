"""The gate's quantiles, widened or narrowed as far as its errors on held-out rows call for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...._core import panels as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..intervals import ErrorShape, Forecasts
from .gate import Outlook
from .trial import Trial

_PERSISTENCE = 0.6


@dataclass(frozen=True)
class QuantileScaling(Saveable):
    """A normal score goes through `shape` to the gate's quantiles, whose distances are scaled.

    Intermittent demand keeps the gate's own quantiles: most of its values lie at a bound.
    """

    log_factors: Array  # at the steps 1, 3, 9 and so on
    shape: ErrorShape

    _shapes = {"log_factors": ("knots",)}

    @classmethod
    def none(cls) -> QuantileScaling:
        return cls(np.zeros(1), ErrorShape.normal(_PERSISTENCE))

    @classmethod
    def of(cls, trial: Trial, outlook: Outlook, truth: Array) -> QuantileScaling:
        log_factors, quantiles = core.fit_quantile_scaling(trial, outlook, truth)
        return cls(log_factors, ErrorShape(quantiles, _PERSISTENCE))

    def forecasts(self, outlook: Outlook, point: Array, horizon: int) -> Forecasts:
        """Beyond the `horizon` that was learnt, a narrowing fades as the correction does."""

        def at(scores: Array | float) -> Array:
            shape = np.shape(scores)[:-3] + point.shape
            paths = np.broadcast_to(scores, shape).reshape(-1, *point.shape)
            return core.scaled_quantiles(self, outlook, horizon, paths).reshape(shape)

        return Forecasts(outlook.clipped(point), at, self.shape.persistence)
