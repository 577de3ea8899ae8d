"""How long a forecast of the Lorenz system stays close to the truth."""

from collections.abc import Callable, Iterable

import numpy as np

from echolift._utils.typing import Array
from echolift.datasets import lorenz

LORENZ_EXPONENT = 0.9056
THRESHOLD = 0.4
# Each seed is a trajectory of its own. Choose settings on the second set only.
SCORED_SEEDS = range(20)
TUNING_SEEDS = range(100, 120)


def valid_time(forecast: Array, truth: Array, dt: float) -> float:
    """Return the Lyapunov times before the normalised error first passes the threshold.

    The error is the distance from the truth, over the truth's RMS distance from its own mean.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.linalg.norm(forecast - truth[: len(forecast)], axis=1)
    valid = error <= THRESHOLD * np.sqrt(truth.var(axis=0).sum())
    return float(np.argmin(np.r_[valid, False]) * dt * LORENZ_EXPONENT)


def lorenz_valid_times(
    forecast: Callable[[Array, int, int], Array],
    n_train: int,
    dt: float,
    seeds: Iterable[int] = SCORED_SEEDS,
    horizon: float = 45,
) -> Array:
    """Return one valid time a seed, up to `horizon` Lyapunov times.

    `forecast(history, n_steps, seed)` trains on `history` and returns the rows that follow it. It
    may return fewer than `n_steps`, and those that are missing count as wrong.
    """
    n_steps = round(horizon / LORENZ_EXPONENT / dt)
    times = []
    for seed in seeds:
        series = lorenz(n_train + n_steps, dt=dt, random_state=seed)
        times.append(valid_time(forecast(series[:n_train], n_steps, seed), series[n_train:], dt))
    return np.array(times)
