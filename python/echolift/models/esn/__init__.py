"""Echo state networks: models of steps and of whole sequences, streams and BPDC."""

from .bpdc import BPDC
from .pooled import ESNClassifier, ESNFeatures, ESNSegmenter, ESNSequenceRegressor
from .regressor import ESNRegressor
from .stream import Stream

__all__ = [
    "BPDC",
    "ESNClassifier",
    "ESNFeatures",
    "ESNRegressor",
    "ESNSegmenter",
    "ESNSequenceRegressor",
    "Stream",
]
