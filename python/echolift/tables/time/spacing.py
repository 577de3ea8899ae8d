"""Find the spacing of increasing numbers that may have gaps and jitter."""

from collections.abc import Iterable

import numpy as np

JITTER = 0.25  # The share of a step by which an interval may be off.


def exact_spacing(gaps: np.ndarray) -> int | None:
    """Return a common interval that divides all the integer `gaps`, if there is one."""
    smallest = int(gaps.min())
    # One stray stamp must not halve the step of a whole series.
    if smallest > 0 and np.mean(gaps == smallest) >= 0.1 and not (gaps % smallest).any():
        return smallest
    return None


def rough_spacing(gaps: np.ndarray, units: Iterable[float]) -> float:
    """Return the usual interval, in the first of `units` that explains the gaps as well."""
    size = float(np.quantile(gaps, 0.5, method="lower"))
    shorter = gaps[gaps < 0.7 * size]
    if len(shorter) > max(2, 0.1 * len(gaps)):  # Absent stamps may outnumber the others.
        size = float(np.quantile(shorter, 0.5, method="lower"))
    size = float(gaps[np.rint(gaps / size) == 1].mean())
    counts = np.rint(gaps / size)
    fits = (counts > 0) & (np.abs(gaps / size - counts) <= JITTER)
    if not fits.any():
        return size
    gaps, counts = gaps[fits], counts[fits]
    size = float(gaps.sum() / counts.sum())
    slack = 2 * np.abs(gaps - counts * size).max() / counts.sum() + 1e-12 * size
    rounded = (round(size / unit) * unit for unit in units)
    return next((value for value in rounded if value and abs(value - size) <= slack), size)


def count_steps(gaps: np.ndarray, size: float) -> np.ndarray:
    """Return how many steps each gap spans, with 0 where it is no whole number of them."""
    counts = np.rint(gaps / size)
    return np.where(np.abs(gaps / size - counts) <= JITTER, counts, 0)
