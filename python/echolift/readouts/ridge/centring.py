"""From statistics to a plain ridge problem, and from its solution back to weights."""

from functools import cached_property

import numpy as np

from ..._core import checks
from ..._core import ridge as core
from ..._core.numerics import is_graded, reflect_rows
from ..._utils.typing import Array
from .problem import DualProblem, GramProblem, Problem, RootProblem
from .statistics import Statistics, fold_rows


class Centred:
    """A problem about the weighted means, with one alpha for all columns.

    Its solution v stands for the weights `scale * v`. `precise` avoids squaring its condition.
    """

    def __init__(self, statistics: Statistics, *, precise: bool, scale: Array | None) -> None:
        self._statistics, self._precise, self.scale = statistics, precise, scale
        self.sums = core.CentredSums(statistics.compiled(), scale)
        # Weights do not make the rows more or fewer, so their size does not change the alpha.
        self.n_rows = statistics.n_rows - statistics.centred

    @property
    def feature_means(self) -> Array:
        return self.sums.means[: self._statistics.n_features]

    @property
    def target_means(self) -> Array:
        return self.sums.means[self._statistics.n_features :]

    @property
    def mean_share(self) -> float:
        """The share of a row of weight 1 in the means, which is 0 without an intercept."""
        return self._statistics.centred / self.sums.weight

    @property
    def sizes(self) -> Array:
        """Each feature's norm before centring."""
        return self.sums.sizes

    @cached_property
    def shares(self) -> Array:
        """The share of each target's sum of squares that 1 is, or 0 for a constant target."""
        return self.sums.shares

    @cached_property
    def problem(self) -> Problem:
        """The problem in the form that the statistics allow."""
        statistics, total, sizes = self._statistics, self.sums.total, self.scaled(self.sizes)
        matrix, n, centred = statistics.matrix, statistics.n_features, statistics.centred
        if statistics.form == "gram":
            return GramProblem(*self.sums.normal_equations(), total, sizes)
        if statistics.form == "factor":
            # The first row of R holds the means, and the rest is the factor of the centred rows.
            R = matrix[1:, 1:]
            if not centred:
                R = fold_rows(np.array(R, order="F"), matrix[:1, 1:])
            return RootProblem(self.scaled(R[:, :n].T).T, R[:, n:], total, sizes, triangular=True)
        rows = matrix[:, 1:]
        if centred and len(rows) > 1:
            rows = reflect_rows(matrix[:, 0], matrix)[1:, 1:]
        elif centred:
            rows = np.zeros_like(rows)
        X, Y = self.scaled(rows[:, :n].T).T, rows[:, n:]
        root = RootProblem(X, Y, (Y**2).sum(axis=0), sizes)
        graded = is_graded(self.scaled(self.scaled(self.sums.squares)))
        return root if self._precise or graded else DualProblem(root)

    def scaled(self, values: Array) -> Array:
        """Multiply each feature's values, which lie along the first axis, by its scale."""
        return values if self.scale is None else (values.T * self.scale).T

    def with_intercept(self, solution: Array, *, finite: bool = True) -> tuple[Array, Array]:
        """Return the weights and the intercepts of (n_features, ..., n_targets) solutions."""
        weights = self.scaled(solution)
        intercepts = self.sums.intercepts(weights.T)
        if finite and not checks.all_finite(intercepts):
            raise ValueError("the readout's weights overflow; scale X and y, or raise alpha")
        return weights, np.ascontiguousarray(intercepts.reshape(weights.shape[:0:-1]).T)
