"""The linear reservoir of one series: its profiles, levels and drifts, and their evidence."""

import math
from typing import NamedTuple

import numpy as np

from .gate_filters import leaky_means

RATES = np.array([1, 1 / 4, 1 / 16, 1 / 256, 1 / 2, 1 / 8, 1 / 64, 0])
LATEST, QUARTER, SIXTEENTH, LONG_RUN, HALF, EIGHTH = range(6)
LAST, FAST, SLOW, STEADY, MEDIAN, SMOOTH, SMOOTHER = range(7)
PROFILE_RATES = np.array([1, 0.35, 0.1, 0.02])  # of the first four versions


class Phase(NamedTuple):
    count: int = 0
    latest: tuple = ()  # up to five distances from the cycle's mean, newest first
    means: np.ndarray = np.zeros(4)
    miss: float = 0.0


class Profile:
    """One season of the rows in `x`, whose one-step errors are `misses`. Both lists may grow."""

    def __init__(self, cycle, first_slope):
        self.cycle, self.first_slope = cycle, first_slope
        self.x, self.misses, self._final = [], [], {}

    def centre(self, row):
        """Return the centred moving average over one cycle, which goes on as a line at each end."""
        x, n, p = self.x, len(self.x), self.cycle.period
        half, middle = p // 2, (p - 1) / 2
        if row < half:
            return sum(x[:p]) / p + self.first_slope * (row - middle)
        if row + half < n:
            window = x[row - half : row + half + 1]
            return (sum(window[:p]) + sum(window[-p:])) / (2 * p)
        back = min(p, n - p)
        last, earlier = sum(x[n - p :]) / p, sum(x[n - back - p : n - back]) / p
        return last + (last - earlier) / max(back, p / 4) * (row - (n - 1 - middle))

    def phase(self, row):
        if row < 0 or row in self._final:
            return self._final.get(row, Phase())
        phase = self.phase(self.cycle.before(row))
        if not math.isnan(miss := self.misses[row]):
            value, count = self.x[row] - self.centre(row), phase.count + 1
            phase = Phase(
                count,
                (value, *phase.latest[:4]),
                phase.means + np.maximum(PROFILE_RATES, 1 / count) * (value - phase.means),
                miss if count < 3 else phase.miss + max(0.1, 1 / count) * (miss - phase.miss),
            )
        if row + self.cycle.period // 2 < len(self.x):
            self._final[row] = phase
        return phase

    def after(self, row):
        """Return the seven versions of the season that is expected one cycle after `row`."""
        n, p = len(self.x), self.cycle.period
        if not p or row < 0 or n < p:
            return np.zeros(7)

        def smoothed(version, reach):
            rows = range(max(row - reach, 0), row + reach + 1)
            return sum(self.phase(t if t < n else t - p).means[version] for t in rows) / len(rows)

        phase = self.phase(row)
        ranked = sorted(phase.latest) or [0]
        median = (ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2
        smooth = smoothed(SLOW, max(p // 80, p > 3))
        smoother = smoothed(STEADY, max(p // 20, (p > 3) + (p > 11)))
        return np.array([*phase.means, median, smooth, smoother])


def _first_slope(x, period):
    """Return the slope from the first cycle to as many quarters of the second as there are."""
    quarter = max(period // 4, 1)
    count = min(len(x) - period, period) // quarter * quarter
    rises = x[period : period + count] - x[:count]
    return 0.0 if np.isnan(rises).all() else np.nanmean(rises) / period


class States:
    """A season that `x` does not outlast is left out. `x` is 0 at its first value."""

    def __init__(self, x, cycles):
        self.n, self.known = len(x), ~np.isnan(x)
        self.cycles = [c if c.period < len(x) else c._replace(period=0) for c in cycles]
        self.profiles = [Profile(c, c.period and _first_slope(x, c.period)) for c in self.cycles]
        self.block = max(self.cycles[0].period, 1)
        self._fill(x)
        self.adjusted = self.values - self.seasons[:, 0, SLOW]
        # Each of these has the levels after every row, with the rates on its last axis.
        self.levels, self.season_levels = self._levels(self.values), self._levels(self.seasons)
        self.ages = np.arange(1, self.n + 1)[:, None] - self._levels(np.arange(1.0, self.n + 1))
        self.adjusted_levels = self.levels - self.season_levels[:, 0, SLOW]

    def _fill(self, x):
        """Find the seasons that are expected at each row, and forecast the rows that are NaN."""
        self.values, self.misses, self.seasons = (
            x.copy(),
            np.zeros(self.n),
            np.zeros((self.n, 3, 7)),
        )
        level, count = 0.0, 0
        for t in range(self.n):
            self.seasons[t] = [profile.after(profile.cycle.before(t)) for profile in self.profiles]
            expected = level + self.seasons[t, 0, SLOW]
            self.misses[t] = abs(x[t] - expected) if count or not self.known[t] else 0
            if self.known[t]:
                count += 1
                level += max(1 / 2, 1 / count) * (x[t] - expected)
            else:
                self.values[t] = expected
            left, third, agreed = self.values[t] - self.seasons[t, 0, STEADY], self.profiles[2], 0
            if 0 < third.cycle.period <= t:
                latest = third.phase(third.cycle.before(t)).latest[:3]
                agreed = np.clip(0, min(latest), max(latest)) if len(latest) > 1 else 0
            for profile, row in zip(
                self.profiles, [self.values[t], left - agreed, left], strict=True
            ):
                profile.x.append(float(row))
                profile.misses.append(self.misses[t])

    def _levels(self, rows):
        means = leaky_means(rows[self.known][..., None], RATES)
        return np.concatenate([np.zeros_like(means[:1]), means])[self.known.cumsum()]

    def habit(self, rows):
        """Return the mean of something over the latest 64 known rows or so."""
        return leaky_means(rows[self.known], 1 / 64)[-1]

    def drift(self, width, distance, n):
        """Return the slope between two means of `width` of the first `n` rows, and its span."""
        distance = min(distance, n - width)
        if distance < 1 or max(width, distance) < self.block:
            return 0.0, 1
        late, early = (self.values[end - width : end].mean() for end in (n, n - distance))
        return (late - early) / distance, distance + width

    def _usual_drift(self):
        """Return the slope of the mean change over a cycle, leaving out jumps."""
        p, usual, size = self.block, 0.0, 0.0
        for count, change in enumerate((self.values[p:] - self.values[:-p])[self.known[p:]], 1):
            surprise, rate = change - usual, 1 / min(count, 40 * p)
            limit = 5 * size if count > 4 and size else np.inf
            usual += rate * surprise if abs(surprise) < limit else 0
            size += rate * (min(abs(surprise), limit) - size)
        return usual / p, min(self.n, 40 * p)

    def drifts(self):
        """Return ten slopes, and their spans."""
        n, p = self.n, self.block
        found = [self.drift(1, p, n), *(self.drift(p, far, n) for far in (p, 3 * p, 10 * p, n))]
        for count in min(n // p, 30), n // p:
            third = max(count // 3, 1)
            found.append(self.drift(third * p, (count - third) * p, n))
        found.append(self._usual_drift())
        for fast, slow in (HALF, EIGHTH), (LATEST, HALF):
            rise = self.adjusted_levels[-1, fast] - self.adjusted_levels[-1, slow]
            apart = self.ages[-1, slow] - self.ages[-1, fast]
            found.append((rise / apart if apart > 1e-9 else 0, 1 / RATES[slow]))
        return np.transpose(found)

    def simple_forecasts(self, last, target):
        """Return the 80 forecasts of row `target` from the levels after row `last`."""
        seasons = [
            self.seasons[cycle.first_like(target, last + 1), q] if cycle.period else np.zeros(7)
            for q, cycle in enumerate(self.cycles)
        ]
        short, long, third = (np.array(seasons)[..., None] - self.season_levels[last])[..., :4]
        level, ahead = self.levels[last, :4], self.ages[last, :4] + target - last
        slopes = [self.drift(self.block, far, last + 1)[0] for far in (3 * self.block, last + 1)]
        parts = [
            self.levels[last],
            level + short,
            level + short[STEADY] + long,
            level + short[STEADY] + third[[SLOW, MEDIAN]],
            level + short[FAST] + np.outer(slopes, ahead),
        ]
        return np.concatenate(parts, axis=None)


class Evidence:
    """How the simple forecasts did, `wanted` steps ahead or as far as the series can show."""

    def __init__(self, states, wanted, floor):
        self.distance = h = int(np.clip(states.n // 3, 1, wanted))
        shortest, longest, _ = (cycle.period for cycle in states.cycles)
        stride = max(1, (2 * h + max(shortest, longest // 2)) // 12)
        while shortest and math.gcd(stride, shortest) > 1:
            stride += 1
        targets = []
        for t in range(states.n - 1, h - 1, -1):
            if states.known[t] and (not targets or t <= targets[-1] - stride):
                targets.append(t)
        targets = np.array(targets[:80], int)
        forecasts = np.reshape([states.simple_forecasts(t - h, t) for t in targets], (-1, 80))
        misses, ranks = states.values[targets, None] - forecasts, np.arange(len(targets))
        weights = 0.965**ranks * np.where(targets - h < shortest, 0.1, 1)
        shares, latest = weights / weights.sum(), 0.7**ranks / np.sum(0.7**ranks)
        self.weight, self.value = weights.sum(), shares @ states.values[targets]
        self.errors = shares @ np.abs(misses) + floor
        self.best, self.typical = self.errors.min(), 1 / np.mean(1 / self.errors)
        chosen = misses[:, self.errors.argmin()]
        self.recent, self.bias = latest @ np.abs(chosen) + floor, shares @ chosen
        self.spread = self.typical * np.sqrt(wanted / h)
