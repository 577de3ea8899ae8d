"""The spacing and the opening hours of a series, in NumPy."""

import numpy as np

JITTER = 0.25  # The share of a step by which an interval may be off.
_DAYS_SINCE_MONDAY = 3  # on 1 January 1970
_FALSE_ALARMS = 0.05  # How often rows that are absent by chance may pass for a closure.


def exact_spacing(gaps: np.ndarray) -> int | None:
    """Return a common interval that divides all the integer `gaps`, if there is one."""
    smallest = int(gaps.min())
    # One stray stamp must not halve the step of a whole series.
    if smallest > 0 and np.mean(gaps == smallest) >= 0.1 and not (gaps % smallest).any():
        return smallest
    return None


def rough_spacing(gaps: np.ndarray, units) -> float:
    """Return the usual interval, in the first of `units` that explains the gaps as well."""
    size = float(np.quantile(gaps, 0.5, method="lower"))
    shorter = gaps[gaps < 0.7 * size]
    if len(shorter) > max(2, 0.1 * len(gaps)):  # Absent stamps may outnumber the others.
        size = float(np.quantile(shorter, 0.5, method="lower"))
    size = float(gaps[np.rint(gaps / size) == 1].mean())
    counts = np.rint(gaps / size)
    fits = (counts > 0) & (np.abs(gaps / size - counts) <= JITTER)
    if not fits.any():
        return size
    gaps, counts = gaps[fits], counts[fits]
    size = float(gaps.sum() / counts.sum())
    slack = 2 * np.abs(gaps - counts * size).max() / counts.sum() + 1e-12 * size
    rounded = (round(size / unit) * unit for unit in units)
    return next((value for value in rounded if value and abs(value - size) <= slack), size)


def slots_of(ticks, size: int, per_day: int):
    """Return the slot of each wall-clock time, which is in the same unit as `size`."""
    return ticks // size + _DAYS_SINCE_MONDAY * per_day


def open_slots(edges: tuple[int, ...]):
    """Return the slots of one week that have rows."""
    return np.concatenate([np.arange(*run) for run in zip(edges[::2], edges[1::2], strict=True)])


def find_edges(slots, per_day: int, *, strict: bool) -> tuple[int, ...] | None:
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


def _never(seen, passed):
    """Tell which times were passed over too often for chance, given how often others were."""
    occurs = seen > 0
    absent = ((passed - seen)[occurs].sum() + 1) / (passed[occurs].sum() + 2)
    return np.asarray(~occurs & (passed > 1) & (len(seen) * absent**passed < _FALSE_ALARMS))
