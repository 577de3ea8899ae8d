"""The front end that the forecasters share: reading, checking and the form of results."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ..._utils.docstrings import documented_like
from ..._utils.estimator import Estimator, all_or_nothing
from ..._utils.params import check_bool, check_int, check_real, make_rng
from ..._utils.runtime import require_memory
from ..._utils.typing import Array, Seed
from ...tables import Step
from .alignment import Alignment
from .holidays import Holidays
from .intervals import Forecasts
from .outliers import Outliers
from .panel import NewRows, Panel, RowLog, ValueStats
from .panel.checks import require_inputs, require_values, require_widths, warn_of_few_values
from .panel.reading import read_future, read_history, read_new_rows, read_panel, with_constants
from .panel.roles import Named
from .panel.writing import target_names, write, write_columns
from .paths import Dependence
from .totals import Totals, group_labels, rows_behind

Model = TypeVar("Model", bound="Forecaster")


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

    A subclass has the parameters `horizon`, `season` and `nonnegative`, and may have `holidays`.
    Its abstract methods work on the rows of `Alignment`, where public holidays are the last `exog`
    columns. They must replace attributes, never change their contents.

    Every series reaches them in its own place, even one that is all NaN or has a single row. They
    need only not fail on those: the forecast of a column with no values is replaced by NaN, and
    that of one with fewer than `_least_values` is moved to its last value, keeping its spread.
    The floor at zero is also applied here.
    """

    horizon: int | None
    season: Any
    nonnegative: bool | str
    holidays: str | None = None
    horizon_: int

    # These are set before `_learn` is called, and `rows_` has the new rows before `_take` is.
    rows_: RowLog
    n_training_rows_: Array  # of each series
    n_features_in_: int
    holidays_: Holidays | None
    rows_lost_: str | None  # why `rows_` lacks the values of the training rows, if it does

    _least_values = 4
    _shapes = {
        "n_features_in_": "columns",
        "n_training_rows_": ("series",),
        "rows_.base.values": ("rows", "columns"),
        "rows_.base.past": ("rows", "past"),
        "rows_.base.static": ("series", "constants"),
    }

    @abstractmethod
    def _learn(self, panel: Panel, horizon: int | None) -> None:
        """Fit, and set `horizon_`. `horizon` is checked, and is None if nobody has named one."""

    @abstractmethod
    def _take(self, new_rows: NewRows, learn: bool | None) -> bool:
        """Take the rows that follow some series, and tell whether they were learnt.

        A series may have no rows here, if it was given only an hour that the clocks repeat.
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
    def _fitted(self) -> Array:
        """Return (row, column) one-step forecasts of `_training_rows()`, or NaN for none."""

    @abstractmethod
    def _outliers(self) -> Outliers:
        """Return the outliers among `_all_rows()`."""

    def _all_rows(self) -> Panel:
        """Return the rows of `fit` and of every update, as a model takes them."""
        return Alignment(self.rows_.joined, self.holidays_).panel()

    def _training_rows(self) -> Panel:
        """Return the rows of `fit`, as a model takes them."""
        return Alignment(self._given_to_fit(), self.holidays_).panel()

    @property
    def many_(self) -> bool:
        """Whether the series came in a list, a dict or a table with ids."""
        return self.rows_.base.form.many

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
        return self._fit(read_panel(y, exog, past, Named(id_col, time_col, target_col)))

    @all_or_nothing
    def update(
        self: Model, y: Any, exog: Any = None, *, past: Any = None, learn: bool | None = None
    ) -> Model:
        """Take the rows that follow those seen, so that forecasts start after them.

        Parameters
        ----------
        y : any form that `fit` takes, or float
            The new rows of every fitted series, or one number. A dict or a table with ids may
            leave some series out, but may not bring new ones.
        exog, past : any form that `fit` takes, default=None
            The inputs for those rows, unless they are columns of `y`.
        learn : bool or None, default=None
            Whether the readout also learns from them. None does so if it is an online readout.

        Returns
        -------
        self
        """
        self._require_fitted()
        learn = learn if learn is None else check_bool("learn", learn)
        new = read_new_rows(y, exog, past, self.rows_)
        self.rows_ = self.rows_.added(new)
        aligned = Alignment(new.panel, self.holidays_, following=True).panel()
        if self._take(NewRows(new.series, aligned), learn):
            self.rows_ = self.rows_.learnt()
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
        return _written(ahead, forecasts.point)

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
        return _written(ahead, lower), _written(ahead, upper)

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
        forecasts, ahead = self._forecast(horizon, history, exog, past, len(levels), "quantiles")
        values = np.stack([forecasts.quantile(level) for level in levels])
        return _written(ahead, values, pd.Index(levels, name="quantile"))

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
        forecasts, ahead = self._forecast(horizon, history, exog, past, n_paths, "paths")
        panel = self.rows_.joined
        if history is not None:
            panel = read_history(history, exog, past, horizon, self.rows_.base)[0]
        paths = self._dependence(panel, horizon).draw(forecasts, n_paths, rng)
        return _written(ahead, paths, pd.RangeIndex(n_paths, name="path"))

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
        horizon : int
            The number of rows to forecast.
        by : str, list of str, dict, Series or None, default=None
            The id columns or constant columns that make the groups, or the group of each id. None
            is one total of all the series.
        quantiles : float or sequence of float, default=()
            Distinct levels between 0 and 1.
        cumulative : bool, default=False
            Whether each row is the sum of all the steps up to it, as over a lead time.
        exog : table, array, list or dict of them, or None, default=None
            The inputs for the rows to forecast, as for `forecast`.

        Returns
        -------
        table
            A row per group and step, with columns such as y and y_0.9. Groups and times are columns
            if the series came in a long table, and otherwise the index.
        """
        self._require_fitted()
        horizon, levels = (
            check_int("horizon", horizon, at_least=1),
            _check_levels(quantiles, fewest=0),
        )
        panel, cumulative = self.rows_.joined, check_bool("cumulative", cumulative)
        labels = group_labels(panel, by)
        # A series that is a little late is forecast further, unless that would need its inputs.
        behind = rows_behind(panel, 0 if panel.exog.shape[1] else horizon)
        totals, model = Totals(labels, behind >= 0, cumulative=cumulative), self._of_means()
        forecasts, ahead = model._forecast(horizon + int(behind.max()), None, exog, None)
        steps = np.maximum(behind, 0)[:, None] + np.arange(horizon)
        forecasts = forecasts.gathered(np.arange(len(panel)), steps)
        sums = {"": totals.of(forecasts.point)}
        if levels:
            found = totals.quantiles(forecasts, model._dependence(panel, horizon), levels)
            sums |= {f"_{level}": own for level, own in zip(levels, found, strict=True)}
        columns = {
            f"{name}{suffix}" if suffix else name: own[..., j].ravel()
            for j, name in enumerate(target_names(panel, self.n_features_in_))
            for suffix, own in sums.items()
        }
        latest = np.full(len(totals.labels), np.flatnonzero(behind == 0)[0])
        return write_columns(ahead.pick(latest, 0 * latest + horizon), totals.labels, columns)

    def _of_means(self) -> Forecaster:
        """Return this model with the mean as its point forecast."""
        return self

    def _dependence(self, panel: Panel, horizon: int) -> Dependence:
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

    @all_or_nothing
    def _fit(self: Model, panel: Panel, horizon: int | None = None) -> Model:
        """Fit for the model's own horizon if it has one, and otherwise for `horizon`."""
        if self.horizon is not None:
            horizon = check_int("horizon", self.horizon, at_least=1)
        self.holidays_, panel = Holidays.of(self.holidays), with_constants(panel, panel, "y")
        self.rows_, self.rows_lost_ = RowLog(panel), None
        self.n_training_rows_, self.n_features_in_ = panel.lengths, panel.values.shape[1]
        stats = self.rows_.stats()
        self._floor(stats)
        _require_some_values(panel, stats, "y")
        require_inputs(panel, "past", "y")
        self._learn(Alignment(panel, self.holidays_).panel(), horizon)
        warn_of_few_values(panel, stats.counts, self._least_values, "y")
        return self

    def __echolift_learn_again__(self) -> None:
        """Learn from all the rows that the model holds, as `fit` would."""
        horizon = None if self.horizon is None else check_int("horizon", self.horizon, at_least=1)
        self._learn(self._all_rows(), horizon)

    def _forecast(
        self, horizon: int, history: Any, exog: Any, past: Any, count: int = 0, what: str = ""
    ) -> tuple[Forecasts, Panel]:
        """Return forecasts and the rows that they are for, given room for `count` versions."""
        self._require_fitted()
        horizon = check_int("horizon", horizon, at_least=1)
        log, panel = self.rows_, None
        if history is not None:
            given, exog = read_history(history, exog, past, horizon, log.base)
            log = RowLog(with_constants(given, log.base, "history"))
            _require_some_values(given, log.stats(), "history")
            panel = Alignment(log.base, self.holidays_).panel()
        elif past is not None:
            raise ValueError("past goes with history; give new rows and their past to update")
        stats, base = log.stats(), log.base
        n_inputs = base.exog.shape[1] + base.past.shape[1] + base.static.shape[1]
        require_memory(
            horizon * stats.last.size * (200 * (1 + n_inputs) + 64 * count),
            f"horizon={horizon:,}" + (f" with {count:,} {what}" if count else ""),
            "forecast fewer steps" + (f" or {what}" if count else ""),
        )
        ahead = read_future(exog, log, horizon, own=history is None)
        future, steps = Alignment(ahead, self.holidays_, following=True).future(horizon)
        forecasts = self._predict(panel, future, future.shape[1])
        if steps is not None:
            forecasts = forecasts.gathered(np.arange(len(steps)), steps)
        if history is not None:
            warn_of_few_values(base, stats.counts, self._least_values, "history")
        return self._finished(forecasts, stats, own=history is None), ahead

    def _backtest(
        self, panel: Panel, series: Array, rows: Array, horizon: int, *, own: bool
    ) -> Forecasts:
        """Like `_from_origins`, in the user's rows and with the forecasts that users get."""
        self._require_fitted()
        require_widths(panel, self.rows_.base, "y")
        alignment = Alignment(with_constants(panel, self.rows_.base, "y"), self.holidays_)
        aligned, starts = alignment.panel(), panel.offsets[series]
        stats = ValueStats.between(panel.values, starts, starts + rows)
        if not alignment.moves:
            forecasts = self._from_origins(aligned, series, rows, horizon, own)
            return self._finished(forecasts, stats, own=own)
        rows, steps = alignment.origins(series, rows, horizon)
        reach = int(steps.max()) + 1
        # The rows of a repeated hour share an origin, and a skipped hour takes one step more.
        distinct, which = np.unique(np.column_stack([series, rows]), axis=0, return_inverse=True)
        lacking = np.zeros(len(panel), np.intp)
        np.maximum.at(lacking, series, rows + reach - aligned.lengths[series])
        owners = np.arange(len(panel)).repeat(lacking)
        aligned = aligned.appended(owners, exog=aligned.exog[aligned.offsets[owners + 1] - 1])
        forecasts = self._from_origins(aligned, distinct[:, 0], distinct[:, 1], reach, own)
        return self._finished(forecasts.gathered(which.ravel(), steps), stats, own=own)

    def _floor(self, stats: ValueStats) -> Array:
        """Return the least forecast, by (origin, column)."""
        rule = self.nonnegative
        if isinstance(rule, bool | np.bool_):
            return np.full(stats.negative.shape, 0 if rule else -np.inf)
        if not isinstance(rule, str) or rule != "auto":
            raise ValueError(f"nonnegative must be 'auto', True or False; got nonnegative={rule!r}")
        return np.where(stats.negative, -np.inf, 0)

    def _finished(self, forecasts: Forecasts, stats: ValueStats, *, own: bool) -> Forecasts:
        """Apply the floor, and the plain rule for columns with too few values."""
        if not own and not self.many_:
            # A model of one series takes other rows for that series, so its own signs count too.
            stats = replace(stats, negative=stats.negative | self.rows_.stats().negative)
        floor, few = self._floor(stats)[:, None], (stats.counts < self._least_values)[:, None]

        def finish(values: Array) -> Array:
            if few.any():
                values = np.where(few, values - forecasts.point + stats.last[:, None], values)
            return np.maximum(values, floor)

        return forecasts._replace(
            point=finish(forecasts.point), at=lambda z: finish(forecasts.at(z))
        )

    def _given_to_fit(self) -> Panel:
        self._require_fitted()
        if self.rows_lost_:
            raise ValueError(f"{self.rows_lost_}; fit it again to get fitted values and residuals")
        return self.rows_.base.cut(self.n_training_rows_)

    def _fitted_rows(self, panel: Panel) -> Array:
        starts = panel.offsets[:-1].repeat(panel.lengths)
        stats = ValueStats.between(panel.values, starts, np.arange(len(starts)))
        fitted = self._fitted()[Alignment(panel, None).model_rows()]
        fitted = np.where(stats.counts < self._least_values, stats.last + 0 * fitted, fitted)
        floor = self._floor(ValueStats.of(panel.values, panel.offsets))
        return np.maximum(fitted, floor.repeat(panel.lengths, axis=0))

    def _check_state(self) -> None:
        counts = self.n_training_rows_
        if ((counts < 1) | (counts > self.rows_.base.lengths)).any():
            raise ValueError("the training rows are not among those that the model holds")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        return tags


def _require_some_values(panel: Panel, stats: ValueStats, name: str) -> None:
    """Refuse a panel with no values at all, and a series that has values but lacks an input."""
    has_values = stats.counts.max(axis=1) > 0
    if not has_values.any():
        require_values(panel, name)
    require_inputs(panel, "exog", name, has_values)


def _check_levels(quantiles: Any, fewest: int) -> list[float]:
    given = np.atleast_1d(np.asarray(quantiles, object)).tolist()
    levels = [check_real("quantiles", level, above=0, below=1) for level in given]
    if len(set(levels)) < max(len(levels), fewest):
        raise ValueError(f"quantiles must be one or more distinct levels; got {quantiles!r}")
    return levels


def _written(ahead: Panel, values: Array, versions: pd.Index | None = None) -> Any:
    """Return (series, step, column) values, before which there may be an axis of `versions`."""
    if versions is not None:
        values = np.moveaxis(values, 0, -1)
    return write(ahead, values.reshape(-1, *values.shape[2:]), versions)
