"""Reads series that come one by one: arrays, series and frames, alone or in a list or dict."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...._utils.columns import (
    as_named_row,
    collect,
    column_labels,
    describe_mismatch,
    first_frame,
    library_of,
    match_columns,
    n_axes,
    require_numbers,
    unwrap_numbers,
)
from ...._utils.typing import Array
from ...._utils.validation import as_numeric, require_finite
from ....tables.stamps import native_times
from .calendar import Calendar
from .checks import require_input_width, require_width
from .coding import Coding, holds_text, list_some
from .core import Panel, offsets_of, ranges
from .form import Form
from .placing import Given, Stamps
from .sheets import Sheet, as_ids, counts_rows, is_many, named_like_time, tells_time

_PANDAS = (pd.Series, pd.DataFrame)
_TIMES = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex)
_ONLY_NUMBERS = "; name other columns with id_col, time_col, exog or past, or leave them out"


class Parts:
    """Series and their inputs, one by one. `like` is the form of a fitted model."""

    def __init__(self, y: Any, exog: Any, past: Any, name: str, like: Form | None) -> None:
        self.name, self.like = name, like
        self.among = None if not is_many(y) else "dict" if isinstance(y, Mapping) else "list"
        parts = [y] if self.among is None else y.values() if self.among == "dict" else y
        self.parts = list(map(collect, parts))
        if not self.parts:
            raise ValueError(f"{name} holds no series")
        self.ids = list(y) if self.among == "dict" else range(len(self.parts))
        self.inputs = {
            role: _split(inputs, role, self.ids, self.among)
            for role, inputs in {"exog": exog, "past": past}.items()
        }

    def called(self, k: int, name: str = "") -> str:
        return f"{name or self.name}[{self.ids[k]!r}]" if self.among else name or self.name

    def read(self, static: Array | None = None) -> Given:
        """Return the series. They follow fitted ones if `static` has those' constants."""
        parts, like, count = self.parts, self.like, len(self.parts)
        values, offsets, names = _read_numbers(parts, self.called, like and like.names)
        _require_no_infinity(values, offsets, self.called)
        if like is None and names[0] is not None:
            _warn_of_times(parts[0], self.called(0), values[: offsets[1]], names[0])
        inputs, codings = dict.fromkeys(["exog", "past"], np.empty((len(values), 0))), {}
        for role, given in self.inputs.items():
            if all(own is None for own in given):
                continue
            rows = [self._rows_for(k, own, role) for k, own in enumerate(given)]
            inputs[role], coding = _read_inputs(rows, role, like, self.called)
            if coding is not None:
                codings[role] = coding
        stamps = _stamps(parts, following=static is not None)
        static = np.empty((count, 0)) if static is None else static
        keys = as_ids(self.ids) if self.among == "dict" else None
        form, calendar = _form(parts, names, self.among, codings), Calendar.undated(count)
        panel = Panel(values, inputs["exog"], inputs["past"], static, offsets, keys, calendar, form)
        return Given(panel, stamps)

    def _rows_for(self, k: int, inputs: Any, role: str) -> Any:
        """Return the inputs for the rows of series `k`."""
        if inputs is None:
            return None
        y = self.parts[k]
        _require_rows(inputs, role)
        if isinstance(y, _PANDAS):
            inputs = _rows_at(inputs, y.index, f"a row of {self.called(k)}", role)
        if len(inputs) != len(y):
            raise ValueError(f"{self.called(k)} has {len(y)} rows, but {role} has {len(inputs)}")
        return inputs

    def split_off_future(self, horizon: int) -> Any:
        """Keep the inputs for the rows of a history, and return those for the future."""
        pairs = [self._split_history(k, own, horizon) for k, own in enumerate(self.inputs["exog"])]
        self.inputs["exog"], futures = map(list, zip(*pairs, strict=True))
        return futures if self.among else futures[0]

    def _split_history(self, k: int, exog: Any, horizon: int) -> tuple[Any, Any]:
        y = self.parts[k]
        if exog is None:
            return None, None
        _require_rows(y, self.called(k))
        _require_rows(exog, "exog")
        labelled = isinstance(y, _PANDAS) and isinstance(exog, _PANDAS)
        if labelled and native_times(y.index).isin(native_times(exog.index)).all():
            return exog, exog
        if len(exog) != len(y) + horizon:
            raise ValueError(
                f"exog has {len(exog)} rows, but needs {len(y) + horizon}: one for each row "
                f"of {self.called(k)}, then one for each step"
            )
        if isinstance(exog, _PANDAS):
            earlier, later = exog.iloc[: len(y)], exog.iloc[len(y) :]
            return earlier.reset_index(drop=True), later.reset_index(drop=True)
        return exog[: len(y)], exog[len(y) :]


