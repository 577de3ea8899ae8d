"""Single series picked from many, for drawing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..models.forecasting.panel.coding import as_floats
from ..models.forecasting.panel.roles import Named, find_form, is_table
from ..models.forecasting.panel.sheets import Sheet, is_many


class SeriesById:
    """The series in any form that a forecaster takes, by id. Their rows need not be even."""

    def __init__(self, data: Any, name: str, named: Named) -> None:
        self._name, self._named, self._parts = name, named, {}
        if is_many(data):
            self._parts = dict(data) if isinstance(data, Mapping) else dict(enumerate(data))
            if not self._parts:
                raise ValueError(f"{name} holds no series")
            self.ids = list(self._parts)
            self.timed: bool = SeriesById(self._parts[self.ids[0]], name, named).timed
            return
        self._sheet = sheet = Sheet.of(data, name)
        self._targets, id_cols, time_col = sheet.plain, [], next(iter(sheet.levels), None)
        if is_table(data, None, None, named, None):
            form = find_form(sheet, named, [], None)
            self._targets, id_cols, time_col = form.targets, form.id_cols, form.time_col
        self._keys = keys = sheet.keyed(id_cols, time_col)
        self.ids = [None] if keys.ids is None else keys.ids.tolist()
        self.timed = time_col is not None

    def __getitem__(self, key: Any) -> pd.DataFrame:
        if key not in self.ids:
            raise ValueError(f"{self._name} has no series {key!r}")
        if self._parts:
            return SeriesById(self._parts[key], self._name, self._named)[None]
        keys = self._keys
        rows = np.flatnonzero(keys.owners == self.ids.index(key))
        rows = rows[keys.ticks[rows].argsort()]
        values = [
            as_floats(self._sheet.columns[c].iloc[rows], c, self._name) for c in self._targets
        ]
        times = keys.ticks[rows] if keys.times is None else keys.times[keys.ticks[rows]]
        return pd.DataFrame(np.column_stack(values), times, pd.Index(self._targets, dtype=object))
