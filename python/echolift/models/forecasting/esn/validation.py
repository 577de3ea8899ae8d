"""Time-ordered folds for `ESNForecaster`: backtests over the second half of each series."""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone

from ...._core.preparation import deviations
from ...._engine.folds import Folds, fold_edges
from ...._utils.params import check_horizon
from ...._utils.typing import Array
from ..backtest import backtest
from ..panel.reading import read_raw

_MOST_ORIGINS = 500  # in a fold of one series


class ForecastFolds(Folds):
    """The forecaster chooses alpha within each fit, so there is no path to search."""

    has_path = False

    def __init__(self, y: Any, exog: Any, horizon: int | None, n_folds: int) -> None:
        self.data = y, exog
        self.horizon = None if horizon is None else check_horizon(horizon)
        panel = read_raw(y, exog)
        self.shares = list(pairwise(fold_edges(0.5, 1.0, n_folds).tolist()))
        # Otherwise the column with the largest units would decide alone.
        several = len(panel) * panel.values.shape[1] > 1
        units = deviations(panel).repeat(panel.lengths, axis=0) if several else 1
        self.panel = replace(panel, values=panel.values / units)
        self.metric = "normalised mean squared error" if several else "mean squared error"

    def defaults(self, model: Any, searched: Collection[str] = ()) -> dict[str, Any]:
        """Choose the design once. It is most of a fit's cost, and says little of the reservoir."""
        given = {} if self.horizon is None else {"horizon": self.horizon}
        fitted = self.refit(clone(model).set_params(**given))
        self.horizon = fitted.horizon_
        shortest = self.panel.lengths.min()
        if shortest < (needed := 2 * len(self.shares) * (self.horizon + 1)):
            raise ValueError(
                f"n_folds={len(self.shares)} with horizon={self.horizon} needs {needed} rows; "
                f"y has {shortest}"
            )
        chosen = {"trend": fitted.trend_, "log": fitted.log_, "channels": fitted.channels_}
        # What suits all the rows may be too much for the half that the first fold learns from.
        if fitted.lags_ + self.horizon < shortest // 4:
            chosen |= {"lags": fitted.lags_, "strategy": fitted.strategy_}
        pinned = {name: value for name, value in chosen.items() if getattr(model, name) == "auto"}
        if model.reservoir is None:
            for name in ("n_units", "leak_rate"):
                pinned[f"reservoir__{name}"] = getattr(fitted.reservoir_, name)
        return {"horizon": self.horizon, **pinned}

    def errors(self, model: Any, alphas: Array | None) -> dict[str, Array]:
        assert self.horizon is not None
        lengths, scores = self.panel.lengths, []
        for start, stop in self.shares:
            head = self.panel.cut(np.maximum(np.round(stop * lengths), 1).astype(np.intp))
            stride = int(lengths.max() * (stop - start) / _MOST_ORIGINS) | 1
            result = backtest(
                model, head, horizon=self.horizon, start=start / stop, stride=stride, refit=True
            )
            scores.append([result.mse, result.naive_mse])
        error, naive = np.mean(scores, axis=0)[:, None]
        return {"error": error, "naive_error": naive}
