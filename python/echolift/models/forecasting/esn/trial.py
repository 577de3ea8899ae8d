"""The end of the training data, forecast from the rows before it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...._engine.blocks import Block, Blocks
from ...._engine.folds import thinned
from ...._utils.runtime import block_rows
from ...._utils.typing import Array
from ....base import Expansion, Readout
from ....readouts.ridge import ColumnSolver, RidgePath
from ..holdout import N_FOLDS, Groups, folds_begun, spread_origins
from ..panel import Panel
from .design import Design
from .inputs import InputScaling
from .network import TrackNetwork, Weights
from .scaling import Scaling
from .tracks import Tracks

LEAST_TRAINING_ROWS = 3


class Penalty(NamedTuple):
    """Ridge's alpha for the lags and for the reservoir's features, per training row."""

    lags: float
    states: float

    @property
    def gain(self) -> float:
        """The factor on the features under which one alpha serves for both."""
        return 1.0 if self.lags == self.states else float(np.sqrt(self.lags / self.states))


class Holdout:
    """Origins in the last rows of each series, in folds that are each forecast by one readout."""

    def __init__(
        self,
        panel: Panel,
        cuts: Array,
        design: Design,
        reservoir: Expansion,
        inputs: InputScaling,
        horizon: int,
        most_origins: int,
    ) -> None:
        scaling = Scaling.fit(panel, design, cuts[:, 0])
        self.tracks = tracks = Tracks.of(panel, design, scaling, inputs)
        self.network = TrackNetwork(reservoir, tracks)
        self.cuts, self.horizon = cuts, horizon
        self.observed = tracks.laid_out(panel.values, panel.offsets)
        # Every design forecasts from the same times, whether its columns are joint or not.
        most = max(most_origins // panel.values.shape[1], 8)
        chosen = spread_origins(cuts[:, 0], cuts[:, -1], most)
        self.origins = np.sort(tracks.origins(*chosen), axis=None)
        self.folds = self.folds_of(self.origins) - 1

    def folds_of(self, rows: Array) -> Array:
        """Return how many folds have begun by each row."""
        tracks = self.tracks
        return folds_begun(
            self.cuts, tracks.track_of(rows) // tracks.per_series, tracks.times(rows)
        )

    def ahead(self, values: Array, origins: Array, places: Array | None = None) -> Array:
        """Return the (origin, step, column) values to forecast, or NaN if not observed."""
        steps = np.arange(self.horizon)
        ends = self.tracks.offsets[self.tracks.track_of(origins) + 1, None]
        rows = np.minimum(origins[:, None] + steps, ends - 1)
        unknown = np.isnan(self.observed[rows]) | (origins[:, None] + steps >= ends)[:, :, None]
        shift = 0 if places is None else (places - origins)[:, None]
        return np.where(unknown, np.nan, values[rows + shift])

    def forecast(self, weights: list[Weights], part: slice, states: Array) -> Array:
        """Return scaled forecasts from some of the origins, each by its own fold's weights."""
        origins, folds = self.origins[part], self.folds[part]
        out = np.empty((len(origins), self.horizon, self.tracks.width))
        for fold, own in enumerate(weights):
            if (chosen := folds == fold).any():
                out[chosen] = self.network.forecast(
                    own, origins[chosen], states[chosen], self.horizon
                )
        return out

    def residuals(self, weights: list[Weights]) -> Array:
        """Return the scaled errors from all origins."""
        origins, most = self.origins, block_rows(self.horizon * self.tracks.width)
        errors = self.ahead(self.tracks.values, origins, self.tracks.places(origins))
        with np.errstate(over="ignore", invalid="ignore"):
            for part, states in self.network.states(origins, most):
                forecasts = self.forecast(weights, part, states)
                errors[part] -= np.nan_to_num(forecasts, nan=1e100).clip(-1e100, 1e100)
        return errors


class ReadoutTrial:
    """Fits readouts to the rows before each fold, and scores their forecasts."""

    def __init__(self, holdout: Holdout, units: Array, most_rows: int) -> None:
        self.holdout = holdout
        tracks, network, origins = holdout.tracks, holdout.network, holdout.origins
        training_origins = tracks.training_origins()
        self.n_rows = len(training_origins)
        self.n_held = int(np.ptp(holdout.cuts, axis=1).sum())
        training_origins = training_origins[
            holdout.folds_of(training_origins + tracks.design.span - 1) < N_FOLDS
        ]
        kept = training_origins[thinned(len(training_origins), most_rows)]
        self._thinning = len(training_origins) / max(len(kept), 1)
        # Rows are put in the order in which the folds may learn them.
        stages = holdout.folds_of(kept + tracks.design.span - 1)
        slots = np.argsort(np.lexsort((tracks.times(kept), stages)))
        self._ends = np.cumsum(np.bincount(stages, minlength=N_FOLDS))
        self._features = np.empty((len(kept), network.n_features))
        self._targets = np.empty((len(kept), network.n_outputs))
        done = 0
        for features, targets, _ in network.blocks(kept, 1.0).read():
            rows = slots[done : done + len(features)]
            self._features[rows], self._targets[rows] = features, targets
            done += len(features)

        self._states = network.all_states(origins)
        self._scaling, self._times = tracks.scaling_at(origins), tracks.times(origins)
        self._units = units.reshape(-1, 1, tracks.width)[tracks.track_of(origins)]
        self._truth = holdout.ahead(holdout.observed, origins) / self._units
        self._unknown = np.isnan(self._truth)
        series = tracks.track_of(origins) // tracks.per_series
        self._groups = Groups.of(holdout.cuts, series, self._times, holdout.horizon).numbers()

    @property
    def can_learn(self) -> bool:
        return bool(self._ends[0] > 0)

    def errors(self, weights: list[Weights]) -> Array:
        """Return the sums of squared errors by series and stretch, in each column's deviations."""
        scaled = self.holdout.forecast(weights, slice(None), self._states)
        with np.errstate(over="ignore", invalid="ignore"):
            errors = self._scaling.invert(scaled, self._times)
            errors /= self._units
            errors -= self._truth
            errors[self._unknown] = 0
            squares = np.nan_to_num(np.einsum("ijk,ijk->i", errors, errors), nan=np.inf)
        return np.bincount(self._groups, np.minimum(squares, 1e100))

    def ridge(self, penalty: Penalty) -> list[Weights] | None:
        """Return each fold's ridge solution, or None if rounding leaves none."""
        alphas = self._per_column(penalty.states, penalty.lags) * (self.n_rows / self._thinning)
        weights = []
        for solver in self._solvers:
            if (solution := solver.solve(alphas)) is None:
                return None
            weights.append(Weights(np.ascontiguousarray(solution[0].T), solution[1]))
        return weights

    @cached_property
    def _solvers(self) -> list[ColumnSolver]:
        path, solvers = RidgePath.empty(self._features.shape[1], self._targets.shape[1]), []
        for start, end in zip([0, *self._ends], self._ends, strict=False):
            path = path.extended(self._blocks(start, end))
            solvers.append(path.by_column())
        return solvers

    def _per_column(self, states: float, lags: float) -> Array:
        network = self.holdout.network
        return np.where(np.arange(network.n_features) < network.dynamics.n_features, states, lags)

    def _blocks(self, start: int, end: int, gains: Array | None = None) -> Blocks:
        features, targets = self._features[start:end], self._targets[start:end]

        def read() -> Iterator[Block]:
            if len(features):
                yield Block(features if gains is None else features * gains, targets)

        return Blocks(read, len(features), features.shape[1], targets.shape[1:])

    def learn(self, readout: Readout, gain: float) -> list[Weights]:
        """Return each fold's weights, as the user's own readout finds them."""
        gains, n_states = self._per_column(gain, 1), self.holdout.network.dynamics.n_features
        weights = []
        for start, end in zip([0, *self._ends], self._ends, strict=False):
            if end > start:
                first, readout = start * readout.can_resume, copy.copy(readout)
                readout.fit_blocks(self._blocks(first, end, gains), resume=first > 0)
            weights.append(Weights.of(readout, n_states, gain))
        return weights
