"""Reads series that come one by one: arrays, series and frames, alone or in a list or dict."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...._utils import columns as frames
from ...._utils.runtime import warn
from ...._utils.typing import Array
from ...._utils.validation import as_numeric, require_finite
from ....tables.time.stamps import native_times
from .core import Panel, offsets_of, ranges
from .form import Form
from .placing import Stamps
from .sheets import as_ids, counts_rows, is_many, named_like_time, tells_time

_PANDAS = (pd.Series, pd.DataFrame)
_TIMES = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex)
_ONLY_NUMBERS = "; name other columns with id_col, time_col, exog or past, or leave them out"


def read_parts(y: Any, name: str, like: Form | None, updating: bool) -> tuple[Panel, list[Stamps]]:
    """Return the values and their times. `like` is the form of a fitted model.

    Columns are put in its order, or else in the first frame's. A lone column cannot be taken for
    another, so it may have its own name in each part.
    """
    among = None if not is_many(y) else "dict" if isinstance(y, Mapping) else "list"
    given = [y] if among is None else y.values() if among == "dict" else y
    parts: list[Any] = list(map(frames.collect, given))
    if not parts:
        raise ValueError(f"{name} holds no series")
    keys = as_ids(y) if among == "dict" else None

    def called(k: int) -> str:
        return f"{name}[{k if keys is None else keys[k]!r}]" if among else name

    expected = like.names if like else None
    if expected is None and not all(type(part) is np.ndarray for part in parts):
        leader = frames.first_frame(part for part in parts if not isinstance(part, pd.Series))
        expected = _names(leader) if leader is not None and leader.shape[1] > 1 else None
    arrays, names = [], []
    for k, part in enumerate(parts):
        own = None
        # The general checks would cost more than forecasting a short series.
        if isinstance(part, pd.Series) and part.dtype == np.float64 and len(part):
            own, part = [part.name], part.to_numpy()
        elif not (
            type(part) is np.ndarray
            and part.dtype.kind in "iuf"
            and 0 < part.ndim < 3
            and part.size
        ):
            part, own = _convert(part, called(k), expected)
        arrays.append(part if part.ndim == 2 else part[:, None])
        if (width := arrays[k].shape[1]) != arrays[0].shape[1]:
            raise ValueError(f"{called(k)} has {width} columns, but needs {arrays[0].shape[1]}")
        among_frames = own is None and expected is not None and 1 < len(expected) == width
        names.append(expected if among_frames else own)
    values = np.ascontiguousarray(np.concatenate(arrays, dtype=np.float64))
    offsets = offsets_of(list(map(len, arrays)))
    require_no_infinity(values, offsets, called)
    if like is None and names[0] is not None:
        _warn_of_times(parts[0], called(0), values[: offsets[1]], names[0])
    return Panel.of(values, offsets, _form(parts, names, among), keys), _stamps(parts, updating)


def _form(parts: list[Any], names: list[Any], among: str | None) -> Form:
    """Return the form of the first series, with that of each if any differs."""
    if all(own is None for own in names) and len(set(map(frames.n_axes, parts))) == 1:
        return Form(frames.n_axes(parts[0]) == 1, None, None, among)
    distinct: dict[tuple[Any, ...], Form] = {}
    each = []
    for part, own in zip(parts, names, strict=True):
        flat, library = frames.n_axes(part) == 1, None if own is None else frames.library_of(part)
        key = flat, library, own is None or (repr(list(own)), *getattr(own, "names", [None]))
        if key not in distinct:
            distinct[key] = Form(flat, own, library)
        each.append(distinct[key])
    first = as_ids(names[0]) if isinstance(names[0], list) else names[0]
    forms = np.fromiter(each, object) if len(distinct) > 1 else None
    return replace(each[0], names=first, among=among, each=forms)


def _stamps(parts: list[Any], updating: bool) -> list[Stamps]:
    """Return the times of the pandas objects, with those that may share a calendar together."""
    kinds: dict[Any, dict[int, Any]] = {}
    for k, part in enumerate(parts):
        if isinstance(part, _PANDAS) and not (updating and counts_rows(part.index)):
            index = native_times(part.index)
            rhythm = index.freq if isinstance(index, _TIMES) else _contents(index)
            kinds.setdefault((index.dtype, index.name, rhythm), {})[k] = index
    stamps = []
    for members in kinds.values():
        series, indexes = np.array(list(members)), list(members.values())
        numbers: dict[Any, int] = {}
        which = np.array([numbers.setdefault(_contents(index), len(numbers)) for index in indexes])
        times, *others = dict(zip(which.tolist(), indexes, strict=True)).values()
        if others or (updating and times.has_duplicates):
            edges = offsets_of([len(times), *map(len, others)])
            ticks, times = pd.factorize(times.append(others), sort=True, use_na_sentinel=False)
            ticks = ticks[ranges(edges[which], edges[which + 1])]
            times = times.rename(indexes[0].name)
        else:
            times, ticks = indexes[0], np.tile(np.arange(len(times)), len(series))
        stamps.append(Stamps(series, times, ticks, None if updating else indexes))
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
            warn(
                f"column {label!r} of {name} is forecast like any other; if it tells the "
                "time, name it as time_col, and a column that tells series apart as id_col"
            )
            return


def _convert(data: Any, name: str, expected: Any) -> tuple[Array, Any]:
    """Return anything that holds numbers as an array, with the names of its columns."""
    if data is None or frames.n_axes(data) == 0 or not len(data):
        raise ValueError(f"{name} must be a series with at least one row; got {data!r:.60}")
    if expected is not None and list(expected) != [None]:
        data = frames.match_columns(data, expected, name, strict=True)
    names = _names(data)
    if isinstance(data, _PANDAS):
        if data.ndim > 1 or data.dtype.kind not in "biuf":
            frames.require_numbers(data, name, _ONLY_NUMBERS)
        data = data.to_numpy(dtype=np.float64, na_value=np.nan)
    data = as_numeric(frames.unwrap_numbers(data, name, _ONLY_NUMBERS), name, ensure_2d=False)
    return np.asarray(data, np.float64), names


def _names(data: Any) -> Any:
    """Return the names of a frame's columns, or the one name of a series. An array has none."""
    if isinstance(data, _PANDAS):
        return data.columns if isinstance(data, pd.DataFrame) else [data.name]
    if (labels := frames.column_labels(data)) is not None:
        return pd.Index(labels)
    return [getattr(data, "name", "") or None] if frames.library_of(data) else None


def require_no_infinity(values: Array, offsets: Array, called: Callable[[int], str]) -> None:
    if (bad := np.isinf(values)).any():
        k = int(offsets.searchsorted(bad.any(axis=1).argmax(), "right")) - 1
        own = values[offsets[k] : offsets[k + 1]]
        require_finite(own[:, 0] if own.shape[1] == 1 else own, called(k), allow_nan=True)
