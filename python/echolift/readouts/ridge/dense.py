"""Dense factorisations for the solvers that Python steers."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import LinAlgWarning, cho_solve, lapack

from ..._core import ridge as core
from ..._utils.runtime import interruptible, warn
from ..._utils.typing import Array

EPS = float(np.finfo(np.float64).eps)


def cholesky(gram: Array, alpha: float | Array) -> Array | None:
    """Return the factor of gram + alpha I as an upper triangle, or None if that is indefinite."""
    shifted = np.array(gram, order="C")
    shifted.flat[:: len(gram) + 1] += alpha
    return shifted if core.factor_in_place(shifted, None) else None


def solve_shifted(gram: Array, products: Array, alpha: float | Array) -> Array | None:
    """Return w from (gram + alpha I) w = `products`, unless rounding has made that indefinite."""
    both = np.empty((len(gram), len(gram) + products.shape[1]))
    np.concatenate([gram, products], axis=1, out=both)
    both.flat[:: both.shape[1] + 1] += alpha
    solution = core.solve_in_place(both, None)
    return solution.reshape(products.shape) if len(solution) == len(gram) else None


def solve_factored(factors: Sequence[Array], products: Array) -> Array:
    """Return w from (R1'R1 + R2'R2 + ...) w = `products`, given the upper triangular R."""
    factor, *others = factors
    for other in others:
        factor = lapack.dtpqrt(len(other), min(len(other), 32), factor, other)[0]
    either = (factor.T, True) if factor.flags.c_contiguous else (factor, False)
    return cho_solve(either, products, check_finite=False)


def eigenpairs(gram: Array) -> tuple[Array, Array]:
    """Return the rising eigenvalues of a lower triangle, and the eigenvectors as columns."""
    return interruptible(lambda: np.linalg.eigh(gram), flops=10 * len(gram) ** 3)


def warn_of_lost(alpha: float) -> None:
    warn(
        f"alpha={alpha:g} is lost in the rounding of the normal equations, so the weakest "
        "directions were dropped; use a larger alpha or solver='qr'",
        LinAlgWarning,
    )
