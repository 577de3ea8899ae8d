"""The echo state network as a regressor."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from ..._core import runtime
from ..._engine.folds import Folds, refuse_forecast_options
from ..._engine.sequences import Sequences, check_sequences, check_step_targets, score_steps
from ..._utils.estimator import all_or_nothing
from ..._utils.params import check_int
from ..._utils.runtime import require_memory
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block, check_rows
from ..parts import with_default_parts
from .network import EchoStateNetwork
from .stream import Stream
from .trainer import NetworkTrainer
from .training import Position
from .validation import RegressionFolds


class ESNRegressor(MultiOutputMixin, RegressorMixin, EchoStateNetwork):
    """A reservoir and a linear readout: `y(t) = f_out(W_out [x(t); u(t)] + c)`.

    Rows are time. A list of 2-D arrays, or a 3-D array, is many independent sequences. Inputs are
    taken as given, so scale them to about unit size. A row with a NaN target teaches nothing.

    Parameters
    ----------
    reservoir : an Expansion or a scikit-learn transformer; None is `Reservoir()`
    readout : a Readout or a scikit-learn regressor; None is `Ridge()`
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

    def __init__(
        self,
        reservoir: Any = None,
        readout: Any = None,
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

    def set_params(self, **params: Any) -> ESNRegressor:
        """Set parameters; `reservoir__leak_rate` and the like also work on the default parts."""
        return super().set_params(**with_default_parts(self, params))

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> ESNRegressor:
        """Draw the reservoir and fit the readout, from nothing."""
        trainer = NetworkTrainer(self)
        inputs, targets = trainer.start(X, y)
        trainer.require_lengths(np.diff(inputs.offsets), many=inputs.form != "single")
        trainer.learn(inputs, targets, whole=True)
        if not self.readout_.__sklearn_is_fitted__():
            raise ValueError(f"y is NaN in every row after washout={self.washout}")
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any) -> ESNRegressor:
        """Learn more. A 2-D `X` goes on from the last row; many sequences each start from zero."""
        trainer = NetworkTrainer(self)
        if not self.__sklearn_is_fitted__():
            inputs, targets = trainer.start(X, y, incremental=True)
        else:
            inputs = check_sequences(self, X, reset=False, dtype=self.state_.dtype)
            targets = check_step_targets(self, y, inputs)
        trainer.learn(inputs, targets)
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
        return Stream(self, initial_state=initial_state, delay=delay)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R-squared over all the steps that have a target."""
        self._require_trained()
        inputs = check_sequences(self, X, reset=False, dtype=self.state_.dtype)
        return score_steps(self, inputs, y, self._predict(inputs, None), sample_weight)

    def _last_output(self, position: Position) -> Array:
        """Return the last row's target or, if it had none, the prediction of it."""
        if position.features is None:
            return position.target
        output = as_block(self.readout_.predict_block(position.features)[0])
        runtime.activate(self.output_activation_, output)
        return output

    def _driven_by(self, history: Any) -> Position:
        """Return where training on `history` and its next values would end, without the noise."""
        series = check_rows(self, history, reset=False, dtype=self.state_.dtype)
        if len(series) < 2:
            raise ValueError("history needs at least 2 rows")
        run = NetworkTrainer(self).source(Sequences([series[:-1]]), Sequences([series[1:]]), None)
        return replace(run, noise_seed=None).reach_end()

    def __echolift_trainer__(self) -> NetworkTrainer:
        return NetworkTrainer(self)

    def __echolift_folds__(
        self, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
    ) -> Folds:
        refuse_forecast_options(horizon, exog)
        return RegressionFolds(self, X, y, check_int("n_folds", n_folds, at_least=1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
