"""Runs a backtest."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...._utils.params import check_bool, check_int, check_real
from ...._utils.runtime import require_memory
from ...._utils.typing import Array
from ..base import Forecaster, TooShortError
from ..intervals import Forecasts
from ..panel import Panel
from ..panel.checks import require_inputs, require_values
from ..panel.coding import list_some
from ..panel.reading import read_rows
from ..panel.roles import Named
from ..panel.sheets import as_ids
from .baselines import best_season
from .fingerprints import has_learnt
from .results import Backtest
from .windows import Schedule, start_rows


def backtest(
    forecaster: Forecaster,
    y: Any,
    *,
    horizon: int,
    start: Any = None,
    stride: int | None = None,
    n_windows: int | None = None,
    exog: Any = None,
    past: Any = None,
    level: float | None = None,
    quantiles: float | Sequence[float] | None = None,
    refit: bool | str | None = None,
    season: int | None = None,
    id_col: Any = None,
    time_col: Any = None,
    target_col: Any = None,
) -> Backtest:
    """Forecast `horizon` rows from each of several origins, and score the forecasts.

    Each forecast sees only the rows before it. `forecaster` itself is never changed. Among many
    series, those with no room for a forecast are left out, with a warning.

    Parameters
    ----------
    forecaster : AutoForecaster or ESNForecaster
        The model, fitted or not.
    y : one series or many
        Anything that the forecaster's `fit` takes.
    horizon : int
        The number of rows in each forecast.
    start : int, float, time or None, default=None
        The first row to forecast: its position (negative from the end), the share of the rows
        before it, or its label. With `n_windows`, no window begins before it.
    stride : int or None, default=None
        The rows from one origin to the next. None is `horizon` with `n_windows`, and otherwise 1.
    n_windows : int or None, default=None
        Make this many forecasts of each series, of which the last ends on its last row.
    exog : any form that `fit` takes, default=None
        Inputs known ahead, for every row of `y`.
    past : any form that `fit` takes, default=None
        Inputs that each forecast sees only up to its origin.
    level : float or None, default=None
        Also make intervals that should hold this share of the values.
    quantiles : float, sequence of float or None, default=None
        Also forecast these quantiles.
    refit : bool, "each" or None, default=None
        True fits one copy of `forecaster` on the rows before the first origin, and "each" fits a
        new one before every origin. False uses it as it is. None is True, unless it is fitted
        already and has not learnt the rows to be forecast.
    season : int or None, default=None
        The period of the seasonal baseline, and of the changes that scale MASE and RMSSE. None
        takes the best of the forecaster's `season`, or else of the calendar's and the data's.
    id_col, time_col, target_col : str, list of str or None, default=None
        The columns of a long table, as in `fit`.

    Returns
    -------
    result : Backtest
        The forecasts and their scores.

    Examples
    --------
    >>> import numpy as np
    >>> from echolift import AutoForecaster, backtest
    >>> y = 10 + np.sin(np.arange(200) / 3) + np.arange(200) / 50
    >>> result = backtest(AutoForecaster(random_state=0), y, horizon=5, n_windows=3)
    >>> list(result.origins), result.mase < result.naive_mase
    ([185, 190, 195], True)
    """
    if not isinstance(forecaster, Forecaster):
        raise ValueError(
            f"forecaster must be an AutoForecaster or an ESNForecaster; got {forecaster=}"
        )
    horizon = check_int("horizon", horizon, at_least=1)
    if n_windows is not None:
        n_windows = check_int("n_windows", n_windows, at_least=1)
    elif start is None:
        raise ValueError("give start, the first row to forecast, or n_windows, such as n_windows=3")
    if stride is None:
        stride = horizon if n_windows else 1
    stride = check_int("stride", stride, at_least=1)
    if level is not None:
        level = check_real("level", level, above=0, below=1)
    levels = () if quantiles is None else np.atleast_1d(np.asarray(quantiles, object)).tolist()
    levels = tuple(dict.fromkeys(check_real("quantiles", q, above=0, below=1) for q in levels))
    if isinstance(refit, str) and refit != "each":
        raise ValueError(f"refit must be True, False, 'each' or None; got {refit=}")
    refit = refit if refit is None or refit == "each" else check_bool("refit", refit)
    periods = _periods(forecaster.season if season is None else season)

    fitted = forecaster.__sklearn_is_fitted__()
    like = forecaster.rows_.base if fitted and not refit else None
    panel, given = read_rows(y, exog, past, Named(id_col, time_col, target_col), like)
    given = None if given is None or panel.form.table is not None else np.sort(given)
    ids, windows = _ids(panel, y), _windows(panel, given, horizon, start, stride, n_windows)
    if ids is not None and not windows.counts.all():
        kept = np.flatnonzero(windows.counts)
        _warn_of_untested(ids[windows.counts == 0])
        panel, ids, windows = panel.pick(kept), ids[kept], windows[kept]
    shape = int(windows.counts.sum()), horizon, panel.values.shape[1]
    n_arrays = 1 + 2 * bool(level) + len(levels)
    require_memory(
        8 * shape[0] * horizon * shape[2] * (n_arrays + 7),
        f"scoring {shape[0]:,} forecasts of {horizon:,} steps",
        "raise stride or start",
    )
    arrays = np.empty((n_arrays, *shape))
    history, (series, rows) = panel.cut(windows.firsts), windows.origins()
    when = f"before {start=}" if n_windows is None else f"before the last {n_windows} window(s)"
    if ids is None:
        require_values(history, "y", f" {when}")
        require_inputs(history, "exog", "y", when=f" {when}")
    if refit is None:
        refit = not fitted or has_learnt(forecaster.rows_, panel, windows.firsts)

    def fit(training: Panel) -> Forecaster:
        try:
            return clone(forecaster)._fit(training, horizon)
        except TooShortError as error:
            raise TooShortError(f"{when}, {error}") from None

    if refit == "each":
        # A series that has room for fewer of the last windows lacks the early ones.
        skipped = windows.counts.max() - windows.counts if n_windows else 0 * windows.counts
        turns = (rows - windows.firsts[series]) // windows.stride + skipped[series]
        for turn in range(turns.max() + 1):
            now = turns == turn
            model = fit(panel.pick(series[now], rows[now]))
            tested = panel.pick(series[now], rows[now] + horizon)
            forecasts = model._backtest(tested, np.arange(now.sum()), rows[now], horizon, own=True)
            arrays[:, now] = _arrays(forecasts, level, levels)
    else:
        model = fit(history) if refit else forecaster
        forecasts = model._backtest(panel, series, rows, horizon, own=bool(refit))
        arrays[:] = _arrays(forecasts, level, levels)
    season, origins = best_season(history, horizon, periods), (series, rows)
    return Backtest(model, panel, origins, list(arrays), season, level, quantiles=levels, ids=ids)


def _ids(panel: Panel, y: Any) -> pd.Index[Any] | None:
    """Return the names of many series: their ids, their own names in a list, or their places."""
    if not panel.form.many:
        return None
    if panel.keys is None:
        names = as_ids(getattr(series, "name", None) for series in ([None] if y is panel else y))
        named = names.is_unique and not names.hasnans
        return (names.infer_objects() if named else pd.RangeIndex(len(panel))).rename("series")
    columns = panel.form.table.id_cols if panel.form.table else []
    if len(columns) > 1:
        return pd.MultiIndex.from_tuples(panel.keys.tolist(), names=columns)
    return panel.keys.infer_objects().rename(columns[0] if columns else "series")


def _periods(season: Any) -> list[int] | None:
    if season is None or (isinstance(season, str) and season == "auto"):
        return None
    return [check_int("season", n, at_least=1) for n in np.asarray(season, object).ravel()]


def _windows(
    panel: Panel, given: Array | None, horizon: int, start: Any, stride: int, n_windows: int | None
) -> Schedule:
    """Return the origins that have a value before them, or refuse if no series has one."""
    lengths, starts = panel.lengths, panel.offsets[:-1]
    earliest = np.ones_like(lengths) if start is None else start_rows(start, panel, given)
    if earliest.max() < 1:
        raise ValueError(f"{start=} leaves no rows to forecast from")
    windows = Schedule.between(earliest, lengths - horizon, min(stride, lengths.max()), n_windows)
    if not windows.counts.any() and start is not None:
        advice = ""
        if isinstance(start, numbers.Integral) and len(panel) == 1:
            n_rows = lengths[0] if given is None else len(given)
            advice = f"; a whole number is a position among the {n_rows:,} rows"
        raise ValueError(
            f"{start=} leaves {(lengths - earliest).max()} rows to forecast, but {horizon=} "
            f"needs at least {horizon}{advice}"
        )
    if n_windows and windows.counts.max() < n_windows and start is None:
        raise TooShortError(
            f"{n_windows=} with {horizon=} and {stride=} needs more than "
            f"{horizon + stride * (n_windows - 1):,} rows, but y has {lengths.max():,}"
        )
    if len(panel) > 1:
        known = np.append(np.flatnonzero(~np.isnan(panel.values).all(axis=1)), len(panel.values))
        windows = windows.after(known[known.searchsorted(starts)] - starts)
        if not windows.counts.any():
            raise ValueError("no series has values before the rows to forecast")
    return windows


def _warn_of_untested(ids: pd.Index[Any]) -> None:
    names = list_some(ids.tolist())
    warnings.warn(
        f"series {names} left out of the backtest, for lack of rows before or after the origins",
        stacklevel=3,
    )


def _arrays(forecasts: Forecasts, level: float | None, levels: tuple[float, ...]) -> list[Array]:
    bounds = forecasts.bounds(level) if level else ()
    return [forecasts.point, *bounds, *map(forecasts.quantile, levels)]
