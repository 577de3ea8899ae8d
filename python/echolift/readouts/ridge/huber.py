"""Ridge under the Huber loss, by passes over clipped residuals.

The loss of a residual r is r^2 up to delta, and 2 delta |r| - delta^2 beyond. Its curvature is at
most that of the squared loss, so the ridge matrix, factored once, gives steps that always descend.
L-BFGS on top of that factor learns how much longer they may be.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core import numerics
from ..._core.ridge_path import Centred
from ..._engine.blocks import Blocks
from ..._utils.typing import Array


class HuberSolution(NamedTuple):
    """The weights found, and how near the least objective they are."""

    weights: Array  # (n_features, n_targets)
    intercepts: Array  # (n_targets,)
    passes: int
    excess: float  # of the objective over its least, relative; an estimate for the worst target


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
        return np.vstack([point[:1] if self.mean_share else 0 * point[:1], solution])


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
        return np.vstack([offset, weights / centred.scale[:, None]])

    def weights(self, point: Array) -> tuple[Array, Array]:
        weights, intercepts = self.centred.fits(point[1:].T, True)
        return weights.T, intercepts + point[0]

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
        start, limits = precondition.confined(point), (n_passes, tol)
        point, passes, excess = numerics.descend_huber(
            self.centred, self.blocks.read, precondition, start, alpha, delta, *limits
        )
        return HuberSolution(*self.weights(point), passes, excess)
