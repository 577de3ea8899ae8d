"""Widths for exact interpolation.

Broad units interpolate smooth data far better than narrow ones, until rounding keeps the surface
from passing through the points. The search stops at whichever limit comes first.
"""

import functools

import numpy as np

from ..._core import hidden_layer
from ..._utils.runtime import interruptible
from ..._utils.typing import Array
from ...expansions.layer import expand
from ...expansions.rbf.features import RBFFeatures
from .breadth import TrialRows

# About where the pseudoinverse cuts off, relative to the largest singular value.
_CUTOFF = 2e-14
# How far the surface may miss a point, relative to the range of the targets.
_MISS = 3e-7
_MOST_RUNGS = 10  # each of which makes the width 1.41 times as large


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


def interpolating_widths(features: RBFFeatures, sample: TrialRows) -> Array:
    """Return the common width that predicts left-out centres best, if it beats the present ones.

    `sample` holds every row, and the centres are its distinct rows in order of first appearance.
    """
    _, firsts, group = np.unique(sample.rows, axis=0, return_index=True, return_inverse=True)
    weights = np.ones(len(sample.rows)) if sample.weights is None else sample.weights
    sums = np.zeros((len(firsts), sample.targets.shape[1]))
    np.add.at(sums, group.ravel(), weights[:, None] * (sample.targets - sample.targets[0]))
    targets = (sums / np.bincount(group.ravel(), weights)[:, None])[np.argsort(firsts)]
    best = features.widths_
    if len(targets) < 3 or not (span := np.ptp(targets, axis=0).max()):
        return best
    targets = (targets - targets.mean(axis=0)) / span
    median = float(np.median(best))

    @functools.cache
    def error(rung: int) -> float:
        return _left_out_error(features, np.full(len(targets), median * 2 ** (rung / 2)), targets)

    # Clustered centres make the median tiny. The others are out of reach of such a width, so the
    # error is level there; the search starts from the RMS spacing, to which clusters add little.
    rung = first = max(int(np.log2(np.mean(np.square(best / median)) / 2)), 0)
    while rung and error(rung) == np.inf:
        rung -= 1
    while rung < first + _MOST_RUNGS and error(rung + 1) <= error(rung):
        rung += 1
    if error(rung) < _left_out_error(features, best, targets):
        return np.full(len(targets), median * 2 ** (rung / 2))
    return best
