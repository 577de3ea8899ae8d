"""What the readouts that learn a row at a time have in common."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from .._core import online
from .._engine.blocks import Blocks, expanded_blocks
from .._utils.docstrings import ROWS_AND_TARGETS, documented_like, for_models
from .._utils.estimator import all_or_nothing
from .._utils.params import check_bool
from .._utils.runtime import aligned_zeros, progress_bar
from .._utils.typing import Array
from .._utils.validation import as_block, check_rows, check_targets, require_same_targets
from ..base import Readout
from ..base.readout import LiveReadout


class OnlineReadout(Readout):
    """A readout with a compiled learner, which updates the arrays named in `_arrays` in place.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to learn an intercept, which is not penalised.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The weights.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant term.
    n_samples_seen_ : int
        The number of rows learnt.
    """

    learns_online = True
    _arrays: ClassVar[tuple[str, ...]]
    _counters: Array  # the first counts the rows learnt
    verbose: bool

    @abstractmethod
    def _new_arrays(self, n_features: int, n_targets: int) -> list[Array]:
        """Return the `_arrays` of a model that has seen nothing."""

    @abstractmethod
    def _learner(self, arrays: list[Array], *, batched: bool) -> online.Learner:
        """Check the parameters, and return a learner on the weights, the intercept and `_arrays`.

        The learner holds no reference to them, so the caller must.
        """

    @abstractmethod
    def _failure(self, row: int) -> str:
        """Say why the learner stopped at a row whose values were acceptable."""

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows learnt."""
        self._require_fitted()
        return int(self._counters[0])

    @documented_like(ROWS_AND_TARGETS)
    def learn(self, X: Any, y: Any) -> Array:
        """Learn from the rows in order, and return each one's prediction from before its update.

        An unfitted model starts from zero weights. If a row is refused, none is learnt.

        Returns
        -------
        predictions : ndarray of shape (n_samples,) or (n_samples, n_targets)
            What the model predicted for each row before it saw that row's target.
        """
        prediction = self._learn_one(X, y)
        return self._learn_many(X, y) if prediction is None else prediction

    def _learn_one(self, X: Any, y: Any) -> Array | None:
        """Learn one plain row with no copy of the state, or change nothing and return None."""
        if type(X) is not np.ndarray or type(y) not in (np.ndarray, list):
            return None
        state = vars(self)
        if X.shape != (1, state.get("n_features_in_")) or "feature_names_in_" in state:
            return None
        y = np.asarray(y)
        if X.dtype.kind not in "fiu" or y.dtype.kind not in "fiu":
            return None
        # The weights are new arrays, so that those a caller has kept do not change.
        coef = self.coef_.copy()
        flat = coef.ndim == 1
        shape = (1, 1 if flat else len(coef))
        if y.shape != shape and (y.shape, shape) != ((1,), (1, 1)):
            return None
        intercept = np.array(self.intercept_, ndmin=1)
        prediction = np.empty(shape)
        arrays = [coef[None] if flat else coef, intercept, *map(state.__getitem__, self._arrays)]
        try:
            learner = self._learner(arrays, batched=False)
        except TypeError:  # read-only or unaligned arrays, as in a mapped file, must be copied
            return None
        if not learner.learn_row(as_block(X), as_block(y).reshape(shape), prediction):
            return None
        self.coef_, self.intercept_ = coef, intercept[0] if flat else intercept
        return prediction[0] if flat else prediction

    @all_or_nothing
    def _learn_many(self, X: Any, y: Any) -> Array:
        resume = self.__sklearn_is_fitted__()
        rows = check_rows(self, X, reset=not resume)
        targets = check_targets(self, y, rows.shape[0])
        blocks = expanded_blocks(rows, targets, None, rows.shape[1], as_block)
        if resume:
            require_same_targets(blocks.n_targets, self.n_targets)
        predictions = np.empty((blocks.n_rows, blocks.n_targets))
        self.learn_blocks(blocks, resume=resume, predictions=predictions)
        return predictions if self.coef_.ndim == 2 else predictions[:, 0]

    def check_params(self) -> None:
        check_bool("verbose", self.verbose)
        state = self._fresh_state(1, 1)
        self._learner(state, batched=False)

    @for_models
    def begin(self, n_features: int, target_shape: tuple[int, ...]) -> None:
        """Take zero weights, which a stream can then train."""
        self._adopt(self._fresh_state(n_features, math.prod(target_shape)), target_shape)

    @for_models
    def take_over(self, other: Readout) -> None:
        """Go on from the weights of another fitted readout."""
        if not other.is_linear:
            name = type(getattr(other, "estimator", other)).__name__
            raise ValueError(f"{type(self).__name__} cannot go on from {name}, which is not linear")
        self.begin(other.n_features_in_, other.target_shape)
        coef, intercept = other.linear_weights()
        self.set_weights(coef.copy(), intercept.copy(), other.target_shape)

    def go_live(self, *, batched: bool = True) -> LiveReadout:
        arrays = self._copied_state()
        self._adopt(arrays, self.target_shape)
        return LiveReadout(arrays, self._learner(arrays, batched=batched))

    def _check_learnt(self, blocks: Blocks) -> None:
        pass  # The learner stops at the row that would spoil the weights.

    def _fresh_state(self, n_features: int, n_targets: int) -> list[Array]:
        arrays = self._new_arrays(n_features, n_targets)
        return [np.zeros((n_targets, n_features)), np.zeros(n_targets), *arrays]

    def _copied_state(self) -> list[Array]:
        """Return copies of the weights, the intercept and `_arrays`, for a learner to change."""
        originals = [*self.linear_weights(), *(getattr(self, name) for name in self._arrays)]
        copies = [aligned_zeros(*values.shape) for values in originals]
        for own, values in zip(copies, originals, strict=True):
            own[...] = values
        return copies

    def _adopt(self, state: list[Array], target_shape: tuple[int, ...]) -> None:
        coef, intercept, *arrays = state
        for name, values in zip(self._arrays, arrays, strict=True):
            setattr(self, name, values)
        self.set_weights(coef.copy(), intercept.copy(), target_shape)
        self.n_features_in_ = coef.shape[1]

    def learn_blocks(
        self, blocks: Blocks, *, resume: bool, predictions: Array | None = None
    ) -> None:
        verbose = check_bool("verbose", self.verbose)
        if resume:
            state, target_shape = self._copied_state(), self.coef_.shape[:-1]
        else:
            state = self._fresh_state(blocks.n_features, blocks.n_targets)
            target_shape = blocks.target_shape
        learner = self._learner(state, batched=blocks.n_rows > 1)
        first = 0
        with progress_bar(verbose, blocks.n_rows, type(self).__name__) as progress:
            for features, targets, weights in blocks.read():
                count = len(features)
                out = None if predictions is None else predictions[first : first + count]
                with progress.part(count) as report:
                    done = learner.learn(as_block(features), targets, weights, out, report)
                if done < count:
                    raise self.refusal(first + done, features=features[done], targets=targets[done])
                first += count
        self._adopt(state, target_shape)

    @for_models
    def refusal(self, row: int, **sample: Array) -> ValueError:
        """Say why the learner would not take a row, whose values are given by their names."""
        for name, values in sample.items():
            sizes = np.abs(values, dtype=np.float64)
            if not (sizes / online.largest).sum() <= 1:
                return ValueError(
                    f"the {name} of row {row} reach {sizes.max():g}, which is too large for "
                    f"{type(self).__name__}: their sizes may add up to {online.largest:g}"
                )
        return ValueError(self._failure(row))

    def _check_state(self) -> None:
        super()._check_state()
        for name in self._arrays:
            values = getattr(self, name, None)
            if not isinstance(values, np.ndarray) or values.dtype != np.float64:
                raise ValueError(f"{name} must be an array of float64")
            if not np.isfinite(values).all():
                raise ValueError(f"{name} is not finite")
