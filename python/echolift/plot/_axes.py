"""What all plots share. Matplotlib is imported on first use."""

from typing import Any

from .._utils.extras import import_extra


def axes(ax: Any = None, size: tuple[float, float] = (7, 4)) -> Any:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]


def literal(label: object) -> str:
    """Return a user's text so that Matplotlib draws it as it is, not as mathematics."""
    return str(label).replace("$", r"\$")
