"""Sufficient statistics of least squares, gathered a block at a time."""

import copy
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
from scipy.linalg import lapack

from ..._core import ridge as core
from ..._engine.blocks import Block, Blocks
from ..._utils.estimator import Saveable
from ..._utils.runtime import one_blas_thread, row_slices
from ..._utils.typing import Array

# Until there are this many more rows than features, alpha is best picked from the rows themselves.
_SPARE_ROWS = 64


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

    def extended(self, blocks: Blocks, *, precise: bool) -> "Statistics":
        """Return these statistics with the blocks added; `precise` asks for the factor."""
        new = self._with_room_for(blocks.n_rows, precise=precise)
        pieces = [new.matrix]
        for block in blocks.read():
            new._count(block)
            if new.form == "gram":
                with one_blas_thread():
                    core.add_gram(*block, new.shift, new.matrix, new.squares, None)
                continue
            for part in new._slices(len(block.features)):
                weights = None if block.weights is None else block.weights[part]
                rows = new._packed(Block(block.features[part], block.targets[part], weights))
                new.squares += new._target_squares(rows)
                if new.form == "factor":
                    new._fold(rows)
                else:
                    pieces.append(rows)
        if new.form == "rows":
            new.matrix = np.concatenate(pieces)
        return new

    def merged(self, other: "Statistics", *, precise: bool) -> "Statistics":
        """Return the statistics of both sets of rows."""
        if not self.n_rows or not other.n_rows:
            return self if self.n_rows else other
        if other.form == "gram" != self.form:
            return other.merged(self, precise=precise)
        # Moving the other's shift to ours adds a multiple of its first column to the rest.
        move = np.r_[0, other.shift - self.shift]
        new = self._with_room_for(len(other.matrix), precise=precise)
        new.n_rows += other.n_rows
        first = other.matrix[0] if other.form == "gram" else other.matrix[:, 0] @ other.matrix
        half, k = first + first[0] / 2 * move, 1 + self.n_features
        new.squares += other.squares + 2 * (half * move)[k:]
        if other.form == "gram":
            moved = np.outer(half[:k], move) + np.outer(move[:k], half)
            new.matrix += other.matrix + np.triu(moved)
            return new
        rows = other.matrix + np.outer(other.matrix[:, 0], move)
        if new.form == "rows":
            new.matrix = np.vstack([new.matrix, rows])
        else:
            new._add_root(rows)
        return new

    def _with_room_for(self, n_rows: int, *, precise: bool) -> "Statistics":
        """Return a copy that may be changed, in the form that suits `n_rows` more rows."""
        new = copy.copy(self)
        new.squares = self.squares.copy()
        if self.form != "rows":
            new.matrix = self.matrix.copy(order="C" if self.form == "gram" else "F")
        elif len(self.matrix) + n_rows > self.n_features + _SPARE_ROWS:
            shape = (1 + self.n_features, self.matrix.shape[1])
            new.form = "factor" if precise else "gram"
            new.matrix = np.zeros(shape, order="F" if precise else "C")
            new._add_root(self.matrix)
        return new

    def _target_squares(self, rows: Array) -> Array:
        targets = rows[:, 1 + self.n_features :]
        return np.einsum("ij,ij->j", targets, targets)

    def _add_root(self, rows: Array) -> None:
        if self.form == "factor":
            self._fold(rows)
        elif len(rows):
            self.matrix += np.triu(rows[:, : len(self.matrix)].T @ rows)

    def _count(self, block: Block) -> None:
        features, targets, weights = block
        used = np.arange(len(features)) if weights is None else np.flatnonzero(weights)
        if self.centred and self.n_rows == 0 and len(used):
            sample = used[:: -(-len(used) // 64)]
            values = np.hstack([features[sample], targets[sample]])
            share = None if weights is None else weights[sample]
            # Going through the first row makes a constant column exactly zero.
            with np.errstate(over="ignore", invalid="ignore"):
                self.shift = values[0] + np.average(values - values[0], axis=0, weights=share)
        self.n_rows += len(used)

    def _packed(self, block: Block) -> Array:
        rows = np.empty((len(block.features), self.matrix.shape[1]))
        core.pack(*block, self.shift, rows)
        return rows

    def _slices(self, n_rows: int) -> Iterator[slice]:
        """Cut rows into slices that stay in cache."""
        least = min(512, max(64, 2 * self.n_features))
        return row_slices(n_rows, max(least, 50_000 // self.matrix.shape[1]))

    def _fold(self, rows: Array) -> None:
        # The products of a narrow factor are too small to gain from threads.
        with one_blas_thread() if len(self.matrix) < 256 else nullcontext():
            for part in self._slices(len(rows)):
                self.matrix = fold_rows(self.matrix, rows[part])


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
