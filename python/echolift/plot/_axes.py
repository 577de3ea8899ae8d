"""What all plots share. Matplotlib is imported on first use."""

from typing import Any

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


def axes(ax: Any = None, size: tuple[float, float] = (7, 4)) -> Any:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]


def literal(label: object) -> str:
    """Return a user's text so that Matplotlib draws it as it is, not as mathematics."""
    return str(label).replace("$", r"\$")
