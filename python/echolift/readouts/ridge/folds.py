"""Rows that are time, summed up in parts so that whole blocks can be held out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._core import ridge as core
from ..._engine.blocks import Blocks
from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from .statistics import Statistics

_LEAST_ROWS = 16  # of a part that is held out


@dataclass(frozen=True, eq=False)
class TimeFolds(Saveable):
    """The statistics of the first rows, and of the later blocks of time in two parts.

    A row's number alone decides its part (`TimeBlock` in validation.hpp), so it does not matter in
    what chunks the rows come.
    """

    parts: list[Statistics]
    next_row: int
    ends: Array  # the first and the last row of targets, if there are any
    steps: Array  # each target's sum of squared changes from row to row

    _shapes = {"ends": ("ends", "targets"), "steps": ("targets",)}

    @classmethod
    def after(cls, empty: Statistics, n_rows: int = 0) -> "TimeFolds":
        """Return folds of no rows, whose first row will have the number `n_rows`."""
        m = len(empty.squares)
        return cls([empty] * 3, n_rows, np.empty((0, m)), np.zeros(m))

    def _check_state(self) -> None:
        sizes = {(part.n_features, len(part.squares)) for part in self.parts}
        if len(self.parts) != 3 or sizes != {(self.parts[0].n_features, len(self.steps))}:
            raise ValueError("the statistics of the blocks of time do not match each other")

    @property
    def is_short(self) -> bool:
        """Whether there are too few rows to hold any out."""
        return min(part.n_rows for part in self.parts[1:]) < _LEAST_ROWS

    def following(self, blocks: Blocks, known: Statistics, *, precise: bool) -> "TimeFolds":
        """Return the folds of the blocks alone. They share the shift of the `known` rows."""
        counts, row, ends, steps = [0, 0, 0], self.next_row, self.ends[:0], 0 * self.steps
        for part, rows in _stretches(row, blocks.n_rows):
            counts[part] += rows.stop - rows.start
        parts = [known.emptied().with_room_for(count, precise=precise) for count in counts]
        for block in blocks.read():
            if not any(own.n_rows for own in [known, *parts]):
                parts[0].shift = parts[1].shift = parts[2].shift = known.shift_for(block)
            for part, rows in _stretches(row, len(block.targets)):
                parts[part].add(block.take(rows))
            ends, steps = _joined(ends, steps, block.targets)
            row += len(block.targets)
        return TimeFolds(parts, row, ends, steps)

    def merged(self, later: "TimeFolds", *, precise: bool) -> "TimeFolds":
        """Return the folds of these rows and of those that come just after them."""
        if not len(self.ends):
            return later
        parts = [a.merged(b, precise=precise) for a, b in zip(self.parts, later.parts, strict=True)]
        ends = _joined(self.ends, 0, later.ends)[0]
        steps = _joined(self.ends, self.steps + later.steps, later.ends[:1])[1]
        return TimeFolds(parts, later.next_row, ends, steps)


def _stretches(first: int, count: int) -> Iterator[tuple[int, slice]]:
    """Cut the rows from number `first` on where blocks end, and yield each stretch's part too."""
    done = 0
    while done < count:
        part, end = core.time_block(first + done)
        yield part, slice(done, done := min(end - first, count))


def _joined(ends: Array, steps: Array | float, targets: Array) -> tuple[Array, Array]:
    """Return `ends` and `steps` after some more rows of targets."""
    rows = np.concatenate([ends[1:], targets])
    with np.errstate(over="ignore"):
        steps = steps + np.square(np.diff(rows, axis=0)).sum(axis=0)
    return np.concatenate([ends[:1] if len(ends) else rows[:1], rows[-1:]]), steps
