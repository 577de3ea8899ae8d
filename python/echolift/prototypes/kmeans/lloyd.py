"""Lloyd's algorithm and its mini-batch form. Each step reads the rows once, a block at a time."""

from typing import Any, NamedTuple

import numpy as np

from ..._core import kmeans as core
from ..._utils.runtime import Progress
from ..._utils.typing import Array
from .distances import nearest_centers, require_finite_distances, row_blocks, working_dtype
from .seeding import take_rows

# The gaps between centres cost as much as that many more rows, so few rows do without them.
_ROWS_PER_GAP = 30
# Once fewer than this share of the rows change in a step, it pays to correct the sums.
_FEW_CHANGES = 0.05


class Clustering(NamedTuple):
    centers: Array
    labels: Array
    inertia: float
    masses: Array
    n_iter: int


class Assignment:
    """The rows' nearest centres and the sums for each centre, kept up as the centres move."""

    def __init__(self, X: Any, weights: Array | None, centers: Array) -> None:
        self.X, self.weights, self.centers = X, weights, centers
        self.labels = np.full(X.shape[0], -1, np.int32)
        self._upper, self._lower = np.zeros((2, X.shape[0]))
        self._assign(np.zeros((3, len(centers))), whole=True)

    def _assign(self, moves: Array, *, whole: bool) -> None:
        if whole:
            self.offsets, self.masses = np.zeros(self.centers.shape), np.zeros(len(self.centers))
        self.inertia, self.changed, self.whole = 0.0, 0, whole
        own, others, gaps = moves
        for rows, block in row_blocks(self.X):
            weights = None if self.weights is None else self.weights[rows]
            bounds = self.labels[rows], self._upper[rows], self._lower[rows]
            sums = self.offsets, self.masses
            inertia, changed = core.assign(
                whole, block, weights, self.centers, *bounds, own, others, gaps, *sums, None
            )
            self.inertia += inertia
            self.changed += changed
        require_finite_distances(self.inertia)

    def move_to(self, centers: Array, *, whole: bool = True) -> None:
        """Assign the rows to new centres, searching only where the nearest may have changed.

        Unless `whole`, the sums are corrected for the rows that change, and `inertia` is not found.
        """
        steps = centers - self.centers
        own, others, gaps = moves = np.zeros((3, len(centers)))
        own[:] = np.sqrt(np.einsum("ij,ij->i", steps, steps))
        others[:] = own.max()
        others[own.argmax()] = np.delete(own, own.argmax()).max(initial=0)
        if self.X.shape[0] > _ROWS_PER_GAP * len(centers):
            core.center_gaps(centers, gaps, None)
        before = self.masses.copy()
        self.centers = centers
        if not whole:
            self.offsets -= before[:, None] * steps
        self._assign(moves, whole=whole)
        # A sum that has lost most of its terms would be mostly their rounding errors.
        if not whole and (self.masses <= before / 2).any():
            changed = self.changed
            self.move_to(centers)
            self.changed = changed

    def variance(self) -> float:
        """Return the mean variance of the columns, which the sums give without another pass."""
        total = self.masses.sum()
        share, pull = self.masses / total, self.offsets / total
        spokes = self.centers - self.centers[share.argmax()]
        spokes -= np.einsum("i,ij->j", share, spokes) + pull.sum(axis=0)
        between = np.einsum("ij,ij->", spokes, share[:, None] * spokes + 2 * pull)
        return float(self.inertia / total + between) / spokes.shape[1]

    def means(self, earlier: Array | float = 0.0) -> tuple[Array, Array]:
        """Return the new centres and their masses, counting `earlier` mass at the old centres.

        A centre with no mass takes one of the rows that are farthest from their own centres.
        """
        centers, offsets, masses = self.centers.copy(), self.offsets.copy(), self.masses + earlier
        if len(empty := np.flatnonzero(masses == 0)):
            squared = nearest_centers(self.X, self.centers)[1]
            if self.weights is not None:
                squared[self.weights == 0] = 0
            far = np.sort(np.argsort(-squared, kind="stable")[: len(empty)])
            far = far[squared[far] > 0]
            empty, donors, rows = empty[: len(far)], self.labels[far], take_rows(self.X, far)
            taken = np.ones(len(far)) if self.weights is None else self.weights[far]
            np.subtract.at(offsets, donors, taken[:, None] * (rows - centers[donors]))
            np.subtract.at(masses, donors, taken)
            # A donor that gave all it had is left with rounding error alone.
            masses[masses < 1e-9 * self.masses] = 0
            centers[empty], masses[empty] = rows, taken
        return centers + offsets / np.where(masses > 0, masses, np.inf)[:, None], masses

    def finish(self, centers: Array, dtype: Any) -> Array:
        """Move to `centers` as `dtype` holds them, so that `predict` gives these labels."""
        stored = centers.astype(dtype)
        if not (self.whole and np.array_equal(stored, self.centers)):
            self.move_to(stored.astype(np.float64))
        return stored


def lloyd(
    X: Any, weights: Array | None, start: Array, max_iter: int, tol: float, progress: Progress
) -> Clustering:
    """Iterate until no label changes, or the squared moves sum to `tol` column variances."""
    state, variance = Assignment(X, weights, start), 0.0
    for n_iter in range(1, max_iter + 1):
        full = state.masses.all()
        if full and not state.changed:
            centers = state.centers
            break
        centers = state.means()[0]
        with np.errstate(over="ignore", invalid="ignore"):
            if tol and state.whole:
                variance = state.variance()
            moved = np.square(centers - state.centers).sum()
            if n_iter == max_iter or moved <= tol * variance * full:
                break
        state.move_to(centers, whole=not full or state.changed > _FEW_CHANGES * X.shape[0])
        progress.advance(1)
    progress.advance(max_iter - n_iter + 1)
    centers = state.finish(centers, working_dtype(X))
    return Clustering(centers, state.labels, state.inertia, state.masses, n_iter)
