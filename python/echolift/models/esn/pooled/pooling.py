"""One row of features for each sequence, made without keeping any state."""

from dataclasses import dataclass

import numpy as np

from ...._core import pooling as core
from ...._engine.passes import Batch, Pass
from ...._engine.sequences import Sequences
from ...._utils.runtime import Progress, block_rows
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ....base import Expansion

N_THRESHOLDS = 4
# What each pooling puts side by side, and the columns that each of those takes per feature.
POOLINGS = {
    "mean": ("mean",),
    "combined": ("mean", "last"),
    "last": ("last",),
    "shares": ("shares",),
    "all": ("mean", "last", "shares"),
}
_WIDTHS = {"mean": 1, "last": 1, "shares": N_THRESHOLDS}
# A feature is magnified at most this much more than the average one. Otherwise a unit that was
# almost silent in training would swamp the scores when it fires.
_MOST_GAIN = 10
_THRESHOLD_SEQUENCES, _THRESHOLD_STEPS = 16, 256
_THRESHOLD_STRETCH = 1 << 15  # the most steps of one sequence that are run to find them


def counts_shares(pooling: str) -> bool:
    return "shares" in POOLINGS[pooling]


def pooled_width(pooling: str, n_features: int) -> int:
    return n_features * sum(_WIDTHS[part] for part in POOLINGS[pooling])


class Encoder:
    """A compiled expansion, what to keep of its features, and how to standardise that."""

    offset: Array
    scale: Array

    def __init__(self, expansion: Expansion, pooling: str, thresholds: Array | None) -> None:
        self.members, self.thresholds = expansion.compile_apart(), thresholds
        self.dtype = self.members[0].dtype
        self.columns: dict[str, slice] = {}
        self.width = 0
        for part in POOLINGS[pooling]:
            start, self.width = self.width, self.width + _WIDTHS[part] * expansion.n_features_out_
            self.columns[part] = slice(start, self.width)

    def fit_scaling(self, rows: Array, weights: Array | None = None) -> None:
        """Take the offsets and divisors that standardise these pooled rows."""
        self.offset, self.scale = offset, scale = np.empty((2, self.width))
        for part, columns in self.columns.items():
            if part == "shares":  # They are many and bounded, so plain sums will do.
                share = np.ones(len(rows)) if weights is None else weights
                share, values = share / share.sum(), rows[:, columns]
                mean = np.einsum("i,ij->j", share, values)
                variance = np.einsum("i,ij,ij->j", share, values, values) - mean**2
                deviation = np.sqrt(np.where(variance > 1e-12, variance, 0))
            else:
                scaler = ColumnScaler(columns.stop - columns.start)
                scaler = scaler.updated(rows[:, columns], weights, screen=False)
                mean, deviation = scaler.mean, scaler.deviation
            floor = max(deviation.mean() / _MOST_GAIN, 1e-9 * np.abs(mean).mean())
            offset[columns] = mean
            scale[columns] = np.maximum(deviation, floor if deviation.any() else max(floor, 1))

    def standardise(self, rows: Array) -> Array:
        """Scale pooled rows in place, and return them."""
        rows -= self.offset
        rows /= self.scale
        constant = self.scale == 1  # Centred, their rounding errors would pass for a signal.
        rows[:, constant] = rows[:, constant].round(12)
        return rows


def bridge_gaps(rows: Array, offsets: Array) -> None:
    """Fill in the NaN of standardised sequences, which lie end to end, by straight lines.

    A gap at the end of a sequence holds the nearest value. A channel with no value is 0 throughout.
    """
    missing = np.isnan(rows)
    for channel in np.flatnonzero(missing.any(axis=0)) if missing.any() else []:
        values, gaps = rows[:, channel], np.flatnonzero(missing[:, channel])
        known = np.r_[-1, np.flatnonzero(~missing[:, channel]), len(rows)]
        place, owner = np.searchsorted(known, gaps), np.searchsorted(offsets, gaps, side="right")
        before, after = known[place - 1], known[place]
        has_before, has_after = before >= offsets[owner - 1], after < offsets[owner]
        first, last = values.take(before, mode="clip"), values.take(after, mode="clip")
        line = first + (last - first) * (gaps - before) / (after - before)
        values[gaps] = np.select(
            [has_before & has_after, has_before, has_after], [line, first, last]
        )


