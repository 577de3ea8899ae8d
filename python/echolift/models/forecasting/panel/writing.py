"""Results in the form of the user's series."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...._utils.columns import build_frame
from ...._utils.typing import Array
from .core import Panel
from .form import Form, TableForm


def write(panel: Panel, values: Array, versions: pd.Index | None = None) -> Any:
    """Return values for the rows of `panel`, with its ids and times and in its form.

    With `versions`, such as quantiles, `values` is (row, column, version).
    """
    form = panel.form
    if form.table is not None and form.among == "table":
        rows, ids = panel.row_keys(), form.table.id_index(panel.keys.tolist())
        keys = {name: (own, rows.owners) for name, own in zip(form.table.id_cols, ids, strict=True)}
        if form.table.time_col is not None:
            keys[form.table.time_col] = rows.times, rows.ticks
        return form.table.build(keys, values.reshape(len(values), -1), versions)
    each = zip(panel.calendar.indexes(panel.lengths), pairwise(panel.offsets.tolist()), strict=True)
    parts = [
        _one(form.of(k), index, values[start:stop], versions)
        for k, (index, (start, stop)) in enumerate(each)
    ]
    if form.among == "dict":
        return dict(zip(panel.keys.tolist(), parts, strict=True))
    return parts if form.many else parts[0]


def write_forecasts(ahead: Panel, values: Array, versions: pd.Index | None = None) -> Any:
    """Write (series, step, column) values, before which there may be an axis of `versions`."""
    if versions is not None:
        values = np.moveaxis(values, 0, -1)
    return write(ahead, values.reshape(-1, *values.shape[2:]), versions)


def _one(form: Form, index: Any, values: Array, versions: pd.Index | None) -> Any:
    if form.table is not None:
        keys = {} if index is None else {form.table.time_col: (index, np.arange(len(index)))}
        return form.table.build(keys, values.reshape(len(values), -1), versions)
    if versions is None:
        if index is None:
            values = values[:, 0] if form.flat else values
            return build_frame(values, form.names, form.library) if form.library else values
        if form.flat:
            return pd.Series(values[:, 0], index, name=form.names[0], copy=False)
        return pd.DataFrame(values, index, form.names, copy=False)
    if index is None and not form.library:
        values = np.ascontiguousarray(values.transpose(2, 0, 1))
        return values[:, :, 0] if form.flat else values
    table = values.reshape(len(values), -1)
    if index is None:
        prefixes = [""] if form.flat else [f"{name}_" for name in form.names]
        names = [f"{prefix}{key}" for prefix in prefixes for key in versions]
        return build_frame(table, names, form.library)
    if form.flat:
        return pd.DataFrame(table, index, versions)
    levels = [form.names.to_flat_index(), versions]
    columns = pd.MultiIndex.from_product(levels, names=["column", versions.name])
    return pd.DataFrame(table, index, columns)


def series_labels(panel: Panel, *, constants: bool = True) -> pd.DataFrame:
    """Return a row per series with its ids, and its constants as the user gave them."""
    form, labels = panel.form, pd.DataFrame(index=range(len(panel)))
    if form.table is not None and form.among == "table":
        ids = form.table.id_index(panel.keys.tolist())
        labels = pd.DataFrame(dict(zip(form.table.id_cols, ids, strict=True)))
    elif form.many:
        labels["series"] = labels.index if panel.keys is None else panel.keys.infer_objects()
    if constants and form.labels is not None:
        for name, column in form.labels.items():
            labels[name] = column.array
    return labels


def target_names(panel: Panel, width: int) -> list[Any]:
    form = panel.form
    names = form.table.targets if form.table else form.names
    if names is None or any(name is None for name in names):
        return ["y"] if width == 1 else [f"y{j}" for j in range(width)]
    return list(names)


def write_columns(panel: Panel, labels: pd.DataFrame, columns: dict[Any, Array]) -> Any:
    """Return one table of columns for the rows of `panel`, whose series have these labels.

    Labels and times are columns if the user's were, and otherwise they are the index.
    """
    rows, table = panel.row_keys(), panel.form.table
    keys = {name: (pd.Index(labels[name], tupleize_cols=False), rows.owners) for name in labels}
    time = "step" if table is None or table.time_col is None else table.time_col
    times = pd.RangeIndex(1, rows.ticks.max() + 2, name=time) if rows.times is None else rows.times
    levels, keys[time] = {name: name for name in keys} | {time: times.name}, (times, rows.ticks)
    if table is None:
        library = panel.form.library
        table = TableForm([], time, [], [], {} if library else levels, [], {}, library)
    elif table.levels:
        table = replace(table, levels=levels | table.levels)
    table = replace(table, targets=list(columns), order=[*labels, time, *columns], is_series=False)
    return table.build(keys, np.column_stack(list(columns.values())))
