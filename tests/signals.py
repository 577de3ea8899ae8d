"""Labelled sequences that several test files share."""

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
