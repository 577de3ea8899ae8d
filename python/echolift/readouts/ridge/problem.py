"""Ridge problems with the intercept eliminated, and their direct solutions."""

import warnings
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import LinAlgWarning, cho_solve, lapack, solve_triangular

from ..._utils.runtime import interruptible
from ..._utils.typing import Array
from .statistics import Statistics, fold_rows

EPS = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Spectrum:
    """X = U S V', which solves the problem for every alpha at once."""

    values: Array  # S squared, without those lost in rounding
    directions: Array  # V, (n_features, rank)
    loadings: Array  # U'Y, (rank, n_targets)
    total: Array  # each target's sum of squares
    precision: float  # the smallest alpha that means anything, relative to the largest value

    def solve(self, alpha: float) -> Array:
        gains = np.sqrt(self.values) / (self.values + alpha)
        return self.directions @ (gains[:, None] * self.loadings)

    def candidates(self) -> Array:
        """Return alphas, two a decade, over the whole range in which they have an effect."""
        if not len(self.values):
            return np.ones(1)
        top = np.log10(self.values.max())
        bottom = max(top + np.log10(self.precision), np.log10(self.values.min()) - 10)
        return 10 ** (np.arange(np.ceil(2 * bottom), np.ceil(2 * top) + 5) / 2)

    def scores(self, alphas: Array, n_rows: float) -> Array:
        """Return an estimate of the relative error on new rows, for each alpha.

        It is generalised cross-validation where rows are plentiful. That interpolates noise now and
        then when few rows are spare, so there it gives way to the marginal likelihood.
        """
        shares = self.loadings**2 / np.where(self.total > 0, self.total, 1)
        explained = shares.mean(axis=1)
        unexplained = max(np.mean(self.total > 0) - explained.sum(), 100 * EPS)
        removed = np.maximum(alphas[:, None] / (self.values + alphas[:, None]), EPS**2)
        n_rows = max(n_rows, 1)
        spare = max(n_rows - len(self.values), 0)
        free = np.maximum(spare + removed.sum(axis=1), EPS)
        validation = (unexplained + removed**2 @ explained) * (n_rows / free) ** 2
        likelihood = (unexplained + removed @ explained) / np.exp(np.log(removed).sum(1) / n_rows)
        trust = spare / (spare + 30)
        return validation**trust * likelihood ** (1 - trust)


class Problem(Protocol):
    def solve(self, alpha: float) -> Array:
        """Return the (n_features, n_targets) minimiser of |Xw - Y|^2 + alpha |w|^2."""

    def spectrum(self) -> Spectrum: ...


def cholesky(gram: Array, alpha: float) -> Array | None:
    """Return the lower factor of gram + alpha I, or None if rounding has made it indefinite."""
    shifted = gram.copy()
    shifted.flat[:: len(gram) + 1] += alpha
    try:
        return interruptible(lambda: np.linalg.cholesky(shifted), flops=len(gram) ** 3 / 3)
    except np.linalg.LinAlgError:
        return None


def _eigen(gram: Array) -> tuple[Array, Array]:
    values, vectors = interruptible(lambda: np.linalg.eigh(gram), flops=10 * len(gram) ** 3)
    kept = values > max(8 * EPS * values[-1], 1e-280)
    return values[kept], vectors[:, kept]


def _is_graded(squares: Array) -> bool:
    """Tell whether columns differ so much in size that eigenvalues would lose the small ones."""
    varying = squares[squares > 0]
    return len(varying) > 0 and varying.max() > min(1e6 * np.median(varying), 1e10 * varying.min())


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
            factor = np.zeros((n + self.Y.shape[1],) * 2, order="F")
            factor[:n, :n], factor[:n, n:] = self.X, self.Y
            factor = fold_rows(factor, np.sqrt(alpha) * np.eye(n, len(factor)), triangular=True)
            return solve_triangular(factor[:n, :n], factor[:n, n:], check_finite=False)
        if self.triangular and self._has_full_rank():
            return solve_triangular(self.X, self.Y, check_finite=False)
        return self.spectrum().solve(alpha)

    def _has_full_rank(self) -> bool:
        # Substitution ignores the columns' units, where singular values do not.
        if not self.sizes.all():
            return False
        scaled = self.X / self.sizes
        return bool(lapack.dtrcon(scaled)[0] * np.abs(scaled).sum(axis=0).max() > 64 * EPS)

    def spectrum(self) -> Spectrum:
        graded = _is_graded(np.einsum("ij,ij->j", self.X, self.X))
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
        )


