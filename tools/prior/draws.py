"""Random parts of made-up series. Arrays are (row, series)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Draws:
    """Random numbers for a batch of series: one per series, or one per row of each."""

    def __init__(self, rng: np.random.Generator, n_rows: int, count: int) -> None:
        self.rng, self.n_rows, self.count = rng, n_rows, count
        self.shape = n_rows, count
        self.times = np.arange(n_rows, dtype=float)[:, None]

    def between(self, low: float, high: float) -> Array:
        """Return one value per series, uniform in its logarithm."""
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def uniform(self, low: float, high: float) -> Array:
        return self.rng.uniform(low, high, self.count)

    def some(self, share: float) -> NDArray[np.bool_]:
        return self.rng.random(self.count) < share

    def sign(self, rising: float = 0.5) -> Array:
        return np.where(self.some(rising), 1.0, -1.0)

    def normal(self) -> Array:
        return self.rng.standard_normal(self.shape)

    def events(self, rate: Array | float) -> NDArray[np.bool_]:
        return self.rng.random(self.shape) < rate

    def shocks(self, heavy: float = 0.5) -> Array:
        """Return white noise, of which a share of the series have heavy tails."""
        tails = np.where(self.some(heavy), self.between(1.5, 5), 1)
        return (
            self.normal() * np.where(self.events(0.06), tails, 1) / np.sqrt(0.94 + 0.06 * tails**2)
        )

    def wander(self, shortest: float, longest: float, heavy: float = 0.0) -> Array:
        """Return noise of unit size whose memory, in rows, lies between these."""
        shocks = self.shocks(heavy) if heavy else self.normal()
        return persistent(shocks, np.exp(-1 / self.between(shortest, longest)))

    def swings(self, shortest: float, longest: float) -> Array:
        """Return a cycle of about unit size whose length and height keep changing."""
        length = self.between(shortest, longest)
        kept = np.exp(-1 / (length * self.between(0.3, 10)))
        shocks = (self.normal() + 1j * self.normal()) * np.sqrt(1 - kept**2)
        shocks[0] /= np.sqrt(1 - kept**2)
        return filtered(shocks, kept * np.exp(2j * np.pi / length)).real

    def spans(self, starts: Array, lengths: Array) -> NDArray[np.bool_]:
        return (self.times >= starts) & (self.times < starts + lengths)

    def repeated(self, cycle: Array) -> Array:
        return cycle[np.arange(self.n_rows) % len(cycle)]

    def harmonics(self, period: int, changing: Array | float) -> Array:
        """Return a season of about unit size, of which a share `changing` is new in each cycle."""
        orders = np.arange(1, period // 2 + 1)[:, None]
        sizes = orders ** -self.uniform(0.3 * (period > 24), 2.5)
        sizes /= np.linalg.norm(sizes, axis=0)
        shape = (self.n_rows // period + 2, len(orders), self.count)
        weights = sum(
            persistent(self.rng.standard_normal(shape), 1 - changing) * z for z in (1, 1j)
        )
        spectra = np.pad(weights * sizes, [(0, 0), (1, 0), (0, 0)])
        cycles = np.fft.irfft(spectra, period, axis=1) * period / 2
        # Each cycle fades into the next, so that there is no seam.
        share = np.arange(period)[:, None] / period
        cycles = cycles[:-1] * (1 - share) + cycles[1:] * share
        return cycles.reshape(-1, self.count)[: self.n_rows]

    def blocks(self, period: int) -> Array:
        """Return one cycle, between 0 and 1, that is high for some hours and has soft edges."""
        phases = np.arange(period)[:, None] / period
        cycle = np.zeros((period, self.count))
        for chance in (1, 0.5, 0.3):
            away = np.abs((phases - self.uniform(0, 1) + 0.5) % 1 - 0.5)
            edge = (self.between(0.03, 0.33) - away) / self.between(0.002, 0.06)
            cycle += self.some(chance) * self.uniform(0.3, 1) * (1 + np.tanh(edge))
        return cycle / np.maximum(cycle.max(axis=0), 1e-3)

    def peaks(self, period: int) -> Array:
        """Return a season of a few short peaks and dips, as feasts and paydays make."""
        cycle, series = np.zeros((period, self.count)), np.arange(self.count)
        for chance in (1, 0.6, 0.5, 0.3, 0.3, 0.2):
            phase = self.rng.integers(period, size=self.count)
            height = self.some(chance) * self.sign(0.7) * self.between(0.2, 1)
            width = self.between(0.5, max(1.0, min(period / 10, 8))).round()
            for back in range(8):
                cycle[(phase - back) % period, series] += (
                    height * (back < np.maximum(width, 1)) / (1 + back / 2)
                )
        return self.repeated(cycle) * np.exp(self.between(0.02, 0.35) * self.normal())


def filtered(shocks: Array, kept: Array | float) -> Array:
    """Add to each row a share of the row before, in place."""
    for t in range(1, len(shocks)):
        shocks[t] += kept * shocks[t - 1]
    return shocks


def persistent(shocks: Array, kept: Array | float) -> Array:
    """Return an autoregression of order one, with the variance of its shocks."""
    out = shocks * np.sqrt(1 - np.square(kept))
    out[0] = shocks[0]
    return filtered(out, kept)
