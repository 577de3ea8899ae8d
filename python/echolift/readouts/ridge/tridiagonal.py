"""The normal equations for many alphas at a third of the cost of their eigenvalues."""

import numpy as np
from scipy.linalg import lapack

from ..._utils.typing import Array
from .problem import EPS, GramProblem, is_graded


def solve_reduced(problem: GramProblem, alphas: Array) -> Array | None:
    """Solve through X'X = Q T Q' with T tridiagonal, or return None if that would lose digits.

    This first stage of an eigendecomposition is a third of its cost, and T + alpha I is still
    tridiagonal.
    """
    if is_graded(problem.XX.diagonal()):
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
