"""The echo state reservoir and its weights."""

from .radius import spectral_radius
from .reservoir import Reservoir

__all__ = ["Reservoir", "spectral_radius"]
