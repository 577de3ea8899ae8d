"""Times that have no row: unknown values, or in a log of sales, times when nothing was sold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from ...._utils.typing import Array
from .core import Panel
from .layout import UNSTATED, Placed, laid_out

ABSENT = ("auto", "missing", "zero")
_FEWEST_GAPS, _FEWEST_GAPS_PER_ROW = 10, 0.01  # in a log of sales, as opposed to some outages
_LEAST_SLOW_SHARE = 0.2  # of the rows with no sale or a single one


def to_common_end(raw: Panel) -> Panel:
    """Add absent rows to each series, up to the panel's last time."""
    if ((lengths := raw.rows_to_end()) == raw.lengths).all():
        return raw
    own = Placed(raw, np.arange(len(raw)), raw.row_places()[1])
    return laid_out(raw, raw.calendar, 0 * lengths, lengths, [own])


def filled(raw: Panel, *, zero: bool) -> Panel:
    """Give values to unstated inputs, and if they are `zero`, to absent rows.

    An input takes the value that all the series have at that time, if they have never differed,
    and otherwise that of the row before. So no row depends on later ones.
    """
    inputs = {"exog": raw.exog, "past": raw.past}
    for role, rows in inputs.items():
        if rows.size and len(chosen := np.flatnonzero((rows == UNSTATED).any(axis=0))):
            inputs[role] = rows = rows.copy()
            for j in chosen:
                shared = zero and len(raw) > 1 and raw.timeline
                rows[:, j] = _carried(_shared(rows[:, j], raw) if shared else rows[:, j], raw)
            raw = replace(raw, exog=inputs["exog"], past=inputs["past"])
    if not zero or raw.absent is None:
        return raw
    return replace(raw, values=np.where(raw.absent[:, None], 0.0, raw.values), absent=None)


def _shared(column: Array, raw: Panel) -> Array:
    ticks, times = pd.factorize(raw.row_moments(), sort=True)
    stated, column = column != UNSTATED, np.where(np.isnan(column), -np.inf, column)
    common, own = np.full(len(times), UNSTATED), ticks[stated]
    common[own] = column[stated]
    first_difference = own[common[own] != column[stated]].min(initial=len(times))
    common[first_difference:] = UNSTATED
    common[np.maximum.accumulate(np.bincount(own, minlength=len(times))) < 2] = UNSTATED
    column = np.where(stated, column, common[ticks])
    return np.where(column == -np.inf, np.nan, column)


def _carried(column: Array, raw: Panel) -> Array:
    """A constant that the first rows of its series leave out has the first value that is given."""
    stated = np.append(np.flatnonzero(column != UNSTATED), len(column))
    starts, stops = (ends.repeat(raw.lengths) for ends in (raw.offsets[:-1], raw.offsets[1:]))
    before = stated.searchsorted(np.arange(len(column)), "right") - 1
    sources = stated[np.maximum(before, stated.searchsorted(starts))]
    return np.where(sources < stops, column.take(sources, mode="clip"), np.nan)


def refuse_sales_log(raw: Panel) -> None:
    """Ask what absent rows mean, if the series look like sales whose zeros were dropped.

    Such a series has only multiples of its least value, is often at that value or absent, and has
    many separate gaps. A time at which no series has a row may be a closed day, so it is no gap.
    """
    if raw.absent is None:
        return
    values, starts, gaps = raw.values[:, 0], raw.offsets[:-1], raw.absent
    if len(raw) > 1 and raw.timeline:
        moments = pd.Index(raw.row_moments())
        gaps = gaps & moments.isin(moments[~gaps].unique())
    with np.errstate(all="ignore"):
        least = np.fmin.reduceat(values, starts)
        units = values / least.repeat(raw.lengths)
        fractional = np.abs(units - np.rint(units)) > 1e-6
    marks = ~raw.absent, gaps, gaps & ~np.roll(gaps, 1), units == 1, fractional
    given, absent, runs, ones, odd = (np.add.reduceat(own, starts, dtype=np.intp) for own in marks)
    slow = absent / (given + absent) + ones / given >= _LEAST_SLOW_SHARE
    like = (least > 0) & (odd == 0) & slow & (absent > 0)
    if runs[like].sum() >= max(_FEWEST_GAPS, _FEWEST_GAPS_PER_ROW * given.sum()):
        raise ValueError(
            f"{raw.called('y', int(like.argmax()))} looks like a log of sales: it has whole "
            f"amounts but no zeros, and {absent[like][0]:,} of its times have no row; give "
            "absent='zero' if nothing was sold then, or absent='missing' if the values are unknown"
        )