def _split(inputs: Any, role: str, ids: Any, among: str | None) -> list[Any]:
    """Return the inputs of each series. A pandas object with times serves them all."""
    dated = isinstance(inputs, _PANDAS) and tells_time(inputs.index)
    if inputs is None or among is None or dated:
        return [collect(inputs)] * len(ids)
    if among != "list" and isinstance(inputs, Mapping):
        if absent := [key for key in ids if key not in inputs]:
            raise ValueError(f"{role} has no entry for {list_some(absent)}")
        return [collect(inputs[key]) for key in ids]
    if not is_many(inputs) or isinstance(inputs, Mapping) or len(inputs) != len(ids):
        form = f"a list of {len(ids)} arrays" if among == "list" else "a dict with the same keys"
        raise ValueError(f"there are {len(ids)} series, so {role} must be {form}")
    return list(map(collect, inputs))


def _form(parts: list[Any], names: list[Any], among: str | None, codings: dict[str, Any]) -> Form:
    """Return the form of the first series, with that of each if any differs."""
    if all(own is None for own in names) and len(set(map(n_axes, parts))) == 1:
        return Form(n_axes(parts[0]) == 1, None, None, among, codings)
    distinct: dict[tuple[Any, ...], Form] = {}
    each = []
    for part, own in zip(parts, names, strict=True):
        flat, library = n_axes(part) == 1, None if own is None else library_of(part)
        key = flat, library, own is None or (repr(list(own)), *getattr(own, "names", [None]))
        if key not in distinct:
            distinct[key] = Form(flat, as_ids(own) if isinstance(own, list) else own, library)
        each.append(distinct[key])
    forms = np.array(each) if len(distinct) > 1 else None
    return replace(each[0], among=among, codings=codings, each=forms)


def _stamps(parts: list[Any], *, following: bool) -> list[Stamps]:
    """Return the times of the pandas objects, with those that may share a calendar together."""
    kinds: dict[Any, dict[int, Any]] = {}
    for k, part in enumerate(parts):
        if isinstance(part, _PANDAS) and not (following and counts_rows(part.index)):
            index = native_times(part.index)
            rhythm = index.freq if isinstance(index, _TIMES) else _contents(index)
            kinds.setdefault((index.dtype, index.name, rhythm), {})[k] = index
    stamps = []
    for members in kinds.values():
        series, indexes = np.array(list(members)), list(members.values())
        numbers: dict[Any, int] = {}
        which = np.array([numbers.setdefault(_contents(index), len(numbers)) for index in indexes])
        times, *others = dict(zip(which.tolist(), indexes, strict=True)).values()
        if others:
            edges = offsets_of([len(times), *map(len, others)])
            ticks, times = pd.factorize(times.append(others), sort=True, use_na_sentinel=False)
            ticks = ticks[ranges(edges[which], edges[which + 1])]
            times = times.rename(indexes[0].name)
        else:
            times, ticks = indexes[0], np.tile(np.arange(len(times)), len(series))
        stamps.append(Stamps(series, times, ticks, indexes))
    return stamps


def _contents(index: Any) -> Any:
    """Return what equal indexes of one type have in common, and no others."""
    if isinstance(index, pd.RangeIndex):
        return index.start, index.stop, index.step
    return (index.asi8 if isinstance(index, _TIMES) else np.asarray(index)).tobytes()


def _warn_of_times(part: Any, name: str, values: Array, names: Any) -> None:
    """A frame of nothing but numbers may be a long table whose columns nobody named."""
    if len(names) < 2 or (isinstance(part, _PANDAS) and tells_time(part.index)):
        return
    for label, column in zip(names, values.T, strict=True):
        if named_like_time(label) and not (column % 1).any():
            warnings.warn(
                f"column {label!r} of {name} is forecast like any other; if it tells the "
                "time, name it as time_col, and a column that tells series apart as id_col",
                stacklevel=6,
            )
            return


