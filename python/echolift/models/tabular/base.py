"""A fixed layer and a linear readout, as a regressor and as a classifier."""

import copy
import inspect
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import is_classifier

from ..._engine.blocks import Block, Blocks
from ..._engine.folds import Folds, refuse_forecast_options
from ..._utils.classification import OneHot, ScoreClassifier, encode_labels, fit_sharpness
from ..._utils.estimator import Estimator, all_or_nothing
from ..._utils.params import check_bool, check_int, draw_seed, make_rng
from ..._utils.regression import Regressor
from ..._utils.runtime import block_rows, one_blas_thread, progress_bar, row_slices
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array, Seed
from ..._utils.validation import (
    as_block,
    as_columns,
    check_rows,
    check_targets,
    check_weights,
    is_stored,
)
from ...base import Readout
from ...expansions.layer import DEFAULT_UNITS, LayerFeatures
from ...prototypes.kmeans.seeding import sample_indices, take_rows
from ...readouts.outside import new_readout
from ...readouts.ridge import Ridge
from ..parts import with_default_parts
from .breadth import SAMPLED_ROWS, TRIAL_ROWS, best_breadth, draw_sample
from .validation import RowFolds

Model = TypeVar("Model", bound="LayerModel")

# A stream's first rows say too little about scales, centres and widths, so partial_fit keeps them
# until it has this many, and starts again on all of them as they grow.
WARM_UP_ROWS = 2000
# A batch must be this share of the kept rows to cause a new start before they have doubled.
_RESTART_SHARE = 1 / 32
_CALIBRATION_ROWS = 200
_ROWS_PER_UNIT, _MOST_GROWN_UNITS = 6, 3000


