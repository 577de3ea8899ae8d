"""Shuffled folds for the models of tables."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from ..._core.numerics import held_out_measures
from ..._engine.folds import Folds, fold_splits
from ..._utils.params import check_real
from ..._utils.runtime import require_memory
from ..._utils.typing import Array
from ..._utils.validation import as_columns, check_rows


def size_range(own: int, most: float = np.inf) -> tuple[int, int, str]:
    """Return the numbers of units to search, which hold the model's `own`."""
    return max(own // 8, 1), int(max(min(2 * own, most), own)), "log"


def breadth_range(name: str, own: Any) -> dict[str, Any]:
    """Return a range round a number. Any other value is a rule, which each fit applies itself."""
    if not isinstance(own, numbers.Real):
        return {}
    value = check_real(name, own, above=0)
    return {name: (value / 10, value * 10, "log")}


class RowFolds(Folds):
    """Each fold places its own layer, so that nothing of the held-out rows leaks into it."""

    def __init__(self, model: Any, X: Any, y: Any, n_folds: int) -> None:
        self.data, reader = (X, y), clone(model)
        rows = check_rows(reader, X, reset=True)
        n = rows.shape[0]
        targets = reader.__echolift_trainer__().targets(y, n)
        if n < 2 * n_folds:
            raise ValueError(f"n_folds={n_folds} needs at least {2 * n_folds} rows; X has {n}")
        require_memory(24 * n * rows.shape[1], f"tuning on {n:,} rows", "tune on a sample of them")
        order = np.random.default_rng(0).permutation(n)
        self.rows, self.targets = np.asarray(rows)[order], np.asarray(targets)[order]
        self.classes = reader.classes_ if is_classifier(model) else None
        self.metric = "mean squared error" if self.classes is None else "log loss"
        self.splits = fold_splits(n, n_folds, None if self.classes is None else self.targets)
        self.n_trained = min(len(train) for train, _ in self.splits)

    def defaults(self, model: Any, searched: Collection[str] = ()) -> dict[str, Any]:
        # Every alpha is tried, so the layer must not be placed for the default one alone.
        return {"readout__alpha": "auto"} if model.readout is None else {}

    def choices(self, estimator: Any) -> dict[str, Any]:
        return estimator._search_space(self.n_trained)

    def errors(self, model: Any, alphas: Array | None) -> dict[str, Array]:
        if self.classes is not None:
            model.classes_ = self.classes
        model.n_features_in_ = self.rows.shape[1]
        n_outputs = as_columns(self.targets).shape[1] if self.classes is None else len(self.classes)
        outputs = np.empty((len(self.rows), 1 if alphas is None else len(alphas), n_outputs))
        for train, test in self.splits:
            outputs[test] = self._held_out(model, alphas, train, test)
        if self.classes is not None:
            return held_out_measures(outputs, self.targets)
        misses = outputs - as_columns(self.targets)[:, None]
        return {"error": np.square(misses).mean(axis=(0, 2))}

    def _held_out(self, model: Any, alphas: Array | None, train: Array, test: Array) -> Array:
        """Return the (row, alpha, output) results for the test rows."""
        X, y = self.rows[train], self.targets[train]
        if alphas is None:
            return model._fit(X, y, None)._outputs(self.rows[test])[:, None]
        trainer = model.__echolift_trainer__()
        blocks = trainer.blocks(X, y, model._start(X, y, None, model._seed()))
        path = trainer.readout.new_path(blocks.n_features, blocks.n_targets, alphas)
        weights, intercepts = path.extended(blocks).solve_each(alphas)
        new = trainer.blocks(self.rows[test], self.targets[test], None)
        return (
            np.concatenate([np.tensordot(b.features, weights, 1) for b in new.read()]) + intercepts
        )
