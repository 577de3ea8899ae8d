"""Plots for choosing a reservoir."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._utils.docstrings import documented_like
from .._utils.params import check_choice
from .._utils.runtime import interruptible, require_memory
from ..analysis import MemoryCapacity
from ..analysis.subjects import dense, fitted
from ..expansions.reservoir import Reservoir
from ..expansions.reservoir.matrices import check_square
from ._axes import ON_AXES, axes, literal


@documented_like(ON_AXES)
def forgetting_curve(capacity: MemoryCapacity, *, label: str | None = None, ax: Any = None) -> Any:
    """Draw a result of `memory_capacity` against the delay. Reuse `ax` to compare several.

    Parameters
    ----------
    capacity : MemoryCapacity
        What `memory_capacity` returned.
    label : str, default=None
        A name for the legend.
    """
    if not isinstance(capacity, MemoryCapacity):
        raise ValueError(
            f"capacity must be a result of memory_capacity; got a {type(capacity).__name__}"
        )
    ax = axes(ax)
    name = "" if label is None else f"{literal(label)}, "
    (line,) = ax.plot(capacity.delays, capacity.per_delay)
    _name(ax, line, f"{name}total {capacity.total:.1f}")
    ax.set(xlabel="delay", ylabel="squared correlation")
    return ax


@documented_like(forgetting_curve)
def eigenvalues(reservoir: Any, *, label: str | None = None, ax: Any = None) -> Any:
    """Draw the eigenvalues of a Reservoir's weights, or of a square matrix, and the unit circle.

    Parameters
    ----------
    reservoir : Reservoir, or dense or sparse matrix of shape (n_units, n_units)
        The reservoir, fitted or not, or its weights.
    """
    if isinstance(reservoir, Reservoir):
        reservoir = fitted(reservoir, None).weights_
    W = check_square(reservoir, "reservoir")
    n = W.shape[0]
    require_memory(24 * n * n, f"finding all {n:,} eigenvalues", "use spectral_radius")
    values = interruptible(lambda: np.linalg.eigvals(dense(W)), flops=25 * n**3)
    ax = axes(ax, (4.5, 4.5))
    angles = np.linspace(0, 2 * np.pi, 200)
    ax.plot(np.cos(angles), np.sin(angles), color="0.6", linewidth=0.8)
    points = ax.scatter(values.real, values.imag, s=9, linewidths=0, zorder=2)
    if label is not None:
        _name(ax, points, literal(label))
    ax.set(xlabel="real part", ylabel="imaginary part", aspect="equal")
    return ax


@documented_like(ON_AXES)
def sweep(
    table: Any, x: str, y: str = "memory_capacity", *, by: str | None = None, ax: Any = None
) -> Any:
    """Draw column `y` of a sweep against `x`, with one line for each value of `by`.

    A line is the median of the rows that share a point, and its band spans their middle half.

    Parameters
    ----------
    table : DataFrame
        What `echolift.sweep` returned.
    x : str
        The column along the horizontal axis.
    y : str, default="memory_capacity"
        The column along the vertical axis.
    by : str, default=None
        The column whose values get one line each. None draws one line.
    """
    for name, column in {"x": x, "y": y, **({} if by is None else {"by": by})}.items():
        check_choice(name, column, list(table.columns))
    ax = axes(ax)
    numeric = table[x].dtype.kind in "iuf" and table[x].notna().all()
    groups = [(None, table)] if by is None else table.groupby(_texts(table[by]), sort=False)
    for value, rows in groups:
        points = rows[y].groupby(rows[x] if numeric else _texts(rows[x]), sort=bool(numeric))
        low, median, high = (points.quantile(share) for share in (0.25, 0.5, 0.75))
        at = list(median.index)
        (line,) = ax.plot(at, median, marker="o", markersize=3)
        ax.fill_between(at, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        if by is not None:
            _name(ax, line, f"{literal(by)} = {value}")
    ax.set(xlabel=literal(x), ylabel=literal(y))
    return ax


def _texts(settings: Any) -> Any:
    """Return a column as labels. In a column of numbers, pandas has turned None into NaN."""
    rounded = settings.map(lambda value: f"{value:g}" if isinstance(value, float) else value)
    return rounded.map(literal).where(settings.notna(), "None")


def _name(ax: Any, artist: Any, text: str) -> None:
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    artist.set_label(f" {text}" if text.startswith("_") else text)
    ax.legend()
