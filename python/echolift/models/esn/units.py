"""The units in which a network's reservoir reads the user's columns."""

import numpy as np

from ..._core import scaling as core
from ..._engine.folds import thinned
from ..._engine.sequences import Sequences
from ..._utils.runtime import block_rows, warn
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array

FIRST_ROWS = 2048
_MISLEADING = 10  # times the deviation of the first rows
_SAMPLED_SEQUENCES, _PARAMETER_SPAN = 16, 0.5


def counted_rows(n_rows: int) -> int:
    """Return how many first rows set the units. A power of two changes seldom as rows arrive."""
    return min(1 << (n_rows.bit_length() - 1), FIRST_ROWS)


def _units(found: ColumnScaler, as_given: Array, n_inputs: int) -> ColumnScaler:
    """Standardise the columns that are neither marked `as_given` nor of about unit size."""
    return found.with_units(as_given | core.about_unit_size(found.table, n_inputs))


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
    units = _units(empty.updated(first), as_given, data[0].n_columns)
    if n <= FIRST_ROWS or as_given.all():
        return units
    later = empty.updated(_sample(data))
    woke = (units.scale != units.deviation) & (later.scale == later.deviation)
    misled = (woke | _dwarfs(later, units)) & ~as_given
    return _units(later, as_given, data[0].n_columns) if misled.any() else units


def followed(units: ColumnScaler, data: list[Sequences]) -> ColumnScaler:
    """Return the units after more rows. They are fixed, but for columns that were constant."""
    units = units.woken(rows := _sample(data))
    far = _dwarfs(ColumnScaler(rows.shape[1]).updated(rows), units)
    if far[: data[0].n_columns].any():
        warn(
            f"column {far.argmax()} of X now dwarfs its first rows, which set its unit, and may "
            "saturate the reservoir; call fit on all the rows, or begin with rows that are typical"
        )
    return units


def _dwarfs(later: ColumnScaler, units: ColumnScaler) -> Array:
    return np.abs(later.mean - units.mean) + later.deviation > _MISLEADING * units.scale


def _sample(data: list[Sequences]) -> Array:
    """Return some stretches of the rows, evenly spread."""
    n, size = data[0].n_rows, min(block_rows(16 * data[0].n_columns), FIRST_ROWS // 4)
    starts, size = (np.linspace(0, n - size, 16).astype(int), size) if n > 16 * size else ([0], n)
    return np.hstack([np.vstack([part.rows(i, i + size) for i in starts]) for part in data])


def same_units(one: ColumnScaler, other: ColumnScaler) -> bool:
    return bool((one.mean == other.mean).all() and (one.scale == other.scale).all())


def are_given(units: ColumnScaler) -> bool:
    """Tell whether every column is left as it is."""
    return not units.mean.any() and bool((units.scale == 1).all())
