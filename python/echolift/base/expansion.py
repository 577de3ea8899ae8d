"""The contract of a part that turns sequences into features."""

from __future__ import annotations

import copy
import functools
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._core import dynamics as core
from .._core import expansions as compiled
from .._engine.contracts import ContractError, checked_result, name_of
from .._engine.passes import Pass, check_initial_state
from .._engine.sequences import Sequences, check_sequences, collect_parts
from .._utils.columns import n_axes
from .._utils.docstrings import ROWS, documented_like, for_models
from .._utils.estimator import Estimator, all_or_nothing
from .._utils.params import draw_seed, make_rng
from .._utils.runtime import progress_bar
from .._utils.typing import Array

# Takes the feedback weights, as `Expansion.compile` does.
Compile: TypeAlias = Callable[[Array | None], core.Dynamics]


class Traits(NamedTuple):
    """What models ask of an expansion, which need not be fitted."""

    noisy: bool = False  # its states in training differ from those in prediction
    learns_from_data: bool = False  # `prepare` needs examples
    takes_spikes: bool = False  # its input must not be standardised
    state_is_features: bool = False  # so any array of that size is a valid state
    finite_memory: bool = False
    padded_rows: int = 0  # the first rows, whose features reach back before the start
    expects_unit_size: bool = False  # nothing in it was set for the user's own units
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
    state_size_: int  # of a part that steps in Python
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
    @documented_like(ROWS)
    def fit(self, X: Any, y: Any = None) -> Expansion:
        """Draw the weights for as many inputs as `X` has columns.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_inputs), a list of them, or a 3-D array
            One sequence or many. Rows are time.
        y : array of shape (n_steps,) or (n_steps, n_targets), optional
            Only a supervised scikit-learn transformer among the layers uses it.
        """
        inputs = check_sequences(self, X, reset=True)

        def examples() -> Examples:
            targets = y if y is None or inputs.form == "single" else np.concatenate(y)
            return Examples(inputs, targets, getattr(self, "feature_names_in_", None))

        self.prepare(inputs.n_columns, examples)
        return self

    @documented_like(fit)
    def transform(self, X: Any, initial_state: Any = None) -> Any:
        """Return the features at every step.

        Parameters
        ----------
        initial_state : array of shape (state_size,) or (n_sequences, state_size), optional
            Where each sequence starts. The default is rest.

        Returns
        -------
        array of shape (n_steps, n_features_out_), a list of them, or a 3-D array
            The features, in the form of `X`. `set_output` applies only to a single sequence.
        """
        self._require_fitted()
        dynamics = self.compile()
        dtype, size = dynamics.dtype, dynamics.state_size
        sequences = check_sequences(self, X, reset=False, dtype=dtype)
        initial = check_initial_state(initial_state, len(sequences), size, dtype)
        verbose = getattr(self, "verbose", False)
        with progress_bar(verbose, sequences.n_rows, "transform") as progress:
            return sequences.like_input(Pass(dynamics, initial, progress).all_features(sequences))

    @for_models
    def traits(self) -> Traits:
        """Return what the expansion is like."""
        return Traits()

    @for_models
    def count_features(self, n_inputs: int) -> int:
        """Return the number of features from the parameters alone, or a lower bound on it."""
        return 1

    @for_models
    def prepare(self, n_inputs: int, examples: Callable[[], Examples] | None = None) -> None:
        """Fit for this many inputs. Only a part that learns from data calls `examples`."""
        rng = make_rng(getattr(self, "random_state", 0))
        self.n_features_out_ = self._draw(n_inputs, rng, examples)
        self.n_features_in_ = n_inputs
        self.seed_ = draw_seed(rng)

    @for_models
    def prepare_to_train(self, n_inputs: int, examples: Callable[[], Examples]) -> Compile:
        """Do as `prepare`, and return what stands for `compile` in the training that follows.

        The weights may be final only once `complete` has been called on those dynamics.
        """
        self.prepare(n_inputs, examples)
        return self.compile

    @for_models
    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        """Return the form that compiled loops run. Each feedback column is one more input."""
        return compiled.hosted(
            self.n_features_in_, self.n_features_out_, self.state_size_, self._run_steps
        )

    @for_models
    def compile_apart(self) -> list[core.Dynamics]:
        """Return parts that can run one after another, and whose features together are these."""
        return [self.compile()]

    @for_models
    def feedback_units(self) -> int:
        """Return the rows that feedback weights need, or 0 if outputs cannot be fed back."""
        return 0

    @for_models
    def saturation(self, inputs: Array) -> float:
        """Return the share of units that these rows drive into the flat part of the activation."""
        return 0.0

    @for_models
    def parts(self) -> list[Expansion]:
        """Return the fitted layers, none of which feeds an earlier one, if there are layers."""
        return []

    @for_models
    def recurrence(self) -> Recurrence | None:
        """Return the fitted recurrence, if it is one matrix and a named activation."""
        return None

    @for_models
    def for_perturbations(self, *, open_loop: bool) -> Expansion:
        """Return a copy with the same weights, in which small differences keep their digits."""
        return copy.copy(self)

    @for_models
    def in_single_precision(self) -> Expansion | None:
        """Return a copy of a float64 part that runs in float32, if that is possible and faster."""
        return None

    @for_models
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


def _unwrapped_for_many(method: Any) -> Any:
    """Keep scikit-learn's `set_output` from making one table of many sequences."""

    @functools.wraps(method)
    def call(self: Expansion, X: Any, *args: Any, **kwargs: Any) -> Any:
        X = collect_parts(X)
        listed = isinstance(X, list | tuple) and len(X) and n_axes(X[0]) == 2
        many = listed or len(getattr(X, "shape", ())) == 3
        return (method.__wrapped__ if many else method)(self, X, *args, **kwargs)

    return call


for _name in ("transform", "fit_transform"):
    setattr(Expansion, _name, _unwrapped_for_many(getattr(Expansion, _name)))
