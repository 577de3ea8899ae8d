"""Made-up series for the prior to learn from. Arrays here are (row, series)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...._utils.typing import Array
from .prior import KNOTS


class Draws:
    """Random numbers for a batch of series: one per series, or one per row of each."""

    def __init__(self, rng: np.random.Generator, n_rows: int, count: int) -> None:
        self.rng, self.shape, self.count = rng, (n_rows, count), count
        self.times = np.arange(n_rows, dtype=float)[:, None]

    def between(self, low: float, high: float) -> Array:
        """Return one value per series, uniform in its logarithm."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high), self.count))

    def some(self, share: float) -> Array:
        return self.rng.random(self.count) < share

    def normal(self) -> Array:
        return self.rng.standard_normal(self.shape)

    def events(self, rate: Array | float) -> Array:
        return self.rng.random(self.shape) < rate

    def season(self, period: int, changing: bool = True) -> Array:
        """Return harmonics of about unit size, which change slowly from cycle to cycle."""
        orders = np.arange(1, period // 2 + 1)[:, None]
        sizes = orders ** -self.rng.uniform(0, 2.5, self.count)
        sizes /= np.linalg.norm(sizes, axis=0)
        angles = 2 * np.pi * orders * np.arange(period) / period
        waves = np.vstack([np.cos(angles), np.sin(angles)])
        cycles = self.rng.standard_normal((-(-self.shape[0] // period), len(waves), self.count))
        weights = persistent(cycles, 1 - changing * self.between(0.001, 0.06)) * np.vstack(
            [sizes] * 2
        )
        return (waves.T @ weights).reshape(-1, self.count)[: self.shape[0]]


def persistent(shocks: Array, kept: Array | float) -> Array:
    """Return an autoregression of order one, with the variance of its shocks."""
    out = shocks * np.sqrt(1 - np.square(kept))
    out[0] = shocks[0]
    for t in range(1, len(out)):
        out[t] += kept * out[t - 1]
    return out


def economic(draws: Draws, periods: tuple[int, ...], per_year: int, origin: int) -> Array:
    """Growth with a wandering slope, slow cycles, heavy-tailed noise, steps, spikes and seasons."""
    between, some, year = draws.between, draws.some, 1 / per_year
    volatility = np.exp(draws.rng.uniform(0, 0.8, draws.count) * persistent(draws.normal(), 0.95))

    def shocks() -> Array:
        return draws.normal() * volatility * np.where(draws.events(0.05), between(1, 3.5), 1)

    walk = between(0.012, 0.16) * year**0.5
    noise = between(0.005, 0.4) * (0.6 * some(0.5) if per_year == 1 else some(0.8))
    drift = between(0.01, 0.12) * np.where(some(0.75), 1, -0.7) * some(0.85) * year
    slope = between(0.006, 0.055) * some(0.6) * year**0.85
    slope = slope * persistent(shocks(), (1 - between(0.03, 0.7)) ** (year**0.7))
    cycle = between(0.014, 0.28) * some(0.5)
    cycle = cycle * persistent(shocks(), (1 - between(0.1, 0.9)) ** (year**0.6))
    size = np.hypot(walk, noise)
    steps = draws.events(between(0.002, 0.03) * some(0.3)) * draws.normal() * between(3, 15)
    spikes = draws.events(between(0.004, 0.04) * some(0.3)) * draws.normal() * between(3, 10)
    logs = np.cumsum(walk * shocks() + slope + drift + size * steps, axis=0)
    logs += cycle + noise * shocks() + size * spikes
    seasons = sum(draws.season(period) * between(0.015, 0.5) * some(0.75) for period in periods)
    return _as_values(draws, logs - logs[origin - 1], seasons)


def physical(draws: Draws, periods: tuple[int, ...], per_year: int, origin: int) -> Array:
    """Smooth swings that return to a mean, as weather and loads have, under strong seasons."""
    between = draws.between
    swings = persistent(persistent(draws.normal(), 1 - between(0.02, 0.5)), 1 - between(0.1, 1))
    logs = between(0.01, 0.3) * (swings / swings.std(axis=0) + between(0.01, 1) * draws.normal())
    logs += np.cumsum(between(1e-4, 0.01) * draws.normal(), axis=0)
    seasons = sum(draws.season(p) * between(0.05, 0.6) * (periods[0] / p) ** 0.5 for p in periods)
    return _as_values(draws, logs - logs[origin - 1], seasons)


def textbook(draws: Draws, periods: tuple[int, ...], per_year: int, origin: int) -> Array:
    """A fixed line and season under white noise, added or multiplied, with rare level steps."""
    between, some = draws.between, draws.some
    noise = between(1e-4, 0.3) ** 0.5 * between(1e-3, 0.3) ** 0.5
    slope = between(0.05, 2) / origin * np.where(some(0.7), 1, -1) * some(0.65)
    steps = draws.events(some(0.3) / origin) * draws.normal() * 0.5
    line = slope * (draws.times - origin) + np.cumsum(steps, axis=0)
    seasons = sum(draws.season(p, changing=False) * between(0.03, 0.4) * some(0.8) for p in periods)
    values = line + seasons + noise * draws.normal()
    lifted = values - values[:origin].min(axis=0) + between(0.1, 3) * np.where(some(0.8), 1, -1)
    return np.where(some(0.25), np.exp(np.minimum(values, 20)), lifted)


def intermittent(draws: Draws, periods: tuple[int, ...], per_year: int, origin: int) -> Array:
    """Orders that come at a slowly changing rate, in lumps, and now and then die away."""
    between, some = draws.between, draws.some
    logs = between(0.05, 1) * persistent(draws.normal(), 1 - between(0.01, 0.3))
    logs += np.cumsum(between(0.005, 0.15) * draws.normal(), axis=0)
    logs -= between(0.005, 0.06) * some(0.6) * np.where(some(0.85), 1, -0.5) * draws.times
    logs += sum(draws.season(period) * between(0.1, 0.8) * some(0.2) for period in periods)
    rate = between(0.04, 1.5) * np.exp(np.minimum(logs - logs[origin - 12], 1.5))
    orders = draws.rng.poisson(rate)
    return orders + draws.rng.poisson(draws.rng.gamma(orders, between(0.05, 8) * some(0.7)))


def _as_values(draws: Draws, logs: Array, seasons: Array | int) -> Array:
    """Let some series grow by a factor, some by an amount, and a few have either sign."""
    power = np.where(draws.some(0.5), draws.rng.uniform(0.3, 1.2, draws.count), 1e-3)
    base, bend = 1 + power * logs, 0.15
    base = np.where(base > bend, base, bend / (2 - np.minimum(base, bend) / bend))  # stays above 0
    positive = np.exp(np.clip(np.log(base) / power + seasons, -30, 30))
    return np.where(
        draws.some(0.08), logs + seasons + draws.rng.normal(0, 0.1, draws.count), positive
    )


class Family(NamedTuple):
    make: Callable[[Draws, tuple[int, ...], int, int], Array]
    share: float
    periods: tuple[int, ...]
    per_year: int  # rows
    shortest: int
    longest: int


FAMILIES = (
    Family(economic, 0.16, (), 1, 5, 60),
    Family(economic, 0.06, (), 4, 2, 100),
    Family(economic, 0.04, (), 12, 2, 256),
    Family(economic, 0.03, (), 52, 30, 256),
    Family(economic, 0.14, (4,), 4, 8, 130),
    Family(economic, 0.20, (12,), 12, 14, 256),
    Family(economic, 0.02, (52,), 52, 65, 312),
    Family(economic, 0.04, (7,), 150, 14, 256),
    Family(physical, 0.02, (), 0, 30, 256),
    Family(physical, 0.02, (7,), 0, 14, 256),
    Family(physical, 0.02, (24,), 0, 48, 672),
    Family(physical, 0.02, (24, 168), 0, 250, 1008),
    Family(textbook, 0.04, (), 0, 6, 256),
    Family(textbook, 0.02, (7,), 0, 14, 256),
    Family(textbook, 0.03, (12,), 0, 24, 256),
    Family(textbook, 0.01, (24,), 0, 48, 672),
    Family(intermittent, 0.05, (), 0, 6, 256),
    Family(intermittent, 0.02, (7,), 0, 21, 256),
    Family(intermittent, 0.06, (12,), 0, 12, 100),
)


class SyntheticBatch(NamedTuple):
    """Series of one family. Each is forecast from `origin`, given its last `lengths` rows."""

    values: Array  # (series, row)
    periods: tuple[int, ...]
    origin: int
    lengths: Array


def synthetic_series(n_series: int, rng: np.random.Generator) -> Iterator[SyntheticBatch]:
    """Yield about `n_series` series, in batches of bounded size."""
    for family in FAMILIES:
        low, high, total = family.shortest, family.longest, round(family.share * n_series)
        for start in range(0, total, 2000):
            draws = Draws(rng, high + KNOTS[-1], min(2000, total - start))
            values = family.make(draws, family.periods, family.per_year, high)
            even = rng.uniform(low, high, draws.count)
            lengths = np.where(draws.some(0.5), even, draws.between(low, high)).astype(np.intp)
            yield SyntheticBatch(
                np.ascontiguousarray(values.T, float), family.periods, high, lengths
            )
