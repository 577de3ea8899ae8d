"""What all plots share. Matplotlib is imported on first use."""

from typing import Any

import numpy as np

from .._utils.extras import import_extra

# For `documented_like`: what a plot on one pair of axes takes and returns.
ON_AXES = """
Parameters
----------
ax : matplotlib.axes.Axes, default=None
    The axes to draw on. None makes a new figure.

Returns
-------
ax : matplotlib.axes.Axes
    The axes drawn on.
"""


def subplots(tall: int, wide: int, size: tuple[float, float], *, sharex: bool = False) -> Any:
    """Return the axes of a new figure, row by row."""
    pyplot = import_extra("matplotlib.pyplot", "plot")
    grid = pyplot.subplots(tall, wide, sharex=sharex, figsize=size, layout="constrained")[1]
    return np.ravel(grid)


def axes(ax: Any = None, size: tuple[float, float] = (7, 4)) -> Any:
    """Return `ax`, or the axes of a new figure."""
    return subplots(1, 1, size)[0] if ax is None else ax


def require_type(name: str, value: object, kind: type, demand: str) -> None:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must {demand}; got a {type(value).__name__}")


def literal(label: object) -> str:
    """Return a user's text so that Matplotlib draws it as it is, not as mathematics."""
    return str(label).replace("$", r"\$")
