"""Ways to wire a reservoir. Each returns float64 weights."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._core.wiring import draw_links
from ..._utils.estimator import shallow_copy
from ..._utils.runtime import interruptible, require_memory
from ..._utils.seeds import Words, fill_normal
from ..._utils.typing import Array
from .matrices import Weights
from .radius import RadiusMeasure

LINKS_PER_UNIT = 10
BUNDLE = 16  # units: one cache line in float32, and a whole number of vectors on any CPU
LAWS = {"uniform": None, "gaussian": fill_normal}


class Wiring(NamedTuple):
    """What a topology is asked for."""

    n_units: int
    radius: float
    density: float | None
    law: Callable[[Array, Array], None] | None  # one of `LAWS`
    seed: Words


def _total_links(wiring: Wiring) -> int:
    n = wiring.n_units
    total = n * min(n, LINKS_PER_UNIT) if wiring.density is None else round(wiring.density * n * n)
    require_memory(80 * total, f"a reservoir with {total:,} links", "lower n_units or density")
    return total


def _linked(wiring: Wiring, bundle: int, total: int) -> Weights:
    # The constructor's checks would take longer than the draw.
    weights = shallow_copy(_without_links(n := wiring.n_units))
    rows = draw_links(wiring.seed, wiring.law, n, bundle, total, None)
    weights.indptr, weights.indices, weights.data = rows
    weights.has_canonical_format = True
    return weights


@functools.lru_cache(maxsize=1)
def _without_links(n: int) -> Weights:
    return sparse.csr_array((n, n))


def random_links(wiring: Wiring) -> Weights:
    """Return unscaled weights in which all units have the same number of inputs, give or take one.

    Even rows need no padding in the kernels, and leave no unit cut off.
    """
    return _linked(wiring, 1, _total_links(wiring))


def bundled(wiring: Wiring) -> Weights:
    """Return unscaled weights in which each bundle of adjacent units reads runs of such units.

    A link of a whole bundle is then one vector load. The kernels find the pattern in the matrix.
    """
    n_bundles = -(-wiring.n_units // BUNDLE)
    return _linked(wiring, BUNDLE, round(_total_links(wiring) * n_bundles / wiring.n_units))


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
    n, rng = wiring.n_units, np.random.default_rng(wiring.seed)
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


# Each way to draw, and the radius by which its weights must then be scaled, if they must.
TOPOLOGIES: dict[str, tuple[Callable[[Wiring], Weights], RadiusMeasure | None]] = {
    "random": (random_links, RadiusMeasure.EXACT),
    "bundled": (bundled, RadiusMeasure.ROUNDED),
    "yildiz": (random_links, RadiusMeasure.ABSOLUTE),
    "ring": (functools.partial(chain, closed=True), None),
    "delay_line": (functools.partial(chain, closed=False), None),
    "orthogonal": (orthogonal, None),
}
