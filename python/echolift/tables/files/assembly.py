"""Give the columns of a table their roles: id, time, values and inputs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .across import AS_STEPS, period_names, refuse_periods_across, stacked
from .logs import summed
from .numerals import find_decimal, to_floats, to_input
from .records import Request, SeriesFile, Table, listed, match_columns
from .timecolumns import find_time, in_zone, is_row_counter, labels_rows, make_index

_MOST_TRIED_AS_ID = 10


def assemble(table: Table, request: Request) -> SeriesFile:
    """Make series of a table's cells."""
    cells, names = table.cells, list(table.cells.columns)
    if request.decimal is None:
        keys = request.ids_among(names)
        numeric = [n for n, kind in table.kinds.items() if kind == "number" and n not in keys]
        texts = (cells[name] for name in numeric if cells[name].dtype.kind == "O")
        request = replace(request, decimal=find_decimal(texts, table.sep))
    if request.across:
        table, request, left_out = stacked(table, request)
        return replace(assemble(table, request), ignored=left_out)
    wanted = match_columns(request.columns or [], names, "columns=")
    inputs, keys = request.inputs_among(names), request.ids_among(names)
    if keys and request.id is None and (keys[0] in wanted + inputs or _names_rows(cells[keys[0]])):
        keys = []
    if both := [key for key in keys if key in wanted + inputs]:
        raise ValueError(f"column {both[0]!r} is the id; change columns=, inputs= or id=")
    timed = request.time_among(names)
    if not request.time and len(names) > 1:
        timed = find_time(table, request, wanted + inputs, keys)
    if not timed and not request.time and not wanted:
        refuse_periods_across(names)
    if both := [name for name in (*wanted, *inputs, *keys) if name in timed]:
        raise ValueError(f"column {both[0]!r} is the time; change columns=, inputs=, id= or time=")
    if (timed or keys) and cells[(keys + timed)[0]].hasnans:
        cells = cells.dropna(how="all")
    others = [name for name in names if name not in (*timed, *inputs, *keys)]
    owners, ids = _series(cells, keys)
    times, resolution = make_index(cells[timed], owners, request)
    if request.timezone:
        times = in_zone(times, request.timezone, owners, cells.index)
    order: Any = slice(None)
    if request.every is None:
        compared = (wanted or others) + inputs if request.drop_repeats else None
        order = _order(times, owners, cells.drop(columns=timed), keys, resolution, compared)
    frame, ignored = _values(replace(table, cells=cells), wanted, others, inputs, request)
    if not timed and not request.time:
        _require_plain_steps(cells, [name for name in others if name not in wanted], owners)
    frame, owners = frame.set_axis(times).iloc[order], owners[order]
    if request.every is not None:
        frame, owners = summed(frame, owners, request.every, inputs, request.absent)
        resolution = "month" if request.every.name[0] in "MQY" else "day"
    label = _time_label(cells[timed], table.unnamed, [*frame.columns, *keys])
    frame = frame.rename_axis(label)
    if keys:
        places, distinct = pd.factorize(frame.index, sort=True)
        codes: Any = [*(own[owners] for own in ids.codes), places]
        levels: Any = [*ids.levels, distinct]
        frame.index = pd.MultiIndex(levels, codes, names=[*keys, label], verify_integrity=False)
    return SeriesFile(frame, tuple(timed), tuple(ignored), resolution, ",".join(keys) or None)


def _names_rows(ids: "pd.Series[Any]") -> bool:
    """Tell a key for each row from one for each series."""
    return len(ids) > 1 and ids.iloc[:1000].is_unique and ids.is_unique


