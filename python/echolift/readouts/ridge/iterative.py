"""Ridge by conjugate gradients, preconditioned by the Gram matrix of a sample of the rows.

A pass costs about as much as making the features, where the full Gram matrix costs their number
squared. Each pass shrinks the objective's excess by about the ratio of sampled rows to features.
All but the last are made in float32 where a model can.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._core import numerics
from ..._core import ridge as core
from ..._engine.blocks import Block, Blocks, Passes
from ..._utils.runtime import warn
from ..._utils.typing import Array
from .dense import EPS, cholesky, solve_factored
from .path import AlphaChoice, RidgePath

_ROWS_PER_FEATURE = 24
_USUAL_PASSES = 6


class Solution(NamedTuple):
    coef: Array
    intercept: Array
    choice: AlphaChoice
    passes: int
    excess: float
    path: RidgePath  # stands in for that of all the rows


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
        for block in self.blocks.read():
            yield block.take(rng.random(len(block.features)) < share)

    def product(self, shift: Array, vectors: Array) -> Array:
        out = np.zeros_like(vectors)
        for block in self.blocks.read():
            core.add_product(*block, shift, vectors, out)
        return out

    def rough(self) -> None:
        return None


def _preconditioner(gram: Array, penalty: Array) -> Callable[[Array], Array]:
    matrix = gram + np.triu(gram, 1).T + np.diag(penalty)
    # Scaling keeps any extra damping in proportion to each column.
    scale = 1 / np.sqrt(matrix.diagonal())
    matrix *= np.outer(scale, scale)
    damping = 0.0
    while (factor := cholesky(matrix, damping)) is None:
        damping = max(100 * damping, 100 * EPS)
    return lambda rows: solve_factored([factor], (rows * scale).T).T * scale


def solve_iteratively(
    empty: RidgePath,
    blocks: Blocks,
    choose: Callable[[RidgePath], AlphaChoice],
    *,
    tol: float,
    max_iter: int,
) -> Solution:
    """Solve for every target at once, each with its own step lengths."""
    passes: Passes = blocks.passes or _ReadPasses(blocks)
    n, m, centred = blocks.n_features, blocks.n_targets, empty.statistics.centred
    share = _sample_size(blocks) / blocks.n_rows
    # For independent rows the best alpha is the ratio of noise to signal, whatever their number.
    # Steps of time tell little more than a sample of them does, so there it stands for them all.
    gain = 1 / share if empty.folds else 1

    def read() -> Iterator[Block]:
        for features, targets, weights in passes.sample(share, np.random.default_rng(0)):
            weights = np.ones(len(features)) if weights is None else weights
            yield Block(features, targets, gain * weights)

    path = empty.extended(replace(blocks, read=read))
    if path.n_rows == 0:
        raise ValueError("too few rows have a weight for solver='cg' to sample them")
    choice = choose(path)
    sample = path.with_room_for(blocks.n_rows)
    sample.matrix /= share * gain

    free = slice(0 if centred else 1, 1 + n)  # the columns of Z that have weights
    alphas = np.broadcast_to(choice.alpha, m)
    factors = np.r_[0.0, np.ones(n) if path.factors is None else path.factors][free]
    inverses = {a: _preconditioner(sample.matrix[free, free], a * factors) for a in set(alphas)}

    def precondition(rows: Array) -> Array:
        out = np.empty_like(rows)
        for alpha, inverse in inverses.items():
            out[alphas == alpha] = inverse(rows[alphas == alpha])
        return out

    sums = sample.matrix, sample.squares / (share * gain), sample.shift
    solver, n_rough = numerics.SampledRidge(*sums, np.outer(alphas, factors), precondition, tol), 0
    with suppress(ValueError), np.errstate(all="ignore"):  # What overflows is left to float64.
        if solver.suits_single_precision() and (rough := passes.rough()):
            n_rough = solver.approach(partial(rough.product, sample.shift), _ROWS_PER_FEATURE / 2)
    coef, intercept, n_exact, excess = solver.solve(partial(passes.product, sample.shift), max_iter)
    if excess > tol:
        warn(
            f"solver='cg' stopped at max_iter={max_iter} with the objective up to {excess:.1e} "
            "above its least. Rare rows may differ from all that it sampled; raise max_iter, or "
            "use solver='cholesky'",
            ConvergenceWarning,
        )
    sample.matrix[:, 1 + n :], sample.squares = solver.equivalent_targets()
    sample.n_rows = round(sample.n_rows / share)
    folds = path.folds and replace(path.folds, next_row=blocks.n_rows)
    path = replace(path, statistics=sample, folds=folds)
    return Solution(coef, intercept, choice, 1 + n_rough + n_exact, excess, path)
