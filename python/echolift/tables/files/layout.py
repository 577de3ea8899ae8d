"""Find the table in a text or a worksheet: its separator, its header and its cells."""

import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core.tables import is_clock, is_numeral
from ..time.dates import DATE
from .across import period_names
from .formats import check_cells
from .numerals import MISSING, UNCALCULATED

SAMPLE_LINES = 400
_PIECE = 1 << 20  # characters, so that a large file is not copied several times whole
_NUMBER_WITH_COMMA = re.compile(r"[-+]?(\d+,\d+|\d{1,3}(,\d{3})+(\.\d+)?|\d+(\.\d+)?)")
# A name or a unit, as against a marker such as "?" or a spreadsheet's "#DIV/0!".
_NAME = re.compile(r"(?!#[A-Z/0]+[!?]).*(?:[^\W\d]|[%°$€£])")
_VALUES = ("date", "clock", "number")


@dataclass(frozen=True)
class FileLayout:
    """Where a table lies in its text, judged from the first lines."""

    sep: str
    header: list[str] | None
    kinds: list[str]  # For each column: "date", "clock", "number" or "word".
    width: int  # Fields beyond this many belong to no column.
    skip: int  # Lines above the first row of data.


def find_layout(
    text: str, sep: str | None, decimal: str | None, na: Collection[str], across: bool
) -> FileLayout:
    """Find the separator, unless it is given, then the header and the first row of data."""
    lines = text[: _after_lines(text, SAMPLE_LINES)].removesuffix("\n").split("\n")
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0], re.I):
        sep, lines[0] = sep or hint[1], ""
    sep = sep or _find_separator(lines, decimal)
    return find_header(*_split(lines, sep), sep, na, across)


def _after_lines(text: str, count: int) -> int:
    """Return where the first lines end. Splitting would copy all the rest of a large file."""
    end = 0
    for _ in range(count):
        end = text.find("\n", end) + 1 or len(text)
    return end


