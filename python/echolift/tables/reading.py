"""Read series from CSV, TSV, Parquet, Excel or .npy."""

import os
import re
import sys
import zoneinfo
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from . import formats
from .assembly import Request, SeriesFile, assemble
from .layout import FileLayout, find_layout, kind_of, read_cells
from .numerals import find_decimal
from .timecolumns import may_tell_time

_SEPARATORS = {r"\t": "\t", "tab": "\t", "space": " "}
_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum|mean|average)\W*", re.I)


def read_series(
    source: str | os.PathLike[str],
    *,
    time: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    inputs: str | Sequence[str] | None = None,
    id: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    na_values: str | Sequence[str | float] = (),
    date_order: str | None = None,
    timezone: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    drop_repeats: bool = False,
) -> SeriesFile:
    """Read one series or many from a CSV, TSV, Parquet, Excel or .npy file.

    What is left as None is worked out from the file, and a ValueError says so where the file is
    ambiguous.

    Parameters
    ----------
    source : str or path-like
        The file, or "-" for standard input. Its ending tells the format and the compression.
    time : str or sequence of str, default=None
        The time column or columns ("Date,Time" or a list), or "none" to take rows as they come.
    columns : str or sequence of str, default=None
        The numeric columns wanted, in order. None reads them all.
    inputs : str or sequence of str, default=None
        Further columns, which may hold numbers or text. They come last.
    id : str, default=None
        The column that names each row's series. None is "unique_id" if the file has it, and
        "none" reads the file as one series.
    sep : str, default=None
        The character between fields, or "tab" or "space".
    decimal : {".", ","}, default=None
        The decimal mark.
    na_values : str or sequence of str or float, default=()
        What marks a missing value, beside empty cells, "NA", "NaN" and the like.
    date_order : {"dmy", "mdy", "ymd"}, default=None
        The order of day, month and year in dates such as 01/02/2024.
    timezone : str, default=None
        A zone such as "Europe/Berlin". Times without an offset are its local times, and others
        are converted to it.
    encoding : str, default="utf-8-sig"
        The encoding of the text.
    sheet : str, default=None
        The name of an Excel worksheet. None is the first.
    drop_repeats : bool, default=False
        Whether a row that has the id, time and values of another is dropped, and not refused.

    Returns
    -------
    series : SeriesFile
        The values, as its `frame`, and how they were read.
    """
    sep = _SEPARATORS.get(sep, sep) if sep else None
    if sep is not None and (len(sep) != 1 or sep in '"\r\n' or not sep.isascii()):
        raise ValueError(f"sep= must be one ASCII character, tab or space, not {sep!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal= must be . or , not {decimal!r}")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise ValueError(f"date_order= must be dmy, mdy or ymd, not {date_order!r}")
    if timezone is not None:
        try:
            zoneinfo.ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"timezone={timezone!r} is not a zone such as Europe/Berlin") from None
    ending = formats.ending_of(source)
    if sheet is not None and ending not in formats.EXCEL:
        raise ValueError("sheet= is only for .xlsx files")
    na = [str(v).strip() for v in ([na_values] if isinstance(na_values, str) else na_values)]
    request = Request(time, columns, inputs, id, decimal, na, date_order, timezone, drop_repeats)

    try:
        if ending in formats.PARQUET:
            return _read_typed(formats.load_parquet(source), request)
        data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        if ending in formats.EXCEL:
            return _read_text(formats.sheet_as_text(data, sheet, decimal or "."), ",", request)
        data = formats.unpack(data, ending)
        if data.startswith(b"\x93NUMPY") or ending == ".npy":
            return _read_typed(formats.load_array(data), replace(request, time=time or "none"))
        return _read_text(formats.decode(data, encoding), sep, request)
    except ValueError as error:
        name, cause = "standard input" if source == "-" else os.fspath(source), str(error)
        if ending in formats.PARQUET + formats.EXCEL:
            cause = re.sub(r"^line(?=s? \d)", "row", cause)
        raise ValueError(f"{name}: {cause}") from None


def _read_typed(cells: pd.DataFrame, request: Request) -> SeriesFile:
    if cells.empty:
        raise ValueError("the table has no rows")
    cells.columns = pd.Index(_names([str(name) for name in cells.columns]))
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    return assemble(cells, {str(name): _kind(cells[name]) for name in cells}, set(), request)


def _kind(column: "pd.Series[Any]") -> str:
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return "clock" if column.dtype.kind == "m" else "date"
    if column.dtype.kind in "iuf":
        return "number"
    first = column.first_valid_index()
    return "word" if first is None else kind_of(str(column[first]).strip()) or "word"


def _read_text(text: str, sep: str | None, request: Request) -> SeriesFile:
    # A numeric marker is compared as a number later, and never with the time column.
    words = [marker for marker in request.na if not re.fullmatch(r"[-+]?[\d.,]+", marker)]
    layout = find_layout(text, sep, request.decimal, words)
    header = layout.header or [""] * layout.width
    header = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in header]
    names = _names(header)
    kinds = dict(zip(names, layout.kinds, strict=False))
    timed, key = request.time_among(names), request.id_among(names)
    # NA is a region and None a kind of promotion, so ids and categories are read to the letter.
    verbatim = [key, *(name for name in request.inputs_among(names) if kinds[name] == "word")]
    plain = _has_plain_numbers(text, layout, request.decimal)
    timed += [name for name in names if kinds[name] in ("date", "clock") or may_tell_time(name)]
    as_text = [j for j, name in enumerate(names) if not plain or name in timed]
    exact = [j for j, name in enumerate(names) if name in verbatim]
    cells = read_cells(text, layout, as_text, exact, words).set_axis(names, axis=1)
    if cells.empty:
        raise ValueError("found no rows of numbers below the header")
    _refuse_totals(cells.iloc[-50:], key)
    if request.decimal is None and not plain:
        numeric = (cells[name] for name in names if kinds[name] == "number" and name != key)
        request = replace(request, decimal=find_decimal(numeric, layout.sep))
    unnamed = {name for name, given in zip(names, header, strict=True) if not given}
    if layout.header is None:
        unnamed = {name for name in unnamed if cells[name].isna().all()}
    return assemble(cells, kinds, unnamed, request)


def _refuse_totals(cells: pd.DataFrame, key: str | None) -> None:
    """A series may be called Total, but then its last row is as full as any other."""
    if key and cells.iloc[-1].count() >= cells.iloc[:-1].count(axis=1).min():
        cells = cells.drop(columns=key)
    if any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in cells.iloc[-1]):
        labels = cells.select_dtypes(exclude="number").iloc[:-1].to_numpy().ravel()
        if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in labels):
            raise ValueError(f"line {cells.index[-1]} is a row of totals, not data; remove it")


def _has_plain_numbers(text: str, layout: FileLayout, decimal: str | None) -> bool:
    """Say whether a point is surely the decimal mark, so that pandas can convert as it reads."""
    if decimal is not None:
        return decimal == "."
    if layout.sep == ",":
        return not re.search(r'"[-+−]?\d[\d.\s\'’]*(,\d+)+(\.\d+|[eE][-+]?\d+)?"', text)
    return layout.sep != ";" and not re.search(r",(?<=\d,)\d", text)


def _names(header: list[str]) -> list[str]:
    """Give every column a name of its own."""
    names: dict[str, None] = {}
    for position, given in enumerate(header, 1):
        name = " ".join(given.split()) or f"column{position}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)
