"""Finds the inputs of some rows, among their own columns or beside them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...._utils.columns import is_numbered
from ...._utils.typing import Array
from .coding import Codes, RawColumn, as_floats, holds_text
from .core import UNSTATED, Panel
from .encoding import names_of
from .log import RowLog
from .parts import require_no_infinity
from .sheets import RowKeys
from .sides import Columns, Side, wrong_width
from .source import Source, require_finite_rows

_PLAIN_LABELS = ("string", "categorical", "integer", "floating", "boolean", "date")


def with_new_inputs(source: Source, order: dict[str, Any], *, cautious: bool) -> Panel:
    """Return the rows with their inputs sorted into roles, and in this `order` if it has them.

    Further columns that nobody names are known ahead or, to be `cautious`, only up to now.
    """
    listed, own = source.listed, source.columns
    found = {role: {label: own[label] for label in listed[role] or []} for role in listed}
    for role in source.sides:
        found[role] = (side := source.side(role)).columns(side.rows(source.index, source.name))
    exog, past = found["exog"], found["past"]
    if not is_numbered(list(exog)):
        exog = {label: column for label, column in exog.items() if label not in past}
    further = {label: column for label, column in own.items() if label not in past}
    if not cautious:
        exog = exog if listed["exog"] is not None else further | exog
    elif listed["exog"] is None or (listed["exog"] and listed["past"] is None):
        usable = [c for c, x in further.items() if x.dtype.kind in "biuf" or holds_text(x)]
        past = past | {label: further[label] for label in usable if label not in exog}
    for role, columns in ("exog", exog), ("past", past):
        found[role] = {c: columns[c] for c in order.get(role, ()) if c in columns} | columns
    panel = with_inputs(source.panel, found, None, source.keys, source.order)
    return _labelled(panel, source, found, None) if panel.form.table and panel.form.many else panel


def with_known_inputs(source: Source, log: RowLog, horizon: int, labels: Any = None) -> Panel:
    """Return the rows with a fitted model's inputs, of which constants may be left out.

    Beside a history, `exog` is also for `horizon` future rows, or only for those. The series get
    these `labels`, if they have them.
    """
    panel, like, found, constants = source.panel, log.head, {}, names_of(log.codings, "static")
    if (width := panel.values.shape[1]) != like.values.shape[1]:
        raise ValueError(f"{source.name} has {width} columns, but needs {like.values.shape[1]}")
    for role in source.listed:
        names, after = list(like.form.columns.get(role, ())), horizon if role == "exog" else 0
        own = {name: source.columns[name] for name in names if name in source.columns}
        if role in source.sides:
            side, lacking = source.side(role, after), [name for name in names if name not in own]
            if not after or any(name not in constants or name in side.labels for name in lacking):
                own |= side.columns(side.rows(source.index, source.name, after), names, constants)
            if own and not names:
                raise wrong_width(role, len(own), 0)
        elif names and is_numbered(names) and not own:
            given = source.listed[role] or list(source.columns if role == "exog" else ())
            if len(given) != len(names):
                raise wrong_width(role, len(given), len(names))
            own = {name: source.columns[label] for name, label in zip(names, given, strict=True)}
        if absent := [name for name in names if name not in own and name not in constants]:
            raise neither(f"{role} column {absent[0]!r}", source.name, role)
        found[role] = own
    if like.form.columns:
        panel = with_inputs(panel, found, like.form.columns, source.keys, source.order)
    return panel if labels is None else _labelled(panel, source, found, list(labels))


def neither(column: str, name: str, role: str) -> ValueError:
    where = f"neither in {name} nor in {role}"
    return ValueError(f"the model was fitted with the {column}, which is {where}")


def with_inputs(
    panel: Panel, found: dict[str, Columns], known: Any, keys: RowKeys, order: Any = slice(None)
) -> Panel:
    """Put columns for the rows `keys` into a raw panel, as a model's `known` columns if any."""
    arrays: dict[str, Any] = {}
    columns: dict[str, dict[Any, Codes]] = dict(known or {})
    for role, own in found.items():
        codes = {label: {} for label in own} if known is None else dict(known.get(role, {}))
        rows, stated = np.zeros((len(panel.values), len(codes))), [label in own for label in codes]
        for j, label in enumerate(codes):
            if label in own:
                rows[:, j], codes[label] = RawColumn.of(own[label], codes[label], label, role)
        if panel.form.table is None:
            require_no_infinity(rows, panel.offsets, partial(panel.called, role))
        require_finite_rows(rows, list(codes), role, keys)
        rows[:, ~np.array(stated, bool)] = UNSTATED
        arrays[role] = rows[order]
        columns |= {role: codes} if codes else {}
    return replace(panel, **arrays, form=replace(panel.form, columns=columns))


def with_absent_inputs(raw: Panel, sides: dict[str, Any]) -> Panel:
    """Look up the absent rows in the tables of inputs that have times."""
    if raw.absent is None or not raw.calendar.is_dated:
        return raw
    places, keys = np.flatnonzero(raw.absent), raw.row_keys().pick(raw.absent)
    for role, data in sides.items():
        side, codes = Side(data, role, raw.form.table, keys), dict(raw.form.columns.get(role, {}))
        if side.keys.times is None or (rows := side.keys.rows_of(side.wanted, role)).max() < 0:
            continue
        inputs, found = getattr(raw, role).copy(), places[rows >= 0]
        for name, column in side.columns(rows[rows >= 0], list(codes)).items():
            if name in codes:
                values, codes[name] = RawColumn.of(column, codes[name], name, role)
                inputs[found, list(codes).index(name)] = values
        form = replace(raw.form, columns=raw.form.columns | {role: codes})
        raw = replace(raw, **{role: inputs}, form=form)
    return raw


def _labelled(panel: Panel, source: Source, found: dict[str, Columns], names: Any) -> Panel:
    """Label the series with these columns, or else with all that are constant within series."""
    owners, columns = source.keys.owners, source.columns | found["past"] | found["exog"]
    firsts = np.empty(len(source.panel), np.intp)
    firsts[owners] = np.arange(len(owners))
    if names is None:
        names = [name for name, column in columns.items() if _is_constant(column, firsts[owners])]
    labels = {name: columns[name].take(firsts) for name in names if name in columns}
    frame = pd.DataFrame(labels, pd.RangeIndex(len(firsts))) if labels else None
    return replace(panel, form=replace(panel.form, labels=frame))


def _is_constant(column: Any, others: Array) -> bool:
    """Tell whether a column has labels that can be saved, each the same as in another row."""
    if column.dtype.kind in "biuf":
        values = as_floats(column, None, "")
    elif pd.api.types.infer_dtype(pd.Series(column)) in _PLAIN_LABELS:
        values = pd.Series(column).factorize()[0]
    else:
        return False
    return np.array_equal(values, values[others], equal_nan=True)
