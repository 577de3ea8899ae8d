"""Jaeger's short-term memory capacity."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core import recall
from .._core.runtime import parts_for
from .._engine.passes import Pass
from .._engine.sequences import Sequences
from .._utils.params import check_int, check_real, make_rng
from .._utils.runtime import (
    Progress,
    block_rows,
    interruptible,
    one_blas_thread,
    progress_bar,
    require_memory,
    row_slices,
    warn,
)
from .._utils.scaling import ColumnScaler
from .._utils.typing import Array, Seed
from .._utils.validation import as_block, as_columns, as_numeric, require_finite
from ..base import Expansion
from ..readouts.ridge import solve_factored
from .subjects import count_features, fitted

# A ridge at the size of the states' own rounding, for units that are constant or copies of others.
_RIDGE = 1e-15
_MOST_PARTS = 8  # of the rows, for the threads to share
# A correlation within this many standard errors of zero is chance. Counting it would make the
# total grow with every forgotten delay.
_CHANCE = 3.0
# Shorter windows could not be run in parallel over time, and longer ones leave the cache.
_WINDOW = 4096
# Yields the states from one row to another, in blocks. Each call goes on from the last.
States = Callable[[int, int], Iterator[tuple[slice, Array]]]


@dataclass(frozen=True, eq=False)
class MemoryCapacity:
    """How well a reservoir's past inputs can be recovered.

    Attributes
    ----------
    total : float
        The memory capacity, which is the sum of `per_delay`.
    per_delay : ndarray of shape (max_delay,)
        `per_delay[k - 1]` is the squared correlation at delay k.
    """

    total: float
    per_delay: Array = field(repr=False)

    @property
    def delays(self) -> Array:
        """The delays 1, 2, ... that `per_delay` describes."""
        return np.arange(1, len(self.per_delay) + 1)


def memory_capacity(
    reservoir: Any,
    *,
    inputs: Any = None,
    max_delay: int | None = None,
    n_steps: int | None = None,
    amplitude: float = 1.0,
    random_state: Seed = None,
    verbose: bool = False,
) -> MemoryCapacity:
    """Measure how much of its past input a linear readout can recover from a reservoir.

    The input is independent and uniform. After a washout, half the steps fit one readout per delay,
    and the other half score it. With several inputs, each delay's figure is the sum over them.

    Parameters
    ----------
    reservoir : Expansion, or array-like of shape (n_steps, n_features)
        A `Reservoir` or another temporal expansion, fitted or not. Or the recorded states of any
        system, such as a physical reservoir, with the state after each row of `inputs`.
    inputs : array-like of shape (n_steps,) or (n_steps, n_inputs), default=None
        What drove the recorded states. Its rows must be independent, or their own correlation is
        counted as memory; that gives a warning.
    max_delay : int, default=None
        The longest delay. None is twice the number of features, or less for a short recording.
    n_steps : int, default=None
        The steps in all. None is the largest of 40,000, 100 per feature and 20 per delay.
    amplitude : float, default=1.0
        The input lies between minus and plus this.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the input, and an unfitted reservoir that has no seed of its own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    capacity : MemoryCapacity
        The total, and the part of each delay.
    """
    amplitude = check_real("amplitude", amplitude, above=0, at_most=1e30)
    if inputs is not None or hasattr(reservoir, "shape"):
        if n_steps is not None or amplitude != 1:
            raise ValueError("n_steps and amplitude are not for recorded states")
        return _of_recording(reservoir, inputs, max_delay, verbose)
    rng = make_rng(random_state)
    _require_room(count_features(reservoir))
    expansion = fitted(reservoir, random_state)
    n, n_inputs = expansion.n_features_out_, expansion.n_features_in_
    max_delay = 2 * n if max_delay is None else check_int("max_delay", max_delay, at_least=1)
    if n_steps is None:
        n_steps = max(40_000, 100 * n, 20 * max_delay)
    n_steps = check_int("n_steps", n_steps, at_least=1)
    _check_sizes(n, n_inputs, max_delay, n_steps)
    signal, dynamics = rng.uniform(-1, 1, (n_steps, n_inputs)), expansion.compile()
    run = Pass(dynamics)
    buffer = np.empty((min(n_steps, _WINDOW, block_rows(n)), n), dynamics.dtype)

    def states(start: int, stop: int) -> Iterator[tuple[slice, Array]]:
        for window, drive in run.over(Sequences([signal[start:stop] * amplitude]), len(buffer)):
            rows = slice(start + window.rows.start, start + window.rows.stop)
            run.features(window._replace(rows=rows, step=rows.start), drive, buffer[: window.size])
            yield rows, buffer[: window.size]

    return _measure(states, n, signal, max_delay, verbose)


def _of_recording(
    recorded: Any, inputs: Any, max_delay: int | None, verbose: bool
) -> MemoryCapacity:
    if inputs is None or isinstance(recorded, Expansion):
        raise ValueError(
            "recorded states and inputs go together; otherwise reservoir must be a Reservoir or "
            "the like, such as Reservoir(weights=W) for a matrix"
        )
    values = as_numeric(recorded, "the states")
    given = as_numeric(inputs, "inputs", ensure_2d=False)
    require_finite(values, "the states")
    require_finite(given, "inputs")
    (n_steps, n), signal = values.shape, as_columns(given)
    if len(signal) != n_steps:
        raise ValueError(f"the states have {n_steps} rows, but inputs has {len(signal)}")
    if max_delay is None:
        max_delay = max(min(2 * n, n_steps // 10), 1)
    _check_sizes(n, signal.shape[1], check_int("max_delay", max_delay, at_least=1), n_steps)
    signal = ColumnScaler(signal.shape[1]).updated(signal, screen=False).apply(signal)
    if (own := np.abs((signal[1:] * signal[:-1]).mean(axis=0)).max()) > 0.05 + 4 / np.sqrt(n_steps):
        warn(f"consecutive inputs have a correlation of {own:.2f}, which counts as memory")

    def states(start: int, stop: int) -> Iterator[tuple[slice, Array]]:
        for part in row_slices(stop - start, min(_WINDOW, block_rows(n))):
            rows = slice(start + part.start, start + part.stop)
            yield rows, values[rows]

    return _measure(states, n, signal, max_delay, verbose)


def _washout(max_delay: int, n_steps: int) -> int:
    return max_delay + n_steps // 20


def _check_sizes(n: int, n_inputs: int, max_delay: int, n_steps: int) -> None:
    needed = 2 * (n + 10)
    if n_steps - _washout(max_delay, n_steps) < needed:
        raise ValueError(
            f"n_steps={n_steps} is too few for max_delay={max_delay} and {n} features; "
            f"use at least {(max_delay + needed) * 20 // 19 + 1}, and far more for a good estimate"
        )
    _require_room(n, max_delay * n_inputs, n_steps * n_inputs)


def _measure(
    states: States, n: int, signal: Array, max_delay: int, verbose: bool
) -> MemoryCapacity:
    n_steps, n_inputs = signal.shape
    washout = _washout(max_delay, n_steps)
    middle = (washout + n_steps) // 2
    with progress_bar(verbose, n_steps, "memory") as progress, one_blas_thread():
        recall = _Recall(states, n, signal, max_delay, progress)
        recall.skip(washout)
        with np.errstate(over="ignore", invalid="ignore"):
            correlations = recall.score(recall.fit(middle), n_steps)
    correlations[correlations < min(_CHANCE / np.sqrt(n_steps - middle), 0.5)] = 0
    per_delay = (np.minimum(correlations, 1) ** 2).reshape(max_delay, n_inputs).sum(axis=1)[::-1]
    # The true total cannot pass the number of features. An estimate can, when a memory of hundreds
    # of steps makes the sampling errors of its delays move together.
    total = float(per_delay.sum())
    return MemoryCapacity(min(total, float(n)), per_delay * (n / max(total, n)))


def _require_room(n_features: int, n_targets: int = 0, n_values: int = 0) -> None:
    require_memory(
        8 * ((_MOST_PARTS + 3) * (n_features + 64) * (n_features + n_targets) + n_values),
        f"the memory capacity of {n_features:,} features",
        "use fewer units, or lower max_delay or n_steps",
    )


@dataclass
class _Recall:
    """One pass over the signal. Each method goes on from where the last one stopped."""

    states: States
    n_features: int
    signal: Array
    max_delay: int
    progress: Progress
    row: int = 0
    scaling: tuple[Array, Array] | None = None

    def _features(self, stop: int) -> Iterator[tuple[slice, Array]]:
        start, self.row = self.row, stop
        for rows, features in self.states(start, stop):
            yield rows, features
            self.progress.advance(len(features))

    def _blocks(self, stop: int) -> Iterator[tuple[Array, Array, Array, Array]]:
        for rows, values in self._features(stop):
            features = as_block(values)
            if self.scaling is None:
                largest = np.abs(features[:256]).max(axis=0)
                self.scaling = features[0].copy(), 1 / np.where(largest > 1e-100, largest, 1)
            shift, scale = self.scaling
            yield features, shift, scale, self.signal[rows.start - self.max_delay : rows.stop]

    def skip(self, stop: int) -> None:
        deque(self._features(stop), maxlen=0)

    def fit(self, stop: int) -> Array:
        """Return the readouts, one per column. The Gram matrix would lose the oldest memories."""
        width, count = 1 + self.n_features, stop - self.row
        # Each part has a factor of its own, and joining them costs as much as `width` rows.
        parts = (
            parts_for(np.inf, min(count / (64 * width), _MOST_PARTS)) if count >= 8 * width else 1
        )
        factors = np.tile(np.eye(width) * (_RIDGE * np.sqrt(count / parts)), (parts, 1))
        n_targets = self.max_delay * self.signal.shape[1]
        products = np.zeros((parts * width, n_targets))
        for block in self._blocks(stop):
            recall.learn(block, factors, products, None)

        def solve() -> Array:
            total = products.reshape(parts, width, -1).sum(axis=0)
            return as_block(solve_factored(np.split(factors, parts), total))

        return interruptible(solve, flops=width**2 * (parts * width + 2 * n_targets))

    def score(self, readouts: Array, stop: int) -> Array:
        """Return each readout's correlation with its target."""
        count, sums = stop - self.row, np.zeros((5, readouts.shape[1]))
        for block in self._blocks(stop):
            recall.score(block, readouts, sums, None)
        if not np.isfinite(sums).all():
            raise ValueError("the states diverged; use a smaller spectral_radius")
        guess, y, guess_guess, y_y, guess_y = sums / count
        spread = (guess_guess - guess**2) * (y_y - y**2)
        return (guess_y - guess * y) / np.sqrt(np.where(spread > 0, spread, np.inf))
