from collections.abc import Sequence

from echolift._utils.typing import Array, Report

# values, offsets, three periods, their lags by the calendar, and each series' place among those
_Table = tuple[Array, Array, Sequence[int], Array, Array]
_Origins = tuple[Array, Array, Array]  # series, rows and steps

neutral_outputs: list[float]
n_past_lags: int
n_knot_facts: int
n_step_facts: int
n_candidates: int
n_step_candidates: int

class Gate:
    def __init__(self, layers: Sequence[Array], /) -> None: ...
    def count_features(self, horizon: int, n_extras: int, n_past: int, /) -> int: ...
    def forecast(
        self,
        table: _Table,
        origins: _Origins,
        floors_at_zero: bool,
        extras: Array,
        n_past: int,
        weights: Array,
        horizon: int,
        forecasts: Array,
        features: Array,
        traits: Array,
        report: Report,
        /,
    ) -> None: ...

def describe(
    table: _Table,
    origins: _Origins,
    knot_facts: Array,
    candidates: Array,
    step_facts: Array,
    step_candidates: Array,
    frames: Array,
    report: Report,
    /,
) -> None: ...
def find_outliers(table: _Table, expected: Array, report: Report, /) -> None: ...
def leaky_means(values: Array, offsets: Array, rate: float, /) -> None: ...
def whiten(
    values: Array, weights: Array, offsets: Array, periods: Array, rates: Sequence[float], /
) -> None: ...
