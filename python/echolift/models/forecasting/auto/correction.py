"""A ridge readout that learns the gate's errors on the user's own rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...._core import panels as core
from ...._engine.blocks import Blocks
from ...._utils.estimator import Saveable
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ....readouts.ridge import RidgePath
from ..holdout import N_FOLDS
from ..panel import Panel
from .gate import NO_WEIGHTS, Outlook
from .trial import Trial

_ALPHAS = 10.0 ** np.arange(0, 5.1, 0.625)
_MEDIAN_DELTA, _MEAN_DELTA = 0.5, 12.0  # Huber's thresholds, in spreads
_PASSES = 4
_CLIP = 1.5  # of the errors by which alpha is chosen


@dataclass(frozen=True)
class Extras(Saveable):
    """Features of an origin that come from the past inputs and the constants."""

    scaler: ColumnScaler

    @classmethod
    def of(cls, panel: Panel, trial: Trial) -> Extras:
        values = core.extra_features(panel, trial.series, trial.rows)
        if not values.size:
            return cls(ColumnScaler(0))
        counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
        filled = np.where(np.isnan(values), np.nansum(values / counts, axis=0), values)
        return cls(ColumnScaler(values.shape[1]).updated(filled, screen=False))

    def at(self, panel: Panel, series: Array, rows: Array) -> Array:
        if not self.scaler.count:
            return np.empty((len(rows), 0))
        with np.errstate(over="ignore"):
            centred = core.extra_features(panel, series, rows) - self.scaler.mean
            scaled = centred / self.scaler.scale
        return np.nan_to_num(scaled).clip(-1e3, 1e3)


def learn_correction(
    trial: Trial, outlook: Outlook, truth: Array, *, tested: bool
) -> tuple[Array, Array]:
    """Return the weights for ordinary and for intermittent series, and the held-out corrections.

    The weights end with a limit: no correction is larger than the largest on the rows it learnt.
    If the correction must be `tested`, it gets the share that the held-out rows bear out.
    """
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        errors = (truth - outlook.clipped(outlook.centre)) / outlook.spread
    weights, moves = np.zeros((2, outlook.features.shape[-1] + 1)), np.zeros_like(errors)
    for kind, delta in enumerate([_MEAN_DELTA if outlook.by_mean else _MEDIAN_DELTA, _MEAN_DELTA]):
        origins, steps, columns = np.nonzero(np.isfinite(errors) & (outlook.intermittent == kind))
        order = np.argsort(stages := core.trial_stages(trial)[origins, steps], kind="stable")
        chosen, folds = (origins[order], steps[order], columns[order]), trial.folds[origins[order]]
        ends = np.bincount(stages, minlength=N_FOLDS + 1).cumsum()
        if ends[0] < 2:
            continue
        features, targets = outlook.features[chosen], errors[chosen].clip(-1e6, 1e6)
        # What no fold has learnt cannot be tested, such as a season that has only just come round.
        features *= features[: ends[-2]].any(axis=0)
        solutions = _solutions(features, targets, ends, folds, delta)
        own = _held_out(features, solutions[:-1, :, None], folds)[:, 0]
        share = core.correction_share(trial, chosen[0], targets, own, delta) if tested else 1.0
        largest = np.abs(features @ solutions[-1].astype(features.dtype)).max()
        weights[kind] = share * np.r_[solutions[-1], largest]
        moves[chosen] = share * own * outlook.spread[chosen]
    return (weights if weights.any() else NO_WEIGHTS), moves


def _solutions(features: Array, targets: Array, ends: Array, folds: Array, delta: float) -> Array:
    """Return the weights that forecast each fold, and then those of all the rows.

    Fold `k` learns the rows up to `ends[k - 1]`. Alpha is chosen by least squares on clipped
    errors, which costs little for many alphas.
    """
    clipped = targets.clip(-max(delta, _CLIP), max(delta, _CLIP))
    path, paths = RidgePath.empty(features.shape[1], 1, intercept=False), []
    for start, end in zip([0, *ends], ends, strict=False):
        paths.append(path := path.extended(Blocks.of(features[start:end], clipped[start:end])))
    trials = np.nan_to_num([path.solve_each(_ALPHAS)[0][..., 0] for path in paths[:-1]])
    losses = np.square(_held_out(features, trials, folds) - clipped[:, None]).sum(axis=0)
    # Fewer rows lie within a lower threshold, and only those add to the loss's curvature.
    alpha = _ALPHAS[losses.argmin()] * min(delta / _CLIP, 1)
    solutions = [
        path.solve_huber(
            Blocks.of(features[:end], targets[:end]), alpha, delta, n_passes=_PASSES
        ).weights[:, 0]
        for path, end in zip(paths, ends, strict=True)
    ]
    return np.array(solutions)


def _held_out(features: Array, weights: Array, folds: Array) -> Array:
    """Return each row's outputs by the (fold, feature, output) weights of its fold, or zeros."""
    outputs = np.zeros((len(features), weights.shape[2]))
    for fold, own in enumerate(weights.astype(features.dtype), 1):
        outputs[folds == fold] = features[folds == fold] @ own
    return outputs
