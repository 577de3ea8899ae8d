"""Puts the rows of series on regular grids, analysing the times that they share only once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...._core.panels import spacing
from ...._core.tables import JITTER
from ...._utils.typing import Array
from ....tables import Step, find_step, regularize
from ....tables.time.finding import evident_step
from .calendar import LEAD, ROWS_THAT_SHOW_A_STEP, Calendar, Grid, groups
from .core import Panel, ranges
from .sheets import tells_time

_MOST_GRIDS_TRIED = 8  # for a new series


class Stamps(NamedTuple):
    """The times that came with some series. Their rows have `times[ticks]`, series after series."""

    series: Array
    times: Any
    ticks: Array
    # The index of each series, if they did not come in one table. Then each has its own calendar.
    indexes: list[Any] | None = None


class Placer:
    """Finds the grid of each series, `which`, and the place of each row on it.

    Series are first tried together. Those that this does not suit then go by themselves, which
    also finds the one to blame for an error. Places count from the time that a grid began with, so
    they stay true when `leads` more times are put before it. Series that are `together` share a
    grid, however few rows some have.
    """

    def __init__(self, panel: Panel, name: str, known: Calendar, *, together: bool) -> None:
        self.panel, self.name, self.counts, self.together = panel, name, panel.lengths, together
        self.grids, self.which, self.leads = list(known.grids), known.which.copy(), dict[int, int]()
        self.timed = np.zeros(len(panel), bool)  # The places of other series only count their rows.
        self.places, self.ticks = panel.row_places()[1], np.empty(len(panel.values), np.intp)

    def place(self, stamps: Stamps, like: Grid | None) -> None:
        """Find grids for whole series. If `like` has the same kind of times, its step holds."""
        series, times, ticks, indexes = stamps
        alone, first = np.arange(len(series)), indexes[0] if indexes else times
        with suppress(ValueError):
            # Only an index itself knows its frequency, which a union of them has lost.
            lost = first is not times and getattr(first, "freq", None) is not None
            step = find_step(first) if lost and like is None else None
            grid, places = _on_grid(times, step) if step else _place(times, like, self.name)
            self._assign(series, grid, ticks if places is None else places[ticks])
            alone = alone[:0] if self.together else self._unsuited(stamps, grid, places)
        if len(alone):
            self.ticks[self._rows(series)] = ticks
            self._place_alone(stamps, alone, like, like)

    def _place_alone(self, stamps: Stamps, alone: Array, like: Grid | None, usual: Any) -> None:
        """A series of one row takes the `usual` step, or else that of the longest."""
        series, times, _, indexes = stamps
        longest_first = np.argsort(-self.counts[series[alone]], kind="stable")
        for members in self._alike(series, alone[longest_first]):
            ticks = self.ticks[self._rows(series[members[:1]])]
            used, rows = np.unique(ticks, return_inverse=True)
            index = indexes[members[0]] if indexes else times[used]
            with self._blaming(int(series[members[0]]), index) as who:
                grid, places = _place(index, like if len(index) > 1 else usual, who)
            places = np.arange(len(index)) if places is None else places
            places = places if indexes else places[rows]
            self._assign(series[members], grid, np.tile(places, len(members)))
            usual = usual or grid

    def _unsuited(self, stamps: Stamps, grid: Grid, places: Array | None) -> Array:
        """Return the series that their common grid does not suit."""
        series, times, _, indexes = stamps
        if times is indexes[0] if indexes else (self.counts[series] == len(times)).all():
            return series[:0]
        counts = self.counts[series]
        least, spans, has_longer_steps = spacing(self.panel, self.places, series)
        if not indexes:
            all_sparse = least.min() > 1 and counts.max() > 1
            return np.flatnonzero(all_sparse | has_longer_steps)
        regular = (grid.times if places is None else grid.times[places]).equals(times)
        return np.flatnonzero((least < 1) | (spans != counts - 1) | (not regular))

    def insert(self, stamps: Stamps) -> None:
        """Put rows on the grids that their series have. New series have the grid -1."""
        self.ticks[self._rows(stamps.series)] = stamps.ticks
        for number, members in groups(self.which[stamps.series]):
            series, grid = stamps.series[members], self.grids[max(number, 0)]
            if grid.times is None:
                self._sort(series, stamps.times)
                continue
            who = self.panel.called(self.name, int(series[0]))
            times = _like_earlier(stamps.times, grid.times, who)
            if number < 0:
                self._insert_new(stamps._replace(times=times), members)
                continue
            try:
                self._put(series, times, number)
            except ValueError:
                for alike in self._alike(series, np.arange(len(series))):
                    with self._blaming(int(series[alike[0]])):
                        self._put(series[alike], times, number)

    def _insert_new(self, stamps: Stamps, members: Array) -> None:
        for number, grid in enumerate(self.grids[:_MOST_GRIDS_TRIED]):
            if len(members) and grid.times is not None and _same_kind(stamps.times, grid.times):
                with suppress(ValueError):
                    self._put(stamps.series[members], stamps.times, number)
                    *_, has_longer_steps = spacing(self.panel, self.places, stamps.series[members])
                    members = members[has_longer_steps & (not self.together)]
        self._place_alone(stamps, members, None, self.grids[0])

    def _sort(self, series: Array, times: Any) -> None:
        """Put dated rows in order, for series that have no times."""
        if tells_time(times) or times.dtype.kind == "m":
            rows, owners = self._rows(series), series.repeat(self.counts[series])
            order = np.lexsort((times.argsort().argsort()[self.ticks[rows]], owners))
            self.places[rows] = self.places[rows][order.argsort()]

    def _put(self, series: Array, times: Any, number: int) -> None:
        rows = self._rows(series)
        used, ticks = np.unique(self.ticks[rows], return_inverse=True)
        self.grids[number], places, lead = _holding(self.grids[number], times[used])
        self.leads[number] = self.leads.get(number, 0) + lead
        self.places[rows] = places[ticks] - self.leads[number]
        self.which[series], self.timed[series] = number, True

    def _rows(self, series: Array) -> Array | slice:
        offsets = self.panel.offsets
        if series[-1] - series[0] == len(series) - 1:
            return slice(offsets[series[0]], offsets[series[-1] + 1])
        return ranges(offsets[series], offsets[series + 1])

    def _assign(self, series: Array, grid: Grid, places: Array) -> None:
        self.places[self._rows(series)], self.which[series] = places, len(self.grids)
        self.timed[series] = True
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


def _holding(grid: Grid, times: Any) -> tuple[Grid, Array, int]:
    """Return a grid that has these times, their places, and how many it has gained at its start."""
    known, wanted = grid.moments(), grid.moments(times)
    if wanted[0] > known[-1]:  # Most updates bring just the next times, which is quick to check.
        longer = grid.until(len(known) + len(wanted))
        if np.array_equal(longer.moments(longer.times[len(known) :]), wanted):
            return longer, len(known) + np.arange(len(wanted)), 0
    start = max(int(known.searchsorted(wanted.min())) - LEAD, 0)
    known = known[start:]
    places = np.rint(np.interp(wanted, known, np.arange(len(known)))).astype(np.intp)
    slack = JITTER * np.diff(known).min() if len(known) > 1 else 0
    if not (new := np.abs(known[places] - wanted) > slack).any():
        return grid, start + places, 0
    longer, found = _on_grid(grid.times[start:].append(times[new]), grid.step)
    found = np.arange(len(longer.times)) if found is None else found
    lead, places[new] = int(found[0]), found[len(known) :] - found[0]
    pieces = longer.times[:lead], grid.times, longer.times[lead + len(known) :]
    first, *others = (piece for piece in pieces if len(piece))
    return Grid(first.append(others), grid.step), lead + start + places, lead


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
    kinds = {index.dtype.kind, other.dtype.kind}
    naive = {getattr(own, "tz", None) is None for own in (index, other)}
    return (len(kinds) == 1 or kinds <= set("iuf")) and len(naive) == 1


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
