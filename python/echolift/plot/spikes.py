"""Plots of spiking networks."""

from typing import Any

import numpy as np

from .._utils.docstrings import documented_like
from ..expansions import LiquidStateMachine
from ._axes import ON_AXES, axes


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
    if not isinstance(liquid, LiquidStateMachine):
        raise ValueError(f"raster needs a fitted LiquidStateMachine; got a {type(liquid).__name__}")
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
