"""Made-up signals that several test files share."""

import numpy as np


def tones(n, seed=0, channels=2, noise=0.3, lengths=(20, 50)):
    """Three pitches, at random phases and lengths, sorted by class."""
    rng = np.random.default_rng(seed)
    y = np.sort(np.arange(n) % 3)
    X = []
    for label in y:
        t = np.arange(rng.integers(*lengths))[:, None]
        wave = np.sin(t * (0.3 + 0.5 * label) + rng.uniform(0, 7, channels))
        X.append(wave + noise * rng.normal(size=wave.shape))
    return X, y


def tank(n, seed):
    """A pump's voltage, which changes slowly, and the level of the second of two tanks."""
    rng = np.random.default_rng(seed)
    u = np.interp(np.arange(n), np.arange(0, n + 40, 40), rng.uniform(1, 6, (n + 39) // 40 + 1))
    upper, lower, y = 5.0, 5.0, np.empty(n)
    for t in range(n):
        upper += 0.04 * u[t] - 0.06 * upper**0.5
        y[t] = lower = lower + 0.06 * (upper**0.5 - lower**0.5)
    return u[:, None], y + rng.normal(0, 0.02, n)


def resonator(n, seed):
    """A random force, and the position of a lightly damped mass on a hardening spring."""
    u, y = np.random.default_rng(seed).normal(size=n), np.zeros(n + 2)
    for t in range(n):
        y[t + 2] = 1.6 * y[t + 1] - 0.92 * y[t] - 0.05 * y[t + 1] ** 3 + 0.15 * u[t]
    return u[:, None], y[2:]
