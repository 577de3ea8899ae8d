"""The door: reads series in every form that the forecasters take."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...._utils.columns import is_numbered
from ...._utils.typing import Array
from .absent import require_known_inputs, to_common_end
from .calendar import ROWS_THAT_SHOW_A_STEP, Calendar
from .coding import list_some
from .core import UNSTATED, Panel, Placed, laid_out
from .encoding import encoded, names_of, raw_columns, warn_of_changes
from .inputs import neither, with_absent_inputs, with_inputs, with_known_inputs, with_new_inputs
from .log import RowLog
from .placing import Placer
from .roles import Named, names_in
from .sheets import spelt
from .sides import Side, wrong_width
from .source import Source

UNNAMED = Named()


def read_raw(
    y: Any,
    exog: Any = None,
    past: Any = None,
    named: Named = UNNAMED,
    *,
    zero: bool = False,
    like: RowLog | None = None,
    cautious: bool = False,
) -> Panel:
    """Read series for a new model, which may be `like` a fitted one in its ids, times and targets.

    If absent rows are `zero`, all the series end together. `cautious` is for the inputs.
    """
    if isinstance(y, Panel):
        return to_common_end(y) if zero else y
    source = Source(y, {"exog": exog, "past": past}, "y", named, like and like.head.form, False)
    if not (source.columns or source.sides):
        return _placed(source, source.panel, like, zero)
    panel = with_new_inputs(source, like.head.form.columns if like else {}, cautious=cautious)
    return _placed(source, panel, like, zero)


def read_history(
    y: Any, exog: Any, past: Any, log: RowLog, horizon: int, name: str, named: Named = UNNAMED
) -> Panel:
    """Read other series for a fitted model. `exog` may go on for `horizon` rows after them."""
    if isinstance(y, Panel):
        return y
    source = Source(y, {"exog": exog, "past": past}, name, named, log.head.form, False)
    panel = with_known_inputs(source, log, horizon)
    # The constants of a lone series are those of any.
    for label in names_of(log.codings, "static") if len(log.head) > 1 else ():
        if raw_columns(panel, "static", slice(1))[label].values[0] == UNSTATED:
            raise neither(f"constant column {label!r}", name, "exog")
    return _placed(source, panel, log, log.zero)


def _placed(source: Source, panel: Panel, like: RowLog | None, zero: bool) -> Panel:
    """Return the rows on their grids."""
    if not source.stamps:
        return panel
    placer = Placer(panel, source.name, panel.calendar, together=zero)
    for stamps in source.stamps:
        placer.place(stamps, like.head.calendar.grid_of(0) if like else None)
    places, starts = placer.places, panel.offsets[:-1]
    firsts, stops = np.minimum.reduceat(places, starts), np.maximum.reduceat(places, starts) + 1
    used, which = np.unique(placer.which, return_inverse=True)
    calendar = Calendar([placer.grids[number] for number in used], which, firsts)
    steps = np.diff(places, prepend=0)
    steps[starts] = 1
    if (steps == 1).all():
        panel = replace(panel, calendar=calendar)
    else:
        rows = Placed(panel, np.arange(len(panel)), places)
        panel = laid_out(panel, calendar, firsts, stops, [rows])
    if zero:
        require_known_inputs(panel := with_absent_inputs(to_common_end(panel), source.sides))
    return panel


def read_future(exog: Any, log: RowLog, horizon: int, reach: Array | int, *, own: bool) -> Panel:
    """Return the rows to forecast after those of `log`, with their inputs and no other columns.

    The log is the model's `own`, or that of a history. Only the first `reach` rows of each series
    need inputs.
    """
    like = log.joined
    calendar = like.calendar.after(like.lengths).covering(max(horizon, ROWS_THAT_SHOW_A_STEP))
    calendar = replace(calendar, grids=[grid.with_frequency() for grid in calendar.grids])
    none = np.empty((len(like) * horizon, 0))
    offsets = np.arange(0, len(none) + 1, horizon)
    ahead = Panel(none, none, none, like.static, offsets, like.keys, calendar, like.form)
    names = names_of(log.codings, "exog")
    absent = exog is None or names_in(exog, names) is not None
    if absent and not names:
        return ahead
    if names and log.zero:  # An update may have left them out, for another to bring.
        require_known_inputs(log.raw)
    try:
        if absent:
            raise _no_future(like.form.table, names, horizon)
        return replace(ahead, exog=_future_inputs(exog, ahead, log, reach, own))
    except ValueError as error:
        needed = list_some(names) if not is_numbered(names) else "exog"
        if calendar.is_dated:
            usual = np.abs(like.rows_to_end(usual=True) - like.lengths).argmin()
            needed += f" from {spelt(calendar.indexes(ahead.lengths)[usual][0])} on"
        raise ValueError(f"{error}; the forecast needs {needed}" if names else str(error)) from None


def _no_future(table: Any, names: list[Any], horizon: int) -> ValueError:
    message = f"the model was fitted with exog; give it for the {horizon} future rows"
    if table is not None:
        keys = [name for name in table.order if name not in [*table.targets, *table.levels]]
        message += f", as a table with the columns {list_some(keys + names, 12)}"
        message += "; inputs that are not known ahead belong in fit's past"
    return ValueError(message)


def _future_inputs(exog: Any, ahead: Panel, log: RowLog, reach: Array | int, own: bool) -> Any:
    like, wanted, names = log.joined, ahead.row_keys(), names_of(log.codings, "exog")
    known, constants = like.form.columns, names_of(log.codings, "static")
    side = Side(exog, "exog", like.form.table, wanted, 0 if own else len(like.values))
    idle = [*constants, *known.get("past", ())]
    if not names and (unknown := [label for label in side.labels if label not in idle]):
        raise wrong_width("exog", len(unknown), 0)
    # A series goes without an input that it never had. So may one that has ended.
    sources, labels = log.codings["exog"].sources() if names else [], list(known.get("exog", ()))
    had = np.logical_or.reduceat(np.isfinite(log.raw.exog), like.offsets[:-1])
    had = had[:, [labels.index(name) for name in sources]]
    needs = reach * (had.any(axis=1) & (like.rows_to_end(usual=True) <= like.lengths))
    rows = side.future_rows(like.lengths, needs, after_history=not own)
    needs[(rows[ahead.offsets[:-1]] < 0) & (like.rows_to_end() > like.lengths)] = 0
    columns = side.columns(rows, labels, constants)
    side.sheet.require([n for n in names if n not in columns], "which the model was fitted with")
    raw = with_inputs(ahead, {"exog": columns, "past": {}}, known, wanted)
    warn_of_changes(raw, wanted, log.raw, wanted.owners, log.codings)
    if not names:
        return ahead.exog
    values = encoded(raw, {"exog": log.codings["exog"]}).exog
    values[rows < 0] = np.nan
    needed = (ahead.row_places()[1] < needs[wanted.owners])[:, None] & had[wanted.owners]
    for row, column in np.argwhere(np.isnan(values) & needed)[:1].tolist():
        label, where = sources[column], wanted.describe(row)
        if rows[row] < 0:
            raise ValueError(f"exog has no row for {where}, which is a row to forecast")
        raise ValueError(f"column {label!r} of exog has no value for {where}")
    return values
