"""The passes of an iterative readout, made without storing the features."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..._core import dynamics as core
from ..._core import runtime
from ..._engine.blocks import Block
from ..._utils.runtime import block_rows
from ..._utils.typing import Array
from .training import Training

_TRANSIENT = 200


class TrainingPasses:
    """The sampling pass notes proved states on its way. Later passes start a lane from each."""

    def __init__(self, training: Training, rough: Callable[[], core.Dynamics | None]) -> None:
        self._training, self._rough = training, rough
        self._rows: list[int] = []
        self._states: list[Array] = []
        # Stretches that fill every lane of every part, in float32 too, and are still long.
        rows = min(training.inputs.n_rows, training.most_rows)
        self._per_call = 16 * runtime.parts_for(np.inf, np.sqrt(rows / 16_000))

    @property
    def row_cost(self) -> float:
        training = self._training
        return 6 * training.dynamics.work + 20 * training.width * (1 + training.targets.n_columns)

    def sample(self, share: float, rng: np.random.Generator) -> Iterator[Block]:
        training, n_rows = self._training, self._training.inputs.n_rows
        # States on their way from rest are few and unlike all others: each one that the sample
        # missed would cost an iteration. So they get up to a tenth of it.
        early = np.clip(0.1 * share * n_rows / (_TRANSIENT * len(training.inputs)), share, 1)
        longest = min(block_rows(training.width) / share, training.most_rows / self._per_call)
        count = self._per_call * int(np.ceil(n_rows / max(longest, 1) / self._per_call))
        size = -(-n_rows // count)
        for run, (window, inputs, targets, used, weights, noise) in training.stretches(size):
            self._rows.append(window.rows.start)
            self._states.append(run.state.copy())
            chances = np.where(training.steps(window) < _TRANSIENT, early, share)
            chosen = used & (rng.random(window.size) < chances)
            features = np.empty((chosen.sum(), training.width), training.dynamics.dtype)
            run.features(window, inputs, features, training.layout, noise, chosen)
            own = 1 if weights is None else weights[chosen]
            yield Block(features, targets[chosen], own * share / chances[chosen])

    def rough(self) -> "TrainingPasses | None":
        if (dynamics := self._rough()) is None:
            return None
        other = copy.copy(self)
        other._training = replace(self._training, dynamics=dynamics)
        # Rounding must fade, which it does not where the states are chaotic.
        run, (window, inputs, *_, noise) = next(other._training.stretches(self._rows[1]))
        run.advance(window, inputs, noise)
        return other if np.allclose(run.state, self._states[1], 1e-4, 1e-5) else None

    def product(self, shift: Array, vectors: Array) -> Array:
        training, rows, out = self._training, np.array(self._rows), np.zeros_like(vectors)
        for run, stretch in training.stretches(self._per_call * self._rows[1]):
            window, inputs, targets, used, weights, noise = stretch
            first, last = np.searchsorted(rows, [window.rows.start, window.rows.stop])
            states = np.array(self._states[first:last], run.state.dtype).reshape(-1, len(run.state))
            source = training.dynamics, run.batch(window, inputs), training.layout, noise
            lanes = rows[first:last] - window.rows.start, states
            counts = used * (1.0 if weights is None else weights)
            with training.progress.part(window.size) as report:
                core.gram_product(*source, *lanes, targets, counts, shift, vectors, out, report)
        return out
