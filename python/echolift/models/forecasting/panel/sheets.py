"""A table of any library as pandas columns, and its rows keyed by id and time."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from ...._utils.columns import collect, describe_mismatch, first_frame, library_of, view_of
from ...._utils.typing import Array
from ....tables.time.dates import DATE, parse_dates
from ....tables.time.packed import find_packing
from ....tables.time.stamps import native_times
from .coding import holds_text, list_some

_CALENDAR = re.compile(
    r"(year.?)?(week|month|quarter)|year|day|date(.?time)?|time(.?stamp)?|period"
)
_ROW_NUMBERS = "__index_level_0__"  # what Arrow and Parquet call an unnamed pandas index
_DIGITS = re.compile(r"([0-9]{1,30})")


def is_many(y: Any) -> bool:
    """Tell a dict, a list of arrays or a 3-D array from one series. Nested lists are rows."""
    if isinstance(y, list | tuple):
        return len(y) > 0 and bool(library_of(y[0]) or len(getattr(y[0], "shape", ())))
    return isinstance(y, Mapping) or len(getattr(y, "shape", ())) == 3


def is_empty(data: Any) -> bool:
    """Tell whether a series or a table in memory has no rows."""
    shape = getattr(data, "shape", None)
    if shape is None:
        return isinstance(data, list | tuple | Mapping) and not data
    return len(shape) > 0 and isinstance(shape[0], int) and shape[0] == 0


def as_ids(ids: Any) -> pd.Index:
    return pd.Index(list(ids), dtype=object, tupleize_cols=False)


def counts_rows(index: Any) -> bool:
    """Recognise the index that pandas gives to rows that have none."""
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1


def named_like_time(label: Any) -> bool:
    return _CALENDAR.fullmatch(str(label).casefold()) is not None


def _spells_time(label: Any, column: Any) -> bool:
    """Tell whether a column called "week" or the like has dates as text, or packed in integers."""
    if not named_like_time(label) or not len(column) or column.hasnans:
        return False
    if column.dtype.kind in "iu":
        return find_packing(np.unique(column.to_numpy()), label) is not None
    return DATE.match(str(column.iloc[0])) is not None


def tells_time(column: Any) -> bool:
    """Tell whether a pandas column or index holds dates or periods."""
    if column.dtype == np.dtype(object):
        return pd.api.types.infer_dtype(np.asarray(column)[:16]) in ("date", "datetime")
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


@dataclass
class Sheet:
    """The columns of a table, and the levels of its index, as pandas Series."""

    name: str
    columns: dict[Any, Any]
    n_rows: int
    levels: dict[Any, Any] = field(default_factory=dict)  # the own name of each, which may be None
    kinds: dict[Any, Any] = field(default_factory=dict)  # of columns that were not pandas'
    index: Any = None
    library: str | None = None
    named: bool = True
    is_series: bool = False
    parts: tuple[pd.Index, Array] | None = None  # the keys of a dict or list, and each row's

    @classmethod
    def of(cls, data: Any, name: str) -> Sheet:
        """Read a frame, a series or an array, or a dict or list of them laid end to end."""
        if is_many(data):
            return cls._joined(data if isinstance(data, Mapping) else dict(enumerate(data)), name)
        data = collect(data)
        if isinstance(data, pd.Series):
            return cls._of_pandas({data.name: data}, data.index, name, is_series=True)
        if isinstance(data, pd.DataFrame):
            if data.columns.has_duplicates:
                twice = data.columns[data.columns.duplicated()][0]
                raise ValueError(f"{name} has the column {twice!r} twice")
            return cls._of_pandas(dict(data.items()), data.index, name, is_series=False)
        if (view := view_of(data)) is None:
            if not np.ndim(data):
                raise ValueError(f"{name} must be a series with at least one row; got {data!r:.60}")
            rows = np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
            own = enumerate(rows.T if rows.ndim > 1 else [rows])
            arrays = {j: pd.Series(column, copy=False) for j, column in own}
            return cls(name, arrays, len(rows), named=False)
        frame = view.to_frame() if isinstance(view, nw.Series) else view
        if frame.schema.get(_ROW_NUMBERS) == nw.Int64:
            frame = frame.drop(_ROW_NUMBERS)
        series = {label: _decoded(frame[label]) for label in frame.columns}
        columns = {label: _pandas_column(column) for label, column in series.items()}
        kinds = {label: _kind(frame[label]) for label in frame.columns}
        named = frame.columns != [""]
        return cls(name, columns, len(frame), kinds=kinds, library=library_of(data), named=named)

    @classmethod
    def _of_pandas(cls, columns: dict[Any, Any], index: Any, name: str, is_series: bool) -> Sheet:
        columns = {label: _without_view(column) for label, column in columns.items()}
        sheet = cls(name, columns, len(index), index=index, is_series=is_series)
        sheet.named = list(columns) != [None]
        for i, own in enumerate(index.names):
            if (label := f"level {i}" if own is None else own) not in columns:
                columns[label] = pd.Series(index.get_level_values(i))
                sheet.levels[label] = own
        return sheet

    @classmethod
    def _joined(cls, data: Mapping[Any, Any], name: str) -> Sheet:
        parts = {key: collect(part) for key, part in data.items() if not is_empty(part)}
        if not parts:
            raise ValueError(f"{name} holds no series")
        own = list(parts.values())
        leader = first_frame(part for part in own if not isinstance(part, (np.ndarray, pd.Series)))
        key = next(key for key, part in parts.items() if leader is None or part is leader)
        first = cls.of(parts[key], f"{name}[{key!r}]")
        if all(type(part) is np.ndarray and part.shape[1:] == own[0].shape[1:] for part in own):
            sheet = cls.of(np.concatenate(own), name)
        elif all(isinstance(part, pd.Series) for part in own):
            sheet = cls.of(pd.concat(own), name)
        else:
            frames = [first._like(part, f"{name}[{key!r}]") for key, part in parts.items()]
            rows = cls.of(pd.concat(frames, ignore_index=first.index is None), name)
            columns = rows.columns if first.levels else {c: rows.columns[c] for c in rows.plain}
            sheet = replace(first, name=name, columns=columns, n_rows=rows.n_rows)
            sheet.levels = rows.levels if first.levels else {}
        owners = np.arange(len(own)).repeat(list(map(len, own)))
        return replace(sheet, index=first.index, parts=(as_ids(parts), owners))

    def _like(self, part: Any, name: str) -> pd.DataFrame:
        """Return a frame with this sheet's columns. A lone column may have a name of its own."""
        if isinstance(part, pd.DataFrame) and list(part.columns) == self.plain:
            return part
        other, labels = Sheet.of(part, name), self.plain
        if {*other.plain} == {*labels}:
            columns = {label: other.columns[label].array for label in labels}
        elif len(other.plain) == len(labels) and not (self.named and other.named and labels[1:]):
            columns = dict(zip(labels, (other.columns[c].array for c in other.plain), strict=True))
        else:
            raise ValueError(describe_mismatch(name, other.plain, labels, self.name))
        return pd.DataFrame(columns, other.index)

    @property
    def plain(self) -> list[Any]:
        """The labels of the columns proper."""
        return [label for label in self.columns if label not in self.levels]

    def require(self, labels: list[Any], why: str) -> None:
        for label in labels:
            if not pd.api.types.is_hashable(label) or label not in self.columns:
                shown = [c for c in self.columns if self.levels.get(c, c) is not None]
                raise ValueError(
                    f"{self.name} has no column {label!r}, {why}; it has {list_some(shown, 12)}"
                )

    def dated(self) -> list[Any]:
        """Return the levels that hold dates or, if none does, the columns that do."""
        found = [label for label, column in self.columns.items() if tells_time(column)]
        found = found or [label for label in self.plain if _spells_time(label, self.columns[label])]
        return [label for label in found if label in self.levels] or found

    def keyed(self, id_cols: list[Any], time_col: Any) -> RowKeys:
        ids, owners = self.parts or (None, np.zeros(self.n_rows, np.intp))
        if id_cols:
            ids, owners = self._ids(id_cols)
        if time_col is None:
            return RowKeys(ids, owners, None, ranks_within(owners))
        ticks, times = self._distinct(time_col, "time")
        same, times = pd.factorize(self._times(times, time_col), sort=True)
        # Only the index itself knows its calendar.
        for level in getattr(self.index, "levels", [self.index]):
            if getattr(level, "freq", None) is not None or isinstance(level, pd.RangeIndex):
                whole = level if level.is_monotonic_increasing else level[::-1]
                first = whole.get_indexer(times[:1])[0] if whole.dtype == times.dtype else -1
                if first >= 0 and (part := whole[first : first + len(times)]).equals(times):
                    times = part
        return RowKeys(ids, owners, times.rename(self.levels.get(time_col, time_col)), same[ticks])

    def _distinct(self, label: Any, what: str) -> tuple[Array, Any]:
        try:
            codes, values = pd.factorize(self.columns[label])
        except (TypeError, NotImplementedError):  # lists, and Arrow's extension types
            kind = self.kinds.get(label, self.columns[label].dtype)
            raise ValueError(
                f"the {what}s in column {label!r} of {self.name} are of type {kind}, which cannot "
                "be matched; convert the column to text or integers"
            ) from None
        if codes.min(initial=0) < 0:
            raise ValueError(
                f"row {codes.argmin()} of {self.name} has no {what} in column {label!r}; "
                "drop or correct it"
            )
        return codes, values

    def _ids(self, labels: list[Any]) -> tuple[pd.Index, Array]:
        """Return the ids in their natural order, and the place of each row's among them."""
        owners, parts = None, []
        for label in labels:
            codes, values = self._distinct(label, "id")
            order = _natural_order(values)
            codes, values = np.argsort(order)[codes], as_ids(values.take(order).tolist())
            if owners is None:
                owners, parts = codes, [values]
            else:
                owners, pairs = pd.factorize(owners * len(values) + codes, sort=True)
                earlier, own = np.divmod(pairs, len(values))
                parts = [*(part[earlier] for part in parts), values[own]]
        assert owners is not None
        return parts[0] if len(parts) == 1 else as_ids(zip(*parts, strict=True)), owners

    def _times(self, values: Any, label: Any) -> Any:
        if isinstance(values, pd.CategoricalIndex):
            values = values.categories[values.codes]
        values = native_times(values)
        if values.dtype.kind in "iufmM" or isinstance(values, pd.PeriodIndex):
            return values
        try:
            return parse_dates(pd.Series(values.map(str), dtype=object, name=label), utc=True)[0]
        except ValueError as error:
            cause = re.sub(
                r"^line \d+: |(;|, or not in the date_order) ?[^;]*(;.*)?$", "", str(error)
            )
            raise ValueError(
                f"in {self.name}, {cause}; convert the column to dates, or name another as time_col"
            ) from None


