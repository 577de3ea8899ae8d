"""Ridge regression: its statistics, solvers and paths."""

from .alphas import DEFAULT_ALPHAS, alpha_grid, check_alphas
from .estimator import Ridge
from .ridge_path import RidgePath

__all__ = ["DEFAULT_ALPHAS", "Ridge", "RidgePath", "alpha_grid", "check_alphas"]
