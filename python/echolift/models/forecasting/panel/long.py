"""Reads tables whose columns hold ids, times and inputs beside the values."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...._utils.typing import Array
from .calendar import Calendar
from .checks import require_input_width
from .coding import Coding, as_floats, list_some
from .core import Panel, offsets_of
from .form import Form
from .placing import Given, Stamps, explain_repeat
from .roles import Named, find_form, names_in, side_keys
from .sheets import RowKeys, Sheet, as_ids, counts_rows

_ROLES = ("exog", "past", "static")
Columns = dict[Any, Any]


class LongTable:
    """A table, or a dict or list of them, with the inputs that go with it.

    `like` is the form of a fitted model, whose columns these must be. If the table is a history,
    `exog` also has `horizon` future rows.
    """

    def __init__(
        self,
        y: Any,
        inputs: dict[str, Any],
        name: str,
        named: Named,
        like: Form | None,
        horizon: int = 0,
    ) -> None:
        self.sheet = sheet = Sheet.of(y, name)
        if not sheet.n_rows:
            raise ValueError(f"{name} must be a series with at least one row; got an empty table")
        self.like, self.horizon = like, horizon
        self.listed = {r: names_in(x, sheet.plain, sheet.n_rows) for r, x in inputs.items()}
        self.sides = {r: x for r, x in inputs.items() if x is not None and self.listed[r] is None}
        for role, labels in self.listed.items():
            sheet.require(labels or [], f"which {role} names")
        taken = [label for labels in self.listed.values() for label in labels or []]
        self.form = form = find_form(sheet, named, taken, like)
        self.keys = sheet.keyed(form.id_cols, form.time_col)
        self.among = "table" if form.id_cols else None
        if sheet.parts is not None:
            self.among = "list" if isinstance(y, list | tuple) else "dict"
        self.counts = np.bincount(self.keys.owners, minlength=len(self.ids))
        if not self.counts.all():
            raise ValueError(f"{name}[{self.ids[int(self.counts.argmin())]!r}] has no rows")
        self.order = self._sorting()

    @property
    def ids(self) -> list[Any]:
        return [None] if self.keys.ids is None else list(self.keys.ids.tolist())

    def read(self, static: Array | None = None) -> Given:
        """Return one series per id. They follow fitted ones if `static` has those' constants."""
        sheet, keys, table = self.sheet, self.keys, self.form
        columns = [as_floats(sheet.columns[c], c, sheet.name) for c in table.targets]
        values = np.column_stack(columns)
        _require_finite(values, table.targets, sheet.name, keys, allow_nan=True)
        codings, arrays = self._inputs(following=static is not None)
        timed = keys.times is not None
        if static is None:
            static = arrays["static"]
        else:
            assert self.like is not None
            _warn_of_changes(self.like, sheet.columns, static, keys)
            timed &= not (table.time_col in sheet.levels and counts_rows(sheet.index))
        values, exog, past, ticks = (
            array if self.order is None else array[self.order]
            for array in (values, arrays["exog"], arrays["past"], keys.ticks)
        )
        names, count = as_ids(table.targets), len(self.counts)
        form = Form(len(names) == 1, names, table.library, self.among, codings, table)
        ids = None if self.among == "list" else keys.ids
        offsets, calendar = offsets_of(self.counts), Calendar.undated(count)
        panel = Panel(values, exog, past, static, offsets, ids, calendar, form)
        return Given(panel, [Stamps(np.arange(count), keys.times, ticks)] if timed else [])

    def _sorting(self) -> Array | None:
        """Return the order of the rows by id and time, or None if they are in it."""
        combined = self.keys.combined()
        if (combined[1:] > combined[:-1]).all():
            return None
        order = np.argsort(combined)
        if (same := np.diff(combined[order]) == 0).any():
            raise self._repeated(int(order[same.argmax()]), combined)
        return order

    def _repeated(self, row: int, combined: Array) -> ValueError:
        advice = "keep one"
        for label, column in self.sheet.columns.items():
            if label in [*self.form.id_cols, self.form.time_col] or column.dtype.kind == "f":
                continue
            codes, distinct = pd.factorize(column)
            pairs = pd.Index(combined * (len(distinct) + 1) + codes)
            if 2 * len(distinct) <= len(codes) and pairs.is_unique:
                id_col = [*self.form.id_cols, label] if self.form.id_cols else label
                advice = f"if column {label!r} tells series apart, give id_col={id_col!r}"
                break
        else:
            if not self.form.id_cols:
                advice += ", or name the column that tells series apart as id_col"
            advice = explain_repeat(self.keys.times[self.keys.ticks[row]], advice)
        return ValueError(
            f"{self.sheet.name} has repeated rows for {self.keys.describe(row)}; {advice}"
        )

    def _inputs(self, *, following: bool) -> tuple[dict[str, Coding], dict[str, Array]]:
        """Return the coding and the numbers of each role: by given row, or constants by series."""
        like = self.like
        known = {role: like.codings.get(role) if like else None for role in _ROLES}
        if like is None or (like.table is None and known["exog"] is None):
            columns = self._found()
        else:
            roles = _ROLES[:2] if following else _ROLES
            columns = {role: self._wanted(role, known[role]) for role in roles}
        codings, arrays = {}, {}
        for role, own in columns.items():
            keys = self.keys
            if role == "static":
                rows = self._first_rows()
                own = {label: column.iloc[rows] for label, column in own.items()}
                keys = replace(keys, owners=keys.owners[rows], ticks=keys.ticks[rows])
            coding = codings[role] = known[role] or Coding.learn(own, role)
            arrays[role] = coding.encode(list(own.values()), len(keys.owners), role)
            _require_finite(arrays[role], coding.sources(), role, keys, allow_nan=True)
        return codings, arrays

    def _first_rows(self) -> Array:
        firsts = self.counts.cumsum() - self.counts
        return firsts if self.order is None else self.order[firsts]

    def _found(self) -> dict[str, Columns]:
        """Sort the inputs into roles, for a model that has none yet."""
        sheet, listed = self.sheet, self.listed
        past = {label: sheet.columns[label] for label in listed["past"] or []}
        if "past" in self.sides:
            past = self._side("past")[0]
        further = [label for label in sheet.plain if label not in [*self.form.order, *past]]
        exog = {
            c: sheet.columns[c] for c in (further if listed["exog"] is None else listed["exog"])
        }
        unnamed: Columns = {}
        if "exog" in self.sides:
            side, named = self._side("exog")
            if named:
                exog |= {label: column for label, column in side.items() if label not in past}
            else:
                unnamed = side
        static = {}
        if self.like is None:
            firsts = self._first_rows()[self.keys.owners] if exog else None
            static = {label: c for label, c in exog.items() if _is_constant(c, firsts)}
        exog = {label: column for label, column in exog.items() if label not in static}
        return {"exog": exog | unnamed, "past": past, "static": static}

    def _wanted(self, role: str, coding: Coding | None) -> Columns:
        """Find a fitted model's inputs, in the table itself or beside it."""
        names, source = coding.names if coding else [], "past" if role == "past" else "exog"
        own = {label: self.sheet.columns[label] for label in self.sheet.plain}
        enough = own.keys() >= {*names} and (self.horizon or role == "static")
        offered = role == source or (
            source in self.sides and {*names} & {*self._sheet_of(source).columns}
        )
        if source in self.sides and offered and not enough:
            side, named = self._side(source)
            if coding is None:
                return side if role == source else {}
            if role == source:
                side = _by_position(side, names, named)
                if side and not names:
                    raise ValueError(f"the model was fitted with no {role} columns, but got some")
            own |= side
        if absent := [label for label in names if label not in own]:
            raise ValueError(
                f"the model was fitted with the {'constant' if role == 'static' else role} column "
                f"{absent[0]!r}, which is neither in {self.sheet.name} nor in {source}"
            )
        return {label: own[label] for label in names}

    def _sheet_of(self, role: str) -> Sheet:
        if not isinstance(side := self.sides[role], Sheet):
            side = self.sides[role] = Sheet.of(side, role)
        return side

    def _side(self, role: str) -> tuple[Columns, bool]:
        """Return the columns of a separate table for each given row, and whether they are named."""
        side, keys = self._sheet_of(role), self.keys
        id_cols, time_col = side_keys(side, self.form)
        own = side.keyed(id_cols, time_col)
        _require_ids(own, keys, role)
        spare = self.horizon * (role == "exog")
        if time_col is not None:
            rows = own.rows_of(keys, role)
        elif own.ids is None:
            rows = self._aligned(side, spare)
        elif len(own.ids) == side.n_rows:
            rows = own.rows_of(replace(keys, ticks=0 * keys.ticks), role)
        else:
            counted = self.sheet.keyed(self.form.id_cols, None)
            _require_counts(own, counted, self.counts + spare, role)
            rows = own.rows_of(counted, role)
        if (rows < 0).any() and (role == "exog" or rows.max() < 0):
            raise ValueError(
                f"{role} has no row for {keys.describe(int(rows.argmin()))}, which is a row of "
                f"{self.sheet.name}"
            )
        targets = self.form.targets if side.named and not side.is_series else []
        labels = [c for c in side.plain if c not in [*id_cols, time_col, *targets]]
        return _taken(side, labels, rows), side.named

    def _aligned(self, side: Sheet, spare: int) -> Array:
        """Match a table that has neither ids nor times row by row."""
        sheet = self.sheet
        if side.n_rows != sheet.n_rows + spare:
            keys = [label for label in self.form.order if label not in self.form.targets]
            raise ValueError(
                f"{side.name} has {side.n_rows} rows, but needs {sheet.n_rows + spare}"
                + (f", or the columns {list_some(keys)} to be matched by" if keys else "")
            )
        if side.index is not None and sheet.index is not None and side.index.is_unique:
            rows = side.index.get_indexer(sheet.index)
            counts = isinstance(side.index, pd.RangeIndex)
            if not counts and sheet.index.is_unique and rows.min() >= 0:
                return np.asarray(rows)
        return np.arange(sheet.n_rows)


