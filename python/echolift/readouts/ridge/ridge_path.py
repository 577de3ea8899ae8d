"""Ridge weights for any penalty, from one set of statistics."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from ..._engine.blocks import Blocks
from ..._utils.runtime import one_blas_thread
from ..._utils.typing import Array
from .problem import EPS, GramProblem, _is_graded, centre
from .statistics import Statistics

# Past this size a reduction, which cannot be interrupted, would delay Ctrl-C.
_MOST_REDUCED = 1500


@dataclass(frozen=True, eq=False)
class RidgePath:
    """The statistics of some rows, and the ridge solutions that follow from them."""

    statistics: Statistics
    precise: bool = False

    @property
    def n_rows(self) -> int:
        """The number of rows with a positive weight."""
        return self.statistics.n_rows

    def extended(self, blocks: Blocks) -> "RidgePath":
        """Return the path of these rows and those of the blocks."""
        return replace(self, statistics=self.statistics.extended(blocks, precise=self.precise))

    def merged(self, other: "RidgePath") -> "RidgePath":
        """Return the path of both sets of rows."""
        both = self.statistics.merged(other.statistics, precise=self.precise)
        return replace(self, statistics=both)

    def solve_each(self, alphas: Array) -> tuple[Array, Array]:
        """Return (n_features, n_alphas, n_targets) weights and (n_alphas, n_targets) intercepts.

        They are NaN for an alpha that is lost in rounding.
        """
        if not self.n_rows:
            raise ValueError("no row has both a target and a positive weight")
        alphas = np.asarray(alphas, float)
        with self.threads():
            centred = centre(self.statistics, precise=self.precise)
            problem, weights = centred.problem, None
            if isinstance(problem, GramProblem) and 2 < len(problem.XX) <= _MOST_REDUCED:
                weights = _solve_reduced(problem, alphas)
            if weights is None:
                spectrum = problem.spectrum()
                weights = np.stack([spectrum.solve(alpha) for alpha in alphas], axis=1)
            return weights, centred.target_means - np.tensordot(centred.feature_means, weights, 1)

    def threads(self) -> AbstractContextManager[object]:
        """Keep small products on one thread: idle BLAS threads spin, and slow the reservoir's."""
        small = self.statistics.n_features <= _MOST_REDUCED
        return one_blas_thread() if small else nullcontext()


def _solve_reduced(problem: GramProblem, alphas: Array) -> Array | None:
    """Solve through X'X = Q T Q' with T tridiagonal, or return None if that would lose digits.

    This first stage of an eigendecomposition is a third of its cost, and T + alpha I is still
    tridiagonal.
    """
    if _is_graded(problem.XX.diagonal()):
        return None
    n, n_targets = problem.XY.shape
    packed, diagonal, beside, tau, _ = lapack.dsytrd(problem.XX.T, lower=1, lwork=16 * n)
    usable = np.flatnonzero(alphas > 16 * EPS * (diagonal.max() + 2 * np.abs(beside).max()))
    if not len(usable):
        return None
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(values: Array, transposed: bool) -> Array:
        # With little workspace LAPACK reflects one at a time, which is faster on few columns.
        work = values.shape[1] if values.shape[1] <= 16 else 64 * (values.shape[1] + 65)
        rest = lapack.dormqr("L", "T" if transposed else "N", reflectors, tau, values[1:], work)[0]
        return np.vstack([values[:1], rest])

    targets = rotate(problem.XY, True)
    solutions = np.full((n, len(alphas), n_targets), np.nan)
    for i in usable:
        *_, solution, failed = lapack.dptsv(diagonal + alphas[i], beside, targets)
        if not failed:
            solutions[:, i] = solution
    return rotate(solutions.reshape(n, -1), False).reshape(solutions.shape)
