"""Windows: what the model sees of the rows before each forecast origin.

cpp/echolift/models/forecasting/windows.hpp makes them. Each has units of its own, so its inputs
mean the same at any origin of any series.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...._core import windows as core
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ..cleaning import window_rows

# Inputs are of about unit size. The readouts have hardly seen any beyond this.
LARGEST_INPUT = 12.0


class Origins(NamedTuple):
    """Places in a 1-D array that holds every column of every series, end to end."""

    begins: Array  # of the origin's own column of its own series
    ends: Array  # the first row to forecast

    def pick(self, chosen: Array | slice) -> Origins:
        return Origins(self.begins[chosen], self.ends[chosen])


class Frames(NamedTuple):
    """The units of some windows: `g(y / unit) = level + season + scale * r`.

    g is `log(. + offset)` unless the offset is NaN. All but `seasons` have one column.
    """

    unit: Array
    offset: Array
    level: Array  # NaN if the window has no values
    scale: Array
    gap: Array  # the missing rows just before the origin
    intermittent: Array
    least: Array
    misfit: Array  # the logarithm of the one-step error, comparable with and without logarithms
    theta_slope: Array  # of the Theta method, as r per step
    theta_share: Array  # that method's share in the forecast
    disturbance: (
        Array  # the largest outlier or level shift, as a share of the range without outliers
    )
    zero_share: Array
    seasons: Array  # (window, step)

    @property
    def has_logs(self) -> Array:
        return ~np.isnan(self.offset)

    @property
    def log_worth(self) -> Array:
        """The logarithm of what a small change of r is worth in the units of the series."""
        return (
            np.log(self.unit) + np.log(self.scale + 1e-300) + np.where(self.has_logs, self.level, 0)
        )

    def pick(self, chosen: Array | slice) -> Frames:
        return Frames(*(part[chosen] for part in self))

    def apply(self, values: Array) -> Array:
        """Return r for (window, step) values. It is 0 where a window never varied."""
        with np.errstate(over="ignore", invalid="ignore"):
            out = values / self.unit
            np.log(np.maximum(out + self.offset, 1e-9), out=out, where=self.has_logs)
            return (out - self.level - self.seasons) / np.where(self.scale > 0, self.scale, np.inf)

    def invert(self, scaled: Array) -> Array:
        """Return the values for r, which may have more axes in front."""
        out = self.level + self.seasons + self.scale * scaled
        # No forecast is this many times the window's largest value, and none overflows.
        np.exp(np.minimum(out, 30), out=out, where=self.has_logs)
        out -= np.where(self.has_logs, self.offset, 0)
        with np.errstate(over="ignore"):
            out *= self.unit
        return np.clip(out, -np.finfo(float).max, np.finfo(float).max, out=out)


class Described(NamedTuple):
    inputs: Array  # (window, core.n_inputs)
    lags: Array  # the latest seasonally adjusted values as r, newest first
    frames: Frames


def describe(
    values: Array,
    origins: Origins,
    periods: Sequence[int],
    steps: Array,
    *,
    logs: Array,
    n_lags: int = 0,
) -> Described:
    """Describe the window before each origin, with its seasons at these steps, counted from 1.

    `logs` tells which windows may take logarithms.
    """
    begins, ends, wanted = (as_block(rows, np.intp) for rows in (*origins, steps))
    widths = core.n_inputs, core.frame_size, len(steps), n_lags
    inputs, frames, seasons, lags = (np.empty((len(ends), width)) for width in widths)
    core.describe(
        values,
        begins,
        ends,
        window_rows(periods),
        periods,
        logs,
        wanted,
        inputs,
        frames,
        seasons,
        lags,
        None,
    )
    inputs.clip(-LARGEST_INPUT, LARGEST_INPUT, out=inputs)
    return Described(inputs, lags, Frames(*frames.T[:, :, None], seasons))  # type: ignore[call-arg]


def values_ahead(values: Array, origins: Origins, stops: Array, steps: Array) -> Array:
    """Return the (origin, step) values to forecast, or NaN from each origin's stop on."""
    rows = origins.ends[:, None] + steps - 1
    return np.where(rows < stops[:, None], values[np.minimum(rows, len(values) - 1)], np.nan)
