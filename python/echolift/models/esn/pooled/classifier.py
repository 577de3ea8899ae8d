"""The echo state network as a classifier of whole sequences."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import clone

from ...._engine.blocks import Block, expanded_blocks
from ...._engine.folds import fold_splits
from ...._utils.docstrings import ROWS_AND_LABELS, USUAL, documented_like
from ...._utils.estimator import all_or_nothing
from ...._utils.params import check_real
from ...._utils.typing import Array, Seed
from ...._utils.validation import as_block
from ...incremental import ReadoutClassifier, Samples
from .choices import TrainingSet
from .model import PooledModel

_FOLDS = 5


@documented_like(USUAL)
class ESNClassifier(ReadoutClassifier, PooledModel):
    """Gives each sequence one label, from a reservoir's pooled states and a linear readout.

    `X` is a list of (n_steps, n_channels) or 1-D arrays of any lengths, a 3-D array (n_sequences,
    n_steps, n_channels), or a 2-D array with one univariate sequence per row.

    Parameters
    ----------
    reservoir : Expansion or scikit-learn transformer, default=None
        None is a `ReservoirBank` that suits the sequences' length. If `pooling` is "mean", "last"
        or "combined", it is one `Reservoir`, whose leak rate is chosen on the training sequences.
    readout : Readout or scikit-learn estimator, default=None
        What learns from the pooled states. None is `Ridge()`.
    pooling : {"auto", "shares", "mean", "last", "combined", "all"}, default="auto"
        What the readout sees of a sequence: the share of its steps that each unit spends above
        each of four thresholds; its mean state; its last state; those two combined; or all three.
        "auto" chooses on the training sequences: "shares", "all" or "last" for a bank, and "mean",
        "last" or "combined" for any other reservoir.
    n_estimators : int, default=1
        The number of reservoirs, each with its own weights and readout. Their outputs are averaged.
    standardize : bool, default=True
        Whether to standardise each channel. Spike trains are left as they are either way.
    layout : {"channels_last", "channels_first"}, default="channels_last"
        "channels_first" takes each sequence as (n_channels, n_steps), as aeon and sktime do.
    class_weight : dict, "balanced" or None, default=None
        A weight per label, which multiplies `sample_weight`. "balanced" gives every class the same
        total weight.
    random_state : int, Generator, RandomState or None, default=None
        Seeds a reservoir that has no seed of its own.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    n_channels_ : int
        The number of channels.
    pooling_ : str
        The pooling in use.
    reservoirs_, readouts_ : list
        The fitted parts. `reservoir_` and `readout_` are the first of each.
    thresholds_ : ndarray of shape (n_estimators, n_units, 4) or None
        Each unit's thresholds, if the pooling counts shares.
    input_offset_, input_scale_ : ndarray of shape (n_channels,)
        The reservoirs see `(X - input_offset_) / input_scale_`.
    feature_offsets_, feature_scales_ : ndarray of shape (n_estimators, n_pooled)
        The same for each readout's pooled features.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> y = np.arange(40) % 2
    >>> X = [np.sin((0.3 + label) * np.arange(30 + i)) for i, label in enumerate(y)]
    >>> model = el.ESNClassifier(random_state=0).fit(X[:30], y[:30])
    >>> model.score(X[30:], y[30:])
    1.0
    """

    _shapes = {"classes_": ("classes",)}
    _fewest_to_calibrate = 20

    def __init__(
        self,
        reservoir: Any = None,
        readout: Any = None,
        *,
        pooling: str = "auto",
        n_estimators: int = 1,
        standardize: bool = True,
        layout: str = "channels_last",
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @all_or_nothing
    @documented_like(ROWS_AND_LABELS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> ESNClassifier:
        """Draw new reservoirs, and fit their readouts.

        Parameters
        ----------
        X : list of arrays, 3-D array or 2-D array
            The sequences, in one of the forms that `ESNClassifier` describes.
        y : array-like of shape (n_sequences,)
            The class of each sequence.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.
        """
        return self._fit_anew(X, y, sample_weight)

    @all_or_nothing
    @documented_like(fit)
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> ESNClassifier:
        """Learn from more sequences. The first 128, or more if sorted, settle the scaling.

        Parameters
        ----------
        classes : array-like of shape (n_classes,), default=None
            All class labels. The first call needs them if its `y` lacks any.
        """
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the labels at once; give partial_fit's model a "
                "dict, such as one from sklearn.utils.class_weight.compute_class_weight"
            )
        return self._partial_fit(X, y, sample_weight, classes)

    def _weights(self, y: Array, given: Array | None) -> Array | None:
        asked, labels = self.class_weight, self.classes_.tolist()
        if asked is None:
            return given
        if isinstance(asked, Mapping):
            unknown = [label for label in asked if label not in labels]
            # A fold may lack a class, but then every class that it has is named.
            if unknown and any(label not in asked for label in labels):
                raise ValueError(f"class_weight names {unknown[0]!r}, which is not in {labels}")
            name = "class_weight[{!r}]".format
            factors = np.array([check_real(name(k), asked.get(k, 1), at_least=0) for k in labels])
        elif isinstance(asked, str) and asked == "balanced":
            totals = np.bincount(y, given, len(labels))
            factors = totals[totals > 0].mean() / np.where(totals > 0, totals, 1)
        else:
            raise ValueError(
                f"class_weight must be a dict, 'balanced' or None; got class_weight={asked!r}"
            )
        return factors[y] * (1 if given is None else given)

    def _held_out(self, readout: Any, first: Block, path: Any, n_learnt: int) -> Array:
        """Return scores for the first sequences that are like those of new ones.

        With more features than rows a readout fits every label, and its own scores would call for
        complete confidence.
        """
        features, targets, weights = first
        if n_learnt > 10 * features.shape[1] or len(features) == 1 or readout.gives_log_odds:
            return readout.predict_block(features)
        if path is not None and (misses := path.left_out_misses(readout.alpha_)) is not None:
            return targets - misses[: len(targets)]
        model = clone(readout)
        if readout.has_path:
            model.set_params(alpha=readout.alpha_)
        scores = np.empty_like(targets)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LinAlgWarning)
            for train, test in fold_splits(len(features), _FOLDS):
                rows = features[train], targets[train], None if weights is None else weights[train]
                try:
                    model.fit_blocks(expanded_blocks(*rows, features.shape[1], as_block))
                    scores[test] = model.predict(features[test])
                except ValueError:  # An outside estimator may need more rows or classes.
                    scores[test] = readout.predict(features[test])
        return scores

    def _calibrate(self, data: TrainingSet, held_out: list[Any]) -> None:
        head = data.order[: len(held_out[0])]
        codes, weights = data.targets.codes[head], data.weights_of(head)
        self._sharpen(len(data.order), lambda: Samples(np.mean(held_out, axis=0), codes, weights))
