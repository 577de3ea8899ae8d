"""The trained gate and its forecasts. cpp/echolift/models/forecasting/auto has the arithmetic."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...._core import gate as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array, Report
from ...._utils.validation import as_block
from .cycles import Table

# The normal scores of the gate's quantiles.
SCORES = special.ndtri([0.005, 0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975, 0.995])
MIDDLE = len(SCORES) // 2
NO_WEIGHTS = np.empty((0, 0))


class Outlook(NamedTuple):
    """Forecasts by (origin, step, column). A column with no value before its origin has NaN."""

    quantiles: Array  # with a last axis for SCORES
    mean: Array
    spread: Array  # the unit of the correction
    level: Array
    season: Array
    # These are the same at every step. Only `clipped` keeps a forecast within the bounds.
    low: Array
    high: Array
    intermittent: Array
    features: Array  # of the correction, with a last axis, if they were asked for
    by_mean: bool = False  # whether the mean is wanted of every series

    @property
    def median(self) -> Array:
        return self.quantiles[..., MIDDLE]

    @property
    def centre(self) -> Array:
        """What the correction aims at: the median, unless that is mostly zero or unwanted."""
        return np.where(self.intermittent | self.by_mean, self.mean, self.median)

    def clipped(self, values: Array) -> Array:
        return np.minimum(np.maximum(values, self.low), self.high)

    def moved(self, amounts: Array) -> Outlook:
        """Move the centre. The quantiles of intermittent demand stay, as many are zero."""
        shifts = np.where(self.intermittent, 0, amounts)[..., None]
        with np.errstate(over="ignore"):
            return self._replace(quantiles=self.quantiles + shifts, mean=self.mean + amounts)


class Requests(NamedTuple):
    """Origins, sorted by series and row, with their steps and the user's further features."""

    series: Array
    rows: Array
    steps: Array  # (origin, step), or one row for all; the first row ahead is step 1
    extras: Array
    n_past: int = 0  # the inputs whose latest rows come first among the extras


@dataclass(frozen=True)
class Gate(Saveable):
    """A fitted model keeps these weights, so that a later release does not change its forecasts."""

    layers: list[Array]  # a row per input, and then the bias

    def __getstate__(self) -> dict[str, Any]:
        return {"layers": self.layers}

    @cached_property
    def _compiled(self) -> core.Gate:
        return core.Gate([as_block(layer, np.float32) for layer in self.layers])

    def untrained(self) -> Gate:
        """Return the gate that weighs all levels and seasons alike, whatever the evidence."""
        layers = [np.zeros_like(layer) for layer in self.layers]
        layers[-1][-1] = core.neutral_outputs
        return Gate(layers)

    def forecast(
        self,
        table: Table,
        requests: Requests,
        floors_at_zero: bool,
        horizon: int,
        weights: Array | None,
        report: Report = None,
    ) -> Outlook:
        """Forecast with a correction's weights for `horizon` steps, or else list its features."""
        shape = len(requests.series), requests.steps.shape[1], table[0].shape[1]
        count = shape[0] * shape[1] * shape[2]
        width = self._compiled.count_features(horizon, requests.extras.shape[1], requests.n_past)
        features = np.zeros((count if weights is None else 0, width), np.float32)
        rows = np.full((count, len(SCORES) + 4), np.nan)
        traits = np.zeros((shape[0] * shape[2], 3))
        weights = NO_WEIGHTS if weights is None else weights
        series, starts, steps = (as_block(part, np.intp) for part in requests[:3])
        extras = as_block(requests.extras)
        settings = floors_at_zero, extras, requests.n_past, as_block(weights), horizon
        self._compiled.forecast(
            table, (series, starts, steps), *settings, rows, features, traits, report
        )
        rows, traits = rows.reshape(*shape, -1), traits.reshape(shape[0], 1, shape[2], 3)
        mean, spread, level, season = np.moveaxis(rows[..., len(SCORES) :], -1, 0)
        return Outlook(
            *(rows[..., : len(SCORES)], mean, spread, level, season),
            *(traits[..., 0], traits[..., 1], traits[..., 2] > 0),
            features.reshape(*shape, -1),
        )

    def _check_state(self) -> None:
        if not all(np.ndim(layer) == 2 and np.isfinite(layer).all() for layer in self.layers):
            raise ValueError("the gate's layers must be finite matrices")
        _ = self._compiled  # which checks their sizes


@cache
def shipped_gate() -> Gate:
    """Return the gate that tools/prior has trained."""
    with (resources.files(__package__) / "gate.npz").open("rb") as file, np.load(file) as layers:
        return Gate(list(layers.values()))
