from collections.abc import Sequence

from echolift._utils.typing import Array, Report

n_lags: int
n_signals: int
n_inputs: int
frame_size: int

def describe(
    values: Array,
    begins: Array,
    ends: Array,
    reach: int,
    periods: Sequence[int],
    logs: Array,
    steps: Array,
    inputs: Array,
    frames: Array,
    seasons: Array,
    lags: Array,
    report: Report,
    /,
) -> None: ...
def find_outliers(
    values: Array,
    begins: Array,
    firsts: Array,
    stops: Array,
    ends: Array,
    periods: Sequence[int],
    expected: Array,
    report: Report,
    /,
) -> None: ...
