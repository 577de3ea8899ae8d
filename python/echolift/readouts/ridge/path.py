"""Ridge weights for any penalty, from one set of statistics."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._core import ridge as core
from ..._core import ridge_path
from ..._core.ridge_path import Centred
from ..._engine.blocks import Blocks
from ..._utils.runtime import run_lapack
from ..._utils.typing import Array
from .dense import cholesky, solve_factored, solve_shifted, warn_of_lost
from .huber import HuberProblem, HuberSolution, Preconditioner
from .statistics import Statistics, TimeFolds


class AlphaChoice(NamedTuple):
    """An alpha, and the candidates that it was chosen from."""

    alpha: float | Array  # one per target, unless they share it
    alphas: Array | None = None
    scores: Array | None = None  # averaged over the targets


class Spectrum(NamedTuple):
    """X = U S V' for the centred problem, without the values that are lost in rounding."""

    values: Array  # S squared
    directions: Array  # V, (n_features, rank)
    loadings: Array  # U'Y, (rank, n_targets)
    total: Array  # each target's sum of squares


@dataclass(frozen=True, eq=False)
class RidgePath:
    """The statistics of some rows, and the ridge solutions that follow from them.

    A solution minimises `|X w + c - y|^2 + alpha sum(factors * w^2)`, with the rows weighted.
    A path never changes: methods that add to it return a new one. It caches its
    factorisations, so only one thread at a time may solve on it.
    """

    statistics: Statistics
    precise: bool = False  # whether to gather a QR factor, with twice the Gram matrix's digits
    factors: Array | None = None  # one per feature; None is 1 for each
    folds: TimeFolds | None = None  # the same rows, if alpha is chosen on held-out blocks of time

    @classmethod
    def empty(cls, n_features: int, n_targets: int, *, intercept: bool = True) -> "RidgePath":
        """Return a path of no rows, which will gather their Gram matrix."""
        return cls(Statistics.empty(n_features, n_targets, centred=intercept))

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
        return self.centred.size

    @cached_property
    def _compiled(self) -> ridge_path.Path:
        settings = self.precise, self.factors, run_lapack, warn_of_lost
        return ridge_path.Path(self.statistics, self.folds, *settings)

    def _with_rows(self, sums: tuple[Any, ...], folds: tuple[Any, ...] | None) -> "RidgePath":
        in_time = None if folds is None else TimeFolds.of(*folds)
        return RidgePath(Statistics(*sums), self.precise, self.factors, in_time)

    @property
    def centred(self) -> Centred:
        """The problem about the means, whose solution v stands for the weights `scale * v`."""
        return self._compiled.centred()

    @cached_property
    def spectrum(self) -> Spectrum:
        """The singular values and vectors of the centred problem."""
        values, directions, loadings, total = self._compiled.spectrum()
        return Spectrum(values, directions.T, loadings, total)

    def normal_equations(self) -> tuple[Array, Array]:
        """Return X'X and X'Y of the centred problem."""
        return self._compiled.normal_equations(None)

    def left_out_misses(self, alpha: float) -> Array | None:
        """Return each row's targets less their predictions from the others, if rows are kept."""
        misses = self._compiled.left_out_misses(alpha)
        return misses if len(misses) else None

    def threads(self) -> AbstractContextManager[object]:
        """Return the limit on BLAS's threads that suits products of this size."""
        return self.statistics.threads()

    def extended(self, blocks: Blocks) -> "RidgePath":
        """Return the path of these rows and those of the blocks, in one pass."""
        return self._with_rows(*self._compiled.extended(blocks.read, blocks.n_rows, None))

    def merged(self, later: "RidgePath") -> "RidgePath":
        """Return the path of these rows and the later ones."""
        return self._with_rows(*self._compiled.merged(later._compiled, None))

    def with_room_for(self, n_rows: int) -> Statistics:
        """Return a copy of the statistics, in the form that would suit `n_rows` more rows."""
        return Statistics(*self._compiled.with_room_for(n_rows, None))

    def learn(
        self, blocks: Blocks, alphas: Array | None, *, auto: bool
    ) -> tuple["RidgePath", AlphaChoice, tuple[Array, Array]]:
        """Return what `extended`, `choose` and `solve` would, from one compiled call."""
        found = self._compiled.learn(blocks.read, blocks.n_rows, alphas, auto, None)
        rows, choice, (weights, intercepts) = found
        return self._with_rows(*rows), AlphaChoice(*choice), (weights.T, intercepts)

    def candidates(self) -> Array:
        """Return alphas, two per decade, over the whole range in which they have an effect."""
        return self._compiled.candidates(None)

    def scores(self, alphas: Array, *, auto: bool) -> Array:
        """Return generalised cross-validation's errors, per alpha and target."""
        return self._compiled.scores(alphas, auto, False, None)

    def best(self, alphas: Array, scores: Array) -> AlphaChoice:
        """Return the best alpha, by scores with a row per alpha and a column per target."""
        return AlphaChoice(*self._compiled.best(alphas, scores))

    def choose(self, alphas: Array | None, *, auto: bool = True) -> AlphaChoice:
        """Pick among the alphas, or among all, by `Ridge`'s criterion "auto" or else "gcv"."""
        return AlphaChoice(*self._compiled.choose(alphas, auto, None))

    def solve(self, alpha: float | Array, *, spectral: bool = False) -> tuple[Array, Array]:
        """Return (n_features, n_targets) weights and the intercepts, for one alpha or one each.

        `spectral` factors for all alphas, which costs several solves once and then nothing.
        """
        weights, intercepts = self._compiled.solve(alpha, spectral, None)
        return weights.T, intercepts

    def solve_each(self, alphas: Array, *, exact: bool = False) -> tuple[Array, Array]:
        """Return (n_features, n_alphas, n_targets) weights, and (n_alphas, n_targets) intercepts.

        It costs little more than one solve. Unless `exact`, an alpha lost in rounding gives NaN.
        """
        weights, intercepts = self._compiled.solve_each(alphas, exact, None)
        intercepts = intercepts.reshape(len(alphas), -1)
        return weights.reshape(*intercepts.shape, -1).transpose(2, 0, 1), intercepts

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
        return ColumnSolver(self.centred, *self.normal_equations())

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
        mean_share = self.centred.mean_share
        square = self.statistics.form == "gram" and not np.ndim(alpha) and alpha > 0
        if square and (factor := cholesky(self.normal_equations()[0], alpha)) is not None:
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
    XX: Array
    XY: Array

    def solve(self, alphas: Array) -> tuple[Array, Array] | None:
        """Solve as `RidgePath.solve` does, or return None if the alphas are lost in rounding.

        There is one alpha per column, and infinity leaves a column out.
        """
        XX, XY, used = self.XX, self.XY, np.isfinite(alphas)
        if not used.all():
            XX, XY = XX[used].compress(used, 1), XY[used]
        if (part := solve_shifted(XX, XY, alphas[used])) is None:
            return None
        solution = np.zeros_like(self.XY)
        solution[used] = part
        weights, intercepts = self.centred.fits(solution.T, False)
        return weights.T, intercepts
