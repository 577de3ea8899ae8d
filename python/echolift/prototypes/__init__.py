"""Learners of prototypes: k-means, maps and growing networks."""

from .growth import DynamicCellStructures, GrowingCellStructures, GrowingNeuralGas
from .kmeans import KMeans
from .lvq import LVQClassifier
from .neural_gas import NeuralGas
from .som import SOM, SOMClassifier

__all__ = [
    "SOM",
    "DynamicCellStructures",
    "GrowingCellStructures",
    "GrowingNeuralGas",
    "KMeans",
    "LVQClassifier",
    "NeuralGas",
    "SOMClassifier",
]
