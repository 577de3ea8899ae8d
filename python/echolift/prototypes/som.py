"""Kohonen's self-organising map, alone and as a classifier."""

import dataclasses
import math
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._core import numerics
from .._core import prototypes as core
from .._utils.docstrings import documented_like
from .._utils.params import check_choice, draw_seed
from .._utils.runtime import progress_bar, row_slices
from .._utils.typing import Array, Seed
from .._utils.validation import as_block
from .base import GraphLearner, PrototypeClassifier, Quantizer, Rule
from .kmeans.distances import nearest_centers
from .kmeans.seeding import check_centers
from .lattice import Lattice
from .network import UnitNetwork
from .presentation import Scheduled, batch_rows, check_count, rate_schedule, schedule

_LAST_RADIUS = 0.4
_BATCH_PASSES = 30


def _principal_plane(rows: Array, lattice: Lattice, rng: np.random.Generator) -> Array:
    """Return centres on the first two principal axes, with the first along the longer side."""
    mean = rows[0] + (rows - rows[0]).mean(axis=0)
    unit = np.abs(rows - mean).max() or 1.0
    rank = min(2, *rows.shape)
    _, singular, axes = randomized_svd((rows - mean) / unit, rank, random_state=draw_seed(rng))
    places = lattice.places()
    places -= places.mean(axis=0)
    places /= np.maximum(places.max(axis=0), 0.5)
    if lattice.n_rows > lattice.n_columns:
        places = places[:, ::-1]
    return mean + places[:, :rank] @ (axes * singular[:, None] * (unit / math.sqrt(len(rows))))


