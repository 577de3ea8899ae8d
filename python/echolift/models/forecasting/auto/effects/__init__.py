"""The effects of inputs that are known ahead, which are taken out before a series is forecast."""

from .model import Effects, Shift

__all__ = ["Effects", "Shift"]
