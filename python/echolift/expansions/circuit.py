"""The cortical microcircuit of Maass, Natschlaeger and Markram (2002), and how to draw one.

Times are in ms, potentials in mV and currents in nA; a membrane's resistance is 1 MOhm. Tables
are indexed by kind, excitatory and then inhibitory, and those of synapses by [source, target].
"""

import numpy as np

from .._utils.runtime import require_memory
from .._utils.typing import Array

THRESHOLD, RESET = 15.0, 13.5
CURRENT_TAUS = (3.0, 6.0)
INPUT_WEIGHTS = np.array([18.0, 9.0])

CONNECTION = np.array([[0.3, 0.2], [0.4, 0.1]])
WEIGHTS = np.array([[30.0, 60.0], [-19.0, -19.0]])
DELAYS = np.array([[1.5, 0.8], [0.8, 0.8]])
USE = np.array([[0.5, 0.05], [0.25, 0.32]])
DEPRESSION = np.array([[1100.0, 125.0], [700.0, 144.0]])
FACILITATION = np.array([[50.0, 1200.0], [20.0, 60.0]])


def draw_links(
    grid: tuple[int, ...], kinds: Array, reach: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return sources and targets, sorted, with each pair joined at `C exp(-(distance / reach)^2)`.

    All pairs at one offset are equally likely, so the links are drawn an offset at a time, and the
    work grows with their number and not with that of the pairs.
    """
    size = np.array(grid)
    offsets = np.indices(tuple(2 * size - 1)).reshape(len(grid), -1).T - (size - 1)
    offsets = offsets[offsets.any(axis=1)]
    with np.errstate(over="ignore"):
        chance = CONNECTION.max() * np.exp(-((offsets / reach) ** 2).sum(axis=1))
    room = size - np.abs(offsets)
    # A Poisson number of darts at this rate hits each pair independently, with that chance.
    rates = -np.log1p(-chance) * room.prod(axis=1)
    require_memory(
        200 * rates.sum(), f"wiring {len(kinds):,} neurons with reach={reach:g}", "lower reach"
    )
    darts = np.repeat(np.arange(len(offsets)), rng.poisson(rates))
    starts = rng.integers(room[darts]) + np.maximum(-offsets[darts], 0)
    ends = [np.ravel_multi_index(tuple(end.T), grid) for end in (starts, starts + offsets[darts])]
    sources, targets = np.divmod(np.unique(ends[0] * len(kinds) + ends[1]), len(kinds))
    kept = rng.random(len(sources)) * CONNECTION.max() < CONNECTION[kinds[sources], kinds[targets]]
    return sources[kept], targets[kept]


def vary(means: Array, variability: float, rng: np.random.Generator) -> Array:
    """Return gamma-distributed values, which keep their signs, with this relative deviation."""
    if variability < 1e-12:
        return means
    return means * rng.gamma(variability**-2, variability**2, means.shape)
