"""The rows from which a backtest forecasts."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.params import check_real
from ..._utils.typing import Array
from .series import Series


@dataclass(frozen=True)
class Schedule:
    """Series `k` is forecast from `counts[k]` origins, `stride` apart from row `firsts[k]` on."""

    firsts: Array
    counts: Array
    stride: int

    @classmethod
    def between(
        cls, earliest: Array, latest: Array, stride: int, n_windows: int | None
    ) -> Schedule:
        """Return every origin from the earliest on, or the last `n_windows` up to the latest."""
        counts = np.maximum((latest - earliest) // stride + 1, 0)
        if n_windows is None:
            return cls(earliest, counts, stride)
        counts = np.minimum(counts, n_windows)
        return cls(latest - stride * (counts - 1), counts, stride)

    def after(self, rows: Array) -> Schedule:
        """Leave out the origins at or before these rows."""
        lost = np.clip((rows - self.firsts) // self.stride + 1, 0, self.counts)
        return Schedule(self.firsts + self.stride * lost, self.counts - lost, self.stride)

    def __getitem__(self, series: Array) -> Schedule:
        return Schedule(self.firsts[series], self.counts[series], self.stride)

    @property
    def offsets(self) -> Array:
        """Where each series' origins begin among those of all, and where the last ones end."""
        return np.concatenate([[0], self.counts.cumsum()])

    @property
    def owners(self) -> Array:
        return np.arange(len(self.counts)).repeat(self.counts)

    @property
    def ranks(self) -> Array:
        return np.arange(self.counts.sum()) - self.offsets[:-1].repeat(self.counts)

    @property
    def rows(self) -> Array:
        return self.firsts.repeat(self.counts) + self.stride * self.ranks

    def each(self) -> list[Array]:
        rows = self.rows
        return [rows[start:stop] for start, stop in pairwise(self.offsets.tolist())]


def before(panel: list[Series], stops: Array) -> list[Series]:
    """Cut each series short."""
    return [series[:stop] for series, stop in zip(panel, stops.tolist(), strict=True)]


def start_rows(start: Any, panel: list[Series], lengths: Array, given: list[Any] | None) -> Array:
    """Return the place of `start` among each series' evenly spaced rows.

    A position counts the rows that were `given`, before any absent ones were put in.
    """
    if isinstance(start, float | np.floating | bool):
        return np.round(check_real("start", start, above=0, below=1) * lengths).astype(np.intp)
    if isinstance(start, numbers.Integral):
        sizes = lengths if given is None else np.array(list(map(len, given)))
        firsts = sizes * (int(start) < 0) + np.clip(int(start), -(2**60), 2**60)
        beyond = firsts >= sizes
        for k in np.flatnonzero((sizes < lengths) & (firsts > 0) & ~beyond):
            assert given is not None
            label = given[k].index.sort_values()[[firsts[k]]]
            firsts[k] = panel[k].labels.index.get_indexer(label, method="nearest")[0]
        return np.where(beyond, lengths, firsts)
    indexes = {id(series.labels.times): series.labels.times for series in panel}
    places = {key: _place_of(start, index) for key, index in indexes.items()}
    rows = [places[id(series.labels.times)] - series.labels.span[0] for series in panel]
    return np.clip(rows, 0, lengths)


def _place_of(start: Any, index: Any) -> int:
    if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        raise ValueError(f"y has no dates, so start must be a row or a share; got start={start!r}")
    try:
        return int(index.slice_locs(start)[0])
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(f"start={start!r} is not a time like those of y: {error}") from None
