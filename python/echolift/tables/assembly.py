"""Give the columns of a table their roles: id, time, values and inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .numerals import to_floats, to_input
from .timecolumns import find_time, in_zone, is_row_counter, make_index

Names = str | Sequence[str] | None
_MOST_TRIED_AS_ID = 10


@dataclass(frozen=True)
class SeriesFile:
    """A series, or many, and how they were read.

    Attributes
    ----------
    frame : DataFrame
        Float columns, and categorical ones for inputs that are text, oldest row first. A long
        file has a MultiIndex of id and time, with the ids in the order of their first rows.
    time : tuple of str
        The columns that the times were made from; none if rows are taken as they come.
    ignored : tuple of str
        Named columns left out because they hold text, row numbers or nothing.
    resolution : str or None
        How finely dates are spelled ("month", "week", "day", "minute", "second"), for
        `write_table`.
    id : str or None
        The column that names each row's series, in a long file.
    """

    frame: pd.DataFrame
    time: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    resolution: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Request:
    """The arguments of `read_series` that concern columns and cells."""

    time: Names
    columns: Names
    inputs: Names
    id: str | None
    decimal: str | None
    na: list[str]
    order: str | None
    timezone: str | None
    drop_repeats: bool

    def time_among(self, names: list[str]) -> list[str]:
        if not self.time or _is_none(self.time, names):
            return []
        return match_columns(self.time, names, "time=")

    def inputs_among(self, names: list[str]) -> list[str]:
        return match_columns(self.inputs or [], names, "inputs=")

    def id_among(self, names: list[str]) -> str | None:
        if self.id is None:
            return next((name for name in names if name.casefold() == "unique_id"), None)
        if _is_none(self.id, names):
            return None
        found = match_columns(self.id, names, "id=")
        if len(found) > 1:
            raise ValueError(f"id= takes one column; join {listed(found)} into one")
        return found[0]


def assemble(
    cells: pd.DataFrame, kinds: Mapping[str, str], unnamed: set[str], request: Request
) -> SeriesFile:
    """Make series of cells that are indexed by their line numbers."""
    names, decimal = list(cells.columns), request.decimal or "."
    wanted = match_columns(request.columns or [], names, "columns=")
    inputs, key = request.inputs_among(names), request.id_among(names)
    if key and request.id is None and (key in wanted + inputs or _names_rows(cells[key])):
        key = None
    if key in wanted + inputs:
        raise ValueError(f"column {key!r} is the id; change columns=, inputs= or id=")
    timed = request.time_among(names)
    if not request.time and len(names) > 1:
        timed = _find_time(cells, kinds, unnamed, wanted + inputs, key, decimal)
    if both := [name for name in (*wanted, *inputs, key) if name in timed]:
        raise ValueError(f"column {both[0]!r} is the time; change columns=, inputs=, id= or time=")
    if (timed or key) and cells[key or timed[0]].hasnans:
        cells = cells.dropna(how="all")
    others = [name for name in names if name not in (*timed, *inputs, key)]
    index, resolution = _make_index(cells, timed, key, request)
    if request.drop_repeats:
        read = cells[list(dict.fromkeys((wanted or others) + inputs))]
        firsts = ~read.assign(**{"": pd.factorize(index)[0]}).duplicated().to_numpy()
        cells, index = cells[firsts], index[firsts]
    order = _order(index, cells, others, resolution)

    values: dict[str, Any] = {}
    ignored = []
    counter = len(names) > 1 and names[0] in others
    counter = counter and is_row_counter(cells[names[0]], names[0] in unnamed)
    for name in wanted or others:
        column = None
        if name in inputs:
            continue
        if wanted or not (counter and name == names[0]):
            column = to_floats(cells[name], decimal, request.na, required=bool(wanted))
        if column is not None and column.count():
            values[name] = column.to_numpy()
        elif wanted:
            raise ValueError(f"column {name!r} has no values; change columns=")
        elif name not in unnamed:
            ignored.append(name)
    for name in inputs:
        values[name] = to_input(cells[name], decimal, request.na).array
    if not values:
        raise ValueError(
            f"no column of numbers among {listed(names)}; "
            "name one with columns= to see why, or give sep= or time="
        )
    label = _time_label(cells[timed], unnamed, [*values, key])
    frame = pd.DataFrame(values, index.set_names([key, label] if key else [label]), copy=False)
    frame = frame if order is None else frame.iloc[order]
    return SeriesFile(frame, tuple(timed), tuple(ignored), resolution, key)


def _names_rows(ids: "pd.Series[Any]") -> bool:
    """Tell a key for each row from one for each series."""
    return len(ids) > 1 and ids.iloc[:1000].is_unique and ids.is_unique


def _find_time(
    cells: pd.DataFrame,
    kinds: Mapping[str, str],
    unnamed: set[str],
    taken: list[str],
    key: str | None,
    decimal: str,
) -> list[str]:
    free = [name for name in cells if name != key and (name not in taken or kinds[name] == "date")]
    if key and "ds" in free:
        return ["ds"]
    timed = find_time(cells[free], kinds, decimal, cells[key] if key else None)
    first = str(cells.columns[0])
    if not timed and not key and first in unnamed and first in free and kinds[first] == "number":
        steps = pd.to_numeric(cells[first], errors="coerce")
        if steps.is_monotonic_increasing and steps.is_unique:
            return [first]
    return timed


def _make_index(
    cells: pd.DataFrame, timed: list[str], key: str | None, request: Request
) -> tuple["pd.Index[Any]", str | None]:
    """Return each row's time, after its id if there is one, and the resolution of dates."""
    owners = ids = resolution = None
    if key:
        owners, ids = pd.factorize(cells[key])
        if owners.min() < 0:
            line = cells.index[int(owners.argmin())]
            raise ValueError(f"line {line}: the id in column {key!r} is empty; fill it in")
    times: pd.Index[Any] = pd.RangeIndex(len(cells))
    if timed:
        times, resolution = make_index(cells[timed], request.decimal or ".", request.order)
    elif owners is not None:
        times = pd.Index(cells.groupby(owners).cumcount())
    if request.timezone:
        times = in_zone(times, request.timezone, owners, cells.index)
    if owners is None:
        return times, resolution
    places, distinct = pd.factorize(times, sort=True)
    levels: Any = [pd.Index(np.asarray(ids)), distinct]
    codes: Any = [owners, places]
    return pd.MultiIndex(levels, codes, verify_integrity=False), resolution


