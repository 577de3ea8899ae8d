"""Series as users give them, and forecasts in the same form."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.columns import (
    as_named_row,
    build_frame,
    collect,
    column_labels,
    first_frame,
    library_of,
    match_columns,
    n_axes,
    require_numbers,
    unwrap_numbers,
)
from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from ..._utils.validation import as_block, as_numeric, require_finite
from ...tables import Step, find_step, future_index, regularize

_PANDAS = (pd.Series, pd.DataFrame)
# Enough of the latest labels to tell a steady clock from its jitter.
_KEPT_LABELS = 64
_NOTHING = np.empty(0)
_ROWS_THAT_SHOW_A_STEP = 8
_ONLY_NUMBERS = "; times go in the index of a pandas object, and text is to be left out"


@dataclass(frozen=True)
class Labels(Saveable):
    """The form of one series: its shape, names and times."""

    flat: bool  # one-dimensional
    names: Any = None  # of the columns, for frames and series
    exog_names: Any = None
    index: Any = None  # regular, for pandas
    step: Step | None = None
    library: str | None = None  # of a frame or series that has no index

    def latest(self) -> Labels:
        return self if self.index is None else replace(self, index=self.index[-_KEPT_LABELS:])

    def future(self, horizon: int) -> Any:
        if self.index is None:
            return None
        return future_index(self.index[-_KEPT_LABELS:], horizon, self.step)

    def name_of(self, column: int) -> str:
        if self.names is None or self.names[column] is None:
            return "y" if self.flat else f"column {column}"
        return f"column {self.names[column]!r}"

    def wrap(self, values: Array) -> Any:
        """Return the rows that follow the series, in its form."""
        if self.index is None:
            values = values[:, 0] if self.flat else values
            return build_frame(values, self.names, self.library) if self.library else values
        index = self.future(max(len(values), _ROWS_THAT_SHOW_A_STEP))
        if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
            index = type(index)(index, freq="infer")  # for `shift`, `to_period` and the like
        index = index[: len(values)]
        if self.flat:
            return pd.Series(values[:, 0], index, name=self.names[0])
        return pd.DataFrame(values, index, self.names)


@dataclass(frozen=True)
class Series:
    """Evenly spaced float64 rows, oldest first, with NaN for what is missing."""

    values: Array
    exog: Array  # may have no columns
    labels: Labels
    past: Array = field(default_factory=lambda: _NOTHING)  # inputs known only up to now, by row
    static: Array = field(default_factory=lambda: _NOTHING)  # constants of the series

    def __post_init__(self) -> None:
        if self.past is _NOTHING:
            object.__setattr__(self, "past", self.values[:, :0])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Series:
        index = self.labels.index
        labels = self.labels if index is None else replace(self.labels, index=index[rows])
        return Series(self.values[rows], self.exog[rows], labels, self.past[rows], self.static)


def _is_frame(data: Any) -> bool:
    return column_labels(data) is not None


def is_many(y: Any) -> bool:
    """Tell a list of arrays, or a 3-D array, from one series. Nested lists are rows."""
    if isinstance(y, list | tuple):
        return len(y) > 0 and bool(library_of(y[0]) or len(getattr(y[0], "shape", ())))
    return len(getattr(y, "shape", ())) == 3


def read_panel(y: Any, exog: Any, name: str, like: list[Labels] | None = None) -> list[Series]:
    """Read one series or many. With `like`, their columns must be those of a fitted model."""
    parts = split(y, exog, name)
    shared = _shared_names(parts, like[0] if like else Labels(flat=False))
    panel = [read_one(*part, like=shared) for part in parts]
    for series, (_, _, label) in zip(panel, parts, strict=True):
        require_widths(series, panel[0].values.shape[1], panel[0].exog.shape[1], label)
    return panel


def _shared_names(parts: list[tuple[Any, Any, str]], like: Labels) -> Labels:
    """Return `like`, with the first frame's names wherever it has none.

    A lone column cannot be taken for another, so it may have its own name in each series.
    """
    for place, kind in enumerate(("names", "exog_names")):
        leader = first_frame(part[place] for part in parts)
        if getattr(like, kind) is None and leader is not None and leader.shape[1] > 1:
            like = replace(like, **{kind: _names(leader)})
    return like


def split(y: Any, exog: Any, name: str) -> list[tuple[Any, Any, str]]:
    """Return each series with its inputs, and what errors call it."""
    if not is_many(y):
        return [(collect(y), collect(exog), name)]
    if not len(y):
        raise ValueError(f"{name} holds no series")
    inputs = split_exog(exog, len(y))
    return [(collect(y[i]), collect(part), f"{name}[{i}]") for i, part in enumerate(inputs)]


def split_exog(exog: Any, count: int) -> list[Any]:
    if exog is None:
        return [None] * count
    if not is_many(exog) or len(exog) != count:
        raise ValueError(f"there are {count} series, so exog must be a list of {count} arrays")
    return list(exog)


def require_widths(series: Series, n_columns: int, n_exog: int, name: str) -> None:
    if series.values.shape[1] != n_columns:
        raise ValueError(f"{name} has {series.values.shape[1]} columns, but needs {n_columns}")
    require_exog_width(series.exog.shape[1], n_exog)


def require_exog_width(given: int, needed: int) -> None:
    if given != needed:
        raise ValueError(
            f"the model was fitted with {needed or 'no'} exog column{'s' * (needed != 1)}, "
            f"but got {given or 'none'}"
        )


def read_one(
    y: Any, exog: Any, name: str, *, like: Labels | None = None, follows: bool = False
) -> Series:
    """Read one series. If it `follows` the one that `like` describes, absent rows lead it."""
    values, names = _numbers(y, name, like.names if like else None)
    inputs, exog_names = np.empty((len(values), 0)), None
    if exog is not None:
        if isinstance(y, _PANDAS):
            exog = _rows_at(exog, y.index, f"a row of {name}")
        inputs, exog_names = _numbers(exog, "exog", like.exog_names if like else None)
        if len(inputs) != len(values):
            raise ValueError(f"{name} has {len(values)} rows, but exog has {len(inputs)}")
    labels = Labels(n_axes(y) == 1, names, exog_names, library=library_of(y))
    index = y.index if isinstance(y, _PANDAS) else None
    if follows:
        assert like is not None
        if like.index is None:
            timed = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)
            order = index.argsort() if timed and index is not None else slice(None)
            return Series(values[order], inputs[order], like)
        if index is None or _is_default(index):
            return Series(
                values, inputs, replace(like, index=like.index.append(like.future(len(values))))
            )
        return _continued(Series(values, inputs, replace(like, index=index)), like.index, name)
    if index is None:
        return Series(values, inputs, labels)
    step = like.step if like and like.index is not None and _same_kind(index, like.index) else None
    if step is None or step.unit == "number":
        step = find_step(index)
    elif len(index) >= _ROWS_THAT_SHOW_A_STEP:
        _require_step(index, step, name)
    return _on_grid(Series(values, inputs, replace(labels, index=index, step=step)))


def read_history(
    history: Any, exog: Any, horizon: int, like: Labels
) -> tuple[list[Series], list[Any]]:
    """Return the series, and the part of each one's `exog` that is for the future."""
    panel, futures = [], []
    parts = split(history, exog, "history")
    like = _shared_names(parts, like)
    for y, inputs, name in parts:
        past = future = inputs
        if inputs is not None:
            _require_rows(y, name)
            _require_rows(inputs, "exog")
        if inputs is not None and len(inputs) == len(y) + horizon and not _by_label(y, inputs):
            past, future = np.split(_numbers(inputs, "exog", like.exog_names)[0], [len(y)])
        elif inputs is not None and not _by_label(y, inputs):
            raise ValueError(
                f"exog has {len(inputs)} rows, but needs {len(y) + horizon}: one for each row "
                f"of {name}, then one for each step"
            )
        panel.append(read_one(y, past, name, like=like))
        futures.append(future)
    return panel, futures


