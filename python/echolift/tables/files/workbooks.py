"""The cells of an Excel worksheet, in their own types."""

import datetime
import io
import re
import zipfile
from typing import Any, NamedTuple

import pandas as pd

from ..._utils.extras import import_extra
from .formats import check_bytes, check_cells, reading

MOST_SHEET_CELLS = 50_000_000


class Worksheet(NamedTuple):
    cells: pd.DataFrame  # objects, indexed by row number
    name: str
    others: list[str]  # the other visible sheets
    epoch: datetime.datetime  # the day with the serial number 0


def load_sheet(data: bytes, name: str | None) -> Worksheet:
    """Read the named worksheet, or the first that is visible."""
    openpyxl = import_extra("openpyxl", "excel")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("it is locked with a password, or is an old .xls file; save a plain copy")
    with reading("Excel file"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_bytes(sum(member.file_size for member in archive.filelist), len(data))
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
        visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if (name := name or (visible or book.sheetnames)[0]) not in book.sheetnames:
        raise ValueError(f"sheet={name!r} is not among the sheets {book.sheetnames}")
    with reading("Excel file"):
        cells, formulas = _cells(book[name])
        if formulas:
            results = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            cells = _cells(results[name])[0]
    # A program that writes formulas leaves their results empty or 0, and asks for a calculation.
    if formulas and re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")):
        for column, rows in formulas.items():
            if not cells.loc[rows, column].astype(bool).any():
                raise ValueError(
                    f"the formulas in sheet {name!r}, from row {rows[0]} of column {column + 1}, "
                    "were never calculated; open the file in a spreadsheet program and save it"
                )
    return Worksheet(cells, name, [other for other in visible if other != name], book.epoch)


def _cells(sheet: Any) -> tuple[pd.DataFrame, dict[int, list[int]]]:
    """Return the rows that have cells, and for each column those that hold a formula."""
    sheet.reset_dimensions()  # The size that a file states is often wrong.
    rows, formulas, width = {}, dict[int, list[int]](), 0
    for number, row in enumerate(sheet.rows, 1):
        if row:
            check_cells(number, width := max(width, len(row)), MOST_SHEET_CELLS)
            rows[number] = [_value(cell, sheet.parent.epoch) for cell in row]
        for j in (j for j, cell in enumerate(row) if cell.data_type == "f"):
            formulas.setdefault(j, []).append(number)
    return pd.DataFrame(list(rows.values()), list(rows), dtype=object), formulas


def _value(cell: Any, epoch: datetime.datetime) -> Any:
    """Return a cell's value, with a time of day as the time since midnight."""
    value = cell.value
    if isinstance(value, datetime.time):
        return pd.Timedelta(value.isoformat())
    # 24:00 comes as the first day of the calendar.
    if isinstance(value, datetime.datetime) and (value - epoch).days <= 2 and value > epoch:
        return pd.Timedelta(days=1) + pd.Timedelta(value.time().isoformat())
    return value.strip() or None if isinstance(value, str) else value
