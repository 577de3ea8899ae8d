"""The spectral radius of any matrix, in bounded time."""

from __future__ import annotations

import copy
import functools
import math
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components
from sklearn.exceptions import ConvergenceWarning

from ..._core import dynamics as core
from ..._utils.runtime import interruptible
from ..._utils.typing import Array
from .matrices import Weights, check_square, compile_reservoir

_SMALL = 32  # up to this size, finding every eigenvalue is the fastest way
_DENSE_LIMIT = 2500  # and up to this one, it is an affordable last resort
_WORK_LIMIT = 1e11  # multiply-adds
_KRYLOV_SIZES = (8, 12, 16, 24, 32, 48)  # where convergence is tested, which costs many steps


def spectral_radius(W: Any) -> float:
    """Return the largest modulus among the eigenvalues of a dense or sparse square matrix.

    Warns, and gives an estimate, if a very large matrix has no gap below its largest modulus.

    Parameters
    ----------
    W : dense or sparse matrix of shape (n, n)
        A real matrix, such as a reservoir's `weights_`.

    Returns
    -------
    radius : float
        The long-run growth per step of the powers of `W`.
    """
    return radius_of(sparse.csr_array(check_square(W, "W")))


def radius_of(matrix: Weights) -> float:
    """Return the spectral radius of checked compressed rows that store no zero."""
    matrix = _balanced(matrix)
    # The eigenvalues are those of the strongly connected parts. Links between parts add none, but
    # make solvers report a nilpotent matrix's zeros as large numbers.
    count, labels = connected_components(matrix, connection="strong")
    if count == 1 and matrix.nnz > len(labels) > _SMALL:
        return _large_radius(matrix)
    rows = np.repeat(np.arange(len(labels)), np.diff(matrix.indptr))
    inside = labels[rows] == labels[matrix.indices]
    rows, columns, values = rows[inside], matrix.indices[inside], matrix.data[inside]
    parts = labels[rows]
    sizes = np.bincount(labels)
    links = np.bincount(parts, minlength=count)

    # In a simple cycle every eigenvalue has the same modulus, so that no iteration would converge.
    logs = np.bincount(parts, np.log(np.abs(values)), minlength=count)
    radius = float(np.exp((logs / sizes)[links == sizes]).max(initial=0))

    place = np.empty_like(labels)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    place[np.argsort(labels, kind="stable")] = np.arange(sizes.sum()) - starts
    for size in np.unique(sizes[links > sizes]):
        chosen = (sizes == size) & (links > sizes)
        mine = chosen[parts]
        which = (np.cumsum(chosen) - 1)[parts[mine]]
        at = which * size + place[rows[mine]], place[columns[mine]]
        stacked = sparse.csr_array((values[mine], at), shape=(chosen.sum() * size, size))
        if size <= _SMALL:
            radius = max(radius, _dense_radius(stacked.toarray().reshape(-1, size, size)))
        else:
            for start in range(0, stacked.shape[0], size):
                radius = max(radius, _large_radius(stacked[start : start + size]))
    return radius


def _balanced(matrix: Weights) -> Weights:
    """Give each two-way link equal sizes in both directions, if that leaves the eigenvalues alone.

    It does for a chain, such as a delay line with backward links. Unbalanced, such a matrix has
    eigenvalues so sensitive that rounding alone doubles them.
    """
    n = matrix.shape[0]
    if matrix.nnz > 3 * n:
        return matrix
    links = sparse.triu(abs(matrix) + abs(matrix.T), k=1)
    if links.nnz != n - connected_components(links, directed=False)[0]:
        return matrix
    return sparse.csr_array(matrix.sign() * abs(matrix).sqrt() * abs(matrix.T).sqrt())


def _dense_radius(matrices: Array) -> float:
    flops = 25 * matrices.size * matrices.shape[-1]
    return float(np.abs(interruptible(lambda: np.linalg.eigvals(matrices), flops=flops)).max())


@functools.lru_cache(maxsize=1)
def _start(n: int) -> Array:
    vector = np.random.default_rng(0).normal(size=n)
    return vector / np.linalg.norm(vector)


class _Powers:
    """Applies powers of a matrix to a vector, which is kept at length one."""

    def __init__(self, matrix: Weights) -> None:
        n = matrix.shape[0]
        self._unit = float(np.abs(matrix.data).max())  # so that no few steps overflow or vanish
        scaled = copy.copy(matrix)
        scaled.data = matrix.data / self._unit
        self._map = compile_reservoir(scaled, np.empty((n, 0)), np.zeros(n), "identity")
        self._vector = _start(n).copy()
        self._rate = 0.0  # the logarithm of the growth per step

    def radius(self, correction: float = 1.0) -> float:
        return self._unit * math.exp(self._rate) * correction

    def settle(self, power: int) -> bool:
        """Move the vector towards the dominant directions, and measure its rate of growth."""
        growth = core.iterate(self._map, self._vector, power, None)
        if math.isfinite(growth):
            self._rate = growth / power
        return math.isfinite(growth)

    def arnoldi(self, power: int) -> tuple[float, bool]:
        """Return the radius from the top eigenvalue of the power, and whether that converged."""
        most = _KRYLOV_SIZES[-1]
        basis = np.empty((most + 1, len(self._vector)))
        basis[0] = self._vector
        projected = np.zeros((most, most + 1))  # the transpose of the Hessenberg matrix
        k, top, converged = 0, 1.0, False
        costly = power * self._map.work > 1e7  # beside a test
        for until in range(_KRYLOV_SIZES[0], most + 1) if costly else _KRYLOV_SIZES:
            k = core.arnoldi(self._map, power, power * self._rate, basis, projected, k, until, None)
            if not np.isfinite(projected[:k]).all():
                break
            real, imaginary, _, vectors, _ = lapack.dgeev(projected[:k, :k].T, compute_vl=0)
            at = int(np.argmax(np.hypot(real, imaginary)))  # the first of a conjugate pair
            top = math.hypot(real[at], imaginary[at])
            last = math.hypot(*vectors[-1, at : at + (2 if imaginary[at] else 1)])
            converged = bool(projected[k - 1, k] * last <= 1e-10 * power * top)
            if converged or k < until:
                break
        return self.radius(top ** (1 / power)), converged


def _large_radius(matrix: Weights) -> float:
    """Run Arnoldi's method on a high power of the matrix.

    A random matrix has a crowd of eigenvalues near its rim, and Arnoldi on the matrix itself often
    settles on the wrong one. The power spreads their moduli apart.
    """
    n = matrix.shape[0]
    step_cost = matrix.nnz + 10 * n
    budget = min(_WORK_LIMIT, 10 * n**3) if n <= _DENSE_LIMIT else _WORK_LIMIT
    powers = _Powers(matrix)
    power = int(max(8, min(2 * math.sqrt(n) + 24, budget / step_cost / 128)))
    estimates: list[float] = []
    while (budget > 0 or not estimates) and powers.settle(3 * power):
        estimate, converged = powers.arnoldi(power)
        if converged:
            return estimate
        estimates.append(estimate)
        power *= 3
        budget -= (_KRYLOV_SIZES[-1] + 3) * power * step_cost
    if n <= _DENSE_LIMIT:
        return _dense_radius(matrix.toarray())
    if len(estimates) < 2 or abs(estimates[-1] / estimates[-2] - 1) > 1e-6:
        warnings.warn(
            f"the spectral radius of a {n:,}-unit matrix did not converge, and is an estimate",
            ConvergenceWarning,
            stacklevel=4,
        )
    return estimates[-1] if estimates else powers.radius()
