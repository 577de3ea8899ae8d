"""AutoForecaster: a linear reservoir, a trained gate, and what the user's own rows add to them."""

from .forecaster import AutoForecaster, training_sample

__all__ = ["AutoForecaster", "training_sample"]
