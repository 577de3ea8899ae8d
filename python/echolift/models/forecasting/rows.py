"""Many series laid end to end, and what is known of each at a given row."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from .series import Labels, Series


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

    _shapes = {"values": ("rows", "columns"), "exog": ("rows", "exog"), "offsets": ("edges",)}

    @classmethod
    def of(cls, panel: list[Series]) -> Joined:
        parts = [series.values for series in panel]
        values = np.concatenate(parts)
        exog = np.empty((len(values), 0))
        if panel[0].exog.shape[1]:
            exog = np.concatenate([series.exog for series in panel])
        return cls(values, exog, np.cumsum([0, *map(len, parts)]))

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def split(self, rows: Array) -> list[Array]:
        """Cut an array that has one row per row of `values` into series."""
        return [rows[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def panel(self, labels: list[Labels]) -> list[Series]:
        return list(map(Series, self.split(self.values), self.split(self.exog), labels))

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
