"""Jaeger's short-term memory capacity."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from .._core import dynamics as core
from .._core import recall
from .._core.runtime import max_threads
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
)
from .._utils.typing import Array, Seed
from .._utils.validation import as_block
from ..base import Expansion
from ..readouts.ridge import solve_factored
from .subjects import count_features, fitted

# A ridge at the size of the states' own rounding, for units that are constant or copies of others.
_RIDGE = 1e-15
# A correlation within this many standard errors of zero is chance. Counting it would make the
# total grow with every forgotten delay.
_CHANCE = 3.0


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
    reservoir: Expansion,
    *,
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
    reservoir : Expansion
        A `Reservoir` or another temporal expansion, fitted or not.
    max_delay : int, default=None
        The longest delay. None is twice the number of features.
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
    rng = make_rng(random_state)
    _require_room(count_features(reservoir))
    expansion = fitted(reservoir, random_state)
    n, n_inputs = expansion.n_features_out_, expansion.n_features_in_
    max_delay = 2 * n if max_delay is None else check_int("max_delay", max_delay, at_least=1)
    if n_steps is None:
        n_steps = max(40_000, 100 * n, 20 * max_delay)
    n_steps = check_int("n_steps", n_steps, at_least=1)
    washout = max_delay + n_steps // 20
    needed = 2 * (n + 10)
    if n_steps - washout < needed:
        raise ValueError(
            f"n_steps={n_steps} is too few for max_delay={max_delay} and {n} features; "
            f"use at least {(max_delay + needed) * 20 // 19 + 1}, and far more for a good estimate"
        )
    _require_room(n, max_delay * n_inputs, n_steps * n_inputs)

    signal = rng.uniform(-1, 1, (n_steps, n_inputs))
    middle = (washout + n_steps) // 2
    with progress_bar(verbose, n_steps, "memory") as progress, one_blas_thread():
        recall = _Recall(expansion.compile(), signal, amplitude, max_delay, progress)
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
        8 * ((max_threads() + 3) * (n_features + 64) * (n_features + n_targets) + n_values),
        f"the memory capacity of {n_features:,} features",
        "use fewer units, or lower max_delay or n_steps",
    )


class _Recall:
    """One pass over the signal. Each method goes on from where the last one stopped."""

    def __init__(
        self,
        dynamics: core.Dynamics,
        signal: Array,
        amplitude: float,
        max_delay: int,
        progress: Progress,
    ) -> None:
        self._run = Pass(dynamics)
        self._signal, self._amplitude, self._max_delay = signal, amplitude, max_delay
        self._progress = progress
        self._n_targets = max_delay * signal.shape[1]
        self._row = 0
        # Shorter windows could not be run in parallel over time, and longer ones leave the cache.
        size = min(len(signal), 4096, block_rows(dynamics.n_features))
        self._buffer = np.empty((size, dynamics.n_features), dynamics.dtype)
        self._scaling: tuple[Array, Array] | None = None

    def _features(self, stop: int) -> Iterator[tuple[slice, Array]]:
        start, self._row = self._row, stop
        drive = Sequences([self._signal[start:stop] * self._amplitude])
        for window, inputs in self._run.over(drive, len(self._buffer)):
            rows = slice(start + window.rows.start, start + window.rows.stop)
            features = self._buffer[: window.size]
            self._run.features(window._replace(rows=rows, step=rows.start), inputs, features)
            yield rows, features
            self._progress.advance(window.size)

    def _blocks(self, stop: int) -> Iterator[tuple[Array, Array, Array, Array]]:
        for rows, values in self._features(stop):
            features = as_block(values)
            if self._scaling is None:
                largest = np.abs(features[:256]).max(axis=0)
                self._scaling = features[0].copy(), 1 / np.where(largest > 1e-100, largest, 1)
            shift, scale = self._scaling
            yield features, shift, scale, self._signal[rows.start - self._max_delay : rows.stop]

    def skip(self, stop: int) -> None:
        deque(self._features(stop), maxlen=0)

    def fit(self, stop: int) -> Array:
        """Return the readouts, one per column. The Gram matrix would lose the oldest memories."""
        width, count = 1 + self._buffer.shape[1], stop - self._row
        parts = max(1, min(max_threads(), count // (4 * width)))
        factors = np.tile(np.eye(width) * (_RIDGE * np.sqrt(count / parts)), (parts, 1))
        products = np.zeros((parts * width, self._n_targets))
        for block in self._blocks(stop):
            recall.learn(block, factors, products, None)

        def solve() -> Array:
            total = products.reshape(parts, width, -1).sum(axis=0)
            return as_block(solve_factored(np.split(factors, parts), total))

        return interruptible(solve, flops=width**2 * (parts * width + 2 * self._n_targets))

    def score(self, readouts: Array, stop: int) -> Array:
        """Return each readout's correlation with its target."""
        count = stop - self._row
        sums = np.zeros((5, self._n_targets))
        for block in self._blocks(stop):
            recall.score(block, readouts, sums, None)
        if not np.isfinite(sums).all():
            raise ValueError("the states diverged; use a smaller spectral_radius")
        guess, y, guess_guess, y_y, guess_y = sums / count
        spread = (guess_guess - guess**2) * (y_y - y**2)
        return (guess_y - guess * y) / np.sqrt(np.where(spread > 0, spread, np.inf))
