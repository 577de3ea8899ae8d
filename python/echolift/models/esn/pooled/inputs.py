"""The forms in which labelled sequences arrive, and the scaling of their channels."""

from typing import Any

import numpy as np

from ...._engine.sequences import Sequences, check_sequences, collect_parts
from ...._utils.columns import n_axes
from ...._utils.params import check_choice
from ...._utils.runtime import block_rows, row_slices, warn
from ...._utils.scaling import ColumnScaler
from ...._utils.typing import Array
from ...._utils.validation import as_numeric, check_columns, require_finite

_LAYOUTS = ("channels_last", "channels_first")
_FEW_CHANNELS = 8  # which give no warning, however short the sequences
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
        X = [np.asarray(part)[:, None] if n_axes(part) == 1 else part for part in X]
    elif isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1:
        # The usual advice, to make it a column, would classify every step as a sequence.
        raise ValueError(
            f"X must hold one or more sequences; got {len(X)} values that are not sequences. "
            "Reshape your data to [X] if it is a single sequence"
        )
    elif len(getattr(X, "shape", ())) != 3:
        return _read_table(model, X, reset=reset)

    if reset or model.n_channels_ > 1 or model.n_features_in_ == 1:
        sequences = check_sequences(model, X, reset=reset, gaps=True)
    else:
        sequences = check_sequences(type(model)(), X, reset=True, gaps=True)
        if sequences.n_columns != 1:
            raise ValueError(
                f"X has {sequences.n_columns} channels, but the model was fitted on univariate "
                "sequences"
            )
    if reset:
        model.n_channels_ = sequences.n_columns
    return _trimmed(sequences)


def _trimmed(sequences: Sequences) -> Sequences:
    """Drop the steps with no value at the ends of each sequence, which are usually padding."""
    parts = sequences.parts
    if isinstance(parts, np.ndarray):
        ends = parts[:, [0, -1]]
    else:
        ends = np.array([(part[:1][0], part[part.shape[0] - 1 :][0]) for part in parts], float)
    empty: Any = np.isnan(ends).all(axis=2)
    if not (padded := np.flatnonzero(empty.any(axis=1)).tolist()):
        return sequences
    trimmed = list(parts)
    for i in padded:
        rows = np.asarray(parts[i][:])
        if not len(known := np.flatnonzero(~np.isnan(rows).all(axis=1))):
            raise ValueError(f"X[{i}] is all NaN; a sequence needs at least one value")
        trimmed[i] = rows[known[0] : known[-1] + 1]
    return Sequences(trimmed, "list")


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
        warn(
            f"with layout={layout!r} each sequence has {steps} steps of {channels} channels; if "
            f"it is {channels} steps of {steps} channels, {advice}"
        )


def _is_nested_table(X: Any) -> bool:
    """Tell whether `X` is what `tolist` makes of a 2-D array."""
    return (
        isinstance(X, list)
        and all(isinstance(row, list) and len(row) == len(X[0]) for row in X)
        and n_axes(X[:1]) == 2
    )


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
    require_finite(values, "X", allow_nan=True)
    return _trimmed(Sequences(values[:, :, None], "array"))


def channel_scaling(sequences: Sequences, weights: Array | None) -> tuple[Array, Array]:
    """Return the offset and the divisor that standardise each channel, spike trains excepted.

    Standardising a spike train would turn silence into a constant drive, and rare spikes into
    huge ones.
    """
    if weights is not None and not weights.all():
        sequences, weights = sequences.take(np.flatnonzero(weights)), weights[weights > 0]
    n, lengths = sequences.n_columns, np.diff(sequences.offsets)
    per_step = None if weights is None else weights.repeat(lengths)
    scaler = ColumnScaler(n).updated(sequences, per_step)
    least, largest = scaler.extremes
    whole, silence = (least >= 0) & (largest <= _MOST_SPIKES), np.zeros(n)
    for part in row_slices(sequences.n_rows, block_rows(4 * n)):
        if whole.any():
            rows = np.nan_to_num(sequences[part].clip(least, largest))
            whole &= (rows == np.round(rows)).all(axis=0)
            silence += (rows == 0).sum(axis=0)
    spikes = whole & ((largest <= 1) | (2 * silence > sequences.n_rows))
    return np.where(spikes, 0, scaler.mean), np.where(spikes, 1, scaler.scale)
