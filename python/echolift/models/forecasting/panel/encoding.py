"""From a raw panel to the one that a model takes. Only the training rows decide how."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...._utils.columns import is_numbered
from ...._utils.runtime import warn
from ...._utils.typing import Array
from .coding import Coding, RawColumn
from .core import Panel
from .sheets import RowKeys

Codings = dict[str, Coding]  # of the roles "exog", "past" and "static" that have any inputs


def names_of(codings: Codings, role: str) -> list[Any]:
    return codings[role].names if role in codings else []


def raw_columns(raw: Panel, role: str, rows: Any = slice(None)) -> dict[Any, RawColumn]:
    """Return some rows of the inputs of a role. A constant may be among those of either."""
    if role == "static":
        return raw_columns(raw, "past", rows) | raw_columns(raw, "exog", rows)
    own, values = raw.form.columns.get(role, {}), getattr(raw, role)[rows]
    return {name: RawColumn(values[:, j], own[name]) for j, name in enumerate(own)}


def learn_codings(raw: Panel) -> Codings:
    """Find the categories, the flags and, in a table, the columns that are constants."""
    if not raw.form.columns:
        return {}
    given: Any = slice(None) if raw.absent is None else ~raw.absent
    firsts, static = raw_columns(raw, "static", raw.offsets[:-1]), {}
    roles = {role: raw_columns(raw, role, given) for role in ("exog", "past")}
    owners = raw.row_places()[0][given]
    for columns in roles.values() if raw.form.table is not None else ():
        for name in [name for name in columns if not isinstance(name, int | None)]:
            if np.array_equal(columns[name].values, firsts[name].values[owners], equal_nan=True):
                static[name] = firsts[name]
                del columns[name]
    roles["static"] = static
    return {role: Coding.learn(columns, role) for role, columns in roles.items() if columns}


def encoded(raw: Panel, codings: Codings, *, warn: bool = True) -> Panel:
    """Return the panel for a model. A constant has the value of its series' first row."""
    if not raw.form.columns and raw.absent is None:
        return raw
    arrays: dict[str, Any] = dict.fromkeys(["exog", "past"], raw.values[:, :0])
    for role, coding in codings.items():
        columns = raw_columns(raw, role, raw.offsets[:-1] if role == "static" else slice(None))
        arrays[role] = coding.encode([columns[n] for n in coding.names], role if warn else None)
        if role != "static" and raw.absent is not None:
            arrays[role][raw.absent] = np.nan
    named = {role: coding for role, coding in codings.items() if not is_numbered(coding.names)}
    return replace(raw, **arrays, form=replace(raw.form, codings=named), absent=None)


def warn_of_changes(
    later: Panel, keys: RowKeys, raw: Panel, owners: Array, codings: Codings
) -> None:
    """Report a constant of `raw` that has another value in `later` rows of the series `owners`."""
    before = raw_columns(raw, "static", raw.offsets[np.minimum(owners, len(raw) - 1)])
    for name, (now, _) in raw_columns(later, "static").items():
        if name in names_of(codings, "static"):
            same = np.isclose(now, before[name].values, 1e-6, 0) | np.isinf(before[name].values)
            if (changed := np.isfinite(now) & ~same & (owners < len(raw))).any():
                warn(
                    f"column {name!r} never varied within a series in fit, so its change for "
                    f"{keys.describe(int(changed.argmax()))} is ignored until the model learns"
                )


def variety(raw: Panel) -> list[Any]:
    """Return what each input has been seen to do: its categories, or whether it varies."""
    given: Any = slice(None) if raw.absent is None else ~raw.absent
    owners, found = raw.row_places()[0][given], []
    for role in ("exog", "past"):
        for values, codes in raw_columns(raw, role, given).values():
            values = np.nan_to_num(values, nan=np.inf)
            moves = (values[1:] != values[:-1]) & (owners[1:] == owners[:-1])
            found.append((moves.any(), np.unique(values).tolist() if codes else None))
    return found
