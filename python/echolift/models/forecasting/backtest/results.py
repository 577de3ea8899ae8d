"""The result of a backtest."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ...._core import panels as core
from ...._utils.typing import Array
from ..base import Forecaster
from ..panel import Panel


class Backtest:
    """Forecasts from rolling origins, and their errors.

    Missing values are left out of every score. The origins of many series follow one another.
    `backtest` makes this object.

    Parameters
    ----------
    forecaster : estimator
        The fitted model.
    panel : Panel
        The series, as the forecaster has read them.
    origins : tuple of ndarray
        The series and the first row of each forecast.
    forecasts : list of ndarray
        The points, any two bounds and each quantile, as (origin, step, column).
    season : int
        The period of the seasonal baseline.
    level : float or None
        The share of values that the bounds should hold.
    quantiles : tuple of float, default=()
        The levels of the quantiles.
    ids : Index or None, default=None
        The names of many series.

    Attributes
    ----------
    predictions, actuals : ndarray of shape (n_origins, horizon)
        With one more axis for columns if `y` is 2-D.
    lower, upper : ndarray or None
        The bounds, in the same shape, or None without a `level`.
    quantiles : dict of float to ndarray
        The forecast of each quantile that was asked for, in the same shape.
    origins : Index
        The position or label of the first row of each forecast.
    mse, mae : float
        In the units of the series.
    naive_mse, naive_mae, naive_mase : float
        The errors of repeating the last value.
    seasonal_mse, seasonal_mae, seasonal_mase : float
        The errors of repeating the last `season` rows.
    mase, rmsse : float
        Each column's MAE or RMSE, divided by that of `season`-row changes before its first
        origin, and averaged over series and columns. One that never changed is left out.
    smape : float
        The mean of 200 |error| / (|actual| + |forecast|), from 0 to 200.
    pinball : float or None
        The mean pinball loss of the `quantiles`, or else of the two bounds.
    coverage : float or None
        The share of values within their bounds.
    season : int
        1 if the series show none.
    by_horizon, by_column, by_series : DataFrame
        The same scores for each step ahead, column and series. The columns of a lone frame
        count as its series.
    forecaster : estimator
        The fitted model; with `refit="each"`, that of the last window.
    """

    mse: float
    mae: float
    mase: float
    rmsse: float
    smape: float
    naive_mse: float
    naive_mae: float
    naive_mase: float
    seasonal_mse: float
    seasonal_mae: float
    seasonal_mase: float
    coverage: float | None = None
    pinball: float | None = None

    def __init__(
        self,
        forecaster: Forecaster,
        panel: Panel,
        origins: tuple[Array, Array],
        forecasts: list[Array],
        season: int,
        level: float | None,
        *,
        quantiles: tuple[float, ...] = (),
        ids: pd.Index[Any] | None = None,
    ) -> None:
        self.forecaster, self.season, self.level = forecaster, season, level
        self.horizon, self._rows, self._ids = forecasts[0].shape[1], panel, ids
        self._times, self._time_offsets = panel.calendar.times(panel.lengths)
        self._owners, self._origins = owners, _ = origins
        self._edges = owners.searchsorted(np.arange(len(panel) + 1))
        self.origins = self._times[self._time_offsets[owners] + self._origins]
        places = (self._rows.offsets[owners] + self._origins)[:, None] + np.arange(self.horizon)
        actuals, form = panel.values[places], panel.form
        self._score(forecasts, quantiles)

        shaped = [a[:, :, 0] if form.flat else a for a in (actuals, *forecasts)]
        self.actuals, self.predictions = shaped[:2]
        self.lower: Array | None = shaped[2] if self.level else None
        self.upper: Array | None = shaped[3] if self.level else None
        self.quantiles = dict(zip(quantiles, shaped[4 if self.level else 2 :], strict=True))

    def _score(self, forecasts: list[Array], levels: tuple[float, ...]) -> None:
        panel, names = self._rows, self._rows.form.names
        scores, by_step, by_column, by_series, overall = core.backtest_scores(
            panel, self._edges, self._origins, forecasts, self.season, self.level, levels
        )
        ahead = pd.RangeIndex(1, self.horizon + 1, name="horizon")
        self.by_horizon = pd.DataFrame(by_step, ahead, scores)
        self.by_column = self.by_series = pd.DataFrame(by_column, names, scores)
        if self._ids is not None:
            self.by_series = pd.DataFrame(by_series, self._ids, scores)
        vars(self).update(zip(scores, overall[0].tolist(), strict=True))

    def observed(self, series: Any = None) -> pd.DataFrame:
        """Return the evenly spaced rows of one series, as the backtest read them.

        Parameters
        ----------
        series : label, default=None
            Its name in `by_series`, if there are many. None is the first.

        Returns
        -------
        rows : DataFrame
            One row per time, and one column per column of the series.
        """
        k = 0 if series is None else self._place(series)
        values = self._rows.values[self._rows.offsets[k] : self._rows.offsets[k + 1]]
        times = self._times[self._time_offsets[k] :][: len(values)]
        return pd.DataFrame(values, times, self.by_column.index, copy=True)

    def to_frame(self, series: Any = None) -> pd.DataFrame:
        """Return one row for each origin, step and column, with the forecast and what happened.

        Parameters
        ----------
        series : label, default=None
            Only the series of this name in `by_series`, if there are many.

        Returns
        -------
        table : DataFrame
            The columns are series (for many), origin, horizon, time, column (for 2-D series),
            actual and forecast, then any lower and upper, and one such as "q0.1" per quantile.
        """
        rows, horizon, names = slice(None), self.horizon, self.by_column.index
        if series is not None:
            rows = slice(*self._edges[self._place(series) :][:2])
        owners, each = self._owners[rows], horizon * len(names)
        places = self._time_offsets[owners] + self._origins[rows]
        times = self._times[(places[:, None] + np.arange(horizon)).ravel()]
        table: dict[str, Any] = {}
        if self._ids is not None:
            table["series"] = self._ids.to_flat_index()[owners].repeat(each)
        table["origin"] = self.origins[rows].repeat(each)
        table["horizon"] = np.tile(np.arange(1, horizon + 1).repeat(len(names)), len(owners))
        table["time"] = times.repeat(len(names))
        if self.predictions.ndim == 3:
            table["column"] = np.tile(names.to_numpy(), len(times))
        arrays = {"actual": self.actuals, "forecast": self.predictions}
        if self.lower is not None and self.upper is not None:
            arrays |= {"lower": self.lower, "upper": self.upper}
        arrays |= {f"q{level}": values for level, values in self.quantiles.items()}
        return pd.DataFrame(table | {name: array[rows].ravel() for name, array in arrays.items()})

    def _place(self, series: Any) -> int:
        if self._ids is None or series not in self._ids:
            raise ValueError(f"series={series!r} is not among the series that were tested")
        return int(np.arange(len(self._ids))[self._ids.get_loc(series)])

    def __repr__(self) -> str:
        scores = f"mase={self.mase:.4g}, mse={self.mse:.4g}, naive_mse={self.naive_mse:.4g}"
        if self.season > 1:
            scores += f", seasonal_mse={self.seasonal_mse:.4g}, season={self.season}"
        if self.coverage is not None:
            scores += f", coverage={self.coverage:.3f}"
        return f"Backtest({len(self.origins)} origins, horizon={self.horizon}, {scores})"
