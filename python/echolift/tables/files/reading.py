"""Read series from CSV, TSV, Parquet, Excel or .npy."""

import os
import re
import sys
import zoneinfo
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import pandas as pd

from ..._utils.runtime import TooLargeError
from ..time.dates import ORDERS
from . import formats, layout
from .across import period_names
from .assembly import assemble
from .layout import FileLayout, kind_of
from .logs import parse_every
from .numerals import MISSING
from .records import Names, Request, SeriesFile, Table, listed
from .timecolumns import may_tell_time
from .workbooks import load_sheet

_SEPARATORS = {r"\t": "\t", "tab": "\t", "space": " "}
_UNNAMED = re.compile(r"(Unnamed: \d+)?$")
_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum|mean|average)\W*", re.I)


def read_series(
    source: str | os.PathLike[str],
    *,
    time: Names = None,
    columns: Names = None,
    inputs: Names = None,
    id: Names = None,
    across: bool = False,
    every: str | None = None,
    absent: str = "zero",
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
    id : str or sequence of str, default=None
        The columns that name each row's series. None is "unique_id" if the file has it, and
        "none" reads the file as one series.
    across : bool, default=False
        Whether each row is a series, with a column per period.
    every : str, default=None
        A step such as "D", "W", "M" or "15min", over which the rows of a log are summed.
    absent : {"zero", "missing"}, default="zero"
        With `every`, what a period without rows stands for.
    sep : str, default=None
        The character between fields, or "tab" or "space".
    decimal : {".", ","}, default=None
        The decimal mark.
    na_values : str or sequence of str or float, default=()
        What marks a missing value, beside empty cells, "NA", "NaN" and the like.
    date_order : {"dmy", "mdy", "ymd", "ym", "yw"}, default=None
        The order of the parts in dates such as 01/02/2024, or whether 202401 is a month or a week.
    timezone : str, default=None
        A zone such as "Europe/Berlin". Times without an offset are its local times, and others
        are converted to it.
    encoding : str, default="utf-8-sig"
        The encoding of the text.
    sheet : str, default=None
        The name of an Excel worksheet. None is the first that is visible.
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
    if date_order not in (None, *ORDERS):
        raise ValueError(f"date_order= must be one of {', '.join(ORDERS)}, not {date_order!r}")
    if absent not in ("zero", "missing"):
        raise ValueError(f"absent= must be zero or missing, not {absent!r}")
    if timezone is not None:
        try:
            zoneinfo.ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"timezone={timezone!r} is not a zone such as Europe/Berlin") from None
    ending = formats.ending_of(source)
    if sheet is not None and ending not in formats.EXCEL:
        raise ValueError("sheet= is only for .xlsx files")
    na = [str(v).strip() for v in ([na_values] if isinstance(na_values, str) else na_values)]
    shape = across, None if every is None else parse_every(every), absent, drop_repeats
    request = Request(time, columns, inputs, id, decimal, na, date_order, timezone, *shape)

    typed = ending in formats.EXCEL or os.path.isdir(source)
    try:
        if os.path.isdir(source):
            return _read_typed(*formats.load_parquet(os.path.abspath(source)), request)
        with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as file:
            size = 0 if source == "-" else os.path.getsize(source)
            formats.check_bytes(size, size)
            data = formats.read_bytes(file, ending)
        if ending in formats.EXCEL:
            return _read_workbook(data, sheet, request)
        if typed := ending in formats.PARQUET or data[:4] == data[-4:] == b"PAR1":
            return _read_typed(*formats.load_parquet(data), request)
        if data.startswith(b"\x93NUMPY") or ending == ".npy":
            request = replace(request, time=time or "none")
            return _read_typed(formats.load_array(data), set(), request)
        text = formats.decode(data, encoding)
        del data
        return _read_text(text, sep, request)
    except ValueError as error:
        name, cause = "standard input" if source == "-" else os.fspath(source), str(error)
        cause = re.sub(r"^line(?=s? \d)", "row", cause) if typed else cause
        kind = TooLargeError if isinstance(error, TooLargeError) else ValueError
        raise kind(f"{name}: {cause}") from None


def _read_typed(cells: pd.DataFrame, folders: set[str], request: Request) -> SeriesFile:
    if cells.empty:
        raise ValueError("the table has no rows")
    cells.columns = pd.Index(_names([str(name) for name in cells.columns]))
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    firsts = {str(name): cells[name].get(cells[name].first_valid_index()) for name in cells}
    kinds = {name: kind_of(cell) or "word" for name, cell in firsts.items()}
    return assemble(Table(cells, kinds, folders=folders), request)


