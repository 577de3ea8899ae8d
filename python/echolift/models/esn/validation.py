"""Time-ordered folds for `ESNRegressor`: each is predicted, warm, from all that came before."""

import copy
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import joblib
import numpy as np
from scipy.special import expit
from sklearn.base import clone

from ..._engine.blocks import Block, Blocks
from ..._engine.folds import Folds
from ..._engine.sequences import Sequences, check_sequences, check_step_targets
from ..._utils.params import check_real
from ..._utils.runtime import Progress, block_rows, row_slices
from ..._utils.typing import Array
from ...base import new_expansion, new_readout
from ...expansions.deep import is_noisy
from ...expansions.reservoir import Reservoir
from ...readouts.ridge import Ridge
from ...readouts.ridge.path import RidgePath
from . import ESNRegressor

_WIRING = ("n_units", "density", "distribution", "random_state")
_ACTIVATIONS: dict[str, Any] = {"identity": np.asarray, "tanh": np.tanh, "sigmoid": expit}
# A sum of squared errors for each alpha, and the number of values in each sum.
Errors = tuple[Array, int]


class RegressionFolds(Folds):
    """The folds of `TimeSeriesSplit`, over the rows of one sequence or over many sequences."""

    metric = "mean squared error"

    def __init__(self, model: ESNRegressor, X: Any, y: Any, n_folds: int) -> None:
        self.data = X, y
        inputs = check_sequences(clone(model), X, reset=True)
        targets = check_step_targets(model, y, inputs)
        self.n_rows, self._wiring_key = inputs.n_rows, ""
        self.single = inputs.form == "single"
        n, unit = (inputs.n_rows, "rows") if self.single else (len(inputs), "sequences")
        if n <= n_folds:
            raise ValueError(f"n_folds={n_folds} needs at least {n_folds + 1} {unit}; X has {n}")
        edges = [0, *(n - n // (n_folds + 1) * np.arange(n_folds, -1, -1)).tolist()]
        self.pieces = [(_cut(inputs, *span), _cut(targets, *span)) for span in pairwise(edges)]

    def defaults(self, model: ESNRegressor) -> dict[str, Any]:
        return {"reservoir__n_units": Reservoir().n_units} if model.reservoir is None else {}

    def refit(self, model: ESNRegressor) -> ESNRegressor:
        return model.fit(*self.data)

    def errors(self, model: ESNRegressor, alphas: Array | None) -> dict[str, Array]:
        inputs, targets = self.pieces[0]
        self._reuse_weights(model)
        model._start(_as_given(inputs), _as_given(targets))
        if self.single and inputs.n_rows <= model.washout:
            raise ValueError(
                f"washout={model.washout} leaves nothing of the {inputs.n_rows} rows before the "
                "first fold; lower it or n_folds"
            )
        path = None
        if alphas is not None:
            assert isinstance(model.readout_, Ridge)
            width = model._layout().width(model.reservoir_.n_features_out_)
            path = RidgePath(model.readout_, alphas, width, targets.n_columns)
        # With feedback or noise, prediction does not see the states that training does.
        same_states = model.feedback_weights_ is None and not is_noisy(model.reservoir_)
        run = self._in_one_pass if path and same_states else self._by_predicting
        total, count = np.zeros(1 if alphas is None else len(alphas)), 0
        # One hold on BLAS is cheaper than a dozen within the trial. QR needs its threads.
        with path.threads() if path and path.solver != "qr" else nullcontext():
            errors = run(model, path)
        for squares, n_values in errors:
            total += squares
            count += n_values
        if not count:
            raise ValueError("no row of any fold has a target")
        return {"error": total / count}

    def _reuse_weights(self, model: ESNRegressor) -> None:
        """Rescale the last W if this trial would draw the same, to save finding its radius."""
        reservoir = model.reservoir
        if type(reservoir) is not Reservoir or reservoir.weights is not None:
            return
        if reservoir.topology != "random":  # others need not be proportional to the radius
            return
        radius = check_real("spectral_radius", reservoir.spectral_radius, at_least=0)
        wiring = {name: getattr(reservoir, name) for name in _WIRING}
        if (key := joblib.hash((wiring, model.random_state))) != self._wiring_key:
            unit = new_expansion(None, Reservoir(spectral_radius=1, **wiring), model.random_state)
            assert isinstance(unit, Reservoir)
            new_readout(model.readout, Ridge()).check_size(self.n_rows, unit.count_features(1))
            unit.prepare(1)
            self._wiring_key, self._unit_weights = key, unit.weights_
        reservoir.weights = self._unit_weights * radius

    def _in_one_pass(self, model: ESNRegressor, path: RidgePath | None) -> list[Errors]:
        """Score each block with the weights from the folds before it, and then learn from it."""
        assert path is not None
        activation = _ACTIVATIONS[model.output_activation_]
        errors: list[Errors] = []

        def scored(blocks: Blocks, weights: Array, intercepts: Array) -> Iterator[Block]:
            flat = weights.reshape(len(weights), -1)
            for block in blocks.read():
                for rows in row_slices(len(block.targets), block_rows(4 * intercepts.size)):
                    with path.threads():
                        outputs = (block.features[rows] @ flat).reshape(-1, *intercepts.shape)
                    targets = block.targets[rows]
                    misses = activation(outputs + intercepts) - activation(targets)[:, None]
                    errors.append((np.einsum("tam,tam->a", misses, misses), targets.size))
                yield block

        start = model.position_
        for i, piece in enumerate(self.pieces):
            training = model._training(*piece, start, Progress())
            blocks = training.blocks()
            if i > 0:
                blocks = replace(blocks, read=partial(scored, blocks, *path.solve()))
            if i + 1 < len(self.pieces):
                path.add(blocks)
            else:
                deque(blocks.read(), maxlen=0)
            assert training.end is not None
            start = training.end if self.single else start
        return errors

    def _by_predicting(self, model: ESNRegressor, path: RidgePath | None) -> list[Errors]:
        """Learn each fold and predict the next, as a user would."""
        errors: list[Errors] = []
        if path:
            model.readout_.set_params(alpha=path.alphas.max(), solver=path.solver)
        for known, (inputs, targets) in pairwise(self.pieces):
            model.partial_fit(*map(_as_given, known))
            model._require_trained()
            values = targets.rows(0, targets.n_rows)
            used: Any = ~np.isnan(values).any(axis=1)
            if not self.single:
                starts = np.repeat(inputs.offsets[:-1], np.diff(inputs.offsets))
                used &= np.arange(inputs.n_rows) - starts >= model.washout
            squares = [
                self._squared_error(variant, inputs, values, used)
                for variant in _for_each_alpha(model, path)
            ]
            errors.append((np.array(squares), values[used].size))
        return errors

    def _squared_error(
        self, model: ESNRegressor, inputs: Sequences, targets: Array, used: Array
    ) -> float:
        try:
            outputs = model._predict(inputs, "last" if self.single else "zero")
        except ValueError:  # a closed loop can diverge for one alpha and not for the next
            return np.inf
        return float(np.square(outputs.reshape(targets.shape) - targets)[used].sum())


def _for_each_alpha(model: ESNRegressor, path: RidgePath | None) -> Iterator[ESNRegressor]:
    if path is None:
        yield model
        return
    assert isinstance(model.readout_, Ridge) and model.readout_.statistics_ is not None
    path.statistics = model.readout_.statistics_
    weights, intercepts = path.solve()
    variant = copy.copy(model)
    variant.readout_ = copy.copy(model.readout_)
    for i, intercept in enumerate(intercepts):
        variant.readout_.set_weights(weights[:, i].T, intercept, intercept.shape)
        yield variant


def _cut(data: Sequences, start: int, stop: int) -> Sequences:
    """Return some rows of a single sequence, or some of many sequences."""
    if data.form == "single":
        return Sequences([data.parts[0][start:stop]])
    return Sequences(data.parts[start:stop], data.form)


def _as_given(data: Sequences) -> Any:
    return data.parts[0] if data.form == "single" else data.parts
