"""Inputs as signals of about unit size, each of which is zero at the input's usual value."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....._core import gate as core
from ....._core import preparation
from ....._utils.estimator import Saveable
from ....._utils.typing import Array
from ....._utils.validation import as_block
from ...panel import Panel

_MOST_ENRICHED = 12  # With more inputs, each has no signals from its earlier rows.
_LAGS, _MEMORIES = (1, 2), (6, 36)  # in rows


def series_means(values: Array, panel: Panel, known: Array) -> Array:
    """Return the mean of each series' `known` rows, by (series, column), or NaN if it has none."""
    used, starts = known[:, None] & ~np.isnan(values), panel.offsets[:-1]
    counts = np.add.reduceat(used, starts, dtype=np.intp)
    summands = np.where(used, values, 0) / np.maximum(counts, 1).repeat(panel.lengths, axis=0)
    return np.where(counts > 0, np.add.reduceat(summands, starts), np.nan)


@dataclass(frozen=True)
class Signals(Saveable):
    """Each array has a value per input, but for `logged`, which lists the positive, graded ones."""

    limits: Array  # as two rows; a value beyond them in training is taken for missing
    usual: Array
    scale: Array  # infinite if the input never varied
    is_event: Array  # whether it is mostly at its usual value, and is so when it is missing
    logged: Array
    log_scale: Array
    log_reach: Array  # twice or half the furthest that each has been from its mean
    per_series: bool  # whether logarithms count from each series' own mean
    reach: float  # of any signal

    _shapes = {"limits": (2, "exog"), "logged": ("logs",), "log_scale": ("logs",)}
    _shapes |= {"log_reach": ("logs",)}
    _shapes |= dict.fromkeys(["usual", "scale", "is_event"], ("exog",))

    @classmethod
    def of(cls, panel: Panel) -> Signals:
        limits = preparation.plausible_ranges(as_block(panel.exog))
        exog = np.where((panel.exog < limits[0]) | (panel.exog > limits[1]), np.nan, panel.exog)
        usual, scale, is_event, graded = map(np.array, zip(*map(_describe, exog.T), strict=True))
        logged = np.flatnonzero(graded & ~(exog <= 0).any(axis=0))
        logs = np.log(exog[:, logged])
        means = series_means(logs, panel, np.ones(len(logs), bool)).repeat(panel.lengths, axis=0)
        logs = np.abs(np.nan_to_num(logs - means))
        sizes = np.sqrt(np.square(logs).mean(axis=0)) + 1e-3, logs.max(axis=0) + np.log(2)
        # Beyond the root of the rows, an effect's error would be more than the noise.
        reach = float(np.sqrt(len(exog)))
        return cls(limits, usual, scale, is_event, logged, *sizes, len(panel) > 1, reach)

    @property
    def owners(self) -> Array:
        """The input of each signal. Those of a row itself come before those of earlier rows."""
        inputs = np.arange(len(self.usual))
        copies = len(_LAGS) + len(_MEMORIES) if len(inputs) <= _MOST_ENRICHED else 0
        return np.concatenate([inputs, self.logged, np.tile(inputs, copies)])

    def _check_state(self) -> None:
        if not np.isin(self.logged, np.arange(len(self.usual))).all():
            raise ValueError("a logarithm belongs to no input")

    def is_outlying(self, exog: Array) -> Array:
        return (exog < self.limits[0]) | (exog > self.limits[1])

    def at(self, panel: Panel, known: Array) -> Array:
        """Return (row, signal). Only the `known` rows tell what is usual for their series."""
        exog = np.where(self.is_outlying(panel.exog) & known[:, None], np.nan, panel.exog)
        means = np.where(self.is_event, np.nan, series_means(exog, panel, known))
        means = np.where(np.isnan(means), self.usual, means).repeat(panel.lengths, axis=0)
        exog = np.where(np.isnan(exog), means, exog)
        centres = (means if self.per_series else self.usual)[..., self.logged]
        with np.errstate(all="ignore"):
            logs = np.log(np.maximum(exog[:, self.logged] / centres, 0))
            logs = logs.clip(-self.log_reach, self.log_reach) / self.log_scale
            parts = [np.nan_to_num(own) for own in ((exog - self.usual) / self.scale, logs)]
        parts = [part.clip(-self.reach, self.reach) for part in parts]
        if exog.shape[1] <= _MOST_ENRICHED:
            rows, starts = np.arange(len(exog)), panel.offsets[:-1].repeat(panel.lengths)
            parts += [parts[0][np.maximum(rows - lag, starts)] for lag in _LAGS]
            for memory in _MEMORIES:
                parts.append(parts[0].copy(order="C"))
                core.leaky_means(parts[-1], panel.offsets, 1 / memory)
        return np.hstack(parts)


def _describe(column: Array) -> tuple[float, float, bool, bool]:
    """Return an input's usual value and its scale, and whether it is an event and is graded."""
    known = column[~np.isnan(column)]
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) == 1 and len(known) < len(column):  # A flag that is blank when it is off
        return 0.0, abs(distinct[0]) or np.inf, True, False
    if len(distinct) < 2:
        return float(distinct.sum()), np.inf, True, False
    is_event = len(distinct) == 2 or 2 * counts.max() > len(known)
    usual = distinct[counts.argmax()] if is_event else (known / len(known)).sum()
    distances = np.abs(known[known != usual] / 2 - usual / 2)
    scale = 2 * distances.max() * np.sqrt(np.square(distances / distances.max()).mean())
    return float(usual), float(scale), bool(is_event), len(distinct) > 2
