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
from .training import NO_ROWS, Training

_TRANSIENT = 200


class TrainingPasses:
    """The sampling pass notes proved states on its way. Later passes start a lane from each."""

    def __init__(self, training: Training, rough: Callable[[], core.Dynamics | None]) -> None:
        self._training, self._rough = training, rough
        self._rows: list[int] = []
        self._states: list[Array] = []

    @property
    def _per_call(self) -> int:
        """Stretches that fill every lane of every part, in float32 too, and are still long."""
        rows = min(self._training.inputs.n_rows, self._training.most_rows)
        return 16 * runtime.parts_for(np.inf, np.sqrt(rows / 16_000))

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
        run = training.source.begin(-(-n_rows // count))
        while run.next():
            first, steps, targets, used = run.window()
            self._rows.append(first)
            self._states.append(run.state())
            chances = np.where(steps < _TRANSIENT, early, share)
            chosen = used & (rng.random(len(used)) < chances)
            weights = training.weights
            own = 1 if weights is None else weights[first : first + len(used)][chosen]
            yield Block(run.pick(chosen), targets[chosen], own * share / chances[chosen])

    def rough(self) -> "TrainingPasses | None":
        if (dynamics := self._rough()) is None:
            return None
        other = copy.copy(self)
        other._training = replace(self._training, dynamics=dynamics)
        # Rounding must fade, which it does not where the states are chaotic.
        run = other._training.source.begin(self._rows[1])
        run.next()
        run.pick(NO_ROWS)
        return other if np.allclose(run.state(), self._states[1], 1e-4, 1e-5) else None

    def product(self, shift: Array, vectors: Array) -> Array:
        training, out = self._training, np.zeros_like(vectors)
        known = np.array(self._rows), np.array(self._states, training.dynamics.dtype)
        training.source.add_product(self._per_call * self._rows[1], *known, shift, vectors, out)
        return out
