"""The spectral norm, as it is and after the best rescaling of the units that can be found."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import eigh_tridiagonal
from sklearn.exceptions import ConvergenceWarning

from .._utils.runtime import one_blas_thread, warn
from ..expansions.reservoir.matrices import Weights, check_square
from .subjects import dense

_SMALL = 128  # up to this size, finding every singular value is the fastest way
_LANCZOS_STEPS = 3000
_RESCALING_STEPS = 120
_RESCALING_VECTORS = 24


def spectral_norm(W: Any) -> float:
    """Return the largest singular value of a dense or sparse square matrix.

    Parameters
    ----------
    W : dense or sparse matrix of shape (n, n)
        A real matrix, such as a reservoir's `weights_`.

    Returns
    -------
    norm : float
        The most by which `W` can stretch a vector.
    """
    matrix, scale = _at_unit_scale(check_square(W, "W"))
    if scale == 0:
        return 0.0
    if matrix.shape[0] > _SMALL:
        return scale * _lanczos_norm(matrix)
    return scale * float(np.linalg.norm(dense(matrix), 2))


def _at_unit_scale(matrix: Weights) -> tuple[Weights, float]:
    """Return a copy whose products cannot overflow, and the factor that was taken out."""
    scale = float(abs(matrix).max())
    scaled = matrix.copy()
    values = scaled if isinstance(scaled, np.ndarray) else scaled.data
    values /= scale or 1
    return scaled, scale


def _lanczos_norm(matrix: Weights) -> float:
    """Run Lanczos on W'W. The largest value converges although the basis loses orthogonality."""
    vector = np.random.default_rng(0).normal(size=matrix.shape[0])
    vector /= np.linalg.norm(vector)
    transposed, previous = matrix.T, np.zeros_like(vector)
    diagonal, beside, estimates = [], [0.0], []
    for step in range(_LANCZOS_STEPS):
        new = transposed @ (matrix @ vector) - beside[-1] * previous
        diagonal.append(vector @ new)
        new -= diagonal[-1] * vector
        rest = float(np.linalg.norm(new))
        if step % 10 == 9 or rest <= 1e-10:
            (top,), ritz = eigh_tridiagonal(
                diagonal, beside[1:], select="i", select_range=(step, step)
            )
            estimates.append(float(np.sqrt(top)))
            if rest * abs(ritz[-1, 0]) <= 1e-10 * max(top, 1):
                return estimates[-1]
        beside.append(rest)
        previous, vector = vector, new / rest
    if estimates[-1] > (1 + 1e-6) * estimates[len(estimates) // 2]:
        subject = f"the spectral norm of a {len(vector):,}-unit matrix"
        warn(f"{subject} did not converge, and is an estimate", ConvergenceWarning)
    return estimates[-1]


def rescaled_norm(weights: Weights) -> float:
    """Return the spectral norm of D W / D for a positive diagonal D that makes it small.

    At the best D, each unit has equal weight in the top left and right singular vectors. The search
    evens those weights out, with ever more stress on the largest values. It may stop short of the
    best, but the result is a true norm of W for whichever D it ends on.
    """
    matrix, scale = _at_unit_scale(weights)
    if scale == 0:
        return 0.0
    n = matrix.shape[0]
    right = np.random.default_rng(0).normal(size=(n, min(n, _RESCALING_VECTORS)))
    d = np.ones((n, 1))
    with one_blas_thread():
        for power in np.geomspace(2, 100, _RESCALING_STEPS):
            left = np.linalg.qr(d * (matrix @ (right / d)))[0]
            right, values, turn = np.linalg.svd((matrix.T @ (left * d)) / d, full_matrices=False)
            stress = (values / values[0]) ** power
            floor = 1e-3 * stress.sum() / n
            ratio = (right**2 @ stress + floor) / ((left @ turn.T) ** 2 @ stress + floor)
            d = np.clip(d * ratio[:, None] ** (0.4 / power), 1e-30, 1e30)
    rescaled = sparse.diags_array(d[:, 0]) @ matrix @ sparse.diags_array(1 / d[:, 0])
    return scale * spectral_norm(rescaled)
