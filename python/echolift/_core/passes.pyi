from echolift._core.dynamics import Dynamics, Settling
from echolift._engine.passes import Projection, Rows
from echolift._utils.typing import Array, Report

def window(offsets: Array, begin: int, end: int, /) -> tuple[Array, int, int]: ...
def starts_of(
    first: int, count: int, resumes: bool, initial: Array | None, carried: Array, /
) -> Array: ...
def outputs(
    dynamics: Dynamics,
    projection: Projection,
    inputs: Rows,
    window_rows: int,
    initial: Array | None,
    route: Array | None,
    fed: Array | None,
    settling: Settling | None,
    free: bool,
    state: Array,
    out: Array,
    report: Report,
    /,
) -> bool: ...
