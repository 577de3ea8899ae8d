"""Takes outliers and steps out of a series before the network sees it.

Each row is judged by the rows before it, so backtests stay causal and updates may come in any
chunks. cpp/echolift/kernels/guard.hpp gives the rule, and guarding.hpp the limits.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...._core import preparation as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ..outliers import Outliers
from ..panel import Panel


class Repair(NamedTuple):
    """Rows as the network sees them, and the way back: `value = gain * repaired + shift`."""

    panel: Panel
    maps: Array  # (row, column, 2): the gain and the shift after each row
    runs: Array  # 1 or 2 for an outlier, 3 for a step, and otherwise 0
    guard: SeriesGuard  # after these rows

    def outliers(self, earlier: Outliers, given: Panel, clocks: Array) -> Outliers:
        """Add the outliers of rows numbered from `clocks`, and drop those that began a step."""
        places, columns = at = np.nonzero(self.runs)
        if not len(places):
            return earlier
        series = given.offsets.searchsorted(places, "right") - 1
        gain, shift = self.maps[at].T
        rows, expected = places + (clocks - given.offsets[:-1])[series], self.panel.values[at]
        later = series, columns, rows, given.values[at], gain * expected + shift
        arrays = list(map(np.concatenate, zip(vars(earlier).values(), later, strict=True)))
        order = np.lexsort(arrays[2::-1])
        steps = np.flatnonzero(np.r_[0 * earlier.row, self.runs[at]][order] == core.step_run)
        kept = np.delete(order, steps[:, None] - np.arange(core.step_run))
        return Outliers(*(array[kept] for array in arrays))


@dataclass(frozen=True)
class SeriesGuard(Saveable):
    """The limits of each series, and how far it has come. `states` also holds its last season."""

    limits: Array
    relative: Array  # whether a column is judged by ratios
    input_limits: Array  # a larger change in an input may explain anything
    states: Array
    last_inputs: Array
    since_jump: Array  # the rows since such a change

    _shapes = {
        **dict.fromkeys(["limits", "relative"], ("series", "columns")),
        **dict.fromkeys(["input_limits", "last_inputs"], ("series", "exog")),
        "states": ("series", "columns", "state"),
        "since_jump": ("series",),
    }

    @classmethod
    def fresh(cls, limits: Array, relative: Array, input_limits: Array, season: int) -> SeriesGuard:
        states = np.tile(core.fresh_guard_state(season), (*limits.shape, 1))
        since = np.full(len(limits), core.explained_rows, np.intp)
        return cls(limits, relative, input_limits, states, input_limits * np.nan, since)

    @classmethod
    def fit(cls, panel: Panel, season: int, log: bool | None) -> SeriesGuard:
        """Measure what is usual for each series. `log` settles `relative`, unless it is None."""
        values, exog = as_block(panel.values), as_block(panel.exog)
        shape = len(panel), values.shape[1]
        out = np.empty(shape), np.empty(shape, np.intp), np.empty((len(panel), exog.shape[1]))
        core.measure_limits(values, panel.offsets, exog, season, log, out)
        return cls.fresh(*out, season)

    @property
    def season(self) -> int:
        return self.states.shape[2] - len(core.fresh_guard_state(0))

    def restarted(self, series: Array) -> SeriesGuard:
        """Return a guard with the limits of these series, before their first rows."""
        chosen = self.limits[series], self.relative[series], self.input_limits[series]
        return self.fresh(*chosen, self.season)

    def run(self, panel: Panel, n_past: Array) -> Repair:
        """Repair the next rows of each series.

        A series' first rows have none before them, so they are judged among its first `n_past`.
        """
        states, last, since = self.states.copy(), self.last_inputs.copy(), self.since_jump.copy()
        n_rows, width = shape = panel.values.shape
        values, maps, runs = (
            np.empty(shape),
            np.empty((n_rows, 2 * width)),
            np.empty(shape, np.intp),
        )
        core.guard(
            as_block(panel.values),
            panel.offsets,
            as_block(panel.exog),
            as_block(n_past, np.intp),
            (as_block(self.limits), as_block(self.relative, np.intp), as_block(self.input_limits)),
            (states.reshape(-1, states.shape[2]), last, since),
            (values, maps, runs),
        )
        after = replace(self, states=states, last_inputs=last, since_jump=since)
        return Repair(replace(panel, values=values), maps.reshape(*shape, 2), runs, after)
