"""One pass of an expansion over sequences, in windows of bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._core import checks, passes, runtime
from .._core import dynamics as core
from .._utils.params import check_choice
from .._utils.runtime import Progress, block_rows, require_memory
from .._utils.typing import Array
from .._utils.validation import as_block, require_finite

STARTS = ("auto", "zero", "last")


class Layout(NamedTuple):
    """A readout sees [x, x squared if `squared`, the first `n_direct` inputs]."""

    squared: bool = False
    n_direct: int = 0

    def width(self, n_features: int) -> int:
        return n_features * (1 + self.squared) + self.n_direct


class HostReadout(NamedTuple):
    """A readout that is not linear, as compiled loops call it."""

    layout: Layout
    predict: Callable[[Array], Array]  # from finite rows of features to rows of outputs

    def __call__(self, features: Array, direct: Array, out: Array) -> None:
        """Each argument has one column per lane."""
        squares = [features**2] if self.layout.squared else []
        rows = np.vstack([features, *squares, direct]).T
        out[:] = self.predict(rows).T if np.isfinite(rows).all() else np.nan


class Projection(NamedTuple):
    """A readout for compiled loops, in the dtype of the dynamics."""

    layout: Layout
    weights: Array  # (n_outputs, width)
    intercept: Array
    activation: str = "identity"
    host: HostReadout | None = None  # if given, the weights have no columns


class Settling(NamedTuple):
    """Holds the first outputs of a run in range: see cpp/echolift/models/temporal/settling.hpp."""

    steps: int
    low: Array
    high: Array
    tolerance: Array
    weights: Array  # of the cautious readout
    intercept: Array
    activation: str


class Loop(NamedTuple):
    """A trained model and where it starts, as `__echolift_loop__` gives it for analysis."""

    dynamics: core.Dynamics  # in which small differences keep their digits
    projection: Projection  # in float64
    state: Array
    output: Array


class Rows(Protocol):
    """Sequences laid end to end."""

    @property
    def offsets(self) -> Array: ...

    @property
    def n_columns(self) -> int: ...

    def rows(self, start: int, stop: int, dtype: Any = ...) -> Array: ...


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


def read_windows(
    inputs: Rows, max_rows: int, dtype: Any = np.float64
) -> Iterator[tuple[Window, Array]]:
    """Yield windows of equal size, at most `max_rows`, with their rows."""
    total = int(inputs.offsets[-1])
    if total <= max_rows:
        whole = Window(slice(0, total), as_block(inputs.offsets, np.intp), 0, 0)
        yield whole, inputs.rows(0, total, dtype)
        return
    size = -(-total // -(-total // max_rows))
    for start, stop in pairwise([*range(0, total, size), total]):
        window = Window(slice(start, stop), *passes.window(inputs.offsets, start, stop))
        yield window, inputs.rows(start, stop, dtype)


def check_initial_state(state: Any, n_sequences: int, size: int, dtype: Any) -> Array | None:
    """Return one state per sequence, or None for rest."""
    if state is None or (isinstance(state, str) and state in ("auto", "zero")):
        return None
    values, shapes = np.asarray(state), [(size,), (1, size), (n_sequences, size)]
    if values.dtype.kind not in "biuf" or values.shape not in shapes:
        got = repr(state) if values.ndim == 0 else f"shape {values.shape}"
        raise ValueError(
            f"initial_state must be 'zero', or {size} numbers for all sequences or for each; "
            f"got {got}"
        )
    require_finite(values, "initial_state", dtype=dtype)
    return _repeated(values, n_sequences)


def choose_start(choice: Any, last: Array, n_sequences: int) -> tuple[Array | None, bool]:
    """Return the states for an `initial_state`, and whether they continue training."""
    warm = isinstance(choice, str) and check_choice("initial_state", choice, STARTS) != "zero"
    if warm:
        return _repeated(last, n_sequences), True
    return check_initial_state(choice, n_sequences, len(last), last.dtype), False


def _repeated(values: Array, count: int) -> Array:
    """Return `count` rows, given one or all of them."""
    rows = values if values.ndim > 1 else values[None]
    return rows if len(rows) == count else np.broadcast_to(rows, (count, rows.shape[1]))


def feedback_route(n_given: int, n_inputs: int, n_outputs: int) -> Array:
    """Return, per input of the dynamics, a given column or -1 - the column of an output."""
    fed = [-1 - j % n_outputs for j in range(n_inputs - n_given)]
    return np.array([*range(n_given), *fed])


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

    def over(self, inputs: Rows, max_rows: int) -> Iterator[tuple[Window, Array]]:
        """Yield each window with its inputs. The caller must run one before taking the next."""
        max_rows = self._window_rows(inputs, max_rows)
        return read_windows(inputs, max_rows, self.dynamics.dtype)

    def _window_rows(self, inputs: Rows, max_rows: int) -> int:
        if self._initial is None or len(self._initial) < 2:
            return max_rows
        # Each sequence in a window has a state of its own.
        length = int(inputs.offsets[-1]) // (len(inputs.offsets) - 1)
        return min(max_rows, block_rows(self.dynamics.state_size) * length)

    def all_features(self, inputs: Rows, layout: Layout = Layout()) -> Array:  # noqa: B008
        """Return the features of every row."""
        n, width = int(inputs.offsets[-1]), layout.width(self.dynamics.n_features)
        require_memory(
            n * width * self.dynamics.dtype.itemsize,
            f"keeping {width:,} features for {n:,} steps",
            "transform fewer rows at a time; ESNRegressor's fit and predict do not keep them",
        )
        out = np.empty((n, width), self.dynamics.dtype)
        for window, rows in self.over(inputs, block_rows(inputs.n_columns)):
            self.features(window, rows, out[window.rows], layout)
        return out

    def final_states(self, inputs: Rows) -> Array:
        """Return the state at the end of each sequence."""
        dynamics, count = self.dynamics, len(inputs.offsets) - 1
        states = np.empty((count, dynamics.state_size), dynamics.dtype)
        nothing = np.empty((0, dynamics.n_features), dynamics.dtype)
        for window, rows in self.over(inputs, block_rows(2 * inputs.n_columns)):
            batch = self.batch(window, rows, len(window.offsets) - 1)
            core.features(dynamics, batch, Layout(), None, np.full(window.size, -1), nothing, None)
            states[window.sequence :][: len(batch.finals)] = batch.finals
            if not np.isfinite(batch.finals).all():
                raise overflow_error("states", window.rows.stop - 1)
        return states

    def features_at(self, inputs: Rows, rows: Array) -> Array:
        """Return the features of these rising rows alone."""
        out = np.empty((len(rows), self.dynamics.n_features), self.dynamics.dtype)
        for _ in self.pick(inputs, rows, block_rows(4 * inputs.n_columns), out):
            pass
        return out

    def pick(
        self,
        inputs: Rows,
        rows: Array,
        max_rows: int,
        out: Array,
        noise: Callable[[Window], tuple[int, int, int]] | None = None,
    ) -> Iterator[tuple[int, Array]]:
        """Yield, per window, the place in the rising `rows` of those within it, and their features.

        `out` holds all the features if it is long enough, and else one window's at a time. The pass
        ends with the window of the last row.
        """
        for window, given in self.over(inputs, max_rows):
            first, last = np.searchsorted(rows, [window.rows.start, window.rows.stop])
            if first == len(rows):
                return
            chosen = np.zeros(window.size, bool)
            chosen[rows[first:last] - window.rows.start] = True
            picked = out[first:last] if len(out) == len(rows) else out[: last - first]
            key = noise(window) if noise else None
            self.features(window, given, picked, noise=key, chosen=chosen)
            yield int(first), picked

    def all_outputs(
        self,
        inputs: Rows,
        projection: Projection,
        out: Array,
        last: Array | None = None,
        free: Array | None = None,
        settling: Settling | None = None,
    ) -> None:
        """Write the readout's finite outputs for every row.

        Inputs of the dynamics that `inputs` lacks are the outputs of the step before, which start
        as `last`, or as zero. A free run gives its own route as `free`, and may overflow.
        """
        dynamics, (n_rows, n_outputs), route = self.dynamics, out.shape, free
        if route is None and dynamics.n_inputs > inputs.n_columns:
            route = feedback_route(inputs.n_columns, dynamics.n_inputs, n_outputs)
        if projection.host and route is None and not settling:
            finite = self._hosted_outputs(inputs, projection, out)
        else:
            size = self._window_rows(inputs, block_rows(inputs.n_columns + n_outputs))
            fed = (
                None if last is None or route is None else _repeated(last, len(inputs.offsets) - 1)
            )
            rule = None if settling is None else core.Settling(*settling)
            run = inputs, size, self._initial, route, fed, rule, free is not None
            with self._progress.part(n_rows) as report:
                finite = passes.outputs(dynamics, projection, *run, self.state, out, report)
        if not finite and free is None:
            raise overflow_error("outputs", first_bad_row(out))

    def _hosted_outputs(self, inputs: Rows, projection: Projection, out: Array) -> bool:
        """Call the host once per window, which is far cheaper than once per step."""
        assert projection.host is not None
        width = projection.layout.width(self.dynamics.n_features)
        for window, rows in self.over(inputs, block_rows(inputs.n_columns + out.shape[1] + width)):
            features, part = np.empty((window.size, width), out.dtype), out[window.rows]
            self.features(window, rows, features, projection.layout)
            part[:] = projection.host.predict(features)
            runtime.activate(projection.activation, part.reshape(-1))
            if not checks.all_finite(part):
                return False
        return True

    def batch(self, window: Window, inputs: Array, n_finals: int = 1) -> Batch:
        """Return the window's batch. Running it updates `state`."""
        sequences = window.sequence, len(window.offsets) - 1, window.step > 0
        starts = passes.starts_of(*sequences, self._initial, self.state)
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
        batch = self.batch(window, inputs, len(window.offsets) - 1 if places is None else 1)
        with self._progress.part(window.size) as report:
            core.features(self.dynamics, batch, layout, noise, places, out, report)
        # A state that has overflowed never recovers, so the last ones tell of all.
        if not checks.all_finite(batch.finals):
            row = first_bad_row(out) if chosen is None else window.size - 1
            raise overflow_error("states", window.rows.start + row)


def first_bad_row(values: Array) -> int:
    """Return the first row that is not finite, or the last row if all are."""
    bad = ~np.isfinite(values).all(axis=1)
    return int(np.argmax(bad)) if bad.any() else len(values) - 1


def overflow_error(what: str, row: int) -> ValueError:
    return ValueError(
        f"the {what} diverged and overflowed at row {row}; scale the inputs down, lower an "
        "unbounded reservoir's spectral_radius, or raise alpha if outputs are fed back"
    )
