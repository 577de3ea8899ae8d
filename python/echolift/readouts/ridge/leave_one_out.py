"""The exact error of ridge on each row when it is fitted to all the others."""

import numpy as np

from ..._core import numerics
from ..._core import ridge as core
from ..._core.ridge_path import Centred
from ..._engine.blocks import Blocks
from ..._utils.runtime import block_rows, interruptible, row_slices
from ..._utils.typing import Array
from .dense import EPS, eigenpairs
from .path import AlphaChoice, RidgePath

# Up to this many rows per feature, leverages come so near 1 that 1 - leverage loses its digits.
_DUAL_ROWS = 1.25


def leave_one_out(path: RidgePath, blocks: Blocks, alphas: Array) -> AlphaChoice:
    """Pick among the alphas by their exact errors, as fractions of the targets' sums of squares.

    It takes one more pass over the path's rows. Each is left out with all of its weight.
    """
    centred, n_rows, size = path.centred, path.n_rows, path.size or 1.0
    if n_rows == 1 or not centred.shares.any():
        return path.best(alphas, np.tile(np.sign(centred.shares), (len(alphas), 1)))
    # Plain eigenvalues are the quickest, and will do where every alpha hides their rounding.
    coarse = not path.precise and alphas.min() >= 32 * EPS * size
    if n_rows <= _DUAL_ROWS * blocks.n_features:
        errors = _dual_errors(centred, blocks, alphas, size, coarse=coarse)
    elif coarse:
        XX, XY = path.normal_equations()
        values, directions = eigenpairs(XX)
        loadings = directions.T @ XY
        errors = _primal_errors(path, blocks, alphas, np.maximum(values, 0), directions, loadings)
    else:
        found = path.spectrum
        loadings = np.sqrt(found.values)[:, None] * found.loadings
        errors = _primal_errors(path, blocks, alphas, found.values, found.directions, loadings)
    return path.best(alphas, errors * centred.shares)


def _primal_errors(
    path: RidgePath, blocks: Blocks, alphas: Array, values: Array, axes: Array, loadings: Array
) -> Array:
    """A left-out miss is the residual over 1 - leverage. X'X's eigenpairs give both."""
    gains = 1 / (values[:, None] + alphas)
    errors = np.zeros((len(alphas), blocks.n_targets))
    for block in blocks.read():
        X, Y, share = numerics.centred_rows(path.centred, *block)
        for part in row_slices(len(X), block_rows(len(alphas))):
            basis = X[part] @ axes
            slack = np.maximum(1 - share[part, None] - np.square(basis) @ gains, core.LEAST_SLACK)
            errors += core.squared_misses(basis, gains, loadings, slack, Y[part], None)
    return errors


def _dual_errors(
    centred: Centred, blocks: Blocks, alphas: Array, size: float, *, coarse: bool
) -> Array:
    """With A the inverse of XX' + alpha I, a left-out miss is (A Y)[i] / A[i, i]."""
    parts = [numerics.centred_rows(centred, *block) for block in blocks.read()]
    X, Y, share = map(np.concatenate, zip(*parts, strict=True))
    # The intercept becomes an eigenvector of its own, the largest, which is then left out.
    X = np.column_stack([X / np.sqrt(size), np.sqrt(2 * share)])
    if coarse:
        values, basis = eigenpairs(X @ X.T)
    else:
        U, singular, _ = interruptible(
            lambda: np.linalg.svd(X, full_matrices=len(X) > X.shape[1]), flops=20 * X.size * len(X)
        )
        values, basis = np.pad(singular**2, (0, len(X) - len(singular)))[::-1], U[:, ::-1]
    if centred.mean_share:
        values, basis = values[:-1], basis[:, :-1]
    gains = 1 / (np.maximum(values, 0)[:, None] + np.maximum(alphas / size, EPS**2))
    slack = np.maximum(np.square(basis) @ gains, np.finfo(float).tiny)
    return core.squared_misses(basis, gains, basis.T @ Y, slack, np.zeros_like(Y), None)
