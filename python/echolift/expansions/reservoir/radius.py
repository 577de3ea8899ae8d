"""The spectral radius of any matrix, in bounded time."""

from typing import Any

from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from ..._core import wiring
from ..._utils.runtime import run_lapack, warn
from .matrices import Weights, check_square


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
    return radius_of(sparse.csr_array(check_square(W, "W")))


def radius_of(matrix: Weights) -> float:
    """Return the spectral radius of checked compressed rows, which are sorted and store no zero."""
    radius, change = wiring.radius(matrix.indptr, matrix.indices, matrix.data, run_lapack, None)
    if not change <= 1e-6:
        n = matrix.shape[0]
        message = f"the spectral radius of a {n:,}-unit matrix did not converge, and is an estimate"
        warn(message, ConvergenceWarning)
    return radius
