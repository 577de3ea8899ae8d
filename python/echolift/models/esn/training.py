"""Turns sequences and their targets into the blocks that a readout learns from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from ..._core import checks
from ..._core import dynamics as core
from ..._engine.blocks import Blocks, Passes
from ..._engine.passes import (
    Layout,
    Pass,
    StateBlocks,
    TrainingRun,
    Window,
    read_windows,
    require_finite_states,
)
from ..._engine.sequences import Sequences
from ..._utils.estimator import Saveable
from ..._utils.runtime import Progress, block_rows
from ..._utils.typing import Array
from ..._utils.validation import as_block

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


class TrainingWindow(NamedTuple):
    """A window of training rows, ready for compiled code."""

    window: Window
    inputs: Array  # with the true earlier targets beside them, if there is feedback
    targets: Array  # before the output activation
    used: Array  # whether each row is past the washout, and has all its targets and a weight
    weights: Array | None
    noise: tuple[int, int, int] | None


@dataclass
class Training:
    """Sequences to learn from. The first goes on from `start`; `end` is set by each full pass."""

    dynamics: core.Dynamics
    layout: Layout
    inputs: Sequences
    targets: Sequences
    start: Position
    rest: Array  # what is fed back at the start of a sequence
    washout: int
    activation: str
    noise_seed: int | None
    progress: Progress
    first_row: int = 0  # for messages, where these rows are part of a longer series
    input_noise: Array | None = None  # the deviation for each input of the dynamics
    weights: Array | None = None  # of all the rows
    end: Position | None = None

    @property
    def width(self) -> int:
        return self.layout.width(self.dynamics.n_features)

    @property
    def most_rows(self) -> int:
        """The longest window whose inputs, targets and masks fit in a block."""
        return block_rows(4 * (self.inputs.n_columns + self.targets.n_columns))

    def blocks(self, passes: Passes | None = None, row_cost: float | None = None) -> Blocks:
        count = sum(self._used_rows(*own)[1] for own in read_windows(self.targets, self.most_rows))
        shapes = count, self.width, self.targets.row_shape
        return Blocks(StateBlocks(self.training_runs), *shapes, row_cost, passes, in_time=True)

    def training_runs(self) -> Iterator[TrainingRun]:
        """Make one pass. The caller must make each run before the next."""
        dynamics = self.dynamics
        size = min(block_rows(width := self.width), self.most_rows, self.inputs.n_rows)
        buffer = np.empty((size, width), dynamics.dtype)
        for run, (window, inputs, targets, used, weights, noise) in self.stretches(size):
            batch, features = (
                run.batch(window, inputs, len(window.offsets) - 1),
                buffer[: len(used)],
            )
            with self.progress.part(len(used)) as report:
                states = dynamics, batch, self.layout, noise, features, report
                yield TrainingRun(*states, targets, weights, used, window)
            require_finite_states(batch, window, features)

    def reach_end(self) -> Position:
        """Return `end`, running there without keeping any features unless a pass has already."""
        if self.end is not None:
            return self.end
        for run, stretch in self.stretches(self.most_rows):
            run.advance(stretch.window, stretch.inputs, stretch.noise)
        assert self.end is not None
        return self.end

    def stretches(self, max_rows: int) -> Iterator[tuple[Pass, TrainingWindow]]:
        """Make one pass. The caller must run each stretch through the `Pass` before the next."""
        self.progress.restart()
        dtype, target = self.dynamics.dtype, self.start.target
        run = Pass(self.dynamics, self.start.training_state[None], self.progress)
        n_rows, features = self.inputs.n_rows, None
        unlabelled = not checks.all_finite(self.targets.rows(n_rows - 1, n_rows))
        for window, inputs in run.over(self.inputs, max_rows, last_alone=unlabelled):
            targets = self.targets.rows(window.rows.start, window.rows.stop)
            continues = window.step or not window.sequence
            before = target if continues else self.rest
            fed, target = hold_last(targets, window.offsets, before, self.rest)
            if self.dynamics.n_inputs > inputs.shape[1]:
                inputs = as_block(np.hstack([inputs, fed]), dtype)
            place = (self.start.sequence + window.sequence, self._first_step(window))
            noise = None if self.noise_seed is None else (self.noise_seed, *place)
            if self.input_noise is not None and noise is not None:
                added = np.zeros(inputs.shape)
                core.add_noise(added, window.offsets, noise, 1.0)
                inputs = as_block(inputs + self.input_noise * added, dtype)
            linear = before_activation(targets, self.activation, self.first_row + window.rows.start)
            if unlabelled and window.rows.stop == n_rows:
                features = np.empty((1, self.width), dtype)
                run.branch().features(window, inputs, features, self.layout, noise)
            used = self._used_rows(window, targets)[0]
            weights = None if self.weights is None else self.weights[window.rows]
            yield run, TrainingWindow(window, inputs, linear, used, weights, noise)
        if self.input_noise is not None:  # Free runs must start from a state without the noise.
            start = replace(self.start, noisy=None)
            quiet = replace(self, start=start, input_noise=None, progress=Progress())
            clean = self.end or quiet.reach_end()
            self.end = replace(clean, noisy=run.state.copy())
            return
        last = len(self.inputs) - 1
        steps = self.inputs.n_rows - int(self.inputs.offsets[last])
        steps += 0 if last else self.start.step
        self.end = Position(run.state.copy(), target, self.start.sequence + last, steps, features)

    def _first_step(self, window: Window) -> int:
        return window.step + (self.start.step if window.sequence == 0 else 0)

    def steps(self, window: Window) -> Array:
        """Return each row's step within its sequence."""
        if len(window.offsets) == 2:
            return np.arange(window.size) + self._first_step(window)
        starts = window.offsets[:-1].copy()
        starts[0] -= self._first_step(window)
        return np.arange(window.size) - np.repeat(starts, np.diff(window.offsets))

    def _used_rows(self, window: Window, targets: Array) -> tuple[Array, int]:
        """Return which rows are learnt, and how many."""
        weights = None if self.weights is None else self.weights[window.rows]
        used, step = np.empty(window.size, bool), self._first_step(window)
        count = core.mark_teaching(targets, window.offsets, step, self.washout, weights, used)
        return used, count
