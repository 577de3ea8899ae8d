"""The echo state network as a regressor of whole sequences."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...._utils.docstrings import documented_like
from ...._utils.estimator import all_or_nothing
from ...._utils.typing import Array, Seed
from ...._utils.validation import check_targets
from ...incremental import ReadoutRegressor
from .classifier import ESNClassifier
from .model import PooledModel


@documented_like(ESNClassifier)
class ESNSequenceRegressor(ReadoutRegressor, PooledModel):
    """Gives each sequence one number, or several, from the features that `ESNClassifier` uses.

    It takes the same forms of `X`. For a number at every step, use `ESNRegressor`.

    Attributes
    ----------
    n_channels_ : int
        The number of channels.
    pooling_ : str
        The pooling in use.
    reservoirs_, readouts_ : list
        The fitted parts. `reservoir_` and `readout_` are the first of each.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> pitch = np.random.default_rng(0).uniform(0.2, 1, 60)
    >>> X = np.sin(pitch[:, None] * np.arange(50))
    >>> model = el.ESNSequenceRegressor(random_state=0).fit(X[:40], pitch[:40])
    >>> model.score(X[40:], pitch[40:]) > 0.99
    True
    """

    def __init__(
        self,
        reservoir: Any = None,
        readout: Any = None,
        *,
        pooling: str = "auto",
        n_estimators: int = 1,
        standardize: bool = True,
        layout: str = "channels_last",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @all_or_nothing
    @documented_like(ESNClassifier.fit)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> ESNSequenceRegressor:
        """Draw new reservoirs, and fit their readouts.

        Parameters
        ----------
        y : array-like of shape (n_sequences,) or (n_sequences, n_targets)
            The targets of each sequence.
        """
        return self._fit_anew(X, y, sample_weight)

    @all_or_nothing
    @documented_like(fit)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> ESNSequenceRegressor:
        """Learn from more sequences. The first 128, or more if sorted, settle the scaling."""
        return self._partial_fit(X, y, sample_weight)

    def _read_targets(self, y: Any, n: int, classes: Any = None, *, resume: bool = False) -> Array:
        return np.asarray(check_targets(self, y, n), float)
