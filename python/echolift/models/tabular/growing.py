"""RBF networks that grow where their output is wrong."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..._core import hidden_layer
from ..._core import prototypes as core
from ..._engine.blocks import expanded_blocks
from ..._utils.docstrings import PREDICTIONS, ROWS_AND_TARGETS, documented_like
from ..._utils.estimator import Saveable
from ..._utils.params import check_bool, check_choice, check_real
from ..._utils.regression import Regressor, read_targets
from ..._utils.runtime import block_rows
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block
from ...expansions.layer import expand
from ...expansions.rbf import RBFFeatures
from ...prototypes.base import PrototypeClassifier, Rule, Supervised
from ...prototypes.growth import STRUCTURES, GrowingLearner
from ...prototypes.kmeans.seeding import distinct_points
from ...prototypes.network import UnitNetwork
from ...prototypes.neural_gas import NeuralGas
from ...prototypes.presentation import SMALLEST, Scheduled, rate_schedule
from ...readouts.ridge import Ridge
from .breadth import TRIAL_ROWS, best_breadth, draw_sample

# After its error and its utility, a unit has a width and a weight for each output.
_WIDTH, _WEIGHTS = 2, 3


def _weighted_sum(centers: Array, widths: Array, coef: Array, rows: Array) -> Array:
    """Return the outputs of normalised Gaussians, whose activations sum to 1."""
    layer = hidden_layer.radial(as_block(centers), as_block(widths), "gaussian", True)
    out, level = np.empty((len(rows), len(coef))), coef.mean(axis=1)
    plain = ColumnScaler(rows.shape[1])
    layer.predict(
        rows, plain.mean, plain.scale, 0, as_block(coef - level[:, None]), level, out, None
    )
    return out


@dataclass(frozen=True)
class SolvedLayer(Saveable):
    """The units as `fit` solved them. Their weights are large and cancel, so they cannot move."""

    centers: Array
    widths: Array
    coef: Array
    bounds: Array  # of each output, as two rows; away from its rows the layer may give anything

    _shapes = {"centers": ("k", "d"), "widths": ("k",), "coef": ("n", "k"), "bounds": (2, "n")}

    def outputs(self, rows: Array) -> Array:
        return _weighted_sum(self.centers, self.widths, self.coef, rows).clip(*self.bounds)


class GrowingRBF(GrowingLearner, Supervised):
    """What the growing RBF regressor and classifier share."""

    _shapes = {"solved_widths_": ("k",), "solved_coef_": ("n", "k"), "base_.centers": ("b", "d")}

    solved_widths_: Array | None
    solved_coef_: Array | None
    base_: SolvedLayer | None  # what the units correct, once `partial_fit` follows `fit`

    def __init__(
        self,
        max_units: int = 150,
        *,
        structure: str = "cells",
        overlap: float = 0.5,
        learning_rate: Scheduled = (0.3, 0.1),
        refit: bool = True,
        insert_every: int = 200,
        winner_rate: Scheduled = (0.1, 0.005),
        neighbor_rate: Scheduled = (0.006, 0.0001),
        max_age: float | None = None,
        utility_ratio: float | None = None,
        error_decay: float | None = None,
        n_steps: int | None = None,
        standardize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def widths_(self) -> Array:
        """The sigma of each unit, in standard deviations if the columns are standardised."""
        solved = self.solved_widths_
        return (self.network_.values[:, _WIDTH] if solved is None else solved).copy()

    @property
    def coef_(self) -> Array:
        """The output weights, of shape (n_outputs, n_units)."""
        solved = self.solved_coef_
        return (self.network_.values[:, _WEIGHTS:].T if solved is None else solved).copy()

    def _first_units(self) -> int:
        return 3 if check_choice("structure", self.structure, STRUCTURES) == "cells" else 2

    def _start(self, rows: Array, targets: Array, rng: np.random.Generator) -> UnitNetwork:
        if 0 < np.ptp(targets, axis=0).max() < SMALLEST:
            raise ValueError(f"y is too small: its range is below {SMALLEST:g}; scale it up")
        self.solved_widths_ = self.solved_coef_ = self.base_ = None
        # The first step gives the winner its true width. This one must only have the rows' scale.
        first = rows[: self._first_units()]
        widths = np.full(len(first), max(np.linalg.norm(first[-1] - first[0]), SMALLEST))
        return self._simplex(first, np.column_stack([widths, targets[: len(first)]]))

    def _rule(self, n_rows: int | None) -> Rule:
        if check_bool("refit", self.refit) and n_rows is not None:
            Ridge().check_size(n_rows, self._limit(n_rows))
        usual_age = 30 * self._limit(n_rows) if self.structure == "dynamic" else 50
        max_age = usual_age if self.max_age is None else self.max_age
        growth = self._growth(n_rows, self.structure, max_age, self.utility_ratio)
        rate = rate_schedule("learning_rate", self.learning_rate, self.n_steps_)
        overlap = check_real("overlap", self.overlap, at_least=1e-3, at_most=1e3)
        return lambda units, X, y, report: core.learn_growing_rbf(
            units, X, y - self._base_outputs(X), growth, rate, overlap, report
        )

    def _base_outputs(self, rows: Array) -> Array | float:
        return 0.0 if self.base_ is None else self.base_.outputs(rows)

    def _resume(self, X: Any) -> None:
        """Set a solved layer aside as it is. From then on the units learn what it gets wrong."""
        if self.solved_coef_ is not None:
            values = self.network_.values.copy()
            low, high = values[:, _WEIGHTS:].min(axis=0), values[:, _WEIGHTS:].max(axis=0)
            bounds = np.array([low - (high - low), high + (high - low)])
            self.base_ = SolvedLayer(self.network_.centers, self.widths_, self.coef_, bounds)
            values[:, _WEIGHTS:] = 0
            self.network_ = replace(self.network_, values=values)
            self.solved_widths_ = self.solved_coef_ = None
        if self.base_ is None:
            super()._resume(X)

    def _finish(self, X: Any, y: Any, rng: np.random.Generator) -> None:
        if self.refit:
            self._solve(X, y, rng)
        super()._finish(X, y, rng)

    def _solve(self, X: Any, y: Any, rng: np.random.Generator) -> None:
        # The delta rule is slow on broad units, but a solver often does better with them.
        features, scaler = RBFFeatures(normalize=True), self._input_scaler
        features.centers_, features.widths_ = self.network_.centers, self.widths_
        sample = draw_sample(X, y, None, scaler, min(TRIAL_ROWS, block_rows(X.shape[1])), rng)
        sample = sample._replace(whole=True)  # The trials use every unit, however long X is.
        factor, alpha, _ = best_breadth(features, sample, Ridge(), rng, labels=is_classifier(self))
        widths = factor * self.widths_
        # The trial's alpha is for its distinct rows, so it serves only if they are most of X.
        if 2 * len(distinct_points(sample.rows, None).rows) <= X.shape[0]:
            alpha = None
        layer, readout = features.compile(factor), Ridge(alpha or "auto")
        readout.fit_blocks(
            expanded_blocks(X, y, None, len(widths), lambda rows: expand(layer, rows, scaler))
        )
        coef, intercept = readout.linear_weights()
        # The activations sum to 1, so each weight can carry the intercept.
        self.solved_widths_, self.solved_coef_ = widths, coef + intercept[:, None]

    def _outputs(self, rows: Array) -> Array:
        own = _weighted_sum(self.network_.centers, self.widths_, self.coef_, rows)
        return own + self._base_outputs(rows)

    def _check_outputs(self, count: int) -> None:
        self._require_values(_WEIGHTS + count)
        counts = {len(self.coef_), count if self.base_ is None else len(self.base_.coef)}
        if counts != {count} or not (self.widths_ > 0).all():
            raise ValueError(f"the units need positive widths, and weights for {count} outputs")


@documented_like(NeuralGas, extend=True)
@documented_like(GrowingLearner)
class GrowingRBFRegressor(Regressor, GrowingRBF):
    """A network of normalised Gaussians that inserts units where the output error is (Fritzke).

    Each row moves its winner and the winner's neighbours, trains the output weights by the
    normalised delta rule, and adds its squared output error to the winner. A new unit takes the
    interpolated weights of the two that it parts, so that the linear part learns on undisturbed.

    Parameters
    ----------
    structure : {"cells", "gas", "dynamic"}, default="cells"
        The graph: that of `GrowingCellStructures`, `GrowingNeuralGas` or `DynamicCellStructures`.
    overlap : float, default=0.5
        A unit's sigma, as a share of the mean length of its edges.
    learning_rate : float or (float, float), default=(0.3, 0.1)
        The share of a row's output error that the delta rule removes. A pair (first, last) changes
        geometrically over `n_steps`.
    refit : bool, default=True
        Whether to end `fit` by solving for the output weights with `Ridge`, at the widths that suit
        it. A later `partial_fit` keeps that solution, and the units learn a correction to it.
    max_age : float, default=None
        When an unused edge goes, as in the class of the same structure. None is that class's
        default.

    Attributes
    ----------
    coef_ : ndarray of shape (n_outputs, n_units)
        The output weights.
    widths_ : ndarray of shape (n_units,)
        The sigma of each unit, in standard deviations if `standardize`.
    errors_ : ndarray of shape (n_units,)
        The decayed sum of each unit's squared output errors.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> X = np.linspace(-3, 3, 100)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> el.GrowingRBFRegressor(max_units=15, random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    @documented_like(ROWS_AND_TARGETS)
    def fit(self, X: Any, y: Any) -> "GrowingRBFRegressor":
        """Place new units, learning from `n_steps` rows in shuffled passes."""
        return self._fit(X, y)

    @documented_like(ROWS_AND_TARGETS)
    def partial_fit(self, X: Any, y: Any) -> "GrowingRBFRegressor":
        """Learn from each row once, in the order given."""
        return self._partial_fit(X, y)

    def _read_targets(self, y: Any, n_rows: int, classes: Any, *, resume: bool) -> Any:
        return read_targets(self, y, n_rows, resume=resume)

    @property
    def _n_outputs(self) -> int:
        return int(np.prod(self.target_shape_))

    @documented_like(PREDICTIONS)
    def predict(self, X: Any) -> Array:
        """Return the output for each row."""
        out = self._map_rows(self._checked_rows(X), self._n_outputs, self._outputs)
        return out.reshape(len(out), *self.target_shape_)

    def _check_state(self) -> None:
        super()._check_state()
        self._check_outputs(self._n_outputs)


@documented_like(GrowingRBFRegressor)
class GrowingRBFClassifier(GrowingRBF, PrototypeClassifier):
    """A `GrowingRBFRegressor` on one-hot targets, with one output per class in `classes_`.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> el.GrowingRBFClassifier(max_units=20, random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    def _class_scores(self, rows: Array) -> Array:
        return self._outputs(rows)

    def _check_state(self) -> None:
        super()._check_state()
        self._check_outputs(len(self.classes_))
