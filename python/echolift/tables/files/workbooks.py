"""The cells of an Excel worksheet, in their own types."""

import datetime
import io
import re
import zipfile
from operator import itemgetter
from typing import Any, NamedTuple

import pandas as pd

from ..._utils.extras import import_extra
from .formats import check_bytes, check_cells, reading
from .numerals import UNCALCULATED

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
    sheets = [sheet.title for sheet in book.worksheets]
    if (name := name or (visible or book.sheetnames)[0]) not in sheets:
        raise ValueError(f"sheet={name!r} is not among the worksheets {sheets}")
    with reading("Excel file"):
        rows = _rows(book[name])
        formulas = [(i, j) for i, row in rows.items() for j, cell in enumerate(row) if cell is ...]
        if formulas:
            results = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            found = _rows(results[name])
            # A program leaves the results of its formulas empty or 0, and asks for a calculation.
            stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
            for i, j in formulas:
                result = (found.get(i, [])[j : j + 1] or [None])[0]
                rows[i][j] = UNCALCULATED if stale and not result else result
    cells = pd.DataFrame(list(rows.values()), list(rows), dtype=object)
    return Worksheet(cells, name, [other for other in visible if other != name], book.epoch)


def _rows(sheet: Any) -> dict[int, list[Any]]:
    """Return the rows that have values, by their numbers."""
    sheet.reset_dimensions()  # The size that a file states is often wrong.
    rows, width, n_cells = {}, 0, 0
    for number, row in filter(itemgetter(1), enumerate(sheet.rows, 1)):
        if (n_cells := n_cells + len(row)) > MOST_SHEET_CELLS:
            check_cells(number, -(-n_cells // number), MOST_SHEET_CELLS)
        if filled := [j for j, cell in enumerate(row) if cell.value is not None]:
            check_cells(number, width := max(width, filled[-1] + 1), MOST_SHEET_CELLS)
            rows[number] = [_value(cell, sheet.parent.epoch) for cell in row[: filled[-1] + 1]]
    return rows


def _value(cell: Any, epoch: datetime.datetime) -> Any:
    """Return a cell's value, or an ellipsis for a formula."""
    value = ... if cell.data_type == "f" else cell.value
    # From 24:00 on, a time comes as one of the calendar's first days.
    if isinstance(value, datetime.datetime) and not re.search("(?i)[dy]", cell.number_format):
        serial = import_extra("openpyxl.utils.datetime", "excel").to_excel(value, epoch)
        return pd.Timedelta(days=serial).round("ms") if serial < 1000 else value
    return value.strip() or None if isinstance(value, str) else value
