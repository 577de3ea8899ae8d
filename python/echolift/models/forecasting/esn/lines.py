"""Lets the slope or the fixed level of the training rows give way to what later rows show."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...._core import forecast as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ...._utils.validation import as_block
from .scaling import Scaling

_LEVEL_MEMORY = 12


@dataclass(frozen=True)
class Lines(Saveable):
    """A `LineFollower` of cpp/echolift/kernels/guard.hpp for each column, in scaled units."""

    followers: Array  # slope, band, memory, mean, offset and rate
    n_fitted: Array

    _shapes = {"followers": ("series", "columns", 6), "n_fitted": ("series",)}

    @classmethod
    def fixed(cls, shape: tuple[int, ...]) -> Lines:
        followers = np.tile([0, np.inf, _LEVEL_MEMORY, 0, 0, 0], (*shape, 1))
        return cls(followers, np.zeros(shape[0], np.intp))

    @classmethod
    def fit(cls, parts: list[Array], scaling: Scaling, *, free_level: bool) -> Lines:
        """With `free_level` the level may move, and otherwise the slope may fade."""
        lines = cls.fixed(scaling.scale.shape)
        followers, lines.n_fitted[:] = lines.followers, list(map(len, parts))
        if free_level:
            # With no band, the offset is the running mean itself.
            followers[:, :, 1] = 0
            means = (moves[:, :, 0] for moves in lines.run(parts, scaling, 0 * lines.n_fitted)[0])
            bands = 1.25 * np.array([np.abs(mean).max(axis=0) for mean in means])
            followers[:, :, 1] = np.where(scaling.extent > 0, bands, np.inf)
        else:
            followers[:, :, 0] = scaling.slope / scaling.scale
            followers[:, :, 2] = np.maximum(lines.n_fitted / 3, _LEVEL_MEMORY)[:, None]
        return lines

    @property
    def moves(self) -> Array:
        """The (series, column, 2) offset of the line after the last row, and its change per row."""
        return self.followers[:, :, 4:]

    def restarted(self, series: Array) -> Lines:
        """Return the lines of these series, before their first rows."""
        followers = self.followers[series]
        followers[:, :, 3:] = 0
        return Lines(followers, self.n_fitted[series])

    def run(self, parts: list[Array], scaling: Scaling, starts: Array) -> tuple[list[Array], Lines]:
        """Return the (row, column, 2) moves over rows numbered from `starts`, and the new lines."""
        followers, moves = self.followers.copy(), []
        for i, (values, start) in enumerate(zip(parts, starts.tolist(), strict=True)):
            out = np.empty((len(values), 2 * values.shape[1]))
            scaled = as_block(scaling.apply(i, values, start))
            core.follow_lines(scaled, int(self.n_fitted[i]) - start, followers[i], out)
            shape = (*values.shape, 2)
            moves.append(out.reshape(shape) if out.any() else np.broadcast_to(0.0, shape))
        return moves, Lines(followers, self.n_fitted)
