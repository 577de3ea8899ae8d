"""Results that are more than one forecast, in the form of the user's series."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..._utils.columns import build_frame
from ..._utils.typing import Array
from .series import Labels


def wrap_versions(labels: Labels, values: Array, keys: pd.Index) -> Any:
    """Return (version, step, column) values, such as quantiles, that `keys` tell apart."""
    if labels.index is None and not labels.library:
        return values[:, :, 0] if labels.flat else values
    table = values.transpose(1, 2, 0).reshape(values.shape[1], -1)
    if labels.index is None:
        prefixes = [""] if labels.flat else [f"{name}_" for name in labels.names]
        names = [f"{prefix}{key}" for prefix in prefixes for key in keys]
        return build_frame(table, names, labels.library)
    index = labels.wrap(values[0]).index
    if labels.flat:
        return pd.DataFrame(table, index, keys)
    columns = pd.MultiIndex.from_product(
        [labels.names.to_flat_index(), keys], names=["column", keys.name]
    )
    return pd.DataFrame(table, index, columns)


def wrap_past(labels: Labels, values: Array) -> Any:
    """Return one row for each row of the series itself."""
    if labels.index is None:
        return labels.wrap(values)
    if labels.flat:
        return pd.Series(values[:, 0], labels.index, name=labels.names[0])
    return pd.DataFrame(values, labels.index, labels.names)


def list_columns(chosen: Array, labels: list[Labels], name: str, many: bool, most: int = 5) -> str:
    """Name the first few of the (series, column) places that are `chosen`."""
    places, parts = np.argwhere(chosen), []
    for i, j in places[:most]:
        column = labels[i].name_of(j)
        if not many:
            parts.append(name if column == "y" else column)
        else:
            parts.append(f"{name}[{i}]" if column == "y" else f"{column} of {name}[{i}]")
    return ", ".join(parts) + f" and {len(places) - most:,} more" * (len(places) > most)
