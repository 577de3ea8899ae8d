"""The front end that the forecasters share: reading, checking, labels and the form of results."""

from __future__ import annotations

import numbers
import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..._utils.estimator import Estimator, all_or_nothing
from ..._utils.params import check_bool, check_int, check_real, make_rng
from ..._utils.runtime import require_memory
from ..._utils.typing import Array, Seed
from .intervals import Forecasts
from .marks import Marks
from .outliers import Flagged
from .outputs import list_columns, wrap_past, wrap_versions
from .rows import Forms, Joined, Seen
from .series import (
    Labels,
    Series,
    as_one_row,
    is_many,
    read_future_exog,
    read_history,
    read_one,
    read_panel,
    require_values,
    require_widths,
    split,
    split_exog,
)

Model = TypeVar("Model", bound="Forecaster")


class TooShortError(ValueError):
    """A series with fewer rows than the settings need."""


class Forecaster(Estimator, ABC):
    """The public methods of every forecaster.

    A subclass has the parameters `horizon`, `season` and `nonnegative`, and supplies five abstract
    methods that work on float arrays. They must replace attributes, never change their contents.

    Every series reaches them in its own place, even one that is all NaN or has a single row. They
    need only not fail on those: the forecast of a column with no values is replaced by NaN, and
    that of one with fewer than `_least_values` is moved to its last value, keeping its spread.
    The floor at zero is also applied here.
    """

    horizon: int | None
    season: Any
    nonnegative: bool | str
    horizon_: int
    flagged_: Flagged  # empty until a subclass replaces it

    # These are set before `_learn_panel` is called.
    many_: bool
    n_features_in_: int
    n_exog_: int
    forms_: Forms  # the latest labels
    seen_: Seen  # at the end of each series; during `_take`, before the new rows
    marks_: Marks
    training_: Joined | None  # None in a file of format version 1
    training_forms_: Forms

    _least_values = 4
    _shapes = {
        "n_features_in_": "columns",
        "n_exog_": "exog",
        "forms_.choices": ("series",),
        "training_forms_.choices": ("series",),
        "seen_.last": ("series", "columns"),
        "training_.values": ("rows", "columns"),
        "training_.exog": ("rows", "exog"),
    }

    @abstractmethod
    def _learn_panel(self, panel: list[Series], horizon: int | None) -> None:
        """Fit, and set `horizon_`. `horizon` is checked, and is None if nobody has named one."""

    @abstractmethod
    def _take(self, panel: list[Series], learn: bool | None) -> bool:
        """Take the rows that follow each fitted series, and tell whether they were learnt."""

    @abstractmethod
    def _predict(self, panel: list[Series] | None, futures: list[Array], horizon: int) -> Forecasts:
        """Forecast from the end of each series, or of each fitted one if `panel` is None.

        `futures` has each one's (horizon, n_exog) inputs.
        """

    @abstractmethod
    def _from_origins(
        self, panel: list[Series], origins: list[Array], horizon: int, *, own: bool
    ) -> Forecasts:
        """Forecast from these rising rows of each series, seeing only the rows before each.

        `own` tells that the model was fitted on these series, up to their first origins.
        """

    @abstractmethod
    def _fitted(self) -> list[Array]:
        """Return one-step forecasts of the rows of `_training_panel()`, or NaN for none."""

    @property
    def labels_(self) -> list[Labels]:
        """The form and the latest times of each series."""
        return self.forms_.each()

    @property
    def outliers_(self) -> pd.DataFrame:
        """The values that were set aside in `fit` and `update`, and what stood in for each.

        The columns are series, column, row, time (for pandas input), value and expected.
        """
        self._require_fitted()
        return self.flagged_.to_frame(self.training_forms_.each())

    def fit(self: Model, y: Any, exog: Any = None) -> Model:
        """Learn from the series, forgetting any earlier fit.

        Parameters
        ----------
        y : array, Series, DataFrame or list of them
            Rows are time, and NaN is missing. A list or a 3-D array is many series that share
            one model. Among many, one with no values is forecast as NaN, with a warning.
        exog : array, frame, list of them or None, default=None
            Inputs whose future values will be known, with one row per row of `y`.

        Returns
        -------
        self
        """
        return self._fit(read_panel(y, exog, "y"), is_many(y))

    @all_or_nothing
    def update(self: Model, y: Any, exog: Any = None, *, learn: bool | None = None) -> Model:
        """Take the rows that follow those seen, so that forecasts start after them.

        Parameters
        ----------
        y : array, Series, DataFrame, list of them or float
            The new rows of every fitted series, or one number.
        exog : array, frame, list of them or None, default=None
            The inputs for those rows.
        learn : bool or None, default=None
            Whether the readout also learns from them. None does so if it is an online readout.

        Returns
        -------
        self
        """
        self._require_fitted()
        learn = learn if learn is None else check_bool("learn", learn)
        labels = self.labels_
        if isinstance(y, numbers.Real):
            y, exog = [y], None if exog is None else as_one_row(exog, labels[0])
        parts = split(y, exog, "y")
        if len(parts) != len(labels):
            raise ValueError(f"y holds {len(parts)} series, but the model has {len(labels)}")
        panel = []
        for part, like in zip(parts, labels, strict=True):
            panel.append(read_one(*part, like=like, follows=True))
            require_widths(panel[-1], self.n_features_in_, self.n_exog_, part[2])
        learnt, rows = self._take(panel, learn), Joined.of(panel)
        self.seen_ = self.seen_.followed_by(rows.seen())
        self.forms_ = Forms.of([series.labels for series in panel]).latest()
        if learnt:
            self.marks_ = self.marks_.extended(rows, self.seen_.n_rows)
        return self

    def forecast(self, horizon: int, *, history: Any = None, exog: Any = None) -> Any:
        """Forecast the rows after those seen, or after `history`.

        Parameters
        ----------
        horizon : int
            The number of rows to forecast.
        history : series, list of series or None, default=None
            Other rows to continue, in place of those that the model has seen.
        exog : array, frame, list of them or None, default=None
            The inputs for the rows to forecast. With `history`, the history's rows come first,
            unless both are pandas objects, which are matched by label.

        Returns
        -------
        array, Series, DataFrame or list of them
            The forecast, in the form of the series.
        """
        forecasts, labels, many = self._forecast(horizon, history, exog)
        return _wrapped(forecasts.point, labels, many)

    def forecast_interval(
        self, horizon: int, *, level: float = 0.9, history: Any = None, exog: Any = None
    ) -> tuple[Any, Any]:
        """Forecast the bounds that hold a share of future values.

        Parameters
        ----------
        horizon : int
            The number of rows to forecast.
        level : float, default=0.9
            The share, between 0 and 1.
        history : series, list of series or None, default=None
            Other rows to continue, in place of those that the model has seen.
        exog : array, frame, list of them or None, default=None
            The inputs for the rows to forecast. With `history`, the history's rows come first,
            unless both are pandas objects, which are matched by label.

        Returns
        -------
        lower, upper : array, Series, DataFrame or list of them
            Each has the form of `forecast`, which lies between them.
        """
        level = check_real("level", level, above=0, below=1)
        forecasts, labels, many = self._forecast(horizon, history, exog)
        lower, upper = forecasts.bounds(level)
        return _wrapped(lower, labels, many), _wrapped(upper, labels, many)

    def forecast_quantiles(
        self, horizon: int, quantiles: Any, *, history: Any = None, exog: Any = None
    ) -> Any:
        """Forecast quantiles of future values. They never cross.

        Parameters
        ----------
        horizon : int
            The number of rows to forecast.
        quantiles : float or sequence of float
            Distinct levels between 0 and 1.
        history : series, list of series or None, default=None
            Other rows to continue, in place of those that the model has seen.
        exog : array, frame, list of them or None, default=None
            The inputs for the rows to forecast. With `history`, the history's rows come first,
            unless both are pandas objects, which are matched by label.

        Returns
        -------
        array, DataFrame or list of them
            For an array, its forecast's shape after an axis of quantiles. For a Series, one
            column per quantile. For a DataFrame, (column, quantile) columns.
        """
        given = np.atleast_1d(np.asarray(quantiles, object)).tolist()
        levels = [check_real("quantiles", level, above=0, below=1) for level in given]
        if not levels or len(set(levels)) < len(levels):
            raise ValueError(f"quantiles must be one or more distinct levels; got {quantiles!r}")
        forecasts, labels, many = self._forecast(horizon, history, exog, len(levels), "quantiles")
        values = np.stack([forecasts.quantile(level) for level in levels])
        return _wrapped_versions(values, pd.Index(levels, name="quantile"), labels, many)

    def sample(
        self,
        horizon: int,
        n_paths: int,
        *,
        history: Any = None,
        exog: Any = None,
        random_state: Seed = None,
    ) -> Any:
        """Draw possible futures, whose quantiles at each step are those of `forecast_quantiles`.

        Steps are correlated as the model's errors were. Columns and series are drawn independently.

        Parameters
        ----------
        horizon : int
            The number of rows to forecast.
        n_paths : int
            The number of futures.
        history : series, list of series or None, default=None
            Other rows to continue, in place of those that the model has seen.
        exog : array, frame, list of them or None, default=None
            The inputs for the rows to forecast. With `history`, the history's rows come first,
            unless both are pandas objects, which are matched by label.
        random_state : int, generator or None, default=None
            Seeds the draws.

        Returns
        -------
        array, DataFrame or list of them
            For an array, its forecast's shape after an axis of paths. For a Series, one column
            per path. For a DataFrame, (column, path) columns.
        """
        n_paths, rng = check_int("n_paths", n_paths, at_least=1), make_rng(random_state)
        forecasts, labels, many = self._forecast(horizon, history, exog, n_paths, "paths")
        keys = pd.RangeIndex(n_paths, name="path")
        return _wrapped_versions(forecasts.paths(n_paths, rng), keys, labels, many)

    def fitted_values(self) -> Any:
        """Forecast each training row from the rows before it.

        The model has learnt these rows, so use `backtest` to measure its accuracy.

        Returns
        -------
        array, Series, DataFrame or list of them
            In the form of the series given to `fit`, with NaN where there is no forecast.
        """
        return self._wrapped_past(self._fitted_rows())

    def residuals(self) -> Any:
        """Subtract `fitted_values` from the training rows.

        Returns
        -------
        array, Series, DataFrame or list of them
            In the form of the series given to `fit`, with NaN where either is missing.
        """
        return self._wrapped_past(self._training().values - self._fitted_rows())

    @all_or_nothing
    def _fit(self: Model, panel: list[Series], many: bool, horizon: int | None = None) -> Model:
        """Fit for the model's own horizon if it has one, and otherwise for `horizon`."""
        if self.horizon is not None:
            horizon = check_int("horizon", self.horizon, at_least=1)
        self.training_ = rows = Joined.of(panel)
        self.training_forms_ = Forms.of([series.labels for series in panel])
        self.forms_, self.many_ = self.training_forms_.latest(), many
        self.n_features_in_, self.n_exog_ = rows.values.shape[1], rows.exog.shape[1]
        self.seen_, self.marks_, self.flagged_ = rows.seen(), Marks.of(rows), Flagged.none()
        self._floor(self.seen_)
        _require_some_values(panel, self.seen_, "y")
        self._learn_panel(panel, horizon)
        self._warn_of_thin(panel, self.seen_, "y", many)
        return self

    def _forecast(
        self, horizon: int, history: Any, exog: Any, count: int = 0, what: str = ""
    ) -> tuple[Forecasts, list[Labels], bool]:
        """Return forecasts, labels and whether they are a list, given room for `count` versions."""
        self._require_fitted()
        horizon = check_int("horizon", horizon, at_least=1)
        panel = None
        if history is None:
            many, labels, seen = self.many_, self.labels_, self.seen_
            futures = split_exog(exog, len(labels)) if many else [exog]
        else:
            panel, futures = read_history(history, exog, horizon, self.forms_.distinct[0])
            many, labels = is_many(history), [series.labels for series in panel]
            seen = self._beside_own(self._other_rows(panel, "history").seen())
            _require_some_values(panel, seen, "history")
        size = horizon * len(labels) * self.n_features_in_
        require_memory(
            size * (200 * (1 + self.n_exog_) + 64 * count),
            f"horizon={horizon:,}" + f" with {count:,} {what}" * (count > 0),
            "forecast fewer steps" + f" or {what}" * (count > 0),
        )
        if exog is None and not self.n_exog_:
            futures = [np.empty((horizon, 0))] * len(labels)
        else:
            futures = [
                read_future_exog(future, own, self.n_exog_, n_rows, horizon)
                for future, own, n_rows in zip(futures, labels, seen.n_rows.tolist(), strict=True)
            ]
        forecasts = self._predict(panel, futures, horizon)
        if panel is not None:
            self._warn_of_thin(panel, seen, "history", many)
        return self._finished(forecasts, seen), labels, many

    def _backtest(
        self, panel: list[Series], origins: list[Array], horizon: int, *, own: bool
    ) -> Forecasts:
        """Return the forecasts of `_from_origins` as users get them."""
        seen = self._other_rows(panel, "y").seen_before(origins)
        forecasts = self._from_origins(panel, origins, horizon, own=own)
        return self._finished(forecasts, seen if own else self._beside_own(seen))

    def _other_rows(self, panel: list[Series], name: str) -> Joined:
        for series in panel:
            require_widths(series, self.n_features_in_, self.n_exog_, name)
        return Joined.of(panel)

    def _beside_own(self, seen: Seen) -> Seen:
        """A model of one series takes other rows for that series, so its own signs count too."""
        return seen if self.many_ else replace(seen, negative=seen.negative | self.seen_.negative)

    def _floor(self, seen: Seen) -> Array:
        """Return the least forecast, by (origin, column)."""
        rule = self.nonnegative
        if isinstance(rule, bool | np.bool_):
            return np.full(seen.negative.shape, 0 if rule else -np.inf)
        if not isinstance(rule, str) or rule != "auto":
            raise ValueError(f"nonnegative must be 'auto', True or False; got nonnegative={rule!r}")
        return np.where(seen.negative, -np.inf, 0)

    def _finished(self, forecasts: Forecasts, seen: Seen) -> Forecasts:
        """Apply the floor, and the plain rule for columns with too few values."""
        floor, thin = self._floor(seen)[:, None], (seen.n_values < self._least_values)[:, None]
        last = seen.last[:, None]

        def finish(values: Array) -> Array:
            if thin.any():
                values = np.where(thin, values - forecasts.point + last, values)
            return np.maximum(values, floor)

        return Forecasts(
            finish(forecasts.point), lambda z: finish(forecasts.at(z)), forecasts.persistence
        )

    def _warn_of_thin(self, panel: list[Series], seen: Seen, name: str, many: bool) -> None:
        thin, empty = seen.n_values < self._least_values, seen.n_values == 0
        if not thin.any():
            return
        labels = [series.labels for series in panel]
        kinds = {
            "there are no values in {}, so the forecast is NaN": empty,
            f"there are fewer than {self._least_values} values in {{}}, so the forecast repeats "
            "the last one": thin & ~empty,
        }
        parts = [
            text.format(list_columns(chosen, labels, name, many))
            for text, chosen in kinds.items()
            if chosen.any()
        ]
        warnings.warn("; ".join(parts), stacklevel=5 if name == "y" else 4)

    def _training(self) -> Joined:
        self._require_fitted()
        if self.training_ is None:
            raise ValueError(
                "this model comes from a file of format version 1, which does not hold the "
                "training rows; fit it again to get fitted values and residuals"
            )
        return self.training_

    def _training_panel(self) -> list[Series]:
        return self._training().panel(self.training_forms_.each())

    def _fitted_rows(self) -> Array:
        rows = self._training()
        seen = rows.seen_before([np.arange(n) for n in rows.lengths])
        fitted = np.concatenate(self._fitted())
        fitted = np.where(seen.n_values < self._least_values, seen.last + 0 * fitted, fitted)
        floor = self._floor(rows.seen()).repeat(rows.lengths, axis=0)
        return np.maximum(fitted, floor)

    def _wrapped_past(self, values: Array) -> Any:
        parts = list(map(wrap_past, self.training_forms_.each(), self._training().split(values)))
        return parts if self.many_ else parts[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        return tags


def _require_some_values(panel: list[Series], seen: Seen, name: str) -> None:
    """Refuse a panel with no values at all, and a series that has values but lacks an input."""
    if not seen.n_values.any():
        require_values(panel, name)
    if panel[0].exog.shape[1]:
        for i in np.flatnonzero(seen.n_values.any(axis=1)):
            if (empty := np.isnan(panel[i].exog).all(axis=0)).any():
                where = f" in {name}[{i}]" * (len(panel) > 1)
                raise ValueError(f"column {empty.argmax()} of exog has no values{where}")


def _wrapped(values: Array, labels: list[Labels], many: bool) -> Any:
    parts = [own.wrap(rows) for own, rows in zip(labels, values, strict=True)]
    return parts if many else parts[0]


def _wrapped_versions(values: Array, keys: pd.Index, labels: list[Labels], many: bool) -> Any:
    parts = [wrap_versions(own, values[:, i], keys) for i, own in enumerate(labels)]
    return parts if many else parts[0]
