"""Finds the Huber loss's threshold, and an alpha that outliers have not inflated.

Both depend on the residuals, and the residuals on both. So each pass takes them from the present
fit and makes one step, until they settle; the fit is then finished with both held.
"""

import functools
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._engine.blocks import Block, Blocks
from ..._utils.runtime import block_rows
from ..._utils.typing import Array
from ..._utils.validation import as_block
from .huber import ClippedSums, HuberProblem, HuberSolution, half_gradient
from .path import RidgePath

_NORMAL_MEDIAN = 0.6744897501960817  # of |r|, for a standard normal r
_SAMPLE_ROWS = 1000, 50_000
_SETTLED = 0.01
# The least scale, as a share of a target's spread. At zero the loss would ignore every row.
_LEAST_SCALE = 1e-6


class RobustFit(NamedTuple):
    solution: HuberSolution
    delta: Array
    alpha: float
    scores: Array | None


def fit_robustly(
    path: RidgePath,
    blocks: Blocks,
    alphas: Array,
    *,
    epsilon: float,
    blend: bool,
    tol: float,
    max_iter: int,
) -> RobustFit:
    """Fit the rows of `path`, which `blocks` reads again, with the best of `alphas`."""
    X, Y, shares, blocks = _sample(blocks, path.n_rows)
    problem, preconditioner = (
        HuberProblem(path.centred, blocks),
        functools.cache(path.preconditioner),
    )
    least = _LEAST_SCALE * _spread(Y, shares)
    scores = path.scores(alphas, blend=blend) if len(alphas) > 1 else None
    tried = [float(alphas[0 if scores is None else scores.argmin()])]
    point = problem.point(*path.solve(tried[0]))
    delta, passes, settled = np.zeros(blocks.n_targets), 0, False
    while not settled and passes < max_iter:
        weights, intercepts = problem.weights(point)
        residuals = Y - intercepts - X @ weights
        middle = _medians(residuals, shares[:, None]) * bool(path.centred.mean_share)
        scale = _medians(np.abs(residuals - middle), shares[:, None]) / _NORMAL_MEDIAN
        previous, delta = delta, epsilon * np.maximum(scale, least)
        # Clipped residuals would move an intercept that is far off by only delta per pass.
        point[0] += np.where(abs(middle) > np.maximum(delta, scale), middle, 0)
        sums = problem.sums(point, delta)
        if scores is not None:
            scores = _scores(path, point, sums, alphas, blend)
        alpha = float(alphas[0 if scores is None else scores.argmin()])
        point = point - preconditioner(alpha)(half_gradient(sums, point, alpha))
        # Two neighbouring alphas may take turns.
        settled = alpha in tried[-2:] and bool((abs(delta - previous) <= _SETTLED * delta).all())
        tried.append(alpha)
        passes += 1
    solution = problem.descend(point, preconditioner(tried[-1]), tried[-1], delta, max_iter, tol)
    if not settled or solution.excess > tol:
        fact = (
            f"with the objective about {solution.excess:.1e} above its least"
            if settled
            else "before the scale of the residuals had settled"
        )
        warnings.warn(
            f"loss='huber' stopped at max_iter={max_iter} {fact}; raise max_iter or epsilon",
            ConvergenceWarning,
            stacklevel=2,
        )
    # One pass gathered the path, and one the sample.
    solution = solution._replace(passes=2 + passes + solution.passes)
    return RobustFit(solution, delta, tried[-1], scores)


def _sample(blocks: Blocks, n_rows: int) -> tuple[Array, Array, Array, Blocks]:
    """Return about a block of random rows and their weights, and the quickest way to all rows."""
    size = np.clip(block_rows(blocks.n_features + blocks.n_targets), *_SAMPLE_ROWS)
    rng, parts = np.random.default_rng(0), []
    for features, targets, weights in blocks.read():
        weights = np.ones(len(features)) if weights is None else weights
        chosen = (weights > 0) & (rng.random(len(features)) < size / n_rows)
        parts.append((as_block(features[chosen]), targets[chosen], weights[chosen]))
    X, Y, shares = map(np.concatenate, zip(*parts, strict=True))

    def read() -> Iterator[Block]:
        if size >= n_rows:
            yield Block(X, Y, shares)
            return
        # Products in float32 could not reach `tol` where alpha is small.
        for block in blocks.read():
            yield block._replace(features=as_block(block.features))

    return X, Y, shares, replace(blocks, read=read)


def _medians(values: Array, weights: Array) -> Array:
    """Return each column's weighted median."""
    order = np.argsort(values, axis=0)
    below = np.take_along_axis(np.broadcast_to(weights, values.shape), order, 0).cumsum(axis=0)
    columns = np.arange(values.shape[1])
    lower, upper = (below < below[-1] / 2).sum(axis=0), (below[:-1] <= below[-1] / 2).sum(axis=0)
    return (values[order[lower, columns], columns] + values[order[upper, columns], columns]) / 2


def _spread(Y: Array, shares: Array) -> Array:
    """Return each target's median distance from its median, over the rows that are not on it."""
    distances = np.abs(Y - _medians(Y, shares[:, None]))
    spread = _medians(distances, shares[:, None] * (distances > 0))
    return np.where(spread > 0, spread, 1)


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
    cleaned = replace(spectrum, loadings=loadings, total=np.where(spectrum.total > 0, total, 0))
    return cleaned.scores(alphas / inside.mean(), path.centred.n_rows, blend=blend)
