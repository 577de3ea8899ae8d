"""Chooses how broad a layer's units are, by the leave-one-out error of a ridge readout."""

import functools
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..._engine.blocks import expanded_blocks
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array
from ..._utils.validation import as_block
from ...base import Readout
from ...expansions.layer import LayerFeatures, expand
from ...prototypes.kmeans.seeding import distinct_points, sample_indices, take_rows
from ...readouts.ridge import Ridge, RidgePath, alpha_grid
from ...readouts.ridge.leave_one_out import leave_one_out

# Together these bound the cost of a trial, whatever the size of the data and of the layer.
TRIAL_ROWS = 4000
_TRIAL_UNITS = 600
# Where the trials cannot see all the rows anyway, smaller ones find the breadth as well.
SAMPLED_ROWS = 2000
_SAMPLED_UNITS = 250
_TRIAL_TARGETS = 32
_MOST_DOUBLINGS = 4
# Alphas, relative to the features' sum of squares, and the sums that can be worked with.
_ALPHAS = alpha_grid(-14, 1)
_SIZES = 1e-100, 1e100
# A smaller gain than this is not worth another trial.
_LEAST_GAIN = 0.01


class TrialRows(NamedTuple):
    """Standardised rows that are few enough to hold with their features."""

    rows: Array
    targets: Array  # (rows, n_targets)
    weights: Array | None
    whole: bool = True  # whether these are all the rows that count


def draw_sample(
    X: Any,
    y: Any,
    weights: Array | None,
    scaler: ColumnScaler,
    limit: int,
    rng: np.random.Generator,
) -> TrialRows:
    """Return at most `limit` random rows of positive weight."""
    picks = sample_indices(X.shape[0], weights, limit, rng)
    return TrialRows(
        scaler.apply(take_rows(X, picks)),
        take_rows(y, picks).reshape(len(picks), -1),
        None if weights is None else weights[picks],
        len(picks) == (X.shape[0] if weights is None else np.count_nonzero(weights)),
    )


class TrialResult(NamedTuple):
    error: float  # as a share of the targets' variance
    alpha: float | list[float] | None = None  # a list holds the best of each of several targets


class Breadth(NamedTuple):
    """What the trials found."""

    factor: float = 1.0
    alpha: float | list[float] | None = None  # the best, if the trials used every row and unit
    hard_share: float = 0.0  # of the rows: those that the trials' units got wrong


def left_out_trial(hidden: Array, sample: TrialRows, alphas: Array | None) -> TrialResult:
    """Return ridge's least leave-one-out error over `alphas`, or over a wide grid for None.

    Generalised cross-validation would be cheaper, but it takes all rows to have equal leverage, and
    so flatters units that each serve a row or two.
    """
    blocks = expanded_blocks(hidden, sample.targets, sample.weights, hidden.shape[1], as_block)
    path = RidgePath.empty(blocks.n_features, blocks.n_targets).extended(blocks)
    try:
        size = path.size
    except ValueError:  # The squares overflow.
        size = np.inf
    if not _SIZES[0] < size < _SIZES[1]:
        return TrialResult(np.inf)
    alphas = size * _ALPHAS if alphas is None else np.maximum(np.ravel(alphas), size * _ALPHAS[0])
    best, _, errors = leave_one_out(path, blocks, alphas)
    assert errors is not None
    distinct = np.unique(best).tolist()
    return TrialResult(float(errors.min()), distinct if len(distinct) > 1 else distinct[0])


def _delta_rule_trial(hidden: Array, sample: TrialRows, readout: Readout) -> TrialResult:
    """The delta rule is limited by its speed more than by the features, so it is tried itself."""
    try:
        guesses = clone(readout).set_params(verbose=False).learn(hidden, sample.targets)
    except ValueError:
        return TrialResult(np.inf)
    misses = (guesses - sample.targets)[len(hidden) // 2 :]
    return TrialResult(float(np.square(misses).mean() / sample.targets.var(axis=0).mean()))


def best_breadth(
    features: LayerFeatures,
    sample: TrialRows,
    readout: Readout,
    rng: np.random.Generator,
    *,
    labels: bool,
) -> Breadth:
    """Find the factor, a power of the square root of 2, at which the error stops falling."""
    given = sample
    low, spans = sample.targets.min(axis=0), np.ptp(sample.targets, axis=0)
    if not spans.any():
        return Breadth()
    sample = sample._replace(targets=(sample.targets - low) / np.where(spans > 0, spans, 1))
    if len(spans) > _TRIAL_TARGETS and not readout.follows_gradient:
        # The error of a few random mixtures of many targets is close to their mean error.
        mixtures = np.random.default_rng(0).normal(size=(len(spans), _TRIAL_TARGETS))
        deviations = sample.targets.std(axis=0)
        mixtures /= np.where(deviations > 0, deviations, 1)[:, None]
        sample = sample._replace(targets=sample.targets @ mixtures)
    width = sample.targets.shape[1]
    units = sample_indices(
        features.n_placed, None, _TRIAL_UNITS if given.whole else _SAMPLED_UNITS, rng
    )
    if not readout.follows_gradient:
        # A row's copy would give its target away, so copies are left out together.
        joined, weights = distinct_points(np.hstack(sample[:2]), sample.weights)
        sample = TrialRows(joined[:, :-width], joined[:, -width:], weights)

    @functools.cache
    def trial(doublings: float) -> TrialResult:
        hidden = expand(features.compile(2.0**doublings, units), sample.rows)
        if readout.follows_gradient:
            return _delta_rule_trial(hidden, sample, readout)
        return left_out_trial(hidden, sample, readout.candidate_alphas())

    best = 0.0
    for step in (-1, 1, -0.5, 0.5):
        while (
            abs(best + step) <= _MOST_DOUBLINGS
            and trial(best + step).error < (1 - _LEAST_GAIN) * trial(best).error
        ):
            best += step
    # A mean over n rows is itself uncertain by about 1 / sqrt(n) of its size. With labels nearly
    # all of it comes from the few rows near a boundary, so only those count.
    rows = len(sample.rows) * (min(trial(best).error, 1) if labels else 1)
    if not trial(best).error * (1 + max(rows, 1) ** -0.5) < trial(0.0).error:
        best = 0.0
    error, alpha = trial(best)
    if given.whole or alpha is None:
        every = given.whole and len(units) == features.n_placed
        return Breadth(2.0**best, alpha if every else None)
    hard = np.sqrt(min(error, 1)) / 2  # A number counts as wrong if it is far enough out.
    if labels:
        hidden = expand(features.compile(2.0**best, units), given.rows)
        scores = Ridge(alpha).fit(hidden, given.targets, given.weights).predict(hidden)
        hard = np.average(scores.argmax(1) != given.targets.argmax(1), weights=given.weights)
    return Breadth(2.0**best, None, float(hard))
