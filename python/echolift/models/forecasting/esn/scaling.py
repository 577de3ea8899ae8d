"""From the user's units to a model's, and back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...._core import preparation as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ..panel import Panel
from .design import Design

# Squares of scaled values must stay finite, in float32 too.
_LARGEST = 1e15
_FIELDS = ["unit", "knee", "center", "slope", "scale", "extent"]
_FIELDS += ["lost_slope", "breakpoint", "low", "high"]


@dataclass(frozen=True)
class Scaling(Saveable):
    """A `ColumnScaling` of cpp/echolift/models/forecasting/esn/scaling.hpp for each column."""

    table: Array

    _shapes = {"table": ("series", "columns", len(_FIELDS))}

    @classmethod
    def fit(cls, panel: Panel, design: Design | None, n_rows: Array | None = None) -> Scaling:
        """Measure each series, on its first `n_rows`. With no design, standardise it."""
        table = np.empty((len(panel), panel.values.shape[1], len(_FIELDS)))
        settings = (design.log, design.level_rows, design.season) if design else (False, 0, 0)
        n_rows = panel.lengths if n_rows is None else as_block(n_rows, np.intp)
        rows = table.reshape(-1, len(_FIELDS))
        core.measure_scaling(as_block(panel.values), panel.offsets, n_rows, *settings, rows)
        return cls(table)

    def __getitem__(self, field: str) -> Array:
        return self.table[..., _FIELDS.index(field)]

    def by_track(self, width: int, tracks: Array) -> Scaling:
        """Return the scaling of these tracks, shaped for (track, step, column) arrays."""
        return Scaling(self.table.reshape(-1, 1, width, len(_FIELDS))[tracks])

    def pick(self, series: Array, n_skipped: Array) -> Scaling:
        """Return that of some series, for rows that begin `n_skipped` after the fitted ones."""
        picked = Scaling(self.table[series])
        picked["breakpoint"][:] -= n_skipped[:, None]
        return picked

    def apply(self, panel: Panel, clocks: Array) -> Array:
        """Scale the rows of each series, of which the first has the number in `clocks`."""
        out, table = np.empty(panel.values.shape), as_block(self.table).reshape(-1, len(_FIELDS))
        core.apply_scaling(as_block(panel.values), panel.offsets, clocks, table, out)
        require_moderate(out, panel.values, panel.offsets, "the series")
        return out

    def invert(self, scaled: Array, times: Array) -> Array:
        """Return forecasts in the user's units. Call it on the result of `by_track`."""
        rows = as_block(scaled).reshape(-1, scaled.shape[-2] * scaled.shape[-1])
        out = np.empty(rows.shape)
        core.invert_scaling(rows, times, self.table.reshape(-1, len(_FIELDS)), out)
        return out.reshape(scaled.shape)


def deviations(panel: Panel) -> Array:
    """Return the standard deviation of each (series, column), or the size of a constant one."""
    scaling = Scaling.fit(panel, None)
    return scaling["unit"] * np.where(scaling["scale"] > 1e-14, scaling["scale"], 1)


def require_moderate(scaled: Array, values: Array, offsets: Array, name: str) -> None:
    if (far := np.abs(scaled) > _LARGEST).any():
        row, column = np.argwhere(far)[0]
        start = offsets[offsets.searchsorted(row, "right") - 1]
        raise ValueError(
            f"{name} is {values[row, column]:g} at row {row - start}, column {column}, which is "
            "too far from the values that the model was fitted on"
        )
