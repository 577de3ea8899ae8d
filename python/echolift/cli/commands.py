"""What each command does."""

import argparse
import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd

from .. import plot
from .._utils.params import check_horizon
from .._utils.runtime import require_memory
from ..models.forecasting import AutoForecaster, ESNForecaster
from ..models.forecasting.base import Forecaster
from ..models.forecasting.esn.options import default_reservoir
from ..persistence import save
from ..tables import future_index, write_table
from . import report
from .arguments import NETWORK_SETTINGS
from .destinations import write_picture
from .flags import say
from .monitor import run_monitor
from .sources import LoadedFile, demo_source, load_model, read_source
from .trials import full_backtest, quick_backtest

_NO_ROWS = ("the table has no rows", "the file is empty")


def run_forecast(options: argparse.Namespace) -> None:
    horizon = check_horizon(options.horizon)
    model = None if options.model is None else load_model(options.model)
    source = None
    if options.command == "demo":
        source = demo_source()
    elif options.file is not None:
        source = read_source(options, model)
    elif model is not None and model.rows_.joined.exog.shape[1]:
        raise ValueError(f"{options.model} has exog, so it needs a FILE")
    elif model is not None and model.rows_.raw.form.among == "list":
        raise ValueError(f"{options.model} has many series without ids, so it needs a FILE")

    if source is None:
        width = len(model.rows_.raw) * model.n_features_in_ if model else 1
    else:
        width = len(source.targets) * len(source.lengths)
    require_memory(400 * horizon * width, f"--horizon {horizon}", "ask for fewer rows")
    given: dict[str, Any] = {}
    if source is not None:
        if not source.keys:  # A horizon that has no labels is refused before the fit.
            future_index(source.rows.index, horizon, source.step)
        given = source.for_forecasting(as_history=model is not None)
        model = model or _new_model(options).fit(**source.for_fitting())
    assert model is not None
    try:
        results = [model.forecast(horizon, **given)]
    except ValueError as error:
        if source is None or not source.exog or "exog" not in str(error):
            raise
        cause = f"{source.name} has none" if given["exog"] is None else error
        raise ValueError(
            f"--exog needs values for the {horizon} rows to forecast, but {cause}; "
            "add them as last rows with the targets left empty"
        ) from None
    if options.level:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # They are those of the forecast.
            results += model.forecast_interval(horizon, level=options.level, **given)
    frames = [_as_frame(result, model, source) for result in results]

    if not options.quiet:
        say(*report.describe_source(source), *report.describe_model(model))
        if source is not None and not options.no_check:
            say(*_check(model, source, options))
    if options.plot:
        write_picture(_picture(source, frames, options.level), options.plot)
    if options.save:
        save(model, options.save)
    resolution = source.table.resolution if source else None
    write_table(_side_by_side(*frames), options.output, resolution=resolution)


def run_backtest(options: argparse.Namespace) -> None:
    check_horizon(options.horizon)
    model = None if options.model is None else load_model(options.model)
    source = read_source(options, model)
    result = full_backtest(model or _new_model(options), source, options)
    if model is not None and result.forecaster is not model and not options.refit:
        warnings.warn(
            f"{options.model} may have learnt the rows to forecast, or needs inputs that --exog "
            "does not name, so a copy was fitted without them",
            stacklevel=1,
        )
    if not options.quiet:
        say(*report.describe_source(source), *report.describe_model(result.forecaster))
        say(*report.describe_backtest(result, source))
    if options.plot:
        draw: Any = plot.backtest if options.by == "horizon" else plot.backtest_forecasts
        write_picture(draw(result), options.plot)
    if options.save:
        save(result.forecaster, options.save)
    scores = result.by_series
    if len(source.ids) > 1:
        scores = scores.set_axis(pd.MultiIndex.from_tuples(list(scores.index)))
    names = [*source.table.frame.index.names[:-1], "column"]
    scores = scores.rename_axis(names[: scores.index.nlevels])
    write_table(result.by_horizon if options.by == "horizon" else scores, options.output)