def _time_label(cells: pd.DataFrame, unnamed: set[str], taken: list[str | None]) -> str | None:
    """Name the times after their column, or "time" if they are put together from a year on."""
    if not len(cells.columns) or cells.columns[0] in unnamed:
        return None
    label = str(cells.columns[0])
    if len(cells.columns) > 1 and len(str(cells.iloc[0, 0]).strip()) == 4:
        label = "time"
    while label in taken:
        label += "_"
    return label


def _order(
    index: "pd.Index[Any]", cells: pd.DataFrame, others: list[str], resolution: str | None
) -> np.ndarray | None:
    """Return the order that sorts the rows, or None if they are sorted. Repeats are refused."""
    if isinstance(index, pd.MultiIndex):
        keys = index.codes[0].astype(np.int64) * len(index.levels[1]) + index.codes[1]
    elif index.is_monotonic_increasing and index.is_unique:
        return None
    else:
        keys = pd.factorize(index, sort=True)[0]
    if (keys[1:] > keys[:-1]).all():
        return None
    order = keys.argsort(kind="stable")
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    if not len(repeats):
        return order
    first, second = order[repeats[0]], order[repeats[0] + 1]
    lines = f"lines {cells.index[first]} and {cells.index[second]}"
    fixes = ["keep one row for each"]
    if resolution in ("minute", "second") and len(repeats) < len(keys) / 10:
        fixes.insert(0, "give timezone= (such as Europe/Berlin) if the clocks went back then")
    if isinstance(index, pd.MultiIndex):
        owner, time = index[first]
        raise ValueError(
            f"{lines} have the same id, {str(owner)!r}, and the same time, {time}; "
            f"{', '.join(fixes)}, or name all the time columns with time="
        )
    tried = (name for name in others[:_MOST_TRIED_AS_ID] if _separates(cells[name], keys))
    key = next(tried, None)
    fixes.insert(0 if key else len(fixes), f"give id={repr(key) if key else ''} for many series")
    raise ValueError(
        f"{lines} have the same time, {index[first]}; {', '.join(fixes)}, "
        "name all the time columns with time=, or give time='none' to take rows as they come"
    )


def _separates(column: "pd.Series[Any]", times: np.ndarray) -> bool:
    """Tell whether a column could be the id that makes each of these times occur once."""
    codes, distinct = pd.factorize(column.astype(str) if column.dtype == object else column)
    pairs = pd.Index(times * (len(distinct) + 1) + codes)
    return len(distinct) <= 2 * np.bincount(times).max() and pairs.is_unique


def _is_none(asked: str | Sequence[str], names: list[str]) -> bool:
    return asked in ("none", ["none"], ("none",)) and "none" not in names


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
