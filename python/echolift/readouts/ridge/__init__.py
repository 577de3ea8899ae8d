"""Ridge regression: its statistics, solvers and paths."""

from .estimator import Ridge

__all__ = ["Ridge"]
