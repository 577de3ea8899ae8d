"""The contract of a part that learns from blocks of features."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from .._core import online
from .._engine.blocks import Blocks
from .._engine.contracts import ContractError, checked_result, name_of
from .._engine.passes import HostReadout, Layout, Projection
from .._engine.trainers import PlainTrainer
from .._utils.docstrings import PREDICTIONS, ROWS_AND_TARGETS, documented_like, for_models
from .._utils.estimator import Estimator, all_or_nothing
from .._utils.regression import Regressor
from .._utils.runtime import block_rows, row_slices
from .._utils.typing import Array
from .._utils.validation import (
    as_block,
    check_rows,
    check_targets,
    check_weights,
    require_finite,
    require_same_targets,
)

Model = TypeVar("Model", bound="Readout")


class LiveReadout(NamedTuple):
    """A readout as a stream runs it. The learner points into the arrays, and may change them."""

    arrays: list[Array]  # the weights and the intercept come first
    learner: online.Learner

    def publish(self, readout: Readout) -> Readout:
        """Give the readout that went live a copy of the learner's present weights."""
        coef, intercept = self.arrays[:2]
        readout.set_weights(coef.copy(), intercept.copy(), readout.target_shape)
        return readout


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
    learns_online: ClassVar[bool] = False  # a stream can train it one row at a time
    follows_gradient: ClassVar[bool] = False  # its speed limits it more than its features do
    batch_rows: ClassVar[int] = 1  # the rows that a stream gains from learning at once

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
        coef, intercept = _per_target(coef, intercept)
        flat = not target_shape and len(coef) == len(intercept) == 1
        self.coef_ = as_block(coef[0] if flat else coef)
        self.intercept_ = intercept[0] if flat else intercept

    @all_or_nothing
    @documented_like(ROWS_AND_TARGETS)
    def fit(self: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
        """Learn from these rows alone."""
        self._fit_rows(X, y, sample_weight, resume=False, whole=True)
        return self

    @all_or_nothing
    @documented_like(fit)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Readout:
        """Learn from more rows."""
        self._fit_rows(X, y, sample_weight, resume=self.__sklearn_is_fitted__())
        return self

    @documented_like(PREDICTIONS)
    def predict(self, X: Any) -> Array:
        """Return `X @ coef_.T + intercept_`."""
        rows = self._checked_rows(X)
        out = np.empty((rows.shape[0], self.n_targets))
        with np.errstate(over="ignore", invalid="ignore"):
            for part in row_slices(len(out), block_rows(rows.shape[1])):
                out[part] = self.predict_block(as_block(rows[part]))
        out = out.reshape(len(out), *self.target_shape)
        require_finite(out, "X is so large that the prediction")
        return out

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

    @for_models
    def check_params(self) -> None:
        """Refuse bad parameters, before they can steer a model's search."""

    @for_models
    def check_size(self, n_rows: int, n_features: int, n_targets: int = 1) -> None:
        """Refuse a fit that cannot fit in memory. Models ask before they build their features."""

    @for_models
    def candidate_alphas(self) -> Array | None:
        """Return the penalties of the ridge regression that this is or resembles; None is any."""
        return None

    @for_models
    def new_path(self, n_features: int, n_targets: int, alphas: Array | None = None) -> Any:
        """Return an empty `RidgePath`, if `has_path` or `can_merge`."""
        return None

    @for_models
    def fit_blocks(self, blocks: Blocks, *, resume: bool = False) -> None:
        """Learn from a model's blocks, and check the result."""
        if resume:
            require_same_targets(blocks.n_targets, self.n_targets)
        self.learn_blocks(blocks, resume=resume)
        self._check_learnt(blocks)
        self.n_features_in_ = blocks.n_features

    @for_models
    def linear_weights(self) -> tuple[Array, Array]:
        """Return the weights as (n_targets, n_features) and (n_targets,)."""
        return _per_target(self.coef_, self.intercept_)

    @for_models
    def cautious_weights(self) -> tuple[Array, Array, Array] | None:
        """Return heavily penalised `linear_weights` and each target's RMS residual, if known."""
        return None

    @for_models
    def predict_block(self, features: Array) -> Array:
        """Return the (n_rows, n_targets) outputs for finite features."""
        coef, intercept = self.linear_weights()
        return features @ coef.T + intercept

    @for_models
    def projection(self, layout: Layout, activation: str, dtype: Any) -> Projection:
        """Return the form that compiled loops run."""
        if not self.is_linear:
            sizes = np.empty((self.n_targets, 0), dtype), np.zeros(self.n_targets, dtype)
            return Projection(layout, *sizes, activation, HostReadout(layout, self.predict_block))
        weights, intercept = (as_block(part, dtype) for part in self.linear_weights())
        return Projection(layout, weights, intercept, activation)

    @for_models
    def go_live(self, *, batched: bool = True) -> LiveReadout:
        """Return the form that a stream runs. Call it on a copy that only the stream holds."""
        if self.is_linear:
            coef, intercept = (as_block(part).copy() for part in self.linear_weights())
            return LiveReadout([coef, intercept], online.fixed(coef, intercept, None))
        coef, intercept = np.zeros((self.n_targets, self.n_features_in_)), np.zeros(self.n_targets)

        def predict(features: Array, out: Array) -> None:
            out[:] = self.predict_block(features[None])[0]

        return LiveReadout([coef, intercept], online.fixed(coef, intercept, predict))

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
        row_cost = 100 * rows.shape[1] if whole else None
        self.fit_blocks(replace(blocks, row_cost=row_cost), resume=resume)

    def _check_state(self) -> None:
        coef = self.coef_
        if coef.ndim not in (1, 2) or coef.shape[-1] != self.n_features_in_:
            raise ValueError(f"coef_ has shape {coef.shape} for {self.n_features_in_} features")
        if np.shape(self.intercept_) != coef.shape[:-1]:
            raise ValueError(f"intercept_ does not match coef_, whose shape is {coef.shape}")

    def __echolift_trainer__(self) -> PlainTrainer:
        return PlainTrainer(self)


def _per_target(coef: Any, intercept: Any) -> tuple[Array, Array]:
    coef, intercept = np.asarray(coef), np.asarray(intercept)
    return (
        coef if coef.ndim > 1 else coef.reshape(1, -1),
        intercept if intercept.ndim else intercept[None],
    )
