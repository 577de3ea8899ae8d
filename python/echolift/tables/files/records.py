"""What the reader is asked for, what it finds in a file, and what it returns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..time.dates import SERIAL_EPOCH

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class SeriesFile:
    """A series, or many, and how they were read.

    Attributes
    ----------
    frame : DataFrame
        Float columns, and categorical ones for inputs that are text, oldest row first. A long
        file has a MultiIndex of ids and time, with the series in the order of their first rows.
    time : tuple of str
        The columns that the times were made from; none if rows are taken as they come.
    ignored : tuple of str
        Named columns left out because they hold text, row numbers or nothing.
    resolution : str or None
        How finely dates are spelled ("month", "week", "day", "minute", "second"), for
        `write_table`.
    id : str or None
        The column that names each row's series in a long file, or several joined by commas.
    sheet : str or None
        The Excel worksheet that was read.
    """

    frame: pd.DataFrame
    time: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    resolution: str | None = None
    id: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    """Cells that are indexed by their line numbers."""

    cells: pd.DataFrame
    kinds: dict[str, str]  # "date", "clock", "number" or "word"
    unnamed: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)  # columns that the paths of files gave
    sep: str = ""  # of a text file


@dataclass(frozen=True)
class Request:
    """The arguments of `read_series` that concern columns and cells."""

    time: Names
    columns: Names
    inputs: Names
    id: Names
    decimal: str | None
    na: list[str]
    order: str | None
    timezone: str | None
    across: bool
    every: Any  # a pandas offset, or None
    absent: str
    drop_repeats: bool
    epoch: Any = SERIAL_EPOCH

    @property
    def words(self) -> list[str]:
        """The markers of missing values but for numbers, which never apply to the times."""
        return [marker for marker in self.na if not re.fullmatch(r"[-+]?[\d.,]+", marker)]

    def time_among(self, names: list[str]) -> list[str]:
        return _unless_none(self.time, names, "time=")

    def inputs_among(self, names: list[str]) -> list[str]:
        return match_columns(self.inputs or [], names, "inputs=")

    def ids_among(self, names: list[str]) -> list[str]:
        if self.id is None:
            return [name for name in names if name.casefold() == "unique_id"][:1]
        return _unless_none(self.id, names, "id=")


def _unless_none(asked: Names, names: list[str], option: str) -> list[str]:
    if not asked or (asked in ("none", ["none"], ("none",)) and "none" not in names):
        return []
    return match_columns(asked, names, option)


def match_columns(asked: str | Sequence[str], names: list[str], option: str) -> list[str]:
    """Find columns by name, in any letter case if only one fits; commas may join several."""
    found = []
    for item in [asked] if isinstance(asked, str) else asked:
        key = " ".join(item.split())
        fits = [key] if key in names else [n for n in names if n.casefold() == key.casefold()]
        if len(fits) > 1:
            raise ValueError(f"{item!r} may be {listed(fits)}; match the letter case in {option}")
        if not fits and "," not in item:
            raise ValueError(f"no column {item!r} for {option}; the columns are {listed(names)}")
        found += fits or match_columns(item.split(","), names, option)
    return list(dict.fromkeys(found))


def listed(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + ("..." if len(names) > 20 else "")
