"""A forecast as parts that add up to it."""

from typing import Any

import numpy as np

from ...._utils.typing import Array
from ..holidays import N_COUNTS
from ..panel import Panel
from ..panel.writing import series_labels, target_names, write_columns

_OWN_NAMES = ("level", "season", "holidays", "rest")


def input_sources(panel: Panel, *, holidays: bool) -> list[Any]:
    """Return the name of the part that each of the model's inputs counts towards."""
    codings, count = panel.form.codings, panel.exog.shape[1]
    names = codings["exog"].sources() if "exog" in codings else [None] * count
    names = [
        ("exog" if count == 1 else f"exog_{j}") if name is None else name
        for j, name in enumerate(names)
    ]
    names = [f"exog_{name}" if name in _OWN_NAMES else name for name in names]
    return names + (["holidays"] * N_COUNTS if holidays else [])


def write_parts(ahead: Panel, point: Array, parts: Array, sources: list[Any]) -> Any:
    """Return the table for (series, step, column, part) values, and for what they leave."""
    names = ["level", "season", *dict.fromkeys(sources)]
    known = np.where(np.isnan(point)[..., None], np.nan, parts)
    columns = dict(zip(names, np.moveaxis(known, -1, 0), strict=True))
    columns.setdefault("holidays", 0 * point)
    columns["rest"] = point - parts.sum(axis=-1)
    labels, width = series_labels(ahead, constants=False), point.shape[2]
    series = np.arange(len(ahead)).repeat(width)
    labels = labels.iloc[series]
    if width > 1:
        name = "target" if "column" in labels else "column"
        labels = labels.assign(**{name: target_names(ahead, width) * len(ahead)})
    by_series = {name: own.swapaxes(1, 2).ravel() for name, own in columns.items()}
    return write_columns(ahead.pick(series), labels, by_series)
