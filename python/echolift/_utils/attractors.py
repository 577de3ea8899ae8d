"""How near one run of a dynamical system stays to another: step by step, and in the long run."""

from typing import Any

import numpy as np

from .._core.numerics import column_deviations, step_errors
from .columns import column_names, match_columns, n_axes
from .params import check_real
from .typing import Array
from .validation import as_numeric, require_finite

_DIRECTIONS, _QUANTILES, _MOST_ROWS = 64, 100, 10_000


def valid_time(
    forecast: Any, truth: Any, *, threshold: float = 0.3, dt: float = 1.0, scale: Any = None
) -> Any:
    """Return how long a forecast stays near the truth.

    It is valid until its error, as a root mean square over the columns, first passes `threshold`.
    A step that is NaN is not valid.

    Parameters
    ----------
    forecast, truth : array-like of shape (n_steps,), (n_steps, n_columns), or a 3-D array of runs
        Rows are time. Flatten the sites of a grid into columns.
    threshold : float, default=0.3
        The largest valid error, in units of `scale`.
    dt : float, default=1.0
        The time per step. Pass the step times the largest Lyapunov exponent for Lyapunov times.
    scale : float or array-like of shape (n_columns,), default=None
        The unit of each column's error. None is the truth's standard deviation.

    Returns
    -------
    time : float, or ndarray with one per run
        The number of valid steps, times `dt`.

    Examples
    --------
    >>> import echolift as el
    >>> el.valid_time([1.0, 2.1, 3.9, 4.0], [1.0, 2.0, 3.0, 4.0], dt=0.5)
    1.0
    """
    threshold, dt = check_real("threshold", threshold, above=0), check_real("dt", dt, above=0)
    forecast, truth = read_pair(forecast, truth)
    if forecast.shape != truth.shape:
        raise ValueError(f"forecast has shape {forecast.shape}, but truth has {truth.shape}")
    units = column_deviations(truth) if scale is None else np.asarray(scale, float)
    if units.shape not in [(), truth.shape[-1:]] or not (units > 0).all():
        raise ValueError(f"scale must be a positive number, or one per column; got scale={scale!r}")
    valid = np.logical_and.accumulate(step_errors(forecast, truth, units) <= threshold, axis=-1)
    times = valid.sum(axis=-1) * dt
    return times if times.ndim else float(times)


def attractor_distance(run: Any, truth: Any) -> float:
    """Return how much two long runs differ in where they go and how they move, whatever the timing.

    Each step is a point: its values and their changes, in the truth's standard deviations. The
    result is the sliced Wasserstein distance between the two clouds of points. Compare it with that
    between two halves of the truth. A run that has collapsed to a point gives about 0.75.

    Parameters
    ----------
    run, truth : array-like of shape (n_steps,), (n_steps, n_columns), or a 3-D array of runs
        Rows are time. Their lengths may differ.

    Returns
    -------
    distance : float
        0 for the same cloud, and infinity if `run` is not finite.

    Examples
    --------
    >>> import echolift as el
    >>> a, b = (el.datasets.lorenz(20_000, random_state=seed) for seed in (0, 1))
    >>> el.attractor_distance(a, b) < 0.1 < el.attractor_distance(el.datasets.roessler(20_000), b)
    True
    """
    run, truth = read_pair(run, truth)
    if run.shape[-1] != truth.shape[-1] or min(run.shape[-2], truth.shape[-2]) < 2:
        raise ValueError(
            f"run has shape {run.shape} and truth {truth.shape}, but they need the same columns "
            "and at least 2 steps"
        )
    return Cloud(truth).distance(run)


class Cloud:
    """The points of a true run, as their quantiles along some fixed directions."""

    def __init__(self, truth: Array) -> None:
        points = _points(truth)
        directions = np.random.default_rng(0).normal(size=(_DIRECTIONS, points.shape[1]))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        self._centre, self._directions = points.mean(axis=0), directions / column_deviations(points)
        self._quantiles = self._along(points)

    def _along(self, points: Array) -> Array:
        """Return the mean of each hundredth, so that a rare excursion counts by its size."""
        ranked = np.sort(self._directions @ (points - self._centre).T)
        ranked = ranked.repeat(-(-_QUANTILES // len(points)), axis=1)
        edges = np.arange(_QUANTILES + 1) * ranked.shape[1] // _QUANTILES
        return np.add.reduceat(ranked, edges[:-1], axis=1) / np.diff(edges)

    def distance(self, run: Array) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            found = np.abs(self._along(_points(run)) - self._quantiles).mean()
        return float(found) if np.isfinite(found) and np.isfinite(run).all() else np.inf


def _points(runs: Array) -> Array:
    if (n := runs.size // runs.shape[-1]) > 2 * _MOST_ROWS:
        steps = np.random.default_rng(0).integers(
            1, runs.shape[-2], _MOST_ROWS * runs.shape[-2] // n + 1
        )
        now, before = runs[..., steps, :], runs[..., steps - 1, :]
    else:
        now, before = runs[..., 1:, :], runs[..., :-1, :]
    return np.concatenate([now, now - before], axis=-1).reshape(-1, 2 * runs.shape[-1])


def read_pair(run: Any, truth: Any, *, finite: bool = True) -> tuple[Array, Array]:
    """Return a run, which may have diverged, and its `finite` truth, with named columns matched."""
    run = _as_runs(match_columns(run, column_names(truth), "the run", "truth"), "the run")
    truth = _as_runs(truth, "truth")
    if finite:
        require_finite(truth.reshape(-1, truth.shape[-1]), "truth")
    return run, truth


def _as_runs(data: Any, name: str) -> Array:
    values = np.asarray(
        data if n_axes(data) == 3 else as_numeric(data, name, ensure_2d=False), float
    )
    return values[:, None] if values.ndim == 1 else values
