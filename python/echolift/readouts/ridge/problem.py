"""Ridge problems with the intercept eliminated, and their direct solutions."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import LinAlgWarning, cho_solve, lapack, solve_triangular

from ..._core import ridge as core
from ..._core.numerics import is_graded
from ..._utils.runtime import interruptible
from ..._utils.typing import Array
from .statistics import fold_rows

EPS = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Spectrum:
    """X = U S V', which solves the problem for every alpha at once."""

    values: Array  # S squared, without those lost in rounding
    right: Array  # V, (n_features, rank), or X' if `wide`
    loadings: Array  # U'Y, (rank, n_targets)
    total: Array  # each target's sum of squares
    precision: float  # the smallest alpha that means anything, relative to the largest value
    left: Array | None = None  # U, unless only the normal equations were known
    wide: bool = False

    @cached_property
    def directions(self) -> Array:
        """V. For a wide X it costs more than all the rest, and a solution does not need it."""
        return self._along(np.eye(len(self.values))) if self.wide else self.right

    def _along(self, amounts: Array) -> Array:
        if self.wide and self.left is not None:
            amounts = self.left @ (amounts / np.sqrt(self.values)[:, None])
        return self.right @ amounts

    def solve(self, alpha: float | Array) -> Array:
        """Solve for one alpha, or for one per target."""
        values = self.values[:, None]
        return self._along(np.sqrt(values) / (values + alpha) * self.loadings)

    def candidates(self, unit: float) -> Array:
        """Return alphas, two per decade from `unit`, over all the range where they have effect."""
        if not len(self.values):
            return np.full(1, unit)
        return core.candidate_alphas(self.values.min(), self.values.max(), self.precision, unit)

    def scores(self, alphas: Array, n_rows: float, blend: bool) -> Array:
        """Return an estimate of the relative error on new rows, per alpha and target."""
        return core.spectral_scores(self.values, self.loadings, self.total, alphas, n_rows, blend)


class Problem(Protocol):
    @property
    def total(self) -> Array:
        """Each target's sum of squares."""

    def solve(self, alpha: float) -> Array:
        """Return the (n_features, n_targets) minimiser of |Xw - Y|^2 + alpha |w|^2."""

    def spectrum(self) -> Spectrum: ...

    def normal(self) -> "GramProblem":
        """Return the same problem as normal equations."""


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
        factor = fold_rows(np.array(factor, order="F"), other, triangular=True)
    either = (factor.T, True) if factor.flags.c_contiguous else (factor, False)
    return cho_solve(either, products, check_finite=False)


def eigenpairs(gram: Array) -> tuple[Array, Array]:
    """Return the rising eigenvalues of a lower triangle, and the eigenvectors as columns."""
    return interruptible(lambda: np.linalg.eigh(gram), flops=10 * len(gram) ** 3)


def _eigen(gram: Array) -> tuple[Array, Array]:
    values, vectors = eigenpairs(gram)
    kept = values > max(8 * EPS * values[-1], 1e-280)
    return values[kept], vectors[:, kept]


