"""The state and the engine of one stream, and the warm-up of a model that starts unfitted."""

import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from ...._engine.sequences import Sequences
from ...._utils.estimator import all_or_nothing
from ...._utils.runtime import require_memory
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ..trainer import NetworkTrainer, predicted_columns
from ..units import FIRST_ROWS, same_units
from .runner import Runner
from .trajectory import LiveModel, Trajectory
from .watch import WatchOptions

_FIRST_REVIEW = 32  # rows; the next reviews come each time that their number doubles


class SingleStream(LiveModel):
    """Takes the steps of checked rows. `Stream` checks them, and is what users see."""

    _options: WatchOptions
    _saved = (*LiveModel._saved, "_trajectory", "_first_rows")
    _trajectory: Trajectory | None = None
    _runner: Runner | None = None
    # If the model was not fitted: each step's inputs and label, up to the next review.
    _first_rows: Array | None = None
    _scores: Array | None = None  # and alarms, if the latest call took several steps

    @property
    def n_steps_(self) -> int:
        """The steps taken since the start, or since `reset`."""
        return 0 if self._trajectory is None else int(self._trajectory.clock[0])

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            if self._runner is not None:
                self._runner.publish()
            return super().__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._scores = None
        if not isinstance(self._trajectory, Trajectory | None):
            raise ValueError("the trajectory of a stream must be arrays of finite numbers")
        self._detach()

    def _started(self) -> Trajectory:
        if self._trajectory is None:
            raise NotFittedError(
                "this stream's model is not fitted, so the first call must be learn(X, y)"
            )
        return self._trajectory

    def _running(self) -> Runner:
        if self._runner is None:
            trajectory, watch = self._started(), self._options.compile(self._model)
            self._runner = Runner(self._model, trajectory, self._delay, watch)
            if self._first_rows is not None:  # Each row must go through `_advance`, to be kept.
                self._runner.step = lambda u, y: None
        return self._runner

    def _begin(self, target_shape: tuple[int, ...]) -> None:
        model = self._model
        readout: Any = model.readout_
        if readout.learns_online and not readout.__sklearn_is_fitted__():
            readout.begin(NetworkTrainer(model).n_features, target_shape)
        model._require_trained()
        self._trajectory, self._runner = self._fresh_trajectory(None), None
        self._running()

    def _fresh_trajectory(self, initial_state: Any) -> Trajectory:
        model, delay = self._model, self._delay
        n_kept = delay + 1 + model.readout_.batch_rows
        size = 16 * n_kept * model.readout_.n_features_in_
        require_memory(size, f"delay={delay:,}", "use a shorter delay")
        start = self._initial_state if initial_state is None else initial_state
        watch = self._options.compile(model).start()
        return Trajectory.start(model, start, 1, n_kept, watch).taken(0)

    def _detach(self) -> None:
        """Go on with copies of all that changes, which may be shared or read-only."""
        self._model, self._runner = copy.copy(self._model), None
        if self._trajectory is not None:
            self._trajectory = self._trajectory.taken(...)
        if self._first_rows is not None:
            self._first_rows = np.array(self._first_rows, float)

    def _begin_unfitted(self, targets: Sequences) -> None:
        """Begin on a model that was set up for the first call's rows, and has learnt none."""
        model = self._model
        # The units and the ranges come from the past alone, since these rows may hold a glitch.
        model.input_range_ = model.target_range_ = model.drift_sums_ = None
        if self._finds_units() or self._options.standardize:
            model.scaler_ = ColumnScaler(len(model.scaler_.mean))
            model.position_ = model._rest()
        width = model.n_features_in_ + targets.n_columns
        self._first_rows = np.full((_FIRST_REVIEW, width), np.nan)
        self._begin(targets.row_shape)

    def _finds_units(self) -> bool:
        return not (self._options.standardize or self._model.reservoir_.traits().learns_from_data)

    @all_or_nothing
    def _advance(self, inputs: Sequences, labels: Sequences | None) -> Array:
        """Take the steps of checked rows. The first ones are kept, and stop at each review."""
        n_rows, d, start = inputs.n_rows, inputs.n_columns, 0
        out = np.empty((n_rows, len(self._started().fed_back)), self._started().state.dtype)
        scores = np.empty((n_rows if self._options.monitors else 0, 2))
        if self._first_rows is not None and self.n_steps_ + n_rows >= len(self._first_rows):
            self._running().publish()
            self._detach()
        while start < n_rows:
            kept, step = self._first_rows, self.n_steps_
            stop = n_rows if kept is None else min(start + len(kept) - step, n_rows)
            self._running().run(inputs, labels, range(start, stop), out, scores)
            if kept is not None:
                steps = np.arange(step, self.n_steps_)
                kept[steps, :d] = inputs.rows(start, stop)
                if labels is not None:
                    y = labels.rows(start, stop)
                    known = (steps >= self._delay) & ~np.isnan(y).all(axis=1)
                    kept[steps[known] - self._delay, d:] = y[known]
                if self.n_steps_ == len(kept):
                    self._review(kept, _later_rows(inputs, labels, stop, kept))
            start = stop
        self._scores = scores
        return out[:, 0] if self._running().flat else out

    def _review(self, kept: Array, later: Array) -> None:
        """Learn the first rows again if, in hindsight, they had other units or held a glitch."""
        model, watch, d = self._model, self._running().watch, self._model.n_features_in_
        surveyed, usual = watch.start(), np.vstack([kept, later])
        again = spoiled = watch.survey(surveyed, usual[: len(kept)]) > 0
        watch.survey(surveyed.copy(), usual[len(kept) :])
        X, y = Sequences([usual[:, :d]]), Sequences([usual[:, d:]])
        if model.predicted_columns_ is None and not self._delay:
            model.predicted_columns_ = predicted_columns(X, y)
            again |= model.predicted_columns_ is not None
        if self._finds_units():
            units = NetworkTrainer(model).units(X, y if model._feeds_back else None)
            again |= not same_units(units, model.scaler_)
            model.scaler_ = units
        more = np.full(kept.shape, np.nan)
        self._first_rows = np.vstack([kept, more]) if len(kept) < FIRST_ROWS else None
        self._running().publish()
        self._runner = None
        if again:
            shape = model.readout_.target_shape
            model.readout_, model.position_ = clone(model.readout_), model._rest()
            self._begin(shape)
            if spoiled:
                self._started().watch[:] = surveyed
                self._running().engine.reload()
            arrived = np.vstack([more[: self._delay], kept])[: len(kept)]
            rows = Sequences([kept[:, :d]]), Sequences([arrived[:, d:]]), range(len(kept))
            out = np.empty((len(kept), y.n_columns), model.state_.dtype)
            self._running().run(*rows, out, np.empty((0, 2)))

    def _check_state(self) -> None:
        if self._trajectory is None:
            return
        self._model._require_trained()
        self._trajectory.require_like(self._fresh_trajectory(None))
        kept, width = self._first_rows, self._model.n_features_in_ + len(self._trajectory.fed_back)
        if kept is not None and (kept.shape[1:] != (width,) or len(kept) <= self.n_steps_):
            raise ValueError(f"_first_rows has the wrong shape {kept.shape}")
        self._running()


def _later_rows(inputs: Sequences, labels: Sequences | None, start: int, kept: Array) -> Array:
    """For the last review, sample the rest of a call: as in `fit`, it may show an idle start."""
    n_later = inputs.n_rows - start
    if len(kept) < FIRST_ROWS or labels is None or not n_later:
        return kept[:0]
    rows = slice(start, None, 1 + n_later // (8 * FIRST_ROWS))
    return np.column_stack([inputs.parts[0][rows], labels.parts[0][rows]])
