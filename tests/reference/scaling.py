"""Standardisation that leaves out NaN and glitches, for one column that is seen at once."""

import numpy as np


def usual(values):
    """Return which values are neither NaN nor glitches."""
    distances = np.abs(values - np.nanquantile(values, 0.5, method="higher"))
    ranked = np.sort(distances[distances > 0])[::-1]
    if len(ranked) < 10:
        return ~np.isnan(values)
    return distances <= 30 * ranked[int(np.sqrt(len(ranked)) / 2)]


def moments(values, weights):
    kept = weights > 0
    values, weights = values[kept], weights[kept]
    kept = usual(values)
    mean = np.average(values[kept], weights=weights[kept])
    return mean, np.sqrt(np.average((values[kept] - mean) ** 2, weights=weights[kept]))
