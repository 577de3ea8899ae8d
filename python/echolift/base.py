"""The two contracts of the library: an `Expansion` makes features, and a `Readout` learns them.

Subclass either to bring a part of your own. Scikit-learn's transformers and regressors need no
subclass, as the models adapt them.
"""

from __future__ import annotations

import copy
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)

from ._core import dynamics as core
from ._core import expansions as compiled
from ._core import online
from ._engine.blocks import Block, Blocks
from ._engine.contracts import ContractError, checked_result, name_of
from ._engine.passes import HostReadout, Layout, Pass, Projection, check_initial_state
from ._engine.sequences import Sequences, check_sequences
from ._engine.trainers import PlainTrainer
from ._utils.estimator import Estimator, all_or_nothing
from ._utils.params import draw_seed, make_rng
from ._utils.regression import Regressor
from ._utils.runtime import block_rows, progress_bar, require_memory, row_slices
from ._utils.typing import Array
from ._utils.validation import as_block, check_rows, check_targets, check_weights, require_finite

__all__ = ["Block", "Blocks", "ContractError", "Expansion", "Readout"]


@dataclass(frozen=True)
class Traits:
    """What models ask of an expansion, which need not be fitted."""

    noisy: bool = False  # its states in training differ from those in prediction
    learns_from_data: bool = False  # `prepare` needs examples
    takes_spikes: bool = False  # its input must not be standardised
    state_is_features: bool = False  # so any array of that size is a valid state
    finite_memory: bool = False
    n_inputs: int = 1  # as far as its parameters imply a number


class Recurrence(NamedTuple):
    """The part of `x <- (1 - leak) x + leak f(W x + ...)` that decides whether it forgets."""

    weights: Any
    activation: str
    leak: float


class Examples(NamedTuple):
    """Training data, for an expansion that learns from them."""

    inputs: Sequences
    targets: Array | None = None  # one row per step
    names: Any = None  # of the inputs' columns


