"""The cycles in a series."""

import numpy as np
from scipy import fft

from ..._utils.params import check_int
from ..._utils.typing import Array
from .panel import Series

_MOST_ROWS, _MOST_COLUMNS = 20_000, 16
LONGEST_SEASON = 2016  # a week of five-minute rows


def _standardised(panel: list[Series]) -> tuple[list[Array], list[float]]:
    """Return a sample of columns, without their lines and the variance that each line left."""
    columns, left = [], []
    for series in panel[:: -(-len(panel) // _MOST_COLUMNS)]:
        step = -(-series.values.shape[1] * min(len(panel), _MOST_COLUMNS) // _MOST_COLUMNS)
        for column in series.values[-_MOST_ROWS:, ::step].T:
            times = np.flatnonzero(~np.isnan(column))
            if len(times) < 4 or not (unit := np.abs(column[times]).max()):
                continue
            values = column / unit
            variance = values[times].var()
            values -= np.polyval(np.polyfit(times, values[times], 1), np.arange(len(values)))
            deviation = values[times].std()
            left.append(deviation**2 / variance if variance > 1e-26 else 1)
            if deviation > 1e-13:
                columns.append(values / deviation)
    return columns, left


def _autocorrelation(columns: list[Array], n_lags: int) -> Array:
    total = np.zeros(n_lags)
    for column in columns:
        size = fft.next_fast_len(len(column) + n_lags, real=True)
        total += fft.irfft(np.abs(fft.rfft(np.nan_to_num(column), size)) ** 2, size)[:n_lags]
    return total / total[0] if total[0] > 0 else total


def _peak(correlation: Array, n_rows: int) -> int:
    """Return the lag of the highest peak that stands well above the dip before it, or 0."""
    inner = correlation[1:-1]
    rise = inner - np.minimum.accumulate(inner)
    noise = 3 / np.sqrt(n_rows)
    peaks = (inner >= correlation[2:]) & (inner > correlation[:-2])
    peaks &= (inner > max(0.2, noise)) & (rise > max(0.2, noise))
    return int(np.argmax(np.where(peaks, inner, -1))) + 1 if peaks.any() else 0


class Cycles:
    """The calendar's periods and the strongest one in the data, in rows.

    `periods` has all that fit twice into the series, `evident` those that its values show, and
    `repeating` those that predict even its changes from row to row. `trending` tells that a line
    explains most of the series. For a sample of series, `n_rows` is the length of the longest.
    """

    def __init__(self, panel: list[Series], season: int | None = None, n_rows: int = 0) -> None:
        n_rows = min(n_rows or max(map(len, panel)), _MOST_ROWS)
        longest = min(n_rows // 2, LONGEST_SEASON)
        step = panel[0].step
        columns, left = _standardised(panel)
        self.trending = bool(left) and bool(np.median(left) < 0.5)
        n_lags = max(longest, season or 0) + 2
        levels = _autocorrelation(columns, n_lags)
        changes = _autocorrelation([np.diff(column) for column in columns], n_lags)
        if season is not None:
            self.periods = self.evident = [season] * (season > 1)
        else:
            self.periods = [p for p in (step.seasonal_periods() if step else ()) if p <= longest]
            noise = 2 / np.sqrt(n_rows)
            self.evident = [
                p
                for p in self.periods
                if changes[p] > max(0.1, noise) or levels[p] - levels[p // 2] > max(0.2, noise)
            ]
            found = _peak(levels, n_rows) or _peak(changes, n_rows)
            if found and not any(abs(found - p) <= 0.05 * p for p in self.periods):
                self.periods = sorted([*self.periods, found])
                self.evident = sorted([*self.evident, found])
        self.repeating = [p for p in self.evident if changes[p] > 0.25 or p == season]


def check_season(season: object) -> int | None:
    auto = isinstance(season, str) and season == "auto"
    return None if auto else check_int("season", season, at_least=1)
