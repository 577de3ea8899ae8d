"""Forecasts and their bounds in the user's units, checked for divergence."""

from __future__ import annotations

import warnings

import numpy as np

from ...._utils.runtime import Progress, block_rows
from ...._utils.typing import Array
from .intervals import Calibration
from .network import TrackNetwork, Weights
from .tracks import Tracks

# A forecast has run away when it moves this many times the range of the training data.
_RUNAWAY = 10
_ADVICE = "use a shorter horizon, strategy='direct' with this horizon, or a larger alpha"


def predict(
    network: TrackNetwork,
    weights: Weights,
    calibration: Calibration,
    origins: list[Array],
    horizon: int,
    level: float | None,
    progress: Progress | None = None,
) -> list[Array]:
    """Forecast from some rows of each stretch, in one pass of the reservoir.

    Returns the forecasts, and then their bounds if there is a `level`, as (origin, step, column).
    """
    tracks = network.tracks
    count, width = tracks.per_series, tracks.width
    firsts = np.cumsum([0, *map(len, origins)])
    rows, slots = [], []
    for i, own in enumerate(origins):
        rows.append((tracks.offsets[i * count : (i + 1) * count, None] + own).ravel())
        slots.append(np.tile(np.arange(firsts[i], firsts[i + 1]), count))
    all_rows, all_slots = np.concatenate(rows), np.concatenate(slots)
    results = [np.empty((firsts[-1], horizon, count, width)) for _ in range(3 if level else 1)]
    volatility = tracks.volatility() if level else None

    runaway = horizon
    for part, states in network.states(all_rows, block_rows(8 * horizon * width)):
        at = all_rows[part]
        owners, scaling, times = tracks.track_of(at), tracks.scaling_at(at), tracks.times(at)
        scaled = network.forecast(weights, at, states, horizon)
        runaway = min(runaway, _first_runaway(tracks, at, scaled))
        versions = [scaled]
        if level and volatility is not None:
            half = calibration.half_widths(level, horizon, owners, volatility[tracks.places(at)])
            versions += [scaled - half, scaled + half]
        for result, version in zip(results, versions, strict=True):
            values = scaling.invert(version, times)
            bad = ~(np.isfinite(values) & np.isfinite(version)).all(axis=(0, 2))
            if bad.any():
                raise ValueError(
                    f"the forecast diverged and overflowed at step {bad.argmax() + 1}; {_ADVICE}"
                )
            result[all_slots[part], :, owners % count] = values
        if progress:
            progress.advance(len(at))
    if runaway < horizon:
        warnings.warn(
            f"the forecast diverges from step {runaway + 1}, moving over {_RUNAWAY} times the "
            f"range of the training data; {_ADVICE}",
            RuntimeWarning,
            stacklevel=4,
        )
    return [result.reshape(len(result), horizon, -1) for result in results]


def _first_runaway(tracks: Tracks, origins: Array, scaled: Array) -> int:
    """Return the first step at which a forecast has run away, or the horizon."""
    horizon = scaled.shape[1]
    last = tracks.values[tracks.places(origins) - 1, None]
    # A steady trend covers the training range again in as many steps as training had.
    allowance = _RUNAWAY + 2 * np.arange(horizon) / tracks.times(origins)[:, None]
    limit = tracks.scaling_at(origins).extent * allowance[:, :, None]
    far = (np.abs(scaled - last) > limit).any(axis=(0, 2))
    return int(far.argmax()) if far.any() else horizon
