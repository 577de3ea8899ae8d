from echolift._core.dynamics import Dynamics
from echolift._engine.passes import Batch
from echolift._utils.typing import Array, Report

def pool(
    members: list[Dynamics],
    batch: Batch,
    noise: tuple[int, int, int] | None,
    thresholds: Array,
    columns: tuple[int, ...],
    out: Array,
    report: Report,
    /,
) -> None: ...
