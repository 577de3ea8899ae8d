"""Lets the slope or the fixed level of the training rows give way to what later rows show."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...._core import preparation as core
from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..panel import Panel
from .scaling import Scaling

_LEVEL_MEMORY = 12


@dataclass(frozen=True)
class Lines(Saveable):
    """A `LineFollower` of cpp/echolift/kernels/guard.hpp for each column, in scaled units."""

    followers: Array  # slope, band, memory, mean, offset and rate
    n_fitted: Array

    _shapes = {"followers": ("series", "columns", 6), "n_fitted": ("series",)}

    @classmethod
    def fit(cls, panel: Panel, scaling: Scaling, *, free_level: bool) -> Lines:
        """With `free_level` the level may move, and otherwise the slope may fade."""
        followers = np.tile([0, np.inf, _LEVEL_MEMORY, 0, 0, 0], (*scaling["scale"].shape, 1))
        lines, clocks = cls(followers, panel.lengths), np.zeros(len(panel), np.intp)
        if free_level:
            # With no band, the offset is the running mean itself.
            followers[:, :, 1] = 0
            means = lines.run(scaling.apply(panel, clocks), panel.offsets, clocks)[0][:, :, 0]
            bands = 1.25 * np.maximum.reduceat(np.abs(means), panel.offsets[:-1])
            followers[:, :, 1] = np.where(scaling["extent"] > 0, bands, np.inf)
        else:
            followers[:, :, 0] = scaling["slope"] / scaling["scale"]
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

    def run(self, scaled: Array, offsets: Array, clocks: Array) -> tuple[Array, Lines]:
        """Return the (row, column, 2) moves over rows numbered from `clocks`, and the new lines."""
        followers, moves = self.followers.copy(), np.empty((len(scaled), 2 * scaled.shape[1]))
        core.follow_lines(scaled, offsets, self.n_fitted - clocks, followers.reshape(-1, 6), moves)
        return moves.reshape(*scaled.shape, 2), Lines(followers, self.n_fitted)
