"""Forecasts of the user's own rows, from which the correction and the intervals are learnt."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...._core import panels as core
from ...._utils.typing import Array
from ..holdout import spread_origins
from ..panel import Panel

_MOST_ORIGINS, _STEPS_PER_ORIGIN = 3000, 6
_MOST_VALUES = 60_000  # that a trial passes over, unless the horizon needs more
_FEWEST_HORIZONS, _LEAST_HISTORY = 12, 4


class Trial(NamedTuple):
    """Origins, each with a few of the steps up to the horizon. The later ones are held out."""

    cuts: Array
    series: Array
    rows: Array
    steps: Array
    horizon: int

    @classmethod
    def of(cls, panel: Panel, horizon: int) -> Trial:
        lengths, width = panel.lengths, panel.values.shape[1]
        horizon = min(horizon, int(lengths.max()))
        span = max(_MOST_VALUES // (len(panel) * width), _FEWEST_HORIZONS * horizon)
        starts = np.maximum(lengths - span, 0)
        cuts, half = core.fold_cuts(panel, 1, span), max(_MOST_ORIGINS // (2 * width), 50)
        firsts = np.maximum(starts, np.clip(lengths // 4, _LEAST_HISTORY, 256))
        early = spread_origins(firsts, cuts[:, 0], half)
        held = spread_origins(np.maximum(cuts[:, 0], _LEAST_HISTORY), cuts[:, -1], half)
        series, rows = np.hstack([early, held])
        order = np.argsort(series, kind="stable")
        series, rows = series[order], rows[order]
        # One step is drawn from each part of the horizon. Near parts are shorter than far ones.
        count, reach = min(_STEPS_PER_ORIGIN, horizon), np.minimum(cuts[series, -1] - rows, horizon)
        shares = (np.arange(count) + np.random.default_rng(0).random((len(rows), count))) / count
        spare = np.maximum(reach - count + 1, 1)[:, None]
        steps = np.arange(1, count + 1) + (spare * shares**1.3).astype(np.intp)
        return cls(cuts, series, rows, steps, horizon)

    @property
    def folds(self) -> Array:
        """The fold of each origin, from 1, or 0 if it is not held out."""
        return core.folds_begun(self.cuts, self.series, self.rows)
