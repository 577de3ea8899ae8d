"""The prior: a random layer, and readouts on it that have learnt synthetic series alone."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from importlib import resources
from typing import IO

import numpy as np

from ...._core import hidden_layer
from ...._core import windows as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ....expansions.layer import expand
from ..intervals import ErrorShape

# The steps that the readouts forecast. Others lie on the lines between them.
KNOTS = np.array([1, 2, 3, 4, 6, 8, 12, 18, 24, 36, 54, 84, 128])
_LOG_KNOTS = np.log(KNOTS)
_NEAR, _FAR = 6, 9  # the knots of steps 12 and 36
SMOOTH, INTERMITTENT = KINDS = (0, 1)


@dataclass(frozen=True)
class Lift(Saveable):
    """Turns a window's inputs into features: random ReLU units, the inputs, and a constant."""

    input_weights: Array
    bias: Array

    _shapes = {"input_weights": ("units", core.n_inputs), "bias": ("units",)}

    @classmethod
    def draw(cls, n_units: int, rng: np.random.Generator) -> Lift:
        """Each unit weighs one signal against a few facts, so the facts decide if it counts.

        Some also weigh the latest values, each with a memory of its own length.
        """
        n_lags, n_signals, n_facts = core.n_lags, core.n_signals, core.n_inputs - core.n_signals

        def few(count: int, among: int) -> Array:
            chosen = rng.random((n_units, among)).argsort(axis=1) < count
            return chosen * rng.normal(size=chosen.shape) / np.sqrt(count)

        memories = np.exp(rng.uniform(0, 2.5, (n_units, 1)))
        lags = rng.normal(size=(n_units, n_lags)) * np.exp(-np.arange(n_lags) / memories)
        lags *= (rng.random((n_units, 1)) < 0.4) / (1.5 * np.linalg.norm(lags, axis=1)[:, None])
        weights = np.hstack([lags, few(1, n_signals - n_lags), 1.3 * few(3, n_facts)])
        # One more unit is the constant, which takes a penalty like any other weight.
        return cls(
            np.vstack([weights, np.zeros(core.n_inputs)]), np.r_[rng.normal(0, 0.7, n_units), 1]
        )

    @property
    def n_features(self) -> int:
        return len(self.bias) + core.n_inputs

    def __call__(self, inputs: Array) -> Array:
        return expand(hidden_layer.projection(self.input_weights, self.bias, "relu", True), inputs)


@dataclass(frozen=True)
class Prior(Saveable):
    """One readout per kind of window. A model keeps its own, so saved ones never change."""

    lift: Lift
    weights: Array  # (kind, feature, output): the forecast at each knot, then its log error size
    shapes: list[ErrorShape]  # by kind
    anchors: Array  # (kind, window, input): windows on which a correction should stay small

    _shapes = {
        "weights": (len(KINDS), "features", 2 * len(KNOTS)),
        "lift.n_features": "features",
        "anchors": (len(KINDS), "anchors", core.n_inputs),
    }

    @property
    def has_forecasts(self) -> bool:
        return bool(self.weights[..., 0].any())

    def without_forecasts(self) -> Prior:
        """Return the prior that forecasts each window's level, and still sizes the errors."""
        return replace(self, weights=self.weights * (np.arange(2 * len(KNOTS)) >= len(KNOTS)))

    def outputs(
        self, features: Array, kinds: Array, steps: Array, damped: Array
    ) -> tuple[Array, Array]:
        """Return the forecasts and the sizes of their errors, for (window, step) steps.

        Past the last knot a forecast goes on along its last slope, ever more slowly if `damped`.
        """
        at_knots = features @ self.weights[SMOOTH]
        if (other := kinds == INTERMITTENT).any():
            at_knots[other] = features[other] @ self.weights[INTERMITTENT]
        means = at_knots[:, : len(KNOTS)]
        if steps.max(initial=0) > KNOTS[_FAR]:
            means = _with_far_slopes_limited(means)
        # What is further off is not better known.
        log_sizes = np.maximum.accumulate(at_knots[:, len(KNOTS) :], axis=1)
        slowed, last = steps, KNOTS[-1]
        if steps.max(initial=0) > last:
            slowed = np.where(damped & (steps > last), last * (1 + np.log(steps / last)), steps)
        return _along(means, KNOTS, slowed), np.exp(_along(log_sizes, _LOG_KNOTS, np.log(steps)))

    def write(self, file: IO[bytes]) -> None:
        np.savez_compressed(
            file,
            input_weights=self.lift.input_weights.astype(np.float32),
            bias=self.lift.bias.astype(np.float32),
            weights=self.weights.astype(np.float32),
            anchors=self.anchors.astype(np.float16),
            quantiles=np.array([shape.quantiles for shape in self.shapes]),
            persistence=np.array([shape.persistence for shape in self.shapes]),
        )

    @classmethod
    def read(cls, file: IO[bytes]) -> Prior:
        with np.load(file) as stored:
            arrays = {name: values.astype(np.float64) for name, values in stored.items()}
        shapes = list(map(ErrorShape, arrays["quantiles"], arrays["persistence"].tolist()))
        return cls(
            Lift(arrays["input_weights"], arrays["bias"]),
            arrays["weights"],
            shapes,
            arrays["anchors"],
        )

    def _check_state(self) -> None:
        if len(self.shapes) != len(KINDS) or not np.isfinite(self.weights).all():
            raise ValueError("the prior needs finite weights and a shape for each kind of window")


def _with_far_slopes_limited(means: Array) -> Array:
    """Let a far forecast go on or level off, but not turn or speed up.

    Trending series have huge targets there, whose noise would otherwise move level series too.
    """
    slope = (means[:, _FAR, None] - means[:, _NEAR, None]) / (KNOTS[_FAR] - KNOTS[_NEAR])
    most = slope * np.diff(KNOTS[_FAR:])
    moves = np.clip(np.diff(means[:, _FAR:], axis=1), np.minimum(most, 0), np.maximum(most, 0))
    return np.hstack([means[:, : _FAR + 1], means[:, _FAR, None] + moves.cumsum(axis=1)])


@functools.cache
def shipped_prior() -> Prior:
    """Return the prior that `python -m echolift.models.forecasting.auto.pretraining` made."""
    with (resources.files(__package__) / "prior.npz").open("rb") as file:
        return Prior.read(file)


def _along(values: Array, knots: Array, places: Array) -> Array:
    """Interpolate each row of values at its own places, or at one row of places for all."""
    left = knots[1:-1].searchsorted(places)
    share = (places - knots[left]) / (knots[left + 1] - knots[left])
    rows = np.arange(len(values))[:, None]
    return values[rows, left] * (1 - share) + values[rows, left + 1] * share
