"""The forecasters inside other libraries. Each adapter imports its library on first use."""

from typing import Any

from .statsforecast import StatsForecastModel

__all__ = ["StatsForecastModel"]


def __getattr__(name: str) -> Any:
    if name != "SktimeForecaster":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .sktime import SktimeForecaster

    return SktimeForecaster
