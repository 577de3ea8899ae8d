"""Missing values."""

import numpy as np

from ..._core import forecast as core
from ..._utils.typing import Array
from ..._utils.validation import as_block


def filled(values: Array, context: Array | int, season: int) -> Array:
    """Return `context` and then `values`, with each gap filled from the rows before it.

    A number of rows stands for that many copies of each column's first value.
    """
    if isinstance(context, int):
        first = values[np.argmax(~np.isnan(values), axis=0), np.arange(values.shape[1])]
        context = np.tile(np.nan_to_num(first), (context, 1))
    out = as_block(np.concatenate([context, values]))
    core.fill_gaps(out, len(context), season)
    return out
