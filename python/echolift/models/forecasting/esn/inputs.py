"""The inputs of the network. It takes past inputs and constants as if they were known ahead."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...._utils.estimator import Saveable
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ..extrapolation import input_ranges
from ..intervals import Forecasts
from ..panel import Panel, offsets_of, ranges
from ..panel.coding import column_means
from .scaling import require_moderate

_MOST_ROWS = 30_000  # that autocorrelations are measured on


@dataclass(frozen=True)
class InputScaling(Saveable):
    """What the inputs were like in training."""

    scaler: ColumnScaler
    ranges: Array
    # Of the first inputs, which are known ahead, by lag. With None, each step of a direct readout
    # sees the inputs of the later ones too.
    autocorrelations: Array | None

    _shapes = {
        "scaler.mean": ("exog",),
        "ranges": (2, "exog"),
        "autocorrelations": ("lags", "ahead"),
    }

    @classmethod
    def fit(cls, panel: Panel, n_ahead: int, n_lags: int) -> InputScaling:
        scaler, ranges = ColumnScaler(panel.exog.shape[1]), input_ranges(panel.exog)
        if not panel.exog.size:
            return cls(scaler, ranges, None)
        exog = _held(panel.exog)
        scaler = scaler.updated(exog := np.where(np.isnan(exog), column_means(exog), exog))
        rows = scaler.apply(exog[-_MOST_ROWS:])[:, :n_ahead]
        products = np.array([(rows[k:] * rows[: -k or None]).sum(axis=0) for k in range(n_lags)])
        return cls(scaler, ranges, products / np.maximum(products[0], 1e-300))

    def apply(self, exog: Array, offsets: Array) -> Array:
        with np.errstate(over="ignore"):
            scaled = self.scaler.apply(exog)
        require_moderate(scaled, exog, offsets, "exog")
        return scaled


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

    def fold_future(self, exog: Array, static: Array, n_steps: int) -> Array:
        """Add to (series, step, input) inputs. Beyond those given, an input keeps its value."""
        exog, past = (own.take(np.arange(n_steps), 1, mode="clip") for own in (exog, self.tails))
        return np.concatenate([exog, past, static[:, None].repeat(n_steps, axis=1)], axis=2)

    def from_origins(
        self,
        roll: Callable[[Panel, Array, Array], Forecasts],
        panel: Panel,
        series: Array,
        rows: Array,
        reach: int,
    ) -> Forecasts:
        """Call `roll` on folded series, which hold no past input from after an origin.

        It reads the inputs of `reach` rows from each origin.
        """
        fresh, everyone = self.restarted(len(panel)), np.arange(len(panel))
        if not self.usual.size or reach <= self.tails.shape[1]:
            return roll(fresh.fold(panel)[0], series, rows)
        # Later steps would see such inputs, so each origin of a series goes by itself.
        counts, firsts, parts = np.bincount(series), series.searchsorted(everyone), []
        for turn in range(counts.max()):
            own = rows[firsts + np.where(turn < counts, turn, 0)]
            known = panel.cut(own + reach)
            owners, numbers = known.row_places()
            past = np.where((numbers < own[owners])[:, None], known.past, np.nan)
            parts.append(roll(fresh.fold(replace(known, past=past))[0], everyone, own))
        places = ranges(0 * counts, counts) * len(panel) + series
        return _stacked(parts).gathered(places, np.arange(parts[0].point.shape[1])[None])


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
