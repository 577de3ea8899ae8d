"""Learning vector quantisation."""

from typing import Any

import numpy as np

from .._core import numerics
from .._core import prototypes as core
from .._utils.docstrings import USUAL, documented_like
from .._utils.params import check_choice, check_real
from .._utils.typing import Array, Seed
from .base import PrototypeClassifier, Rule
from .kmeans.seeding import distinct_points, draw_centers
from .network import UnitNetwork
from .presentation import Scheduled, check_count, rate_schedule

# In the order of the compiled enum, each with its default rate.
_RULES = {"lvq1": (0.03, 0.001), "lvq2.1": (0.03, 0.001), "glvq": (0.2, 0.01)}
_KMEANS_STEPS = 20


@documented_like(USUAL)
class LVQClassifier(PrototypeClassifier):
    """A few labelled prototypes for each class. A row gets the class of the nearest.

    They start as the k-means centres of each class. With d+ and d- the squared distances to the
    nearest prototype of the row's class and of any other:

        lvq1     the nearest prototype is pulled towards the row if it is right, or else pushed away
        lvq2.1   if just one of the two nearest is right, and the row lies in a window between them,
                 it is pulled and the other is pushed (Kohonen)
        glvq     both descend sigmoid(steepness (d+ - d-) / (d+ + d-)) (Sato and Yamada)

    Parameters
    ----------
    prototypes_per_class : int, default=10
        A class with fewer distinct rows has fewer, until `partial_fit` brings more.
    rule : {"glvq", "lvq1", "lvq2.1"}, default="glvq"
        The learning rule, as above.
    learning_rate : float or (float, float), default=None
        A pair (first, last) changes geometrically over `n_steps`. None is (0.2, 0.01) for GLVQ, and
        otherwise (0.03, 0.001).
    window : float, default=0.2
        LVQ2.1 learns where the ratio of the two distances is above (1 - window) / (1 + window).
    steepness : float, default=5.0
        The larger it is, the more GLVQ attends only to rows near a border.
    n_steps : int, default=None
        The rows that `fit` presents. None is 500 per prototype, and at least one pass.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_prototypes, n_features)
        The prototypes, in the units of `X`.
    prototype_labels_ : ndarray of shape (n_prototypes,)
        The class of each prototype.

    Examples
    --------
    >>> import echolift as el
    >>> X, y = el.datasets.double_moon(300, random_state=0)
    >>> model = el.LVQClassifier(prototypes_per_class=3, random_state=0).fit(X, y)
    >>> model.prototype_labels_
    array([0, 0, 0, 1, 1, 1])
    >>> model.score(X, y) > 0.95
    True
    """

    def __init__(
        self,
        prototypes_per_class: int = 10,
        *,
        rule: str = "glvq",
        learning_rate: Scheduled | None = None,
        window: float = 0.2,
        steepness: float = 5.0,
        n_steps: int | None = None,
        standardize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def prototype_labels_(self) -> Array:
        """The class of each prototype."""
        return self.classes_[self.network_.values[:, 0].astype(np.intp)]

    def _read_targets(self, y: Any, n_rows: int, classes: Any, *, resume: bool) -> Any:
        return super()._read_targets(y, n_rows, classes, resume=resume).codes

    def _per_class(self) -> int:
        return check_count("prototypes_per_class", self.prototypes_per_class)

    def _most_units(self) -> int:
        return self._per_class() * len(self.classes_)

    def _default_steps(self, n_rows: int | None) -> int:
        if n_rows is None:
            return min(500 * self._most_units(), 1 << 52)
        return max(500 * min(self._most_units(), n_rows), n_rows)

    def _start(self, rows: Array, targets: Array, rng: np.random.Generator) -> UnitNetwork:
        groups, codes = [], np.unique(targets)
        for code in codes:
            points = distinct_points(rows[targets[:, 0] == code], None)
            start = draw_centers(points, min(self._per_class(), len(points.rows)), "k-means++", rng)
            groups.append(numerics.lloyd(*points, start, _KMEANS_STEPS, 1e-3, False, None)[0])
        return UnitNetwork.start(np.vstack(groups), codes.repeat(list(map(len, groups)))[:, None])

    def _rule(self, n_rows: int | None) -> Rule:
        rule = check_choice("rule", self.rule, _RULES)
        rate = _RULES[rule] if self.learning_rate is None else self.learning_rate
        settings = core.LvqSettings(
            list(_RULES).index(rule),
            rate_schedule("learning_rate", rate, self.n_steps_),
            check_real("window", self.window, above=0, at_most=1),
            check_real("steepness", self.steepness, at_least=0),
            2 * self._spread,
            self._per_class(),
        )
        return lambda units, X, y, report: core.learn_lvq(units, X, y, settings, report)

    def _class_scores(self, rows: Array) -> Array:
        centers, codes = self.network_.centers, self.network_.values[:, 0]
        return numerics.relative_distances(rows, centers, codes, len(self.classes_), None)

    def _check_state(self) -> None:
        super()._check_state()
        self._require_values(1)
        if not np.isin(self.network_.values, np.arange(len(self.classes_))).all():
            raise ValueError("network_ has a prototype of no known class")
