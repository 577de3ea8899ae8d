"""The way from a user's rows to the network's, and what it keeps from row to row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...._utils.typing import Array
from .guard import Repair, SeriesGuard
from .lines import Lines
from .prediction import Adjustments
from .tracks import Encoder, Stretch


class Intake(NamedTuple):
    """Rows that have been repaired, scaled and measured from their lines."""

    stretches: list[Stretch]
    repairs: list[Repair]
    moves: list[Array]
    guard: SeriesGuard  # after these rows
    lines: Lines

    @classmethod
    def of(
        cls,
        guarded: tuple[list[Repair], SeriesGuard],
        encoder: Encoder,
        lines: Lines,
        endings: list[Stretch] | None = None,
    ) -> Intake:
        """Take what a guard has returned as the first rows, or as those after `endings`."""
        repairs, guard = guarded
        starts = np.array([ending.end for ending in endings] if endings else [0] * len(repairs))
        moves, lines = lines.run([r.series.values for r in repairs], encoder.scaling, starts)
        stretches = [
            encoder.encode(i, repair.series, endings[i] if endings else None, moves[i][:, :, 0])
            for i, repair in enumerate(repairs)
        ]
        return cls(stretches, repairs, moves, guard, lines)

    def before(self, origins: list[Array]) -> Adjustments:
        maps = [r.maps[rows - 1] for r, rows in zip(self.repairs, origins, strict=True)]
        moves = [own[rows - 1] for own, rows in zip(self.moves, origins, strict=True)]
        return Adjustments(np.concatenate(maps), np.concatenate(moves))
