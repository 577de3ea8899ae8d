"""Scaled series, laid end to end. cpp/echolift/models/forecasting/esn/tracks.hpp explains them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...._core import preparation as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..panel import Panel
from .design import Design
from .inputs import InputScaling

_LARGEST = 1e15  # Squares of scaled values must stay finite, in float32 too.


@dataclass(frozen=True)
class TrackStarts(Saveable):
    """What the tracks of each series start from. The last three are empty before any row."""

    n_seen: Array
    columns: Array  # a `Column` of scaling.hpp for each
    tails: Array  # the last rows, scaled
    known: Array  # which of the latest values were observed
    states: Array  # of the reservoir, before those

    _shapes = {
        "n_seen": ("series",),
        "columns": ("series", "columns", "fields"),
        "known": ("series", "span", "columns"),
        "states": ("series", "tracks", "state"),
    }

    @classmethod
    def fresh(cls, columns: Array) -> TrackStarts:
        none = np.empty((len(columns), 0, 0))
        return cls(np.zeros(len(columns), np.intp), columns, none, none, none)

    def scaled(self, panel: Panel) -> Array:
        scaled = core.apply_scaling(panel, self.n_seen, self.columns)
        return _moderate(scaled, panel.values, panel, "the series")


class Tracks(core.TrackRows):
    """A track goes through the model as one sequence: a column, or a series if that is joint."""

    def __init__(
        self, panel: Panel, design: Design, inputs: InputScaling, starts: TrackStarts
    ) -> None:
        with np.errstate(over="ignore"):
            exog = _moderate(inputs.scaler.apply(panel.exog), panel.exog, panel, "exog")
        scaled = replace(panel, values=starts.scaled(panel), exog=exog)
        super().__init__(design, scaled, starts.n_seen, starts.columns, starts.tails, starts.known)
        self.design, self.input_scaling, self.starts = design, inputs, starts

    def rows(self, start: int, stop: int, dtype: Any = np.float64) -> Array:
        """Return what the reservoir takes in its step for each row."""
        return self.inputs(np.arange(start, stop)).astype(dtype, copy=False)


def _moderate(scaled: Array, given: Array, panel: Panel, name: str) -> Array:
    if (far := np.abs(scaled) > _LARGEST).any():
        row, column = np.argwhere(far)[0]
        raise ValueError(
            f"{name} is {given[row, column]:g} at row {panel.row_places()[1][row]}, column "
            f"{column}, which is too far from the values that the model was fitted on"
        )
    return scaled
