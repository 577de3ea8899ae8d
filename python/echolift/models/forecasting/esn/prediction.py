"""Forecasts and their bounds in the user's units, checked for divergence."""

from __future__ import annotations

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np

from ...._utils.runtime import Progress, block_rows
from ...._utils.typing import Array
from ..intervals import Forecasts
from .intervals import Calibration
from .network import TrackNetwork, Weights
from .tracks import Tracks

# A forecast has run away when it moves this many times the range of the training data.
_RUNAWAY = 10
_ADVICE = "use a shorter horizon, strategy='direct' with this horizon, or a larger alpha"


class Adjustments(NamedTuple):
    """What has been taken out of the series by each origin. Both are (origin, column, 2)."""

    maps: Array  # the guard's gain and shift
    moves: Array  # the line's offset and rate


def predict(
    network: TrackNetwork,
    weights: Weights,
    calibration: Calibration,
    origins: list[Array],
    adjustments: Adjustments,
    horizon: int,
    progress: Progress | None = None,
) -> Forecasts:
    """Forecast from some rows of each stretch, in one pass of the reservoir."""
    tracks = network.tracks
    count, width = tracks.per_series, tracks.width
    firsts = np.cumsum([0, *map(len, origins)])
    rows, slots = [], []
    for i, own in enumerate(origins):
        rows.append((tracks.offsets[i * count : (i + 1) * count, None] + own).ravel())
        slots.append(np.tile(np.arange(firsts[i], firsts[i + 1]), count))
    all_rows, all_slots = np.concatenate(rows), np.concatenate(slots)
    scaled = np.empty((firsts[-1], horizon, count, width))

    runaway = horizon
    for part, states in network.states(all_rows, block_rows(8 * horizon * width)):
        at = all_rows[part]
        block = network.forecast(weights, at, states, horizon)
        runaway = min(runaway, _first_runaway(tracks, at, block))
        scaled[all_slots[part], :, tracks.track_of(at) % count] = block
        if progress:
            progress.advance(len(at))

    series = np.repeat(np.arange(len(origins)), np.diff(firsts))
    scaling = tracks.scaling.by_track(count * width, series)
    times = np.concatenate(origins) + tracks.clocks[series * count]
    (gain, shift), (offset, rate) = (np.moveaxis(a[:, None], -1, 0) for a in adjustments)
    centre = scaled.reshape(len(series), horizon, count * width)
    centre += offset + rate * np.arange(1, horizon + 1)[:, None]

    def in_units(version: Array) -> Array:
        with np.errstate(over="ignore"):
            values = scaling.invert(version, times) * gain + shift
        if (bad := ~(np.isfinite(values) & np.isfinite(version))).any():
            step = np.nonzero(bad)[-2].min() + 1
            raise ValueError(f"the forecast diverged and overflowed at step {step}; {_ADVICE}")
        return values

    @cache
    def spreads() -> Array:
        volatility = np.empty((len(series), count, width))
        recent = tracks.volatility()[tracks.places(all_rows)]
        volatility[all_slots, tracks.track_of(all_rows) % count] = recent
        return calibration.spreads(horizon, series, volatility.reshape(len(series), -1))

    point = in_units(centre)
    if runaway < horizon:
        warnings.warn(
            f"the forecast diverges from step {runaway + 1}, moving over {_RUNAWAY} times the "
            f"range of the training data; {_ADVICE}",
            RuntimeWarning,
            stacklevel=5,
        )
    shape = calibration.shape
    return Forecasts(point, lambda z: in_units(centre + spreads() * shape.at(z)), shape.persistence)


def runs_away(network: TrackNetwork, weights: Weights, horizon: int) -> bool:
    """Tell whether a forecast does, from the last row of any track."""
    origins = network.tracks.offsets[1:] - 1
    scaled = network.forecast(weights, origins, network.all_states(origins), horizon)
    return _first_runaway(network.tracks, origins, scaled) < horizon


def _first_runaway(tracks: Tracks, origins: Array, scaled: Array) -> int:
    """Return the first step at which a forecast has run away, or the horizon."""
    horizon = scaled.shape[1]
    last = tracks.values[tracks.places(origins) - 1, None]
    # A steady trend covers the training range again in as many steps as training had.
    allowance = _RUNAWAY + 2 * np.arange(horizon) / tracks.times(origins)[:, None]
    limit = tracks.scaling_at(origins).extent * allowance[:, :, None]
    far = (np.abs(scaled - last) > limit).any(axis=(0, 2))
    return int(far.argmax()) if far.any() else horizon
