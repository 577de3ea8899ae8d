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
_SHARED_SHOCK = 0.15  # as a share of the loss
_MOST_TEST_ORIGINS, _MOST_TESTS_PER_HORIZON = 3000, 4


def training_sample(n_series: int) -> Array:
    """Return the series that a model learns from. The others only get forecasts."""
    return thinned(n_series, _MOST_SERIES)


class Tests(NamedTuple):
    """Origins among the held-out rows."""

    origins: Origins
    columns: Array
    groups: Array  # within which errors are related

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    @property
    def n_stretches(self) -> float:
        """The unrelated stretches of time that a column is tested on."""
        return self.n_groups / max(len(np.unique(self.columns)), 1)

    def pick(self, chosen: Array) -> Tests:
        return Tests(self.origins.pick(chosen), self.columns[chosen], self.groups[chosen])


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

    def tests(self) -> Tests:
        held = self.stops - self.cuts
        spans = np.where(held > 0, np.maximum(held - self.horizon, 0) + 1, 0)
        most = min(max(_MOST_TEST_ORIGINS // len(held), 1), 400)
        counts = np.minimum(
            np.minimum(spans, most), 1 + spans * _MOST_TESTS_PER_HORIZON // self.horizon
        )
        columns, ends = spread(self.cuts, spans, counts)
        periods = (ends - self.cuts[columns]) // self.horizon
        groups = np.cumsum(np.r_[False, (np.diff(periods) != 0) | (np.diff(columns) != 0)])
        return Tests(Origins(self.begins[columns], ends), columns, groups[: len(ends)])

    def training_origins(
        self, most: int, *, least: int = 4, whole: bool = False
    ) -> tuple[Origins, Array]:
        """Return about `most` origins, and their columns.

        Each has at least `least` rows before it, and half or the `whole` horizon after it.
        """
        firsts = self.begins + np.maximum(np.minimum((self.stops - self.begins) // 4, 256), least)
        ahead = self.horizon if whole else (self.horizon + 1) // 2
        spans = np.maximum(self.stops - ahead + 1 - firsts, 0)
        columns, ends = spread(firsts, spans, np.minimum(spans, _fair_share(spans, most)))
        return Origins(self.begins[columns], ends), columns


def spread(firsts: Array, spans: Array, counts: Array) -> tuple[Array, Array]:
    """Return `counts` rising places per span, in step with no season, after their owners."""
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


def evidence(losses: Array, others: Array, tests: Tests) -> float:
    """Return by how many standard errors `losses`, one per held-out forecast, lie below `others`.

    Series share shocks, so a gain over one stretch of time is uncertain however many there are.
    """
    gains = np.bincount(tests.groups, others - losses)[np.bincount(tests.groups) > 0]
    if len(gains) < 2:
        return 0.0
    shared = _SHARED_SHOCK * others.sum() / np.sqrt(tests.n_stretches)
    return float(gains.sum() / (np.hypot(gains.std(ddof=1) * np.sqrt(len(gains)), shared) + 1e-300))


def trust(losses: Array, others: Array, tests: Tests) -> float:
    """Return the share of a change to make. Where the evidence is weak, more data speak for it."""
    allowance = 0.7 - 6 / np.sqrt(tests.n_groups)
    return float(special.ndtr(evidence(losses, others, tests) + allowance))
