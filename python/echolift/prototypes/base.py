"""The life of a prototype learner. A subclass supplies its first units and its compiled rule."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .._core import numerics
from .._core import prototypes as core
from .._utils.classification import OneHot, ScoreClassifier, encode_labels
from .._utils.docstrings import ROWS, ROWS_AND_LABELS, documented_like
from .._utils.estimator import Estimator, all_or_nothing
from .._utils.params import check_bool, make_rng
from .._utils.runtime import block_rows, progress_bar, require_memory, row_slices
from .._utils.scaling import ColumnScaler
from .._utils.typing import Array, Report, Seed
from .._utils.validation import as_columns, check_rows
from .kmeans.distances import NearestCenter, nearest_centers
from .network import UnitNetwork
from .presentation import SMALLEST, batch_rows, check_count, gather, require_in_range, shuffled

Learner = TypeVar("Learner", bound="PrototypeLearner")
# Trains the units on some rows and their targets, in order.
Rule: TypeAlias = Callable[[core.Units, Array, Array, Report], None]

_SAMPLE_ROWS = 10_000
# A stream's scales are taken anew at each call, until they rest on this many rows.
_SETTLED_ROWS = 100


class PrototypeLearner(Estimator, ABC):
    """Presents rows to a network: shuffled in `fit`, and once in their order in `partial_fit`."""

    _shapes = {
        "n_features_in_": "d",
        "network_.centers": ("k", "d"),
        "scaler_.mean": ("d",),
        "n_steps_": "steps",
    }

    n_steps: int | None
    random_state: Seed
    verbose: bool
    n_features_in_: int
    network_: UnitNetwork
    scaler_: ColumnScaler

    @abstractmethod
    def _most_units(self) -> int:
        """Return the number of units that the parameters ask for or allow."""

    @abstractmethod
    def _default_steps(self, n_rows: int | None) -> int:
        """Return the length of the schedules for a fit on `n_rows`, or for a stream if None."""

    @abstractmethod
    def _start(self, rows: Array, targets: Array, rng: np.random.Generator) -> UnitNetwork:
        """Return the first units, given some rows in the network's own units."""

    @abstractmethod
    def _rule(self, n_rows: int | None) -> Rule:
        """Check the parameters, and return the update for a fit on `n_rows`, or for a stream."""

    def _finish(self, X: Any, y: Any, rng: np.random.Generator) -> None:
        """End a fit with whatever needs all the rows."""

    @property
    def _input_scaler(self) -> ColumnScaler:
        """What takes rows to the units that the network works in."""
        return ColumnScaler(self.n_features_in_)

    @property
    def cluster_centers_(self) -> Array:
        """The units' centres, in the units of `X`."""
        return self._input_scaler.invert(self.network_.centers)

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows presented so far, counting repeats."""
        return self.network_.step

    def _scaled(self, rows: Array) -> Array:
        with np.errstate(over="ignore"):
            return require_in_range(self._input_scaler.apply(rows), "X")

    def _read(self, X: Any, y: Any, which: slice | Array) -> tuple[Array, Array]:
        def take(values: Any) -> Array:
            direct = isinstance(which, slice) or isinstance(values, OneHot)
            return as_columns(values[which] if direct else gather(values, np.asarray(which)))

        rows = self._scaled(take(X))
        return rows, np.empty((len(rows), 0)) if y is None else require_in_range(take(y), "y")

    def _batch(self, X: Any, y: Any) -> int:
        return batch_rows(X, 0 if y is None else int(np.prod(y.shape[1:])))

    def _require_room(self, n_units: int, n_values: int = 0) -> None:
        size = 40 * (n_units + 32) * (self.n_features_in_ + n_values + 16)
        require_memory(size, f"a network of {n_units:,} units", "ask for fewer")

    def _begin(self, X: Any, y: Any, rng: np.random.Generator, *, stream: bool) -> None:
        n = X.shape[0]
        if self.n_steps is not None:
            self.n_steps_ = check_count("n_steps", self.n_steps)
        else:
            self.n_steps_ = self._default_steps(None if stream else n)
        count = min(n, max(self._most_units(), min(_SAMPLE_ROWS, block_rows(X.shape[1]))))
        which = slice(count) if stream else next(shuffled(n, count, count, rng))
        self._measure(X, None if stream else which)
        self.network_ = self._start(*self._read(X, y, which), rng)

    def _measure(self, X: Any, sample: slice | Array | None) -> None:
        """Set `scaler_`. Rows that are used as given need only a rough one."""
        rows = X[:_SAMPLE_ROWS] if sample is None else gather(X, np.asarray(sample))
        self.scaler_ = ColumnScaler(X.shape[1]).updated(rows)
        self._require_resolvable()

    @property
    def _spread(self) -> float:
        """The RMS distance of the first rows from their mean, in the network's units."""
        return float(np.hypot.reduce(self.scaler_.deviation / self._input_scaler.scale))

    def _require_resolvable(self) -> None:
        if 0 < self._spread < SMALLEST:
            raise ValueError(f"X is too small: its spread is below {SMALLEST:g}; scale it up")

    def _present(
        self, X: Any, y: Any, batches: Iterable[slice | Array], total: int, rule: Rule
    ) -> None:
        units = self.network_.units()
        with progress_bar(self.verbose, total, type(self).__name__) as progress:
            for which in batches:
                rows, targets = self._read(X, y, which)
                with progress.part(len(rows)) as report:
                    rule(units, rows, targets, report)
        self.network_ = UnitNetwork(*units.state())

    def _train(self, X: Any, y: Any, rng: np.random.Generator) -> None:
        batches = shuffled(X.shape[0], self.n_steps_, self._batch(X, y), rng)
        self._present(X, y, batches, self.n_steps_, self._rule(X.shape[0]))

    def _read_targets(self, y: Any, n_rows: int, classes: Any, *, resume: bool) -> Any:
        """Check `y`, and return the targets that the rule takes, if it takes any."""

    @all_or_nothing
    def _fit(self: Learner, X: Any, y: Any) -> Learner:
        X = check_rows(self, X, reset=True)
        y = self._read_targets(y, X.shape[0], None, resume=False)
        rng = make_rng(self.random_state)
        self._begin(X, y, rng, stream=False)
        self._train(X, y, rng)
        self._finish(X, y, rng)
        return self

    def _resume(self, X: Any) -> None:
        """Prepare to learn more rows."""
        if self.scaler_.count < _SETTLED_ROWS and self.network_.step < _SETTLED_ROWS:
            centers = self.cluster_centers_
            self.scaler_ = self.scaler_.updated(X)
            self._require_resolvable()
            self.network_ = dataclasses.replace(self.network_, centers=self._scaled(centers))

    @all_or_nothing
    def _partial_fit(self: Learner, X: Any, y: Any, classes: Any = None) -> Learner:
        resume = self.__sklearn_is_fitted__()
        X = check_rows(self, X, reset=not resume)
        y = self._read_targets(y, X.shape[0], classes, resume=resume)
        if resume:
            self._resume(X)
        else:
            self._begin(X, y, make_rng(self.random_state), stream=True)
        n = X.shape[0]
        self._present(X, y, row_slices(n, self._batch(X, y)), n, self._rule(None))
        return self

    def _map_rows(self, X: Any, width: int, function: Callable[[Array], Array]) -> Array:
        """Return `function` of the scaled rows, which gives `width` numbers for each."""
        n = X.shape[0]
        require_memory(8 * n * width, f"a {n:,} x {width:,} result", "pass fewer rows at a time")
        out = np.empty((n, width))
        for rows in row_slices(n, batch_rows(X, width)):
            out[rows] = function(self._scaled(X[rows]))
        return out

    def _require_values(self, count: int) -> None:
        if (found := self.network_.values.shape[1]) != count:
            raise ValueError(f"network_ has {found} values for each unit, but needs {count}")


