"""The later rows of each series, on which a forecaster tests itself, and what such a test shows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from ..._engine.folds import thinned
from ..._utils.typing import Array
from .panel import Panel

N_FOLDS = 3
FIRST_CUT = 0.6  # of the known rows lie before the first fold
_MOST_STRETCHES = 21


def fold_cuts(panel: Panel, earliest: int = 1, starts: Array | int = 0) -> Array:
    """Return, for each series, the row at which each fold begins and then the last fold's end.

    The folds have equal shares of the known rows from `starts` on. None begins within `earliest`
    rows of the first of those. Each fold is forecast by a model of the rows before it.
    """
    known, offsets = np.flatnonzero(~np.isnan(panel.values).all(axis=1)), panel.offsets
    begins, stops = known.searchsorted(offsets[:-1] + starts), known.searchsorted(offsets[1:])
    counts, known = stops - begins, np.append(known, offsets[-1])
    first = np.maximum(FIRST_CUT * counts, known.searchsorted(known[begins] + earliest) - begins)
    places = np.linspace(np.minimum(first, counts), counts, N_FOLDS + 1, axis=1).astype(np.intp)
    ends = np.where(counts > 0, known[stops - 1] + 1, offsets[1:])[:, None]
    cuts = np.where(places < counts[:, None], known[begins[:, None] + places], ends)
    return np.maximum(cuts - offsets[:-1, None], 1)


def spread_origins(firsts: Array, stops: Array, most: int) -> tuple[Array, Array]:
    """Return the series and row of at most `most` origins, spread evenly over these ranges."""
    counts = np.maximum(stops - firsts, 0)
    ends = counts.cumsum()
    places = thinned(int(ends[-1]), most)
    series = ends.searchsorted(places, "right")
    return series, (firsts - (ends - counts))[series] + places


def folds_begun(cuts: Array, series: Array, rows: Array) -> Array:
    """Count the folds that have begun by each row. A row before the first has 0."""
    return (rows[..., None] >= cuts[series, :-1]).sum(axis=-1)


class Groups(NamedTuple):
    """Errors are related within a series for a horizon, and across the series at one time."""

    series: Array
    stretches: Array  # of time, numbered from the first cut

    @classmethod
    def of(cls, cuts: Array, series: Array, rows: Array, horizon: int) -> Groups:
        """Group some held-out origins. A stretch is a horizon, if the folds are long enough."""
        lengths = np.maximum(cuts[:, -1] - cuts[:, 0], 1)
        count = int(np.clip(np.median(lengths) // horizon, N_FOLDS, _MOST_STRETCHES))
        return cls(series, (rows - cuts[series, 0]) * count // lengths[series])

    def pick(self, chosen: Array) -> Groups:
        return Groups(self.series[chosen], self.stretches[chosen])

    def numbers(self) -> Array:
        """Number the groups that share both their series and their stretch."""
        return np.unique(self.series * _MOST_STRETCHES + self.stretches, return_inverse=True)[1]

    def ratio(self, above: Array, below: Array) -> tuple[float, float]:
        """Return the ratio of two sums over the origins, and its standard error.

        The error is clustered (Cameron and Miller 2015) in whichever way makes it the larger.
        """
        if not (total := below.sum()) > 0:
            return 0.0, np.inf
        ratio, variances = above.sum() / total, []
        for groups in self.numbers(), self.stretches:
            shares = np.bincount(groups, below) / total
            sums = np.bincount(groups, above - ratio * below) / total
            # Leaving out each group in turn is not misled by one that outweighs the others.
            alone = shares.max() > 0.99
            variances.append(np.inf if alone else np.square(sums / (1 - shares)).sum())
        # An error that comes from few groups may itself be far too small.
        widening = special.stdtrit(max(self.numbers().max(), 1), 0.95) / special.ndtri(0.95)
        return float(ratio), float(widening * np.sqrt(max(variances)))


def shrunk(estimate: float, error: float, usual: float) -> float:
    """Shrink an estimate whose size is usually about `usual`, but may be far more, towards zero."""
    variance = usual**2 + max(estimate**2 - 4 * error**2, 0)
    return estimate * variance / (variance + error**2)
