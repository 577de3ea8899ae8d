"""Time-ordered folds for `ESNForecaster`: backtests over the second half of each series."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...._engine.folds import Folds, fold_edges
from ...._utils.params import check_int
from ...._utils.typing import Array
from ..backtest import backtest
from ..panel import read_panel
from .selection import _deviations

_MOST_ORIGINS = 500  # in a fold of one series


class ForecastFolds(Folds):
    """The forecaster chooses alpha within each fit, so there is no path to search."""

    has_path = False

    def __init__(self, y: Any, exog: Any, horizon: int | None, n_folds: int) -> None:
        self.data = y, exog
        self.horizon = None if horizon is None else check_int("horizon", horizon, at_least=1)
        panel = read_panel(y, exog)
        self.panel, self.many = list(panel), panel.form.many
        self.indexes = panel.calendar.indexes(panel.lengths)
        self.shares = list(pairwise(fold_edges(0.5, 1.0, n_folds).tolist()))
        # Otherwise the column with the largest units would decide alone.
        self.normalised = len(self.panel) * self.panel[0].values.shape[1] > 1
        self.metric = "normalised " * self.normalised + "mean squared error"

    def defaults(self, model: Any, searched: Collection[str] = ()) -> dict[str, Any]:
        """Choose the design once. It is most of a fit's cost, and says little of the reservoir."""
        given = {} if self.horizon is None else {"horizon": self.horizon}
        fitted = self.refit(clone(model).set_params(**given))
        self.horizon = fitted.horizon_
        shortest = min(map(len, self.panel))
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

    def refit(self, model: Any) -> Any:
        return model.fit(*self.data)

    def errors(self, model: Any, alphas: Array | None) -> dict[str, Array]:
        assert self.horizon is not None
        longest = max(map(len, self.panel))
        scores = []
        for start, stop in self.shares:
            y, exog = zip(*(self._head(k, stop) for k in range(len(self.panel))), strict=True)
            if not self.many:
                (y,), (exog,) = y, exog
            result = backtest(
                model,
                y,
                horizon=self.horizon,
                start=start / stop,
                stride=int(longest * (stop - start) / _MOST_ORIGINS) | 1,
                exog=exog if self.panel[0].exog.size else None,
                refit=True,
            )
            scores.append([result.mse, result.naive_mse])
        error, naive = np.mean(scores, axis=0)[:, None]
        return {"error": error, "naive_error": naive}

    def _head(self, k: int, share: float) -> tuple[Any, Array]:
        """Return the first rows of a series and of its inputs."""
        series, index = self.panel[k], self.indexes[k]
        head = series[: round(share * len(series))]
        values = head.values / _deviations(series.values) if self.normalised else head.values
        return (values if index is None else pd.DataFrame(values, index[: len(head)])), head.exog
