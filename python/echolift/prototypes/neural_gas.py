"""Neural gas, with the graph of a topology representing network."""

import numpy as np

from .._core import prototypes as core
from .._utils.docstrings import USUAL, documented_like
from .._utils.typing import Array, Seed
from .base import Quantizer, Rule
from .kmeans.seeding import distinct_points, draw_centers
from .network import UnitNetwork
from .presentation import Scheduled, check_count, rate_schedule, schedule


@documented_like(USUAL)
class NeuralGas(Quantizer):
    """Neural gas (Martinetz and Schulten): each unit moves by its rank in distance from the row.

        w_i <- w_i + rate exp(-rank_i / reach) (x - w_i)

    The two nearest units are joined, and an edge goes when its ends have won `max_age` rows since
    it was last renewed, so the graph takes the dimension that the data has in each region.

    Parameters
    ----------
    n_units : int, default=100
        The number of units, N.
    learning_rate : float or (float, float), default=(0.3, 0.05)
        The share of the way to the row that the nearest unit moves. A pair (first, last) changes
        geometrically over `n_steps`.
    reach : float or (float, float), default=None
        The number of ranks over which the step falls by a factor of e. None is (0.2 N, 0.01).
    max_age : float or (float, float), default=None
        The wins of its ends that an edge outlives. None goes from 0.1 N to 2 N, but is at least 20.
    n_steps : int, default=None
        The rows that `fit` presents. None is 200 per unit, and at least one pass.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_units, n_features)
        The units' centres, in the units of `X`.
    edges_ : ndarray of shape (n_edges, 2)
        The pairs of joined units, lower index first.
    components_ : ndarray of shape (n_units,)
        The connected component of each unit.
    widths_ : ndarray of shape (n_units,)
        The mean length of each unit's edges.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> el.NeuralGas(n_units=20, random_state=0).fit(X).cluster_centers_.shape
    (20, 2)
    """

    def __init__(
        self,
        n_units: int = 100,
        *,
        learning_rate: Scheduled = (0.3, 0.05),
        reach: Scheduled | None = None,
        max_age: Scheduled | None = None,
        n_steps: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _most_units(self) -> int:
        return check_count("n_units", self.n_units)

    def _default_steps(self, n_rows: int | None) -> int:
        return 50 * self._most_units() if n_rows is None else max(200 * self._most_units(), n_rows)

    def _start(self, rows: Array, targets: Array, rng: np.random.Generator) -> UnitNetwork:
        self._require_room(k := self._most_units())
        return UnitNetwork.start(draw_centers(distinct_points(rows, None), k, "random", rng))

    def _rule(self, n_rows: int | None) -> Rule:
        k, steps = len(self.network_.centers), self.n_steps_
        reaches = (0.2 * k, 0.01) if self.reach is None else self.reach
        ages = (max(0.1 * k, 20), max(2 * k, 20)) if self.max_age is None else self.max_age
        rate = rate_schedule("learning_rate", self.learning_rate, steps)
        reach = schedule("reach", reaches, steps, above=0)
        max_age = schedule("max_age", ages, steps, at_least=1)
        return lambda units, X, _, report: core.learn_gas(units, X, rate, reach, max_age, report)
