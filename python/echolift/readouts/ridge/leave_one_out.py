"""The exact error of ridge on each row when it is fitted to all the others."""

from collections.abc import Callable, Iterator

import numpy as np

from ..._engine.blocks import Blocks
from ..._utils.runtime import block_rows, interruptible, row_slices
from ..._utils.typing import Array
from .centring import Centred, reflect
from .problem import EPS, Spectrum, eigenpairs
from .statistics import Statistics

# Up to this many rows per feature, leverages come so near 1 that 1 - leverage loses its digits.
_DUAL_ROWS = 1.25
_LEAST_SLACK = 1e-9
_MOST_COPIES = 4  # of the average row
_DOUBT_OF_ONE_DIRECTION = 12  # as a logarithm; of four directions it is a sixteenth of that


def left_out_errors(
    centred: Centred,
    spectrum: Callable[[], Spectrum],
    blocks: Blocks,
    alphas: Array,
    *,
    n_rows: int,
    precise: bool,
) -> Array:
    """Return each alpha's error, as a share of each target's sum of squares, averaged."""
    problem, size = centred.problem, centred.problem.size() or 1.0
    varying = problem.total > 0
    if not varying.any():
        return np.zeros(len(alphas))
    if n_rows == 1:
        return np.ones(len(alphas))
    # Plain eigenvalues are the quickest, and will do where every alpha hides their rounding.
    coarse = not precise and alphas.min() >= 32 * EPS * size
    if n_rows <= _DUAL_ROWS * blocks.n_features:
        errors = _dual_errors(centred, blocks, alphas, size, coarse=coarse)
    elif coarse:
        normal = problem.normal()
        values, directions = eigenpairs(normal.XX)
        errors = _primal_errors(
            centred, blocks, alphas, np.maximum(values, 0), directions, directions.T @ normal.XY
        )
    else:
        found = spectrum()
        loadings = np.sqrt(found.values)[:, None] * found.loadings
        errors = _primal_errors(centred, blocks, alphas, found.values, found.directions, loadings)
    return (errors[:, varying] / problem.total[varying]).mean(axis=1)


def _rows(centred: Centred, blocks: Blocks) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the problem's X and Y for the rows that count, and each row's share in the means."""
    for features, targets, weights in blocks.read():
        used = slice(None) if weights is None else np.flatnonzero(weights)
        X, Y = features[used] - centred.feature_means, targets[used] - centred.target_means
        share = np.full(len(X), centred.mean_share)
        if weights is not None:
            roots = np.sqrt(weights[used])[:, None]
            X *= roots
            Y *= roots
            share *= weights[used]
        if centred.prior is not None:
            Y -= X @ centred.prior
        yield centred.scaled(X.T).T, Y, share


def _squared_misses(
    basis: Array, gains: Array, loadings: Array, slack: Array, targets: Array | None
) -> Array:
    """Sum, per alpha and target, ((basis @ (gains * loadings) - targets) / slack)^2."""
    n_targets = loadings.shape[1]
    sums = np.empty((gains.shape[1], n_targets))
    for part in row_slices(len(sums), block_rows(max(basis.shape) * n_targets)):
        misses = np.tensordot(basis, gains[:, part, None] * loadings[:, None], 1)
        if targets is not None:
            misses -= targets[:, None]
        misses /= slack[:, part, None]
        sums[part] = np.einsum("ijk,ijk->jk", misses, misses)
    return sums


def _primal_errors(
    centred: Centred,
    blocks: Blocks,
    alphas: Array,
    values: Array,
    directions: Array,
    loadings: Array,
) -> Array:
    """A left-out miss is the residual over 1 - leverage. X'X = V diag(values) V' gives both."""
    gains = 1 / (values[:, None] + alphas)
    errors = np.zeros((len(alphas), blocks.n_targets))
    for X, Y, share in _rows(centred, blocks):
        for part in row_slices(len(X), block_rows(len(alphas))):
            basis = X[part] @ directions
            slack = np.maximum(1 - share[part, None] - np.square(basis) @ gains, _LEAST_SLACK)
            errors += _squared_misses(basis, gains, loadings, slack, Y[part])
    return errors


def _dual_errors(
    centred: Centred, blocks: Blocks, alphas: Array, size: float, *, coarse: bool
) -> Array:
    """With A the inverse of XX' + alpha I, a left-out miss is (A Y)[i] / A[i, i]."""
    X, Y, share = map(np.concatenate, zip(*_rows(centred, blocks), strict=True))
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
    return _squared_misses(np.ascontiguousarray(basis), gains, basis.T @ Y, slack, None)


