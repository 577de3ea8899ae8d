"""Outliers among the values, and inputs far outside those that a forecaster has learnt from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core import panels as core
from ..._utils.estimator import Saveable
from ..._utils.runtime import warn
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


def input_ranges(exog: Array) -> Array:
    """Return the least and the greatest value of each input, as two rows."""
    return np.stack([np.fmin.reduce(exog), np.fmax.reduce(exog)])


def warn_of_far_inputs(future: Array, ranges: Array, names: Any) -> Array:
    """Name the first input whose effect could only be guessed, and tell where such inputs are."""
    if not ranges.size:
        return np.zeros(future.shape, bool)
    exog, (low, high) = future.reshape(-1, future.shape[2]), ranges
    if (far := core.far_inputs(exog, ranges)).any():
        row, j = np.argwhere(far)[0]
        name = _name_of(j, names)
        warn(
            f"column {name} of exog is {exog[row, j]:g}, far outside the {low[j]:g} to {high[j]:g} "
            "seen in training, so its effect on the forecast is a guess"
        )
    return far.reshape(future.shape)


def warn_of_outlying_inputs(panel: Panel, outlying: Array, role: str) -> None:
    """Name the first of the inputs, by (row, column), that were taken for mistakes."""
    if outlying.any():
        place, j = np.argwhere(outlying)[0]
        series, row = (own[place] for own in panel.row_places())
        times, starts = panel.calendar.times(panel.lengths)
        time = f" ({times[starts[series] + row]})" if panel.calendar.is_dated else ""
        warn(
            f"column {_name_of(j, panel.form.input_names(role))} of {role} is "
            f"{getattr(panel, role)[place, j]:g} at row {row}{time} of "
            f"{panel.called('y', series)}, so far from its other values that it counts as missing "
            f"({outlying.sum():,} in all)"
        )


def _name_of(column: int, names: Any) -> object:
    named = names is not None and column < len(names) and names[column] is not None
    return repr(names[column]) if named else column
