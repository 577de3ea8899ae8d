"""The echo state network as a forecaster."""

from __future__ import annotations

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import clone

from ...._core import preparation as core
from ...._engine.folds import Folds
from ...._utils.params import check_bool, check_int
from ...._utils.runtime import one_blas_thread, progress_bar
from ...._utils.typing import Array, Seed
from ....base import Expansion, Readout
from ...parts import with_default_parts
from ..base import Forecaster
from ..extrapolation import warn_of_far_inputs
from ..intervals import Forecasts
from ..outliers import Outliers
from ..panel import NewRows, Panel, offsets_of
from .calibration import Calibration, calibrate
from .design import Design
from .guard import Repair
from .inputs import InputScaling
from .intake import Intake, SeriesState, TakenRows, picked
from .network import TrackNetwork, Weights
from .options import MOST_DEFAULT_HORIZON, check_log, guard_season, list_options, seasons_of
from .penalties import Fitted
from .prediction import finished
from .selection import ROUNDS, Search
from .validation import ForecastFolds

_MOST_REFITS, _TESTED_SERIES = 4, 32  # for a readout that runs away
_ROWS_THAT_PROVE_GROWTH = 30
# Past inputs are delayed by the horizon, so they need one where nobody has named it.
_USUAL_HORIZON = 24


