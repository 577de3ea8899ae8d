"""Takes outliers and steps out of a series before the network sees it.

Each row is judged by the rows before it, so backtests stay causal and updates may come in any
chunks. cpp/echolift/kernels/guard.hpp gives the rule, and guarding.hpp the limits.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...._core import preparation as core
from ...._utils.typing import Array
from ..outliers import Outliers
from ..panel import Panel


class Repair(NamedTuple):
    """Rows as the network sees them, and the way back: `value = gain * repaired + shift`."""

    given: Panel
    panel: Panel
    maps: Array  # (row, column, 2): the gain and the shift before each row
    runs: Array  # 1 or 2 for an outlier, 3 for a step, and otherwise 0
    guards: Array  # after these rows

    @classmethod
    def of(cls, given: Panel, guards: Array, n_past: Array) -> Repair:
        """Repair the next rows of each series, or its first if `n_past` of them are known."""
        values, maps, runs, guards = core.guard(given, guards, n_past)
        return cls(given, replace(given, values=values), maps, runs, guards)

    def outliers(self, earlier: Outliers, n_seen: Array) -> Outliers:
        """Add the outliers of the rows after `n_seen`, and drop those that began a step."""
        places, columns = at = np.nonzero(self.runs)
        if not len(places):
            return earlier
        series, rows = (numbers[places] for numbers in self.given.row_places())
        gain, shift = self.maps[at].T
        expected = gain * self.panel.values[at] + shift
        later = series, columns, rows + n_seen[series], self.given.values[at], expected
        arrays = list(map(np.concatenate, zip(vars(earlier).values(), later, strict=True)))
        order = np.lexsort(arrays[2::-1])
        steps = np.flatnonzero(np.r_[0 * earlier.row, self.runs[at]][order] == core.step_run)
        kept = np.delete(order, steps[:, None] - np.arange(core.step_run))
        return Outliers(*(array[kept] for array in arrays))
