"""Plots of free runs."""

from typing import Any

import numpy as np

from .._core.numerics import column_deviations
from .._utils.attractors import read_pair, valid_time
from .._utils.columns import column_names
from .._utils.docstrings import documented_like
from .._utils.params import check_int, check_real
from ._axes import ON_AXES, axes, literal, subplots

_FAR = 1  # in spans of the truth: how much of a run that has left the attractor is shown


@documented_like(ON_AXES)
def phase(run: Any, truth: Any = None, *, columns: Any = None, lag: int = 1, ax: Any = None) -> Any:
    """Draw a run as a curve in the plane of two columns, over the true attractor in grey.

    Parameters
    ----------
    run : array-like of shape (n_steps,) or (n_steps, n_columns)
        Rows are time.
    truth : array-like, default=None
        A true run with the same columns, of any length. It sets the limits of the axes.
    columns : pair of positions or names, default=None
        None is the first and the last. A column against itself is drawn against its own past.
    lag : int, default=1
        How many steps back that past is.
    """
    own, true = read_pair(run, run if truth is None else truth, finite=truth is not None)
    given = column_names(run if truth is None else truth)
    names: list[Any] = list(range(own.shape[-1])) if given is None else list(given)
    if own.ndim != 2 or own.shape[1:] != true.shape[1:]:
        raise ValueError(f"run has shape {own.shape}, but must be one run with the truth's columns")
    pair = (0, len(names) - 1) if columns is None else columns
    if np.shape(pair) != (2,) or any(c not in names and c not in range(len(names)) for c in pair):
        raise ValueError(f"columns must be two of {names}; got columns={columns!r}")
    i, j = (names.index(c) if c in names else int(c) for c in pair)
    lag = check_int("lag", lag, at_least=1)
    lag = lag if i == j else 0
    ax = axes(ax, (5, 4.5))
    if truth is not None:
        ax.plot(true[: len(true) - lag, i], true[lag:, j], color="0.75", lw=0.6, label="truth")
        far = np.abs(own - true.mean(axis=0)) > (1 + _FAR) * np.ptp(true, axis=0)
        own = np.where(far, np.nan, own)
    ax.plot(own[: len(own) - lag, i], own[lag:, j], linewidth=0.6, label="free run")
    x, y = (f"column {k}" if given is None else literal(names[k]) for k in (i, j))
    ax.set(xlabel=f"{x}, {lag} earlier" if lag else x, ylabel=y)
    if truth is not None:
        ax.legend(loc="lower center", ncols=2, bbox_to_anchor=(0.5, 1), frameon=False)
    return ax


def space_time(run: Any, truth: Any, *, dt: float = 1.0, ax: Any = None) -> Any:
    """Draw a true field, a free run and their difference, with a line at the valid time.

    Parameters
    ----------
    run, truth : array-like of shape (n_steps, n_sites)
        Rows are time. Pass one line of a grid.
    dt : float, default=1.0
        The time per step.
    ax : three matplotlib.axes.Axes, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    axes : ndarray of three matplotlib.axes.Axes
        The axes drawn on.
    """
    run, truth = read_pair(run, truth)
    if run.shape != truth.shape or run.ndim != 2:
        raise ValueError(
            f"run has shape {run.shape} and truth {truth.shape}, but both need (n_steps, n_sites)"
        )
    dt = check_real("dt", dt, above=0)
    ax = subplots(3, 1, (8, 5), sharex=True) if ax is None else ax
    if np.shape(ax) != (3,):
        raise ValueError("ax must be three axes")
    middle, reach = truth.mean(), 2.5 * float(column_deviations(truth.reshape(-1, 1))[0])
    fields = {"truth": (truth, middle), "free run": (run, middle), "error": (run - truth, 0)}
    extent = (0, len(run) * dt, -0.5, run.shape[1] - 0.5)
    for panel, (title, (field, centre)) in zip(ax, fields.items(), strict=True):
        limits = {"vmin": centre - reach, "vmax": centre + reach, "extent": extent}
        image = panel.imshow(field.T, cmap="RdBu_r", aspect="auto", origin="lower", **limits)
        panel.figure.colorbar(image, ax=panel, label=title, pad=0.01)
        panel.set(ylabel="site")
    ax[2].axvline(valid_time(run, truth, dt=dt), color="black", linestyle="--", linewidth=1)
    ax[2].set(xlabel="steps" if dt == 1 else "time")
    return np.asarray(ax)
