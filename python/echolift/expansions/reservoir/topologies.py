"""Ways to wire a reservoir. Each returns float64 weights at their final scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._utils.runtime import interruptible, require_memory
from ..._utils.typing import Array
from .matrices import Weights
from .radius import spectral_radius

LINKS_PER_UNIT = 10


class NoLoopError(ValueError):
    """The links drawn form no loop. Another draw with the same settings may have one."""


@dataclass(frozen=True)
class Wiring:
    """What a topology is asked for."""

    n_units: int
    radius: float
    density: float | None
    distribution: str
    rng: np.random.Generator


def draw(rng: np.random.Generator, distribution: str, shape: int | tuple[int, ...]) -> Array:
    """Return weights that are uniform on (-1, 1) or standard normal."""
    return rng.uniform(-1, 1, shape) if distribution == "uniform" else rng.normal(size=shape)


def random_links(wiring: Wiring) -> Weights:
    """Return unscaled weights in which all units have the same number of inputs, give or take one.

    Even rows need no padding in the kernels, and leave no unit cut off.
    """
    n, rng = wiring.n_units, wiring.rng
    total = n * min(n, LINKS_PER_UNIT) if wiring.density is None else round(wiring.density * n * n)
    require_memory(80 * total, f"a reservoir with {total:,} links", "lower n_units or density")
    counts = np.full(n, total // n)
    counts[rng.choice(n, total % n, replace=False)] += 1
    most = int(counts.max())
    if most > n // 8:
        columns = rng.permuted(np.broadcast_to(np.arange(n), (n, n)), axis=1)[:, :most]
    else:
        # Adding 0, 1, 2... to sorted draws makes them distinct; a rotation evens out the ends.
        columns = np.sort(rng.integers(n - most + 1, size=(n, most)), axis=1) + np.arange(most)
        columns = rng.permuted((columns + rng.integers(n, size=(n, 1))) % n, axis=1)
    values = draw(rng, wiring.distribution, total)
    kept = columns[np.arange(most) < counts[:, None]]
    weights = sparse.csr_array((values, kept, np.r_[0, np.cumsum(counts)]), shape=(n, n))
    weights.sort_indices()
    return weights


def scaled_to_radius(weights: Weights, wiring: Wiring, measured: Weights = None) -> Weights:
    """Scale `weights` by the factor that gives them, or `measured`, the radius asked for."""
    if wiring.radius == 0:
        return sparse.csr_array(weights.shape)
    radius = spectral_radius(weights if measured is None else measured)
    if radius == 0:
        raise NoLoopError(
            f"density={wiring.density!r} left the {wiring.n_units} units without any loop, so no "
            f"scaling reaches spectral_radius={wiring.radius!r}; raise density or n_units"
        )
    return weights * (wiring.radius / radius)


def yildiz(wiring: Wiring) -> Weights:
    """The recipe of Yildiz, Jaeger and Kiebel: the radius is that of |W|, whatever the signs."""
    weights = random_links(wiring)
    return scaled_to_radius(weights, wiring, abs(weights))


def chain(wiring: Wiring, *, closed: bool) -> Weights:
    """Each unit feeds the next with one weight, and if `closed` the last feeds the first."""
    n = wiring.n_units
    sources = np.arange(n if closed else n - 1)
    values = np.full(len(sources), wiring.radius)
    return sparse.csr_array((values, ((sources + 1) % n, sources)), shape=(n, n))


def orthogonal(wiring: Wiring) -> Weights:
    """Random orthogonal blocks, with the columns shuffled so that the blocks feed each other.

    That is exactly orthogonal and yet sparse. With one block, it is uniform over such matrices.
    """
    n, rng = wiring.n_units, wiring.rng
    links = LINKS_PER_UNIT if wiring.density is None else max(1, wiring.density * n)
    n_blocks = max(1, round(n / links))
    size, n_larger = divmod(n, n_blocks)
    require_memory(
        80 * n * size, f"a reservoir with {n * size:,} links", "lower n_units or density"
    )
    groups = [(n_larger, size + 1), (n_blocks - n_larger, size)]
    blocks = [_orthogonal_blocks(rng, *group) for group in groups if group[0]]
    return sparse.csr_array(sparse.block_diag(blocks))[:, rng.permutation(n)] * wiring.radius


def _orthogonal_blocks(rng: np.random.Generator, count: int, size: int) -> Weights:
    drawn = rng.normal(size=(count, size, size))
    q, r = interruptible(lambda: np.linalg.qr(drawn), flops=3 * count * size**3)
    # LAPACK's choice of signs would favour some matrices.
    q = q * np.copysign(1, np.diagonal(r, axis1=1, axis2=2))[:, None]
    return sparse.bsr_array((q, np.arange(count), np.arange(count + 1)))


TOPOLOGIES: dict[str, Callable[[Wiring], Weights]] = {
    "random": lambda wiring: scaled_to_radius(random_links(wiring), wiring),
    "yildiz": yildiz,
    "ring": lambda wiring: chain(wiring, closed=True),
    "delay_line": lambda wiring: chain(wiring, closed=False),
    "orthogonal": orthogonal,
}