@dataclass(frozen=True)
class RowKeys:
    """The id and time of some rows. Without times, `ticks` counts the rows of each id."""

    ids: Any  # distinct, or None for one series
    owners: Array
    times: Any  # distinct and sorted, or None
    ticks: Array

    def describe(self, row: int) -> str:
        tick = self.ticks[row]
        when = f"row {tick}" if self.times is None else spelt(self.times[tick])
        return when if self.ids is None else f"id {self.ids[self.owners[row]]!r} at {when}"

    def pick(self, rows: Array | slice) -> RowKeys:
        return RowKeys(self.ids, self.owners[rows], self.times, self.ticks[rows])

    def combined(self) -> Array:
        """Return one number per row, which orders the rows by id and then by time."""
        return self.owners.astype(np.int64) * (int(self.ticks.max(initial=0)) + 1) + self.ticks

    def rows_of(self, wanted: RowKeys, name: str) -> Array:
        """Return the row that has each wanted id and time, or -1."""
        own = pd.Index(self.combined())
        if not own.is_unique:
            twice = self.describe(int(own.duplicated().argmax()))
            raise ValueError(f"{name} has more than one row for {twice}; keep one")
        owners, ticks = np.zeros_like(wanted.owners), wanted.ticks
        if self.ids is not None:
            owners = self.ids.get_indexer(wanted.ids)[wanted.owners]
        if self.times is not None:
            ticks = self.times.get_indexer(wanted.times)[ticks]
        width = int(self.ticks.max(initial=0)) + 1
        known = (owners >= 0) & (ticks >= 0) & (ticks < width)
        return own.get_indexer(pd.Index(np.where(known, owners * width + ticks, -1)))


