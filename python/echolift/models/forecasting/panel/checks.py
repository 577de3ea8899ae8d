"""Refuses series that do not suit a model, and names those at fault."""

import warnings
from typing import Any

import numpy as np

from ...._utils.typing import Array
from .core import Panel


def require_widths(panel: Panel, like: Panel, name: str) -> None:
    require_width(panel.values.shape[1], like.values.shape[1], name)
    require_input_width(panel.exog.shape[1], like.exog.shape[1])
    require_input_width(panel.past.shape[1], like.past.shape[1], "past")


def require_width(given: int, needed: int, name: str) -> None:
    if given != needed:
        raise ValueError(f"{name} has {given} columns, but needs {needed}")


def require_input_width(given: int, needed: int, role: str = "exog") -> None:
    if given != needed:
        raise ValueError(
            f"the model was fitted with {needed or 'no'} {role} column{'s' * (needed != 1)}, "
            f"but got {given or 'none'}"
        )


def require_values(panel: Panel, name: str, when: str = "") -> None:
    """Refuse a column of the first series that has no values."""
    if (empty := np.isnan(panel.values[: panel.offsets[1]]).all(axis=0)).any():
        column = panel.form.name_of(int(empty.argmax()))
        raise ValueError(f"{column} has no values{_where(panel, name, 0)}{when}")


def require_inputs(
    panel: Panel, role: str, name: str, series: Array | None = None, when: str = ""
) -> None:
    """Refuse an input that has no values in one of the `series` that are True, or in any at all."""
    inputs = getattr(panel, role)
    if not inputs.shape[1]:
        return
    empty: Any = np.logical_and.reduceat(np.isnan(inputs), panel.offsets[:-1])
    empty = empty.all(axis=0, keepdims=True) if series is None else empty & series[:, None]
    if empty.any():
        (k, column), names = np.argwhere(empty)[0].tolist(), panel.form.input_names(role)
        label = column if names is None or names[column] is None else names[column]
        where = "" if series is None else _where(panel, name, k)
        raise ValueError(f"column {label!r} of {role} has no values{where}{when}")


def _where(panel: Panel, name: str, k: int) -> str:
    return f" in {panel.called(name, k)}" if len(panel) > 1 else ""


def warn_of_few_values(panel: Panel, counts: Array, least: int, name: str) -> None:
    """Name the columns that a model cannot forecast, given their (series, column) `counts`."""
    if counts.min() >= least:
        return
    kinds = {
        "there are no values in {}, so the forecast is NaN": counts == 0,
        f"there are fewer than {least} values in {{}}, so the forecast repeats the last one": (
            (counts > 0) & (counts < least)
        ),
    }
    parts = [
        text.format(_list_columns(chosen, panel, name))
        for text, chosen in kinds.items()
        if chosen.any()
    ]
    warnings.warn("; ".join(parts), stacklevel=5 if name == "y" else 4)


def _list_columns(chosen: Array, panel: Panel, name: str, most: int = 5) -> str:
    """Name the first few of the (series, column) places that are `chosen`."""
    places, parts = np.argwhere(chosen), []
    for k, j in places[:most].tolist():
        form, series = panel.form.of(k), panel.called(name, k)
        if form.name_of(j) == "y" or (panel.keys is not None and form.flat):
            parts.append(series)
        else:
            parts.append(f"{form.name_of(j)} of {series}" if panel.form.many else form.name_of(j))
    more = f" and {len(places) - most:,} more" if len(places) > most else ""
    return ", ".join(parts) + more
