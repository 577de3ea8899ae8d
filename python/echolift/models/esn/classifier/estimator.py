"""The echo state network as a classifier of whole sequences."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...._engine.blocks import Block, Blocks
from ...._engine.folds import Folds, refuse_forecast_options
from ...._engine.sequences import Sequences
from ...._utils.classification import (
    CALIBRATION_SAMPLE,
    OneHot,
    ScoreClassifier,
    encode_labels,
    fit_sharpness,
)
from ...._utils.estimator import Estimator, all_or_nothing
from ...._utils.params import check_bool, check_choice, check_int, draw_seed
from ...._utils.runtime import (
    Progress,
    block_rows,
    one_blas_thread,
    progress_bar,
    require_memory,
    row_slices,
)
from ...._utils.typing import Array, Seed
from ....base import Expansion, Readout
from ....base.expansion import Examples
from ....expansions.outside import as_expansion, new_expansion, unseeded
from ....readouts.outside import new_readout
from ...parts import with_default_parts
from . import choices
from .inputs import channel_scaling, read_sequences
from .pooling import POOLINGS, Pooler, require_no_overflow
from .validation import ClassificationFolds


class ESNClassifier(ScoreClassifier, Estimator):
    """Gives each sequence one label, from a reservoir's pooled states and a linear readout.

    `X` is a list of (n_steps, n_channels) or 1-D arrays of any lengths, a 3-D array (n_sequences,
    n_steps, n_channels), or a 2-D array with one univariate sequence per row.

    Parameters
    ----------
    reservoir : Expansion or scikit-learn transformer, default=None
        None is a `Reservoir` whose leak rate is chosen on the training sequences.
    readout : Readout, or scikit-learn classifier or regressor, default=None
        What learns the classes from the pooled states. None is `Ridge()`.
    pooling : {"auto", "mean", "last", "combined"}, default="auto"
        What the readout sees of a sequence: its mean state, its last state, or both. "auto" chooses
        on the training sequences.
    n_estimators : int, default=1
        The number of reservoirs, each with its own weights and readout. Their scores are averaged.
    standardize : bool, default=True
        Whether to standardise each channel. Spike trains are left as they are either way.
    random_state : int, Generator, RandomState or None, default=None
        Seeds a reservoir that has no seed of its own.
    verbose : bool, default=False
        Whether to show a progress bar.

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
    >>> model = el.ESNClassifier(el.Reservoir(30), random_state=0).fit(X[:30], y[:30])
    >>> model.score(X[30:], y[30:])
    1.0
    """

    n_channels_: int
    input_offset_: Array
    input_scale_: Array

    _shapes = {
        "n_channels_": "channels",
        "classes_": ("classes",),
        "input_offset_": ("channels",),
        "input_scale_": ("channels",),
        "feature_offsets_": ("members", "pooled"),
        "feature_scales_": ("members", "pooled"),
    }

    def __init__(
        self,
        reservoir: Any = None,
        readout: Any = None,
        *,
        pooling: str = "auto",
        n_estimators: int = 1,
        standardize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.reservoir = reservoir
        self.readout = readout
        self.pooling = pooling
        self.n_estimators = n_estimators
        self.standardize = standardize
        self.random_state = random_state
        self.verbose = verbose

    @property
    def reservoir_(self) -> Expansion:
        """The first fitted reservoir."""
        return self.reservoirs_[0]

    @property
    def readout_(self) -> Readout:
        """The first fitted readout."""
        return self.readouts_[0]

    def set_params(self, **params: Any) -> ESNClassifier:
        """Set parameters; `reservoir__leak_rate` and the like start from `Reservoir()` if None.

        Parameters
        ----------
        **params : dict
            The new values, by name. A part's parameter is named like `reservoir__n_units`.

        Returns
        -------
        self : object
            The estimator.
        """
        return super().set_params(**with_default_parts(self, params))

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> ESNClassifier:
        """Draw new reservoirs, and fit their readouts.

        Parameters
        ----------
        X : list of arrays, 3-D array or 2-D array
            The sequences, in one of the forms that the class describes.
        y : array-like of shape (n_sequences,)
            The class of each sequence.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        pooler, targets = self._read(X, y)
        candidates, poolings = self._candidates(pooler, targets)
        order = choices.training_order(len(pooler.lengths))
        n_runs = len(candidates) if len(candidates) * len(poolings) > 1 else 0
        steps = n_runs * pooler.lengths[order[: choices.CHOICE_SAMPLE]].sum()
        steps += self.n_estimators * pooler.sequences.n_rows
        with progress_bar(self.verbose, int(steps), "fit", "step") as pooler.progress:
            first, self.pooling_ = self._choose(candidates, poolings, pooler, targets)
            self.reservoirs_: list[Expansion] = list(self._members(first, pooler, targets))
            readouts, scalings, scores = zip(
                *(self._fit_member(member, pooler, targets, order) for member in self.reservoirs_),
                strict=True,
            )
        self.readouts_: list[Readout] = list(readouts)
        self.feature_offsets_, self.feature_scales_ = map(np.array, zip(*scalings, strict=True))
        mean = np.mean(scores, axis=0)
        codes = targets.codes[order[: len(mean)]]
        self.sharpness_ = 1.0 if self.readout_.gives_log_odds else fit_sharpness(mean, codes)
        return self

    def _read(self, X: Any, y: Any) -> tuple[Pooler, OneHot]:
        """Check the training data, and record its channels, classes and scaling."""
        sequences = read_sequences(self, X, reset=True)
        codes = encode_labels(self, y, len(sequences))
        self.input_offset_, self.input_scale_ = (
            channel_scaling(sequences)
            if self._standardizes()
            else (np.zeros(self.n_channels_), np.ones(self.n_channels_))
        )
        pooler = Pooler(sequences, self.input_offset_, self.input_scale_, Progress())
        if self.n_features_in_ == self.n_channels_:  # The columns of a table are steps.
            pooler.names = getattr(self, "feature_names_in_", None)
        return pooler, OneHot(codes, len(self.classes_))

    def _new_readout(self, seed: int) -> Readout:
        return new_readout(self.readout, classes=self.classes_, seed=seed)

    def _examples(self, pooler: Pooler, targets: OneHot) -> Examples:
        """Return the steps as an expansion sees them, each with its sequence's class."""
        sequences = pooler.sequences
        rows = (sequences.rows(0, sequences.n_rows) - pooler.offset) / pooler.scale
        steps = Sequences(np.split(rows, sequences.offsets[1:-1]), "list")
        return Examples(steps, targets.codes.repeat(pooler.lengths), pooler.names)

    def _standardizes(self) -> bool:
        spikes = self.reservoir is not None and as_expansion(self.reservoir).traits().takes_spikes
        return check_bool("standardize", self.standardize) and not spikes

    def _candidates(self, pooler: Pooler, targets: OneHot) -> tuple[list[Expansion], list[str]]:
        """Check the parameters, and return the fitted expansions and the poolings they allow."""
        pooling = check_choice("pooling", self.pooling, ["auto", *POOLINGS])
        poolings = list(POOLINGS) if pooling == "auto" else [pooling]
        count = check_int("n_estimators", self.n_estimators, at_least=1)
        default = choices.default_reservoir(self.n_channels_)
        first = new_expansion(self.reservoir, default, self.random_state)
        if count > 1 and not hasattr(first, "random_state"):
            raise ValueError(
                f"{type(first).__name__} has no random weights, so an ensemble would only repeat "
                f"it; got n_estimators={count}"
            )
        n = len(pooler.lengths)
        width = first.count_features(self.n_channels_) * max(len(POOLINGS[p]) for p in poolings)
        readout = self._new_readout(0)
        readout.check_size(n, width)
        if count > 1:
            kept = min(n, width) if readout.has_path else 1
            require_memory(
                count * (8 * width * (kept + 16) + 4096),
                f"n_estimators={count:,}",
                "use fewer, or smaller reservoirs",
            )
        first.prepare(self.n_channels_, partial(self._examples, pooler, targets))
        if self.reservoir is not None:
            return [first], poolings
        rates = choices.leak_rates(pooler.lengths)
        return [choices.with_leak_rate(first, rate) for rate in rates], poolings

    def _choose(
        self,
        candidates: list[Expansion],
        poolings: list[str],
        pooler: Pooler,
        targets: OneHot,
    ) -> tuple[Expansion, str]:
        if len(candidates) * len(poolings) == 1:
            return candidates[0], poolings[0]
        sample = choices.training_order(len(pooler.lengths))[: choices.CHOICE_SAMPLE]
        return choices.choose(candidates, poolings, pooler, sample, targets[sample])

    def _members(self, first: Expansion, pooler: Pooler, targets: OneHot) -> Iterator[Expansion]:
        """Yield the ensemble's expansions, which differ from the first only in their seeds."""
        yield first
        rng = np.random.default_rng(first.seed_)
        for _ in range(self.n_estimators - 1):
            member = unseeded(first).set_params(random_state=draw_seed(rng))
            member.prepare(self.n_channels_, partial(self._examples, pooler, targets))
            yield member

    def _fit_member(
        self, expansion: Expansion, pooler: Pooler, targets: OneHot, order: Array
    ) -> tuple[Readout, tuple[Array, Array], Array]:
        """Return the readout, its features' scaling, and held-out scores of the first sequences."""
        dynamics = expansion.compile()
        size = block_rows(max(4 * dynamics.n_features, targets.shape[1]))
        head = order[: min(CALIBRATION_SAMPLE, 4 * size)]
        pools = pooler.pool(dynamics, head, (expansion.seed_, 0))
        scaling = pools.scaling(self.pooling_)
        first = Block(pools.standardised(self.pooling_, scaling), targets[head])

        def read() -> Iterator[Block]:
            yield first
            for start in range(len(head), len(order), size):
                chosen = order[start : start + size]
                pools = pooler.pool(dynamics, chosen, (expansion.seed_, start))
                yield Block(pools.standardised(self.pooling_, scaling), targets[chosen])

        readout = self._new_readout(expansion.seed_)
        readout.fit_blocks(Blocks(read, len(order), len(scaling[0]), targets.shape[1:]))
        scores = choices.held_out_scores(readout, first.features, first.targets, len(order))
        return readout, scaling, scores

    def _scores(self, X: Any) -> Array:
        self._require_fitted()
        sequences = read_sequences(self, X, reset=False)
        everyone = np.arange(len(sequences))
        scores = np.zeros((len(sequences), len(self.classes_)))
        scalings = zip(self.feature_offsets_, self.feature_scales_, strict=True)
        members = zip(self.reservoirs_, self.readouts_, scalings, strict=True)
        steps = len(self.reservoirs_) * sequences.n_rows
        with (
            progress_bar(self.verbose, steps, "predict", "step") as progress,
            np.errstate(over="ignore", invalid="ignore"),
        ):
            pooler = Pooler(sequences, self.input_offset_, self.input_scale_, progress)
            for expansion, readout, scaling in members:
                dynamics = expansion.compile()
                for rows in row_slices(len(scores), block_rows(4 * dynamics.n_features)):
                    pools = pooler.pool(dynamics, everyone[rows])
                    features = pools.standardised(self.pooling_, scaling)
                    # BLAS threads would be left spinning against those of the next block.
                    with one_blas_thread():
                        scores[rows] += readout.predict_block(features)
        require_no_overflow(scores, everyone, "scores")
        return scores / len(self.reservoirs_)

    def _check_state(self) -> None:
        count, width = self.feature_scales_.shape
        parts = len(POOLINGS[check_choice("pooling_", self.pooling_, POOLINGS)])
        if not count or len(self.reservoirs_) != count or len(self.readouts_) != count:
            raise ValueError(f"there must be {count} reservoirs and as many readouts")
        for expansion, readout in zip(self.reservoirs_, self.readouts_, strict=True):
            found = (expansion.n_features_in_, expansion.n_features_out_ * parts)
            shape = (readout.n_targets, readout.n_features_in_)
            if found != (self.n_channels_, width) or shape != (len(self.classes_), width):
                raise ValueError("the reservoirs and readouts do not suit the channels and classes")

    def __echolift_folds__(
        self, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
    ) -> Folds:
        refuse_forecast_options(horizon, exog)
        return ClassificationFolds(self, X, y, check_int("n_folds", n_folds, at_least=2))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