def _read_workbook(data: bytes, name: str | None, request: Request) -> SeriesFile:
    sheet = load_sheet(data, name)
    cells, request = sheet.cells.dropna(how="all"), replace(request, epoch=sheet.epoch)
    try:
        if cells.empty:
            raise ValueError("the sheet is empty")
        top = cells.iloc[: layout.SAMPLE_LINES]
        rows, starts = top.where(top.notna(), "").to_numpy().tolist(), [*(top.index - 1), 0]
        found = layout.find_header(starts, rows, "", request.words, request.across)
        names, verbatim = _header(found, request)
        cells = layout.within_width(cells.loc[found.skip + 1 :], found).set_axis(names, axis=1)
        markers = {name: [*MISSING, *request.words] for name in names if name not in verbatim}
        series = assemble(_table(cells.mask(cells.isin(markers)), found, request), request)
        like_notes = not series.time and (len(cells) < 10 or series.ignored)
        if like_notes and sheet.others and not (name or request.time):
            raise ValueError("found no times, so this may not be the table")
    except ValueError as error:
        if name or not sheet.others:
            raise
        others = f"that is sheet {sheet.name!r}, and sheet= reads another: {listed(sheet.others)}"
        raise ValueError(f"{error}; {others}") from None
    return replace(series, sheet=sheet.name)


def _read_text(text: str, sep: str | None, request: Request) -> SeriesFile:
    found = layout.find_layout(text, sep, request.decimal, request.words, request.across)
    names, verbatim = _header(found, request)
    plain, timed = _has_plain_numbers(text, found, request.decimal), request.time_among(names)
    as_text = [
        j
        for j, (name, kind) in enumerate(zip(names, found.kinds, strict=False))
        if not plain or name in timed or kind in ("date", "clock") or may_tell_time(name)
    ]
    exact = [j for j, name in enumerate(names) if name in verbatim]
    cells = layout.read_cells(text, found, as_text, exact, request.words).set_axis(names, axis=1)
    request = replace(request, decimal=".") if plain else request
    return assemble(_table(cells, found, request), request)


def _header(found: FileLayout, request: Request) -> tuple[list[str], list[str]]:
    """Return the names of all the columns, and of those that are read to the letter."""
    names = _names(found.header or [""] * found.width)
    # NA is a region and None a kind of promotion.
    words = [n for n in request.inputs_among(names) if found.kinds[names.index(n)] == "word"]
    labels = names[: names.index((period_names(names)[1] or names)[0])] if request.across else []
    return names, request.ids_among(names) + words + labels


def _table(cells: pd.DataFrame, found: FileLayout, request: Request) -> Table:
    if cells.empty:
        raise ValueError("found no rows of numbers below the header")
    names = list(cells.columns)
    _refuse_totals(cells.iloc[-50:], [] if request.across else request.ids_among(names))
    if found.header is None:
        unnamed = {name for name in names if cells[name].isna().all()}
    else:
        unnamed = {n for n, given in zip(names, found.header, strict=True) if _UNNAMED.match(given)}
    return Table(cells, dict(zip(names, found.kinds, strict=False)), unnamed, sep=found.sep)


def _refuse_totals(cells: pd.DataFrame, keys: list[str]) -> None:
    """A series may be called Total, but then its last row is as full as any other."""
    if keys and cells.iloc[-1].count() >= cells.iloc[:-1].count(axis=1).min():
        cells = cells.drop(columns=keys)
    if any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in cells.iloc[-1]):
        labels = cells.select_dtypes(exclude="number").iloc[:-1].to_numpy().ravel()
        if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in labels):
            raise ValueError(f"line {cells.index[-1]} is a row of totals, not data; remove it")


def _has_plain_numbers(text: str, found: FileLayout, decimal: str | None) -> bool:
    """Say whether a point is surely the decimal mark, so that pandas can convert as it reads."""
    if decimal is not None:
        return decimal == "."
    if found.sep == ",":
        return not re.search(r'"[^",\d]{0,6}\d[\d.\s\'’]*(,\d+)+[^",]{0,20}"', text)
    return found.sep != ";" and not re.search(r",(?<=\d,)\d", text)


def _names(header: list[str]) -> list[str]:
    """Give every column a name of its own."""
    names: dict[str, None] = {}
    for position, given in enumerate(header, 1):
        name = f"column{position}" if _UNNAMED.match(given.strip()) else " ".join(given.split())
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)
