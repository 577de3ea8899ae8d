"""A file's bytes, within limits on their number, and the formats that need no layout."""

import bz2
import gzip
import io
import lzma
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from ..._utils.extras import import_extra
from ..._utils.runtime import TooLargeError, require_memory

PARQUET, EXCEL = (".parquet", ".pq"), (".xlsx", ".xlsm")
COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
# Readers of archives and of XML fail in all these ways on a damaged file.
_ARCHIVE_ERRORS = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_DAMAGE = (*_ARCHIVE_ERRORS, LookupError, OSError, RuntimeError, SyntaxError, TypeError, ValueError)
MOST_CELLS, MOST_BYTES = 500_000_000, 4_000_000_000
MOST_GROWTH, ANY_GROWTH_UP_TO = 200, 100_000_000  # of a compressed file, as a factor and in bytes


def ending_of(path: str | os.PathLike[str]) -> str:
    return os.path.splitext(os.path.normpath(path))[1].lower()


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """Turn any sign of damage into one sentence."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it leaves out
            yield
    except MemoryError:  # A refusal by size is a ValueError too.
        raise
    except _DAMAGE as error:
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise ValueError(f"not a readable {kind}: {cause}") from None


def check_cells(n_rows: int, n_columns: int, most: int = MOST_CELLS) -> None:
    what = f"a table of {n_rows:,} rows and {n_columns:,} columns"
    advice = "keep only the rows and columns that are needed"
    if n_rows * n_columns > most:
        raise TooLargeError(f"{what} is past the limit of {most:,} cells; {advice}")
    require_memory(16 * n_rows * n_columns, what, advice)


def check_bytes(unpacked: int, packed: int) -> None:
    what = f"a table of {unpacked / 1e6:,.0f} MB or more"
    if unpacked > max(ANY_GROWTH_UP_TO, MOST_GROWTH * packed):
        raise TooLargeError(
            f"{packed / 1e6:,.1f} MB unpack to {what}, which is past the limit of {MOST_GROWTH} "
            "times the size; if it is real data, save it as plain CSV or Parquet"
        )
    if unpacked > MOST_BYTES:
        raise TooLargeError(f"{what} is past the limit of {MOST_BYTES / 1e9:g} GB; split it")
    require_memory(4 * unpacked, what, "split it")


def read_bytes(file: Any, ending: str) -> bytes:
    """Return the contents of a file, unpacked if its ending says that it is compressed."""
    data, plain = io.BytesIO(), file
    with reading(f"{ending} file".strip()):
        if ending == ".zip":
            archive = zipfile.ZipFile(file)
            found = [m for m in archive.filelist if not re.search("/$|^__MACOSX/", m.filename)]
            if len(found) != 1:
                raise ValueError(f"it holds {len(found)} files, where one table is expected")
            check_bytes(found[0].file_size, found[0].compress_size)
            plain = archive.open(found[0].filename)
        elif ending in COMPRESSORS:
            plain = COMPRESSORS[ending].open(file)
        while chunk := plain.read(1 << 22):
            data.write(chunk)
            check_bytes(data.tell(), (data if plain is file else file).tell())
    if not data.tell():
        raise ValueError("the file is empty")
    return data.getvalue()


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
    if not text or text.isspace():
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


def load_parquet(source: bytes | str) -> tuple[pd.DataFrame, set[str]]:
    """Return the columns of a file or a folder, and those that folders such as shop=007 gave."""
    parquet = import_extra("pyarrow.parquet", "parquet")
    with reading("Parquet file" if isinstance(source, bytes) else "folder of Parquet files"):
        files: list[Any] = [io.BytesIO(source)] if isinstance(source, bytes) else _parts(source)
        sizes = [parquet.read_metadata(file) for file in files]
        check_cells(sum(s.num_rows for s in sizes), max(s.num_columns for s in sizes))
        frames, keys = [], set[str]()
        for file, size in zip(files, sizes, strict=True):
            flat = [
                name for name in size.schema.to_arrow_schema().names if name in size.schema.names
            ]
            frame = _with_index(parquet.ParquetFile(file, read_dictionary=flat).read())
            path = os.path.relpath(file, source) if isinstance(source, str) else ""
            pairs = re.findall(r"([^/=]+)=([^/]*)/", path)
            own = {unquote(k): unquote(v) for k, v in pairs if v != "__HIVE_DEFAULT_PARTITION__"}
            frames.append(frame.assign(**{k: v for k, v in own.items() if k not in frame}))
            keys |= own.keys()
    return pd.concat([f for f in frames if len(f)] or frames, ignore_index=True), keys


def _parts(folder: str) -> list[str]:
    """Return the files of a folder, with part 2 before part 10."""
    dataset = import_extra("pyarrow.dataset", "parquet").dataset(folder, format="parquet")
    if not dataset.files:
        raise ValueError("the folder has no tables")
    return sorted(dataset.files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), f))


def _with_index(table: Any) -> pd.DataFrame:
    """Return a table's columns, led by any index that is more than row numbers."""
    frame: pd.DataFrame = table.to_pandas(date_as_object=False, split_blocks=True)
    if list(frame.index.names) in ([None], ["__null_dask_index__"]):
        if frame.index.dtype.kind in "iu":
            return frame
        frame = frame.rename_axis("date")
    return frame.reset_index(allow_duplicates=True)
