"""An ensemble of pooled reservoirs with readouts, which learns at once or in parts."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...._engine.folds import Folds, refuse_forecast_options
from ...._engine.sequences import Sequences
from ...._utils.params import check_choice, check_int, draw_seed
from ...._utils.runtime import block_rows, one_blas_thread, progress_bar, require_memory, row_slices
from ...._utils.typing import Array
from ....base import Expansion, Readout
from ....expansions.outside import unseeded
from ....expansions.reservoir import Reservoir
from ....readouts.outside import new_readout
from ...incremental import BatchLearner, Samples
from . import choices
from .base import Pooled
from .choices import Lesson
from .inputs import read_sequences
from .pooling import POOLINGS, pooled_width, require_no_overflow, standardise
from .teaching import Taught, teach
from .validation import PooledFolds

WARM_UP_SEQUENCES = 128


class PooledModel(Pooled, BatchLearner):
    """An ensemble of reservoirs, each with a readout on its pooled states."""

    readout: Any
    n_estimators: int
    readouts_: list[Readout]

    @property
    def readout_(self) -> Readout:
        """The first fitted readout."""
        return self.readouts_[0]

    def _new_readout(self, seed: int, *, incremental: bool = False) -> Readout:
        classes = getattr(self, "classes_", None)
        return new_readout(self.readout, classes=classes, incremental=incremental, seed=seed)

    def _weights(self, y: Array, given: Array | None) -> Array | None:
        """Return how much each sequence counts."""
        return given

    def _held_out(self, taught: Taught, n_taught: int) -> Array | None:
        """Return what `_calibrate` needs to know of one readout."""
        return None

    def _calibrate(self, lesson: Lesson, held_out: list[Any]) -> None:
        """Finish a fit."""

    def _read_inputs(self, X: Any, *, reset: bool) -> tuple[Sequences, int]:
        sequences = read_sequences(self, X, reset=reset)
        return sequences, len(sequences)

    def _lesson(self, sequences: Sequences, y: Array, weights: Array | None) -> Lesson:
        """Record the channels' scaling, for a new fit."""
        pooler = self._scale_channels(sequences, weights)
        lesson = Lesson(pooler, self._targets(y), self._weights(y, weights))
        if not len(lesson.order):
            raise ValueError("class_weight leaves no sequence with a positive weight")
        return lesson

    def _candidates(
        self, lesson: Lesson, *, incremental: bool = False
    ) -> tuple[list[Expansion], list[str]]:
        """Check the parameters, and return the fitted expansions and the poolings they allow."""
        pooling = check_choice("pooling", self.pooling, ["auto", *POOLINGS])
        count = check_int("n_estimators", self.n_estimators, at_least=1)
        n, readout = len(lesson.order), self._new_readout(0, incremental=incremental)
        readout.check_params()
        units = choices.bank_units(None if incremental else n, has_path=readout.has_path)
        first = self._first_reservoir(lesson, pooling, units)
        poolings = choices.poolings_for(first) if pooling == "auto" else [pooling]
        if count > 1 and not hasattr(first, "random_state"):
            raise ValueError(
                f"{type(first).__name__} has no random weights, so an ensemble would only repeat "
                f"it; got n_estimators={count}"
            )
        width = max(pooled_width(p, first.count_features(self.n_channels_)) for p in poolings)
        readout.check_size(n, width)
        if count > 1:
            kept = min(n, width) if readout.has_path else 1
            require_memory(
                count * (8 * width * (kept + 16) + 4096),
                f"n_estimators={count:,}",
                "use fewer, or smaller reservoirs",
            )
        first.prepare(self.n_channels_, partial(self._examples, lesson))
        if self.reservoir is None and isinstance(first, Reservoir):
            return choices.with_leak_rates(first, lesson.pooler.lengths), poolings
        return [first], poolings

    def _members(self, first: Expansion, lesson: Lesson) -> Iterator[Expansion]:
        """Yield the ensemble's expansions, which differ from the first only in their seeds."""
        yield first
        rng = np.random.default_rng(first.seed_)
        for _ in range(self.n_estimators - 1):
            member = unseeded(first).set_params(random_state=draw_seed(rng))
            member.prepare(self.n_channels_, partial(self._examples, lesson))
            yield member

    def _fit_anew(self, X: Any, y: Any, sample_weight: Any) -> Any:
        self._fit(self._lesson(*self._read(X, y, sample_weight)))
        self.kept_ = None
        return self

    def _fit(self, lesson: Lesson, *, incremental: bool = False) -> None:
        pooler, order = lesson.pooler, lesson.order
        first, self.pooling_ = choices.choose(
            *self._candidates(lesson, incremental=incremental), lesson
        )
        if self.reservoir is None and self.pooling_ == "all":  # No more columns than for "shares".
            first.set_params(n_units=first.n_units * 2 // 3).prepare(self.n_channels_)
        self.reservoirs_, self.readouts_ = list(self._members(first, lesson)), []
        summaries, scalings, held_out = [], [], []
        steps = self.n_estimators * int(pooler.lengths[order].sum())
        with progress_bar(self.verbose, steps, "fit", "step") as pooler.progress:
            for expansion in self.reservoirs_:
                summary = pooler.summary(expansion, self.pooling_, order)
                readout = self._new_readout(expansion.seed_, incremental=incremental)
                taught, scaling = teach(readout, lesson, summary, None, (expansion.seed_, 0))
                self.readouts_.append(readout)
                summaries.append(summary)
                scalings.append(scaling)
                held_out.append(self._held_out(taught, len(order)))
        self._keep_summaries(summaries, scalings)
        self.n_samples_seen_ = len(order)
        self._calibrate(lesson, held_out)

    def _joined(self, kept: list[Array] | None, X: Sequences) -> list[Array]:
        return (kept or []) + np.split(X.rows(0, X.n_rows).copy(), X.offsets[1:-1])

    def _warm_up_length(self) -> int:
        return WARM_UP_SEQUENCES

    def _restart(self, samples: Samples, earlier: Samples | None, *, resume: bool) -> None:
        X, y, weights = samples
        sequences = Sequences(X) if isinstance(X, list) else X
        self._fit(self._lesson(sequences, y, weights), incremental=True)
        if earlier:
            self._learn_more(earlier._replace(X=Sequences(earlier.X)))

    def _learn_more(self, samples: Samples) -> None:
        sequences, y, weights = samples
        lesson = Lesson(self._pooler(sequences), self._targets(y), self._weights(y, weights))
        if not len(lesson.order):
            return
        seen = self.n_samples_seen_
        old, self.readouts_, held_out = self.readouts_, [], []
        members = zip(self.reservoirs_, old, self._summaries(), strict=True)
        steps = len(old) * sequences.n_rows
        with progress_bar(self.verbose, steps, "fit", "step") as lesson.pooler.progress:
            for expansion, before, (summary, scaling) in members:
                readout = copy.copy(before)
                taught, _ = teach(readout, lesson, summary, scaling, (expansion.seed_, seen))
                self.readouts_.append(readout)
                held_out.append(before.predict_block(taught.first.features))
        self.n_samples_seen_ = seen + len(lesson.order)
        self._calibrate(lesson, held_out)

    def _checked_outputs(self, X: Any) -> Array:
        self._require_fitted()
        pooler = self._pooler(read_sequences(self, X, reset=False))
        everyone = np.arange(len(pooler.lengths))
        out = np.zeros((len(everyone), self.readout_.n_targets))
        steps = len(self.readouts_) * pooler.sequences.n_rows
        with (
            progress_bar(self.verbose, steps, "predict", "step") as pooler.progress,
            np.errstate(over="ignore", invalid="ignore"),
            one_blas_thread(),  # Its threads would be left spinning against those of the pooling.
        ):
            for readout, (summary, scaling) in zip(self.readouts_, self._summaries(), strict=True):
                for rows in row_slices(len(out), block_rows(2 * summary.width)):
                    features = pooler.pool(summary, everyone[rows])
                    if readout.is_linear and self.pooling_ == "shares":
                        coef, intercept = readout.linear_weights()
                        coef = coef / scaling[1]  # Bounded features lose no digits this way.
                        out[rows] += features @ coef.T + (intercept - coef @ scaling[0])
                    else:
                        out[rows] += readout.predict_block(standardise(features, scaling))
        require_no_overflow(out, everyone, "scores")
        return out / len(self.readouts_)

    def _check_state(self) -> None:
        super()._check_state()
        count, width = self.feature_scales_.shape
        if len(self.readouts_) != count:
            raise ValueError(f"there must be {count} reservoirs and as many readouts")
        for readout in self.readouts_:
            if (readout.n_targets, readout.n_features_in_) != (self.readout_.n_targets, width):
                raise ValueError("the readouts do not suit the reservoirs")

    def __echolift_folds__(
        self, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
    ) -> Folds:
        refuse_forecast_options(horizon, exog)
        return PooledFolds(self, X, y, check_int("n_folds", n_folds, at_least=2))
