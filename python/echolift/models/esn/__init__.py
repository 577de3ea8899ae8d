"""Regression with echo state networks."""

from .regressor import ESNRegressor

__all__ = ["ESNRegressor"]