def _read_numbers(
    parts: list[Any], called: Callable[[int], str], expected: Any, role: str | None = None
) -> tuple[Array, Array, list[Any]]:
    """Return the rows of all the parts, where each part begins, and the names of its columns.

    Columns are put in the `expected` order, or else in the first frame's. A lone column cannot be
    taken for another, so it may have its own name in each part.
    """
    if expected is None and not all(type(part) is np.ndarray for part in parts):
        leader = first_frame(parts)
        expected = _names(leader) if leader is not None and leader.shape[1] > 1 else None
    arrays, names = [], []
    for k, part in enumerate(parts):
        own = None
        # The general checks would cost more than forecasting a short series.
        plain = type(part) is np.ndarray and part.dtype.kind in "iuf" and 0 < part.ndim < 3
        if not (plain and part.size):
            part, own = _convert(part, called(k), expected)
        arrays.append(part if part.ndim == 2 else part[:, None])
        if (width := arrays[k].shape[1]) != arrays[0].shape[1]:
            if role is not None:
                require_input_width(width, arrays[0].shape[1], role)
            require_width(width, arrays[0].shape[1], called(k))
        among_frames = own is None and expected is not None and 1 < len(expected) == width
        names.append(expected if among_frames else own)
    values = np.ascontiguousarray(np.concatenate(arrays, dtype=np.float64))
    return values, offsets_of(list(map(len, arrays))), names


def _convert(data: Any, name: str, expected: Any) -> tuple[Array, Any]:
    """Return anything that holds numbers as an array, with the names of its columns."""
    _require_rows(data, name)
    if expected is not None and list(expected) != [None]:
        data = match_columns(data, expected, name, strict=True)
    names = _names(data)
    if isinstance(data, _PANDAS):
        if data.ndim == 1 and data.dtype == np.float64:
            return data.to_numpy(), names
        if data.ndim > 1 or data.dtype.kind not in "biuf":
            require_numbers(data, name, _ONLY_NUMBERS)
        data = data.to_numpy(dtype=np.float64, na_value=np.nan)
    elif np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    data = as_numeric(unwrap_numbers(data, name, _ONLY_NUMBERS), name, ensure_2d=False)
    return np.asarray(data, np.float64), names


def _names(data: Any) -> Any:
    """Return the names of a frame's columns, or the one name of a series. An array has none."""
    if isinstance(data, _PANDAS):
        return data.columns if isinstance(data, pd.DataFrame) else [data.name]
    if (labels := column_labels(data)) is not None:
        return pd.Index(labels)
    return [getattr(data, "name", "") or None] if library_of(data) else None


def _require_no_infinity(values: Array, offsets: Array, called: Callable[[int], str]) -> None:
    if (bad := np.isinf(values)).any():
        k = int(offsets.searchsorted(bad.any(axis=1).argmax(), "right")) - 1
        own = values[offsets[k] : offsets[k + 1]]
        require_finite(own[:, 0] if own.shape[1] == 1 else own, called(k), allow_nan=True)


def _read_inputs(
    parts: list[Any], role: str, like: Form | None, called: Callable[[int, str], str]
) -> tuple[Array, Coding | None]:
    """Return the inputs of all the series as numbers, and their coding if they have names."""
    if absent := [k for k, part in enumerate(parts) if part is None]:
        raise ValueError(f"{called(absent[0], role)} is None; give {role} for every series or none")
    coding = like.codings.get(role) if like else None
    if (coding is not None and coding.has_text) or (like is None and any(map(_has_text, parts))):
        sheets = [Sheet.of(part, role) for part in parts]
        wanted = sheets[0].plain if coding is None else coding.names
        columns = [
            pd.concat(pieces, ignore_index=True)
            for pieces in zip(*(_in_order(sheet, wanted) for sheet in sheets), strict=True)
        ]
        coding = coding or Coding.learn(dict(zip(wanted, columns, strict=True)), role)
        offsets = offsets_of([sheet.n_rows for sheet in sheets])
        values = coding.encode(columns, int(offsets[-1]), role)
    else:
        expected = coding.names if coding and coding.names else None
        values, offsets, names = _read_numbers(parts, lambda k: called(k, role), expected, role)
        coding = None if names[0] is None else Coding.of_numbers(list(names[0]))
    _require_no_infinity(values, offsets, lambda k: called(k, role))
    return values, coding


