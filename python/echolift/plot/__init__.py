"""Plots, which need the `plot` extra. Each takes an optional `ax` and returns what it drew on."""

from .boundaries import decision_boundary
from .dynamics import phase, space_time
from .events import events
from .explanations import explanation
from .forecasts import backtest, backtest_forecasts, forecast, series_grid
from .learning import loss_curve, overlaps, plateau
from .prototypes import graph, u_matrix
from .reservoirs import eigenvalues, forgetting_curve, raster, states, sweep

__all__ = [
    "backtest",
    "backtest_forecasts",
    "decision_boundary",
    "eigenvalues",
    "events",
    "explanation",
    "forecast",
    "forgetting_curve",
    "graph",
    "loss_curve",
    "overlaps",
    "phase",
    "plateau",
    "raster",
    "series_grid",
    "space_time",
    "states",
    "sweep",
    "u_matrix",
]
