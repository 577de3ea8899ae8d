"""The forecaster that needs no settings."""

from .forecaster import AutoForecaster
from .validation import training_sample

__all__ = ["AutoForecaster", "training_sample"]
