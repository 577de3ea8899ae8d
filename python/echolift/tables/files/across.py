"""Tables with a row per series and a column per period."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.tables import is_clock
from ..time.dates import DATE, MONTH
from .numerals import to_floats
from .records import Request, Table, listed

AS_STEPS = "or give time='none' to take the rows as steps in order"
_NUMBERED = re.compile(r"(\D*)(\d+)")
_LETTERS = {"w": "week", "wk": "week", "m": "month", "q": "quarter", "d": "day", "h": "hour"}
_PER_YEAR = {"month": 12, "quarter": 4}


def period_names(names: Sequence[str]) -> tuple[str, list[str]]:
    """Return the longest run of names such as dates, months or W0, W1, W2, after its kind."""
    runs: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if DATE.match(name):
            runs["date"].append(name)
        elif re.fullmatch(MONTH, name, re.I):
            runs["month"].append(name)
        elif ":" in name and is_clock(name):
            runs["hour"].append(name)
        elif found := _NUMBERED.fullmatch(name):
            runs[found[1].casefold().strip(" _-.")].append(name)
    return max(runs.items(), key=lambda run: len(run[1]), default=("", []))


def refuse_periods_across(names: list[str]) -> None:
    """Ask about a table without times whose columns are named like periods."""
    kind, periods = period_names(names)
    years = not kind and all(len(name) > 3 for name in periods)
    sure = years or kind in ("date", "year", "period", *_LETTERS.values())
    if len(periods) >= (3 if sure else 12) and (sure or kind in _LETTERS):
        raise ValueError(
            f"the columns {periods[0]!r} to {periods[-1]!r} look like periods; "
            f"give across=True if each row is a series, {AS_STEPS}"
        )


def stacked(table: Table, request: Request) -> tuple[Table, Request, tuple[str, ...]]:
    """Return a row per series and period, the request that reads it, and the columns left out."""
    names = list(table.cells.columns)
    kind, span, labels = _periods(names)
    periods, others = names[span], names[: span.start] + names[span.stop :]
    cells = table.cells.dropna(how="all", subset=periods)
    leading = [name for name in names[: span.start] if cells[name].count()]
    timed = request.time_among(others)
    if not request.time and kind in ("month", "quarter", "week"):
        timed = [name for name in leading if name.casefold() == "year"]
    elif not request.time and (kind == "hour" or (not kind and len(periods) == 24)):
        timed = [name for name in leading if table.kinds[name] == "date"][:1]
    keys = request.ids_among(others)
    for name in leading if request.id is None else ():
        if name not in timed and (not keys + timed or cells.duplicated(keys + timed).any()):
            keys.append(name)
    if not keys and not timed:
        cells, keys = cells.assign(row=cells.index), ["row"]
    used, decimal = keys + timed + request.inputs_among(others), request.decimal or "."
    rows = cells[used].take(np.arange(len(cells)).repeat(len(periods)))
    labels = np.tile(labels, len(cells))
    if timed and kind in _PER_YEAR:  # A financial year runs on into the next.
        later, within = np.divmod(labels - 1, _PER_YEAR[kind])
        rows[timed[0]], labels = pd.to_numeric(rows[timed[0]]).to_numpy() + later, within + 1
    time, target = (n + "_" * (n in others) for n in (kind if kind.isalpha() else "period", "y"))
    values: Any = [to_floats(cells[n], decimal, request.na, required=True) for n in periods]
    rows[time], rows[target] = labels, np.column_stack(values).ravel()
    changed: Any = {"time": [*timed, time], "id": keys or "none", "columns": [target]}
    left_out = tuple(name for name in others if name not in (*used, *table.unnamed))
    return replace(table, cells=rows), replace(request, across=False, **changed), left_out


def _periods(names: list[str]) -> tuple[str, slice, Any]:
    """Return the kind of the periods, their columns, and their dates or rising numbers."""
    names = [name.removesuffix(f"_{place}") for place, name in enumerate(names, 1)]  # of repeats
    kind, run = period_names(names)
    if not run:
        raise ValueError(f"across=True needs columns named by periods, but has {listed(names)}")
    places = [j for j, name in enumerate(names) if name in run]
    span = slice(places[0], places[-1] + 1)
    after = [name for name in names[span.stop :][:1] if re.match(r"(?!column)\D{0,4}\d", name)]
    if odd := [name for name in names[span] if name not in run] + after:
        raise ValueError(f"column {odd[0]!r} is not named like the period {run[0]!r}; rename it")
    if kind == "date" or ":" in run[0]:
        return kind, span, run
    if run[0][-1].isdigit():
        numbers = np.array([int(re.findall(r"\d+", name)[0]) for name in run])
    else:
        numbers = pd.to_datetime([name[:3] for name in run], format="%b").month.to_numpy()
    kind, steps = _LETTERS.get(kind, kind), np.diff(numbers)
    if numbers.min() < 1800 and np.sum(steps < 0) > len(steps) / 2:
        raise ValueError(f"the periods {listed(run)} count down; name them by dates, or upwards")
    cycle = _PER_YEAR.get(kind, numbers.max() + (numbers.min() == 0)) if numbers.min() < 1800 else 0
    return kind, span, numbers + cycle * np.r_[0, np.cumsum(steps <= 0)]
