"""One sequence or many, seen as one run of rows without being copied into one."""

import copy
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .._utils.columns import (
    collect,
    column_names,
    first_frame,
    match_columns,
    n_axes,
    require_columns,
    unmasked,
    unwrap_weights,
)
from .._utils.typing import Array
from .._utils.validation import (
    as_columns,
    as_numeric,
    check_columns,
    check_targets,
    check_weights,
    is_stored,
    record_targets,
    require_finite,
)


class Sequences:
    """Checked sequences. Sequence `i` is the rows from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Array

    def __init__(self, parts: Sequence[Array] | Array, form: str = "single") -> None:
        self.parts = parts
        self.form = form  # "single", "list" or "array": how results go back to the user
        if isinstance(parts, np.ndarray):
            self.offsets = np.arange(len(parts) + 1) * parts.shape[1]
        else:
            self.offsets = np.array([0, *accumulate([part.shape[0] for part in parts])])
        self.n_rows = int(self.offsets[-1])
        self.row_shape: tuple[int, ...] = parts[0].shape[1:]
        self.n_columns = self.row_shape[0] if self.row_shape else 1

    def __len__(self) -> int:
        return len(self.parts)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.n_columns

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def __getitem__(self, rows: slice) -> Array:
        return self.rows(*rows.indices(self.n_rows)[:2])

    def rows(self, start: int, stop: int, dtype: Any = np.float64) -> Array:
        """Return rows as a 2-D block, which may be the user's own memory."""
        if len(self.parts) == 1:
            return as_columns(self.parts[0][start:stop], dtype)
        first, last = np.searchsorted(self.offsets, [start, stop - 1], side="right") - 1
        head, tail = int(start - self.offsets[first]), int(stop - self.offsets[last])
        if first == last:
            return as_columns(self.parts[first][head:tail], dtype)
        middle: Any = self.parts[first + 1 : last]
        if isinstance(middle, np.ndarray):
            middle = [middle.reshape(-1, *self.row_shape)]
        pieces = [self.parts[first][head:], *(m[:] for m in middle), self.parts[last][:tail]]
        return as_columns(np.concatenate(pieces), dtype)

    def first_rows(self, count: int) -> Array:
        """Return the numbers of the first `count` rows of each sequence."""
        lengths = np.minimum(self.lengths, count)
        skipped = self.offsets[:-1] - (np.cumsum(lengths) - lengths)
        return np.arange(lengths.sum()) + np.repeat(skipped, lengths)

    def heads(self, count: int) -> "Sequences":
        """Return the first `count` rows of each sequence."""
        return Sequences([part[:count] for part in self.parts])

    def take(self, chosen: Array) -> "Sequences":
        """Return the sequences at these positions."""
        if isinstance(self.parts, np.ndarray):
            return Sequences(self.parts[chosen], self.form)
        return Sequences([self.parts[i] for i in chosen.tolist()], self.form)

    def like_input(self, rows: Array) -> Any:
        """Return one result per row in the form that the user gave."""
        if self.form == "list":
            return np.split(rows, self.offsets[1:-1])
        if self.form == "array":
            return rows.reshape(len(self), -1, *rows.shape[1:])
        return rows


class _StoredSequence:
    """One sequence of an array on disk, which indexing the array would load whole."""

    def __init__(self, array: Any, index: int) -> None:
        self._array, self._index = array, index
        self.shape, self.dtype = array.shape[1:], array.dtype

    def __getitem__(self, rows: slice) -> Array:
        return np.asarray(unmasked(self._array[self._index, rows]))


def _along_first_axis(values: Any) -> Any:
    if is_stored(values) and len(values.shape) > 1:
        return [_StoredSequence(values, i) for i in range(values.shape[0])]
    return np.asarray(values)


def collect_parts(data: Any) -> Any:
    """Compute a lazy frame, or those in a list of sequences. An array of objects becomes a list."""
    if getattr(data, "ndim", 0) == 1 and getattr(data, "dtype", None) == np.dtype(object):
        data = list(collect(data))
    listed = isinstance(data, list | tuple) and data
    if listed and not (np.isscalar(data[0]) or type(data[0]) is list):
        return [collect(part) for part in data]
    return collect(data)


def require_same_columns(parts: Any) -> Any:
    """Refuse frames of inputs whose columns differ, and return the member that speaks for all."""
    if (leader := first_frame(parts)) is None:
        return parts[0]
    names, owner = column_names(leader), f"X[{[part is leader for part in parts].index(True)}]"
    for i, part in enumerate(parts):
        require_columns(part, names, f"X[{i}]", owner)
    return leader


def match_target_parts(parts: Any, names: Any = None) -> list[Any]:
    """Put the columns of each frame of targets in the order of `names`, or of the first frame."""
    owner = "the first frame of y" if names is None else "the model"
    names = column_names(first_frame(parts)) if names is None else names
    return [match_columns(part, names, f"y[{i}]", owner) for i, part in enumerate(parts)]


