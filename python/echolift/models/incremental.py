"""What the models of tables and of whole sequences share: targets, warm-up and calibration."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._core.numerics import fit_sharpness
from .._utils.classification import OneHot, ScoreClassifier, encode_labels
from .._utils.docstrings import PREDICTIONS, documented_like
from .._utils.regression import Regressor
from .._utils.runtime import BLOCK_BYTES, warn
from .._utils.scaling import ColumnScaler
from .._utils.typing import Array
from .._utils.validation import check_targets, check_weights, require_same_targets
from .parts import Composite

# A sorted stream is kept for at most this many warm-ups, and while it fits in one block. The model
# starts again four times per doubling of it, which in all costs about six fits.
_MOST_WARM_UPS, _RESTARTS_PER_DOUBLING = 50, 4


class Samples(NamedTuple):
    """Checked rows or sequences, with their targets or class codes."""

    X: Any
    y: Array
    weights: Array | None


class BatchLearner(Composite, ABC):
    """A model that takes its scaling and its features from the data, and then trains a readout.

    A stream's first samples say too little about those. So `partial_fit` keeps them, and starts
    again on all of them as they grow, until they are enough and are not sorted.
    """

    # A batch that is this share of the kept samples causes a new start before they have doubled.
    _restart_share: ClassVar[float] = 1.0

    readout_: Any
    n_samples_seen_: int
    kept_: tuple[Any, Array, Array] | None = None

    @abstractmethod
    def _read_inputs(self, X: Any, *, reset: bool) -> tuple[Any, int]:
        """Return the checked `X`, which has a 2-D shape, and the number of samples in it."""

    @abstractmethod
    def _joined(self, kept: Any, X: Any) -> Any:
        """Return a copy of the kept inputs, if any, and `X`: an array, or a list of sequences."""

    @abstractmethod
    def _warm_up_length(self) -> int:
        """Return the number of typical samples that settle the scaling and the features."""

    @abstractmethod
    def _restart(self, samples: Samples, earlier: Samples | None, *, resume: bool) -> None:
        """Take the scaling and the features from `samples`, and learn those and `earlier`."""

    @abstractmethod
    def _learn_more(self, samples: Samples) -> None:
        """Train the readout, under the present scaling."""

    @abstractmethod
    def _checked_outputs(self, X: Any) -> Array:
        """Check that the model is fitted and `X` is valid; return (n_samples, n_targets) values."""

    def _read_targets(self, y: Any, n: int, classes: Any = None, *, resume: bool = False) -> Array:
        """Check `y`, and return numbers or class codes."""
        return check_targets(self, y, n)

    def _targets(self, y: Array) -> Any:
        """Return what the readout should give for a checked `y`."""
        return y

    def _unseen(self, y: Array) -> list[Any]:
        """Return the classes that `y` lacks."""
        return []

    def _read(
        self, X: Any, y: Any, sample_weight: Any, classes: Any = None, *, resume: bool = False
    ) -> Samples:
        X, n = self._read_inputs(X, reset=not resume)
        y = self._read_targets(y, n, classes, resume=resume)
        return Samples(X, y, check_weights(sample_weight, n, resume=resume))

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Any:
        resume = self.__sklearn_is_fitted__()
        batch = self._read(X, y, sample_weight, classes, resume=resume)
        if batch.weights is not None and not batch.weights.any():
            return self
        if resume and self.kept_ is None:
            self._learn_more(batch)
        elif self._is_full(batch.y.shape[0], 8 * math.prod(batch.X.shape)):
            self._restart(batch, Samples(*self.kept_) if self.kept_ else None, resume=resume)
            self._end_warm_up(np.r_[self.kept_[1], batch.y] if self.kept_ else batch.y)
        else:
            self._warm_up(batch, resume=resume)
        return self

    def _warm_up(self, batch: Samples, *, resume: bool) -> None:
        n = batch.y.shape[0]
        X = self._joined(self.kept_[0] if self.kept_ else None, batch.X)
        y, weights = np.array(batch.y[:n]), np.ones(n) if batch.weights is None else batch.weights
        _, old_y, old_weights = self.kept_ or (None, y[:0], weights[:0])
        require_same_targets(y[0].size, math.prod(old_y.shape[1:]))
        y = np.concatenate([old_y, y.reshape(n, *old_y.shape[1:])])
        weights = np.concatenate([old_weights, weights])

        total, before, enough = len(y), len(old_y), self._warm_up_length()
        size = X.nbytes if isinstance(X, np.ndarray) else sum(part.nbytes for part in X)
        full = self._is_full(total, size)
        if before < enough:
            doubled = total.bit_length() > before.bit_length()
            due = doubled or n >= self._restart_share * total or total >= enough
        else:
            stages = np.floor(_RESTARTS_PER_DOUBLING * np.log2([before, total]))
            due = stages[1] > stages[0] or self._unseen(old_y) != self._unseen(y)
        if due or full:
            uneven = weights if (weights != 1).any() else None
            self._restart(Samples(X, y, uneven), None, resume=resume)
        else:
            self._learn_more(batch)
        self.kept_ = X, y, weights
        if full or (due and total >= enough and not self._is_sorted(X, y)):
            self._end_warm_up(y)

    def _is_full(self, n_samples: int, n_bytes: int) -> bool:
        """Tell whether these are too many samples to keep, even if they are sorted."""
        warm_ups = n_samples / self._warm_up_length()
        return warm_ups >= (1 if n_bytes > BLOCK_BYTES else _MOST_WARM_UPS)

    def _is_sorted(self, X: Any, y: Array) -> bool:
        """Tell whether either half lacks a class, or their means are a deviation apart."""
        half = len(y) // 2
        if self._unseen(y[:half]) or self._unseen(y[half:]):
            return True
        if isinstance(X, list):
            X = [ColumnScaler(part.shape[1]).updated(part).mean for part in X]
        columns = np.column_stack([X, y])
        scaler = ColumnScaler(columns.shape[1]).updated(columns)
        first, second = np.split(scaler.apply(columns, clip=True), [half])
        return bool((np.abs(first.mean(axis=0) - second.mean(axis=0)) > 1).any())

    def _end_warm_up(self, y: Array) -> None:
        self.kept_ = None
        if unseen := self._unseen(y):
            warn(
                f"partial_fit has fixed the scaling and the features before any sample of class "
                f"{unseen[0]!r}, as it can keep no more samples; mix the classes in the first calls"
            )


class ReadoutRegressor(Regressor, BatchLearner):
    """A regressor, whose readout learns the targets."""

    @documented_like(PREDICTIONS)
    def predict(self, X: Any) -> Array:
        """Return the outputs for each sample.

        Parameters
        ----------
        X : array-like
            The samples, in a form that `fit` takes.
        """
        out = self._checked_outputs(X)
        return out if self.readout_.target_shape else out[:, 0]


class ReadoutClassifier(ScoreClassifier, BatchLearner):
    """A classifier, whose readout learns one-hot targets."""

    _fewest_to_calibrate: ClassVar[int]  # in a later batch; fewer cannot tell a confidence

    def _read_targets(self, y: Any, n: int, classes: Any = None, *, resume: bool = False) -> Array:
        return encode_labels(self, y, n, classes=classes, resume=resume)

    def _targets(self, y: Array) -> OneHot:
        return OneHot(y, len(self.classes_))

    def _unseen(self, y: Array) -> list[Any]:
        return list(np.delete(self.classes_, y).tolist())

    def _scores(self, X: Any) -> Array:
        return self._checked_outputs(X)

    def _sharpen(self, n_new: int, scored: Callable[[], Samples]) -> None:
        """Set `sharpness_` after `n_new` more samples, from the scores of some of them."""
        share = n_new / self.n_samples_seen_
        if self.readout_.gives_log_odds:
            self.sharpness_: float = 1.0
        elif share == 1:
            self.sharpness_ = fit_sharpness(*scored())
        elif n_new >= self._fewest_to_calibrate:
            self.sharpness_ += share * (fit_sharpness(*scored()) - self.sharpness_)

    def _check_state(self) -> None:
        super()._check_state()
        if (found := self.readout_.n_targets) != len(self.classes_):
            raise ValueError(f"readout_ has {found} outputs for {len(self.classes_)} classes")
