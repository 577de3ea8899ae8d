"""Ridge under the Huber loss, by passes over clipped residuals.

The loss of a residual r is r^2 up to delta, and 2 delta |r| - delta^2 beyond. Its curvature is at
most that of the squared loss, so the ridge matrix, factored once, gives steps that always descend.
L-BFGS on top of that factor learns how much longer they may be.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core import ridge as core
from ..._engine.blocks import Blocks
from ..._utils.runtime import row_slices
from ..._utils.typing import Array
from .centring import Centred
from .problem import EPS

# Features per slice of a block, so that the second product finds them in the cache.
_SLICE_VALUES = 1 << 19


class HuberSolution(NamedTuple):
    """The weights found, and how near the least objective they are."""

    weights: Array  # (n_features, n_targets)
    intercepts: Array  # (n_targets,)
    passes: int
    excess: float  # of the objective over its least, relative; an estimate for the worst target


class ClippedSums(NamedTuple):
    """Weighted sums over the rows, per target, with c the clipped residual."""

    pull: Array  # [1, X]'c, with the problem's centred and scaled X
    loss: Array
    squares: Array  # of c
    inside: Array  # the share of the weight on rows that were not clipped
    rounding: Array  # what the features' precision leaves uncertain in `squares`


@dataclass(frozen=True)
class Preconditioner:
    """The inverse of the ridge matrix, for points as `HuberProblem` has them."""

    inverse: Callable[[Array], Array]
    mean_share: float
    directions: Array | None  # what the rows span, if the inverse is confined to that

    def __call__(self, gradient: Array) -> Array:
        return np.vstack([self.mean_share * gradient[:1], self.inverse(gradient[1:])])

    def confined(self, point: Array) -> Array:
        """Drop the part of a point that no step could change. It is zero at the minimum."""
        V = self.directions
        solution = point[1:] if V is None else V @ (V.T @ point[1:])
        return np.vstack([point[:1] * bool(self.mean_share), solution])


@dataclass(frozen=True)
class HuberProblem:
    """The rows of a centred problem, to be read again.

    A point has one column per target: the output at the features' means, less the target's mean,
    and below it a solution of the centred problem.
    """

    centred: Centred
    blocks: Blocks

    def point(self, weights: Array, intercepts: Array) -> Array:
        centred = self.centred
        offset = intercepts + centred.feature_means @ weights - centred.target_means
        solution = weights if centred.scale is None else weights / centred.scale[:, None]
        return np.vstack([offset, solution])

    def weights(self, point: Array) -> tuple[Array, Array]:
        weights, intercepts = self.centred.with_intercept(point[1:])
        return weights, intercepts + point[0]

    def sums(self, point: Array, delta: Array) -> ClippedSums:
        """Make one pass, with two products in the features' own dtype."""
        centred = self.centred
        weights = centred.scaled(point[1:])
        intercepts = centred.target_means + point[0] - centred.feature_means @ weights
        product = np.zeros(weights.shape[::-1])
        total, loss, squares, inside = np.zeros((4, len(delta)))
        weight, precision = 0.0, EPS
        with np.errstate(over="ignore", invalid="ignore"):
            for features, targets, weighting in self.blocks.read():
                own = weights.astype(features.dtype, copy=False)
                precision = max(precision, float(np.finfo(features.dtype).eps))
                for part in row_slices(len(features), max(256, _SLICE_VALUES // max(own.shape))):
                    residuals = targets[part] - intercepts
                    residuals -= features[part] @ own
                    clipped = np.minimum(np.maximum(residuals, -delta), delta)
                    counts = np.ones(len(clipped)) if weighting is None else weighting[part]
                    pull = clipped if weighting is None else clipped * counts[:, None]
                    product += pull.astype(features.dtype, copy=False).T @ features[part]
                    total += counts @ clipped
                    loss += _dots(pull, residuals)
                    squares += _dots(pull, clipped)
                    inside += counts @ (clipped == residuals)
                    weight += counts.sum()
            pull = centred.scaled(product.T - np.outer(centred.feature_means, total))
        if not (np.isfinite(pull).all() and np.isfinite(loss).all()):
            raise ValueError("the residuals overflow; scale X and y")
        terms = centred.sizes**2 @ weights**2 + weight * (intercepts**2 + centred.target_means**2)
        rounding = (4 * precision) ** 2 * terms + np.finfo(float).tiny
        return ClippedSums(
            np.vstack([total, pull]), 2 * loss - squares, squares, inside / weight, rounding
        )

    def descend(
        self,
        point: Array,
        precondition: Preconditioner,
        alpha: float | Array,
        delta: Array,
        n_passes: int,
        tol: float,
    ) -> HuberSolution:
        """Minimise for every target at once, each with its own steps."""

        def evaluate(point: Array, gradient: Array, facts: Array) -> None:
            sums, penalty = self.sums(point, delta), alpha * _dots(point[1:], point[1:])
            gradient[:] = half_gradient(sums, point, alpha)
            # Far outliers would swell the objective, and so hide any excess.
            size = sums.squares + penalty + sums.rounding / tol
            facts[:] = sums.loss + penalty, size, sums.inside

        def inverse(gradient: Array, out: Array) -> None:
            out[:] = precondition(gradient)

        point = np.ascontiguousarray(precondition.confined(point))
        passes, excess = core.descend_huber(point, evaluate, inverse, tol, n_passes)
        return HuberSolution(*self.weights(point), passes, excess)


def half_gradient(sums: ClippedSums, point: Array, alpha: float | Array) -> Array:
    """Return half the objective's gradient at the point that the sums were taken at."""
    gradient = -sums.pull
    gradient[1:] += alpha * point[1:]
    return gradient


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b)
