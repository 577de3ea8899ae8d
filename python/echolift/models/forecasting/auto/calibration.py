"""The gate's quantiles, widened or narrowed as far as its errors on held-out rows call for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..holdout import shrunk
from ..intervals import ErrorShape, Forecasts
from .gate import MIDDLE, SCORES, Outlook
from .trial import Trial, by_step

# How far the logarithm of the errors' size is usually off: at all steps, and more at some.
_USUAL_MISS, _USUAL_STEP_MISS = 0.15, 0.1
# The mean root of the size of a standard normal number, and its deviation as a share of that.
_MEAN_ROOT, _ROOT_DEVIATION = 0.8222, 0.425
_SHAPE_WEIGHT = 30.0  # the unrelated errors that the gate's own shape counts as
_PERSISTENCE = 0.6
_LARGEST = np.finfo(float).max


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
        # A value at a bound only shows that its score lies beyond the bound's.
        scores, quantiles = _scores(outlook, truth, np.ones(trial.steps.shape)), outlook.quantiles
        known = (quantiles[..., 2] > outlook.low) & (quantiles[..., -3] < outlook.high)
        known &= np.isfinite(scores) & ~outlook.intermittent & (trial.folds > 0)[:, None, None]
        origins, steps, _ = np.nonzero(known)
        if not len(origins):
            return cls.none()
        groups, knots = trial.groups.pick(origins), trial.knots[origins, steps]
        # Roots are compared, so that neither huge errors nor tiny ones decide.
        roots = np.sqrt(np.abs(scores[known]).clip(1e-8, 30)) / _MEAN_ROOT

        def log_size(chosen: Array, usual: float, expected: float) -> float:
            size, error = groups.pick(chosen).ratio(roots[chosen], np.ones(chosen.sum()))
            miss = 2 * np.log(size or 1) - expected
            return expected + shrunk(miss, 2 * error / (size or 1), usual)

        overall = log_size(knots >= 0, _USUAL_MISS, 0)
        logs = [log_size(knots == k, _USUAL_STEP_MISS, overall) for k in range(knots.max() + 1)]
        scores = _scores(outlook, truth, np.exp(by_step(np.array(logs), trial.steps)))
        # What moved all the series one way in these stretches may move them back in the next.
        scores = scores[known].clip(-30, 30)[:, None]
        scores[::2] -= 2 * np.median(scores)
        size, error = groups.ratio(roots, np.ones(len(roots)))
        n_unrelated = (_ROOT_DEVIATION * size / max(error, 1e-3)) ** 2
        shape = cls.none().shape.updated(scores, n_unrelated, _SHAPE_WEIGHT)
        return cls(np.array(logs), ErrorShape(shape.quantiles - shape.at(0.0), shape.persistence))

    def forecasts(self, outlook: Outlook, point: Array, horizon: int) -> Forecasts:
        """Beyond the `horizon` that was learnt, a narrowing fades as the correction does."""
        steps = np.arange(1, point.shape[1] + 1)
        logs = by_step(self.log_factors, steps)
        factors = np.exp(np.maximum(logs, logs * np.minimum(horizon / steps, 1)))[:, None]
        factors, median = np.where(outlook.intermittent, 1, factors), outlook.median

        def at(scores: Array | float) -> Array:
            scores = np.where(outlook.intermittent, scores, self.shape.at(scores))
            lower = np.clip(SCORES.searchsorted(scores) - 1, 0, len(SCORES) - 2)
            share = (scores - SCORES[lower]) / np.diff(SCORES)[lower]
            places = (*np.indices(median.shape, sparse=True), lower)
            with np.errstate(over="ignore", invalid="ignore"):
                below, above = outlook.quantiles[places], outlook.quantiles[..., 1:][places]
                values = median + factors * (below - median + share * (above - below))
            values = np.where(np.isnan(values), median, values)
            return outlook.clipped(values.clip(-_LARGEST, _LARGEST))

        return Forecasts(outlook.clipped(point), at, self.shape.persistence)


def _scores(outlook: Outlook, truth: Array, factors: Array) -> Array:
    """Return the normal score of each value among quantiles whose distances have these factors."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        offsets = outlook.quantiles - outlook.quantiles[..., MIDDLE, None]
        errors = ((truth - outlook.median) / factors[..., None])[..., None]
        lower = (errors > offsets[..., 1:-1]).sum(axis=-1, keepdims=True)
        below, above = (np.take_along_axis(offsets, lower + k, -1) for k in (0, 1))
        return (SCORES[lower] + np.diff(SCORES)[lower] * (errors - below) / (above - below))[..., 0]
