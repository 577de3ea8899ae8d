from echolift._utils.typing import Array

_Three = tuple[Array, Array, Array]

explained_rows: int
step_run: int

def measure_limits(
    values: Array, offsets: Array, exog: Array, season: int, log: bool | None, out: _Three, /
) -> None: ...
def guard(
    values: Array,
    offsets: Array,
    exog: Array,
    n_past: Array,
    limits: _Three,
    states: _Three,
    out: _Three,
    /,
) -> None: ...
def fresh_guard_state(season: int, /) -> list[float]: ...
def measure_scaling(
    values: Array,
    offsets: Array,
    n_rows: Array,
    log: bool,
    level_rows: int,
    season: int,
    out: Array,
    /,
) -> None: ...
def apply_scaling(
    values: Array, offsets: Array, clocks: Array, table: Array, out: Array, /
) -> None: ...
def invert_scaling(scaled: Array, times: Array, table: Array, out: Array, /) -> None: ...
def follow_lines(
    values: Array, offsets: Array, n_fitted: Array, lines: Array, out: Array, /
) -> None: ...
