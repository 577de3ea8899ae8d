"""The kinds of made-up series that the gate learns from. Arrays are (row, series)."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .draws import Array, Draws, filtered, persistent


class Family(NamedTuple):
    make: Callable[[Draws, Family], Array]
    share: float  # of the training origins
    periods: tuple[int, ...]  # that the gate is told, whether or not a series has them
    shortest: int  # history
    longest: int
    horizon: int  # the furthest that is usual
    per_year: int = 0

    @property
    def is_slow(self) -> bool:
        """Whether these are sums over months or more, in which mishaps are rarer."""
        return self.make in (economic, maturing) and self.per_year <= 12


def economic(draws: Draws, family: Family) -> Array:
    """Growth with a wandering slope, slow cycles, heavy-tailed noise, steps and seasons."""
    between, some, year = draws.between, draws.some, 1 / family.per_year
    volatility = np.exp(draws.uniform(0, 0.8) * persistent(draws.normal(), 0.95))

    def shocks() -> Array:
        sizes = volatility**0.7 * np.exp(draws.uniform(0, 0.6) * draws.wander(10, 60))
        return draws.normal() * sizes * np.where(draws.events(0.05), between(1, 3.5), 1)

    walk = between(0.012, 0.16) * year**0.5
    noise = between(0.005, 0.4) * (0.6 * some(0.5) if family.per_year == 1 else some(0.8))
    drift = between(0.01, 0.12) * np.where(some(0.75), 1, -0.7) * some(0.85) * year
    ended = draws.times > draws.uniform(0.2, 1.3) * family.longest
    drift = drift * np.where(ended & some(0.2), draws.uniform(-1, 2) * some(0.5), 1)
    slope = between(0.006, 0.055) * some(0.6) * year**0.85
    slope = slope * persistent(shocks(), (1 - between(0.03, 0.7)) ** (year**0.7))
    cycle = between(0.014, 0.28) * some(0.5)
    cycle = cycle * persistent(shocks(), (1 - between(0.1, 0.9)) ** (year**0.6))
    swings = draws.swings(3 * family.per_year, 12 * family.per_year)  # of the business cycle
    cycle += between(0.01, 0.15) * some(0.4) * swings
    size = np.hypot(walk, noise)
    steps = draws.events(between(0.002, 0.03) * some(0.3)) * draws.normal() * between(3, 15)
    spikes = draws.events(between(0.004, 0.04) * some(0.3)) * draws.normal() * between(3, 10)
    momentum = draws.uniform(0, 0.75) * some(0.4)
    logs = np.cumsum(
        walk * (1 - momentum / 2) * persistent(shocks(), momentum) + slope + drift + size * steps,
        axis=0,
    )
    logs += cycle + noise * shocks() + size * spikes
    seasons = np.zeros(draws.shape)
    for period in family.periods:
        season = draws.harmonics(period, between(0.001, 0.06))
        if period > 4:
            season += draws.peaks(period) * between(1, 6) * some(0.25)
        seasons += season * between(0.015, 0.5) * some(0.75)
    return _as_values(draws, logs - logs[family.longest - 1], seasons)


def _as_values(draws: Draws, logs: Array, seasons: Array) -> Array:
    """Let some series grow by a factor, some by an amount, and a few have either sign."""
    power = np.where(draws.some(0.5), draws.uniform(0.3, 1.2), 1e-3)
    base, bend = 1 + power * logs, 0.15
    base = np.where(base > bend, base, bend / (2 - np.minimum(base, bend) / bend))  # stays above 0
    levels = np.clip(np.log(base) / power, -25, 25)
    # A season may grow more slowly than its level.
    seasons = seasons * np.exp(np.clip(-levels * draws.uniform(0, 0.5) * draws.some(0.3), -1, 0.7))
    signed = logs + seasons + draws.rng.normal(0, 0.1, draws.count)
    return np.where(draws.some(0.06), signed, np.exp(levels + seasons))


def textbook(draws: Draws, family: Family) -> Array:
    """Fixed lines and seasons under white noise, with rare steps, bends and plateaus."""
    between, some, n = draws.between, draws.some, family.longest
    noise = np.sqrt(between(1e-5, 0.3) * between(1e-3, 0.3)) * some(0.9)
    slope = between(0.05, 4) / n * draws.sign(0.7) * some(0.55)
    bend = draws.times > n - between(0.03, 0.8) * min(n, 150)
    slopes = slope * np.where(bend & some(0.4), draws.uniform(-1, 2) * some(0.35), 1)
    steps = draws.events(some(0.25) / n) * draws.normal() * 0.5
    values = np.cumsum(slopes + steps, axis=0) + noise * draws.normal()
    for i, period in enumerate(family.periods):
        wave = np.sin(2 * np.pi * (draws.times / period + draws.uniform(0, 1)))
        shape = np.where(some(0.3), wave, draws.harmonics(period, 0.0))
        peaks = 5 * draws.peaks(period)
        shape = np.where(some(0.45 if i or period > 24 else 0.1), peaks, shape)
        values += shape * between(0.03, 0.6) * some(0.4 if i or period == 52 else 0.75)
    lifted = values - values[:n].min(axis=0) + between(0.02, 3) * draws.sign(0.8) * some(0.9)
    lifted = np.where(some(0.25), np.exp(np.minimum(values, 20)), lifted)
    counted = some(0.15) & (lifted.min(axis=0) >= 0)
    rates = lifted / (lifted[:n].mean(axis=0) + 1e-9) * between(8, 300)
    lifted[:, counted] = draws.rng.poisson(rates[:, counted].clip(0, 1e9))
    return lifted


def maturing(draws: Draws, family: Family) -> Array:
    """Markets and fleets that grow or shrink for a time, and then level off or turn."""
    between, some, n = draws.between, draws.some, family.longest
    span = min(n, 10 * family.per_year + 20)
    since = (draws.times - n + draws.uniform(-0.25, 0.8) * span) / (between(0.003, 0.15) * span)
    after = draws.uniform(-1, 0.5) * some(0.4)
    slopes = 1 + (after - 1) * (1 + np.tanh(since)) / 2
    pace = between(0.1, 3) / span * draws.sign(0.8)
    walk = np.abs(pace) * between(0.1, 3) * some(0.55) * draws.shocks()
    logs = np.cumsum(pace * slopes + walk, axis=0)
    logs += np.abs(pace) * between(0.3, 10) * np.sqrt(family.per_year / 12) * draws.shocks(0.3)
    seasons = np.zeros(draws.shape)
    for period in family.periods[:1]:
        seasons += draws.harmonics(period, between(0.001, 0.03)) * between(0.01, 0.3) * some(0.55)
    return _as_values(draws, logs - logs[n - 1], seasons)


def intermittent(draws: Draws, family: Family) -> Array:
    """Orders that come at a slowly changing rate, in lumps, and now and then die away."""
    between, some = draws.between, draws.some
    pace = min(1, 100 / family.longest)
    logs = between(0.05, 1) * persistent(draws.normal(), 1 - between(0.01, 0.3))
    logs += np.cumsum(between(0.005, 0.15) * pace**0.5 * draws.normal(), axis=0)
    logs -= between(0.005, 0.06) * pace * some(0.6) * np.where(some(0.85), 1, -0.5) * draws.times
    for period in family.periods:
        logs += (
            draws.harmonics(period, 0.01) * between(0.1, 0.8) * some(0.4 if period == 7 else 0.2)
        )
    logs *= some(0.85)
    rate = between(0.04, 1.5) * np.exp(np.minimum(logs - logs[family.longest - 12], 1.5))
    orders = draws.rng.poisson(rate)
    return orders + draws.rng.poisson(draws.rng.gamma(orders, between(0.05, 8) * some(0.7))) + 0.0


def adoption(draws: Draws, family: Family) -> Array:
    """Waves that rise and fade, as launches and epidemics do, by the row or summed up."""
    between, n = draws.between, family.longest
    rate = np.zeros(draws.shape)
    for chance in (1, 0.6, 0.4):
        rise, since = between(0.01, 0.15) * n, draws.times - draws.uniform(0.1, 1.4) * n
        fall = rise * between(1, 10)
        wave = np.exp(-np.logaddexp(-since / rise, since / fall))
        rate += wave * between(0.1, 1) * draws.some(chance)
    logs = between(0.03, 0.6) * draws.wander(5, 100) + between(0.02, 0.5) * draws.shocks()
    for period in family.periods[:1]:
        logs += draws.harmonics(period, 0.02) * between(0.03, 0.4) * draws.some(0.6)
    counts = draws.rng.poisson(rate * np.exp(logs) * between(0.1, 3000)) + 0.0
    return np.where(draws.some(0.55), counts.cumsum(axis=0), counts)


def _season(draws: Draws, period: int) -> Array:
    """Return a season of about unit size, whose height and shape change from cycle to cycle."""
    between, some = draws.between, draws.some
    shape = draws.harmonics(period, between(0.0005, 0.08) * some(0.8))
    blocks = draws.blocks(period)
    blocks = draws.repeated((blocks - blocks.mean(axis=0)) / (blocks.std(axis=0) + 0.05))
    shape = np.where(some(0.25), blocks + shape * between(0.05, 0.5), shape)
    return shape * np.exp(between(0.04, 0.5) * some(0.65) * draws.wander(period / 2, 20 * period))


def _weekdays(draws: Draws, day: int, week: int) -> Array:
    """Return a factor for each row, which is lower on a day or two of each week."""
    days = week // day
    first, count = draws.rng.integers(days, size=draws.count), 1 + draws.some(0.75)
    quiet = (np.arange(days)[:, None] - first) % days < count
    factors = np.where(quiet, draws.uniform(0, 0.95) * draws.some(0.85), 1.0)
    factors *= np.exp(draws.between(0.01, 0.2) * draws.rng.standard_normal((days, draws.count)))
    return factors[(np.arange(draws.n_rows) + draws.rng.integers(day)) // day % days]


def _level(draws: Draws, family: Family) -> Array:
    """Return swings on several time scales, of which some are smooth and some nearly periodic."""
    between, some = draws.between, draws.some
    level = between(0.03, 1.2) * some(0.8) * draws.wander(1, 30, heavy=0.4)
    level += between(0.03, 1.5) * some(0.75) * draws.wander(10, 5000, heavy=0.3)
    smooth = persistent(draws.wander(3, 1000), np.exp(-1 / between(1, 60)))
    level += between(0.05, 1.5) * some(0.4) * smooth / smooth.std(axis=0)
    level += between(0.2, 2) * some(0.08 if family.periods else 0.25) * draws.swings(5, 300)
    steps = draws.events(between(0.5, 10) / draws.n_rows * some(0.25)) * draws.normal()
    line = between(0.2, 5) * some(0.25) * draws.sign(0.7) * draws.times / draws.n_rows
    return level + line + steps.cumsum(axis=0) * between(0.3, 3)


def measured(draws: Draws, family: Family) -> Array:
    """Loads, weather, traffic, flows and sales: swings and noise under seasons, through a link."""
    between, some, periods = draws.between, draws.some, family.periods
    seasons = np.zeros(draws.shape)
    if periods:
        seasons = (
            _season(draws, periods[0]) * between(0.15, 4) * some(0.6 if periods[0] < 8 else 0.88)
        )
        if periods[0] > 24 and family.per_year:
            seasons += draws.peaks(periods[0]) * between(1, 15) * some(0.3)
    if len(periods) > 1 and not family.per_year:
        lift = draws.uniform(0, 1.5) * seasons.std(axis=0)
        weekly = (seasons + lift) * _weekdays(draws, periods[0], periods[1])
        seasons = np.where(some(0.55), weekly, seasons)
        seasons += _season(draws, periods[1]) * between(0.05, 1) * some(0.3)
    elif len(periods) > 1:
        year = periods[-1]
        wave = np.sin(2 * np.pi * (draws.times / year + draws.uniform(0, 1)))
        shape = np.where(some(0.4), wave, draws.harmonics(year, between(0.005, 0.2)))
        seasons += shape * between(0.15, 3) * some(0.55)
        seasons += draws.peaks(year) * between(1, 12) * some(0.25)
    if len(periods) > 2:
        month = np.where(some(0.5), 3 * draws.peaks(periods[1]), draws.harmonics(periods[1], 0.01))
        seasons += month * between(0.2, 6) * some(0.2)

    noise = between(0.02, 1) * some(0.9) * draws.shocks()
    noise *= np.exp(draws.uniform(0, 0.7) * some(0.5) * draws.wander(5, 500))
    bursts = draws.events(between(0.001, 0.05) * some(0.3)) * draws.rng.exponential(
        size=draws.shape
    )
    bursts = filtered(bursts, np.exp(-1 / between(0.2, 15))) * between(1, 8) * draws.sign(0.75)
    values = _level(draws, family) * between(0.3, 1.2) + seasons + noise + bursts
    return _linked(draws, (values - np.median(values, axis=0)) / (values.std(axis=0) + 1e-9))


def _linked(draws: Draws, z: Array) -> Array:
    """Turn values of unit size into skewed, cut off, counted, capped or merely shifted ones."""
    between, kind = draws.between, draws.uniform(0, 1)
    skewed = np.exp(np.clip(z * between(0.05, 1.1), -8, 8))
    counted = (kind > 0.4) & (kind < 0.52)
    skewed[:, counted] = draws.rng.poisson((skewed * between(0.5, 200))[:, counted])
    cut = np.maximum(z + draws.uniform(-0.7, 1.5), 0)
    cut = np.where(draws.some(0.3), np.minimum(cut, draws.uniform(1, 3)), cut)
    cut += between(0.1, 5) * draws.some(0.3)
    shifted = np.where(kind < 0.88, z - z.min(axis=0) + between(0.1, 20), z)
    return np.where(kind < 0.52, np.where((kind > 0.3) & ~counted, cut, skewed), shifted)


def oscillating(draws: Draws, family: Family) -> Array:
    """Sunspots, predators and commodities: a cycle that keeps neither its length nor its height."""
    between, some = draws.between, draws.some
    length = between(8, family.longest / 8)
    pace = np.exp(between(0.03, 0.3) * persistent(draws.normal(), np.exp(-2 / length))) / length
    phase = 2 * np.pi * (pace.cumsum(axis=0) + draws.uniform(0, 1))
    wave = np.sin(phase + draws.uniform(-0.6, 0.6) * np.sin(phase))
    height = np.exp(between(0.05, 0.5) * persistent(draws.normal(), np.exp(-0.5 / length)))
    noise = between(0.03, 0.3) * draws.shocks() + between(0.03, 0.3) * draws.wander(1, 30)
    peaks = np.maximum(height * (1 + wave) * (1 + noise) + 0.2 * noise, 0) ** draws.uniform(1, 1.7)
    return np.where(some(0.5), peaks, _linked(draws, height * wave + noise))


def daylight(draws: Draws, family: Family) -> Array:
    """Sun, opening hours and batch jobs: an amount that varies, inside hours that hardly do."""
    between, some, day = draws.between, draws.some, family.periods[0]
    phases = 2 * np.pi * (draws.times / day + draws.uniform(0, 1))
    dusk = draws.uniform(-0.4, 0.5) + between(0.01, 0.3) * some(0.5) * np.sin(
        draws.times / (58 * day) + draws.uniform(0, 7)
    )
    sun = np.maximum(np.sin(phases) - dusk, 0) ** draws.uniform(0.5, 1.5)
    hours = np.maximum(draws.repeated(draws.blocks(day)) - 0.05 * some(0.7), 0)
    if len(family.periods) > 1:
        hours *= np.where(some(0.7), _weekdays(draws, day, family.periods[1]), 1)
    logs = between(0.03, 0.7) * draws.wander(day / 10, 3 * day, heavy=0.4)
    logs += between(0.02, 0.6) * draws.shocks() + between(0.02, 0.5) * draws.wander(day, 50 * day)
    clouds = np.where(some(0.3), np.minimum(np.exp(logs), 1.1), np.exp(logs))
    values = np.where(some(0.45), sun, hours) * clouds
    values += between(0.01, 0.5) * some(0.4) * np.exp(between(0.03, 0.5) * draws.wander(1, 300))
    counted = some(0.25)
    values[:, counted] = draws.rng.poisson((values * between(2, 300))[:, counted])
    return values


def mishaps(draws: Draws, values: Array, family: Family) -> Array:
    """Add what happens once and not again: outages, stock-outs, glitches, rounding and gaps."""
    between, some, n = draws.between, draws.some, family.longest
    history = values[n // 2 : n]
    size, usual = history.std(axis=0), np.median(history, axis=0)
    positive = history.min(axis=0) >= 0
    busy = 0.15 if family.is_slow else 1.0
    for chance in (0.65 if family.make is textbook else 0.28, 0.1):
        length = np.where(some(0.2), np.inf, between(1, min(n / 8, 300) + 1))
        lasting = draws.spans(draws.uniform(0, 1.05) * n, length)
        moved = np.where(some(0.5), values, usual) + size * between(2, 60) * draws.sign(0.35)
        moved = np.where(
            positive & (some(0.5) | (moved < 0)), values * draws.uniform(0, 0.6) * some(0.9), moved
        )
        values = np.where(lasting & some(chance * busy), moved, values)
    # Some series have not been launched yet, and some are discontinued.
    edge = n * (1 - between(0.05, 0.9))
    unsold = np.where(
        some(0.85 if family.make is intermittent else 0.4), draws.times < edge, draws.times > edge
    )
    rare = 0.3 if family.make is intermittent else 0.035
    values = np.where(unsold & positive & some(rare), 0, values)
    # Most runs of zeros last two or three rows, and then the series goes on as it was.
    starts = draws.events(
        between(0.3, 4)
        / min(n, 400)
        * (positive & some((0.85 if family.make is textbook else 0.5) * busy))
    )
    for extra in range(1, 4):
        starts[extra:] |= (
            starts[:-extra]
            & ~np.roll(starts, extra + 1, 0)[extra:]
            & draws.events(0.8 / extra**3)[extra:]
        )
    values = np.where(starts, 0, values)
    glitches = draws.events(between(0.3, 5) / min(n, 600) * some(0.12 * busy))
    values = values + glitches * size * between(3, 100) * np.where(positive, 1, draws.sign())
    grain = np.where(size > 0, size, 1) * between(0.03, 0.7)
    values = np.where(some(0.06) & (size > 0), np.round(values / grain) * grain, values)

    missing = draws.events(between(0.005, 0.6) * some(0.08))
    missing |= draws.spans(draws.uniform(0, 1) * n, between(2, n / 4 + 2)) & some(0.06)
    if family.periods and family.periods[0] == 7:
        missing |= (draws.times % 7 == 0) & draws.events(0.9) & some(0.08)
    return np.where(missing, np.nan, values)


DAYS = (7, 30, 365)
FAMILIES = (
    Family(economic, 0.100, (), 5, 60, 8, 1),
    Family(economic, 0.025, (), 1, 100, 12, 4),
    Family(economic, 0.020, (), 1, 256, 18, 12),
    Family(economic, 0.010, (), 30, 600, 26, 52),
    Family(economic, 0.090, (4,), 5, 130, 10, 4),
    Family(economic, 0.140, (12,), 10, 350, 24, 12),
    Family(economic, 0.035, (52,), 30, 400, 40, 52),
    Family(economic, 0.015, (7,), 10, 256, 30, 150),
    Family(economic, 0.010, DAYS, 40, 1200, 60, 365),
    Family(maturing, 0.004, (), 8, 50, 8, 1),
    Family(maturing, 0.008, (), 20, 120, 24, 12),
    Family(maturing, 0.003, (4,), 12, 70, 10, 4),
    Family(maturing, 0.024, (12,), 20, 90, 24, 12),
    Family(maturing, 0.003, (52,), 40, 300, 40, 52),
    Family(textbook, 0.020, (), 4, 256, 30),
    Family(textbook, 0.005, (), 100, 1500, 300),
    Family(textbook, 0.006, (4,), 8, 60, 12),
    Family(textbook, 0.008, (7,), 14, 256, 30),
    Family(textbook, 0.022, (12,), 14, 200, 24),
    Family(textbook, 0.006, (12,), 18, 40, 18),
    Family(textbook, 0.006, (52,), 40, 550, 52),
    Family(textbook, 0.012, (52,), 53, 130, 30),
    Family(textbook, 0.022, DAYS, 60, 2200, 90),
    Family(textbook, 0.026, DAYS, 200, 800, 40),
    Family(textbook, 0.025, (24, 168), 48, 2500, 400),
    Family(textbook, 0.003, (720,), 1000, 5000, 1500),
    Family(intermittent, 0.015, (), 4, 256, 20),
    Family(intermittent, 0.012, DAYS, 21, 800, 30),
    Family(intermittent, 0.004, (52,), 21, 200, 26),
    Family(intermittent, 0.025, (12,), 10, 100, 12),
    Family(adoption, 0.008, (), 8, 80, 12),
    Family(adoption, 0.014, DAYS, 30, 400, 40),
    Family(measured, 0.020, (), 12, 300, 30),
    Family(measured, 0.030, (), 100, 3000, 700),
    Family(measured, 0.015, (12,), 24, 800, 24, 12),
    Family(measured, 0.035, (52,), 40, 1000, 52, 52),
    Family(measured, 0.012, (7,), 14, 800, 60),
    Family(measured, 0.045, DAYS, 30, 1000, 45, 365),
    Family(measured, 0.030, DAYS, 400, 3200, 120, 365),
    Family(measured, 0.008, (5, 22, 261), 30, 2000, 60, 261),
    Family(measured, 0.015, (24,), 40, 2000, 200),
    Family(measured, 0.085, (24, 168), 60, 3000, 500),
    Family(measured, 0.015, (48, 336), 150, 3000, 500),
    Family(measured, 0.012, (96, 672), 300, 4500, 700),
    Family(measured, 0.012, (288, 2016), 600, 10000, 900),
    Family(measured, 0.006, (130,), 300, 3000, 300),
    Family(oscillating, 0.010, (), 100, 1500, 60),
    Family(oscillating, 0.012, (12,), 200, 2400, 48),
    Family(daylight, 0.028, (24, 168), 60, 3000, 400),
    Family(daylight, 0.008, (96, 672), 300, 4500, 600),
    Family(daylight, 0.008, (288, 2016), 600, 10000, 900),
)
