"""Forecasts and backtests."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._utils.columns import as_pandas, column_labels, match_columns
from .._utils.docstrings import documented_like
from .._utils.extras import import_extra
from .._utils.params import check_choice, check_int
from ..models.forecasting.backtest import Backtest
from ..models.forecasting.panel.coding import list_some
from ..models.forecasting.panel.roles import Named
from ._axes import ON_AXES, axes, literal, require_type, subplots
from ._series import SeriesById

_MOST_PANELS, _MOST_IN_GRID = 16, 12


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
    lower, upper : array-like, default=None
        A bound of the band, in the shape of `forecast`. Give both or neither.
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
    given = {"history": history, "lower": lower, "upper": upper, "actual": actual}
    given = {k: _in_order_of(forecast, as_pandas(v, k), k) for k, v in given.items()}
    history = given.pop("history")
    future = pd.DataFrame(forecast)
    past = future.iloc[:0] if history is None else pd.DataFrame(history)
    if indexed:
        past = past.sort_index()
    else:
        past = past.reset_index(drop=True)
        future.index = pd.RangeIndex(len(past), len(past) + len(future))
    shown = max(5 * len(future), 60) if n_history is None else check_int("n_history", n_history)
    past = past.iloc[max(len(past) - shown, 0) :]
    others = {k: pd.DataFrame(v).to_numpy(float) for k, v in given.items() if v is not None}
    if past.shape[1] != future.shape[1] or any(v.shape != future.shape for v in others.values()):
        raise ValueError(
            f"the history, bounds or actual values do not suit a {future.shape} forecast"
        )

    panels = _panels(ax, min(future.shape[1], _MOST_PANELS))
    named = getattr(forecast, "name", None) is not None or hasattr(forecast, "columns")
    for column, panel in enumerate(panels):
        parts = {role: pd.Series(rows[:, column], future.index) for role, rows in others.items()}
        parts |= {"history": past.iloc[:, column], "forecast": future.iloc[:, column]}
        _draw(panel, parts, level)
        if named:
            panel.set_ylabel(literal(str(future.columns[column])[:30]))
    panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)
    if not isinstance(as_times(future.index), pd.DatetimeIndex):
        panels[-1].set_xlabel(literal(future.index.name or "step"))
    if future.shape[1] > len(panels):
        panels[0].figure.suptitle(f"the first {len(panels)} of {future.shape[1]} columns")
    return panels[0] if len(panels) == 1 else panels


@documented_like(forecast)
def series_grid(
    history: Any,
    forecast: Any = None,
    lower: Any = None,
    upper: Any = None,
    *,
    actual: Any = None,
    level: float | None = None,
    series: Sequence[Any] | None = None,
    n_history: int | None = None,
    id_col: Any = None,
    time_col: Any = None,
    target_col: Any = None,
    ax: Any = None,
) -> Any:
    """Draw many series side by side, each with its forecast if there is one.

    Parameters
    ----------
    history : long table, dict, list, DataFrame or None
        The series, in any form that a forecaster takes. Each column gets axes of its own.
    forecast : the same form, default=None
        Their forecasts.
    lower, upper : the same form, default=None
        A bound of their bands. Give both or neither.
    actual : the same form, default=None
        What then happened.
    series : sequence, default=None
        The ids to draw, or the places in a list. None is the first 12.
    n_history : int, default=None
        The rows of history to show. None is five horizons and at least 60, or all if there is no
        forecast.
    id_col : str or list of str, default=None
        The columns of a long table that tell series apart, as in `fit`.
    time_col : str, default=None
        Its column of times.
    target_col : str or list of str, default=None
        Its columns to draw.
    ax : array of matplotlib.axes.Axes, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    ax : ndarray of matplotlib.axes.Axes
        The axes drawn on.
    """
    if (lower is None) != (upper is None):
        raise ValueError("a band needs both lower and upper")
    if history is None and forecast is None:
        raise ValueError("there is nothing to draw; give history, forecast or both")
    given = {"forecast": forecast, "history": history, "lower": lower, "upper": upper}
    named, parts = Named(id_col, time_col, target_col), {}
    for role, data in (given | {"actual": actual}).items():
        if data is not None:
            parts[role] = SeriesById(data, role, named)
    leader = next(iter(parts.values()))
    keys = choose_series(leader.ids, series)
    frames = {key: {role: own[key] for role, own in parts.items()} for key in keys}
    width = next(iter(frames[keys[0]].values())).shape[1]
    cells = [(key, column) for key in keys for column in range(width)]
    cells = cells[:_MOST_IN_GRID] if series is None else cells
    panels = _grid(ax, len(cells))
    for panel, (key, column) in zip(panels, cells, strict=True):
        if any(frame.shape[1] != width for frame in frames[key].values()):
            raise ValueError("the tables differ in their columns; name some as target_col")
        own = {role: frame.iloc[:, column] for role, frame in frames[key].items()}
        name = next(iter(own.values())).name
        past: Any = own.pop("history", None)
        if past is not None and not parts["history"].timed:
            own = {role: s.set_axis(len(past) + np.arange(len(s))) for role, s in own.items()}
        shown = max(5 * len(own["forecast"]), 60) if "forecast" in own else len(past)
        shown = shown if n_history is None else check_int("n_history", n_history)
        if past is not None:
            own["history"] = past.iloc[max(len(past) - shown, 0) :]
        _draw(panel, own, level)
        _entitle(panel, [key, name if width > 1 or key is None else None])
    _caption(panels, len(leader.ids) * width, ax is None)
    return panels


@documented_like(series_grid)
def backtest_forecasts(
    result: Backtest,
    *,
    series: Sequence[Any] | None = None,
    n_history: int | None = None,
    ax: Any = None,
) -> Any:
    """Draw a backtest's forecasts against what happened.

    Where forecasts overlap, only those a whole horizon apart are drawn, and at most the last 12.

    Parameters
    ----------
    result : Backtest
        What `echolift.backtest` returned.
    series : sequence, default=None
        The names to draw, from `result.by_series`. None is the first 12.
    n_history : int, default=None
        The rows to show before the first forecast. None is two horizons, and at least 30.
    ax : array of matplotlib.axes.Axes, default=None
        The axes to draw on, one per series and column. None makes a new figure.
    """
    require_type("result", result, Backtest, "come from echolift.backtest")
    names, horizon = result.by_column.index, result.horizon
    shown = max(2 * horizon, 30) if n_history is None else check_int("n_history", n_history)
    keys = choose_series(result.by_series.index, series)
    cells: list[tuple[Any, int]]
    if lone := result.by_series is result.by_column:
        cells = [(None, list(names).index(key)) for key in keys]
    else:
        cells = [(key, column) for key in keys for column in range(len(names))]
    cells = cells[:_MOST_IN_GRID] if series is None else cells
    panels = _grid(ax, len(cells))
    tables = {key: result.to_frame(key) for key in dict(cells)}
    for panel, (key, column) in zip(panels, cells, strict=True):
        truth, table = result.observed(key).iloc[:, column], tables[key].iloc[column :: len(names)]
        origins = truth.index.get_indexer(pd.Index(table["time"].iloc[::horizon]))
        stride = origins[1] - origins[0] if len(origins) > 1 else horizon
        drawn = np.arange(len(origins))[:: -math.ceil(horizon / stride)][:_MOST_IN_GRID][::-1]
        truth = truth.iloc[max(origins[drawn[0]] - shown, 0) : origins[-1] + horizon]
        panel.plot(as_times(truth.index), truth, color="0.25", linewidth=1, label="actual")
        for k in drawn:
            window = table.iloc[k * horizon : (k + 1) * horizon].set_index("time")
            roles = [role for role in ("forecast", "lower", "upper") if role in window]
            _draw(panel, {role: window[role] for role in roles}, result.level)
            panel.axvline(as_times(window.index)[0], color="0.6", linewidth=0.6, linestyle=":")
        label = [key, names[column] if lone or len(names) > 1 else None]
        score = result.by_series.mase.iloc[column] if lone else result.by_series.mase[key]
        known = np.isfinite(score) and (lone or len(names) == 1)
        _entitle(panel, label, f" (MASE {score:.2f})" if known else "")
    _caption(panels, len(names) * (1 if lone else len(result.by_series)), ax is None)
    return panels


@documented_like(ON_AXES)
def backtest(result: Backtest, *, metric: str = "rmse", ax: Any = None) -> Any:
    """Draw a backtest's error at each step ahead, beside the naive baselines'.

    Parameters
    ----------
    result : Backtest
        What `echolift.backtest` returned.
    metric : {"rmse", "mse", "mae", "mase"}, default="rmse"
        The error to draw. MASE weighs many series alike, whatever their sizes.
    """
    require_type("result", result, Backtest, "come from echolift.backtest")
    check_choice("metric", metric, ["rmse", "mse", "mae", "mase"])
    ax = axes(ax)
    curves = {"": ("model", "C0", "-"), "naive_": ("last value", "0.4", "--")}
    if result.season > 1:
        curves["seasonal_"] = (f"last season ({result.season} rows)", "C1", ":")
    for prefix, (label, color, style) in curves.items():
        power = 0.5 if metric == "rmse" else 1
        errors = result.by_horizon[prefix + metric.removeprefix("r")] ** power
        marker = "o" if result.horizon <= 12 else None
        ax.plot(errors.index, errors, style, color=color, marker=marker, label=label)
    ax.set(xlabel="steps ahead", ylabel=metric.upper(), title=f"{len(result.origins):,} forecasts")
    ax.set_ylim(bottom=0)
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    ax.grid(alpha=0.25)
    ax.legend()
    return ax


def _draw(panel: Any, parts: dict[str, Any], level: float | None) -> None:
    """Draw those of a history, actual values, a forecast and its bounds that are among `parts`."""
    styles = {"history": ("0.25", 1), "actual": ("C1", 1), "forecast": ("C0", 1.5)}
    for role, (color, width) in styles.items():
        if role in parts and len(values := parts[role]):
            times, marker = as_times(values.index), "o" if len(values) == 1 else None
            panel.plot(times, values, color=color, linewidth=width, marker=marker, label=role)
            finish_axes(panel, times)
    if "lower" in parts:
        band = as_times(parts["lower"].index), parts["lower"].to_numpy(), parts["upper"].to_numpy()
        label = "interval" if level is None else f"{100 * level:g}% interval"
        draw, width = (panel.vlines, 6) if len(band[0]) == 1 else (panel.fill_between, 0)
        draw(*band, color="C0", alpha=0.25, linewidth=width, label=label)


def finish_axes(panel: Any, times: Any) -> None:
    if isinstance(times, pd.DatetimeIndex):
        dates = import_extra("matplotlib.dates", "plot")
        locator = dates.AutoDateLocator(tz=times.tz, minticks=3, maxticks=8)
        panel.xaxis.set_major_locator(locator)
        panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=times.tz))
    panel.grid(alpha=0.25)


def choose_series(ids: Any, series: Sequence[Any] | None) -> list[Any]:
    if series is None:
        return list(ids[:_MOST_IN_GRID])
    keys = list(series) if pd.api.types.is_list_like(series) else [series]
    if not keys or not set(ids).issuperset(keys):
        raise ValueError(f"series must be among the names {list_some(list(ids))}; got {series!r}")
    return keys


def _grid(ax: Any, count: int) -> Any:
    """Return axes that share nothing, since series may differ in their times."""
    if ax is not None or count == 1:
        return _panels(ax, count)
    wide = 1 + (count > 3) + (count > 8)
    tall = math.ceil(count / wide)
    panels = subplots(tall, wide, (4 + 4 * wide, 0.6 + 2.1 * tall))
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def _entitle(panel: Any, names: list[Any], note: str = "") -> None:
    text = ", ".join(" ".join(str(name).split())[:40] for name in names if name is not None)
    panel.set_title(literal(text) + note, loc="left", fontsize="medium")


def _caption(panels: Any, total: int, own_figure: bool) -> None:
    """Add one legend, and say if some series were left out."""
    handles, labels = panels[0].get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    if not own_figure:
        panels[0].legend(entries.values(), entries)
        return
    title = f"{len(panels)} of {total:,} series" if total > len(panels) else None
    place = {"loc": "outside upper center", "ncols": 4, "frameon": False, "title": title}
    panels[0].figure.legend(entries.values(), entries, **place)


def _panels(ax: Any, count: int) -> Any:
    if ax is None and count > 1:
        wide = 1 + (count > 6)
        tall = -(-count // wide)
        ax = subplots(tall, wide, (4 + 5 * wide, 0.6 + 1.6 * tall), sharex=True)
        if len(ax) > count:
            ax[-1].remove()
            ax[-3].tick_params(labelbottom=True)
        return ax[:count]
    panels = np.ravel(axes(ax, (9, 4)))
    if len(panels) < count:
        raise ValueError(f"{count} columns need {count} axes, but ax has {len(panels)}")
    return panels[:count]


def as_times(index: Any) -> Any:
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    return index.total_seconds() if isinstance(index, pd.TimedeltaIndex) else index
