"""Scikit-learn's regressors and classifiers as readouts, and the copies that models make."""

import copy
import inspect
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._engine.blocks import Block, Blocks
from .._engine.contracts import ContractError, checked_result, name_of, require_methods
from .._utils.estimator import Adapter, seeded_copy
from .._utils.runtime import require_memory
from .._utils.seeds import first_seed
from .._utils.typing import Array, Seed
from ..base import Readout
from .ridge import Ridge

# A probability of zero still needs a logarithm.
_LEAST_PROBABILITY = 1e-15


class RegressorReadout(Adapter, Readout):
    """A regressor, which gets all the features at once, or a block at a time if `incremental`."""

    def __init__(self, estimator: Any, *, incremental: bool = False, seed: int = 0) -> None:
        self._keep_parameters(locals())

    @property
    def is_linear(self) -> bool:
        # Having a coef_ is no proof: a generalised linear model has one too.
        own = (getattr(self.estimator_, name, None) for name in ("predict", "_decision_function"))
        return all(getattr(f, "__module__", "").startswith("sklearn.linear_model.") for f in own)

    @property
    def can_resume(self) -> bool:
        return False

    @property
    def target_shape(self) -> tuple[int, ...]:
        return self.target_shape_

    def check_params(self) -> None:
        if self.incremental:
            require_methods(self.estimator, "the model's partial_fit", "partial_fit")

    def check_size(self, n_rows: int, n_features: int, n_targets: int = 1) -> None:
        if not self.incremental:
            # The features, and the copy of them that most estimators make.
            require_memory(
                16 * n_rows * (n_features + n_targets),
                f"{type(self.estimator).__name__} on {n_rows:,} rows of {n_features:,} features",
                "use fewer rows or units, or echolift's Ridge, which does not keep the features",
            )

    def learn_blocks(self, blocks: Blocks, *, resume: bool) -> None:
        if resume:
            require_methods(self.estimator, "the model's partial_fit", "partial_fit")
            self.estimator_ = copy.deepcopy(self.estimator_)
        else:
            self.check_size(blocks.n_rows, blocks.n_features, blocks.n_targets)
            self.target_shape_: tuple[int, ...] = blocks.target_shape
            self.estimator_ = self._new_estimator()
        if resume or self.incremental:
            for features, targets, weights in blocks.read():
                self._train("partial_fit", Block(features.astype(float), targets.copy(), weights))
        else:
            self._train("fit", _gathered(blocks))

    def linear_weights(self) -> tuple[Array, Array]:
        coef = np.reshape(self.estimator_.coef_, (self.n_targets, -1))
        return coef, np.zeros(len(coef)) + self.estimator_.intercept_

    def predict_block(self, features: Array) -> Array:
        found = self.estimator_.predict(np.asarray(features, np.float64))
        flat = self.n_targets == 1 and np.ndim(found) < 2
        shape = (len(features),) if flat else (len(features), self.n_targets)
        source = name_of(self.estimator, "predict")
        return checked_result(found, shape, source).reshape(len(features), -1)

    def _new_estimator(self) -> Any:
        estimator = seeded_copy(self.estimator, self.seed)
        tags = _tags(estimator)
        single = tags is not None and not tags.target_tags.multi_output
        return MultiOutputRegressor(estimator) if single and self.n_targets > 1 else estimator

    def _targets(self, targets: Array, method: str) -> tuple[Array, dict[str, Any]]:
        """Return the `y` for the estimator, and any other arguments that go with it."""
        tags = _tags(self.estimator_)
        flat = self.n_targets == 1 and (tags is None or tags.target_tags.single_output)
        return targets[:, 0] if flat else targets, {}

    def _train(self, method: str, block: Block) -> None:
        y, options = self._targets(block.targets, method)
        if block.weights is not None:
            options[_weights_keyword(self.estimator, method)] = block.weights
        first = block.features[:1].copy()  # The estimator may work in place.
        getattr(self.estimator_, method)(block.features, y, **options)
        self.predict_block(first)  # A broken contract shows in the fit, not in a later call.

    def _check_learnt(self, blocks: Blocks) -> None:
        pass

    def _check_state(self) -> None:
        self.predict_block(np.zeros((1, self.n_features_in_)))


