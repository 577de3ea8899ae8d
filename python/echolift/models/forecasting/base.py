"""The front end that the forecasters share: reading, checking, labels and the form of results."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..._utils.estimator import Estimator, all_or_nothing
from ..._utils.params import check_bool, check_int, check_real, make_rng
from ..._utils.runtime import require_memory
from ..._utils.typing import Array, Seed
from .framing import Framed, Framing, in_given_rows
from .holidays import check_holidays
from .inputs import column_means
from .intervals import Forecasts
from .marks import Marks
from .outliers import Flagged
from .outputs import list_columns, wrap
from .reading import read_following, read_future, read_history, read_panel
from .rows import Forms, Joined, Seen
from .series import Labels, Series, require_inputs, require_values, require_widths

Model = TypeVar("Model", bound="Forecaster")
# Past inputs are delayed by the horizon, so they need one where nobody has named it.
_USUAL_HORIZON = 24


class TooShortError(ValueError):
    """A series with fewer rows than the settings need."""


class Forecaster(Estimator, ABC):
    """The public methods of every forecaster.

    A subclass has the parameters `horizon`, `season` and `nonnegative`, and supplies five abstract
    methods that work on float arrays. They must replace attributes, never change their contents.

    Every series reaches them in its own place, even one that is all NaN or has a single row. They
    need only not fail on those: the forecast of a column with no values is replaced by NaN, and
    that of one with fewer than `_least_values` is moved to its last value, keeping its spread.
    The floor at zero is also applied here. In an update, a series may have no rows at all.

    They get the rows of `Framing`: public holidays are among the `exog` columns, and so are past
    inputs and constants unless `_takes_past`. A subclass may have the parameter `holidays`.
    """

    horizon: int | None
    season: Any
    nonnegative: bool | str
    holidays: str | None = None
    horizon_: int
    flagged_: Flagged  # empty until a subclass replaces it

    # These are set before `_learn_panel` is called.
    many_: bool
    n_features_in_: int
    n_exog_: int  # the columns that the subclass gets
    framing_: Framing
    forms_: Forms  # the latest labels
    seen_: Seen  # at the end of each series; during `_take`, before the new rows
    marks_: Marks
    training_: Joined | None  # None in a file of format version 1
    training_forms_: Forms

    _least_values = 4
    _takes_past = True
    _shapes = {
        "n_features_in_": "columns",
        "n_exog_": "exog",
        "forms_.choices": ("series",),
        "training_forms_.choices": ("series",),
        "seen_.last": ("series", "columns"),
        "training_.values": ("rows", "columns"),
        "training_.exog": ("rows", "given exog"),
        "training_.past": ("rows", "past"),
        "framing_.n_exog": "given exog",
        "framing_.n_model_exog": "exog",
        "framing_.n_past": "past",
        "framing_.static": ("series", "constants"),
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
        labels = self.training_forms_.each()
        return in_given_rows(self.flagged_, labels).to_frame(labels)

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
        panel = read_panel(
            y, exog, "y", past=past, id_col=id_col, time_col=time_col, target_col=target_col
        )
        return self._fit(panel, panel[0].labels.many)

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
        panel = read_following(y, exog, past, self.labels_, self.framing_.static)
        rows, framed = self._other_rows(panel, "y"), self.framing_.frame(panel, following=True)
        seen = self.seen_
        self.seen_ = replace(seen, n_rows=seen.n_rows + self.framing_.surplus)  # the model's count
        learnt = self._take(framed.panel, learn)
        self.framing_ = self.framing_.after(panel, framed)
        self.seen_ = seen.followed_by(rows.seen())
        self.forms_ = Forms.of([series.labels for series in panel]).latest()
        if learnt:
            self.marks_ = self.marks_.extended(rows, self.seen_.n_rows)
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
        forecasts, ahead, many = self._forecast(horizon, history, exog, past)
        return _wrapped(forecasts.point, ahead, many)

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
        horizon : int
            The number of rows to forecast.
        level : float, default=0.9
            The share, between 0 and 1.
        history : any form that `fit` takes, default=None
            Other rows to continue, in place of those that the model has seen.
        exog : table, array, list or dict of them, or None, default=None
            The inputs for the rows to forecast, matched by id and time where both have them.
            Otherwise the rows of a `history` come first.
        past : any form that `fit` takes, default=None
            The past inputs of `history`, unless they are among its columns.

        Returns
        -------
        lower, upper : array, Series, DataFrame, or list or dict of them
            Each has the form of `forecast`, which lies between them.
        """
        level = check_real("level", level, above=0, below=1)
        forecasts, ahead, many = self._forecast(horizon, history, exog, past)
        lower, upper = forecasts.bounds(level)
        return _wrapped(lower, ahead, many), _wrapped(upper, ahead, many)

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
        horizon : int
            The number of rows to forecast.
        quantiles : float or sequence of float
            Distinct levels between 0 and 1.
        history : any form that `fit` takes, default=None
            Other rows to continue, in place of those that the model has seen.
        exog : table, array, list or dict of them, or None, default=None
            The inputs for the rows to forecast, matched by id and time where both have them.
            Otherwise the rows of a `history` come first.
        past : any form that `fit` takes, default=None
            The past inputs of `history`, unless they are among its columns.

        Returns
        -------
        array, DataFrame, or list or dict of them
            For an array, its forecast's shape after an axis of quantiles. For a Series, one
            column per quantile. For a DataFrame, (column, quantile) columns. A long table gets
            columns such as y_0.1.
        """
        given = np.atleast_1d(np.asarray(quantiles, object)).tolist()
        levels = [check_real("quantiles", level, above=0, below=1) for level in given]
        if not levels or len(set(levels)) < len(levels):
            raise ValueError(f"quantiles must be one or more distinct levels; got {quantiles!r}")
        forecasts, ahead, many = self._forecast(
            horizon, history, exog, past, len(levels), "quantiles"
        )
        values = np.stack([forecasts.quantile(level) for level in levels])
        return _wrapped_versions(values, pd.Index(levels, name="quantile"), ahead, many)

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

        Steps are correlated as the model's errors were. Columns and series are drawn independently.

        Parameters
        ----------
        horizon : int
            The number of rows to forecast.
        n_paths : int
            The number of futures.
        history : any form that `fit` takes, default=None
            Other rows to continue, in place of those that the model has seen.
        exog : table, array, list or dict of them, or None, default=None
            The inputs for the rows to forecast, matched by id and time where both have them.
            Otherwise the rows of a `history` come first.
        past : any form that `fit` takes, default=None
            The past inputs of `history`, unless they are among its columns.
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
        forecasts, ahead, many = self._forecast(horizon, history, exog, past, n_paths, "paths")
        keys = pd.RangeIndex(n_paths, name="path")
        return _wrapped_versions(forecasts.paths(n_paths, rng), keys, ahead, many)

    def fitted_values(self) -> Any:
        """Forecast each training row from the rows before it.

        The model has learnt these rows, so use `backtest` to measure its accuracy.

        Returns
        -------
        array, Series, DataFrame, or list or dict of them
            In the form of the series given to `fit`, with NaN where there is no forecast.
        """
        return self._wrapped_past(self._fitted_rows())

    def residuals(self) -> Any:
        """Subtract `fitted_values` from the training rows.

        Returns
        -------
        array, Series, DataFrame, or list or dict of them
            In the form of the series given to `fit`, with NaN where either is missing.
        """
        return self._wrapped_past(self._given_rows().values - self._fitted_rows())

    @all_or_nothing
    def _fit(self: Model, panel: list[Series], many: bool, horizon: int | None = None) -> Model:
        """Fit for the model's own horizon if it has one, and otherwise for `horizon`."""
        if self.horizon is not None:
            horizon = check_int("horizon", self.horizon, at_least=1)
        holidays, many = check_holidays(self.holidays), many or panel[0].labels.many
        panel = _with_usual_constants(panel)
        self.training_ = rows = Joined.of(panel)
        self.training_forms_ = Forms.of([series.labels for series in panel])
        self.forms_, self.many_ = self.training_forms_.latest(), many
        self.seen_, self.marks_, self.flagged_ = rows.seen(), Marks.of(rows), Flagged.none()
        self._floor(self.seen_)
        _require_some_values(panel, self.seen_, "y")
        require_inputs(rows.past, panel[0].labels.past_names, "past")
        delay = 0
        if not self._takes_past and rows.past.shape[1]:
            delay = horizon = horizon or int(np.clip(rows.lengths.max() // 8, 1, _USUAL_HORIZON))
        elif not self._takes_past and len(panel[0].static):
            delay = 1
        self.framing_ = Framing.of(rows, holidays, delay)
        self.n_features_in_, self.n_exog_ = rows.values.shape[1], self.framing_.n_model_exog
        framed = self.framing_.frame(panel)
        self._learn_panel(framed.panel, horizon)
        self.framing_ = self.framing_.after(panel, framed)
        self._warn_of_thin(panel, self.seen_, "y", many)
        return self

    def _forecast(
        self, horizon: int, history: Any, exog: Any, past: Any, count: int = 0, what: str = ""
    ) -> tuple[Forecasts, Forms, bool]:
        """Return forecasts, labels and whether they are many, given room for `count` versions."""
        self._require_fitted()
        horizon = check_int("horizon", horizon, at_least=1)
        framing, panel, framed = self.framing_, None, None
        if history is None:
            if past is not None:
                raise ValueError("past goes with history; give new rows and their past to update")
            many, forms, seen = self.many_, self.forms_, self.seen_
            tails, static = framing.tails, framing.static
        else:
            panel, exog = read_history(history, exog, past, horizon, self.forms_.distinct[0])
            many, forms = panel[0].labels.many, Forms.of([s.labels for s in panel]).latest()
            seen = self._beside_own(self._other_rows(panel, "history").seen())
            _require_some_values(panel, seen, "history")
            panel = self._with_constants(panel, "history")
            framed, _, tails = framing.frame(panel)
            static = np.array([series.static for series in panel])
        size = horizon * len(forms.choices) * self.n_features_in_
        require_memory(
            size * (200 * (1 + self.n_exog_) + 64 * count),
            f"horizon={horizon:,}" + f" with {count:,} {what}" * (count > 0),
            "forecast fewer steps" + f" or {what}" * (count > 0),
        )
        ahead = forms.ahead(horizon)
        futures = read_future(
            exog, ahead, horizon, framing.n_exog, seen.n_rows, static, own=panel is None
        )
        predict = partial(self._predict, framed)
        forecasts = framing.ahead(predict, futures, forms, ahead, (tails, static))
        if panel is not None:
            self._warn_of_thin(panel, seen, "history", many)
        return self._finished(forecasts, seen), ahead, many

    def _backtest(
        self, panel: list[Series], origins: list[Array], horizon: int, *, own: bool
    ) -> Forecasts:
        """Return the forecasts of `_from_origins` as users get them."""
        self._require_fitted()
        seen = self._other_rows(panel, "y").seen_before(origins)
        ask, panel = partial(self._from_origins, own=own), self._with_constants(panel, "y")
        forecasts = self.framing_.from_origins(ask, panel, origins, horizon)
        return self._finished(forecasts, seen if own else self._beside_own(seen))

    def _other_rows(self, panel: list[Series], name: str) -> Joined:
        """Check the widths of series that were read together."""
        framing = self.framing_
        require_widths(panel[0], self.n_features_in_, framing.n_exog, name, framing.n_past)
        return Joined.of(panel)

    def _with_constants(self, panel: list[Series], name: str) -> list[Series]:
        """Lend the constants of a lone fitted series to other rows of it."""
        static, coding = self.framing_.static, self.forms_.distinct[0].coding("static")
        if coding is None or len(panel[0].static) == static.shape[1]:
            return _with_usual_constants(panel, static)
        if len(static) > 1:
            raise ValueError(f"{name} must be a table with the constant columns {coding.names}")
        return [replace(series, static=static[0]) for series in panel]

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

    def _given_rows(self) -> Joined:
        self._require_fitted()
        if self.training_ is None:
            raise ValueError(
                "this model comes from a file of format version 1, which does not hold the "
                "training rows; fit it again to get fitted values and residuals"
            )
        return self.training_

    def _training(self) -> Joined:
        """Return the training rows as `_learn_panel` got them."""
        rows = self._given_rows()
        plain = self.framing_.keeps(self.training_forms_.distinct)
        return rows if plain else Joined.of(self._training_panel())

    def _training_panel(self) -> list[Series]:
        return self._framed_training().panel

    def _framed_training(self) -> Framed:
        panel = self._given_rows().panel(self.training_forms_.each())
        return self.framing_.frame(panel)

    def _fitted_rows(self) -> Array:
        rows = self._given_rows()
        seen = rows.seen_before([np.arange(n) for n in rows.lengths])
        fitted = np.concatenate(self._framed_training().given_rows(self._fitted()))
        fitted = np.where(seen.n_values < self._least_values, seen.last + 0 * fitted, fitted)
        floor = self._floor(rows.seen()).repeat(rows.lengths, axis=0)
        return np.maximum(fitted, floor)

    def _wrapped_past(self, values: Array) -> Any:
        return wrap(self.training_forms_, values, self._given_rows().lengths, self.many_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        return tags


def _with_usual_constants(panel: list[Series], fitted: Array | None = None) -> list[Series]:
    """Replace each missing constant by its mean over the `fitted` series, or else over these."""
    if not len(panel[0].static) or not np.isnan(own := np.array([s.static for s in panel])).any():
        return panel
    own = np.where(np.isnan(own), column_means(own if fitted is None else fitted), own)
    return [replace(series, static=row) for series, row in zip(panel, own, strict=True)]


def _require_some_values(panel: list[Series], seen: Seen, name: str) -> None:
    """Refuse a panel with no values at all, and a series that has values but lacks an input."""
    if not seen.n_values.any():
        require_values(panel, name)
    if panel[0].exog.shape[1]:
        for i in np.flatnonzero(seen.n_values.any(axis=1)).tolist():
            labels = panel[i].labels
            where = f" in {labels.called(name, i)}" * (len(panel) > 1)
            require_inputs(panel[i].exog, labels.exog_names, "exog", where)


def _wrapped(values: Array, ahead: Forms, many: bool, versions: pd.Index | None = None) -> Any:
    """Return (series, step, column) values, after which there may be an axis of `versions`."""
    count, horizon, *rest = values.shape
    rows = values.reshape(count * horizon, *rest)
    return wrap(ahead, rows, np.full(count, horizon), many, versions)


def _wrapped_versions(values: Array, keys: pd.Index, ahead: Forms, many: bool) -> Any:
    return _wrapped(np.moveaxis(values, 0, -1), ahead, many, keys)
