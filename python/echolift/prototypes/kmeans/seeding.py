"""Starting centres. A draw depends on which points there are and on their weights, so neither the
order of the rows nor a repeated row in place of a weight changes it."""

from typing import Any, NamedTuple

import numpy as np

from ..._core import kmeans as core
from ..._core import numerics
from ..._utils.runtime import block_rows, row_slices
from ..._utils.typing import Array
from ..._utils.validation import as_block, as_numeric, require_finite


class Points(NamedTuple):
    """Distinct float64 rows, with positive weights."""

    rows: Array
    weights: Array


def check_centers(
    name: str, value: Any, others: str, shape: tuple[int | None, int], dtype: Any = None
) -> Array:
    """Return the centres that a parameter gives. `others` lists what else it may be."""
    try:
        centers = as_block(as_numeric(value, name))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be {others} or a 2-D array; got {name}={value!r}") from error
    k, d = shape
    if centers.shape != (k or len(centers), d):
        count = f"the model has {k} centres and " if k else ""
        raise ValueError(f"{name} has shape {centers.shape}, but {count}X has {d} columns")
    require_finite(centers, name, dtype=dtype)
    return centers


def sample_indices(n: int, weights: Array | None, limit: int, rng: np.random.Generator) -> Array:
    """Return, in order, at most `limit` random rows among those of positive weight."""
    live = None if weights is None else np.flatnonzero(weights)
    n = n if live is None else len(live)
    picks = np.arange(n) if n <= limit else np.sort(rng.choice(n, limit, replace=False))
    return picks if live is None else live[picks]


def take_rows(X: Any, indices: Array) -> Array:
    """Return `X[indices]` in float64, for sorted indices, reading `X` by slices."""
    out = np.empty((len(indices), *X.shape[1:]))
    for rows in row_slices(X.shape[0], block_rows(out[:1].size)):
        begin, end = np.searchsorted(indices, [rows.start, rows.stop])
        if begin < end:
            out[begin:end] = np.asarray(X[rows])[indices[begin:end] - rows.start]
    return out


def distinct_points(rows: Array, weights: Array | None) -> Points:
    """Merge equal rows, adding up their weights, in an order that depends on the values alone."""
    direction = np.random.default_rng(0).uniform(0.5, 1, rows.shape[1]) / rows.shape[1]
    keys = np.einsum("ij,j->i", rows, direction)
    return Points(*numerics.merge_equal_rows(rows, weights, keys, np.argsort(keys)))


def draw_centers(points: Points, k: int, method: str, rng: np.random.Generator) -> Array:
    """Return `k` of the points, by "random" or "k-means++". Too few points are repeated."""
    n = len(points.rows)
    if n <= k:
        return points.rows[np.arange(k) % n]
    odds = points.weights / points.weights.max()
    if method == "random":
        # The first arrivals of exponential clocks are a weighted draw without replacement.
        with np.errstate(divide="ignore", over="ignore"):
            return points.rows[np.argsort(rng.exponential(size=n) / odds)[:k]]
    chosen = np.full(k, rng.choice(n, p=odds / odds.sum()), dtype=np.intp)
    core.plus_plus(as_block(points.rows), odds, rng.random((k, 2 + int(np.log(k)))), chosen, None)
    return points.rows[chosen]
