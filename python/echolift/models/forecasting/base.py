"""The methods that users call on a forecaster: their arguments, and the form of their results."""

from __future__ import annotations

import copy
import threading
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..._utils.docstrings import documented_like
from ..._utils.params import check_bool, check_horizon, check_int, check_real, make_rng
from ..._utils.typing import Seed
from ...tables import Step
from .alignment import Alignment
from .model import PanelModel
from .panel.reading import read_raw
from .panel.roles import Named
from .panel.updating import with_update
from .panel.writing import write, write_forecasts
from .totals import Totals

Model = TypeVar("Model", bound="Forecaster")
# A lock within a model would keep it from being pickled, copied and saved.
_LOCKS: WeakKeyDictionary[Forecaster, Any] = WeakKeyDictionary()


class SeriesLabels(NamedTuple):
    """The labels of one fitted series. Any may be None."""

    id: Any
    names: Any  # of its columns
    index: Any
    step: Step | None


class Forecaster(PanelModel):
    """The public methods of every forecaster. `PanelModel` tells what a subclass must add."""

    @property
    def many_(self) -> bool:
        """Whether the series came in a list, a dict or a table with ids."""
        return self.rows_.head.form.many

    @property
    def labels_(self) -> list[SeriesLabels]:
        """The id, the column names, the times and the step of each series."""
        panel = self.rows_.joined
        ids = [None] * len(panel) if panel.keys is None else panel.keys
        return [
            SeriesLabels(ids[k], panel.form.of(k).names, index, panel.calendar.grid_of(k).step)
            for k, index in enumerate(panel.calendar.indexes(panel.lengths))
        ]

    @property
    def outliers_(self) -> pd.DataFrame:
        """The values that were set aside in `fit` and `update`, and what stood in for each.

        The columns are series, column, row, time (for pandas input), value and expected.
        """
        self._require_fitted()
        found, panel = self._outliers(), self.rows_.joined
        rows = Alignment(panel, None).given_rows(found.series, found.row)
        return replace(found, row=rows).to_frame(panel)

    def fit(
        self: Model,
        y: Any,
        exog: Any = None,
        *,
        past: Any = None,
        id_col: Any = None,
        time_col: Any = None,
        target_col: Any = None,
    ) -> Model:
        """Learn from the series, forgetting any earlier fit.

        Parameters
        ----------
        y : array, Series, DataFrame, list or dict of them, or long table
            Rows are time, and NaN is missing. A list, a dict, a 3-D array, a MultiIndex or a table
            with ids is many series that share one model. Among many, one with no values is
            forecast as NaN, with a warning.
        exog : list of str, table, array, list or dict of them, or None, default=None
            Inputs whose future values will be known: columns of `y`, or data for each of its rows.
            None takes the further columns of a long table. There, one that is constant within
            every series needs no future values. Text is encoded as categories.
        past : list of str, table, array, list or dict of them, or None, default=None
            Inputs that are known only up to now, in the same forms.
        id_col : str, list of str or None, default=None
            The columns that tell series apart. None is "unique_id", if there is one.
        time_col : str or None, default=None
            The column of times. None is "ds", or else the index or the one column of dates.
        target_col : str, list of str or None, default=None
            The columns to forecast. None is "y", or else what the other columns leave.

        Returns
        -------
        self
        """
        named = Named(id_col, time_col, target_col)
        return self._fit(read_raw(y, exog, past, named, zero=self._absent() == "zero"))

    @documented_like(fit)
    def update(
        self: Model, y: Any, exog: Any = None, *, past: Any = None, learn: bool | None = None
    ) -> Model:
        """Take new rows, new series and corrections, so that forecasts start after them.

        A row replaces any that the model has for the same id and time, so a batch may be given
        twice. Rows without times come next. Several threads may update one model.

        Parameters
        ----------
        y : any form that `fit` takes, or float
            Rows of every fitted series, or one number. A dict or a table with ids may leave some
            series out and bring new ones. It may be empty.
        exog, past : any form that `fit` takes, default=None
            The inputs for those rows, unless they are columns of `y`.
        learn : bool or None, default=None
            Whether the model learns again, as `fit` would on all its rows. Where an
            `ESNForecaster` only gets later rows, its readout learns just those; None does that if
            it is an online readout.
        """
        self._require_fitted()
        learn = learn if learn is None else check_bool("learn", learn)
        with _LOCKS.setdefault(self, threading.RLock()):
            model = copy.copy(self)
            model._update(with_update(self.rows_, y, exog, past, warn=not learn), learn)
            self.__dict__.update(model.__dict__)
        return self

    def forecast(
        self, horizon: int, *, history: Any = None, exog: Any = None, past: Any = None
    ) -> Any:
        """Forecast the rows after those seen, or after `history`.

        Parameters
        ----------
        horizon : int
            The number of rows to forecast.
        history : any form that `fit` takes, default=None
            Other rows to continue, in place of those that the model has seen.
        exog : table, array, list or dict of them, or None, default=None
            The inputs for the rows to forecast, matched by id and time where both have them.
            Otherwise the rows of a `history` come first.
        past : any form that `fit` takes, default=None
            The past inputs of `history`, unless they are among its columns.

        Returns
        -------
        array, Series, DataFrame, or list or dict of them
            The forecast, in the form of the series.
        """
        forecasts, ahead = self._forecast(horizon, history, exog, past)
        return write_forecasts(ahead, forecasts.point)

    @documented_like(forecast)
    def forecast_interval(
        self,
        horizon: int,
        *,
        level: float = 0.9,
        history: Any = None,
        exog: Any = None,
        past: Any = None,
    ) -> tuple[Any, Any]:
        """Forecast the bounds that hold a share of future values.

        Parameters
        ----------
        level : float, default=0.9
            The share, between 0 and 1.

        Returns
        -------
        lower, upper : array, Series, DataFrame, or list or dict of them
            Each has the form of `forecast`, which lies between them.
        """
        level = check_real("level", level, above=0, below=1)
        forecasts, ahead = self._forecast(horizon, history, exog, past)
        lower, upper = forecasts.bounds(level)
        return write_forecasts(ahead, lower), write_forecasts(ahead, upper)

    @documented_like(forecast)
    def forecast_quantiles(
        self,
        horizon: int,
        quantiles: Any,
        *,
        history: Any = None,
        exog: Any = None,
        past: Any = None,
    ) -> Any:
        """Forecast quantiles of future values. They never cross.

        Parameters
        ----------
        quantiles : float or sequence of float
            Distinct levels between 0 and 1.

        Returns
        -------
        array, DataFrame, or list or dict of them
            For an array, its forecast's shape after an axis of quantiles. For a Series, one
            column per quantile. For a DataFrame, (column, quantile) columns. A long table gets
            columns such as y_0.1.
        """
        levels = _check_levels(quantiles, fewest=1)
        forecasts, ahead = self._forecast(horizon, history, exog, past, len(levels))
        values = np.stack([forecasts.quantile(level) for level in levels])
        return write_forecasts(ahead, values, pd.Index(levels, name="quantile"))

    @documented_like(forecast)
    def sample(
        self,
        horizon: int,
        n_paths: int,
        *,
        history: Any = None,
        exog: Any = None,
        past: Any = None,
        random_state: Seed = None,
    ) -> Any:
        """Draw possible futures, whose quantiles at each step are those of `forecast_quantiles`.

        Series, columns and steps vary together as their errors did from earlier origins.

        Parameters
        ----------
        n_paths : int
            The number of futures.

        Returns
        -------
        array, DataFrame, or list or dict of them
            For an array, its forecast's shape after an axis of paths. For a Series, one column
            per path. For a DataFrame, (column, path) columns. A long table gets y_0, y_1 and
            so on.
        """
        n_paths, rng = check_int("n_paths", n_paths, at_least=1), make_rng(random_state)
        model = copy.copy(self)
        forecasts, ahead = model._forecast(horizon, history, exog, past, n_paths)
        paths = model._dependence(history, exog, past, horizon).draw(forecasts, n_paths, rng)
        return write_forecasts(ahead, paths, pd.RangeIndex(n_paths, name="path"))

    @documented_like(forecast)
    def forecast_totals(
        self,
        horizon: int,
        *,
        by: Any = None,
        quantiles: Any = (),
        cumulative: bool = False,
        exog: Any = None,
    ) -> Any:
        """Forecast sums over the series, or over groups of them.

        A total is the sum of the series' means, since medians do not add up. Its quantiles come
        from paths like those of `sample`, so they allow for shocks that the series share.

        Parameters
        ----------
        by : str, list of str, dict, Series or None, default=None
            The id columns or constant columns that make the groups, or the group of each id. None
            is one total of all the series.
        quantiles : float or sequence of float, default=()
            Distinct levels between 0 and 1.
        cumulative : bool, default=False
            Whether each row is the sum of all the steps up to it, as over a lead time.

        Returns
        -------
        table
            A row per group and step, with columns such as y and y_0.9. Groups and times are columns
            if the series came in a long table, and otherwise the index.
        """
        self._require_fitted()
        horizon = check_horizon(horizon)
        levels, model = _check_levels(quantiles, fewest=0), copy.copy(self)._of_means()
        cumulative = check_bool("cumulative", cumulative)
        totals = Totals(model.rows_.raw, by, horizon, cumulative=cumulative)
        history, reach = totals.history, totals.reach
        forecasts, ahead = model._forecast(int(reach.max()), history, exog, None, reach=reach)
        dependence = model._dependence(history, None, None, horizon) if levels else None
        return totals.table(forecasts, ahead, levels, dependence)

    def fitted_values(self) -> Any:
        """Forecast each training row from the rows before it.

        The model has learnt these rows, so use `backtest` to measure its accuracy.

        Returns
        -------
        array, Series, DataFrame, or list or dict of them
            In the form of the series given to `fit`, with NaN where there is no forecast.
        """
        panel = self._given_to_fit()
        return write(panel, self._fitted_rows(panel))

    def residuals(self) -> Any:
        """Subtract `fitted_values` from the training rows.

        Returns
        -------
        array, Series, DataFrame, or list or dict of them
            In the form of the series given to `fit`, with NaN where either is missing.
        """
        panel = self._given_to_fit()
        return write(panel, panel.values - self._fitted_rows(panel))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        return tags


def as_levels(quantiles: Any) -> list[float]:
    given = np.atleast_1d(np.asarray(quantiles, object)).tolist()
    return [check_real("quantiles", level, above=0, below=1) for level in given]


def _check_levels(quantiles: Any, fewest: int) -> list[float]:
    levels = as_levels(quantiles)
    if len(set(levels)) < max(len(levels), fewest):
        raise ValueError(f"quantiles must be one or more distinct levels; got {quantiles!r}")
    return levels
