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
from ..extrapolation import input_ranges, warn_of_far_inputs
from ..intervals import Forecasts
from ..outliers import Outliers
from ..panel import NewRows, Panel, Series
from .delays import Delays
from .guard import SeriesGuard, guard_season, list_outliers
from .holdout import Holdout, fold_cuts
from .intake import Intake
from .intervals import Calibration, calibrate
from .lines import Lines
from .network import TrackNetwork, Weights
from .options import check_log, check_season, list_options
from .penalties import Fitted
from .prediction import Adjustments, predict, runs_away
from .scaling import Scaling
from .selection import ROUNDS, Choice, Options, Search, recent
from .tracks import Encoder, Stretch, Tracks, fit_exog_scaler
from .validation import ForecastFolds

# The errors that calibrate intervals are at most about this many.
_MOST_ERRORS = 1_000_000
_MOST_TAMINGS, _TAMED_SERIES = 4, 32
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
    endings_: list[Stretch]
    guard_: SeriesGuard
    lines_: Lines
    delays_: Delays
    set_aside_: Outliers
    n_exog_: int  # with the holidays, the past inputs and the constants

    _shapes = {
        "n_exog_": "exog",
        "delays_.tails": ("series", "delay", "past"),
        "encoder_.scaling.scale": ("series", "columns"),
        "encoder_.exog_scaler.mean": ("exog",),
        "guard_.limits": ("series", "columns"),
        "guard_.input_limits": ("series", "exog"),
        "lines_.followers": ("series", "columns", 6),
        "exog_ranges_": (2, "exog"),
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
    def strategy_(self) -> str:
        """Whether the readout is "direct" or "recursive"."""
        return (
            "direct" if self.encoder_.design.span > 1 or self.strategy == "direct" else "recursive"
        )

    @property
    def lags_(self) -> int:
        """The number of latest rows that the readout sees."""
        return self.encoder_.design.lags

    @property
    def trend_(self) -> str:
        """What values are measured from."""
        return self.encoder_.design.trend

    @property
    def log_(self) -> bool:
        """Whether logarithms are modelled."""
        return self.encoder_.design.log

    @property
    def channels_(self) -> str:
        """Whether the columns are "joint" or "shared"."""
        return "joint" if self.encoder_.design.joint or self.channels == "joint" else "shared"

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
        panel, self.delays_ = Delays.of(panel, delay).fold(panel)
        self.n_exog_, self.exog_ranges_ = panel.exog.shape[1], input_ranges(panel.exog)
        self.set_aside_ = Outliers.none()
        self._learn_series(list(panel), horizon)

    def _learn_series(self, panel: list[Series], horizon: int | None) -> None:
        verbose = check_bool("verbose", self.verbose)
        given, season = panel, guard_season(panel, check_season(self.season))
        guard = SeriesGuard.fit(given, season, check_log(self.log))
        guarded = guard.run(given, list(map(len, given)))
        panel = [repair.series for repair in guarded[0]]
        options = list_options(self, panel, horizon)
        exog_scaler = fit_exog_scaler(panel)
        search = Search(panel, options, exog_scaler)
        # The search alternates BLAS calls with compiled loops, and their pools would fight.
        with progress_bar(verbose, len(ROUNDS), "choose", "round") as progress, one_blas_thread():
            choice = search.run(progress)

        scaling = Scaling.fit([series.values for series in panel], choice.design)
        self.encoder_: Encoder = Encoder(choice.design, scaling, exog_scaler)
        self.reservoir_: Expansion = choice.reservoir
        self.gain_ = choice.fitted.penalty.gain
        self.calibration_: Calibration = self._calibrate(panel, options, choice, horizon is None)
        intake = Intake.of(guarded, self.encoder_, self._fit_lines(panel, scaling))
        network = TrackNetwork(self.reservoir_, Tracks(self.encoder_, intake.stretches))
        origins = network.tracks.training_origins()
        self._keep(given, intake, network.endings(), np.zeros(len(panel), np.intp))
        self.horizon_ = options.horizon
        readout = search.readout_for(choice, len(origins))
        free = search.searches_alpha() and options.readout.candidate_alphas() is None
        for _ in range(_MOST_TAMINGS):
            self.readout_ = clone(readout)
            self._train(network, origins)
            if not (free and self._is_wild(choice.fitted)):
                break
            readout.set_params(alpha=10 * readout.get_params()["alpha"])

    def _is_wild(self, fitted: Fitted) -> bool:
        """Tell whether the readout runs away, though no held-out rows have shown that it should.

        The last rows are in no fold's training, so a bend in them is learnt untested.
        """
        endings = self.endings_[:_TAMED_SERIES]
        unknown = np.full((len(endings), 1, self.n_exog_), np.nan)
        network = self._continued(self.encoder_, endings, unknown)
        horizon = int(np.clip(4 * self.horizon_, 48, 400))
        return runs_away(network, self._weights(), horizon) and not (
            fitted.n_held >= _ROWS_THAT_PROVE_GROWTH
            and runs_away(network, fitted.weights[-1], horizon)
        )

    def _take(self, new_rows: NewRows, learn: bool | None) -> bool:
        folded, self.delays_ = self.delays_.fold(new_rows.panel, new_rows.series)
        given, none = dict(zip(new_rows.series.tolist(), folded, strict=True)), folded[0][:0]
        panel = [given.get(k, none) for k in range(len(self.endings_))]
        encoder, starts = self.encoder_, np.array([ending.end for ending in self.endings_])
        for i, series in enumerate(panel):
            encoder.scaling.apply(i, series.values, starts[i])  # which refuses absurd values
        intake = Intake.of(self.guard_.run(panel), encoder, self.lines_, self.endings_)
        network = TrackNetwork(self.reservoir_, Tracks(encoder, intake.stretches))
        endings, learnt = network.endings(), False
        if self.readout_.learns_online if learn is None else learn:
            if network.noisy:
                network = self._with_noisy_states(intake.stretches)
                pairs = zip(endings, network.noisy_endings(), strict=True)
                endings = [replace(ending, noisy_states=states) for ending, states in pairs]
            origins = network.tracks.training_origins(starts.tolist())
            if learnt := len(origins) > 0:
                self.readout_ = copy.copy(self.readout_)
                self._train(network, origins)
        self._keep(panel, intake, endings, starts)
        return learnt

    def _with_noisy_states(self, stretches: list[Stretch]) -> TrackNetwork:
        """Training goes on from the states that it left, which its noise has moved."""
        stretches = [
            stretch if old.noisy_states is None else replace(stretch, states=old.noisy_states)
            for stretch, old in zip(stretches, self.endings_, strict=True)
        ]
        return TrackNetwork(self.reservoir_, Tracks(self.encoder_, stretches))

    def _keep(
        self, panel: list[Series], intake: Intake, endings: list[Stretch], starts: Array
    ) -> None:
        self.endings_, self.guard_, self.lines_ = endings, intake.guard, intake.lines
        self.set_aside_ = list_outliers(self.set_aside_, panel, intake.repairs, starts)

    def _outliers(self) -> Outliers:
        return self.set_aside_

    def _fit_lines(self, panel: list[Series], scaling: Scaling) -> Lines:
        free = self.trend_ == "none" and self.trend != "none"
        return Lines.fit([series.values for series in panel], scaling, free_level=free)

    def _calibrate(
        self, panel: list[Series], options: Options, choice: Choice, open_ended: bool
    ) -> Calibration:
        panel = recent(panel, options)
        cuts = np.array([fold_cuts(series, options.earliest_cut) for series in panel])
        held = int(np.ptp(cuts, axis=1).max())
        reach = max(min(options.horizon * (4 if open_ended else 1), held // 2, 2000), 1)
        most = max(_MOST_ERRORS // reach, 16 * len(panel) * panel[0].values.shape[1])
        holdout = Holdout(
            panel, cuts, choice.design, choice.reservoir, self.encoder_.exog_scaler, reach, most
        )
        return calibrate(holdout, choice.fitted.weights, self.encoder_.scaling, options.horizon)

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

    def _from_start(
        self, panel: list[Series], n_past: list[int], name: str | None
    ) -> tuple[Intake, Encoder, Calibration]:
        """Take whole series, of which `n_past` rows are known. The model's own have no `name`."""
        encoder, calibration, series = self.encoder_, self.calibration_, np.arange(len(panel))
        if name is not None:
            if max(n_past) < self.lags_:
                raise ValueError(
                    f"{name} is too short: it has {max(n_past)} rows, and the model needs "
                    f"{self.lags_}"
                )
            calibration, series = calibration.pooled(len(panel)), 0 * series
        if name is None or not self.many_:
            guarded = self.guard_.restarted(series).run(panel, n_past)
            scaling, lines = encoder.scaling.of(series), self.lines_.restarted(series)
        else:  # Nothing says which series these are, so each is measured by itself.
            past = [own[:n] for own, n in zip(panel, n_past, strict=True)]
            guard = SeriesGuard.fit(past, self.guard_.season, check_log(self.log))
            guarded = guard.run(panel, n_past)
            past = [repair.series[:n] for repair, n in zip(guarded[0], n_past, strict=True)]
            scaling = Scaling.fit([own.values for own in past], encoder.design)
            lines = self._fit_lines(past, scaling)
        encoder = replace(encoder, scaling=scaling)
        return Intake.of(guarded, encoder, lines), encoder, calibration

    def _from_origins(
        self, panel: Panel, series: Array, rows: Array, horizon: int, own: bool
    ) -> Forecasts:
        def roll(folded: Panel, origins: list[Array]) -> Forecasts:
            n_past, name = [int(each[0]) for each in origins], None if own else "y before start"
            return self._roll(list(folded), n_past, name, origins, horizon)

        origins = np.split(rows, series.searchsorted(np.arange(1, len(panel))))
        return self.delays_.from_origins(roll, panel, origins, horizon)

    def _roll(
        self,
        panel: list[Series],
        n_past: list[int],
        name: str | None,
        origins: list[Array],
        horizon: int,
    ) -> Forecasts:
        intake, encoder, calibration = self._from_start(panel, n_past, name)
        network = TrackNetwork(self.reservoir_, Tracks(encoder, intake.stretches))
        count = sum(map(len, origins)) * network.tracks.per_series
        adjustments, weights = intake.before(origins), self._weights()
        with progress_bar(self.verbose, count, "backtest", "origin") as progress:
            return predict(network, weights, calibration, origins, adjustments, horizon, progress)

    def _predict(self, panel: Panel | None, future_exog: Array, horizon: int) -> Forecasts:
        encoder, calibration, stretches = self.encoder_, self.calibration_, self.endings_
        guard, lines, delays, fitted = self.guard_, self.lines_, self.delays_, self.rows_.base
        if panel is not None:
            panel, delays = delays.restarted(len(panel)).fold(panel)
            n_past = panel.lengths.tolist()
            intake, encoder, calibration = self._from_start(list(panel), n_past, "history")
            stretches, guard, lines = intake.stretches, intake.guard, intake.lines
        futures = delays.fold_future(future_exog, (fitted if panel is None else panel).static)
        names = fitted.form.input_names("exog")
        warn_of_far_inputs(futures, self.exog_ranges_, names, stacklevel=4)
        network = self._continued(encoder, stretches, futures)
        origins = [np.array([len(stretch.known)]) for stretch in stretches]
        adjustments = Adjustments(guard.maps, lines.moves)
        return predict(network, self._weights(), calibration, origins, adjustments, horizon)

    def _continued(
        self, encoder: Encoder, stretches: list[Stretch], futures: Array
    ) -> TrackNetwork:
        """Return the network on these stretches, and then on rows that have only inputs."""
        extended, form = [], self.rows_.base.form
        for i, stretch in enumerate(stretches):
            inputs = futures[i] if self.n_exog_ else futures[i][:1]
            unknown = np.full((len(inputs), self.n_features_in_), np.nan)
            extended.append(encoder.encode(i, Series(unknown, inputs, None, form), stretch))
        return TrackNetwork(self.reservoir_, Tracks(encoder, extended))

    def _fitted(self) -> Array:
        panel = self._training_rows()
        panel = self.delays_.restarted(len(panel)).fold(panel)[0]
        first = self.encoder_.design.first_origin
        origins = [np.arange(first, length) for length in panel.lengths]
        forecasts = self._roll(list(panel), panel.lengths.tolist(), None, origins, 1)
        fitted = np.full(panel.values.shape, np.nan)
        fitted[panel.row_places()[1] >= first] = forecasts.point[:, 0]
        return fitted

    def _check_state(self) -> None:
        super()._check_state()
        design, dynamics = self.encoder_.design, self.reservoir_.compile()
        width, n_series = design.width(self.n_features_in_), len(self.encoder_.scaling.scale)
        n_features = dynamics.n_features + design.n_direct(self.n_features_in_, self.n_exog_)
        if (self.readout_.n_targets, self.readout_.n_features_in_) != (
            design.span * width,
            n_features,
        ):
            raise ValueError(
                "the readout's weights do not suit the lags, the span and the reservoir"
            )
        if len(self.endings_) != n_series:
            raise ValueError(f"the model does not hold the last rows of {n_series} series")
        for ending in self.endings_:
            if (
                ending.values.shape != (design.context + len(ending.known), self.n_features_in_)
                or np.shape(ending.states) != (self.n_features_in_ // width, dynamics.state_size)  # type: ignore[arg-type]
            ):
                raise ValueError("the last rows or their states have a wrong shape")

    def __echolift_folds__(
        self, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
    ) -> Folds:
        if X is not None and y is not None:
            raise ValueError("a forecaster takes one series, y; pass its inputs as exog")
        series = X if y is None else y
        return ForecastFolds(series, exog, horizon, check_int("n_folds", n_folds, at_least=1))
