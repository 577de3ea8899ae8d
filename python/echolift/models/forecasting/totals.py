"""Sums of forecasts over groups of series and over steps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.runtime import block_rows, row_slices, warn
from ..._utils.typing import Array
from .intervals import Forecasts
from .panel import Panel
from .panel.coding import list_some
from .panel.roles import as_list
from .panel.writing import series_labels, target_names, write_columns
from .paths import Dependence

_FEWEST_PATHS, _MOST_PATHS, _MOST_VALUES = 500, 4000, 10_000_000


def _group_labels(panel: Panel, by: Any) -> pd.DataFrame:
    """Return the columns that put each series in a group."""
    labels = series_labels(panel)
    if isinstance(by, Mapping | pd.Series):
        ids = list(range(len(panel)) if panel.keys is None else panel.keys)
        if lacking := [key for key in ids if key not in by]:
            raise ValueError(f"by gives no group for series {list_some(lacking)}")
        return pd.DataFrame({getattr(by, "name", None) or "group": [by[key] for key in ids]})
    if unknown := [name for name in as_list(by) if name not in labels.columns]:
        choices = f"one of {list_some(list(labels))}, or " if labels.shape[1] else ""
        raise ValueError(
            f"by={unknown[0]!r} is not an id or a constant column of the series; give {choices}"
            "a dict of each series' group"
        )
    return labels[list(dict.fromkeys(as_list(by)))]


class Totals:
    """Adds up forecasts, by (series, step, column), into those of groups.

    They begin where most series end. One that is a little late is forecast further, to its `reach`,
    and one that goes on is forecast from its rows up to then, which are the `history`.
    """

    def __init__(self, panel: Panel, by: Any, horizon: int, *, cumulative: bool) -> None:
        labels, ends = _group_labels(panel, by), panel.rows_to_end(usual=True)
        self.history = None if (cut := panel.cut(np.maximum(ends, 1))) is panel else cut
        if (ended := (behind := ends - cut.lengths) > horizon).any():
            warn(
                f"series {panel.list_series(ended)} ended before the others, and count for nothing "
                "in the totals; to forecast them, give their later rows, with NaN where unknown"
            )
        groups: Array = np.zeros(len(labels), np.intp)
        if labels.shape[1]:
            groups = labels.groupby(list(labels), dropna=False, observed=True).ngroup().to_numpy()
        self._labels = labels.iloc[np.unique(groups, return_index=True)[1]]
        self._members = sparse.csr_array((1.0 * ~ended, (groups, np.arange(len(groups)))))
        self._steps = np.maximum(np.where(ended, 0, behind)[:, None] + np.arange(horizon), 0)
        self._cumulative, self._latest = cumulative, int(np.abs(behind).argmin())
        self.reach = self._steps[:, -1] + 1

    def table(
        self, forecasts: Forecasts, ahead: Panel, levels: list[float], dependence: Dependence | None
    ) -> Any:
        """Return the totals of forecasts for the rows `ahead`, with any quantiles."""
        forecasts = forecasts.gathered(np.arange(len(ahead)), self._steps)
        sums = {"": self._of(forecasts.point)}
        if dependence is not None:
            found = self._quantiles(forecasts, dependence, levels)
            sums |= {f"_{level}": own for level, own in zip(levels, found, strict=True)}
        columns = {
            f"{name}{suffix}" if suffix else name: own[..., j].ravel()
            for j, name in enumerate(target_names(ahead, forecasts.point.shape[2]))
            for suffix, own in sums.items()
        }
        latest, horizon = np.full(len(self._labels), self._latest), self._steps.shape[1]
        return write_columns(ahead.pick(latest, 0 * latest + horizon), self._labels, columns)

    def _of(self, values: Array) -> Array:
        """A series with no values has been warned of, and counts for nothing."""
        flat = np.where(np.isnan(values), 0, values).reshape(len(values), -1)
        sums = (self._members @ flat).reshape(-1, *values.shape[1:])
        return sums.cumsum(axis=1) if self._cumulative else sums

    def _quantiles(
        self, forecasts: Forecasts, dependence: Dependence, levels: list[float]
    ) -> Array:
        """Return (level, group, step, column) quantiles of paths, which are the same every time."""
        size, rng = forecasts.point.size, np.random.default_rng(0)
        n_paths = int(np.clip(_MOST_VALUES // size, _FEWEST_PATHS, _MOST_PATHS))
        sums = [
            self._of(np.moveaxis(dependence.draw(forecasts, part.stop - part.start, rng), 0, -1))
            for part in row_slices(n_paths, block_rows(4 * size))
        ]
        return np.quantile(np.concatenate(sums, axis=-1), levels, axis=-1)
