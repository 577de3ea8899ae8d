"""The forms in which labelled sequences arrive, and the scaling of their channels."""

import warnings
from typing import Any

import numpy as np

from ...._engine.sequences import Sequences, check_sequences, collect_parts
from ...._utils.columns import n_axes
from ...._utils.params import check_choice
from ...._utils.runtime import block_rows, row_slices
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ...._utils.validation import as_numeric, check_columns, require_finite

_LAYOUTS = ("channels_last", "channels_first")
_FEW_CHANNELS = 8  # which are no cause for doubt, however short the sequences
_MOST_SPIKES = 8  # in one step of one channel


def read_sequences(model: Any, X: Any, *, reset: bool) -> Sequences:
    """Return one sequence per sample. `reset` records `n_features_in_` and `n_channels_`.

    scikit-learn takes the columns of a table for its features, so after a table `n_features_in_`
    counts steps, and after anything else channels.
    """
    if isinstance(X, Sequences):  # from a model that has made and checked them itself
        if reset:
            model.n_channels_ = model.n_features_in_ = X.n_columns
        return X
    layout = check_choice("layout", model.layout, _LAYOUTS)
    X = collect_parts(X)
    if layout == "channels_first":
        X = _steps_first(X)
    if reset:
        _check_axes(X, layout)
    if isinstance(X, list | tuple) and X and n_axes(X[0]) > 2:
        raise ValueError(f"X[0] has shape {np.shape(X[0])}; a sequence is (n_steps, n_channels)")
    if reset and _is_nested_table(X):
        return _read_table(model, X, reset=True)
    if isinstance(X, list | tuple) and X and n_axes(X[0]) in (1, 2):
        X = [_as_column(part) if n_axes(part) == 1 else part for part in X]
    elif isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1:
        # The usual advice, to make it a column, would classify every step as a sequence.
        raise ValueError(
            f"X must hold one or more sequences; got {len(X)} values that are not sequences. "
            "Reshape your data to [X] if it is a single sequence"
        )
    elif len(getattr(X, "shape", ())) != 3:
        return _read_table(model, X, reset=reset)

    if reset or model.n_channels_ > 1 or model.n_features_in_ == 1:
        sequences = check_sequences(model, X, reset=reset)
    else:
        sequences = check_sequences(type(model)(), X, reset=True)
        if sequences.n_columns != 1:
            raise ValueError(
                f"X has {sequences.n_columns} channels, but the model was fitted on univariate "
                "sequences"
            )
    if reset:
        model.n_channels_ = sequences.n_columns
    return sequences


def _steps_first(X: Any) -> Any:
    if isinstance(X, list | tuple):
        return [np.asarray(part).T if n_axes(part) == 2 else part for part in X]
    return np.asarray(X).transpose(0, 2, 1) if len(getattr(X, "shape", ())) == 3 else X


def _check_axes(X: Any, layout: str) -> None:
    """Point to the other layout if steps and channels seem to have changed places."""
    if isinstance(X, list | tuple) and X and all(n_axes(part) == 2 for part in X):
        shapes = np.array([np.shape(part) for part in X])
    elif len(getattr(X, "shape", ())) == 3:
        shapes = np.array([X.shape[1:]])
    else:
        return
    advice = f"pass layout={_LAYOUTS[1 - _LAYOUTS.index(layout)]!r}"
    (steps, channels), (steps_vary, channels_vary) = shapes.max(axis=0), np.ptp(shapes, axis=0)
    if channels_vary and not steps_vary:
        raise ValueError(
            f"with layout={layout!r} the sequences have from {shapes[:, 1].min()} to {channels} "
            f"channels, but all need the same columns; if those are their steps, {advice}"
        )
    if not steps_vary and channels > max(steps, _FEW_CHANNELS):
        warnings.warn(
            f"with layout={layout!r} each sequence has {steps} steps of {channels} channels; if "
            f"it is {channels} steps of {steps} channels, {advice}",
            stacklevel=6,
        )


def _is_nested_table(X: Any) -> bool:
    """Tell whether `X` is what `tolist` makes of a 2-D array."""
    return (
        isinstance(X, list)
        and all(isinstance(row, list) and len(row) == len(X[0]) for row in X)
        and n_axes(X[:1]) == 2
    )


def _as_column(part: Any) -> Array:
    return np.asarray(part)[:, None]


def _read_table(model: Any, X: Any, *, reset: bool) -> Sequences:
    values = np.asarray(as_numeric(X, "X", estimator=model))
    if reset:
        model.n_channels_ = 1
    elif model.n_channels_ > 1:
        raise ValueError(
            f"a 2-D X is one univariate sequence per row, but the model was fitted on "
            f"{model.n_channels_} channels; pass a single sequence as [X]"
        )
    if reset or model.n_features_in_ > 1:
        try:
            check_columns(model, X, values, reset=reset)
        except ValueError as error:
            raise ValueError(f"{error} Pass sequences of other lengths as a list.") from None
    require_finite(values, "X")
    return Sequences(values[:, :, None], "array")


def channel_scaling(sequences: Sequences, weights: Array | None) -> tuple[Array, Array]:
    """Return the offset and the divisor that standardise each channel, spike trains excepted.

    Standardising a spike train would turn silence into a constant drive, and rare spikes into
    huge ones.
    """
    if weights is not None and not weights.all():
        sequences, weights = sequences.take(np.flatnonzero(weights)), weights[weights > 0]
    n = sequences.n_columns
    scaler, zeros, largest, whole = ColumnScaler(n), np.zeros(n), np.zeros(n), np.ones(n, bool)
    for part in row_slices(sequences.n_rows, block_rows(4 * n)):
        rows = sequences.rows(part.start, part.stop)
        lengths = np.diff(np.clip(sequences.offsets, part.start, part.stop))
        scaler = scaler.updated(rows, None if weights is None else weights.repeat(lengths))
        whole &= rows[0] == np.round(rows[0])
        if whole.any():
            whole &= (rows == np.round(np.maximum(rows, 0))).all(axis=0)
            zeros += (rows == 0).sum(axis=0)
            largest = np.maximum(largest, rows.max(axis=0))
    sparse = (largest <= _MOST_SPIKES) & (2 * zeros > sequences.n_rows)
    spikes = whole & ((largest <= 1) | sparse)
    return np.where(spikes, 0, scaler.mean), np.where(spikes, 1, scaler.scale)
