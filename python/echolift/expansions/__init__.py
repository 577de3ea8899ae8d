"""The parts that lift an input into a wide feature space."""

from .bank import ReservoirBank
from .deep import DeepReservoir
from .elm import ELMFeatures
from .liquid import LiquidStateMachine
from .nvar import NVAR
from .rbf import RBFFeatures
from .reservoir import ES2N, IPReservoir, Reservoir, spectral_radius

__all__ = [
    "ES2N",
    "NVAR",
    "DeepReservoir",
    "ELMFeatures",
    "IPReservoir",
    "LiquidStateMachine",
    "RBFFeatures",
    "Reservoir",
    "ReservoirBank",
    "spectral_radius",
]
