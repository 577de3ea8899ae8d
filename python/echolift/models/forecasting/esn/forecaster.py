"""The echo state network as a forecaster."""

import copy
import warnings
from dataclasses import astuple, replace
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
from ...parts import Composite
from ..base import Forecaster
from ..intervals import Forecasts
from ..outliers import Outliers, warn_of_far_inputs
from ..panel import NewRows, Panel, offsets_of
from .calibration import Calibration, calibrate
from .inputs import InputScaling
from .intake import Intake, SeriesState, filtered
from .network import TrackNetwork, Weights
from .options import MOST_DEFAULT_HORIZON, check_log, filter_season, list_options, seasons_of
from .penalties import ScoredFit
from .selection import ROUNDS, Search
from .validation import ForecastFolds

_MOST_REFITS, _TESTED_SERIES = 4, 32  # for a readout that runs away
_ROWS_THAT_PROVE_GROWTH = 30
# Past inputs are delayed by the horizon, so they need one where nobody has named it.
_USUAL_HORIZON = 24


class ESNForecaster(Composite, Forecaster):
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
        Whether forecasts and bounds stay at or above 0. "auto" keeps them so while the data are.
    holidays : str or None, default=None
        A country, such as "DE", or a region, such as "US-CA", whose public holidays become inputs.
        It needs dates, and the `holidays` extra.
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

    reservoir_: Expansion
    readout_: Readout
    intake_: Intake
    state_: SeriesState
    noisy_states_: Array | None  # the states with training noise, if an update has learnt with it
    set_aside_: Outliers
    calibration_: Calibration

    _keeps_states = True
    _shapes = {
        "state_.columns": ("series", "columns", "fields"),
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
        self._keep_parameters(locals())

    @property
    def strategy_(self) -> str:
        """Whether the readout is "direct" or "recursive"."""
        is_direct = self.intake_.design.span > 1 or self.strategy == "direct"
        return "direct" if is_direct else "recursive"

    @property
    def lags_(self) -> int:
        """The number of latest rows that the readout sees."""
        return self.intake_.design.lags

    @property
    def trend_(self) -> str:
        """What values are measured from."""
        return self.intake_.design.trend

    @property
    def log_(self) -> bool:
        """Whether logarithms are modelled."""
        return self.intake_.design.log

    @property
    def channels_(self) -> str:
        """Whether the columns are "joint" or "shared"."""
        return "joint" if self.intake_.design.joint or self.channels == "joint" else "shared"

    def _learn(self, panel: Panel, horizon: int | None) -> None:
        if panel.past.shape[1]:
            horizon = horizon or int(np.clip(panel.lengths.max() // 8, 1, _USUAL_HORIZON))
        verbose, relative = check_bool("verbose", self.verbose), check_log(self.log)
        inputs = InputScaling.fit(panel, horizon or MOST_DEFAULT_HORIZON)
        seasons = seasons_of(panel, self.season)
        filtering = filter_season(panel, seasons), relative
        repaired = filtered(inputs.folded(panel)[0], *filtering)[0]
        options = list_options(self, repaired, seasons, horizon)
        search = Search(repaired, options, inputs)
        # The search alternates BLAS calls with compiled loops, and their pools would fight.
        with progress_bar(verbose, len(ROUNDS), "choose", "round") as progress, one_blas_thread():
            choice = search.run(progress)

        self.reservoir_, self.gain_ = choice.reservoir, choice.fitted.gain
        self.horizon_, self.noisy_states_ = options.horizon, None
        yielding = "level" if choice.design.trend == "none" and self.trend != "none" else "slope"
        bounds_season = min(seasons.evident, default=1)
        self.intake_ = Intake(choice.design, inputs, *filtering, bounds_season, yielding)
        taken = self.intake_.take(self.reservoir_, self.intake_.measured(panel), panel)
        self.state_, self.set_aside_ = taken.after(), taken.outliers(Outliers.none())
        holdout = search.whole_holdout(choice, self.horizon_ * (1 if horizon else 4))
        weights = choice.fitted.weights
        self.calibration_ = calibrate(holdout, weights, self.state_.columns, self.horizon_)

        origins = taken.network.tracks.training_origins()
        readout = search.readout_for(choice, len(origins))
        free = search.searches_alpha and options.readout.candidate_alphas() is None
        for _ in range(_MOST_REFITS):
            self.readout_ = clone(readout)
            self._train(taken.network, origins)
            if not (free and self._is_unstable(choice.fitted)):
                break
            readout.set_params(alpha=10 * readout.get_params()["alpha"])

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

    def _network_at_ends(self) -> TrackNetwork:
        future = self.intake_.future(self.rows_.joined)
        return self.intake_.take(self.reservoir_, self.state_, future).network

    def _is_unstable(self, fitted: ScoredFit) -> bool:
        """Tell whether the readout runs away, though no held-out rows have shown that it should.

        The last rows are in no fold's training, so a turn in them is learnt untested.
        """
        network, rows = self._network_at_ends(), self.state_.n_seen[:_TESTED_SERIES]
        origins = core.ForecastOrigins(network.tracks, np.arange(len(rows)), rows, None)
        horizon = int(np.clip(4 * self.horizon_, 48, 400))

        def runs_away(weights: Weights) -> bool:
            return origins.first_runaway(network.forecast([weights], origins, horizon)) < horizon

        may_grow = fitted.n_held >= _ROWS_THAT_PROVE_GROWTH
        return runs_away(self._weights()) and not (may_grow and runs_away(fitted.weights[-1]))

    def _take(self, new_rows: NewRows, learn: bool | None) -> bool:
        state, lengths = self.state_, np.zeros_like(self.state_.n_seen)
        lengths[new_rows.series] = new_rows.panel.lengths
        static = self.rows_.joined.static
        panel = replace(new_rows.panel, offsets=offsets_of(lengths), static=static)
        core.apply_scaling(panel, state.n_seen, state.columns)  # which refuses absurd values
        network = (taken := self.intake_.take(self.reservoir_, state, panel)).network
        self.state_, self.set_aside_ = taken.after(), taken.outliers(self.set_aside_)
        if self.noisy_states_ is not None:  # Training goes on from the states that its noise moved.
            network.initial = self.noisy_states_
        if (young := (lengths > 0) & (state.n_seen < state.n_measured)).any():
            self._restart(np.where(young, -1, np.arange(len(young))))
        learn = self.readout_.learns_online if learn is None else learn
        self.noisy_states_ = network.ending_states(noisy=True) if learn and network.noisy else None
        if not (learn and len(origins := network.tracks.training_origins())):
            return False
        self.readout_ = copy.copy(self.readout_)
        self._train(network, origins)
        return True

    def _restart(self, kept: Array) -> None:
        """Take the new and the changed series from their first rows."""
        old, changed, sources = self.state_, kept < 0, self.rows_.sources
        panel = self._all_rows().pick(series := np.flatnonzero(changed))
        # The few rows that a new series begins with do not settle its scaling.
        wanted = np.maximum(panel.lengths, self.intake_.design.context)
        n_measured = np.where(sources[series] < 0, wanted, old.n_measured[sources[series]])
        if not n_measured.all():
            raise ValueError(
                f"{self.rows_.raw.called('y', series[n_measured.argmin()])} cannot be corrected, "
                "as the model comes from an old file that lacks some of its rows; fit it again"
            )
        start = replace(self.intake_.measured(panel.cut(n_measured)), n_measured=n_measured)
        taken = self.intake_.take(self.reservoir_, start, panel)
        order = np.where(changed, len(old.n_seen) + changed.cumsum() - 1, sources)
        pairs = zip(vars(old).values(), vars(taken.after()).values(), strict=True)
        self.state_ = SeriesState(*(np.concatenate(pair)[order] for pair in pairs))
        self.calibration_, self.noisy_states_ = self.calibration_.pick(sources), None
        places = sources.argsort()[-len(old.n_seen) :][self.set_aside_.series]
        others = (own[~changed[places]] for own in astuple(replace(self.set_aside_, series=places)))
        self.set_aside_ = taken.outliers(Outliers(*others), series)

    def _outliers(self) -> Outliers:
        return self.set_aside_

    def _start_of(self, panel: Panel, n_past: Array, name: str) -> SeriesState:
        """Return the state before some other series, of which `n_past` rows are known."""
        if n_past.max() < self.lags_:
            raise ValueError(
                f"{name} is too short: it has {n_past.max()} rows, and the model needs {self.lags_}"
            )
        if self.many_:  # Nothing says which series these are, so each is measured by itself.
            return self.intake_.measured(panel.cut(n_past))
        return self.intake_.rewound(self.state_, 0 * n_past, n_past)

    def _from_origins(
        self, panel: Panel, series: Array, rows: Array, horizon: int, own: bool
    ) -> Forecasts:
        n_past = rows[series.searchsorted(everyone := np.arange(len(panel)))]
        if own:
            state = self.intake_.rewound(self.state_, everyone, n_past)
        else:
            state = self._start_of(panel, n_past, "y before start")
        return self._roll(state, panel, series, rows, horizon, own)

    def _predict(self, panel: Panel | None, future_exog: Array, horizon: int) -> Forecasts:
        state, fitted = self.state_, self.rows_.joined
        if panel is not None:
            state = self._start_of(panel, panel.lengths, "history")
            state = self.intake_.take(self.reservoir_, state, panel).after()
        ranges = self.intake_.inputs.ranges[:, : future_exog.shape[2]]
        far = warn_of_far_inputs(future_exog, ranges, fitted.form.input_names("exog"))
        future_exog = np.where(far, future_exog.clip(*ranges), future_exog)
        future = self.intake_.future(fitted if panel is None else panel, future_exog)
        everyone = np.arange(len(future))
        return self._roll(state, future, everyone, state.n_seen, horizon, own=panel is None)

    def _fitted(self, panel: Panel) -> Array:
        state = self.intake_.rewound(self.state_, np.arange(len(panel)), panel.lengths)
        series, rows = panel.row_places()
        fitted, late = np.full(panel.values.shape, np.nan), rows >= self.intake_.design.first_origin
        fitted[late] = self._roll(state, panel, series[late], rows[late], 1, own=True).point[:, 0]
        return fitted

    def _roll(
        self, state: SeriesState, panel: Panel, series: Array, rows: Array, horizon: int, own: bool
    ) -> Forecasts:
        """Forecast from some of the rows that follow `state`: future ones, or whole series."""
        whole = not state.n_seen.any()
        if whole and (lacking := len(self.intake_.inputs.lead_in) - horizon) > 0:
            panel = panel.appended(np.arange(len(panel)).repeat(lacking))  # for the delayed inputs
        taken = self.intake_.take(self.reservoir_, state, panel, screen=whole)
        maps = taken.maps[(panel.offsets[:-1] - state.n_seen)[series] + rows]
        origins = core.ForecastOrigins(taken.network.tracks, series, rows, maps)
        with progress_bar(self.verbose and whole, len(origins.rows), "backtest", "origin") as bar:
            scaled = taken.network.forecast([self._weights()], origins, horizon, progress=bar)
        lower = bool(self.nonnegative)
        bounds = core.follow_bounds(panel, state.n_seen, state.bounds, series, rows, horizon, lower)
        calibration = self.calibration_ if own else self.calibration_.pick(np.full(len(panel), -1))
        return calibration.forecasts(scaled, origins, bounds[1:], series)

    def _check_state(self) -> None:
        super()._check_state()
        network, readout = self._network_at_ends(), self.readout_
        if (readout.n_targets, readout.n_features_in_) != (network.n_outputs, network.n_features):
            raise ValueError("the readout's weights do not suit the lags, the span and the units")
        if self.state_.states.size != len(network.tracks.lengths) * network.dynamics.state_size:
            raise ValueError("the states of the last rows have a wrong shape")

    def __echolift_folds__(
        self, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
    ) -> Folds:
        if X is not None and y is not None:
            raise ValueError("a forecaster takes one series, y; pass its inputs as exog")
        series = X if y is None else y
        return ForecastFolds(series, exog, horizon, check_int("n_folds", n_folds, at_least=1))
