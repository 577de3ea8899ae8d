"""The size and shape of errors: the prior's, adjusted by the errors on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..intervals import ErrorShape, Forecasts
from .model import Outlook
from .prior import KINDS, Prior
from .validation import Tests

# Real series surprise the prior more than synthetic ones do, and the more so further ahead.
_SURPRISE, _SURPRISE_GROWTH = 1.05, 0.04
# The unrelated errors that the prior counts as, for their size and for their shape.
_SIZE_WEIGHT, _SHAPE_WEIGHT = 8.0, 15.0
# Series share shocks, so one stretch of time is worth at most this many errors.
_MOST_PER_STRETCH = 12.0
_NORMAL = special.ndtri((np.arange(100) + 0.5) / 100)


@dataclass(frozen=True)
class ErrorLaw(Saveable):
    """An error at step s has the prior's size times `factors[kind, s]`, and its kind's shape."""

    factors: Array
    shapes: list[ErrorShape]
    persistence: float

    _shapes = {"factors": (len(KINDS), "steps")}

    @classmethod
    def fit(cls, prior: Prior, outlook: Outlook, truth: Array, tests: Tests) -> ErrorLaw:
        frames, steps = outlook.frames, np.arange(1, truth.shape[1] + 1)
        surprise = _SURPRISE * steps**_SURPRISE_GROWTH
        errors = _ErrorUnits(outlook).of(truth) / (outlook.sizes * surprise)
        factors, shapes, counts = np.tile(surprise, (len(KINDS), 1)), list(prior.shapes), []
        for kind in KINDS:
            chosen = (frames.intermittent[:, 0] == kind) & (frames.scale[:, 0] > 0)
            own = np.clip(errors[chosen], -1e6, 1e6)
            known = ~np.isnan(own)
            counts.append(known.sum())
            if not counts[-1]:
                continue
            # The steps of one forecast are related, but worth more than one error.
            used = tests.pick(chosen)
            count = used.n_groups * np.sqrt(known.sum(axis=1).max())
            count = 1 / (1 / count + 1 / (_MOST_PER_STRETCH * used.n_stretches))
            found = _factors(own, shapes[kind], count)
            factors[kind] *= found
            # What moved all the series one way in these stretches may move them back in the next.
            own /= found
            shared = (np.median(own[known]) - shapes[kind].at(0.0)) * 5 / (5 + used.n_stretches)
            own[::2] -= 2 * shared
            shapes[kind] = shapes[kind].updated(own, count, _SHAPE_WEIGHT)
        return cls(factors, shapes, shapes[int(np.argmax(counts))].persistence)

    def forecasts(self, outlook: Outlook, shape: tuple[int, int]) -> Forecasts:
        """Return the forecasts of windows that are ordered as the (origin, column) `shape`."""
        n_steps, kinds = outlook.point.shape[1], outlook.frames.intermittent.astype(np.intp)
        steps = np.minimum(np.arange(n_steps), self.factors.shape[1] - 1)

        def by_origin(values: Array) -> Array:
            return values.reshape(*values.shape[:-2], *shape, n_steps).swapaxes(-1, -2)

        def at(scores: Array | float) -> Array:
            if np.ndim(scores):
                lead = np.shape(scores)[:-3]
                whole = np.broadcast_to(scores, (*lead, shape[0], n_steps, shape[1]))
                scores = whole.swapaxes(-1, -2).reshape(*lead, -1, n_steps)
            errors = self.shapes[0].at(scores)
            if kinds.any():
                errors = np.where(kinds, self.shapes[1].at(scores), errors)
            sizes = outlook.sizes * self.factors[kinds, steps]
            values = _ErrorUnits(outlook).added(sizes * errors)
            if kinds.any():  # Intermittent demand is zero as often as it has been.
                zero = special.ndtr(scores) < kinds * outlook.frames.zero_share
                values = np.where(zero, np.minimum(values, 0), values)
            return by_origin(values)

        return Forecasts(by_origin(outlook.point), at, self.persistence)

    def _check_state(self) -> None:
        if len(self.shapes) != len(KINDS) or not (self.factors > 0).all():
            raise ValueError("the errors need a shape and positive sizes for each kind of window")


class _ErrorUnits:
    """Errors in the units of each window's scale.

    With logarithms they are relative to the forecast: its logarithm below it, and its square root
    above it, as the exponential of a heavy tail would give bounds without end.
    """

    def __init__(self, outlook: Outlook) -> None:
        self._point, self._frames = outlook.point, outlook.frames
        frames = outlook.frames
        lifted = np.maximum(outlook.point, frames.least / 10) + frames.offset * frames.unit
        self._size = np.where(frames.has_logs, lifted, frames.unit)

    def of(self, values: Array) -> Array:
        frames = self._frames
        with np.errstate(over="ignore", invalid="ignore"):
            shares = (values - self._point) / self._size
            ratios = np.maximum(1 + shares, 1e-3)
            bent = np.where(shares < 0, np.log(ratios), 2 * (np.sqrt(ratios) - 1))
            return np.where(frames.has_logs, bent, shares) / np.where(
                frames.scale > 0, frames.scale, np.inf
            )

    def added(self, errors: Array) -> Array:
        """Return the values that have these errors."""
        moves, largest = errors * self._frames.scale, np.finfo(float).max
        with np.errstate(over="ignore"):
            bent = np.where(moves < 0, np.expm1(np.minimum(moves, 0)), moves + moves**2 / 4)
            values = self._point + self._size * np.where(self._frames.has_logs, bent, moves)
        return np.clip(values, -largest, largest)


def _factors(errors: Array, shape: ErrorShape, count: float) -> Array:
    """Return how much larger than expected the errors are, as a power of the step.

    Roots are compared, so that neither wild errors nor tiny ones decide. A ratio too far from 1 for
    chance is taken nearly whole.
    """
    known, steps = ~np.isnan(errors), np.log(np.arange(1, errors.shape[1] + 1))
    counts = known.sum(axis=0)
    expected = np.sqrt(np.abs(shape.at(_NORMAL))).mean()
    roots = np.nansum(np.sqrt(np.abs(errors)), axis=0) / np.maximum(counts, 1)
    logs, weights = 2 * np.log(roots / expected + 1e-3), counts / counts.sum()
    steps -= weights @ steps
    level, slope = weights @ logs, weights @ (steps * logs) / max(weights @ steps**2, 1e-9)
    count *= 1 + max(count * level**2 - 8, 0) / 4
    return np.exp(
        level * count / (count + _SIZE_WEIGHT) + slope * steps * count / (count + 4 * _SIZE_WEIGHT)
    )