class Expansion(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """The base of every part that turns sequences into features.

    A subclass defines `build` and `step`, and `features_of` if its features are not its state. As
    in scikit-learn, its constructor only stores parameters. It then gets `fit` and `transform`,
    and can be the `reservoir` of a model or a layer of a `DeepReservoir`.

    Attributes
    ----------
    n_features_in_ : int
        The number of inputs.
    n_features_out_ : int
        The number of features.

    Examples
    --------
    >>> import numpy as np
    >>> from echolift.base import Expansion
    >>> class RunningSum(Expansion):
    ...     def build(self, n_inputs, rng):
    ...         return n_inputs
    ...     def step(self, state, u):
    ...         return state + u
    >>> RunningSum().fit_transform(np.ones((3, 1))).ravel()
    array([1., 2., 3.])
    """

    n_features_in_: int
    n_features_out_: int
    seed_: int  # for what a model adds: feedback weights and training noise

    def build(self, n_inputs: int, rng: np.random.Generator) -> int | None:
        """Check the parameters and draw the weights. A subclass must define this.

        Parameters
        ----------
        n_inputs : int
            The number of columns of the input.
        rng : numpy.random.Generator
            Seeded by the parameter `random_state`, or by 0 if the class has no such parameter.

        Returns
        -------
        int
            The size of the state, which starts as that many zeros. A compiled part returns None.
        """
        raise ContractError(f"{name_of(self, 'build')} is missing, and an expansion needs it")

    def step(self, state: Array, u: Array) -> Array:
        """Return the next state. A subclass must define this, unless it is compiled.

        All that the expansion remembers must be in `state`, as models run many sequences, and go
        back to earlier states.

        Parameters
        ----------
        state : array of shape (state_size,)
            The state before this step. It may be changed in place.
        u : array of shape (n_inputs,)
            One row of the input.

        Returns
        -------
        array of shape (state_size,)
            The state after it.
        """
        raise ContractError(f"{name_of(self, 'step')} is missing, and an expansion needs it")

    def features_of(self, state: Array) -> Array:
        """Return what a readout sees of a state. By default it is the state itself.

        Parameters
        ----------
        state : array of shape (state_size,)
            A state that `step` returned, or the zeros that it starts from.

        Returns
        -------
        array of shape (n_features_out_,)
            The features.
        """
        return state

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Expansion:
        """Draw the weights for as many inputs as `X` has columns.

        Parameters
        ----------
        X : array of shape (n_steps, n_inputs), a list of them, or a 3-D array
            One sequence or many.
        y : array of shape (n_steps,) or (n_steps, n_targets), optional
            Only a supervised scikit-learn transformer among the layers uses it.

        Returns
        -------
        self
            The fitted expansion.
        """
        inputs = check_sequences(self, X, reset=True)

        def examples() -> Examples:
            targets = y if y is None or inputs.form == "single" else np.concatenate(y)
            return Examples(inputs, targets, getattr(self, "feature_names_in_", None))

        self.prepare(inputs.n_columns, examples)
        return self

    def transform(self, X: Any, initial_state: Any = None) -> Any:
        """Return the features at every step.

        Parameters
        ----------
        X : array of shape (n_steps, n_inputs), a list of them, or a 3-D array
            One sequence or many.
        initial_state : array of shape (state_size,) or (n_sequences, state_size), optional
            Where each sequence starts. The default is rest.

        Returns
        -------
        array of shape (n_steps, n_features_out_), a list of them, or a 3-D array
            The features, in the form of `X`.
        """
        self._require_fitted()
        dynamics = self.compile()
        dtype, width = dynamics.dtype, dynamics.n_features
        sequences = check_sequences(self, X, reset=False, dtype=dtype)
        initial = check_initial_state(initial_state, len(sequences), dynamics)
        require_memory(
            sequences.n_rows * width * dtype.itemsize,
            f"keeping {width:,} features for {sequences.n_rows:,} steps",
            "transform fewer rows at a time, or use ESNRegressor, which does not keep them",
        )
        verbose = getattr(self, "verbose", False)
        with progress_bar(verbose, sequences.n_rows, "transform") as progress:
            return sequences.like_input(Pass(dynamics, initial, progress).all_features(sequences))

    # What follows is called by models. Only the library's own parts need to override any of it.

    def traits(self) -> Traits:
        """Return what the expansion is like."""
        return Traits()

    def count_features(self, n_inputs: int) -> int:
        """Return the number of features from the parameters alone, or a lower bound on it."""
        return 1

    def prepare(self, n_inputs: int, examples: Callable[[], Examples] | None = None) -> None:
        """Fit for this many inputs. Only a part that learns from data calls `examples`."""
        rng = make_rng(getattr(self, "random_state", 0))
        self.n_features_out_ = self._draw(n_inputs, rng, examples)
        self.n_features_in_ = n_inputs
        self.seed_ = draw_seed(rng)

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        """Return the form that compiled loops run. Each feedback column is one more input."""
        return compiled.hosted(
            self.n_features_in_, self.n_features_out_, self.state_size_, self._run_steps
        )

    def feedback_units(self) -> int:
        """Return the rows that feedback weights need, or 0 if outputs cannot be fed back."""
        return 0

    def saturation(self, inputs: Array) -> float:
        """Return the share of units that these rows drive into the flat part of the activation."""
        return 0.0

    def parts(self) -> list[Expansion]:
        """Return the fitted layers, none of which feeds an earlier one, if there are layers."""
        return []

    def recurrence(self) -> Recurrence | None:
        """Return the fitted recurrence, if it is one matrix and a named activation."""
        return None

    def for_perturbations(self, *, open_loop: bool) -> Expansion:
        """Return a copy with the same weights, in which small differences keep their digits."""
        return copy.copy(self)

    def share_draws(self, cache: dict[str, Any]) -> None:
        """Take from `cache`, or leave in it, costly draws that a similar expansion would repeat."""

    def _draw(
        self, n_inputs: int, rng: np.random.Generator, examples: Callable[[], Examples] | None
    ) -> int:
        """Set the fitted attributes, and return the number of features."""
        kind = type(self)
        if kind.compile is not Expansion.compile:
            if kind.step is not Expansion.step:
                raise ContractError(
                    f"{name_of(self, 'step')} would never be called, as its base is compiled; "
                    "subclass echolift.base.Expansion itself"
                )
            self.build(n_inputs, rng)
            return self.count_features(n_inputs)
        size = self.build(n_inputs, rng)
        if kind.step is Expansion.step:
            self.step(np.zeros(0), np.zeros(n_inputs))
        if not isinstance(size, numbers.Integral) or size < 1:
            raise ContractError(
                f"{name_of(self, 'build')} must return the size of the state; got {size!r:.80}"
            )
        self.state_size_ = int(size)
        with np.errstate(all="ignore"):  # Only the size matters: zeros may have no features.
            return max(np.size(self.features_of(np.zeros(self.state_size_))), 1)

    def _run_steps(self, inputs: Array, state: Array, features: Array) -> None:
        stepping, reading = name_of(self, "step"), name_of(self, "features_of")
        for u, row in zip(inputs, features, strict=True):
            if not np.isfinite(u).all():  # A closed loop has diverged, which its owner reports.
                row[:] = state[:] = np.nan
                continue
            state[:] = checked_result(self.step(state, u), state.shape, stepping)
            row[:] = checked_result(self.features_of(state.copy()), row.shape, reading)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags


class LiveReadout(NamedTuple):
    """A readout as a stream runs it. The learner points into the arrays, and may change them."""

    arrays: list[Array]  # the weights and the intercept come first
    learner: online.Learner


class Readout(Regressor, Estimator):
    """The base of every linear model that learns from blocks of features.

    A subclass defines `learn_blocks`. As in scikit-learn, its constructor only stores parameters.
    It then gets `fit`, `partial_fit` and `predict`, and can be the `readout` of a model, which
    never holds more than one block of features and predicts in compiled code.

    Attributes
    ----------
    coef_ : array of shape (n_features,) or (n_targets, n_features)
        The weights.
    intercept_ : float or array of shape (n_targets,)
        The constant term.

    Examples
    --------
    >>> import numpy as np
    >>> from echolift.base import Readout
    >>> class Mean(Readout):
    ...     def learn_blocks(self, blocks, resume):
    ...         total = sum(block.targets.sum(axis=0) for block in blocks.read())
    ...         coef = np.zeros((blocks.n_targets, blocks.n_features))
    ...         self.set_weights(coef, total / blocks.n_rows, blocks.target_shape)
    >>> Mean().fit([[0], [1]], [2, 4]).predict([[5]])
    array([3.])
    """

    coef_: Array
    intercept_: Any
    n_features_in_: int

    # What models ask of a readout, with the properties below.
    learns_online: ClassVar[bool] = False  # a stream can teach it one row at a time
    follows_gradient: ClassVar[bool] = False  # its speed limits it more than its features do
    batch_rows: ClassVar[int] = 1  # the rows that a stream gains from teaching at once

    def learn_blocks(self, blocks: Blocks, *, resume: bool) -> None:
        """Learn from the blocks, and call `set_weights`. A subclass must define this.

        Replace arrays that were learnt before, and do not change them in place: a model goes on
        from a shallow copy of its readout, so that a failure leaves the original as it was.

        Parameters
        ----------
        blocks : Blocks
            The training rows. Each call of `blocks.read()` is one pass over them.
        resume : bool
            Whether to add to what was learnt before, as `partial_fit` does.
        """
        raise ContractError(f"{name_of(self, 'learn_blocks')} is missing, and a readout needs it")

    def set_weights(self, coef: Array, intercept: Array, target_shape: tuple[int, ...]) -> None:
        """Store weights as `coef_` and `intercept_`, in scikit-learn's shapes.

        Parameters
        ----------
        coef : array of shape (n_targets, n_features)
            The weights.
        intercept : array of shape (n_targets,)
            The constant terms.
        target_shape : tuple
            The shape of one row of `y`, which is `blocks.target_shape`.
        """
        coef, intercept = np.atleast_2d(coef), np.atleast_1d(intercept)
        flat = not target_shape and len(coef) == len(intercept) == 1
        self.coef_ = as_block(coef[0] if flat else coef)
        self.intercept_ = intercept[0] if flat else intercept

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Readout:
        """Learn from these rows alone.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            The features.
        y : array of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts.

        Returns
        -------
        self
            The fitted readout.
        """
        self._fit_rows(X, y, sample_weight, resume=False, whole=True)
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Readout:
        """Learn from more rows.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            The features.
        y : array of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts.

        Returns
        -------
        self
            The fitted readout.
        """
        self._fit_rows(X, y, sample_weight, resume=self.__sklearn_is_fitted__())
        return self

    def predict(self, X: Any) -> Array:
        """Return `X @ coef_.T + intercept_`.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            The features.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_targets)
            The predictions, shaped like the `y` of the fit.
        """
        self._require_fitted()
        rows = check_rows(self, X, reset=False)
        out = np.empty((rows.shape[0], self.n_targets))
        with np.errstate(over="ignore", invalid="ignore"):
            for part in row_slices(len(out), block_rows(rows.shape[1])):
                out[part] = self.predict_block(as_block(rows[part]))
        out = out.reshape(len(out), *self.target_shape)
        require_finite(out, "X is so large that the prediction")
        return out

    # What follows is called by models. Only the library's own parts need to override any of it.

    @property
    def is_linear(self) -> bool:
        """Whether `linear_weights` gives the predictions, so that compiled loops can make them."""
        return True

    @property
    def gives_log_odds(self) -> bool:
        """Whether the softmax of its outputs is a probability as it stands."""
        return False

    @property
    def can_resume(self) -> bool:
        """Whether learning rows in parts gives what learning them at once does."""
        return True

    @property
    def has_path(self) -> bool:
        """Whether `new_path` can solve for many alphas from one pass over the rows."""
        return False

    @property
    def can_merge(self) -> bool:
        """Whether paths over pieces of the data can be merged and given to `fit_path`."""
        return False

    @property
    def target_shape(self) -> tuple[int, ...]:
        """The shape of one row of the `y` that was learnt."""
        return self.coef_.shape[:-1]

    @property
    def n_targets(self) -> int:
        """The number of outputs."""
        return (*self.target_shape, 1)[0]

    def check_params(self) -> None:
        """Refuse bad parameters, before they can steer a model's search."""

    def check_size(self, n_rows: int, n_features: int, n_targets: int = 1) -> None:
        """Refuse a fit that cannot fit in memory. Models ask before they build their features."""

    def candidate_alphas(self) -> Array | None:
        """Return the penalties of the ridge regression that this is or resembles; None is any."""
        return None

    def new_path(self, n_features: int, n_targets: int, alphas: Array | None = None) -> Any:
        """Return an empty `RidgePath`, if `has_path` or `can_merge`."""
        return None

    def fit_blocks(self, blocks: Blocks, *, resume: bool = False) -> None:
        """Learn from a model's blocks, and check the result."""
        if resume:
            self._require_targets(blocks.n_targets)
        self.learn_blocks(blocks, resume=resume)
        self._check_learnt(blocks)
        self.n_features_in_ = blocks.n_features

    def linear_weights(self) -> tuple[Array, Array]:
        """Return the weights as (n_targets, n_features) and (n_targets,)."""
        return np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)

    def predict_block(self, features: Array) -> Array:
        """Return the (n_rows, n_targets) outputs for finite features."""
        coef, intercept = self.linear_weights()
        return features @ coef.T + intercept

    def projection(self, layout: Layout, activation: str, dtype: Any) -> Projection:
        """Return the form that compiled loops run."""
        if not self.is_linear:
            sizes = np.empty((self.n_targets, 0), dtype), np.zeros(self.n_targets, dtype)
            return Projection(layout, *sizes, activation, HostReadout(layout, self.predict_block))
        weights, intercept = (as_block(part, dtype) for part in self.linear_weights())
        return Projection(layout, weights, intercept, activation)

    def go_live(self) -> LiveReadout:
        """Return the form that a stream runs. Call it on a copy that only the stream holds."""
        if self.is_linear:
            coef, intercept = (as_block(part).copy() for part in self.linear_weights())
            return LiveReadout([coef, intercept], online.fixed(coef, intercept, None))
        coef, intercept = np.zeros((self.n_targets, self.n_features_in_)), np.zeros(self.n_targets)

        def predict(features: Array, out: Array) -> None:
            out[:] = self.predict_block(features[None])[0]

        return LiveReadout([coef, intercept], online.fixed(coef, intercept, predict))

    def _require_targets(self, count: int) -> None:
        if count != self.n_targets:
            raise ValueError(
                f"y has {count} columns, but the model was fitted with {self.n_targets}"
            )

    def _check_learnt(self, blocks: Blocks) -> None:
        source = name_of(self, "learn_blocks")
        if not hasattr(self, "coef_") or not hasattr(self, "intercept_"):
            raise ContractError(f"{source} must call set_weights")
        coef, intercept = self.linear_weights()
        source = f"{source}, through set_weights,"
        checked_result(coef, (blocks.n_targets, blocks.n_features), source)
        checked_result(intercept, (blocks.n_targets,), source)

    def _fit_rows(
        self, X: Any, y: Any, sample_weight: Any, *, resume: bool, whole: bool = False
    ) -> None:
        rows = check_rows(self, X, reset=not resume)
        targets = check_targets(self, y, rows.shape[0])
        weights = check_weights(sample_weight, rows.shape[0], resume=resume)
        blocks = self.__echolift_trainer__().blocks(rows, targets, weights)
        self.fit_blocks(
            replace(blocks, row_cost=100 * rows.shape[1] if whole else None), resume=resume
        )

    def _check_state(self) -> None:
        coef = self.coef_
        if coef.ndim not in (1, 2) or coef.shape[-1] != self.n_features_in_:
            raise ValueError(f"coef_ has shape {coef.shape} for {self.n_features_in_} features")
        if np.shape(self.intercept_) != coef.shape[:-1]:
            raise ValueError(f"intercept_ does not match coef_, whose shape is {coef.shape}")

    def __echolift_trainer__(self) -> PlainTrainer:
        return PlainTrainer(self)
