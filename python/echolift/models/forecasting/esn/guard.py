"""Takes outliers and steps out of a series before the network sees it.

Each row is judged by the rows before it, so backtests stay causal and updates may come in any
chunks. cpp/echolift/kernels/guard.hpp gives the rule.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...._core import forecast as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ...._utils.validation import as_block
from ..cleaning import clean, window_rows
from ..outliers import Outliers
from ..panel import Series, offsets_of
from ..seasons import Seasons, find_seasons

# Gain, shift, the last value and its two changes, the raised limit, the gap, the run and the phase.
_FRESH = np.array([1, 0, np.nan, np.nan, np.nan, 0, 0, 0, 0])
_STEP_RUN = 3
_MOST_ROWS = 30_000  # that a limit is measured on
_EXPLAINED_ROWS = 8  # from a jump in an input


class Repair(NamedTuple):
    """A series as the network sees it, and the way back: `value = gain * repaired + shift`."""

    series: Series
    maps: Array  # (row, column, 2): the gain and the shift after each row
    runs: Array  # 1 or 2 for an outlier, 3 for a step, and otherwise 0
    expected: Array  # for each outlier, in the user's units


@dataclass(frozen=True)
class SeriesGuard(Saveable):
    """The limits of each series, and how far it has come. `states` also holds its last season."""

    limits: Array
    relative: Array  # whether a column is judged by ratios
    states: Array
    input_limits: Array  # a larger change in an input may explain anything
    last_inputs: Array
    since_jump: Array  # the rows since such a change

    _shapes = {
        "limits": ("series", "columns"),
        "relative": ("series", "columns"),
        "states": ("series", "columns", "state"),
        "input_limits": ("series", "exog"),
        "last_inputs": ("series", "exog"),
        "since_jump": ("series",),
    }

    @classmethod
    def fresh(cls, limits: Array, relative: Array, input_limits: Array, season: int) -> SeriesGuard:
        states = np.tile(np.r_[_FRESH, np.full(season, np.nan)], (*limits.shape, 1))
        unknown, since = np.full(input_limits.shape, np.nan), np.full(len(limits), _EXPLAINED_ROWS)
        return cls(limits, relative, states, input_limits, unknown, since)

    @classmethod
    def fit(cls, panel: list[Series], season: int, log: bool | None) -> SeriesGuard:
        """Measure what is usual for each series. `log` settles `relative`, unless it is None."""
        each = [_measure(series[-_MOST_ROWS:], season, log) for series in panel]
        limits, relative, input_limits = map(np.array, zip(*each, strict=True))
        return cls.fresh(limits, relative, input_limits, season)

    @property
    def season(self) -> int:
        return self.states.shape[2] - len(_FRESH)

    @property
    def maps(self) -> Array:
        """The (series, column, 2) gain and shift after the last row."""
        return self.states[:, :, :2]

    def restarted(self, series: Array) -> SeriesGuard:
        """Return a guard with the limits of these series, before their first rows."""
        chosen = self.limits[series], self.relative[series], self.input_limits[series]
        return self.fresh(*chosen, self.season)

    def run(
        self, panel: list[Series], n_past: list[int] | None = None
    ) -> tuple[list[Repair], SeriesGuard]:
        """Repair the next rows of each series, and return the guard that has seen them.

        A series' first rows have none before them, so they are judged among its first `n_past`.
        """
        copies = {n: getattr(self, n).copy() for n in ("states", "last_inputs", "since_jump")}
        after = replace(self, **copies)
        past = n_past or [0] * len(panel)
        return [after._repair(i, series, past[i]) for i, series in enumerate(panel)], after

    def _repair(self, i: int, series: Series, n_past: int) -> Repair:
        explained, values = self._explained(i, series.exog), series.values.copy()
        early = self._clean_start(i, values[:n_past], explained)
        out = self._judge(i, values, explained)
        repaired, runs = out[:, :, 0].copy(), out[:, :, 4].astype(np.int8)
        runs[early] = 1
        at, maps = runs > 0, out[:, :, 1:3]
        expected = repaired[at] * maps[at][:, 0] + maps[at][:, 1]
        # Most series have no step, and then one row of maps serves for all.
        maps = np.broadcast_to((maps if _STEP_RUN in runs else maps[:1]).copy(), maps.shape)
        return Repair(replace(series, values=repaired), maps, runs, expected)

    def _judge(self, i: int, values: Array, explained: Array) -> Array:
        out = np.empty((len(values), 5 * values.shape[1]))
        flags = (as_block(a, np.intp) for a in (explained, self.relative[i]))
        core.guard(as_block(values), next(flags), self.limits[i], next(flags), self.states[i], out)
        return out.reshape(*values.shape, 5)

    def _explained(self, i: int, exog: Array) -> Array:
        """Tell which rows come soon after a jump in an input."""
        if not exog.size:
            return np.zeros(len(exog), bool)
        changes = np.abs(np.diff(exog, axis=0, prepend=self.last_inputs[i, None]))
        rows, jumps = np.arange(len(exog)), (changes > self.input_limits[i]).any(axis=1)
        since = rows - np.maximum.accumulate(np.where(jumps, rows, -1 - self.since_jump[i]))
        self.last_inputs[i], self.since_jump[i] = exog[-1], since[-1]
        return since < _EXPLAINED_ROWS

    def _clean_start(self, i: int, values: Array, explained: Array) -> tuple[Array, ...]:
        """Replace the outliers among the rows that precede any verdict, and return their places."""
        known = ~np.isnan(values)
        if not known.any():
            return np.nonzero(known)
        first = known.argmax(axis=0)
        values = values[: first.max() + window_rows([self.season])]
        cleaned, relative = clean(values, [self.season]), self.relative[i]
        with np.errstate(over="ignore", invalid="ignore"):
            far = np.abs(_judged(values, relative) - _judged(cleaned, relative)) > self.limits[i]
        far &= np.arange(len(values))[:, None] < first + self.season + 2
        far &= ~explained[: len(values), None]
        values[far] = cleaned[far]
        return np.nonzero(far)


def guard_season(panel: list[Series], season: int | None) -> int:
    """Return the longest evident period that recurs often enough to judge by, or 0."""
    periods = seasons_of(panel, season).evident
    n_rows = max(map(len, panel))
    return max((p for p in periods if 3 * p <= n_rows), default=min(periods, default=0))


def sampled(panel: list[Series]) -> list[Series]:
    """Return the last rows of a few series."""
    return [series[-_MOST_ROWS:] for series in panel[:: -(-len(panel) // 16)]]


def seasons_of(panel: list[Series], season: int | None) -> Seasons:
    values, step = np.concatenate([series.values for series in panel]), panel[0].step
    calendar, given = step.seasonal_periods() if step else (), None if season is None else [season]
    return find_seasons(values, offsets_of(list(map(len, panel))), calendar, given)


def list_outliers(
    earlier: Outliers, panel: list[Series], repairs: list[Repair], starts: Array
) -> Outliers:
    """Add the outliers of rows numbered from `starts`, and drop those that began a step."""
    parts, runs = [earlier], [np.ones(len(earlier.row), np.int8)]
    for i, (series, repair) in enumerate(zip(panel, repairs, strict=True)):
        if len(repair.expected):
            rows, columns = at = np.nonzero(repair.runs)
            places = np.full(len(rows), i), columns, rows + starts[i]
            parts.append(Outliers(*places, series.values[at], repair.expected))
            runs.append(repair.runs[at])
    if len(parts) == 1:
        return earlier
    arrays = [np.concatenate(a) for a in zip(*(vars(p).values() for p in parts), strict=True)]
    order = np.lexsort(arrays[2::-1])
    steps = np.flatnonzero(np.concatenate(runs)[order] == _STEP_RUN)
    kept = np.delete(order, steps[:, None] - np.arange(_STEP_RUN))
    return Outliers(*(array[kept] for array in arrays))


def _judged(values: Array, relative: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.where(relative, np.log(np.maximum(values, 0)), values)


def _quantiles(values: Array, *levels: float) -> Array:
    """Return (level, column) order statistics of the values that are not NaN."""
    ordered = np.sort(np.vstack([values, np.full(values.shape[1], np.nan)]), axis=0)
    places = np.multiply.outer(levels, np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0))
    return np.take_along_axis(ordered, places.astype(np.intp), axis=0)


def _largest(values: Array, n_rare: int) -> Array:
    """Return each column's `n_rare` largest values and the next, falling. NaN counts as zero."""
    return -np.sort(-np.nan_to_num(values), axis=0)[: n_rare + 1]