class LayerModel(Estimator, ABC):
    """Standardises rows, expands them a block at a time, and teaches a readout."""

    _features_class: ClassVar[type[LayerFeatures]]
    _shapes = {
        "n_features_in_": "d",
        "scaler_.mean": ("d",),
        "features_.n_features_in_": "d",
        "kept_rows_": ("kept", "d"),
        "kept_weights_": ("kept",),
    }

    readout: Any
    standardize: bool
    random_state: Seed
    verbose: bool
    features_: Any
    readout_: Readout
    n_features_in_: int

    def set_params(self: Model, **params: Any) -> Model:
        """Set parameters; `readout__alpha` and the like also work on the default readout.

        Parameters
        ----------
        **params : dict
            The new values, by name.

        Returns
        -------
        self : object
            The estimator.
        """
        return super().set_params(**with_default_parts(self, params))

    @abstractmethod
    def _search_space(self, n_rows: int) -> dict[str, Any]:
        """Return what `tune` searches by default, if each fold trains on `n_rows` rows."""

    @abstractmethod
    def _most_units(self, n_rows: int) -> int:
        """Return the number of units that a fit on `n_rows` rows would have, at most."""

    @abstractmethod
    def _place(self, X: Any, y: Array, weights: Array | None, rng: np.random.Generator) -> None:
        """Fit `features_`, given `scaler_` and an unfitted `readout_`."""

    def _follow(self, X: Any, y: Array, weights: Array | None) -> None:
        """Replace `features_` by one that has adapted to more rows, if it can adapt."""

    def _default_readout(self) -> Readout:
        return Ridge()

    def _targets(self, y: Array) -> Any:
        """Return what the readout should give for a checked `y`."""
        return y

    def _calibrate(self, X: Any, y: Array, weights: Array | None, *, resume: bool) -> None:
        """Finish a fit, when the readout has learnt these rows."""

    @abstractmethod
    def _grow(self, X: Any, y: Array, weights: Array | None, n_units: int) -> None:
        """Place the layer again with more units, if their number was left to the model."""

    def _tune(self, X: Any, y: Array, weights: Array | None, rng: np.random.Generator) -> None:
        """Make the units as broad, and as many, as suits the targets and the readout."""
        n = X.shape[0] if weights is None else np.count_nonzero(weights)
        limit = min(
            TRIAL_ROWS if n <= TRIAL_ROWS else SAMPLED_ROWS, max(block_rows(X.shape[1]), 500)
        )
        sample = draw_sample(X, self._targets(y), weights, self.scaler_, limit, rng)
        with one_blas_thread() if not sample.whole else nullcontext():
            found = best_breadth(
                self.features_, sample, self.readout_, rng, labels=is_classifier(self)
            )
        # As with support vectors, a problem needs units in proportion to its hard rows.
        wanted = min(2 * n * found.hard_share, n / _ROWS_PER_UNIT, _MOST_GROWN_UNITS)
        if self.readout_.has_path and wanted >= 1.25 * DEFAULT_UNITS:
            self._grow(X, y, weights, int(wanted))
        self.features_.broaden(found.factor)
        if self.readout is None and found.alpha is not None:
            self.readout_.set_params(alpha=found.alpha)

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return check_int("random_state", self.random_state)
        return draw_seed(make_rng(self.random_state))

    def _start(
        self, X: Any, y: Array, weights: Array | None, seed: int, *, incremental: bool = False
    ) -> None:
        """Place the layer by these rows, and make a readout that has learnt nothing."""
        self.readout_ = new_readout(
            self.readout,
            self._default_readout(),
            classes=getattr(self, "classes_", None),
            incremental=incremental,
            seed=seed,
        )
        self.readout_.check_params()
        self.readout_.check_size(X.shape[0], self._most_units(X.shape[0]))
        self.scaler_ = ColumnScaler(X.shape[1])
        if check_bool("standardize", self.standardize):
            self.scaler_ = self.scaler_.updated(X, weights)
        shared = {
            name: getattr(self, name) for name in inspect.signature(self._features_class).parameters
        }
        self.features_ = self._features_class(**shared | {"random_state": seed})
        self.features_.n_features_in_ = X.shape[1]
        self._place(X, y, weights, make_rng(seed).spawn(1)[0])
        self.n_samples_seen_ = 0

    def _blocks(self, X: Any, y: Array, weights: Array | None, first_row: int = 0) -> Blocks:
        layer, scaler, targets = self.features_.compile(), self.scaler_, self._targets(y)
        n, step = X.shape[0], block_rows(max(layer.n_features, *X.shape[1:], *targets.shape[1:]))

        def read() -> Iterator[Block]:
            memory = np.empty((min(n, step), layer.n_features))
            with progress_bar(self.verbose, n, type(self).__name__) as progress:
                for rows in row_slices(n, step):
                    block = as_block(X[rows])
                    out = memory[: len(block)]
                    layer.expand(
                        block, scaler.mean, scaler.scale, first_row + rows.start, out, None
                    )
                    part = None if weights is None else weights[rows]
                    yield Block(out, as_columns(targets[rows]), part)
                    progress.advance(len(block))

        return Blocks(read, n, layer.n_features, targets.shape[1:])

    def _teach(self, X: Any, y: Array, weights: Array | None) -> None:
        resume = self.n_samples_seen_ > 0
        self.readout_ = copy.copy(self.readout_)
        if resume and self.readout is None:
            # An alpha from _tune was chosen for the first rows alone.
            self.readout_.set_params(**self._default_readout().get_params())
        self.readout_.fit_blocks(self._blocks(X, y, weights), resume=resume)
        self.n_samples_seen_ += X.shape[0]
        self._calibrate(X, y, weights, resume=resume)

    def _keep(self, X: Array | None, y: Array | None, weights: Array | None) -> None:
        self.kept_rows_, self.kept_targets_, self.kept_weights_ = X, y, weights

    def _fit(self: Model, X: Any, y: Array, sample_weight: Any) -> Model:
        weights = check_weights(sample_weight, X.shape[0])
        trainer = LayerTrainer(self)
        trainer.start(X, y, weights)
        blocks = trainer.blocks(X, y, weights)
        row_cost = blocks.n_features * (250 + 3 * X.shape[1] + 20 * blocks.n_targets)
        self.readout_.fit_blocks(replace(blocks, row_cost=row_cost))
        trainer.finish(X, y, weights)
        return self

    def _finish_fit(self, X: Any, y: Array, weights: Array | None) -> None:
        self.n_samples_seen_ = X.shape[0]
        self._calibrate(X, y, weights, resume=False)
        self._keep(None, None, None)

    def _partial_fit(self: Model, X: Any, y: Array, sample_weight: Any, *, resume: bool) -> Model:
        n = X.shape[0]
        weights = check_weights(sample_weight, n, resume=resume)
        if weights is not None and not weights.any():
            return self
        if resume:
            self.scaler_ = self.scaler_.woken(X, weights)
        if resume and self.kept_rows_ is None:
            self._follow(X, y, weights)
            self._teach(X, y, weights)
            return self
        seed = self.features_.random_state if resume else self._seed()
        kept: list[Any] = (
            [(self.kept_rows_, self.kept_targets_, self.kept_weights_)] if resume else []
        )
        enough = max(WARM_UP_ROWS, 2 * self._most_units(2**62))
        if n >= enough:
            self._start(X, y, weights, seed, incremental=True)
            for batch in [*kept, (X, y, weights)]:
                self._teach(*batch)
            self._keep(None, None, None)
            return self
        batch = as_block(X[:n]), np.asarray(y[:n]), np.ones(n) if weights is None else weights
        if resume:
            batch = batch[0], self._like_kept(batch[1]), batch[2]
        rows, targets, shares = map(np.concatenate, zip(*kept, batch, strict=True))
        total = len(rows)
        doubled = total.bit_length() > (total - n).bit_length()
        if doubled or n >= _RESTART_SHARE * total or total >= enough:
            uneven = shares if (shares != 1).any() else None
            self._start(rows, targets, uneven, seed, incremental=True)
            self._teach(rows, targets, uneven)
        else:
            self._teach(X, y, weights)
        self._keep(*((rows, targets, shares) if total < enough else (None, None, None)))
        return self

    def _like_kept(self, y: Array) -> Array:
        assert self.kept_targets_ is not None
        if (found := y[0].size) != (fitted := self.kept_targets_[0].size):
            raise ValueError(f"y has {found} columns, but the model was fitted with {fitted}")
        return y.reshape(len(y), *self.kept_targets_.shape[1:])

    def _outputs(self, X: Any, features: LayerFeatures | None = None) -> Array:
        """Return the readout's (n_samples, n_targets) outputs for checked rows."""
        layer, scaler = (features or self.features_).compile(), self.scaler_
        readout = self.readout_
        out = np.empty((X.shape[0], readout.n_targets))
        width = X.shape[1] + (0 if readout.is_linear else layer.n_features)
        for rows in row_slices(len(out), block_rows(width)):
            scaled = as_block(X[rows]), scaler.mean, scaler.scale, rows.start
            if readout.is_linear:
                coef, intercept = map(as_block, readout.linear_weights())
                layer.predict(*scaled, coef, intercept, out[rows], None)
            else:
                hidden = np.empty((len(scaled[0]), layer.n_features))
                layer.expand(*scaled, hidden, None)
                out[rows] = readout.predict_block(hidden)
        if not (finite := np.isfinite(out)).all():
            raise ValueError(f"the prediction overflows at row {finite.all(axis=1).argmin()} of X")
        return out

    def _checked_outputs(self, X: Any) -> Array:
        self._require_fitted()
        return self._outputs(check_rows(self, X, reset=False))

    def _check_state(self) -> None:
        if (found := self.readout_.n_features_in_) != (made := self.features_.n_features_out_):
            raise ValueError(f"readout_ takes {found} features, but features_ makes {made}")

    def __echolift_trainer__(self) -> "LayerTrainer":
        return LayerTrainer(self)

    def __echolift_folds__(
        self, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
    ) -> Folds:
        refuse_forecast_options(horizon, exog)
        return RowFolds(self, X, y, check_int("n_folds", n_folds, at_least=2))


