"""A reservoir's memory, weights, states and spikes."""

from typing import Any

import numpy as np

from .._utils.docstrings import documented_like
from .._utils.params import check_choice, check_int
from .._utils.runtime import interruptible, require_memory
from ..analysis import MemoryCapacity
from ..analysis.subjects import dense, fitted
from ..expansions import LiquidStateMachine
from ..expansions.reservoir import Reservoir
from ..expansions.reservoir.matrices import check_square
from ._axes import ON_AXES, axes, literal, require_type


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
    require_type("capacity", capacity, MemoryCapacity, "be a result of memory_capacity")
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
        low, median, high = (points.quantile(level) for level in (0.25, 0.5, 0.75))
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


@documented_like(ON_AXES)
def states(states: Any, *, n_units: int = 8, kind: str = "lines", ax: Any = None) -> Any:
    """Draw a reservoir's states over time.

    Parameters
    ----------
    states : array-like of shape (n_steps, n_units)
        What `transform` returned.
    n_units : int, default=8
        The number of units to draw as lines.
    kind : {"lines", "image"}, default="lines"
        The first `n_units` as lines, or all units as an image.
    """
    check_choice("kind", kind, ["lines", "image"])
    n_units = check_int("n_units", n_units, at_least=1)
    values = np.asarray(states)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise ValueError(f"states must be numbers of shape (n_steps, n_units); got {values.shape}")
    ax = axes(ax, (8, 4))
    if kind == "lines":
        ax.plot(values[:, :n_units], linewidth=1)
        shown = min(n_units, values.shape[1])
        ax.set(ylabel="state", title=f"{shown} of {values.shape[1]} units")
    else:
        limit = max(-float(values.min()), float(values.max())) or 1
        image = ax.imshow(values.T, aspect="auto", cmap="RdBu_r", vmin=-limit, vmax=limit)
        ax.figure.colorbar(image, ax=ax, label="state")
        ax.set_ylabel("unit")
    ax.set_xlabel("step")
    return ax


@documented_like(ON_AXES)
def raster(liquid: Any, X: Any, *, ax: Any = None) -> Any:
    """Mark each spike that the sequence `X` causes, by time and neuron.

    Input spikes are drawn below the neurons.

    Parameters
    ----------
    liquid : LiquidStateMachine or estimator
        A fitted liquid, or a model whose `reservoir_` is one.
    X : array-like of shape (n_steps, n_features)
        One input sequence.
    """
    liquid = getattr(liquid, "reservoir_", liquid)
    require_type("liquid", liquid, LiquidStateMachine, "be a fitted LiquidStateMachine")
    times, neurons = liquid.spikes(X)
    inhibitory, n = liquid.inhibitory_[neurons], liquid.n_features_out_
    groups = [
        ("excitatory", "C0", times[~inhibitory], neurons[~inhibitory]),
        ("inhibitory", "C3", times[inhibitory], neurons[inhibitory]),
    ]
    lowest = 0.0
    if liquid.encoding_ == "spikes":
        rows, channels = np.nonzero(np.asarray(X))
        gap = 1 + n / 30
        groups.append(("input", "black", rows * liquid.row_duration_, -gap - channels))
        lowest = 1 - gap - liquid.n_features_in_

    ax = axes(ax)
    height = float(np.clip(250 / (n - lowest), 1.5, 10))
    for label, color, x, y in groups:
        ax.plot(x, y, "|", color=color, markersize=height, label=label)
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick < n and tick % 1 == 0])
    end = np.shape(X)[0] * liquid.row_duration_
    ax.set(xlabel="time (ms)", ylabel="neuron", xlim=(0, end), ylim=(lowest - 1 - n / 100, n))
    ax.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, markerscale=10 / height
    )
    return ax
