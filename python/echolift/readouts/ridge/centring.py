"""From statistics to a plain ridge problem, and its solutions by LAPACK."""

from functools import cached_property
from typing import Any

import numpy as np

from ..._core import ridge as core
from ..._core import ridge_path
from ..._core.numerics import is_graded, reflect_rows
from ..._utils.typing import Array
from .problem import DualProblem, GramProblem, Problem, RootProblem, Spectrum
from .statistics import Statistics, fold_rows

_MOST_COPIES = 4  # of the average row, for leave-one-out


class Centred:
    """A problem about the weighted means, with one alpha for all columns.

    Its solution v stands for the weights `scale * v`. `precise` avoids squaring its condition. It
    is also the `Decomposition` of a compiled path: see cpp/echolift/models/readouts/ridge_path.hpp.
    """

    def __init__(self, record: tuple[Any, ...], *, precise: bool, factors: Array | None) -> None:
        self._statistics = statistics = Statistics(*record)
        self._precise, self.scale = precise, None if factors is None else 1 / np.sqrt(factors)
        self.sums = ridge_path.CentredSums(statistics, factors)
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

    def with_intercept(self, solution: Array, *, exact: bool = True) -> tuple[Array, Array]:
        """Return the weights and the intercepts of an (n_features, n_targets) solution."""
        weights, intercepts = self.sums.fits(solution.T, exact)
        return weights.T, intercepts

    @cached_property
    def spectrum(self) -> Spectrum:
        """The singular values and vectors of the problem."""
        with self._statistics.threads():
            return self.problem.spectrum()

    @cached_property
    def kept_rows(self) -> core.KeptRows | None:
        """Exact leave-one-out errors, as long as the rows are few beside the features."""
        rows, centred = self._statistics.matrix, self._statistics.centred
        if self._statistics.form != "rows" or (n_rows := self._statistics.n_rows) < 3:
            return None
        found = self.spectrum
        assert found.left is not None
        basis = found.left
        if centred:
            basis = reflect_rows(rows[:, 0], np.pad(basis, [(1, 0), (0, 0)]))
        kept = core.kept_rows(rows, centred, basis, found.values, found.loadings, found.total)
        # Among many copies new rows will be copies too, and leaving all out is the wrong test.
        return None if n_rows > _MOST_COPIES * (kept.n_distinct + 1 - centred) else kept

    def candidates(self) -> Array:
        with self._statistics.threads():
            count = self.kept_rows.n_distinct if self.kept_rows else self._statistics.n_rows
            return self.spectrum.candidates(self.sums.unit(count))

    def scores(self, alphas: Array, automatic: bool, leave_out: bool) -> Array:
        with self._statistics.threads():
            if leave_out and self.kept_rows:
                return self.kept_rows.scores(alphas, None)
            return self.spectrum.scores(alphas, self.n_rows, automatic)

    def solve(self, alpha: Array, spectral: bool) -> Array:
        with self._statistics.threads():
            return (self.spectrum.solve(alpha) if spectral else self.problem.solve(alpha.item())).T

    def solve_each(self, alphas: Array) -> Array:
        with self._statistics.threads():
            return np.stack([self.spectrum.solve(alpha).T for alpha in alphas])
