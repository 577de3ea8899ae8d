"""The echo state network as a regressor."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin, TransformerMixin

from ..._engine.folds import Folds, refuse_forecast_options
from ..._engine.sequences import (
    Sequences,
    check_sequences,
    check_step_targets,
    check_step_weights,
    score_steps,
)
from ..._utils.docstrings import USUAL, documented_like
from ..._utils.estimator import all_or_nothing
from ..._utils.params import check_int
from ..._utils.typing import Array, Seed
from ...base import Expansion
from . import free_run
from .divergence import report_divergence
from .free_validation import FreeRunFolds
from .monitoring import Fleet, Stream
from .network import EchoStateNetwork
from .trainer import GivenRows, NetworkTrainer
from .validation import RegressionFolds


@documented_like(USUAL)
class ESNRegressor(MultiOutputMixin, RegressorMixin, TransformerMixin, EchoStateNetwork):
    """A reservoir and a linear readout: `y(t) = f_out(W_out [x(t); u(t)] + c)`.

    Rows are time. A list of 2-D arrays, or a 3-D array, is many independent sequences. Columns may
    be in any units. A row with a NaN target is not learnt.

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
    feedback_weights : array-like of shape (n_units, n_targets), default=None
        Those weights, used as given. None draws them if `feedback_scaling` is above 0.
    lags : int, default=0
        If above 0, the reservoir and the readout see this many of the latest inputs, and as many
        earlier outputs, which are fed back.
    standardize : bool or "auto", default="auto"
        Whether the columns that enter the reservoir are standardised by the first training rows.
        Those of about unit size never are. "auto" standardises unless the reservoir's
        `input_scaling` or input weights are given.
    input_noise : float or array-like of shape (n_inputs,), default=0.0
        The standard deviation of Gaussian noise that training adds to the inputs, and not to the
        targets. It makes a free run return to its attractor; 1e-6 to 1e-2 of a column's
        deviation is usual. A single number also applies to targets that are fed back.
    output_activation : {"identity", "tanh", "sigmoid"}, default="identity"
        The function f_out.
    initial_state : {"auto", "zero", "last"}, default="auto"
        Where `predict` starts by default. "last" goes on from the end of training. So does "auto",
        or from rest after many sequences, and it holds the first outputs within the targets' range
        if the inputs do not suit that start.
    random_state : int, Generator, RandomState or None, default=None
        Seeds a reservoir that has no seed of its own.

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
    >>> model = el.ESNRegressor(el.Reservoir(50), washout=20, random_state=0)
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
        feedback_weights: Any = None,
        lags: int = 0,
        standardize: bool | str = "auto",
        input_noise: Any = 0.0,
        output_activation: str = "identity",
        initial_state: str = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @all_or_nothing
    @documented_like(Expansion.fit)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> ESNRegressor:
        """Draw a new reservoir, and fit the readout.

        Parameters
        ----------
        y : array-like of shape (n_steps,) or (n_steps, n_targets), or one per sequence
            The target at each step. A row with a NaN is not learnt.
        sample_weight : array-like of shape (n_steps,), or one per sequence, default=None
            How much each step counts. Many sequences may also have one number each. A step of no
            weight still drives the reservoir.
        """
        trainer = NetworkTrainer(self)
        inputs, targets = trainer.start(X, y, learns_next=True)
        trainer.require_lengths(inputs.lengths, many=inputs.form != "single")
        weights = check_step_weights(sample_weight, inputs)
        trainer.add(GivenRows(inputs, targets, weights), whole=True)
        if not self.readout_.__sklearn_is_fitted__():
            raise ValueError(
                f"y is NaN, or has no weight, in every row after washout={self.washout}"
            )
        return self

    @documented_like(fit)
    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> ESNRegressor:
        """Learn more. A 2-D `X` goes on from the last row; many sequences each start from rest."""
        trainer = NetworkTrainer(self)
        if not self.__sklearn_is_fitted__():
            inputs, targets = trainer.start(X, y, incremental=True, learns_next=True)
        else:
            inputs = check_sequences(self, X, reset=False, dtype=self.state_.dtype)
            targets = check_step_targets(self, y, inputs)
        weights = check_step_weights(sample_weight, inputs, resume=True)
        trainer.add(GivenRows(inputs, targets, weights))
        return self

    @documented_like(fit)
    def predict(self, X: Any, initial_state: Any = None) -> Any:
        """Return the output at every step.

        Parameters
        ----------
        initial_state : {"auto", "zero", "last"} or array-like, default=None
            Where to start, as in the constructor, or a state. None takes the constructor's choice.

        Returns
        -------
        y : ndarray of shape (n_steps,) or (n_steps, n_targets), or one per sequence
            The outputs, in the form of `X`.
        """
        inputs = self._checked(X)
        outputs = self._predict(inputs, initial_state)
        if self._feeds_back and self.target_range_ is not None:
            runs, known = outputs.reshape(1, len(outputs), -1), self.target_range_
            report_divergence(runs, known, known)
        return inputs.like_input(outputs)

    @documented_like(predict)
    def transform(self, X: Any, initial_state: Any = None) -> Any:
        """Return the features from which the readout makes `predict`'s outputs, at every step.

        Returns
        -------
        features : ndarray of shape (n_steps, n_features), or one per sequence
            The lags if any, the states, their squares if any, and the inputs if they are included.
        """
        inputs = self._checked(X)
        return inputs.like_input(self._features(inputs, self._start(initial_state, len(inputs))))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return a name for each column of `transform`.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Ignored, since the features are numbered.

        Returns
        -------
        names : ndarray of str
            "esnregressor0", "esnregressor1" and so on.
        """
        self._require_trained()
        return np.array([f"esnregressor{i}" for i in range(self.readout_.n_features_in_)], object)

    def _checked(self, X: Any) -> Sequences:
        self._require_trained()
        return check_sequences(self, X, reset=False, dtype=self.state_.dtype)

    def generate(self, n_steps: int, *, history: Any = None, inputs: Any = None) -> Any:
        """Run freely from the end of training, with each output as the next input.

        The first input is the last training target, or its prediction if it is NaN, so the result
        is what follows `y`. A run that leaves the training range, or freezes, gives a
        `DivergenceWarning` with the step. Its values are returned as they are, and as NaN once
        they overflow.

        Parameters
        ----------
        n_steps : int
            The number of steps to generate.
        history : array-like of shape (n_rows, n_inputs), or a list of them, default=None
            A series to continue, in place of the training data. Many run side by side. With
            `inputs`, whole rows are all used, and the run goes on from its prediction after the
            last; or it holds the fed-back columns alone, and its last row goes with `inputs[0]`.
        inputs : array-like of shape (n_steps, n_known), or one per history, default=None
            The columns of `X` that are not outputs, such as a control signal. Row i leads to output
            i. The outputs take the columns whose next values they were in training, or those of the
            same names, or else the first.

        Returns
        -------
        y : ndarray of shape (n_steps,) or (n_steps, n_targets), or one per history
            The outputs of the free run.
        """
        self._require_trained()
        return free_run.generate(self, n_steps, history, inputs)

    @documented_like(predict)
    def stream(self, initial_state: Any = None, *, delay: int = 0, **options: Any) -> Stream:
        """Return a `Stream`, which runs and learns step by step on its own copy of the model.

        Parameters
        ----------
        delay : int, default=0
            How many steps late the labels arrive.
        **options : dict
            `standardize`, `bridge`, `guard`, `false_alarm_rate` and `predicts_input`, as in
            `Stream`.

        Returns
        -------
        stream : Stream
            It starts where `predict` would.
        """
        return Stream(self, initial_state=initial_state, delay=delay, **options)

    def fleet(self, n_streams: int, **options: Any) -> Fleet:
        """Return a `Fleet`, which steps many streams at once on its own copy of the model.

        Parameters
        ----------
        n_streams : int
            The number of streams to start with.
        **options : dict
            `readout`, and the arguments of `stream`, as in `Fleet`.

        Returns
        -------
        fleet : Fleet
            Each stream starts where `predict` would.
        """
        return Fleet(self, n_streams, **options)

    @documented_like(fit)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R-squared over all the steps that have a target.

        Returns
        -------
        score : float
            At most 1; the mean over the targets.
        """
        inputs = self._checked(X)
        return score_steps(self, inputs, y, self._predict(inputs, None), sample_weight)

    def __echolift_trainer__(self) -> NetworkTrainer:
        return NetworkTrainer(self)

    def __echolift_folds__(
        self, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
    ) -> Folds:
        refuse_forecast_options(horizon, exog)
        return RegressionFolds(self, X, y, check_int("n_folds", n_folds, at_least=1))

    def __echolift_free_runs__(self, X: Any, y: Any, horizon: int | None) -> Folds:
        return FreeRunFolds(self, X, y, horizon)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
