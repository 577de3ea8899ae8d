"""The result of a backtest."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..._utils.runtime import block_rows, row_slices
from ..._utils.typing import Array
from .base import Forecaster
from .baselines import Naive
from .series import Series

_SCORES = ["mse", "mae", "naive_mse", "naive_mae", "seasonal_mse", "seasonal_mae", "coverage"]


class Backtest:
    """Forecasts from rolling origins, and their errors in the units of the series.

    Missing values are left out of every score.

    Attributes
    ----------
    predictions, actuals : (n_origins, horizon), with one more axis for columns if `y` is 2-D
    lower, upper : the same, or None without a `level`
    origins : the position or label of the first row of each forecast
    mse, mae : float
    naive_mse, naive_mae : of repeating the last value
    seasonal_mse, seasonal_mae : of repeating the last `season` rows
    season : int, which is 1 if the series shows none
    coverage : the share of values within their bounds, or None without a `level`
    by_horizon, by_column : DataFrames of the same scores
    forecaster : the fitted model
    """

    def __init__(
        self,
        forecaster: Forecaster,
        panel: list[Series],
        origins: list[Array],
        forecasts: list[Array],
        season: int,
        level: float | None,
    ) -> None:
        self.forecaster, self.season, self.level = forecaster, season, level
        labels = panel[0].labels
        _, self.horizon, n_columns = forecasts[0].shape
        self._rows = origins
        self._indexes = [
            pd.RangeIndex(len(series)) if series.labels.index is None else series.labels.index
            for series in panel
        ]
        self.origins = self._labels(origins)
        actuals = np.empty_like(forecasts[0])
        totals, counts = self._score(panel, forecasts, actuals)
        if not counts.any():
            raise ValueError("every value from start on is missing, so there is nothing to score")

        shaped = [a[:, :, 0] if labels.flat else a for a in (actuals, *forecasts)]
        self.actuals, self.predictions = shaped[:2]
        self.lower: Array | None = shaped[2] if level else None
        self.upper: Array | None = shaped[3] if level else None
        names = _SCORES[: len(totals)]
        columns = pd.RangeIndex(n_columns) if labels.names is None else labels.names
        with np.errstate(invalid="ignore", over="ignore"):
            steps = pd.RangeIndex(1, self.horizon + 1, name="horizon")
            self.by_horizon = pd.DataFrame((totals.sum(2) / counts.sum(1)).T, steps, names)
            self.by_column = pd.DataFrame((totals.sum(1) / counts.sum(0)).T, columns, names)
            scores = [float(total.sum() / counts.sum()) for total in totals]
        self.mse, self.mae, self.naive_mse, self.naive_mae = scores[:4]
        self.seasonal_mse, self.seasonal_mae = scores[4:6]
        self.coverage = scores[6] if level else None

    def _labels(self, rows: list[Array]) -> Any:
        parts = [index[own] for index, own in zip(self._indexes, rows, strict=True)]
        return parts[0].append(parts[1:])

    def _score(
        self, panel: list[Series], forecasts: list[Array], actuals: Array
    ) -> tuple[Array, Array]:
        """Fill `actuals`, and return the scores' sums and the counts, by step and column."""
        shape, steps = actuals.shape[1:], np.arange(self.horizon)
        totals, counts = np.zeros((6 + (len(forecasts) > 1), *shape)), np.zeros(shape)
        done = 0
        for series, origins in zip(panel, self._rows, strict=True):
            baselines = Naive(series.values, 1), Naive(series.values, self.season)
            for part in row_slices(len(origins), block_rows(32 * counts.size)):
                rows = slice(done + part.start, done + part.stop)
                truth = actuals[rows] = series.values[origins[part, None] + steps]
                known = ~np.isnan(truth)
                counts += known.sum(axis=0)
                rivals = (naive.forecast(origins[part], self.horizon) for naive in baselines)
                with np.errstate(over="ignore"):
                    for i, forecast in enumerate([forecasts[0][rows], *rivals]):
                        errors = np.where(known, np.abs(forecast - truth), 0)
                        totals[2 * i] += (errors**2).sum(axis=0)
                        totals[2 * i + 1] += errors.sum(axis=0)
                if len(forecasts) > 1:
                    totals[6] += (
                        (forecasts[1][rows] <= truth) & (truth <= forecasts[2][rows])
                    ).sum(0)
            done += len(origins)
        return totals, counts

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each origin, step and column, with the forecast and what happened."""
        horizon, names = self.horizon, self.by_column.index
        each = horizon * len(names)
        times = self._labels([(rows[:, None] + np.arange(horizon)).ravel() for rows in self._rows])
        table: dict[str, Any] = {}
        if len(self._rows) > 1:
            table["series"] = np.repeat(
                np.arange(len(self._rows)), [each * len(r) for r in self._rows]
            )
        table["origin"] = self.origins.repeat(each)
        table["horizon"] = np.tile(np.arange(1, horizon + 1).repeat(len(names)), len(self.origins))
        table["time"] = times.repeat(len(names))
        if self.predictions.ndim == 3:
            table["column"] = np.tile(names.to_numpy(), len(times))
        arrays = {"actual": self.actuals, "forecast": self.predictions}
        if self.lower is not None and self.upper is not None:
            arrays |= {"lower": self.lower, "upper": self.upper}
        return pd.DataFrame(table | {name: array.ravel() for name, array in arrays.items()})

    def __repr__(self) -> str:
        scores = f"mse={self.mse:.4g}, naive_mse={self.naive_mse:.4g}"
        if self.season > 1:
            scores += f", seasonal_mse={self.seasonal_mse:.4g}, season={self.season}"
        if self.coverage is not None:
            scores += f", coverage={self.coverage:.3f}"
        return f"Backtest({len(self.origins)} origins, horizon={self.horizon}, {scores})"
