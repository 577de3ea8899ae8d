"""Type aliases shared by the package."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
# What compiled loops call with the count of samples done so far.
Report: TypeAlias = Callable[[int], None] | None
