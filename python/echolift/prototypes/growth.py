"""Networks that insert units where the error is, and drop those that the data has left."""

import numpy as np

from .._core import prototypes as core
from .._utils.docstrings import documented_like
from .._utils.params import check_real
from .._utils.typing import Array, Seed
from .base import GraphLearner, Quantizer, Rule
from .network import UnitNetwork
from .neural_gas import NeuralGas
from .presentation import Scheduled, check_count, rate_schedule

# In the order of the compiled enum.
STRUCTURES = ("gas", "cells", "dynamic")


class GrowingLearner(GraphLearner):
    """What all growing networks share. A unit's first two values are its error and its utility.

    Parameters
    ----------
    max_units : int
        Growth stops here, and in `fit` at the number of rows.
    insert_every : int
        The number of rows between insertions.
    winner_rate : float or (float, float)
        The share of the way to the row that the nearest unit moves. A pair (first, last) changes
        geometrically over `n_steps`.
    neighbor_rate : float or (float, float)
        The same for the winner's neighbours.
    utility_ratio : float or None
        A unit's utility is the error that its rows would gain without it. Before each insertion,
        the least useful unit goes if the largest error is this many times more. None keeps it.
    error_decay : float or None
        The factor on all errors and utilities after each row. None is 1 - 1 / (10 max_units).
    n_steps : int or None
        The rows that `fit` presents. None is three times what growth takes, and at least one pass.

    Attributes
    ----------
    errors_ : ndarray of shape (n_units,)
        The decayed sum of each unit's squared errors.
    """

    max_units: int
    insert_every: int
    winner_rate: Scheduled
    neighbor_rate: Scheduled
    error_decay: float | None

    def _first_units(self) -> int:
        return 2

    def _most_units(self) -> int:
        return check_count("max_units", self.max_units, at_least=self._first_units())

    def _limit(self, n_rows: int | None) -> int:
        """Return the units to grow to. More than one per row would describe nothing."""
        most = self._most_units()
        return most if n_rows is None else min(most, max(n_rows, self._first_units()))

    def _default_steps(self, n_rows: int | None) -> int:
        growing = self._limit(n_rows) * check_count("insert_every", self.insert_every)
        return min(max(3 * growing, n_rows or 0), 1 << 52)

    def _simplex(self, rows: Array, values: Array) -> UnitNetwork:
        """Return units at the first rows, all joined, with `values` after no error or utility."""
        k = self._first_units()
        self._require_room(k, k + values.shape[1])
        picks = np.arange(k) % len(rows)
        values = np.column_stack([np.zeros((k, 2)), values[picks]])
        return UnitNetwork.start(rows[picks], values, np.column_stack(np.triu_indices(k, 1)))

    def _start(self, rows: Array, targets: Array, rng: np.random.Generator) -> UnitNetwork:
        return self._simplex(rows, targets)

    def _growth(
        self, n_rows: int | None, structure: str, max_age: float, utility_ratio: float | None
    ) -> core.GrowthSettings:
        limit = self._limit(n_rows)
        # By default a unit remembers about its last ten wins, whatever the size of the network.
        decay = 1 - 1 / (10 * limit) if self.error_decay is None else self.error_decay
        return core.GrowthSettings(
            STRUCTURES.index(structure),
            rate_schedule("winner_rate", self.winner_rate, self.n_steps_),
            rate_schedule("neighbor_rate", self.neighbor_rate, self.n_steps_),
            limit,
            check_count("insert_every", self.insert_every),
            check_real("error_decay", decay, above=0, at_most=1),
            check_real("max_age", max_age, at_least=1),
            0 if utility_ratio is None else check_real("utility_ratio", utility_ratio, above=0),
            self._first_units() - 1,
        )

    @property
    def errors_(self) -> Array:
        """The decayed sum of each unit's squared errors."""
        return self.network_.values[:, 0].copy()


