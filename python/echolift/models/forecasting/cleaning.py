"""Outliers: values far from what their season and their neighbours lead one to expect."""

from collections.abc import Sequence

import numpy as np

from ..._core import windows as core
from ..._utils.typing import Array
from ..._utils.validation import as_block


def window_rows(periods: Sequence[int]) -> int:
    """Return how many rows a decomposition looks at: enough for many cycles of every season."""
    return max(256, 28 * min(periods, default=0), 6 * max(periods, default=0))


def clean(values: Array, periods: Sequence[int], offsets: Array | None = None) -> Array:
    """Return a copy of (rows, columns) values, with each outlier replaced by its expected value.

    NaN stays NaN. `offsets` cuts the rows into series, each of which is judged by itself, in
    overlapping windows. A run of three or more unusual values is a change, not outliers.
    """
    periods = sorted({period for period in periods if period > 1})
    offsets = np.array([0, len(values)]) if offsets is None else offsets
    size = window_rows(periods)
    # Each window judges its middle, and the last one of a series its end too.
    margin, lengths = size // 8, np.diff(offsets)
    counts = np.maximum(-(-(lengths - 2 * margin) // (size - 2 * margin)), 1)
    series = np.repeat(np.arange(len(lengths)), counts)
    place = np.arange(len(series)) - np.repeat(np.cumsum(counts) - counts, counts)
    first, length, count = offsets[series], lengths[series], counts[series]
    owned = np.column_stack([place, place + 1]) * length[:, None] // count[:, None]
    begins = np.clip(owned.sum(axis=1) // 2 - size // 2, 0, np.maximum(length - size, 0))
    ends = np.minimum(np.maximum(begins + size, owned[:, 1]), length)
    begins = np.minimum(begins, owned[:, 0])
    columns = np.arange(values.shape[1])[:, None] * len(values)
    begins, firsts, stops, ends = (
        as_block((columns + first + rows).ravel(), np.intp) for rows in (begins, *owned.T, ends)
    )
    flat = as_block(values.T).ravel()
    expected = flat.copy()
    core.find_outliers(flat, begins, firsts, stops, ends, periods, expected, None)
    return np.ascontiguousarray(expected.reshape(values.shape[::-1]).T)
