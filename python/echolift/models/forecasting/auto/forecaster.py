"""The forecaster that needs no settings."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...._core import gate as core
from ...._core import panels
from ...._engine.folds import thinned
from ...._utils.docstrings import documented_like
from ...._utils.params import check_bool, check_choice
from ...._utils.runtime import one_blas_thread, progress_bar, require_memory
from ...._utils.scaling import ColumnScaler
from ...._utils.seeds import first_seed
from ...._utils.typing import Array, Report, Seed
from ..base import Forecaster
from ..esn import ESNForecaster
from ..intervals import Forecasts
from ..outliers import Outliers, input_ranges, warn_of_far_inputs, warn_of_outlying_inputs
from ..panel import Panel
from ..seasons import check_periods
from .calibration import QuantileScaling
from .correction import Extras, learn_correction
from .cycles import Cycles
from .effects import Effects, Shift
from .explanation import input_sources, write_parts
from .gate import NO_WEIGHTS, Outlook, Requests, shipped_gate
from .network import BlendedNetwork
from .trial import Trial

_POINTS = ("auto", "median", "mean")
_MOST_SERIES = 3000
# With fewer values than this, or fewer horizons of them, held-out rows could show next to nothing.
_FEWEST_VALUES, _FEWEST_HORIZONS = 200, 8


def training_sample(n_series: int) -> Array:
    """Return the series that a model learns from. The others only get forecasts."""
    return thinned(n_series, _MOST_SERIES)


@documented_like(ESNForecaster)
class AutoForecaster(Forecaster):
    """Forecasts one series or very many, of any length, with nothing to choose.

    One pass over a series gives its levels, seasons and drifts. A small network, which has learnt
    synthetic series, mixes them according to how well each has forecast this series before. A ridge
    readout corrects that as far as held-out rows justify, and on a long series an echo state
    network joins in if it pays.

    Parameters
    ----------
    horizon : int or None, default=None
        The steps to learn. None is two of the shortest season, and at least 12 if the series is
        long enough. The model can forecast further.
    season : int, sequence of int or "auto", default="auto"
        The rows per cycle of each season, or 1 for none. "auto" takes those of the calendar and
        any that the values show.
    point : {"auto", "median", "mean"}, default="auto"
        What `forecast` gives. Means add up over series and steps. "auto" is the median, or the mean
        for intermittent demand, whose median is mostly zero.
    prior : bool, default=True
        False learns from the given rows alone, which suits only many or long series.
    random_state : int, generator or None, default=None
        Seeds the random units for inputs and for long series. None is 0, so that fits repeat.

    Attributes
    ----------
    horizon_ : int
        The steps that were learnt.
    seasons_ : list of int
        The periods in use, in rows.
    members_ : list of str
        What takes part: the trained gate as "prior", the correction as "own rows", and "network".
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

    _shapes = {"effects_.terms.signals.usual": ("exog",), "input_ranges_": (2, "exog")}

    def __init__(
        self,
        horizon: int | None = None,
        *,
        season: int | Sequence[int] | str = "auto",
        holidays: str | None = None,
        nonnegative: bool | str = "auto",
        point: str = "auto",
        absent: str = "auto",
        prior: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def seasons_(self) -> list[int]:
        """The periods in use, in rows."""
        return list(self.cycles_.periods)

    @property
    def members_(self) -> list[str]:
        """The names of what makes the forecast."""
        taking_part = {
            "prior": self.gate_.layers[0].any(),
            "own rows": self.weights_.size > 0 or not self.gate_.layers[0].any(),
            "network": self.network_ is not None,
        }
        return [name for name, present in taking_part.items() if present]

    @documented_like(Forecaster.forecast)
    def explain(
        self, horizon: int, *, history: Any = None, exog: Any = None, past: Any = None
    ) -> Any:
        """Split each forecast into parts that add up to it.

        An input's part is what it changes, compared with its usual value. The rest holds the
        correction, the network, the bounds, and the distance from the median to the mean.

        Returns
        -------
        table
            A row per series and step, with the columns level, season, one per input, holidays and
            rest. Ids and times are columns if the series came in a long table, and otherwise the
            index.
        """
        forecasts, ahead = self._forecast(horizon, history, exog, past)
        assert forecasts.parts is not None
        return write_parts(ahead, forecasts.point, forecasts.parts(), self._sources())

    def _learn(self, panel: Panel, horizon: int | None) -> None:
        check_bool("verbose", self.verbose)
        check_choice("point", self.point, _POINTS)
        prior, given = check_bool("prior", self.prior), check_periods(self.season)
        seed = 0 if self.random_state is None else first_seed(self.random_state)
        require_memory(1000 * max(given or [0]), f"season={self.season!r}", "use a shorter one")
        whole = panel
        if len(panel) > _MOST_SERIES:
            panel = panel.pick(training_sample(len(panel)))
        self.cycles_ = Cycles.of(panel, given)
        periods = self.seasons_
        if horizon is None:
            usual = max(2 * min(periods, default=0), 12)
            horizon = max(min(usual, 96, int(np.median(panel.lengths)) // 5), 1)
        self.horizon_ = horizon
        self.gate_ = shipped_gate() if prior else shipped_gate().untrained()
        self.extras_, self.weights_ = Extras(ColumnScaler(0)), NO_WEIGHTS
        self.calibration_ = QuantileScaling.none()
        self.effects_: Effects | None = None
        self.network_: BlendedNetwork | None = None
        self.input_ranges_ = np.empty((2, 0))
        enough = panel.values.size >= max(_FEWEST_VALUES, _FEWEST_HORIZONS * horizon)
        if panel.exog.size:
            with one_blas_thread():
                self.effects_ = Effects.fit(panel, periods, self.holidays_, horizon, seed)
            outlying = self.effects_.terms.signals.is_outlying(whole.exog)
            warn_of_outlying_inputs(whole, outlying, "exog")
            self.input_ranges_ = input_ranges(np.where(outlying, np.nan, whole.exog))
        if enough or not prior or panel.past.size:
            with one_blas_thread():
                self._learn_own_rows(panel, seed)

    def _learn_own_rows(self, panel: Panel, seed: int) -> None:
        panel, _ = self._adjusted(panel, panel.lengths)
        trial = Trial.of(panel, self.horizon_)
        if not len(trial.rows):
            return
        self.extras_, truth = Extras.of(panel, trial), panels.trial_truth(trial, panel)
        outlook = self._outlook(panel, trial.series, trial.rows, trial.steps, None)
        self.weights_, moves = learn_correction(trial, outlook, truth, tested=self.prior)
        self.network_, outlook = BlendedNetwork.of(panel, trial, outlook.moved(moves), seed)
        self.calibration_ = QuantileScaling.of(trial, outlook, truth)

    def _adjusted(self, panel: Panel, known: Array) -> tuple[Panel, Shift | None]:
        """Take out the effect of the inputs, as each series' first `known` rows show it."""
        if self.effects_ is None:
            return panel, None
        shift = self.effects_.shift(panel, known)
        return replace(panel, values=shift.removed(panel.values)), shift

    def _outlook(
        self,
        panel: Panel,
        series: Array,
        rows: Array,
        steps: Array,
        weights: Array | None,
        report: Report = None,
    ) -> Outlook:
        table = self.cycles_.table(panel, int(steps.max()))
        extras = self.extras_.at(panel, series, rows)
        requests = Requests(series, rows, steps, extras, panel.past.shape[1] if extras.size else 0)
        floors = isinstance(self.nonnegative, str) or bool(self.nonnegative)
        outlook = self.gate_.forecast(table, requests, floors, self.horizon_, weights, report)
        return outlook._replace(by_mean=self.point == "mean")

    def _outliers(self) -> Outliers:
        given = self._all_rows()
        panel, shift = self._adjusted(given, given.lengths)
        expected = np.full(panel.values.shape, np.nan)
        core.find_outliers(self.cycles_.table(panel, 0), expected, None)
        places, columns = found = np.nonzero(~np.isnan(expected))
        expected = expected if shift is None else shift.restored(expected)
        series, rows = (own[places] for own in panel.row_places())
        return Outliers(series, columns, rows, given.values[found], expected[found])

    def _predict(self, panel: Panel | None, future_exog: Array, horizon: int) -> Forecasts:
        panel = self._all_rows() if panel is None else panel
        lengths, everyone = panel.lengths, np.arange(len(panel))
        if self.effects_ is not None:
            names = self.rows_.joined.form.input_names("exog")
            warn_of_far_inputs(future_exog, self.input_ranges_, names)
            future = future_exog.reshape(-1, future_exog.shape[2])
            panel = panel.appended(everyone.repeat(horizon), exog=future)
        return self._forecasts(panel, everyone, lengths, lengths, horizon)

    def _from_origins(
        self, panel: Panel, series: Array, rows: Array, horizon: int, own: bool
    ) -> Forecasts:
        firsts = rows[series.searchsorted(np.arange(len(panel)))]
        return self._forecasts(panel, series, rows, firsts, horizon)

    def _fitted(self, panel: Panel) -> Array:
        return self._forecasts(panel, *panel.row_places(), panel.lengths, 1).point[:, 0]

    def _forecasts(
        self, panel: Panel, series: Array, rows: Array, known: Array, horizon: int
    ) -> Forecasts:
        """Forecast from `rows` of `series`. Each one's first `known` rows show its effects."""
        given, (panel, shift) = panel, self._adjusted(panel, known)
        steps, count = np.arange(1, horizon + 1)[None], len(rows) * panel.values.shape[1]
        with (
            progress_bar(self.verbose, count, "forecast", "origin") as progress,
            progress.part(count) as report,
        ):
            outlook = self._outlook(panel, series, rows, steps, self.weights_, report)
        if self.network_ is not None:
            outlook = self.network_.blended(panel, series, rows, outlook)
        by_median = check_choice("point", self.point, _POINTS) == "median"
        point = outlook.median if by_median else outlook.centre
        forecasts = self.calibration_.forecasts(outlook, point, self.horizon_)
        parts = partial(np.stack, [outlook.level, outlook.season], axis=-1)
        if shift is None or self.effects_ is None:
            none = [(0, 0)] * 3 + [(0, len(set(self._sources())))]
            return forecasts._replace(parts=lambda: np.pad(parts(), none))
        ahead = (panel.offsets[series] + rows)[:, None] + np.arange(horizon)
        ahead = np.minimum(ahead, panel.offsets[series + 1, None] - 1)
        restored, effects = Shift(shift.factor[ahead], shift.amount[ahead]).restored, self.effects_
        point = restored(forecasts.point)

        def split() -> Array:
            shares = effects.shares(given, known, ahead, self._sources())
            added, own = shares * (point - forecasts.point)[..., None], parts()
            own[..., 1] += added[..., 0]
            return np.concatenate([own, added[..., 1:]], axis=-1)

        return forecasts._replace(point=point, at=lambda z: restored(forecasts.at(z)), parts=split)

    def _sources(self) -> list[Any]:
        return input_sources(self.rows_.joined, holidays=self.holidays_ is not None)

    def _of_means(self) -> AutoForecaster:
        return copy.copy(self).set_params(point="mean", verbose=False)
