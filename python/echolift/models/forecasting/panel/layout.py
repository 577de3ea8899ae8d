"""Lays the rows that were given end to end, with a row for every time between them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...._utils.runtime import require_memory
from ...._utils.typing import Array
from .calendar import Calendar
from .core import Panel, offsets_of

# An input that nobody gave, as opposed to one that was left blank. The readers refuse infinity.
UNSTATED = np.inf


class Placed(NamedTuple):
    """Rows in any order: those of series `k` of `panel` belong to `series[k]`, at `places`."""

    panel: Panel
    series: Array
    places: Array


def laid_out(
    like: Panel, calendar: Calendar, firsts: Array, stops: Array, pieces: list[Placed]
) -> Panel:
    """Return series that span these places. A later row replaces an earlier one."""
    offsets = offsets_of(stops - firsts)
    size, shifts = int(offsets[-1]), offsets[:-1] - firsts
    width = like.values.shape[1] + like.exog.shape[1] + like.past.shape[1]
    require_memory(24 * size * width, "filling in the absent rows", "correct or drop stray times")
    values, absent = np.full((size, like.values.shape[1]), np.nan), np.ones(size, bool)
    exog, past = (np.full((size, own.shape[1]), UNSTATED) for own in (like.exog, like.past))
    for panel, series, places in pieces:
        rows = places + shifts[series].repeat(panel.lengths)
        values[rows], absent[rows] = panel.values, False if panel.absent is None else panel.absent
        for old, new in (exog, panel.exog), (past, panel.past):
            if new.size:
                old[rows] = np.where(new == UNSTATED, old[rows], new)
    calendar, none = calendar.covering(stops - firsts), np.empty((len(stops), 0))
    panel = Panel(values, exog, past, none, offsets, like.keys, calendar, like.form)
    return replace(panel, absent=absent) if absent.any() else panel
