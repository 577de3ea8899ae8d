"""Ridge regression: its statistics, solvers and paths."""

from .alphas import DEFAULT_ALPHAS, alpha_grid, check_alphas
from .dense import solve_factored
from .estimator import Ridge
from .path import ColumnSolver, RidgePath

__all__ = [
    "DEFAULT_ALPHAS",
    "ColumnSolver",
    "Ridge",
    "RidgePath",
    "alpha_grid",
    "check_alphas",
    "solve_factored",
]