def spelt(time: Any) -> str:
    return str(time).removesuffix(" 00:00:00")


def ranks_within(owners: Array) -> Array:
    """Number the rows of each owner from zero."""
    order, counts = np.argsort(owners, kind="stable"), np.bincount(owners)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - (counts.cumsum() - counts).repeat(counts)
    return ranks


def _natural_order(values: Any) -> Array:
    """Sort ids with "s2" before "s10", so that no result depends on the order of the rows."""
    if values.dtype.kind in "biufmM" or getattr(values, "ordered", False):
        return np.asarray(values.argsort())
    keys = []
    for value in values.tolist():
        pieces: list[Any] = _DIGITS.split(str(value))
        pieces[1::2] = map(int, pieces[1::2])
        keys.append((pieces, repr(value)))
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)


def _kind(column: Any) -> Any:
    """Return a column's type in Arrow or polars, or else the name that Narwhals gives it."""
    if column.implementation.is_pyarrow():
        return column.to_native().type
    own = column.implementation.is_polars() and column.dtype not in (nw.Enum, nw.Object)
    return column.to_native().dtype if own else type(column.dtype).__name__


def _without_view(column: Any) -> Any:
    """Return Arrow's string views as its plain strings, since pandas cannot take rows of them."""
    if str(getattr(column.dtype, "pyarrow_dtype", "")) != "string_view":
        return column
    strings = column.array.__arrow_array__().to_pylist()  # Arrow 16 has no cast for them.
    return pd.Series(strings, column.index, "large_string[pyarrow]", column.name)


