"""The series that a command works on."""

import argparse
import numbers
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..models.forecasting.base import Forecaster
from ..models.forecasting.panel.roles import ID, TARGET, TIME
from ..persistence import load
from ..tables import SeriesFile, Step, find_step, read_series, regularize
from ..tables.files.records import match_columns
from .arguments import FORMAT_SETTINGS


@dataclass(frozen=True)
class LoadedFile:
    """A wide file, evenly spaced on an index of times, or a long one with its `keys` as columns."""

    name: str
    table: SeriesFile  # as it was read
    rows: pd.DataFrame  # the targets and the inputs, up to the last row before the future
    future: pd.DataFrame | None  # the later rows, if there are inputs known ahead
    targets: list[str]
    exog: list[str]
    past: list[str]
    step: Step | None = None
    keys: tuple[str, ...] = ()  # the ids and then the time
    absent: Any = ()  # the times of a wide file's `rows` that it has no line for

    @property
    def y(self) -> pd.DataFrame:
        return self.rows[[*self.keys, *self.targets]]

    @property
    def ids(self) -> list[str]:
        return list(self.keys[:-1])

    @cached_property
    def owners(self) -> np.ndarray:
        """The number of each row's series, in a long file."""
        return self.rows.groupby(self.ids, sort=False, observed=True).ngroup().to_numpy()

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of rows in each series."""
        return np.bincount(self.owners) if self.keys else np.array([len(self.rows)])

    def only(self, series: np.ndarray) -> "LoadedFile":
        return replace(self, rows=self.rows[np.isin(self.owners, series)])

    @property
    def given(self) -> pd.DataFrame:
        """The rows that the file has. What the others stand for is the model's to say."""
        return self.rows[~self.rows.index.isin(self.absent)] if len(self.absent) else self.rows

    def for_updating(self) -> dict[str, Any]:
        """Return the arguments that `update` takes."""
        if self.keys:  # Without times, the rows of a long file have only been counted.
            return {"y": self.rows if self.table.time else self.rows.drop(columns=self.keys[-1])}
        rows = self.given
        exog, past = (rows[names] if names else None for names in (self.exog, self.past))
        return {"y": rows[self.targets], "exog": exog, "past": past}

    def for_fitting(self) -> dict[str, Any]:
        """Return the arguments that `fit` and `backtest` take for the data."""
        if not self.keys:
            return self.for_updating()
        named = {"id_col": self.ids, "time_col": self.keys[-1]}
        named_inputs = {"exog": self.exog or None, "past": self.past or None}
        return {"y": self.rows, "target_col": self.targets, **named, **named_inputs}

    def for_forecasting(self, *, as_history: bool) -> dict[str, Any]:
        """Return the arguments that `forecast` takes, after `fit` or else on a saved model."""
        future = self.future
        if self.keys:
            exog = None if future is None or future.empty else future[[*self.keys, *self.exog]]
            return {"history": self.rows if as_history else None, "exog": exog}
        given = self.for_updating()
        exog = None if future is None else pd.concat([given["exog"], future[self.exog]])
        history = {"history": given["y"], "past": given["past"]} if as_history else {}
        return {"exog": exog} | history


def load_model(path: str) -> Forecaster:
    model = load(path)
    if not isinstance(model, Forecaster) or not model.__sklearn_is_fitted__():
        raise ValueError(f"{path} holds no fitted forecaster, but a {type(model).__name__}")
    return model


def read_source(options: argparse.Namespace, model: Forecaster | None) -> LoadedFile:
    if options.file == "-" and sys.stdin is None:
        raise ValueError("standard input is closed")
    targets, exog, past, key = options.target, options.exog, options.past, options.id
    keys: tuple[str, ...] | None = None
    updating = options.command == "update"
    if model is not None:
        fitted = model.rows_.head.form
        known = {role: _names(fitted.columns.get(role)) for role in ("exog", "past")}
        targets, past = targets or _names(fitted.names), past or known["past"]
        if options.command == "backtest":  # Only a flag says that an input is known ahead.
            past = [name for name in dict.fromkeys(past + known["exog"]) if name not in exog]
        else:
            exog = exog or known["exog"]
        # A history must have its ids and times under the names that the model knows.
        keys = ID, TIME
        if (form := fitted.table) is not None and _names(form.id_cols):
            keys = *form.id_cols, form.time_col or TIME
        # Unasked, a column in which no id comes twice would not be taken for the ids.
        if keys[0] != ID or (updating and len(model.rows_.head) > 1):
            key = key or keys[:-1]
    settings = {name: getattr(options, name) for name in (*FORMAT_SETTINGS, "encoding")}
    settings |= {"columns": targets or None, "inputs": [*exog, *past], "id": key}
    settings["absent"] = "missing" if getattr(options, "absent", None) == "missing" else "zero"
    table = read_series(options.file, drop_repeats=updating, **settings)
    if model is not None:  # The reader finds columns in any letter case, and the model does not.
        wanted = [*_names(fitted.names), *known["exog"], *known["past"]]
        spelling = {own.casefold(): own for own in wanted if own not in table.frame}
        others = [own for own in table.frame if own not in wanted]
        names = {own: spelling.get(str(own).casefold(), own) for own in others}
        table = replace(table, frame=table.frame.rename(columns=names))
    name = "standard input" if options.file == "-" else options.file
    try:
        roles = _roles(table, targets, exog, past)
        if options.every and (gaps := table.frame[roles[1]].isna().any()).any():
            raise ValueError(f"{gaps.idxmax()!r} is unknown in periods without rows; use --past")
        if table.id is None:
            return _wide_source(name, table, *roles, evenly=not updating)
        if updating and model is not None and model.rows_.head.keys is not None:
            table = _with_ids_like(table, model.rows_.head.keys[0])
        return _long_source(name, table, keys, *roles)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def demo_source() -> LoadedFile:
    """Twelve weeks of demand with two daily peaks, quiet weekends, slow growth and noise."""
    times = pd.date_range("2024-01-01", periods=12 * 168, freq="h", name="time")
    hours, rng = np.asarray(times.hour), np.random.default_rng(0)
    peaks = np.exp(-(((hours - 8) / 2.5) ** 2)) + 1.4 * np.exp(-(((hours - 18) / 3) ** 2))
    weather = np.convolve(rng.normal(size=len(times)), 0.97 ** np.arange(100))[: len(times)]
    demand = 50 + np.linspace(0, 10, len(times)) + np.where(times.day_of_week < 5, 25, 12) * peaks
    demand += 0.3 * weather + rng.normal(size=len(times))
    table = SeriesFile(pd.DataFrame({"demand": demand.round(1)}, times), ("time",), (), "minute")
    return _wide_source("made-up demand", table, ["demand"], [], [])


