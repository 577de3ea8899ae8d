"""The echo state network as a forecaster."""

from __future__ import annotations

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning

from ...._engine.folds import Folds
from ...._utils.params import check_bool, check_int
from ...._utils.runtime import one_blas_thread, progress_bar
from ...._utils.typing import Array, Seed
from ....base import Expansion, Readout
from ...parts import with_default_parts
from ..base import Forecaster
from ..intervals import Forecasts
from ..series import Series
from .holdout import Holdout, fold_cuts
from .intervals import Calibration, calibrate
from .network import TrackNetwork, Weights
from .options import list_options
from .prediction import predict
from .scaling import Scaling
from .selection import ROUNDS, Choice, Options, Search, recent
from .tracks import Encoder, Stretch, Tracks, fit_exog_scaler
from .validation import ForecastFolds

# The errors that calibrate intervals are at most about this many.
_MOST_ERRORS = 1_000_000


class ESNForecaster(Forecaster):
    """Forecasts raw series with a reservoir, lags and a linear readout.

    Scaling, level, trend, missing values and absent timestamps are handled. Whatever is left as
    "auto" or None is chosen by forecasting the last 40% of the training data from the rows before.

    A series is a 1-D or 2-D array, a Series or a DataFrame, with rows as time. A list of them, or
    a 3-D array, is many series that share one model.

    Parameters
    ----------
    reservoir : an Expansion or a scikit-learn transformer, None, or "none" for lags alone
    readout : a Readout or a scikit-learn regressor
        None is `Ridge()`, with its alpha chosen on the held-out rows.
    horizon : int or None
        The steps that the model is chosen and trained for. It can forecast further.
    strategy : {"auto", "recursive", "direct"}
        Whether the readout gives one step, which is fed back, or the whole horizon.
    lags : int or "auto"
        The latest rows that the readout sees beside the reservoir.
    trend : {"auto", "none", "local", "difference"}
        What values are measured from: the training mean, the mean of the lags, or the last value.
    log : bool or "auto"
        Whether to model logarithms, for growth and seasons that scale with the level.
    channels : {"auto", "shared", "joint"}
        Whether each column goes through the same model alone, or all go through it together.
    season : int or "auto"
        The rows in a cycle; 1 for none. It guides the lags and fills gaps.
    random_state : int, generator or None
        Seeds a reservoir that has no seed of its own.
    verbose : bool

    Attributes
    ----------
    reservoir_, readout_ : the fitted parts
    horizon_, strategy_, lags_, trend_, log_, channels_ : the settings in use
    """

    readout_: Readout
    endings_: list[Stretch]

    _shapes = {
        "encoder_.scaling.scale": ("series", "columns"),
        "encoder_.exog_scaler.mean": ("exog",),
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
        self.random_state = random_state
        self.verbose = verbose

    @property
    def strategy_(self) -> str:
        return (
            "direct" if self.encoder_.design.span > 1 or self.strategy == "direct" else "recursive"
        )

    @property
    def lags_(self) -> int:
        return self.encoder_.design.lags

    @property
    def trend_(self) -> str:
        return self.encoder_.design.trend

    @property
    def log_(self) -> bool:
        return self.encoder_.design.log

    @property
    def channels_(self) -> str:
        return "joint" if self.encoder_.design.joint or self.channels == "joint" else "shared"

    def set_params(self, **params: Any) -> ESNForecaster:
        """Set parameters; `reservoir__leak_rate` and the like also work on the default parts."""
        return super().set_params(**with_default_parts(self, params))

    def _learn_panel(self, panel: list[Series], horizon: int | None) -> None:
        verbose = check_bool("verbose", self.verbose)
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
        network = TrackNetwork(self.reservoir_, self.encoder_.tracks(panel))
        origins = network.tracks.training_origins()
        self.readout_ = search.readout_for(choice, len(origins))
        self._learn(network, origins)

        self.endings_ = network.endings()
        self.horizon_ = options.horizon

    def _take(self, panel: list[Series], learn: bool | None) -> bool:
        stretches = [
            self.encoder_.encode(i, series, self.endings_[i]) for i, series in enumerate(panel)
        ]
        network = TrackNetwork(self.reservoir_, Tracks(self.encoder_, stretches))
        learnt = False
        if self.readout_.learns_online if learn is None else learn:
            origins = network.tracks.training_origins([ending.end for ending in self.endings_])
            if learnt := len(origins) > 0:
                self.readout_ = copy.copy(self.readout_)
                self._learn(network, origins)
        self.endings_ = network.endings()
        return learnt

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

    def _learn(self, network: TrackNetwork, origins: Array) -> None:
        with progress_bar(self.verbose, len(origins), "fit") as progress, warnings.catch_warnings():
            if self.readout is None:  # The user chose no alpha, and the solver's way out is sound.
                warnings.simplefilter("ignore", LinAlgWarning)
            online = self.readout_.learns_online
            read = network.blocks_by_time if online else network.blocks
            blocks = read(origins, self.gain_, progress)
            self.readout_.fit_blocks(blocks, resume=self.readout_.__sklearn_is_fitted__())

    def _weights(self) -> Weights:
        return Weights.of(self.readout_, self.reservoir_.n_features_out_, self.gain_)

    def _for_series(self, panel: list[Series], name: str) -> tuple[Encoder, Calibration]:
        """Return what to use on series that are given from their start."""
        encoder, count = self.encoder_, len(panel)
        if (n_rows := max(map(len, panel))) < self.lags_:
            raise ValueError(
                f"{name} is too short: it has {n_rows} rows, and the model needs {self.lags_}"
            )
        if self.many_:  # Nothing says which series these are, so each is measured by itself.
            scaling = Scaling.fit([series.values for series in panel], encoder.design)
        else:
            scaling = Scaling(
                *(np.repeat(a, count, axis=0) for a in vars(encoder.scaling).values())
            )
        return replace(encoder, scaling=scaling), self.calibration_.pooled(count)

    def _from_origins(
        self, panel: list[Series], origins: list[Array], horizon: int, *, own: bool
    ) -> Forecasts:
        encoder, calibration = self.encoder_, self.calibration_
        if not own:
            past = [series[: rows[0]] for series, rows in zip(panel, origins, strict=True)]
            encoder, calibration = self._for_series(past, "y before start")
        network = TrackNetwork(self.reservoir_, encoder.tracks(panel))
        count = sum(map(len, origins)) * network.tracks.per_series
        with progress_bar(self.verbose, count, "backtest", "origin") as progress:
            return predict(network, self._weights(), calibration, origins, horizon, progress)

    def _predict(self, panel: list[Series] | None, futures: list[Array], horizon: int) -> Forecasts:
        encoder, calibration, stretches = self.encoder_, self.calibration_, self.endings_
        if panel is not None:
            encoder, calibration = self._for_series(panel, "history")
            stretches = [encoder.encode(i, series) for i, series in enumerate(panel)]
        origins, extended, labels = [], [], self.forms_.distinct[0]
        for i, stretch in enumerate(stretches):
            inputs = futures[i] if self.n_exog_ else futures[i][:1]
            unknown = np.full((len(inputs), self.n_features_in_), np.nan)
            extended.append(encoder.encode(i, Series(unknown, inputs, labels), stretch))
            origins.append(np.array([len(stretch.known)]))
        network = TrackNetwork(self.reservoir_, Tracks(encoder, extended))
        return predict(network, self._weights(), calibration, origins, horizon)

    def _fitted(self) -> list[Array]:
        panel = self._training_panel()
        origins = [np.arange(self.encoder_.design.first_origin, len(series)) for series in panel]
        point = self._from_origins(panel, origins, 1, own=True).point[:, 0]
        parts = np.split(point, np.cumsum(list(map(len, origins)))[:-1])
        return [
            np.pad(part, ((len(series) - len(part), 0), (0, 0)), constant_values=np.nan)
            for series, part in zip(panel, parts, strict=True)
        ]

    def _check_state(self) -> None:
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
