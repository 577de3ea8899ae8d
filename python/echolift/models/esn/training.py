"""Turns sequences and their targets into the blocks that a readout learns from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import logit

from ..._core import dynamics as core
from ..._core import training
from ..._engine.blocks import Block, Blocks, Passes
from ..._engine.passes import Layout, overflow_error
from ..._engine.sequences import Sequences
from ..._utils.estimator import Saveable
from ..._utils.runtime import Progress, block_rows
from ..._utils.typing import Array
from ..._utils.validation import as_block

NO_ROWS = np.empty(0, bool)

# Each output activation's inverse, and the open interval that its targets must lie in.
OUTPUT_ACTIVATIONS: dict[str, tuple[Any, float, float]] = {
    "identity": (np.asarray, -np.inf, np.inf),
    "tanh": (np.arctanh, -1, 1),
    "sigmoid": (logit, 0, 1),
}


def before_activation(targets: Array, activation: str, first_row: int = 0) -> Array:
    """Return what the linear readout must give for the output to be `targets`."""
    inverse, low, high = OUTPUT_ACTIVATIONS[activation]
    if activation != "identity" and (outside := (targets <= low) | (targets >= high)).any():
        row, column = np.argwhere(outside)[0]
        raise ValueError(
            f"output_activation={activation!r} needs targets strictly between {low} and {high}, "
            f"but y is {targets[row, column]:g} at row {first_row + row}, column {column}"
        )
    return inverse(targets)


def hold_last(targets: Array, offsets: Array, before: Array, rest: Array) -> tuple[Array, Array]:
    """Return the latest known target before each row, and after the last row.

    The first sequence starts from `before`, and the others from `rest`.
    """
    latest, fed = np.array(before, float), np.empty(targets.shape)
    core.hold_last(as_block(targets), offsets, as_block(rest), latest, fed)
    return fed, latest


@dataclass(frozen=True)
class Position(Saveable):
    """Where training has got to."""

    state: Array
    target: Array  # the latest known
    sequence: int = 0
    step: int = 0  # within that sequence
    features: Array | None = None  # of the last row, if it lacked a target
    noisy: Array | None = None  # the state that training goes on from, if its inputs have noise

    def agrees_with(self, other: Position) -> bool:
        """Tell whether the two differ only by rounding, as at a proved seam."""
        same = core.states_agree(self.state, other.state) and (self.target == other.target).all()
        return same and core.states_agree(self.training_state, other.training_state)

    @property
    def training_state(self) -> Array:
        return self.state if self.noisy is None else self.noisy


@dataclass(slots=True, eq=False)  # so that `functools.wraps` gives a wrapper no `state_source`
class StateBlocks:
    """A `read` of blocks. Compiled code that is given one makes the pass by itself."""

    state_source: training.Source
    most_rows: int
    width: int
    dtype: Any

    def __call__(self) -> Iterator[Block]:
        run = self.state_source.begin(self.most_rows)
        buffer = np.empty((self.most_rows, self.width), self.dtype)
        while run.next():
            if found := run.teach(buffer):
                first, targets, weights = found
                yield Block(buffer[first : first + len(targets)], targets, weights)


@dataclass
class Training:
    """Sequences to learn from, of which the first goes on from `start`.

    Its passes are compiled: see cpp/echolift/models/temporal/training_pass.hpp.
    """

    dynamics: core.Dynamics
    layout: Layout
    inputs: Sequences
    targets: Sequences
    start: Position
    rest: Array  # what is fed back at the start of a sequence
    washout: int
    activation: str
    noise_seed: int
    progress: Progress
    first_row: int = 0  # for messages, where these rows are part of a longer series
    input_noise: Array | None = None  # the deviation for each input of the dynamics
    weights: Array | None = None  # of all the rows

    @property
    def width(self) -> int:
        return self.layout.width(self.dynamics.n_features)

    @property
    def most_rows(self) -> int:
        """The longest window whose inputs, targets and masks fit in a block."""
        return block_rows(4 * (self.inputs.n_columns + self.targets.n_columns))

    @cached_property
    def source(self) -> training.Source:
        linear = self.activation == "identity"
        invert = None if linear else partial(_inverted, self.activation, self.first_row)
        return training.source(self.dynamics, self, invert, _diverged, self.progress.of_passes)

    def blocks(self, passes: Passes | None = None, row_cost: float | None = None) -> Blocks:
        width, most = self.width, self.most_rows
        size = min(block_rows(width), most, self.inputs.n_rows)
        read = StateBlocks(self.source, size, width, self.dynamics.dtype)
        shapes = self.source.count(most), width, self.targets.row_shape
        return Blocks(read, *shapes, row_cost, passes, in_time=True)

    def reach_end(self) -> Position:
        """Return the end, running there without keeping any features unless a pass has already."""
        while (end := self.source.end()) is None:
            run = self.source.begin(self.most_rows)
            while run.next():
                run.pick(NO_ROWS)
        state, target, features = end
        if self.input_noise is not None:  # Free runs must start from a state without the noise.
            start = replace(self.start, noisy=None)
            quiet = replace(self, start=start, input_noise=None, progress=Progress())
            return replace(quiet.reach_end(), noisy=state)
        last = len(self.inputs) - 1
        steps = self.inputs.n_rows - int(self.inputs.offsets[last])
        steps += 0 if last else self.start.step
        return Position(state, target, self.start.sequence + last, steps, features)


def _inverted(activation: str, first_row: int, targets: Array, row: int) -> Array:
    return before_activation(targets, activation, first_row + row)


def _diverged(row: int) -> None:
    raise overflow_error("states", row)
