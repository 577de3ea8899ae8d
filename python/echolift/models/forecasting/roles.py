"""Decides which columns of a table are ids, times, targets and inputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ..._utils.columns import column_labels, view_of
from .inputs import list_some
from .series import Labels
from .sheets import Sheet, is_many, tells_time
from .table_form import TableForm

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


def is_table(y: Any, exog: Any, past: Any, named: Named, like: Labels | None) -> bool:
    """Tell whether ids, times or inputs are among the columns of `y`, or of each of its parts."""
    if is_many(y) and len(y):
        y = next(iter(y.values() if isinstance(y, Mapping) else y))
    index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
    if isinstance(index, pd.MultiIndex):
        return True
    labels = column_labels(y)
    if given := [key for key, value in named._asdict().items() if value is not None]:
        if labels is None and index is None:
            raise ValueError(f"{given[0]} names a column, but y is not a table")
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
    if index is not None and (tells_time(index) or index.dtype.kind == "m"):
        return False
    if TIME in labels and TARGET in labels:
        return True
    if (view := view_of(y)) is not None:
        return any(dtype in (nw.Date, nw.Datetime) for dtype in view.collect_schema().values())
    if index is None:
        return any(dtype.kind == "M" for dtype in y.dtypes)
    return any(dtype.kind in "OM" and tells_time(y.iloc[:, i]) for i, dtype in enumerate(y.dtypes))


def find_form(sheet: Sheet, named: Named, inputs: list[Any], like: Labels | None) -> TableForm:
    """Return the roles of the columns: as named, else as a model knows them, else by default."""
    known = like.table if like is not None else None
    for key, value in named._asdict().items():
        sheet.require(
            [value] if key == "time_col" and value is not None else as_list(value),
            f"which {key} names",
        )
    id_cols, time_col, targets = as_list(named.id_col), named.time_col, as_list(named.target_col)
    if known is not None:
        id_cols = id_cols or known.id_cols * ({*known.id_cols} <= sheet.columns.keys())
        if time_col is None and known.time_col in sheet.plain + [
            *filter(None, sheet.levels.values())
        ]:
            time_col = known.time_col
    if not id_cols and ID in sheet.columns and ID not in (time_col, *targets):
        id_cols = [ID]
    usual = bool(id_cols or inputs) or time_col is not None or TIME in sheet.columns
    if time_col is None:
        time_col = _find_time(sheet, id_cols + targets + inputs, bool(id_cols))
    if len(sheet.levels) > 1 and named.id_col is None:
        id_cols = (
            id_cols
            if id_cols == [ID] and ID in sheet.plain
            else [label for label in sheet.levels if label != time_col]
        )
    if id_cols and sheet.parts is not None:
        raise ValueError(
            f"the tables in {sheet.name} have ids in {list_some(id_cols)}; join them into one table"
        )

    keys = id_cols + [time_col] * (time_col is not None)
    rest = [label for label in sheet.plain if label not in keys + inputs]
    if not targets and like is not None and like.names is not None:
        if known is not None and not sheet.is_series and not known.is_series:
            sheet.require(known.targets, "which the model forecasts")
        targets = like.names.tolist() * ({*like.names} <= {*rest})
    if not targets:
        targets = [TARGET] if usual and TARGET in rest else rest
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
    if id_cols and time_col is None and (further := [c for c in rest if c not in targets]):
        raise ValueError(
            f"{sheet.name} has no column {TIME!r} and none of dates; name the times as time_col, "
            f"among {list_some(further, 12)}"
        )
    order = [label for label in sheet.columns if label in keys + targets]
    return TableForm(
        id_cols,
        time_col,
        targets,
        order,
        {label: own for label, own in sheet.levels.items() if label in keys},
        [pd.Index(sheet.columns[label].iloc[:0]) for label in id_cols],
        _kinds(sheet, keys, time_col),
        sheet.library,
        sheet.is_series,
    )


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


def _kinds(sheet: Sheet, keys: list[Any], time_col: Any) -> dict[Any, str]:
    """Return the types that results must restore."""
    if sheet.library is not None:
        kinds = {label: sheet.kinds[label] for label in keys}
        text = kinds.get(time_col) in ("Categorical", "Enum")
        return {label: kind for label, kind in kinds.items() if label != time_col or not text}
    if time_col is None:
        return {}
    column = sheet.columns[time_col]
    if column.dtype.kind in "iu" or (
        isinstance(column.dtype, pd.ArrowDtype) and tells_time(column)
    ):
        return {} if column.dtype == np.int64 else {time_col: str(column.dtype)}
    dates = column.dtype == object and pd.api.types.infer_dtype(column.iloc[:16]) == "date"
    return {time_col: "dates"} if dates else {}


def side_keys(sheet: Sheet, form: TableForm | None) -> tuple[list[Any], Any]:
    """Return the id and time columns of a table of inputs. It may lack either."""
    id_cols, time_col = ([ID], TIME) if form is None else (form.id_cols, form.time_col)
    if form is not None and time_col is None:
        return id_cols * ({*id_cols} <= sheet.columns.keys()), None
    counter = isinstance(sheet.index, pd.RangeIndex) and sheet.index.start == 0
    present = sheet.plain if counter else list(sheet.columns)
    unnamed = len(sheet.levels) == 1 and form is not None and len(form.levels) > 1
    id_cols = id_cols * all(
        c in present and not (unnamed and sheet.levels.get(c, c) is None) for c in id_cols
    )
    if time_col not in present or (sheet.levels.get(time_col, time_col) is None and sheet.dated()):
        dated = [label for label in sheet.dated() if label not in id_cols]
        time_col = dated[0] if len(dated) == 1 else None
    if not id_cols and len(sheet.levels) > 1 and time_col is not None:
        id_cols = [label for label in sheet.levels if label != time_col]
    return id_cols, time_col
