"""Seasons as links between rows, and the screen that sets outliers aside."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

FAR, WARM_UP = 4.5, 32


class Cycle(NamedTuple):
    """Row `t` has the phase of row `t - lags[t]`. A period of 0 is no season."""

    period: int
    lags: np.ndarray

    def since(self, row):
        return Cycle(self.period, self.lags[row:])

    def before(self, row):
        return row - self.lags[row]

    def first_like(self, row, begin):
        """Return the first row from `begin` on that has the phase of `row`."""
        while self.before(row) >= begin:
            row = self.before(row)
        return row

    def earlier(self, row, end):
        """Return the rows before `end` that have the phase of `row`, latest first."""
        rows = []
        while self.period and (row := self.before(row)) >= 0:
            rows += [row] if row < end else []
        return rows


@dataclass
class Rule:
    """A one-step forecast's own level, its mean error, and that mean weighted by the errors."""

    level: float
    error: float
    size: float
    count: int = 8

    def score(self, error, limit):
        error = min(error, max(limit, FAR * self.size)) if limit > 0 else error
        self.count = min(self.count + 1, 128)
        self.error += (error - self.error) / self.count
        if self.error > 0:
            self.size += error / self.error * (error - self.size) / self.count


class Screened(NamedTuple):
    filled: np.ndarray  # what was expected stands in for rows that are missing or set aside
    kept: np.ndarray  # NaN at those rows
    excess: np.ndarray  # of each row that is set aside, and 0 elsewhere
    pending: int  # far rows at the end
    confirmed: int


def _start(x):
    """Return the level and the usual change of the first rows, which one outlier cannot sway."""
    first = x[:WARM_UP][~np.isnan(x[:WARM_UP])]
    changes = np.sort(np.abs(np.diff(first)[np.diff(first) != 0]))
    rank = max(min(3 * len(changes) // 4, len(changes) - 3), 0)
    level = np.median(first[:3]) if len(first) >= 3 else first.min()
    return level, changes[rank] if len(changes) else 0.0


def screen(x, cycles):
    """Judge each row of a series that begins with a value."""
    last, usual = _start(x)
    cycles = {q: cycle for q, cycle in enumerate(cycles) if cycle.period}
    rules = {name: Rule(0.0, usual, usual) for name in ("last", "level", "line", *cycles)}
    rules["level"].level = last
    counts, zeros = (np.r_[0, np.cumsum(flags)] for flags in (~np.isnan(x), x == 0))
    filled, pending, confirmed = np.zeros(len(x)), [], 0
    for t, value in enumerate(x):
        sources = {q: cycle.before(t) for q, cycle in cycles.items() if cycle.before(t) >= 0}
        guesses = {"last": last, "level": rules["level"].level, "line": last + rules["line"].level}
        guesses |= {q: filled[row] + rules[q].level for q, row in sources.items()}
        best = min(guesses, key=lambda name: rules[name].error)
        filled[t] = guesses[best]
        if np.isnan(value):
            continue
        miss, nonzero = value - filled[t], 1 - zeros[t] / (counts[t] + 1)
        limit = FAR * rules[best].size / nonzero**2 + 1e-9 * abs(filled[t])
        far = (
            max(counts[t], counts[min(WARM_UP, len(x))]) >= 8
            and abs(miss) > limit > 0
            and all(abs(value - guess) >= limit / 2 for guess in guesses.values())
        )
        # A like surprise one cycle later confirms a row, and so does a level that lasts.
        for row in sources.values():
            if far and abs(miss - (x[row] - filled[row])) < abs(miss) / 2:
                filled[row], confirmed, far = x[row], confirmed + 1, False
        lasts = bool(pending) and (
            len(pending) == 2 if far else abs(value - x[pending[-1]]) < abs(miss)
        )
        if lasts:
            confirmed += np.sum(filled[pending] != x[pending])
            filled[pending], far = x[pending], False
        for name, guess in guesses.items():
            rules[name].score(abs(value - guess), limit)
            rate = 1 if lasts and name != "line" else 0.25 if name == "level" else 0.5
            rules[name].level += 0 if far else rate * (value - guess)
        if far:
            pending.append(t)
        else:
            filled[t], last, pending = value, value, []
    kept = np.where(filled == x, x, np.nan)
    return Screened(filled, kept, np.nan_to_num(x - filled), len(pending), confirmed)
