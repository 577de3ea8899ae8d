"""The terms of the regression: signals, events times the season, named holidays and an ELM."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....._core import panels as core
from ....._utils.estimator import Saveable
from ....._utils.typing import Array
from .....expansions import ELMFeatures
from .....tables.time.calendars import wall_times
from ...holidays import N_COUNTS, Holidays
from ...panel import Panel, ranges
from .signals import Signals

_MOST_UNITS, _ROWS_PER_UNIT = 256, 4
_MOST_SHAPED = 16  # events whose effect may follow the season


class TermRows(NamedTuple):
    """What the terms of some rows are made of."""

    signals: Array
    holidays: Array
    clock: Array
    season: Array  # the series' usual value at the row's phase, less its mean
    quiet: Array  # what the quietest day of the week has at that time of day, less `season`

    def pick(self, rows: Array | slice) -> TermRows:
        return TermRows(*(part[rows] for part in self))


@dataclass(frozen=True)
class Terms(Saveable):
    signals: Signals
    periods: list[int]  # the shortest season, and a week of it if there is one
    holidays: Holidays | None
    holiday_names: list[str]
    clock_terms: Array  # which of them varied in training
    layer: ELMFeatures  # on the signals, the clock and the season

    @classmethod
    def of(cls, panel: Panel, seasons: list[int], holidays: Holidays | None, seed: int) -> Terms:
        signals, grids = Signals.of(panel), panel.calendar.laid_out(panel.lengths)[0]
        periods = [p for p in seasons if p % seasons[0] == 0 and p <= 7 * seasons[0]]
        names = sorted({name for g in grids for name in holidays.names(g)}) if holidays else []
        clock = _clock(panel)
        varied = np.flatnonzero(np.ptp(clock, axis=0) > 1)
        n_signals, rng = len(signals.owners), np.random.default_rng(seed)
        n_units = int(np.clip(len(clock) // _ROWS_PER_UNIT, 1, _MOST_UNITS))
        layer = ELMFeatures(n_units, activation="relu", random_state=seed)
        layer.fit(np.zeros((1, n_signals + len(varied) + 1)))
        # Each unit weighs up to two signals and two terms of the calendar, so that it is simple.
        weights, units = np.zeros_like(layer.input_weights_), np.arange(n_units)
        moving = np.flatnonzero(np.isfinite(signals.scale[signals.owners]))
        odds = np.where(moving < len(signals.usual), 4.0, 1.0)
        calendar = np.arange(n_signals, weights.shape[1])
        for chance in (1, 0.6) if len(moving) else ():
            for chosen, size in (
                (rng.choice(moving, n_units, p=odds / odds.sum()), 1.0),
                (rng.choice(calendar, n_units), 0.7 * (rng.random(n_units) < 0.8)),
            ):
                drawn = size * rng.normal(size=n_units)
                weights[units, chosen] += np.where(rng.random(n_units) < chance, drawn, 0)
        norms = np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-9)
        layer.input_weights_, layer.bias_ = weights / norms, 0.6 * layer.bias_
        return cls(signals, periods[:1] + periods[1:][-1:], holidays, names, varied, layer)

    def _check_state(self) -> None:
        if not np.isin(self.clock_terms, np.arange(core.n_clock_terms)).all():
            raise ValueError("a term of the calendar is unknown")

    @property
    def _shaped(self) -> Array:
        """The events whose effect may follow the season, of which the holidays come last."""
        signals = self.signals
        return np.flatnonzero(signals.is_event & np.isfinite(signals.scale))[-_MOST_SHAPED:]

    def inputs(self, panel: Panel, known: Array) -> TermRows:
        """Return the rows of a panel, with no season yet."""
        holidays, none = np.empty((len(known), 0), bool), np.zeros(len(known))
        if self.holidays is not None:
            grids, starts = panel.calendar.laid_out(panel.lengths)
            flags = np.vstack([self.holidays.by_name(grid, self.holiday_names) for grid in grids])
            holidays = flags[ranges(starts, starts + panel.lengths)].reshape(len(known), -1)
        clock = _clock(panel)[:, self.clock_terms]
        return TermRows(core.signals_at(self.signals, panel, known), holidays, clock, none, none)

    def with_season(self, rows: TermRows, panel: Panel, target: Array, known: Array) -> TermRows:
        """Add the season that the `known` rows of the target show."""
        season, quiet = core.row_seasons(self.periods, panel, target, known)
        return rows._replace(season=season, quiet=quiet)

    def plain(self, rows: TermRows) -> Array:
        """Return the terms that each have a weight with a meaning of its own."""
        events = rows.signals[:, self._shaped]
        shaped = events * rows.season[:, None], events * rows.quiet[:, None]
        return np.hstack([rows.signals, *shaped, rows.holidays])

    def events(self, n_plain: int) -> Array:
        """Tell which plain terms stand for an event in the row itself."""
        is_event, n_others = self.signals.is_event, len(self.signals.owners) + 2 * len(self._shaped)
        return np.r_[is_event, np.arange(len(is_event), n_plain) >= n_others]

    def lifted(self, rows: TermRows) -> Array:
        """Return what the ELM takes."""
        return np.column_stack([rows.signals, rows.clock, 3 * rows.season])

    def only(self, rows: TermRows, inputs: Array, usual: Array) -> TermRows:
        """Set all inputs but those marked to their usual values."""
        named = self.holidays is not None and inputs[-N_COUNTS:].any()
        return rows._replace(
            signals=np.where(inputs[self.signals.owners], rows.signals, usual),
            holidays=rows.holidays & named,
        )


def _clock(panel: Panel) -> Array:
    """Return waves of the day, the year and the month, and the weekend; or zeros if undated."""
    grids, starts = panel.calendar.laid_out(panel.lengths)
    times = [own for g in grids if (own := wall_times(g.times, g.step)) is not None]
    if len(times) < len(grids):
        return np.zeros((len(panel.values), core.n_clock_terms))
    terms = core.clock_terms(np.concatenate(times).astype(np.intp))
    return terms[ranges(starts, starts + panel.lengths)]
