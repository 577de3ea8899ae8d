"""From the user's rows to a model's, and back.

A model's rows keep its seasons in step: they follow the wall clock, and include the holidays that a
calendar skips. Its inputs include the public holidays and, for a model that has no place for them,
the past inputs and the constants.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from ...tables.timeaxis import season_places, slips
from .holidays import HOLIDAY_NAMES, holiday_columns
from .inputs import column_means
from .intervals import Forecasts
from .outliers import Flagged
from .rows import Forms, Joined
from .series import KEPT_LABELS, Labels, Series
from .sheets import as_ids

Ask = Callable[[list[Series], list[Array], int], Forecasts]


class Framed(NamedTuple):
    """Series as a model takes them."""

    panel: list[Series]
    places: dict[int, Array]  # of each given row, in the series where some moved; -1 if dropped
    tails: Array | None

    def given_rows(self, arrays: list[Array]) -> list[Array]:
        """Return what belongs to each given row, from arrays by the model's rows."""
        return [rows[self.places[k]] if k in self.places else rows for k, rows in enumerate(arrays)]


@dataclass(frozen=True)
class Framing(Saveable):
    """The inputs that a model was given, and how they become its own."""

    n_exog: int
    usual_past: Array  # the mean of each past input, which stands in before its first value
    static: Array  # (series, constant)
    holidays: str | None = None
    delay: int = 0  # of past inputs that are turned into exog, with the constants; 0 keeps both
    tails: Array | None = None  # the last `delay` past inputs of each series
    surplus: Array | int = (
        0  # how many more rows of each series the model has had than it was given
    )

    _shapes = {
        "usual_past": ("past",),
        "static": ("series", "constants"),
        "tails": ("series", "delay", "past"),
    }

    @classmethod
    def of(cls, rows: Joined, holidays: str | None, delay: int) -> Framing:
        return cls(rows.exog.shape[1], column_means(rows.past), rows.static, holidays, delay)

    @property
    def n_past(self) -> int:
        return len(self.usual_past)

    @property
    def n_model_exog(self) -> int:
        folded = (self.n_past + self.static.shape[1]) * (self.delay > 0)
        return self.n_exog + len(HOLIDAY_NAMES) * (self.holidays is not None) + folded

    def keeps(self, labels: list[Labels], calendar: _Calendar | None = None) -> bool:
        """Tell whether series with these labels are already as a model takes them."""
        same_columns = self.n_model_exog == self.n_exog
        return same_columns and not (calendar or _Calendar(None)).any_slips(labels)

    def frame(self, panel: list[Series], *, following: bool = False) -> Framed:
        """Frame whole series, or the rows that are `following` the fitted ones."""
        calendar = _Calendar(self.holidays)
        if self.keeps([series.labels for series in panel], calendar):
            return Framed(panel, {}, None)
        fields = self._names(panel[0].labels)
        framed, moved = [], {}
        tails = np.empty((len(panel), self.delay, self.n_past))
        for k, series in enumerate(panel):
            labels, values, past, static = series.labels, series.values, series.past, series.static
            exog = calendar.with_holidays(series.exog, labels, labels.span[1])
            places = calendar.places(labels, labels.span[0], labels.span[1], len(series))
            if places is not None:
                moved[k], (rows, present) = np.maximum(places, -1), _sources(places)
                values, past = (np.where(present[:, None], a[rows], np.nan) for a in (values, past))
                exog, first = exog[rows], labels.span[1] - len(series)
                kept = np.concatenate([np.arange(labels.span[0], first), first + rows])
                labels = labels.but(times=calendar.taken(labels, kept), span=(0, len(kept)))
            if self.delay:
                before = self.tails[k] if following and self.tails is not None else self.usual_past
                held = _held(np.vstack([np.broadcast_to(before, tails.shape[1:]), past]))
                tails[k] = held[len(past) :]
                exog = np.hstack([exog, held[: len(past)], np.tile(static, (len(past), 1))])
                past, static = past[:, :0], static[:0]
            framed.append(Series(values, exog, labels.but(**fields), past, static))
        return Framed(framed, moved, tails if self.delay else None)

    def after(self, panel: list[Series], framed: Framed) -> Framing:
        """Return the state once a model has taken these rows."""
        surplus = self.surplus
        if framed.places:
            surplus = surplus + np.subtract([*map(len, framed.panel)], [*map(len, panel)])
        return replace(self, tails=framed.tails, surplus=surplus)

    def _names(self, labels: Labels) -> dict[str, Any]:
        if self.n_model_exog == self.n_exog:
            return {}
        widths = {"exog": self.n_exog, "past": self.n_past, "static": self.static.shape[1]}
        exog, past, static = (
            list(range(n) if (own := getattr(labels, f"{role}_names")) is None else own)
            for role, n in widths.items()
        )
        names = exog + HOLIDAY_NAMES * (self.holidays is not None)
        if not self.delay:
            return {"exog_names": as_ids(names)}
        return {
            "exog_names": as_ids(names + past + static),
            "past_names": None,
            "static_names": None,
        }

    def ahead(
        self,
        predict: Callable[[list[Array], int], Forecasts],
        futures: list[Array],
        latest: Forms,
        ahead: Forms,
        ends: tuple[Array | None, Array],
    ) -> Forecasts:
        """Forecast the rows labelled `ahead`, given each series' tail and constants as `ends`."""
        calendar, horizon = _Calendar(self.holidays), len(futures[0])
        if self.keeps(ahead.distinct, calendar):
            return predict(futures, horizon)
        steps, inputs = np.tile(np.arange(horizon), (len(futures), 1)), []
        each = zip(ahead.choices.tolist(), latest.spans.tolist(), futures, strict=True)
        for k, (choice, (start, stop), exog) in enumerate(each):
            labels = ahead.distinct[choice]
            inputs.append(calendar.with_holidays(exog, labels, stop + horizon))
            if (places := calendar.places(labels, start, stop + horizon, horizon)) is not None:
                steps[k] = np.maximum(places, 0)
                inputs[k] = inputs[k][_sources(steps[k])[0]]
        reach = int(steps.max()) + 1
        exog = np.array([_padded(own, reach, "edge") for own in inputs])
        tails, static = ends
        if tails is not None:
            past = tails[:, np.minimum(np.arange(reach), self.delay - 1)]
            exog = np.concatenate([exog, past, static[:, None].repeat(reach, axis=1)], axis=2)
        return _gathered(predict(list(exog), reach), np.arange(len(steps)), steps)

    def from_origins(
        self, ask: Ask, panel: list[Series], origins: list[Array], horizon: int
    ) -> Forecasts:
        """Forecast from the given rows `origins`, by asking a model in its own rows."""
        if not (self.n_past and 0 < self.delay < horizon):
            return self._from_origins(ask, panel, origins, horizon)
        # Later steps would see past inputs from after the origin, so each origin goes by itself.
        counts, parts = np.array(list(map(len, origins))), []
        for turn in range(counts.max()):
            chosen = [own[:1] if turn >= len(own) else own[turn : turn + 1] for own in origins]
            known = [
                replace(s[: o + horizon], past=_padded(s.past[:o], len(s[: o + horizon])))
                for s, (o,) in zip(panel, chosen, strict=True)
            ]
            parts.append(self._from_origins(ask, known, chosen, horizon))
        rows = np.concatenate([np.arange(n) * len(panel) + k for k, n in enumerate(counts)])
        return _gathered(_stacked(parts), rows, np.arange(horizon)[None])

    def _from_origins(
        self, ask: Ask, panel: list[Series], origins: list[Array], horizon: int
    ) -> Forecasts:
        framed = self.frame(panel)
        if not framed.places:
            return ask(framed.panel, origins, horizon)
        starts, rows, steps, done = [], [], [], 0
        for k, own in enumerate(origins):
            places = framed.places.get(k, np.arange(len(panel[k])))
            first = np.maximum.accumulate(places)[own - 1] + 1
            later = np.append(places, places[-1] + 1 + np.arange(horizon))
            steps.append(np.maximum(later[own[:, None] + np.arange(horizon)] - first[:, None], 0))
            distinct, which = np.unique(first, return_inverse=True)
            starts.append(distinct)
            rows.append(done + which)
            done += len(distinct)
        reach = int(np.concatenate(steps).max()) + 1
        longer = []
        for series, own in zip(framed.panel, starts, strict=True):
            size = max(len(series), int(own.max(initial=0)) + reach)
            values, past = _padded(series.values, size), _padded(series.past, size)
            exog = _padded(series.exog, size, "edge")
            longer.append(replace(series, values=values, exog=exog, past=past))
        return _gathered(ask(longer, starts, reach), np.concatenate(rows), np.concatenate(steps))


