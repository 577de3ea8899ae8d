"""One series at one origin: its views, what its values have been, and the gate's candidates.

Values must be of a moderate size, as nothing here guards against overflow.
"""

from functools import cache

import numpy as np

from .gate_filters import leaky_means
from .gate_screen import screen
from .gate_states import QUARTER, SIXTEENTH, Evidence, States

KNOTS = 3 ** np.arange(8)


def between(step):
    """Return the knots on either side of a step, which may be one, and the later one's share."""
    place = np.interp(np.log(step), np.log(KNOTS), np.arange(len(KNOTS)))
    return int(place), int(np.ceil(place)), place % 1


def bounded(x):
    return np.clip(x, -3e4, 3e4)


def window(x, cycles):
    """Return the first row that is read, and the row after the last value."""
    rows = np.flatnonzero(~np.isnan(x))
    memory = max(2048, 6 * cycles[0].period, 6 * cycles[1].period)
    skipped = max(rows[-1] + 1 - rows[0] - memory, 0) // (memory // 2) * (memory // 2)
    return rows[rows >= rows[0] + skipped][0], rows[-1] + 1


class Tally:
    def __init__(self, kept, cycle):
        rows = np.flatnonzero(~np.isnan(kept))
        x, previous = kept[rows], np.r_[np.nan, kept[rows[:-1]]]
        self.count, self.last, self.low, self.high = len(x), x[-1], x.min(), x.max()
        self.run = len(x) - 1 - np.flatnonzero(x != previous)[-1]
        self.low_visits, self.high_visits = (
            np.sum((x == end) & (x != previous)) for end in (self.low, self.high)
        )
        sources = cycle.before(rows)
        seasonal = np.where((sources >= 0) & (cycle.period > 0), kept[sources.clip(0)], np.nan)
        seasonal = np.where(np.isnan(seasonal), previous, seasonal)
        switches = [((x == 0) != (other == 0)) & ~np.isnan(other) for other in (previous, seasonal)]
        flags = np.transpose([x == 0, x == previous, x > previous, *switches])
        shares = leaky_means(flags, 1 / 128)[-1]
        self.zeros, self.repeats, self.rises, self.switches, self.seasonal_switches = shares

    def bounds(self, floors_at_zero=True):
        floor = 0 if floors_at_zero and self.low >= 0 else -np.inf
        low = self.low if self.low_visits >= 8 else floor
        return low, self.high if self.high_visits >= 8 else np.inf

    @property
    def intermittent(self):
        rows = min(self.count, 128)
        chance = 2 * self.zeros * (1 - self.zeros) * rows
        seen = min(self.switches, self.seasonal_switches) * rows
        return self.low >= 0 and 1 - self.zeros < 1 / 1.32 and seen > chance / 2 - np.sqrt(chance)


class View:
    """The series in `transform`ed values, with its candidates in units of the one-step error."""

    def __init__(self, kept, cycles, transform):
        x = transform(kept)
        self.transform, self.first = transform, x[~np.isnan(x)][0]
        self.states = states = States(x - self.first, cycles)
        self.deviation = states.habit(np.abs(states.values - states.levels[:, SIXTEENTH]))
        self.floor = 1e-3 * self.deviation + 2e-4 * (np.nanmax(x) - np.nanmin(x)) + 1e-25
        self.evidence = cache(lambda knot: Evidence(states, KNOTS[knot], self.floor))

    @property
    def unit(self):
        return self.evidence(0).typical

    def anchor(self, value):
        """Work out the candidates, as distances from this value."""
        states, (slopes, self.spans) = self.states, self.states.drifts()
        self.levels = bounded((states.levels[-1] + self.first - self.transform(value)) / self.unit)
        self.season_levels = bounded(states.season_levels[-1] / self.unit)
        self.slopes = bounded(slopes / self.unit)


class Origin:
    """`x` has the rows before the origin. Steps count from its last value."""

    def __init__(self, x, cycles):
        begin, end = window(x, cycles)
        x, cycles = x[begin:end], [cycle.since(begin) for cycle in cycles]
        self.n, self.end, self.n_known = len(x), end, np.sum(~np.isnan(x))
        self.screened, self.last_row = screen(x, cycles), x[-1]
        self.tally = tally = Tally(self.screened.kept, cycles[0])
        self.still = tally.low == tally.high and (tally.count >= 4 or tally.low == 0)
        self.is_compressed, self.is_log = tally.low >= 0, tally.low > 0

        plain = other = View(self.screened.kept, cycles, lambda x: x)
        self.base = base = plain.states.levels[-1, QUARTER] + plain.first
        doubt = 0.1 / tally.count if tally.count < 4 else 0
        plain.floor += doubt * abs(base)
        self.states, self.unit, self.offset, self.gain, self.steepness = (
            plain.states,
            plain.unit,
            0,
            1,
            1,
        )
        plain.anchor(base)
        if self.is_compressed:
            other = View(
                self.screened.kept, cycles, np.log if self.is_log else lambda x: 2 * x**0.5
            )
            other.floor += doubt * (1 if self.is_log else max(base, 0) ** 0.5)
            other.anchor(anchor := max(base, self.unit))
            change = self.stretch(anchor) * other.unit
            self.offset, self.gain = self.relative(anchor), bounded(change / self.unit)
            self.steepness = change / anchor
        self.views = plain, other
        self.low, self.high = self.relative(np.array(tally.bounds()))
        self.excesses = np.clip(self.screened.excess / self.unit, -30, 30)

    def stretch(self, value):
        """Return the change of a value per change of its compressed self."""
        return value if self.is_log else np.sqrt(value)

    def relative(self, value):
        return bounded((value - self.base) / self.unit)

    def candidates(self):
        """Return them in the order of the C++ struct."""
        names = "levels", "season_levels", "slopes", "spans"
        parts = [[getattr(view, name) for view in self.views] for name in names]
        parts += [self.states.ages[-1], self.offset, self.gain, self.steepness, self.is_log]
        parts += [self.is_compressed, self.low, self.high, self.excesses[-1]]
        return np.concatenate(parts, axis=None)


class Step:
    """The candidates of one step ahead."""

    def __init__(self, origin, step):
        self.step, self.target = step, origin.n - 1 + step
        self.knot, self.next_knot, self.share = between(step)
        # For each season, the rows of the target's phase, and the latest of them or -1.
        self.like = [cycle.earlier(self.target, origin.n) for cycle in origin.states.cycles]
        self.sources = [rows[0] if rows else -1 for rows in self.like]
        self.excess = max(
            (origin.excesses[rows[0]] for rows in self.like if rows), key=abs, default=0
        )
        self.profiles, self.spreads = np.zeros((2, 3, 7)), np.zeros(2)
        for k, view in enumerate(origin.views):
            pairs = zip(view.states.profiles, self.sources, strict=True)
            self.profiles[k] = bounded([profile.after(row) / view.unit for profile, row in pairs])
            near, far = (view.evidence(knot).spread for knot in (self.knot, self.next_knot))
            self.spreads[k] = (near + self.share * (far - near)) / view.unit

    def candidates(self):
        parts = self.profiles, self.spreads, self.step, self.share, self.excess
        return np.concatenate(parts, axis=None)
