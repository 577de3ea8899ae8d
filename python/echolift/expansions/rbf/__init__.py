"""A layer of radial basis functions."""

from .features import RBFFeatures

__all__ = ["RBFFeatures"]
