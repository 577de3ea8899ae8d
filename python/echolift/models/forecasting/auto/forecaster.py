"""The forecaster that needs no settings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._utils.params import check_bool, draw_seed, make_rng
from ...._utils.runtime import one_blas_thread, progress_bar, require_memory
from ...._utils.typing import Array, Seed
from ...._utils.validation import as_block
from ..base import Forecaster
from ..cleaning import clean, window_rows
from ..extrapolation import input_ranges, warn_of_far_inputs
from ..intervals import Forecasts
from ..outliers import Outliers
from ..panel import NewRows, Panel
from .calibration import ErrorLaw
from .effects import LAGS, Effects, Shift
from .learning import learn
from .members import choose_members
from .model import FlatSeries
from .periods import check_periods, find_periods
from .prior import Prior, shipped_prior
from .validation import HeldOut, training_sample
from .windows import Origins

_MOST_STEPS = 400  # that have a correction of their own


class AutoForecaster(Forecaster):
    """Forecasts one series or very many, of any length, with nothing to choose.

    At each origin it takes out the seasons, sets outliers aside, and lifts a summary of the latest
    rows through random units. One readout then gives every step. It starts from a prior that has
    learnt synthetic series, and moves towards the given rows as far as held-out ones justify. On a
    long series a reservoir joins in, if it pays.

    Parameters
    ----------
    horizon : int or None, default=None
        The steps to learn. None is two of the shortest season, and at least 12 if the series is
        long enough. The model can forecast further.
    season : int, sequence of int or "auto", default="auto"
        The rows per cycle of each season, or 1 for none. "auto" takes those of the calendar and
        any that the values show.
    holidays : str or None, default=None
        A country such as "DE", or a part of one such as "US-CA", whose public holidays become
        inputs. It needs dates, and the `holidays` extra.
    nonnegative : bool or "auto", default="auto"
        Whether forecasts and bounds stay at or above 0. "auto" keeps them so while the data are.
    prior : bool, default=True
        False learns from the given rows alone, which suits only many or long series.
    random_state : int, generator or None, default=None
        Seeds the reservoirs that long series get. None is 0, so that fits repeat.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    horizon_ : int
        The steps that were learnt.
    seasons_ : list of int
        The periods in use, in rows.
    members_ : list of str
        What makes the forecast: "prior", "own rows" if they moved the readout, and on long series
        "lags", "reservoir" or "network".
    outliers_ : DataFrame
        The values that were set aside, and what stood in for each.

    Examples
    --------
    >>> import numpy as np
    >>> from echolift import AutoForecaster
    >>> model = AutoForecaster(horizon=4).fit(np.tile([10.0, 30, 20, 40], 8))
    >>> model.seasons_
    [4]
    >>> model.forecast(4).round()
    array([10., 30., 20., 40.])
    """

    _shapes = {
        "effects_.coef": ("columns", "terms"),
        "effects_.terms.reach": ("exog",),
        "input_ranges_": (2, "exog"),
    }

    def __init__(
        self,
        horizon: int | None = None,
        *,
        season: int | Sequence[int] | str = "auto",
        holidays: str | None = None,
        nonnegative: bool | str = "auto",
        prior: Any = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.horizon = horizon
        self.season = season
        self.holidays = holidays
        self.nonnegative = nonnegative
        self.prior = prior
        self.random_state = random_state
        self.verbose = verbose

    @property
    def seasons_(self) -> list[int]:
        """The periods in use, in rows."""
        return list(self.model_.periods)

    @property
    def members_(self) -> list[str]:
        """The names of what makes the forecast."""
        names = ["prior"] * self.model_.prior.has_forecasts
        names += ["own rows"] * any(weights is not None for weights in self.model_.corrections)
        return names + [share.member.name for share in self.shares_]

    def _learn(self, panel: Panel, horizon: int | None) -> None:
        step = panel.calendar.grid_of(0).step
        self._learn_rows(panel, step.seasonal_periods() if step else (), horizon)
        self.input_ranges_ = input_ranges(panel.exog)

    def _learn_rows(self, rows: Panel, calendar: Sequence[int], horizon: int | None) -> None:
        check_bool("verbose", self.verbose)
        prior, periods = self._prior(), check_periods(self.season)
        chosen = training_sample(len(rows.lengths))
        sample = rows if len(chosen) == len(rows.lengths) else rows.pick(chosen)
        periods = find_periods(sample, calendar) if periods is None else periods
        # A period that no window can show would only make the windows longer.
        require_memory(
            1000 * max(periods, default=0), f"season={self.season!r}", "use a shorter one"
        )
        if horizon is None:
            usual = max(2 * min(periods, default=0), 12)
            horizon = max(min(usual, 96, int(np.median(sample.lengths)) // 5), 1)
        self.horizon_ = horizon
        with one_blas_thread():
            self.effects_ = Effects.fit(sample, periods) if rows.exog.shape[1] else None
            source, _ = self._source(sample, sample.offsets[1:])
            whole = _origins(sample, np.arange(len(chosen)), sample.lengths)
            columns = whole.pick(training_sample(len(whole.ends)))
            held = HeldOut.of(*columns, min(horizon, _MOST_STEPS))
            self.model_, tested = learn(
                prior, source, held, periods, trusted=self.prior is not False
            )
            seed = draw_seed(make_rng(0 if self.random_state is None else self.random_state))
            self.shares_, outlook = choose_members(source, held, tested, periods, seed)
            self.errors_ = ErrorLaw.fit(prior, outlook, tested.truth, tested.tests)

    def _kept_rows(self) -> int:
        """Return how many of a series' latest rows its forecast depends on."""
        needed = [share.member.least_rows for share in self.shares_]
        return max([window_rows(self.model_.periods), *needed]) + LAGS

    def _prior(self) -> Prior:
        if isinstance(self.prior, Prior):  # from `train_prior`, as the benchmarks and tests pass
            return self.prior
        prior = shipped_prior()
        return prior if check_bool("prior", self.prior) else prior.without_forecasts()

    def _source(self, rows: Panel, stops: Array) -> tuple[FlatSeries, Shift | None]:
        """Return the series without their inputs' effect, as the rows before `stops` show it."""
        shift = None if self.effects_ is None else self.effects_.shift(rows, stops)
        values = rows.values if shift is None else shift.removed(rows.values)
        return FlatSeries(as_block(values.T).ravel(), rows.offsets, rows.past, rows.static), shift

    def _outliers(self) -> Outliers:
        rows = self._all_rows()
        shift = None if self.effects_ is None else self.effects_.shift(rows, rows.offsets[1:])
        values = rows.values if shift is None else shift.removed(rows.values)
        expected = clean(values, self.model_.periods, rows.offsets)
        places, columns = found = np.nonzero((expected != values) & ~np.isnan(values))
        expected = expected if shift is None else shift.restored(expected)
        series, numbers = (own[places] for own in rows.row_places())
        return Outliers(series, columns, numbers, rows.values[found], expected[found])

    def _take(self, new_rows: NewRows, learn: bool | None) -> bool:
        if learn:
            self._learn_rows(self._all_rows(), self.model_.periods, self.horizon_)
        return bool(learn)

    def _predict(self, panel: Panel | None, future_exog: Array, horizon: int) -> Forecasts:
        rows = _tails(self._all_rows() if panel is None else panel, self._kept_rows())
        lengths, everyone = rows.lengths, np.arange(len(rows))
        if self.effects_ is not None:
            names = self.rows_.base.form.input_names("exog")
            warn_of_far_inputs(future_exog, self.input_ranges_, names, stacklevel=4)
            rows = rows.appended(everyone.repeat(horizon), exog=np.concatenate(future_exog))
        return self._forecasts(rows, everyone, lengths, lengths, horizon)

    def _from_origins(
        self, panel: Panel, series: Array, rows: Array, horizon: int, own: bool
    ) -> Forecasts:
        firsts = rows[series.searchsorted(np.arange(len(panel)))]
        return self._forecasts(panel, series, rows, firsts, horizon)

    def _fitted(self) -> Array:
        rows = self._training_rows()
        return self._forecasts(rows, *rows.row_places(), rows.lengths, 1).point[:, 0]

    def _forecasts(
        self, rows: Panel, series: Array, times: Array, known: Array, horizon: int
    ) -> Forecasts:
        """Forecast from `times` in `series`. Each one's first `known` rows show its effects."""
        origins, shape = _origins(rows, series, times), (len(times), rows.values.shape[1])
        with (
            one_blas_thread(),
            progress_bar(self.verbose, len(origins.ends), "forecast", "origin") as progress,
        ):
            source, shift = self._source(rows, rows.offsets[:-1] + known)
            outlook = self.model_.forecast(source, origins, horizon, progress)
            for share in self.shares_:
                outlook = share.applied(outlook, share.member.forecast(source, origins, horizon))
        forecasts = self.errors_.forecasts(outlook, shape)
        if shift is None:
            return forecasts
        ahead = (rows.offsets[series] + times)[:, None] + np.arange(horizon)
        ahead = np.minimum(ahead, rows.offsets[series + 1, None] - 1)
        restored = Shift(shift.factor[ahead], shift.amount[ahead]).restored
        return Forecasts(
            restored(forecasts.point), lambda z: restored(forecasts.at(z)), forecasts.persistence
        )


def _tails(rows: Panel, most_rows: int) -> Panel:
    """Return each series from `most_rows` before the last value of its stalest column."""
    if rows.lengths.max() <= most_rows:
        return rows
    stops = rows.offsets[1:]
    for column in rows.values.T if np.isnan(rows.values[stops - 1]).any() else ():
        known = np.r_[-1, np.flatnonzero(~np.isnan(column))]
        last = known[known.searchsorted(rows.offsets[1:]) - 1]
        stops = np.where(last >= rows.offsets[:-1], np.minimum(stops, last + 1), stops)
    starts = np.maximum(stops - rows.offsets[:-1] - most_rows, 0)
    return rows.pick(np.arange(len(rows)), starts=starts)


def _origins(rows: Panel, series: Array, times: Array) -> Origins:
    """Return the origins in every column, ordered by (origin, column)."""
    columns = np.arange(rows.values.shape[1]) * len(rows.values)
    begins = rows.offsets[series, None] + columns
    return Origins(begins.ravel(), (begins + times[:, None]).ravel())
