"""The later rows of each series, on which a forecaster tests itself.

cpp/echolift/models/forecasting/holdout.hpp cuts them into folds, and tells what such a test shows.
"""

import numpy as np

from ..._core import panels as core
from ..._engine.folds import thinned
from ..._utils.typing import Array

N_FOLDS = core.n_folds


def spread_origins(firsts: Array, stops: Array, most: int) -> tuple[Array, Array]:
    """Return the series and row of at most `most` origins, spread evenly over these ranges."""
    counts = np.maximum(stops - firsts, 0)
    ends = counts.cumsum()
    places = thinned(int(ends[-1]), most)
    series = ends.searchsorted(places, "right")
    return series, (firsts - (ends - counts))[series] + places
