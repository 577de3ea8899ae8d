"""Pooled reservoir states as a scikit-learn transformer."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ...._utils.docstrings import ROWS, documented_like
from ...._utils.estimator import all_or_nothing
from ...._utils.params import check_choice
from ...._utils.runtime import progress_bar, require_memory
from ...._utils.typing import Array, Seed
from .base import Pooled
from .choices import TrainingSet, bank_units
from .classifier import ESNClassifier
from .inputs import read_sequences
from .pooling import POOLINGS


@documented_like(ESNClassifier)
class ESNFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Pooled):
    """Turns each sequence into the standardised row that the readout of `ESNClassifier` sees.

    It takes the same forms of `X`, and needs no labels.

    Parameters
    ----------
    reservoir : Expansion or scikit-learn transformer, default=None
        None is a `ReservoirBank` that suits the sequences' length. If `pooling` is "mean", "last"
        or "combined", it is one `Reservoir`.
    pooling : {"shares", "mean", "last", "combined", "all"}, default="shares"
        What to keep of a sequence, as in `ESNClassifier`.

    Attributes
    ----------
    n_channels_ : int
        The number of channels.
    n_features_out_ : int
        The number of columns that `transform` returns.
    reservoir_ : Expansion
        The fitted reservoir.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> X = [np.sin(0.3 * np.arange(length)) for length in (20, 50, 80)]
    >>> el.ESNFeatures(random_state=0).fit_transform(X).shape
    (3, 6144)
    """

    def __init__(
        self,
        reservoir: Any = None,
        *,
        pooling: str = "shares",
        standardize: bool = True,
        layout: str = "channels_last",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @all_or_nothing
    @documented_like(ROWS)
    def fit(self, X: Any, y: Any = None) -> ESNFeatures:
        """Draw the reservoir, and learn the thresholds and scales.

        Parameters
        ----------
        X : list of arrays, 3-D array or 2-D array
            The sequences, in one of the forms that `ESNClassifier` describes.
        """
        self.pooling_ = check_choice("pooling", self.pooling, POOLINGS)
        pooler = self._scale_channels(read_sequences(self, X, reset=True))
        data = TrainingSet(pooler, None)
        expansion = self._first_reservoir(data, self.pooling_, bank_units(1, has_path=True))
        expansion.prepare(self.n_channels_, partial(self._examples, data))
        encoder = pooler.encoder(expansion, self.pooling_, data.order)
        encoder.fit_scaling(pooler.pool(encoder, data.scaling_sample(encoder.width)))
        self.reservoirs_ = [expansion]
        self._keep_encoders([encoder])
        return self

    @documented_like(fit)
    def transform(self, X: Any) -> Array:
        """Return one row of features per sequence.

        Returns
        -------
        features : ndarray of shape (n_sequences, n_features_out_)
            In float64, each with mean 0 and a deviation of at most 1 on the training sequences.
        """
        self._require_fitted()
        pooler = self._pooler(read_sequences(self, X, reset=False))
        n, encoder = len(pooler.lengths), self._encoder(0)
        what = f"a matrix of {n:,} x {encoder.width:,} features"
        require_memory(8 * n * encoder.width, what, "pass fewer sequences at a time")
        steps = pooler.sequences.n_rows
        with progress_bar(self.verbose, steps, "transform", "step") as pooler.progress:
            return encoder.standardise(pooler.pool(encoder, np.arange(n)))

    @property
    def n_features_out_(self) -> int:
        """The number of columns that `transform` returns."""
        return self.feature_scales_.shape[1]

    _n_features_out = n_features_out_  # the name that scikit-learn reads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags
