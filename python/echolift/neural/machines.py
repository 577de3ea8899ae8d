"""Classifiers made of one layer of units under a fixed output."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core import neural
from .._utils.classification import Classifier, ScoreClassifier, encode_labels
from .._utils.docstrings import ROWS_AND_LABELS, USUAL, documented_like
from .._utils.estimator import Estimator, all_or_nothing
from .._utils.params import check_bool, check_choice, check_int, check_real
from .._utils.regression import require_finite_outputs
from .._utils.runtime import block_rows, progress_bar, require_memory, row_slices, warn
from .._utils.scaling import ColumnScaler
from .._utils.seeds import first_seed
from .._utils.typing import Array, Seed
from .._utils.validation import check_rows

# Answering zero costs a soft committee 0.5, and the noise of online steps adds a little.
_POOR_LOSS = 0.6


class Machine(Classifier, Estimator, ABC):
    """One machine for two classes, otherwise one for each class against the rest."""

    _shapes = {"scaler_.mean": ("d",), "n_features_in_": "d", "classes_": ("classes",)}

    classes_: Array
    coef_: Array
    intercept_: Array
    scaler_: ColumnScaler
    loss_curve_: list[float]
    n_iter_: int

    @abstractmethod
    def _design(self) -> tuple[str, tuple[int, ...]]:
        """Return the vote, and the shape of one machine's units: () or (n_hidden,)."""

    @documented_like(ROWS_AND_LABELS)
    def fit(self, X: Any, y: Any) -> Any:
        """Train until no row is wrong or `max_iter` epochs pass, and keep the best epoch."""
        if not self._train(X, y, None, one_epoch=False):
            warn(
                f"{type(self).__name__} has not converged in max_iter={self.max_iter} epochs, and "
                "may be unable to separate the classes; it keeps the weights of its best epoch",
                ConvergenceWarning,
            )
        elif self.vote_ == "soft" and min(self.loss_curve_) > _POOR_LOSS:
            # Saturated units have no gradient, so their loss stalls as if it had converged.
            warn(
                f"{type(self).__name__} has not converged: its loss stalled above that of a "
                f"constant answer; try another rate than learning_rate={self.learning_rate!r}",
                ConvergenceWarning,
            )
        return self

    @documented_like(ROWS_AND_LABELS)
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Any:
        """Train for one epoch."""
        self._train(X, y, classes, one_epoch=True)
        return self

    def _train(self, X: Any, y: Any, classes: Any, *, one_epoch: bool) -> bool:
        converged, diverged = self._run_epochs(X, y, classes, one_epoch=one_epoch)
        if diverged:
            raise ValueError(
                f"{type(self).__name__} diverged at learning_rate={self.learning_rate!r}; lower it "
                "or scale X. The model keeps its last finite weights"
            )
        return converged

    def _start(self, n_features: int) -> None:
        self.vote_, units = self._design()
        shape = (len(self.classes_) if len(self.classes_) > 2 else 1, *units, n_features)
        require_memory(32 * math.prod(shape), f"{math.prod(shape):,} weights", "lower n_hidden")
        self.seed_ = first_seed(self.random_state)
        # Hidden units that began equal would stay so.
        spread = 1 / math.sqrt(n_features) if units else 0
        self.coef_ = np.random.default_rng(self.seed_).normal(0, spread, shape)
        self.intercept_ = np.zeros(shape[:-1])
        self.scaler_ = ColumnScaler(n_features)
        self.loss_curve_, self.n_iter_ = [], 0

    @all_or_nothing
    def _run_epochs(self, X: Any, y: Any, classes: Any, *, one_epoch: bool) -> tuple[bool, bool]:
        rate = check_real("learning_rate", self.learning_rate, above=0)
        epochs = min(check_int("max_iter", self.max_iter, at_least=1), 1 if one_epoch else 2**40)
        tol = check_real("tol", getattr(self, "tol", 0), at_least=0)
        intercept = check_bool("fit_intercept", self.fit_intercept)
        shuffle = check_bool("shuffle", self.shuffle)
        resume = one_epoch and self.__sklearn_is_fitted__()
        rows = check_rows(self, X, reset=not resume)
        n_rows, n_features = rows.shape
        codes = encode_labels(self, y, n_rows, classes=classes, resume=resume)
        if not resume:
            self._start(n_features)
        require_memory(8 * n_rows * n_features, "a scaled copy of X", "use partial_fit on chunks")
        if check_bool("standardize", self.standardize):
            self.scaler_ = self.scaler_.updated(rows)
            if not intercept:  # Centring would move the boundaries off the origin.
                self.scaler_ = self.scaler_.uncentred()
        inputs, weights = self.scaler_.apply(rows, clip=self.standardize), self._weights()

        options = rate / n_features, intercept, shuffle, self.seed_, self.n_iter_, epochs
        results = []
        total = len(weights) * epochs * n_rows
        with progress_bar(self.verbose, total, type(self).__name__) as progress:
            for label, machine in enumerate(weights, start=len(weights) == 1):
                signs = np.where(codes == label, 1.0, -1.0)
                with progress.part(epochs * n_rows) as report:
                    results.append(
                        neural.train_machine(
                            self.vote_, machine, inputs, signs, *options, not one_epoch, tol, report
                        )
                    )
        converged, diverged, curves = zip(*results, strict=True)
        self.coef_ = weights[..., :-1].reshape(self.coef_.shape)
        self.intercept_ = weights[..., -1].reshape(self.intercept_.shape)
        if not any(diverged):
            longest = max(map(len, curves))
            padded = [curve + curve[-1:] * (longest - len(curve)) for curve in curves]
            self.n_iter_ += longest
            self.loss_curve_ += np.mean(padded, axis=0).tolist()
        return all(converged), any(diverged)

    def _weights(self) -> Array:
        """Return (machines, units, features + 1), with the biases last."""
        joined = np.concatenate([self.coef_, self.intercept_[..., None]], axis=-1, dtype=np.float64)
        return np.ascontiguousarray(joined.reshape(len(joined), -1, joined.shape[-1]))

    @documented_like(ScoreClassifier.decision_function)
    def decision_function(self, X: Any) -> Array:
        """Return a score for each class or, with two, one that is negative for the first."""
        rows, weights = self._checked_rows(X), self._weights()
        scores = np.empty((len(weights), rows.shape[0]))
        for part in row_slices(rows.shape[0], block_rows(rows.shape[1])):
            with np.errstate(over="ignore"):
                inputs = self.scaler_.apply(rows[part])
            for machine, out in zip(weights, scores, strict=True):
                neural.machine_scores(self.vote_, machine, inputs, out[part], None)
        require_finite_outputs(scores.T)
        return scores[0] if len(scores) == 1 else scores.T

    @documented_like(ScoreClassifier.predict)
    def predict(self, X: Any) -> Array:
        """Return the class with the highest score. A single score of zero counts as positive."""
        scores = self.decision_function(X)
        if scores.ndim == 2:
            return self.classes_[scores.argmax(axis=1)]
        return self.classes_[np.where(scores >= 0, -1, 0)]

    def _check_state(self) -> None:
        check_choice("vote_", self.vote_, ("majority", "parity", "soft"))
        machines = len(self.classes_) if len(self.classes_) > 2 else 1
        shape = (*self.intercept_.shape, self.n_features_in_)
        if self.coef_.shape != shape or shape[0] != machines:
            raise ValueError(f"coef_ has shape {self.coef_.shape}, which does not fit the rest")


