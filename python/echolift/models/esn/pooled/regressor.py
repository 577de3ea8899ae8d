"""The echo state network as a regressor of whole sequences."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...._utils.docstrings import documented_like
from ...._utils.estimator import all_or_nothing
from ...._utils.regression import Regressor
from ...._utils.typing import Array, Seed
from ...._utils.validation import check_targets, check_weights
from ....base import Readout
from ....readouts.outside import new_readout
from .classifier import ESNClassifier
from .inputs import read_sequences
from .model import PooledModel


@documented_like(ESNClassifier)
class ESNSequenceRegressor(Regressor, PooledModel):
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
        self.reservoir = reservoir
        self.readout = readout
        self.pooling = pooling
        self.n_estimators = n_estimators
        self.standardize = standardize
        self.layout = layout
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> ESNSequenceRegressor:
        """Draw new reservoirs, and fit their readouts.

        Parameters
        ----------
        X : list of arrays, 3-D array or 2-D array
            The sequences, in one of the forms that `ESNClassifier` describes.
        y : array-like of shape (n_sequences,) or (n_sequences, n_targets)
            The targets of each sequence.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(self._read(X, y, sample_weight))
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> ESNSequenceRegressor:
        """Learn from more sequences. The first 128 settle the scaling and the thresholds.

        Parameters
        ----------
        X : list of arrays, 3-D array or 2-D array
            The sequences, in one of the forms that `ESNClassifier` describes.
        y : array-like of shape (n_sequences,) or (n_sequences, n_targets)
            The targets of each sequence.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        resume = self.__sklearn_is_fitted__()
        sequences = read_sequences(self, X, reset=not resume)
        targets = self._read_targets(y, len(sequences))
        weights = check_weights(sample_weight, len(sequences), resume=resume)
        self._partial_fit(sequences, targets, weights, resume=resume)
        return self

    def predict(self, X: Any) -> Array:
        """Return the outputs for each sequence.

        Parameters
        ----------
        X : list of arrays, 3-D array or 2-D array
            The sequences, in a form that `fit` takes.

        Returns
        -------
        y : ndarray of shape (n_sequences,) or (n_sequences, n_targets)
            The predictions, with as many dimensions as the targets in `fit`.
        """
        out = self._outputs(X)
        return out if self.readout_.target_shape else out[:, 0]

    def _read_targets(self, y: Any, n_sequences: int) -> Array:
        return np.asarray(check_targets(self, y, n_sequences), float)

    def _new_readout(self, seed: int, *, incremental: bool = False) -> Readout:
        return new_readout(self.readout, incremental=incremental, seed=seed)
