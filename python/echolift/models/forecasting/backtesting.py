"""Forecasts from rolling origins, scored beside the naive baselines."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..._utils.columns import collect
from ..._utils.params import check_bool, check_int, check_real
from ..._utils.runtime import require_memory
from .base import Forecaster, TooShortError
from .baselines import best_season
from .results import Backtest
from .seasons import check_season
from .series import Series, is_many, read_panel, require_values


def backtest(
    forecaster: Forecaster,
    y: Any,
    *,
    horizon: int,
    start: Any,
    stride: int = 1,
    exog: Any = None,
    level: float | None = None,
    refit: bool | None = None,
) -> Backtest:
    """Forecast `horizon` rows from row `start` and from every `stride`-th row after it.

    Each forecast sees only the rows before it. `forecaster` itself is never changed.

    Parameters
    ----------
    y : a series, or a list of them
    start : int, float or time
        The first row to forecast: its position (negative from the end), the share of the rows
        before it, or its label.
    exog : inputs for every row of `y`
    level : float or None
        Also make intervals, and measure their coverage.
    refit : bool or None
        Whether to fit a copy of `forecaster` on the rows before `start`. None does so unless it is
        fitted already and has not learnt the rows to be forecast.
    """
    if not isinstance(forecaster, Forecaster):
        raise ValueError(f"forecaster must be an ESNForecaster; got forecaster={forecaster!r}")
    horizon = check_int("horizon", horizon, at_least=1)
    stride = check_int("stride", stride, at_least=1)
    if level is not None:
        level = check_real("level", level, above=0, below=1)
    fitted, many = forecaster.__sklearn_is_fitted__(), is_many(y)
    refit = refit if refit is None else check_bool("refit", refit)
    y = [collect(series) for series in y] if many else collect(y)
    panel = read_panel(y, exog, "y", forecaster.labels_ if fitted and not refit else None)
    starts = [
        _first_origin(start, given, series, horizon)
        for given, series in zip(y if many else [y], panel, strict=True)
    ]
    origins = [
        np.arange(first, len(series) - horizon + 1, stride)
        for first, series in zip(starts, panel, strict=True)
    ]
    count, n_columns = sum(map(len, origins)), panel[0].values.shape[1]
    require_memory(
        8 * count * horizon * n_columns * (4 if level else 2),
        f"keeping {count:,} forecasts of {horizon:,} steps",
        "raise stride or start",
    )

    past = [series[:first] for series, first in zip(panel, starts, strict=True)]
    if refit is None:
        refit = not fitted or forecaster.marks_.reach_past(panel, starts)
    require_values(past, "y", f" before start={start!r}")
    if refit:
        try:
            forecaster = clone(forecaster)._fit(past, many, horizon)
        except TooShortError as error:
            raise TooShortError(f"before start={start!r}, {error}") from None
    forecaster._require_fitted()
    forecasts = forecaster._backtest(panel, origins, horizon, own=refit)
    arrays = [forecasts.point, *(forecasts.bounds(level) if level else ())]
    season = best_season(past, horizon, check_season(forecaster.season))
    return Backtest(forecaster, panel, origins, arrays, season, level)


def _first_origin(start: Any, given: Any, series: Series, horizon: int) -> int:
    """Return the place of `start` among the evenly spaced rows."""
    index = series.labels.index
    if isinstance(start, numbers.Integral) and not isinstance(start, bool):
        first = int(start) + (len(given) if int(start) < 0 else 0)
        if len(given) < len(series) and 0 < first < len(given):  # Absent rows were put in.
            first = index.get_indexer(given.index.sort_values()[[first]], method="nearest")[0]
        elif first >= len(given):
            first = len(series)
    elif isinstance(start, float | np.floating | bool):
        first = round(check_real("start", start, above=0, below=1) * len(series))
    elif isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        try:
            first = int(index.slice_locs(start)[0])
        except (TypeError, ValueError, KeyError) as error:
            raise ValueError(f"start={start!r} is not a time like those of y: {error}") from None
    else:
        raise ValueError(f"y has no dates, so start must be a row or a share; got start={start!r}")
    if first < 1:
        raise ValueError(f"start={start!r} leaves no rows to forecast from")
    if first + horizon > len(series):
        counted = isinstance(start, numbers.Integral)
        raise ValueError(
            f"start={start!r} leaves {len(series) - first} rows to forecast, but horizon={horizon} "
            f"needs at least {horizon}"
            + f"; a whole number is a position among the {len(given):,} rows"
            * counted
        )
    return int(first)
