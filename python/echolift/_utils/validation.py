"""Checks of data. Large arrays are read a block at a time and never copied whole."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from .runtime import block_rows, row_slices
from .typing import Array

# What marks pandas, xarray and sparse objects, whose slices are not plain rows.
_IN_MEMORY = ("iloc", "to_series", "nnz")


def is_stored(data: Any) -> bool:
    """Tell whether `data` slices like an array but is read on demand, as in zarr and h5py."""
    if isinstance(data, np.ndarray) or any(hasattr(data, name) for name in _IN_MEMORY):
        return False
    dtype = getattr(data, "dtype", None)
    numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    return numeric and hasattr(data, "__getitem__") and 0 not in getattr(data, "shape", [0])


def as_block(values: Any, dtype: Any = np.float64) -> Array:
    """Return `values` as compiled code takes them, copying only if they are not so already."""
    block = np.ascontiguousarray(values, dtype=dtype)
    return block if block.flags.aligned else block.copy()


def as_columns(values: Any, dtype: Any = np.float64) -> Array:
    """Like `as_block`, with 1-D values as one column."""
    block = as_block(values, dtype)
    return block[:, None] if block.ndim == 1 else block


def as_numeric(data: Any, name: str, *, ensure_2d: bool = True, estimator: Any = None) -> Array:
    """Return `data` as a dense array of numbers in its own dtype and order, NaN or not."""
    if type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype.kind == "f":
        return data
    if is_stored(data) and len(data.shape) in ((2,) if ensure_2d else (1, 2)):
        return data
    if isinstance(data, np.matrix):
        data = np.asarray(data)
    values = check_array(
        data, ensure_all_finite=False, ensure_2d=ensure_2d, input_name=name, estimator=estimator
    )
    return values if values.dtype.kind in "biuf" else values.astype(np.float64)


def require_finite(
    values: Array, name: str, *, allow_nan: bool = False, dtype: Any = None, first_row: int = 0
) -> None:
    """Raise, naming the row and column, if a value is not finite or does not fit in `dtype`."""
    if values.dtype.kind != "f":
        return
    shape = values.shape
    for rows in row_slices(shape[0], block_rows(4 * (shape[1] if shape[1:] else 1))):
        block = cast = np.asarray(values[rows])
        if dtype is not None and block.dtype != dtype:
            with np.errstate(over="ignore"):
                cast = block.astype(dtype)
        good = ~np.isinf(cast) if allow_nan else np.isfinite(cast)
        if good.all():
            continue
        where = tuple(np.argwhere(~good)[0])
        value = block[where]
        what = "NaN" if np.isnan(value) else "infinity"
        if np.isfinite(value):
            what = f"{value:g}, too large for {cast.dtype},"
        column = f", column {where[1]}" if where[1:] else ""
        raise ValueError(
            f"{name} contains {what} at row {first_row + rows.start + where[0]}{column}"
        )


def check_columns(estimator: Any, X: Any, values: Array, *, reset: bool) -> None:
    """Record the number and names of the columns of `X`, or compare them with those recorded."""
    plain = type(X) is np.ndarray and not hasattr(estimator, "feature_names_in_")
    if reset or not plain or values.shape[1] != estimator.n_features_in_:
        named = X if hasattr(X, "columns") else np.empty((1, values.shape[1]))
        validate_data(estimator, named, reset=reset, skip_check_array=True)


def check_rows(estimator: Any, X: Any, *, reset: bool, dtype: Any = None) -> Array:
    """Return `X` as finite 2-D rows. Pass slices of the result through `as_block`."""
    values = as_numeric(X, "X", estimator=estimator)
    check_columns(estimator, X, values, reset=reset)
    require_finite(values, "X", dtype=dtype)
    return values


def check_targets(
    estimator: Any, y: Any, n_rows: int, *, allow_nan: bool = False, name: str = "y"
) -> Array:
    """Return `y` as 1-D or 2-D numbers. Pass slices of the result through `as_columns`."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    values = as_numeric(y, name, ensure_2d=False, estimator=estimator)
    if values.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {values.shape[0]}")
    require_finite(values, name, allow_nan=allow_nan)
    return values


def check_weights(sample_weight: Any, n_rows: int, *, resume: bool = False) -> Array | None:
    """Return one non-negative float64 weight a row, or None for equal weights."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    require_finite(weights, "sample_weight")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative at row {np.argmax(weights < 0)}")
    if not (resume or weights.any()):
        raise ValueError("sample_weight is zero in every row; at least one must be non-zero")
    return as_block(weights)
