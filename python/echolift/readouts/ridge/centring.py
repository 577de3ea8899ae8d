"""From statistics to a plain ridge problem, and from its solution back to weights."""

from dataclasses import dataclass

import numpy as np

from ..._core import ridge as core
from ..._utils.typing import Array
from .problem import DualProblem, GramProblem, Problem, RootProblem, is_graded
from .statistics import Statistics, fold_rows


@dataclass(frozen=True)
class Centred:
    """A problem about the weighted means, with one alpha for all columns and a prior of zero.

    Its solution v stands for the weights `prior + scale * v`.
    """

    problem: Problem
    feature_means: Array
    target_means: Array
    n_rows: float  # less one for the intercept
    lost: Array  # what rounding took from the means, features first
    mean_share: float  # of a row of weight 1 in the means; 0 without an intercept
    sizes: Array  # each feature's norm before centring
    scale: Array | None
    prior: Array | None

    def scaled(self, values: Array) -> Array:
        """Multiply each feature's values, which lie along the first axis, by its scale."""
        return values if self.scale is None else (values.T * self.scale).T

    def weights(self, solution: Array) -> Array:
        """Return the (n_features, n_targets) weights that a solution stands for."""
        weights = self.scaled(solution)
        return weights if self.prior is None else weights + self.prior

    def solution(self, weights: Array) -> Array:
        """Undo `weights`."""
        solution = weights if self.prior is None else weights - self.prior
        return solution if self.scale is None else solution / self.scale[:, None]

    def with_intercept(self, solution: Array) -> tuple[Array, Array]:
        """Return the (n_features, n_targets) weights and (n_targets,) intercepts of a solution."""
        solution = self.weights(solution)
        # The terms cancel, and a free run adds up whatever bias their rounding leaves.
        means = np.concatenate([self.feature_means, self.target_means], dtype=np.longdouble)
        means += self.lost
        intercept = (means[len(solution) :] - means[: len(solution)] @ solution).astype(np.float64)
        if not (np.isfinite(solution).all() and np.isfinite(intercept).all()):
            raise ValueError("the readout's weights overflow; scale X and y, or raise alpha")
        return solution, intercept


def reflect(ones: Array, rows: Array) -> Array:
    """Apply the reflection that takes `ones` to the first axis, which is its own inverse.

    That centres the other rows. Subtracting means would leave a singular value of mere rounding.
    """
    normal = ones.copy()
    normal[0] += np.linalg.norm(ones)
    out = np.multiply.outer(normal, -2 / (normal @ normal) * (normal @ rows))
    out += rows
    return out


def centre(
    statistics: Statistics, *, precise: bool, scale: Array | None, prior: Array | None
) -> Centred:
    """Pose the problem that the statistics describe; `precise` avoids squaring its condition."""
    matrix, n, centred = statistics.matrix, statistics.n_features, statistics.centred
    gram = statistics.form == "gram"
    with np.errstate(over="ignore", invalid="ignore"):
        own = matrix[:, : n + 1]
        squares = own.diagonal() if gram else np.einsum("ij,ij->j", own, own)
        squares = np.concatenate([squares, statistics.squares])
        if not np.isfinite(squares.sum()):
            raise ValueError("the features or targets are so large that their squares overflow")
    weight = squares[0]
    sums = matrix[0, 1:] if gram else matrix[:, 0] @ matrix[:, 1:]
    means = sums / weight if centred else np.zeros_like(sums)

    sizes = np.hypot(np.sqrt(squares[1 : n + 1]), np.sqrt(weight) * statistics.shift[:n])

    total = np.maximum(statistics.squares - sums[n:] * means[n:], 0)
    problem: Problem
    if gram:
        XX = np.empty((n, n))
        core.centre_gram(matrix, means, XX)
        XY = matrix[1 : n + 1, n + 1 :] - np.outer(sums[:n], means[n:])
        problem = GramProblem(XX, XY, total, sizes)
        problem = problem.changed(scale, prior)
    elif statistics.form == "factor":
        # The first row of R holds the means, and the rest is the factor of the centred rows.
        R = matrix[1:, 1:]
        if not centred:
            R = fold_rows(np.array(R, order="F"), matrix[:1, 1:])
        problem = RootProblem(R[:, :n], R[:, n:], total, sizes, triangular=True)
        problem = problem.changed(scale, prior)
    else:
        rows = matrix[:, 1:]
        if centred and len(rows) > 1:
            rows = reflect(matrix[:, 0], rows)[1:]
        elif centred:
            rows = np.zeros_like(rows)
        root = RootProblem(rows[:, :n], rows[:, n:], (rows[:, n:] ** 2).sum(axis=0), sizes)
        root = root.changed(scale, prior)
        graded = is_graded(squares[1 : n + 1] * (1 if scale is None else scale**2))
        problem = root if precise or graded else DualProblem(root)

    rounded = means + statistics.shift
    lost = means - (rounded - statistics.shift)
    # Whole weights count as repeated rows, and small ones do not make the rows fewer.
    n_rows = max(weight, statistics.n_rows) - centred
    return Centred(
        problem, rounded[:n], rounded[n:], n_rows, lost, centred / weight, sizes, scale, prior
    )
