"""Sums of forecasts over groups of series and over steps."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._utils.runtime import block_rows, row_slices
from ..._utils.typing import Array
from .intervals import Forecasts
from .panel import Panel
from .panel.coding import list_some
from .panel.roles import as_list
from .panel.writing import series_labels
from .paths import Dependence

_FEWEST_PATHS, _MOST_PATHS, _MOST_VALUES = 500, 4000, 10_000_000


def group_labels(panel: Panel, by: Any) -> pd.DataFrame:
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


def rows_behind(panel: Panel, most: int) -> Array:
    """Count the rows by which each series ends before the latest, or give -1 beyond `most`."""
    if len(panel) == 1 or not panel.calendar.is_dated:
        return np.zeros(len(panel), np.intp)
    times, starts = panel.calendar.times(panel.lengths + most)
    ranks, lasts = pd.factorize(times, sort=True)[0], starts + panel.lengths - 1
    found = ranks[lasts[:, None] + np.arange(most + 1)] == ranks[lasts].max()
    behind = np.where(found.any(axis=1), found.argmax(axis=1), -1)
    if (ended := behind < 0).any():
        ids = np.flatnonzero(ended) if panel.keys is None else panel.keys[ended]
        warnings.warn(
            f"series {list_some(ids.tolist())} ended before the others, and count for nothing in "
            "the totals; to have them forecast, give their later rows, with NaN where unknown",
            stacklevel=3,
        )
    return behind


class Totals:
    """Adds up forecasts, by (series, step, column), into those of groups."""

    def __init__(self, labels: pd.DataFrame, counted: Array, *, cumulative: bool) -> None:
        groups: Array = np.zeros(len(labels), np.intp)
        if labels.shape[1]:
            groups = labels.groupby(list(labels), dropna=False, observed=True).ngroup().to_numpy()
        self.labels = labels.iloc[np.unique(groups, return_index=True)[1]]
        self._members = sparse.csr_array((1.0 * counted, (groups, np.arange(len(groups)))))
        self._cumulative = cumulative

    def of(self, values: Array) -> Array:
        """A series with no values has been warned of, and counts for nothing."""
        flat = np.where(np.isnan(values), 0, values).reshape(len(values), -1)
        sums = (self._members @ flat).reshape(-1, *values.shape[1:])
        return sums.cumsum(axis=1) if self._cumulative else sums

    def quantiles(self, forecasts: Forecasts, dependence: Dependence, levels: list[float]) -> Array:
        """Return (level, group, step, column) quantiles of paths, which are the same every time."""
        size, rng = forecasts.point.size, np.random.default_rng(0)
        n_paths = int(np.clip(_MOST_VALUES // size, _FEWEST_PATHS, _MOST_PATHS))
        sums = [
            self.of(np.moveaxis(dependence.draw(forecasts, part.stop - part.start, rng), 0, -1))
            for part in row_slices(n_paths, block_rows(4 * size))
        ]
        return np.quantile(np.concatenate(sums, axis=-1), levels, axis=-1)
