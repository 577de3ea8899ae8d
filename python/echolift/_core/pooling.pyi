from echolift._core.dynamics import Dynamics
from echolift._engine.passes import Batch
from echolift._utils.typing import Array, Report

def pool(
    dynamics: Dynamics,
    batch: Batch,
    noise: tuple[int, int, int] | None,
    sums: Array,
    lasts: Array,
    report: Report,
    /,
) -> None: ...
