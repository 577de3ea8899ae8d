from echolift._core.dynamics import Dynamics, Settling
from echolift._core.online import Learner
from echolift._core.stream import LiveWatch
from echolift._engine.passes import Projection
from echolift._utils.typing import Array, Report

class Engine:
    def tick(
        self,
        inputs: Array,
        labels: Array | None,
        active: Array | None,
        out: Array,
        faults: Array,
        /,
    ) -> int: ...

def lanes(dynamics: Dynamics, /) -> int: ...
def engine(
    dynamics: Dynamics,
    projection: Projection,
    learners: list[Learner],
    feedback: bool,
    delay: int,
    watch: LiveWatch,
    settling: Settling | None,
    states: Array,
    fed_back: Array,
    history: Array,
    clocks: Array,
    watches: Array,
    /,
) -> Engine: ...
def run_field(
    dynamics: list[Dynamics],
    projections: list[Projection],
    reads: Array,
    writes: Array,
    states: Array,
    field: Array,
    report: Report,
    /,
) -> None: ...
