"""A model that keeps its state between calls."""

from __future__ import annotations

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from ...._engine.sequences import Sequences, check_sequences, check_step_targets
from ...._utils.docstrings import documented_like
from ...._utils.estimator import all_or_nothing
from ...._utils.params import check_int
from ...._utils.typing import Array
from ...._utils.validation import (
    as_block,
    as_numeric,
    check_named_row,
    require_finite,
    require_same_targets,
)
from ....base import Readout
from ..divergence import TargetSummary, report_autonomous, report_divergence
from ..free_run import ClosedLoop, Starts
from ..network import EchoStateNetwork
from ..trainer import NetworkTrainer
from ..training import before_activation
from .single import SingleStream
from .trajectory import own_copy
from .watch import GLITCHES, THRESHOLD, WatchOptions, read_rows


class Stream(SingleStream):
    """An echo state network running on a live signal. `ESNRegressor.stream` makes one.

    It has its own state and its own copy of the model, so neither affects the other. A call that
    fails or is interrupted changes nothing. Calls from several threads take turns.

    Parameters
    ----------
    model : ESNRegressor
        If it is not fitted, the first call must be `learn`, which starts from zero weights.
    initial_state : {"auto", "zero", "last"} or array-like, default=None
        Where to start, as in `ESNRegressor.predict`.
    delay : int, default=0
        How many steps late the labels arrive.
    standardize : bool, default=False
        Whether to standardise each input by its own mean and deviation so far. The readings may
        then be in other units than the training data. Outputs that predict inputs, and their
        labels, are in the readings' units.
    bridge : bool, default=False
        Whether a missing (NaN) input is replaced by the model's prediction of it, or else by its
        last value. Otherwise it is refused.
    guard : "auto" or bool, default="auto"
        "auto" learns nothing from a value far outside its column's range, and replaces a gross
        one. True does so for smaller glitches too, and implies `bridge`. Both let a change through
        once it has lasted. False takes every value as it is.
    false_alarm_rate : float in (0, 0.5] or None, default=None
        The share of normal steps that should raise an alarm. None scores nothing.
    predicts_input : bool or None, default=None
        Whether the outputs are the next values of the inputs, so that each reading is the label of
        the step before. None is what the training data showed.

    Attributes
    ----------
    state_ : ndarray of shape (state_size,)
        A copy of the reservoir's state.
    readout_ : Readout
        A copy of the readout, with all that it has learnt in the stream.
    n_steps_ : int
        The steps taken since the start, or since `reset`.
    n_glitches_ : int
        The readings and labels that the guard has set aside in those steps.
    scores_, alarms_ : ndarray of shape (n_rows,)
        With a `false_alarm_rate`: the anomaly score of each row of the latest call, and whether it
        raised an alarm. A score is the prediction error in its own standard deviations.
    threshold_ : float
        The score above which the next step will raise an alarm, or 0 while the stream warms up.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.narma(1000, order=2, random_state=0)
    >>> stream = el.ESNRegressor(el.Reservoir(50), el.RLS(1e-6), random_state=0).stream()
    >>> predictions = stream.learn(X[:-1], y[:-1])
    >>> bool(abs(stream.step(X[-1]) - y[-1]) < 0.05)
    True
    """

    def __init__(
        self,
        model: EchoStateNetwork,
        *,
        initial_state: Any = None,
        delay: int = 0,
        standardize: bool = False,
        bridge: bool = False,
        guard: bool | str = "auto",
        false_alarm_rate: float | None = None,
        predicts_input: bool | None = None,
    ) -> None:
        options = WatchOptions(standardize, bridge, guard, false_alarm_rate, predicts_input)
        super().__init__(model, initial_state, delay, options)
        if model.__sklearn_is_fitted__():
            n_targets = len(model.position_.target)
            self._begin(() if n_targets == 1 else (n_targets,))
        else:
            self._require_learner(model.readout)

    @property
    def n_glitches_(self) -> int:
        """The readings and labels that the guard has set aside in those steps."""
        return 0 if self._trajectory is None else int(self._trajectory.watch[GLITCHES])

    @property
    def state_(self) -> Array:
        """A copy of the reservoir's state."""
        with self._lock:
            return self._started().state.copy()

    @property
    def readout_(self) -> Readout:
        """A copy of the readout, with all that it has learnt in the stream."""
        with self._lock:
            self._running().publish()
            return copy.deepcopy(self._model.readout_)

    @property
    def threshold_(self) -> float:
        """The score above which the next step will raise an alarm."""
        self._options.require_scores()
        return float(self._started().watch[THRESHOLD])

    def _latest_scores(self) -> Array:
        self._options.require_scores()
        with self._lock:
            return self._started().watch[None] if self._scores is None else self._scores

    def step(self, u: Any) -> Any:
        """Take one step.

        Parameters
        ----------
        u : array-like of shape (n_inputs,)
            One row of the signal. It may be a number if there is one input.

        Returns
        -------
        y : float or ndarray of shape (n_targets,)
            What one row of `predict` would be.
        """
        with self._lock:
            runner = self._runner or self._running()
            out = runner.step(u, None)
            if out is None:
                row = self._check_row(u, "u", self._model.n_features_in_)
                out = runner.step(row, None)
                if out is None:
                    if not self._options.takes_gaps:
                        require_finite(row, "u", dtype=self._started().state.dtype)
                    return self._advance(Sequences([row]), None)[0]
            self._scores = None
            return out[0] if runner.flat else out

    def run(self, X: Any) -> Array:
        """Take one step per row of `X`, without learning.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_inputs)
            The next rows of the signal.

        Returns
        -------
        y : ndarray of shape (n_steps,) or (n_steps, n_targets)
            The outputs.
        """
        with self._lock:
            self._running()
            return self._advance(self._check_inputs(X), None)

    @documented_like(run)
    def learn(self, X: Any, y: Any) -> Array:
        """For each row, take a step, predict, and only then learn its label.

        A fixed readout learns nothing, but its errors are scored if there is a `false_alarm_rate`.

        Parameters
        ----------
        y : array-like of shape (n_steps,) or (n_steps, n_targets)
            `y[t]` is the label that arrives with `X[t]`, so it belongs to the step `delay` earlier.
            A label with a NaN is not learnt.

        Returns
        -------
        predictions : ndarray of shape (n_steps,) or (n_steps, n_targets)
            The predictions for the rows of `X`.
        """
        with self._lock:
            if self._trajectory is None:
                return self._learn_first(X, y)
            model, runner = self._model, self._runner or self._running()
            self._require_learner(model.readout_)
            plain = _is_one_plain_row(X, y) and not hasattr(model, "feature_names_in_")
            if plain and (out := runner.step(X, np.asarray(y))) is not None:
                self._scores = None
                return out if runner.flat else out[None]
            inputs = self._check_inputs(X)
            labels = check_step_targets(model, self._usable(y), inputs)
            require_same_targets(labels.n_columns, len(self._trajectory.fed_back))
            self._check_labels(labels.parts[0])
            return self._advance(inputs, labels)

    def generate(self, n_steps: int, *, inputs: Any = None) -> Array:
        """Run freely from the latest step, and leave the stream as it is.

        The first input is the latest label if `delay` is 0 and there was one, or else the latest
        output. The result is what follows that value.

        Parameters
        ----------
        n_steps : int
            The number of steps to generate.
        inputs : array-like of shape (n_steps, n_known), default=None
            The inputs that are not outputs, as in `ESNRegressor.generate`.

        Returns
        -------
        y : ndarray of shape (n_steps,) or (n_steps, n_targets)
            The outputs of the free run.
        """
        with self._lock:
            runner, trajectory, model = self._running(), self._started(), self._model
            runner.publish()
            loop = ClosedLoop(model, has_inputs=inputs is not None)
            units = np.empty((2, model.n_features_in_))
            runner.watch.units(trajectory.watch, units)
            (offset, scale), (known,) = units, loop.read_inputs(inputs, n_steps, 1)
            starts = Starts(trajectory.state[None], trajectory.fed_back[None])
            runs = loop.run(starts, [(known - offset[loop.known]) / scale[loop.known]])
            # A readout that goes on learning outgrows the range that it was trained on.
            if inputs is None and not model.readout_.learns_online:
                report_autonomous(runs, TargetSummary.of(model), [starts.outputs])
            else:
                report_divergence(runs, model.target_range_, starts.outputs)
            if predicted := self._options.predicted(model):
                runs = (runs * scale[predicted] + offset[predicted]).astype(runs.dtype)
            return runs[0, :, 0] if runner.flat else runs[0]

    def teach(self, y: Any, age: int = 0) -> None:
        """Learn the label of a past step, with no new step. This serves labels of varying delay.

        Parameters
        ----------
        y : float or array-like of shape (n_targets,)
            The label.
        age : int, default=0
            How many steps before the latest one it belongs: at most `delay`.
        """
        with self._lock:
            runner = self._runner or self._running()
            self._require_learner(self._model.readout_)
            age = check_int("age", age)
            if age > self._delay or age >= self.n_steps_:
                raise ValueError(
                    f"age must be at most delay={self._delay}, and below the {self.n_steps_} "
                    f"steps taken; got age={age}"
                )
            if self._first_rows is not None or not runner.engine.teach(y, age):
                label = self._check_row(y, "y", len(self._started().fed_back))
                if not runner.engine.teach(label, age):
                    self._check_labels(label)
                    raise runner.refusal(0, label)
                if self._first_rows is not None:
                    self._first_rows[self.n_steps_ - 1 - age, -label.size :] = label[0]
            self._scores = None

    def reset(self, initial_state: Any = None) -> Stream:
        """Go back to the state that the stream began in, or to `initial_state`.

        The readout keeps what it has learnt. Steps that were waiting for a label are dropped, and
        so is all that the stream knew of its readings.

        Parameters
        ----------
        initial_state : {"auto", "zero", "last"} or array-like, default=None
            Where to start again. None is where the stream began.

        Returns
        -------
        self : Stream
            The stream.
        """
        with self._lock:
            if self._trajectory is None and initial_state is None:
                return self
            runner, fresh = self._running(), self._fresh_trajectory(initial_state)
            for values, new in zip(self._started().arrays(), fresh.arrays(), strict=True):
                values[...] = new
            runner.engine.reload()
            runner.step, self._first_rows, self._scores = runner.engine.step, None, None
            return self

    def __repr__(self) -> str:
        return f"<Stream of {self._model!r}, delay={self._delay}, at step {self.n_steps_}>"

    @all_or_nothing
    def _learn_first(self, X: Any, y: Any) -> Array:
        model = self._model = own_copy(self._model)
        rows = X
        if self._options.takes_gaps:
            rows = np.nan_to_num(read_rows(model, X, "X", reset=True), posinf=0, neginf=0)
        with warnings.catch_warnings():
            if self._options.standardize:
                warnings.filterwarnings("ignore", "the input saturates")
            targets = NetworkTrainer(model).start(rows, self._usable(y))[1]
        if self._options.takes_gaps:
            read_rows(model, X, "X", reset=True)  # for the columns' names
        self._begin_unfitted(targets)
        return self.learn(X, y)

    def _usable(self, y: Any) -> Any:
        """Under the strict guard, an infinite label is a missing one."""
        plain = self._options.strict and type(y) in (np.ndarray, list)
        if plain and np.asarray(y).dtype.kind == "f":
            return np.where(np.isinf(y), np.nan, y)
        return y

    def _require_learner(self, readout: object) -> None:
        scored = self._trajectory is not None and self._options.false_alarm_rate is not None
        if not scored and not getattr(readout, "learns_online", False):
            error = ValueError if self._trajectory else NotFittedError
            raise error(
                "a stream learns only with an RLS or LMS readout, as others would solve the whole "
                "system again after each row. Use ESNRegressor(readout=RLS(alpha)), which reaches "
                "Ridge's weights, or fit the model first and use step or run"
            )

    def _check_row(self, values: Any, name: str, size: int) -> Array:
        row = np.asarray(check_named_row(self._model, values, name, targets=name == "y"))
        if row.size != size or row.shape not in [(), (size,), (1, size)]:
            raise ValueError(f"{name} must be one row of {size} values; got shape {row.shape}")
        return as_block(as_numeric(row.reshape(1, size), name))

    def _check_inputs(self, X: Any) -> Sequences:
        if self._options.takes_gaps:
            return Sequences([read_rows(self._model, X, "X")])
        inputs = check_sequences(self._model, X, reset=False, dtype=self._started().state.dtype)
        if inputs.form != "single":
            raise ValueError("a stream follows one sequence, so X must be 2-D; use one for each")
        return inputs

    def _check_labels(self, labels: Array) -> None:
        dtype = self._started().state.dtype if self._model._feeds_back else None
        require_finite(labels, "y", allow_nan=True, dtype=dtype)
        if (activation := self._model.output_activation_) != "identity":
            before_activation(np.reshape(labels, (len(labels), -1)), activation)


def _is_one_plain_row(X: Any, y: Any) -> bool:
    plain = type(X) is np.ndarray and type(y) in (np.ndarray, list)
    return plain and X.ndim == 2 and X.shape[:1] == np.shape(y)[:1] == (1,)
