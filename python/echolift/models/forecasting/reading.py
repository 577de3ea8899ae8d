"""Reads series in every form that the forecasters take."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from ..._utils.columns import collect
from ..._utils.typing import Array
from .inputs import list_some
from .long import LongTable, read_future_table
from .roles import Named, first_part, has_keys, is_table, names_in
from .rows import Forms
from .separate import (
    as_one_row,
    no_future,
    read_future_parts,
    read_parts,
    split,
    split_history,
    split_inputs,
)
from .series import Labels, Series, require_input_width, require_widths
from .sheets import is_many


def read_panel(
    y: Any,
    exog: Any,
    name: str,
    like: list[Labels] | None = None,
    *,
    past: Any = None,
    id_col: Any = None,
    time_col: Any = None,
    target_col: Any = None,
) -> list[Series]:
    """Read one series or many, in any form that `fit` takes.

    With `like`, a fitted model's `labels_`, the columns and categories are those of that model.
    Each series' `labels.id` has its id, and `labels.many` tells whether it is one of many.
    """
    named, first = Named(id_col, time_col, target_col), like[0] if like else None
    if is_table(y, exog, past, named, first):
        return LongTable(y, {"exog": exog, "past": past}, name, named, first).read()
    parts, among = split(y, exog, past, name)
    return _alike(read_parts(parts, among, first), name)


def _alike(panel: list[Series], name: str) -> list[Series]:
    values, exog, past = panel[0].values, panel[0].exog, panel[0].past
    widths = values.shape[1], exog.shape[1], past.shape[1]
    for i, series in enumerate(panel):
        if (series.values.shape[1], series.exog.shape[1], series.past.shape[1]) != widths:
            require_widths(series, *widths[:2], series.labels.called(name, i), widths[2])
    return panel


def read_history(
    history: Any, exog: Any, past: Any, horizon: int, like: Labels
) -> tuple[list[Series], Any]:
    """Return the series, and what is left of `exog` for `read_future`."""
    if is_table(history, exog, past, Named(), like):
        inputs = {"exog": exog, "past": past}
        return LongTable(history, inputs, "history", Named(), like, horizon).read(), exog
    parts, among = split(history, exog, past, "history")
    parts, futures = map(list, zip(*(split_history(part, horizon) for part in parts), strict=True))
    panel = _alike(read_parts(parts, among, like), "history")
    return panel, None if exog is None else futures if among else futures[0]


def read_following(y: Any, exog: Any, past: Any, own: list[Labels], static: Array) -> list[Series]:
    """Return the new rows of every fitted series. Where `y` has ids, some may have none."""
    like = own[0]
    if isinstance(y, numbers.Real):
        y, exog, past = (
            [y],
            as_one_row(exog, like.coding("exog")),
            as_one_row(past, like.coding("past")),
        )
    if is_table(y, exog, past, Named(), like):
        table = LongTable(y, {"exog": exog, "past": past}, "y", Named(), like)
        places = _places(table.ids, table.among, own)
        given = table.read([own[k] for k in places], static[places])
    else:
        parts, among = split(y, exog, past, "y")
        places = _places([part.id for part in parts], among, own)
        given = _alike(read_parts(parts, among, like, [own[k] for k in places]), "y")
        if static.size:
            given = [replace(s, static=static[k]) for s, k in zip(given, places, strict=True)]
    found, none = dict(zip(places, given, strict=True)), given[0][:0]
    return [
        found[k] if k in found else Series(none.values, none.exog, labels, none.past, static[k])
        for k, labels in enumerate(own)
    ]


def _places(ids: list[Any], among: str | None, own: list[Labels]) -> list[int]:
    """Return the place of each given series among the fitted ones."""
    if among in ("dict", "table"):
        if not own[0].has_id and len(own) == len(ids) == 1:
            return [0]
        places = {labels.id if labels.has_id else k: k for k, labels in enumerate(own)}
        if new := [key for key in ids if key not in places]:
            raise ValueError(
                f"y has ids that the model was not fitted on: {list_some(new)}; fit again, or "
                "forecast those series by giving them as history"
            )
        return [places[key] for key in ids]
    if len(ids) != len(own):
        columns = own[0].table.id_cols if own[0].table else []
        advice = f"; give their ids in {list_some(columns)}" if columns else ""
        raise ValueError(f"y holds {len(ids)} series, but the model has {len(own)}{advice}")
    return list(range(len(own)))


def read_future(
    exog: Any, ahead: Forms, horizon: int, n_exog: int, n_seen: Array, static: Array, *, own: bool
) -> list[Array]:
    """Return each series' inputs for the rows labelled `ahead`, which follow `n_seen` rows.

    Those are the model's `own` rows, or a history's. `static` has each series' constants.
    """
    like, count = ahead.distinct[0], len(ahead.choices)
    columns = coding.names if (coding := like.coding("exog")) else []
    listed = names_in(exog, columns)
    if exog is None or (listed is not None and {*listed} <= {*columns}):
        if n_exog:
            raise no_future(like, horizon)
        return [np.empty((horizon, 0))] * count
    keyed = like.times is not None and has_keys(first_part(exog))
    if keyed or (like.table is not None and not (like.among == "table" and _is_list(exog))):
        wanted = ahead.keys(np.full(count, horizon))
        values = read_future_table(exog, wanted, like, None if own else n_seen, static)
        require_input_width(values.shape[1], n_exog)
        return list(values.reshape(count, horizon, n_exog))
    given = split_inputs(exog, "exog", count, ahead.ids) if like.many else [collect(exog)]
    return read_future_parts(given, ahead.each(), n_exog, n_seen.tolist(), horizon)


def _is_list(data: Any) -> bool:
    return is_many(data) and not hasattr(data, "keys")
