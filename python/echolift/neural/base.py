"""What the layered networks share: training, prediction and the checks of a loaded model."""

import math
import numbers
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import log_expit
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from .._core.numerics import Objective
from .._utils.classification import ScoreClassifier, encode_labels
from .._utils.columns import pairs_rows
from .._utils.docstrings import ROWS_AND_EITHER, ROWS_AND_LABELS, documented_like
from .._utils.estimator import Estimator, all_or_nothing
from .._utils.params import check_bool, check_choice, check_int, check_real
from .._utils.regression import require_finite_outputs
from .._utils.runtime import block_rows, progress_bar, require_memory, row_slices, warn
from .._utils.scaling import ColumnScaler
from .._utils.seeds import first_seed
from .._utils.typing import Array
from .._utils.validation import as_block, check_rows, check_weights
from . import solvers, stack
from .stack import Layers, TrainingRows

ACTIVATIONS = ("relu", "tanh", "logistic", "erf", "identity")
# Multiples of the untrained network's loss that count as divergence: at any time, and at the end.
_BLOW_UP, _WORSE = 1e4, 10


def check_sizes(name: str, sizes: Any) -> list[int]:
    """Return one positive integer, or a sequence of them, as a list."""
    listed = list(sizes) if np.iterable(sizes) else [sizes]
    if not all(isinstance(n, numbers.Integral) and 0 < int(n) < 2**31 for n in listed):
        raise ValueError(f"{name} must hold integers from 1 to 2**31 - 1; got {name}={sizes!r}")
    return [int(n) for n in listed]


def _descends(model: Any) -> bool:
    if model.solver not in solvers.DESCENT_SOLVERS:
        raise AttributeError(f"partial_fit needs solver='adam' or 'sgd'; got {model.solver!r}")
    return True


only_for_descent: Any = available_if(_descends)


