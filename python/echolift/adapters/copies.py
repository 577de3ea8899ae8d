"""The model that an adapter fits in place of the one it was given."""

from typing import Any

from sklearn.base import clone

from ..models.forecasting import AutoForecaster
from ..models.forecasting.base import Forecaster


def fresh_copy(forecaster: Any, horizon: int | None) -> Forecaster:
    """Return an unfitted copy, for `horizon` unless it has its own. None is the default model."""
    if forecaster is None:
        forecaster = AutoForecaster(random_state=0)
    if not isinstance(forecaster, Forecaster):
        raise ValueError(
            f"forecaster must be an AutoForecaster or an ESNForecaster; got {forecaster=}"
        )
    model = clone(forecaster)
    return model.set_params(horizon=horizon) if model.horizon is None else model
