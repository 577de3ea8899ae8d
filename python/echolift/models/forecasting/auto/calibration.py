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

# The unrelated errors that the prior counts as, for their size and for their shape.
_SIZE_WEIGHT, _SHAPE_WEIGHT = 4.0, 15.0
_NORMAL = special.ndtri((np.arange(100) + 0.5) / 100)


@dataclass(frozen=True)
class ErrorLaw(Saveable):
    """An error at step s has the prior's size times `factors[kind, s]`, and its kind's shape."""

    factors: Array
    shapes: list[ErrorShape]
    persistence: float

    _shapes = {"factors": (len(KINDS), "steps")}

    @classmethod
    def fit(cls, prior: Prior, outlook: Outlook, truth: Array, groups: Array) -> ErrorLaw:
        frames, n_steps = outlook.frames, truth.shape[1]
        errors = (frames.apply(truth) - frames.apply(_floored(outlook))) / outlook.sizes
        factors, shapes, counts = np.ones((len(KINDS), n_steps)), list(prior.shapes), []
        for kind in KINDS:
            chosen = (frames.intermittent[:, 0] == kind) & (frames.scale[:, 0] > 0)
            own = np.clip(errors[chosen], -1e6, 1e6)
            known = ~np.isnan(own)
            counts.append(known.sum())
            if counts[-1]:
                # The steps of one forecast are related, but worth more than one error.
                count = len(np.unique(groups[chosen])) * np.sqrt(known.sum(axis=1).max())
                factors[kind] = _factors(own, shapes[kind], count)
                shapes[kind] = shapes[kind].updated(own / factors[kind], count, _SHAPE_WEIGHT)
        return cls(factors, shapes, shapes[int(np.argmax(counts))].persistence)

    def forecasts(self, outlook: Outlook, shape: tuple[int, int]) -> Forecasts:
        """Return the forecasts of windows that are ordered as the (origin, column) `shape`."""
        frames, n_steps = outlook.frames, outlook.point.shape[1]
        kinds = frames.intermittent.astype(np.intp)
        sizes = (
            outlook.sizes
            * self.factors[kinds, np.minimum(np.arange(n_steps), self.factors.shape[1] - 1)]
        )
        centres = frames.apply(_floored(outlook))
        # Below the floor a forecast has no logarithm, so its errors are placed around it later.
        misplaced = outlook.point - frames.invert(centres)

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
            return by_origin(frames.invert(centres + sizes * errors) + misplaced)

        return Forecasts(by_origin(outlook.point), at, self.persistence)

    def _check_state(self) -> None:
        if len(self.shapes) != len(KINDS) or not (self.factors > 0).all():
            raise ValueError("the errors need a shape and positive sizes for each kind of window")


def _floored(outlook: Outlook) -> Array:
    frames = outlook.frames
    return np.where(frames.has_logs, np.maximum(outlook.point, frames.least / 10), outlook.point)


def _factors(errors: Array, shape: ErrorShape, count: float) -> Array:
    """Return how much larger than expected the errors are, as a power of the step.

    Roots are compared, so that neither wild errors nor tiny ones decide.
    """
    known, steps = ~np.isnan(errors), np.log(np.arange(1, errors.shape[1] + 1))
    counts = known.sum(axis=0)
    expected = np.sqrt(np.abs(shape.at(_NORMAL))).mean()
    roots = np.nansum(np.sqrt(np.abs(errors)), axis=0) / np.maximum(counts, 1)
    logs, weights = 2 * np.log(roots / expected + 1e-3), counts / counts.sum()
    steps -= weights @ steps
    level, slope = weights @ logs, weights @ (steps * logs) / max(weights @ steps**2, 1e-9)
    return np.exp(
        level * count / (count + _SIZE_WEIGHT) + slope * steps * count / (count + 5 * _SIZE_WEIGHT)
    )
