"""From statistics to a plain ridge problem, and from its solution back to weights."""

from dataclasses import dataclass

import numpy as np

from ..._core import ridge as core
from ..._core.numerics import is_graded, reflect_rows
from ..._utils.typing import Array
from .problem import DualProblem, GramProblem, Problem, RootProblem
from .statistics import Statistics, fold_rows


@dataclass(frozen=True)
class Centred:
    """A problem about the weighted means, with one alpha for all columns.

    Its solution v stands for the weights `scale * v`.
    """

    problem: Problem
    feature_means: Array
    target_means: Array
    n_rows: float  # less one for the intercept
    lost: Array  # what rounding took from the means, features first
    mean_share: float  # of a row of weight 1 in the means; 0 without an intercept
    sizes: Array  # each feature's norm before centring
    scale: Array | None

    @property
    def shares(self) -> Array:
        """The share of each target's sum of squares that 1 is, or 0 for a constant target."""
        total = self.problem.total
        return np.divide(1, total, out=np.zeros_like(total), where=total > 1e-300)

    def scaled(self, values: Array) -> Array:
        """Multiply each feature's values, which lie along the first axis, by its scale."""
        return values if self.scale is None else (values.T * self.scale).T

    def with_intercept(self, solution: Array) -> tuple[Array, Array]:
        """Return the weights and the intercepts of (n_features, ..., n_targets) solutions."""
        solution, n = self.scaled(solution), len(solution)
        # The terms cancel, and a free run adds up whatever bias their rounding leaves.
        means = np.concatenate([self.feature_means, self.target_means], dtype=np.longdouble)
        means += self.lost
        intercept = (means[n:] - means[:n] @ solution.swapaxes(0, -2)).astype(np.float64)
        if not (np.isfinite(solution).all() and np.isfinite(intercept).all()):
            raise ValueError("the readout's weights overflow; scale X and y, or raise alpha")
        return solution, intercept


def centre(statistics: Statistics, *, precise: bool, scale: Array | None) -> Centred:
    """Pose the problem that the statistics describe; `precise` avoids squaring its condition."""
    matrix, n, centred = statistics.matrix, statistics.n_features, statistics.centred
    moments = core.ColumnMoments(statistics.compiled())
    total, sizes = moments.total, moments.sizes
    problem: Problem
    if statistics.form == "gram":
        XX = np.empty((n, n))
        core.centre_gram(matrix, moments.offsets, XX)
        XY = matrix[1 : n + 1, n + 1 :] - np.outer(moments.sums[:n], moments.offsets[n:])
        problem = GramProblem(XX, XY, total, sizes).scaled(scale)
    elif statistics.form == "factor":
        # The first row of R holds the means, and the rest is the factor of the centred rows.
        R = matrix[1:, 1:]
        if not centred:
            R = fold_rows(np.array(R, order="F"), matrix[:1, 1:])
        problem = RootProblem(R[:, :n], R[:, n:], total, sizes, triangular=True).scaled(scale)
    else:
        rows = matrix[:, 1:]
        if centred and len(rows) > 1:
            rows = reflect_rows(matrix[:, 0], matrix)[1:, 1:]
        elif centred:
            rows = np.zeros_like(rows)
        root = RootProblem(rows[:, :n], rows[:, n:], (rows[:, n:] ** 2).sum(axis=0), sizes)
        root = root.scaled(scale)
        graded = is_graded(moments.squares * (1 if scale is None else scale**2))
        problem = root if precise or graded else DualProblem(root)

    # Weights do not make the rows more or fewer, so their size cannot change the choice of alpha.
    n_rows, x, y = statistics.n_rows - centred, moments.means[:n], moments.means[n:]
    return Centred(problem, x, y, n_rows, moments.lost, centred / moments.weight, sizes, scale)
