"""Radial basis function networks."""

from .features import RBFFeatures
from .models import RBFClassifier, RBFRegressor

__all__ = ["RBFClassifier", "RBFFeatures", "RBFRegressor"]
