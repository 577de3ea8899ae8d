"""The values that a forecaster took for outliers."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from .series import Labels
from .sheets import as_ids


@dataclass(frozen=True)
class Flagged(Saveable):
    """One entry per outlier. Rows count from the start of the training rows, through updates."""

    series: Array
    column: Array
    row: Array
    value: Array
    expected: Array

    _shapes = dict.fromkeys(["series", "column", "row", "value", "expected"], ("outliers",))

    @classmethod
    def none(cls) -> Flagged:
        places, values = np.empty(0, np.intp), np.empty(0)
        return cls(places, places, places, values, values)

    @classmethod
    def between(cls, raw: list[Array], cleaned: list[Array], starts: Array | int = 0) -> Flagged:
        """List where each series differs from its cleaned copy. `starts` numbers its first row."""
        values, expected = np.concatenate(raw), np.concatenate(cleaned)
        rows, columns = np.nonzero((values != expected) & ~np.isnan(values))
        offsets = np.cumsum([0, *map(len, raw)])
        series = offsets.searchsorted(rows, "right") - 1
        own = rows - (offsets[:-1] - starts)[series]
        return cls(series, columns, own, values[rows, columns], expected[rows, columns])

    def followed_by(self, later: Flagged) -> Flagged:
        names = [field.name for field in fields(self)]
        return Flagged(*(np.concatenate([getattr(self, n), getattr(later, n)]) for n in names))

    def to_frame(self, labels: list[Labels]) -> pd.DataFrame:
        """Return the table for users, given the labels of the training rows."""
        names = labels[0].names
        table: dict[str, Any] = {"series": self.series, "column": self.column, "row": self.row}
        if labels[0].has_id:
            table["series"] = as_ids(labels[i].id for i in self.series).infer_objects()
        if names is not None and list(names) != [None]:
            table["column"] = names[self.column]
        if all(own.times is not None for own in labels):
            times = [_time(labels[i], row) for i, row in zip(self.series, self.row, strict=True)]
            table["time"] = pd.Index(times) if times else labels[0].index[:0]
        frame = pd.DataFrame(table | {"value": self.value, "expected": self.expected})
        return frame.iloc[np.lexsort((self.column, self.row, self.series))].reset_index(drop=True)


def _time(labels: Labels, row: int) -> Any:
    past = int(row) - len(labels.index)
    return labels.index[row] if past < 0 else labels.future(past + 1)[-1]
