"""The echo state reservoir and its weights."""

from .estimator import Reservoir
from .radius import spectral_radius
from .variants import ES2N, IPReservoir

__all__ = ["ES2N", "IPReservoir", "Reservoir", "spectral_radius"]
