"""What happens to every model's forecasts: the floor at zero, and the rule for too few values."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core import panels as core
from ..._utils.runtime import warn
from ..._utils.typing import Array
from .intervals import Forecasts
from .panel import Panel


class ValueStats(NamedTuple):
    """What the values before some origins were like, by (origin, column)."""

    counts: Array  # of those that are not missing
    last: Array  # the latest one, or NaN
    negative: Array  # whether any was below zero

    @classmethod
    def of(cls, panel: Panel) -> ValueStats:
        """Describe whole series."""
        return cls.before(panel, np.arange(len(panel)), panel.lengths)

    @classmethod
    def before(cls, panel: Panel, series: Array, rows: Array) -> ValueStats:
        return cls(*core.value_stats(panel, series, rows))

    def floor(self, nonnegative: Any) -> Array:
        """Return the least forecast."""
        if isinstance(nonnegative, bool | np.bool_):
            return np.full(self.negative.shape, 0 if nonnegative else -np.inf)
        if not isinstance(nonnegative, str) or nonnegative != "auto":
            raise ValueError(f"nonnegative must be 'auto', True or False; got {nonnegative=}")
        return np.where(self.negative, -np.inf, 0)

    def finished(self, forecasts: Forecasts, nonnegative: Any, least: int) -> Forecasts:
        """Apply the floor, and move columns with fewer than `least` values to their last one."""
        floor, few = self.floor(nonnegative)[:, None], (self.counts < least)[:, None]

        def finish(values: Array) -> Array:
            if few.any():
                with np.errstate(over="ignore", invalid="ignore"):
                    values = np.where(few, values - forecasts.point + self.last[:, None], values)
            return np.maximum(values, floor)

        point = finish(forecasts.point)
        return forecasts._replace(point=point, at=lambda z: finish(forecasts.at(z)))

    def require_some(self, panel: Panel, name: str) -> None:
        """Refuse a panel with no values at all."""
        if not self.counts.any():
            where = f" in {panel.called(name, 0)}" if len(panel) > 1 else ""
            raise ValueError(f"{panel.form.name_of(0)} has no values{where}")

    def warn_of_few(self, panel: Panel, least: int, name: str) -> None:
        """Name the columns that a model cannot forecast."""
        if (counts := self.counts).min() >= least:
            return
        none = "there are no values in {}, so the forecast is NaN"
        few = f"there are fewer than {least} values in {{}}, so the forecast repeats the last one"
        kinds = {none: counts == 0, few: (counts > 0) & (counts < least)}
        parts = [text.format(_listed(own, panel, name)) for text, own in kinds.items() if own.any()]
        warn("; ".join(parts))


def _listed(chosen: Array, panel: Panel, name: str, most: int = 5) -> str:
    """Name the first few of the (series, column) places that are `chosen`."""
    places, parts = np.argwhere(chosen), []
    for k, j in places[:most].tolist():
        form, series = panel.form.of(k), panel.called(name, k)
        if form.name_of(j) == "y" or (panel.keys is not None and form.flat):
            parts.append(series)
        else:
            parts.append(f"{form.name_of(j)} of {series}" if panel.form.many else form.name_of(j))
    more = f" and {len(places) - most:,} more" if len(places) > most else ""
    return ", ".join(parts) + more


def warn_of_ended(panel: Panel) -> None:
    """Name the series whose forecasts begin at a time that others have rows for."""
    if (ended := panel.rows_to_end() > panel.lengths).any():
        warn(
            f"series {panel.list_series(ended)} ended before the others, so their forecasts "
            "begin earlier; for a common origin, give their later rows with NaN where unknown, "
            "or absent='zero' if no row means no sale"
        )
