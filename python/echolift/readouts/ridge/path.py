"""Ridge weights for any penalty, from one set of statistics."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._core import ridge as core
from ..._core.numerics import reflect_rows
from ..._engine.blocks import Blocks
from ..._utils.runtime import block_rows, one_blas_thread, row_slices
from ..._utils.typing import Array
from .centring import Centred
from .folds import TimeFolds
from .huber import HuberProblem, HuberSolution, Preconditioner
from .problem import GramProblem, Spectrum, cholesky, solve_factored, solve_shifted
from .statistics import Statistics

_MOST_ON_ONE_THREAD = 1500  # features
_MOST_COPIES = 4  # of the average row, for leave-one-out


class AlphaChoice(NamedTuple):
    """An alpha, and the candidates that it was chosen from."""

    alpha: float | Array  # one per target, unless they share it
    alphas: Array | None = None
    scores: Array | None = None  # averaged over the targets


@dataclass(frozen=True, eq=False)
class RidgePath:
    """The statistics of some rows, and the ridge solutions that follow from them.

    A solution minimises `|X w + c - y|^2 + alpha sum(factors * w^2)`, with the rows weighted.
    A path never changes: methods that add to it return a new one.
    """

    statistics: Statistics
    precise: bool = False  # whether to gather a QR factor, with twice the Gram matrix's digits
    factors: Array | None = None  # one per feature; None is 1 for each
    folds: TimeFolds | None = None  # the same rows, if alpha is chosen on held-out blocks of time

    @classmethod
    def empty(cls, n_features: int, n_targets: int, *, intercept: bool = True) -> "RidgePath":
        """Return a path of no rows, which will gather their Gram matrix."""
        return cls(Statistics(n_features, n_targets, centred=intercept))

    def __reduce__(self) -> tuple[Any, ...]:
        # Cached factorisations stay behind.
        return type(self), (self.statistics, self.precise, self.factors, self.folds)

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
        return self.centred.sums.size

    @cached_property
    def centred(self) -> Centred:
        """The problem without its intercept and factors."""
        if not self.n_rows:
            raise ValueError("no row has both a target and a positive weight")
        scale = None if self.factors is None else 1 / np.sqrt(self.factors)
        return Centred(self.statistics, precise=self.precise, scale=scale)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The singular values and vectors of the centred problem."""
        return self.centred.problem.spectrum()

    @cached_property
    def kept_rows(self) -> core.KeptRows | None:
        """Exact leave-one-out errors, as long as the rows are few beside the features."""
        if self.statistics.form != "rows" or self.n_rows < 3:
            return None
        rows, centred, found = self.statistics.matrix, self.statistics.centred, self.spectrum
        assert found.left is not None
        basis = found.left
        if centred:
            basis = reflect_rows(rows[:, 0], np.pad(basis, [(1, 0), (0, 0)]))
        kept = core.KeptRows(rows, centred, basis, found.values, found.loadings, found.total)
        # Among many copies new rows will be copies too, and leaving all out is the wrong test.
        return None if self.n_rows > _MOST_COPIES * (kept.n_distinct + 1 - centred) else kept

    @cached_property
    def _unit(self) -> float:
        """The average weight of a row, with which the candidates for alpha grow."""
        n_rows = self.kept_rows.n_distinct if self.kept_rows else self.n_rows
        return float(f"{self.centred.sums.weight / n_rows:.9g}")  # whatever the order of the sum

    @cached_property
    def _reduction(self) -> core.Reduction | None:
        is_gram = self.statistics.form == "gram"
        return self.centred.sums.reduction(self._unit, None) if is_gram else None

    def family(self, alphas: float | Array) -> core.Reduction | Spectrum:
        """Return the cheapest factorisation that serves all of these alphas."""
        reduction = None if "spectrum" in vars(self) else self._reduction
        return reduction if reduction and reduction.resolves(alphas).all() else self.spectrum

    def candidates(self) -> Array:
        """Return alphas, two per decade, over the whole range in which they have an effect."""
        reduction = None if "spectrum" in vars(self) else self._reduction
        return reduction.candidates() if reduction else self.spectrum.candidates(self._unit)

    def extended(self, blocks: Blocks) -> "RidgePath":
        """Return the path of these rows and those of the blocks, in one pass."""
        statistics, precise = self.statistics, self.precise
        if self.folds is None:
            return RidgePath(statistics.extended(blocks, precise=precise), precise, self.factors)
        later = self.folds.following(blocks, statistics, precise=precise)
        for part in later.parts:
            statistics = statistics.merged(part, precise=precise)
        return replace(self, statistics=statistics, folds=self.folds.merged(later, precise=precise))

    def merged(self, later: "RidgePath") -> "RidgePath":
        """Return the path of these rows and the later ones."""
        both = self.statistics.merged(later.statistics, precise=self.precise)
        folds = self.folds and later.folds and self.folds.merged(later.folds, precise=self.precise)
        return replace(self, statistics=both, folds=folds)

    def threads(self) -> AbstractContextManager[object]:
        """Keep small products on one thread: idle BLAS threads spin, and slow the reservoir's."""
        n = self.statistics.n_features
        small = min(n, len(self.statistics.matrix)) ** 2 * n <= _MOST_ON_ONE_THREAD**3
        return one_blas_thread() if small else nullcontext()

    def solve(self, alpha: float | Array, *, spectral: bool = False) -> tuple[Array, Array]:
        """Return (n_features, n_targets) weights and the intercepts, for one alpha or one each.

        `spectral` factors for all alphas, which costs several solves once and then nothing.
        """
        spectral = spectral or (not isinstance(alpha, float) and np.iterable(alpha))
        if not spectral and self.statistics.form == "gram" and self.n_rows and alpha > 0:
            penalties = alpha if self.factors is None else alpha * self.factors
            if len(solution := self.statistics.compiled().solve(penalties, None)):
                return solution[:-1], solution[-1]
        with self.threads():
            problem: Any = self.family(alpha) if spectral else self.centred.problem
            return self.centred.with_intercept(problem.solve(alpha))

    def solve_each(self, alphas: Array) -> tuple[Array, Array]:
        """Return (n_features, n_alphas, n_targets) weights, and (n_alphas, n_targets) intercepts.

        It costs little more than one solve. An alpha that is lost in rounding gives NaN.
        """
        alphas = np.asarray(alphas, float)
        with self.threads():
            reduction = self._reduction
            family = reduction if reduction and reduction.resolves(alphas).any() else self.spectrum
            return self.centred.with_intercept(family.solve_each(alphas), finite=False)

    def equivalent_rows(self, alpha: float | Array) -> tuple[Array, Array, float]:
        """Return X, Y and a weight per row that pose the same problem, in two rows per feature.

        With an alpha for each target, the least of them gives these rows the same solution.
        """
        centred, found, total = self.centred, self.spectrum, self.statistics.weight
        values = found.values[:, None]
        loadings = found.loadings * ((values + np.min(alpha)) / (values + alpha))
        steps = np.hstack([(found.directions * np.sqrt(found.values)).T, loadings])
        steps = np.vstack([steps, np.zeros(steps.shape[1])])
        steps *= np.sqrt(len(steps) / total)
        rows = np.r_[centred.feature_means, centred.target_means] + np.vstack([steps, -steps])
        n = self.statistics.n_features
        return rows[:, :n], rows[:, n:], total / len(rows)

    def by_column(self) -> "ColumnSolver":
        """Return a solver for many trials of one alpha per column, or per group of columns."""
        return ColumnSolver(self.centred, self.centred.problem.normal())

    def best(self, alphas: Array, scores: Array) -> AlphaChoice:
        """Return each target's best alpha, by scores with a row per alpha and a column per target.

        Targets that add up to a constant, as one-hot labels do, share one, so that the outputs do.
        """
        if scores.shape[1] == 1:
            return AlphaChoice(float(alphas[scores.argmin()]), alphas, scores[:, 0])
        varying = self.centred.shares > 0
        mean = scores[:, varying].mean(axis=1) if varying.any() else scores[:, 0]
        shared = float(alphas[mean.argmin()])
        if self.statistics.compiled().targets_add_up():
            return AlphaChoice(shared, alphas, mean)
        return AlphaChoice(np.where(varying, alphas[scores.argmin(axis=0)], shared), alphas, mean)

    def choose(self, alphas: Array, *, auto: bool = True) -> AlphaChoice:
        """Pick among the alphas without the rows, by `Ridge`'s criterion "auto" or else "gcv"."""
        if auto and self.kept_rows:
            scores = self.kept_rows.scores(alphas, None)
        else:
            scores = self.family(alphas).scores(alphas, self.centred.n_rows, auto)
        if self.folds and self.folds.is_short:
            cautious = min(core.CAUTIOUS_SHARE * self.size, alphas.max())
            scores[alphas < cautious] = np.inf
        elif self.folds:
            scores = self._scores_in_time(self.folds, alphas, scores)
        return self.best(alphas, scores)

    def _scores_in_time(self, folds: TimeFolds, alphas: Array, single: Array) -> Array:
        (first, *halves), n, precise = folds.parts, self.statistics.n_features, self.precise
        # In the form of the whole, a half is solved as quickly and as precisely.
        first = first.with_room_for(self.n_rows - first.n_rows, precise=precise)
        factors = np.ones(n) if self.factors is None else self.factors
        errors, gains = np.zeros((2, *single.shape))
        for learnt, held in halves, halves[::-1]:
            path = RidgePath(first.merged(learnt, precise=precise), precise, self.factors)
            for part in row_slices(len(alphas), block_rows(n * single.shape[1])):
                weights, intercepts = path.solve_each(alphas[part])
                coefs = weights.transpose(1, 2, 0)
                errors[part] += held.compiled().squared_errors(coefs, intercepts)
                gains[part] += np.einsum("iat,iat,i->at", weights, weights, factors) / 2
        shares, weight = self.centred.shares, self.statistics.weight
        errors *= shares * weight / sum(half.weight for half in halves)
        steps = folds.steps * shares * weight / (2 * sum(part.n_rows for part in folds.parts))
        return core.scores_in_time(errors, single, gains * (shares * self.size / n), steps)

    def penalised_errors(self, alphas: Array, errors: Array, steps: float) -> Array:
        """Raise held-out mean squared errors for large weights, as a choice on blocks of time does.

        `steps` is half the mean square of the targets' changes from row to row.
        """
        shares, weight = self.centred.shares, self.statistics.weight
        if not shares.all() or errors.min() <= steps:
            return errors
        variance = np.mean(1 / shares) / weight
        weights = self.solve_each(alphas)[0]
        gains = np.square(weights).mean(axis=(0, 2))[:, None] * self.size / (weight * variance)
        found = errors[:, None] / variance
        scores = core.scores_in_time(found, found, gains, np.array([steps / variance]))
        return variance * scores[:, 0]

    def preconditioner(self, alpha: float | Array) -> Preconditioner:
        """Return the inverse of the ridge matrix, factored once."""
        problem, mean_share = self.centred.problem, self.centred.mean_share
        square = isinstance(problem, GramProblem) and not np.ndim(alpha) and alpha > 0
        if square and (factor := cholesky(problem.normal().XX, alpha)) is not None:
            return Preconditioner(lambda pull: solve_factored([factor], pull), mean_share, None)
        V, values = self.spectrum.directions, self.spectrum.values[:, None] + alpha
        return Preconditioner(lambda pull: V @ (V.T @ pull / values), mean_share, V)

    def solve_huber(
        self, blocks: Blocks, alpha: float, delta: Any, *, n_passes: int = 15, tol: float = 1e-6
    ) -> HuberSolution:
        """Solve with the loss r^2 for residuals up to delta, and 2 delta |r| - delta^2 beyond.

        `blocks` are this path's rows, and `delta` is one number or one per target. It stops after
        `n_passes`, or at a relative excess of `tol`, and never ends above its start.
        """
        deltas = np.asarray(delta, float)
        if deltas.shape not in ((), (blocks.n_targets,)) or not (deltas > 0).all():
            raise ValueError(f"delta must be a positive number, or one per target; got {delta!r}")
        problem = HuberProblem(self.centred, blocks)
        start, deltas = problem.point(*self.solve(alpha)), np.broadcast_to(deltas, blocks.n_targets)
        return problem.descend(start, self.preconditioner(alpha), alpha, deltas, n_passes, tol)


@dataclass(frozen=True, eq=False)
class ColumnSolver:
    """A path's normal equations, for penalties that differ between columns."""

    centred: Centred
    normal: GramProblem

    def solve(self, alphas: Array) -> tuple[Array, Array] | None:
        """Solve as `RidgePath.solve` does, or return None if the alphas are lost in rounding.

        There is one alpha per column, and infinity leaves a column out.
        """
        centred, normal, used = self.centred, self.normal, np.isfinite(alphas)
        if used.all():
            solution = solve_shifted(normal.XX, normal.XY, alphas)
        else:
            part = solve_shifted(normal.XX[used].compress(used, 1), normal.XY[used], alphas[used])
            if (solution := part) is not None:
                solution = np.zeros_like(normal.XY)
                solution[used] = part
        if solution is None:
            return None
        return centred.with_intercept(solution, finite=False)
