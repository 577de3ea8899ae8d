"""Opening hours: the times of the week at which a series has rows.

A slot is one step of the wall clock, counted from a Monday's midnight. The hours are kept as edges:
the slots of the week at which rows begin and cease, in turn.
"""

import numpy as np

from ..._utils.typing import Array

_DAYS_SINCE_MONDAY = 3  # on 1 January 1970
_FALSE_ALARMS = 0.05  # How often rows that are absent by chance may pass for a closure.


def slots_of(ticks: Array, size: int, per_day: int) -> Array:
    """Return the slot of each wall-clock time, which is in the same unit as `size`."""
    return ticks // size + _DAYS_SINCE_MONDAY * per_day


def open_slots(edges: tuple[int, ...]) -> Array:
    """Return the slots of one week that have rows."""
    return np.concatenate([np.arange(*run) for run in zip(edges[::2], edges[1::2], strict=True)])


def find_edges(slots: Array, per_day: int, *, strict: bool) -> tuple[int, ...] | None:
    """Return the opening hours that increasing `slots` show, or None if they show no closure.

    If `strict`, every open time must have a row more often than not.
    """
    week = np.arange(7 * per_day)
    seen = np.bincount(slots % len(week), minlength=len(week)).reshape(7, per_day)
    passed = (slots[-1] - week) // len(week) - (slots[0] - 1 - week) // len(week)
    passed = passed.reshape(7, per_day)

    # Nights show within days, and Sundays within weeks, long before one slot of the week does.
    days = np.unique(slots // per_day)
    days_seen = np.bincount(days % 7, minlength=7)
    days_passed = np.bincount(np.arange(days[0], days[-1] + 1) % 7, minlength=7)
    shut = _never(days_seen, days_passed)
    closed = shut[:, None] | _never(seen[~shut].sum(axis=0), passed[~shut].sum(axis=0))
    closed[~closed] = _never(seen[~closed], passed[~closed])
    if not closed.any() or (strict and (2 * seen <= passed)[~closed & (passed > 0)].any()):
        return None
    return tuple(np.flatnonzero(np.diff(np.pad(~closed.ravel(), 1))).tolist())


def _never(seen: Array, passed: Array) -> Array:
    """Tell which times were passed over too often for chance, given how often others were."""
    occurs = seen > 0
    absent = ((passed - seen)[occurs].sum() + 1) / (passed[occurs].sum() + 2)
    return np.asarray(~occurs & (passed > 1) & (len(seen) * absent**passed < _FALSE_ALARMS))


def count_open(slots: Array, edges: tuple[int, ...], per_day: int) -> tuple[Array, Array]:
    """Return the number of open slots before each slot, and whether it is open itself."""
    within = open_slots(edges)
    weeks, slots = np.divmod(slots, 7 * per_day)
    before = np.searchsorted(within, slots)
    return weeks * len(within) + before, within[before % len(within)] == slots


def nth_open(counts: Array, edges: tuple[int, ...], per_day: int) -> Array:
    """Return the open slots that have `counts` open slots before them."""
    within = open_slots(edges)
    return np.asarray(counts // len(within) * 7 * per_day + within[counts % len(within)])


def open_cycles(edges: tuple[int, ...], per_day: int) -> tuple[int, ...]:
    """Return the rows in a day, if all open days are alike, in a week and, of days, in a year."""
    daily = np.bincount(open_slots(edges) // per_day)
    weekly = int(daily.sum())
    cycles = {int(daily.max())} if len(set(daily[daily > 0])) == 1 else set()
    cycles |= {weekly, round(weekly * 365.25 / 7)} if per_day == 1 else {weekly}
    return tuple(sorted(cycles - {1}))
