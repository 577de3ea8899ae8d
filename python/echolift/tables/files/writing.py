"""Write a frame as CSV or Parquet, dates first."""

import os
import re
import sys
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.atomic import atomic_write
from ..._utils.extras import import_extra
from .formats import COMPRESSORS, EXCEL, PARQUET, ending_of

_UNITS = {"month": "M", "week": "D", "day": "D", "minute": "m", "second": "s"}
_COARSE_TO_FINE: list[Any] = ["M", "D", "m", "s", "ms", "us", "ns"]


def write_table(
    frame: pd.DataFrame,
    path: str | os.PathLike[str] | None = None,
    *,
    resolution: str | None = None,
) -> None:
    """Write a table as UTF-8 CSV or as Parquet, with its index first.

    Parameters
    ----------
    frame : DataFrame
        The table.
    path : str or path-like, default=None
        The file, which is replaced whole or not at all. None or "-" is standard output. An ending
        of .parquet chooses Parquet, and .gz, .bz2 or .xz compresses CSV.
    resolution : {"month", "week", "day", "minute", "second"}, default=None
        How finely to write dates, in ISO form. None is "day". They are written more finely where
        that would lose something.
    """
    if resolution is not None and resolution not in _UNITS:
        raise ValueError(f"resolution must be one of {', '.join(_UNITS)}, not {resolution!r}")
    ending = "" if path is None else check_format(path)
    flat = frame.reset_index(names=_index_names(frame), allow_duplicates=True)
    if path is not None and ending in PARQUET:
        data = flat.rename(columns=str).to_parquet(engine="pyarrow", index=False)
        with atomic_write(path) as file:
            file.write(data)
        return
    columns = {j: _spelled(flat.iloc[:, j], resolution) for j in range(flat.shape[1])}
    header = [_inert(column) for column in flat.columns]
    text = pd.DataFrame(columns).to_csv(header=header, index=False, lineterminator="\n")
    if path is not None and path != "-":
        data = text.encode()
        with atomic_write(path) as file:
            file.write(COMPRESSORS[ending].compress(data) if ending in COMPRESSORS else data)
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    else:  # A notebook's output takes only text.
        sys.stdout.write(text)


def check_format(path: str | os.PathLike[str]) -> str:
    """Return the ending of a file to write, if its format can be written here."""
    ending = ending_of(path)
    if ending in (*EXCEL, ".zip"):
        raise ValueError(f"{os.fspath(path)}: tables are written as .csv, .csv.gz or .parquet")
    if ending in PARQUET:
        import_extra("pyarrow", "parquet")
    return ending


def _index_names(frame: pd.DataFrame) -> list[Any]:
    index = frame.index
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    names = list(index.names)
    for j, level in enumerate(levels):
        if names[j] is None:
            name = "date" if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex) else "step"
            while name in frame.columns or name in names:
                name = f"{name}_"
            names[j] = name
    return names


def _spelled(column: "pd.Series[Any]", resolution: str | None) -> "pd.Series[Any]":
    """Return dates in ISO form, and text so that it stays text. Each value is spelled once."""
    if column.dtype.kind in "biufcm" or isinstance(column.dtype, pd.PeriodDtype):
        return column
    codes, distinct = pd.factorize(column)
    if isinstance(distinct, pd.DatetimeIndex):
        texts = list(format_dates(distinct, resolution))
    else:
        texts = [_inert(value) if _is_text(value) else value for value in distinct]
    return pd.Series(np.array([*texts, None], object)[codes], dtype=object)


def _is_text(value: object) -> bool:
    """An id such as -1 is no formula, and must still match the one that was read."""
    return isinstance(value, str) and not re.fullmatch(r"-\d+", value)


def format_dates(index: pd.DatetimeIndex, resolution: str | None = None) -> "pd.Index[str]":
    """Return ISO text for each date, with the offset from UTC if the index has a zone."""
    if index.tz is not None:
        return index.astype(str)
    if resolution == "week" and index.is_normalized and not index.day_of_week.to_numpy().any():
        return index.strftime("%G-W%V")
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
