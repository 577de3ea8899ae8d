"""What the classifier settles on a sample of its training sequences."""

import copy
import warnings

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import clone

from ...._engine.folds import fold_splits
from ...._utils.typing import Array
from ....base import Expansion, Readout
from ....expansions.reservoir import Reservoir
from ....readouts.ridge import Ridge
from .pooling import Pooler

CHOICE_SAMPLE = 400
_LEAK_RATES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
_FOLDS = 5


def training_order(n_sequences: int) -> Array:
    """Return a fixed shuffle.

    Data is often sorted by class, which would bias every sample taken from its start, and leave an
    online readout knowing only the last class.
    """
    return np.random.default_rng(0).permutation(n_sequences)


def default_reservoir(n_channels: int) -> Reservoir:
    """Return a reservoir whose units are driven equally hard by any number of channels."""
    return Reservoir(input_scaling=float(0.3 / np.sqrt(n_channels)))


def leak_rates(lengths: Array) -> list[float]:
    """Return the rates whose time constants, 1 / rate, fit into a typical sequence."""
    typical = np.median(lengths)
    return [rate for rate in _LEAK_RATES if rate * typical >= 1]


def with_leak_rate(reservoir: Expansion, rate: float) -> Expansion:
    """Return a copy that shares the fitted weights, which do not depend on the rate."""
    return copy.copy(reservoir).set_params(leak_rate=rate)


def choose(
    candidates: list[Expansion],
    poolings: list[str],
    pooler: Pooler,
    sample: Array,
    targets: Array,
) -> tuple[Expansion, str]:
    """Return the expansion and the pooling on which a ridge readout expects the least error."""
    errors = np.empty((len(candidates), len(poolings)))
    for row, candidate in zip(errors, candidates, strict=True):
        pools = pooler.pool(candidate.compile(), sample)
        for i, pooling in enumerate(poolings):
            scores = Ridge().fit(pools.standardised(pooling), targets).scores_
            assert scores is not None
            row[i] = scores.min()
    best, pooled = divmod(int(errors.argmin()), len(poolings))
    return candidates[best], poolings[pooled]


def held_out_scores(readout: Readout, features: Array, targets: Array, n_trained: int) -> Array:
    """Return scores for training rows that are like those of new rows.

    With more features than rows a readout fits every label, and its own scores would call for
    complete confidence.
    """
    if n_trained > 10 * features.shape[1] or len(features) == 1 or readout.gives_log_odds:
        return readout.predict(features)
    model = clone(readout)
    if readout.has_path:
        model.set_params(alpha=readout.alpha_)
    scores = np.empty_like(targets)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LinAlgWarning)
        for train, test in fold_splits(len(features), _FOLDS):
            try:
                scores[test] = model.fit(features[train], targets[train]).predict(features[test])
            except ValueError:  # An outside estimator may need more rows or classes than these.
                scores[test] = readout.predict(features[test])
    return scores
