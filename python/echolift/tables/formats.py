"""The kinds of file, which are told by their endings."""

import bz2
import datetime
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from .._utils.extras import import_extra

PARQUET, EXCEL = (".parquet", ".pq"), (".xlsx", ".xlsm")
COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
# Readers of archives and of XML fail in all these ways on a damaged file.
_ARCHIVE_ERRORS = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_DAMAGE = (*_ARCHIVE_ERRORS, KeyError, OSError, RuntimeError, SyntaxError, ValueError)


def ending_of(path: str | os.PathLike[str]) -> str:
    return os.path.splitext(os.path.normpath(path))[1].lower()


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise ValueError(f"not a readable {kind} file: {cause}") from None


def unpack(data: bytes, ending: str) -> bytes:
    """Return the contents of a compressed file, or any other file as it is."""
    with _reading(ending):
        if ending != ".zip":
            return COMPRESSORS[ending].decompress(data) if ending in COMPRESSORS else data
        archive = zipfile.ZipFile(io.BytesIO(data))
        names = [n for n in archive.namelist() if n[-1] != "/" and not n.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files, where one table is expected")
        return archive.read(names[0])


def decode(data: bytes, encoding: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is not a known text encoding") from None
    except UnicodeError:
        raise ValueError(
            f"not {encoding} text; save it as CSV, or give encoding= (such as cp1252 or utf-16)"
        ) from None
    if "\0" in text:  # pandas would cut the cell short without a word.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"line {line} holds a NUL character; remove it, or give encoding=")
    if not text.strip():
        raise ValueError("the file is empty")
    return text.removeprefix("\ufeff")


def load_array(data: bytes) -> pd.DataFrame:
    try:
        array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise ValueError(f"not a .npy file of numbers: {str(error).splitlines()[0]}") from None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"expected rows of real numbers, not {array.dtype} of shape {array.shape}")
    return pd.DataFrame(array.astype(float)).rename(columns=lambda j: f"column{j + 1}")


def load_parquet(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Return the columns of a file or a folder, led by any index that is more than row numbers."""
    parquet = import_extra("pyarrow.parquet", "parquet")
    os.stat(path)  # Arrow would take a path that does not exist for an address.
    with _reading("Parquet"):
        frame = parquet.read_table(os.path.abspath(path)).to_pandas(
            date_as_object=False, strings_to_categorical=True, split_blocks=True, self_destruct=True
        )
    index = frame.index
    if index.nlevels == 1 and index.name is None:
        if index.dtype.kind in "iu":
            return frame
        frame = frame.rename_axis("date")
    return frame.reset_index(allow_duplicates=True)


def sheet_as_text(data: bytes, sheet: str | None, decimal: str) -> str:
    """Return a worksheet as CSV, since it has titles and units as often as a text file does."""
    import_extra("openpyxl", "excel")
    with _reading("Excel"):
        book = pd.ExcelFile(io.BytesIO(data), engine="openpyxl")
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(f"sheet={sheet!r} is not among the sheets {book.sheet_names}")
    with _reading("Excel"):
        cells = pd.read_excel(book, sheet or 0, header=None, dtype=object, na_filter=False)
    if cells.empty:
        raise ValueError("the sheet is empty; choose another with sheet=")
    cells = cells.apply(_spelled, decimal=decimal)
    return cells.to_csv(header=False, index=False, lineterminator="\n")


def _spelled(column: "pd.Series[Any]", decimal: str) -> "pd.Series[Any]":
    """Spell numbers with the decimal mark of the text cells, and whole days without a time."""
    kinds = column.map(type)
    numbers, moments = kinds.isin([float]), kinds.isin([datetime.datetime, pd.Timestamp])
    column = column.copy()
    column[numbers] = column[numbers].dropna().astype(str).str.replace(".", decimal)
    if moments.any():
        # A sheet keeps times as fractions of a day, which filling down blurs.
        stamps = pd.to_datetime(column[moments])
        whole = stamps.dt.round("s")
        column[moments] = (whole if whole.nunique() == stamps.nunique() else stamps).astype(str)
    return column
