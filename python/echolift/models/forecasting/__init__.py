"""Forecasting raw series. `backtest` has what measures the forecasts."""

from .auto import AutoForecaster
from .esn.forecaster import ESNForecaster

__all__ = ["AutoForecaster", "ESNForecaster"]