@documented_like(USUAL)
class Perceptron(Machine):
    """McCulloch-Pitts units, sign(w . x + b), trained by Rosenblatt's rule.

    Each mistake adds `learning_rate / n_features` times the target times the row to the weights.

    Parameters
    ----------
    learning_rate : float, default=1.0
        The size of a step, before it is divided by the number of features.
    max_iter : int, default=1000
        The most epochs.
    fit_intercept : bool, default=True
        Whether each unit has a bias. Without one, columns are scaled but not centred.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.

    Attributes
    ----------
    coef_ : ndarray of shape (n_machines, n_features)
        The weights, on standardised rows if `standardize`. Two classes need one machine, and more
        need one per class.
    intercept_ : ndarray of shape (n_machines,)
        The biases.
    loss_curve_ : list of float
        The training loss of each epoch.
    n_iter_ : int
        The number of epochs so far.

    Examples
    --------
    >>> import echolift as el
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> el.Perceptron(random_state=0).fit(X, [0, 0, 0, 1]).predict(X)
    array([0, 0, 0, 1])
    """

    def __init__(
        self,
        *,
        learning_rate: float = 1.0,
        max_iter: int = 1000,
        fit_intercept: bool = True,
        shuffle: bool = True,
        standardize: bool = True,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self._keep_parameters(locals())

    def _design(self) -> tuple[str, tuple[int, ...]]:
        return "majority", ()


@documented_like(Perceptron, extend=True)
class CommitteeMachine(Machine):
    """The majority of an odd number of threshold units or, if `soft`, a sum of erf units.

    After a mistake, a hard committee moves only the dissenting units that are nearest to changing
    their vote. A soft one, sum_k erf(w_k . x / sqrt 2), descends the quadratic cost to targets of
    +1 and -1, and stops once ten epochs have gained less than `tol`.

    Parameters
    ----------
    n_hidden : int, default=3
        The number of hidden units, which must be odd unless `soft`.
    soft : bool, default=False
        Whether the units are erf functions, not thresholds.
    learning_rate : float, default=0.1
        The size of a step, before it is divided by the number of features.
    tol : float, default=1e-4
        The least fall in a soft committee's loss that counts as progress.

    Attributes
    ----------
    coef_ : ndarray of shape (n_machines, n_hidden, n_features)
        The weights, on standardised rows if `standardize`. Two classes need one machine, and more
        need one per class.
    intercept_ : ndarray of shape (n_machines, n_hidden)
        The biases.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> el.CommitteeMachine(n_hidden=3, random_state=0).fit(X, y).score(X, y)
    1.0
    """

    def __init__(
        self,
        n_hidden: int = 3,
        *,
        soft: bool = False,
        learning_rate: float = 0.1,
        max_iter: int = 1000,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        shuffle: bool = True,
        standardize: bool = True,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self._keep_parameters(locals())

    def _design(self) -> tuple[str, tuple[int, ...]]:
        n_hidden = check_int("n_hidden", self.n_hidden, at_least=1)
        if check_bool("soft", self.soft):
            return "soft", (n_hidden,)
        if n_hidden % 2 == 0:
            raise ValueError(f"a hard committee needs an odd number of votes; got {n_hidden=}")
        return "majority", (n_hidden,)


@documented_like(CommitteeMachine)
class ParityMachine(Machine):
    """The product of the signs of threshold units.

    After a mistake, the unit that is nearest to changing its sign moves that way.

    Parameters
    ----------
    n_hidden : int, default=2
        The number of hidden units.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.xor()
    >>> el.ParityMachine(random_state=0).fit(X, y).predict(X)
    array([0, 1, 1, 0])
    """

    def __init__(
        self,
        n_hidden: int = 2,
        *,
        learning_rate: float = 0.1,
        max_iter: int = 1000,
        fit_intercept: bool = True,
        shuffle: bool = True,
        standardize: bool = True,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self._keep_parameters(locals())

    def _design(self) -> tuple[str, tuple[int, ...]]:
        return "parity", (check_int("n_hidden", self.n_hidden, at_least=1),)
