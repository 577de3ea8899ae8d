"""Runs a backtest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ...._utils.columns import column_labels, is_numbered, pairs_rows
from ...._utils.params import check_bool, check_horizon, check_int, check_real
from ...._utils.runtime import require_memory, warn
from ...._utils.typing import Array
from ..base import Forecaster, as_levels
from ..finishing import ValueStats
from ..intervals import Forecasts
from ..model import TooShortError
from ..panel import Panel, RowLog
from ..panel.absent import filled
from ..panel.coding import list_some
from ..panel.encoding import names_of, warn_of_changes
from ..panel.reading import read_history, read_raw
from ..panel.roles import Named, first_part, names_in
from ..panel.sheets import as_ids, spelt
from ..seasons import check_periods
from .baselines import best_season
from .results import Backtest
from .windows import Windows


@pairs_rows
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

    Each forecast sees only the rows before it, and no model learns a date that it forecasts, from
    any series. `forecaster` itself is never changed. Among many series, those with no room for a
    forecast are not scored, with a warning.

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
        before it, or its label. With dates, these count the dates of all the series together. With
        `n_windows`, no window begins before it.
    stride : int or None, default=None
        The rows from one origin to the next. None is `horizon` with `n_windows`, and otherwise 1.
    n_windows : int or None, default=None
        Make this many forecasts, of which the last ends on the last date of any series, or without
        dates, on each one's last row.
    exog : any form that `fit` takes, default=None
        Inputs known ahead, for every row of `y`. A further column of `y` is one only if it is named
        here. The others are past inputs, unless this is [] or `past` lists columns too.
    past : any form that `fit` takes, default=None
        Inputs that each forecast sees only up to its origin.
    level : float or None, default=None
        Also make intervals that should hold this share of the values.
    quantiles : float, sequence of float or None, default=None
        Also forecast these quantiles.
    refit : bool, "each" or None, default=None
        True fits one copy of `forecaster` on the rows before the first origin, and "each" fits a
        new one before every origin. False uses it as it is, and is refused if it has learnt a date
        from the first origin on. None is True, unless dates show that False is safe.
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
    horizon = check_horizon(horizon)
    if n_windows is not None:
        n_windows = check_int("n_windows", n_windows, at_least=1)
    elif start is None:
        raise ValueError("give start, the first row to forecast, or n_windows, such as n_windows=3")
    if stride is None:
        stride = horizon if n_windows else 1
    stride = check_int("stride", stride, at_least=1)
    if level is not None:
        level = check_real("level", level, above=0, below=1)
    levels = tuple(dict.fromkeys(as_levels(() if quantiles is None else quantiles)))
    if isinstance(refit, str) and refit != "each":
        raise ValueError(f"refit must be True, False, 'each' or None; got {refit=}")
    refit = refit if refit is None or refit == "each" else check_bool("refit", refit)
    periods = check_periods(forecaster.season if season is None else season)

    named, zero = Named(id_col, time_col, target_col), forecaster._absent() == "zero"
    if refit is False:
        check_is_fitted(forecaster)
    log = forecaster.rows_ if forecaster.__sklearn_is_fitted__() and not refit else None
    if log is not None and (refit is False or log.raw.timeline):
        raw = read_history(y, exog, past, log, 0, "y", named)
        windows = Windows.of(panel := filled(raw, zero=log.zero), horizon, start, stride, n_windows)
        leak = _leak(log, raw, windows) or _unnamed_input(log, y, exog)
        if leak and refit is False:
            raise ValueError(f"refit=False would leak: {leak}, or leave out refit to fit a copy")
        refit = refit is None and (bool(leak) or raw.timeline != log.raw.timeline)
    if refit is not False:
        raw = read_raw(y, exog, past, named, zero=zero, like=log, cautious=True)
        windows = Windows.of(panel := filled(raw, zero=zero), horizon, start, stride, n_windows)
    shape = len(windows.rows), horizon, raw.values.shape[1]
    n_arrays = (3 if level else 1) + len(levels)
    require_memory(
        8 * shape[0] * horizon * shape[2] * (n_arrays + 7),
        f"scoring {shape[0]:,} forecasts of {horizon:,} steps",
        "raise stride or start",
    )
    when = f"before {start=}" if n_windows is None else f"before the last {n_windows} window(s)"
    arrays, before = np.empty((n_arrays, *shape)), windows.rows_before(panel)
    history = _training_series(panel, before, when)
    model, turns = forecaster, windows.turns if refit == "each" else 0 * windows.turns
    for turn in np.unique(turns):
        places, learnt = np.flatnonzero(turns == turn), np.empty(0, np.intp)
        now = windows.pick(places)
        if refit is not False:
            stops = now.rows_before(panel)
            learnt = _training_series(panel, stops, when)
            try:
                model = clone(forecaster)._fit(raw.pick(learnt, stops[learnt]), horizon)
            except TooShortError as error:
                raise TooShortError(f"{when}, {error}") from None
        if turn == turns.min() and raw.exog.size and "static" in (codings := model.rows_.codings):
            known, keys = replace(raw, past=raw.past + np.nan), raw.row_keys()
            warn_of_changes(known, keys, raw, keys.owners, codings)
        for rows, forecasts in _forecasts(model, raw, now, learnt, horizon):
            bounds = forecasts.bounds(level) if level else ()
            found = [forecasts.point, *bounds, *map(forecasts.quantile, levels)]
            arrays[:, places[rows[rows >= 0]]] = [own[rows >= 0] for own in found]

    season = best_season(panel.pick(history, before[history]), horizon, periods)
    ids, (tested, series) = _ids(panel, y), np.unique(windows.series, return_inverse=True)
    if ids is not None and len(tested) < len(panel):
        warn(
            f"series {list_some(ids.delete(tested).tolist())} left out of the backtest, for lack "
            "of rows before or after the origins"
        )
        panel, ids = panel.pick(tested), ids[tested]
    origins = series, windows.rows
    return Backtest(model, panel, origins, list(arrays), season, level, quantiles=levels, ids=ids)


def _leak(log: RowLog, raw: Panel, windows: Windows) -> str | None:
    """Tell whether a fitted model has learnt a date from the first origin on, in any series."""
    own, counts = log.raw, log.n_learnt()
    if not raw.timeline or raw.timeline != own.timeline:
        return None
    moments, starts = own.calendar.moments(own.lengths)
    lasts = (starts + counts - 1)[counts > 0]
    last = lasts[moments[lasts].argmax()]
    if moments[last] < windows.first_moment(raw):
        return None
    time = spelt(own.calendar.times(own.lengths)[0][last])
    return f"the model has learnt the rows up to {time}; give a later start"


def _unnamed_input(log: RowLog, y: Any, exog: Any) -> str | None:
    """Tell whether a fitted model would take a column for known ahead that `exog` does not name."""
    own, side = column_labels(first_part(y)) or [], first_part(exog)
    listed = names_in(exog, own)
    if listed is None and exog is not None:
        listed = column_labels(side) or [getattr(side, "name", None)]
    names = names_of(log.codings, "exog")
    if names and not listed and is_numbered(names):
        return "the model takes the further columns as known ahead; if so, name them in exog"
    if unnamed := [c for c in names if c in own and c not in (listed or [])]:
        return f"the model takes {list_some(unnamed)} as known ahead; if so, give exog={unnamed}"
    return None


def _training_series(panel: Panel, stops: Array, when: str) -> Array:
    """Return the series that have values among their first `stops` rows."""
    counts = ValueStats.before(panel, np.arange(len(panel)), stops).counts
    if not counts.any() or not (panel.form.many or counts.all()):
        raise ValueError(f"{panel.form.name_of(int(counts[0].argmin()))} has no values {when}")
    return np.flatnonzero(counts.any(axis=1))


def _forecasts(
    model: Forecaster, raw: Panel, windows: Windows, learnt: Array, horizon: int
) -> Iterator[tuple[Array, Forecasts]]:
    """Yield forecasts, each with the window that it is for, or -1 if it is only a stand-in.

    The model was fitted on the `learnt` series of `raw`. It takes them all together, so one that
    has ended gets a stand-in. Those that began later are new to it.
    """
    panel, (series, rows, _) = model.rows_.of_others(raw).joined, windows
    numbers, own = np.arange(len(rows)), np.isin(series, learnt)
    if own.any():
        known, owners = panel.pick(learnt), learnt.searchsorted(series[own])
        ended = np.setdiff1d(np.arange(len(learnt)), owners)
        origins = np.append(owners, ended), np.append(rows[own], model.rows_.n_fitted()[ended])
        known, order = known.appended(ended.repeat(horizon)), np.argsort(origins[0], kind="stable")
        forecasts = model._backtest(known, origins[0][order], origins[1][order], horizon, own=True)
        yield np.append(numbers[own], 0 * ended - 1)[order], forecasts
    if not own.all():
        # A model may refuse series that are all too short, so the longest comes along.
        chosen = ~own | (series == series[rows.argmax()])
        others, owners = np.unique(series[chosen], return_inverse=True)
        forecasts = model._backtest(panel.pick(others), owners, rows[chosen], horizon, own=False)
        yield np.where(own, -1, numbers)[chosen], forecasts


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
