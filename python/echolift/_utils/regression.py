"""What every regressor inherits."""

from typing import Any

from sklearn.base import MultiOutputMixin, RegressorMixin

from .columns import pairs_rows, unwrap, unwrap_weights
from .validation import match_targets


class Regressor(MultiOutputMixin, RegressorMixin):
    """A scikit-learn regressor of one or more targets, which it knows by their names."""

    @pairs_rows
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, averaged over the targets.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_features)
            The rows to predict.
        y : array or data frame of shape (n_samples,) or (n_samples, n_targets)
            The true targets. Named columns are matched with those of the fit.
        sample_weight : array of shape (n_samples,), default=None
            The weight of each row.

        Returns
        -------
        float
            R-squared, which is 1 for a perfect prediction.
        """
        y = unwrap(match_targets(self, y))
        return float(super().score(X, y, unwrap_weights(sample_weight)))
