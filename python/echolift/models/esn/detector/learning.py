"""Learns what is normal. Each block of the rows is scored by a model of the others."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...._core import detection as core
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
    UNCHANGED,
    Detection,
)

_N_FOLDS, _WASHOUT = 4, 100
_ALPHAS = 10.0 ** np.arange(-8, 1, 2)  # as shares of a feature's mean sum of squares
_NOVELTY_RIDGE = 0.01  # of a state's mean variance
_MEMORIES = {BRIEF_ERROR: 8, LONG_ERROR: 64, QUIET: 16}  # in rows, as in detection.h
_STUCK_RUNS = 3  # A sensor is not stuck until it has held a value this many times its longest.
_NO_LIMIT, _LEAST_ERROR, _CONSTANT_ERROR = 1e9, 1e-5, 2.0
_LEAST_LASTING, _LEAST_SPREAD = 0.005, 0.01
_MOSTLY = 0.9
_FAULT_SHARE = 0.1  # of the rows, at most

Learnt = tuple[EchoStateNetwork, Detection]


def learn(network: EchoStateNetwork, values: Array, period: int, rate: float) -> Learnt:
    """Fit on readings with NaN for gaps, and once more without the faults that this shows."""
    values = without_glitches(values, period)
    learnt, faults = _learn(copy.copy(network), values, period, rate)
    if not faults.any():
        return learnt
    return _learn(network, np.where(faults[:, None], np.nan, values), period, rate)[0]


def _learn(
    network: EchoStateNetwork, values: Array, period: int, rate: float
) -> tuple[Learnt, Array]:
    """Also tell which rows seem to be part of a fault."""
    (n, d), known = values.shape, ~np.isnan(values)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    centre, varies = np.nan_to_num(low / 2 + high / 2), high > low
    scale = np.where(varies, high / 2 - low / 2, np.maximum(1e-5 * np.abs(centre), 1e-12))
    edges = np.unique(np.linspace(0, n // period, _N_FOLDS + 1).astype(int) * period)
    folds = list(map(slice, *zip(*pairwise([*edges[:-1], n]), strict=True)))
    scaled = (values - centre) / scale
    seasons = [core.median_season(scaled, period, rows.start, rows.stop) for rows in folds]
    season = core.median_season(scaled, period, 0, 0)
    spread = pd.DataFrame(scaled - season.T[np.arange(n) % period]).std().to_numpy()
    noise = np.c_[np.fmax(spread, _LEAST_SPREAD), np.full(d, _NO_LIMIT)]
    unlimited = np.tile([0, _NO_LIMIT], (d, 4, 1))
    graded = (values == pd.DataFrame(values).median().to_numpy()).sum(
        axis=0
    ) <= _MOSTLY * known.sum(axis=0)
    units, levels = np.c_[centre, scale, graded | ~graded.any()], np.tile([0.0, -1, 1], (d, 1))
    detection = Detection(None, units, noise, levels, unlimited, unlimited[0, :2], season)

    def held_out(detection: Detection, networks: list[EchoStateNetwork]) -> Array:
        trajectory, parts = detection.start(networks[0]), zip(folds, seasons, networks, strict=True)
        return np.vstack(
            [
                replace(detection, season=own).record(model, values[rows], UNCHANGED, trajectory)
                for rows, own, model in parts
            ]
        )

    # What the network sees does not depend on it, but for gaps, which the last value fills here.
    states = held_out(detection, [_repeater(network, d)] * len(folds))
    seen, levels = detection.by_column(states, SEEN), detection.by_column(states, LEVEL)
    used = known & (np.arange(n) >= min(_WASHOUT, n // 5))[:, None]
    later: Any = used.any(axis=1)
    (*networks, network), squared_errors = _networks(network, seen, later, folds)
    # After any gap, a prediction and its reading differ by no more than two unrelated readings do.
    noise[:, 1] = np.maximum(2 * seen[later].var(axis=0) / (squared_errors + 1e-18) - 1, 1)
    levels = levels[later]
    detection = replace(detection, levels=np.c_[levels[0], levels.min(axis=0), levels.max(axis=0)])

    # The means count an error only up to its limit, so that must be found before them.
    misses = detection.by_column(held_out(detection, networks), ERROR)
    ranges, each = unlimited.copy(), rate / max(varies.sum(), 1)
    limits = np.array([core.tail_quantile(misses[used[:, j], j], each) for j in range(d)])
    limits = np.where(varies, np.maximum(limits, _LEAST_ERROR), _CONSTANT_ERROR)
    worst = (misses / limits)[later].max(axis=1)
    ranges[:, 0, 1] = limits * max(core.tail_quantile(worst, rate), 0.1)
    ranges[:, 1:3, 0] = (misses.sum(axis=0, where=used) / np.maximum(used.sum(axis=0), 1))[:, None]
    ranges[:, 3, 0] = -np.log(ranges[:, 1, 0] + 1e-12)
    states = held_out(replace(detection, ranges=ranges), networks)
    longest_runs = detection.by_column(states, UNCHANGED).max(axis=0)
    for kind, memory in _MEMORIES.items():
        if kind == QUIET:
            least = np.maximum(_STUCK_RUNS * longest_runs / memory, 1)
        else:
            least = np.maximum(2 * ranges[:, 0, 1] / memory, _LEAST_LASTING)
        for j, own in enumerate(detection.by_column(states, kind).T):
            ranges[j, kind - ERROR] = core.evidence_range(own[used[:, j]], each, memory, least[j])
    now = states[:, NOW_NOVEL]
    novelty = (now, 16), (pd.Series(now).ewm(alpha=1 / 64).mean().to_numpy(), 64)
    detection = replace(
        detection,
        levels=np.c_[levels[-1], detection.levels[:, 1:]],
        ranges=ranges,
        novelty=np.array([core.evidence_range(x[later], rate, rows, 0.5) for x, rows in novelty]),
        first_phase=n % period,
        rate=rate,
        known_alarms=rate * len(worst),
    )
    quiet = detection.by_column(states, QUIET)[:, graded]
    faults = core.find_faults(np.ascontiguousarray(np.c_[now, quiet]), 1.0 * later, _FAULT_SHARE)
    return (network, detection), faults > 0


def without_glitches(values: Array, period: int) -> Array:
    """Make NaN of values such as -9999. One that comes back with the season is no glitch."""
    values = np.ascontiguousarray(np.where(np.abs(values) < 1e150, values, np.nan))
    residuals = values - core.median_season(values, period, 0, 0).T[np.arange(len(values)) % period]
    # A code for a fault may fill many rows, so each distinct reading first counts once.
    repeated = np.column_stack([pd.Index(column).duplicated() for column in values.T])
    low, high = plausible_ranges(np.where(repeated, np.nan, residuals))
    codes = (residuals < low) | (residuals > high)
    codes &= codes.mean(axis=0) <= _FAULT_SHARE
    low, high = plausible_ranges(np.where(codes, np.nan, residuals))
    return np.where(codes | (residuals < low) | (residuals > high), np.nan, values)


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
) -> tuple[list[EchoStateNetwork], Array]:
    """Return the network without each fold and then with all, and each column's held-out MSE."""
    seen = np.ascontiguousarray(seen)
    NetworkTrainer(network).start(seen, np.zeros(len(seen)))
    network.input_range_ = network.target_range_ = None
    network.drift_sums_ = network.predicted_columns_ = None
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
        covariance = path.normal_equations()[0][:n, :n] / path.n_rows
        ridge = _NOVELTY_RIDGE * np.trace(covariance) / n + 1e-6
        coef[d:, :n] = np.linalg.inv(np.linalg.cholesky(covariance + ridge * np.eye(n)))
        intercepts = [each[k][1][j] for j, k in enumerate(best)]
        intercepts = np.r_[intercepts, -coef[d:] @ path.centred.feature_means]
        networks.append(_with_weights(network, coef, intercepts))
    return networks, np.min(errors, axis=0) / weights.sum()