class ESNForecaster(Forecaster):
    """Forecasts raw series with one reservoir, lags and a readout.

    Scaling, level, trend, outliers, steps, missing values and absent timestamps are handled.
    Whatever is left as "auto" or None is chosen by forecasting the last 40% of the training rows
    from the rows before.

    A series is a 1-D or 2-D array, a Series or a DataFrame, with rows as time. A list of them, or
    a 3-D array, is many series that share one model.

    Parameters
    ----------
    reservoir : Expansion, scikit-learn transformer, "none" or None, default=None
        None is a `Reservoir` of 200 units, or 50 for under 500 values. "none" uses lags alone.
    readout : Readout, scikit-learn regressor or None, default=None
        None is `Ridge()`, with its alpha chosen on the held-out rows.
    horizon : int or None, default=None
        The steps that the model is chosen and trained for. It can forecast further.
    strategy : {"auto", "recursive", "direct"}, default="auto"
        Whether the readout gives one step, which is fed back, or the whole horizon.
    lags : int or "auto", default="auto"
        The latest rows that the readout sees beside the reservoir.
    trend : {"auto", "none", "local", "difference", "seasonal"}, default="auto"
        What values are measured from: the training mean, the mean of the lags, the last value, or
        the mean of the last season.
    log : bool or "auto", default="auto"
        Whether to model logarithms, for growth and seasons that scale with the level.
    channels : {"auto", "shared", "joint"}, default="auto"
        Whether each column goes through the same model alone, or all go through it together.
    season : int or "auto", default="auto"
        The rows in a cycle; 1 for none. It guides the lags, fills gaps and helps to find outliers.
    nonnegative : bool or "auto", default="auto"
        Whether forecasts and bounds stay at or above 0. "auto" keeps them there for as long as
        the data do.
    holidays : str or None, default=None
        A country, such as "DE", or a region, such as "US-CA", whose public holidays become inputs.
    absent : {"auto", "missing", "zero"}, default="auto"
        What a time with no row stands for: an unknown value, or no sale. "auto" is "missing", but
        refuses a table that looks like a log of sales.
    random_state : int, generator or None, default=None
        Seeds a reservoir that has no seed of its own.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    reservoir_ : Expansion
        The fitted reservoir.
    readout_ : Readout
        The fitted readout.
    gain_ : float
        The factor on the reservoir's features, which is small where they only add noise.
    horizon_, lags_ : int
        The horizon and the lags in use.
    strategy_, trend_, channels_ : str
        The settings in use.
    log_ : bool
        Whether logarithms are modelled.
    outliers_ : DataFrame
        The values that were set aside, and what stood in for each.

    Examples
    --------
    >>> import numpy as np
    >>> from echolift import ESNForecaster
    >>> y = 10 + np.sin(np.arange(120) * np.pi / 6)
    >>> model = ESNForecaster(horizon=4, random_state=0).fit(y)
    >>> model.forecast(4).round(1)
    array([10. , 10.5, 10.9, 11. ])
    """

    readout_: Readout
    intake_: Intake
    state_: SeriesState
    n_measured_: Array  # the first rows that give each series its scaling; 0 if some are lost
    noisy_states_: Array | None  # the states with training noise, if an update has learnt with it
    set_aside_: Outliers

    _keeps_states = True
    _shapes = {
        "n_measured_": ("series",),
        "state_.starts.columns": ("series", "columns", "fields"),
        "calibration_.sizes": ("steps", "series", "columns"),
    }

    def __init__(
        self,
        reservoir: Any = None,
        readout: Any = None,
        *,
        horizon: int | None = None,
        strategy: str = "auto",
        lags: int | str = "auto",
        trend: str = "auto",
        log: bool | str = "auto",
        channels: str = "auto",
        season: int | str = "auto",
        nonnegative: bool | str = "auto",
        holidays: str | None = None,
        absent: str = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.reservoir = reservoir
        self.readout = readout
        self.horizon = horizon
        self.strategy = strategy
        self.lags = lags
        self.trend = trend
        self.log = log
        self.channels = channels
        self.season = season
        self.nonnegative = nonnegative
        self.holidays = holidays
        self.absent = absent
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _design(self) -> Design:
        return self.intake_.design

    @property
    def strategy_(self) -> str:
        """Whether the readout is "direct" or "recursive"."""
        return "direct" if self._design.span > 1 or self.strategy == "direct" else "recursive"

    @property
    def lags_(self) -> int:
        """The number of latest rows that the readout sees."""
        return self._design.lags

    @property
    def trend_(self) -> str:
        """What values are measured from."""
        return self._design.trend

    @property
    def log_(self) -> bool:
        """Whether logarithms are modelled."""
        return self._design.log

    @property
    def channels_(self) -> str:
        """Whether the columns are "joint" or "shared"."""
        return "joint" if self._design.joint or self.channels == "joint" else "shared"

    def set_params(self, **params: Any) -> ESNForecaster:
        """Set parameters; `reservoir__leak_rate` and the like also work on the default parts.

        Parameters
        ----------
        **params : dict
            The new values, by name.

        Returns
        -------
        self
        """
        return super().set_params(**with_default_parts(self, params))

    def _learn(self, panel: Panel, horizon: int | None) -> None:
        if panel.past.shape[1]:
            horizon = horizon or int(np.clip(panel.lengths.max() // 8, 1, _USUAL_HORIZON))
        verbose, relative = check_bool("verbose", self.verbose), check_log(self.log)
        inputs = InputScaling.fit(panel, horizon or MOST_DEFAULT_HORIZON)
        given = inputs.folded(panel)[0]
        seasons = seasons_of(given, self.season)
        guarding = guard_season(given, seasons), relative
        repaired = Repair.of(given, core.measure_guards(given, *guarding), given.lengths).panel
        options = list_options(self, repaired, seasons, horizon)
        search = Search(repaired, options, inputs)
        # The search alternates BLAS calls with compiled loops, and their pools would fight.
        with progress_bar(verbose, len(ROUNDS), "choose", "round") as progress, one_blas_thread():
            choice = search.run(progress)

        self.reservoir_: Expansion = choice.reservoir
        self.gain_, self.horizon_ = choice.fitted.penalty.gain, options.horizon
        yielding = "level" if choice.design.trend == "none" and self.trend != "none" else "slope"
        bounds_season = min(seasons.evident, default=1)
        self.intake_ = Intake(choice.design, inputs, *guarding, bounds_season, yielding)
        taken, self.state_ = self._advance(self.intake_.measured(panel), panel, panel.lengths)
        self.set_aside_ = taken.repair.outliers(Outliers.none(), 0 * panel.lengths)
        self.n_measured_, self.noisy_states_ = panel.lengths, None
        reach = options.horizon * (1 if horizon else 4)
        self.calibration_: Calibration = calibrate(
            search.whole_holdout(choice, reach),
            choice.fitted.weights,
            self.state_.starts.columns,
            options.horizon,
        )

        network, origins = (
            TrackNetwork(self.reservoir_, taken.tracks),
            taken.tracks.training_origins(),
        )
        readout = search.readout_for(choice, len(origins))
        free = search.searches_alpha() and options.readout.candidate_alphas() is None
        for _ in range(_MOST_REFITS):
            self.readout_ = clone(readout)
            self._train(network, origins)
            if not (free and self._is_unstable(choice.fitted)):
                break
            readout.set_params(alpha=10 * readout.get_params()["alpha"])

    def _advance(
        self, state: SeriesState, panel: Panel, n_past: Array
    ) -> tuple[TakenRows, SeriesState]:
        taken = self.intake_.take(state, panel, n_past)
        return taken, taken.after(TrackNetwork(self.reservoir_, taken.tracks).ending_states())

    def _train(self, network: TrackNetwork, origins: Array) -> None:
        with progress_bar(self.verbose, len(origins), "fit") as progress, warnings.catch_warnings():
            if self.readout is None:  # The user chose no alpha, and the solver's way out is sound.
                warnings.simplefilter("ignore", LinAlgWarning)
            resume = self.readout_.__sklearn_is_fitted__()
            by_time = self.readout_.learns_online or (network.noisy and resume)
            blocks = network.blocks(origins, self.gain_, progress, by_time=by_time)
            self.readout_.fit_blocks(blocks, resume=resume)

    def _weights(self) -> Weights:
        return Weights.of(self.readout_, self.reservoir_.n_features_out_, self.gain_)

    def _is_unstable(self, fitted: Fitted) -> bool:
        """Tell whether the readout runs away, though no held-out rows have shown that it should.

        The last rows are in no fold's training, so a turn in them is learnt untested.
        """
        n_seen, horizon = self.state_.starts.n_seen, int(np.clip(4 * self.horizon_, 48, 400))
        series, rows = np.arange(min(len(n_seen), _TESTED_SERIES)), self._all_rows()
        unknown = np.full((len(series), horizon, rows.exog.shape[1]), np.nan)
        tracks = self.intake_.take_future(
            picked([self.state_], series), rows.pick(series), unknown
        ).tracks
        origins = core.ForecastOrigins(tracks, series, n_seen[series], None)

        def runs_away(weights: Weights) -> bool:
            scaled = TrackNetwork(self.reservoir_, tracks).forecast([weights], origins, horizon)
            return origins.first_runaway(scaled) < horizon

        may_grow = fitted.n_held >= _ROWS_THAT_PROVE_GROWTH
        return runs_away(self._weights()) and not (may_grow and runs_away(fitted.weights[-1]))

    def _take(self, new_rows: NewRows, learn: bool | None) -> bool:
        n_seen, lengths = self.state_.starts.n_seen, np.zeros_like(self.n_measured_)
        lengths[new_rows.series] = new_rows.panel.lengths
        panel = replace(new_rows.panel, offsets=offsets_of(lengths), static=self.rows_.base.static)
        self.state_.starts.scaled(panel)  # which refuses absurd values
        taken, self.state_ = self._advance(self.state_, panel, 0 * lengths)
        self.set_aside_ = taken.repair.outliers(self.set_aside_, n_seen)
        # Training goes on from the states that its noise has moved.
        network = TrackNetwork(self.reservoir_, taken.tracks, self.noisy_states_)
        if (young := (lengths > 0) & (n_seen < self.n_measured_)).any():
            self._restart(np.where(young, -1, np.arange(len(young))))
        learn = self.readout_.learns_online if learn is None else learn
        self.noisy_states_ = network.ending_states(noisy=True) if learn and network.noisy else None
        if not (learn and len(origins := taken.tracks.training_origins())):
            return False
        self.readout_ = copy.copy(self.readout_)
        self._train(network, origins)
        return True

    def _restart(self, kept: Array) -> None:
        """Take the changed series again from their first rows. New ones may come anywhere."""
        changed, n_old = np.flatnonzero(kept < 0), len(self.n_measured_)
        if not len(changed):
            return
        panel, places = self._all_rows().pick(changed), np.arange(len(kept))
        # The few rows that a new series begins with do not settle its scaling.
        wanted, sources = (
            np.maximum(self.rows_.raw.lengths, self._design.context),
            self.rows_.sources,
        )
        self.n_measured_ = np.where(sources < 0, wanted, self.n_measured_[sources])
        if (lost := self.n_measured_[changed] == 0).any():
            raise ValueError(
                f"{panel.called('y', int(lost.argmax()))} cannot be corrected, as the model comes "
                "from an old file that lacks some of its rows; fit it again on all the rows"
            )
        n_past = np.minimum(self.n_measured_[changed], panel.lengths)
        taken, state = self._advance(self.intake_.measured(panel.cut(n_past)), panel, n_past)
        order = np.where(kept < 0, n_old + changed.searchsorted(places), kept)
        self.state_, self.noisy_states_ = picked([self.state_, state], order), None
        self.calibration_ = self.calibration_.pick(sources)
        found = taken.repair.outliers(Outliers.none(), 0 * n_past)
        earlier = replace(
            self.set_aside_, series=sources.argsort()[-n_old:][self.set_aside_.series]
        )
        outliers = [earlier, replace(found, series=changed[found.series])]
        valid = np.append(kept[earlier.series] >= 0, np.ones(len(found.row), bool))
        self.set_aside_ = picked(outliers, valid)

    def _outliers(self) -> Outliers:
        return self.set_aside_

    def _before_first_rows(
        self, panel: Panel, n_past: Array, name: str | None
    ) -> tuple[SeriesState, Calibration]:
        """Start on whole series, of which `n_past` rows are known. The model's own have no name."""
        if name is None:
            return self.intake_.rewound(
                self.state_, np.arange(len(panel)), n_past
            ), self.calibration_
        if n_past.max() < self.lags_:
            raise ValueError(
                f"{name} is too short: it has {n_past.max()} rows, and the model needs {self.lags_}"
            )
        calibration = self.calibration_.pick(np.full(len(panel), -1))
        if self.many_:  # Nothing says which series these are, so each is measured by itself.
            return self.intake_.measured(panel.cut(n_past)), calibration
        return self.intake_.rewound(self.state_, 0 * n_past, n_past), calibration

    def _from_origins(
        self,
        panel: Panel,
        series: Array,
        rows: Array,
        horizon: int,
        own: bool,
        n_past: Array | None = None,
    ) -> Forecasts:
        n_past = rows[series.searchsorted(np.arange(len(panel)))] if n_past is None else n_past
        state, calibration = self._before_first_rows(
            panel, n_past, None if own else "y before start"
        )
        if panel.past.shape[1] and (lacking := len(self.intake_.inputs.lead_in) - horizon) > 0:
            panel = panel.appended(np.arange(len(panel)).repeat(lacking))
        taken = self.intake_.take(state, panel, n_past)
        return self._roll(taken, calibration, series, rows, horizon, self.verbose)

    def _predict(self, panel: Panel | None, future_exog: Array, horizon: int) -> Forecasts:
        state, calibration, base = self.state_, self.calibration_, self.rows_.base
        if panel is not None:
            state, calibration = self._before_first_rows(panel, panel.lengths, "history")
            state = self._advance(state, panel, panel.lengths)[1]
        taken = self.intake_.take_future(state, base if panel is None else panel, future_exog)
        names, ranges = base.form.input_names("exog"), self.intake_.inputs.ranges
        warn_of_far_inputs(taken.repair.given.exog[None], ranges, names, stacklevel=4)
        n_seen = state.starts.n_seen
        return self._roll(taken, calibration, np.arange(len(n_seen)), n_seen, horizon, False)

    def _roll(
        self,
        taken: TakenRows,
        calibration: Calibration,
        series: Array,
        rows: Array,
        horizon: int,
        verbose: bool,
    ) -> Forecasts:
        """Forecast from some of the rows that were taken, in one pass of the reservoir."""
        places = (taken.repair.given.offsets[:-1] - taken.before.starts.n_seen)[series] + rows
        origins = core.ForecastOrigins(taken.tracks, series, rows, taken.repair.maps[places])
        network = TrackNetwork(self.reservoir_, taken.tracks)
        with progress_bar(verbose, len(origins.rows), "backtest", "origin") as progress:
            scaled = network.forecast([self._weights()], origins, horizon, progress=progress)
        bounds = taken.bounds(series, rows, horizon, bool(self.nonnegative))[1:]
        return finished(scaled, origins, calibration, series, bounds)

    def _fitted(self) -> Array:
        panel = self._training_rows()
        series, rows = panel.row_places()
        fitted, late = np.full(panel.values.shape, np.nan), rows >= self._design.first_origin
        forecasts = self._from_origins(panel, series[late], rows[late], 1, True, panel.lengths)
        fitted[late] = forecasts.point[:, 0]
        return fitted

    def _check_state(self) -> None:
        super()._check_state()
        dynamics, base = self.reservoir_.compile(), self.rows_.base
        n_ahead = self.intake_.inputs.limits.shape[1] - base.past.shape[1]
        taken = self.intake_.take_future(
            self.state_, base, np.full((len(base), 1, n_ahead), np.nan)
        )
        network = TrackNetwork(self.reservoir_, taken.tracks)
        if (self.readout_.n_targets, self.readout_.n_features_in_) != (
            network.n_outputs,
            network.n_features,
        ):
            raise ValueError(
                "the readout's weights do not suit the lags, the span and the reservoir"
            )
        if self.state_.starts.states.size != len(taken.tracks.lengths) * dynamics.state_size:
            raise ValueError("the states of the last rows have a wrong shape")

    def __echolift_folds__(
        self, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
    ) -> Folds:
        if X is not None and y is not None:
            raise ValueError("a forecaster takes one series, y; pass its inputs as exog")
        series = X if y is None else y
        return ForecastFolds(series, exog, horizon, check_int("n_folds", n_folds, at_least=1))
