"""Reads series that come one by one: arrays, series and frames, alone or in a list or dict."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.columns import (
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
from ..._utils.typing import Array
from ..._utils.validation import as_block, as_numeric, require_finite
from ...tables.stamps import native_times
from .axes import Axes, Placed, explain_repeat, spread
from .inputs import Coding, holds_text, list_some
from .series import Labels, Series, require_input_width
from .sheets import Sheet, counts_rows, is_many, named_like_time, tells_time

_PANDAS = (pd.Series, pd.DataFrame)
_ONLY_NUMBERS = "; name other columns with id_col, time_col, exog or past, or leave them out"


class Part(NamedTuple):
    """One series with its inputs, and what errors call it."""

    y: Any
    exog: Any
    past: Any
    name: str
    id: Any = None


def split(y: Any, exog: Any, past: Any, name: str) -> tuple[list[Part], str | None]:
    """Return the series, and what they were among."""
    if not is_many(y):
        return [Part(collect(y), collect(exog), collect(past), name)], None
    if not len(y):
        raise ValueError(f"{name} holds no series")
    ids = list(y) if isinstance(y, Mapping) else None
    inputs = (split_inputs(*pair, len(y), ids) for pair in ((exog, "exog"), (past, "past")))
    parts = [
        Part(collect(y[key]), ahead, behind, f"{name}[{key!r}]", None if ids is None else key)
        for key, ahead, behind in zip(ids or range(len(y)), *inputs, strict=True)
    ]
    return parts, "list" if ids is None else "dict"


def split_inputs(inputs: Any, role: str, count: int, ids: list[Any] | None) -> list[Any]:
    """Return the inputs of each series. A pandas object with times serves them all."""
    if inputs is None or (isinstance(inputs, _PANDAS) and tells_time(inputs.index)):
        return [inputs] * count
    if ids is not None and isinstance(inputs, Mapping):
        if absent := [key for key in ids if key not in inputs]:
            raise ValueError(f"{role} has no entry for {list_some(absent)}")
        return [collect(inputs[key]) for key in ids]
    if not is_many(inputs) or isinstance(inputs, Mapping) or len(inputs) != count:
        form = f"a list of {count} arrays" if ids is None else "a dict with the same keys"
        raise ValueError(f"there are {count} series, so {role} must be {form}")
    return list(map(collect, inputs))


def read_parts(
    parts: list[Part], among: str | None, like: Labels | None, before: list[Labels] | None = None
) -> list[Series]:
    """Read series with the columns of `like`. They follow those labelled `before`, if given."""
    expected = _expected([part.y for part in parts], like and like.names)
    values = [read_numbers(part.y, part.name, expected) for part in parts]
    if like is None:
        _warn_of_times(parts[0], *values[0])
    inputs, fields, codings = [], {}, {}
    for role in ("exog", "past"):
        given = [
            _rows_for(getattr(part, role), part, len(rows), role)
            for part, (rows, _) in zip(parts, values, strict=True)
        ]
        arrays, fields[f"{role}_names"], coding = read_inputs(given, role, like)
        inputs.append(arrays)
        if coding is not None:
            codings[role] = coding

    common, axes = Labels(False, codings=codings or None, among=among, **fields), Axes()
    shared: dict[tuple[Any, ...], Any] = {}
    panel = []
    if before is None and len(parts) > 1:
        axes.share([part.y.index for part in parts if isinstance(part.y, _PANDAS)], like)
    for i, (part, (rows, names)) in enumerate(zip(parts, values, strict=True)):
        exog, past = (rows[:, :0] if own[i] is None else own[i] for own in inputs)
        index = part.y.index if isinstance(part.y, _PANDAS) else None
        if before is not None:
            labels = before[i]
            placed = _following(index, len(rows), labels, part.name, axes)
        else:
            if names is not None:
                names = shared.setdefault((repr(names.tolist()), *names.names), names)
            flat, library = n_axes(part.y) == 1, library_of(part.y)
            labels = common.but(flat=flat, names=names, library=library, id=part.id)
            placed = None if index is None else _whole(index, like, part.name, among, axes)
        if placed is not None:
            stop = len(rows) if placed.times is None else placed.stop or len(placed.times)
            rows, exog, past = (
                spread(array, placed.places, stop - placed.first) for array in (rows, exog, past)
            )
            if placed.times is not None:
                span = placed.first if before is None else 0, stop
                labels = labels.but(times=placed.times, step=placed.step, span=span)
        panel.append(Series(rows, exog, labels, past))
    return panel


def _warn_of_times(part: Part, values: Array, names: Any) -> None:
    """A frame of nothing but numbers may be a long table whose columns nobody named."""
    dated = isinstance(part.y, _PANDAS) and tells_time(part.y.index)
    if dated or names is None or len(names) < 2:
        return
    for label, column in zip(names, values.T, strict=True):
        if named_like_time(label) and not (column % 1).any():
            warnings.warn(
                f"column {label!r} of {part.name} is forecast like any other; if it tells the "
                "time, name it as time_col, and a column that tells series apart as id_col",
                stacklevel=5,
            )
            return


def _whole(index: Any, like: Labels | None, name: str, among: str | None, axes: Axes) -> Placed:
    try:
        return axes.place(index, like, name)
    except ValueError as error:
        message = str(error)
        if index.has_duplicates and not index.hasnans and "repeated" in message:
            time = index[index.duplicated()][0]
            advice = "keep one row for it, or name the column that tells series apart as id_col"
            message = f"the time {time} is repeated; {explain_repeat(time, advice)}"
        raise ValueError(
            f"in {name}, {message}" if among and name not in message else message
        ) from None


def _following(index: Any, n_rows: int, like: Labels, name: str, axes: Axes) -> Placed | None:
    if like.times is not None:
        return axes.follow(None if counts_rows(index) else index, n_rows, like, name)
    if index is not None and (tells_time(index) or index.dtype.kind == "m"):
        return Placed(None, None, index.argsort().argsort())
    return None


def _expected(parts: list[Any], names: Any) -> Any:
    """Return `names` or, without any, the first frame's.

    A lone column cannot be taken for another, so it may have its own name in each series.
    """
    leader = first_frame(parts) if names is None else None
    return _names(leader) if leader is not None and leader.shape[1] > 1 else names


def _rows_for(inputs: Any, part: Part, n_rows: int, role: str) -> Any:
    if inputs is None:
        return None
    require_rows(inputs, role)
    if isinstance(part.y, _PANDAS):
        inputs = _rows_at(inputs, part.y.index, f"a row of {part.name}", role)
    if len(inputs) != n_rows:
        raise ValueError(f"{part.name} has {n_rows} rows, but {role} has {len(inputs)}")
    return inputs


def read_inputs(
    given: list[Any], role: str, like: Labels | None
) -> tuple[list[Any], Any, Coding | None]:
    """Return each series' inputs as numbers, their names, and their coding if there is text."""
    present = [inputs for inputs in given if inputs is not None]
    names = getattr(like, f"{role}_names", None)
    coding = (like.codings or {}).get(role) if like else None
    if not present:
        return given, None, None
    if coding is None and (like is not None or not any(map(_has_text, present))):
        names = _expected(present, names if names is None or len(names) else None)
        read = [None if inputs is None else read_numbers(inputs, role, names) for inputs in given]
        return [pair and pair[0] for pair in read], next(filter(None, read))[1], None

    sheets = [Sheet.of(inputs, role) for inputs in present]
    wanted = sheets[0].plain if coding is None else coding.names
    columns = [
        pd.concat(pieces, ignore_index=True)
        for pieces in zip(*(_in_order(sheet, wanted) for sheet in sheets), strict=True)
    ]
    coding = coding or Coding.learn(dict(zip(wanted, columns, strict=True)), role)
    ends = np.cumsum([sheet.n_rows for sheet in sheets])
    blocks = iter(np.split(coding.encode(columns, int(ends[-1]), role), ends[:-1]))
    arrays = [None if inputs is None else next(blocks) for inputs in given]
    for array in arrays:
        if array is not None:
            require_finite(array, role, allow_nan=True)
    return arrays, coding.encoded_names(), coding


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


