"""The spectral radius of any matrix, in bounded time, and scaling drawn weights to a radius."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from ..._core import wiring
from ..._utils.runtime import run_lapack, warn
from ..._utils.typing import Array
from .matrices import Weights, check_square, require_finite_links


class NoLoopError(ValueError):
    """The links drawn form no loop. Another draw with the same settings may have one."""


class RadiusMeasure(IntEnum):
    """The radius by which weights are scaled, as in wiring.hpp."""

    EXACT = 0
    ROUNDED = 1  # to single precision, as the last digits depend on the CPU
    ABSOLUTE = 2  # that of |W|, after Yildiz, Jaeger and Kiebel


class RadiusScaling(NamedTuple):
    """What compiled code needs to give drawn weights their radius."""

    starts: Array
    columns: Array
    drawn: Array
    scaled: Array  # where the result goes
    radius: float
    measure: RadiusMeasure
    run_lapack: Callable[..., None]
    review: Callable[[float, float], None]  # is told what was found, if anything is amiss


def spectral_radius(W: Any) -> float:
    """Return the largest modulus among the eigenvalues of a dense or sparse square matrix.

    Warns, and gives an estimate, if a very large matrix has no gap below its largest modulus.

    Parameters
    ----------
    W : dense or sparse matrix of shape (n, n)
        A real matrix, such as a reservoir's `weights_`.

    Returns
    -------
    radius : float
        The long-run growth per step of the powers of `W`.
    """
    matrix = sparse.csr_array(check_square(W, "W"))
    radius, change = wiring.radius(matrix.indptr, matrix.indices, matrix.data, run_lapack, None)
    _warn_unless_converged(matrix, change)
    return radius


def plan_scaling(
    weights: Weights, radius: float, measure: RadiusMeasure, dtype: Any, density: float | None
) -> RadiusScaling:
    """Give drawn `weights` a new array of values in `dtype`, which the scaling will overwrite."""

    def review(found: float, change: float) -> None:
        _warn_unless_converged(weights, change)
        if found == 0:
            raise NoLoopError(
                f"density={density!r} left the {weights.shape[0]} units without any loop, so no "
                f"scaling reaches spectral_radius={radius!r}; raise density or n_units"
            )
        require_finite_links(weights, "weights")

    drawn, weights.data = weights.data, np.array(weights.data, dtype)
    rows = weights.indptr, weights.indices
    return RadiusScaling(*rows, drawn, weights.data, radius, measure, run_lapack, review)


def _warn_unless_converged(matrix: Weights, change: float) -> None:
    if not change <= 1e-6:
        n = matrix.shape[0]
        message = f"the spectral radius of a {n:,}-unit matrix did not converge, and is an estimate"
        warn(message, ConvergenceWarning)
