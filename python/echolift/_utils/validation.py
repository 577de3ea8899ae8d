"""Checks of data. Large arrays are read a block at a time and never copied whole."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

from .._core import checks
from .columns import (
    NEVER_FRAMES,
    as_named_row,
    collect,
    column_labels,
    column_names,
    describe_mismatch,
    match_columns,
    require_columns,
    require_numbers,
    unmasked,
    unwrap_numbers,
    unwrap_weights,
)
from .runtime import block_rows, row_slices
from .typing import Array

# What marks pandas, xarray and sparse objects, whose slices are not plain rows.
_IN_MEMORY = ("iloc", "to_series", "nnz")
# The parameters that may hold points in the space of X, and so must have its columns.
_POINT_PARAMETERS = ("centers", "init")


def is_stored(data: Any) -> bool:
    """Tell whether `data` slices like an array but is read on demand, as in zarr and h5py."""
    if isinstance(data, np.ndarray) or any(hasattr(data, name) for name in _IN_MEMORY):
        return False
    dtype = getattr(data, "dtype", None)
    numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    return numeric and hasattr(data, "__getitem__") and 0 not in getattr(data, "shape", [0])


def as_block(values: Any, dtype: Any = np.float64) -> Array:
    """Return `values` as compiled code takes them, copying only if they are not so already."""
    plain = values if type(values) is np.ndarray else unmasked(values)
    block = np.ascontiguousarray(plain, dtype=dtype)
    return block if block.flags.aligned else block.copy()


def as_columns(values: Any, dtype: Any = np.float64) -> Array:
    """Like `as_block`, with 1-D values as one column."""
    block = as_block(values, dtype)
    return block[:, None] if block.ndim == 1 else block


def as_numeric(data: Any, name: str, *, ensure_2d: bool = True, estimator: Any = None) -> Array:
    """Return `data` as a dense array of numbers in its own dtype and order, NaN or not."""
    plain = type(data) is np.ndarray and data.size and data.dtype.kind == "f"
    if plain and (data.ndim == 2 or (data.ndim == 1 and not ensure_2d)):
        return data
    data = unwrap_numbers(collect(data), name)
    if is_stored(data) and len(data.shape) in ((2,) if ensure_2d else (1, 2)):
        return data
    if isinstance(data, np.matrix):
        data = np.asarray(data)
    try:
        values = check_array(
            data, ensure_all_finite=False, ensure_2d=ensure_2d, input_name=name, estimator=estimator
        )
        return values if values.dtype.kind in "biuf" else values.astype(np.float64)
    except (TypeError, ValueError):
        require_numbers(data, name)
        raise


def require_finite(
    values: Array, name: str, *, allow_nan: bool = False, dtype: Any = None, first_row: int = 0
) -> None:
    """Raise, naming the row and column, if a value is not finite or does not fit in `dtype`."""
    as_given = type(values) is np.ndarray and (dtype is None or values.dtype == dtype)
    if as_given and checks.all_finite(values, allow_nan):
        return
    if values.dtype.kind != "f" and not hasattr(values, "set_auto_mask"):  # as netCDF's have
        return
    shape = values.shape
    for rows in row_slices(shape[0], block_rows(4 * (shape[1] if shape[1:] else 1))):
        block = cast = np.asarray(unmasked(values[rows]))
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


def input_names(estimator: Any) -> Any:
    """Return the names of the columns of the X that was fitted, or None if it had none."""
    # scikit-learn keeps feature_names_in_ for labels that are all strings.
    state = vars(estimator)
    return state.get("feature_names_in_", state.get("column_labels_in_"))


def check_columns(estimator: Any, X: Any, values: Array, *, reset: bool) -> None:
    """Record the number and names of the columns of `X`, or compare them with those recorded.

    Another order is refused, as scikit-learn requires. `reset` also forgets the targets' names.
    """
    plain = type(X) is np.ndarray and not hasattr(estimator, "feature_names_in_")
    if plain and not reset and values.shape[1] == estimator.n_features_in_:
        return
    if plain and reset:
        _forget_names(estimator)
        estimator.n_features_in_ = values.shape[1]
        return
    labels, known = column_labels(X), input_names(estimator)
    blank: Any = np.empty((1, values.shape[1]))
    if labels is not None:
        blank = X if isinstance(X, pd.DataFrame) else pd.DataFrame(blank, columns=labels)
    try:
        validate_data(estimator, blank, reset=reset, skip_check_array=True)
    except ValueError as error:
        if reset or labels is None or known is None:
            raise
        mismatch = describe_mismatch("X", labels, list(known), "the model")
        raise ValueError(f"{str(error).rstrip()}\n{mismatch}.") from None
    if not reset:
        require_columns(X, known, "X")
        return
    _forget_names(estimator)
    if (names := column_names(X)) is not None:
        if not hasattr(estimator, "feature_names_in_"):
            estimator.column_labels_in_ = np.array(names, dtype=object)
        _require_points_like(estimator, names)


def _forget_names(estimator: Any) -> None:
    for name in ("column_labels_in_", "target_names_in_"):
        vars(estimator).pop(name, None)


def _require_points_like(estimator: Any, names: list[str], prefix: str = "") -> None:
    for parameter in _POINT_PARAMETERS:
        value = vars(estimator).get(parameter)
        require_columns(value, names, prefix + parameter, "X")
        if hasattr(type(value), "get_params"):
            _require_points_like(value, names, f"{prefix}{parameter}__")


def match_targets(estimator: Any, y: Any, name: str = "y") -> Any:
    """Return `y` with its columns in the order of the model's outputs."""
    return match_columns(y, getattr(estimator, "target_names_in_", None), name)