class GraphLearner(PrototypeLearner):
    """A learner whose units are joined in a graph."""

    @property
    def edges_(self) -> Array:
        """The pairs of units that are joined, each with its lower index first."""
        return self.network_.edges[:, :2].copy()

    @property
    def components_(self) -> Array:
        """The number of each unit's connected component in the graph."""
        k, (a, b, _) = len(self.network_.centers), self.network_.edges.T
        return connected_components(coo_array((np.ones(len(a)), (a, b)), shape=(k, k)), False)[1]


class Quantizer(NearestCenter, GraphLearner):
    """The methods of an unsupervised learner, which takes rows in their own units."""

    @documented_like(ROWS)
    def fit(self: Learner, X: Any, y: Any = None) -> Learner:
        """Place new units, learning from `n_steps` rows in shuffled passes."""
        return self._fit(X, y)

    @documented_like(ROWS)
    def partial_fit(self: Learner, X: Any, y: Any = None) -> Learner:
        """Learn from each row once, in the order given."""
        return self._partial_fit(X, y)

    @property
    def widths_(self) -> Array:
        """The mean length of each unit's edges. Where that is 0, the median of the others."""
        widths = numerics.mean_edge_lengths(self.network_.centers, self.network_.edges)
        good = widths > 0
        return np.where(good, widths, np.median(widths[good]) if good.any() else self._spread or 1)

    @documented_like(NearestCenter.predict)
    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the index of the nearest unit to each row.

        Parameters
        ----------
        y : None, default=None
            Ignored.
        """
        return self.fit(X).predict(X)

    def _mean(self, X: Any, function: Callable[[Array], Array]) -> float:
        rows = self._checked_rows(X)
        parts = row_slices(rows.shape[0], batch_rows(rows))
        total = sum(function(self._scaled(rows[part])).sum() for part in parts)
        return float(total / rows.shape[0])

    @documented_like(ROWS)
    def quantization_error(self, X: Any) -> float:
        """Return the mean distance from a row to its nearest unit.

        Returns
        -------
        error : float
            In the units of `X`.
        """
        return self._mean(X, lambda rows: np.sqrt(nearest_centers(rows, self.network_.centers)[1]))

    @documented_like(ROWS)
    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the quantisation error.

        Returns
        -------
        score : float
            At most 0; higher is better.
        """
        return -self.quantization_error(X)

    def _neighbours(self) -> Array:
        return self.edges_

    @documented_like(ROWS)
    def topographic_error(self, X: Any) -> float:
        """Return the share of rows whose two nearest units are not neighbours.

        Returns
        -------
        error : float
            From 0 to 1; lower is better.
        """
        self._require_fitted()
        units, pairs = self.network_.units(), self._neighbours()
        return self._mean(X, lambda rows: numerics.topographic_errors(units, pairs, rows, None))