class LayeredNetwork(Estimator, ABC):
    """A stack of layers. A subclass says how targets are coded, and may put layers in front."""

    _shapes = {"scaler_.mean": ("channels",), "n_features_in_": "features", "seed_": "seed"}
    _losses: tuple[str, ...]

    coefs_: list[Array]
    intercepts_: list[Array]
    layers_: Layers
    scaler_: ColumnScaler
    memory_: solvers.DescentMemory | None
    loss_curve_: list[float]
    validation_loss_curve_: list[float]

    @abstractmethod
    def _targets(self, y: Any, n_rows: int, *, resume: bool, classes: Any = None) -> Array:
        """Check `y` and return it as float64 columns, in its own units."""

    @abstractmethod
    def _output_layers(self, targets: Array) -> Layers:
        """Return the last dense layer, and what follows it."""

    def _learn_target_scale(self, targets: Array, weights: Array | None, *, resume: bool) -> None:
        """Update what `_scaled` does."""

    def _scaled(self, targets: Array) -> Array:
        return targets

    def _strata(self, targets: Array) -> Array:
        """Return values that validation rows should cover evenly."""
        return np.zeros(len(targets))

    def _rows(self, X: Any, *, reset: bool) -> tuple[Array, tuple[int, ...]]:
        """Check `X`. Return it as rows, with the height, width and channels of each."""
        rows = check_rows(self, X, reset=reset)
        return rows, (1, 1, rows.shape[1])

    def _front_layers(self, extent: tuple[int, ...]) -> Layers:
        return []

    def _activation(self, name: str = "activation") -> tuple[Any, ...]:
        kind = check_choice(name, getattr(self, name), ACTIVATIONS)
        return "activation", kind, check_real("gain", self.gain, above=0)

    def _layers(self, extent: tuple[int, ...], targets: Array) -> Layers:
        activation = self._activation()
        rate = check_real("dropout", self.dropout, at_least=0, below=1)
        dropout: Layers = [("dropout", rate)] if rate else []
        front = self._front_layers(extent)
        layers = [("input", *extent), *front, *(dropout if front else [])]
        for units in check_sizes("hidden_layer_sizes", self.hidden_layer_sizes):
            layers += [("dense", units), activation, *dropout]
        return layers + self._output_layers(targets)

    def _inputs(self, rows: Any, clip: bool = False) -> Array:
        with np.errstate(over="ignore"):
            channels = as_block(rows).reshape(-1, len(self.scaler_.mean))
            return self.scaler_.apply(channels, clip=clip).reshape(rows.shape)

    def _objective(
        self, rows: Array, targets: Array, weights: Array | None, *, clip: bool = False
    ) -> Objective:
        require_memory(8 * math.prod(rows.shape), "a scaled copy of X", "use partial_fit on chunks")
        alpha = check_real("alpha", self.alpha, at_least=0)
        inputs, targets = self._inputs(rows, clip), as_block(self._scaled(targets))
        if weights is None:
            weights = np.ones(len(inputs))
        else:
            inputs, targets, weights = (part[weights > 0] for part in (inputs, targets, weights))
            # A weight of 2 must count as two rows against the decay as well.
            mean = float((weights / len(weights)).sum())
            alpha, weights = alpha / mean, weights / mean
        examples = TrainingRows(inputs, targets, weights)
        return Objective(stack.build(self.layers_), examples, self.cost_ == "log_loss", alpha)

    def _hold_out(self, objective: Objective) -> tuple[Objective, Objective]:
        fraction = check_real("validation_fraction", self.validation_fraction, above=0, below=1)
        examples = objective.examples
        n = len(examples.inputs)
        if (n_held := math.ceil(fraction * n)) >= n:
            raise ValueError(f"validation_fraction={fraction} leaves none of {n} rows to train on")
        order = np.random.default_rng([self.seed_, 1]).permutation(n)
        order = order[np.argsort(self._strata(examples.targets)[order], kind="stable")]
        held = np.zeros(n, dtype=bool)
        held[order[(2 * np.arange(n_held) + 1) * n // (2 * n_held)]] = True
        kept, left_out = (
            TrainingRows(*(part[rows] for part in examples)) for rows in (~held, held)
        )
        return objective.replace(examples=kept), objective.replace(examples=left_out, alpha=0.0)

    def _prepare(self, X: Any, y: Any, sample_weight: Any, classes: Any, resume: bool) -> Objective:
        """Set the architecture and the scaling, and return what is to be minimised."""
        rows, extent = self._rows(X, reset=not resume)
        self.cost_ = check_choice("loss", self.loss, self._losses)
        targets = self._targets(y, rows.shape[0], resume=resume, classes=classes)
        weights = check_weights(sample_weight, rows.shape[0])
        self.layers_ = self._layers(extent, targets)
        network = stack.build(self.layers_)
        stack.require_room(network, copies=12 if self.solver in solvers.DESCENT_SOLVERS else 40)
        if resume and network.shapes() != [coef.shape for coef in self.coefs_]:
            raise ValueError("the layer sizes differ from the fitted ones; start again with fit")
        if not resume:
            self.scaler_ = ColumnScaler(extent[2])
        if check_bool("standardize", self.standardize):
            pixels = extent[0] * extent[1]
            self.scaler_ = self.scaler_.updated(
                rows if pixels == 1 else np.reshape(rows, (-1, extent[2])),
                None if weights is None else np.repeat(weights, pixels),
            )
            if not is_classifier(self):
                weights = self.scaler_.without_glitches(rows, weights)
        self._learn_target_scale(targets, weights, resume=resume)
        return self._objective(rows, targets, weights, clip=self.standardize)

    def _start(self, objective: Objective) -> Array:
        """Forget earlier training, and return the first weights."""
        weights = stack.initial_weights(objective.network, np.random.default_rng(self.seed_))
        self.initial_loss_ = objective.replace(alpha=0.0).value(weights)
        if not math.isfinite(self.initial_loss_):
            raise ValueError("X or y holds values so large that the loss overflows; scale them")
        self.memory_, self.loss_curve_, self.validation_loss_curve_ = None, [], []
        return weights

    @all_or_nothing
    def _optimise(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, *, resume: bool, one_epoch: bool
    ) -> solvers.Outcome:
        objective = self._prepare(X, y, sample_weight, classes, resume)
        if not resume:
            self.seed_ = first_seed(self.random_state)
        validation = None
        check_real("validation_fraction", self.validation_fraction, at_least=0, below=1)
        if check_bool("early_stopping", self.early_stopping):
            if one_epoch:
                raise ValueError("partial_fit does not support early_stopping=True")
            objective, validation = self._hold_out(objective)
        n_rows = len(objective.examples.inputs)
        settings = solvers.check_settings(self, n_rows)
        if one_epoch:
            settings["max_epochs"] = 1
        weights = self._weights() if resume else self._start(objective)

        # New targets may be far larger than those that the initial loss was measured on.
        untrained = max(self.initial_loss_, self._blind_loss(objective.examples), 1.0)
        with np.errstate(over="ignore"):
            decay = objective.alpha * float(weights @ weights) / min(settings["batch_size"], n_rows)
        settings |= {"seed": self.seed_, "ceiling": _BLOW_UP * (untrained + decay)}
        total = n_rows * settings["max_epochs"]
        with progress_bar(self.verbose, total, type(self).__name__) as progress:
            if self.solver in solvers.DESCENT_SOLVERS:
                with progress.part(total) as report:
                    outcome = solvers.descend(
                        objective, validation, weights, self.memory_, settings, report
                    )
                outcome.diverged |= not one_epoch and outcome.final_loss > _WORSE * untrained
            else:
                outcome = solvers.search_lines(
                    objective, validation, weights, self.solver, settings, progress
                )

        self.coefs_, self.intercepts_ = stack.split_weights(objective.network, outcome.weights)
        self.memory_ = outcome.memory
        # In place, now that nothing can fail: a copy would make a long stream's cost quadratic.
        self.loss_curve_ += outcome.losses
        self.validation_loss_curve_ += outcome.validation_losses
        self.loss_ = self.loss_curve_[-1] if self.loss_curve_ else self.initial_loss_
        self.n_iter_ = len(self.loss_curve_)
        return outcome

    def _blind_loss(self, examples: TrainingRows) -> float:
        """Return the loss of answering zero, where that depends on the targets."""
        return 0.0

    def _train(self, X: Any, y: Any, sample_weight: Any, classes: Any, *, one_epoch: bool) -> None:
        resume = check_bool("warm_start", self.warm_start) or one_epoch
        resume = resume and self.__sklearn_is_fitted__()
        outcome = self._optimise(X, y, sample_weight, classes, resume=resume, one_epoch=one_epoch)
        name, rate = type(self).__name__, f"learning_rate_init={self.learning_rate_init!r}"
        # Raised out here, so that the weights stay.
        if outcome.diverged:
            raise ValueError(
                f"{name} diverged at the learning rate {rate}; lower it. "
                "The model keeps its last finite weights"
            )
        if one_epoch:
            return
        if not outcome.converged:
            why = outcome.remark or f"it reached max_iter={self.max_iter}; raise that or tol"
        elif not resume and outcome.final_loss > self.initial_loss_:
            why = f"its loss ended higher than it began; lower {rate}"
        else:
            return
        warn(f"{name} has not converged: {why}", ConvergenceWarning)

    @documented_like(ROWS_AND_EITHER)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Train from new random weights or, with `warm_start`, from the present ones."""
        self._train(X, y, sample_weight, None, one_epoch=False)
        return self

    def _weights(self) -> Array:
        """Return the one vector that a network takes."""
        pairs = zip(self.coefs_, self.intercepts_, strict=True)
        return np.concatenate([np.ravel(part) for pair in pairs for part in pair], dtype=np.float64)

    def _outputs(self, X: Any, layers: Layers) -> Array:
        rows, _ = self._rows(X, reset=False)
        network, weights = stack.build(layers), self._weights()
        outputs = np.empty((rows.shape[0], len(self.intercepts_[-1])))
        for part in row_slices(len(outputs), block_rows(rows.shape[1])):
            network.predict(weights, self._inputs(rows[part]), outputs[part], None)
        return outputs

    @documented_like(fit)
    def max_learning_rate(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return 2 / lambda_max, for the Hessian of the loss on these rows at the present weights.

        Plain batch descent near these weights is smooth below half of this rate, oscillates
        between the half and the whole, and diverges above it.

        Returns
        -------
        rate : float
            Infinite if the loss has no positive curvature.
        """
        self._require_fitted()
        rows, _ = self._rows(X, reset=False)
        targets = self._targets(y, rows.shape[0], resume=True)
        objective = self._objective(rows, targets, check_weights(sample_weight, rows.shape[0]))
        curvature = solvers.largest_curvature(objective, self._weights())
        return 2 / curvature if curvature > 0 else math.inf

    def _check_state(self) -> None:
        check_choice("cost_", self.cost_, self._losses)
        check_int("seed_", self.seed_)
        shapes, (_, height, width, channels) = stack.build(self.layers_).shapes(), self.layers_[0]
        if [coef.shape for coef in self.coefs_] != shapes:
            raise ValueError(f"coefs_ do not have the shapes of the layers, {shapes}")
        if [bias.shape for bias in self.intercepts_] != [shape[1:] for shape in shapes]:
            raise ValueError(f"intercepts_ do not fit the shapes of the layers, {shapes}")
        if (height * width * channels, channels) != (self.n_features_in_, len(self.scaler_.mean)):
            raise ValueError("n_features_in_ or scaler_ does not fit the input layer")
        if self.memory_ and self.memory_.moments.shape[1] != len(self._weights()):
            raise ValueError("memory_ does not fit the weights")


class LayeredClassifier(ScoreClassifier, LayeredNetwork):
    """One output for two classes, otherwise one per class: logits, or tanh units that learn +-1."""

    _losses = ("log_loss", "squared_error", "sign_weighted")

    @only_for_descent  # type: ignore[untyped-decorator]
    @pairs_rows
    @documented_like(ROWS_AND_LABELS)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Any:
        """Train for one epoch. This needs the solver "adam" or "sgd"."""
        self._train(X, y, sample_weight, classes, one_epoch=True)
        return self

    def _n_outputs(self) -> int:
        return len(self.classes_) if len(self.classes_) > 2 else 1

    def _targets(self, y: Any, n_rows: int, *, resume: bool, classes: Any = None) -> Array:
        codes = encode_labels(self, y, n_rows, classes=classes, resume=resume)[:, None]
        signs = self._n_outputs() == 1 and self.cost_ != "log_loss"
        return 2.0 * codes - 1 if signs else codes.astype(np.float64)

    def _strata(self, targets: Array) -> Array:
        return targets[:, 0]

    def _blind_loss(self, examples: TrainingRows) -> float:
        return 0.0 if self.cost_ == "log_loss" else self._n_outputs() / 2

    def _output_layers(self, targets: Array) -> Layers:
        squash: Layers = [] if self.cost_ == "log_loss" else [("activation", "tanh", 1.0)]
        return [("dense", self._n_outputs()), *squash]

    def _scores(self, X: Any) -> Array:
        self._require_fitted()
        logits = self.cost_ == "log_loss"
        scores = self._outputs(X, self.layers_ if logits else self.layers_[:-1])
        require_finite_outputs(scores)
        # A tanh unit estimates 2 p - 1, which makes twice its field the logit of p.
        if scores.shape[1] > 1:
            return scores if logits else log_expit(2 * scores)
        both = np.hstack([np.zeros_like(scores), scores if logits else 2 * scores])
        return both[:, : len(self.classes_)]

    def _check_state(self) -> None:
        super()._check_state()
        if self.classes_.ndim != 1 or self._n_outputs() != len(self.intercepts_[-1]):
            raise ValueError("classes_ does not fit the output layer")
