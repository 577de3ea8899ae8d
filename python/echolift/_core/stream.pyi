from echolift._core.dynamics import Dynamics, Settling
from echolift._core.online import Learner
from echolift._engine.passes import Layout
from echolift._utils.typing import Array, Report

class LiveWatch:
    def start(self) -> Array: ...

class Watch(LiveWatch):
    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        guard: str = ...,
        standardize: bool = ...,
        bridge: bool = ...,
        alarm_rate: float = ...,
        first_threshold: float = ...,
        predicted: list[int] = ...,
        ranges: list[float] = ...,
        units: list[float] = ...,
        largest: float = ...,
        dormant: bool = ...,
    ) -> None: ...
    def survey(self, state: Array, rows: Array, /) -> int: ...
    def units(self, state: Array, out: Array, /) -> None: ...

class Engine:
    def step(self, inputs: object, label: object, /) -> Array | None: ...
    def teach(self, label: object, age: int, /) -> bool: ...
    def run(
        self, inputs: Array, labels: Array | None, out: Array, scores: Array, report: Report, /
    ) -> tuple[int, bool]: ...
    def skip(self, inputs: Array, /) -> int: ...
    def reload(self) -> None: ...

def engine(
    dynamics: Dynamics,
    learner: Learner,
    layout: Layout,
    activation: str,
    feedback: bool,
    delay: int,
    watch: LiveWatch,
    settling: Settling | None,
    state: Array,
    fed_back: Array,
    history: Array,
    clock: Array,
    watched: Array,
    /,
) -> Engine: ...
