"""Training data in pieces, and the tasks on them. These are pure, so a lost one is run again."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine.sequences import (
    Sequences,
    check_parts,
    match_target_parts,
    require_same_columns,
    require_same_lengths,
)
from .._engine.trainers import RowTrainer, SequenceSource, SequenceTrainer
from .._utils.columns import (
    collect,
    first_frame,
    is_dask_frame,
    n_axes,
    require_numbers,
    unwrap,
    unwrap_numbers,
    with_known_shape,
)
from .._utils.extras import import_extra
from .._utils.validation import as_numeric, check_columns, record_targets, require_finite
from ..readouts.ridge import RidgePath

# Each task returns a matrix of features squared, so tasks should not be too small or too many.
_TASKS_FOR_A_LIST = 128
_ROWS_FOR_A_TASK = 100_000


@dataclass(frozen=True)
class Piece:
    """Rows of one series from row `index` on, or some of many sequences from that one on."""

    X: Any
    y: Any
    many: bool
    index: int

    def checked(self, dtype: Any, *, gaps: bool) -> tuple[Sequences, Sequences]:
        """Check the values, naming a bad one by its place in the whole."""
        if self.many:
            X = check_parts(self.X, "X", targets=False, dtype=dtype, first=self.index)
            y = check_parts(self.y, "y", targets=True, first=self.index)
            inputs, targets = Sequences(X, "list"), Sequences(y, "list")
            require_same_lengths(inputs, targets, self.index)
            return inputs, targets
        X, y = as_numeric(self.X, "X"), as_numeric(self.y, "y", ensure_2d=False)
        require_finite(X, "X", dtype=dtype, first_row=self.index)
        require_finite(y, "y", allow_nan=gaps, first_row=self.index)
        return Sequences([X]), Sequences([y])

    def source(self, trainer: SequenceTrainer, start: Any) -> SequenceSource:
        where = (self.index, 0) if self.many else (0, self.index)
        return trainer.source(*self.checked(trainer.dtype, gaps=True), start, where)

    def run_through(self, trainer: SequenceTrainer, start: Any) -> Any:
        """Return the position where the piece ends, from `start` or from rest."""
        return self.source(trainer, start).reach_end()

    def count_rows(self, trainer: SequenceTrainer) -> int:
        """Return the number of rows that the piece teaches."""
        return self.source(trainer, None).blocks().n_rows

    def learn_steps(self, trainer: SequenceTrainer, start: Any, row: int) -> tuple[RidgePath, Any]:
        source = self.source(trainer, start)
        return trainer.readout.gather(source.blocks(), row), source.reach_end()

    def learn_rows(self, trainer: RowTrainer) -> RidgePath:
        (X,), (y,) = (part.parts for part in self.checked(np.float64, gaps=False))
        return trainer.readout.gather(trainer.blocks(X, y, None, self.index))


@dataclass(frozen=True)
class Pieces:
    """Lazy inputs and targets."""

    parts: list[Any]  # each a delayed Piece
    many: bool
    X: Any  # as given, or as a Dask array
    y: Any
    lengths: list[int]  # of the sequences
    named: tuple[Any, Any]  # the X and y that bear the column names

    def record_columns(self, model: Any) -> None:
        """Give `model` the number and names of the columns, as a local fit would."""
        width = np.shape(self.X[0] if self.many else self.X)[-1]
        check_columns(model, self.named[0], np.empty((1, width)), reset=True)
        record_targets(model, self.named[1])


def delayed(value: Any) -> Any:
    return import_extra("dask", "dask").delayed(value, pure=False, traverse=False)


def _as_dask(values: Any) -> Any:
    arrays = import_extra("dask.array", "dask")
    values = values.to_dask_array(lengths=True) if is_dask_frame(values) else unwrap(values)
    if not isinstance(values, arrays.Array):
        values = values if hasattr(values, "chunks") else np.asarray(values)
        rows = max(1, _ROWS_FOR_A_TASK // (values.shape[1] if len(values.shape) == 3 else 1))
        values = arrays.from_array(values, chunks=(rows, *values.shape[1:]), name=False)
    return with_known_shape(values)


def _numeric(X: Any) -> Any:
    """Refuse a frame's dates and text by name. A Dask frame stays lazy."""
    if not is_dask_frame(X):
        X = collect(X)
        require_numbers(X, "X")
        return unwrap_numbers(X, "X")
    if X.ndim == 1 or all(isinstance(d, np.dtype) and d.kind in "biuf" for d in X.dtypes):
        return X
    require_numbers(X.partitions[0].compute(), "X")
    return X.astype(np.float64)


def _members(parts: Any) -> list[Any]:
    """Prepare the sequences of a list. Dask's frames are left for the tasks to compute."""
    return [part if is_dask_frame(part) else collect(part) for part in parts]


def _without_dask_frames(parts: list[Any]) -> list[Any]:
    return [_as_dask(part) if is_dask_frame(part) else part for part in parts]


def _cut_list(X: Any, y: Any) -> Pieces:
    if len(y) != len(X):
        raise ValueError(f"X holds {len(X)} sequences, but y holds {len(y)}")
    leader = require_same_columns(X)
    X, targets = _without_dask_frames(X), None
    if isinstance(y, list | tuple):
        y = match_target_parts(_members(y))
        y, targets = _without_dask_frames(y), first_frame(y)
    for name, values in ("X", X), ("y", y):
        if len(shapes := {np.shape(part)[1:] for part in values}) > 1:
            raise ValueError(f"the sequences in {name} need the same columns; got rows of {shapes}")
    lengths = [len(part) for part in X]
    size = max(sum(lengths) // _TASKS_FOR_A_LIST, min(_ROWS_FOR_A_TASK, sum(lengths) // 8), 1)
    _, firsts = np.unique((np.cumsum(lengths) - lengths) // size, return_index=True)
    parts = [
        delayed(Piece)(list(X[a:b]), list(y[a:b]), True, a)
        for a, b in itertools.pairwise([*firsts.tolist(), len(X)])
    ]
    return Pieces(parts, True, X, y, lengths, (leader, targets))


def cut(X: Any, y: Any) -> Pieces:
    """Follow the chunks of an array along its first axis, or group the sequences of a list."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if isinstance(X, list | tuple) and X:
        X = _members(X)
        if n_axes(X[0]) == 2:
            return _cut_list(X, y)
    named = X, y
    X, y = _as_dask(_numeric(X)), _as_dask(y)
    if X.ndim not in (2, 3) or X.size == 0:
        raise ValueError(f"X must have two or three axes, and not be empty; got shape {X.shape}")
    if X.shape[:-1] not in (y.shape, y.shape[:-1]):
        raise ValueError(f"X has shape {X.shape}, but y has shape {y.shape}")
    sizes = tuple(size for size in X.chunks[0] if size)
    X, y = (values.rechunk((sizes, *values.shape[1:])) for values in (X, y))
    firsts, many = np.cumsum([0, *sizes[:-1]]).tolist(), X.ndim == 3
    chunks = zip(X.to_delayed().ravel(), y.to_delayed().ravel(), firsts, strict=True)
    parts = [delayed(Piece)(inputs, targets, many, first) for inputs, targets, first in chunks]
    return Pieces(parts, many, X, y, [X.shape[1]] * len(X) if many else [len(X)], named)