def run_update(options: argparse.Namespace) -> None:
    model = load_model(options.model)
    try:
        source = read_source(options, model)
    except ValueError as error:
        if not str(error).endswith(_NO_ROWS):
            raise
        warnings.warn(str(error), stacklevel=1)
        source = None
    before = model.rows_.raw
    model.update(**(source.for_updating() if source else {"y": []}), learn=options.learn)
    report.warn_of_similar_ids(before, model.rows_.raw)
    save(model, options.model)
    if not options.quiet:
        say(*report.describe_source(source), report.describe_update(before, model.rows_.raw))


COMMANDS = {
    "forecast": run_forecast,
    "demo": run_forecast,
    "backtest": run_backtest,
    "update": run_update,
    "monitor": run_monitor,
}


def _new_model(options: argparse.Namespace) -> Forecaster:
    shared = {
        "horizon": options.horizon,
        "random_state": options.seed or 0,
        "verbose": not options.quiet and sys.stderr is not None and sys.stderr.isatty(),
    }
    if options.season:
        shared["season"] = options.season if len(options.season) > 1 else options.season[0]
    given = {"holidays": options.holidays, "absent": options.absent or (options.every and "zero")}
    shared |= {name: value for name, value in given.items() if value is not None}
    if options.allow_negative:
        shared["nonnegative"] = False
    settings = {n: value for n in NETWORK_SETTINGS if (value := getattr(options, n)) is not None}
    if not settings:
        return AutoForecaster().set_params(**shared)
    units = settings.pop("units", None)
    return ESNForecaster(units and default_reservoir(units), **shared, **settings)


def _check(model: Forecaster, source: LoadedFile, options: argparse.Namespace) -> list[str]:
    """The forecast stands even if its check fails."""
    try:
        return report.describe_backtest(quick_backtest(model, source, options), source)
    except ValueError as error:
        return [report.skipped_backtest(str(error))]


def _picture(source: LoadedFile | None, frames: list[pd.DataFrame], level: float | None) -> Any:
    if frames[0].index.nlevels == 1:
        return plot.forecast(source.y if source else None, *frames, level=level)
    history = source.y.set_index(list(source.keys)) if source else None
    return plot.series_grid(history, *frames, level=level)


def _as_frame(result: Any, model: Forecaster, source: LoadedFile | None) -> pd.DataFrame:
    """Return a forecast with its ids and times as the index, whatever the model was fitted on."""
    if isinstance(result, dict):
        parts = {key: _as_frame(part, model, None) for key, part in result.items()}
        return pd.concat(parts, names=["id"])
    table = model.rows_.raw.form.table
    if isinstance(result, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(result)
    else:
        if table is not None:
            frame = pd.DataFrame({name: result[name].to_numpy() for name in result.columns})
        else:
            frame = pd.DataFrame(np.asarray(result))
            frame = frame.rename(columns=lambda column: f"column{column + 1}")
        frame.index = pd.Index(model.rows_.raw.lengths[0] + np.arange(len(frame)))
    if source is not None and source.keys:
        return frame.set_index(list(source.keys)).rename_axis(source.table.frame.index.names)
    keys = [*table.id_cols, table.time_col] if table else []
    keys = [key for key in keys if key in frame.columns]
    return frame.set_index(keys) if keys else frame


def _side_by_side(forecast: pd.DataFrame, *bounds: pd.DataFrame) -> pd.DataFrame:
    """Put each column's bounds after the forecasts, under names that no column has."""
    columns = {str(name): values.to_numpy() for name, values in forecast.items()}
    for name in forecast.columns:
        for side, frame in zip(("lower", "upper"), bounds, strict=False):
            label = f"{name}_{side}"
            while label in columns or label in forecast.index.names:
                label += "_"
            columns[label] = frame[name].to_numpy()
    return pd.DataFrame(columns, forecast.index)
