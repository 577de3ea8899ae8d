"""Many series laid end to end."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...._core.panels import ranges as ranges
from ...._utils.estimator import Saveable
from ...._utils.runtime import require_memory
from ...._utils.typing import Array
from .calendar import Calendar
from .coding import list_some
from .form import Form
from .sheets import RowKeys, as_ids

# An input that nobody gave, as opposed to one that was left blank. The readers refuse infinity.
UNSTATED = np.inf


def offsets_of(lengths: Any) -> Array:
    """Return where runs of these lengths begin if laid end to end, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.intp)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets


@dataclass(frozen=True)
class Panel(Saveable):
    """Evenly spaced float64 rows, oldest first, with NaN for what is missing.

    Series `k` has the rows from `offsets[k]` to `offsets[k + 1]`. No array is ever changed in
    place, and any may have no columns.

    A *raw* panel, as the readers make it, has one column per input, and its constants are among
    them. `encoding` turns it into the panel that a model takes.
    """

    values: Array
    exog: Array  # inputs known ahead
    past: Array  # inputs known only up to now
    static: Array  # the constants of each series
    offsets: Array
    keys: Any  # the ids of a dict or a table, as an index of objects, or else None
    calendar: Calendar
    form: Form
    absent: Array | None = None  # in a raw panel, the rows that nobody gave, if any

    _shapes = {
        "values": ("rows", "columns"),
        "exog": ("rows", "exog"),
        "past": ("rows", "past"),
        "static": ("series", "constants"),
        "absent": ("rows",),
        "offsets": ("edges",),
        "keys": ("series",),
        "calendar.which": ("series",),
        "form.each": ("series",),
    }

    @classmethod
    def of(cls, values: Array, offsets: Array, form: Form, keys: Any = None) -> Panel:
        """Return series that have neither inputs nor times."""
        none, count = np.empty((len(values), 0)), len(offsets) - 1
        calendar = Calendar.undated(count)
        return cls(values, none, none, np.empty((count, 0)), offsets, keys, calendar, form)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def timeline(self) -> str | None:
        """The kind of times that the series share, or None if their labels only count rows."""
        kinds = {grid.kind(keyed=self.form.among == "table") for grid in self.calendar.grids}
        return kinds.pop() if len(kinds) == 1 else None

    def row_moments(self) -> Array:
        """Return the time of each row as a number, for a panel that has a timeline."""
        moments, starts = self.calendar.moments(self.lengths)
        return moments[ranges(starts, starts + self.lengths)]

    def rows_to_end(self, *, usual: bool = False) -> Array:
        """Count each series' rows up to the panel's last time, or to that at which most end."""
        if len(self) == 1 or not self.timeline:
            return self.lengths
        moments, starts = self.calendar.moments(self.lengths)
        ends, counts = np.unique(moments[starts + self.lengths - 1], return_counts=True)
        return self.calendar.rows_until(ends[-1 - usual * counts[::-1].argmax()], "right")

    def row_places(self) -> tuple[Array, Array]:
        """Return the series of each row, and its number within that series."""
        series = np.arange(len(self)).repeat(self.lengths)
        return series, np.arange(len(series)) - self.offsets[series]

    def row_keys(self) -> RowKeys:
        """Return the id and the time of each row. Series in a list have their places as ids."""
        series, rows = self.row_places()
        ids = as_ids(range(len(self))) if self.form.among == "list" else self.keys
        if not self.calendar.is_dated:
            return RowKeys(ids, series, None, rows)
        times, starts = self.calendar.times(self.lengths)
        return RowKeys(ids, series, times, starts[series] + rows)

    def pick(self, series: Array, stops: Array | None = None, starts: Array | int = 0) -> Panel:
        """Return these series, whole or from their rows `starts` to before their rows `stops`."""
        begins, ends = self.offsets[series], self.offsets[series + 1]
        if stops is not None:
            ends = np.minimum(begins + stops, ends)
        rows = ranges(begins + starts, ends)
        return Panel(
            self.values[rows],
            self.exog[rows],
            self.past[rows],
            self.static[series],
            offsets_of(ends - begins - starts),
            None if self.keys is None else self.keys[series],
            self.calendar.pick(series, starts),
            self.form.pick(series),
            None if self.absent is None else self.absent[rows],
        )

    def cut(self, stops: Array) -> Panel:
        """Return each series up to before a row of its own."""
        return self if (stops >= self.lengths).all() else self.pick(np.arange(len(self)), stops)

    def appended(
        self, series: Array, values: Any = np.nan, exog: Any = np.nan, past: Any = np.nan
    ) -> Panel:
        """Add rows at the ends of series. `series` is sorted, and tells whose each new row is."""
        ends = self.offsets[series + 1]
        return replace(
            self,
            values=np.insert(self.values, ends, values, axis=0),
            exog=np.insert(self.exog, ends, exog, axis=0),
            past=np.insert(self.past, ends, past, axis=0),
            offsets=self.offsets + offsets_of(np.bincount(series, minlength=len(self))),
        )

    def called(self, name: str, k: int) -> str:
        """Return what messages call series `k` of the argument `name`."""
        if self.form.among == "table":
            return f"series {self.keys[k]!r} of {name}"
        return f"{name}[{k if self.keys is None else self.keys[k]!r}]" if self.form.many else name

    def list_series(self, chosen: Array) -> str:
        """Name the first few of the series that are `chosen`."""
        ids = np.flatnonzero(chosen).tolist() if self.keys is None else self.keys[chosen]
        return list_some(ids)

    def _check_state(self) -> None:
        ends = self.offsets[0], self.offsets[-1], len(self)
        if ends != (0, len(self.values), len(self.static)) or (self.lengths < 1).any():
            raise ValueError("the offsets do not divide the rows among the series")


class Placed(NamedTuple):
    """Rows in any order: those of series `k` of `panel` belong to `series[k]`, at `places`."""

    panel: Panel
    series: Array
    places: Array


def laid_out(
    like: Panel, calendar: Calendar, firsts: Array, stops: Array, pieces: list[Placed]
) -> Panel:
    """Return series that span these places. A later row replaces an earlier one."""
    offsets = offsets_of(stops - firsts)
    size, shifts = int(offsets[-1]), offsets[:-1] - firsts
    width = like.values.shape[1] + like.exog.shape[1] + like.past.shape[1]
    require_memory(24 * size * width, "filling in the absent rows", "correct or drop stray times")
    values, absent = np.full((size, like.values.shape[1]), np.nan), np.ones(size, bool)
    exog, past = (np.full((size, own.shape[1]), UNSTATED) for own in (like.exog, like.past))
    for panel, series, places in pieces:
        rows = places + shifts[series].repeat(panel.lengths)
        values[rows], absent[rows] = panel.values, False if panel.absent is None else panel.absent
        for old, new in (exog, panel.exog), (past, panel.past):
            if new.size:
                old[rows] = np.where(new == UNSTATED, old[rows], new)
    calendar, none = calendar.covering(stops - firsts), np.empty((len(stops), 0))
    panel = Panel(values, exog, past, none, offsets, like.keys, calendar, like.form)
    return replace(panel, absent=absent) if absent.any() else panel