class GrowingQuantizer(GrowingLearner, Quantizer):
    """A growing network whose error is the squared distance from a row to its winner."""

    def _grow(
        self, n_rows: int | None, structure: str, max_age: float, utility_ratio: float | None
    ) -> Rule:
        settings = self._growth(n_rows, structure, max_age, utility_ratio)
        return lambda units, X, _, report: core.learn_growing(units, X, settings, report)

    def _check_state(self) -> None:
        self._require_values(2)


@documented_like(NeuralGas, extend=True)
@documented_like(GrowingLearner)
class GrowingNeuralGas(GrowingQuantizer):
    """Growing neural gas (Fritzke), with removal by utility for data that drifts.

    Each row moves its winner and the winner's neighbours, and renews the edge to the runner-up.
    Every `insert_every` rows, a new unit splits the edge from the unit with the largest error to
    its worst neighbour. Old edges go, and so do units without any.

    Parameters
    ----------
    max_age : float, default=50
        An edge goes when its ends have won more rows than this since it was last renewed.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> gas = el.GrowingNeuralGas(max_units=20, random_state=0).fit(X)
    >>> gas.quantization_error(X) < 2
    True
    """

    def __init__(
        self,
        max_units: int = 100,
        *,
        insert_every: int = 100,
        winner_rate: Scheduled = (0.2, 0.05),
        neighbor_rate: Scheduled = (0.006, 0.002),
        max_age: float = 50,
        utility_ratio: float | None = 1000.0,
        error_decay: float | None = None,
        n_steps: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _rule(self, n_rows: int | None) -> Rule:
        return self._grow(n_rows, "gas", self.max_age, self.utility_ratio)


@documented_like(GrowingNeuralGas)
class GrowingCellStructures(GrowingQuantizer):
    """Growing cell structures (Fritzke): a mesh of simplices of one dimension.

    A new unit splits the edge from the unit with the largest error to its worst neighbour, and is
    joined to their common neighbours. When a unit is removed, so are the edges that are then left
    with fewer than `dimension - 1` common neighbours, which can part the mesh. If that would strand
    a useful unit, the nearest neighbour takes over the edges instead.

    Parameters
    ----------
    dimension : int, default=2
        1 for chains, 2 for triangles and 3 for tetrahedra.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> mesh = el.GrowingCellStructures(max_units=20, dimension=2, random_state=0).fit(X)
    >>> mesh.quantization_error(X) < 2
    True
    """

    def __init__(
        self,
        max_units: int = 100,
        *,
        dimension: int = 2,
        insert_every: int = 100,
        winner_rate: Scheduled = (0.2, 0.05),
        neighbor_rate: Scheduled = (0.006, 0.002),
        utility_ratio: float | None = 1000.0,
        error_decay: float | None = None,
        n_steps: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _first_units(self) -> int:
        return check_count("dimension", self.dimension) + 1

    def _rule(self, n_rows: int | None) -> Rule:
        return self._grow(n_rows, "cells", 1, self.utility_ratio)


@documented_like(GrowingNeuralGas)
class DynamicCellStructures(GrowingQuantizer):
    """Dynamic cell structures (Bruske and Sommer): every edge fades with every row.

    Each row renews the edge between its two nearest units. Units that the data has left lose their
    edges, and are removed. A new unit divides the edge from the unit with the largest error to its
    worst neighbour in the ratio of their errors.

    Parameters
    ----------
    max_age : float, default=None
        The number of rows that an edge outlives its renewal: for a strength that decays by alpha
        and is cut at theta, log(theta) / log(alpha). None is 30 times `max_units`.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> cells = el.DynamicCellStructures(max_units=20, random_state=0).fit(X)
    >>> cells.quantization_error(X) < 2
    True
    """

    def __init__(
        self,
        max_units: int = 100,
        *,
        insert_every: int = 100,
        winner_rate: Scheduled = (0.2, 0.05),
        neighbor_rate: Scheduled = (0.006, 0.002),
        max_age: float | None = None,
        error_decay: float | None = None,
        n_steps: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _rule(self, n_rows: int | None) -> Rule:
        max_age = 30 * self._limit(n_rows) if self.max_age is None else self.max_age
        return self._grow(n_rows, "dynamic", max_age, None)
