"""Forecasts, backtests and reservoir states."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._utils.columns import as_pandas, column_labels, match_columns
from .._utils.extras import import_extra
from .._utils.params import check_choice, check_int
from ..models.forecasting import Backtest
from ._axes import axes, literal

__all__ = ["backtest", "forecast", "states"]

_MOST_PANELS = 16


def _in_order_of(forecast: Any, values: Any, name: str) -> Any:
    """Match the columns by name. A lone column may have any name, such as "lower"."""
    labels = column_labels(forecast) or []
    return match_columns(values, labels, name, "the forecast") if len(labels) > 1 else values


def forecast(
    history: Any,
    forecast: Any,
    lower: Any = None,
    upper: Any = None,
    *,
    actual: Any = None,
    level: float | None = None,
    n_history: int | None = None,
    ax: Any = None,
) -> Any:
    """Draw the end of a series, its forecast and the band between `lower` and `upper`.

    Each of the first 16 columns gets axes of its own.

    Parameters
    ----------
    history : array-like, Series, DataFrame or None
        The rows before the forecast.
    forecast : array-like, Series or DataFrame
        The forecast, with one row per step ahead.
    lower : array-like, default=None
        The band's lower bound, in the shape of `forecast`.
    upper : array-like, default=None
        The band's upper bound. Give both bounds or neither.
    actual : array-like, default=None
        What then happened, in the shape of `forecast`.
    level : float, default=None
        The band's nominal coverage, such as 0.9, for the legend.
    n_history : int, default=None
        The rows of history to show. None is five horizons, and at least 60.
    ax : matplotlib.axes.Axes or array of them, default=None
        The axes to draw on, one per column. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes or ndarray of them
        The axes drawn on: an array if there are several columns.
    """
    if (lower is None) != (upper is None):
        raise ValueError("a band needs both lower and upper")
    indexed = hasattr(forecast, "iloc") and (history is None or hasattr(history, "iloc"))
    forecast = as_pandas(forecast, "forecast")
    history, lower, upper, actual = (
        _in_order_of(forecast, as_pandas(values, name), name)
        for name, values in [
            ("history", history),
            ("lower", lower),
            ("upper", upper),
            ("actual", actual),
        ]
    )
    future = pd.DataFrame(forecast)
    past = future.iloc[:0] if history is None else pd.DataFrame(history)
    if indexed:
        past = past.sort_index()
    else:
        past = past.reset_index(drop=True)
        future.index = pd.RangeIndex(len(past), len(past) + len(future))
    shown = max(5 * len(future), 60) if n_history is None else check_int("n_history", n_history)
    past = past.iloc[max(len(past) - shown, 0) :]
    given = {"lower": lower, "upper": upper, "actual": actual}
    others = {k: pd.DataFrame(v).to_numpy(float) for k, v in given.items() if v is not None}
    if past.shape[1] != future.shape[1] or any(v.shape != future.shape for v in others.values()):
        raise ValueError(
            f"the history, bounds or actual values do not suit a {future.shape} forecast"
        )

    panels = _panels(ax, min(future.shape[1], _MOST_PANELS))
    before, after = _times(past.index), _times(future.index)
    named = getattr(forecast, "name", None) is not None or hasattr(forecast, "columns")
    marker = "o" if len(future) == 1 else None
    for column, panel in enumerate(panels):
        if len(past):
            panel.plot(before, past.iloc[:, column], color="0.25", linewidth=1, label="history")
        if "actual" in others:
            truth = others["actual"][:, column]
            panel.plot(after, truth, color="C1", linewidth=1, marker=marker, label="actual")
        panel.plot(after, future.iloc[:, column], color="C0", marker=marker, label="forecast")
        if "lower" in others:
            band = (after, others["lower"][:, column], others["upper"][:, column])
            label = "interval" if level is None else f"{100 * level:g}% interval"
            draw = panel.vlines if marker else panel.fill_between
            draw(*band, color="C0", alpha=0.25, linewidth=6 if marker else 0, label=label)
        if named:
            panel.set_ylabel(literal(str(future.columns[column])[:30]))
        if isinstance(after, pd.DatetimeIndex):
            dates = import_extra("matplotlib.dates", "plot")
            locator = dates.AutoDateLocator(tz=after.tz)
            panel.xaxis.set_major_locator(locator)
            panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=after.tz))
        panel.grid(alpha=0.25)
    panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)
    if not isinstance(after, pd.DatetimeIndex):
        panels[-1].set_xlabel(literal(future.index.name or "step"))
    if future.shape[1] > len(panels):
        panels[0].figure.suptitle(f"the first {len(panels)} of {future.shape[1]} columns")
    return panels[0] if len(panels) == 1 else panels


def backtest(result: Backtest, *, metric: str = "rmse", ax: Any = None) -> Any:
    """Draw a backtest's error at each step ahead, beside the naive baselines'.

    Parameters
    ----------
    result : Backtest
        What `echolift.backtest` returned.
    metric : {"rmse", "mse", "mae"}, default="rmse"
        The error to draw.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.
    """
    if not isinstance(result, Backtest):
        raise ValueError(f"result must come from echolift.backtest; got a {type(result).__name__}")
    check_choice("metric", metric, ["rmse", "mse", "mae"])
    ax = axes(ax)
    curves = {"": ("model", "C0", "-"), "naive_": ("last value", "0.4", "--")}
    if result.season > 1:
        curves["seasonal_"] = (f"last season ({result.season} rows)", "C1", ":")
    for prefix, (label, color, style) in curves.items():
        errors = result.by_horizon[prefix + metric[-3:]] ** (0.5 if metric == "rmse" else 1)
        marker = "o" if result.horizon <= 12 else None
        ax.plot(errors.index, errors, style, color=color, marker=marker, label=label)
    ax.set(xlabel="steps ahead", ylabel=metric.upper(), title=f"{len(result.origins):,} forecasts")
    ax.set_ylim(bottom=0)
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.grid(alpha=0.25)
    ax.legend()
    return ax


def states(states: Any, *, n_units: int = 8, kind: str = "lines", ax: Any = None) -> Any:
    """Draw a reservoir's states over time.

    Parameters
    ----------
    states : array-like of shape (n_steps, n_units)
        What `transform` returned.
    n_units : int, default=8
        The number of units to draw as lines.
    kind : {"lines", "image"}, default="lines"
        The first `n_units` as lines, or all units as an image.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.
    """
    check_choice("kind", kind, ["lines", "image"])
    n_units = check_int("n_units", n_units, at_least=1)
    values = np.asarray(states)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise ValueError(f"states must be numbers of shape (n_steps, n_units); got {values.shape}")
    ax = axes(ax, (8, 4))
    if kind == "lines":
        ax.plot(values[:, :n_units], linewidth=1)
        shown = min(n_units, values.shape[1])
        ax.set(ylabel="state", title=f"{shown} of {values.shape[1]} units")
    else:
        limit = max(-float(values.min()), float(values.max())) or 1
        image = ax.imshow(values.T, aspect="auto", cmap="RdBu_r", vmin=-limit, vmax=limit)
        ax.figure.colorbar(image, ax=ax, label="state")
        ax.set_ylabel("unit")
    ax.set_xlabel("step")
    return ax


def _panels(ax: Any, count: int) -> Any:
    if ax is None and count > 1:
        wide = 1 + (count > 6)
        tall = -(-count // wide)
        pyplot = import_extra("matplotlib.pyplot", "plot")
        size = (4 + 5 * wide, 0.6 + 1.6 * tall)
        ax = pyplot.subplots(tall, wide, sharex=True, figsize=size, layout="constrained")[1].ravel()
        if len(ax) > count:
            ax[-1].remove()
            ax[-3].tick_params(labelbottom=True)
        return ax[:count]
    panels = np.ravel(axes(ax, (9, 4)))
    if len(panels) < count:
        raise ValueError(f"{count} columns need {count} axes, but ax has {len(panels)}")
    return panels[:count]


def _times(index: Any) -> Any:
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    return index.total_seconds() if isinstance(index, pd.TimedeltaIndex) else index
