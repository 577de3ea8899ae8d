"""The parts that lift an input into a wide feature space."""

from .bank import ReservoirBank
from .deep import DeepReservoir
from .elm import ELMFeatures
from .liquid import LiquidStateMachine
from .nvar import NVAR
from .rbf import RBFFeatures
from .reservoir import Reservoir, spectral_radius

__all__ = [
    "NVAR",
    "DeepReservoir",
    "ELMFeatures",
    "LiquidStateMachine",
    "RBFFeatures",
    "Reservoir",
    "ReservoirBank",
    "spectral_radius",
]
