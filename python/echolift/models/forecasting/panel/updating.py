"""Reads the rows of an update, looking only at the series that they belong to."""

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...._core.panels import first_conflict
from ...._utils.columns import as_named_row, collect, column_labels
from .coding import list_some
from .core import Panel
from .encoding import encoded, names_of, warn_of_changes
from .inputs import with_absent_inputs, with_known_inputs
from .log import RowLog
from .placing import Placer
from .reading import UNNAMED
from .sheets import is_empty, is_many, spelt
from .source import Source


def with_update(log: RowLog, y: Any, exog: Any, past: Any, *, warn: bool) -> RowLog:
    """Return the log with these rows. It may `warn` of what the model cannot use as it is."""
    log, inputs = log.latest(), {"exog": exog, "past": past}
    if isinstance(y := collect(y), numbers.Real):
        inputs = {role: _as_one_row(own, log, role) for role, own in inputs.items()}
        y = np.array([y], np.float64)
    head = log.head
    if is_many(y) and not isinstance(y, Mapping) and len(y):
        ids = _all_ids(log, len(y))
        y = dict(zip(ids, y, strict=True))
        for role, own in inputs.items():
            if is_many(own) and not isinstance(own, Mapping) and len(own) == len(ids):
                inputs[role] = dict(zip(ids, own, strict=True))
    if isinstance(y, Mapping):
        y = {key: part for key, part in y.items() if not is_empty(part)}
    if is_empty(y):
        return log
    source = Source(y, inputs, "y", UNNAMED, head.form, True)
    ids = _given_ids(source.panel, log)
    series, which = log.locate(ids)
    is_new = which < 0
    _require_like_known([key for key, new in zip(ids, is_new, strict=True) if new], head)
    panel = with_known_inputs(source, log, 0, head.form.labels)
    if is_new.any() and head.form.each is not None:
        each = [replace(panel.form.of(k), table=None, each=None) for k in range(len(panel))]
        panel = replace(panel, form=replace(panel.form, each=np.array(each)))

    placer = Placer(panel, "y", replace(head.calendar, which=which), together=log.zero)
    placer.leads = dict(log.leads)
    for stamps in source.stamps:
        placer.insert(stamps)
    if (undated := placer.which < 0).any() and head.timeline:
        raise ValueError(f"{panel.called('y', int(undated.argmax()))} is new, so it needs times")
    placer.which[undated] = 0
    _require_one_row_per_time(panel, placer)
    if warn and log.codings:
        keys = source.keys.pick(source.order)
        warn_of_changes(panel, keys, head, series[keys.owners], log.codings)
        encoded(panel, {role: own for role, own in log.codings.items() if role != "static"})
    log = log.added(panel, series, placer)
    if log.zero and source.sides:
        return log.settled().but(head=with_absent_inputs(log.raw, source.sides))
    return log


def _as_one_row(inputs: Any, log: RowLog, role: str) -> Any:
    """Return the inputs that go with a single value as a row."""
    if inputs is None:
        return None
    row = as_named_row(inputs, names if len(names := names_of(log.codings, role)) > 1 else None)
    return row if column_labels(row) is not None else np.reshape(np.asarray(row, object), (1, -1))


def _all_ids(log: RowLog, count: int) -> list[Any]:
    """Return the id, or else the place, of every series, of which `count` have been given."""
    raw = log.head if log.head.keys is None else log.raw
    if count != len(raw):
        columns = raw.form.table.id_cols if raw.form.table else []
        advice = f"; give their ids in {list_some(columns)}" if columns else ""
        raise ValueError(f"y holds {count} series, but the model has {len(raw)}{advice}")
    return list(range(count) if raw.keys is None else raw.keys)


def _given_ids(panel: Panel, log: RowLog) -> list[Any]:
    head = log.head
    if panel.keys is None or (head.keys is None and len(head) == len(panel) == 1):
        return _all_ids(log, len(panel))
    ids = panel.keys.tolist()
    if head.keys is None and (new := [key for key in ids if key not in range(len(head))]):
        raise ValueError(
            f"y has the ids {list_some(new)}, but the model's series have none; fit it on a dict "
            "or on a table with ids"
        )
    return list(ids)


def _require_like_known(new: list[Any], head: Panel) -> None:
    """The id "7" would otherwise pass for a new series beside 7."""

    def kind(key: Any) -> Any:
        if isinstance(key, tuple):
            return tuple(map(kind, key))
        return isinstance(key, str), isinstance(key, numbers.Number)

    if new and head.form.among == "table":
        usual = {kind(head.keys[0]), kind(head.keys[-1])}
        if odd := [key for key in new if kind(key) not in usual]:
            raise ValueError(
                f"y has the new id {odd[0]!r}, which is of another type than the model's ids, "
                f"such as {head.keys[0]!r}; convert it"
            )


def _require_one_row_per_time(panel: Panel, placer: Placer) -> None:
    """A row may be given twice, but not with other values."""
    if conflict := first_conflict(panel, placer.places):
        k, place = conflict
        number = int(placer.which[k])
        time = placer.grids[number].times[place + placer.leads.get(number, 0)]
        raise ValueError(
            f"{panel.called('y', k)} has two different rows for {spelt(time)}; keep the right one"
        )
