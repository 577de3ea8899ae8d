"""Echo state networks: the regressor, the classifier, streams and BPDC."""

from .bpdc import BPDC
from .classifier import ESNClassifier
from .regressor import ESNRegressor
from .stream import Stream

__all__ = ["BPDC", "ESNClassifier", "ESNRegressor", "Stream"]
