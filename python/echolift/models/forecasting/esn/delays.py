"""Past inputs and constants as inputs known ahead, which are all that the network takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..intervals import Forecasts
from ..panel import Panel, offsets_of, ranges
from ..panel.coding import column_means


@dataclass(frozen=True)
class Delays(Saveable):
    """Delays the past inputs, so that they are known for that many rows ahead."""

    usual: Array  # the mean of each, which stands in before its first value
    tails: Array  # the latest rows of each fitted series, as many as the delay

    _shapes = {"usual": ("past",), "tails": ("series", "delay", "past")}

    @classmethod
    def of(cls, panel: Panel, delay: int) -> Delays:
        usual = column_means(panel.past)
        return cls(usual, np.tile(usual, (len(panel), delay, 1)))

    def restarted(self, n_series: int) -> Delays:
        """Return the delays before the first rows of some series."""
        return Delays(self.usual, np.tile(self.usual, (n_series, self.tails.shape[1], 1)))

    def fold(self, panel: Panel, series: Array | None = None) -> tuple[Panel, Delays]:
        """Add the other inputs to the `exog` of the next rows of all series, or of these.

        Also return the delays after those rows.
        """
        if not (self.usual.size or panel.static.size):
            return panel, self
        chosen, delay = slice(None) if series is None else series, self.tails.shape[1]
        edges = offsets_of(panel.lengths + delay)
        before = self.tails[chosen].reshape(len(panel) * delay, len(self.usual))
        rows = _held(np.insert(panel.past, panel.offsets[:-1].repeat(delay), before, axis=0))
        tails = self.tails.copy()
        tails[chosen] = rows[edges[1:, None] - delay + np.arange(delay)]
        past = rows[ranges(edges[:-1], edges[1:] - delay)]
        exog = np.hstack([panel.exog, past, panel.static.repeat(panel.lengths, axis=0)])
        return replace(panel, exog=exog), Delays(self.usual, tails)

    def fold_future(self, exog: Array, static: Array) -> Array:
        """Add to (series, step, input) inputs. Beyond the delay, a past input keeps its value."""
        horizon = exog.shape[1]
        past = self.tails[:, np.minimum(np.arange(horizon), self.tails.shape[1] - 1)]
        return np.concatenate([exog, past, static[:, None].repeat(horizon, axis=1)], axis=2)

    def from_origins(
        self,
        roll: Callable[[Panel, list[Array]], Forecasts],
        panel: Panel,
        origins: list[Array],
        horizon: int,
    ) -> Forecasts:
        """Call `roll` on folded series, which hold no past input from after an origin."""
        fresh = self.restarted(len(panel))
        if not self.usual.size or horizon <= self.tails.shape[1]:
            return roll(fresh.fold(panel)[0], origins)
        # Later steps would see such inputs, so each origin of a series goes by itself.
        counts, parts = np.array(list(map(len, origins))), []
        for turn in range(counts.max()):
            rows = np.array([own[turn if turn < len(own) else 0] for own in origins])
            known = panel.cut(rows + horizon)
            series, numbers = known.row_places()
            past = np.where((numbers < rows[series])[:, None], known.past, np.nan)
            parts.append(roll(fresh.fold(replace(known, past=past))[0], list(rows[:, None])))
        places = ranges(0 * counts, counts) * len(panel) + np.arange(len(panel)).repeat(counts)
        return _stacked(parts).gathered(places, np.arange(horizon)[None])


def _held(rows: Array) -> Array:
    """Fill each gap with the value before it."""
    latest = np.where(np.isnan(rows), 0, np.arange(len(rows))[:, None])
    return np.take_along_axis(rows, np.maximum.accumulate(latest), axis=0)


def _stacked(parts: list[Forecasts]) -> Forecasts:
    """Join forecasts that have equally many origins."""

    def at(scores: Array | float) -> Array:
        each = np.split(scores, len(parts), axis=-3) if np.ndim(scores) else [scores] * len(parts)
        return np.concatenate([p.at(z) for p, z in zip(parts, each, strict=True)], axis=-3)

    return Forecasts(np.concatenate([part.point for part in parts]), at, parts[0].persistence)
