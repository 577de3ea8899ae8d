"""Forecasts from rolling origins, scored beside the naive baselines."""

from .results import Backtest
from .run import backtest

__all__ = ["Backtest", "backtest"]
