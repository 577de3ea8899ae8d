"""All the rows that a model has seen, to which an update adds at the cost of its own rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from .calendar import LEAD, Calendar, Grid, groups
from .core import Panel


@dataclass(frozen=True)
class ValueStats(Saveable):
    """What the values before some origins were like, by (origin, column)."""

    counts: Array  # of those that are not missing
    last: Array  # the latest one, or NaN
    negative: Array  # whether any was below zero

    _shapes = dict.fromkeys(["counts", "last", "negative"], ("origins", "columns"))

    @classmethod
    def of(cls, values: Array, offsets: Array) -> ValueStats:
        """Describe whole series, none of which is empty."""
        starts, stops = offsets[:-1], offsets[1:]
        least = np.minimum.reduceat(values, starts)
        if np.isnan(least).any():
            return cls.between(values, starts, stops)
        counts = (stops - starts)[:, None].repeat(values.shape[1], axis=1)
        return cls(counts, values[stops - 1], least < 0)

    @classmethod
    def between(cls, values: Array, starts: Array, stops: Array) -> ValueStats:
        shape = len(starts), values.shape[1]
        stats = cls(np.zeros(shape, np.intp), np.full(shape, np.nan), np.zeros(shape, bool))
        for j, column in enumerate(values.T):
            known, below = np.flatnonzero(~np.isnan(column)), np.flatnonzero(column < 0)
            ends = known.searchsorted(stops)
            stats.counts[:, j] = ends - known.searchsorted(starts)
            stats.negative[:, j] = below.searchsorted(stops) > below.searchsorted(starts)
            some = stats.counts[:, j] > 0
            stats.last[some, j] = column[known[ends[some] - 1]]
        return stats


class NewRows(NamedTuple):
    """The rows of an update: series `k` of `panel` goes on from the fitted series `series[k]`."""

    series: Array  # rising
    panel: Panel


@dataclass(frozen=True)
class _Batch:
    """The rows of some updates, sorted by series, and the times that they add to each grid."""

    series: Array  # of each row
    values: Array
    exog: Array
    past: Array
    times: dict[int, Any]

    def followed_by(self, later: _Batch) -> _Batch:
        order = np.argsort(np.concatenate([self.series, later.series]), kind="stable")
        series, values, exog, past = (
            np.concatenate([getattr(self, name), getattr(later, name)])[order]
            for name in ("series", "values", "exog", "past")
        )
        times = dict(self.times)
        for number, piece in later.times.items():
            times[number] = times[number].append(piece) if number in times else piece
        return _Batch(series, values, exog, past, times)

    @cached_property
    def stats(self) -> tuple[Array, ValueStats]:
        series, starts = np.unique(self.series, return_index=True)
        return series, ValueStats.of(self.values, np.append(starts, len(self.values)))


class RowLog(Saveable):
    """A panel, and later rows that are joined to it only when all are needed.

    Later rows lie in batches that at least double in size from the newest to the oldest. So there
    are few, and a row is copied few times. A log never changes: `added` returns another.
    """

    _shapes = {
        "base.static": ("series", "constants"),
        "base.values": ("rows", "columns"),
        "_stats.last": ("series", "columns"),
        "_n_learnt": ("series",),
    }

    def __init__(
        self, base: Panel, stats: ValueStats | None = None, n_learnt: Array | None = None
    ) -> None:
        self.base = base  # which has the form, the keys and the constants
        self._stats = stats or ValueStats.of(base.values, base.offsets)
        self._n_learnt = base.lengths if n_learnt is None else n_learnt
        self._batches: list[_Batch] = []
        self._learnt_batches: list[_Batch] | None = None  # as they were when last learnt
        keys = [] if base.keys is None else base.keys.tolist()
        self._places = dict(zip(keys, range(len(keys)), strict=True))

    def __getstate__(self) -> dict[str, Any]:
        return {"base": self.joined, "stats": self.stats(), "n_learnt": self.n_learnt()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        RowLog.__init__(self, **state)

    def _but(self, **changes: Any) -> RowLog:
        other = object.__new__(RowLog)
        vars(other).update(vars(self), **changes)
        return other

    def place_of(self, key: Any) -> int | None:
        """Return the place of the series with this id. Without ids, a place is its own id."""
        if self.base.keys is not None:
            return self._places.get(key)
        return int(key) if isinstance(key, int | np.integer) and 0 <= key < len(self.base) else None

    def lengths(self, series: Array | None = None) -> Array:
        """Count the rows of these series, or of all."""
        return self._lengths(self._batches, series)

    def n_learnt(self) -> Array:
        """Count the rows that each series had when the model last learnt."""
        batches = self._learnt_batches
        return self._n_learnt if batches is None else self._lengths(batches, None)

    def _lengths(self, batches: list[_Batch], series: Array | None) -> Array:
        series = np.arange(len(self.base)) if series is None else series
        lengths = self.base.offsets[series + 1] - self.base.offsets[series]
        for batch in batches:
            lengths += batch.series.searchsorted(series, "right")
            lengths -= batch.series.searchsorted(series)
        return lengths

    def stats(self) -> ValueStats:
        """Describe each whole series."""
        if not self._batches:
            return self._stats
        stats = ValueStats(*(array.copy() for array in vars(self._stats).values()))
        for series, later in (batch.stats for batch in self._batches):
            stats.counts[series] += later.counts
            stats.last[series] = np.where(later.counts > 0, later.last, stats.last[series])
            stats.negative[series] |= later.negative
        return stats

    @cached_property
    def joined(self) -> Panel:
        """All the rows."""
        if not self._batches:
            return self.base
        later = reduce(lambda newer, older: older.followed_by(newer), reversed(self._batches))
        panel = self.base.appended(later.series, later.values, later.exog, later.past)
        grids = list(panel.calendar.grids)
        for number, piece in later.times.items():
            grids[number] = Grid(grids[number].times.append(piece), grids[number].step)
        return replace(panel, calendar=replace(panel.calendar, grids=grids))

    def calendar_after(self, series: Array, *, for_forecast: bool = False) -> Calendar:
        """Return the calendar of the rows that follow these series, with only the latest times."""
        calendar = self.base.calendar
        if len(calendar.grids) == 1 and not calendar.is_dated:
            return Calendar.undated(len(series))
        stops = calendar.firsts[series] + self.lengths(series)
        after = Calendar([], np.empty_like(stops), np.zeros_like(stops))
        for number, members in groups(calendar.which[series]):
            grid = calendar.grids[number]
            if grid.times is not None:
                lead = grid.lead if for_forecast and not self._batches else LEAD
                start, stop = max(int(stops[members].min()) - lead, 0), int(stops[members].max())
                after.firsts[members] = stops[members] - start
                grid = Grid(_window(self._pieces(number), start, stop), grid.step)
            after.which[members] = len(after.grids)
            after.grids.append(grid)
        return after

    def _pieces(self, number: int) -> list[Any]:
        """Return the times of a grid, in consecutive pieces."""
        later = [batch.times[number] for batch in self._batches if number in batch.times]
        return [self.base.calendar.grids[number].times, *later]

    def added(self, new: NewRows) -> RowLog:
        """Return the log with these rows, whose calendar continues that of `calendar_after`."""
        series, panel = new
        calendar, times = self.base.calendar, {}
        shifts = calendar.firsts[series] + self.lengths(series) - panel.calendar.firsts
        for number, (member, *_) in groups(calendar.which[series]):
            if (own := panel.calendar.grid_of(member).times) is not None:
                known = sum(map(len, self._pieces(number))) - int(shifts[member])
                if known < len(own):
                    times[number] = own[known:]
        batch = _Batch(series.repeat(panel.lengths), panel.values, panel.exog, panel.past, times)
        log = self._settled()
        batches = list(log._batches)
        while batches and len(batches[-1].series) < 2 * len(batch.series):
            batch = batches.pop().followed_by(batch)
        log = log._but(_batches=[*batches, batch])
        vars(log).pop("joined", None)
        return log

    def _settled(self) -> RowLog:
        """Start from the joined rows if they are at hand, so that the next join is a short one."""
        if "joined" not in vars(self) or not self._batches:
            return self
        state = {"base": self.joined, "_stats": self.stats(), "_n_learnt": self.n_learnt()}
        return self._but(**state, _batches=[], _learnt_batches=None)

    def learnt(self) -> RowLog:
        """Return the log with all its rows counted as learnt."""
        return self._but(_learnt_batches=self._batches)


def _window(pieces: list[Any], start: int, stop: int) -> Any:
    """Return a slice of the index that these pieces make up."""
    parts = []
    for piece in pieces:
        if start < len(piece) and stop > 0:
            parts.append(piece[max(start, 0) : stop])
        start, stop = start - len(piece), stop - len(piece)
    return parts[0].append(parts[1:]) if len(parts) > 1 else parts[0]
