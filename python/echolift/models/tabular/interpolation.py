"""Widths for exact interpolation.

Broad units interpolate smooth data far better than narrow ones, until rounding keeps the surface
from passing through the points. The search stops at whichever limit comes first.
"""

import numpy as np

from ..._core import hidden_layer
from ..._utils.runtime import interruptible
from ..._utils.typing import Array
from ...expansions.layer import expand
from ...expansions.rbf.features import RBFFeatures
from .breadth import Sample

# About where the pseudoinverse cuts off, relative to the largest singular value.
_CUTOFF = 2e-14
# How far the surface may miss a point, relative to the range of the targets.
_MISS = 1e-7
_FACTORS = 2.0 ** np.arange(0, 5.5, 0.5)


def _left_out_error(features: RBFFeatures, widths: Array, targets: Array) -> float:
    """Return the leave-one-out error, or infinity if the widths cannot interpolate."""
    centers, kernel = features.centers_, features.kernel
    matrix = expand(hidden_layer.radial(centers, widths, kernel, bool(features.normalize)), centers)
    # All but one of a multiquadric matrix's eigenvalues are negative.
    shift = _CUTOFF * matrix.sum(axis=1).max() * (-1 if kernel == "multiquadric" else 1)
    matrix.flat[:: len(matrix) + 1] += shift
    # As in ridge's dual form, a left-out miss is a weight over the inverse's diagonal. But ridge
    # inverts XX', which is positive and squares the condition. This is X itself, which may be
    # indefinite, and is not symmetric if normalised, so it needs LU and not the ridge path.
    inverse = interruptible(lambda: np.linalg.inv(matrix), flops=2 * len(matrix) ** 3)
    weights = inverse @ targets
    if np.abs(shift * weights).max() > _MISS:
        return np.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.square(weights / inverse.diagonal()[:, None]).mean())


def interpolating_widths(features: RBFFeatures, sample: Sample) -> Array:
    """Return the common width that predicts left-out centres best, if it beats the present ones.

    `sample` holds every row, and the centres are its distinct rows in order of first appearance.
    """
    _, first, group = np.unique(sample.rows, axis=0, return_index=True, return_inverse=True)
    weights = np.ones(len(sample.rows)) if sample.weights is None else sample.weights
    sums = np.zeros((len(first), sample.targets.shape[1]))
    np.add.at(sums, group.ravel(), weights[:, None] * (sample.targets - sample.targets[0]))
    targets = (sums / np.bincount(group.ravel(), weights)[:, None])[np.argsort(first)]
    best = features.widths_
    if len(targets) < 3 or not (span := np.ptp(targets, axis=0).max()):
        return best
    targets = (targets - targets.mean(axis=0)) / span
    least, previous = _left_out_error(features, best, targets), np.inf
    for width in np.median(best) * _FACTORS:
        widths = np.full(len(targets), width)
        error = _left_out_error(features, widths, targets)
        if error < least:
            best, least = widths, error
        if error > previous:
            break
        previous = error
    return best
