"""Seeds in the form that cpp/echolift/core/random.hpp takes, and `numpy.random.default_rng` too."""

from typing import Any, TypeAlias

import numpy as np

from .._core import wiring
from .params import SEED_LIMIT, as_seed
from .typing import Array, Seed

# A number in at least four 32-bit words, and then the numbers of a spawned child.
Words: TypeAlias = list[int]


def _words(*numbers: int, least: int = 4) -> Words:
    words = [n >> low & 0xFFFFFFFF for n in numbers for low in range(0, n.bit_length() or 1, 32)]
    return words + [0] * (least - len(words))


def seed_words(random_state: Seed) -> Words:
    """Return the seed of the generator that `make_rng` would give."""
    return _words(as_seed(random_state))


def spawned_words(rng: np.random.Generator, count: int) -> list[Words]:
    """Spawn children of `rng`, and return their seeds. Those drive PCG64, whatever its kind."""
    parent: Any = rng.bit_generator.seed_seq
    words = _words(*map(int, np.array(parent.entropy, object).flat))
    return [words + _words(*map(int, child.spawn_key), least=0) for child in parent.spawn(count)]


def first_seed(random_state: Seed) -> int:
    """Return what `draw_seed` would first give, without the time that `make_rng` takes."""
    return first_seed_of(seed_words(random_state))


def first_seed_of(words: Words) -> int:
    return wiring.first_below(words, SEED_LIMIT)


def fill_normal(halves: Array, out: Array) -> None:
    """Draw for a compiled generator, whose state and increment come in 64-bit halves."""
    state, increment = (int(high) << 64 | int(low) for high, low in halves.reshape(2, 2))
    bits: Any = np.random.PCG64(0)
    bits.state = bits.state | {"state": {"state": state, "inc": increment}}
    np.random.Generator(bits).standard_normal(out=out)
    halves[0], halves[1] = divmod(bits.state["state"]["state"], 2**64)
