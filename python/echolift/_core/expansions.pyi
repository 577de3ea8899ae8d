from collections.abc import Callable, Sequence

from echolift._core.dynamics import Dynamics
from echolift._core.stream import Watch
from echolift._utils.typing import Array, Report

def nvar(n_inputs: int, n_lags: int, stride: int, degrees: Sequence[int], /) -> Dynamics: ...
def nvar32(n_inputs: int, n_lags: int, stride: int, degrees: Sequence[int], /) -> Dynamics: ...
def layered(n_inputs: int, layers: Sequence[tuple[Dynamics, bool, bool, bool]], /) -> Dynamics: ...
def liquid(
    kinds: Array,
    input_weights: Array,
    synapses: tuple[Array, ...],
    ticks_per_row: int,
    spiking_inputs: bool,
    threshold: float,
    background: float,
    membrane_tau: float,
    filter_tau: float,
    current_taus: Sequence[float],
    refractory: Sequence[float],
    /,
) -> Dynamics: ...
def spikes(liquid: Dynamics, inputs: Array, state: Array, report: Report, /) -> Array: ...
def bpdc_network(hidden: Dynamics, weights: Array, activation: str, dt: float, /) -> Dynamics: ...
def bpdc_learn(
    network: Dynamics,
    rule: tuple[float, float, bool, bool],
    weights: Array,
    state: Array,
    errors: Array,
    watch: Watch | None,
    watched: Array,
    age: int,
    inputs: Array,
    targets: Array,
    restarts: Array,
    outputs: Array,
    report: Report,
    /,
) -> int: ...
def hosted(
    n_inputs: int, n_features: int, state_size: int, run: Callable[[Array, Array, Array], None], /
) -> Dynamics: ...
def hosted32(
    n_inputs: int, n_features: int, state_size: int, run: Callable[[Array, Array, Array], None], /
) -> Dynamics: ...
def strided(inner: Dynamics, dilation: int, differenced: bool, /) -> Dynamics: ...