class KeptRows:
    """Leave-one-out without a second pass, for statistics that still hold their rows.

    A row's copies would give its target away, so they are left out with it.
    """

    def __init__(self, statistics: Statistics, centred: Centred, spectrum: Spectrum) -> None:
        matrix, n = statistics.matrix, statistics.n_features
        assert spectrum.left is not None
        self._spectrum, self._roots, basis = spectrum, matrix[:, 0], spectrum.left
        self._targets = matrix[:, 1 + n :]
        if centred.prior is not None:
            self._targets = self._targets - matrix[:, 1 : 1 + n] @ centred.prior
        if statistics.centred and len(matrix) > 1:
            basis = reflect(self._roots, np.pad(basis, [(1, 0), (0, 0)]))
        keys = np.einsum("ij,j->i", matrix, np.random.default_rng(0).normal(size=matrix.shape[1]))
        _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
        self._basis, self._copies = basis, counts[groups][:, None]
        # What no alpha can fit. Where there is none, computing it would give only rounding.
        self._rest, self._slack = np.zeros_like(self._targets), np.zeros(self._copies.shape)
        self._n_free = len(np.unique(groups[self._roots > 0])) - statistics.centred
        # Then new rows will be copies too, and leaving all of them out asks the wrong question.
        self.mostly_copies = self._roots @ self._roots > _MOST_COPIES * (self._n_free + 1)
        if basis.shape[1] < self._n_free:
            level = self._roots * np.sqrt(centred.mean_share)
            self._rest = self._targets - np.outer(level, level @ self._targets)
            self._rest -= basis @ spectrum.loadings
            leverages = level**2 + np.einsum("ij,ij->i", basis, basis)
            self._slack = np.maximum(1 - self._copies * leverages[:, None], _LEAST_SLACK)

    def _parts(self, alphas: Array) -> tuple[Array, Array]:
        alphas = np.maximum(alphas, EPS**2 * self._spectrum.values.max(initial=0))
        removed = alphas / (self._spectrum.values[:, None] + alphas)
        slack = self._slack + self._copies * (np.square(self._basis) @ removed)
        return removed, np.where((slack > 0) & (self._roots[:, None] > 0), slack, np.inf)

    def errors(self, alphas: Array) -> Array:
        """Return each alpha's error, as a share of each target's sum of squares, averaged."""
        total, (removed, slack) = self._spectrum.total, self._parts(alphas)
        sums = _squared_misses(self._basis, removed, self._spectrum.loadings, slack, -self._rest)
        return sums @ np.divide(1 / len(total), total, out=np.zeros_like(total), where=total > 0)

    def doubts(self, alphas: Array) -> Array:
        """Return factors on the errors, which are above 1 where a fit may be good by luck.

        With about as many rows as features, all the misses of a small alpha lie along one or two
        directions. Their mean square is then often tiny while the true error is huge.
        """
        removed, (n_features, _) = self._parts(alphas)[0], self._spectrum.right.shape
        if not len(removed):
            return np.ones(len(alphas))
        spare = max(self._n_free - len(removed), 0)
        directions = (spare + removed.sum(axis=0)) ** 2 / (spare + (removed**2).sum(axis=0))
        return np.exp(_DOUBT_OF_ONE_DIRECTION * len(removed) / n_features / directions**2)

    def misses(self, alpha: float) -> Array:
        """Return each row's targets less their predictions from the other rows."""
        removed, slack = self._parts(np.array([alpha]))
        misses = (self._rest + self._basis @ (removed * self._spectrum.loadings)) / slack
        return misses / np.where(self._roots > 0, self._roots, 1)[:, None]