def read_future_table(exog: Any, ahead: Panel, n_seen: Array | None) -> Array:
    """Return the inputs for the rows of `ahead`, which are equally many for each series.

    Rows that have no times are counted: they may begin with the `n_seen` of a history.
    """
    side, n_series, like, wanted = Sheet.of(exog, "exog"), len(ahead), ahead.form, ahead.row_keys()
    id_cols, time_col = side_keys(side, like.table)
    own, horizon = side.keyed(id_cols, time_col), len(wanted.owners) // n_series
    _require_ids(own, wanted, "exog")
    if time_col is not None:
        rows = own.rows_of(wanted, "exog")
    else:
        if own.ids is None and n_series > 1:
            raise ValueError(
                f"there are {n_series} series, so exog must be a table with their ids and times, "
                "or a dict by id"
            )
        counted = replace(wanted, times=None, ticks=np.tile(np.arange(horizon), n_series))
        if n_seen is not None and side.n_rows > len(wanted.owners):
            counted = replace(counted, ticks=counted.ticks + n_seen.repeat(horizon))
        _require_counts(own, counted, counted.ticks[horizon - 1 :: horizon] + 1, "exog")
        rows = own.rows_of(counted, "exog")
    if (rows < 0).any():
        raise ValueError(
            f"exog has no row for {wanted.describe(int(rows.argmin()))}, which is a row to forecast"
        )
    labels = [label for label in side.plain if label not in [*id_cols, time_col]]
    coding = like.codings.get("exog") or Coding.of_numbers(labels)
    if not coding.names and like.table is not None:
        idle = like.table.targets + [n for known in like.codings.values() for n in known.names]
        require_input_width(len([label for label in labels if label not in idle]), 0)
    columns = _by_position(_taken(side, labels, rows), coding.names, side.named)
    if not columns.keys() >= {*coding.names}:
        side.require(coding.names, "which the model was fitted with")
    values = coding.encode([columns[label] for label in coding.names], len(rows), "exog")
    _require_finite(values, coding.sources(), "exog", wanted, allow_nan=False)
    _warn_of_changes(like, columns, ahead.static, wanted)
    return values


