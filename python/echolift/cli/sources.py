"""The series that a command works on."""

import argparse
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..models.forecasting import ESNForecaster
from ..persistence import load
from ..tables import SeriesFile, Step, find_step, read_series, regularize
from ..tables.assembly import match_columns


@dataclass(frozen=True)
class Source:
    name: str
    table: SeriesFile  # as it was read
    step: Step
    y: pd.DataFrame  # evenly spaced
    exog: pd.DataFrame | None  # may go on after `y`


def load_model(path: str) -> ESNForecaster:
    model = load(path)
    if not isinstance(model, ESNForecaster) or not model.__sklearn_is_fitted__():
        raise ValueError(f"{path} holds no fitted ESNForecaster, but a {type(model).__name__}")
    return model


def read_source(options: argparse.Namespace, model: ESNForecaster | None) -> Source:
    if options.file == "-" and sys.stdin is None:
        raise ValueError("standard input is closed")
    targets, inputs = options.target, options.exog
    if model is not None:
        labels = model.labels_[0]
        targets = targets or _names(labels.names)
        inputs = inputs or _names(labels.exog_names)
    table = read_series(
        options.file,
        time=options.time,
        columns=[*targets, *inputs] if targets else None,
        sep=options.sep,
        decimal=options.decimal,
        na_values=options.na_values,
        date_order=options.date_order,
        encoding=options.encoding,
    )
    name = "standard input" if options.file == "-" else options.file
    try:
        return _arrange(name, table, targets, inputs)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def demo_source() -> Source:
    """Twelve weeks of demand with two daily peaks, quiet weekends, slow growth and noise."""
    times = pd.date_range("2024-01-01", periods=12 * 168, freq="h", name="time")
    hours, rng = np.asarray(times.hour), np.random.default_rng(0)
    peaks = np.exp(-(((hours - 8) / 2.5) ** 2)) + 1.4 * np.exp(-(((hours - 18) / 3) ** 2))
    weather = np.convolve(rng.normal(size=len(times)), 0.97 ** np.arange(100))[: len(times)]
    demand = 50 + np.linspace(0, 10, len(times)) + np.where(times.day_of_week < 5, 25, 12) * peaks
    demand += 0.3 * weather + rng.normal(size=len(times))
    frame = pd.DataFrame({"demand": demand.round(1)}, times)
    return _arrange("made-up demand", SeriesFile(frame, ("time",), (), "minute"), [], [])


def _names(labels: "pd.Index[str] | None") -> list[str]:
    """Return the names that a model has for its columns, if they can be those of a file."""
    names = [] if labels is None else list(labels)
    return names if all(isinstance(name, str) for name in names) else []


def _arrange(name: str, table: SeriesFile, targets: list[str], inputs: list[str]) -> Source:
    columns = list(table.frame.columns)
    inputs = match_columns(inputs, columns, "--exog")
    targets = match_columns(targets, columns, "--target") or [c for c in columns if c not in inputs]
    if both := [column for column in targets if column in inputs]:
        raise ValueError(f"column {both[0]!r} is in both --target and --exog")
    if not targets:
        raise ValueError("--exog leaves no column to forecast")
    if len(table.frame) < 2:
        return Source(
            name, table, Step("number"), table.frame[targets].reset_index(drop=True), None
        )
    try:
        step = find_step(table.frame.index)
        frame = regularize(table.frame, step)
    except ValueError as error:
        raise ValueError(f"{error} (--time none ignores the times)") from None
    y = frame[targets]
    if not inputs:
        return Source(name, table, step, y, None)
    last = np.flatnonzero(y.notna().any(axis=1))[-1]
    return Source(name, table, step, y.iloc[: last + 1], frame[inputs])