def split_history(part: Part, horizon: int) -> tuple[Part, Any]:
    """Return a series with the inputs for its own rows, and the inputs for the future."""
    y, exog = part.y, part.exog
    if exog is None:
        return part, None
    require_rows(y, part.name)
    require_rows(exog, "exog")
    labelled = isinstance(y, _PANDAS) and isinstance(exog, _PANDAS)
    if labelled and native_times(y.index).isin(native_times(exog.index)).all():
        return part, exog
    if len(exog) != len(y) + horizon:
        raise ValueError(
            f"exog has {len(exog)} rows, but needs {len(y) + horizon}: one for each row "
            f"of {part.name}, then one for each step"
        )
    earlier, later = exog[: len(y)], exog[len(y) :]
    if isinstance(exog, _PANDAS):
        halves = exog.iloc[: len(y)], exog.iloc[len(y) :]
        earlier, later = (half.reset_index(drop=True) for half in halves)
    return part._replace(exog=earlier), later


def read_future_parts(
    given: list[Any], ahead: list[Labels], n_exog: int, n_seen: list[int], horizon: int
) -> list[Array]:
    """Return each series' inputs for the rows labelled `ahead`, which follow `n_seen` rows."""
    names = [own.called("y", i) for i, own in enumerate(ahead)]
    rows = []
    for exog, labels, seen, name in zip(given, ahead, n_seen, names, strict=True):
        if exog is None:
            raise no_future(ahead[0], horizon)
        require_rows(exog, "exog")
        if labels.times is not None:
            exog = _rows_at(exog, labels.index, "a row to forecast" + f" in {name}" * labels.many)
        if len(exog) < horizon:
            raise ValueError(
                f"exog has {len(exog)} rows, but needs one for each of {horizon} steps"
            )
        if len(exog) > horizon and len(exog) >= seen:
            raise ValueError(
                f"exog has {len(exog)} rows, so it may begin with the {seen} already seen; "
                f"give only the {horizon} future rows"
            )
        rows.append(exog.iloc[:horizon] if isinstance(exog, _PANDAS) else exog[:horizon])
    arrays = read_inputs(rows, "exog", ahead[0])[0]
    for values, labels, name in zip(arrays, ahead, names, strict=True):
        require_input_width(values.shape[1], n_exog)
        if np.isnan(values).any() and (labels.many or labels.times is not None):
            row, column = np.argwhere(np.isnan(values))[0].tolist()
            coding = labels.coding("exog")
            label = coding.sources()[column] if coding and coding.names != [None] else column
            when = f"step {row + 1}" if labels.times is None else labels.index[row]
            where = f"{name} at " * labels.many
            raise ValueError(f"column {label!r} of exog is NaN for {where}{when}")
        require_finite(values, "exog")
    return arrays


