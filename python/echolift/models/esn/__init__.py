"""Echo state networks: models of steps and of whole sequences, streams and BPDC."""

from .bpdc import BPDC
from .detector import DetectorFleet, DetectorStream, ESNDetector
from .divergence import DivergenceWarning
from .local import LocalESN
from .monitoring import Fleet, Stream
from .pooled import ESNClassifier, ESNFeatures, ESNSegmenter, ESNSequenceRegressor
from .regressor import ESNRegressor

__all__ = [
    "BPDC",
    "DetectorFleet",
    "DetectorStream",
    "DivergenceWarning",
    "ESNClassifier",
    "ESNDetector",
    "ESNFeatures",
    "ESNRegressor",
    "ESNSegmenter",
    "ESNSequenceRegressor",
    "Fleet",
    "LocalESN",
    "Stream",
]
