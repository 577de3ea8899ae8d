from typing import Any, TypeAlias

from echolift._utils.typing import Array, Report

_Examples: TypeAlias = tuple[Array, Array, Array]
_Clock: TypeAlias = tuple[int, int, int]

class Network:
    def __init__(self, height: int, width: int, channels: int, /) -> None: ...
    def add_dense(self, units: int, /) -> None: ...
    def add_convolution(self, filters: int, height: int, width: int, /) -> None: ...
    def add_pooling(self, height: int, width: int, maximum: bool, /) -> None: ...
    def add_activation(self, name: str, gain: float, /) -> None: ...
    def add_dropout(self, rate: float, /) -> None: ...
    def row_values(self) -> int: ...
    def shapes(self) -> list[tuple[int, int]]: ...
    def predict(self, weights: Array, inputs: Array, outputs: Array, report: Report, /) -> None: ...
    def evaluate(
        self,
        weights: Array,
        examples: _Examples,
        cross_entropy: bool,
        gamma: float,
        alpha: float,
        gradient: Array,
        diagonal: Array,
        direction: Array,
        product: Array,
        report: Report,
        /,
    ) -> float: ...
    def descend(
        self,
        settings: dict[str, Any],
        weights: Array,
        first: Array,
        second: Array,
        average: Array,
        clock: _Clock,
        examples: _Examples,
        validation: _Examples | None,
        cross_entropy: bool,
        alpha: float,
        report: Report,
        /,
    ) -> tuple[bool, bool, float, list[float], list[float], _Clock]: ...

def machine_scores(
    vote: str, weights: Array, inputs: Array, scores: Array, report: Report, /
) -> None: ...
def train_machine(
    vote: str,
    weights: Array,
    inputs: Array,
    targets: Array,
    rate: float,
    fit_intercept: bool,
    shuffle: bool,
    seed: int,
    first_epoch: int,
    max_epochs: int,
    keep_best: bool,
    tol: float,
    report: Report,
    /,
) -> tuple[bool, bool, list[float]]: ...
def train_students(
    along: Array, rest: Array, draws: Array, rate: float, report: Report, /
) -> None: ...
def hopfield_recall(
    weights: Array, states: Array, energies: Array, max_sweeps: int, seed: int, report: Report, /
) -> int: ...
