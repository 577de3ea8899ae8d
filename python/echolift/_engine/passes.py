"""One pass of an expansion over sequences, in windows of bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._core import dynamics as core
from .._utils.runtime import Progress, row_slices
from .._utils.typing import Array
from .._utils.validation import as_block, require_finite


class Layout(NamedTuple):
    """A readout sees [x, x squared if `squared`, the first `n_direct` inputs]."""

    squared: bool = False
    n_direct: int = 0

    def width(self, n_features: int) -> int:
        return n_features * (1 + self.squared) + self.n_direct


class Projection(NamedTuple):
    """A linear readout for compiled loops, in the dtype of the dynamics."""

    layout: Layout
    weights: Array  # (n_outputs, width)
    intercept: Array
    activation: str = "identity"


class Batch(NamedTuple):
    """The arguments of one compiled run."""

    inputs: Array  # the sequences, end to end
    offsets: Array  # each one's first row, then the number of rows
    starts: Array  # the states of the first sequences; the rest start at rest
    finals: Array  # receives the states of the last sequences


class Window(NamedTuple):
    """Consecutive rows of a pass. Only its first sequence may have begun earlier."""

    rows: slice
    offsets: Array  # of the sequences within it
    sequence: int  # the first of them
    step: int  # how many steps that one has already taken

    @property
    def size(self) -> int:
        return int(self.offsets[-1])


def windows(offsets: Array, max_rows: int, *, last_alone: bool = False) -> Iterator[Window]:
    """Cut the rows of all sequences into windows of equal size, at most `max_rows`."""
    total = int(offsets[-1])
    size = -(-total // -(-total // max_rows))
    for rows in chain(row_slices(total - last_alone, size), [slice(total - 1, total)] * last_alone):
        first, last = np.searchsorted(offsets, [rows.start, rows.stop - 1], side="right") - 1
        within = np.clip(offsets[first : last + 2], rows.start, rows.stop) - rows.start
        yield Window(rows, as_block(within, np.intp), int(first), rows.start - int(offsets[first]))


def per_sequence(window: Window, initial: Array | None, carried: Array) -> Array:
    """Return what each sequence in the window starts from, as far as that is not zero.

    `initial` covers the first sequences, and `carried` is where the previous window stopped.
    """
    if initial is None or window.sequence >= len(initial):
        return carried[None][: window.step]
    count = len(window.offsets) - 1
    values = np.array(initial[window.sequence :][:count], dtype=carried.dtype, order="C")
    if window.step:
        values[0] = carried
    return values


def check_initial_state(state: Any, n_sequences: int, dynamics: core.Dynamics) -> Array | None:
    """Return one state a sequence, or None for rest."""
    size = dynamics.state_size
    if state is None or (isinstance(state, str) and state == "zero"):
        return None
    values = np.asarray(state)
    if values.dtype.kind not in "biuf" or values.shape not in [
        (size,),
        (1, size),
        (n_sequences, size),
    ]:
        got = repr(state) if values.ndim == 0 else f"shape {values.shape}"
        raise ValueError(
            f"initial_state must be 'zero', or {size} numbers for all sequences or for each; "
            f"got {got}"
        )
    require_finite(values, "initial_state", dtype=dynamics.dtype)
    return np.broadcast_to(values, (n_sequences, size))


class Pass:
    """Carries the state from each window to the next. `state` is the latest."""

    def __init__(
        self,
        dynamics: core.Dynamics,
        initial: Array | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.dynamics = dynamics
        self.state: Array = np.zeros(dynamics.state_size, dynamics.dtype)
        self._initial = initial
        self._progress = progress or Progress()

    def branch(self) -> Pass:
        """Return a pass that goes on from here without affecting this one."""
        other = Pass(self.dynamics, self._initial)
        other.state = self.state
        return other

    def batch(self, window: Window, inputs: Array, n_finals: int = 1) -> Batch:
        """Return the window's batch. Running it updates `state`."""
        starts = per_sequence(window, self._initial, self.state)
        finals = np.empty((n_finals, len(self.state)), self.state.dtype)
        self.state = finals[-1]
        return Batch(inputs, window.offsets, starts, finals)

    def features(
        self,
        window: Window,
        inputs: Array,
        out: Array,
        layout: Layout = Layout(),  # noqa: B008
        noise: tuple[int, int, int] | None = None,
        chosen: Array | None = None,
    ) -> None:
        """Write the features of each row, or of the rows in the mask `chosen`.

        `noise` is a seed and the window's place in training.
        """
        places = None if chosen is None else np.where(chosen, np.cumsum(chosen) - 1, -1)
        batch = self.batch(
            window, inputs, n_finals=len(window.offsets) - 1 if places is None else 1
        )
        with self._progress.part(window.size) as report:
            core.features(self.dynamics, batch, layout, noise, places, out, report)
        # A state that has overflowed never recovers, so the last ones tell of all.
        if not np.isfinite(batch.finals).all():
            row = first_bad_row(out) if chosen is None else window.size - 1
            raise overflow_error("states", window.rows.start + row)

    def outputs(
        self,
        window: Window,
        inputs: Array,
        out: Array,
        projection: Projection,
        feedback: tuple[Array, Array] | None = None,
    ) -> None:
        """Write the readout's outputs, which the caller must check.

        `feedback` closes the loop. It has, for each input of the dynamics, a column of `inputs` or
        -1 - an output's column; and the outputs from before each sequence's first row.
        """
        with self._progress.part(window.size) as report:
            core.outputs(
                self.dynamics, self.batch(window, inputs), projection, feedback, out, report
            )


def first_bad_row(values: Array) -> int:
    """Return the first row that is not finite, or the last row if all are."""
    bad = ~np.isfinite(values).all(axis=1)
    return int(np.argmax(bad)) if bad.any() else len(values) - 1


def overflow_error(what: str, row: int) -> ValueError:
    return ValueError(
        f"the {what} diverged and overflowed at row {row}; scale the inputs down, lower an "
        "unbounded reservoir's spectral_radius, or raise alpha if outputs are fed back"
    )
