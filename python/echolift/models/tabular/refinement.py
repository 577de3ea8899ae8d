"""Supervised refinement of centres and widths.

The ridge readout is solved exactly at every point, so the error is a function of the layer alone.
Its gradient needs no derivative of the readout, which is at a minimum.
"""

from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from ..._core import hidden_layer, numerics
from ..._utils.runtime import Progress
from ..._utils.typing import Array
from ...expansions.layer import expand
from ...expansions.rbf.features import RBFFeatures
from ...readouts.ridge import Ridge
from .breadth import TrialRows

# A unit may become this many times narrower or broader, which keeps it from fitting one row.
_WIDTH_RANGE = 8.0


def error_and_gradient(
    centers: Array, widths: Array, kernel: str, normalize: bool, sample: TrialRows, alpha: float
) -> tuple[float, Array, Array]:
    """Return the ridge objective, and its gradients by the centres and by the log widths."""
    rows, targets, weights, _ = sample
    hidden = expand(hidden_layer.radial(centers, widths, kernel, normalize), rows)
    ridge = Ridge(alpha).fit(hidden, targets, weights)
    residuals = ridge.predict(hidden) - targets
    weighted = residuals if weights is None else residuals * weights[:, None]
    error = (weighted * residuals).sum() + alpha * np.square(ridge.coef_).sum()
    layer, slopes = (centers, widths, kernel, normalize), 2 * weighted @ ridge.coef_
    return error, *numerics.radial_gradient(*layer, rows, hidden, slopes, None)


def refine(
    features: RBFFeatures, sample: TrialRows, alpha: Any, steps: int, progress: Progress
) -> None:
    """Replace the centres and widths by those after `steps` steps of L-BFGS."""
    if not np.ptp(sample.targets, axis=0).any():
        return
    centers, widths = features.centers_, features.widths_
    kernel, normalize = features.kernel, bool(features.normalize)
    sample = sample._replace(targets=sample.targets / np.ptp(sample.targets, axis=0).max())
    hidden = expand(features.compile(), sample.rows)
    alpha = Ridge(alpha).fit(hidden, sample.targets, sample.weights).shared_alpha()
    start = error_and_gradient(centers, widths, kernel, normalize, sample, alpha)[0]
    if not start > 0:
        return

    # A row of `moves` is a centre's shift in its own widths, then the logarithm of its broadening.
    def layer_at(flat: Array) -> tuple[Array, Array]:
        moves = flat.reshape(len(centers), -1)
        return centers + moves[:, :-1] * widths[:, None], widths * np.exp(moves[:, -1])

    def objective(flat: Array) -> tuple[float, Array]:
        error, by_centers, by_widths = error_and_gradient(
            *layer_at(flat), kernel, normalize, sample, alpha
        )
        gradient = np.column_stack([by_centers * widths[:, None], by_widths])
        return error / start, gradient.ravel() / start

    limits = np.tile([np.inf] * centers.shape[1] + [np.log(_WIDTH_RANGE)], len(centers))
    result = minimize(
        objective,
        np.zeros(len(limits)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(-limits, limits),
        callback=lambda _: progress.advance(1),
        options={"maxiter": steps},
    )
    features.centers_, features.widths_ = layer_at(result.x)
    # Moving the centres on by k-means would undo the work.
    features.counts_ = features.learner_ = None
