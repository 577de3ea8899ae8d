"""Learns what is normal. Each block of the rows is scored by a model of the others."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from ...._core.preparation import plausible_ranges
from ...._engine.blocks import Blocks
from ...._engine.passes import Pass
from ...._engine.sequences import Sequences
from ...._utils.typing import Array
from ....expansions.reservoir import Reservoir
from ....readouts.ridge import RidgePath
from ..network import EchoStateNetwork
from ..trainer import NetworkTrainer
from .detection import (
    BRIEF_ERROR,
    ERROR,
    LEVEL,
    LONG_ERROR,
    NOW_NOVEL,
    QUIET,
    SEEN,
    Detection,
)

_N_FOLDS, _WASHOUT = 4, 100
_ALPHAS = 10.0 ** np.arange(-8, 1, 2)  # as shares of a feature's mean sum of squares
_NOVELTY_RIDGE = 0.01  # of a state's mean variance
_MEMORIES = {BRIEF_ERROR: 8, LONG_ERROR: 64, QUIET: 16}  # in rows, as in detection.h
_MARGIN, _MARGIN_PER_DOUBT = 1.25, 2.0
_NO_LIMIT, _LEAST_ERROR, _CONSTANT_ERROR = 1e9, 1e-5, 2.0
_LEAST_LASTING = 0.005
_MOSTLY = 0.9
# A fault in training lies this many robust deviations out, for this many rows, and is this rare.
_FAULT_DEVIATIONS, _FAULT_ROWS, _FAULT_SHARE = 8, 31, 0.1


class Learnt(NamedTuple):
    network: EchoStateNetwork
    detection: Detection
    faults: Array  # whether each row seems to be part of one


def learn(network: EchoStateNetwork, values: Array, period: int, rate: float) -> Learnt:
    """Fit on readings with NaN for gaps, and once more without the faults that this shows."""
    first = _learn(copy.copy(network), values := without_glitches(values, period), period, rate)
    if not first.faults.any():
        return first
    return _learn(network, np.where(first.faults[:, None], np.nan, values), period, rate)


def _learn(network: EchoStateNetwork, values: Array, period: int, rate: float) -> Learnt:
    (n, d), known = values.shape, ~np.isnan(values)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    centre, varies = np.nan_to_num(low / 2 + high / 2), high > low
    scale = np.where(varies, high / 2 - low / 2, np.maximum(1e-5 * np.abs(centre), 1e-12))
    edges = np.unique(np.linspace(0, n // period, _N_FOLDS + 1).astype(int) * period)
    folds = list(map(slice, *zip(*pairwise([*edges[:-1], n]), strict=True)))
    *seasons, season = _seasons((values - centre) / scale, period, folds)
    unlimited = np.tile([0, _NO_LIMIT], (d, 4, 1))
    graded = (values == _median(values, 0)).sum(axis=0) <= _MOSTLY * known.sum(axis=0)
    units, levels = np.c_[centre, scale, graded | ~graded.any()], np.tile([0.0, -1, 1], (d, 1))
    detection = Detection(None, units, levels, unlimited, unlimited[0, :2], season)

    def held_out(detection: Detection, networks: list[EchoStateNetwork]) -> Array:
        trajectory, parts = detection.start(networks[0]), zip(folds, seasons, networks, strict=True)
        return np.vstack(
            [
                replace(detection, season=own).record(model, values[rows], LEVEL, trajectory)
                for rows, own, model in parts
            ]
        )

    # What the network sees does not depend on it, but for gaps, which the last value fills here.
    states = held_out(detection, [_repeater(network, d)] * len(folds))
    seen, levels = detection.by_column(states, SEEN), detection.by_column(states, LEVEL)
    used = known & (np.arange(n) >= min(_WASHOUT, n // 5))[:, None]
    later: Any = used.any(axis=1)
    *networks, network = _networks(network, seen, later, folds)
    levels = levels[later]
    detection = replace(detection, levels=np.c_[levels[0], levels.min(axis=0), levels.max(axis=0)])

    # The means count an error only up to its limit, so that must be found before them.
    misses = detection.by_column(held_out(detection, networks), ERROR)
    ranges, each = unlimited.copy(), rate / max(varies.sum(), 1)
    limits = np.array([_tail(misses[used[:, j], j], each) for j in range(d)])
    limits = np.where(varies, np.maximum(limits, _LEAST_ERROR), _CONSTANT_ERROR)
    worst = (misses / limits)[later].max(axis=1)
    ranges[:, 0, 1] = limits * max(_tail(worst, rate), 0.1)
    ranges[:, 1:3, 0] = (misses.sum(axis=0, where=used) / np.maximum(used.sum(axis=0), 1))[:, None]
    ranges[:, 3, 0] = -np.log(ranges[:, 1, 0] + 1e-12)
    states = held_out(replace(detection, ranges=ranges), networks)
    for kind, memory in _MEMORIES.items():
        for j, column in enumerate(detection.by_column(states, kind).T):
            least = 1.0 if kind == QUIET else max(2 * ranges[j, 0, 1] / memory, _LEAST_LASTING)
            ranges[j, kind - ERROR] = _range(column[used[:, j]], each, memory, least)
    now = states[:, NOW_NOVEL]
    novelty = (now, 16), (pd.Series(now).ewm(alpha=1 / 64).mean().to_numpy(), 64)
    detection = replace(
        detection,
        levels=np.c_[levels[-1], detection.levels[:, 1:]],
        ranges=ranges,
        novelty=np.array([_range(x[later], rate, memory, 0.5) for x, memory in novelty]),
        first_phase=n % period,
        rate=rate,
        known_alarms=rate * len(worst),
    )
    quiet = detection.by_column(states, QUIET)[:, graded]
    return Learnt(network, detection, _faults(np.column_stack([now, quiet]), later))


def _faults(logs: Array, used: Array) -> Array:
    """Tell which rows lie in a stretch where the logarithm of some evidence is far too high."""
    lasting = (
        pd.DataFrame(logs).rolling(_FAULT_ROWS, center=True, min_periods=1).median().to_numpy()
    )
    excess = lasting - np.median(lasting[used], axis=0)
    deviation = 1.5 * np.median(np.abs(excess[used]), axis=0)
    far = used[:, None] & (excess > np.maximum(_FAULT_DEVIATIONS * deviation, np.log(30)))
    faults = ndimage.maximum_filter1d(far.any(axis=1), 3 * _FAULT_ROWS)
    return faults & (far.any(axis=1).mean() < _FAULT_SHARE)


def without_glitches(values: Array, period: int) -> Array:
    """Make NaN of values such as -9999. One that comes back with the season is no glitch."""
    values = np.where(np.abs(values) < 1e150, values, np.nan)
    left = np.ascontiguousarray(values - np.resize(_seasons(values, period, [])[0].T, values.shape))
    low, high = plausible_ranges(left)
    return np.where((left < low) | (left > high), np.nan, values)


def _median(values: Array, axis: int) -> Array:
    """Leave out NaN, and give 0 where there is nothing else."""
    ordered = np.sort(values, axis)
    counts = (~np.isnan(values)).sum(axis, keepdims=True)
    middles = (
        np.take_along_axis(ordered, i.clip(0), axis) for i in ((counts - 1) // 2, counts // 2)
    )
    return np.nan_to_num(sum(middles) / 2).squeeze(axis)


def _seasons(values: Array, period: int, folds: list[slice]) -> list[Array]:
    """Return the (column, phase) season without each fold, and then that of all the rows."""
    if period == 1:
        return [np.zeros((values.shape[1], 1))] * (len(folds) + 1)
    padded = np.pad(values, [(0, -len(values) % period), (0, 0)], constant_values=np.nan)
    cycles = padded.reshape(-1, period, values.shape[1])
    cycles = cycles - _median(cycles, 1)[:, None]
    cycles[-1] = np.nan if len(values) % period else cycles[-1]  # A part has another median.
    seasons = []
    for rows in [*folds, slice(0, 0)]:
        others = np.delete(cycles, slice(rows.start // period, -(-rows.stop // period)), axis=0)
        usual = _median(others, 0)
        smooth = ndimage.uniform_filter1d(usual, period // 24 | 1, axis=0, mode="wrap")
        # A detail that stands out from its standard error is kept whole.
        noise = 2 * _median(np.abs(others - smooth).reshape(-1, len(usual.T)), 0)
        sharp = np.abs(usual - smooth) > 2.5 * noise / np.sqrt(len(others))
        seasons.append(np.where(sharp, usual, smooth).T)
    return seasons


def _with_weights(network: EchoStateNetwork, coef: Array, intercept: Array) -> EchoStateNetwork:
    network = copy.copy(network)
    network.readout_ = readout = copy.copy(network.readout_)
    readout.set_weights(coef, intercept, intercept.shape)
    readout.n_features_in_, readout.statistics_ = coef.shape[1], None
    network.position_ = replace(network.position_, target=np.zeros(len(coef)))
    return network


def _repeater(network: EchoStateNetwork, d: int) -> EchoStateNetwork:
    """Return a network of one unit that predicts its input."""
    small = type(network)(Reservoir(1, weights=[[0.0]]), standardize=False)
    NetworkTrainer(small).start(np.zeros((1, d)), np.zeros(1), whole=False)
    return _with_weights(small, np.eye(d + 1, k=1), np.zeros(d + 1))


def _networks(
    network: EchoStateNetwork, seen: Array, used: Array, folds: list[slice]
) -> list[EchoStateNetwork]:
    """Return the network without each fold, and then that of all the rows."""
    seen = np.ascontiguousarray(seen)
    NetworkTrainer(network).start(seen, np.zeros(len(seen)))
    network.input_range_ = network.target_range_ = network.predicted_columns_ = None
    run = Pass(network._dynamics())
    features = run.all_features(Sequences([seen]), network._layout())
    network.position_ = replace(network.position_, state=run.state.copy())
    (_, width), d, targets = features.shape, seen.shape[1], np.roll(seen, -1, axis=0)
    weights = 1.0 * np.r_[used[1:], False]
    empty = RidgePath.empty(width, d)
    parts = [empty.extended(Blocks.of(features[r], targets[r], weights[r])) for r in folds]
    paths = [reduce(RidgePath.merged, [p for p in parts if p is not own]) for own in (*parts, None)]
    paths = [path if path.n_rows > 1 else paths[-1] for path in paths]
    alphas = _ALPHAS * (paths[-1].size / width or 1)
    solutions = [[path.solve(alpha) for alpha in alphas] for path in paths]
    errors = sum(
        np.array([weights[r] @ np.square(features[r] @ w + c - targets[r]) for w, c in each])
        for r, each in zip(folds, solutions, strict=False)
    )
    best, n, networks = np.argmin(errors, axis=0), width - d, []
    for path, each in zip(paths, solutions, strict=True):
        coef = np.zeros((d + n, width))
        coef[:d] = [each[k][0][:, j] for j, k in enumerate(best)]
        covariance = path.centred.problem.normal().XX[:n, :n] / path.n_rows
        ridge = _NOVELTY_RIDGE * np.trace(covariance) / n + 1e-6
        coef[d:, :n] = np.linalg.inv(np.linalg.cholesky(covariance + ridge * np.eye(n)))
        intercepts = [each[k][1][j] for j, k in enumerate(best)]
        intercepts = np.r_[intercepts, -coef[d:] @ path.centred.feature_means]
        networks.append(_with_weights(network, coef, intercepts))
    return networks


def _tail(values: Array, share: float, memory: int = 1) -> float:
    """Return what this share of the values passes. The tail is taken to be exponential."""
    n = len(values)
    count = int(min(max(2 * share * n, 12, 4 * memory), max(n / 5, 2 * share * n), n - 1))
    if count < 1:
        return float(values.max(initial=0))
    base, *top = np.partition(values, n - count - 1)[-count - 1 :]
    return float(base + (np.mean(top) - base) * np.log((count + 0.5) / (share * n)))


def _range(values: Array, share: float, memory: int, least: float) -> tuple[float, float]:
    """Return the usual value of a mean, and a limit with a margin for how few are independent."""
    usual = float(np.median(values)) if len(values) else 0.0
    margin = _MARGIN + _MARGIN_PER_DOUBT * np.sqrt(memory / max(len(values), 1))
    return usual, usual + max(margin * (_tail(values, min(share, 1e-3), memory) - usual), least)
