"""Finds the Huber loss's threshold, and an alpha that outliers have not inflated.

Both depend on the residuals, and the residuals on both. So each pass takes them from the present
fit and makes one step, until they settle; the fit is then finished with both held.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._core import numerics
from ..._core.numerics import ClippedSums
from ..._core.ridge import spectral_scores
from ..._engine.blocks import Block, Blocks
from ..._utils.runtime import block_rows, warn
from ..._utils.typing import Array
from ..._utils.validation import as_block
from .huber import HuberProblem, HuberSolution
from .path import AlphaChoice, RidgePath

_SAMPLE_ROWS = 1000, 50_000
_SETTLED = 0.01


def fit_robustly(
    empty: RidgePath,
    blocks: Blocks,
    alphas: Array | None,
    epsilon: float,
    *,
    blend: bool,
    tol: float,
    max_iter: int,
) -> tuple[HuberSolution, Array, AlphaChoice, str]:
    """Fit the blocks with the best of `alphas`, or of all. Also return delta and the solver."""
    path = replace(empty, folds=None).extended(blocks)
    X, Y, row_weights, blocks = _sample(blocks, path.n_rows)
    problem, spreads = HuberProblem(path.centred, blocks), numerics.median_spreads(Y, row_weights)
    alphas = path.candidates() if alphas is None else alphas
    choice = AlphaChoice(float(alphas[0]))
    if choosing := len(alphas) > 1:
        choice = path.best(alphas, path.scores(alphas, auto=blend))
    point = problem.point(*path.solve(choice.alpha))
    precondition = path.preconditioner(choice.alpha)
    passes, settled, tried = 0, False, [(choice.alpha, np.zeros(blocks.n_targets))]
    while not settled and passes < max_iter:
        weights, intercepts = problem.weights(point)
        delta, correction = numerics.huber_thresholds(
            Y - intercepts - X @ weights, row_weights, spreads, epsilon, path.centred.mean_share > 0
        )
        point[0] += correction
        sums = numerics.clipped_sums(path.centred, blocks.read, point, delta)
        if choosing:
            choice = path.best(alphas, _scores(path, point, sums, alphas, blend))
        # Two neighbouring alphas may take turns.
        same = [(choice.alpha == a) & (abs(delta - d) <= _SETTLED * delta) for a, d in tried[-2:]]
        settled = bool(np.any(same, axis=0).all())
        if settled and choosing and empty.folds:
            cleaned = empty.extended(_without_outliers(blocks, weights, intercepts, delta))
            choice, choosing, settled, passes = cleaned.choose(alphas), False, False, passes + 1
        if np.any(choice.alpha != tried[-1][0]):
            precondition = path.preconditioner(choice.alpha)
        point = point - precondition(sums.half_gradient(point, choice.alpha))
        tried.append((choice.alpha, delta))
        passes += 1
    solution = problem.descend(point, precondition, choice.alpha, delta, max_iter, tol)
    if not settled or solution.excess > tol:
        fact = f"with the objective about {solution.excess:.1e} above its least"
        if not settled:
            fact = "before the scale of the residuals had settled"
        message = f"loss='huber' stopped at max_iter={max_iter} {fact}; raise max_iter or epsilon"
        warn(message, ConvergenceWarning)
    # One pass gathered the path, and one the sample.
    solution = solution._replace(passes=2 + passes + solution.passes)
    return solution, delta, choice, path.solver


def _without_outliers(blocks: Blocks, weights: Array, intercepts: Array, delta: Array) -> Blocks:
    """Return the rows with each target moved to within delta of a fit."""

    def read() -> Iterator[Block]:
        for block in blocks.read():
            fitted = block.features @ weights + intercepts
            yield block._replace(targets=block.targets.clip(fitted - delta, fitted + delta))

    return replace(blocks, read=read)


def _sample(blocks: Blocks, n_rows: int) -> tuple[Array, Array, Array, Blocks]:
    """Return about a block of random rows and their weights, and the quickest way to all rows."""
    size = np.clip(block_rows(blocks.n_features + blocks.n_targets), *_SAMPLE_ROWS)
    rng, parts = np.random.default_rng(0), []
    for features, targets, weights in blocks.read():
        weights = np.ones(len(features)) if weights is None else weights
        chosen = (weights > 0) & (rng.random(len(features)) < size / n_rows)
        parts.append((as_block(features[chosen]), targets[chosen], weights[chosen]))
    X, Y, row_weights = map(np.concatenate, zip(*parts, strict=True))

    def read() -> Iterator[Block]:
        if size >= n_rows:
            yield Block(X, Y, row_weights)
            return
        # Products in float32 could not reach `tol` where alpha is small.
        for block in blocks.read():
            yield block._replace(features=as_block(block.features))

    return X, Y, row_weights, replace(blocks, read=read)


def _scores(path: RidgePath, point: Array, sums: ClippedSums, alphas: Array, blend: bool) -> Array:
    """Score the alphas on the fitted values plus the clipped residuals.

    If a share p of the rows is not clipped, the Huber fit is close to a ridge fit with alpha / p
    to the targets `fitted + clipped / p`, which have no outliers.
    """
    spectrum, inside = path.spectrum, np.maximum(sums.inside, 0.1)
    V, roots = spectrum.directions, np.sqrt(spectrum.values)[:, None]
    clipped = V.T @ sums.pull[1:] / roots
    loadings = roots * (V.T @ point[1:]) + clipped / inside
    rest = sums.squares - path.centred.mean_share * sums.pull[0] ** 2 - (clipped**2).sum(axis=0)
    total = (loadings**2).sum(axis=0) + np.maximum(rest, 0) / inside**2
    cleaned = spectrum.values, loadings, np.where(spectrum.total > 0, total, 0)
    return spectral_scores(*cleaned, alphas / inside.mean(), path.centred.free_rows, blend)
