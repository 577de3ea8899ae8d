"""Series as a forecaster would take them, for tests of its parts."""

from echolift.models.forecasting.panel import RowLog
from echolift.models.forecasting.panel.reading import read_raw


def read_panel(*args, **kwargs):
    return RowLog(read_raw(*args, **kwargs), zero=False).joined
