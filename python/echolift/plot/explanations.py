"""The parts of a forecast."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._utils.docstrings import documented_like
from ._axes import ON_AXES, axes, literal
from .forecasts import as_times, choose_series, finish_axes

_MOST_BARS = 100


@documented_like(ON_AXES)
def explanation(parts: Any, *, series: Any = None, ax: Any = None) -> Any:
    """Draw one series' forecast, with its parts stacked above and below its level.

    Parameters
    ----------
    parts : table
        What `AutoForecaster.explain` returns.
    series : id or None, default=None
        The series to draw, as a tuple if several columns name it. None is the first.
    """
    table = parts
    if not isinstance(parts, pd.DataFrame):
        table = pd.DataFrame(nw.from_native(parts, eager_only=True).to_dict(as_series=False))
    if "level" not in table.columns:
        raise ValueError("parts must be what explain returns, but it has no column 'level'")
    if keys := list(table.columns[: list(table.columns).index("level")]):
        table = table.set_index(keys, append=any(name is not None for name in table.index.names))
    ax = axes(ax, (9, 4))
    if table.index.nlevels > 1:
        ids = table.droplevel(-1).index
        key = choose_series(ids.unique(), None if series is None else [series])[0]
        table = table[ids.isin([key])].droplevel(list(range(ids.nlevels)))
        title = ", ".join(map(str, key)) if isinstance(key, tuple) else key
        ax.set_title(literal(title), loc="left", fontsize="medium")
    times, level = as_times(table.index), table["level"].to_numpy()
    tops, bottoms = level.copy(), level.copy()
    visible = 1e-3 * table.drop(columns="level").abs().to_numpy().max()
    shown = [name for name in table.columns.drop("level") if table[name].abs().max() > visible]
    drawn = []
    for number, name in enumerate(shown):
        values, style = table[name].to_numpy(), {"color": f"C{number}", "linewidth": 0}
        start = np.where(values > 0, tops, bottoms)
        if 1 < len(times) <= _MOST_BARS:
            drawn.append(ax.bar(times, values, 0.8 * np.diff(times).min(), start, **style))
        else:
            drawn.append(ax.vlines(times, start, start + values, f"C{number}"))
        tops, bottoms = tops + values.clip(0), bottoms + values.clip(max=0)
    drawn += ax.plot(times, level, color="0.4", linestyle="--")
    drawn += ax.plot(times, table.sum(axis=1), color="black", marker=".")
    names = [literal(name) for name in (*shown, "level", "forecast")]
    ax.legend(drawn, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.use_sticky_edges = False
    finish_axes(ax, times)
    return ax
