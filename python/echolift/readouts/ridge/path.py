"""Ridge weights for any penalty, from one set of statistics."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ..._engine.blocks import Blocks
from ..._utils.params import check_int, check_real
from ..._utils.runtime import interruptible, one_blas_thread
from ..._utils.typing import Array
from .centring import Centred, centre
from .huber import HuberProblem, HuberSolution, Preconditioner
from .leave_one_out import KeptRows, left_out_errors
from .problem import Spectrum
from .statistics import Statistics
from .tridiagonal import Reduction

_MOST_ON_ONE_THREAD = 1500  # features


@dataclass(frozen=True, eq=False)
class RidgePath:
    """The statistics of some rows, and the ridge solutions that follow from them.

    A solution minimises `|X w + c - y|^2 + alpha sum(factors * (w - prior)^2)`, with the rows
    weighted. A path never changes: methods that add to it return a new one.

    Parameters
    ----------
    statistics : Statistics
        What is kept of the rows.
    precise : bool, default=False
        Whether to gather a QR factor, which keeps twice the digits of the Gram matrix.
    factors : ndarray of shape (n_features,) or None, default=None
        Positive factors on alpha. None is 1 for every column.
    prior : ndarray of shape (n_features, n_targets) or None, default=None
        The weights to shrink towards. None is zero.
    """

    statistics: Statistics
    precise: bool = False
    factors: Array | None = None
    prior: Array | None = None

    @classmethod
    def empty(cls, n_features: int, n_targets: int, *, intercept: bool = True) -> "RidgePath":
        """Return a path of no rows, which will gather their Gram matrix."""
        return cls(Statistics(n_features, n_targets, centred=intercept))

    def __reduce__(self) -> tuple[Any, ...]:
        # Cached factorisations stay behind.
        return type(self), (self.statistics, self.precise, self.factors, self.prior)

    @property
    def n_rows(self) -> int:
        """The number of rows with a positive weight."""
        return self.statistics.n_rows

    @property
    def solver(self) -> str:
        """Either "qr" or "cholesky". Once the rows are summed up, their form settles it."""
        form = self.statistics.form
        return "qr" if form == "factor" or (form == "rows" and self.precise) else "cholesky"

    @property
    def size(self) -> float:
        """The centred features' sum of squares, against which an alpha is large or small."""
        return self.centred.problem.size()

    @cached_property
    def centred(self) -> Centred:
        """The problem without its intercept, factors and prior."""
        if not self.n_rows:
            raise ValueError("no row has both a target and a positive weight")
        scale = None if self.factors is None else 1 / np.sqrt(self.factors)
        return centre(self.statistics, precise=self.precise, scale=scale, prior=self.prior)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The singular values and vectors of the centred problem."""
        return self.centred.problem.spectrum()

    @cached_property
    def kept_rows(self) -> KeptRows | None:
        """Exact leave-one-out errors, as long as the rows are few beside the features."""
        if self.statistics.form != "rows" or self.n_rows < 3:
            return None
        kept = KeptRows(self.statistics, self.centred, self.spectrum)
        return None if kept.mostly_copies else kept

    @cached_property
    def _reduction(self) -> Reduction | None:
        return Reduction.of(self.centred.problem)

    def _family(self, alphas: Array) -> Reduction | Spectrum:
        """Return the cheapest factorisation that serves all of these alphas."""
        reduction = None if "spectrum" in vars(self) else self._reduction
        return reduction if reduction and reduction.resolves(alphas).all() else self.spectrum

    def candidates(self) -> Array:
        """Return alphas, two per decade, over the whole range in which they have an effect."""
        return self._family(np.empty(0)).candidates()

    def extended(self, blocks: Blocks) -> "RidgePath":
        """Return the path of these rows and those of the blocks, in one pass."""
        return replace(self, statistics=self.statistics.extended(blocks, precise=self.precise))

    def merged(self, other: "RidgePath") -> "RidgePath":
        """Return the path of both sets of rows."""
        both = self.statistics.merged(other.statistics, precise=self.precise)
        return replace(self, statistics=both)

    def with_prior(self, prior: Array | None) -> "RidgePath":
        """Return the path that shrinks towards these (n_features, n_targets) weights."""
        return replace(self, prior=None if prior is None else self._as_weights("prior", prior))

    def threads(self) -> AbstractContextManager[object]:
        """Keep small products on one thread: idle BLAS threads spin, and slow the reservoir's."""
        n = self.statistics.n_features
        small = min(n, len(self.statistics.matrix)) ** 2 * n <= _MOST_ON_ONE_THREAD**3
        return one_blas_thread() if small else nullcontext()

    def solve(self, alpha: float, *, spectral: bool = False) -> tuple[Array, Array]:
        """Solve for one alpha.

        Parameters
        ----------
        alpha : float
            The penalty, which may be 0.
        spectral : bool, default=False
            Whether to factor for all alphas. It costs several solves once, and then nothing.

        Returns
        -------
        weights : ndarray of shape (n_features, n_targets)
        intercepts : ndarray of shape (n_targets,)
        """
        problem = self._family(np.array([alpha], float)) if spectral else self.centred.problem
        return self.centred.with_intercept(problem.solve(alpha))

    def solve_each(self, alphas: Array) -> tuple[Array, Array]:
        """Solve for many alphas at little more than the cost of one.

        Parameters
        ----------
        alphas : array-like of shape (n_alphas,)
            The penalties.

        Returns
        -------
        weights : ndarray of shape (n_features, n_alphas, n_targets)
            NaN for an alpha that is lost in rounding.
        intercepts : ndarray of shape (n_alphas, n_targets)
        """
        alphas = np.asarray(alphas, float)
        with self.threads():
            centred, reduction = self.centred, self._reduction
            if reduction and (usable := reduction.resolves(alphas)).any():
                solutions = reduction.solve_each(np.where(usable, alphas, alphas.max()))
                solutions[:, ~usable] = np.nan
            else:
                solutions = np.stack([self.spectrum.solve(alpha) for alpha in alphas], axis=1)
            weights = centred.scaled(solutions)
            if self.prior is not None:
                weights = weights + self.prior[:, None]
            return weights, centred.target_means - np.tensordot(centred.feature_means, weights, 1)

    def equivalent_rows(self) -> tuple[Array, Array, float]:
        """Return X, Y and a weight per row that pose the same problem, in two rows per feature."""
        centred, found, first = self.centred, self.spectrum, self.statistics.matrix[:, 0]
        total = float(first[0] if self.statistics.form == "gram" else first @ first)
        steps = np.hstack([(found.directions * np.sqrt(found.values)).T, found.loadings])
        steps = np.vstack([steps, np.zeros(steps.shape[1])])
        steps *= np.sqrt(len(steps) / total)
        rows = np.r_[centred.feature_means, centred.target_means] + np.vstack([steps, -steps])
        n = self.statistics.n_features
        return rows[:, :n], rows[:, n:], total / len(rows)

    def by_column(self) -> "ColumnSolver":
        """Return a solver for many trials of one alpha per column, or per group of columns."""
        normal = self.centred.problem.normal()
        # In LAPACK's order, which saves a transposition in every solve.
        normal = replace(normal, XY=np.asfortranarray(normal.XY))
        return ColumnSolver(replace(self.centred, problem=normal))

    def scores(self, alphas: Array, *, blend: bool = True) -> Array:
        """Estimate each alpha's error on new rows by generalised cross-validation.

        Parameters
        ----------
        alphas : ndarray of shape (n_alphas,)
            The penalties.
        blend : bool, default=True
            Whether to lean on the marginal likelihood where there are few more rows than features.

        Returns
        -------
        ndarray of shape (n_alphas,)
            Shares of each target's variance, averaged over the targets.
        """
        alphas = np.asarray(alphas, float)
        return self._family(alphas).scores(alphas, self.centred.n_rows, blend=blend)

    def left_out_errors(self, blocks: Blocks, alphas: Array) -> Array:
        """Return each alpha's exact leave-one-out error, in one more pass.

        Parameters
        ----------
        blocks : Blocks
            The rows of this path. Each is left out with all of its weight.
        alphas : ndarray of shape (n_alphas,)
            The penalties.

        Returns
        -------
        ndarray of shape (n_alphas,)
            Shares of each target's variance, averaged over the targets that vary.
        """
        return left_out_errors(
            self.centred,
            lambda: self.spectrum,
            blocks,
            np.asarray(alphas, float),
            n_rows=self.n_rows,
            precise=self.precise,
        )

    def preconditioner(self, alpha: float) -> Preconditioner:
        """Return the inverse of the ridge matrix, factored once."""
        return Preconditioner.of(self.centred, lambda: self.spectrum, alpha)

    def solve_huber(
        self,
        blocks: Blocks,
        alpha: float,
        delta: float | Array,
        *,
        start: tuple[Array, Array] | None = None,
        prior: Array | None = None,
        n_passes: int = 15,
        tol: float = 1e-6,
    ) -> HuberSolution:
        """Solve with the loss r^2 for residuals up to delta, and 2 delta |r| - delta^2 beyond.

        Parameters
        ----------
        blocks : Blocks
            The rows of this path, with the same weights, in float32 or float64.
        alpha : float
            The penalty, on the same scale as for the squared loss.
        delta : float or ndarray of shape (n_targets,)
            The positive threshold, in the targets' units.
        start : (weights, intercepts) or None, default=None
            Where to begin, shaped as `solve` returns them. None is the squared loss's solution.
        prior : ndarray of shape (n_features, n_targets) or None, default=None
            The weights to shrink towards. None is the path's own prior.
        n_passes : int, default=15
            The most passes over the blocks. The objective never ends above its start.
        tol : float, default=1e-6
            The objective's relative excess at which to stop sooner.

        Returns
        -------
        HuberSolution
            A named tuple of `weights` (n_features, n_targets), `intercepts` (n_targets,), the
            `passes` made and the estimated `excess`.
        """
        alpha, tol = check_real("alpha", alpha, at_least=0), check_real("tol", tol, above=0)
        n_passes = check_int("n_passes", n_passes, at_least=1)
        deltas = np.asarray(delta, float)
        if deltas.shape not in ((), (blocks.n_targets,)) or not (deltas > 0).all():
            raise ValueError(f"delta must be a positive number, or one per target; got {delta!r}")
        path = self if prior is None else self.with_prior(prior)
        weights, intercepts = path.solve(alpha) if start is None else start
        problem = HuberProblem(path.centred, blocks)
        return problem.descend(
            problem.point(self._as_weights("start", weights), intercepts),
            path.preconditioner(alpha),
            alpha,
            np.broadcast_to(deltas, blocks.n_targets),
            n_passes,
            tol,
        )

    def _as_weights(self, name: str, values: Array) -> Array:
        n = self.statistics.n_features
        values, shape = np.asarray(values, float), (n, len(self.statistics.shift) - n)
        if values.shape != shape:
            raise ValueError(f"{name} must have shape {shape}; got {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError(f"{name} holds NaN or infinity")
        return values


@dataclass(frozen=True, eq=False)
class ColumnSolver:
    """A path's normal equations, for penalties that differ between columns."""

    centred: Centred

    def solve(self, alphas: Array) -> tuple[Array, Array] | None:
        """Solve with one alpha per column.

        Parameters
        ----------
        alphas : ndarray of shape (n_features,)
            The penalties. Infinity leaves a column out.

        Returns
        -------
        (weights, intercepts) or None
            As from `RidgePath.solve`, or None if the alphas are lost in rounding.
        """
        centred, normal = self.centred, self.centred.problem.normal()
        used = np.isfinite(alphas)
        if used.all():
            solution = _solve_shifted(normal.XX.copy(), normal.XY, alphas)
        else:
            part = _solve_shifted(normal.XX[used].compress(used, 1), normal.XY[used], alphas[used])
            if (solution := part) is not None:
                solution = np.zeros_like(normal.XY)
                solution[used] = part
        if solution is None:
            return None
        weights = centred.weights(solution)
        return weights, centred.target_means - centred.feature_means @ weights


def _solve_shifted(gram: Array, products: Array, alphas: Array) -> Array | None:
    """Factor and solve in one call that overwrites `gram`: a search makes hundreds of these."""
    if not len(gram):
        return products
    gram.flat[:: len(gram) + 1] += alphas
    solve = partial(lapack.dposv, gram.T, products, lower=1, overwrite_a=1)
    _, solution, failed = interruptible(solve, flops=len(gram) ** 3 / 3)
    return None if failed else solution
