"""Classification of whole sequences."""

from .classifier import ESNClassifier

__all__ = ["ESNClassifier"]
