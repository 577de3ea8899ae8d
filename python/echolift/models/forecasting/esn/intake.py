"""The one way from a user's rows to the network's, and what it keeps from row to row.

Each row is judged by the rows before it, so backtests stay causal and updates may come in any
chunks. cpp/echolift/models/forecasting/esn has the stages, and explains the arrays of the state.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...._core import preparation as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ....base import Expansion
from ..outliers import Outliers
from ..panel import Panel
from .design import Design
from .inputs import InputScaling
from .network import TrackNetwork


@dataclass(frozen=True)
class SeriesState(Saveable):
    """How far each series has come. Every array has the series as its first axis."""

    n_seen: Array
    n_measured: Array  # the first rows, which give it its scaling; 0 if an old file lacks some
    waiting: Array  # the past inputs that the delay still holds
    filters: Array  # which take out outliers and steps
    bounds: Array
    columns: Array  # their scaling and their lines
    tails: Array  # the last rows, scaled; empty at first, as the next two are
    known: Array  # which of the latest values were observed
    states: Array  # of the reservoir, before those

    _shapes = {
        **dict.fromkeys(["n_seen", "n_measured"], ("series",)),
        "states": ("series", "tracks", "state"),
    }


class TakenRows(NamedTuple):
    """Some rows at each stage of the way. A value is `gain * repaired + shift`."""

    before: SeriesState
    given: Panel  # with all the inputs as `exog`
    waiting: Array  # after the rows, as the filters are
    repaired: Array
    maps: Array  # (row, column, 2): the gain and the shift before each row
    runs: Array  # 1 or 2 for an outlier, 3 for a step, and otherwise 0
    filters: Array
    network: TrackNetwork

    def after(self) -> SeriesState:
        """Return the state after the rows."""
        old, tracks, given = self.before, self.network.tracks, self.given
        bounds = core.follow_bounds(given, old.n_seen, old.bounds, [], [], 0, True)[0]
        states = self.network.ending_states()
        states = states.reshape(len(given), len(states) // len(given), states.shape[1])
        counts = old.n_seen + given.lengths, old.n_measured
        return SeriesState(*counts, self.waiting, self.filters, bounds, *tracks.ending(), states)

    def outliers(self, earlier: Outliers, numbers: Array | None = None) -> Outliers:
        """Add those of the rows, with the series' `numbers`, and drop those that began a step."""
        places, columns = at = np.nonzero(self.runs)
        if not len(places):
            return earlier
        series, rows = (own[places] for own in self.given.row_places())
        gain, shift = self.maps[at].T
        rows += self.before.n_seen[series]
        series = series if numbers is None else numbers[series]
        later = series, columns, rows, self.given.values[at], gain * self.repaired[at] + shift
        arrays = list(map(np.concatenate, zip(vars(earlier).values(), later, strict=True)))
        order = np.lexsort(arrays[2::-1])
        steps = np.flatnonzero(np.r_[0 * earlier.row, self.runs[at]][order] == core.step_run)
        kept = np.delete(order, steps[:, None] - np.arange(core.step_run))
        return Outliers(*(array[kept] for array in arrays))


def filtered(given: Panel, season: int, relative: bool | None) -> tuple[Panel, Array]:
    """Return whole series without their outliers and steps, and the filters that took those out."""
    filters = core.measure_filters(given, season, relative)
    return replace(given, values=core.run_filters(given, filters, given.lengths)[0]), filters


@dataclass(frozen=True)
class Intake(Saveable):
    """Repairs rows, scales them and measures them from their lines."""

    design: Design
    inputs: InputScaling
    filter_season: int
    relative: bool | None  # whether outliers are judged by ratios; None asks each column
    bounds_season: int  # or 0, to keep no bounds
    yielding: str  # whether the "level" or the "slope" gives way to what later rows show

    def measured(self, panel: Panel) -> SeriesState:
        """Return the state before the first row, with what is usual in these series."""
        given = self.inputs.folded(panel)[0]
        repaired, filters = filtered(given, self.filter_season, self.relative)
        columns = core.measure_columns(repaired, panel.lengths, self.design, self.yielding)
        return self._start(panel.lengths, filters, columns)

    def rewound(self, state: SeriesState, series: Array, n_past: Array) -> SeriesState:
        """Return the state of these series before the first row of a history of `n_past`."""
        columns = core.aligned_columns(state.columns[series], n_past)
        return self._start(n_past, state.filters[series], columns)

    def _start(self, n_past: Array, filters: Array, columns: Array) -> SeriesState:
        bounds = np.zeros((*columns.shape[:2], core.bounds_size(self.bounds_season)))
        waiting, none = np.tile(self.inputs.lead_in, (len(filters), 1, 1)), bounds[:, :0, :0]
        return SeriesState(0 * n_past, n_past, waiting, filters, bounds, columns, none, none, none)

    def take(
        self, reservoir: Expansion, state: SeriesState, panel: Panel, *, screen: bool = True
    ) -> TakenRows:
        """Take the next rows of every series. Some may have none."""
        given, waiting = self.inputs.folded(panel, state.waiting, screen=screen)
        n_past = np.where(state.n_seen == 0, state.n_measured, 0)
        values, maps, runs, filters = core.run_filters(given, state.filters, n_past)
        repaired, scaler = replace(given, values=values), self.inputs.scaler
        tracks = core.Tracks(repaired, self.design, scaler, state.columns, state)
        network = TrackNetwork(reservoir, tracks, self.inputs, state.states)
        return TakenRows(state, given, waiting, values, maps, runs, filters, network)

    def future(self, panel: Panel, exog: Array | None = None) -> Panel:
        """Return the rows after these series, with their (series, step, input) inputs if any."""
        n_ahead = self.inputs.limits.shape[1] - panel.past.shape[1]
        exog = np.full((len(panel), 1, n_ahead), np.nan) if exog is None else exog
        n_steps = max(exog.shape[1] if n_ahead else 1, len(self.inputs.lead_in))
        n_rows = len(panel) * n_steps
        return replace(
            panel,
            values=np.full((n_rows, panel.values.shape[1]), np.nan),
            exog=exog.take(np.arange(n_steps), 1, mode="clip").reshape(n_rows, n_ahead),
            past=np.full((n_rows, panel.past.shape[1]), np.nan),
            offsets=np.arange(0, n_rows + 1, n_steps),
        )
