"""The inputs of the network. It takes past inputs and constants as if they were known ahead."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...._core import preparation as core
from ...._utils.estimator import Saveable
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ..outliers import input_ranges, warn_of_outlying_inputs
from ..panel import Panel
from ..panel.coding import column_means

_MOST_ROWS = 30_000  # that autocorrelations are measured on


@dataclass(frozen=True)
class InputScaling(Saveable):
    """What the inputs were like in training: those known ahead, the past ones, the constants."""

    limits: Array  # as two rows; a value beyond them is taken for missing
    lead_in: Array  # the (row, past input) values before a series' first, as many as the delay
    scaler: ColumnScaler
    ranges: Array
    # Of the inputs that are known ahead, by lag. With None, each step of a direct readout sees the
    # inputs of the later ones too.
    autocorrelations: Array | None = None

    _shapes = {"scaler.mean": ("exog",), "ranges": (2, "exog"), "lead_in": ("delay", "past")}

    @classmethod
    def fit(cls, panel: Panel, horizon: int) -> InputScaling:
        """Past inputs are delayed by the horizon, so that they are known for that many rows."""
        limits = core.plausible_ranges(np.hstack([panel.exog, panel.past]))
        usual = column_means(_screened(panel, limits, warn=True).past)
        lead_in = np.tile(usual, (horizon if len(usual) else 1, 1))
        inputs = cls(limits, lead_in, ColumnScaler(0), np.empty((2, 0)))
        if not (exog := inputs.folded(panel)[0].exog).size:
            return inputs
        exog = np.where(np.isnan(exog), column_means(exog), exog)
        scaler = ColumnScaler(exog.shape[1]).updated(exog, screen=False)
        rows = scaler.apply(exog[-_MOST_ROWS:])[:, : panel.exog.shape[1]]
        size = len(rows) + horizon
        products = np.fft.irfft(np.abs(np.fft.rfft(rows, size, 0)) ** 2, size, 0)[:horizon]
        correlations = products / np.maximum(products[0], 1e-300)
        return cls(limits, lead_in, scaler, input_ranges(exog), correlations)

    def delayed(self, horizon: int) -> tuple[int, int]:
        """Return how many of the last inputs are known for a set number of rows, and that."""
        delay, n_past = self.lead_in.shape
        count = self.ranges.shape[1] - self.limits.shape[1] + n_past
        return count, min(delay, horizon) if self.autocorrelations is None else delay

    def folded(
        self, panel: Panel, waiting: Array | None = None, *, screen: bool = True
    ) -> tuple[Panel, Array]:
        """Add the other inputs to `exog`. Also return the past inputs that are then `waiting`."""
        panel = _screened(panel, self.limits) if screen else panel
        waiting = np.tile(self.lead_in, (len(panel), 1, 1)) if waiting is None else waiting
        past, waiting = core.delay_past(panel, waiting)
        exog = np.hstack([panel.exog, past, panel.static.repeat(panel.lengths, axis=0)])
        return replace(panel, exog=exog), waiting


def _screened(panel: Panel, limits: Array, *, warn: bool = False) -> Panel:
    """Take the inputs beyond the limits for missing."""
    inputs, n_ahead = np.hstack([panel.exog, panel.past]), panel.exog.shape[1]
    if not (outlying := (inputs < limits[0]) | (inputs > limits[1])).any():
        return panel
    if warn:
        warn_of_outlying_inputs(panel, outlying[:, :n_ahead], "exog")
        warn_of_outlying_inputs(panel, outlying[:, n_ahead:], "past")
    inputs[outlying] = np.nan
    return replace(panel, exog=inputs[:, :n_ahead], past=inputs[:, n_ahead:])
