"""The echo state network as a regressor."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from ..._core import dynamics as core
from ..._core import runtime
from ..._engine.passes import (
    Layout,
    Pass,
    Projection,
    check_initial_state,
    first_bad_row,
    overflow_error,
    per_sequence,
    windows,
)
from ..._engine.sequences import Sequences, check_sequences, check_step_targets, score_steps
from ..._utils.estimator import Estimator, all_or_nothing
from ..._utils.params import check_bool, check_choice, check_int, check_real
from ..._utils.runtime import Progress, block_rows, progress_bar, require_memory
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block, check_rows
from ...base import Expansion, Readout, new_expansion, new_readout
from ...expansions.reservoir import Reservoir
from ...readouts.ridge import Ridge
from .iterative import TrainingPasses
from .training import OUTPUT_ACTIVATIONS, Position, Training, require_longer_than_washout

if TYPE_CHECKING:
    from .stream import Stream


class ESNRegressor(MultiOutputMixin, RegressorMixin, Estimator):
    """A reservoir and a linear readout: `y(t) = f_out(W_out [x(t); u(t)] + c)`.

    Rows are time. A list of 2-D arrays, or a 3-D array, is many independent sequences. Inputs are
    taken as given, so scale them to about unit size. A row with a NaN target teaches nothing.

    Parameters
    ----------
    reservoir : Reservoir or another temporal expansion; None is `Reservoir()`
    readout : Ridge, RLS or LMS; None is `Ridge()`
    washout : int
        The steps at the start of each training sequence that only warm the state up.
    include_input : bool
        Whether the readout sees the input too.
    square_states : bool
        Whether it sees the squared states too: [x; x^2; u].
    feedback_scaling : float
        The scale of the weights from y(t-1) into the reservoir. Training feeds the true targets
        back, and prediction its own outputs.
    output_activation : {"identity", "tanh", "sigmoid"}
    initial_state : {"zero", "last"}
        Where `predict` starts by default. "last" goes on from the end of training, as
        cross-validation with `TimeSeriesSplit` needs.
    random_state : int, generator or None
        Seeds a reservoir that has no seed of its own.
    verbose : bool

    Attributes
    ----------
    reservoir_, readout_ : the fitted parts
    state_ : the state at the end of training
    feedback_weights_ : (n_units, n_targets), or None
    """

    _shapes = {
        "n_features_in_": "inputs",
        "reservoir_.n_features_in_": "inputs",
        "position_.state": ("state",),
        "position_.target": ("targets",),
        "feedback_weights_": ("units", "targets"),
    }

    def __init__(
        self,
        reservoir: Expansion | None = None,
        readout: Readout | None = None,
        *,
        washout: int = 0,
        include_input: bool = True,
        square_states: bool = False,
        feedback_scaling: float = 0.0,
        output_activation: str = "identity",
        initial_state: str = "zero",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.reservoir = reservoir
        self.readout = readout
        self.washout = washout
        self.include_input = include_input
        self.square_states = square_states
        self.feedback_scaling = feedback_scaling
        self.output_activation = output_activation
        self.initial_state = initial_state
        self.random_state = random_state
        self.verbose = verbose

    @property
    def state_(self) -> Array:
        return self.position_.state

    def set_params(self, **params: Any) -> ESNRegressor:
        """Set parameters; `reservoir__leak_rate` and the like also work on the default parts."""
        return super().set_params(**with_default_parts(self, params))

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> ESNRegressor:
        """Draw the reservoir and fit the readout, from nothing."""
        inputs, targets = self._start(X, y)
        require_longer_than_washout(
            np.diff(inputs.offsets), self.washout, many=inputs.form != "single"
        )
        self._learn(inputs, targets, self.position_, whole=True)
        if not self.readout_.__sklearn_is_fitted__():
            raise ValueError(f"y is NaN in every row after washout={self.washout}")
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any) -> ESNRegressor:
        """Learn more. A 2-D `X` goes on from the last row; many sequences each start from zero."""
        if not self.__sklearn_is_fitted__():
            inputs, targets = self._start(X, y)
        else:
            inputs = check_sequences(self, X, reset=False, dtype=self.state_.dtype)
            targets = check_step_targets(self, y, inputs)
        start = self.position_
        if targets.n_columns != len(start.target):
            raise ValueError(
                f"y has {targets.n_columns} columns, but the model was fitted with "
                f"{len(start.target)}"
            )
        if inputs.form != "single":
            require_longer_than_washout(np.diff(inputs.offsets), self.washout, many=True)
            sequence = start.sequence + (start.step > 0)
            start = Position(np.zeros_like(start.state), np.zeros_like(start.target), sequence)
        self._learn(inputs, targets, start)
        return self

    def predict(self, X: Any, initial_state: Any = None) -> Any:
        """Return the output at every step, in the form of `X`.

        `initial_state` is "zero", "last" for the end of training, or an array. None takes the
        constructor's choice.
        """
        self._require_trained()
        inputs = check_sequences(self, X, reset=False, dtype=self.state_.dtype)
        return inputs.like_input(self._predict(inputs, initial_state))

    def generate(self, n_steps: int, *, history: Any = None) -> Array:
        """Run freely from the end of training, with each output as the next input.

        The first input is the last training target, or its prediction if it is NaN, so the result
        is what follows `y`. Given a `history`, a 2-D series, the network continues that instead.
        """
        self._require_trained()
        n_steps = check_int("n_steps", n_steps, at_least=1)
        n_targets = len(self.position_.target)
        if n_targets != self.n_features_in_:
            raise ValueError(
                f"generate turns outputs into inputs, but the model has {n_targets} outputs and "
                f"{self.n_features_in_} inputs; use predict(X, initial_state='last') to give inputs"
            )
        require_memory(8 * n_steps * n_targets, f"n_steps={n_steps:,}", "ask for fewer steps")
        no_inputs = Sequences([np.empty((n_steps, 0))])
        start = self.position_ if history is None else self._driven_by(history)
        return self._run(no_inputs, self._dynamics(), start.state[None], self._last_output(start))

    def stream(self, initial_state: Any = None, *, delay: int = 0) -> Stream:
        """Return a `Stream`, which runs and learns a step at a time on its own copy of the model.

        It starts where `predict` would. Its labels arrive `delay` steps late.
        """
        from .stream import Stream

        return Stream(self, initial_state=initial_state, delay=delay)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R-squared over all the steps that have a target."""
        self._require_trained()
        inputs = check_sequences(self, X, reset=False, dtype=self.state_.dtype)
        return score_steps(self, inputs, y, self._predict(inputs, None), sample_weight)

    def _start(self, X: Any, y: Any) -> tuple[Sequences, Sequences]:
        """Check everything, and set up an untrained model for this data."""
        check_int("washout", self.washout)
        check_choice("initial_state", self.initial_state, ["zero", "last"])
        activation = check_choice("output_activation", self.output_activation, OUTPUT_ACTIVATIONS)
        scaling = check_real("feedback_scaling", self.feedback_scaling, at_least=0)
        reservoir = new_expansion(self.reservoir, Reservoir(), self.random_state)
        readout = new_readout(self.readout, Ridge())
        inputs = check_sequences(self, X, reset=True)
        targets = check_step_targets(self, y, inputs)
        self.output_activation_ = activation
        self.squared_ = check_bool("square_states", self.square_states)
        self.n_direct_ = inputs.n_columns * check_bool("include_input", self.include_input)
        n_features = self._layout().width(reservoir.count_features(inputs.n_columns))
        readout.check_size(inputs.n_rows, n_features)

        reservoir.prepare(inputs.n_columns)
        self.reservoir_: Expansion = reservoir
        self.readout_: Readout = readout
        self.feedback_weights_: Array | None = None
        if scaling:
            if not reservoir.feedback_units():
                raise ValueError(
                    f"{type(reservoir).__name__} takes no feedback; got feedback_scaling={scaling}"
                )
            shape = (reservoir.feedback_units(), targets.n_columns)
            self.feedback_weights_ = (
                np.random.default_rng(reservoir.seed_).uniform(-1, 1, shape) * scaling
            )
        dynamics = self._dynamics()
        rest = np.zeros(dynamics.state_size, dynamics.dtype)
        self.position_: Position = Position(rest, np.zeros(targets.n_columns))
        if rest.dtype == np.float32:
            check_sequences(self, X, reset=False, dtype=rest.dtype)
        self._warn_of_saturation(inputs)
        return inputs, targets

    def _warn_of_saturation(self, inputs: Sequences) -> None:
        rows = inputs.rows(0, min(inputs.n_rows, block_rows(64 * inputs.n_columns)))
        share = self.reservoir_.saturation(rows[:: -(-len(rows) // 128)])
        if share > 0.5:
            warnings.warn(
                f"the input saturates {share:.0%} of the reservoir's units, which then carry "
                "little information; standardise X or lower input_scaling",
                stacklevel=5,
            )

    def _training(
        self, inputs: Sequences, targets: Sequences, start: Position, progress: Progress
    ) -> Training:
        return Training(
            self._dynamics(),
            self._layout(),
            inputs,
            targets,
            start,
            check_int("washout", self.washout),
            self.output_activation_,
            self.reservoir_.seed_,
            progress,
        )

    def _learn(
        self, inputs: Sequences, targets: Sequences, start: Position, *, whole: bool = False
    ) -> None:
        with progress_bar(self.verbose, inputs.n_rows, "fit") as progress:
            training = self._training(inputs, targets, start, progress)
            passes = TrainingPasses(training)
            blocks = replace(
                training.blocks(), passes=passes, row_cost=passes.row_cost if whole else None
            )
            if blocks.n_rows:
                self.readout_ = copy.copy(self.readout_)
                self.readout_.fit_blocks(blocks, resume=self.readout_.__sklearn_is_fitted__())
            else:
                training.skip()
        assert training.end is not None
        self.position_ = training.end

    def _require_trained(self) -> None:
        self._require_fitted()
        if not self.readout_.__sklearn_is_fitted__():
            raise NotFittedError(
                f"no row after washout={self.washout} has had a target yet; give partial_fit more"
            )

    def _dynamics(self) -> core.Dynamics:
        return self.reservoir_.compile(self.feedback_weights_)

    def _layout(self) -> Layout:
        return Layout(self.squared_, self.n_direct_)

    def _projection(self) -> Projection:
        weights, intercept = (
            as_block(a, self.state_.dtype) for a in self.readout_.linear_weights()
        )
        return Projection(self._layout(), weights, intercept, self.output_activation_)

    def _last_output(self, position: Position) -> Array:
        """Return the last row's target or, if it had none, the prediction of it."""
        if position.features is None:
            return position.target
        weights, intercept = self.readout_.linear_weights()
        output: Array = weights @ position.features[0] + intercept
        runtime.activate(self.output_activation_, output)
        return output

    def _driven_by(self, history: Any) -> Position:
        """Return where training on `history` and its next values would end, without the noise."""
        series = check_rows(self, history, reset=False, dtype=self.state_.dtype)
        if len(series) < 2:
            raise ValueError("history needs at least 2 rows")
        rest = Position(np.zeros_like(self.state_), np.zeros(self.n_features_in_))
        run = self._training(Sequences([series[:-1]]), Sequences([series[1:]]), rest, Progress())
        return replace(run, noise_seed=None).skip()

    def _predict(self, inputs: Sequences, initial_state: Any) -> Array:
        state = self.initial_state if initial_state is None else initial_state
        warm = isinstance(state, str) and state == "last"
        if isinstance(state, str):
            check_choice("initial_state", state, ["zero", "last"])
        dynamics = self._dynamics()
        initial = check_initial_state(self.state_ if warm else state, len(inputs), dynamics)
        return self._run(inputs, dynamics, initial, self.position_.target if warm else None)

    def _run(
        self, inputs: Sequences, dynamics: core.Dynamics, initial: Array | None, last: Array | None
    ) -> Array:
        """Return the outputs. Inputs of the dynamics that `inputs` lacks are the last outputs."""
        projection, target = self._projection(), self.position_.target
        n_fed = dynamics.n_inputs - inputs.n_columns
        route = np.r_[np.arange(inputs.n_columns), -1 - np.arange(n_fed) % len(target)]
        previous = None if last is None else np.broadcast_to(last, (len(inputs), len(last)))
        out = np.empty((inputs.n_rows, len(target)), dynamics.dtype)
        size = block_rows(inputs.n_columns + len(target))
        if initial is not None:
            size = min(size, block_rows(dynamics.state_size) * (inputs.n_rows // len(inputs)))
        with progress_bar(self.verbose, inputs.n_rows, "predict") as progress:
            run = Pass(dynamics, initial, progress)
            for window in windows(inputs.offsets, size):
                start, part = window.rows.start, out[window.rows]
                feedback = (
                    (route, per_sequence(window, previous, out[start - 1])) if n_fed else None
                )
                rows = inputs.rows(start, window.rows.stop, dynamics.dtype)
                run.outputs(window, rows, part, projection, feedback)
                if not np.isfinite(part).all():
                    raise overflow_error("outputs", start + first_bad_row(part))
        return out if self.readout_.coef_.ndim == 2 else out[:, 0]

    def _check_state(self) -> None:
        dynamics, state = self._dynamics(), self.state_
        if state.shape != (dynamics.state_size,) or state.dtype != dynamics.dtype:
            raise ValueError(f"the state, of shape {state.shape}, does not suit the reservoir")
        expected = (len(self.position_.target), self._layout().width(dynamics.n_features))
        if (
            self.readout_.__sklearn_is_fitted__()
            and self.readout_.linear_weights()[0].shape != expected
        ):
            raise ValueError(f"the readout's weights do not have the shape {expected}")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def with_default_parts(
    model: Any, params: dict[str, Any], reservoir: Callable[[], Any] = Reservoir
) -> dict[str, Any]:
    """Return `params`, with a default part added wherever they reach into one that is None."""
    for name, default in (("reservoir", reservoir), ("readout", Ridge)):
        nested = any(key.startswith(f"{name}__") for key in params)
        if nested and params.get(name, getattr(model, name, False)) is None:
            params = {**params, name: default()}
    return params
