"""Measuring a reservoir's memory and stability, and improving them."""

from .._utils.attractors import attractor_distance, valid_time
from .echo_state import EchoStateReport, echo_state_report
from .lyapunov import lyapunov_exponent
from .memory import MemoryCapacity, memory_capacity
from .norms import spectral_norm
from .orthogonal import orthogonalize
from .sweeps import sweep

__all__ = [
    "EchoStateReport",
    "MemoryCapacity",
    "attractor_distance",
    "echo_state_report",
    "lyapunov_exponent",
    "memory_capacity",
    "orthogonalize",
    "spectral_norm",
    "sweep",
    "valid_time",
]
