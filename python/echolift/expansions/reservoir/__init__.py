"""The echo state reservoir and its weights."""

from .estimator import Reservoir
from .radius import spectral_radius

__all__ = ["Reservoir", "spectral_radius"]
