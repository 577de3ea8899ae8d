"""The door: reads series in every form that the forecasters take."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...._utils.typing import Array
from .calendar import ROWS_THAT_SHOW_A_STEP
from .checks import require_input_width, require_widths
from .coding import column_means, list_some
from .core import Panel
from .log import NewRows, RowLog
from .long import LongTable, read_future_table
from .parts import Parts, as_one_row, no_future, read_future_parts
from .placing import place, place_after
from .roles import Named, first_part, has_keys, is_table, names_in
from .sheets import is_many

_UNNAMED = Named()


def read_panel(
    y: Any, exog: Any = None, past: Any = None, named: Named = _UNNAMED, like: Panel | None = None
) -> Panel:
    """Read one series or many, in any form that `fit` takes.

    With `like`, the rows of a fitted model, the columns and categories are those of that model.
    """
    return read_rows(y, exog, past, named, like)[0]


def read_rows(
    y: Any, exog: Any, past: Any, named: Named, like: Panel | None
) -> tuple[Panel, Array | None]:
    """Like `read_panel`, and also return where the given rows went if any moved."""
    if isinstance(y, Panel):
        return y, None
    given = _reader(y, exog, past, "y", named, like).read()
    return place(given, "y", None if like is None else like.calendar.grid_of(0))


def read_history(y: Any, exog: Any, past: Any, horizon: int, like: Panel) -> tuple[Panel, Any]:
    """Return the series, and what is left of `exog` for `read_future`."""
    reader = _reader(y, exog, past, "history", _UNNAMED, like, horizon)
    if isinstance(reader, Parts) and exog is not None:
        exog = reader.split_off_future(horizon)
    panel = place(reader.read(), "history", like.calendar.grid_of(0))[0]
    require_widths(panel, like, "history")
    return panel, exog


def read_new_rows(y: Any, exog: Any, past: Any, log: RowLog) -> NewRows:
    """Return the rows that follow those of `log`, looking only at the series that are given."""
    like = log.base
    if isinstance(y, numbers.Real):
        codings = like.form.codings
        y = [y]
        exog, past = as_one_row(exog, codings.get("exog")), as_one_row(past, codings.get("past"))
    reader = _reader(y, exog, past, "y", _UNNAMED, like)
    series = _fitted_series(reader.ids, reader.among, log)
    given = reader.read(like.static[series])
    require_widths(given.panel, like, "y")
    panel = place_after(given, "y", log.calendar_after(series))
    keys = None if like.keys is None else like.keys[series]
    panel = replace(panel, keys=keys, form=like.form.pick(series))
    if (series[1:] > series[:-1]).all():
        return NewRows(series, panel)
    return NewRows(np.sort(series), panel.pick(series.argsort()))


def with_constants(panel: Panel, like: Panel, name: str) -> Panel:
    """Fill in the constants that `panel` lacks from the fitted series `like`.

    A missing one is their mean, and a lone series lends them all.
    """
    static, fitted = panel.static, like.static
    if not fitted.size:
        return panel
    if static.shape[1] != fitted.shape[1]:
        if len(like) > 1:
            names = like.form.codings["static"].names
            raise ValueError(f"{name} must be a table with the constant columns {names}")
        static = fitted.repeat(len(panel), axis=0)
    return replace(panel, static=np.where(np.isnan(static), column_means(fitted), static))


def _reader(
    y: Any, exog: Any, past: Any, name: str, named: Named, like: Panel | None, horizon: int = 0
) -> LongTable | Parts:
    form = None if like is None else like.form
    if is_table(y, exog, past, named, form):
        return LongTable(y, {"exog": exog, "past": past}, name, named, form, horizon)
    return Parts(y, exog, past, name, form)


def _fitted_series(ids: Any, among: str | None, log: RowLog) -> Array:
    """Return the place of each given series among the fitted ones."""
    count, table = len(log.base), log.base.form.table
    if among in ("dict", "table") and (log.base.keys is not None or count > 1 or len(ids) > 1):
        places = list(map(log.place_of, ids))
        if new := [key for key, found in zip(ids, places, strict=True) if found is None]:
            raise ValueError(
                f"y has ids that the model was not fitted on: {list_some(new)}; fit again, or "
                "forecast those series by giving them as history"
            )
        return np.array(places, np.intp)
    if len(ids) != count:
        columns = table.id_cols if table else []
        advice = f"; give their ids in {list_some(columns)}" if columns else ""
        raise ValueError(f"y holds {len(ids)} series, but the model has {count}{advice}")
    return np.arange(count)


def read_future(exog: Any, log: RowLog, horizon: int, *, own: bool) -> Panel:
    """Return the rows to forecast after those of `log`, with their inputs and no other columns.

    The log is the model's `own`, or that of a history.
    """
    like, series = log.base, np.arange(len(log.base))
    calendar = log.calendar_after(series, for_forecast=True)
    calendar = calendar.covering(max(horizon, ROWS_THAT_SHOW_A_STEP))
    calendar = replace(calendar, grids=[grid.with_frequency() for grid in calendar.grids])
    form, none, n_exog = like.form, np.empty((len(like) * horizon, 0)), like.exog.shape[1]
    offsets = np.arange(0, len(none) + 1, horizon)
    ahead = Panel(none, none, none, like.static, offsets, like.keys, calendar, form)

    columns = form.codings["exog"].names if "exog" in form.codings else []
    if exog is None or (
        (listed := names_in(exog, columns)) is not None and {*listed} <= {*columns}
    ):
        if n_exog:
            raise no_future(form, horizon)
        return ahead
    keyed = calendar.grid_of(0).times is not None and has_keys(first_part(exog))
    by_place = form.among in ("table", "dict") and is_many(exog) and not isinstance(exog, Mapping)
    if keyed or (form.table is not None and not by_place):
        inputs = read_future_table(exog, ahead, None if own else log.lengths())
    else:
        inputs = read_future_parts(exog, ahead, log.lengths(), n_exog)
    require_input_width(inputs.shape[1], n_exog)
    return replace(ahead, exog=inputs)
