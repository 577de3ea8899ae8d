"""The echo state network as a regressor."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from ..._core import runtime
from ..._engine.folds import Folds, refuse_forecast_options
from ..._engine.sequences import Sequences, check_sequences, check_step_targets, score_steps
from ..._utils.columns import match_columns
from ..._utils.estimator import all_or_nothing
from ..._utils.params import check_int
from ..._utils.runtime import require_memory
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block, check_rows, input_names, require_outputs_as_inputs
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
    reservoir : Expansion or scikit-learn transformer, default=None
        What turns the input into states. None is `Reservoir()`.
    readout : Readout or scikit-learn regressor, default=None
        What learns the targets from the states. None is `Ridge()`.
    washout : int, default=0
        The steps at the start of each training sequence that only warm the state up.
    include_input : bool, default=True
        Whether the readout sees the input too.
    square_states : bool, default=False
        Whether it sees the squared states too: [x; x^2; u].
    feedback_scaling : float, default=0.0
        The scale of the weights from y(t-1) into the reservoir. Training feeds the true targets
        back, and prediction its own outputs.
    output_activation : {"identity", "tanh", "sigmoid"}, default="identity"
        The function f_out.
    initial_state : {"zero", "last"}, default="zero"
        Where `predict` starts by default. "last" goes on from the end of training, as
        cross-validation with `TimeSeriesSplit` needs.
    random_state : int, Generator, RandomState or None, default=None
        Seeds a reservoir that has no seed of its own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    reservoir_ : Expansion
        The fitted reservoir.
    readout_ : Readout
        The fitted readout.
    state_ : ndarray of shape (state_size,)
        The state at the end of training.
    feedback_weights_ : ndarray of shape (n_units, n_targets) or None
        The weights from the outputs into the reservoir, if there is feedback.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.narma(1000, order=2, random_state=0)
    >>> model = el.ESNRegressor(el.Reservoir(50), washout=20, initial_state="last", random_state=0)
    >>> model.fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.9
    True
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
        """Set parameters; `reservoir__leak_rate` and the like also work on the default parts.

        Parameters
        ----------
        **params : dict
            The new values, by name. A part's parameter is named like `reservoir__n_units`.

        Returns
        -------
        self : object
            The estimator.
        """
        return super().set_params(**with_default_parts(self, params))

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> ESNRegressor:
        """Draw a new reservoir, and fit the readout.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_inputs), a list of them, or a 3-D array
            One sequence or many. Rows are time.
        y : array-like of shape (n_steps,) or (n_steps, n_targets), or one per sequence
            The target at each step. A row with a NaN teaches nothing.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        trainer = NetworkTrainer(self)
        inputs, targets = trainer.start(X, y)
        trainer.require_lengths(np.diff(inputs.offsets), many=inputs.form != "single")
        trainer.learn(inputs, targets, whole=True)
        if not self.readout_.__sklearn_is_fitted__():
            raise ValueError(f"y is NaN in every row after washout={self.washout}")
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any) -> ESNRegressor:
        """Learn more. A 2-D `X` goes on from the last row; many sequences each start from zero.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_inputs), a list of them, or a 3-D array
            One sequence or many. Rows are time.
        y : array-like of shape (n_steps,) or (n_steps, n_targets), or one per sequence
            The target at each step. A row with a NaN teaches nothing.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        trainer = NetworkTrainer(self)
        if not self.__sklearn_is_fitted__():
            inputs, targets = trainer.start(X, y, incremental=True)
        else:
            inputs = check_sequences(self, X, reset=False, dtype=self.state_.dtype)
            targets = check_step_targets(self, y, inputs)
        trainer.learn(inputs, targets)
        return self

    def predict(self, X: Any, initial_state: Any = None) -> Any:
        """Return the output at every step.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_inputs), a list of them, or a 3-D array
            One sequence or many. Rows are time.
        initial_state : {"zero", "last"} or array-like, default=None
            Where to start: at rest, at the end of training, or in a given state. None takes the
            constructor's choice.

        Returns
        -------
        y : ndarray of shape (n_steps,) or (n_steps, n_targets), or one per sequence
            The outputs, in the form of `X`.
        """
        self._require_trained()
        inputs = check_sequences(self, X, reset=False, dtype=self.state_.dtype)
        return inputs.like_input(self._predict(inputs, initial_state))

    def generate(self, n_steps: int, *, history: Any = None) -> Array:
        """Run freely from the end of training, with each output as the next input.

        The first input is the last training target, or its prediction if it is NaN, so the result
        is what follows `y`.

        Parameters
        ----------
        n_steps : int
            The number of steps to generate.
        history : array-like of shape (n_rows, n_inputs), default=None
            A series to continue, in place of the training data.

        Returns
        -------
        y : ndarray of shape (n_steps,) or (n_steps, n_targets)
            The outputs of the free run.
        """
        self._require_trained()
        n_steps = check_int("n_steps", n_steps, at_least=1)
        n_targets = len(self.position_.target)
        if n_targets != self.n_features_in_:
            raise ValueError(
                f"generate turns outputs into inputs, but the model has {n_targets} outputs and "
                f"{self.n_features_in_} inputs; use predict(X, initial_state='last') to give inputs"
            )
        require_outputs_as_inputs(self)
        require_memory(8 * n_steps * n_targets, f"n_steps={n_steps:,}", "ask for fewer steps")
        no_inputs = Sequences([np.empty((n_steps, 0))])
        start = self.position_ if history is None else self._driven_by(history)
        return self._run(no_inputs, self._dynamics(), start.state[None], self._last_output(start))

    def stream(self, initial_state: Any = None, *, delay: int = 0) -> Stream:
        """Return a `Stream`, which runs and learns step by step on its own copy of the model.

        Parameters
        ----------
        initial_state : {"zero", "last"} or array-like, default=None
            Where to start: at rest, at the end of training, or in a given state. None takes the
            constructor's choice.
        delay : int, default=0
            How many steps late the labels arrive.

        Returns
        -------
        stream : Stream
            It starts where `predict` would.
        """
        return Stream(self, initial_state=initial_state, delay=delay)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R-squared over all the steps that have a target.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_inputs), a list of them, or a 3-D array
            One sequence or many. Rows are time.
        y : array-like of shape (n_steps,) or (n_steps, n_targets), or one per sequence
            The target at each step. A row with a NaN teaches nothing.
        sample_weight : array-like of shape (n_steps,), default=None
            The weight of each step. None weights all steps equally.

        Returns
        -------
        score : float
            At most 1; the mean over the targets.
        """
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
        history = match_columns(history, input_names(self), "history")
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
