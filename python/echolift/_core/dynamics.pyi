from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from echolift._engine.passes import Batch, Layout
from echolift._utils.typing import Array, Report

class Dynamics:
    n_inputs: int
    n_features: int
    state_size: int
    work: int
    calls_python: bool
    dtype: np.dtype[Any]
    def complete(self) -> None: ...
    def set_units(self, offsets: Array, scales: Array, /) -> None: ...

class Settling:
    steps: int
    def __init__(self, steps: int, /, *parts: Array | str) -> None: ...

# Compressed sparse rows or, with no starts and columns, all the values of a dense matrix.
Weights: TypeAlias = tuple[Array, Array, Array]

def reservoir(
    weights: Weights,
    input_weights: Array,
    bias: Array,
    activation: str,
    leaks: Array,
    noise: float,
    host_activation: Callable[[Array], None] | None,
    carried: Weights | None,
    scaling: tuple[Any, ...] | None,
    /,
) -> Dynamics: ...
def plastic(
    weights: Weights, input_weights: Array, bias: Array, activation: str, units: Array, /
) -> Dynamics: ...
def adapt(
    dynamics: Dynamics,
    rule: tuple[float, float, float],
    units: Array,
    batch: Batch,
    report: Report,
    /,
) -> None: ...
def features(
    dynamics: Dynamics,
    batch: Batch,
    layout: Layout,
    noise: tuple[int, int, int] | None,
    places: Array | None,
    out: Array,
    report: Report,
    /,
) -> None: ...
def states_agree(a: Array, b: Array, /) -> bool: ...
def hold_last(
    targets: Array, offsets: Array, rest: Array, latest: Array, fed: Array, /
) -> None: ...
