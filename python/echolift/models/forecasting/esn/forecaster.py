"""The echo state network as a forecaster."""

from __future__ import annotations

import copy
import numbers
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning

from ...._engine.folds import Folds
from ...._utils.estimator import all_or_nothing
from ...._utils.params import check_bool, check_int, check_real
from ...._utils.runtime import one_blas_thread, progress_bar, require_memory
from ...._utils.typing import Array, Seed
from ....base import Expansion, Readout
from ...parts import with_default_parts
from ..base import Forecaster
from ..marks import MARK_ROWS, middle_marks
from ..series import (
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
    labels_: list[Labels]
    n_features_in_: int
    n_exog_: int

    _shapes = {
        "encoder_.scaling.scale": ("series", "columns"),
        "encoder_.exog_scaler.mean": ("exog",),
        "calibration_.sizes": ("steps", "series", "columns"),
        "n_features_in_": "columns",
        "n_exog_": "exog",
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

    def fit(self, y: Any, exog: Any = None) -> ESNForecaster:
        """Choose the settings, calibrate the intervals and learn from all rows, from nothing.

        `exog` has one row for each row of `y`: inputs whose future values will be known.
        """
        return self._fit(read_panel(y, exog, "y"), is_many(y))

    @all_or_nothing
    def update(self, y: Any, exog: Any = None, *, learn: bool | None = None) -> ESNForecaster:
        """Take the rows that follow those seen, so that forecasts start after them.

        With `learn`, the readout learns from them too. None does so for RLS and LMS only.
        """
        self._require_fitted()
        online = self.readout_.learns_online
        learn = online if learn is None else check_bool("learn", learn)
        if isinstance(y, numbers.Real):
            y, exog = [y], None if exog is None else as_one_row(exog, self.labels_[0])
        parts = split(y, exog, "y")
        if len(parts) != len(self.endings_):
            raise ValueError(f"y holds {len(parts)} series, but the model has {len(self.endings_)}")
        panel, stretches = [], []
        for i, part in enumerate(parts):
            panel.append(read_one(*part, like=self.labels_[i], follows=True))
            require_widths(panel[i], self.n_features_in_, self.n_exog_, part[2])
            stretches.append(self.encoder_.encode(i, panel[i], self.endings_[i]))
        network = TrackNetwork(self.reservoir_, Tracks(self.encoder_, stretches))
        if learn and len(
            origins := network.tracks.training_origins([s.end for s in self.endings_])
        ):
            self.readout_ = copy.copy(self.readout_)
            self._learn(network, origins)
            self._mark(panel, [s.end for s in stretches], first=False)
        self.endings_ = network.endings()
        self.labels_ = [series.labels.latest() for series in panel]
        return self

    def forecast(self, horizon: int, *, history: Any = None, exog: Any = None) -> Any:
        """Return the `horizon` rows after those seen, or after `history`, in the same form.

        `exog` has the inputs for those rows. With `history`, it has the history's rows first.
        """
        return self._forecast(horizon, history, exog, None)[0]

    def forecast_interval(
        self, horizon: int, *, level: float = 0.9, history: Any = None, exog: Any = None
    ) -> tuple[Any, Any]:
        """Return the lower and upper bounds that hold a share `level` of future values."""
        level = check_real("level", level, above=0, below=1)
        _, lower, upper = self._forecast(horizon, history, exog, level)
        return lower, upper

    @all_or_nothing
    def _fit(self, panel: list[Series], many: bool, horizon: int | None = None) -> ESNForecaster:
        """Fit for the model's own horizon if it has one, and otherwise for `horizon`."""
        if self.horizon is not None:
            horizon = check_int("horizon", self.horizon, at_least=1)
        verbose = check_bool("verbose", self.verbose)
        require_values(panel, "y")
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
        self.labels_ = [series.labels.latest() for series in panel]
        self.many_ = many
        self.horizon_ = options.horizon
        self.n_features_in_ = panel[0].values.shape[1]
        self.n_exog_ = panel[0].exog.shape[1]
        self._mark(panel, [len(series) for series in panel], first=True)
        return self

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

    def _mark(self, panel: list[Series], n_rows: list[int], *, first: bool) -> None:
        """Keep some of the rows learnt, by which `backtest` knows rows it must not score."""
        if first:
            self.first_rows_ = [series.values[:MARK_ROWS].copy() for series in panel]
            marks = [middle_marks(series.values, len(panel)) for series in panel]
            self.middle_rows_ = [rows for rows, _ in marks]
            self.middle_places_ = [places for _, places in marks]
        self.last_rows_ = [series.values[-MARK_ROWS:].copy() for series in panel]
        self.n_rows_learnt_ = n_rows

    def _weights(self) -> Weights:
        return Weights.of(self.readout_, self.reservoir_.n_features_out_, self.gain_)

    def _for_series(self, panel: list[Series], name: str) -> tuple[Encoder, Calibration]:
        """Return what to use on series that are given from their start."""
        for series in panel:
            require_widths(series, self.n_features_in_, self.n_exog_, name)
        require_values(panel, name)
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
        self,
        panel: list[Series],
        origins: list[Array],
        horizon: int,
        level: float | None,
        *,
        own: bool,
    ) -> list[Array]:
        encoder, calibration = self.encoder_, self.calibration_
        if not own:
            past = [series[: rows[0]] for series, rows in zip(panel, origins, strict=True)]
            encoder, calibration = self._for_series(past, "y before start")
        network = TrackNetwork(self.reservoir_, encoder.tracks(panel))
        count = sum(map(len, origins)) * network.tracks.per_series
        with progress_bar(self.verbose, count, "backtest", "origin") as progress:
            return predict(network, self._weights(), calibration, origins, horizon, level, progress)

    def _forecast(self, horizon: int, history: Any, exog: Any, level: float | None) -> list[Any]:
        """Return the forecast, and then its bounds if there is a `level`."""
        self._require_fitted()
        horizon = check_int("horizon", horizon, at_least=1)
        if history is None:
            encoder, calibration = self.encoder_, self.calibration_
            many, labels, stretches = self.many_, self.labels_, self.endings_
            futures = split_exog(exog, len(labels)) if many else [exog]
        else:
            many = is_many(history)
            panel, futures = read_history(history, exog, horizon, self.labels_[0])
            encoder, calibration = self._for_series(panel, "history")
            labels = [series.labels for series in panel]
            stretches = [encoder.encode(i, series) for i, series in enumerate(panel)]
        size = horizon * len(labels) * self.n_features_in_ * (1 + self.n_exog_)
        require_memory(200 * size, f"horizon={horizon:,}", "forecast fewer steps")

        origins, extended = [], []
        for i, stretch in enumerate(stretches):
            inputs = read_future_exog(futures[i], labels[i], self.n_exog_, stretch.end, horizon)
            inputs = inputs if self.n_exog_ else inputs[:1]
            unknown = np.full((len(inputs), self.n_features_in_), np.nan)
            extended.append(encoder.encode(i, Series(unknown, inputs, labels[i]), stretch))
            origins.append(np.array([len(stretch.known)]))
        network = TrackNetwork(self.reservoir_, Tracks(encoder, extended))
        results = predict(network, self._weights(), calibration, origins, horizon, level)
        wrapped = [[own.wrap(rows) for own, rows in zip(labels, r, strict=True)] for r in results]
        return wrapped if many else [parts[0] for parts in wrapped]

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
        if len(self.endings_) != n_series or len(self.labels_) != n_series:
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        return tags
