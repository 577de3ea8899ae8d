"""Fitting, updating and forecasting on panels, for any kind of forecaster."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..._utils.estimator import Estimator, all_or_nothing
from ..._utils.params import check_choice, check_horizon
from ..._utils.runtime import require_memory
from ..._utils.typing import Array
from .alignment import Alignment
from .finishing import ValueStats, warn_of_ended
from .holidays import Holidays
from .intervals import Forecasts
from .outliers import Outliers
from .panel import NewRows, Panel, RowLog
from .panel.absent import ABSENT, refuse_sales_log, require_known_inputs
from .panel.reading import read_future, read_history
from .paths import Dependence

Model = TypeVar("Model", bound="PanelModel")


class TooShortError(ValueError):
    """A series with fewer rows than the settings need."""


class PanelModel(Estimator, ABC):
    """Keeps the rows of a forecaster, and prepares and finishes the work of its abstract methods.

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

    def _absent(self) -> str:
        return check_choice("absent", self.absent, ABSENT)

    @all_or_nothing
    def _fit(self: Model, raw: Panel, horizon: int | None = None, *, asks: bool = True) -> Model:
        """Fit for the model's own horizon if it has one, and otherwise for `horizon`."""
        if self.horizon is not None:
            horizon = check_horizon(self.horizon)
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
        horizon = None if self.horizon is None else check_horizon(self.horizon)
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
        horizon, own = check_horizon(horizon), history is None
        model = copy.copy(self)  # which an update in another thread does not change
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
        predict = partial(self._from_origins, own=own)
        forecasts = Alignment(panel, self.holidays_).from_origins(predict, series, rows, horizon)
        return self._finished(forecasts, ValueStats.before(panel, series, rows), own=own)

    def _finished(self, forecasts: Forecasts, stats: ValueStats, *, own: bool) -> Forecasts:
        if not own and not self.rows_.head.form.many:
            # A model of one series takes other rows for that series, so its own signs count too.
            learnt = self.rows_.raw.values[: self.rows_.n_learnt()[0]]
            stats = stats._replace(negative=stats.negative | (learnt < 0).any(axis=0))
        return stats.finished(forecasts, self.nonnegative, self._least_values)

    def _given_to_fit(self) -> Panel:
        self._require_fitted()
        if self.rows_lost_:
            raise ValueError(f"{self.rows_lost_}; fit it again to get fitted values and residuals")
        return self.rows_.joined.cut(self.rows_.n_fitted())

    def _fitted_rows(self, panel: Panel) -> Array:
        stats = ValueStats.before(panel, *panel.row_places())
        alignment = Alignment(panel, self.holidays_)
        fitted = self._fitted(alignment.panel())[alignment.model_rows()]
        fitted = np.where(stats.counts < self._least_values, stats.last + 0 * fitted, fitted)
        floor = ValueStats.of(panel).floor(self.nonnegative)
        return np.maximum(fitted, floor.repeat(panel.lengths, axis=0))

    def _of_means(self) -> PanelModel:
        """Return this model with the mean as its point forecast."""
        return self

    def _dependence(self, history: Any, exog: Any, past: Any, horizon: int) -> Dependence:
        panel = self._log_of(history, exog, past, horizon).joined
        return Dependence.of(partial(self._of_means()._backtest, own=False), panel, horizon)
