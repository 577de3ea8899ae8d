"""The columns of the user's table, from which results are built in the same library and types."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ..._utils.estimator import Saveable
from ..._utils.typing import Array


@dataclass(frozen=True)
class TableForm(Saveable):
    """Which columns held the ids, the times and the values."""

    id_cols: list[Any]
    time_col: Any  # None if the rows are simply in order
    targets: list[Any]
    order: list[Any]  # of all those
    levels: dict[Any, Any]  # the name of each that was a level of a pandas index
    id_types: list[Any]  # an empty index per id column
    kinds: dict[Any, str]  # the type to restore, of columns that were converted
    library: Any = None  # None is pandas
    is_series: bool = False

    def id_index(self, ids: list[Any]) -> list[pd.Index]:
        """Return each column of these ids, with its original type."""
        parts = [ids] if len(self.id_cols) == 1 else zip(*ids, strict=True)
        return [
            pd.Index(list(part), dtype=sample.dtype, tupleize_cols=False)
            for part, sample in zip(parts, self.id_types, strict=True)
        ]

    def build(
        self, keys: dict[Any, tuple[Any, Array]], values: Array, versions: pd.Index | None = None
    ) -> Any:
        """Return a table. Each key column is given as an index and the place of each row in it.

        `values` has a column per target, or per target and version, such as a quantile.
        """
        names, order = self.targets, [name for name in self.order if name in keys]
        if versions is not None:
            names = [f"{target}_{version}" for target in self.targets for version in versions]
        order = [*order, *names] if versions is not None else self.order
        numbers = dict(zip(names, values.T.copy(), strict=True))
        if self.library is not None:
            columns = numbers | {
                name: self._native(index, self.kinds.get(name))[rows].to_native()
                for name, (index, rows) in keys.items()
            }
            return nw.from_dict({n: columns[n] for n in order}, backend=self.library).to_native()

        columns = numbers | {
            name: self._restored(index, self.kinds.get(name)).take(rows)
            for name, (index, rows) in keys.items()
        }
        frame = pd.DataFrame({n: columns[n] for n in order if n not in self.levels}, copy=False)
        if levels := [columns[n].rename(own) for n, own in self.levels.items() if n in keys]:
            frame.index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
        if not self.is_series:
            return frame
        if versions is not None:
            return frame.set_axis(versions, axis=1)
        return frame.iloc[:, 0].rename(self.targets[0])

    @staticmethod
    def _restored(index: Any, kind: str | None) -> Any:
        if kind == "dates":
            return pd.Index(index.date, dtype=object)
        return index if kind is None else index.astype(kind)

    def _native(self, index: Any, kind: str | None) -> Any:
        """Return an index as a Narwhals series."""
        categories = getattr(index, "categories", None)
        zone = getattr(index, "tz", None)
        values = index if zone is None else index.tz_convert(None)
        values = np.asarray(values) if values.dtype.kind in "biufmM" else values.tolist()
        if kind == "Date":
            values = values.astype("M8[D]")
        series = nw.new_series("", values, backend=self.library)
        if zone is not None:
            return series.dt.replace_time_zone("UTC").dt.convert_time_zone(str(zone))
        if kind == "Enum" and categories is not None:
            return series.cast(nw.Enum(categories.tolist()))
        if kind is not None and (kind == "Categorical" or kind.startswith(("Int", "UInt"))):
            return series.cast(getattr(nw, kind))
        return series
