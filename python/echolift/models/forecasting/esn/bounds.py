"""Bounds that a series has always kept: a capacity, a floor, or a closure at one phase."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..intervals import Forecasts
from ..panel import Panel

# An extreme is a bound if the series has come back to just that value this often, and spent this
# share of its rows there.
_LEAST_RETURNS, _LEAST_SHARE = 10, 0.02
_CHANCE = 1e-6  # that a phase has always been at a bound by accident
_NONE = np.array([-np.inf, np.inf])


@dataclass(frozen=True)
class KeptBounds(Saveable):
    """Slot 0 has the bounds of a whole column, and the others those of each phase of a season."""

    limits: Array  # the lower and the upper one
    crossed: Array  # the first row that lay outside them, or infinity

    _shapes = {
        "limits": ("series", "slots", "columns", 2),
        "crossed": ("series", "slots", "columns"),
    }

    @classmethod
    def fit(cls, panel: Panel, season: int, *, lower: bool) -> KeptBounds | None:
        """Return the upper bounds and, if wanted, the `lower` ones; or None if there are none."""
        values, starts = panel.values[:, :, None], panel.offsets[:-1]
        extremes = np.dstack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
        known, at_bound = ~np.isnan(values), values == extremes.repeat(panel.lengths, axis=0)
        returns, counts, n_known = (
            np.add.reduceat(flags, starts, dtype=np.intp)
            for flags in (at_bound & np.roll(known & ~at_bound, 1, axis=0), at_bound, known)
        )
        shares = counts / np.maximum(n_known, 1)
        kept = (returns >= _LEAST_RETURNS) & (shares >= _LEAST_SHARE) & [lower, True]
        if not kept.any():
            return None
        series, rows = panel.row_places()
        n_at, n_away = np.zeros((2, len(panel), season, *extremes.shape[1:]))
        np.add.at(n_at, (series, rows % season), at_bound)
        np.add.at(n_away, (series, rows % season), known & ~at_bound)
        closed = kept[:, None] & (n_away == 0) & (shares[:, None] ** n_at < _CHANCE)
        # A phase that rests on the lower bound has that as its upper one too, and the reverse.
        phases = np.where(closed[..., ::-1], extremes[:, None, :, ::-1], _NONE)
        limits = np.concatenate([np.where(kept, extremes, _NONE)[:, None], phases], axis=1)
        return cls(limits, np.full(limits.shape[:3], np.inf))

    @property
    def season(self) -> int:
        return self.limits.shape[1] - 1

    def _slots(self, rows: Array) -> list[Array]:
        return [0 * rows, 1 + rows % self.season]

    def after(self, panel: Panel, clocks: Array) -> KeptBounds:
        """Note the bounds that are crossed by these rows, which are numbered from `clocks`."""
        (series, rows), crossed = panel.row_places(), self.crossed.copy()
        rows = rows + clocks[series]
        for slots in self._slots(rows):
            low, high = np.moveaxis(self.limits[series, slots], -1, 0)
            places, columns = np.nonzero((panel.values < low) | (panel.values > high))
            np.minimum.at(crossed, (series[places], slots[places], columns), rows[places])
        return KeptBounds(self.limits, crossed)

    def applied(self, forecasts: Forecasts, series: Array, rows: Array) -> Forecasts:
        """Hold the forecasts from these origins within the bounds that held up to each."""
        limits, origins = [], rows[:, None]
        for slots in self._slots(origins + np.arange(forecasts.point.shape[1])):
            holds = self.crossed[series[:, None], slots] >= origins[:, None]
            limits.append(np.where(holds[..., None], self.limits[series[:, None], slots], _NONE))
        low, high = np.maximum(*limits)[..., 0], np.minimum(*limits)[..., 1]
        point = forecasts.point.clip(low, high)
        return Forecasts(point, lambda z: forecasts.at(z).clip(low, high), forecasts.persistence)