class ClassifierReadout(RegressorReadout):
    """A classifier, which learns the labels behind one-hot targets and gives a score per class."""

    def __init__(
        self, estimator: Any, classes: Array, *, incremental: bool = False, seed: int = 0
    ) -> None:
        self._keep_parameters(locals())

    @property
    def is_linear(self) -> bool:
        return False

    @property
    def gives_log_odds(self) -> bool:
        return hasattr(self.estimator_, "predict_proba")

    def predict_block(self, features: Array) -> Array:
        estimator, rows = self.estimator_, np.asarray(features, np.float64)
        # A fold, or the rows that have a weight, may lack some classes.
        known = np.searchsorted(self.classes, getattr(estimator, "classes_", self.classes))
        shape = (len(rows), len(known))
        if self.gives_log_odds:
            probabilities = self._call("predict_proba", rows, shape)
            scores = np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
        elif hasattr(estimator, "decision_function") and len(known) == 2:
            scores = np.outer(self._call("decision_function", rows, shape[:1]), [-0.5, 0.5])
        elif (
            hasattr(estimator, "decision_function")
            and getattr(estimator, "decision_function_shape", "ovr") == "ovr"
        ):
            scores = self._call("decision_function", rows, shape)
        else:
            scores = np.reshape(estimator.predict(rows), (-1, 1)) == self.classes[known]
            if scores.shape != shape or not scores.any(axis=1).all():
                source = name_of(self.estimator, "predict")
                raise ContractError(f"{source} must return one of the classes for each row")
        absent = np.log(_LEAST_PROBABILITY) if self.gives_log_odds else scores.min(axis=1) - 1.0
        out = np.zeros((len(rows), len(self.classes))) + np.reshape(absent, (-1, 1))
        out[:, known] = scores
        return out

    def _call(self, method: str, rows: Array, shape: tuple[int, ...]) -> Array:
        found = getattr(self.estimator_, method)(rows)
        return checked_result(found, shape, name_of(self.estimator, method))

    def _new_estimator(self) -> Any:
        return seeded_copy(self.estimator, self.seed)

    def _targets(self, targets: Array, method: str) -> tuple[Array, dict[str, Any]]:
        options = {"classes": self.classes} if method == "partial_fit" else {}
        return self.classes[targets.argmax(axis=1)], options


def _tags(estimator: Any) -> Any:
    return get_tags(estimator) if hasattr(estimator, "__sklearn_tags__") else None


def _weights_keyword(estimator: Any, method: str) -> str:
    """Return the name under which the estimator, or a pipeline's last step, takes row weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        routed = get_config()["enable_metadata_routing"]
        return "sample_weight" if routed else f"{name}__{_weights_keyword(last, method)}"
    # A search or another wrapper passes its keywords on.
    parameters = inspect.signature(getattr(estimator, method)).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
        raise ValueError(f"{name_of(estimator, method)} takes no sample_weight")
    return "sample_weight"


def _gathered(blocks: Blocks) -> Block:
    features = np.empty((blocks.n_rows, blocks.n_features))
    targets = np.empty((blocks.n_rows, blocks.n_targets))
    weights, done = None, 0
    for block in blocks.read():
        rows = slice(done, done := done + len(block.features))
        features[rows], targets[rows] = block.features, block.targets
        if block.weights is not None:
            weights = np.ones(blocks.n_rows) if weights is None else weights
            weights[rows] = block.weights
    return Block(features, targets, weights)


def new_readout(
    readout: object,
    default: Readout | None = None,
    *,
    classes: Array | None = None,
    incremental: bool = False,
    seed: Seed = 0,
) -> Readout:
    """Return an unfitted copy of a model's `readout`, in an adapter if it is not a `Readout`.

    A classifier passes its `classes`, and `partial_fit` passes `incremental`. The `seed` serves an
    outside estimator that has none of its own.
    """
    if readout is None:
        return Ridge() if default is None else default
    if isinstance(readout, Readout):
        if incremental and not readout.can_resume:
            raise ValueError(
                f"partial_fit is not possible with {readout!r}, which needs all the rows at once; "
                "call fit with all of them"
            )
        return clone(readout)
    if isinstance(readout, type) or not (hasattr(readout, "fit") or hasattr(readout, "predict")):
        raise ValueError(
            "readout must be echolift's Ridge, RLS or LMS, or a scikit-learn estimator; "
            f"got readout={readout!r:.80}"
        )
    require_methods(readout, "a readout", "fit", "predict")
    options: dict[str, Any] = {"incremental": incremental, "seed": first_seed(seed)}
    adapter = RegressorReadout(readout, **options)
    if getattr(_tags(readout), "estimator_type", None) == "classifier":
        if classes is None:
            raise ValueError(
                f"{type(readout).__name__} is a classifier, but this model needs a regressor as "
                "its readout"
            )
        adapter = ClassifierReadout(readout, classes, **options)
    adapter.check_params()
    return adapter
