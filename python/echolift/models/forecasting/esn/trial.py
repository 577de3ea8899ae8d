"""The end of the training data, forecast from the rows before it."""

import copy
from functools import cached_property

import numpy as np

from ...._core import panels
from ...._core import preparation as core
from ...._engine.blocks import Blocks
from ...._engine.folds import thinned
from ...._utils.runtime import Progress
from ...._utils.typing import Array
from ....base import Expansion, Readout
from ....readouts.ridge import ColumnSolver, RidgePath
from ..holdout import N_FOLDS, spread_origins
from ..panel import Panel
from .design import Design
from .inputs import InputScaling
from .network import TrackNetwork, Weights

Parts = tuple[Design, InputScaling, Expansion]

LEAST_TRAINING_ROWS = 3


class Holdout:
    """Origins in the last rows of each series, in folds that are each forecast by one readout."""

    def __init__(self, panel: Panel, cuts: Array, parts: Parts, horizon: int, most: int) -> None:
        design, inputs, reservoir = parts
        self.cuts, self.design, self.horizon = cuts, design, horizon
        self.columns = core.measure_columns(panel, cuts[:, 0], design, "nothing")
        tracks = core.Tracks(panel, design, inputs.scaler, self.columns, None)
        self.network = TrackNetwork(reservoir, tracks, inputs, np.empty(0))
        most = max(most // panel.values.shape[1], 8)
        self.series, self.rows = spread_origins(cuts[:, 0], cuts[:, -1], most)
        self.origins = core.ForecastOrigins(tracks, self.series, self.rows, None)
        self.folds = panels.folds_begun(cuts, self.series, self.rows) - 1
        self.states: list[tuple[slice, Array]] = []  # kept by a caller that forecasts many times

    def forecast(self, weights: list[Weights]) -> Array:
        """Return scaled forecasts from the origins, each by its own fold's weights."""
        return self.network.forecast(weights, self.origins, self.horizon, self.folds, self.states)


class ReadoutTrial:
    """Fits readouts to the rows before each fold, and scores their forecasts."""

    def __init__(self, holdout: Holdout, units: Array, most_rows: int) -> None:
        network, origins, cuts = holdout.network, holdout.origins, holdout.cuts
        self.holdout, rows = holdout, network.tracks.training_origins()
        self.n_rows, self.n_held = len(rows), int(np.ptp(cuts, axis=1).sum())
        series, times = network.tracks.locate(rows)
        stages = panels.folds_begun(cuts, series, times + network.span - 1)
        usable = np.flatnonzero(stages < N_FOLDS)
        kept = usable[thinned(len(usable), most_rows)]
        self._thinning = len(usable) / max(len(kept), 1)
        # Rows are put in the order in which the folds may learn them.
        slots = np.argsort(np.lexsort((times[kept], stages[kept])))
        self._ends = np.cumsum(np.bincount(stages[kept], minlength=N_FOLDS))
        self.can_learn = bool(self._ends[0] > 0)
        self._features = np.empty((len(kept), network.n_features))
        self._targets = np.empty((len(kept), network.n_outputs))
        for features, targets, _ in network.blocks(rows[kept], 1, Progress(), by_time=False).read():
            own, slots = np.split(slots, [len(features)])
            self._features[own], self._targets[own] = features, targets

        self._is_state = np.arange(network.n_features) < network.dynamics.n_features
        holdout.states = [(part, found.copy()) for part, found in network.states(origins.rows)]
        self._units = units[holdout.series, None]
        self._truth = origins.restore(origins.observed(holdout.horizon)) / self._units
        self._unknown = np.isnan(self._truth)
        self._groups = panels.group_numbers(cuts, holdout.series, holdout.rows, holdout.horizon)

    @np.errstate(over="ignore", invalid="ignore")
    def errors(self, weights: list[Weights]) -> Array:
        """Return the sums of squared errors by series and stretch, in each column's deviations."""
        errors = self.holdout.origins.restore(self.holdout.forecast(weights))
        errors /= self._units
        errors -= self._truth
        errors[self._unknown] = 0
        return np.bincount(self._groups, np.fmin(np.einsum("ijk,ijk->i", errors, errors), 1e100))

    def ridge(self, lags: float, states: float) -> list[Weights] | None:
        """Return each fold's solution for these alphas per row, or None if rounding allows none."""
        alphas, weights = np.where(self._is_state, states, lags), []
        for solver in self._solvers:
            if (solution := solver.solve(alphas * (self.n_rows / self._thinning))) is None:
                return None
            weights.append(Weights(np.ascontiguousarray(solution[0].T), solution[1]))
        return weights

    @cached_property
    def _solvers(self) -> list[ColumnSolver]:
        path, solvers = RidgePath.empty(self._features.shape[1], self._targets.shape[1]), []
        for rows in map(slice, [0, *self._ends], self._ends):
            path = path.extended(Blocks.of(self._features[rows], self._targets[rows]))
            solvers.append(path.by_column())
        return solvers

    def learn(self, readout: Readout, gain: float) -> list[Weights]:
        """Return each fold's weights, as the user's own readout finds them."""
        gains, weights = np.where(self._is_state, gain, 1), []
        for start, end in zip([0, *self._ends], self._ends, strict=False):
            if end > start:
                rows, readout = slice(start if readout.can_resume else 0, end), copy.copy(readout)
                blocks = Blocks.of(self._features[rows] * gains, self._targets[rows])
                readout.fit_blocks(blocks, resume=rows.start > 0)
            weights.append(Weights.of(readout, self._is_state.sum(), gain))
        return weights
