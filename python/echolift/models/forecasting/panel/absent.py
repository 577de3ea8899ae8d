"""Times that have no row: unknown values, or in a log of sales, times when nothing was sold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...._core import panels as core
from ...._utils.typing import Array
from .core import UNSTATED, Panel, Placed, laid_out

ABSENT = ("auto", "missing", "zero")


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
                column = _shared(rows[:, j], raw) if zero else rows[:, j]
                rows[:, j] = core.carried_inputs(column, raw)
            raw = replace(raw, exog=inputs["exog"], past=inputs["past"])
    if not zero or raw.absent is None:
        return raw
    return replace(raw, values=np.where(raw.absent[:, None], 0.0, raw.values), absent=None)


def require_known_inputs(raw: Panel) -> None:
    """Refuse to guess an input that is known ahead: that it changed would tell of a sale."""
    if raw.absent is None:
        return
    for j, name in enumerate(raw.form.columns.get("exog", ())):
        if guessed := core.first_guessed(_shared(raw.exog[:, j], raw), raw, raw.absent):
            series, count = guessed
            raise ValueError(
                f"the input {name!r} varies, and is unknown at {count:,} times when "
                f"{raw.called('y', series)} has no row; give those rows, or exog as a "
                "separate table with a row for every time, or leave it out (exog=[])"
            )


def _shared(column: Array, raw: Panel) -> Array:
    if len(raw) == 1 or not raw.timeline or not (column == UNSTATED).any():
        return column
    return core.shared_inputs(column, pd.factorize(raw.row_moments(), sort=True)[0])


def refuse_sales_log(raw: Panel) -> None:
    """Ask what absent rows mean, if the series look like sales whose zeros were dropped."""
    if raw.absent is None:
        return
    gaps = raw.absent
    if len(raw) > 1 and raw.timeline:  # A time at which no series has a row may be a closed day.
        moments = pd.Index(raw.row_moments())
        gaps = gaps & moments.isin(moments[~gaps].unique())
    if found := core.find_sales_log(raw, raw.absent, gaps):
        series, count = found
        raise ValueError(
            f"{raw.called('y', series)} looks like a log of sales: it has amounts "
            f"but no zeros, and {count:,} of its times have no row; give "
            "absent='zero' if nothing was sold then, or absent='missing' if the values are unknown"
        )