class MapLearner(GraphLearner):
    """What the map and its classifier share.

    Parameters
    ----------
    shape : (int, int), default=(10, 10)
        The rows and columns of the grid.
    topology : {"rectangular", "hexagonal"}, default="rectangular"
        Whether an inner unit has four neighbours or six.
    algorithm : {"online", "batch"}, default="online"
        The rule of `fit`. `partial_fit` is always online.
    learning_rate : float or (float, float), default=(0.5, 0.02)
        The share of the way to the row that the winner moves. A pair (first, last) changes
        geometrically over `n_steps`.
    radius : float or (float, float), default=None
        The neighbourhood's sigma, in grid steps. None goes from a third of the longer side to 0.4.
    init : {"pca", "random"} or array-like of shape (n_units, n_features), default="pca"
        The first centres: on the principal plane, at random rows, or as given.
    n_steps : int, default=None
        The rows that `fit` presents. None is 250 per unit and at least one pass, or 30 batch
        passes.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_units, n_features)
        The units' centres, row by row of the grid.
    edges_ : ndarray of shape (n_edges, 2)
        The pairs of neighbours on the grid.
    positions_ : ndarray of shape (n_units, 2)
        The horizontal and vertical place of each unit.
    u_matrix_ : ndarray of the grid's shape
        The mean distance from each unit to its neighbours.
    """

    shape: tuple[int, int]
    topology: str
    algorithm: str
    learning_rate: Scheduled
    radius: Scheduled | None
    init: Any

    def _asked_lattice(self) -> Lattice:
        if not isinstance(self.shape, tuple | list) or len(self.shape) != 2:
            raise ValueError(f"shape must be a pair (rows, columns); got shape={self.shape!r}")
        n_rows, n_columns = (check_count("shape", side) for side in self.shape)
        lattice = Lattice(n_rows, n_columns, self.topology)
        lattice._check_state()
        return lattice

    def _in_batches(self) -> bool:
        return check_choice("algorithm", self.algorithm, ("online", "batch")) == "batch"

    def _most_units(self) -> int:
        return self._asked_lattice().size

    def _default_steps(self, n_rows: int | None) -> int:
        if n_rows is None:
            return 50 * self._most_units()
        if self._in_batches():
            return _BATCH_PASSES * n_rows
        return max(250 * self._most_units(), n_rows)

    def _first_centers(self, rows: Array, rng: np.random.Generator) -> Array:
        lattice, d = self.lattice_, rows.shape[1]
        if isinstance(self.init, str):
            if check_choice("init", self.init, ("pca", "random")) == "pca":
                return _principal_plane(rows, lattice, rng)
            return rows[rng.permutation(len(rows))[np.arange(lattice.size) % len(rows)]]
        return self._scaled(check_centers("init", self.init, "'pca', 'random'", (lattice.size, d)))

    def _start(self, rows: Array, targets: Array, rng: np.random.Generator) -> UnitNetwork:
        self.lattice_ = self._asked_lattice()
        self._require_room(self.lattice_.size, targets.shape[1])
        values = np.tile(targets.mean(axis=0), (self.lattice_.size, 1))
        pairs = numerics.lattice_pairs(self.positions_, self.lattice_.n_columns, 1)
        return UnitNetwork.start(self._first_centers(rows, rng), values, pairs)

    def _radius(self, n_steps: int) -> core.Schedule:
        side = max(self.lattice_.n_rows, self.lattice_.n_columns)
        radius = (max(side / 3, _LAST_RADIUS), _LAST_RADIUS) if self.radius is None else self.radius
        return schedule("radius", radius, n_steps, above=0)

    def _rule(self, n_rows: int | None) -> Rule:
        self._in_batches()
        rate = rate_schedule("learning_rate", self.learning_rate, self.n_steps_)
        radius, places = self._radius(self.n_steps_), as_block(self.lattice_.places().T)
        return lambda units, X, y, report: core.learn_map(units, X, y, places, rate, radius, report)

    def _train(self, X: Any, y: Any, rng: np.random.Generator) -> None:
        if not self._in_batches():
            return super()._train(X, y, rng)
        rate_schedule("learning_rate", self.learning_rate, 1)
        n, centers = X.shape[0], self.network_.centers
        passes = -(-self.n_steps_ // n)
        radius = self._radius(max(passes - 1, 1))
        source = n, lambda: (self._scaled(X[rows]) for rows in row_slices(n, batch_rows(X)))
        with (
            progress_bar(self.verbose, passes * n, type(self).__name__) as progress,
            progress.part(passes * n) as report,
        ):
            centers = numerics.learn_map_in_batches(
                source, centers, self.positions_, radius, passes, report
            )
        self.network_ = dataclasses.replace(self.network_, centers=centers, step=passes * n)

    @property
    def positions_(self) -> Array:
        """The horizontal and vertical place of each unit on the map."""
        return self.lattice_.places()

    @property
    def u_matrix_(self) -> Array:
        """The mean distance from each unit to its lattice neighbours, in the map's shape."""
        lengths = numerics.mean_edge_lengths(self.network_.centers, self.network_.edges)
        return lengths.reshape(self.lattice_.n_rows, -1)

    def _check_state(self) -> None:
        super()._check_state()
        if self.lattice_.size != (k := len(self.network_.centers)):
            raise ValueError(f"lattice_ has {self.lattice_.size} places for {k} units")


@documented_like(MapLearner, extend=True)
class SOM(MapLearner, Quantizer):
    """A self-organising map (Kohonen): units on a grid, whose neighbours stay close in the data.

        w_i <- w_i + rate exp(-r_i^2 / (2 radius^2)) (x - w_i)

    where r_i is the distance on the grid from unit i to the winner. The batch rule sets each unit
    to the mean of all rows under the same weights.

    Attributes
    ----------
    widths_ : ndarray of shape (n_units,)
        The mean length of each unit's edges.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> som = el.SOM((4, 6), random_state=0).fit(X)
    >>> som.u_matrix_.shape, som.transform(X).shape
    ((4, 6), (300, 24))
    """

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        topology: str = "rectangular",
        algorithm: str = "online",
        learning_rate: Scheduled = (0.5, 0.02),
        radius: Scheduled | None = None,
        init: Any = "pca",
        n_steps: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _neighbours(self) -> Array:
        # By the usual measure, units that touch at a corner of a rectangular grid are neighbours.
        return numerics.lattice_pairs(self.positions_, self.lattice_.n_columns, math.sqrt(2))

    def _check_state(self) -> None:
        super()._check_state()
        self._require_values(0)


@documented_like(MapLearner, extend=True)
class SOMClassifier(MapLearner, PrototypeClassifier):
    """A self-organising map whose units vote. The labels have no part in placing the units.

    `fit` counts the classes that each unit wins, and adds one row's worth from the units around it,
    so that a unit with no rows has a class too. In `partial_fit` the shares follow the labels as
    the centres follow the rows.

    Attributes
    ----------
    unit_proba_ : ndarray of shape (n_units, n_classes)
        The probability of each class at each unit.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> el.SOMClassifier((6, 6), random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    _first_sharpness = 1.0

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        topology: str = "rectangular",
        algorithm: str = "online",
        learning_rate: Scheduled = (0.5, 0.02),
        radius: Scheduled | None = None,
        init: Any = "pca",
        n_steps: int | None = None,
        standardize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def unit_proba_(self) -> Array:
        """The probability of each class at each unit."""
        return self.network_.values.copy()

    def _finish(self, X: Any, y: Any, rng: np.random.Generator) -> None:
        votes = np.zeros(self.network_.values.shape)
        for rows in row_slices(X.shape[0], batch_rows(X)):
            winners = nearest_centers(self._scaled(X[rows]), self.network_.centers)[0]
            np.add.at(votes, (winners, y.codes[rows]), 1)
        counts = votes.sum(axis=1)
        around = numerics.lattice_means(self.positions_, votes, counts, 1.0, None)
        shares = (votes + around) / (counts[:, None] + 1)
        self.network_ = dataclasses.replace(self.network_, values=shares)

    def _class_scores(self, rows: Array) -> Array:
        shares = self.network_.values[nearest_centers(rows, self.network_.centers)[0]]
        return np.log(np.maximum(shares, 1e-12))

    def _check_state(self) -> None:
        super()._check_state()
        self._require_values(len(self.classes_))