def record_targets(estimator: Any, y: Any) -> None:
    """Keep the names of the first frame of targets that a model is given after those of X."""
    if hasattr(estimator, "target_names_in_") or not hasattr(estimator, "n_features_in_"):
        return
    if (names := column_names(y)) is not None:
        estimator.target_names_in_ = np.array(names, dtype=object)


def check_named_row(estimator: Any, values: Any, name: str, *, targets: bool) -> Any:
    """Return one row of inputs or of targets, with any names that it has checked or matched."""
    if isinstance(values, NEVER_FRAMES):
        return unmasked(values)
    known = getattr(estimator, "target_names_in_", None) if targets else input_names(estimator)
    row = as_named_row(values, known)
    if targets:
        return unwrap_numbers(match_columns(row, known, name), name)
    require_columns(row, known, name)
    return unwrap_numbers(row, name)


def require_outputs_as_inputs(estimator: Any) -> None:
    """Refuse to feed outputs back as inputs if their names show that they would change places."""
    inputs, outputs = input_names(estimator), getattr(estimator, "target_names_in_", None)
    if inputs is None or outputs is None:
        return
    if set(inputs) == set(outputs) and list(inputs) != list(outputs):
        mismatch = describe_mismatch("y", list(outputs), list(inputs), "X")
        raise ValueError(f"{mismatch}; fit with both in the same order to turn outputs into inputs")


def check_rows(estimator: Any, X: Any, *, reset: bool, dtype: Any = None) -> Array:
    """Return `X` as finite 2-D rows. Pass slices of the result through `as_block`."""
    values = as_numeric(X, "X", estimator=estimator)
    check_columns(estimator, X, values, reset=reset)
    require_finite(values, "X", dtype=dtype)
    return values


def check_targets(
    estimator: Any, y: Any, n_rows: int, *, allow_nan: bool = False, name: str = "y"
) -> Array:
    """Return `y` as 1-D or 2-D numbers. Pass slices of the result through `as_columns`.

    Named columns are put in the order of the first that the model was given. Check X first.
    """
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if not isinstance(y, NEVER_FRAMES):
        record_targets(estimator, y)
        y = match_targets(estimator, y, name)
    values = as_numeric(y, name, ensure_2d=False, estimator=estimator)
    if values.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {values.shape[0]}")
    require_finite(values, name, allow_nan=allow_nan)
    return values


def require_same_targets(found: int, fitted: int) -> None:
    """Refuse more targets, or fewer, than a model has learnt."""
    if found != fitted:
        raise ValueError(f"y has {found} columns, but the model was fitted with {fitted}")


def check_weights(sample_weight: Any, n_rows: int, *, resume: bool = False) -> Array | None:
    """Return one non-negative float64 weight a row, or None for equal weights."""
    if sample_weight is None:
        return None
    weights = np.asarray(unwrap_weights(sample_weight), dtype=np.float64)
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