def in_given_rows(flagged: Flagged, labels: list[Labels]) -> Flagged:
    """Count the rows of outliers as the user does, given the labels of the training rows."""
    rows = flagged.row.copy()
    for k in np.unique(flagged.series).tolist():
        own, chosen = labels[k], flagged.series == k
        if own.step is not None and slips(own.times, own.step):
            later = max(int(rows[chosen].max()) - len(own.index), 0) + KEPT_LABELS
            places = season_places(own.index.append(own.future(later)), own.step)
            if places is not None:
                rows[chosen] = np.maximum.accumulate(places).searchsorted(rows[chosen])
    return replace(flagged, row=rows)


class _Calendar:
    """What the times of series imply, worked out once for all that share them."""

    def __init__(self, holidays: str | None) -> None:
        self._code = holidays
        self._holidays: dict[int, Array] = {}
        self._places: dict[int, Array | None] = {}
        self._taken: dict[tuple[int, ...], Any] = {}

    def any_slips(self, labels: list[Labels]) -> bool:
        distinct = {id(own.times): own for own in labels}.values()
        return any(self._all_places(own) is not None for own in distinct)

    def _all_places(self, labels: Labels) -> Array | None:
        times, step = labels.times, labels.step
        if id(times) not in self._places:
            moves = times is not None and step is not None and slips(times, step)
            self._places[id(times)] = season_places(times, step) if moves and step else None
        return self._places[id(times)]

    def places(self, labels: Labels, start: int, stop: int, n_rows: int) -> Array | None:
        """Place the last rows of a span, counting from the row after those before them."""
        if (places := self._all_places(labels)) is None or not n_rows:
            return None
        first = stop - n_rows
        own = places[first:stop] - (
            places[start:first].max() + 1 if start < first else places[first]
        )
        return None if (own == np.arange(n_rows)).all() else own

    def taken(self, labels: Labels, rows: Array) -> Any:
        key = id(labels.times), *labels.span, len(rows)
        if key not in self._taken:
            self._taken[key] = labels.times[rows]
        return self._taken[key]

    def with_holidays(self, exog: Array, labels: Labels, stop: int) -> Array:
        """Add the holidays to inputs whose rows end at the label `stop`."""
        if self._code is None:
            return exog
        if (key := id(labels.times)) not in self._holidays:
            self._holidays[key] = holiday_columns(self._code, labels.times, labels.step)
        return np.hstack([exog, self._holidays[key][stop - len(exog) : stop]])


