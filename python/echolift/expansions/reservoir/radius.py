"""The spectral radius of any matrix, in bounded time."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.exceptions import ConvergenceWarning

from ..._core import dynamics as core
from ..._utils.runtime import interruptible, warn
from ..._utils.typing import Array
from ..._utils.validation import as_block
from .matrices import Weights, check_square, pack_weights

_SMALL = 32  # up to this size, finding every eigenvalue is the fastest way
_DENSE_LIMIT = 2500  # and up to this one, it is an affordable last resort
_WORK_LIMIT = 1e11  # multiply-adds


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
    pattern = as_block(matrix.indptr, np.intp), as_block(matrix.indices, np.intp)
    if matrix.nnz > matrix.shape[0] > _SMALL and core.is_strongly_connected(*pattern):
        return _large_radius(matrix)
    # The eigenvalues are those of the strongly connected parts. Links between parts add none, but
    # make solvers report a nilpotent matrix's zeros as large numbers.
    count, labels = connected_components(matrix, connection="strong")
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


def _large_radius(matrix: Weights) -> float:
    n = matrix.shape[0]
    budget = min(_WORK_LIMIT, 10 * n**3 + 1e7) if n <= _DENSE_LIMIT else _WORK_LIMIT
    radius, change = core.large_radius(pack_weights(matrix, np.float64), n, budget, None)
    if change and n <= _DENSE_LIMIT:
        return _dense_radius(matrix.toarray())
    if not change <= 1e-6:
        message = f"the spectral radius of a {n:,}-unit matrix did not converge, and is an estimate"
        warn(message, ConvergenceWarning)
    return radius
