"""A fixed layer and a linear readout, as a regressor and as a classifier."""

import copy
import inspect
import numbers
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import is_classifier

from ..._engine.blocks import Block, Blocks
from ..._engine.folds import Folds, refuse_forecast_options
from ..._utils.docstrings import ROWS_AND_EITHER, ROWS_AND_LABELS, ROWS_AND_TARGETS, documented_like
from ..._utils.estimator import all_or_nothing
from ..._utils.params import check_bool, check_int, make_rng
from ..._utils.regression import require_finite_outputs
from ..._utils.runtime import block_rows, one_blas_thread, progress_bar, row_slices
from ..._utils.scaling import ColumnScaler
from ..._utils.seeds import first_seed
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block, as_columns, check_rows
from ...base import Readout
from ...expansions.layer import DEFAULT_UNITS, LayerFeatures
from ...prototypes.kmeans.seeding import sample_indices, take_rows
from ...readouts.outside import new_readout
from ...readouts.ridge import Ridge
from ..incremental import BatchLearner, ReadoutClassifier, ReadoutRegressor, Samples
from .breadth import SAMPLED_ROWS, TRIAL_ROWS, best_breadth, draw_sample
from .validation import RowFolds

Model = TypeVar("Model", bound="LayerModel")

WARM_UP_ROWS = 2000
_ROWS_PER_UNIT, _MOST_GROWN_UNITS = 6, 3000


class LayerModel(BatchLearner):
    """Standardises rows, expands them a block at a time, and trains a readout."""

    _features_class: ClassVar[type[LayerFeatures]]
    _shapes = {"n_features_in_": "d", "scaler_.mean": ("d",), "features_.n_features_in_": "d"}
    _restart_share = 1 / 32

    readout: Any
    standardize: bool
    random_state: Seed
    verbose: bool
    features_: Any
    readout_: Readout
    n_features_in_: int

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

    def _calibrate(self, X: Any, y: Array, weights: Array | None) -> None:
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
        return first_seed(self.random_state)

    def _start(
        self, X: Any, y: Array, weights: Array | None, seed: int, *, incremental: bool = False
    ) -> Array | None:
        """Place the layer, make a readout that has learnt nothing, and return the rows' weights."""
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
        if not is_classifier(self):  # There, what is rare and far out may be what marks a class.
            weights = self.scaler_.without_glitches(X, weights)
        params = {
            name: getattr(self, name) for name in inspect.signature(self._features_class).parameters
        }
        self.features_ = self._features_class(**params | {"random_state": seed})
        self.features_.n_features_in_ = X.shape[1]
        self._place(X, y, weights, make_rng(seed).spawn(1)[0])
        self.n_samples_seen_ = 0
        return weights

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

    def _train_readout(self, X: Any, y: Array, weights: Array | None) -> None:
        resume = self.n_samples_seen_ > 0
        self.readout_ = copy.copy(self.readout_)
        if resume and self.readout is None:
            # An alpha from _tune was chosen for the first rows alone.
            self.readout_.set_params(**self._default_readout().get_params())
        self.readout_.fit_blocks(self._blocks(X, y, weights), resume=resume)
        self.n_samples_seen_ += X.shape[0]
        self._calibrate(X, y, weights)

    @all_or_nothing
    @documented_like(ROWS_AND_EITHER)
    def fit(self: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
        """Place new units, and fit the readout."""
        return self._fit(*self._read(X, y, sample_weight))

    def _fit(self: Model, X: Any, y: Array, weights: Array | None) -> Model:
        weights = self._start(X, y, weights, self._seed())
        blocks = self._blocks(X, y, weights)
        row_cost = blocks.n_features * (250 + 3 * X.shape[1] + 20 * blocks.n_targets)
        self.readout_.fit_blocks(replace(blocks, row_cost=row_cost))
        self._finish_fit(X, y, weights)
        return self

    def _finish_fit(self, X: Any, y: Array, weights: Array | None) -> None:
        self.n_samples_seen_ = X.shape[0]
        self._calibrate(X, y, weights)
        self.kept_ = None

    def _read_inputs(self, X: Any, *, reset: bool) -> tuple[Array, int]:
        rows = check_rows(self, X, reset=reset)
        return rows, rows.shape[0]

    def _joined(self, kept: Array | None, X: Any) -> Array:
        rows = as_block(X[: X.shape[0]])
        return rows.copy() if kept is None else np.concatenate([kept, rows])

    def _warm_up_length(self) -> int:
        return max(WARM_UP_ROWS, 2 * self._most_units(2**62))

    def _restart(self, samples: Samples, earlier: Samples | None, *, resume: bool) -> None:
        seed = self.features_.random_state if resume else self._seed()
        samples = samples._replace(weights=self._start(*samples, seed, incremental=True))
        for batch in [earlier, samples] if earlier else [samples]:
            self._train_readout(*batch)

    def _learn_more(self, samples: Samples) -> None:
        self.scaler_ = self.scaler_.woken(samples.X, samples.weights)
        if self.kept_ is None:
            self._follow(*samples)
        self._train_readout(*samples)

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
        require_finite_outputs(out)
        return out

    def _checked_outputs(self, X: Any) -> Array:
        return self._outputs(self._checked_rows(X))

    def _check_state(self) -> None:
        if (found := self.readout_.n_features_in_) != (made := self.features_.n_features_out_):
            raise ValueError(f"readout_ takes {found} features, but features_ makes {made}")
        if self.kept_ and self.kept_[0].shape != (len(self.kept_[2]), self.n_features_in_):
            raise ValueError("kept_ does not suit the columns")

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
        return self.model._read_targets(y, n_rows)

    def start(self, X: Any, y: Array, weights: Array | None) -> None:
        self.model._start(X, y, weights, self.model._seed())

    def blocks(self, X: Any, y: Array, weights: Array | None, first_row: int = 0) -> Blocks:
        return self.model._blocks(X, y, weights, first_row)

    def finish(self, X: Any, y: Array, weights: Array | None) -> None:
        self.model._finish_fit(X, y, weights)


class LayerRegressor(ReadoutRegressor, LayerModel):
    """The methods of a regressor."""

    @all_or_nothing
    @documented_like(ROWS_AND_TARGETS)
    def partial_fit(self: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
        """Learn from more rows."""
        return self._partial_fit(X, y, sample_weight)


class LayerClassifier(ReadoutClassifier, LayerModel):
    """The methods of a classifier."""

    _fewest_to_calibrate = 200

    def _calibrate(self, X: Any, y: Array, weights: Array | None) -> None:
        def scored() -> Samples:
            picks = sample_indices(len(y), weights, TRIAL_ROWS, make_rng(0))
            scores = self._outputs(take_rows(X, picks))
            return Samples(scores, y[picks], None if weights is None else weights[picks])

        self._sharpen(len(y), scored)

    @all_or_nothing
    @documented_like(ROWS_AND_LABELS)
    def partial_fit(
        self: Model, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Model:
        """Learn from more rows."""
        return self._partial_fit(X, y, sample_weight, classes)
