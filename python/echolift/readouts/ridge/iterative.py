"""Ridge by conjugate gradients, preconditioned by the Gram matrix of a sample of the rows.

A pass costs about as much as making the features, where the full Gram matrix costs their number
squared. Each pass shrinks the objective's excess by about the ratio of sampled rows to features.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._core import ridge as core
from ..._engine.blocks import Block, Blocks, Passes
from ..._utils.typing import Array
from .problem import EPS, cholesky, solve_factored
from .statistics import Statistics

_ROWS_PER_FEATURE = 24
_USUAL_PASSES = 6


class Solution(NamedTuple):
    coef: Array
    intercept: Array
    alpha: float
    passes: int
    excess: float


def _sample_size(blocks: Blocks) -> int:
    return max(2000, _ROWS_PER_FEATURE * blocks.n_features)


def is_long_enough(blocks: Blocks) -> bool:
    """Tell whether there are more rows than the sample would take."""
    return blocks.n_rows > _sample_size(blocks)


def is_faster(blocks: Blocks) -> bool:
    """Tell whether iterating would halve a direct fit that takes some seconds."""
    if blocks.row_cost is None:
        return False
    entries = blocks.n_features**2
    iterating = _sample_size(blocks) * entries + _USUAL_PASSES * blocks.n_rows * blocks.row_cost
    return blocks.n_rows * entries > max(2 * iterating, 1e12)


@dataclass(frozen=True)
class _ReadPasses:
    """Passes over blocks of any origin."""

    blocks: Blocks

    def sample(self, share: float, rng: np.random.Generator) -> Iterator[Block]:
        for features, targets, weights in self.blocks.read():
            chosen = rng.random(len(features)) < share
            yield Block(
                features[chosen], targets[chosen], None if weights is None else weights[chosen]
            )

    def product(self, shift: Array, vectors: Array) -> Array:
        out = np.zeros_like(vectors)
        for block in self.blocks.read():
            core.add_product(*block, shift, vectors, out)
        return out


def _preconditioner(gram: Array, penalty: Array) -> Callable[[Array], Array]:
    matrix = gram + np.triu(gram, 1).T + np.diag(penalty)
    # Scaling keeps any extra damping in proportion to each column.
    scale = 1 / np.sqrt(matrix.diagonal())
    matrix *= np.outer(scale, scale)
    damping = 0.0
    while (factor := cholesky(matrix, damping)) is None:
        damping = max(100 * damping, 100 * EPS)
    upper = factor.T
    return lambda rows: solve_factored([upper], (rows * scale).T).T * scale


def solve_iteratively(
    blocks: Blocks,
    choose_alpha: Callable[[Statistics], float],
    *,
    centred: bool,
    factors: Array | None,
    tol: float,
    max_iter: int,
) -> Solution:
    """Solve for every target at once, each with its own step lengths."""
    passes: Passes = blocks.passes or _ReadPasses(blocks)
    n, m = blocks.n_features, blocks.n_targets
    share = _sample_size(blocks) / blocks.n_rows
    sampled = replace(blocks, read=lambda: passes.sample(share, np.random.default_rng(0)))
    sample = Statistics(n, m, centred=centred).extended(sampled, precise=False)
    if sample.n_rows == 0:
        raise ValueError("too few rows have a weight for solver='cg' to sample them")
    # The best alpha is the ratio of noise to signal, which does not depend on the number of rows.
    alpha = choose_alpha(sample)

    free = slice(0 if centred else 1, 1 + n)  # the columns of Z that have weights
    penalty = np.r_[0.0, alpha * (np.ones(n) if factors is None else factors)][free]
    precondition = _preconditioner(sample.matrix[free, free] / share, penalty)

    def times_gram(weights: Array, targets: Array) -> tuple[Array, Array]:
        vectors = np.zeros((m, 1 + n + m))
        vectors[:, free], vectors[:, 1 + n :] = weights, targets
        product = passes.product(sample.shift, vectors)
        if not np.isfinite(product).all():
            raise ValueError("the features or targets are so large that their squares overflow")
        return product[:, free] + penalty * weights, _dots(product, vectors) + weights**2 @ penalty

    weights = precondition(sample.matrix[free, 1 + n :].T / share)
    gradient, objective = times_gram(weights, -np.eye(m))
    rounding = 1e4 * EPS**2 * sample.squares / share + np.finfo(float).tiny
    direction, previous = np.zeros_like(weights), np.ones(m)
    for iteration in range(max_iter + 1):
        step = precondition(gradient)
        gap = _dots(step, gradient)
        # The gap would be the excess itself if the sample were exact. Doubling it covers its error.
        excess = float(np.max(2 * gap / np.maximum(objective, rounding / tol)))
        if excess <= tol or iteration == max_iter:
            break
        direction = _ratio(gap, previous)[:, None] * direction - step
        change, curvature = times_gram(direction, np.zeros((m, m)))
        length = _ratio(gap, curvature)
        weights += length[:, None] * direction
        gradient += length[:, None] * change
        objective -= length * gap
        previous = gap
    if excess > tol:
        warnings.warn(
            f"solver='cg' stopped at max_iter={max_iter} with the objective up to {excess:.1e} "
            "above its least. Rare rows may differ from all that it sampled; raise max_iter, or "
            "use solver='cholesky'",
            ConvergenceWarning,
            stacklevel=2,
        )
    coef = weights[:, -n:]
    intercept = sample.shift[n:] - coef @ sample.shift[:n] + (weights[:, 0] if centred else 0)
    return Solution(coef, intercept, alpha, iteration + 2, excess)


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)


def _ratio(a: Array, b: Array) -> Array:
    """A target that is already fitted exactly gives 0 / 0, and takes no step."""
    return np.divide(a, b, out=np.zeros_like(a), where=b > 0)
