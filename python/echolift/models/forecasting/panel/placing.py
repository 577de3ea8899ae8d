"""Puts the rows of series on regular grids, analysing the times that they share only once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...._utils.runtime import require_memory
from ...._utils.typing import Array
from ....tables import Step, find_step, regularize
from ....tables.timeaxis import evident_step
from .calendar import LEAD, ROWS_THAT_SHOW_A_STEP, Calendar, Grid, groups
from .core import Panel, offsets_of, ranges
from .sheets import tells_time


class Stamps(NamedTuple):
    """The times that came with some series. Their rows have `times[ticks]`, series after series."""

    series: Array
    times: Any
    ticks: Array
    # The index of each series, if they did not come in one table. Then each has its own calendar.
    indexes: list[Any] | None = None


class Given(NamedTuple):
    """Series as a reader found them: rows may be absent or out of order, and have no calendar."""

    panel: Panel
    stamps: list[Stamps]  # of the series that have times


def place(given: Given, name: str, like: Grid | None = None) -> tuple[Panel, Array | None]:
    """Find the grids of whole series. If `like` has the same kind of times, its step holds.

    Also return where each given row went, or None if all are where they were.
    """
    if not given.stamps:
        return given.panel, None
    placer = _Placer(given, given.panel.calendar, name)
    for stamps in given.stamps:
        placer.place(stamps, like)
    return placer.finish(np.minimum.reduceat(placer.places, given.panel.offsets[:-1]))


def place_after(given: Given, name: str, calendar: Calendar) -> Panel:
    """Put rows on the `calendar` that follows earlier ones. Rows without times simply come next."""
    if not given.stamps:
        return replace(given.panel, calendar=calendar.covering(given.panel.lengths))
    placer = _Placer(given, calendar, name)
    for stamps in given.stamps:
        placer.follow(stamps)
    return placer.finish(calendar.firsts)[0]


class _Placer:
    """Finds the grid of each series and the place of each row on it.

    Series are first tried together. Those that this does not suit then go by themselves, which
    also finds the one to blame for an error.
    """

    def __init__(self, given: Given, calendar: Calendar, name: str) -> None:
        panel = given.panel
        self.panel, self.name, self.counts = panel, name, panel.lengths
        self.grids, self.which = list(calendar.grids), calendar.which.copy()
        self.firsts = calendar.firsts
        self.ticks, self.places = np.empty((2, len(panel.values)), np.intp)
        if sum(len(stamps.series) for stamps in given.stamps) < len(panel):
            self.places = ranges(self.firsts, self.firsts + self.counts)

    def place(self, stamps: Stamps, like: Grid | None) -> None:
        series, times, ticks, indexes = stamps
        alone, first = np.arange(len(series)), indexes[0] if indexes else times
        with suppress(ValueError):
            # Only an index itself knows its frequency, which a union of them has lost.
            lost = first is not times and getattr(first, "freq", None) is not None
            step = find_step(first) if lost and like is None else None
            grid, places = _on_grid(times, step) if step else _place(times, like, self.name)
            self._assign(series, grid, ticks if places is None else places[ticks])
            alone = self._unsuited(stamps, grid, places)
        if len(alone):
            self.ticks[self._rows(series)] = ticks
        longest = None
        longest_first = np.argsort(-self.counts[series[alone]], kind="stable")
        for members in self._alike(series, alone[longest_first]):
            one = series[members[:1]]
            index = indexes[members[0]] if indexes else times[self.ticks[self._rows(one)]]
            with self._blaming(int(one[0]), index) as who:
                grid, places = _place(index, like if len(index) > 1 else like or longest, who)
            places = np.arange(len(index)) if places is None else places
            self._assign(series[members], grid, np.tile(places, len(members)))
            longest = longest or grid

    def _unsuited(self, stamps: Stamps, grid: Grid, places: Array | None) -> Array:
        """Return the series that their common grid does not suit, as weekly ones among daily."""
        series, counts = stamps.series, self.counts[stamps.series]
        if stamps.indexes:
            all_equal = stamps.times is stamps.indexes[0]
        else:
            all_equal = (counts == len(stamps.times)).all()
        if all_equal:
            return series[:0]
        own, edges = self.places[self._rows(series)], offsets_of(counts)
        gaps = np.diff(own, append=0)
        if stamps.indexes:
            if not (grid.times if places is None else grid.times[places]).equals(stamps.times):
                return np.arange(len(series))
            gaps[edges[1:] - 1] = 1
            return np.flatnonzero(np.logical_or.reduceat(gaps != 1, edges[:-1]))
        gaps[edges[1:] - 1] = np.iinfo(gaps.dtype).max
        least = np.minimum.reduceat(gaps, edges[:-1])
        if least.min() > 1 and counts.max() > 1:
            return np.arange(len(series))
        steady = (own[edges[1:] - 1] - own[edges[:-1]]) / np.maximum(counts - 1, 1) / 1.5 < least
        return np.flatnonzero((counts > 3) & (least > 1) & steady)

    def follow(self, stamps: Stamps) -> None:
        self.ticks[self._rows(stamps.series)] = stamps.ticks
        for number, members in groups(self.which[stamps.series]):
            series = stamps.series[members]
            if self.grids[number].times is None:
                self._sort(series, stamps.times)
                continue
            who = self.panel.called(self.name, int(series[0]))
            times = _like_earlier(stamps.times, self.grids[number].times, who)
            self._require_later(series, times, self.grids[number])
            try:
                self._continue(series, times, number)
            except ValueError:
                for alike in self._alike(series, np.arange(len(series))):
                    with self._blaming(int(series[alike[0]])):
                        self._continue(series[alike], times, number)

    def _sort(self, series: Array, times: Any) -> None:
        """Place the rows of series that have no times: by their dates if any, or as they come."""
        rows, counts = self._rows(series), self.counts[series]
        places = ranges(0 * counts, counts)
        if tells_time(times) or times.dtype.kind == "m":
            order = np.lexsort((times.argsort().argsort()[self.ticks[rows]], series.repeat(counts)))
            places = places[order.argsort()]
        self.places[rows] = places

    def _require_later(self, series: Array, times: Any, grid: Grid) -> None:
        owners = series.repeat(self.counts[series])
        new, seen = times[self.ticks[self._rows(series)]], grid.times[self.firsts[owners] - 1]
        if (early := new <= seen).any():
            k = int(owners[early.argmax()])
            raise ValueError(
                f"{self.panel.called(self.name, k)} starts at {new[owners == k].min()}, but the "
                f"model has seen rows up to {seen[early.argmax()]}; give only the new ones"
            )

    def _continue(self, series: Array, times: Any, number: int) -> None:
        rows, grid, stop = self._rows(series), self.grids[number], self.firsts[series].min()
        used, ticks = np.unique(self.ticks[rows], return_inverse=True)
        start = max(stop - LEAD, 0)
        longer, places = _on_grid(grid.times[start:stop].append(times[used]), grid.step)
        ticks += stop - start
        self.places[rows] = start + (ticks if places is None else places[ticks])
        if len(later := longer.times[len(grid.times) - start :]):
            self.grids[number] = Grid(grid.times.append(later), grid.step)

    def finish(self, firsts: Array) -> tuple[Panel, Array | None]:
        """Return the panel with NaN in its absent rows, and where the given ones went."""
        panel, grids, which = self.panel, self.grids, self.which
        lengths = np.maximum.reduceat(self.places, panel.offsets[:-1]) + 1 - firsts
        if len(grids) > 1:
            used, which = np.unique(which, return_inverse=True)
            grids = [grids[number] for number in used]
        calendar, offsets = Calendar(grids, which, firsts).covering(lengths), offsets_of(lengths)
        rows = self.places + (offsets[:-1] - firsts).repeat(self.counts)
        if offsets[-1] == len(rows) and (rows[1:] > rows[:-1]).all():
            return replace(panel, calendar=calendar), None
        size = int(offsets[-1])
        require_memory(24 * size, "filling in the absent rows", "correct or drop stray times")
        arrays: dict[str, Any] = {}
        for name in ("values", "exog", "past"):
            arrays[name] = np.full((size, getattr(panel, name).shape[1]), np.nan)
            arrays[name][rows] = getattr(panel, name)
        return replace(panel, **arrays, offsets=offsets, calendar=calendar), rows

    def _rows(self, series: Array) -> Array | slice:
        offsets = self.panel.offsets
        if series[-1] - series[0] == len(series) - 1:
            return slice(offsets[series[0]], offsets[series[-1] + 1])
        return ranges(offsets[series], offsets[series + 1])

    def _assign(self, series: Array, grid: Grid, places: Array) -> None:
        self.places[self._rows(series)], self.which[series] = places, len(self.grids)
        self.grids.append(grid)

    def _alike(self, series: Array, chosen: Array) -> list[Array]:
        """Group the `chosen` places in `series` by the times of their rows."""
        found: dict[bytes, list[int]] = {}
        for i in chosen.tolist():
            found.setdefault(self.ticks[self._rows(series[i : i + 1])].tobytes(), []).append(i)
        return [np.sort(members) for members in found.values()]

    @contextmanager
    def _blaming(self, k: int, index: Any = None) -> Iterator[str]:
        """Yield what series `k` is called, and put that in any error about its times."""
        who = self.panel.called(self.name, k)
        try:
            yield who
        except ValueError as error:
            message = str(error)
            if index is not None and "repeated" in message:
                time = index[index.duplicated()][0]
                advice = "keep one row for it, or name the column that tells series apart as id_col"
                message = f"the time {time} is repeated; {explain_repeat(time, advice)}"
            named = not self.panel.form.many or who in message
            raise ValueError(message if named else f"in {who}, {message}") from None


def _place(index: Any, like: Grid | None, name: str) -> tuple[Grid, Array | None]:
    """Return the grid of an index and the place of each label, or None if they are the grid."""
    step = like.step if like and like.times is not None and _same_kind(index, like.times) else None
    free = step is None or step.unit == "number"
    if (own := evident_step(index)) is not None and (free or own == step):
        return Grid(index, own), None
    if step is None or free:
        return _on_grid(index, find_step(index))
    with suppress(ValueError):  # The model's step may still explain the gaps.
        own = find_step(index) if len(index) >= ROWS_THAT_SHOW_A_STEP else None
    if own is not None:
        _require_step(own, step, name)
    try:
        return _on_grid(index, step)
    except ValueError:
        if not (step.hours or step.offset or step.packing):
            raise
    # Another series may keep other hours.
    return _on_grid(index, own or replace(step, hours=None, offset=None))


def _on_grid(index: Any, step: Step | None) -> tuple[Grid, Array | None]:
    rows = regularize(pd.Series(np.arange(len(index)), index), step)
    if len(rows) == len(index) and rows.is_monotonic_increasing:
        return Grid(rows.index, step), None
    given = rows.to_numpy()
    present = np.flatnonzero(~np.isnan(given))
    return Grid(rows.index, step), present[np.argsort(given[present])]


def _require_step(own: Step, step: Step, name: str) -> None:
    """Weekly rows would otherwise pass for daily ones that are mostly absent."""
    if own.unit == step.unit == "nanosecond":
        same = abs(own.size / step.size - 1) < 0.1  # Jitter blurs the size.
    else:
        # A calendar's holidays or closed days need not show in the labels alone.
        closed = bool(own.hours or step.hours) and {own.unit, step.unit} >= {"business day"}
        same = own.describe() == step.describe() or closed or step.unit == "offset"
    if not same:
        raise ValueError(
            f"the model has a row every {step.describe()}, but {name} has one every "
            f"{own.describe()}"
        )


def _same_kind(index: Any, other: Any) -> bool:
    kinds = {"u": "i", "f": "i"}
    first, second = (
        (kinds.get(i.dtype.kind, i.dtype.kind), getattr(i, "tz", None) is None)
        for i in (index, other)
    )
    return first == second


def _like_earlier(index: Any, earlier: Any, name: str) -> Any:
    """Return new labels with the name and zone of a model's."""
    if not _same_kind(index, earlier):
        raise ValueError(f"{name} has an index of {index.dtype}, but the model has {earlier.dtype}")
    if getattr(earlier, "tz", None) is not None:
        index = index.tz_convert(earlier.tz)
    return index.rename(earlier.name)


def explain_repeat(time: Any, advice: str) -> str:
    """Return what to do about a repeated time."""
    autumn = isinstance(time, pd.Timestamp) and time.tz is None and time.month in (4, 10, 11)
    if autumn and 1 <= time.hour <= 3:
        return "if the clocks went back then, add the zone with tz_localize(ambiguous='infer')"
    return advice
