"""The units in which a network's reservoir reads the user's columns."""

import numpy as np

from ..._engine.sequences import Sequences
from ..._utils.runtime import block_rows
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array

FIRST_ROWS = 2048
# A column of about unit size is left as it is, so that the textbook equation holds for it.
_LEAST_SPAN, _MOST_DEVIATION, _MOST_MEAN = 0.4, 2.0, 1.5
_MISLEADING = 10  # times the deviation of the first rows


def counted_rows(n_rows: int) -> int:
    """Return how many first rows set the units. A power of two changes seldom as rows arrive."""
    return min(1 << (n_rows.bit_length() - 1), FIRST_ROWS)


def find_units(rows: Array, as_given: Array) -> ColumnScaler:
    """Standardise the columns that are neither marked `as_given` nor of about unit size."""
    found = ColumnScaler(rows.shape[1]).updated(rows)
    spans = found.extremes[1] - found.extremes[0]
    moderate = (spans >= _LEAST_SPAN) & (found.deviation <= _MOST_DEVIATION)
    constant = (spans == 0) & (found.mean != 0)  # Zeros wait for `woken` to give them a unit.
    return found.sparing(as_given | ((moderate | constant) & (np.abs(found.mean) <= _MOST_MEAN)))


def units_for(data: list[Sequences], as_given: Array) -> ColumnScaler:
    """Return the units of the first rows, unless the others dwarf them, as after an idle start."""
    n = data[0].n_rows
    first = np.hstack([part.rows(0, counted_rows(n)) for part in data])
    units = find_units(first, as_given)
    if n <= FIRST_ROWS or as_given.all():
        return units
    size = min(n // 16, block_rows(16 * first.shape[1]), FIRST_ROWS // 4)
    starts = np.linspace(0, n - size, 16).astype(int)
    rows = np.hstack([np.vstack([part.rows(i, i + size) for i in starts]) for part in data])
    later = find_units(rows, as_given)
    woke = (units.scale != units.deviation) & (later.scale == later.deviation)
    reach = np.abs(later.mean - units.mean) + later.deviation
    return later if (woke | (reach > _MISLEADING * units.scale)).any() else units


def same_units(one: ColumnScaler, other: ColumnScaler) -> bool:
    return bool((one.mean == other.mean).all() and (one.scale == other.scale).all())


def are_given(units: ColumnScaler) -> bool:
    """Tell whether every column is left as it is."""
    return not units.mean.any() and bool((units.scale == 1).all())
