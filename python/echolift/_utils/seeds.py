"""Random generators that start quickly, since seeding NumPy's own is a tenth of a short fit."""

from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from .._core import wiring
from .params import as_seed
from .typing import Array, Seed


class _Seeds(ISpawnableSeedSequence):
    """Gives the states that a `numpy.random.SeedSequence` would."""

    def __init__(self, words: list[int]) -> None:
        self._words, self._n_spawned = words, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        size = n_words * np.dtype(dtype).itemsize // 4
        return wiring.seeded_state(self._words, size).view(dtype)

    def spawn(self, n_children: int) -> list["_Seeds"]:
        first, self._n_spawned = self._n_spawned, self._n_spawned + n_children
        return [_Seeds([*self._words, child]) for child in range(first, self._n_spawned)]


def quick_rng(random_state: Seed) -> np.random.Generator:
    """Return a generator with the numbers of `make_rng`. It cannot be saved, so do not keep it."""
    seed = as_seed(random_state)
    words = [(seed >> low) & 0xFFFFFFFF for low in range(0, max(seed.bit_length(), 128), 32)]
    return np.random.Generator(np.random.PCG64(_Seeds(words)))  # type: ignore[arg-type]
