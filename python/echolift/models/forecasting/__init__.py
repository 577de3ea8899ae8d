"""Forecasting raw series, and measuring the forecasts."""

from .auto import AutoForecaster
from .backtesting import backtest
from .esn.forecaster import ESNForecaster
from .results import Backtest

__all__ = ["AutoForecaster", "Backtest", "ESNForecaster", "backtest"]
