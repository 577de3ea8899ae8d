"""A model that keeps its state between calls."""

from __future__ import annotations

import copy
import threading
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from ..._engine.sequences import Sequences, check_sequences, check_step_targets
from ..._utils.estimator import Saveable, all_or_nothing
from ..._utils.params import check_int
from ..._utils.typing import Array
from ..._utils.validation import as_block, as_numeric, check_named_row, require_finite
from ...base import Readout
from .free_run import ClosedLoop, Starts, report_divergence
from .network import EchoStateNetwork
from .trainer import NetworkTrainer, predicted_columns
from .training import before_activation
from .trajectory import Runner, Trajectory
from .watch import ALARM, SCORE, THRESHOLD, WatchOptions, read_rows


class Stream(Saveable):
    """An echo state network running on a live signal. `ESNRegressor.stream` makes one.

    It has its own state and its own copy of the model, so neither affects the other. A call that
    fails or is interrupted changes nothing. Calls from several threads take turns.

    Parameters
    ----------
    model : ESNRegressor
        If it is not fitted, the first call must be `learn`, which starts from zero weights.
    initial_state : {"zero", "last"} or array-like, default=None
        Where to start, as in `ESNRegressor.predict`.
    delay : int, default=0
        How many steps late the labels arrive.
    standardize : bool, default=False
        Whether to standardise each input by its own mean and deviation so far. The model must have
        been trained on standardised data. Outputs that predict inputs, and their labels, are then
        in the readings' units.
    bridge : bool, default=False
        Whether a missing (NaN) input is replaced by the model's prediction of it, or else by its
        last value. Otherwise it is refused.
    guard : bool, default=False
        Whether to treat a wild reading as missing, and to learn little or nothing from a wild
        label. A change that lasts is let through after some steps. It implies `bridge`.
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
        A copy of the readout, with all that the stream has taught it.
    n_steps_ : int
        The steps taken since the start, or since `reset`.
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
        guard: bool = False,
        false_alarm_rate: float | None = None,
        predicts_input: bool | None = None,
    ) -> None:
        if not isinstance(model, EchoStateNetwork):
            raise TypeError(f"model must be an ESNRegressor; got a {type(model).__name__}")
        self._delay = check_int("delay", delay)
        self._options = WatchOptions(standardize, bridge, guard, false_alarm_rate, predicts_input)
        start = model.initial_state if initial_state is None else initial_state
        self._initial_state = start if isinstance(start, str) else np.array(start)
        self._model = own_copy(model)
        self._trajectory: Trajectory | None = None
        self._runner: Runner | None = None
        self._lock = threading.RLock()
        if model.__sklearn_is_fitted__():
            n_targets = len(model.position_.target)
            self._begin(() if n_targets == 1 else (n_targets,))
        else:
            self._require_learner(model.readout)

    @property
    def delay(self) -> int:
        """How many steps late the labels arrive."""
        return self._delay

    @property
    def n_steps_(self) -> int:
        """The steps taken since the start, or since `reset`."""
        return 0 if self._trajectory is None else int(self._trajectory.clock[0])

    @property
    def state_(self) -> Array:
        """A copy of the reservoir's state."""
        with self._lock:
            return self._started().state.copy()

    @property
    def readout_(self) -> Readout:
        """A copy of the readout, with all that the stream has taught it."""
        with self._lock:
            self._running().publish()
            return copy.deepcopy(self._model.readout_)

    @property
    def scores_(self) -> Array:
        """The anomaly score of each row of the latest call."""
        return self._marks()[:, SCORE].copy()

    @property
    def alarms_(self) -> Array:
        """Whether each row of the latest call raised an alarm."""
        return self._marks()[:, ALARM] > 0

    @property
    def threshold_(self) -> float:
        """The score above which the next step will raise an alarm."""
        self._options.require_scores()
        return float(self._started().watch[THRESHOLD])

    def _marks(self) -> Array:
        self._options.require_scores()
        with self._lock:
            marks = self._running().marks
            return self._started().watch[None] if marks is None else marks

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
            out, runner.marks = runner.step(u, None), None
            if out is None:
                row = self._check_row(u, "u", self._model.n_features_in_)
                out = runner.step(row, None)
                if out is None:
                    if not self._options.takes_gaps:
                        require_finite(row, "u", dtype=self._started().state.dtype)
                    return runner.run(Sequences([row]), None)[0]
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
            return self._running().run(self._check_inputs(X), None)

    def learn(self, X: Any, y: Any) -> Array:
        """For each row, take a step, predict, and only then learn its label.

        A fixed readout learns nothing, but its errors are scored if there is a `false_alarm_rate`.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_inputs)
            The next rows of the signal.
        y : array-like of shape (n_steps,) or (n_steps, n_targets)
            `y[t]` is the label that arrives with `X[t]`, so it belongs to the step `delay` earlier.
            A label with a NaN teaches nothing.

        Returns
        -------
        predictions : ndarray of shape (n_steps,) or (n_steps, n_targets)
            The predictions for the rows of `X`.
        """
        with self._lock:
            if self._trajectory is None:
                return self._learn_first(X, y)
            model, runner = self._model, self._runner or self._running()
            if self._options.false_alarm_rate is None:
                self._require_learner(model.readout_)
            if _is_one_plain_row(X, y) and not hasattr(model, "feature_names_in_"):
                out, runner.marks = runner.step(X, np.asarray(y)), None
                if out is not None:
                    return out if runner.flat else out[None]
            inputs = self._check_inputs(X)
            labels = check_step_targets(model, self._usable(y), inputs)
            if labels.n_columns != (n_targets := len(self._trajectory.fed_back)):
                raise ValueError(
                    f"y has {labels.n_columns} columns, but the model was fitted with {n_targets}"
                )
            self._check_labels(labels.parts[0])
            return runner.run(inputs, labels)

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
            loop, units = (
                ClosedLoop(model, has_inputs=inputs is not None),
                np.empty((2, model.n_features_in_)),
            )
            runner.watch.units(trajectory.watch, units)
            (offset, scale), (known,) = units, loop.read_inputs(inputs, n_steps, 1)
            starts = Starts(trajectory.state[None], trajectory.fed_back[None])
            runs = loop.run(starts, [(known - offset[loop.known]) / scale[loop.known]])
            report_divergence(runs, model.target_range_, starts.outputs, stacklevel=3)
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
            if self._options.false_alarm_rate is None:
                self._require_learner(self._model.readout_)
            age = check_int("age", age)
            if age > self._delay or age >= self.n_steps_:
                raise ValueError(
                    f"age must be at most delay={self._delay}, and below the {self.n_steps_} "
                    f"steps taken; got age={age}"
                )
            runner.marks = None
            if not runner.engine.teach(y, age):
                label = self._check_row(y, "y", len(self._started().fed_back))
                self._check_labels(label)
                if not runner.engine.teach(label, age):
                    raise runner.refusal(0, label)

    def reset(self, initial_state: Any = None) -> Stream:
        """Go back to the state that the stream began in, or to `initial_state`.

        The readout keeps what it has learnt. Steps that were waiting for a label are dropped, and
        so is all that the stream knew of its readings.

        Parameters
        ----------
        initial_state : {"zero", "last"} or array-like, default=None
            Where to start again. None is where the stream began.

        Returns
        -------
        self : Stream
            The stream.
        """
        with self._lock:
            if self._trajectory is None and initial_state is None:
                return self
            runner = self._running()
            start = self._initial_state if initial_state is None else initial_state
            fresh = Trajectory.start(self._model, start, self._delay, self._options)
            for values, new in zip(self._started().arrays(), fresh.arrays(), strict=True):
                values[...] = new
            runner.engine.reload()
            runner.marks = None
            return self

    def copy(self) -> Stream:
        """Return an independent stream that goes on from the same point.

        Returns
        -------
        stream : Stream
            The copy, with its own state and readout.
        """
        with self._lock:
            state = self.__getstate__()
            state["_model"] = own_copy(self._model)
            state["_trajectory"] = copy.deepcopy(self._trajectory)
        twin = object.__new__(type(self))
        twin.__setstate__(state)
        return twin

    __copy__ = copy

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            if self._runner is not None:
                self._runner.publish()
            return {name: getattr(self, name) for name in _SAVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if missing := set(_SAVED) - set(state):
            raise ValueError(f"the attribute {min(missing)} is missing")
        vars(self).update({name: state[name] for name in _SAVED})
        self._runner, self._lock = None, threading.RLock()

    def __repr__(self) -> str:
        return f"<Stream of {self._model!r}, delay={self._delay}, at step {self.n_steps_}>"

    def _begin(self, target_shape: tuple[int, ...]) -> None:
        model = self._model
        readout: Any = model.readout_
        if readout.learns_online and not readout.__sklearn_is_fitted__():
            readout.begin(NetworkTrainer(model).n_features, target_shape)
        model._require_trained()
        self._trajectory = Trajectory.start(model, self._initial_state, self._delay, self._options)
        self._running()

    @all_or_nothing
    def _learn_first(self, X: Any, y: Any) -> Array:
        model = self._model = own_copy(self._model)
        rows, labels = X, self._usable(y)
        if (
            self._options.acts
        ):  # Raw readings, with their gaps, are not what the reservoir will see.
            rows = np.nan_to_num(
                read_rows(model, X, "X", gaps=True, reset=True), posinf=0, neginf=0
            )
        with warnings.catch_warnings():
            if self._options.standardize:
                warnings.filterwarnings("ignore", "the input saturates")
            inputs, targets = NetworkTrainer(model).start(rows, labels)
        if self._options.acts:
            inputs = Sequences([read_rows(model, X, "X", gaps=True, reset=True)])
            model.predicted_columns_ = predicted_columns(
                inputs, check_step_targets(model, labels, inputs)
            )
        model.input_range_ = model.target_range_ = None  # These rows may hold a glitch.
        self._begin(targets.row_shape)
        return self.learn(X, y)

    def _usable(self, y: Any) -> Any:
        """Under a guard, an infinite label is a missing one."""
        if (
            self._options.guard
            and type(y) in (np.ndarray, list)
            and np.asarray(y).dtype.kind == "f"
        ):
            return np.where(np.isinf(y), np.nan, y)
        return y

    def _started(self) -> Trajectory:
        if self._trajectory is None:
            raise NotFittedError(
                "this stream's model is not fitted, so the first call must be learn(X, y)"
            )
        return self._trajectory

    def _running(self) -> Runner:
        if self._runner is None:
            self._runner = Runner(self._model, self._started(), self._delay, self._options)
        return self._runner

    def _require_learner(self, readout: object) -> None:
        if not getattr(readout, "learns_online", False):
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
            return Sequences([read_rows(self._model, X, "X", gaps=True)])
        inputs = check_sequences(self._model, X, reset=False, dtype=self._started().state.dtype)
        if inputs.form != "single":
            raise ValueError("a stream follows one sequence, so X must be 2-D; use one for each")
        return inputs

    def _check_labels(self, labels: Array) -> None:
        fed = self._model.feedback_weights_ is not None
        dtype = self._started().state.dtype if fed else None
        require_finite(labels, "y", allow_nan=True, dtype=dtype)
        if (activation := self._model.output_activation_) != "identity":
            before_activation(np.reshape(labels, (len(labels), -1)), activation)

    def _check_state(self) -> None:
        check_int("delay", self._delay)
        model, trajectory = self._model, self._trajectory
        if not isinstance(model, EchoStateNetwork) or not isinstance(self._options, WatchOptions):
            raise ValueError("the model of a stream must be an ESNRegressor")
        if trajectory is None:
            return
        if not isinstance(trajectory, Trajectory) or not all(
            isinstance(values, np.ndarray) and np.isfinite(values).all()
            for values in trajectory.arrays()
        ):
            raise ValueError("the trajectory of a stream must be arrays of finite numbers")
        model._require_trained()
        expected = Trajectory.start(model, self._initial_state, self._delay, self._options)
        for name, values in vars(expected).items():
            found = getattr(trajectory, name)
            if (found.shape, found.dtype) != (values.shape, values.dtype):
                raise ValueError(
                    f"{name} is {found.dtype} of shape {found.shape}, but the model needs "
                    f"{values.dtype} of shape {values.shape}"
                )
        self._running()


_SAVED = ("_model", "_trajectory", "_initial_state", "_delay", "_options")


def own_copy(model: EchoStateNetwork) -> EchoStateNetwork:
    """Copy a model, sharing the statistics of a Ridge, which are large and never change."""
    readout = getattr(model, "readout_", None)
    shared = {} if getattr(readout, "learns_online", False) else {id(readout): copy.copy(readout)}
    return copy.deepcopy(model, shared)


def _is_one_plain_row(X: Any, y: Any) -> bool:
    return (
        type(X) is np.ndarray
        and type(y) in (np.ndarray, list)
        and X.ndim == 2
        and X.shape[:1] == np.shape(y)[:1] == (1,)
    )