def find_header(
    starts: list[int], typed_rows: list[list[Any]], sep: str, na: Collection[str], across: bool
) -> FileLayout:
    """Find the header among the first rows that are not blank, given the lines above each."""
    rows = [[str(cell).removesuffix(" 00:00:00") for cell in row] for row in typed_rows]
    size = max(map(len, rows), default=0)
    cells = [[kind_of(cell, na) for cell in row] + [""] * (size - len(row)) for row in typed_rows]
    kinds = []
    for column in zip(*cells, strict=True):
        filled = [kind for kind in column if kind]
        counts = Counter(filled[len(filled) // 2 :])  # The lower half is clear of any title.
        kinds.append(max((*_VALUES, "word"), key=lambda k: counts[k]) if filled else "word")
    typed = [j for j, kind in enumerate(kinds) if kind != "word"]
    dated = [j for j in typed if kinds[j] == "date"][:1]

    def is_data(row: list[str]) -> bool:
        if dated and row[dated[0]] == "date" and "word" not in row[: dated[0]]:
            return True
        if dated and row[dated[0]] == "number" and not any(row[1:]):
            return False  # A title such as a year.
        return any(row[j] == kinds[j] for j in typed) and all(row[j] != "word" for j in typed)

    first = next((i for i, row in enumerate(cells) if is_data(row)), None)
    if first is None and sum(map(any, rows)) == 1:
        raise ValueError("the table has no rows")
    if first is None:
        fix = "; if there are some, give sep= or encoding=" if sep else ""
        raise ValueError(f"found no rows of numbers{fix}")
    if across:
        wide = [i for i, row in enumerate(cells) if row.count("") < size / 2] or [0]
        runs = {i: period_names(rows[i]) for i in wide if i <= max(first, wide[0])}
        # Whole numbers could be a row of data, so they name the periods only if nothing else does.
        worded = [i for i, (kind, run) in runs.items() if kind and (len(run) > 1 or i < first)]
        headings = (worded or [i for i in runs if len(runs[i][1]) > 1] or wide)[:1]
        first = max(first, headings[0])
    elif _is_numbered_header(rows[first], rows[first + 1 :][:1]):
        headings = [first]
    else:
        headings = [
            i
            for i in range(first)
            if _has_names(rows[i], cells[i]) and not any(cells[i][j] == kinds[j] for j in typed)
        ]
        # Columns may be named by whole numbers, such as years.
        if first and all(
            c.isdigit() or kind_of(c, na) in ("word", "") for c in rows[first - 1][1:]
        ):
            named = headings and len(rows[headings[-1]]) >= len(rows[first - 1])
            if not named and cells[first - 1][0] == "word" and _NAME.match(rows[first - 1][0]):
                headings.append(first - 1)

    width = Counter(map(len, rows[first:])).most_common(1)[0][0]
    if not headings:
        return FileLayout(sep, None, kinds, width, starts[0])
    # Titles, group names and units have fewer distinct plain words than the names do.
    n_words = {i: len({c for c in rows[i] if c and c[0] not in "[("}) for i in headings}
    best = max(reversed(headings), key=n_words.__getitem__)
    below = headings[-1] + 1
    # Units may be mere signs, such as "-". A row of data would have its time.
    while below < first and not set(cells[below]) & set(_VALUES):
        if not dated and (len(typed) < 2 or cells[below][typed[0]]):
            break
        below += 1
    skip = starts[below]
    header = [rows[best][0].removeprefix("# "), *rows[best][1:]]
    if sep == " " and header[0] == "#":
        header = header[1:]
    if len(header) == 1 < width and sep not in ("", ","):  # A title with no header under it.
        return FileLayout(sep, None, kinds, width, skip)
    return FileLayout(sep, header, kinds, len(header), skip)


def _has_names(row: list[str], kinds: list[str]) -> bool:
    words = (cell for cell, kind in zip(row, kinds, strict=False) if kind == "word")
    return any(map(_NAME.match, words)) or kinds.count("date") > 1


def read_cells(
    text: str,
    layout: FileLayout,
    as_text: Collection[int],
    exact: Collection[int],
    na: Collection[str],
) -> pd.DataFrame:
    """Return the rows that are not blank, indexed by line number, with columns by position.

    The `exact` columns are text in which only an empty cell is missing.
    """
    end = next((i for i in range(len(text), 0, -1) if text[i - 1] != "\n"), 0)
    start = _after_lines(text, layout.skip)
    size, n_lines = len(layout.kinds), text.count("\n", start, end) + 1
    check_cells(n_lines, size)
    # A first row of full width stops pandas from cutting longer rows short.
    body = io.BytesIO()
    body.write((layout.sep.join(['""'] * size) + "\n").encode())
    body.writelines(text[i : min(i + _PIECE, end)].encode() for i in range(start, end, _PIECE))
    body.seek(0)
    markers: Any = [*MISSING, *na]
    if exact:
        markers = {j: [""] if j in exact else markers for j in range(size)}
    # Without a converter, pandas seeks each text among the earlier ones. One series repeats none.
    dates = [j for j in as_text if layout.kinds[j] == "date" and not exact]
    try:
        cells = pd.read_csv(
            body,
            sep=r"\s+" if layout.sep == " " else layout.sep,
            header=None,
            dtype=dict.fromkeys({*as_text, *exact} - {*dates}, object),
            converters=dict.fromkeys(dates, str),
            na_values=markers,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw", str(error)):
            raise _too_wide(int(found[1]) - 1 + layout.skip, layout) from None
        raise ValueError("a quotation mark is never closed, or sep= is wrong") from None

    body.close()
    for place in dates:
        cells[place] = cells[place].mask(cells[place].isin(markers)).astype(object)
    words = cells.select_dtypes(exclude="number").columns
    lines = np.arange(len(cells))
    if n_lines > len(cells):  # Some quoted cells run over several lines.
        for j in words:
            breaks = cells[j].fillna("").astype(str).str.count("\n").to_numpy()
            lines += breaks.cumsum() - breaks
    cells.index = pd.Index(lines + layout.skip + 1)

    # A row that spells out its missing values holds a place in the series; a blank one does not.
    keep = cells.notna().any(axis=1).to_numpy(copy=True)
    if not keep.all():
        source = pd.Series(text[start:end].split("\n"), dtype=object).iloc[lines[~keep]]
        keep[~keep] = source.str.strip(layout.sep + " \t" + '"' * (size > 1)) != ""
    return within_width(cells.loc[keep], layout)


def within_width(cells: pd.DataFrame, layout: FileLayout) -> pd.DataFrame:
    """Return the table's own columns, and refuse a cell beyond them."""
    beyond = cells.iloc[:, layout.width :].notna().any(axis=1)
    if beyond.any():
        raise _too_wide(cells.index[beyond][0], layout)
    return cells.iloc[:, : layout.width]


def _too_wide(line: int, layout: FileLayout) -> ValueError:
    fix = f"quote values that contain {layout.sep!r}, or give sep=" if layout.sep else "clear them"
    return ValueError(f"line {line} has more than the table's {layout.width} field(s); {fix}")


def kind_of(cell: Any, na: Collection[str] = ()) -> str:
    """Return "date", "clock", "number" or "word", or nothing for a missing value."""
    if isinstance(cell, datetime.timedelta):
        return "clock"
    if isinstance(cell, pd.Period):
        return "date"
    cell = str(cell).strip()
    if cell in MISSING or cell in na:
        return ""
    if DATE.match(cell):
        return "date"
    if ":" in cell and is_clock(cell):
        return "clock"
    return "number" if is_numeral(cell) or cell == UNCALCULATED else "word"


def _split(lines: list[str], sep: str) -> tuple[list[int], list[list[str]]]:
    """Return the rows that are not blank, and the line on which each starts (and the end)."""
    source = (line.expandtabs().strip() if sep == " " else line for line in lines)
    reader = csv.reader(source, delimiter=sep, skipinitialspace=True)
    starts, rows, start = [], [], 0
    try:
        for row in reader:
            if "".join(row).strip() or (row == [""] and '"' in lines[start]):
                starts.append(start)
                rows.append([cell.strip() for cell in row])
            start = reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {start + 1} is not a row of a table: {error}") from None
    return [*starts, start], rows


def _find_separator(lines: list[str], decimal: str | None) -> str:
    """Choose the separator that leaves the most text in cells that are numbers or dates."""
    lines = [line for line in lines if line.strip()]
    tail = lines[len(lines) // 2 :][:50]

    def score(sep: str) -> int:
        rows = [row for row in _split(tail, sep)[1] if len(row) > 1]
        whole = (c for row in rows for c in row if not re.search(r"[\t;|]|\d,.*,\d+\D|\.\d+\s", c))
        size = sum(len(c) for c in whole if kind_of(c) in _VALUES)
        return size if 2 * len(rows) > len(tail) else 0

    sep = max(",;\t|", key=score)
    if not score(sep):
        return " " if score(" ") else ","
    if sep == "," and all(_NUMBER_WITH_COMMA.fullmatch(line.strip()) for line in tail):
        # "12,5" is two columns or one number; a header tells which.
        headings = [line for line in lines if not _NUMBER_WITH_COMMA.fullmatch(line.strip())]
        if decimal == "." or any("," in line for line in headings):
            return ","
        if not headings and decimal is None:
            raise ValueError(f"{tail[0]!r} may be one number or two: give decimal=',' or sep=','")
        return ";"
    return sep


def _is_numbered_header(row: list[str], below: list[list[str]]) -> bool:
    """Recognise a run of years or packed dates, and pandas' default names 0, 1, 2..."""
    years = [int(cell) for cell in row if re.fullmatch(r"(18|19|20)(\d\d){1,3}", cell)]
    if len(years) > max(2, len(row) / 2) and np.mean(np.diff(years) == 1) > 0.85:
        return True
    counted = [str(j) for j in range(len(row))]
    if len(row) > 1 and row == ["", *counted[:-1]]:
        return True
    return len(row) > 2 and row == counted and any("." in c for cells in below for c in cells)
