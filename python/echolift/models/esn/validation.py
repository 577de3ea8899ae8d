"""Time-ordered folds for `ESNRegressor`: each is predicted, warm, from all that came before."""

import copy
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from ..._engine.blocks import Block, Blocks
from ..._engine.contracts import ContractError
from ..._engine.folds import Folds, ModelForm, fold_edges
from ..._engine.sequences import Sequences, check_sequences, check_step_targets
from ..._utils.runtime import block_rows, row_slices
from ..._utils.typing import Array
from ...expansions.reservoir import Reservoir
from ...readouts.ridge import RidgePath
from .forms import PLAIN, closed_forms, plain_form
from .network import EchoStateNetwork
from .steadiness import responses
from .trainer import GivenRows, NetworkTrainer, has_feedback, predicted_columns
from .units import are_given

_ACTIVATIONS: dict[str, Any] = {"identity": np.asarray, "tanh": np.tanh, "sigmoid": expit}
_SKIPPED_ROWS = 50  # in which a closed loop forgets its start
_RESTARTS, _RESTART_ROWS = 8, 1000
_WORSE = 4  # times the squared error, for a loop that has not recovered from another start
_SCREENING_ROWS, _SCREENED_ALPHAS = 2000, 3
_BRIEF_STEPS = 30  # A larger error than this many steps of y is a lasting one.
_PROBED_ROWS = 12_000

# A sum of squared errors for each alpha, and the number of values in each sum.
Errors = tuple[Array, int]


class NetworkFolds(Folds):
    """The checked data of a search, whose trials take the units that the last fit will."""

    def __init__(self, model: EchoStateNetwork, X: Any, y: Any) -> None:
        self.data, checker = (X, y), clone(model)
        self.inputs = check_sequences(checker, X, reset=True)
        self.targets = check_step_targets(checker, y, self.inputs)
        self._names = getattr(checker, "feature_names_in_", None)
        self._draws: dict[str, Any] = {}

    def defaults(self, model: EchoStateNetwork, searched: Collection[str] = ()) -> dict[str, Any]:
        pinned = {"reservoir__n_units": Reservoir().n_units} if model.reservoir is None else {}
        # A default search sets input_scaling, which must not end the standardising.
        fed = self.targets if model.lags or has_feedback(model) else None
        if not searched and not are_given(NetworkTrainer(model).units(self.inputs, fed)):
            pinned["standardize"] = True
        return pinned

    def _start(self, trainer: NetworkTrainer, X: Any, y: Any) -> tuple[Sequences, Sequences]:
        """Set up a trial's model on its first training rows."""
        checked = trainer.start(X, y, draws=self._draws, names=self._names)
        if not trainer.model.reservoir_.traits().learns_from_data:
            trainer.take_units(self.inputs, self.targets)
        return checked