def _sources(places: Array) -> tuple[Array, Array]:
    """Return the first given row at or after each of a model's, and whether it is that very row."""
    wanted = np.arange(places.max() + 1)
    rows = np.maximum.accumulate(places).searchsorted(wanted)
    return rows, places[rows] == wanted


def _held(rows: Array) -> Array:
    """Fill each gap with the value before it."""
    latest = np.where(np.isnan(rows), 0, np.arange(len(rows))[:, None])
    return np.take_along_axis(rows, np.maximum.accumulate(latest), axis=0)


def _padded(rows: Array, size: int, fill: str = "nan") -> Array:
    if len(rows) == size:
        return rows
    last = rows[-1] if fill == "edge" else np.nan
    return np.vstack([rows, np.broadcast_to(last, (size - len(rows), rows.shape[1]))])


def _gathered(forecasts: Forecasts, origins: Array, steps: Array) -> Forecasts:
    """Return the forecasts at some (origin, step) places."""
    chosen = ..., origins[:, None], steps, slice(None)

    def at(scores: Array | float) -> Array:
        if np.ndim(scores):
            spread = np.zeros(np.shape(scores)[:-3] + forecasts.point.shape)
            spread[chosen] = scores
            scores = spread
        return forecasts.at(scores)[chosen]

    return Forecasts(forecasts.point[chosen], at, forecasts.persistence)


def _stacked(parts: list[Forecasts]) -> Forecasts:
    """Join forecasts that have equally many origins."""

    def at(scores: Array | float) -> Array:
        each = np.split(scores, len(parts), axis=-3) if np.ndim(scores) else [scores] * len(parts)
        return np.concatenate([p.at(z) for p, z in zip(parts, each, strict=True)], axis=-3)

    return Forecasts(np.concatenate([part.point for part in parts]), at, parts[0].persistence)
