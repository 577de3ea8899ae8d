from collections.abc import Callable
from typing import Any

import numpy as np

from echolift._engine.passes import Batch, Layout, Projection
from echolift._utils.typing import Array, Report

class Dynamics:
    n_inputs: int
    n_features: int
    state_size: int
    work: int
    dtype: np.dtype[Any]

def sparse_reservoir(
    starts: Array,
    columns: Array,
    values: Array,
    input_weights: Array,
    bias: Array,
    activation: str,
    leak: float,
    noise: float,
    host_activation: Callable[[Array], None] | None,
    /,
) -> Dynamics: ...
def dense_reservoir(
    weights: Array,
    input_weights: Array,
    bias: Array,
    activation: str,
    leak: float,
    noise: float,
    host_activation: Callable[[Array], None] | None,
    /,
) -> Dynamics: ...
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
def gram_product(
    dynamics: Dynamics,
    batch: Batch,
    layout: Layout,
    noise: tuple[int, int, int] | None,
    known_rows: Array,
    known_states: Array,
    targets: Array,
    weights: Array,
    shift: Array,
    vectors: Array,
    out: Array,
    report: Report,
    /,
) -> None: ...
def outputs(
    dynamics: Dynamics,
    batch: Batch,
    projection: Projection,
    feedback: tuple[Array, Array] | None,
    out: Array,
    report: Report,
    /,
) -> None: ...
def states_agree(a: Array, b: Array, /) -> bool: ...
def iterate(dynamics: Dynamics, state: Array, steps: int, report: Report, /) -> None: ...
