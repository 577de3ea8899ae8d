"""Which origins the model learns from, which it is tested on, and what a gain there is worth."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from ...._engine.folds import thinned
from ...._utils.typing import Array
from .windows import Origins

_MOST_SERIES = 3000
# Unrelated forecasts that a test aims at. Few series hold out more than one horizon to have them.
_ENOUGH_TESTS = 400
_MOST_HELD_SHARE = 0.3
_MOST_TEST_ORIGINS, _MOST_TESTS_PER_HORIZON = 3000, 4


def training_sample(n_series: int) -> Array:
    """Return the series that a model learns from. The others only get forecasts."""
    return thinned(n_series, _MOST_SERIES)


class HeldOut(NamedTuple):
    """Columns that lie from `begins` to `stops`, of which the rows from `cuts` on are held out."""

    begins: Array
    cuts: Array
    stops: Array
    horizon: int

    @classmethod
    def of(cls, begins: Array, stops: Array, horizon: int) -> HeldOut:
        lengths = stops - begins
        wanted = np.minimum(horizon * _ENOUGH_TESTS // len(begins), _MOST_HELD_SHARE * lengths)
        held = np.minimum(np.maximum(wanted, horizon), lengths // 2).astype(np.intp)
        return cls(begins, stops - held, stops, horizon)

    def tests(self) -> tuple[Origins, Array, Array]:
        """Return origins among the held-out rows, their columns, and groups with related errors."""
        held = self.stops - self.cuts
        spans = np.where(held > 0, np.maximum(held - self.horizon, 0) + 1, 0)
        most = min(max(_MOST_TEST_ORIGINS // len(held), 1), 400)
        counts = np.minimum(
            np.minimum(spans, most), 1 + spans * _MOST_TESTS_PER_HORIZON // self.horizon
        )
        columns, ends = spread(self.cuts, spans, counts)
        periods = (ends - self.cuts[columns]) // self.horizon
        groups = np.cumsum(np.r_[False, (np.diff(periods) != 0) | (np.diff(columns) != 0)])
        return Origins(self.begins[columns], ends), columns, groups[: len(ends)]

    def training_origins(self, most: int) -> tuple[Origins, Array]:
        """Return about `most` origins that have some past and half their future, and their columns."""
        lengths = self.stops - self.begins
        firsts = self.begins + np.clip(lengths // 4, 4, 256)
        spans = np.maximum(self.stops - (self.horizon + 1) // 2 + 1 - firsts, 0)
        columns, ends = spread(firsts, spans, np.minimum(spans, _fair_share(spans, most)))
        return Origins(self.begins[columns], ends), columns


def spread(firsts: Array, spans: Array, counts: Array) -> tuple[Array, Array]:
    """Return the owners and places of `counts` rising places in each span, in step with no season."""
    owners = np.repeat(np.arange(len(counts)), counts)
    ranks = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
    low, high = (rank * spans[owners] // counts[owners] for rank in (ranks, ranks + 1))
    within = (np.arange(len(owners)) * 0.6180339887498949 % 1 * (high - low)).astype(np.intp)
    return owners, firsts[owners] + low + within


def _fair_share(spans: Array, total: int) -> int:
    """Return the cap under which the spans add up to about `total`."""
    ordered = np.sort(spans)
    sums = np.cumsum(ordered) - ordered
    caps = (total - sums) // np.arange(len(spans), 0, -1)
    return max(int(caps.max()), 1)


def confidence(gains: Array, groups: Array) -> float:
    """Return the belief that a change helps, given its gain in each held-out forecast.

    It is the chance of a positive mean, less an allowance that shrinks as unrelated groups grow.
    """
    sums = np.bincount(groups, gains)[np.bincount(groups) > 0]
    if len(sums) < 3 or not (deviation := sums.std(ddof=1)) > 0:
        return float(len(sums) > 2 and sums[0] > 0)
    return float(
        special.ndtr(sums.mean() / deviation * np.sqrt(len(sums)) - 3 / np.sqrt(len(sums)))
    )
