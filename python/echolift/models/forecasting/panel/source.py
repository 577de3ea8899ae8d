"""The rows that a caller gave, in any form, before their times and inputs are made sense of."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...._utils.typing import Array
from .coding import as_floats
from .core import Panel, offsets_of, ranges
from .form import Form, TableForm
from .parts import read_parts
from .placing import Stamps, explain_repeat
from .roles import Named, find_form, is_table, names_in
from .sheets import RowKeys, Sheet, as_ids, counts_rows
from .sides import Side


class Source:
    """The values as a `panel` without a calendar, their `stamps`, and what came beside them.

    `like` is the form of a fitted model, whose columns these must be. The rows of a table are
    sorted in the panel, by `order`. They stay as they came in `columns` and `keys`.
    """

    def __init__(
        self, y: Any, inputs: dict[str, Any], name: str, named: Named, like: Any, updating: bool
    ) -> None:
        self.name, self.index = name, None
        self.columns: dict[Any, Any] = {}  # those that are neither ids, times nor targets
        self.listed: dict[str, list[Any] | None] = dict.fromkeys(inputs)  # of those, by role
        self.order: Array | slice = slice(None)
        if is_table(y, inputs["exog"], inputs["past"], named, like):
            self.panel, self.stamps = self._read_table(y, inputs, named, like, updating)
        else:
            self.panel, self.stamps = read_parts(y, name, like, updating)
        self.sides = {r: x for r, x in inputs.items() if x is not None and self.listed[r] is None}

    def side(self, role: str, after: int = 0) -> Side:
        """Return the inputs that came beside the rows, which may go on for `after` more."""
        panel = self.panel
        return Side(self.sides[role], role, panel.form.table, self.keys, after * len(panel))

    @cached_property
    def keys(self) -> RowKeys:
        """The id and the time of each row. A table has set them already."""
        rows, offsets = self.panel.row_keys(), self.panel.offsets
        if sum(len(own.series) for own in self.stamps) < len(self.panel):
            return rows
        first, *others = (own.times for own in self.stamps)
        edges = offsets_of([len(own.times) for own in self.stamps])
        for (series, _, ticks, _), edge in zip(self.stamps, edges, strict=False):
            rows.ticks[ranges(offsets[series], offsets[series + 1])] = edge + ticks
        return RowKeys(rows.ids, rows.owners, first.append(others) if others else first, rows.ticks)

    def _read_table(
        self, y: Any, inputs: dict[str, Any], named: Named, like: Form | None, updating: bool
    ) -> tuple[Panel, list[Stamps]]:
        sheet = Sheet.of(y, self.name)
        if not sheet.n_rows or (sheet.parts is not None and len(sheet.parts[0]) < len(y)):
            raise ValueError(f"each table in {self.name} must have at least one row")
        self.listed = {r: names_in(x, sheet.plain, sheet.n_rows) for r, x in inputs.items()}
        for role, labels in self.listed.items():
            sheet.require(labels or [], f"which {role} names")
        taken = [label for labels in self.listed.values() for label in labels or []]
        table = find_form(sheet, named, taken, like)
        self.keys = keys = sheet.keyed(table.id_cols, table.time_col)
        self.columns = {c: sheet.columns[c].array for c in sheet.plain if c not in table.order}
        self.index, combined = sheet.index, keys.combined()
        if not (combined[1:] > combined[:-1]).all():
            self.order = order = np.argsort(combined)
            if not updating and (same := np.diff(combined[order]) == 0).any():
                raise _repeated(sheet, table, keys, int(order[same.argmax()]))
        values = np.column_stack([as_floats(sheet.columns[c], c, self.name) for c in table.targets])
        require_finite_rows(values, table.targets, self.name, keys)
        among = "table" if table.id_cols else None
        if sheet.parts is not None:
            among = "list" if isinstance(y, list | tuple) else "dict"
        names = as_ids(table.targets)
        form = Form(len(names) == 1, names, table.library, among, table=table)
        offsets = offsets_of(np.bincount(keys.owners))
        panel = Panel.of(values[self.order], offsets, form, None if among == "list" else keys.ids)
        follows = updating and table.time_col in sheet.levels and counts_rows(sheet.index)
        if keys.times is None or follows:
            return panel, []
        return panel, [Stamps(np.arange(len(panel)), keys.times, keys.ticks[self.order])]


def _repeated(sheet: Sheet, table: TableForm, keys: RowKeys, row: int) -> ValueError:
    advice, combined = "keep one", keys.combined()
    for label, column in sheet.columns.items():
        if label in [*table.id_cols, table.time_col] or column.dtype.kind == "f":
            continue
        codes, distinct = pd.factorize(column)
        pairs = pd.Index(combined * (len(distinct) + 1) + codes)
        if 2 * len(distinct) <= len(codes) and pairs.is_unique:
            id_col = [*table.id_cols, label] if table.id_cols else label
            advice = f"if column {label!r} tells series apart, give id_col={id_col!r}"
            break
    else:
        if not table.id_cols:
            advice += ", or name the column that tells series apart as id_col"
        advice = explain_repeat(keys.times[keys.ticks[row]], advice)
    return ValueError(f"{sheet.name} has repeated rows for {keys.describe(row)}; {advice}")


def require_finite_rows(values: Array, labels: list[Any], name: str, keys: RowKeys) -> None:
    if (bad := np.isinf(values)).any():
        row, column = np.argwhere(bad)[0].tolist()
        where = keys.describe(row)
        raise ValueError(f"column {labels[column]!r} of {name} is infinite for {where}")
