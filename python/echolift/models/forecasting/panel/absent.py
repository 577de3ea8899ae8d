"""Times that have no row: unknown values, or in a log of sales, times when nothing was sold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...._utils.typing import Array
from .core import UNSTATED, Panel, Placed, differ, laid_out

ABSENT = ("auto", "missing", "zero")
_FEWEST_GAPS, _FEWEST_GAPS_PER_ROW = 10, 0.01  # in a log of sales, as opposed to some outages
_LEAST_SLOW_SHARE = 0.2  # of the rows with no sale or a single one
_MOST_RETURNS = 0.15  # of the rows
_MOST_GUESSES, _MOST_GUESSES_PER_ROW = 3, 0.05  # of a series' input, as for a few closed days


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
                rows[:, j] = _carried(_shared(rows[:, j], raw) if zero else rows[:, j], raw)
            raw = replace(raw, exog=inputs["exog"], past=inputs["past"])
    if not zero or raw.absent is None:
        return raw
    return replace(raw, values=np.where(raw.absent[:, None], 0.0, raw.values), absent=None)


def require_known_inputs(raw: Panel) -> None:
    """Refuse to guess an input that is known ahead: that it changed would tell of a sale."""
    for j, name in enumerate(raw.form.columns.get("exog", ()) if raw.absent is not None else ()):
        column, starts = _shared(raw.exog[:, j], raw), raw.offsets[:-1]
        guesses = np.add.reduceat((column == UNSTATED) & raw.absent, starts, dtype=np.intp)
        many = guesses > np.maximum(_MOST_GUESSES, _MOST_GUESSES_PER_ROW * raw.lengths)
        if many.any() and differ(x := _carried(column, raw), x[starts].repeat(raw.lengths)).any():
            raise ValueError(
                f"the input {name!r} varies, and is unknown at {guesses[many][0]:,} times when "
                f"{raw.called('y', int(many.argmax()))} has no row; give those rows, or exog as a "
                "separate table with a row for every time, or leave it out (exog=[])"
            )


def _shared(column: Array, raw: Panel) -> Array:
    if len(raw) == 1 or not raw.timeline or not (column == UNSTATED).any():
        return column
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

    Such a series has multiples of its least value or of a few prices, is often at that value or
    absent, and has many separate gaps. A time at which no series has a row may be a closed day.
    """
    if raw.absent is None:
        return
    values, starts, gaps = raw.values[:, 0], raw.offsets[:-1], raw.absent
    if len(raw) > 1 and raw.timeline:
        moments = pd.Index(raw.row_moments())
        gaps = gaps & moments.isin(moments[~gaps].unique())
    with np.errstate(all="ignore"):
        least = np.fmin.reduceat(np.abs(values), starts)
        units = np.abs(values) / least.repeat(raw.lengths)
        fractional = np.abs(units - np.rint(units)) > 1e-6
    marks = ~raw.absent, gaps, gaps & ~np.roll(gaps, 1), units == 1, fractional, values < 0
    given, absent, runs, ones, odd, returns = np.add.reduceat(marks, starts, 1, np.intp)
    slow = absent / (given + absent) + ones / given >= _LEAST_SLOW_SHARE
    like = (least > 0) & slow & (absent > 0) & (returns <= _MOST_RETURNS * given)
    if (unsure := (like & (odd > 0)).repeat(raw.lengths) & (units < 1e9)).any():
        like &= (odd == 0) | _have_prices(units[unsure], raw.row_places()[0][unsure], len(raw))
    if runs[like].sum() >= max(_FEWEST_GAPS, _FEWEST_GAPS_PER_ROW * given.sum()):
        raise ValueError(
            f"{raw.called('y', int(like.argmax()))} looks like a log of sales: it has amounts "
            f"but no zeros, and {absent[like][0]:,} of its times have no row; give "
            "absent='zero' if nothing was sold then, or absent='missing' if the values are unknown"
        )


def _have_prices(amounts: Array, owners: Array, count: int) -> Array:
    """Tell in which series nearly all the large amounts are a few times one of the others."""
    each = pd.Series(amounts).groupby(owners)
    limits = np.maximum(1.5 * each.transform("median"), each.transform("quantile", 0.8))
    large = amounts > np.asarray(limits)
    parts = owners[large, None] + 1j * (amounts[large, None] / np.arange(2, 9)).round(5)
    multiple = np.isin(parts, owners + 1j * amounts.round(5)).any(axis=1)
    found, tried = np.bincount(owners[large], multiple, count), np.bincount(owners, large, count)
    return (found >= 3) & (found >= 0.9 * tried)
