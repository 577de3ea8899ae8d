"""Series in files, and their time axes."""

from .files.reading import read_series
from .files.records import SeriesFile
from .files.writing import write_table
from .time.finding import find_step
from .time.labels import future_index, regularize
from .time.steps import Step

__all__ = [
    "SeriesFile",
    "Step",
    "find_step",
    "future_index",
    "read_series",
    "regularize",
    "write_table",
]