def no_future(like: Labels, horizon: int) -> ValueError:
    message = f"the model was fitted with exog; give it for the {horizon} future rows"
    if like.table is not None and (coding := like.coding("exog")) is not None:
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


def require_rows(data: Any, name: str) -> None:
    if data is None or n_axes(data) == 0 or not len(data):
        raise ValueError(f"{name} must be a series with at least one row; got {data!r:.60}")


def _names(data: Any) -> Any:
    """Return the names of a frame's columns, or the one name of a series. An array has none."""
    if isinstance(data, pd.DataFrame):
        return data.columns
    if isinstance(data, pd.Series):
        return pd.Index([data.name], dtype=object)
    if (labels := column_labels(data)) is not None:
        return pd.Index(labels)
    return pd.Index([getattr(data, "name", "") or None], dtype=object) if library_of(data) else None


def read_numbers(data: Any, name: str, expected: Any) -> tuple[Array, Any]:
    """Return 2-D values and their column names. A frame's columns are put in the expected order."""
    require_rows(data, name)
    if expected is not None and list(expected) != [None]:
        data = match_columns(data, expected, name, strict=True)
    names = _names(data)
    if isinstance(data, _PANDAS):
        if data.ndim > 1 or data.dtype.kind not in "biuf":
            require_numbers(data, name, _ONLY_NUMBERS)
        plain = data.ndim == 1 and data.dtype == np.float64
        data = data.to_numpy() if plain else data.to_numpy(dtype=np.float64, na_value=np.nan)
    elif np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    # The general checks would cost more than forecasting a short series.
    if not (type(data) is np.ndarray and data.dtype.kind in "iuf" and data.ndim < 3 and data.size):
        data = as_numeric(unwrap_numbers(data, name, _ONLY_NUMBERS), name, ensure_2d=False)
    values = as_block(data)
    if np.isinf(values).any():
        require_finite(values, name, allow_nan=True)
    values = values.reshape(len(values), -1)
    if names is None and expected is not None and 1 < len(expected) == values.shape[1]:
        names = expected  # An array among frames has their columns.
    return values, names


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