def _decoded(column: Any) -> Any:
    """Unfold an Arrow dictionary of anything but text, which Narwhals would take for text."""
    kind = getattr(getattr(column.to_native(), "type", None), "value_type", None)
    if column.dtype != nw.Categorical or kind is None or "string" in str(kind):
        return column
    return nw.from_native(column.to_native().cast(kind), series_only=True)


def _pandas_column(column: Any) -> Any:
    """Convert a Narwhals series, without making a Python string per row."""
    dtype = column.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        text, ordered = column.cast(nw.String), dtype == nw.Enum
        names = list(dtype.categories) if ordered else text.drop_nulls().unique().to_list()
        if not names:
            return pd.Series(np.full(len(text), np.nan))
        numbers = list(range(len(names)))
        codes = text.fill_null(names[0]).replace_strict(names, numbers, return_dtype=nw.Int32)
        places = np.where(text.is_null().to_numpy(), -1, codes.to_numpy())
        result = pd.Series(pd.Categorical.from_codes(places, as_ids(names), ordered))
        spells_numbers = dtype == nw.String and not holds_text(as_ids(names))
        return result.astype(object) if spells_numbers else result
    if dtype == nw.Date:
        column = column.cast(nw.Datetime("ms"))
    elif zone := getattr(dtype, "time_zone", None):
        utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(utc).dt.tz_localize("UTC").dt.tz_convert(zone)
    elif dtype in (nw.Int128, nw.UInt128):  # NumPy has no such type.
        return pd.Series(column.to_list())
    elif dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    return pd.Series(column.to_numpy(), copy=False)