class Supervised(PrototypeLearner):
    """A learner with targets, which by default works on standardised columns."""

    standardize: bool

    @property
    def _input_scaler(self) -> ColumnScaler:
        return self.scaler_ if self.standardized_ else super()._input_scaler

    def _measure(self, X: Any, sample: slice | Array | None) -> None:
        self.standardized_ = check_bool("standardize", self.standardize)
        self.scaler_ = ColumnScaler(X.shape[1]).updated(X)
        self._require_resolvable()

    def _check_state(self) -> None:
        check_bool("standardized_", getattr(self, "standardized_", None))


class PrototypeClassifier(ScoreClassifier, Supervised):
    """The methods of a classifier. A subclass supplies `_class_scores`."""

    _shapes = {"classes_": ("classes",)}
    # What turns scores into logits until `fit` has found a better factor.
    _first_sharpness = 8.0

    @abstractmethod
    def _class_scores(self, rows: Array) -> Array:
        """Return one score per class for each scaled row."""

    def _read_targets(self, y: Any, n_rows: int, classes: Any, *, resume: bool) -> Any:
        if not resume:
            self.sharpness_ = self._first_sharpness
        codes = encode_labels(self, y, n_rows, classes=classes, resume=resume)
        return OneHot(codes, len(self.classes_))

    def _scores(self, X: Any) -> Array:
        return self._map_rows(self._checked_rows(X), len(self.classes_), self._class_scores)

    def _finish(self, X: Any, y: Any, rng: np.random.Generator) -> None:
        codes = y.codes if isinstance(y, OneHot) else y
        count = min(len(codes), _SAMPLE_ROWS, block_rows(X.shape[1] + len(self.classes_)))
        picks = next(shuffled(len(codes), count, count, make_rng(0)))
        scores = self._class_scores(self._scaled(gather(X, picks)))
        self.sharpness_ = numerics.fit_sharpness(scores, codes[picks])

    @documented_like(ROWS_AND_LABELS)
    def fit(self, X: Any, y: Any) -> "PrototypeClassifier":
        """Place new units, learning from `n_steps` rows in shuffled passes."""
        return self._fit(X, y)

    @documented_like(ROWS_AND_LABELS)
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> "PrototypeClassifier":
        """Learn from each row once, in the order given."""
        return self._partial_fit(X, y, classes)