@dataclass(frozen=True)
class DualProblem:
    """Fewer rows than features: works with the small matrix XX'."""

    root: RootProblem

    def _kernel(self) -> Array:
        X = self.root.X
        return interruptible(lambda: X @ X.T, flops=X.size * len(X))

    def solve(self, alpha: float) -> Array:
        factor = cholesky(self._kernel(), alpha) if alpha > 0 else None
        if factor is None:
            return self.root.solve(alpha)
        return self.root.X.T @ cho_solve((factor.T, False), self.root.Y, check_finite=False)

    def spectrum(self) -> Spectrum:
        values, U = _eigen(self._kernel())
        directions = self.root.X.T @ (U / np.sqrt(values))
        return Spectrum(values, directions, U.T @ self.root.Y, self.root.total, 1e-14)


@dataclass(frozen=True)
class GramProblem:
    """The normal equations."""

    XX: Array
    XY: Array
    total: Array
    sizes: Array

    def solve(self, alpha: float) -> Array:
        if alpha > 0:
            if (factor := cholesky(self.XX, alpha)) is not None:
                return cho_solve((factor.T, False), self.XY, check_finite=False)
            warnings.warn(
                f"alpha={alpha:g} is lost in the rounding of the normal equations, so the weakest "
                "directions were dropped; use a larger alpha or solver='qr'",
                LinAlgWarning,
                stacklevel=2,
            )
        return self._root().solve(alpha)

    def spectrum(self) -> Spectrum:
        if _is_graded(self.XX.diagonal()):
            return self._root().spectrum()
        values, V = _eigen(self.XX)
        return Spectrum(values, V, V.T @ self.XY / np.sqrt(values)[:, None], self.total, 1e-14)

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


@dataclass(frozen=True)
class Centred:
    """A problem about the weighted means, and what is needed to put the intercept back."""

    problem: Problem
    feature_means: Array
    target_means: Array
    n_rows: float  # less one for the intercept
    lost: Array  # what rounding took from the means, features first

    def with_intercept(self, solution: Array) -> tuple[Array, Array]:
        """Return (n_targets, n_features) and (n_targets,) weights."""
        # The terms cancel, and a free run adds up whatever bias their rounding leaves.
        means = np.r_[self.feature_means, self.target_means].astype(np.longdouble) + self.lost
        intercept = (means[len(solution) :] - means[: len(solution)] @ solution).astype(np.float64)
        if not (np.isfinite(solution).all() and np.isfinite(intercept).all()):
            raise ValueError("the readout's weights overflow; scale X and y, or raise alpha")
        return solution.T, intercept


def centre(statistics: Statistics, *, precise: bool) -> Centred:
    """Pose the problem that the statistics describe; `precise` avoids squaring its condition."""
    matrix, n, centred = statistics.matrix, statistics.n_features, statistics.centred
    gram = statistics.form == "gram"
    with np.errstate(over="ignore", invalid="ignore"):
        squares = matrix.diagonal() if gram else np.einsum("ij,ij->j", matrix, matrix)
        if not np.isfinite(squares.sum()):
            raise ValueError("the features or targets are so large that their squares overflow")
    weight = squares[0]
    sums = matrix[0, 1:] if gram else matrix[:, 0] @ matrix[:, 1:]
    means = sums / weight if centred else np.zeros_like(sums)

    sizes = np.hypot(np.sqrt(squares[1 : n + 1]), np.sqrt(weight) * statistics.shift[:n])

    problem: Problem
    if gram:
        inner = matrix[1:, 1:] + matrix[1:, 1:].T
        np.fill_diagonal(inner, squares[1:])
        inner -= np.outer(sums, means)
        problem = GramProblem(inner[:n, :n], inner[:n, n:], inner.diagonal()[n:], sizes)
    elif statistics.form == "factor":
        # The first row of R holds the means, and the rest is the factor of the centred rows.
        R = matrix[1:, 1:]
        if not centred:
            R = fold_rows(np.array(R, order="F"), matrix[:1, 1:])
        problem = RootProblem(
            R[:n, :n], R[:n, n:], (R[:, n:] ** 2).sum(axis=0), sizes, triangular=True
        )
    else:
        rows = matrix[:, 1:]
        if centred and len(rows) > 1:
            # A reflection that takes the column of ones to the first axis centres the other rows.
            # Subtracting means would leave a singular value that is only rounding.
            length = np.sqrt(weight)
            rows = rows[1:] - np.outer(
                matrix[1:, 0], (sums / length + rows[0]) / (length + matrix[0, 0])
            )
        elif centred:
            rows = np.zeros_like(rows)
        root = RootProblem(rows[:, :n], rows[:, n:], (rows[:, n:] ** 2).sum(axis=0), sizes)
        problem = (
            root
            if precise or len(rows) > n or _is_graded(squares[1 : n + 1])
            else DualProblem(root)
        )

    rounded = means + statistics.shift
    lost = means - (rounded - statistics.shift)
    # Whole weights count as repeated rows, and small ones do not make the rows fewer.
    return Centred(
        problem, rounded[:n], rounded[n:], max(weight, statistics.n_rows) - centred, lost
    )