@dataclass
class Pooler:
    """Sequences, and the scaling under which an expansion sees them."""

    sequences: Sequences
    offset: Array
    scale: Array
    progress: Progress
    names: Array | None = None  # of the channels

    def __post_init__(self) -> None:
        self.lengths = np.diff(self.sequences.offsets)

    def pool(self, encoder: Encoder, chosen: Array, noise: tuple[int, int] | None = None) -> Array:
        """Run the chosen sequences. `noise` is a seed, and the first one's place in training."""
        out, dtype = np.zeros((len(chosen), encoder.width)), encoder.dtype
        at = tuple(encoder.columns.get(part, slice(-1, None)).start for part in _WIDTHS)
        none = np.empty((0, N_THRESHOLDS), dtype)
        thresholds = none if encoder.thresholds is None else as_block(encoder.thresholds, dtype)
        groups = np.cumsum(self.lengths[chosen]) // block_rows(self.sequences.n_columns)
        starts = np.unique(groups, return_index=True)[1].tolist()
        for start, stop in zip(starts, [*starts[1:], len(chosen)], strict=True):
            rows, offsets = self.scaled(chosen[start:stop], dtype)
            key = None if noise is None else (noise[0], noise[1] + start, 0)
            with self.progress.part(len(rows), len(encoder.members)) as report:
                batch = Batch(rows, offsets, none, none)
                core.pool(encoder.members, batch, key, thresholds, at, out[start:stop], report)
        with np.errstate(over="ignore", invalid="ignore"):
            require_no_overflow(out.sum(axis=1, keepdims=True), chosen, "states")
        return out

    def scaled(self, chosen: Array, dtype: np.dtype) -> tuple[Array, Array]:
        """Return the chosen sequences end to end, as an expansion sees them, and their offsets."""
        some = self.sequences.take(chosen)
        with np.errstate(over="ignore", invalid="ignore"):
            rows = some.rows(0, some.n_rows) - self.offset
            rows /= self.scale
            bridge_gaps(rows, some.offsets)
            return as_block(rows, dtype), as_block(some.offsets, np.intp)

    def encoder(self, expansion: Expansion, pooling: str, sample: Array) -> Encoder:
        """Return the encoder, with any thresholds taken from the first sequences of `sample`."""
        found = None
        if counts_shares(pooling):
            found = self._thresholds(expansion, sample[:_THRESHOLD_SEQUENCES])
        return Encoder(expansion, pooling, found)

    def _thresholds(self, expansion: Expansion, chosen: Array) -> Array:
        """Return a random quantile of each feature in each of four bands, the outer narrow."""
        rng, dynamics = np.random.default_rng(expansion.seed_), expansion.compile()
        rows, offsets = self.scaled(chosen, dynamics.dtype)
        parts = np.split(rows, offsets[1:-1])
        firsts = rng.integers(np.maximum(np.diff(offsets) - _THRESHOLD_STRETCH, 0) + 1)
        stretches = zip(parts, firsts, strict=True)
        some = Sequences([x[at : at + _THRESHOLD_STRETCH] for x, at in stretches])
        steps = np.sort(rng.choice(some.n_rows, min(some.n_rows, _THRESHOLD_STEPS), replace=False))
        features = Pass(dynamics).features_at(some, steps)
        ranked = np.sort(np.ascontiguousarray(features.T))
        bands = (np.arange(N_THRESHOLDS) + rng.random((len(ranked), N_THRESHOLDS))) / N_THRESHOLDS
        ranks = np.round((1 - np.cos(np.pi * bands)) / 2 * (len(steps) - 1)).astype(np.intp)
        levels = np.take_along_axis(ranked, ranks, axis=1)
        # A state may rest at exactly such a level, and rounding must not decide its side.
        return levels + 1e-4 * (ranked[:, -1:] - ranked[:, :1]) + 1e-5 * np.abs(levels)


def require_no_overflow(values: Array, chosen: Array, what: str) -> None:
    """Raise, naming the sequence, if a row of `values` is not finite."""
    if not (good := np.isfinite(values).all(axis=1)).all():
        raise ValueError(
            f"the {what} of X[{chosen[~good].min()}] diverged and overflowed; use a smaller "
            "spectral_radius, smaller inputs or a bounded activation"
        )