def _taken(sheet: Sheet, labels: list[Any], rows: Array) -> Columns:
    """Return some rows of some columns. The row -1 is missing."""
    columns = {label: sheet.columns[label].reset_index(drop=True) for label in labels}
    if rows.min() < 0:
        return {label: column.reindex(rows) for label, column in columns.items()}
    return {label: column.take(rows) for label, column in columns.items()}


def _by_position(columns: Columns, names: list[Any], named: bool) -> Columns:
    """Give the model's names to columns that have none, or if the model's are mere numbers."""
    numbered = names in ([None], list(range(len(names))))
    if len(columns) == len(names) and (numbered or not named):
        return dict(zip(names, columns.values(), strict=True))
    return columns


def _require_ids(own: RowKeys, wanted: RowKeys, role: str) -> None:
    if own.ids is not None and wanted.ids is None:
        raise ValueError(f"{role} has ids, but the series that it goes with has none")
    if own.times is not None and wanted.times is None:
        raise ValueError(f"{role} has times, but the series that it goes with have none")


def _require_counts(own: RowKeys, wanted: RowKeys, needed: Array, role: str) -> None:
    """Rows without times must be just as many as those that they go with."""
    counts = np.append(np.bincount(own.owners), 0)
    counts = counts[:1] if own.ids is None else counts[own.ids.get_indexer(wanted.ids)]
    if (wrong := counts != needed).any():
        k = int(wrong.argmax())
        whose = "" if wanted.ids is None else f" for id {wanted.ids[k]!r}"
        raise ValueError(f"{role} has {counts[k]} rows{whose} and no times, but needs {needed[k]}")


