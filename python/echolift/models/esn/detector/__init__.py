"""The anomaly detector, on recordings and on live readings."""

from .estimator import ESNDetector
from .live import DetectorFleet, DetectorStream

__all__ = ["DetectorFleet", "DetectorStream", "ESNDetector"]
