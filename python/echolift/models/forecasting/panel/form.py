"""The form that the user's series came in, which results go back in."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from .coding import Codes, Coding


@dataclass(frozen=True)
class Form(Saveable):
    """The shape, the names and the library of series, and what held them."""

    flat: bool  # one-dimensional
    names: Any  # of the columns, for frames and series
    library: str | None  # of a frame or series that is not pandas'
    among: str | None = None  # "list", "dict" or "table" for many series
    # How a model sees the inputs of "exog", "past" and "static", where they have names.
    codings: dict[str, Coding] = field(default_factory=dict)
    table: TableForm | None = None  # if ids, times or inputs were columns
    each: Array | None = None  # the form of each series, if they differ in the first three fields
    # The inputs of "exog" and "past" in a raw panel, by name or else by number.
    columns: dict[str, dict[Any, Codes]] = field(default_factory=dict)
    labels: Any = None  # a frame of the columns that are constant within series, as they were given

    @property
    def many(self) -> bool:
        return self.among is not None

    def of(self, series: int) -> Form:
        return self if self.each is None else self.each[series]

    def pick(self, series: Array) -> Form:
        if self.each is None and self.labels is None:
            return self
        each = None if self.each is None else self.each[series]
        labels = None if self.labels is None else self.labels.take(series)
        return replace(self, each=each, labels=labels)

    def followed_by(self, each: list[Any], ids: list[Any]) -> Form:
        """Return the form of these series and of some more, with these `ids`."""
        form = self if self.each is None else replace(self, each=np.hstack([self.each, *each]))
        if self.table is not None and self.among == "table":
            form = replace(form, table=self.table.with_room_for(ids))
        return form

    def input_names(self, role: str) -> list[Any] | None:
        """Return the names of a role's columns in the panel, where each category has its own."""
        return self.codings[role].encoded_names() if role in self.codings else None

    def name_of(self, column: int) -> str:
        if self.names is None or self.names[column] is None:
            return "y" if self.flat else f"column {column}"
        return f"column {self.names[column]!r}"


@dataclass(frozen=True)
class TableForm(Saveable):
    """Which columns held the ids, the times and the values."""

    id_cols: list[Any]
    time_col: Any  # None if the rows are simply in order
    targets: list[Any]
    order: list[Any]  # of all those
    levels: dict[Any, Any]  # the name of each that was a level of a pandas index
    id_types: list[Any]  # an empty index per id column
    kinds: dict[Any, Any]  # the type to restore, of columns that were converted
    library: Any = None  # None is pandas
    is_series: bool = False

    def id_index(self, ids: list[Any]) -> list[pd.Index]:
        """Return each column of these ids, with its original type."""
        parts = [ids] if len(self.id_cols) == 1 else zip(*ids, strict=True)
        return [
            pd.Index(list(part), dtype=sample.dtype, tupleize_cols=False)
            for part, sample in zip(parts, self.id_types, strict=True)
        ]

    def with_room_for(self, ids: list[Any]) -> TableForm:
        """Widen the types of the id columns, if they could not hold these new ids."""
        types, kinds = list(self.id_types), dict(self.kinds)
        for i, part in enumerate([ids] if len(types) == 1 else zip(*ids, strict=True)):
            new, dtype = pd.Index(list(part), tupleize_cols=False), types[i].dtype
            plain = getattr(dtype, "numpy_dtype", dtype)
            if isinstance(dtype, pd.CategoricalDtype):
                types[i] = types[i].add_categories(new.difference(dtype.categories))
            elif dtype.kind in "iu" and any(new.to_numpy(plain) != new):
                types[i] = new[:0]
                kinds.pop(self.id_cols[i], None)
        return replace(self, id_types=types, kinds=kinds)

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
        if twice := [name for name, count in Counter(order).items() if count > 1]:
            raise ValueError(f"the result would have two columns {twice[0]!r}; rename yours")
        columns: dict[Any, Any] = dict(zip(names, values.T.copy(), strict=True))
        for name, (index, rows) in keys.items():
            if self.library is None:
                columns[name] = self._restored(index, self.kinds.get(name)).take(rows)
            elif "view" in str(self.kinds.get(name)):  # Arrow cannot take rows of a string view.
                columns[name] = self._native(index.take(rows), self.kinds[name]).to_native()
            else:
                columns[name] = self._native(index, self.kinds.get(name))[rows].to_native()
        if self.library is not None:
            return nw.from_dict({n: columns[n] for n in order}, backend=self.library).to_native()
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

    def _native(self, index: Any, kind: Any) -> Any:
        """Return an index as a Narwhals series. The `kind` is its library's type, or a name."""
        zone = getattr(index, "tz", None)
        values = index if zone is None else index.tz_convert(None)
        plain = values.dtype.kind in "biufmM" and not values.hasnans
        values = np.asarray(values) if plain else values.to_numpy(object, na_value=None).tolist()
        series = nw.new_series("", values, backend=self.library)
        if not isinstance(kind, str | None):
            own = series.to_native()
            if hasattr(kind, "index_type"):  # Arrow makes a dictionary only by encoding.
                own = own.cast(kind.value_type).dictionary_encode()
                kind = kind if index.nunique() <= 2 ** (kind.bit_width - 1) else own.type
            return nw.from_native(own.cast(kind), series_only=True)
        if zone is not None:
            return series.dt.replace_time_zone("UTC").dt.convert_time_zone(str(zone))
        if kind == "Enum" and hasattr(index, "categories"):
            return series.cast(nw.Enum(index.categories.tolist()))
        if kind and (kind in ("Categorical", "Date") or kind.startswith(("Int", "UInt"))):
            return series.cast(getattr(nw, kind))
        return series
