"""Echo state networks: models of steps and of whole sequences, streams and BPDC."""

from .bpdc import BPDC
from .fleet import Fleet
from .free_run import DivergenceWarning
from .local import LocalESN
from .pooled import ESNClassifier, ESNFeatures, ESNSegmenter, ESNSequenceRegressor
from .regressor import ESNRegressor
from .stream import Stream

__all__ = [
    "BPDC",
    "DivergenceWarning",
    "ESNClassifier",
    "ESNFeatures",
    "ESNRegressor",
    "ESNSegmenter",
    "ESNSequenceRegressor",
    "Fleet",
    "LocalESN",
    "Stream",
]
