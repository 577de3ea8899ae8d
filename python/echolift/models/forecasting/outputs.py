"""Results in the form of the user's series."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.columns import build_frame
from ..._utils.typing import Array
from .rows import Forms
from .series import Labels


def wrap(
    forms: Forms, values: Array, lengths: Array, many: bool, versions: pd.Index | None = None
) -> Any:
    """Return the rows that `forms` label, which are laid end to end, in the user's form.

    With `versions`, such as quantiles, `values` is (row, column, version).
    """
    first = forms.distinct[0]
    if first.among == "table":
        return _table(forms, values, lengths, versions)
    indexes: dict[tuple[int, ...], Any] = {}
    parts, edges = [], pairwise([0, *lengths.cumsum().tolist()])
    for choice, span, edge in zip(forms.choices.tolist(), forms.spans.tolist(), edges, strict=True):
        labels, index = forms.distinct[choice], None
        if labels.times is not None:
            if (key := (id(labels.times), *span)) not in indexes:
                indexes[key] = labels.times[slice(*span)]
            index = indexes[key]
        parts.append(_one(labels, index, values[slice(*edge)], versions))
    if first.among == "dict":
        return dict(zip(forms.ids or [], parts, strict=True))
    return parts if many else parts[0]


def _table(forms: Forms, values: Array, lengths: Array, versions: pd.Index | None) -> Any:
    form, rows = forms.distinct[0].table, forms.keys(lengths)
    assert form is not None
    ids = form.id_index(forms.ids or [])
    keys = {name: (index, rows.owners) for name, index in zip(form.id_cols, ids, strict=True)}
    if form.time_col is not None:
        keys[form.time_col] = rows.times, rows.ticks
    return form.build(keys, values.reshape(len(values), -1), versions)


def _one(labels: Labels, index: Any, values: Array, versions: pd.Index | None) -> Any:
    table = values.reshape(len(values), -1)
    if (form := labels.table) is not None:
        keys = {} if index is None else {form.time_col: (index, np.arange(len(index)))}
        return form.build(keys, table, versions)
    if versions is None:
        if index is None:
            values = values[:, 0] if labels.flat else values
            return build_frame(values, labels.names, labels.library) if labels.library else values
        if labels.flat:
            return pd.Series(values[:, 0], index, name=labels.names[0], copy=False)
        return pd.DataFrame(values, index, labels.names, copy=False)
    if index is None and not labels.library:
        values = np.ascontiguousarray(values.transpose(2, 0, 1))
        return values[:, :, 0] if labels.flat else values
    if index is None:
        prefixes = [""] if labels.flat else [f"{name}_" for name in labels.names]
        names = [f"{prefix}{key}" for prefix in prefixes for key in versions]
        return build_frame(table, names, labels.library)
    if labels.flat:
        return pd.DataFrame(table, index, versions)
    columns = pd.MultiIndex.from_product(
        [labels.names.to_flat_index(), versions], names=["column", versions.name]
    )
    return pd.DataFrame(table, index, columns)


def list_columns(chosen: Array, labels: list[Labels], name: str, many: bool, most: int = 5) -> str:
    """Name the first few of the (series, column) places that are `chosen`."""
    places, parts = np.argwhere(chosen), []
    for i, j in places[:most].tolist():
        column, series = labels[i].name_of(j), labels[i].called(name, i)
        if not many:
            parts.append(name if column == "y" else column)
        elif column == "y" or (labels[i].has_id and labels[i].flat):
            parts.append(series)
        else:
            parts.append(f"{column} of {series}")
    return ", ".join(parts) + f" and {len(places) - most:,} more" * (len(places) > most)
