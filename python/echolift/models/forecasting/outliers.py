"""The values that a forecaster took for outliers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from .panel import Panel


@dataclass(frozen=True)
class Outliers(Saveable):
    """One entry per outlier. Rows count from the start of their series, through updates."""

    series: Array
    column: Array
    row: Array
    value: Array
    expected: Array

    _shapes = dict.fromkeys(["series", "column", "row", "value", "expected"], ("outliers",))

    @classmethod
    def none(cls) -> Outliers:
        places, values = np.empty(0, np.intp), np.empty(0)
        return cls(places, places, places, values, values)

    def to_frame(self, panel: Panel) -> pd.DataFrame:
        """Return the table for users, given the rows that these outliers are among."""
        names = panel.form.names
        table: dict[str, Any] = {"series": self.series, "column": self.column, "row": self.row}
        if panel.keys is not None:
            table["series"] = panel.keys[self.series].infer_objects()
        if names is not None and list(names) != [None]:
            table["column"] = names[self.column]
        if panel.calendar.is_dated:
            times, starts = panel.calendar.times(panel.lengths)
            table["time"] = times[starts[self.series] + self.row]
        frame = pd.DataFrame(table | {"value": self.value, "expected": self.expected})
        return frame.iloc[np.lexsort((self.column, self.row, self.series))].reset_index(drop=True)
