from echolift._core.dynamics import Dynamics
from echolift._engine.passes import Projection
from echolift._utils.typing import Array, Report

def follow(
    dynamics: Dynamics,
    inputs: Array,
    feedback: tuple[Projection, Array] | None,
    point: Array,
    directions: Array,
    sizes: Array,
    log_growth: Array,
    report: Report,
    /,
) -> int: ...
