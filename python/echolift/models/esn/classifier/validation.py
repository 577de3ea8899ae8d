"""Stratified folds for `ESNClassifier`, all cut from one pass over the sequences."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ...._engine.blocks import expanded_blocks
from ...._engine.folds import Folds, fold_splits
from ...._utils.classification import held_out_measures
from ...._utils.runtime import require_memory
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ....base import Readout
from . import choices
from .pooling import POOLINGS, Pooler


class ClassificationFolds(Folds):
    """Scores by log loss, since on a few hundred sequences most settings tie in accuracy."""

    metric = "log loss"

    def __init__(self, model: Any, X: Any, y: Any, n_folds: int) -> None:
        self.data = X, y
        reader = clone(model)
        pooler, self.targets = reader._read(X, y)
        self.classes = reader.classes_
        self._poolers = {model._standardizes(): pooler}
        self.order = choices.training_order(len(self.targets.codes))
        self.codes = self.targets.codes[self.order]
        sizes = np.bincount(self.codes)
        if sizes.min() < 2 or sizes.max() < n_folds:
            raise ValueError(
                f"n_folds={n_folds} needs 2 sequences of every class and {n_folds} of one; the "
                f"classes have from {sizes.min()} to {sizes.max()}"
            )
        self.splits = fold_splits(len(self.codes), n_folds, self.codes)

    def defaults(self, model: Any) -> dict[str, Any]:
        model = clone(model)
        pooler = self._pooler(model)
        first, pooling = model._choose(
            *model._candidates(pooler, self.targets), pooler, self.targets
        )
        pinned = ["leak_rate", "input_scaling"] if model.reservoir is None else []
        return {"pooling": pooling, **{f"reservoir__{p}": getattr(first, p) for p in pinned}}

    def choices(self, estimator: Any) -> dict[str, list[Any]]:
        return {"pooling": list(POOLINGS)} if estimator.pooling == "auto" else {}

    def refit(self, model: Any) -> Any:
        return model.fit(*self.data)

    def _pooler(self, model: Any) -> Pooler:
        """Stand in for `model._read`, without going over the data in every trial."""
        if (key := model._standardizes()) not in self._poolers:
            self._poolers[key] = clone(model)._read(*self.data)[0]
        model.n_channels_, model.classes_ = self._poolers[key].sequences.n_columns, self.classes
        return self._poolers[key]

    def errors(self, model: Any, alphas: Array | None) -> dict[str, Array]:
        pooler = self._pooler(model)
        first, pooling = model._choose(
            *model._candidates(pooler, self.targets), pooler, self.targets
        )
        n, n_classes = self.targets.shape
        shape = (n, 1 if alphas is None else len(alphas), n_classes)
        require_memory(
            8 * n * (8 * first.n_features_out_ + 3 * shape[1] * n_classes),
            f"tuning on {n:,} sequences",
            "tune on a sample of them",
        )
        scores, targets = np.zeros(shape), self.targets[self.order]
        for member in model._members(first, pooler, self.targets):
            dynamics, readout = member.compile(), model._new_readout(member.seed_)
            pools = pooler.pool(dynamics, self.order, (member.seed_, 0))
            scaling = pools.scaling(pooling)
            taught = seen = pools.standardised(pooling, scaling)
            if member.traits().noisy:
                seen = pooler.pool(dynamics, self.order).standardised(pooling, scaling)
            for train, test in self.splits:
                scores[test] += _scores(readout, alphas, taught[train], targets[train], seen[test])
        scores /= model.n_estimators
        return held_out_measures(scores, self.codes)


def _scores(readout: Readout, alphas: Array | None, X: Array, Y: Array, new: Array) -> Array:
    """Learn from X and Y, and return (n_new, n_alphas, n_classes) scores."""
    if alphas is None:
        return readout.fit(X, Y).predict(new)[:, None]
    path = readout.new_path(X.shape[1], Y.shape[1], alphas)
    path = path.extended(expanded_blocks(X, Y, None, X.shape[1], as_block))
    weights, intercepts = path.solve_each(alphas)
    with path.threads():
        return np.tensordot(new, weights, 1) + intercepts
