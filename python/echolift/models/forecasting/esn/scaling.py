"""From the user's units to a model's, and back."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from ...._core import forecast as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ..gaps import filled
from .design import Design

# Squares of scaled values must stay finite, in float32 too.
_LARGEST = 1e15


def trailing_means(values: Array, window: int) -> Array:
    """Return the mean of the `window` rows before each row."""
    out = np.empty(values.shape)
    core.trailing_means(as_block(values), window, out)
    return out


def _mean(values: Array, known: Array) -> Array:
    return np.where(known, values, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)


def _compressed(values: Array, knee: Array) -> Array:
    """Take logarithms where there is a knee, and go on as a line below it, to allow zero."""
    if not knee.any():
        return values
    safe = np.where(knee > 0, knee, 1)
    logs = np.log(np.maximum(values, safe)) + np.minimum(values / safe - 1, 0)
    return np.where(knee > 0, logs, values)


def _expanded(logs: Array, knee: Array) -> Array:
    """Invert `_compressed`."""
    bend = np.log(np.where(knee > 0, knee, 1))
    values = np.exp(np.maximum(logs, bend)) + knee * np.minimum(logs - bend, 0)
    return np.where(knee > 0, values, logs)


@dataclass(frozen=True)
class Scaling(Saveable):
    """`z = (g(y / unit) - center - slope t) / scale`, where g is a logarithm if `knee` is not 0.

    Each array has one row per series, and a column for each of the series' own.
    """

    unit: Array  # a power of two, so that nothing overflows and nothing is rounded
    knee: Array
    center: Array
    slope: Array
    scale: Array
    extent: Array  # the range of z in training; zero for a constant column

    _shapes = dict.fromkeys(
        ["unit", "knee", "center", "slope", "scale", "extent"], ("series", "columns")
    )

    @classmethod
    def fit(cls, parts: list[Array], design: Design, n_rows: list[int] | None = None) -> Scaling:
        """Measure each series, on its first `n_rows` as far as those show any variation."""
        rows = n_rows or [len(values) for values in parts]
        each = [_measure(values, design, n) for values, n in zip(parts, rows, strict=True)]
        return cls(*map(np.array, zip(*each, strict=True)))

    def by_track(self, width: int, tracks: Array) -> Scaling:
        """Return the scaling of these tracks, shaped for (track, step, column) arrays."""
        arrays = (getattr(self, field.name) for field in fields(self))
        return Scaling(*(array.reshape(-1, 1, width)[tracks] for array in arrays))

    def of(self, series: Array) -> Scaling:
        return Scaling(*(getattr(self, field.name)[series] for field in fields(self)))

    def apply(self, series: int, values: Array, clock: int) -> Array:
        """Scale rows of one series, of which the first is row number `clock`."""
        with np.errstate(over="ignore", invalid="ignore"):
            out = _compressed(values / self.unit[series], self.knee[series]) - self.center[series]
            if self.slope[series].any():
                out -= self.slope[series] * np.arange(clock, clock + len(out))[:, None]
            out /= self.scale[series]
        require_moderate(out, values, "the series")
        return out

    def invert(self, scaled: Array, times: Array) -> Array:
        """Return forecasts in the user's units. Call it on the result of `by_track`."""
        with np.errstate(over="ignore", invalid="ignore"):
            out = scaled * self.scale
            out += self.center
            if self.slope.any():
                out += self.slope * (times[:, None] + np.arange(out.shape[-2]))[:, :, None]
            if self.knee.any():
                out = _expanded(out, self.knee)
            out *= self.unit
        return out


def require_moderate(scaled: Array, values: Array, name: str) -> None:
    if (wild := np.abs(scaled) > _LARGEST).any():
        row, column = np.argwhere(wild)[0]
        raise ValueError(
            f"{name} is {values[row, column]:g} at row {row}, column {column}, which is too far "
            "from the values that the model was fitted on"
        )


def _measure(values: Array, design: Design, n_rows: int) -> tuple[Array, ...]:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    unit = np.ldexp(1.0, np.frexp(np.nan_to_num(np.fmax(-low, high)))[1] - 1)
    varies = high > low
    knee = np.where(design.log & varies & (low > 0), np.maximum(low / unit / 2, 1e-300), 0)

    values = _compressed(values / unit, knee)
    early = values[:n_rows]
    values[n_rows:, np.fmax.reduce(early) > np.fmin.reduce(early)] = np.nan
    known = ~np.isnan(values)
    center = np.where(varies, _mean(values, known), np.nan_to_num(low / unit))
    values -= center
    scale = deviation = np.sqrt(_mean(values**2, known))
    slope = np.zeros_like(center)
    if design.level_rows:
        # Columns that share a readout share its intercept, so each has its own drift taken out, to
        # the extent that a line explains it.
        times = np.arange(len(values))[:, None]
        middle = _mean(times, known)
        spread = np.maximum(_mean((times - middle) ** 2, known), 1e-300)
        slope = _mean((times - middle) * values, known) / spread
        slope *= slope**2 * spread / np.maximum(deviation**2, 1e-300)
        values -= slope * (times - middle)
        center = center - slope * middle
        whole = filled(values, design.context, design.season)
        changes = (whole - trailing_means(whole, design.level_rows))[design.context :]
        scale = np.maximum(np.sqrt(_mean(changes**2, known)), 1e-6 * deviation)
    scale = np.where(varies & (scale > 0), scale, 1)
    extent = np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values)) + deviation
    return unit, knee, center, slope, scale, np.where(varies, extent / scale, 0)
