"""The echo state network as a forecaster."""

from __future__ import annotations

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import clone

from ...._engine.folds import Folds
from ...._utils.params import check_bool, check_int
from ...._utils.runtime import one_blas_thread, progress_bar
from ...._utils.typing import Array, Seed
from ....base import Expansion, Readout
from ...parts import with_default_parts
from ..base import Forecaster
from ..extrapolation import warn_of_far_inputs
from ..holdout import fold_cuts
from ..intervals import Forecasts
from ..outliers import Outliers
from ..panel import NewRows, Panel, offsets_of
from .bounds import KeptBounds
from .calibration import Calibration, calibrate
from .design import Design
from .guard import Repair, SeriesGuard
from .inputs import Delays, InputScaling
from .intake import Intake
from .lines import Lines
from .network import TrackNetwork, Weights
from .options import check_log, guard_season, list_options, seasons_of
from .penalties import Fitted
from .prediction import ForecastOrigins, predict, runs_away
from .scaling import Scaling
from .selection import ROUNDS, Choice, Options, Search, recent
from .trial import Holdout
from .validation import ForecastFolds

# The errors that calibrate intervals are at most about this many.
_MOST_ERRORS = 1_000_000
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
    intake_: Intake  # with only the last rows of each series
    noisy_states_: Array | None  # its states with training noise, if an update has learnt with it
    delays_: Delays
    set_aside_: Outliers
    n_exog_: int  # with the holidays, the past inputs and the constants

    _shapes = {
        "n_exog_": "exog",
        "delays_.tails": ("series", "delay", "past"),
        "intake_.guard.limits": ("series", "columns"),
        "intake_.guard.input_limits": ("series", "exog"),
        "intake_.tracks.starts": ("tracks", "state"),
        "noisy_states_": ("tracks", "state"),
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
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _design(self) -> Design:
        return self.intake_.tracks.design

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
        delay = 1
        if panel.past.shape[1]:
            delay = horizon = horizon or int(np.clip(panel.lengths.max() // 8, 1, _USUAL_HORIZON))
        n_ahead, verbose = panel.exog.shape[1], check_bool("verbose", self.verbose)
        given, self.delays_ = Delays.of(panel, delay).fold(panel)
        seasons = seasons_of(given, self.season)
        guard = SeriesGuard.fit(given, guard_season(given, seasons), check_log(self.log))
        repair = guard.run(given, given.lengths)
        options = list_options(self, repair.panel, seasons, horizon)
        inputs = InputScaling.fit(given, n_ahead, max(options.values["span"]))
        search = Search(repair.panel, options, inputs)
        # The search alternates BLAS calls with compiled loops, and their pools would fight.
        with progress_bar(verbose, len(ROUNDS), "choose", "round") as progress, one_blas_thread():
            choice = search.run(progress)

        self.reservoir_: Expansion = choice.reservoir
        self.gain_, self.horizon_ = choice.fitted.penalty.gain, options.horizon
        self.n_exog_, self.noisy_states_ = given.exog.shape[1], None
        self.set_aside_ = repair.outliers(Outliers.none(), given, 0 * given.lengths)
        scaling, lines = self._measure(repair.panel, choice.design)
        bounds = self._bounds(given, min(seasons.evident, default=1))
        intake = Intake.of(repair, choice.design, scaling, inputs, lines, bounds)[0]
        network = TrackNetwork(self.reservoir_, intake.tracks)
        self.intake_ = replace(intake, tracks=network.endings())
        self.calibration_: Calibration = self._calibrate(repair, options, choice, horizon is None)

        origins = intake.tracks.training_origins()
        readout = search.readout_for(choice, len(origins))
        free = search.searches_alpha() and options.readout.candidate_alphas() is None
        for _ in range(_MOST_REFITS):
            self.readout_ = clone(readout)
            self._train(network, origins)
            if not (free and self._is_unstable(choice.fitted)):
                break
            readout.set_params(alpha=10 * readout.get_params()["alpha"])

    def _measure(self, panel: Panel, design: Design) -> tuple[Scaling, Lines]:
        scaling, free = Scaling.fit(panel, design), design.trend == "none" and self.trend != "none"
        return scaling, Lines.fit(panel, scaling, free_level=free)

    def _bounds(self, panel: Panel, season: int) -> KeptBounds | None:
        return KeptBounds.fit(panel, season, lower=bool(self.nonnegative))

    def _calibrate(
        self, repair: Repair, options: Options, choice: Choice, open_ended: bool
    ) -> Calibration:
        panel, final = recent(repair.panel, options), self.intake_.tracks
        cuts = fold_cuts(panel, options.earliest_cut)
        held = int(np.ptp(cuts, axis=1).max())
        reach = max(min(options.horizon * (4 if open_ended else 1), held // 2, 2000), 1)
        most = max(_MOST_ERRORS // reach, 16 * len(panel) * panel.values.shape[1])
        holdout = Holdout(
            panel, cuts, choice.design, choice.reservoir, final.input_scaling, reach, most
        )
        return calibrate(holdout, choice.fitted.weights, final.scaling, options.horizon)

    def _train(self, network: TrackNetwork, origins: Array) -> None:
        with progress_bar(self.verbose, len(origins), "fit") as progress, warnings.catch_warnings():
            if self.readout is None:  # The user chose no alpha, and the solver's way out is sound.
                warnings.simplefilter("ignore", LinAlgWarning)
            resume = self.readout_.__sklearn_is_fitted__()
            by_time = self.readout_.learns_online or (network.noisy and resume)
            read = network.blocks_by_time if by_time else network.blocks
            blocks = read(origins, self.gain_, progress)
            self.readout_.fit_blocks(blocks, resume=resume)

    def _weights(self) -> Weights:
        return Weights.of(self.readout_, self.reservoir_.n_features_out_, self.gain_)

    def _is_unstable(self, fitted: Fitted) -> bool:
        """Tell whether the readout runs away, though no held-out rows have shown that it should.

        The last rows are in no fold's training, so a turn in them is learnt untested.
        """
        unknown = np.full((len(self.n_training_rows_), 1, self.n_exog_), np.nan)
        tracks = self.intake_.continued(unknown).tracks
        network = TrackNetwork(self.reservoir_, tracks)
        horizon = int(np.clip(4 * self.horizon_, 48, 400))
        origins = tracks.offsets[1:][: _TESTED_SERIES * tracks.per_series] - 1
        return runs_away(network, self._weights(), origins, horizon) and not (
            fitted.n_held >= _ROWS_THAT_PROVE_GROWTH
            and runs_away(network, fitted.weights[-1], origins, horizon)
        )

    def _take(self, new_rows: NewRows, learn: bool | None) -> bool:
        panel, self.delays_ = self.delays_.fold(new_rows.panel, new_rows.series)
        clocks = self.intake_.tracks.n_seen
        lengths = np.zeros_like(clocks)
        lengths[new_rows.series] = panel.lengths
        panel = replace(panel, offsets=offsets_of(lengths))
        intake, repair = self.intake_.extended(panel)
        network = TrackNetwork(self.reservoir_, intake.tracks)
        self.intake_ = replace(intake, tracks=network.endings())
        self.set_aside_ = repair.outliers(self.set_aside_, panel, clocks)
        noisy_states, self.noisy_states_ = self.noisy_states_, None
        if not (self.readout_.learns_online if learn is None else learn):
            return False
        if noisy_states is not None:  # Training goes on from the states that its noise has moved.
            network = TrackNetwork(self.reservoir_, replace(intake.tracks, starts=noisy_states))
        if network.noisy:
            self.noisy_states_ = network.noisy_endings()
        if len(origins := network.tracks.training_origins(clocks)):
            self.readout_ = copy.copy(self.readout_)
            self._train(network, origins)
        return len(origins) > 0

    def _outliers(self) -> Outliers:
        return self.set_aside_

    def _from_start(
        self, panel: Panel, n_past: Array, name: str | None
    ) -> tuple[Intake, Calibration, Array, Array]:
        """Take whole series, of which `n_past` rows are known. The model's own have no `name`.

        Also return the guard's maps and the lines' moves after each row.
        """
        fitted, calibration, series = self.intake_, self.calibration_, np.arange(len(panel))
        design, bounds = self._design, fitted.bounds
        if name is not None:
            if n_past.max() < self.lags_:
                raise ValueError(
                    f"{name} is too short: it has {n_past.max()} rows, and the model needs "
                    f"{self.lags_}"
                )
            calibration, series = calibration.pooled(len(panel)), 0 * series
        if name is None or not self.many_:
            repair = fitted.guard.restarted(series).run(panel, n_past)
            lines = fitted.lines.restarted(series)
            # A history that is shorter than the training rows is taken for the last of them.
            scaling = fitted.tracks.scaling.pick(series, np.maximum(lines.n_fitted - n_past, 0))
        else:  # Nothing says which series these are, so each is measured by itself.
            guard = SeriesGuard.fit(panel.cut(n_past), fitted.guard.season, check_log(self.log))
            repair = guard.run(panel, n_past)
            scaling, lines = self._measure(repair.panel.cut(n_past), design)
        bounds = bounds and self._bounds(panel.cut(n_past), bounds.season)
        bounds = bounds and bounds.after(panel, 0 * n_past)
        inputs = fitted.tracks.input_scaling
        intake, moves = Intake.of(repair, design, scaling, inputs, lines, bounds)
        return intake, calibration, repair.maps, moves

    def _from_origins(
        self, panel: Panel, series: Array, rows: Array, horizon: int, own: bool
    ) -> Forecasts:
        n_past = rows[series.searchsorted(np.arange(len(panel)))]
        return self._roll(panel, n_past, series, rows, horizon, own)

    def _roll(
        self, panel: Panel, n_past: Array, series: Array, rows: Array, horizon: int, own: bool
    ) -> Forecasts:
        def roll(folded: Panel, series: Array, rows: Array) -> Forecasts:
            name, before = None if own else "y before start", folded.offsets[series] + rows - 1
            intake, calibration, maps, moves = self._from_start(folded, n_past, name)
            origins = ForecastOrigins(series, rows, maps[before], moves[before])
            model, count = (self.reservoir_, self._weights()), len(rows) * intake.tracks.per_series
            with progress_bar(self.verbose, count, "backtest", "origin") as progress:
                return predict(*model, calibration, intake, origins, horizon, progress)

        if (reach := self.intake_.tracks.reach(horizon)) > horizon:
            panel = panel.appended(np.arange(len(panel)).repeat(reach - horizon))
        return self.delays_.from_origins(roll, panel, series, rows, reach)

    def _predict(self, panel: Panel | None, future_exog: Array, horizon: int) -> Forecasts:
        intake, calibration, delays = self.intake_, self.calibration_, self.delays_
        if panel is None:
            panel = self.rows_.base
        else:
            panel, delays = delays.restarted(len(panel)).fold(panel)
            intake, calibration = self._from_start(panel, panel.lengths, "history")[:2]
        tracks, names = intake.tracks, self.rows_.base.form.input_names("exog")
        future = delays.fold_future(future_exog, panel.static, tracks.reach(horizon))
        warn_of_far_inputs(future, tracks.input_scaling.ranges, names, stacklevel=4)
        maps, moves = intake.guard.states[:, :, :2], intake.lines.moves
        origins = ForecastOrigins(np.arange(len(panel)), tracks.n_seen, maps, moves)
        intake = intake.continued(future)
        return predict(self.reservoir_, self._weights(), calibration, intake, origins, horizon)

    def _fitted(self) -> Array:
        panel = self._training_rows()
        series, rows = panel.row_places()
        fitted, late = np.full(panel.values.shape, np.nan), rows >= self._design.first_origin
        forecasts = self._roll(panel, panel.lengths, series[late], rows[late], 1, own=True)
        fitted[late] = forecasts.point[:, 0]
        return fitted

    def _check_state(self) -> None:
        super()._check_state()
        design, dynamics = self._design, self.reservoir_.compile()
        n_features = dynamics.n_features + design.n_direct(self.n_features_in_, self.n_exog_)
        n_targets = design.span * design.width(self.n_features_in_)
        if (self.readout_.n_targets, self.readout_.n_features_in_) != (n_targets, n_features):
            raise ValueError(
                "the readout's weights do not suit the lags, the span and the reservoir"
            )
        if (states := self.intake_.tracks.starts) is None or states.shape[1] != dynamics.state_size:
            raise ValueError("the states of the last rows have a wrong shape")

    def __echolift_folds__(
        self, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
    ) -> Folds:
        if X is not None and y is not None:
            raise ValueError("a forecaster takes one series, y; pass its inputs as exog")
        series = X if y is None else y
        return ForecastFolds(series, exog, horizon, check_int("n_folds", n_folds, at_least=1))
