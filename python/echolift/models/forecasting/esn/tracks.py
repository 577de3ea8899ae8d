"""Scaled series, laid end to end for the compiled loops.

A track is what goes through the model as one sequence: a column, or a whole series if the model is
joint. An origin is the number of the first row to forecast, counted over all tracks.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...._core import forecast as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ..panel import Panel, offsets_of, ranges
from .design import Design
from .inputs import InputScaling
from .scaling import Scaling


@dataclass(frozen=True)
class Tracks(Saveable):
    """Track `k` has the rows from `offsets[k]` to `offsets[k + 1]`, scaled and with gaps filled.

    `values`, `exog` and `levels` also hold each track's context, so `places` finds a row in them.
    """

    design: Design
    scaling: Scaling
    input_scaling: InputScaling
    values: Array
    exog: Array
    known: Array  # which values were observed
    offsets: Array
    clocks: Array  # the number of each track's first row within its series
    first_known: Array  # the number of the series' first row that has a value of the track
    gaps: Array  # `gaps_before` each track's first row
    volatility: Array
    starts: Array | None = None  # the states before those rows; None is rest

    _shapes = {
        **dict.fromkeys(["clocks", "first_known"], ("tracks",)),
        **dict.fromkeys(["gaps", "volatility"], ("tracks", "width")),
        "values": ("padded", "width"),
        "exog": ("padded", "exog"),
        "input_scaling.ranges": (2, "exog"),
        "known": ("rows", "width"),
        "starts": ("tracks", "state"),
    }

    @classmethod
    def of(
        cls, panel: Panel, design: Design, scaling: Scaling, inputs: InputScaling, shifts: Any = 0
    ) -> Tracks:
        """Scale whole series, and take `shifts` from them. The context repeats the first values."""
        scaled = scaling.apply(panel, np.zeros(len(panel), np.intp)) - shifts
        exog, width = inputs.apply(panel.exog, panel.offsets), design.width(scaled.shape[1])
        first_values, first_rows = _first_values(scaled, panel.offsets)
        first_inputs = _first_values(exog, panel.offsets)[0]
        n_tracks = first_values.size // width
        empty = cls(
            design,
            scaling,
            inputs,
            values=first_values.reshape(-1, width).repeat(design.context, axis=0),
            exog=first_inputs.repeat(design.context * n_tracks // len(panel), axis=0),
            known=np.empty((0, width), bool),
            offsets=np.zeros(n_tracks + 1, np.intp),
            clocks=np.zeros(n_tracks, np.intp),
            first_known=first_rows.reshape(-1, width).min(axis=1),
            gaps=np.zeros((n_tracks, width), np.intp),
            volatility=np.zeros((n_tracks, width)),
        )
        return empty.extended(scaled, exog, panel.offsets)

    def extended(self, values: Array, exog: Array, offsets: Array) -> Tracks:
        """Add scaled rows, which these offsets divide among the series."""
        design, lengths = self.design, np.diff(offsets).repeat(self.per_series)
        values = self.laid_out(values, offsets)
        known = _interleaved(self.known, self.lengths, ~np.isnan(values), lengths)
        values, exog = (
            _interleaved(old, self.lengths + design.context, new, lengths)
            for old, new in [(self.values, values), (self.exog, exog[self._sources(offsets)])]
        )
        for array in values, exog:  # No context has a gap, so no track is filled from another.
            core.fill_gaps(array, design.context, design.season)
        offsets = offsets_of(self.lengths + lengths)
        return replace(self, values=values, exog=exog, known=known, offsets=offsets)

    def _sources(self, offsets: Array) -> Array | slice:
        """Return the row of a panel that each row of its tracks comes from."""
        if (count := self.per_series) == 1:
            return slice(None)
        return ranges(offsets[:-1].repeat(count), offsets[1:].repeat(count))

    def laid_out(self, values: Array, offsets: Array) -> Array:
        """Return the (row, column) values of a panel as tracks."""
        if (count := self.per_series) == 1:
            return values
        columns = (np.arange(len(self.clocks)) % count).repeat(np.diff(offsets).repeat(count))
        return values[self._sources(offsets), columns, None]

    def last(self, n_rows: Array, starts: Array) -> Tracks:
        """Return the last rows of each track, given the states before them."""
        stops, context = self.offsets[1:], self.design.context
        ends = self.places(stops - 1) + 1
        padded = ranges(ends - n_rows - context, ends)
        gaps, volatility = self.gaps_before(stops - n_rows)
        kept = replace(self, values=self.values[padded], exog=self.exog[padded], starts=starts)
        kept = replace(kept, known=self.known[ranges(stops - n_rows, stops)], gaps=gaps)
        clocks = self.clocks + self.lengths - n_rows
        return replace(kept, offsets=offsets_of(n_rows), clocks=clocks, volatility=volatility)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def n_columns(self) -> int:
        """The number of values that the reservoir takes."""
        return self.width + self.exog.shape[1]

    @property
    def per_series(self) -> int:
        return self.scaling.table.shape[1] // self.width

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def n_seen(self) -> Array:
        """The number of rows in each series, up to the end of its tracks."""
        return as_block((self.clocks + self.lengths)[:: self.per_series], np.intp)

    @cached_property
    def levels(self) -> Array:
        return _trailing_means(self.values, self.design.level_rows)

    def reach(self, horizon: int) -> int:
        """Return the rows whose inputs a forecast reads. Past inputs are known for whole spans."""
        ahead, span = self.input_scaling.autocorrelations, self.design.span
        only_ahead = ahead is None or ahead.shape[1] == self.exog.shape[1]
        return horizon if only_ahead else span * -(-horizon // span)

    def origins(self, series: Array, rows: Array) -> Array:
        """Return the (origin, track of its series) origins at these rows of these series."""
        tracks = series[:, None] * self.per_series + np.arange(self.per_series)
        return self.offsets[tracks] - self.clocks[tracks] + rows[:, None]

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

    def training_origins(self, n_learnt: Array | None = None) -> Array:
        """Return the origins that are worth learning from, beyond the rows that were learnt."""
        design, span = self.design, self.design.span
        counts = np.concatenate([[0], np.cumsum(self.known.mean(axis=1))])
        first = self.first_known + design.first_origin
        if n_learnt is not None:
            first = np.maximum(first, n_learnt.repeat(self.per_series) - span + 1)
        first = self.offsets[:-1] + np.maximum(first - self.clocks, 0)
        varies = self.scaling["extent"].reshape(-1, self.width).any(axis=1)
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

    def gaps_before(self, origins: Array) -> tuple[Array, Array]:
        """Count the missing rows just before each origin, and give the volatility before those.

        That is how far the latest rows strayed from their means. Both are (origin, column).
        """
        short = max(self.design.calm_rows // 8, 1)  # about half a horizon
        strays = np.abs(self.values - _trailing_means(self.values, short))
        volatility = _trailing_means(strays, self.design.calm_rows - short)
        tracks = self.track_of(origins)
        ends = np.zeros((len(self.known) + 1, self.width), np.intp)
        np.maximum.accumulate(self.known * np.arange(1, len(ends))[:, None], out=ends[1:])
        ends = np.maximum(ends[origins], self.offsets[tracks, None])
        gaps = origins[:, None] - ends
        volatility = volatility[self.places(origins)[:, None] - gaps, np.arange(self.width)]
        earlier = np.where(ends == self.offsets[tracks, None], self.gaps[tracks], 0)
        return gaps + earlier, np.where(earlier > 0, self.volatility[tracks], volatility)

    def _check_state(self) -> None:
        n_series, n_columns = self.scaling["scale"].shape
        n_tracks, n_rows = n_series * n_columns // self.design.width(n_columns), len(self.known)
        wanted = n_tracks, n_tracks + 1, 0, n_rows, n_rows + n_tracks * self.design.context
        found = len(self.clocks), len(self.offsets), *self.offsets[[0, -1]], len(self.values)
        if found != wanted or (self.lengths < 1).any():
            raise ValueError("the last rows of the series have a wrong shape")


def _first_values(values: Array, offsets: Array) -> tuple[Array, Array]:
    """Return the first value of each (series, column) and its row, or zeros if it has none."""
    rows = np.where(np.isnan(values), len(values), np.arange(len(values))[:, None])
    starts = offsets[:-1, None]
    firsts = np.minimum.reduceat(rows, offsets[:-1])
    firsts = np.where(firsts < len(values), firsts, starts)
    return np.nan_to_num(np.take_along_axis(values, firsts, axis=0)), firsts - starts


def _interleaved(first: Array, first_lengths: Array, second: Array, second_lengths: Array) -> Array:
    """Put each run of rows of `second` after the same run of `first`."""
    if len(first_lengths) == 1:
        return as_block(np.concatenate([first, second]), first.dtype)
    lengths = np.column_stack([first_lengths, second_lengths]).ravel()
    later = (np.arange(len(lengths)) % 2 == 1).repeat(lengths)
    out = np.empty((len(later), first.shape[1]), first.dtype)
    out[~later], out[later] = first, second
    return out


def _trailing_means(values: Array, window: int) -> Array:
    """Return the mean of the `window` rows before each row."""
    out = np.empty(values.shape)
    core.trailing_means(as_block(values), window, out)
    return out


def _windows(values: Array, starts: Array, length: int) -> Array:
    """Return a (start, row, column) copy of the rows from each start."""
    return sliding_window_view(values, (length, values.shape[1]))[starts, 0]
