"""Classification of whole sequences."""

from .estimator import ESNClassifier

__all__ = ["ESNClassifier"]
