"""Inputs that come apart from their series: matched by id and time, or else by position."""

from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from ...._utils.columns import describe_mismatch, is_numbered
from ...._utils.typing import Array
from .form import TableForm
from .roles import side_keys
from .sheets import RowKeys, Sheet, as_ids, counts_rows, ranks_within

Columns = dict[Any, Any]  # pandas arrays by name


class Side:
    """The inputs of a role, in any form, for the `wanted` rows of series that came as `table`.

    Without times, they may also have some `spare` rows in all.
    """

    def __init__(
        self, data: Any, role: str, table: TableForm | None, wanted: RowKeys, spare: int = 0
    ) -> None:
        self.sheet = sheet = Sheet.of(data, role)
        self.table, self.wanted = table, wanted
        self.id_cols, time_col = side_keys(sheet, table, wanted.times)
        if table and self.id_cols and {*self.id_cols} < {*table.id_cols}:  # such as a shop's
            part = itemgetter(*map(table.id_cols.index, self.id_cols))
            self.wanted = replace(wanted, ids=as_ids(map(part, wanted.ids)))
        counted = sheet.n_rows - len(wanted.owners) in (0, spare) and counts_rows(sheet.index)
        by_position = counted and time_col in sheet.levels
        self.keys = keys = sheet.keyed(self.id_cols, None if by_position else time_col)
        targets = table.targets if table and sheet.named and not sheet.is_series else []
        self.labels = [c for c in sheet.plain if c not in [*self.id_cols, time_col, *targets]]
        if keys.ids is not None and wanted.ids is None:
            raise ValueError(f"{role} has ids, but the series that it goes with has none")
        if sheet.parts is not None and not isinstance(data, Mapping):
            if len(data) != len(wanted.ids):
                raise self._not_by_series()
            self.keys = replace(keys, ids=wanted.ids[keys.ids.astype(np.intp)])

    def rows(self, index: Any, name: str, after: int = 0) -> Array:
        """Return the row for each of the table `name`, which has this pandas `index` or None.

        Without times, `after` more must follow. Past inputs may lack some rows, which are -1.
        """
        rows, role = self._matched(index, after), self.sheet.name
        if (rows < 0).any() and (role == "exog" or rows.max() < 0):
            absent = self.wanted.describe(int(rows.argmin()))
            raise ValueError(f"{role} has no row for {absent}, which is a row of {name}")
        return rows

    def _matched(self, index: Any, after: int) -> Array:
        own, wanted, sheet = self.keys, self.wanted, self.sheet
        if own.times is not None:
            return own.rows_of(wanted, sheet.name)
        if self.id_cols and len(own.ids) == sheet.n_rows:  # constants
            return self._counted(np.zeros_like(wanted.ticks))
        if own.ids is None and self.table is not None:
            return self._aligned(after, index)
        needed, counts = np.bincount(wanted.owners) + after, self._counts()
        if (wrong := counts != needed).any():
            ending = ": one for each row of the history, then one for each step" if after else ""
            raise self._miscounted(int(wrong.argmax()), counts, needed, ending)
        return self._counted(ranks_within(wanted.owners))

    def future_rows(self, n_seen: Array, needs: Array, *, after_history: bool) -> Array:
        """Return the row for each to forecast, or -1. Without times, a history's may come first."""
        wanted, horizon = self.wanted, len(self.wanted.owners) // len(n_seen)
        if self.keys.times is not None:
            return self.keys.rows_of(wanted, "exog")
        if (short := (counts := self._counts()) < needs).any():
            k = int(short.argmax())
            ending = f", and so has none for {wanted.describe(k * horizon + counts[k])}"
            raise self._miscounted(k, counts, needs, ending)
        skipped = np.where(after_history & (counts == n_seen + horizon), n_seen, 0)
        if (unclear := (counts - skipped > horizon) & (counts >= n_seen)).any():
            raise ValueError(
                f"exog has {counts[unclear][0]} rows, so it may begin with the "
                f"{n_seen[unclear][0]} already seen; give only the {horizon} future rows"
            )
        return self._counted((skipped[:, None] + np.arange(horizon)).ravel())

    def _counts(self) -> Array:
        """Count the rows that there are for each wanted series."""
        own, ids = self.keys, self.wanted.ids
        if own.ids is None and ids is not None and len(ids) > 1:
            raise self._not_by_series()
        counts = np.append(np.bincount(own.owners, minlength=1), 0)
        return counts[:1] if own.ids is None else counts[own.ids.get_indexer(ids)]

    def _not_by_series(self) -> ValueError:
        count = len(self.wanted.ids)
        forms = f"a table with their ids and times, a dict by id or a list of {count} arrays"
        return ValueError(f"there are {count} series, so {self.sheet.name} must be {forms}")

    def _counted(self, numbers: Array) -> Array:
        """Return the rows that have these numbers among those of their id."""
        if self.keys.ids is None:
            return np.where(numbers < self.sheet.n_rows, numbers, -1)
        return self.keys.rows_of(replace(self.wanted, ticks=numbers), self.sheet.name)

    def _miscounted(self, k: int, counts: Array, needed: Array, ending: str) -> ValueError:
        whose = "" if self.wanted.ids is None else f" for id {self.wanted.ids[k]!r}"
        fault = f"has {counts[k]} rows{whose} and no times, but needs {needed[k]}"
        return ValueError(f"{self.sheet.name} {fault}{ending}")

    def _aligned(self, after: int, index: Any) -> Array:
        """Match a table that has neither ids nor times row by row, or by a shuffled index."""
        sheet, count = self.sheet, len(self.wanted.owners)
        if sheet.n_rows != count + after:
            fault = f"has {sheet.n_rows} rows, but needs {count + after}"
            raise ValueError(f"{sheet.name} {fault}, or the ids and times to be matched by")
        labelled = not isinstance(sheet.index, pd.RangeIndex | None) and index is not None
        if labelled and sheet.index.is_unique and index.is_unique:
            rows = np.asarray(sheet.index.get_indexer(index))
            return rows if rows.min() >= 0 else np.arange(count)
        return np.arange(count)

    def columns(self, rows: Array, names: list[Any] | None = None, constants: Any = ()) -> Columns:
        """Return some rows, where -1 is missing. A model's `names` apply as they suit."""
        own = self.labels if names is None else self._named(names, constants)
        columns, gaps = (self.sheet.columns[label].array for label in self.labels), rows.min() < 0
        return {name: x.take(rows, allow_fill=gaps) for name, x in zip(own, columns, strict=True)}

    def _named(self, names: list[Any], constants: Any) -> list[Any]:
        """Labels are compared as text. If either side has none, columns count by position."""
        varying = [name for name in names if name not in constants]
        labels, sheet, known = self.labels, self.sheet, {str(name): name for name in names}
        matched = [known.get(str(label), label) for label in labels]
        if sheet.named and {*matched} >= {*varying} and (self.table or len(labels) == len(names)):
            return matched
        for wanted in varying, names:
            if len(wanted) == len(labels) and (not sheet.named or is_numbered(wanted)):
                return wanted
        if not sheet.named or is_numbered(names):
            raise wrong_width(sheet.name, len(labels), len(varying))
        if self.table is None:
            raise ValueError(describe_mismatch(sheet.name, labels, names, "the model"))
        return matched


def wrong_width(role: str, given: int, needed: int) -> ValueError:
    columns = f"{needed or 'no'} {role} column{'s' * (needed != 1)}"
    return ValueError(f"the model was fitted with {columns}, but got {given or 'none'}")
