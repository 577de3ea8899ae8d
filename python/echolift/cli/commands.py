"""What each command does."""

import argparse
import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd

from .. import plot
from .._utils.runtime import require_memory
from ..models.forecasting import Backtest, ESNForecaster, backtest
from ..models.forecasting.esn.options import LEAST_ROWS, default_reservoir
from ..persistence import save
from ..tables import future_index, write_table
from .arguments import SETTINGS
from .destinations import write_picture
from .report import describe_backtest, describe_model, describe_source, say, skipped_backtest
from .sources import Source, demo_source, load_model, read_source

_HELD_SHARE = 0.2
# A forecast's check uses only the end of a large file.
_CHECK_VALUES = 200_000
# Without --stride, origins are spread so that there are about this many forecast values.
_CHECK_FORECASTS, _BACKTEST_FORECASTS = 1_000_000, 10_000_000


def run_forecast(options: argparse.Namespace) -> None:
    horizon = options.horizon
    model = None if options.model is None else load_model(options.model)
    source = None
    if options.command == "demo":
        source = demo_source()
    elif options.file is not None:
        source = read_source(options, model)
    elif model is not None and (model.n_exog_ or model.many_):
        raise ValueError(f"{options.model} has exog or many series, so it needs a FILE")

    width = source.y.shape[1] if source else model.n_features_in_ if model else 1
    require_memory(400 * horizon * width, f"--horizon {horizon}", "ask for fewer rows")
    given: dict[str, Any] = {}
    if source is not None:
        _require_future(source, horizon)
        given["exog"] = source.exog
    if model is None:
        assert source is not None
        model = _new_model(options).fit(source.y, source.exog)
    elif source is not None:
        given["history"] = source.y
    results = [model.forecast(horizon, **given)]
    if options.level:
        results += model.forecast_interval(horizon, level=options.level, **given)
    frames = [_as_frame(result, model) for result in results]

    if not options.quiet:
        say(*(describe_source(source) if source else []), describe_model(model))
        if source is not None and not options.no_check:
            say(*_check(model, source, options))
    if options.plot:
        history = source.y if source else None
        write_picture(plot.forecast(history, *frames, level=options.level), options.plot)
    if options.save:
        save(model, options.save)
    resolution = source.table.resolution if source else None
    write_table(_side_by_side(*frames), options.output, resolution=resolution)


def run_backtest(options: argparse.Namespace) -> None:
    model = None if options.model is None else load_model(options.model)
    source = read_source(options, model)
    y, start = source.y, options.start
    if start is None:
        start = _default_start(len(y), options.horizon)
        if start < LEAST_ROWS:
            raise ValueError(f"the series is too short: {_too_short(len(y), options.horizon)}")
        if model is None:
            y = _started_by(y, start, warn=True)
    elif isinstance(start, int) and len(y) > len(source.table.frame) > abs(start):
        start = int(y.index.searchsorted(source.table.frame.index[start]))
    stride = options.stride or _stride(len(y) * _HELD_SHARE, y, options, _BACKTEST_FORECASTS)
    result = backtest(
        model or _new_model(options),
        y,
        horizon=options.horizon,
        start=start,
        stride=stride,
        exog=source.exog,
        level=options.level,
    )
    if model is not None and result.forecaster is not model:
        warnings.warn(
            f"{options.model} has learnt the rows to forecast, so a copy was fitted without them",
            stacklevel=1,
        )
    if not options.quiet:
        say(*describe_source(source), describe_model(result.forecaster), *describe_backtest(result))
    if options.plot:
        write_picture(plot.backtest(result), options.plot)
    if options.save:
        save(result.forecaster, options.save)
    write_table(result.by_horizon, options.output)


COMMANDS = {"forecast": run_forecast, "demo": run_forecast, "backtest": run_backtest}


def _new_model(options: argparse.Namespace) -> ESNForecaster:
    settings = {name: value for name in SETTINGS if (value := getattr(options, name)) is not None}
    return ESNForecaster(
        options.units and default_reservoir(options.units),
        horizon=options.horizon,
        random_state=options.seed or 0,
        verbose=not options.quiet and sys.stderr is not None and sys.stderr.isatty(),
        **settings,
    )


def _require_future(source: Source, horizon: int) -> None:
    """Refuse a horizon that cannot be forecast before spending time on the fit."""
    future_index(source.y.index, horizon, source.step)
    if source.exog is not None:
        ready = source.exog.iloc[len(source.y) :].notna().all(axis=1).cummin().sum()
        if ready < horizon:
            raise ValueError(
                f"--exog needs values for the {horizon} rows to forecast, but {source.name} has "
                f"{ready}; add them as last rows with the targets left empty"
            )


def _default_start(n_rows: int, horizon: int) -> int:
    return n_rows - max(round(_HELD_SHARE * n_rows), horizon)


def _too_short(n_rows: int, horizon: int) -> str:
    return f"{n_rows} rows, where --horizon {horizon} needs at least {horizon + LEAST_ROWS}"


def _stride(n_origins: float, y: pd.DataFrame, options: argparse.Namespace, most: int) -> int:
    stride = int(n_origins * options.horizon * y.shape[1] / most) + 1
    # A stride that shares no factor with the usual seasons meets all their phases.
    while np.gcd(stride, 2 * 3 * 5 * 7) > 1:
        stride += 1
    return stride


def _started_by(y: pd.DataFrame, start: int, *, warn: bool) -> pd.DataFrame:
    """Leave out the columns that have nothing to learn from before `start`."""
    started = y.iloc[:start].notna().any()
    if warn and started.any() and not started.all():
        late = y.columns[~started][0]
        warnings.warn(f"column {late!r} starts too late to be tested", stacklevel=1)
    return y.loc[:, started] if started.any() else y


def _check(model: ESNForecaster, source: Source, options: argparse.Namespace) -> list[str]:
    """Backtest the same settings on the last rows. The forecast stands even if that fails."""
    y = source.y.iloc[-max(_CHECK_VALUES // source.y.shape[1], 5000, 10 * options.horizon) :]
    y = source.y if options.model else y
    start = _default_start(len(y), options.horizon)
    if start < LEAST_ROWS:
        return [skipped_backtest(_too_short(len(y), options.horizon))]
    y = y if options.model else _started_by(y, start, warn=False)
    try:
        result: Backtest = backtest(
            model,
            y,
            horizon=options.horizon,
            start=start,
            stride=_stride(len(y) - start, y, options, _CHECK_FORECASTS),
            exog=source.exog,
            level=options.level,
            refit=None if options.model else True,
        )
    except ValueError as error:
        return [skipped_backtest(str(error))]
    return describe_backtest(result)


def _as_frame(result: Any, model: ESNForecaster) -> pd.DataFrame:
    """Name the rows and columns of a model that was fitted in Python on something else."""
    if isinstance(result, pd.DataFrame | pd.Series):
        return pd.DataFrame(result)
    frame = pd.DataFrame(result, model.endings_[0].end + np.arange(len(result)))
    return frame.rename(columns=lambda column: f"column{column + 1}")


def _side_by_side(forecast: pd.DataFrame, *bounds: pd.DataFrame) -> pd.DataFrame:
    """Put each column's bounds after the forecasts, under names that no column has."""
    columns = {str(name): values for name, values in forecast.items()}
    for name in forecast.columns:
        for side, frame in zip(("lower", "upper"), bounds, strict=False):
            label = f"{name}_{side}"
            while label in columns or label == forecast.index.name:
                label += "_"
            columns[label] = frame[name]
    return pd.DataFrame(columns)
