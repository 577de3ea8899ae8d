"""Self-organising and growing networks of prototypes."""

from .growth import DynamicCellStructures, GrowingCellStructures, GrowingNeuralGas
from .lvq import LVQClassifier
from .neural_gas import NeuralGas
from .rbf import GrowingRBFClassifier, GrowingRBFRegressor
from .som import SOM, SOMClassifier

__all__ = [
    "SOM",
    "DynamicCellStructures",
    "GrowingCellStructures",
    "GrowingNeuralGas",
    "GrowingRBFClassifier",
    "GrowingRBFRegressor",
    "LVQClassifier",
    "NeuralGas",
    "SOMClassifier",
]