def _has_text(data: Any) -> bool:
    if isinstance(data, np.ndarray | pd.Series) and data.dtype.kind in "biuf":
        return False
    if isinstance(data, pd.DataFrame) and all(dtype.kind in "biuf" for dtype in data.dtypes):
        return False
    if is_many(data) or n_axes(data) > 2:
        return False
    sheet = Sheet.of(data, "exog")
    return any(holds_text(sheet.columns[label]) for label in sheet.plain)


def _in_order(sheet: Sheet, wanted: list[Any]) -> list[Any]:
    own = sheet.plain
    if set(own) == set(wanted):
        return [sheet.columns[label] for label in wanted]
    if len(own) != len(wanted) or (sheet.named and not sheet.is_series):
        raise ValueError(describe_mismatch(sheet.name, own, wanted, "the model"))
    return [sheet.columns[label] for label in own]


def read_future_parts(exog: Any, ahead: Panel, n_seen: Array, n_exog: int) -> Array:
    """Return the inputs for the rows of `ahead`, which follow `n_seen` rows of each series."""
    form, horizon = ahead.form, int(ahead.offsets[1])
    ids = range(len(ahead)) if ahead.keys is None else ahead.keys.tolist()
    parts, indexes = _split(exog, "exog", ids, form.among), ahead.calendar.indexes(ahead.lengths)
    for k, (part, index, seen) in enumerate(zip(parts, indexes, n_seen.tolist(), strict=True)):
        if part is None:
            raise no_future(form, horizon)
        _require_rows(part, "exog")
        if index is not None:
            where = f" in {ahead.called('y', k)}" if form.many else ""
            part = _rows_at(part, index, f"a row to forecast{where}")
        if len(part) < horizon:
            raise ValueError(
                f"exog has {len(part)} rows, but needs one for each of {horizon} steps"
            )
        if len(part) > horizon and len(part) >= seen:
            raise ValueError(
                f"exog has {len(part)} rows, so it may begin with the {seen} already seen; "
                f"give only the {horizon} future rows"
            )
        parts[k] = part.iloc[:horizon] if isinstance(part, _PANDAS) else part[:horizon]
    values = _read_inputs(parts, "exog", form, lambda k, name: ahead.called(name, k))[0]
    require_input_width(values.shape[1], n_exog)
    if np.isnan(values).any():
        place, column = np.argwhere(np.isnan(values))[0].tolist()
        (k, row), coding = divmod(place, horizon), form.codings.get("exog")
        label = coding.sources()[column] if coding and coding.names != [None] else column
        when = f"step {row + 1}" if indexes[k] is None else indexes[k][row]
        where = f"{ahead.called('y', k)} at " if form.many else ""
        raise ValueError(f"column {label!r} of exog is NaN for {where}{when}")
    return values


def no_future(like: Form, horizon: int) -> ValueError:
    message = f"the model was fitted with exog; give it for the {horizon} future rows"
    if like.table is not None and (coding := like.codings.get("exog")) is not None:
        keys = [n for n in like.table.order if n not in like.table.targets + [*like.table.levels]]
        message += (
            f", as a table with the columns {list_some(keys + coding.names, 12)}; inputs that are "
            "not known ahead belong in fit's past"
        )
    return ValueError(message)


def as_one_row(inputs: Any, coding: Coding | None) -> Any:
    """Return the inputs that go with a single value as a row."""
    if inputs is None:
        return None
    row = as_named_row(inputs, coding.names if coding and len(coding.names) > 1 else None)
    if column_labels(row) is None:
        return np.reshape(np.asarray(row, object if coding and coding.has_text else None), (1, -1))
    return row


def _require_rows(data: Any, name: str) -> None:
    if data is None or n_axes(data) == 0 or not len(data):
        raise ValueError(f"{name} must be a series with at least one row; got {data!r:.60}")


def _rows_at(inputs: Any, index: Any, what: str, role: str = "exog") -> Any:
    """Match pandas inputs by label, unless they merely count rows from zero."""
    if not isinstance(inputs, _PANDAS) or inputs.index.equals(index):
        return inputs
    if counts_rows(inputs.index) and len(inputs) == len(index):
        return inputs
    own, index = native_times(inputs.index), native_times(index)
    if own.has_duplicates:
        raise ValueError(f"{role} repeats the time {own[own.duplicated()][0]}")
    places = own.get_indexer(index)
    if role == "past" and (places >= 0).any():
        return inputs.reset_index(drop=True).reindex(places)
    if (places < 0).any():
        raise ValueError(f"{role} has no row for {index[places.argmin()]}, which is {what}")
    return inputs.iloc[places]
