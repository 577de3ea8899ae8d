"""Future inputs that lie far outside those that a forecaster has learnt from."""

import warnings
from typing import Any

import numpy as np

from ..._utils.typing import Array

_FAR = 3  # times the range of an input in training


def input_ranges(exog: Array) -> Array:
    """Return the least and the greatest value of each input, as two rows."""
    return np.stack([np.fmin.reduce(exog), np.fmax.reduce(exog)])


def warn_of_far_inputs(future: Array, ranges: Array, names: Any, stacklevel: int) -> None:
    """Name the first input whose effect could only be guessed. `stacklevel` is the caller's."""
    if not ranges.size:
        return
    exog, (low, high) = future.reshape(-1, future.shape[2]), ranges
    with np.errstate(over="ignore"):
        far = np.maximum(low - exog, exog - high) > _FAR * (high - low)
    # An input that never varied has no effect at all.
    if (far := far & (high > low)).any():
        row, j = np.argwhere(far)[0]
        name = j if names is None or j >= len(names) or names[j] is None else repr(names[j])
        warnings.warn(
            f"column {name} of exog is {exog[row, j]:g}, far outside the {low[j]:g} to {high[j]:g} "
            "seen in training, so its effect on the forecast is a guess",
            stacklevel=stacklevel + 1,
        )
