"""Fitting and forecasting on Dask, which needs the `dask` extra."""

from .fitting import fit
from .forecasting import forecast

__all__ = ["fit", "forecast"]
