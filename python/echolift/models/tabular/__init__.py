"""RBF networks and extreme learning machines: a fixed layer, and a readout on it."""

from .elm import ELMClassifier, ELMRegressor
from .growing import GrowingRBFClassifier, GrowingRBFRegressor
from .rbf import RBFClassifier, RBFRegressor

__all__ = [
    "ELMClassifier",
    "ELMRegressor",
    "GrowingRBFClassifier",
    "GrowingRBFRegressor",
    "RBFClassifier",
    "RBFRegressor",
]
