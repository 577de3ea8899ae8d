"""The width of prediction intervals, from errors on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..intervals import SCORES, ErrorShape
from .network import Weights
from .scaling import Scaling
from .trial import Holdout

_PRIOR_ORIGINS = 10
_NORMAL_WEIGHT = 20  # the unrelated errors that the normal law counts as


@dataclass(frozen=True)
class Calibration(Saveable):
    """In scaled units, `error = shape(score) * size(step) * (volatility + calm)`."""

    sizes: Array  # (step, series, column)
    shape: ErrorShape  # of the errors divided by their sizes
    calm: float
    growth: float  # sizes past the last step grow as this power of the step

    _shapes = {"sizes": ("steps", "series", "columns")}

    def pooled(self, n_series: int) -> Calibration:
        """Return the calibration for series that the model was not fitted on."""
        sizes = np.repeat(self.sizes.mean(axis=1, keepdims=True), n_series, axis=1)
        return replace(self, sizes=sizes)

    def spreads(self, horizon: int, series: Array, gaps: Array, volatility: Array) -> Array:
        """Return (origin, step, column) sizes. Steps count from the last value before any gap."""
        n_steps, steps = len(self.sizes), np.arange(horizon)[:, None] + gaps[:, None]
        columns = np.arange(gaps.shape[1])
        sizes = self.sizes[np.minimum(steps, n_steps - 1), series[:, None, None], columns]
        sizes *= np.maximum((steps + 1) / n_steps, 1) ** self.growth
        return sizes * (volatility + self.calm)[:, None]


def calibrate(
    holdout: Holdout, weights: list[Weights], final: Scaling, horizon: int
) -> Calibration:
    """Measure the holdout's errors in the units of the `final` scaling."""
    tracks, origins = holdout.tracks, holdout.origins
    owners = tracks.track_of(origins)
    early, late = tracks.scaling_at(origins), final.by_track(tracks.width, owners)
    # Logarithms have no unit.
    ratio = early["scale"] / late["scale"]
    ratio *= np.where(late["knee"] > 0, 1, early["unit"] / late["unit"])
    volatility = tracks.gaps_before(origins)[1][:, None] * ratio
    calm = max(0.25 * float(volatility.mean()), 1e-12) if len(origins) else 1.0
    errors = holdout.residuals(weights) * ratio / (volatility + calm)
    known = ~np.isnan(errors) & (late["extent"] > 0)
    errors[~known] = 0

    shape = (len(tracks.lengths), holdout.horizon, tracks.width)
    sums, counts = np.zeros(shape), np.zeros(shape)
    np.add.at(sums, owners, np.abs(errors))
    np.add.at(counts, owners, known)
    sizes = _sizes(*(a.swapaxes(0, 1).reshape(holdout.horizon, -1) for a in (sums, counts)))
    sizes = sizes * (final["extent"] > 0).ravel()
    own = sizes.reshape(holdout.horizon, -1, tracks.width).swapaxes(0, 1)[owners]
    ratios = np.divide(errors, own, out=np.full(own.shape, np.nan), where=known & (own > 0))
    # Errors are related within a horizon, and across the columns of a series.
    held = np.ptp(holdout.cuts, axis=1)
    n_independent = max(float(np.maximum(1.5 * held / horizon, held > 0).sum()), 2.0)

    typical = sizes.mean(axis=1)
    growth = 0.5
    if len(typical) >= 4 and typical[0] > 0:
        middle = len(typical) // 4
        growth = np.log(typical[-1] / typical[middle - 1]) / np.log(len(typical) / middle)
    return Calibration(
        sizes.reshape(holdout.horizon, *final["scale"].shape),
        _shape(ratios.swapaxes(1, 2).reshape(-1, holdout.horizon), n_independent),
        calm,
        float(np.clip(growth, 0.25 if tracks.design.level_rows else 0, 1)),
    )


def _shape(errors: Array, n_independent: float) -> ErrorShape:
    """Return the law of (origin, step) errors whose mean size is one."""
    normal = ErrorShape(SCORES * np.sqrt(np.pi / 2), 0.5)
    seen = normal.updated(errors, n_independent, _NORMAL_WEIGHT)
    # Student's t over the normal allows for having estimated the sizes from few errors.
    scores = np.maximum(np.abs(SCORES), 0.1)
    widening = special.stdtrit(n_independent, special.ndtr(scores)) / scores
    return replace(seen, quantiles=np.sort(seen.quantiles * widening))


def _sizes(sums: Array, counts: Array) -> Array:
    """Return the mean error by (step, column). Columns with few errors lean on the others."""
    overall = sums.sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    lean = _PRIOR_ORIGINS * np.minimum(counts.sum(axis=1, keepdims=True), 1)
    sizes = (sums + lean * overall[:, None]) / np.maximum(counts + lean, 1)
    # What is further off is not better known, and the last steps have the fewest errors.
    return np.maximum.accumulate(sizes)
