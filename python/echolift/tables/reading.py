"""Read a series from CSV, TSV or .npy."""

import io
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from .layout import FileLayout, find_layout, read_cells
from .numerals import find_decimal, to_floats
from .timecolumns import find_time, is_row_counter, make_index, may_tell_time

_SEPARATORS = {r"\t": "\t", "tab": "\t", "space": " "}
_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum|mean|average)\W*", re.I)


@dataclass(frozen=True)
class SeriesFile:
    """A series and how it was read.

    Attributes
    ----------
    frame : DataFrame
        Float columns, oldest row first.
    time : tuple of str
        The columns that the index was made from; none for a RangeIndex.
    ignored : tuple of str
        Named columns left out because they hold text, row numbers or nothing.
    resolution : str or None
        How finely dates are spelled ("month", "day", "minute", "second"), for `write_table`.
    """

    frame: pd.DataFrame
    time: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    resolution: str | None = None


def read_series(
    source: str | os.PathLike[str],
    *,
    time: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    na_values: str | Sequence[str | float] = (),
    date_order: str | None = None,
    encoding: str = "utf-8-sig",
) -> SeriesFile:
    """Read a series from a CSV, TSV or .npy file.

    What is left as None is worked out from the file, and a ValueError says so where the file is
    ambiguous.

    Parameters
    ----------
    source : str or path-like
        The file, or "-" for standard input.
    time : str or sequence of str, default=None
        The time column or columns ("Date,Time" or a list), or "none" to take rows as they come.
    columns : str or sequence of str, default=None
        The numeric columns wanted, in order. None reads them all.
    sep : str, default=None
        The character between fields, or "tab" or "space".
    decimal : {".", ","}, default=None
        The decimal mark.
    na_values : str or sequence of str or float, default=()
        What marks a missing value, beside empty cells, "NA", "NaN" and the like.
    date_order : {"dmy", "mdy", "ymd"}, default=None
        The order of day, month and year in dates such as 01/02/2024.
    encoding : str, default="utf-8-sig"
        The encoding of the text.

    Returns
    -------
    series : SeriesFile
        The values, as its `frame`, and how they were read.
    """
    sep = _SEPARATORS.get(sep, sep) if sep else None
    if sep is not None and (len(sep) != 1 or sep in '"\r\n' or not sep.isascii()):
        raise ValueError(f"--sep must be one ASCII character, tab or space, not {sep!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , not {decimal!r}")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise ValueError(f"--date-order must be dmy, mdy or ymd, not {date_order!r}")
    na = [str(v).strip() for v in ([na_values] if isinstance(na_values, str) else na_values)]

    data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    try:
        if data.startswith(b"\x93NUMPY") or Path(source).suffix.lower() == ".npy":
            cells = _load_array(data)
            kinds = dict.fromkeys(cells.columns, "number")
            return _assemble(cells, kinds, set(), time or "none", columns, ".", na, date_order)
        text = _decode(data, encoding)
        return _read_text(text, time, columns, sep, decimal, na, date_order)
    except ValueError as error:
        name = "standard input" if source == "-" else os.fspath(source)
        raise ValueError(f"{name}: {error}") from None


def _decode(data: bytes, encoding: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not a known text encoding") from None
    except UnicodeError:
        raise ValueError(
            f"not {encoding} text; save it as CSV, or give --encoding (such as cp1252 or utf-16)"
        ) from None
    if "\0" in text:  # pandas would cut the cell short without a word.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"line {line} holds a NUL character; remove it, or give --encoding")
    if not text.strip():
        raise ValueError("the file is empty")
    return text.removeprefix("\ufeff")


def _load_array(data: bytes) -> pd.DataFrame:
    try:
        array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise ValueError(f"not a .npy file of numbers: {str(error).splitlines()[0]}") from None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"expected rows of real numbers, not {array.dtype} of shape {array.shape}")
    cells = pd.DataFrame(array.astype(float), index=pd.RangeIndex(1, len(array) + 1))
    return cells.set_axis(_names([""] * cells.shape[1]), axis=1)


def _read_text(
    text: str,
    time: str | Sequence[str] | None,
    columns: str | Sequence[str] | None,
    sep: str | None,
    decimal: str | None,
    na: list[str],
    order: str | None,
) -> SeriesFile:
    # A numeric marker is compared as a number later, and never with the time column.
    words = [marker for marker in na if not re.fullmatch(r"[-+]?[\d.,]+", marker)]
    layout = find_layout(text, sep, decimal, words)
    header = layout.header or [""] * layout.width
    header = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in header]
    names = _names(header)
    kinds = dict(zip(names, layout.kinds, strict=False))
    timed = match_columns(time, names, "--time") if time and not _no_time(time, names) else []
    plain = _has_plain_numbers(text, layout, decimal)
    as_text = [
        j
        for j, name in enumerate(names)
        if not plain or kinds[name] in ("date", "clock") or name in timed or may_tell_time(name)
    ]
    cells = read_cells(text, layout, as_text, words).set_axis(names, axis=1)
    if cells.empty:
        raise ValueError("found no rows of numbers below the header")
    if any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in cells.iloc[-1]):
        labels = cells.select_dtypes(exclude="number").iloc[-50:-1].to_numpy().ravel()
        if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in labels):
            raise ValueError(f"line {cells.index[-1]} is a row of totals, not data; remove it")
    if decimal is None and not plain:
        numeric = (cells[name] for name in names if kinds[name] == "number")
        decimal = find_decimal(numeric, layout.sep)
    unnamed = {name for name, given in zip(names, header, strict=True) if not given}
    if layout.header is None:
        unnamed = {name for name in unnamed if cells[name].isna().all()}
    return _assemble(cells, kinds, unnamed, time, columns, decimal or ".", na, order)


