"""The rows on which the commands test a model."""

import argparse
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .._engine.folds import thinned
from ..models.forecasting.backtest import Backtest, backtest
from ..models.forecasting.base import Forecaster
from ..models.forecasting.esn.options import LEAST_ROWS
from ..models.forecasting.panel.encoding import names_of
from .sources import LoadedFile

_HELD_SHARE = 0.2
# A forecast's check uses only the end of a large wide file, and a few series of a long one.
_CHECK_VALUES, _CHECK_LONG_VALUES, _CHECK_SERIES = 200_000, 15_000, 20
# Without --stride, origins are spread so that there are about this many forecast values.
_CHECK_FORECASTS, _BACKTEST_FORECASTS = 1_000_000, 10_000_000


def full_backtest(model: Forecaster, source: LoadedFile, options: argparse.Namespace) -> Backtest:
    """Backtest on the origins that the flags ask for, or else on the last fifth of the rows."""
    start, n_windows, horizon = options.start, options.windows, options.horizon
    if start is None and n_windows is None:
        if source.keys or options.refit:
            most = 5 if options.refit else _BACKTEST_FORECASTS // (horizon * len(source.lengths))
            n_windows = _usual_windows(source, horizon, options.stride or horizon, most)
        else:
            source, start = _last_rows(source, options, warn=True)
    stride = options.stride
    if stride is None:
        spread = _stride(len(source.rows) * _HELD_SHARE, source, horizon, _BACKTEST_FORECASTS)
        stride = horizon if n_windows or options.refit else spread
    refit: bool | str | None = "each" if options.refit else None
    if options.model and not refit and {*names_of(model.rows_.codings, "exog")} & {*source.past}:
        refit = True
    origins = {"start": start, "n_windows": n_windows, "stride": stride}
    return _run(model, source, options, refit=refit, **origins)


def quick_backtest(model: Forecaster, source: LoadedFile, options: argparse.Namespace) -> Backtest:
    """Backtest the model's settings on a part of the data that is cheap to fit again."""
    horizon, origins = options.horizon, dict[str, Any]()
    if source.keys:
        lengths = source.lengths
        count = _CHECK_LONG_VALUES / (lengths.mean() * len(source.targets))
        source = source.only(thinned(len(lengths), max(int(count), _CHECK_SERIES)))
        origins["n_windows"] = _usual_windows(source, horizon, horizon, 20)
    else:
        if not options.model:
            n_rows = max(_CHECK_VALUES // len(source.targets), 5000, 10 * horizon)
            source = replace(source, rows=source.rows.iloc[-n_rows:])
        held = len(source.rows) - _usual_start(len(source.rows), horizon)
        source, origins["start"] = _last_rows(source, options, warn=False)
        origins["stride"] = _stride(held, source, horizon, _CHECK_FORECASTS)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The first fit has said it all.
        return _run(model, source, options, refit=None if options.model else True, **origins)


def _run(
    model: Forecaster, source: LoadedFile, options: argparse.Namespace, **more: Any
) -> Backtest:
    given = source.for_fitting()
    return backtest(model, horizon=options.horizon, level=options.level, **given, **more)


def _usual_start(n_rows: int, horizon: int) -> int:
    start = n_rows - max(round(_HELD_SHARE * n_rows), horizon)
    if start < LEAST_ROWS:
        raise ValueError(
            f"the series is too short: {n_rows} rows, where --horizon {horizon} needs at least "
            f"{horizon + LEAST_ROWS}"
        )
    return start


def _usual_windows(source: LoadedFile, horizon: int, stride: int, most: int) -> int:
    n_rows = np.median(source.lengths)
    return max(min(int((_HELD_SHARE * n_rows - horizon) // stride) + 1, most), 1)


def _stride(n_origins: float, source: LoadedFile, horizon: int, most: int) -> int:
    stride = int(n_origins * horizon * len(source.targets) / most) + 1
    # A stride that shares no factor with the usual seasons meets all their phases.
    while np.gcd(stride, 2 * 3 * 5 * 7) > 1:
        stride += 1
    return stride


def _last_rows(
    source: LoadedFile, options: argparse.Namespace, *, warn: bool
) -> tuple[LoadedFile, float]:
    """Return the columns that have something to learn from, and the share of rows to learn."""
    start = _usual_start(len(source.rows), options.horizon)
    started = source.y.iloc[:start].notna().any()
    if started.any() and not started.all() and not options.model:
        source = replace(source, targets=list(started.index[started]))
        if warn:
            late = started.index[~started][0]
            warnings.warn(f"column {late!r} starts too late to be tested", stacklevel=1)
    return source, start / len(source.rows)
