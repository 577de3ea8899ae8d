"""One label per step of a long signal, from the windows around the steps."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from ...._engine.folds import thinned
from ...._engine.sequences import Sequences, check_sequences, collect_parts
from ...._utils.classification import encode_labels, label_array, require_labels
from ...._utils.columns import n_axes, unwrap
from ...._utils.docstrings import ROWS, documented_like
from ...._utils.estimator import all_or_nothing
from ...._utils.params import check_int
from ...._utils.runtime import block_rows, progress_bar, require_memory, row_slices
from ...._utils.typing import Array, Seed
from ...._utils.validation import check_weights
from ....expansions.bank import ReservoirBank
from ...parts import Composite
from .classifier import ESNClassifier

_FEWEST_WINDOWS, _MOST_WINDOWS = 500, 4000  # to learn from
_SCORED_PER_WINDOW = 8  # Scores between these steps are interpolated.
_SHORT_RUN = 16  # steps; labels that change sooner are taken to follow from the past


@documented_like(ESNClassifier)
class ESNSegmenter(ClassifierMixin, Composite):
    """Gives each step of a signal one label, by classifying the window around it.

    Rows are time. `X` is one signal of shape (n_steps, n_channels) or (n_steps,), or a list of
    signals, or a 3-D array of them. `y` has the same form, with one label per step.

    Parameters
    ----------
    window : int or None, default=None
        The steps in a window. None is half the median run of one label, from 8 to 512.
    lookahead : int or None, default=None
        How many of them come after the step to be labelled. With 0, no label depends on later
        steps. None is half the window, or 0 if the median run is under 16 steps.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    window_, lookahead_ : int
        The values in use.
    classifier_ : ESNClassifier
        The classifier of windows.

    Examples
    --------
    >>> import numpy as np
    >>> import echolift as el
    >>> y = np.arange(3000) // 150 % 2
    >>> x = np.sin(np.cumsum(0.3 + 0.6 * y))
    >>> model = el.ESNSegmenter(random_state=0).fit(x[:2000], y[:2000])
    >>> model.score(x[2000:], y[2000:]) > 0.95
    True
    """

    classes_: Array
    n_features_in_: int
    _shapes = {
        "classes_": ("classes",),
        "n_features_in_": "channels",
        "classifier_.n_channels_": "channels",
        "window_": "window",
        "lookahead_": "lookahead",
    }

    def __init__(
        self,
        reservoir: Any = None,
        readout: Any = None,
        *,
        window: int | None = None,
        lookahead: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @all_or_nothing
    @documented_like(ROWS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> ESNSegmenter:
        """Learn from up to 4,000 windows, spread evenly over each class's steps.

        Parameters
        ----------
        X : array of shape (n_steps, n_channels) or (n_steps,), a list of them, or a 3-D array
            One signal or many.
        y : array-like of shape (n_steps,), or one per signal
            The label of each step.
        sample_weight : array-like of shape (n_steps,), or one per signal, default=None
            How much each step counts. Give 0, and any class, to a step whose label is unknown.
        """
        signals = self._read(X, reset=True)
        codes = encode_labels(self, _per_step(y, signals, "y"), signals.n_rows)
        weights = check_weights(_per_step(sample_weight, signals, "sample_weight"), len(codes))
        weights = np.ones(len(codes)) if weights is None else weights
        self._choose_window(codes, signals)
        steps, counts = _training_steps(codes, weights, self.window_)
        what = f"windows of {self.window_:,} steps"
        require_memory(8 * len(steps) * self.window_ * signals.n_columns, what, "lower window")
        self.classifier_ = ESNClassifier(
            self.reservoir,
            self.readout,
            class_weight=self.class_weight,
            random_state=self.random_state,
            verbose=self.verbose,
        )
        windows = Sequences(self._windows(signals, steps), "array")
        self.classifier_.fit(windows, self.classes_[codes[steps]], counts)
        self.classes_ = self.classifier_.classes_
        return self

    @documented_like(fit)
    def predict(self, X: Any) -> Any:
        """Return the label of each step.

        Returns
        -------
        labels : ndarray of shape (n_steps,), or one per signal
            Values of `classes_`, in the form of `X`.
        """
        signals, scores = self._scores(X)
        return signals.like_input(self.classes_[scores.argmax(axis=1)])

    @documented_like(fit)
    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each class at each step.

        Returns
        -------
        probabilities : ndarray of shape (n_steps, n_classes), or one per signal
            The columns are in the order of `classes_`.
        """
        signals, scores = self._scores(X)
        return signals.like_input(softmax(self.classifier_.sharpness_ * scores, axis=1))

    @documented_like(fit)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of steps that are labelled correctly.

        Returns
        -------
        float
            The accuracy.
        """
        signals, scores = self._scores(X)
        truth = require_labels(_per_step(y, signals, "y"), "y")
        labels = self.classes_[scores.argmax(axis=1)]
        weights = _per_step(sample_weight, signals, "sample_weight")
        return float(accuracy_score(truth, labels, sample_weight=weights))

    def _default_reservoir(self, params: dict[str, Any]) -> Any:
        return ReservoirBank()

    def _read(self, X: Any, *, reset: bool) -> Sequences:
        X = collect_parts(X)
        if isinstance(X, list | tuple) and X and hasattr(X[0], "shape") and X[0].shape:
            X = [np.asarray(part)[:, None] if n_axes(part) == 1 else part for part in X]
        elif n_axes(X) == 1:
            X = np.asarray(X)[:, None]
        return check_sequences(self, X, reset=reset, gaps=True)

    def _choose_window(self, codes: Array, signals: Sequences) -> None:
        edges = np.union1d(np.flatnonzero(np.diff(codes)) + 1, signals.offsets)
        run = np.median(np.diff(edges))
        self.window_ = int(np.clip(run // 2, 8, 512))
        if self.window is not None:
            self.window_ = check_int("window", self.window, at_least=1)
        self.lookahead_ = 0 if run < _SHORT_RUN else self.window_ // 2
        if self.lookahead is not None:
            self.lookahead_ = check_int("lookahead", self.lookahead, at_most=self.window_ - 1)

    def _windows(self, signals: Sequences, steps: Array) -> Array:
        """Return the window of each of these rising rows. A signal is mirrored at its ends."""
        owners = np.searchsorted(signals.offsets, steps, side="right") - 1
        starts, stops = signals.offsets[owners, None], signals.offsets[owners + 1, None]
        stops = np.minimum(stops, steps[:, None] + 1 + self.lookahead_)  # Nor may a mirror look on.
        places = steps[:, None] - starts + np.arange(1 - self.window_, 1) + self.lookahead_
        places %= 2 * (stops - starts)
        places = starts + np.minimum(places, 2 * (stops - starts) - 1 - places)
        first = int(places.min())
        return signals.rows(first, int(places.max()) + 1)[places - first]

    def _scores(self, X: Any) -> tuple[Sequences, Array]:
        self._require_fitted()
        signals = self._read(X, reset=False)
        # Interpolation looks ahead too, so it is not used where the user has set a limit.
        interpolates = self.lookahead is None and self.lookahead_
        hop = max(self.window_ // _SCORED_PER_WINDOW, 1) if interpolates else 1
        lengths, rows = np.diff(signals.offsets), np.arange(signals.n_rows)
        scored = (rows - signals.offsets[:-1].repeat(lengths)) % hop == 0
        scored[signals.offsets[1:] - 1] = True
        steps, known = rows[scored], np.empty((scored.sum(), len(self.classes_)))
        classifier = copy.copy(self.classifier_).set_params(verbose=False)
        with progress_bar(self.verbose, len(steps), "predict", "window") as progress:
            for part in row_slices(len(steps), block_rows(4 * self.window_ * signals.n_columns)):
                windows = Sequences(self._windows(signals, steps[part]), "array")
                known[part] = classifier._checked_outputs(windows)
                progress.advance(len(windows))
        before = np.cumsum(scored) - 1
        after = np.minimum(before + 1, len(steps) - 1)
        share = (rows - steps[before]) / np.maximum(steps[after] - steps[before], 1)
        return signals, known[before] + share[:, None] * (known[after] - known[before])

    def _check_state(self) -> None:
        if not 0 <= self.lookahead_ < self.window_:
            raise ValueError("lookahead_ must lie within window_")
        if not np.array_equal(self.classes_, self.classifier_.classes_):
            raise ValueError("classifier_ has other classes")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _per_step(values: Any, signals: Sequences, name: str) -> Any:
    """Return one value per step, of all the signals end to end."""
    if values is None or signals.form == "single":
        return unwrap(values)
    parts, lengths = [label_array(part) for part in values], np.diff(signals.offsets)
    if len(parts) != len(signals):
        raise ValueError(f"X holds {len(signals)} signals, but {name} holds {len(parts)}")
    for i, part in enumerate(parts):
        if part.shape[:1] != (lengths[i],):
            raise ValueError(
                f"X[{i}] has {lengths[i]} steps, but {name}[{i}] has shape {part.shape}"
            )
    return np.concatenate(parts)


def _training_steps(codes: Array, weights: Array, window: int) -> tuple[Array, Array | None]:
    """Return rising steps whose windows overlap by about half, and their weights.

    A rare class gets more than its share of the windows, and they count for less.
    """
    used = np.flatnonzero(weights)
    used = used[np.argsort(codes[used], kind="stable")]
    classes = np.split(used, np.flatnonzero(np.diff(codes[used])) + 1)
    budget = np.clip(2 * len(used) / window, _FEWEST_WINDOWS, _MOST_WINDOWS)
    least = budget / (10 * len(classes))
    picks = [
        own[thinned(len(own), int(max(budget * len(own) / len(used), least, 1)))] for own in classes
    ]
    stands_for = [len(own) / len(picked) for own, picked in zip(classes, picks, strict=True)]
    steps = np.concatenate(picks)
    counts = weights[steps] * np.repeat(stands_for, [len(picked) for picked in picks])
    order, counts = steps.argsort(), counts / counts.mean()
    return steps[order], None if np.ptp(counts) < 0.05 else counts[order]
