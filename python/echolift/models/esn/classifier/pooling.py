"""One row of features for each sequence, made without keeping any state."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._core import dynamics
from ...._core import pooling as core
from ...._engine.passes import Batch
from ...._engine.sequences import Sequences
from ...._utils.runtime import Progress, block_rows
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ...._utils.validation import as_block

# What each pooling puts side by side.
POOLINGS = {"mean": ("mean",), "combined": ("mean", "last"), "last": ("last",)}
# A feature is magnified at most this much more than the average one. Otherwise a unit that was
# almost silent in training would swamp the scores when it fires.
_MOST_GAIN = 10


class Pools(NamedTuple):
    """Each sequence's mean features and last features."""

    mean: Array
    last: Array

    def join(self, pooling: str) -> Array:
        return np.hstack([getattr(self, name) for name in POOLINGS[pooling]])

    def scaling(self, pooling: str) -> tuple[Array, Array]:
        """Return the offsets and divisors that standardise `join(pooling)`."""
        offsets, scales = [], []
        for name in POOLINGS[pooling]:
            scaler = ColumnScaler(self.mean.shape[1]).updated(getattr(self, name))
            floor = max(scaler.deviation.mean() / _MOST_GAIN, 1e-9 * np.abs(scaler.mean).mean())
            offsets.append(scaler.mean)
            scales.append(np.maximum(scaler.deviation, floor if floor > 1e-300 else 1))
        return np.concatenate(offsets), np.concatenate(scales)

    def standardised(self, pooling: str, scaling: tuple[Array, Array] | None = None) -> Array:
        """Return `join(pooling)` under `scaling`, which by default is that of these rows."""
        offset, scale = scaling or self.scaling(pooling)
        features = self.join(pooling)
        features -= offset
        features /= scale
        return features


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

    def pool(
        self, expansion: dynamics.Dynamics, chosen: Array, noise: tuple[int, int] | None = None
    ) -> Pools:
        """Run the chosen sequences. `noise` is a seed, and the first one's place in training."""
        n = expansion.n_features
        out, none = np.zeros((len(chosen), 2 * n)), np.empty((0, 4), expansion.dtype)
        sums, lasts = out[:, :n], out[:, n:]
        lengths = self.lengths[chosen]
        groups = np.cumsum(lengths) // block_rows(self.sequences.n_columns)
        starts = np.unique(groups, return_index=True)[1].tolist()
        for start, stop in zip(starts, [*starts[1:], len(chosen)], strict=True):
            batch = self._batch(expansion, chosen[start:stop])
            key = None if noise is None else (noise[0], noise[1] + start, 0)
            with self.progress.part(len(batch.inputs)) as report:
                core.pool([expansion], batch, key, none, (0, n, -1, -1), out[start:stop], report)
        require_no_overflow(sums, chosen, "states")
        return Pools(sums, lasts)

    def _batch(self, expansion: dynamics.Dynamics, chosen: Array) -> Batch:
        parts = self.sequences.parts
        some = Sequences(
            parts[chosen] if isinstance(parts, np.ndarray) else [parts[i] for i in chosen.tolist()]
        )
        with np.errstate(over="ignore"):
            rows = some.rows(0, some.n_rows) - self.offset
            rows /= self.scale
            rows = as_block(rows, expansion.dtype)
        none = np.empty((0, expansion.state_size), expansion.dtype)
        return Batch(rows, as_block(some.offsets, np.intp), none, none)


def require_no_overflow(values: Array, chosen: Array, what: str) -> None:
    """Raise, naming the sequence, if a row of `values` is not finite."""
    if not (good := np.isfinite(values).all(axis=1)).all():
        raise ValueError(
            f"the {what} of X[{chosen[~good].min()}] diverged and overflowed; use a smaller "
            "spectral_radius, smaller inputs or a bounded activation"
        )