def check_parts(
    parts: Any, name: str, *, targets: bool, dtype: Any = None, first: int = 0, gaps: bool = False
) -> Any:
    """Check many sequences, which messages number from `first`. Targets and `gaps` allow NaN."""
    if isinstance(parts, np.ndarray) and parts.size and parts.dtype.kind in "biuf":
        # The extremes reveal any bad value, so only then is a loop needed to find it.
        with np.errstate(over="ignore"):
            if np.isfinite(np.array([parts.min(), parts.max()], dtype=dtype)).all():
                return parts
    checked = []
    for i, part in enumerate(parts):
        label = f"{name}[{first + i}]"
        if np.shape(part)[:1] == (0,):
            raise ValueError(f"{label} is an empty sequence")
        checked.append(as_numeric(part, label, ensure_2d=not targets))
        if checked[i].shape[1:] != checked[0].shape[1:]:
            raise ValueError(
                f"{label} has shape {checked[i].shape}, but {name}[{first}] has "
                f"{checked[0].shape}; all sequences need the same columns"
            )
        require_finite(checked[i], label, allow_nan=targets or gaps, dtype=dtype)
    if not checked:
        raise ValueError(f"{name} holds no sequence")
    return checked


def check_sequences(
    estimator: Any, X: Any, *, reset: bool, dtype: Any = None, gaps: bool = False
) -> Sequences:
    """Read a 2-D array as one sequence, and a list of them or a 3-D array as many."""
    if type(X) is not np.ndarray or X.dtype == object:
        X = collect_parts(X)
    listed = isinstance(X, list | tuple) and X
    if listed and n_axes(X[0]) == 1 and len(X[0]) != np.size(X[-1]):
        raise ValueError("the items of X differ in length; give each sequence as a 2-D array")
    if listed and n_axes(X[0]) == 2:
        leader = require_same_columns(X)
        sequences = Sequences(check_parts(X, "X", targets=False, dtype=dtype, gaps=gaps), "list")
        check_columns(estimator, leader, sequences.parts[0], reset=reset)
    elif len(getattr(X, "shape", ())) == 3:
        parts = check_parts(_along_first_axis(X), "X", targets=False, dtype=dtype, gaps=gaps)
        sequences = Sequences(parts, "array")
        check_columns(estimator, parts[0], parts[0], reset=reset)
    else:
        values = as_numeric(X, "X", estimator=estimator)
        check_columns(estimator, X, values, reset=reset)
        require_finite(values, "X", allow_nan=gaps, dtype=dtype)
        sequences = Sequences([values])
    return sequences


def require_in_range(inputs: Sequences, dtype: Any) -> None:
    """Refuse checked inputs that are too large for `dtype`."""
    if inputs.form == "single":
        require_finite(inputs.parts[0], "X", dtype=dtype)
    else:
        check_parts(inputs.parts, "X", targets=False, dtype=dtype)


def check_step_targets(estimator: Any, y: Any, inputs: Sequences) -> Sequences:
    """Read one target per step, which may be NaN, for each of the sequences."""
    if inputs.form == "single" or y is None:
        return Sequences([check_targets(estimator, y, inputs.n_rows, allow_nan=True)])
    y = collect_parts(y)
    if isinstance(y, list | tuple):
        y = match_target_parts(y, getattr(estimator, "target_names_in_", None))
        record_targets(estimator, first_frame(y))
    else:
        y = _along_first_axis(y)
    if getattr(y, "ndim", 1) == 0 or len(y) != len(inputs) or len(np.shape(y[0])) not in (1, 2):
        raise ValueError(
            f"X holds {len(inputs)} sequences, so y must hold as many, with one row per step"
        )
    targets = Sequences(check_parts(y, "y", targets=True), inputs.form)
    require_same_lengths(inputs, targets)
    return targets


def check_step_weights(weights: Any, inputs: Sequences, *, resume: bool = False) -> Array | None:
    """Return one weight per step. Many sequences may have an array, or a number, each."""
    if inputs.form != "single" and np.iterable(weights) and len(list(weights)) == len(inputs):
        lengths = inputs.lengths
        parts = [np.asarray(unwrap_weights(part), float) for part in weights]
        for i, part in enumerate(parts):
            if part.shape not in [(), (lengths[i],)]:
                raise ValueError(
                    f"X[{i}] has {lengths[i]} rows, but sample_weight[{i}] has shape {part.shape}"
                )
        weights = np.concatenate(list(map(np.broadcast_to, parts, lengths)))
    return check_weights(weights, inputs.n_rows, resume=resume)


def require_same_lengths(inputs: Sequences, targets: Sequences, first: int = 0) -> None:
    lengths, expected = targets.lengths, inputs.lengths
    if (lengths != expected).any():
        i = np.argmax(lengths != expected)
        raise ValueError(
            f"X[{first + i}] has {expected[i]} rows, but y[{first + i}] has {lengths[i]}"
        )


def score_steps(
    estimator: Any, inputs: Sequences, y: Any, predictions: Array, sample_weight: Any
) -> float:
    """Return R-squared over all the steps that have a target."""
    # On a copy, so that scoring records no names.
    targets = check_step_targets(copy.copy(estimator), y, inputs).rows(0, inputs.n_rows)
    known = ~np.isnan(targets).any(axis=1)
    weights = check_step_weights(sample_weight, inputs)
    weights = None if weights is None else weights[known]
    return float(r2_score(targets[known], predictions[known], sample_weight=weights))
