"""What regressors inherit, and the checks of targets and outputs that models share."""

import math
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .columns import pairs_rows, unwrap, unwrap_weights
from .docstrings import ROWS_AND_TARGETS, documented_like
from .typing import Array
from .validation import check_targets, match_targets, require_same_targets


def read_targets(model: Any, y: Any, n_rows: int, *, resume: bool) -> Array:
    """Check `y`, and record the shape of a row as `target_shape_` or compare it with that."""
    targets = check_targets(model, y, n_rows)
    if resume:
        require_same_targets(math.prod(targets.shape[1:]), math.prod(model.target_shape_))
    else:
        model.target_shape_ = tuple(targets.shape[1:])
    return targets


def require_finite_outputs(outputs: Array) -> None:
    """Raise, naming the row, rather than return NaN."""
    if not (good := np.isfinite(outputs).all(axis=1)).all():
        raise ValueError(f"the values in row {good.argmin()} of X are so large that they overflow")


class Regressor(MultiOutputMixin, RegressorMixin):
    """A scikit-learn regressor of one or more targets, which it knows by their names."""

    @pairs_rows
    @documented_like(ROWS_AND_TARGETS)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, averaged over the targets.

        Parameters
        ----------
        y : array or data frame of shape (n_samples,) or (n_samples, n_targets)
            The true targets. Named columns are matched with those of the fit.

        Returns
        -------
        float
            R-squared, which is 1 for a perfect prediction.
        """
        y = unwrap(match_targets(self, y))
        return float(super().score(X, y, unwrap_weights(sample_weight)))