@dataclass(frozen=True)
class LayerTrainer:
    """A `RowTrainer`. It sets the attributes of `model`."""

    model: LayerModel
    has_state: ClassVar[bool] = False

    @property
    def readout(self) -> Readout:
        return self.model.readout_

    @property
    def n_features(self) -> int:
        return self.model.features_.n_features_out_

    def targets(self, y: Any, n_rows: int) -> Array:
        if is_classifier(self.model):
            return encode_labels(self.model, np.asarray(y) if is_stored(y) else y, n_rows)
        return check_targets(self.model, y, n_rows)

    def start(self, X: Any, y: Array, weights: Array | None) -> None:
        self.model._start(X, y, weights, self.model._seed())

    def blocks(self, X: Any, y: Array, weights: Array | None, first_row: int = 0) -> Blocks:
        return self.model._blocks(X, y, weights, first_row)

    def finish(self, X: Any, y: Array, weights: Array | None) -> None:
        self.model._finish_fit(X, y, weights)


class LayerRegressor(Regressor, LayerModel):
    """The methods of a regressor."""

    @all_or_nothing
    def fit(self: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
        """Place new units, and fit the readout.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. None weights all rows equally.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        rows = check_rows(self, X, reset=True)
        return self._fit(rows, check_targets(self, y, rows.shape[0]), sample_weight)

    @all_or_nothing
    def partial_fit(self: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
        """Learn from more rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. None weights all rows equally.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        resume = self.__sklearn_is_fitted__()
        rows = check_rows(self, X, reset=not resume)
        targets = check_targets(self, y, rows.shape[0])
        return self._partial_fit(rows, targets, sample_weight, resume=resume)

    def predict(self, X: Any) -> Array:
        """Return the output for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input rows.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions, with as many dimensions as the targets in `fit`.
        """
        out = self._checked_outputs(X)
        return out if self.readout_.target_shape else out[:, 0]


class LayerClassifier(ScoreClassifier, LayerModel):
    """The methods of a classifier, whose readout learns one-hot targets."""

    def _scores(self, X: Any) -> Array:
        return self._checked_outputs(X)

    def _targets(self, y: Array) -> Any:
        return OneHot(y, len(self.classes_))

    def _calibrate(self, X: Any, y: Array, weights: Array | None, *, resume: bool) -> None:
        if self.readout_.gives_log_odds:
            self.sharpness_: float = 1.0
            return
        if resume and len(y) < _CALIBRATION_ROWS:
            return
        picks = sample_indices(len(y), weights, TRIAL_ROWS, make_rng(0))
        scores = self._outputs(take_rows(X, picks))
        found = fit_sharpness(scores, y[picks], None if weights is None else weights[picks])
        known = self.sharpness_ if resume else found
        self.sharpness_ = known + (found - known) * len(y) / self.n_samples_seen_

    @all_or_nothing
    def fit(self: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
        """Place new units, and fit the readout.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input rows.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. None weights all rows equally.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        rows = check_rows(self, X, reset=True)
        return self._fit(rows, encode_labels(self, y, rows.shape[0]), sample_weight)

    @all_or_nothing
    def partial_fit(
        self: Model, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Model:
        """Learn from more rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input rows.
        y : array-like of shape (n_samples,)
            The class labels.
        classes : array-like of shape (n_classes,), default=None
            All class labels. The first call needs them if its `y` lacks any.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. None weights all rows equally.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        resume = self.__sklearn_is_fitted__()
        rows = check_rows(self, X, reset=not resume)
        codes = encode_labels(self, y, rows.shape[0], classes=classes, resume=resume)
        return self._partial_fit(rows, codes, sample_weight, resume=resume)

    def _check_state(self) -> None:
        super()._check_state()
        if (found := self.readout_.n_targets) != len(self.classes_):
            raise ValueError(f"readout_ has {found} outputs for {len(self.classes_)} classes")
