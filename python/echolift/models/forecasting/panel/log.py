"""All the rows that a model has seen, to which an update adds at the cost of its own rows."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...._core.panels import begin_alike
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from .absent import filled, to_common_end
from .calendar import Calendar
from .core import Panel, Placed, laid_out, ranges
from .encoding import Codings, encoded, learn_codings, variety
from .placing import Placer
from .sheets import Sheet, as_ids


class NewRows(NamedTuple):
    """The rows of an update: series `k` of `panel` goes on from the fitted series `series[k]`."""

    series: Array  # rising
    panel: Panel


class _Batch(NamedTuple):
    """The rows of an update that has not been joined to the others yet."""

    earlier: _Batch | None
    rows: Placed
    timed: Array  # of each series; the places of one that is not count from its end
    new_forms: Any  # of each series that it brings, if they differ


class RowLog(Saveable):
    """A raw panel, how a model sees it, and later rows that are joined to it only when needed.

    A log never changes: `added` returns another. Until they are joined, new series are numbered as
    they come, and `head` has the earlier rows with the latest grids and codes.
    """

    _shapes = {"head.static": ("series", 0), "_counts": (2, "series")}

    def __init__(
        self, head: Panel, zero: bool, codings: Codings | None = None, counts: Array | None = None
    ) -> None:
        self.head, self.zero = head, zero  # whether absent rows are zeros
        self.codings = learn_codings(filled(head, zero=zero)) if codings is None else codings
        # The rows of each series that were fitted, and that were learnt. A later series has none.
        self._counts = np.array([head.lengths] * 2) if counts is None else counts
        self._batch: _Batch | None = None
        self._new: dict[Any, tuple[int, int]] = {}  # the number and the grid of each new id
        self.leads: dict[int, int] = {}  # the times that each grid has gained at its start
        self.sources: Array = np.arange(len(head))  # of each before the last join, or -1 if new
        keys = [] if head.keys is None else head.keys.tolist()
        self._places = dict(zip(keys, range(len(keys)), strict=True))

    def __getstate__(self) -> dict[str, Any]:
        counts = self.settled()._counts
        return {"head": self.raw, "zero": self.zero, "codings": self.codings, "counts": counts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        RowLog.__init__(self, **state)

    def _check_state(self) -> None:
        if ((self._counts < 0) | (self._counts > self.head.lengths)).any():
            raise ValueError("the training rows are not among those that the model holds")

    def but(self, **changes: Any) -> RowLog:
        """Return a copy with other attributes."""
        other = object.__new__(RowLog)
        kept = {name: own for name, own in vars(self).items() if name not in ("joined", "_merged")}
        vars(other).update(kept, **changes)
        return other

    def of_others(self, raw: Panel) -> RowLog:
        """Return other series as the model sees them, with a warning of what it has not seen."""
        joined = encoded(filled(raw, zero=self.zero), self.codings)
        return self.but(head=raw, _batch=None, joined=joined)

    def settled(self) -> RowLog:
        """Return the log with all its rows in `head`."""
        return self if self._batch is None else self._merged

    @property
    def raw(self) -> Panel:
        """All the rows, as they were given."""
        return self.settled().head

    @cached_property
    def joined(self) -> Panel:
        """All the rows, as the model sees them."""
        return encoded(filled(self.raw, zero=self.zero), self.codings, warn=False)

    def n_fitted(self) -> Array:
        """Count the rows of each series that `fit` had. A series that came later counts whole."""
        counts = self.settled()._counts[0]
        return np.where(counts > 0, counts, self.raw.lengths)

    def n_learnt(self) -> Array:
        """Count the rows that each series had when the model last learnt."""
        return self.settled()._counts[1]

    def learnt(self) -> RowLog:
        """Return the log with all its rows counted as learnt."""
        log = self.settled()
        return log.but(_counts=np.array([log._counts[0], log.head.lengths]), joined=self.joined)

    def has_news(self) -> bool:
        """Tell whether an input does what it never did in the rows of `fit`."""
        raw = filled(self.raw, zero=self.zero)
        return bool(self.codings) and variety(raw) != variety(raw.cut(self.n_fitted()))

    def latest(self) -> RowLog:
        """Go on from the joined rows if they are at hand, so that the next join is a short one."""
        return self._merged if "_merged" in vars(self) else self

    def locate(self, ids: list[Any]) -> tuple[Array, Array]:
        """Return the number and the grid of each series. A new one has the next number, and -1."""
        head, count, found = self.head, len(self.head) + len(self._new), []
        for key in ids:
            place = key if head.keys is None else self._places.get(key)
            if place is not None:
                found.append((place, head.calendar.which[place]))
            else:
                found.append(self._new.get(key, (count, -1)))
                count += key not in self._new
        return np.array(found, np.intp)[:, 0], np.array(found, np.intp)[:, 1]

    def added(self, panel: Panel, series: Array, placer: Placer) -> RowLog:
        """Return the log with these rows, in place of any that it has for the same times."""
        head, new = self.head, self._new
        if len(fresh := np.flatnonzero(series >= len(head) + len(new))):
            own = zip(series[fresh].tolist(), placer.which[fresh].tolist(), strict=True)
            new = new | dict(zip(panel.keys[fresh], own, strict=True))
        each = () if panel.form.each is None else panel.form.each[fresh]
        batch = _Batch(self._batch, Placed(panel, series, placer.places), placer.timed, each)
        form = replace(head.form, columns=panel.form.columns)
        head = replace(head, form=form, calendar=replace(head.calendar, grids=placer.grids))
        return self.but(head=head, leads=placer.leads, _batch=batch, _new=new)

    @cached_property
    def _merged(self) -> RowLog:
        batches, batch, head = [], self._batch, self.head
        while batch is not None:
            batches.append(batch)
            batch = batch.earlier
        old, far = head.calendar.firsts, np.full(len(self._new), 2**60)
        firsts, stops = np.concatenate([old, far]), np.concatenate([old + head.lengths, -far])
        pieces = [Placed(head, np.arange(len(head)), ranges(old, stops[: len(old)]))]
        for _, (panel, series, places), timed, _ in reversed(batches):
            follows = ~timed & (firsts[series] < stops[series])
            places = places + (stops[series] * follows).repeat(panel.lengths)
            starts = panel.offsets[:-1]
            firsts[series] = np.minimum(firsts[series], np.minimum.reduceat(places, starts))
            stops[series] = np.maximum(stops[series], np.maximum.reduceat(places, starts) + 1)
            pieces.append(Placed(panel, series, places))
        counts = np.zeros((2, len(firsts)), np.intp)
        counts[:, : len(old)] = self._counts + (old - firsts[: len(old)]) * (self._counts > 0)
        which, grids = head.calendar.which, head.calendar.grids
        if self._new:
            which = np.append(which, [grid for _, grid in self._new.values()])
            form = head.form.followed_by([own.new_forms for own in batches[::-1]], list(self._new))
            head = replace(head, keys=as_ids([*head.keys, *self._new]), form=form)
        if head.form.labels is not None:
            labels = _latest_labels(pieces, len(firsts))
            head = replace(head, form=replace(head.form, labels=labels))
        leads = np.array([self.leads.get(number, 0) for number in range(len(grids))])[which]
        raw = laid_out(head, Calendar(grids, which, firsts + leads), firsts, stops, pieces)
        raw = to_common_end(raw) if self.zero else raw
        if not self._new:
            sources = np.arange(len(raw))
            return self.but(head=raw, leads={}, sources=sources, _batch=None, _counts=counts)
        order = _order_by_id(raw)
        log = RowLog(raw.pick(order), self.zero, self.codings, counts[:, order])
        return log.but(sources=np.where(order < len(old), order, -1))

    def changes_since(self, before: RowLog) -> tuple[Array, NewRows | None]:
        """Return the earlier place of each series, or -1 if it has any new or changed row.

        Also return the new rows, if they only follow those of series that were there.
        """
        old, new = before.joined, self.joined
        known = places = np.arange(len(old))
        if grown := len(new) > len(old):
            known = np.flatnonzero(self.sources >= 0)
            old = old.pick(places := self.sources[known])
        same = begin_alike(old, new, known)
        if new.calendar.is_dated:
            (now, starts), (then, earlier) = new.calendar.moments(1), old.calendar.moments(1)
            same &= now[starts[known]] == then[earlier]
        kept, longer = np.full(len(new), -1), new.lengths[known] > old.lengths
        kept[known[same & ~longer]] = places[same & ~longer]
        if grown or not same.all():
            return kept, None
        series = np.flatnonzero(longer)
        panel = new.pick(series, starts=old.lengths[series])
        if len(series):
            panel = replace(panel, calendar=new.calendar.pick(series).after(old.lengths[series]))
        return kept, NewRows(series, panel)


def _latest_labels(pieces: list[Placed], count: int) -> pd.DataFrame:
    """Return the constants that were last given for each series."""
    given = [(panel.form.labels, series) for panel, series, _ in pieces]
    frames = [labels.set_axis(series) for labels, series in given if labels is not None]
    columns = {c: pd.concat(own[c].dropna() for own in frames if c in own) for c in frames[0]}
    latest = {c: own[~own.index.duplicated("last")] for c, own in columns.items()}
    return pd.DataFrame(latest, pd.RangeIndex(count))


def _order_by_id(raw: Panel) -> Array:
    """Return the order that the series have in a table. Those of a dict stay as they came."""
    if (table := raw.form.table) is None or raw.form.among != "table":
        return np.arange(len(raw))
    columns = dict(enumerate(map(pd.Series, table.id_index(raw.keys.tolist()))))
    return Sheet("y", columns, len(raw)).keyed(list(columns), None).owners.argsort()
