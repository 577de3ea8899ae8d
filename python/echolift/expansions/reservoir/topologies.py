"""Ways to wire a reservoir. Each returns float64 weights at their final scale."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._core.wiring import compress_rows
from ..._utils.estimator import shallow_copy
from ..._utils.runtime import interruptible, require_memory
from ..._utils.typing import Array
from .matrices import Weights
from .radius import radius_of

LINKS_PER_UNIT = 10
BUNDLE = 16  # units: one cache line in float32, and a whole number of vectors on any CPU


class NoLoopError(ValueError):
    """The links drawn form no loop. Another draw with the same settings may have one."""


class Wiring(NamedTuple):
    """What a topology is asked for."""

    n_units: int
    radius: float
    density: float | None
    distribution: str
    rng: np.random.Generator


def draw(rng: np.random.Generator, distribution: str, shape: int | tuple[int, ...]) -> Array:
    """Return weights that are uniform on (-1, 1) or standard normal."""
    return rng.uniform(-1, 1, shape) if distribution == "uniform" else rng.normal(size=shape)


def _total_links(wiring: Wiring) -> int:
    n = wiring.n_units
    total = n * min(n, LINKS_PER_UNIT) if wiring.density is None else round(wiring.density * n * n)
    require_memory(80 * total, f"a reservoir with {total:,} links", "lower n_units or density")
    return total


def _sources(rng: np.random.Generator, n: int, rows: int, total: int) -> tuple[Array, Array]:
    """Share out `total` links among `rows`, and draw distinct units for the links of each row.

    Returns a table of units, and the number at the start of each row that are in use.
    """
    counts = np.full(rows, total // rows)
    if total % rows:
        counts[rng.choice(rows, total % rows, replace=False)] += 1
    most = -(-total // rows)
    if most > n // 8:
        return rng.permuted(np.arange(n)[None].repeat(rows, 0), axis=1)[:, :most], counts
    # Adding 0, 1, 2... to sorted draws makes them distinct; a rotation evens out the ends.
    columns = np.sort(rng.integers(n - most + 1, size=(rows, most)), axis=1) + np.arange(most)
    return rng.permuted((columns + rng.integers(n, size=(rows, 1))) % n, axis=1), counts


def _weighted(wiring: Wiring, columns: Array, counts: Array, total: int) -> Weights:
    values = draw(wiring.rng, wiring.distribution, total)
    # The constructor's checks would take longer than the draw.
    weights = shallow_copy(_without_links(wiring.n_units))
    weights.data, weights.indices, weights.indptr = compress_rows(columns, counts, values)
    weights.has_canonical_format = True
    return weights


@functools.lru_cache(maxsize=1)
def _without_links(n: int) -> Weights:
    return sparse.csr_array((n, n))


def random_links(wiring: Wiring) -> Weights:
    """Return unscaled weights in which all units have the same number of inputs, give or take one.

    Even rows need no padding in the kernels, and leave no unit cut off.
    """
    n, total = wiring.n_units, _total_links(wiring)
    return _weighted(wiring, *_sources(wiring.rng, n, n, total), total)


def bundled(wiring: Wiring) -> Weights:
    """Each bundle of adjacent units reads runs of adjacent units, with a weight for each link.

    A link of a whole bundle is then one vector load. The kernels find the pattern in the matrix.
    """
    n = wiring.n_units
    n_bundles = -(-n // BUNDLE)
    firsts, counts = _sources(wiring.rng, n, n_bundles, round(_total_links(wiring) * n_bundles / n))
    bundle, within = np.divmod(np.arange(n), BUNDLE)
    columns, counts = (firsts[bundle] + within[:, None]) % n, counts[bundle]
    weights = _weighted(wiring, columns, counts, int(counts.sum()))
    # The last digits of a measured radius depend on the CPU, and the matrix must not.
    return scaled_to_radius(weights, wiring, lambda W: float(np.float32(radius_of(W))))


def scaled_to_radius(
    weights: Weights, wiring: Wiring, measure: Callable[[Weights], float] = radius_of
) -> Weights:
    """Scale `weights` in place, so that their `measure` is the radius asked for."""
    if wiring.radius == 0:
        return sparse.csr_array(weights.shape)
    radius = measure(weights)
    if radius == 0:
        raise NoLoopError(
            f"density={wiring.density!r} left the {wiring.n_units} units without any loop, so no "
            f"scaling reaches spectral_radius={wiring.radius!r}; raise density or n_units"
        )
    weights.data *= wiring.radius / radius
    return weights


def yildiz(wiring: Wiring) -> Weights:
    """The recipe of Yildiz, Jaeger and Kiebel: the radius is that of |W|, whatever the signs."""
    return scaled_to_radius(random_links(wiring), wiring, lambda W: radius_of(abs(W)))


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
    "bundled": bundled,
    "yildiz": yildiz,
    "ring": lambda wiring: chain(wiring, closed=True),
    "delay_line": lambda wiring: chain(wiring, closed=False),
    "orthogonal": orthogonal,
}