def _names(labels: Any) -> list[str]:
    """Return the names that a model has for its columns, if they can be those of a file."""
    names = [] if labels is None else list(labels)
    return names if all(isinstance(name, str) for name in names) else []


def _roles(
    table: SeriesFile, targets: list[str], exog: list[str], past: list[str]
) -> tuple[list[str], list[str], list[str]]:
    columns = list(table.frame.columns)
    asked = {"--target": targets, "--exog": exog, "--past": past}
    found = {flag: match_columns(names, columns, flag) for flag, names in asked.items()}
    for column in columns:
        if len(flags := [flag for flag, names in found.items() if column in names]) > 1:
            raise ValueError(f"column {column!r} is in both {flags[0]} and {flags[1]}")
    targets, exog, past = found.values()
    others = [column for column in columns if column not in exog + past]
    if not others:
        raise ValueError("--exog and --past leave no column to forecast")
    usual = [column for column in others if column.casefold() == TARGET and table.id]
    return targets or usual or others, exog, past


def _with_ids_like(table: SeriesFile, known: Any) -> SeriesFile:
    """A text file does not say whether the id 7 is a number."""
    index: Any = table.frame.index
    for level, own in enumerate(known if isinstance(known, tuple) else [known]):
        if isinstance(own, str | numbers.Real) and level < index.nlevels - 1:
            ids = index.levels[level]
            ids = ids.astype(str) if isinstance(own, str) else pd.to_numeric(ids)
            index = index.set_levels(ids, level=level)
    return replace(table, frame=table.frame.set_axis(index))


def _wide_source(
    name: str,
    table: SeriesFile,
    targets: list[str],
    exog: list[str],
    past: list[str],
    *,
    evenly: bool = True,
) -> LoadedFile:
    """The few rows of an update need not be spaced `evenly`, as the model knows their step."""
    step, frame, absent = None, table.frame, table.frame.index[:0]
    if evenly and len(frame) < 2:
        step, frame = Step("number"), frame.reset_index(drop=True)
    elif evenly:
        try:
            step = find_step(frame.index)
            frame, lines = regularize(frame, step), regularize(pd.Series(0, frame.index), step)
        except ValueError as error:
            raise ValueError(f"{error} (--time none ignores the times)") from None
        absent = lines.index[lines.isna()]
    end = np.flatnonzero(frame[targets].notna().any(axis=1))[-1] + 1 if exog else len(frame)
    rows, future = frame.iloc[:end], frame.iloc[end:] if exog else None
    return LoadedFile(name, table, rows, future, targets, exog, past, step, absent=absent)


def _long_source(
    name: str,
    table: SeriesFile,
    keys: tuple[str, ...] | None,
    targets: list[str],
    exog: list[str],
    past: list[str],
) -> LoadedFile:
    index: Any = table.frame.index
    label = index.names[-1] or "step"
    while label in table.frame.columns:
        label += "_"
    if keys is None or len(keys) != index.nlevels:
        keys = (*index.names[:-1], label)
    ids = map(pd.Categorical.from_codes, index.codes[:-1], index.levels)
    columns = dict(zip(keys, [*ids, index.get_level_values(-1)], strict=True))
    columns |= {column: table.frame[column].array for column in targets + exog + past}
    rows, future = pd.DataFrame(columns, copy=False), None
    if exog:
        # The future of each series begins after its last value, or failing that its first row.
        starts = np.diff(index.codes[:-1], prepend=-1).any(axis=0)
        places, firsts, owners = np.arange(len(rows)), np.flatnonzero(starts), starts.cumsum() - 1
        filled = np.where(rows[targets].notna().any(axis=1), places, 0)
        seen = places <= np.maximum(np.maximum.reduceat(filled, firsts), firsts)[owners]
        rows, future = rows[seen], rows[~seen]
    return LoadedFile(name, table, rows, future, targets, exog, past, keys=keys)
