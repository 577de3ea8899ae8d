"""The front end that the forecasters share: reading, checking and the form of results."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..._utils.docstrings import documented_like
from ..._utils.estimator import Estimator, all_or_nothing
from ..._utils.params import check_bool, check_choice, check_int, check_real, make_rng
from ..._utils.runtime import require_memory
from ..._utils.typing import Array, Seed
from ...tables import Step
from .alignment import Alignment
from .finishing import ValueStats, warn_of_ended
from .holidays import Holidays
from .intervals import Forecasts
from .outliers import Outliers
from .panel import NewRows, Panel, RowLog
from .panel.absent import ABSENT, refuse_sales_log, require_known_inputs
from .panel.reading import read_future, read_history, read_raw
from .panel.roles import Named
from .panel.updating import with_update
from .panel.writing import write, write_forecasts
from .paths import Dependence
from .totals import Totals

Model = TypeVar("Model", bound="Forecaster")
# A lock within a model would keep it from being pickled, copied and saved.
_LOCKS: WeakKeyDictionary[Forecaster, Any] = WeakKeyDictionary()


class TooShortError(ValueError):
    """A series with fewer rows than the settings need."""


class SeriesLabels(NamedTuple):
    """The labels of one fitted series. Any may be None."""

    id: Any
    names: Any  # of its columns
    index: Any
    step: Step | None


class Forecaster(Estimator, ABC):
    """The public methods of every forecaster.

    A subclass has the parameters `horizon`, `season` and `nonnegative`, and may have `holidays`
    and `absent`. Its abstract methods work on the rows of `Alignment`, where public holidays are
    the last `exog` columns. They must replace attributes, never change their contents.

    Every series reaches them in its own place, even one that is all NaN or has a single row. They
    need only not fail on those: the forecast of a column with no values is replaced by NaN, and
    that of one with fewer than `_least_values` is moved to its last value, keeping its spread.
    The floor at zero is also applied here.
    """

    horizon: int | None
    season: Any
    nonnegative: bool | str
    holidays: str | None = None
    absent: str = "auto"
    horizon_: int

    # These are set before `_learn` is called, and `rows_` has the new rows before `_take` is.
    rows_: RowLog
    n_features_in_: int
    holidays_: Holidays | None
    rows_lost_: str | None  # why `rows_` lacks the values of the training rows, if it does

    _least_values = 4
    _keeps_states = False  # of each series, which `_take` and `_restart` then keep up to date
    _shapes = {
        "n_features_in_": "columns",
        "rows_.joined.values": ("rows", "columns"),
        "rows_.joined.past": ("rows", "past"),
        "rows_.joined.static": ("series", "constants"),
    }

    @abstractmethod
    def _learn(self, panel: Panel, horizon: int | None) -> None:
        """Fit, and set `horizon_`. `horizon` is checked, and is None if nobody has named one."""

    def _take(self, new_rows: NewRows, learn: bool | None) -> bool:
        """Take the rows that follow some series, and tell whether they were learnt.

        A series may have no rows here, if it was given only an hour that the clocks repeat.
        """
        return False

    def _restart(self, kept: Array) -> None:
        """Take an update that did more than that. `rows_` has it, and may have new series.

        `kept[k]` is the earlier place of series `k`, or -1 if it has any new or changed row.
        Series stay sorted by id, so a new one may come between others: `rows_.sources` has the
        earlier place of each, changed or not, and -1 for a new one.
        """

    @abstractmethod
    def _predict(self, panel: Panel | None, future_exog: Array, horizon: int) -> Forecasts:
        """Forecast from the end of each series, or of each fitted one if `panel` is None.

        `future_exog` is (series, horizon, input).
        """

    @abstractmethod
    def _from_origins(
        self, panel: Panel, series: Array, rows: Array, horizon: int, own: bool
    ) -> Forecasts:
        """Forecast from these rows of these series, seeing only the rows before each.

        The origins are distinct, and sorted by series and row. Every series has some, and has
        `horizon` rows from each on. `own` tells that the model was fitted on these series, up to
        their first origins.
        """

    @abstractmethod
    def _fitted(self, panel: Panel) -> Array:
        """Return (row, column) one-step forecasts of the training rows, or NaN for none."""

    @abstractmethod
    def _outliers(self) -> Outliers:
        """Return the outliers among `_all_rows()`."""

    def _all_rows(self) -> Panel:
        """Return the rows of `fit` and of every update, as a model takes them."""
        return Alignment(self.rows_.joined, self.holidays_).panel()

    @property
    def n_training_rows_(self) -> Array:
        """The rows of each series that `fit` had, or all those of one that came later."""
        return self.rows_.n_fitted()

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
            model = self._snapshot()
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
        random_state : int, generator or None, default=None
            Seeds the draws.

        Returns
        -------
        array, DataFrame, or list or dict of them
            For an array, its forecast's shape after an axis of paths. For a Series, one column
            per path. For a DataFrame, (column, path) columns. A long table gets y_0, y_1 and
            so on.
        """
        n_paths, rng = check_int("n_paths", n_paths, at_least=1), make_rng(random_state)
        model = self._snapshot()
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
        horizon = check_int("horizon", horizon, at_least=1)
        levels, model = _check_levels(quantiles, fewest=0), self._snapshot()._of_means()
        cumulative = check_bool("cumulative", cumulative)
        totals = Totals(model.rows_.raw, by, horizon, cumulative=cumulative)
        history, reach = totals.history, totals.reach
        forecasts, ahead = model._forecast(int(reach.max()), history, exog, None, reach=reach)
        dependence = model._dependence(history, None, None, horizon) if levels else None
        return totals.table(forecasts, ahead, levels, dependence)

    def _of_means(self) -> Forecaster:
        """Return this model with the mean as its point forecast."""
        return self

    def _dependence(self, history: Any, exog: Any, past: Any, horizon: int) -> Dependence:
        panel = self._log_of(history, exog, past, horizon).joined
        return Dependence.of(partial(self._of_means()._backtest, own=False), panel, horizon)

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

    def _absent(self) -> str:
        return check_choice("absent", self.absent, ABSENT)

    def _snapshot(self: Model) -> Model:
        """Return a copy that an update in another thread does not change."""
        model = object.__new__(type(self))
        model.__dict__.update(self.__dict__)
        return model

    @all_or_nothing
    def _fit(self: Model, raw: Panel, horizon: int | None = None, *, asks: bool = True) -> Model:
        """Fit for the model's own horizon if it has one, and otherwise for `horizon`."""
        if self.horizon is not None:
            horizon = check_int("horizon", self.horizon, at_least=1)
        if self._absent() == "auto" and asks:
            refuse_sales_log(raw)
        self.holidays_, self.rows_lost_ = Holidays.of(self.holidays), None
        self.rows_, self.n_features_in_ = RowLog(raw, self.absent == "zero"), raw.values.shape[1]
        stats = ValueStats.of(self.rows_.joined)
        stats.floor(self.nonnegative)
        stats.require_some(raw, "y")
        self._learn(self._all_rows(), horizon)
        stats.warn_of_few(raw, self._least_values, "y")
        return self

    def __echolift_learn_again__(self) -> None:
        """Learn from all the rows that the model holds, as `fit` would."""
        horizon = None if self.horizon is None else check_int("horizon", self.horizon, at_least=1)
        self._learn(self._all_rows(), horizon)
        self.rows_ = self.rows_.learnt()

    def _update(self, log: RowLog, learn: bool | None) -> None:
        before, self.rows_ = self.rows_, log
        if learn and log.zero:
            require_known_inputs(log.raw)
        again = bool(learn) and not self.rows_lost_
        if self._keeps_states:
            self.rows_ = log = log.settled()
            kept, new = log.changes_since(before)
            if new is None:
                if not again:
                    self._restart(kept)
            elif not len(new.series):
                again = again and bool((log.n_learnt() < log.raw.lengths).any())
            elif not (again := again and log.has_news()):
                aligned = Alignment(new.panel, self.holidays_, following=True).panel()
                if self._take(NewRows(new.series, aligned), learn):
                    self.rows_ = log.learnt()
        if again:
            self._fit(log.raw, asks=False)

    def _log_of(self, history: Any, exog: Any, past: Any, horizon: int) -> RowLog:
        """Return the rows to continue: those of a history, or else the model's own."""
        log = self.rows_
        if history is None:
            if past is not None:
                raise ValueError("past goes with history; give new rows and their past to update")
            return log
        return log.of_others(read_history(history, exog, past, log, horizon, "history"))

    def _forecast(
        self, horizon: int, history: Any, exog: Any, past: Any, count: int = 0, reach: Any = None
    ) -> tuple[Forecasts, Panel]:
        """Return forecasts and the rows that they are for, given room for `count` versions.

        Totals give the `reach` of each series, and have their own way with those that ended.
        """
        self._require_fitted()
        horizon, own = check_int("horizon", horizon, at_least=1), history is None
        model = self._snapshot()
        log = model._log_of(history, exog, past, horizon)
        panel, stats = log.joined, ValueStats.of(log.joined)
        stats.require_some(panel, "history")
        n_inputs = panel.exog.shape[1] + panel.past.shape[1] + panel.static.shape[1]
        require_memory(
            horizon * stats.last.size * (200 * (1 + n_inputs) + 64 * count),
            f"horizon={horizon:,}" + (f" with {count:,} quantiles or paths" if count > 1 else ""),
            "forecast fewer steps" + (", quantiles or paths" if count > 1 else ""),
        )
        ahead = read_future(exog, log, horizon, horizon if reach is None else reach, own=own)
        future, steps = Alignment(ahead, model.holidays_, following=True).future(horizon)
        given = None if own else Alignment(panel, model.holidays_).panel()
        forecasts = model._predict(given, future, future.shape[1])
        if steps is not None:
            forecasts = forecasts.gathered(np.arange(len(steps)), steps)
        if not own:
            stats.warn_of_few(panel, self._least_values, "history")
        if reach is None:
            warn_of_ended(panel)
        return model._finished(forecasts, stats, own=own), ahead

    def _backtest(
        self, panel: Panel, series: Array, rows: Array, horizon: int, *, own: bool
    ) -> Forecasts:
        """Like `_from_origins`, in the user's rows and with the forecasts that users get."""
        starts, predict = panel.offsets[series], partial(self._from_origins, own=own)
        forecasts = Alignment(panel, self.holidays_).from_origins(predict, series, rows, horizon)
        stats = ValueStats.between(panel.values, starts, starts + rows)
        return self._finished(forecasts, stats, own=own)

    def _finished(self, forecasts: Forecasts, stats: ValueStats, *, own: bool) -> Forecasts:
        if not own and not self.many_:
            # A model of one series takes other rows for that series, so its own signs count too.
            learnt = self.rows_.raw.values[: self.rows_.n_learnt()[0]]
            stats = stats._replace(negative=stats.negative | (learnt < 0).any(axis=0))
        return stats.finished(forecasts, self.nonnegative, self._least_values)

    def _given_to_fit(self) -> Panel:
        self._require_fitted()
        if self.rows_lost_:
            raise ValueError(f"{self.rows_lost_}; fit it again to get fitted values and residuals")
        return self.rows_.joined.cut(self.n_training_rows_)

    def _fitted_rows(self, panel: Panel) -> Array:
        starts = panel.offsets[:-1].repeat(panel.lengths)
        stats = ValueStats.between(panel.values, starts, np.arange(len(starts)))
        alignment = Alignment(panel, self.holidays_)
        fitted = self._fitted(alignment.panel())[alignment.model_rows()]
        fitted = np.where(stats.counts < self._least_values, stats.last + 0 * fitted, fitted)
        floor = ValueStats.of(panel).floor(self.nonnegative)
        return np.maximum(fitted, floor.repeat(panel.lengths, axis=0))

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
