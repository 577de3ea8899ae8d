"""Forecasts and their bounds in the user's units, checked for divergence."""

from __future__ import annotations

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np

from ...._utils.runtime import Progress, block_rows
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ....base import Expansion
from ..intervals import Forecasts
from .calibration import Calibration
from .intake import Intake
from .network import TrackNetwork, Weights
from .tracks import Tracks

# A forecast has run away when it moves this many times the range of the training data.
_RUNAWAY = 10
_ADVICE = "use a shorter horizon, strategy='direct' with this horizon, or a larger alpha"


class ForecastOrigins(NamedTuple):
    """Rows to forecast from, and what has been taken out of their series by then."""

    series: Array
    rows: Array
    maps: Array  # (origin, column, 2): the guard's gain and shift
    moves: Array  # and the line's offset and rate


def predict(
    reservoir: Expansion,
    weights: Weights,
    calibration: Calibration,
    intake: Intake,
    origins: ForecastOrigins,
    horizon: int,
    progress: Progress | None = None,
) -> Forecasts:
    """Forecast from some rows of some series, in one pass of the reservoir."""
    tracks, (series, times, *adjustments) = intake.tracks, origins
    network, reach = TrackNetwork(reservoir, tracks), tracks.reach(horizon)
    rows = tracks.origins(series, times).ravel()
    order, scaled = rows.argsort(), np.empty((len(rows), horizon, tracks.width))
    runaway = escape = horizon
    for part, states in network.states(rows[order], block_rows(8 * reach * tracks.width)):
        at = rows[order[part]]
        block = network.forecast(weights, at, states, reach)[:, :horizon]
        escape = min(escape, _replace_escaped(tracks, at, block))
        scaled[order[part]] = block
        runaway = min(runaway, _first_runaway(tracks, at, block))
        if progress:
            progress.advance(len(at))

    shape = len(series), horizon, tracks.per_series * tracks.width
    centre = scaled.reshape(len(series), tracks.per_series, horizon, tracks.width)
    centre = centre.swapaxes(1, 2).reshape(shape)
    scaling = tracks.scaling.by_track(shape[2], series)
    (gain, shift), (offset, rate) = (np.moveaxis(a[:, None], -1, 0) for a in adjustments)
    centre += offset + rate * np.arange(1, horizon + 1)[:, None]

    def in_units(version: Array) -> Array:
        with np.errstate(over="ignore"):
            values = scaling.invert(version, as_block(times, np.intp)) * gain + shift
        if (bad := ~(np.isfinite(values) & np.isfinite(version))).any():
            step = np.nonzero(bad)[-2].min() + 1
            raise ValueError(f"the forecast diverged and overflowed at step {step}; {_ADVICE}")
        return values

    @cache
    def spreads() -> Array:
        gaps, volatility = (own.reshape(shape[::2]) for own in tracks.gaps_before(rows))
        return calibration.spreads(horizon, series, gaps, volatility)

    def at_scores(scores: Array | float) -> Array:
        return in_units(centre + spreads() * calibration.shape.at(scores))

    point = in_units(centre)
    if (step := min(runaway, escape)) < horizon:
        how = f"moving over {_RUNAWAY} times the range of the training data"
        if runaway == horizon:
            how = "leaving the range that the series has kept, so its mean stands in"
        message = f"the forecast diverges from step {step + 1}, {how}; {_ADVICE}"
        warnings.warn(message, RuntimeWarning, stacklevel=5)
    forecasts = Forecasts(point, at_scores, calibration.shape.persistence)
    return intake.bounds.applied(forecasts, series, times) if intake.bounds else forecasts


def runs_away(network: TrackNetwork, weights: Weights, origins: Array, horizon: int) -> bool:
    """Tell whether a forecast does, from any of these origins."""
    scaled = network.forecast(weights, origins, network.all_states(origins), horizon)
    return _first_runaway(network.tracks, origins, scaled) < horizon


def _replace_escaped(tracks: Tracks, origins: Array, scaled: Array) -> int:
    """Put the mean where a bounded column's forecast has left its range, if it goes on far beyond.

    Return the first such step, or the horizon. Inputs may explain any value, so they lift the rule.
    """
    scaling, last = tracks.scaling_at(origins), tracks.values[tracks.places(origins) - 1, None]
    low, high = scaling["low"], scaling["high"]
    far = (scaled < 2 * low - high) | (scaled > 2 * high - low)
    escapes = far.any(axis=1, keepdims=True) & (low <= last) & (last <= high)
    if tracks.exog.shape[1] or not escapes.any():
        return scaled.shape[1]
    lost = escapes & np.logical_or.accumulate((scaled < low) | (scaled > high), axis=1)
    scaled[lost] = 0
    return int(lost.any(axis=(0, 2)).argmax())


def _first_runaway(tracks: Tracks, origins: Array, scaled: Array) -> int:
    """Return the first step at which a forecast has run away, or the horizon."""
    horizon = scaled.shape[1]
    last = tracks.values[tracks.places(origins) - 1, None]
    # A steady trend covers the training range again in as many steps as training had.
    allowance = _RUNAWAY + 2 * np.arange(horizon) / tracks.times(origins)[:, None]
    limit = tracks.scaling_at(origins)["extent"] * allowance[:, :, None]
    far = (np.abs(scaled - last) > limit).any(axis=(0, 2))
    return int(far.argmax()) if far.any() else horizon
