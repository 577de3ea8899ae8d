"""What a pooled model settles on a sample of its training sequences."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...._utils.runtime import block_rows
from ...._utils.typing import Array
from ....base import Expansion
from ....expansions.bank import ReservoirBank
from ....readouts.ridge import Ridge
from .pooling import POOLINGS, Pooler

CHOICE_SAMPLE, _SCALING_SAMPLE = 400, 1000
STATE_POOLINGS = ["mean", "combined", "last"]
_LEAK_RATES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
# A bank's pooling is chosen with a small one on few sequences, so only a clear lead counts.
_PROBE_UNITS, _PROBE_SAMPLE, _CLEAR_LEAD = 128, 128, 0.75
_MOST_FOR_WIDEST_BANK = 4000  # sequences


@dataclass(frozen=True)
class TrainingSet:
    """Sequences to learn from."""

    pooler: Pooler
    targets: Any  # one row per sequence, as an array or as `OneHot`
    weights: Array | None = None

    @cached_property
    def order(self) -> Array:
        """A fixed shuffle of the sequences that count.

        Data is often sorted by class, which would bias every sample taken from its start, and leave
        an online readout knowing only the last class.
        """
        n = len(self.pooler.lengths)
        used = np.arange(n) if self.weights is None else np.flatnonzero(self.weights)
        return np.random.default_rng(0).permutation(used)

    def scaling_sample(self, width: int) -> Array:
        """Return the sequences by which this many pooled features are standardised."""
        return self.order[: min(_SCALING_SAMPLE, 2 * block_rows(width))]

    def weights_of(self, chosen: Array) -> Array | None:
        return None if self.weights is None else self.weights[chosen]


def bank_units(n_sequences: int | None, *, has_path: bool) -> int:
    """Return the size of the default bank, for which a readout's cost grows as the square.

    An unknown number of sequences means that the readout will be solved again and again.
    """
    if not has_path:
        return 256
    if n_sequences is None:
        return 512
    return 1536 if n_sequences <= _MOST_FOR_WIDEST_BANK else 1024


def with_leak_rates(reservoir: Expansion, lengths: Array) -> list[Expansion]:
    """Return copies that share the fitted weights, at each rate whose time constant fits."""
    rates = [rate for rate in _LEAK_RATES if rate * np.median(lengths) >= 1]
    return [copy.copy(reservoir).set_params(leak_rate=rate) for rate in rates]


def choose(
    candidates: list[Expansion], poolings: list[str], data: TrainingSet
) -> tuple[Expansion, str]:
    """Return the expansion and the pooling on which a ridge readout expects the least error."""
    if len(candidates) * len(poolings) == 1:
        return candidates[0], poolings[0]
    if "shares" in poolings:
        probe = copy.copy(candidates[0]).set_params(n_units=_PROBE_UNITS)
        probe.prepare(probe.n_features_in_)
        errors = _errors(probe, poolings, data, _PROBE_SAMPLE)
        errors[poolings.index("shares")] *= _CLEAR_LEAD
        return candidates[0], poolings[errors.argmin()]
    errors = np.array([_errors(each, poolings, data, CHOICE_SAMPLE) for each in candidates])
    best, pooled = divmod(int(errors.argmin()), len(poolings))
    return candidates[best], poolings[pooled]


def poolings_for(expansion: Expansion) -> list[str]:
    """Return what "auto" chooses among."""
    return ["shares", "all", "last"] if isinstance(expansion, ReservoirBank) else STATE_POOLINGS


def _errors(expansion: Expansion, poolings: list[str], data: TrainingSet, limit: int) -> Array:
    sample = data.order[:limit]
    pooler, weights = data.pooler, data.weights_of(sample)
    widest = max(poolings, key=lambda pooling: len(POOLINGS[pooling]))
    encoder = pooler.encoder(expansion, widest, sample)
    rows = pooler.pool(encoder, sample)
    encoder.fit_scaling(rows, weights)
    encoder.standardise(rows)
    errors = np.empty(len(poolings))
    for i, pooling in enumerate(poolings):
        features = np.hstack([rows[:, encoder.columns[part]] for part in POOLINGS[pooling]])
        scores = Ridge().fit(features, data.targets[sample], weights).scores_
        assert scores is not None
        errors[i] = scores.min()
    return errors
