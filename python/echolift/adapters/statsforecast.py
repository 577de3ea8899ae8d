"""A model for `StatsForecast(models=[...])`, and for its wrappers such as `MSTL`."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.docstrings import documented_like
from .._utils.params import check_real
from .._utils.typing import Array
from ..models.forecasting.backtest import backtest
from ..models.forecasting.base import Forecaster
from .copies import fresh_copy

Levels = Sequence[float] | None

_USUAL = """
Parameters
----------
y : ndarray of shape (n_rows,)
    The series.
h : int
    The number of rows to forecast.
X, X_future : ndarray or None, default=None
    The inputs for the series and for the rows to forecast.
level : sequence of float or None, default=None
    The coverage of each interval, in percent.
fitted : bool, default=False
    Whether to add what `predict_in_sample` returns.

Returns
-------
forecasts : dict of ndarray
    "mean", and bounds such as "lo-80" and "hi-80".
"""


class StatsForecastModel:
    """Runs a forecaster inside statsforecast, which fits it to each series alone.

    Parameters
    ----------
    forecaster : AutoForecaster, ESNForecaster or None, default=None
        The model, which is copied before fitting. None is a seeded `AutoForecaster`.
    season_length : int, sequence of int or None, default=None
        Replaces the forecaster's `season`. statsforecast does not show its models the dates.
    alias : str, default="echolift"
        The name of the column of forecasts.
    uses_exog : bool, default=True
        Whether the table's further columns are inputs, whose future is then needed in `X_df`.

    Attributes
    ----------
    model_ : estimator
        The fitted copy.
    """

    def __init__(
        self,
        forecaster: Any = None,
        *,
        season_length: int | Sequence[int] | None = None,
        alias: str = "echolift",
        uses_exog: bool = True,
    ) -> None:
        self.forecaster, self.season_length = forecaster, season_length
        self.alias, self.uses_exog = alias, uses_exog

    @property
    def prediction_intervals(self) -> None:
        """Always None, whatever is set, so that wrappers ask for the forecaster's own intervals."""

    @prediction_intervals.setter
    def prediction_intervals(self, ignored: Any) -> None:
        pass

    def __repr__(self) -> str:
        return self.alias

    def new(self) -> StatsForecastModel:
        """Copy the adapter.

        Returns
        -------
        model : StatsForecastModel
            One that can be fitted to another series.
        """
        return copy.copy(self)

    @documented_like(Forecaster.fit)
    def fit(self, y: Array, X: Array | None = None) -> StatsForecastModel:
        """Learn one series.

        Parameters
        ----------
        y : ndarray of shape (n_rows,)
            The series.
        X : ndarray of shape (n_rows, n_inputs) or None, default=None
            Its inputs.
        """
        return self._fit(y, X, None)

    @documented_like(_USUAL)
    def predict(self, h: int, X: Array | None = None, level: Levels = None) -> dict[str, Array]:
        """Forecast the rows after the fitted series.

        Parameters
        ----------
        X : ndarray of shape (h, n_inputs) or None, default=None
            Their inputs.
        """
        return _forecasts(self.model_, h, level, exog=self._inputs(X))

    @documented_like(_USUAL)
    def predict_in_sample(self, level: Levels = None) -> dict[str, Array]:
        """Forecast each training row from those before it, with bounds from the residuals.

        Returns
        -------
        forecasts : dict of ndarray
            "fitted", and bounds such as "fitted-lo-80" and "fitted-hi-80".
        """
        return _in_sample(self._y, self.model_.fitted_values(), level)

    @documented_like(_USUAL)
    def forecast(
        self,
        y: Array,
        h: int,
        X: Array | None = None,
        X_future: Array | None = None,
        level: Levels = None,
        fitted: bool = False,
    ) -> dict[str, Array]:
        """Fit a series and forecast it, keeping nothing."""
        own = self.new()._fit(y, X, h)
        return own.predict(h, X_future, level) | (own.predict_in_sample(level) if fitted else {})

    @documented_like(forecast)
    def forward(
        self,
        y: Array,
        h: int,
        X: Array | None = None,
        X_future: Array | None = None,
        level: Levels = None,
        fitted: bool = False,
    ) -> dict[str, Array]:
        """Forecast a series with the model as it was fitted.

        Parameters
        ----------
        fitted : bool, default=False
            Whether to add one-step forecasts of `y`. If it does not begin with the training
            rows, those of its first half are NaN.
        """
        X = self._inputs(X)
        exog = X if X is None or X_future is None else np.vstack([X, X_future])
        result = _forecasts(self.model_, h, level, history=y, exog=exog)
        if not fitted:
            return result
        values, start = np.full(len(y), np.nan), len(self._y)
        if np.array_equal(y[:start], self._y, equal_nan=True):
            values[:start] = self.model_.fitted_values()
        else:
            start = (len(y) + 1) // 2
        if start < len(y):
            rest = backtest(self.model_, y, horizon=1, start=start, exog=X, refit=False)
            values[start:] = rest.predictions[:, 0]
        return result | _in_sample(y, values, level)

    @documented_like(forecast)
    def simulate(
        self,
        h: int,
        n_paths: int,
        y: Array | None = None,
        X: Array | None = None,
        X_future: Array | None = None,
        seed: int | None = None,
        error_distribution: str | None = None,
        error_params: Any = None,
    ) -> Array:
        """Draw possible futures of `y`, or else of the fitted series.

        Parameters
        ----------
        n_paths : int
            The number of futures.
        y : ndarray of shape (n_rows,) or None, default=None
            A series to fit first, keeping nothing.
        seed : int or None, default=None
            Seeds the draws.
        error_distribution, error_params : object, default=None
            Ignored, since the paths follow the forecaster's own errors.

        Returns
        -------
        paths : ndarray of shape (n_paths, h)
            As from the forecaster's `sample`.
        """
        model = (self if y is None else self.new()._fit(y, X, h)).model_
        return model.sample(h, n_paths, exog=self._inputs(X_future), random_state=seed)

    def _fit(self, y: Array, X: Array | None, horizon: int | None) -> StatsForecastModel:
        model = fresh_copy(self.forecaster, horizon)
        if self.season_length is not None:
            model.set_params(season=self.season_length)
        self.model_, self._y = model.fit(y, self._inputs(X)), y
        return self

    def _inputs(self, X: Array | None) -> Array | None:
        return X if self.uses_exog else None


def _shares(level: Levels) -> dict[float, float]:
    percents = () if level is None else sorted(level)
    return {p: check_real("level", p, above=0, below=100) / 100 for p in percents}


def _named(bounds: dict[float, Any], prefix: str = "") -> dict[str, Array]:
    """Name the bounds from the lowest to the highest."""
    lower = {f"{prefix}lo-{percent}": bounds[percent][0] for percent in reversed(bounds)}
    return lower | {f"{prefix}hi-{percent}": pair[1] for percent, pair in bounds.items()}


def _forecasts(model: Forecaster, h: int, level: Levels, **given: Any) -> dict[str, Array]:
    bounds = {
        percent: model.forecast_interval(h, level=share, **given)
        for percent, share in _shares(level).items()
    }
    return {"mean": model.forecast(h, **given)} | _named(bounds)


def _in_sample(y: Array, fitted: Array, level: Levels) -> dict[str, Array]:
    bounds = {
        percent: fitted + np.nanquantile(y - fitted, [(1 - share) / 2, (1 + share) / 2])[:, None]
        for percent, share in _shares(level).items()
    }
    return {"fitted": fitted} | _named(bounds, "fitted-")
