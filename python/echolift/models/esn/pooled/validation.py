"""Folds for the pooled models, all cut from one pass over the sequences."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from ...._core.numerics import held_out_measures
from ...._engine.blocks import expanded_blocks
from ...._engine.folds import Folds, fold_splits
from ...._utils.runtime import require_memory
from ...._utils.typing import Array
from ...._utils.validation import as_block, as_columns
from ....base import Expansion, Readout
from ....expansions.bank import ReservoirBank
from . import choices
from .choices import TrainingSet
from .pooling import pooled_width


class PooledFolds(Folds):
    """Classes are scored by log loss, since on a few hundred sequences most settings tie."""

    def __init__(self, model: Any, X: Any, y: Any, n_folds: int) -> None:
        self.data = X, y
        self._training_sets: dict[str, tuple[Any, TrainingSet]] = {}
        data = self._training_set(clone(model))
        self.order, self.codes = data.order, None
        self.metric = "log loss" if is_classifier(model) else "mean squared error"
        if is_classifier(model):
            self.codes = data.targets.codes[self.order]
            sizes = np.bincount(self.codes)
            if sizes.min() < 2 or sizes.max() < n_folds:
                raise ValueError(
                    f"n_folds={n_folds} needs 2 sequences of every class and {n_folds} of one; the "
                    f"classes have from {sizes.min()} to {sizes.max()}"
                )
        elif len(self.order) < 2 * n_folds:
            raise ValueError(f"n_folds={n_folds} needs {2 * n_folds} sequences or more")
        self.splits = fold_splits(len(self.order), n_folds, self.codes)

    def defaults(self, model: Any, searched: Collection[str] = ()) -> dict[str, Any]:
        model = clone(model)
        data = self._training_set(model)
        own = any(str(name).startswith(("reservoir", "pooling")) for name in searched)
        if model.reservoir is None and model.pooling == "auto" and own:
            # As in `set_params`, the user's names are those of one reservoir.
            candidates = model.set_params(pooling="combined")._candidates(data)[0]
            first, pooling = choices.choose(candidates, choices.STATE_POOLINGS, data)
        else:
            candidates, poolings = model._candidates(data)
            first, pooling = choices.choose(candidates, poolings, data)
        if model.reservoir is not None:
            return {"pooling": pooling}
        pinned = ["leak_rate", "input_scaling", "topology"]
        if isinstance(first, ReservoirBank):
            # Only a pooling with shares makes `set_params` start from a bank.
            pinned = ["n_units", "max_dilation", "leak_rate"]
            pooling = "all" if pooling == "last" else pooling
        return {"pooling": pooling, **{f"reservoir__{p}": getattr(first, p) for p in pinned}}

    def choices(self, estimator: Any) -> dict[str, list[Any]]:
        if estimator.pooling != "auto":
            return {}
        banked = estimator.reservoir is None or isinstance(estimator.reservoir, ReservoirBank)
        return {"pooling": ["shares", "all"] if banked else choices.STATE_POOLINGS}

    def _training_set(self, model: Any) -> TrainingSet:
        """Return the training set of a new fit, without going over the data in every trial."""
        key = repr((model._standardizes(), model.layout, getattr(model, "class_weight", None)))
        if key not in self._training_sets:
            reader = clone(model)
            self._training_sets[key] = reader, reader._training_set(*reader._read(*self.data, None))
        reader, data = self._training_sets[key]
        vars(model).update({k: v for k, v in vars(reader).items() if k.endswith("_")})
        return data

    def errors(self, model: Any, alphas: Array | None) -> dict[str, Array]:
        data = self._training_set(model)
        candidates, poolings = model._candidates(data)
        first, pooling = choices.choose(candidates, poolings, data)
        targets = as_columns(data.targets[self.order])
        shape = (len(targets), 1 if alphas is None else len(alphas), targets.shape[1])
        width = pooled_width(pooling, first.n_features_out_)
        size = 8 * shape[0] * (4 * width + 3 * np.prod(shape[1:]))
        require_memory(size, f"tuning on {shape[0]:,} sequences", "tune on a sample of them")
        scores, weights = np.zeros(shape), data.weights_of(self.order)
        for member in model._members(first, data):
            learnt, seen = self._features(member, pooling, data)
            readout = model._new_readout(member.seed_)
            for train, test in self.splits:
                rows = learnt[train], targets[train], None if weights is None else weights[train]
                scores[test] += _scores(readout, alphas, *rows, seen[test])
        scores /= model.n_estimators
        if self.codes is not None:
            return held_out_measures(scores, self.codes)
        return {"error": np.square(scores - targets[:, None]).mean(axis=(0, 2))}

    def _features(self, member: Expansion, pooling: str, data: TrainingSet) -> tuple[Array, Array]:
        """Return the sequences' rows in training, and in prediction."""
        pooler = data.pooler
        encoder = pooler.encoder(member, pooling, self.order)
        rows = pooler.pool(encoder, self.order, (member.seed_, 0))
        encoder.fit_scaling(rows, data.weights_of(self.order))
        encoder.standardise(rows)
        if not member.traits().noisy:
            return rows, rows
        return rows, encoder.standardise(pooler.pool(encoder, self.order))


def _scores(
    readout: Readout, alphas: Array | None, X: Array, Y: Array, weights: Array | None, new: Array
) -> Array:
    """Learn from X and Y, and return (n_new, n_alphas, n_targets) outputs."""
    blocks = expanded_blocks(X, Y, weights, X.shape[1], as_block)
    if alphas is None:
        readout.fit_blocks(blocks)
        return readout.predict(new)[:, None]
    path = readout.new_path(X.shape[1], Y.shape[1], alphas).extended(blocks)
    coefs, intercepts = path.solve_each(alphas)
    with path.threads():
        return np.tensordot(new, coefs, 1) + intercepts
