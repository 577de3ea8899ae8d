"""Scaled series, laid end to end for the compiled loops.

A track is what goes through the model as one sequence: a column, or a whole series if the model is
joint. An origin is the number of the first row to forecast, counted over all tracks.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...._utils.estimator import Saveable
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ..gaps import filled
from ..panel import Series, ranges
from .design import Design
from .scaling import Scaling, require_moderate, trailing_means


@dataclass(frozen=True)
class Stretch(Saveable):
    """Consecutive rows of one series, scaled and without gaps, after `Design.context` more."""

    values: Array
    exog: Array
    known: Array  # which values were observed, without the context
    clock: int  # the number of the first row after the context
    born: Array  # the number of each column's first observed row
    states: Array | None = None  # of its tracks before the first row; None is rest
    noisy_states: Array | None = None  # the same with training noise, while it has been learning

    _shapes = {
        "values": ("padded", "columns"),
        "exog": ("padded", "exog"),
        "known": ("rows", "columns"),
        "born": ("columns",),
        "states": ("tracks", "state"),
        "noisy_states": ("tracks", "state"),
    }

    @property
    def end(self) -> int:
        return self.clock + len(self.known)

    def last(self, n_rows: int, states: Array | None) -> Stretch:
        """Return a copy of the last rows, given the states before them."""
        cut = len(self.known) - n_rows
        arrays = (array[cut:].copy() for array in (self.values, self.exog, self.known))
        values, exog, known = arrays
        return Stretch(values, exog, known, self.clock + cut, self.born, states)


@dataclass(frozen=True)
class Encoder(Saveable):
    """Turns series into stretches."""

    design: Design
    scaling: Scaling
    exog_scaler: ColumnScaler

    def encode(
        self, number: int, series: Series, before: Stretch | None = None, offsets: Array | int = 0
    ) -> Stretch:
        """Scale series `number` from its start, or as the rows that follow `before`.

        `offsets` are taken from the scaled values.
        """
        design, known = self.design, ~np.isnan(series.values)
        values = self.scaling.apply(number, series.values, before.end if before else 0)
        values -= offsets
        with np.errstate(over="ignore"):
            exog = self.exog_scaler.apply(series.exog)
        require_moderate(exog, series.exog, "exog")
        if before is None:
            values, exog = (filled(a, design.context, design.season) for a in (values, exog))
            return Stretch(values, exog, known, 0, known.argmax(axis=0))
        return Stretch(
            filled(values, before.values, design.season),
            filled(exog, before.exog, design.season),
            np.concatenate([before.known, known]),
            before.clock,
            before.born,
            before.states,
        )

    def tracks(self, panel: list[Series]) -> Tracks:
        return Tracks(self, [self.encode(i, series) for i, series in enumerate(panel)])


def fit_exog_scaler(panel: list[Series]) -> ColumnScaler:
    scaler = ColumnScaler(panel[0].exog.shape[1])
    if len(scaler.mean):
        for series in panel:
            scaler = scaler.updated(filled(series.exog, 1, 0)[1:])
    return scaler


def end_to_end(arrays: list[Array], width: int) -> Array:
    """Lay (rows, columns) arrays out as tracks of `width` columns."""
    parts = [array.T.reshape(-1, 1) if width == 1 else array for array in arrays]
    return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)


class Tracks:
    """Track `k` has the rows from `offsets[k]` to `offsets[k + 1]`.

    `values`, `exog` and `levels` also hold each track's context, so `places` finds a row in them.
    """

    def __init__(self, encoder: Encoder, stretches: list[Stretch]) -> None:
        self.design = design = encoder.design
        self.scaling = encoder.scaling
        self.stretches = stretches
        n_columns = stretches[0].values.shape[1]
        self.width = design.width(n_columns)
        self.per_series = count = n_columns // self.width
        self.values = end_to_end([s.values for s in stretches], self.width)
        self.exog = np.concatenate([np.tile(s.exog, (count, 1)) for s in stretches])
        self.n_columns = self.width + self.exog.shape[1]  # that the reservoir takes
        self.levels = trailing_means(self.values, design.level_rows)
        self.lengths = np.repeat([len(s.known) for s in stretches], count)
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths)])
        self.clocks = np.repeat([s.clock for s in stretches], count)
        states = [s.states for s in stretches if s.states is not None]
        self.starts = np.concatenate(states) if states else None

    def track_of(self, rows: Array) -> Array:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def places(self, rows: Array) -> Array:
        return rows + (self.track_of(rows) + 1) * self.design.context

    def times(self, rows: Array) -> Array:
        """Return the number of each row within its own series."""
        tracks = self.track_of(rows)
        return rows - self.offsets[tracks] + self.clocks[tracks]

    def scaling_at(self, rows: Array) -> Scaling:
        return self.scaling.by_track(self.width, self.track_of(rows))

    def rows(self, start: int, stop: int, dtype: Any = np.float64) -> Array:
        return self.inputs(np.arange(start, stop), dtype)

    def inputs(self, rows: Array, dtype: np.dtype[np.floating]) -> Array:
        """Return what the reservoir takes in its step for each row."""
        places = self.places(rows)
        changes = self.values[places - 1] - self.levels[places - 1]
        return as_block(np.hstack([changes, self.exog[places]]), dtype)

    def training_origins(self, learnt: list[int] | None = None) -> Array:
        """Return the origins that are worth learning from and were not among the `learnt` rows."""
        design, span = self.design, self.design.span
        known = end_to_end([s.known for s in self.stretches], self.width).mean(axis=1)
        counts = np.concatenate([[0], np.cumsum(known)])
        born = np.array([s.born for s in self.stretches]).reshape(-1, self.width).min(axis=1)
        first = born + design.first_origin
        if learnt is not None:
            first = np.maximum(first, np.repeat(learnt, self.per_series) - span + 1)
        first = self.offsets[:-1] + np.maximum(first - self.clocks, 0)
        varies = self.scaling.extent.reshape(-1, self.width).any(axis=1)
        origins = ranges(first, np.where(varies | ~varies.any(), self.offsets[1:] - span + 1, 0))
        return origins[counts[origins + span] - counts[origins] >= design.least_known * span]

    def write_direct(self, origins: Array, out: Array) -> None:
        """Write the lags and the exogenous inputs that the readout sees at each origin."""
        design, places = self.design, self.places(origins)
        split = design.lags * self.width
        lags = _windows(self.values, places - design.lags, design.lags)
        lags -= self.levels[places, None]
        out[:, :split] = lags.reshape(len(out), split)
        if self.exog.shape[1]:
            exog = _windows(self.exog, places - design.exog_lags, design.exog_lags + design.span)
            out[:, split:] = exog.reshape(len(out), -1)

    def targets(self, origins: Array) -> Array:
        places = self.places(origins)
        targets = _windows(self.values, places, self.design.span)
        targets -= self.levels[places, None]
        return targets.reshape(len(origins), -1)

    def volatility(self) -> Array:
        """Return, in the layout of `values`, how far the rows before each one strayed."""
        short = max(self.design.calm_rows // 8, 1)  # about half a horizon
        strays = np.abs(self.values - trailing_means(self.values, short))
        return trailing_means(strays, self.design.calm_rows - short)


def _windows(values: Array, starts: Array, length: int) -> Array:
    """Return a (start, row, column) copy of the rows from each start."""
    return sliding_window_view(values, (length, values.shape[1]))[starts, 0]
