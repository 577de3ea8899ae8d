"""An ensemble of pooled reservoirs with readouts, which learns at once or in parts."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...._engine.blocks import Block, Blocks
from ...._engine.folds import Folds, refuse_forecast_options
from ...._engine.sequences import Sequences
from ...._utils.params import check_choice, check_int, draw_seed
from ...._utils.runtime import block_rows, one_blas_thread, progress_bar, require_memory, row_slices
from ...._utils.typing import Array
from ...._utils.validation import as_columns
from ....base import Expansion, Readout
from ....expansions.outside import unseeded
from ....expansions.reservoir import Reservoir
from ....readouts.outside import new_readout
from ...incremental import BatchLearner, Samples
from . import choices
from .base import Pooled
from .choices import TrainingSet
from .inputs import read_sequences
from .pooling import POOLINGS, Encoder, pooled_width, require_no_overflow
from .validation import PooledFolds

WARM_UP_SEQUENCES = 128
_SAMPLE_FROM, _SAMPLE_UNTIL = 1.2, 2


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

    def _held_out(self, readout: Any, first: Block, path: Any, n_learnt: int) -> Array | None:
        """Return what `_calibrate` needs to know of one readout, given what `_train` returned."""
        return None

    def _calibrate(self, data: TrainingSet, held_out: list[Any]) -> None:
        """Finish a fit."""

    def _read_inputs(self, X: Any, *, reset: bool) -> tuple[Sequences, int]:
        sequences = read_sequences(self, X, reset=reset)
        return sequences, len(sequences)

    def _training_set(self, sequences: Sequences, y: Array, weights: Array | None) -> TrainingSet:
        """Record the channels' scaling, for a new fit."""
        pooler = self._scale_channels(sequences, weights)
        data = TrainingSet(pooler, self._targets(y), self._weights(y, weights))
        if not len(data.order):
            raise ValueError("class_weight leaves no sequence with a positive weight")
        return data

    def _candidates(
        self, data: TrainingSet, *, incremental: bool = False
    ) -> tuple[list[Expansion], list[str]]:
        """Check the parameters, and return the fitted expansions and the poolings they allow."""
        pooling = check_choice("pooling", self.pooling, ["auto", *POOLINGS])
        count = check_int("n_estimators", self.n_estimators, at_least=1)
        n, readout = len(data.order), self._new_readout(0, incremental=incremental)
        readout.check_params()
        units = choices.bank_units(None if incremental else n, has_path=readout.has_path)
        first = self._first_reservoir(data, pooling, units)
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
            size = count * (8 * width * (kept + 16) + 4096)
            require_memory(size, f"n_estimators={count:,}", "use fewer, or smaller reservoirs")
        first.prepare(self.n_channels_, partial(self._examples, data))
        if self.reservoir is None and isinstance(first, Reservoir):
            return choices.with_leak_rates(first, data.pooler.lengths), poolings
        return [first], poolings

    def _members(self, first: Expansion, data: TrainingSet) -> Iterator[Expansion]:
        """Yield the ensemble's expansions, which differ from the first only in their seeds."""
        yield first
        rng = np.random.default_rng(first.seed_)
        for _ in range(self.n_estimators - 1):
            member = unseeded(first).set_params(random_state=draw_seed(rng))
            member.prepare(self.n_channels_, partial(self._examples, data))
            yield member

    def _fit_anew(self, X: Any, y: Any, sample_weight: Any) -> Any:
        self._fit(self._training_set(*self._read(X, y, sample_weight)))
        self.kept_ = None
        return self

    def _fit(self, data: TrainingSet, *, incremental: bool = False) -> None:
        pooler, order = data.pooler, data.order
        candidates, poolings = self._candidates(data, incremental=incremental)
        first, self.pooling_ = choices.choose(candidates, poolings, data)
        if self.reservoir is None and self.pooling_ == "all":  # No more columns than for "shares".
            first.set_params(n_units=first.n_units * 2 // 3).prepare(self.n_channels_)
        self.reservoirs_, self.readouts_ = list(self._members(first, data)), []
        encoders, held_out = [], []
        steps = self.n_estimators * int(pooler.lengths[order].sum())
        with progress_bar(self.verbose, steps, "fit", "step") as pooler.progress:
            for expansion in self.reservoirs_:
                encoders.append(pooler.encoder(expansion, self.pooling_, order))
                readout = self._new_readout(expansion.seed_, incremental=incremental)
                trained = _train(readout, data, encoders[-1], (expansion.seed_, 0), resume=False)
                self.readouts_.append(readout)
                held_out.append(self._held_out(readout, *trained, len(order)))
        self._keep_encoders(encoders)
        self.n_samples_seen_ = len(order)
        self._calibrate(data, held_out)

    def _joined(self, kept: list[Array] | None, X: Sequences) -> list[Array]:
        return (kept or []) + np.split(X.rows(0, X.n_rows).copy(), X.offsets[1:-1])

    def _warm_up_length(self) -> int:
        return WARM_UP_SEQUENCES

    def _restart(self, samples: Samples, earlier: Samples | None, *, resume: bool) -> None:
        X, y, weights = samples
        sequences = Sequences(X) if isinstance(X, list) else X
        self._fit(self._training_set(sequences, y, weights), incremental=True)
        if earlier:
            self._learn_more(earlier._replace(X=Sequences(earlier.X)))

    def _learn_more(self, samples: Samples) -> None:
        sequences, y, weights = samples
        data = TrainingSet(self._pooler(sequences), self._targets(y), self._weights(y, weights))
        if not len(data.order):
            return
        seen, old, held_out = self.n_samples_seen_, self.readouts_, []
        self.readouts_ = [copy.copy(readout) for readout in old]
        steps = len(old) * sequences.n_rows
        with progress_bar(self.verbose, steps, "fit", "step") as data.pooler.progress:
            for i, readout in enumerate(self.readouts_):
                noise = self.reservoirs_[i].seed_, seen
                first, _ = _train(readout, data, self._encoder(i), noise, resume=True)
                held_out.append(old[i].predict_block(first.features))
        self.n_samples_seen_ = seen + len(data.order)
        self._calibrate(data, held_out)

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
            for i, readout in enumerate(self.readouts_):
                encoder = self._encoder(i)
                for rows in row_slices(len(out), block_rows(2 * encoder.width)):
                    features = pooler.pool(encoder, everyone[rows])
                    if readout.is_linear and self.pooling_ == "shares":
                        coef, intercept = readout.linear_weights()
                        coef = coef / encoder.scale  # Bounded features lose no digits this way.
                        out[rows] += features @ coef.T + (intercept - coef @ encoder.offset)
                    else:
                        out[rows] += readout.predict_block(encoder.standardise(features))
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


def _train(
    readout: Any, data: TrainingSet, encoder: Encoder, noise: tuple[int, int], *, resume: bool
) -> tuple[Block, Any]:
    """Feed a readout pooled rows. Unless it resumes, the first ones give the encoder its scaling.

    Returns those first rows, and the path of the rows that chose alpha, if there was one.
    """
    order, pooler, head = data.order, data.pooler, data.scaling_sample(encoder.width)
    size = block_rows(max(encoder.width, *data.targets.shape[1:], 2048))
    rows = pooler.pool(encoder, head, noise)
    if not resume:
        encoder.fit_scaling(rows, data.weights_of(head))

    def block(rows: Array, chosen: Array) -> Block:
        targets = as_columns(data.targets[chosen])
        return Block(encoder.standardise(rows), targets, data.weights_of(chosen))

    def read() -> Iterator[Block]:
        yield first
        for start in range(len(head), len(order), size):
            chosen = order[start : start + size]
            yield block(pooler.pool(encoder, chosen, (noise[0], noise[1] + start)), chosen)

    first = block(rows, head)
    blocks = Blocks(read, len(order), encoder.width, data.targets.shape[1:])
    if resume or not readout.can_merge:
        readout.fit_blocks(blocks, resume=resume)
        return first, None
    empty = readout.new_path(blocks.n_features, blocks.n_targets)
    path, sample = empty.extended(blocks), None
    # Trying every alpha costs the cube of the rows or of the features, whichever are fewer.
    # Between these sizes that would be most of the fit, and classes hardly feel a rough one.
    costly = _SAMPLE_FROM * len(head) < len(order) < _SAMPLE_UNTIL * encoder.width
    if costly and hasattr(data.targets, "codes"):
        sample = empty.extended(Blocks.of(*first))
    readout.fit_path(path, blocks.target_shape, sample)
    return first, sample or path
