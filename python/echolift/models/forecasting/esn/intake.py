"""The one way from a user's rows to the network's, and what it keeps from row to row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...._core import preparation as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..panel import Panel
from .design import Design
from .guard import Repair
from .inputs import InputScaling
from .tracks import Tracks, TrackStarts


@dataclass(frozen=True)
class SeriesState(Saveable):
    """How far each series has come. Every array has the series as its first axis."""

    starts: TrackStarts
    guards: Array  # see guarding.hpp
    bounds: Array  # see bounds.hpp
    waiting: Array  # the past inputs that the delay still holds

    _shapes = {
        "starts.n_seen": ("series",),
        "guards": ("series", "numbers"),
        "bounds": ("series", "columns", "extremes"),
        "waiting": ("series", "delay", "past"),
    }


def picked(parts: list[Any], series: Array) -> Any:
    """Return these series of some states, counted over all of them."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)[series]
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*(picked(list(field), series) for field in fields))


class TakenRows(NamedTuple):
    """Some rows at each stage of the way."""

    before: SeriesState
    waiting: Array  # after them
    repair: Repair
    tracks: Tracks

    def bounds(self, series: Array, rows: Array, horizon: int, lower: bool) -> tuple[Array, ...]:
        """Return the bounds' state after the rows, and the least and greatest forecasts."""
        state = self.repair.given, self.before.starts.n_seen, self.before.bounds
        return core.follow_bounds(*state, series, rows, horizon, lower)

    def after(self, states: Array) -> SeriesState:
        """Return the state after the rows, given the reservoir's `ending_states`."""
        n_seen, none = self.before.starts.n_seen + self.repair.given.lengths, np.empty(0, np.intp)
        states = states.reshape(len(n_seen), len(states) // len(n_seen), states.shape[1])
        starts, bounds = TrackStarts(n_seen, *self.tracks.ending(), states), self.bounds
        return SeriesState(starts, self.repair.guards, bounds(none, none, 0, True)[0], self.waiting)


@dataclass(frozen=True)
class Intake(Saveable):
    """Repairs rows, scales them and measures them from their lines."""

    design: Design
    inputs: InputScaling
    guard_season: int
    relative: bool | None  # whether outliers are judged by ratios; None asks each column
    bounds_season: int  # or 0, to keep no bounds
    yielding: str  # whether the "level" or the "slope" gives way to what later rows show

    def measured(self, panel: Panel) -> SeriesState:
        """Return the state before the first row, with what is usual in these series."""
        given = self.inputs.folded(panel)[0]
        guards = core.measure_guards(given, self.guard_season, self.relative)
        repaired = Repair.of(given, guards, given.lengths).panel
        columns = core.measure_columns(repaired, given.lengths, self.design, self.yielding)
        return self._start(guards, columns)

    def rewound(self, state: SeriesState, series: Array, n_past: Array) -> SeriesState:
        """Return the state of these series before the first row of a history of `n_past`."""
        columns = core.aligned_columns(state.starts.columns[series], n_past)
        return self._start(state.guards[series], columns)

    def _start(self, guards: Array, columns: Array) -> SeriesState:
        bounds = np.zeros((*columns.shape[:2], core.bounds_size(self.bounds_season)))
        waiting = np.tile(self.inputs.lead_in, (len(guards), 1, 1))
        return SeriesState(TrackStarts.fresh(columns), guards, bounds, waiting)

    def take(
        self, state: SeriesState, panel: Panel, n_past: Array, *, future: bool = False
    ) -> TakenRows:
        """Take the next rows of every series, or its first if `n_past` of them are known."""
        given, waiting = self.inputs.folded(panel, state.waiting, screen=not future)
        repair = Repair.of(given, state.guards, n_past)
        tracks = Tracks(repair.panel, self.design, self.inputs, state.starts)
        return TakenRows(state, waiting, repair, tracks)

    def take_future(self, state: SeriesState, panel: Panel, exog: Array) -> TakenRows:
        """Take rows that have only these (series, step, input) inputs."""
        n_series, horizon, n_ahead = exog.shape
        n_steps = max(horizon, self.inputs.delayed(horizon)[1]) if self.inputs.ranges.size else 1
        rows = replace(
            panel,
            values=np.full((n_series * n_steps, panel.values.shape[1]), np.nan),
            exog=exog.take(np.arange(n_steps), 1, mode="clip").reshape(n_series * n_steps, n_ahead),
            past=np.full((n_series * n_steps, panel.past.shape[1]), np.nan),
            offsets=n_steps * np.arange(n_series + 1),
        )
        return self.take(state, rows, np.zeros(n_series, np.intp), future=True)
