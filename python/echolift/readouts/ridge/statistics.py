"""What a ridge readout keeps of its rows. The compiled `Path` gathers and merges these records."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.estimator import Saveable
from ..._utils.runtime import one_blas_thread
from ..._utils.typing import Array

_MOST_ON_ONE_THREAD = 1500  # features


@dataclass(eq=False)
class Statistics(Saveable):
    """The sums of the rows Z = sqrt(weight) [1, X - shift, Y - shift].

    By its `form`, `matrix` is the "rows" themselves, their triangular "factor" or their "gram"
    matrix, as cpp/echolift/models/readouts/row_sums.hpp describes.
    """

    n_features: int
    centred: bool
    n_rows: int  # with a positive weight
    shift: Array
    form: str
    matrix: Array
    squares: Array  # each target's sum

    _shapes = {"shift": ("columns",), "matrix": ("rows", "width"), "squares": ("targets",)}

    @classmethod
    def empty(cls, n_features: int, n_targets: int, *, centred: bool) -> "Statistics":
        """Return the statistics of no rows."""
        shift, rows = np.zeros(n_features + n_targets), np.empty((0, 1 + n_features + n_targets))
        return cls(n_features, centred, 0, shift, "rows", rows, np.zeros(n_targets))

    def _check_state(self) -> None:
        rows, width = self.matrix.shape
        summed = self.form in ("gram", "factor") and rows == 1 + self.n_features
        sizes = {width, 1 + len(self.shift), 1 + self.n_features + len(self.squares)}
        if len(sizes) > 1 or not (summed or self.form == "rows"):
            raise ValueError(f"the statistics' matrix has shape {self.matrix.shape}")

    @property
    def weight(self) -> float:
        """The sum of the rows' weights."""
        first = self.matrix[:, 0]
        return float(first[0] if self.form == "gram" else first @ first)

    def threads(self) -> AbstractContextManager[object]:
        """Keep small products on one thread: idle BLAS threads spin, and slow the reservoir's."""
        n = self.n_features
        small = min(n, len(self.matrix)) ** 2 * n <= _MOST_ON_ONE_THREAD**3
        return one_blas_thread() if small else nullcontext()


@dataclass(frozen=True, eq=False)
class TimeFolds(Saveable):
    """The statistics of the first rows, and of the later blocks of time in two parts.

    See cpp/echolift/models/readouts/time_folds.hpp.
    """

    parts: list[Statistics]
    next_row: int
    ends: Array  # the first and the last row of targets, if there are any
    steps: Array  # each target's sum of squared changes from row to row

    _shapes = {"ends": ("ends", "targets"), "steps": ("targets",)}

    @classmethod
    def after(cls, empty: Statistics, n_rows: int = 0) -> "TimeFolds":
        """Return folds of no rows, whose first row will have the number `n_rows`."""
        m = len(empty.squares)
        return cls([empty] * 3, n_rows, np.empty((0, m)), np.zeros(m))

    @classmethod
    def of(cls, parts: tuple[Any, ...], *others: Any) -> "TimeFolds":
        """Return the folds that compiled code gave as tuples."""
        return cls([Statistics(*part) for part in parts], *others)

    def _check_state(self) -> None:
        sizes = {(part.n_features, len(part.squares)) for part in self.parts}
        if len(self.parts) != 3 or sizes != {(self.parts[0].n_features, len(self.steps))}:
            raise ValueError("the statistics of the blocks of time do not match each other")
