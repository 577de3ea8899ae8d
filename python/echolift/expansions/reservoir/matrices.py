"""Recurrent weight matrices, dense or sparse: checking them and compiling them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from scipy import sparse

from ..._core import checks
from ..._core import dynamics as core
from ..._core.wiring import DENSE_ABOVE
from ..._engine.contracts import checked_result
from ..._utils.typing import Array
from ..._utils.validation import as_block, as_numeric, require_finite

Weights: TypeAlias = Any  # an array, or a SciPy matrix in compressed sparse rows


def check_square(weights: Any, name: str, dtype: Any = np.float64) -> Weights:
    """Return a finite square matrix as a new array, or as new CSR if it was sparse."""
    if not sparse.issparse(weights):
        weights = as_numeric(weights, name)
    shape = weights.shape
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] == 0 or weights.dtype.kind == "c":
        raise ValueError(f"{name} must be a real square matrix; got shape {shape}")
    if not sparse.issparse(weights):
        require_finite(weights, name, dtype=dtype)
        return np.array(weights, dtype=dtype, order="C")
    matrix = sparse.csr_array(cast(Any, weights), copy=True)
    matrix.check_format(full_check=True)
    return tidied(matrix, name, dtype)


def tidied(matrix: Weights, name: str, dtype: Any) -> Weights:
    """Return valid compressed rows in `dtype`, with no repeated or zero entry. They may change."""
    if matrix.dtype != dtype:
        with np.errstate(over="ignore"):
            matrix = matrix.astype(dtype)
    matrix.sum_duplicates()
    if np.count_nonzero(matrix.data) < len(matrix.data):
        matrix.eliminate_zeros()
    require_finite_links(matrix, name)
    return matrix


def require_finite_links(matrix: Weights, name: str) -> None:
    if not checks.all_finite(as_block(matrix.data, matrix.dtype)):
        at = np.argmin(np.isfinite(matrix.data))
        row = np.searchsorted(matrix.indptr, at, side="right") - 1
        raise ValueError(
            f"{name} contains NaN or infinity at row {row}, column {matrix.indices[at]}"
        )


def _in_place(activation: Callable[[Array], Array]) -> Callable[[Array], None]:
    source = f"Reservoir.activation, {getattr(activation, '__name__', activation)},"

    def apply(drives: Array) -> None:
        if np.isfinite(drives).all():  # If not, the run has diverged, which its owner reports.
            drives[:] = checked_result(activation(drives), drives.shape, source)

    return apply


def pack_weights(weights: Weights, dtype: Any) -> core.Weights:
    """Return a matrix for the kernels, which take the faster of the dense and the sparse form."""
    if isinstance(weights, tuple):  # It is packed already.
        return weights
    if isinstance(weights, np.ndarray) and np.count_nonzero(weights) > DENSE_ABOVE * weights.size:
        none = np.empty(0, np.intp)
        return none, none, as_block(weights, dtype).ravel()
    rows = sparse.csr_array(weights) if isinstance(weights, np.ndarray) else weights.tocsr()
    starts, columns = as_block(rows.indptr, np.intp), as_block(rows.indices, np.intp)
    return starts, columns, as_block(rows.data, dtype)


def compile_reservoir(
    weights: Weights,
    input_weights: Array,
    bias: Array,
    activation: str | Callable[[Array], Array],
    leak: float | Array = 1.0,
    noise: float = 0.0,
    carried: Weights = None,
    scaling: tuple[Any, ...] | None = None,
) -> core.Dynamics:
    """Return `x <- (1 - leak) carried x + leak f(W x + W_in u + b)` in the dtype of `bias`.

    With a `RadiusScaling` of the weights, the result runs only after its `complete` has done that.
    """
    dtype = bias.dtype
    name, host = ("identity", _in_place(activation)) if callable(activation) else (activation, None)
    return core.reservoir(
        pack_weights(weights, dtype),
        as_block(input_weights, dtype),
        as_block(bias, dtype),
        name,
        np.array(leak, dtype, ndmin=1),
        noise,
        host,
        None if carried is None else pack_weights(carried, dtype),
        scaling,
    )


def check_given(values: Any, name: str, shape: tuple[int, ...], dtype: Any) -> Array:
    """Return a finite copy of a user's weights, which must have this shape."""
    array = as_numeric(
        values.toarray() if hasattr(values, "toarray") else values, name, ensure_2d=False
    )
    if array.shape != shape and array.shape != (*shape, 1) and (*array.shape, 1) != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but the units and the columns call for {shape}"
        )
    require_finite(array, name, dtype=dtype)
    return np.array(array, dtype=dtype, order="C").reshape(shape)
