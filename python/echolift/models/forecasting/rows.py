"""Many series laid end to end, and what is known of each at a given row."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from .series import Labels, Series


def ranges(starts: Array, stops: Array) -> Array:
    """Return the integers of all the ranges, one after another."""
    lengths = np.maximum(stops - starts, 0)
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


@dataclass(frozen=True)
class Forms(Saveable):
    """The labels of many series, with those that several of them share kept once."""

    distinct: list[Labels]
    choices: Array  # the place of each series' labels among them

    _shapes = {"choices": ("series",)}

    @classmethod
    def of(cls, labels: list[Labels]) -> Forms:
        places: dict[tuple[object, ...], int] = {}
        choices = [places.setdefault(tuple(map(id, vars(x).values())), len(places)) for x in labels]
        return cls(list(dict(zip(choices, labels, strict=True)).values()), np.array(choices))

    def latest(self) -> Forms:
        return Forms([labels.latest() for labels in self.distinct], self.choices)

    def each(self) -> list[Labels]:
        return [self.distinct[choice] for choice in self.choices.tolist()]

    def _check_state(self) -> None:
        if not np.isin(self.choices, np.arange(len(self.distinct))).all():
            raise ValueError("a series has no labels")


@dataclass(frozen=True)
class Joined(Saveable):
    """Series `k` has the rows from `offsets[k]` to `offsets[k + 1]`."""

    values: Array
    exog: Array
    offsets: Array
    past: Array
    static: Array  # one row per series

    _shapes = {
        "values": ("rows", "columns"),
        "exog": ("rows", "exog"),
        "offsets": ("edges",),
        "past": ("rows", "past"),
        "static": ("series", "static"),
    }

    @classmethod
    def of(cls, panel: list[Series]) -> Joined:
        parts = [series.values for series in panel]
        values = np.concatenate(parts)
        exog = past = np.empty((len(values), 0))
        static = np.empty((len(panel), 0))
        if panel[0].exog.shape[1]:
            exog = np.concatenate([series.exog for series in panel])
        if panel[0].past.shape[1]:
            past = np.concatenate([series.past for series in panel])
        if panel[0].static.size:
            static = np.array([series.static for series in panel])
        return cls(values, exog, np.cumsum([0, *map(len, parts)]), past, static)

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def split(self, rows: Array) -> list[Array]:
        """Cut an array that has one row per row of `values` into series."""
        return [rows[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def panel(self, labels: list[Labels]) -> list[Series]:
        values, exog, past = map(self.split, (self.values, self.exog, self.past))
        return list(map(Series, values, exog, labels, past, self.static))

    def pick(self, series: Array, most_rows: int | None = None) -> Joined:
        """Return these series, or only the last rows of each."""
        starts, stops = self.offsets[series], self.offsets[series + 1]
        starts = starts if most_rows is None else np.maximum(starts, stops - most_rows)
        rows, offsets = ranges(starts, stops), np.r_[0, np.cumsum(stops - starts)]
        return Joined(
            self.values[rows], self.exog[rows], offsets, self.past[rows], self.static[series]
        )

    def tails(self, most_rows: int) -> Joined:
        if self.lengths.max() <= most_rows:
            return self
        return self.pick(np.arange(len(self.lengths)), most_rows)

    def followed_by(self, later: Joined) -> Joined:
        """Return each series with its rows of `later` after its own."""
        offsets = self.offsets + later.offsets
        middles = offsets[:-1] + self.lengths
        first, second = ranges(offsets[:-1], middles), ranges(middles, offsets[1:])

        def both(name: str) -> Array:
            out = np.empty((offsets[-1], getattr(self, name).shape[1]))
            out[first], out[second] = getattr(self, name), getattr(later, name)
            return out

        return Joined(both("values"), both("exog"), offsets, both("past"), self.static)

    def seen(self) -> Seen:
        """Describe each whole series."""
        return self._seen(self.offsets[:-1], self.offsets[1:])

    def seen_before(self, origins: list[Array]) -> Seen:
        """Describe the rows before each origin of each series."""
        starts = np.repeat(self.offsets[:-1], list(map(len, origins)))
        return self._seen(starts, starts + np.concatenate(origins))

    def _seen(self, starts: Array, stops: Array) -> Seen:
        shape = len(starts), self.values.shape[1]
        counts, last = np.zeros(shape, np.intp), np.full(shape, np.nan)
        negative = np.zeros(shape, bool)
        for j, column in enumerate(self.values.T):
            known, below = np.flatnonzero(~np.isnan(column)), np.flatnonzero(column < 0)
            ends = known.searchsorted(stops)
            counts[:, j] = ends - known.searchsorted(starts)
            negative[:, j] = below.searchsorted(stops) > below.searchsorted(starts)
            some = counts[:, j] > 0
            last[some, j] = column[known[ends[some] - 1]]
        return Seen(stops - starts, counts, last, negative)


@dataclass(frozen=True)
class Seen(Saveable):
    """A summary of the rows before some origins."""

    n_rows: Array
    n_values: Array  # that are not missing, by (origin, column)
    last: Array  # the latest value, or NaN
    negative: Array  # whether any value was below zero

    _shapes = {"n_rows": ("origins",)} | dict.fromkeys(
        ["n_values", "last", "negative"], ("origins", "columns")
    )

    def followed_by(self, later: Seen) -> Seen:
        return Seen(
            self.n_rows + later.n_rows,
            self.n_values + later.n_values,
            np.where(later.n_values > 0, later.last, self.last),
            self.negative | later.negative,
        )
