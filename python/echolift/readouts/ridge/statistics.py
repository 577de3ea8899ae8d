"""Sufficient statistics of least squares, gathered a block at a time."""

from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
from scipy.linalg import lapack

from ..._core import ridge as core
from ..._engine.blocks import Block, Blocks
from ..._utils.estimator import Saveable, shallow_copy
from ..._utils.runtime import one_blas_thread, row_slices
from ..._utils.typing import Array

# Until there are this many more rows than features, alpha is best picked from the rows themselves.
_SPARE_ROWS = 64
_FORMS = ["rows", "factor", "gram"]  # each can take in the ones before it


class Statistics(Saveable):
    """What is kept of the rows Z = sqrt(weight) [1, X - shift, Y - shift].

    `matrix` is in one of three forms. "rows" is Z itself, while there are few rows. "gram" is
    the upper triangle of Z'Z, the fastest to update. "factor" is the triangular R of Z = QR, which
    keeps the digits that Z'Z loses. Those two leave out the targets' own rows, so that the cost is
    linear in the targets. All that ridge needs of those rows is in `squares`, each target's sum.
    """

    _shapes = {"shift": ("columns",), "matrix": ("rows", "width"), "squares": ("targets",)}

    def __init__(self, n_features: int, n_targets: int, *, centred: bool) -> None:
        self.n_features = n_features
        self.centred = centred
        self.n_rows = 0  # with a positive weight
        self.shift = np.zeros(n_features + n_targets)
        self.form = "rows"
        self.matrix = np.empty((0, 1 + n_features + n_targets))
        self.squares = np.zeros(n_targets)

    def _check_state(self) -> None:
        rows, width = self.matrix.shape
        summed = self.form in ("gram", "factor") and rows == 1 + self.n_features
        sizes = {width, 1 + len(self.shift), 1 + self.n_features + len(self.squares)}
        if len(sizes) > 1 or not (summed or self.form == "rows"):
            raise ValueError(f"the statistics' matrix has shape {self.matrix.shape}")

    def compiled(self) -> core.RowSums:
        """Return the view that compiled code takes."""
        matrix = np.ascontiguousarray(self.matrix)
        return core.RowSums(matrix, self.form == "gram", self.centred, self.shift, self.squares)

    @property
    def weight(self) -> float:
        """The sum of the rows' weights."""
        first = self.matrix[:, 0]
        return float(first[0] if self.form == "gram" else first @ first)

    def emptied(self) -> "Statistics":
        """Return statistics of no rows, with this shift."""
        new = Statistics(self.n_features, len(self.squares), centred=self.centred)
        new.shift = self.shift
        return new

    def shift_for(self, first: Block) -> Array:
        """Return the shift that suits rows which begin with this block."""
        return core.shift_near_mean(*first) if self.centred else self.shift

    def extended(self, blocks: Blocks, *, precise: bool) -> "Statistics":
        """Return these statistics with the blocks added; `precise` asks for the factor."""
        new = self.with_room_for(blocks.n_rows, precise=precise)
        for block in blocks.read():
            if not new.n_rows:
                new.shift = new.shift_for(block)
            new.add(block)
        return new

    def add(self, block: Block) -> None:
        """Add rows in place, which only the result of `with_room_for` allows."""
        count, (kept, width) = len(block.features), self.matrix.shape
        self.n_rows += count if block.weights is None else int(np.count_nonzero(block.weights))
        if self.form == "gram":
            core.add_gram(*block, self.shift, self.matrix, self.squares, None)
        elif self.form == "rows":
            self.matrix.resize((kept + count, width), refcheck=False)
            core.pack(*block, self.shift, self.squares, self.matrix[kept:])
        else:
            for part in self._slices(count):
                rows = np.empty((part.stop - part.start, width))
                core.pack(*block.take(part), self.shift, self.squares, rows)
                self._add_root(rows)

    def merged(self, other: "Statistics", *, precise: bool) -> "Statistics":
        """Return the statistics of both sets of rows."""
        if not self.n_rows or not other.n_rows:
            return self if self.n_rows else other
        if _FORMS.index(other.form) > _FORMS.index(self.form):
            return other.merged(self, precise=precise)
        other = other._about(self.shift)
        new = self.with_room_for(len(other.matrix), precise=precise)
        new.n_rows += other.n_rows
        new.squares += other.squares
        if other.form == "gram":
            new.matrix += other.matrix
        else:
            new._add_root(other.matrix)
        return new

    def _about(self, shift: Array) -> "Statistics":
        """Return these statistics with another shift. That adds multiples of the first column."""
        if shift is self.shift:
            return self
        new, matrix, k = shallow_copy(self), self.matrix, 1 + self.n_features
        move = np.r_[0, self.shift - shift]
        first = matrix[0] if self.form == "gram" else matrix[:, 0] @ matrix
        half = first + first[0] / 2 * move
        new.shift, new.squares = shift, self.squares + 2 * (half * move)[k:]
        if self.form != "gram":
            new.matrix = matrix + np.outer(matrix[:, 0], move)
        elif move.any():
            new.matrix = matrix + np.triu(np.outer(half[:k], move) + np.outer(move[:k], half))
        return new

    def with_room_for(self, n_rows: int, *, precise: bool) -> "Statistics":
        """Return a copy that may be changed, in the form that suits `n_rows` more rows."""
        new = shallow_copy(self)
        new.squares = self.squares.copy()
        if self.form != "rows" or len(self.matrix) + n_rows <= self.n_features + _SPARE_ROWS:
            new.matrix = self.matrix.copy(order="F" if self.form == "factor" else "C")
        else:
            shape = (1 + self.n_features, self.matrix.shape[1])
            new.form = "factor" if precise else "gram"
            new.matrix = np.zeros(shape, order="F" if precise else "C")
            new._add_root(self.matrix)
        return new

    def _add_root(self, rows: Array) -> None:
        if self.form == "rows":
            self.matrix = np.vstack([self.matrix, rows])
        elif self.form == "factor":
            # The products of a narrow factor are too small to gain from threads.
            with one_blas_thread() if len(self.matrix) < 256 else nullcontext():
                for part in self._slices(len(rows)):
                    self.matrix = fold_rows(self.matrix, rows[part])
        elif len(rows):
            core.add_gram_of_rows(np.ascontiguousarray(rows), self.matrix, None)

    def _slices(self, n_rows: int) -> Iterator[slice]:
        """Cut rows into slices that stay in cache."""
        least = min(512, max(64, 2 * self.n_features))
        return row_slices(n_rows, max(least, 50_000 // self.matrix.shape[1]))


def fold_rows(factor: Array, rows: Array, *, triangular: bool = False) -> Array:
    """Return the first rows of the R of `factor` stacked on `rows`, as many as `factor` has.

    A Fortran-ordered `factor` is overwritten.
    """
    factor, k, slope = np.asfortranarray(factor), len(factor), len(rows) * triangular
    panel = min(k, max(4, min(k // 16, 32)))
    _, V, T, _ = lapack.dtpqrt(slope, panel, factor[:, :k], rows[:, :k], overwrite_a=True)
    if factor.shape[1] > 4 * k:  # For many targets, forming Q's columns turns it into products.
        top, bottom, _ = lapack.dtpmqrt(slope, V, T, np.eye(k), np.zeros_like(V))
        factor[:, k:] = top.T @ factor[:, k:] + bottom.T @ rows[:, k:]
    elif factor.shape[1] > k:
        lapack.dtpmqrt(slope, V, T, factor[:, k:], rows[:, k:], trans="T", overwrite_a=True)
    return factor
