"""The units in which a network's reservoir reads the user's columns."""

import numpy as np

from ..._engine.folds import thinned
from ..._engine.sequences import Sequences
from ..._utils.runtime import block_rows
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array

FIRST_ROWS = 2048
# A column of about unit size is left as it is, so that the textbook equation holds for it.
# That includes rare spikes, whose span is large though their deviation is not.
_LEAST_DEVIATION, _LEAST_SPAN, _MOST_DEVIATION, _MOST_MEAN = 0.1, 1.0, 2.0, 1.5
_MISLEADING = 10  # times the deviation of the first rows
_SAMPLED_SEQUENCES, _PARAMETER_SPAN = 16, 0.5


def counted_rows(n_rows: int) -> int:
    """Return how many first rows set the units. A power of two changes seldom as rows arrive."""
    return min(1 << (n_rows.bit_length() - 1), FIRST_ROWS)


def _units(found: ColumnScaler, as_given: Array) -> ColumnScaler:
    """Standardise the columns that are neither marked `as_given` nor of about unit size."""
    spans = found.extremes[1] - found.extremes[0]
    large = (found.deviation >= _LEAST_DEVIATION) | (spans >= _LEAST_SPAN)
    moderate = large & (found.deviation <= _MOST_DEVIATION)
    constant = (spans == 0) & (found.mean != 0)  # Zeros wait for `woken` to give them a unit.
    return found.with_units(as_given | ((moderate | constant) & (np.abs(found.mean) <= _MOST_MEAN)))


def units_for(data: list[Sequences], as_given: Array) -> ColumnScaler:
    """Return the units of the inputs, and then of any targets that are fed back."""
    units = _of_first_rows(data, as_given)
    if len(inputs := data[0]) == 1:
        return units
    # A column that is constant in each sequence is a parameter, known at a few values only. It is
    # kept small, so that the states vary smoothly between them.
    parts = [inputs.take(np.array([k])) for k in thinned(len(inputs), _SAMPLED_SEQUENCES)]
    heads = [part.rows(0, min(part.n_rows, FIRST_ROWS)) for part in parts]
    values, fixed = np.array([head[0] for head in heads]), np.zeros(len(as_given), bool)
    fixed[: inputs.n_columns] = np.all([(head == head[0]).all(axis=0) for head in heads], axis=0)
    fixed[: inputs.n_columns] &= np.ptp(values, axis=0) > 0
    values = values[:, fixed[: inputs.n_columns]]
    return units.with_units(fixed, values.mean(axis=0), np.ptp(values, axis=0) / _PARAMETER_SPAN)


def _of_first_rows(data: list[Sequences], as_given: Array) -> ColumnScaler:
    """Return the units of the first rows, unless the others dwarf them, as after an idle start."""
    n = data[0].n_rows
    first = np.hstack([part.rows(0, counted_rows(n)) for part in data])
    empty = ColumnScaler(first.shape[1])
    units = _units(empty.updated(first), as_given)
    if n <= FIRST_ROWS or as_given.all():
        return units
    size = min(n // 16, block_rows(16 * first.shape[1]), FIRST_ROWS // 4)
    starts = np.linspace(0, n - size, 16).astype(int)
    rows = np.hstack([np.vstack([part.rows(i, i + size) for i in starts]) for part in data])
    later = empty.updated(rows)
    woke = (units.scale != units.deviation) & (later.scale == later.deviation)
    reach = np.abs(later.mean - units.mean) + later.deviation
    misled = (woke | (reach > _MISLEADING * units.scale)) & ~as_given
    return _units(later, as_given) if misled.any() else units


def same_units(one: ColumnScaler, other: ColumnScaler) -> bool:
    return bool((one.mean == other.mean).all() and (one.scale == other.scale).all())


def are_given(units: ColumnScaler) -> bool:
    """Tell whether every column is left as it is."""
    return not units.mean.any() and bool((units.scale == 1).all())
