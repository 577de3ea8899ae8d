"""Many series laid end to end, and what is known of each at a given row."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from .axes import extended
from .series import KEPT_LABELS, Labels, Series
from .sheets import Keys, as_ids

_SHARED = attrgetter(*(field.name for field in fields(Labels) if field.name not in ("span", "id")))


def ranges(starts: Array, stops: Array) -> Array:
    """Return the integers of all the ranges, one after another."""
    lengths = np.maximum(stops - starts, 0)
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


@dataclass(frozen=True)
class Forms(Saveable):
    """The labels of many series, with all that several of them share kept once."""

    distinct: list[Labels]  # without ids, and each spanning all its times
    choices: Array  # the place of each series' labels among them
    spans: Array  # (series, 2)
    ids: list[Any] | None = None

    _shapes = {"choices": ("series",), "spans": ("series", 2)}

    @classmethod
    def of(cls, labels: list[Labels]) -> Forms:
        places: dict[tuple[int, ...], int] = {}
        choices = [places.setdefault(tuple(map(id, _SHARED(x))), len(places)) for x in labels]
        distinct = [_whole(x, x.times) for x in dict(zip(choices, labels, strict=True)).values()]
        ids = [x.id for x in labels] if labels[0].has_id else None
        return cls(distinct, np.array(choices), np.array([x.span for x in labels]), ids)

    def each(self) -> list[Labels]:
        if self.ids is None and not self.spans.any():
            return [self.distinct[choice] for choice in self.choices.tolist()]
        ids = self.ids or [None] * len(self.choices)
        return [
            self.distinct[choice].but(span=tuple(span), id=key)
            for choice, span, key in zip(
                self.choices.tolist(), self.spans.tolist(), ids, strict=True
            )
        ]

    def latest(self) -> Forms:
        """Keep only the last labels of each series."""
        times, which = self._times()
        stops = self.spans[:, 1]
        starts = np.maximum(self.spans[:, 0], stops - KEPT_LABELS)
        lows, highs = np.full(len(times), stops.max()), np.zeros(len(times), np.intp)
        np.minimum.at(lows, which, starts)
        np.maximum.at(highs, which, stops)
        kept = {
            id(own.times): None if own.times is None else own.times[low:high]
            for own, low, high in zip(times, lows.tolist(), highs.tolist(), strict=True)
        }
        distinct = [_whole(own, kept[id(own.times)]) for own in self.distinct]
        spans = np.column_stack([starts, stops]) - lows[which, None]
        return replace(self, distinct=distinct, spans=spans)

    def ahead(self, horizon: int) -> Forms:
        """Label the rows that follow each series. Its own labels stay where they are."""
        longer = {id(own.times): extended(own, horizon) for own in self._times()[0]}
        distinct = [_whole(own, longer[id(own.times)]) for own in self.distinct]
        dated = np.array([own.times is not None for own in distinct])[self.choices, None]
        return replace(self, distinct=distinct, spans=(self.spans[:, 1:] + [0, horizon]) * dated)

    def keys(self, lengths: Array) -> Keys:
        """Return the id and time of each row, given how many rows each series has."""
        owners = np.arange(len(lengths)).repeat(lengths)
        ticks = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
        ids = as_ids(self.ids or range(len(lengths))) if self.distinct[0].many else None
        labels, which = self._times()
        if any(own.times is None for own in labels):
            return Keys(ids, owners, None, ticks)
        times = labels[0].times
        if len(labels) > 1:
            times = times.append([own.times for own in labels[1:]])
        offsets = np.cumsum([0, *(len(own.times) for own in labels)])
        return Keys(ids, owners, times, ticks + (offsets[which] + self.spans[:, 0])[owners])

    def _times(self) -> tuple[list[Labels], Array]:
        """Return labels for each distinct index, and the place of each series' among them."""
        places: dict[int, int] = {}
        which = [places.setdefault(id(own.times), len(places)) for own in self.distinct]
        return list(dict(zip(which, self.distinct, strict=True)).values()), np.array(which)[
            self.choices
        ]

    def _check_state(self) -> None:
        if not np.isin(self.choices, np.arange(len(self.distinct))).all():
            raise ValueError("a series has no labels")
        sizes = np.array([0 if own.times is None else len(own.times) for own in self.distinct])
        if (np.diff(self.spans, prepend=0, append=sizes[self.choices, None]) < 0).any():
            raise ValueError("a series reaches beyond its times")
        if self.ids is not None and len(self.ids) != len(self.choices):
            raise ValueError(f"there are {len(self.ids)} ids for {len(self.choices)} series")


def _whole(labels: Labels, times: Any) -> Labels:
    return labels.but(times=times, span=(0, 0 if times is None else len(times)), id=None)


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
        """Return these series, whole or from `most_rows` before each column's last value."""
        starts, stops = self.offsets[series], self.offsets[series + 1]
        if most_rows is not None:
            starts = np.maximum(starts, self._last_known()[series] - most_rows)
        rows, offsets = ranges(starts, stops), np.r_[0, np.cumsum(stops - starts)]
        return Joined(
            self.values[rows], self.exog[rows], offsets, self.past[rows], self.static[series]
        )

    def _last_known(self) -> Array:
        """Return the row after the last value of each series' stalest column that has any."""
        stops = self.offsets[1:]
        for column in self.values.T if np.isnan(self.values[stops - 1]).any() else ():
            known = np.r_[-1, np.flatnonzero(~np.isnan(column))]
            last = known[known.searchsorted(self.offsets[1:]) - 1]
            stops = np.where(last >= self.offsets[:-1], np.minimum(stops, last + 1), stops)
        return stops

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