def _by_label(y: Any, exog: Any) -> bool:
    return hasattr(y, "iloc") and hasattr(exog, "iloc") and y.index.isin(exog.index).all()


def require_values(panel: list[Series], name: str, when: str = "") -> None:
    for i, series in enumerate(panel):
        where = (f" in {name}[{i}]" if len(panel) > 1 else "") + when
        if (empty := np.isnan(series.values).all(axis=0)).any():
            raise ValueError(f"{series.labels.name_of(int(empty.argmax()))} has no values{where}")
        if (empty := np.isnan(series.exog).all(axis=0)).any():
            raise ValueError(f"column {empty.argmax()} of exog has no values{where}")


def read_future_exog(exog: Any, labels: Labels, n_exog: int, n_seen: int, horizon: int) -> Array:
    """Return the inputs for the `horizon` rows after a series of `n_seen` rows."""
    if exog is None:
        if n_exog:
            raise ValueError(
                f"the model was fitted with exog; give it for the {horizon} future rows"
            )
        return np.empty((horizon, 0))
    exog = collect(exog)
    if labels.index is not None:
        exog = _rows_at(exog, labels.future(horizon), "a row to forecast")
    values, _ = _numbers(exog, "exog", labels.exog_names)
    require_exog_width(values.shape[1], n_exog)
    if len(values) < horizon:
        raise ValueError(f"exog has {len(values)} rows, but needs one for each of {horizon} steps")
    if len(values) > horizon and len(values) >= n_seen:
        raise ValueError(
            f"exog has {len(values)} rows, so it may begin with the {n_seen} already seen; "
            f"give only the {horizon} future rows"
        )
    values = values[:horizon]
    require_finite(values, "exog")
    return values


