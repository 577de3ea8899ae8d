"""The regions that a classifier gives to each class."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils.columns import column_labels
from .._utils.docstrings import documented_like
from .._utils.extras import import_extra
from .._utils.params import check_int
from .._utils.runtime import require_memory
from .._utils.typing import Array
from .._utils.validation import as_block, as_numeric, require_finite
from ._axes import ON_AXES, axes, literal


def _grid_line(values: Array, resolution: int) -> Array:
    margin = 0.08 * np.ptp(values) or max(0.5, 0.01 * abs(values[0]))
    return np.linspace(values.min() - margin, values.max() + margin, resolution)


@documented_like(ON_AXES)
def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    centers: bool = True,
    resolution: int = 300,
    ax: Any = None,
) -> Any:
    """Draw the regions of a fitted classifier or clusterer around the two columns of `X`.

    Parameters
    ----------
    model : estimator
        A fitted model whose `predict` gives labels.
    X : array-like of shape (n_samples, 2)
        The points to draw, which also set the range of the axes.
    y : array-like of shape (n_samples,), default=None
        The labels that colour the points. None uses the predictions.
    centers : bool, default=True
        Whether to mark the model's `centers_` or `cluster_centers_`.
    resolution : int, default=300
        The number of grid points per axis at which the model predicts.
    """
    rows = as_block(as_numeric(X, "X"))
    if rows.shape[1] != 2:
        raise ValueError(f"a decision boundary needs X with 2 columns; it has {rows.shape[1]}")
    require_finite(rows, "X")
    side = check_int("resolution", resolution, at_least=2)
    require_memory(200 * side**2, f"resolution={side}", "lower it")
    labels = np.ravel(model.predict(X) if y is None else y)
    if len(labels) != len(rows):
        raise ValueError(f"X has {len(rows)} rows, but there are {len(labels)} labels")

    across, up = (_grid_line(column, side) for column in rows.T)
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    names = getattr(model, "feature_names_in_", None)
    predicted = model.predict(grid if names is None else pd.DataFrame(grid, columns=names))
    if predicted.dtype.kind == "f" and (predicted != predicted.round()).any():
        raise ValueError(f"{type(model).__name__} predicts continuous values, not classes")
    classes = np.union1d(predicted, labels)
    regions = np.searchsorted(classes, predicted).reshape(side, side)

    palettes = import_extra("matplotlib", "plot").colormaps
    colours = palettes["tab10" if len(classes) <= 10 else "tab20"](np.arange(len(classes)) % 20)
    ax = axes(ax, (6, 5))
    extent = across[0], across[-1], up[0], up[-1]
    ax.imshow(colours[regions], extent=extent, origin="lower", aspect="auto", alpha=0.2)
    handles = []
    for index, label in enumerate(classes):
        if 0 < (inside := regions == index).sum() < inside.size:
            ax.contour(across, up, inside, levels=[0.5], colors="0.3", linewidths=0.8)
        if (members := labels == label).any():
            dots = ax.scatter(*rows[members].T, s=9, color=colours[index], label=literal(label))
            handles += [dots] if len(classes) <= 10 else []
    found = [name for name in ("centers_", "cluster_centers_") if hasattr(model, name)]
    if centers and found:
        points = np.asarray(getattr(model, found[0]))
        handles.append(ax.scatter(*points.T, s=30, marker="x", color="k", lw=1, label="centres"))
    ax.set(xlim=extent[:2], ylim=extent[2:])
    if (columns := column_labels(X)) is not None:
        ax.set(xlabel=literal(columns[0]), ylabel=literal(columns[1]))
    if handles:
        # A label that starts with an underscore would be left out if it came from its artist.
        legend = ax.legend(handles, ["-"] * len(handles), loc="upper right")
        for text, handle in zip(legend.get_texts(), handles, strict=True):
            text.set_text(handle.get_label())
    return ax
