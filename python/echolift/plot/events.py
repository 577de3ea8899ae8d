"""A recording with its anomalies."""

from typing import Any

import numpy as np
import pandas as pd

from ..models.esn import ESNDetector
from ._axes import literal, subplots
from .forecasts import as_times, finish_axes

_MOST_COLUMNS = 5


def events(detector: ESNDetector, X: Any) -> Any:
    """Draw a recording's columns above its anomaly scores, and shade the events.

    Parameters
    ----------
    detector : ESNDetector
        A fitted detector.
    X : array-like or table of shape (n_rows, n_columns)
        The readings. Of more than five columns, those most to blame are drawn.

    Returns
    -------
    axes : ndarray of matplotlib.axes.Axes
        One per column, and then that of the scores.
    """
    values, labels = detector.detection_.read(X)
    if labels is not None and as_times(labels).dtype.kind not in "iufM":  # Rows go by number.
        X, labels = values, None
    found, scores = detector.events(X), detector.anomaly_scores(X)
    frame = pd.DataFrame(values, labels, detector.detection_.names).assign(**{" score": scores})
    frame = frame.sort_index(kind="stable")
    blame = found.explode("columns").groupby("columns")["peak_score"].sum()
    names = sorted(frame.columns[:-1], key=lambda name: -blame.get(name, 0))[:_MOST_COLUMNS]
    panels = subplots(len(names) + 1, 1, (10, 1.7 * len(names) + 2), sharex=True)
    times = as_times(frame.index)
    for ax, name in zip(panels, [*names, " score"], strict=True):
        own = frame[name].where(np.isfinite(frame[name]))
        ax.plot(times, own, linewidth=0.7, color="black" if ax is panels[-1] else "C0")
        ax.set_ylabel(literal(name))
        blamed = found.loc[[ax is panels[-1] or name in own for own in found["columns"]]]
        starts, ends = (as_times(pd.Index(blamed[edge])) for edge in ("start", "end"))
        spans = zip(starts, np.subtract(ends, starts), strict=True)
        style = {"color": "C3", "alpha": 0.3, "transform": ax.get_xaxis_transform()}
        ax.broken_barh(list(spans), (0, 1), **style)
        low, high = own.quantile([0.05, 0.95])
        reach = 5 * (high - low)  # A glitch must not flatten the rest.
        if ax is not panels[-1] and reach > 0:
            ax.set_ylim(np.clip(ax.get_ylim(), low - reach, high + reach))
    panels[-1].axhline(1, color="C3", linewidth=0.7)
    finish_axes(panels[-1], times)
    return panels
