"""Stratified folds for `ESNClassifier`, all cut from one pass over the sequences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from ...._engine.blocks import expanded_blocks
from ...._engine.folds import Folds
from ...._utils.classification import fit_sharpness
from ...._utils.runtime import require_memory
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ....base import Readout, new_readout
from ....expansions.deep import is_noisy
from ....readouts.ridge import Ridge
from ....readouts.ridge.path import RidgePath
from . import choices
from .estimator import ESNClassifier
from .pooling import POOLINGS, Pooler


class ClassificationFolds(Folds):
    """Scores by log loss, since on a few hundred sequences most settings tie in accuracy."""

    metric = "log loss"

    def __init__(self, model: ESNClassifier, X: Any, y: Any, n_folds: int) -> None:
        self.data = X, y
        pooler, self.targets = clone(model)._read(X, y)
        self._poolers = {model._standardizes(): pooler}
        self.order = choices.training_order(len(self.targets.codes))
        self.codes = self.targets.codes[self.order]
        sizes = np.bincount(self.codes)
        if sizes.min() < 2 or sizes.max() < n_folds:
            raise ValueError(
                f"n_folds={n_folds} needs 2 sequences of every class and {n_folds} of one; the "
                f"classes have from {sizes.min()} to {sizes.max()}"
            )
        self.splits = list(StratifiedKFold(n_folds).split(self.codes, self.codes))

    def defaults(self, model: ESNClassifier) -> dict[str, Any]:
        model = clone(model)
        pooler = self._pooler(model)
        first, pooling = model._choose(*model._candidates(pooler), pooler, self.targets)
        pinned = ["leak_rate", "input_scaling"] if model.reservoir is None else []
        return {"pooling": pooling, **{f"reservoir__{p}": getattr(first, p) for p in pinned}}

    def space(self, estimator: ESNClassifier, params: Mapping[str, Any]) -> dict[str, Any]:
        poolings = {"pooling": list(POOLINGS)} if estimator.pooling == "auto" else {}
        return super().space(estimator, params) | poolings

    def refit(self, model: ESNClassifier) -> ESNClassifier:
        return model.fit(*self.data)

    def _pooler(self, model: ESNClassifier) -> Pooler:
        """Stand in for `model._read`, without going over the data in every trial."""
        if (key := model._standardizes()) not in self._poolers:
            self._poolers[key] = clone(model)._read(*self.data)[0]
        model.n_channels_ = self._poolers[key].sequences.n_columns
        return self._poolers[key]

    def errors(self, model: ESNClassifier, alphas: Array | None) -> dict[str, Array]:
        pooler = self._pooler(model)
        first, pooling = model._choose(*model._candidates(pooler), pooler, self.targets)
        n, n_classes = self.targets.shape
        shape = (n, 1 if alphas is None else len(alphas), n_classes)
        require_memory(
            8 * n * (8 * first.n_features_out_ + 3 * shape[1] * n_classes),
            f"tuning on {n:,} sequences",
            "tune on a sample of them",
        )
        scores, targets = np.zeros(shape), self.targets[self.order]
        readout = new_readout(model.readout, Ridge())
        for member in model._members(first):
            dynamics = member.compile()
            pools = pooler.pool(dynamics, self.order, (member.seed_, 0))
            scaling = pools.scaling(pooling)
            taught = seen = pools.standardised(pooling, scaling)
            if is_noisy(member):
                seen = pooler.pool(dynamics, self.order).standardised(pooling, scaling)
            for train, test in self.splits:
                scores[test] += _scores(readout, alphas, taught[train], targets[train], seen[test])
        scores /= model.n_estimators
        return {
            "error": np.array([self._log_loss(part) for part in scores.swapaxes(0, 1)]),
            "accuracy": (scores.argmax(axis=2) == self.codes[:, None]).mean(axis=0),
        }

    def _log_loss(self, scores: Array) -> float:
        if not np.isfinite(scores).all():
            return np.inf
        sample = slice(choices.CALIBRATION_SAMPLE)
        logs = log_softmax(fit_sharpness(scores[sample], self.codes[sample]) * scores, axis=1)
        return -float(logs[np.arange(len(logs)), self.codes].mean())


def _scores(readout: Readout, alphas: Array | None, X: Array, Y: Array, new: Array) -> Array:
    """Learn from X and Y, and return (n_new, n_alphas, n_classes) scores."""
    if alphas is None:
        return readout.fit(X, Y).predict(new)[:, None]
    assert isinstance(readout, Ridge)
    path = RidgePath(readout, alphas, X.shape[1], Y.shape[1])
    path.add(expanded_blocks(X, Y, None, X.shape[1], as_block))
    weights, intercepts = path.solve()
    with path.threads():
        return np.tensordot(new, weights, 1) + intercepts