def _series(cells: pd.DataFrame, keys: list[str]) -> tuple[np.ndarray, Any]:
    """Return each row's series, counted in the order of their first rows, and the series' ids."""
    owners, levels, codes = np.zeros(len(cells), np.int64), [], list[Any]()
    for key in keys:
        own, ids = pd.factorize(cells[key])
        if any(isinstance(name, str) for name in ids):  # "a" and "a " are one.
            same, ids = pd.factorize(pd.Index([str(name).strip() or None for name in ids]))
            own = np.append(same, -1)[own]
        if own.min() < 0:
            line = cells.index[int(own.argmin())]
            raise ValueError(f"line {line}: the id in column {key!r} is empty; fill it in")
        owners, pairs = pd.factorize(owners * len(ids) + own)
        codes = [*(earlier[pairs // len(ids)] for earlier in codes), pairs % len(ids)]
        levels.append(pd.Index(np.asarray(ids)).infer_objects())
    return owners, pd.MultiIndex(levels, codes) if keys else None


def _values(
    table: Table, wanted: list[str], others: list[str], inputs: list[str], request: Request
) -> tuple[pd.DataFrame, list[str]]:
    """Return the targets and then the inputs, and the names of the columns that are left out."""
    cells, decimal, first = table.cells, request.decimal or ".", str(table.cells.columns[0])
    values, ignored, labels = dict[str, Any](), [], {*table.folders}
    if first in others and cells.shape[1] > 1 and is_row_counter(cells[first], table.unnamed):
        labels.add(first)
    for name in (name for name in wanted or others if name not in inputs):
        column = None
        if wanted or name not in labels:
            column = to_floats(cells[name], decimal, request.na, required=bool(wanted))
        if column is not None and column.count():
            values[name] = column.to_numpy()
        elif wanted:
            raise ValueError(f"column {name!r} has no values; change columns=")
        elif name not in table.unnamed:
            ignored.append(name)
    values |= {name: to_input(cells[name], decimal, request.na).array for name in inputs}
    if not values:
        raise ValueError(
            f"no column of numbers among {listed(list(cells.columns))}; "
            "name one with columns= to see why, or give sep= or time="
        )
    return pd.DataFrame(values, copy=False), ignored


def _require_plain_steps(cells: pd.DataFrame, free: list[str], owners: np.ndarray) -> None:
    """Rows without times are steps in order, unless something in the table says otherwise."""
    periods = period_names(list(cells.columns))[1]
    longest = cells[owners == np.bincount(owners).argmax()] if owners.any() else cells
    for name in (name for name in free if labels_rows(longest[name].iloc[:10_000])):
        across = ", give across=True if each row is a series" if len(periods) > 1 else ""
        raise ValueError(
            f"no column of times is known, but {name!r} labels the rows, as with "
            f"{str(cells[name].iloc[0])[:40]!r}; name the times with time={across}, {AS_STEPS}"
        )
    rows = np.flatnonzero(np.diff(owners) == 0)  # that the same series goes on from
    gaps = np.diff(cells.index)[rows]
    if len(gaps) and np.ptp(gaps):
        before: Any = cells.iloc[int(rows[gaps.argmax()])]
        if not any("\n" in str(cell) for cell in before):
            raise ValueError(
                f"line {before.name + 1} is blank, in a table without times; "
                f"write NaN there if a row is missing, {AS_STEPS}"
            )


def _time_label(cells: pd.DataFrame, unnamed: set[str], taken: list[str]) -> str | None:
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
    index: "pd.Index[Any]",
    owners: np.ndarray,
    cells: pd.DataFrame,
    keys: list[str],
    resolution: str | None,
    compared: list[str] | None,
) -> Any:
    """Return the rows in the order of their series and times.

    A repeat is refused, unless it has the same values in the `compared` columns.
    """
    if not owners.any() and index.is_monotonic_increasing and index.is_unique:
        return slice(None)  # Hashing millions of distinct times would miss the cache.
    places, times = pd.factorize(index, sort=True)
    ranks = owners * len(times) + places
    if (ranks[1:] > ranks[:-1]).all():
        return slice(None)
    order = ranks.argsort(kind="stable")
    if compared is not None:
        order = order[
            ~cells[list({*compared})].assign(**{"": ranks}).duplicated().to_numpy()[order]
        ]
    repeats = np.flatnonzero(np.diff(ranks[order]) == 0)
    if not len(repeats):
        return order
    first, second = order[repeats[0]], order[repeats[0] + 1]
    same = f"id, {', '.join(repr(str(cells[k].iloc[first])) for k in keys)}, and the same "
    fixes = ["keep one row for each", "name all the time columns with time="]
    if resolution:
        fixes.insert(0, "give every='D' or another step to sum them")
    if resolution in ("minute", "second") and len(repeats) < len(ranks) / 10:
        fixes.insert(0, "give timezone= (such as Europe/Berlin) if the clocks went back then")
    if more := _separating(cells.drop(columns=keys), ranks):
        fixes.insert(0, f"give id={','.join(keys + more)!r} for many series")
    elif not keys:
        fixes += ["give id= for many series", "give time='none' to take rows as they come"]
    raise ValueError(
        f"lines {cells.index[first]} and {cells.index[second]} have the same "
        f"{same if keys else ''}time, {index[first]}; {', '.join(fixes[:-1])}, or {fixes[-1]}"
    )


def _separating(cells: pd.DataFrame, times: np.ndarray) -> list[str]:
    """Return one column, or else the first few, that could be the id which parts equal times."""
    joined, names, most = times, [], 2 * np.unique(times, return_counts=True)[1].max()
    for name in cells.columns[:_MOST_TRIED_AS_ID]:
        codes, distinct = pd.factorize(cells[name].astype("str", errors="ignore"))
        if 1 < len(distinct) <= most:
            if pd.Index(times * (len(distinct) + 1) + codes).is_unique:
                return [name]
            joined, pairs = pd.factorize(joined * (len(distinct) + 1) + codes)
            names.append(name)
            if len(pairs) == len(times):
                return names if len(cells[names].drop_duplicates()) <= most else []
    return []