def as_one_row(exog: Any, like: Labels) -> Any:
    """Return the inputs that go with a single value as a row, in the order of the model's."""
    row = as_named_row(exog, like.exog_names if np.size(like.exog_names) > 1 else None)
    return _numbers(row, "exog", like.exog_names)[0] if _is_frame(row) else np.reshape(row, (1, -1))


def _require_rows(data: Any, name: str) -> None:
    if data is None or n_axes(data) == 0 or not len(data):
        raise ValueError(f"{name} must be a series with at least one row; got {data!r:.60}")


def _names(data: Any) -> Any:
    """Return the names of a frame's columns, or the one name of a series. An array has none."""
    if isinstance(data, pd.DataFrame):
        return data.columns
    if (labels := column_labels(data)) is not None:
        return pd.Index(labels)
    if isinstance(data, pd.Series):
        return pd.Index([data.name], dtype=object)
    return pd.Index([getattr(data, "name", "") or None], dtype=object) if library_of(data) else None


def _numbers(data: Any, name: str, expected: Any) -> tuple[Array, Any]:
    """Return 2-D values and their column names. A frame's columns are put in the expected order."""
    _require_rows(data, name)
    if expected is not None and list(expected) != [None]:
        data = match_columns(data, expected, name, strict=True)
    names = _names(data)
    if isinstance(data, _PANDAS):
        require_numbers(data, name, _ONLY_NUMBERS)
        data = data.to_numpy(dtype=np.float64, na_value=np.nan)
    elif np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    values = as_block(as_numeric(unwrap_numbers(data, name, _ONLY_NUMBERS), name, ensure_2d=False))
    require_finite(values, name, allow_nan=True)
    values = values.reshape(len(values), -1)
    if names is None and expected is not None and 1 < len(expected) == values.shape[1]:
        names = expected  # An array among frames has their columns.
    return values, names


def _is_default(index: Any) -> bool:
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1


def _same_kind(index: Any, other: Any) -> bool:
    kinds = {"u": "i", "f": "i"}
    first, second = (
        (kinds.get(i.dtype.kind, i.dtype.kind), getattr(i, "tz", None) is None)
        for i in (index, other)
    )
    return first == second


def _rows_at(exog: Any, index: Any, what: str) -> Any:
    """Match pandas inputs by label, unless they merely count rows from zero."""
    if not isinstance(exog, _PANDAS) or exog.index.equals(index):
        return exog
    if _is_default(exog.index) and len(exog) == len(index):
        return exog
    if exog.index.has_duplicates:
        raise ValueError(f"exog repeats the time {exog.index[exog.index.duplicated()][0]}")
    places = exog.index.get_indexer(index)
    if (places < 0).any():
        raise ValueError(f"exog has no row for {index[places.argmin()]}, which is {what}")
    return exog.iloc[places]


def _require_step(index: Any, step: Step, name: str) -> None:
    """Weekly rows would otherwise pass for daily ones that are mostly absent."""
    try:
        own = find_step(index)
    except ValueError:
        return  # The model's step may still explain the gaps.
    if own.unit == step.unit == "nanosecond":
        same = abs(own.size / step.size - 1) < 0.1  # Jitter blurs the size.
    else:
        same = own.describe() == step.describe()
    if not same:
        raise ValueError(
            f"the model has a row every {step.describe()}, but {name} has one every "
            f"{own.describe()}"
        )


def _on_grid(series: Series) -> Series:
    labels = series.labels
    places = regularize(pd.Series(np.arange(len(series)), labels.index), labels.step)
    labels = replace(labels, index=places.index)
    if len(places) == len(series) and places.is_monotonic_increasing:
        return replace(series, labels=labels)
    rows = places.fillna(-1).to_numpy(dtype=np.intp)
    values, exog = series.values[rows], series.exog[rows]
    values[rows < 0] = exog[rows < 0] = np.nan
    return Series(values, exog, labels)


def _continued(series: Series, earlier: Any, name: str) -> Series:
    index = series.labels.index
    if not _same_kind(index, earlier):
        raise ValueError(f"{name} has an index of {index.dtype}, but the model has {earlier.dtype}")
    if getattr(earlier, "tz", None) is not None:
        index = index.tz_convert(earlier.tz)
    if index.min() <= earlier[-1]:
        raise ValueError(
            f"{name} starts at {index.min()}, but the model has seen rows up to {earlier[-1]}; "
            "give only the new ones"
        )
    lead = ((len(earlier), 0), (0, 0))
    labels = replace(series.labels, index=earlier.append(index.rename(earlier.name)))
    whole = _on_grid(Series(np.pad(series.values, lead), np.pad(series.exog, lead), labels))
    return replace(whole[len(earlier) :], labels=whole.labels)