def _changes(values: Array, season: int, level: float) -> Array:
    """Return a quantile of the changes from row to row, net of the season if that is lower."""
    changes = np.diff(values, axis=0)
    versions = [changes] + [changes[season:] - changes[: -season or None]] * (season > 0)
    return np.fmin.reduce([_quantiles(np.abs(version), level)[0] for version in versions])


@np.errstate(over="ignore", invalid="ignore")
def _measure(series: Series, season: int, log: bool | None) -> tuple[Array, Array, Array]:
    """Return a series' limits, whether they are relative, and the limits of its inputs."""
    # What looks like an outlier by itself may be the effect of an input.
    values = series.values if series.exog.size else clean(series.values, [season])
    relative = (np.fmin.reduce(values) > 0) & (log is not False)
    if log is None and relative.any():
        logs = _judged(values, relative)
        typical = np.exp(np.nansum(logs, axis=0) / (~np.isnan(logs)).sum(axis=0))
        relative &= typical * _changes(logs, season, 0.9) <= 1.2 * _changes(values, season, 0.9)
        relative &= _changes(logs, 0, 0.9) < 0.5  # Otherwise zero is a plausible next value.

    judged = _judged(values, relative)
    low, middle, high = _quantiles(judged, 0.25, 0.5, 0.75)
    n_rare = min(4 + len(values) // 200, len(values) // 8) + 1
    # Gaussian noise makes this seven deviations. The spread serves a series that has no noise.
    least = np.fmax(4.5 * _changes(judged, season, 0.75), 0.1 * (high - low))
    least = np.where(least > 0, least, 0.1 * np.where(relative, 1, np.abs(middle)))
    least[~(least > 0)] = np.inf  # Among zeros, every demand would be an outlier.
    # A jump of a usual size is no outlier, even if it comes out of season.
    least = np.maximum(
        least, 1.25 * _largest(np.abs(np.diff(judged, axis=0, prepend=np.nan)), n_rare)[-1]
    )

    input_limits = 3 * _changes(series.exog, 0, 0.9)
    idle = SeriesGuard.fresh(
        np.full((1, len(least)), np.inf), relative[None], input_limits[None], season
    )
    misses = idle._judge(0, values, idle._explained(0, series.exog))[:, :, 3]
    # The limit is twice the largest miss, leaving out a few that are over twice all the others.
    largest = _largest(misses, n_rare)
    limits = np.maximum(2 * largest, least)
    apart = np.vstack([np.ones(len(least), bool), largest[:-1] > limits[1:]])
    return np.where(apart, limits, np.inf).min(axis=0), relative, input_limits
