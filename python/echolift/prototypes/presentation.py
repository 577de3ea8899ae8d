"""How rows reach a learner: in what order, within what range, and at what rates."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from .._core import prototypes as core
from .._utils.params import check_int, check_real
from .._utils.runtime import block_rows, row_slices
from .._utils.typing import Array
from .._utils.validation import as_block, is_stored
from .kmeans.seeding import take_rows

# A constant, or the first and last values of a geometric schedule.
Scheduled: TypeAlias = float | tuple[float, float]

# Sums of squared distances neither overflow nor vanish between these.
SMALLEST, LARGEST = 1e-100, 1e100
_BLOCK_VALUES = 1 << 18
_BLOCK_ROWS = 1 << 15


def check_count(name: str, value: object, *, at_least: int = 1) -> int:
    """Return an integer that compiled code can count up to."""
    return check_int(name, value, at_least=at_least, at_most=1 << 52)


def schedule(name: str, value: Any, n_steps: int, **bounds: float) -> core.Schedule:
    """Return the schedule of a parameter whose values must keep to `bounds`."""
    ends = list(value) if isinstance(value, tuple | list) or np.ndim(value) else [value, value]
    if len(ends) != 2:
        raise ValueError(f"{name} must be a number or a pair (first, last); got {name}={value!r}")
    first, last = (check_real(name, end, **bounds) for end in ends)
    if first != last and min(first, last) == 0:
        raise ValueError(f"a geometric schedule cannot start or end at 0; got {name}={value!r}")
    return core.Schedule(first, last, n_steps)


def rate_schedule(name: str, value: Any, n_steps: int) -> core.Schedule:
    return schedule(name, value, n_steps, at_least=0, at_most=1)


def require_in_range(values: Array, name: str) -> Array:
    if values.size and not -LARGEST <= values.min() <= values.max() <= LARGEST:
        raise ValueError(f"{name} is too large: values must be within {LARGEST:g}; scale it down")
    return values


def batch_rows(X: Any, n_targets: int = 0) -> int:
    """Return the number of rows to hand over at once."""
    width = X.shape[1] + n_targets
    # Each shuffled batch of a stored array costs a pass over it, so those batches are large.
    return block_rows(width) if is_stored(X) else min(_BLOCK_ROWS, _BLOCK_VALUES // width + 1)


def gather(X: Any, indices: Array) -> Array:
    """Return the rows of `X` at `indices`, in float64."""
    if not is_stored(X):
        return as_block(X[indices])
    distinct, places = np.unique(indices, return_inverse=True)
    return take_rows(X, distinct)[places]


def shuffled(n_rows: int, n_steps: int, batch: int, rng: np.random.Generator) -> Iterator[Array]:
    """Yield `n_steps` row numbers, at most `batch` at a time. Each pass takes every row once."""
    if n_rows <= batch:
        for part in row_slices(n_steps, batch // n_rows * n_rows):
            count = part.stop - part.start
            passes = np.tile(np.arange(n_rows), (-(-count // n_rows), 1))
            yield rng.permuted(passes, axis=1).ravel()[:count]
        return
    # A permutation would grow with the rows. Strides of the golden ratio visit them all too, and
    # spread each batch evenly over sorted data.
    stride = round(n_rows * (math.sqrt(5) - 1) / 2)
    while math.gcd(stride, n_rows) > 1:
        stride += 1
    for one_pass in row_slices(n_steps, n_rows):
        start = int(rng.integers(n_rows))
        for part in row_slices(one_pass.stop - one_pass.start, batch):
            first = (start + part.start * stride) % n_rows
            yield (first + rng.permutation(part.stop - part.start) * stride) % n_rows
