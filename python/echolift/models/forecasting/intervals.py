"""The law of forecast errors, from which bounds, quantiles and sample paths all follow.

A quantile is addressed by its normal score: the level q has the score ndtri(q). Scores are mapped
to errors by a rising table, so quantiles never cross and need not be symmetric.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._core import panels as core
from ..._utils.estimator import Saveable
from ..._utils.typing import Array

# Past the last of these, errors are too few to count, and their tails are extrapolated.
SCORES = np.linspace(-2.75, 2.75, 23)


@dataclass(frozen=True)
class ErrorShape(Saveable):
    """The distribution of errors that have been divided by their expected size."""

    quantiles: Array  # at SCORES
    persistence: float  # the share of their variance that carries over from step to step

    _shapes = {"quantiles": (len(SCORES),)}

    @classmethod
    def normal(cls, persistence: float) -> ErrorShape:
        """Return that of Gaussian errors, divided by their standard deviation."""
        return cls(SCORES.copy(), persistence)

    def at(self, scores: Array | float) -> Array | float:
        """Return the errors at these normal scores."""
        return core.errors_at(self, scores)


class Forecasts(NamedTuple):
    """Forecasts from some origins, in the user's units."""

    point: Array  # (origin, step, column)
    # The values at normal scores, which broadcast against `point`. It rises with the score.
    at: Callable[[Array | float], Array]
    persistence: float
    parts: Callable[[], Array] | None = None  # of the point, on a last axis

    def quantile(self, level: float) -> Array:
        return self.at(float(special.ndtri(level)))

    def bounds(self, level: float) -> tuple[Array, Array]:
        """Return the central interval, widened if need be to hold the point forecast."""
        lower, upper = self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)
        return np.minimum(lower, self.point), np.maximum(upper, self.point)

    def gathered(self, origins: Array, steps: Array) -> Forecasts:
        """Return the forecasts from some origins, at an (origin, step) array of their steps."""
        chosen = ..., origins[:, None], steps, slice(None)

        def at(scores: Array | float) -> Array:
            if np.ndim(scores):
                spread = np.zeros(np.shape(scores)[:-3] + self.point.shape)
                spread[chosen] = scores
                scores = spread
            return self.at(scores)[chosen]

        parts = self.parts
        gathered = None if parts is None else lambda: parts()[origins[:, None], steps]
        return Forecasts(self.point[chosen], at, self.persistence, gathered)
