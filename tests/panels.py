"""Series as a forecaster would take them, for tests of its parts."""

import numpy as np

from echolift.models.forecasting.panel import RowLog
from echolift.models.forecasting.panel.reading import read_raw


def read_panel(*args, **kwargs):
    return RowLog(read_raw(*args, **kwargs), zero=False).joined


def random_panel(rng, lengths, empty=None):
    """Series of two columns with a few gaps after their first rows. One may have no values."""
    parts = [rng.normal(size=(length, 2)) for length in lengths]
    for k, part in enumerate(parts):
        part[3:][rng.random(part[3:].shape) < 0.2] = np.nan
        if k == empty:
            part[:] = np.nan
    return read_panel(parts)


def parts_of(panel, rows=None):
    """Split the values, or other rows, by series."""
    return np.split(panel.values if rows is None else rows, panel.offsets[1:-1])
