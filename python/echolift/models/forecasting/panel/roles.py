"""Decides which columns of a table are ids, times, targets and inputs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ...._utils.columns import column_labels, view_of
from .coding import list_some
from .form import Form, TableForm
from .sheets import Sheet, is_many, named_like_time, tells_time

ID, TIME, TARGET = "unique_id", "ds", "y"


class Named(NamedTuple):
    """The columns that a caller named."""

    id_col: Any = None
    time_col: Any = None
    target_col: Any = None


def as_list(labels: Any) -> list[Any]:
    if labels is None:
        return []
    return list(labels) if isinstance(labels, list | tuple | pd.Index | np.ndarray) else [labels]


def names_in(inputs: Any, columns: list[Any], n_rows: int | None = None) -> list[Any] | None:
    """Return `inputs` as column names, or None if they are data, even a column of text."""
    if isinstance(inputs, str):
        return [inputs]
    if not isinstance(inputs, list | tuple | pd.Index) or len(inputs) > max(len(columns), 64):
        return None
    if not all(isinstance(item, str) for item in inputs):
        return None
    return list(inputs) if len(inputs) != n_rows or set(inputs) <= set(columns) else None


def is_table(y: Any, exog: Any, past: Any, named: Named, like: Form | None) -> bool:
    """Tell whether ids, times or inputs are among the columns of `y`, or of each of its parts."""
    y = first_part(y)
    if type(y) is np.ndarray and all(column is None for column in named):
        return False
    index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
    if isinstance(index, pd.MultiIndex):
        return True
    labels = column_labels(y)
    if given := [key for key, value in named._asdict().items() if value is not None]:
        if labels is None and index is None:
            raise ValueError(f"{given[0]} names a column, but y is not a table")
        return True
    dated = index is not None and (tells_time(index) or index.dtype.kind == "m")
    if dated and any(has_keys(first_part(inputs)) for inputs in (exog, past)):
        return True
    if labels is None:
        return False
    n_rows = None if index is None else len(index)
    if any(names_in(inputs, labels, n_rows) is not None for inputs in (exog, past)):
        return True
    if like is not None and like.table is not None and {*labels} > {*like.table.targets}:
        return True
    if ID in labels or getattr(index, "name", None) == ID:
        return True
    return not dated and ((TIME in labels and TARGET in labels) or _has_dates(y, labels))


def first_part(data: Any) -> Any:
    if is_many(data) and len(data):
        return next(iter(data.values() if isinstance(data, Mapping) else data))
    return data


def has_keys(inputs: Any) -> bool:
    """Tell whether inputs are a table with ids, or with times in a column."""
    index = inputs.index if isinstance(inputs, pd.Series | pd.DataFrame) else None
    if isinstance(index, pd.MultiIndex):
        return True
    labels = column_labels(inputs) or []
    dated = index is not None and tells_time(index)
    return ID in labels or (bool(labels) and not dated and _has_dates(inputs, labels))


def _has_dates(frame: Any, labels: list[Any]) -> bool:
    if any(map(named_like_time, labels)):
        return bool(Sheet.of(frame, "y").dated())
    if (view := view_of(frame)) is not None:
        return any(dtype in (nw.Date, nw.Datetime) for dtype in view.collect_schema().values())
    if not isinstance(frame, pd.DataFrame):
        return any(dtype.kind == "M" for dtype in frame.dtypes)
    kinds = enumerate(dtype.kind for dtype in frame.dtypes)
    return any(kind in "OM" and tells_time(frame.iloc[:, i]) for i, kind in kinds)


def find_form(sheet: Sheet, named: Named, inputs: list[Any], like: Form | None) -> TableForm:
    """Return the roles of the columns: as named, else as a model knows them, else by default."""
    id_cols, time_col = _find_keys(sheet, named, inputs, like.table if like else None)
    keys = id_cols if time_col is None else [*id_cols, time_col]
    rest = [label for label in sheet.plain if label not in keys + inputs]
    targets = as_list(named.target_col)
    sheet.require(targets, "which target_col names")
    if not targets and like is not None and like.names is not None:
        if like.table is not None and not sheet.is_series and not like.table.is_series:
            sheet.require(like.table.targets, "which the model forecasts")
        targets = like.names.tolist() if {*like.names} <= {*rest} else []
    if not targets:
        # Beside nothing but dates, "y" may well be one coordinate among x, y and z.
        long = bool(id_cols or inputs) or named.time_col is not None or time_col == TIME
        targets = [TARGET] if long and TARGET in rest else rest
        if len(targets) > 1 and any(label in sheet.plain for label in id_cols):
            raise ValueError(
                f"{sheet.name} has no column {TARGET!r}; name the one to forecast as target_col, "
                f"among {list_some(rest, 12)}"
            )
    if not targets:
        raise ValueError(f"{sheet.name} has no column to forecast beside its ids, times and inputs")
    used = keys + targets + inputs
    if twice := [label for label in used if used.count(label) > 1]:
        raise ValueError(
            f"column {twice[0]!r} can be only one of id_col, time_col, target_col, exog and past"
        )
    known = targets + [label for own in (like.columns.values() if like else ()) for label in own]
    if id_cols and time_col is None and (further := [c for c in rest if c not in known]):
        raise ValueError(
            f"{sheet.name} has no column {TIME!r} and none of dates; name the times as time_col, "
            f"among {list_some(further, 12)}"
        )
    order = [label for label in sheet.columns if label in keys + targets]
    levels = {label: own for label, own in sheet.levels.items() if label in keys}
    id_types = [pd.Index(sheet.columns[label].iloc[:0]) for label in id_cols]
    origin = _kinds(sheet, time_col), sheet.library, sheet.is_series
    return TableForm(id_cols, time_col, targets, order, levels, id_types, *origin)


def _find_keys(
    sheet: Sheet, named: Named, inputs: list[Any], known: TableForm | None
) -> tuple[list[Any], Any]:
    id_cols, time_col = as_list(named.id_col), named.time_col
    sheet.require(id_cols, "which id_col names")
    sheet.require([] if time_col is None else [time_col], "which time_col names")
    if known is not None:
        if not id_cols and {*known.id_cols} <= sheet.columns.keys():
            id_cols = known.id_cols
        if time_col is None and _has_name(sheet, known.time_col):
            time_col = known.time_col
    taken = as_list(named.target_col) + inputs
    if not id_cols and ID in sheet.columns and ID not in (time_col, *taken):
        id_cols = [ID]
    if time_col is None:
        time_col = _find_time(sheet, id_cols + taken, bool(id_cols))
    if len(sheet.levels) > 1 and named.id_col is None and not {*id_cols} & {*sheet.plain}:
        id_cols = [label for label in sheet.levels if label != time_col]
        if known is None and any(map(named_like_time, id_cols)):
            raise ValueError(
                f"the index of {sheet.name} has the levels {list_some([*sheet.levels])}; join them "
                "into dates, or name those that tell series apart as id_col"
            )
    if id_cols and sheet.parts is not None:
        raise ValueError(
            f"the tables in {sheet.name} have ids in {list_some(id_cols)}; join them into one table"
        )
    return id_cols, time_col


def _has_name(sheet: Sheet, label: Any) -> bool:
    """Tell whether a column or a level has this name of its own."""
    return label in sheet.columns and sheet.levels.get(label, label) is not None


def _find_time(sheet: Sheet, taken: list[Any], has_ids: bool) -> Any:
    if TIME in sheet.columns and TIME not in taken:
        return TIME
    dated = [label for label in sheet.dated() if label not in taken]
    if len(dated) > 1:
        raise ValueError(
            f"{sheet.name} has dates in {list_some(dated)}; name the one to go by as time_col"
        )
    levels = [label for label in sheet.levels if label not in taken]
    if dated or (levels and (not has_ids or len(sheet.levels) > 1)):
        return (dated or levels)[-1]
    return None


def _kinds(sheet: Sheet, time_col: Any) -> dict[Any, Any]:
    """Return the types that results must restore."""
    if sheet.library is not None:
        text = time_col is not None and sheet.columns[time_col].dtype.kind == "O"
        return {label: kind for label, kind in sheet.kinds.items() if label != time_col or not text}
    if time_col is None:
        return {}
    column = sheet.columns[time_col]
    if column.dtype.kind in "iu" or (
        isinstance(column.dtype, pd.ArrowDtype) and tells_time(column)
    ):
        return {} if column.dtype == np.int64 else {time_col: str(column.dtype)}
    dates = column.dtype == object and pd.api.types.infer_dtype(column.iloc[:16]) == "date"
    return {time_col: "dates"} if dates else {}


def side_keys(sheet: Sheet, form: TableForm | None, times: Any) -> tuple[list[Any], Any]:
    """Return the id and time columns of a table of inputs, for rows with these `times` or none."""
    id_cols, time_col = ([ID], TIME) if form is None else (form.id_cols or [ID], form.time_col)
    id_cols = [label for label in id_cols if _has_name(sheet, label)]
    if times is None:
        return id_cols, None
    if not _has_name(sheet, time_col):
        time_col, levels = None, [label for label in sheet.levels if label not in id_cols]
        if tells_time(times) or times.name is not None:
            dated = [label for label in sheet.dated() if label not in id_cols]
            time_col = dated[0] if len(dated) == 1 else None
        # Beside an index of numbers or durations, another such index is one of times too.
        if time_col is None and levels and (form is None or form.time_col in form.levels):
            kinds = {sheet.columns[levels[-1]].dtype.kind, times.dtype.kind}
            time_col = levels[-1] if kinds <= set("iuf") or kinds == {"m"} else None
    if not id_cols and len(sheet.levels) > 1 and time_col is not None:
        id_cols = [label for label in sheet.levels if label != time_col]
    return id_cols, time_col
