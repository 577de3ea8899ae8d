"""The way from a user's rows to the network's, and what it keeps from row to row."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..panel import Panel
from .bounds import KeptBounds
from .design import Design
from .guard import Repair, SeriesGuard
from .inputs import InputScaling
from .lines import Lines
from .scaling import Scaling
from .tracks import Tracks


@dataclass(frozen=True)
class Intake(Saveable):
    """Rows that have been repaired, scaled and measured from their lines, and the state after."""

    tracks: Tracks
    guard: SeriesGuard
    lines: Lines
    bounds: KeptBounds | None

    _shapes = {
        "tracks.scaling.table": ("series", "columns", "fields"),
        "tracks.exog": ("padded", "exog"),
        "guard.limits": ("series", "columns"),
        "guard.input_limits": ("series", "exog"),
        "lines.followers": ("series", "columns", 6),
        "bounds.crossed": ("series", "slots", "columns"),
    }

    @classmethod
    def of(
        cls,
        repair: Repair,
        design: Design,
        scaling: Scaling,
        inputs: InputScaling,
        lines: Lines,
        bounds: KeptBounds | None,
    ) -> tuple[Intake, Array]:
        """Take whole series. Also return the moves of their lines."""
        panel, clocks = repair.panel, np.zeros(len(repair.panel), np.intp)
        moves, lines = lines.run(scaling.apply(panel, clocks), panel.offsets, clocks)
        tracks = Tracks.of(panel, design, scaling, inputs, moves[:, :, 0])
        return cls(tracks, repair.guard, lines, bounds), moves

    def extended(self, panel: Panel) -> tuple[Intake, Repair]:
        """Take the next rows of every series. Some may have none."""
        tracks, clocks = self.tracks, self.tracks.n_seen
        tracks.scaling.apply(panel, clocks)  # which refuses absurd values
        repair = self.guard.run(panel, 0 * clocks)
        scaled = tracks.scaling.apply(repair.panel, clocks)
        moves, lines = self.lines.run(scaled, panel.offsets, clocks)
        exog = tracks.input_scaling.apply(panel.exog, panel.offsets)
        tracks = tracks.extended(scaled - moves[:, :, 0], exog, panel.offsets)
        bounds = self.bounds and self.bounds.after(panel, clocks)
        return Intake(tracks, repair.guard, lines, bounds), repair

    def continued(self, future: Array) -> Intake:
        """Add rows that have only these (series, step, input) inputs."""
        n_series, n_steps, n_inputs = future.shape
        n_steps = n_steps if n_inputs else 1
        exog = future[:, :n_steps].reshape(n_series * n_steps, n_inputs)
        offsets = n_steps * np.arange(n_series + 1)
        exog = self.tracks.input_scaling.apply(exog, offsets)
        unknown = np.full((len(exog), self.guard.limits.shape[1]), np.nan)
        return replace(self, tracks=self.tracks.extended(unknown, exog, offsets))
