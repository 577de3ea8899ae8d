"""Models that pool a reservoir's states into one row per sequence."""

from .classifier import ESNClassifier
from .features import ESNFeatures
from .regressor import ESNSequenceRegressor
from .segmenter import ESNSegmenter

__all__ = ["ESNClassifier", "ESNFeatures", "ESNSegmenter", "ESNSequenceRegressor"]
