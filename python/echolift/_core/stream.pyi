from echolift._core.dynamics import Dynamics
from echolift._core.online import Learner
from echolift._engine.passes import Layout
from echolift._utils.typing import Array, Report

class Engine:
    def step(self, inputs: object, label: object, /) -> Array | None: ...
    def teach(self, label: object, age: int, /) -> bool: ...
    def run(
        self, inputs: Array, labels: Array | None, out: Array, report: Report, /
    ) -> tuple[int, bool]: ...
    def reload(self) -> None: ...

def engine(
    dynamics: Dynamics,
    learner: Learner,
    layout: Layout,
    activation: str,
    feedback: bool,
    delay: int,
    state: Array,
    fed_back: Array,
    history: Array,
    clock: Array,
    /,
) -> Engine: ...