def _has_plain_numbers(text: str, layout: FileLayout, decimal: str | None) -> bool:
    """Say whether a point is surely the decimal mark, so that pandas can convert as it reads."""
    if decimal is not None:
        return decimal == "."
    if layout.sep == ",":
        return not re.search(r'"[-+−]?\d[\d.\s\'’]*(,\d+)+(\.\d+|[eE][-+]?\d+)?"', text)
    return layout.sep != ";" and not re.search(r",(?<=\d,)\d", text)


def _assemble(
    cells: pd.DataFrame,
    kinds: dict[str, str],
    unnamed: set[str],
    time: str | Sequence[str] | None,
    columns: str | Sequence[str] | None,
    decimal: str,
    na: list[str],
    order: str | None,
) -> SeriesFile:
    names = list(cells.columns)
    wanted = match_columns(columns, names, "--target or --exog") if columns else []
    first = names[0]
    counter = len(names) > 1 and is_row_counter(cells[first], first in unnamed)
    if time:
        timed = [] if _no_time(time, names) else match_columns(time, names, "--time")
    else:
        free = [name for name in names if name not in wanted or kinds[name] == "date"]
        timed = find_time(cells[free], kinds, decimal) if len(names) > 1 else []
        if not timed and first in unnamed and first not in wanted and kinds[first] == "number":
            steps = pd.to_numeric(cells[first], errors="coerce")
            if len(names) > 1 and steps.is_monotonic_increasing and steps.is_unique:
                timed = [first]
    if both := [name for name in wanted if name in timed]:
        raise ValueError(f"column {both[0]!r} is the time; change --target, --exog or --time")
    index, resolution = pd.RangeIndex(len(cells)), None
    if timed:
        cells = cells.dropna(how="all")
        index, resolution = make_index(cells[timed], decimal, order)  # type: ignore[assignment]
        index = index.rename(None if timed[0] in unnamed else timed[0])

    values, ignored = {}, []
    for name in wanted or [name for name in names if name not in timed]:
        column = None
        if wanted or not (counter and name == first):
            column = to_floats(cells[name], decimal, na, required=bool(wanted))
        if column is not None and column.count():
            values[name] = column.to_numpy()
        elif wanted:
            raise ValueError(f"column {name!r} has no values; change --target or --exog")
        elif name not in unnamed:
            ignored.append(name)
    if not values:
        raise ValueError(
            f"no column of numbers among {_listed(names)}; "
            "name one with --target to see why, or give --sep or --time"
        )
    if index.has_duplicates:
        label = index[index.duplicated()][0]
        lines = cells.index[index == label]
        raise ValueError(
            f"lines {lines[0]} and {lines[1]} have the same time, {label}; keep one row for each, "
            "name all the time columns with --time, or give --time none to take rows as they come"
        )
    frame = pd.DataFrame(values, index=index).sort_index()
    return SeriesFile(frame, tuple(timed), tuple(ignored), resolution)


def _names(header: list[str]) -> list[str]:
    """Give every column a name of its own."""
    names: dict[str, None] = {}
    for position, given in enumerate(header, 1):
        name = " ".join(given.split()) or f"column{position}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)


def _no_time(time: str | Sequence[str], names: list[str]) -> bool:
    return time in ("none", ["none"], ("none",)) and "none" not in names


def match_columns(asked: str | Sequence[str], names: list[str], flag: str) -> list[str]:
    """Find columns by name, in any letter case if only one fits; commas may join several."""
    found = []
    for item in [asked] if isinstance(asked, str) else asked:
        key = " ".join(item.split())
        fits = [key] if key in names else [n for n in names if n.casefold() == key.casefold()]
        if len(fits) > 1:
            raise ValueError(f"{item!r} may be {_listed(fits)}; match the letter case in {flag}")
        if not fits and "," not in item:
            raise ValueError(f"no column {item!r} for {flag}; the columns are {_listed(names)}")
        found += fits or match_columns(item.split(","), names, flag)
    return list(dict.fromkeys(found))


def _listed(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + ("..." if len(names) > 20 else "")
