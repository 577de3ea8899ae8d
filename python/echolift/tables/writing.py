"""Write a frame as CSV, dates first."""

import os
import re
import sys
from typing import Any

import numpy as np
import pandas as pd

from .._utils.atomic import atomic_write

_UNITS = {"month": "M", "day": "D", "minute": "m", "second": "s"}
_COARSE_TO_FINE: list[Any] = ["M", "D", "m", "s", "ms", "us", "ns"]


def write_table(
    frame: pd.DataFrame,
    path: str | os.PathLike[str] | None = None,
    *,
    resolution: str | None = None,
) -> None:
    """Write a table as UTF-8 CSV, with its index first.

    Parameters
    ----------
    frame : DataFrame
        The table.
    path : str or path-like, default=None
        The file, which is replaced whole or not at all. None or "-" is standard output.
    resolution : {"month", "day", "minute", "second"}, default=None
        How finely to write dates, in ISO form. None is "day". They are written more finely where
        that would lose something.
    """
    if resolution is not None and resolution not in _UNITS:
        raise ValueError(f"resolution must be one of {', '.join(_UNITS)}, not {resolution!r}")
    index = frame.index
    name = index.name
    if name is None:
        name = "date" if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) else "step"
        while name in frame.columns:
            name = f"{name}_"
    if isinstance(index, pd.DatetimeIndex):
        frame = frame.set_axis(format_dates(index, resolution))
    text = frame.to_csv(
        header=[_inert(column) for column in frame.columns],
        index_label=_inert(name),
        lineterminator="\n",
    )
    if path is not None and path != "-":
        with atomic_write(path) as file:
            file.write(text.encode())
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    else:  # A notebook's output takes only text.
        sys.stdout.write(text)


def format_dates(index: pd.DatetimeIndex, resolution: str | None = None) -> "pd.Index[str]":
    """Return ISO text for each date, with the offset from UTC if the index has a zone."""
    if index.tz is not None:
        return index.astype(str)
    values = index.to_numpy()
    units = _COARSE_TO_FINE[_COARSE_TO_FINE.index(_UNITS[resolution or "day"]) :]
    unit: Any = next((u for u in units if (values.astype(f"M8[{u}]") == values).all()), "s")
    text: list[str] = np.datetime_as_string(values, unit).tolist()
    return pd.Index(text, dtype=str).str.replace("T", " ")


def _inert(name: object) -> str:
    """Put an apostrophe before a name that a spreadsheet would run as a formula."""
    text = " ".join(str(name).splitlines())
    # Some spreadsheets also start a new cell at a semicolon or a tab, even inside quotes.
    return re.sub(r"""(^|[;\t])(?=[\s"]*[-=+@])""", r"\1'", text)
