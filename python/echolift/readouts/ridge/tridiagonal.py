"""The normal equations for every alpha, at a fraction of the cost of their eigenvectors."""

import numpy as np

from ..._core import ridge as core
from ..._utils.typing import Array
from .alphas import alpha_grid
from .problem import EPS, Fit, GramProblem, Problem, is_graded


class Reduction:
    """X'X = Q T Q' with T tridiagonal, as T + alpha I then is. It stands in for a `Spectrum`."""

    def __init__(self, problem: GramProblem) -> None:
        self._total = problem.total
        self._scale = 1 / problem.XX.diagonal().max()
        self._form = core.reduce(problem.XX, self._scale, None)
        self._targets = np.multiply(problem.XY.T, self._scale, order="C")
        self._form.rotate(self._targets, False, None)
        # Counting the eigenvalues below each of some steps places them as finely as alphas lie.
        n, size = len(problem.XX), -np.log10(self._scale)
        steps = alpha_grid(size - 16, size + np.log10(n) + 0.5)
        below = self._survey(-steps)[:, 0]
        self._top = steps[np.argmax(below == n)]
        lost = below[np.searchsorted(steps, 4 * EPS * self._top)]
        self._rank, self._bottom = int(n - lost), steps[np.argmax(below > lost)]

    @classmethod
    def of(cls, problem: Problem) -> "Reduction | None":
        """Return the reduction, or None where it would lose digits or save no time."""
        if not isinstance(problem, GramProblem):
            return None
        n, n_targets = problem.XY.shape
        squares = problem.XX.diagonal()
        suits = n > 2 and n_targets <= max(4, n // 8) and 1e-200 < squares.max() < 1e200
        return cls(problem) if suits and not is_graded(squares) else None

    def resolves(self, alphas: Array) -> Array:
        """Tell for each alpha whether it stands above the rounding of the eigenvalues."""
        sums = self._survey(np.maximum(alphas, EPS * self._top) / 2)
        return (alphas > 8 * EPS * self._top) & (sums[:, 0] == 0)

    def candidates(self) -> Array:
        """Return alphas, two per decade, over the whole range in which they have an effect."""
        top = np.log10(self._top) - 0.25
        alphas = alpha_grid(max(top - 14, np.log10(self._bottom) - 10.25), top + 2)
        return alphas[self.resolves(alphas)]

    def solve_each(self, alphas: Array) -> Array:
        """Return the (n_features, n_alphas, n_targets) solutions."""
        solutions = self._rotated_solutions(alphas)
        self._form.rotate(solutions.reshape(-1, solutions.shape[2]), True, None)
        return solutions.transpose(2, 0, 1)

    def solve(self, alpha: float) -> Array:
        return self.solve_each(np.array([alpha]))[:, 0]

    def scores(self, alphas: Array, n_rows: float, *, blend: bool = True) -> Array:
        """Return an estimate of the relative error on new rows, for each alpha."""
        x, least = self._rotated_solutions(alphas), int(np.argmin(alphas))
        x0, a0, varying = x[least], alphas[least], self._total > 0
        shares = varying / np.where(varying, self._total, 1) / len(varying)
        sizes, overlaps = (np.einsum("kmn,kmn->km", x, y) @ shares for y in (x, x0[None]))
        explained = np.einsum("mn,mn->m", x0, self._targets) @ shares / self._scale
        unexplained = max(np.mean(varying) - explained - a0 * sizes[least], 100 * EPS)
        # A near-exact fit loses its residual in that subtraction, but not its growth with alpha.
        growth = (alphas - a0) * overlaps
        objective = unexplained + a0 * sizes[least] + growth
        residual = unexplained + np.maximum(a0 * sizes[least] + growth - alphas * sizes, 0)
        _, removed, logs = self._survey(alphas).T
        removed = removed - (x.shape[2] - self._rank)
        return Fit(residual, objective).scores(self._rank, removed, logs, n_rows, blend)

    def _survey(self, alphas: Array) -> Array:
        sums = np.empty((len(alphas), 3))
        self._form.survey(alphas * self._scale, sums)
        return sums

    def _rotated_solutions(self, alphas: Array) -> Array:
        out = np.empty((len(alphas), *self._targets.shape))
        self._form.solve(alphas * self._scale, self._targets, out.reshape(-1, out.shape[2]))
        return out
