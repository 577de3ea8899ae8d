"""Series in files, and their time axes."""

from .assembly import SeriesFile
from .reading import read_series
from .timeaxis import Step, find_step, future_index, regularize
from .writing import write_table

__all__ = [
    "SeriesFile",
    "Step",
    "find_step",
    "future_index",
    "read_series",
    "regularize",
    "write_table",
]
