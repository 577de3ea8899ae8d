"""The times of a panel's rows: a few regular grids, and where each series lies on one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ....tables import Step, future_index
from ....tables.time.finding import has_plain_frequency
from ....tables.time.packed import unpack_all

LEAD = 64  # enough of the latest times to tell a steady clock from its jitter
ROWS_THAT_SHOW_A_STEP = 8
_MOST_ADDED = 10_000_000  # times, to reach a far one
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True)
class Grid(Saveable):
    """Evenly spaced times. Rows without any have neither `times` nor a `step`."""

    times: Any = None
    step: Step | None = None

    def until(self, size: int) -> Grid:
        """Return the grid with at least `size` times, going on beyond its end if need be."""
        if self.times is None or size <= len(self.times):
            return self
        later = future_index(self.times[-LEAD:], size - len(self.times), self.step)
        return Grid(self.times.append(later), self.step)

    def with_frequency(self) -> Grid:
        """Give the times a `freq` if they have one, which users need for `shift` and the like."""
        if self.step is None or getattr(self.times, "freq", False) is not None:
            return self
        try:
            return Grid(type(self.times)(self.times, freq=self.step.offset or "infer"), self.step)
        except ValueError:
            return self

    def kind(self, *, keyed: bool) -> str | None:
        """Tell what the labels are. Numbers count rows, unless they are named or `keyed` by id."""
        if self.step is None:
            return None
        if self.step.unit != "number":
            return "durations" if self.times.dtype.kind == "m" else "dates"
        return "numbers" if keyed or self.times.name is not None else None

    def moments(self, times: Any = None) -> Array:
        """Return the grid's times, or others like them, as numbers that compare between grids."""
        times = self.times if times is None else times
        if self.step is not None and self.step.packing:
            times = unpack_all(times, self.step.packing)
        elif isinstance(times, pd.PeriodIndex):
            times = times.to_timestamp()
        if times.dtype.kind in "mM":
            return np.asarray(times.asi8 / _PER_SECOND[times.unit])
        return np.asarray(times, np.float64)

    def count_until(self, moment: float, side: Any) -> int:
        """Count the times before a moment, or on its "right" also that at it, however far it is."""
        grid, own = self.until(2), self.until(2).moments()
        while own[-1] < moment and len(own) < len(self.times) + _MOST_ADDED:
            more = np.ceil((moment - own[-1]) / (own[-1] - own[0]) * (len(own) - 1))
            grid = grid.until(len(own) + int(min(more, _MOST_ADDED)))
            own = grid.moments()
        return int(own.searchsorted(moment, side))


@dataclass(frozen=True)
class Calendar(Saveable):
    """Series `k` begins at row `firsts[k]` of `grids[which[k]]`.

    A grid may go on after a series, or end before it: `covering` and `laid_out` extend it.
    """

    grids: list[Grid]
    which: Array
    firsts: Array

    _shapes = {"which": ("series",), "firsts": ("series",)}

    @classmethod
    def undated(cls, n_series: int) -> Calendar:
        zeros = np.zeros(n_series, np.intp)
        return cls([Grid()], zeros, zeros)

    @property
    def is_dated(self) -> bool:
        """Whether every series has times."""
        return all(grid.times is not None for grid in self.grids)

    @property
    def periods(self) -> tuple[int, ...]:
        """The usual cycles at the first series' step, in rows."""
        step = self.grid_of(0).step
        return () if step is None else step.seasonal_periods()

    def grid_of(self, series: int) -> Grid:
        return self.grids[self.which[series]]

    def pick(self, series: Array, starts: Array | int = 0) -> Calendar:
        """Return the calendar of some series, from their rows `starts` on."""
        return Calendar(self.grids, self.which[series], self.firsts[series] + starts)

    def covering(self, lengths: Array | int) -> Calendar:
        """Return the calendar with times for this many rows of each series."""
        if all(grid.times is None for grid in self.grids):
            return self
        grids = map(Grid.until, self.grids, self._sizes(lengths))
        return Calendar(list(grids), self.which, self.firsts)

    def laid_out(self, lengths: Array | int) -> tuple[list[Grid], Array]:
        """Return grids for this many rows of each series, and where each series begins in them.

        Places count through the grids one after another. Row numbers stand in for absent times.
        """
        grids = [
            Grid(pd.RangeIndex(size)) if grid.times is None else grid.until(size)
            for grid, size in zip(self.grids, self._sizes(lengths), strict=True)
        ]
        edges = np.cumsum([0, *(len(grid.times) for grid in grids)])
        return grids, edges[self.which] + self.firsts

    def times(self, lengths: Array | int) -> tuple[Any, Array]:
        """Like `laid_out`, with the times of all the grids in one index."""
        (first, *others), starts = self.laid_out(lengths)
        times = first.times.append([grid.times for grid in others]) if others else first.times
        return times, starts

    def moments(self, lengths: Array | int) -> tuple[Array, Array]:
        """Like `times`, as numbers."""
        grids, starts = self.laid_out(lengths)
        return np.concatenate([grid.moments() for grid in grids]), starts

    def rows_until(self, moment: float, side: str = "left") -> Array:
        """Count each series' rows before a moment, as if it had neither a first nor a last one."""
        counts = np.array([grid.count_until(moment, side) for grid in self.grids])
        return counts[self.which] - self.firsts

    def after(self, lengths: Array) -> Calendar:
        """Return the calendar of the rows that follow this many, with only the latest times."""
        if len(self.grids) == 1 and not self.is_dated:
            return self
        stops = self.firsts + lengths
        after = Calendar([], np.empty_like(stops), np.zeros_like(stops))
        for number, members in groups(self.which):
            if (grid := self.grids[number]).times is not None:
                lead = 1 if has_plain_frequency(grid.times) else LEAD
                start, stop = max(int(stops[members].min()) - lead, 0), int(stops[members].max())
                after.firsts[members] = stops[members] - start
                grid = Grid(grid.until(stop).times[start:stop], grid.step)
            after.which[members] = len(after.grids)
            after.grids.append(grid)
        return after

    def indexes(self, lengths: Array) -> list[Any]:
        """Return the times of each series, or None. Series with the same times share an index."""
        if all(grid.times is None for grid in self.grids):
            return [None] * len(lengths)
        spans = list(zip(self.which.tolist(), self.firsts.tolist(), lengths.tolist(), strict=True))
        found = {}
        for number, first, length in set(spans):
            times = self.grids[number].times
            found[number, first, length] = None if times is None else times[first : first + length]
        return [found[span] for span in spans]

    def _sizes(self, lengths: Array | int) -> list[int]:
        stops = self.firsts + lengths
        if len(self.grids) == 1:  # The general way is slow for many series.
            return [int(stops.max())]
        sizes = np.zeros(len(self.grids), np.intp)
        np.maximum.at(sizes, self.which, stops)
        return sizes.tolist()

    def _check_state(self) -> None:
        if self.firsts.min() < 0 or not np.isin(self.which, np.arange(len(self.grids))).all():
            raise ValueError("a series is on no grid")


def groups(numbers: Array) -> Iterator[tuple[int, Array]]:
    """Yield each distinct number, with the places that have it."""
    if len(numbers) == 1 or (numbers == numbers[0]).all():
        yield int(numbers[0]), np.arange(len(numbers))
        return
    order = np.argsort(numbers, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        yield int(numbers[places[0]]), places