class RegressionFolds(NetworkFolds):
    """The folds of `TimeSeriesSplit`, over the rows of one sequence or over many sequences."""

    metric = "mean squared error"

    def __init__(self, model: EchoStateNetwork, X: Any, y: Any, n_folds: int) -> None:
        super().__init__(model, X, y)
        inputs, self.single = self.inputs, self.inputs.form == "single"
        n, unit = (inputs.n_rows, "rows") if self.single else (len(inputs), "sequences")
        if n <= n_folds:
            raise ValueError(f"n_folds={n_folds} needs at least {n_folds + 1} {unit}; X has {n}")
        self.edges = [0, *fold_edges(n - n // (n_folds + 1) * n_folds, n, n_folds).tolist()]
        self.pieces = [self._cut(*span) for span in pairwise(self.edges)]

    def forms(self, model: EchoStateNetwork, space: dict[str, Any]) -> list[ModelForm]:
        """Outputs are worth feeding back unless the model does so already, or X holds them."""
        params, own = model.get_params(), ModelForm(space, [], {})
        plain = model.feedback_weights is None and all(params[k] == PLAIN[k] for k in PLAIN)
        if not plain or not space or predicted_columns(self.inputs, self.targets) is not None:
            return [own]
        shortest = np.diff(self.pieces[0][0].offsets).min()
        others = closed_forms(params, int(min(_SKIPPED_ROWS, shortest // 10)))
        return [plain_form(space) if others else own, *others]

    def fault(self, model: Any, error: float) -> str | None:
        if not model._feeds_back or self._restart_error(model) <= _WORSE * error:
            return None
        return "no setting with feedback stayed accurate from other starts; try more trials"

    def errors(self, model: EchoStateNetwork, alphas: Array | None) -> dict[str, Array]:
        trainer = NetworkTrainer(model)
        inputs, targets = self.pieces[0]
        self._start(trainer, _as_given(inputs), _as_given(targets))
        trainer.readout.check_size(self.inputs.n_rows, trainer.n_features, targets.n_columns)
        if self.single and inputs.n_rows <= model.washout:
            raise ValueError(
                f"washout={model.washout} leaves nothing of the {inputs.n_rows} rows before the "
                "first fold; lower it or n_folds"
            )
        if alphas is None:
            errors = self._by_predicting(list(self._each_fit(trainer)))
        else:
            path = trainer.readout.new_path(trainer.n_features, targets.n_columns, alphas)
            # One hold on BLAS is cheaper than a dozen within the trial. QR needs its threads.
            with nullcontext() if path.precise else path.threads():
                # With feedback or noise, prediction does not see the states that training does.
                if not model._feeds_back and not model.reservoir_.traits().noisy:
                    errors, path = self._in_one_pass(trainer, path, alphas)
                else:
                    fits, path = self._each_alpha(trainer, path, alphas)
                    errors = self._by_predicting(fits)
        if not (count := sum(n_values for _, n_values in errors)):
            raise ValueError("no row of any fold has a target")
        found = np.sum([squares for squares, _ in errors], axis=0) / count
        if alphas is not None and self.single and model.output_activation_ == "identity":
            found = path.penalised_errors(alphas, found, self._steps)
            if not model._feeds_back and np.fmin.reduce(found) > _BRIEF_STEPS * self._steps:
                found *= 1 + self._sensitivities(model, path.solve_each(alphas)[0])
        return {"error": found}

    def _sensitivities(self, model: EchoStateNetwork, weights: Array) -> Array:
        """Return, by alpha, the share of the targets' variance that white noise on X would add.

        The noise has the inputs' own size. A slow system filters it out, but a network that has
        learnt a repeating record by heart does not.
        """
        count = min(_PROBED_ROWS, block_rows(4 * len(weights)))
        rows, variance = self.inputs[:count], np.nanvar(self.targets[:count], axis=0).mean()
        changes = responses(model, rows, rows.std(axis=0), share=0.1)
        return np.square(np.tensordot(changes, weights, 1)).mean(axis=(0, 2)) / (variance or 1)

    @cached_property
    def _steps(self) -> float:
        """Half the mean square of the targets' changes, in the first fold."""
        targets = self.pieces[0][1]
        changes = np.diff(targets[: block_rows(targets.n_columns)], axis=0)
        return float(np.nansum(changes**2) / max(2 * np.isfinite(changes).sum(), 1))

    def _cut(self, start: int, stop: int) -> tuple[Sequences, Sequences]:
        """Return some rows of a single sequence, or some of many sequences."""
        inputs, targets = self.inputs.parts, self.targets.parts
        if self.single:
            return Sequences([inputs[0][start:stop]]), Sequences([targets[0][start:stop]])
        form = self.inputs.form
        return Sequences(inputs[start:stop], form), Sequences(targets[start:stop], form)

    def _in_one_pass(
        self, trainer: NetworkTrainer, path: RidgePath, alphas: Array
    ) -> tuple[list[Errors], RidgePath]:
        """Score each block with the weights from the folds before it, and then learn from it."""
        activation = _ACTIVATIONS[trainer.model.output_activation_]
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

        start = None
        for i, piece in enumerate(self.pieces):
            training = trainer.source(*piece, start)
            blocks = training.blocks()
            if i > 0:
                blocks = replace(blocks, read=partial(scored, blocks, *_solved(path, alphas)))
            if i + 1 < len(self.pieces):
                path = path.extended(blocks)
            else:
                deque(blocks.read(), maxlen=0)
            start = training.reach_end() if self.single else None
        return errors, path

    def _each_fit(self, trainer: NetworkTrainer) -> Iterator[list[EchoStateNetwork]]:
        """Yield the model as it stands before each fold."""
        model = trainer.model
        untrained, rest = model.readout_, model.position_
        for piece, stop in zip(self.pieces[:-1], self.edges[1:], strict=False):
            trainer.note_ranges(*piece)
            if not untrained.can_resume:
                model.readout_, model.position_, piece = untrained, rest, self._cut(0, stop)
            trainer.learn(GivenRows(*piece), whole=not untrained.can_resume)
            model._require_trained()
            yield [copy.copy(model)]

    def _each_alpha(
        self, trainer: NetworkTrainer, path: RidgePath, alphas: Array
    ) -> tuple[list[list[EchoStateNetwork]], RidgePath]:
        """Return one model per alpha before each fold, and the path of the last ones."""
        fits = []
        for piece in self.pieces[:-1]:
            trainer.note_ranges(*piece)
            training = trainer.following(*piece)
            path = path.extended(training.blocks())
            trainer.model.position_ = training.reach_end()
            readouts = each_readout(trainer.readout, path, alphas)
            variants = [copy.copy(trainer.model) for _ in alphas]
            for variant, readout in zip(variants, readouts, strict=True):
                variant.readout_ = readout
            fits.append(variants)
        return fits, path

    def _by_predicting(self, fits: list[list[EchoStateNetwork]]) -> list[Errors]:
        """Predict each fold, as a user would, with models that have learnt those before it."""
        last, tried = fits[-1], np.arange(len(fits[-1]))
        if self.single and self.pieces[-1][0].n_rows > 2 * _SCREENING_ROWS:
            head = self._cut(self.edges[-2], self.edges[-2] + _SCREENING_ROWS)
            tried = np.argsort([_squared_error(m, *head)[0] for m in last])[:_SCREENED_ALPHAS]
        errors: list[Errors] = []
        for piece, models in zip(self.pieces[1:], fits, strict=True):
            skipped = 0 if self.single else models[0]._washout
            squares, count = np.full(len(models), np.inf), 0
            for i in tried:
                squares[i], count = _squared_error(models[i], *piece, skipped)
            errors.append((squares, count))
        if self.single and last[0]._feeds_back:
            # A loop must also find its way from a start that does not suit the inputs.
            totals, count = np.sum([e for e, _ in errors], axis=0), sum(n for _, n in errors)
            lost = np.zeros(len(last))
            for i in np.argsort(totals):
                if totals[i] >= np.where(lost, totals + lost, np.inf).min():
                    break
                lost[i] = max(self._restart_error(last[i]) * count / _WORSE - totals[i], 1e-300)
            errors.append((lost, 0))
        return errors

    def _restart_error(self, model: EchoStateNetwork) -> float:
        """Return the mean squared error on stretches of the last fold, each a record of its own."""
        if not self.single:
            squares, count = _squared_error(model, *self.pieces[-1], model._washout)
            return squares / max(count, 1)
        first, stop = self.edges[-2:]
        length = min(_RESTART_ROWS, (stop - first) // 2)
        starts = np.linspace(first, stop - length, _RESTARTS + 1).astype(int)[1:]
        inputs, targets = (
            Sequences([data.parts[0][i : i + length] for i in starts], "list")
            for data in (self.inputs, self.targets)
        )
        squares, count = _squared_error(model, inputs, targets, length // 2)
        return squares / max(count, 1)


def each_readout(untrained: Any, path: RidgePath, alphas: Array) -> list[Any]:
    """Return a readout with the weights of each alpha."""
    weights, intercepts = _solved(path, alphas)
    readouts = [copy.copy(untrained) for _ in alphas]
    for i, readout in enumerate(readouts):
        readout.set_weights(weights[:, i].T, intercepts[i], intercepts[i].shape)
        readout.statistics_ = path.statistics
    return readouts


def _squared_error(
    model: EchoStateNetwork, inputs: Sequences, targets: Sequences, skipped: int = 0
) -> tuple[float, int]:
    """Return the sum over the rows that have a target, and its number of terms."""
    values = targets.rows(0, targets.n_rows)
    used: Any = ~np.isnan(values).any(axis=1)
    used[inputs.first_rows(skipped)] = False
    # A fold follows its training rows, wherever the model was told to start.
    start = "last" if inputs.form == "single" and model.initial_state == "zero" else None
    try:
        outputs = model._predict(inputs, start)
    except ContractError:
        raise
    except ValueError:  # a closed loop can diverge for one alpha and not for the next
        return np.inf, values[used].size
    return float(np.square(outputs.reshape(values.shape) - values)[used].sum()), values[used].size


def _solved(path: RidgePath, alphas: Array) -> tuple[Array, Array]:
    if not path.n_rows:
        raise ValueError("the first fold has no row with a target to learn from")
    return path.solve_each(alphas)


def _as_given(data: Sequences) -> Any:
    return data.parts[0] if data.form == "single" else data.parts