def _is_constant(column: Any, firsts: Any) -> bool:
    """Tell whether each row has the value of the first of its series."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = column.to_numpy()
        return bool(np.array_equal(values, values[firsts], equal_nan=column.dtype.kind == "f"))
    if column.dtype.kind in "mM":
        return False
    codes = pd.factorize(column)[0]
    return bool((codes == codes[firsts]).all())


def _require_finite(
    values: Array, labels: list[Any], name: str, keys: RowKeys, *, allow_nan: bool
) -> None:
    if (bad := np.isinf(values) if allow_nan else ~np.isfinite(values)).any():
        row, column = np.argwhere(bad)[0].tolist()
        fault = "has no value" if np.isnan(values[row, column]) else "is infinite"
        raise ValueError(f"column {labels[column]!r} of {name} {fault} for {keys.describe(row)}")


def _warn_of_changes(like: Form, columns: Columns, static: Array, keys: RowKeys) -> None:
    """Report a column that was constant within each series in fit, and no longer is."""
    if (coding := like.codings.get("static")) is None:
        return
    sources = coding.sources()
    for i, label in enumerate(coding.names):
        if label not in columns:
            continue
        one = Coding([label], coding.categories[i : i + 1], coding.shares[i : i + 1])
        now = one.encode([columns[label]], len(keys.owners), "static")
        fitted = static[:, [source == label for source in sources]][keys.owners]
        if (changed := (np.abs(now - fitted) > 1e-6 * np.abs(fitted)).any(axis=1)).any():
            warnings.warn(
                f"column {label!r} never varied within a series in fit, so its change for "
                f"{keys.describe(int(changed.argmax()))} is ignored",
                stacklevel=2,
            )
