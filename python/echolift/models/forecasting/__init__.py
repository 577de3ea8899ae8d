"""Forecasting raw series, and measuring the forecasts."""

from .backtesting import backtest
from .esn.forecaster import ESNForecaster
from .results import Backtest

__all__ = ["Backtest", "ESNForecaster", "backtest"]
