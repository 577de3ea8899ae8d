"""The forecaster that is one echo state network."""

from .forecaster import ESNForecaster

__all__ = ["ESNForecaster"]