def _graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Jacobi's method is slower, but finds small singular values whatever the columns' units."""
    rows, columns = matrix.shape
    if columns > max(2 * rows, 500):
        V, values, Ut = _graded_svd(matrix.T)
        return Ut.T, values, V.T
    # It takes no wide matrix. Padding keeps more digits than transposing, where it is affordable.
    tall = np.pad(matrix, [(0, max(columns - rows, 0)), (0, 0)])
    values, U, V, scales, _, _ = lapack.dgejsv(tall, joba=2, jobr=0, jobp=0)
    return U[:rows], values * (scales[0] / scales[1]), V.T


@dataclass(frozen=True)
class RootProblem:
    """Any X and Y with the data's inner products: a triangular factor, or few enough rows."""

    X: Array
    Y: Array
    total: Array
    sizes: Array  # each column's norm before centring, which sets its rounding error
    triangular: bool = False

    def solve(self, alpha: float) -> Array:
        n = self.X.shape[1]
        if self.triangular and alpha > 0:
            factor = np.concatenate([self.X.T, self.Y.T]).T
            factor = fold_rows(factor, np.sqrt(alpha) * np.eye(*factor.shape), triangular=True)
            return solve_triangular(factor[:n, :n], factor[:n, n:], check_finite=False)
        if self.triangular and self._has_full_rank():
            return solve_triangular(self.X, self.Y, check_finite=False)
        return self.spectrum().solve(alpha)

    def normal(self) -> "GramProblem":
        return GramProblem(self.X.T @ self.X, self.X.T @ self.Y, self.total, self.sizes)

    def _has_full_rank(self) -> bool:
        # Substitution ignores the columns' units, where singular values do not.
        if not self.sizes.all():
            return False
        scaled = self.X / self.sizes
        # A triangular matrix is its own LU factorisation. With a norm of 1, this is 1 / |inverse|.
        return bool(lapack.dgecon(np.triu(scaled), 1.0)[0] > 64 * EPS)

    def spectrum(self) -> Spectrum:
        graded = is_graded(np.einsum("ij,ij->j", self.X, self.X))
        U, values, Vt = interruptible(
            lambda: _graded_svd(self.X) if graded else np.linalg.svd(self.X, full_matrices=False),
            flops=20 * self.X.size * min(self.X.shape),
        )
        rounding = np.linalg.norm(Vt * self.sizes, axis=1) + (
            0 if graded else values.max(initial=0)
        )
        kept = (values > 32 * EPS * rounding) & (values > 1e-140)
        return Spectrum(
            values[kept] ** 2,
            Vt[kept].T,
            U[:, kept].T @ self.Y,
            self.total,
            1e-300 if graded else 1e-24,
            U[:, kept],
        )


@dataclass(frozen=True)
class DualProblem:
    """About as many rows as features, or fewer: works with the small matrix XX'."""

    root: RootProblem

    @property
    def total(self) -> Array:
        return self.root.total

    def normal(self) -> "GramProblem":
        return self.root.normal()

    def solve(self, alpha: float) -> Array:
        # The compiled path solves on XX', and asks only for an alpha that is lost in its rounding.
        return self.root.solve(alpha)

    def spectrum(self) -> Spectrum:
        kernel = np.zeros((len(self.root.X),) * 2)
        core.add_row_products(self.root.X, kernel, None)
        values, U = _eigen(kernel.T)
        return Spectrum(values, self.root.X.T, U.T @ self.root.Y, self.total, 1e-14, U, wide=True)


@dataclass(frozen=True)
class GramProblem:
    """The normal equations."""

    XX: Array
    XY: Array
    total: Array
    sizes: Array

    def solve(self, alpha: float) -> Array:
        if alpha > 0:
            if (solution := solve_shifted(self.XX, self.XY, alpha)) is not None:
                return solution
            warnings.warn(
                f"alpha={alpha:g} is lost in the rounding of the normal equations, so the weakest "
                "directions were dropped; use a larger alpha or solver='qr'",
                LinAlgWarning,
                stacklevel=2,
            )
        return self._root().solve(alpha)

    def spectrum(self) -> Spectrum:
        if is_graded(self.XX.diagonal()):
            return self._root().spectrum()
        values, V = _eigen(self.XX)
        return Spectrum(values, V, V.T @ self.XY / np.sqrt(values)[:, None], self.total, 1e-14)

    def normal(self) -> "GramProblem":
        return self

    def _root(self) -> RootProblem:
        """Factor with pivoting, as far as rounding allows, whatever the columns' units."""
        norms = np.sqrt(np.maximum(self.XX.diagonal(), 0))
        norms[norms == 0] = 1
        factor, pivots, rank, _ = lapack.dpstrf(self.XX / norms / norms[:, None])
        order = pivots - 1
        factor = np.triu(factor[:rank]) * norms[order]
        Y = self.XY[order[:rank]]
        if rank:
            Y = solve_triangular(factor[:, :rank], Y, trans="T")
        return RootProblem(factor[:, np.argsort(order)], Y, self.total, self.sizes)
