"""Classification by regression: labels become one-hot targets, and scores become labels."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import Any

import numpy as np
from pandas import isna
from pandas.api.types import infer_dtype
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .columns import pairs_rows, unwrap, unwrap_weights
from .docstrings import ROWS_AND_LABELS, documented_like
from .typing import Array
from .validation import require_finite

# Labels that scikit-learn refuses in an array of objects, though they are all of one type.
_PLAIN_KINDS = ("integer", "boolean", "bytes")


def label_array(values: Any) -> Array:
    """Like `np.asarray`, which would write a NaN among strings as the string "nan"."""
    labels = np.asarray(values := unwrap(values))
    if labels.dtype.kind in "SU" and not isinstance(values, np.ndarray):
        objects = np.array(values, object)
        return objects if isna(objects).any() else labels
    return labels


def require_labels(values: Any, name: str) -> Array:
    """Return labels as an array, and refuse a missing one."""
    if (missing := np.atleast_1d(isna(labels := label_array(values)))).any():
        row = np.argwhere(missing)[0, 0]
        raise ValueError(f"{name} has a missing label (None, NaN or masked) at row {row}")
    return labels


def _as_labels(values: Any, name: str) -> Array:
    labels = column_or_1d(require_labels(values, name), warn=True)
    if labels.dtype == object and infer_dtype(labels, skipna=False) in _PLAIN_KINDS:
        labels = np.array(labels.tolist())
    require_finite(labels, name)
    if labels.dtype.kind == "S":
        return labels
    try:
        check_classification_targets(labels)
    except TypeError as error:
        raise ValueError(f"{name} has labels of mixed types") from error
    return labels


def encode_labels(
    estimator: Any, y: Any, n_rows: int, *, classes: Any = None, resume: bool = False
) -> Array:
    """Return each label's index in `estimator.classes_`, which is set here unless `resume`.

    `classes` is the argument of `partial_fit`. Without it, the classes are those of the first `y`.
    """
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    labels = _as_labels(y, "y")
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} samples, but y has {len(labels)}")
    present, codes = np.unique(labels, return_inverse=True)
    classes = list(classes) if isinstance(classes, Set) else classes
    known = present if classes is None else np.unique(require_labels(classes, "classes"))
    if resume:
        if classes is not None and not np.array_equal(known, estimator.classes_):
            raise ValueError(
                f"classes={known.tolist()} differs from the first call's "
                f"{estimator.classes_.tolist()}"
            )
        known = estimator.classes_
    position = {label: index for index, label in enumerate(known.tolist())}
    if unknown := [label for label in present.tolist() if label not in position]:
        raise ValueError(
            f"y has the label {unknown[0]!r}, which is not among the classes {known.tolist()}; "
            "pass every class as `classes` in the first call of partial_fit"
        )
    estimator.classes_ = known
    return np.array([position[label] for label in present.tolist()], dtype=np.intp)[codes]


class OneHot:
    """One-hot targets that are made a slice at a time. It can be the `y` of `expanded_blocks`."""

    def __init__(self, codes: Array, n_classes: int) -> None:
        self.codes = codes
        self.shape = (len(codes), n_classes)

    def __getitem__(self, rows: Any) -> Array:
        codes = self.codes[rows]
        targets = np.zeros((len(codes), self.shape[1]))
        targets[np.arange(len(codes)), codes] = 1
        return targets


class Classifier(ClassifierMixin):
    """A scikit-learn classifier that reads labels as `encode_labels` does."""

    @pairs_rows
    @documented_like(ROWS_AND_LABELS)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X : array, data frame or list
            The samples, in any form that `predict` takes.

        Returns
        -------
        float
            The weighted share of the samples that are classified correctly.
        """
        return float(super().score(X, require_labels(y, "y"), unwrap_weights(sample_weight)))


class ScoreClassifier(Classifier, ABC):
    """A classifier with one score per class. A subclass supplies `_scores`.

    Least-squares scores need a `sharpness_` from `numerics.fit_sharpness`. Logits need none.
    """

    classes_: Array

    @abstractmethod
    def _scores(self, X: Any) -> Array:
        """Check that the model is fitted and `X` is valid; return (n_samples, n_classes) scores."""

    def decision_function(self, X: Any) -> Array:
        """Return a score for each class or, with two classes, the second's lead over the first.

        Parameters
        ----------
        X : array-like
            The samples, in a form that `fit` takes.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
            The columns are in the order of `classes_`.
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @documented_like(decision_function)
    def predict(self, X: Any) -> Array:
        """Return the class with the highest score.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Values of `classes_`.
        """
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    @documented_like(decision_function)
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, in the order of `classes_`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Each row sums to 1.
        """
        return softmax(self._scores(X) * getattr(self, "sharpness_", 1.0), axis=1)
