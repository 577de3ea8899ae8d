from collections.abc import Callable

from echolift._core.dynamics import Dynamics
from echolift._utils.typing import Array, Report

def forecast(
    dynamics: Dynamics,
    windows: tuple[int, int, int, int],
    delayed: tuple[int, int],
    values: Array,
    exog: Array,
    origins: Array,
    states: Array,
    weights: Array,
    intercept: Array,
    host: Callable[[Array, Array, Array], None] | None,
    out: Array,
    report: Report,
    /,
) -> None: ...
def states_of(dynamics: Dynamics, /) -> Dynamics: ...
def fill_gaps(values: Array, first: int, season: int, /) -> None: ...
def trailing_means(values: Array, window: int, out: Array, /) -> None: ...
