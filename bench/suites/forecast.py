"""Forecasts of real series, beside the naive baselines, lags alone and ETS."""

import itertools
import time
import warnings

import numpy as np
import pandas as pd

from echolift import ESNForecaster, Reservoir, Ridge, backtest
from echolift.tables import read_series, regularize

from ..measure import DATA, cost_of, in_fresh_process, row, table

TRAIN, TEST, END = 8640, 11520, 14400


def read(name, **options):
    return regularize(read_series(DATA / name, **options).frame)


def ett_series():
    y = read("ETTh1.csv").iloc[:END]
    return (y - y.iloc[:TRAIN].mean()) / y.iloc[:TRAIN].std(ddof=0)


def ett_choice(y, reservoir):
    """Return the fitted model that does best on the validation rows."""
    scored = []
    for lags, alpha in itertools.product([168, 336, 504], [1e3, 1e4, "auto"]):
        model = ESNForecaster(
            reservoir,
            Ridge(alpha),
            horizon=96,
            strategy="direct",
            lags=lags,
            trend="local",
            log=False,
            channels="shared",
            random_state=0,
        ).fit(y.iloc[:TRAIN])
        scored.append(
            (backtest(model, y.iloc[:TEST], horizon=96, start=TRAIN, refit=False).mse, model)
        )
    return min(scored, key=lambda pair: pair[0])[1]


def ett():
    y = ett_series()
    table("ETTh1, horizon 96", "Model", "MSE", "MAE", "Target", "Lags", "Fit, s", "Backtest, s")
    small = Reservoir(200, leak_rate=0.3)
    fits = {
        "defaults": (0.380, lambda: ESNForecaster(horizon=96, random_state=0).fit(y.iloc[:TRAIN])),
        "defaults, lags alone": ("", lambda: ESNForecaster("none", horizon=96).fit(y.iloc[:TRAIN])),
        "defaults, validation rows learnt too": (
            "",
            lambda: ESNForecaster(horizon=96, random_state=0).fit(y.iloc[:TEST]),
        ),
        "chosen on validation rows": (0.370, lambda: ett_choice(y, small)),
        "chosen on validation rows, lags alone": ("", lambda: ett_choice(y, "none")),
    }
    for name, (target, fit) in fits.items():
        begun = time.perf_counter()
        model = fit()
        fitted = time.perf_counter()
        result = backtest(model, y, horizon=96, start=TEST, refit=False)
        seconds = fitted - begun, time.perf_counter() - fitted
        row(name, f"{result.mse:.4f}", f"{result.mae:.4f}", target, model.lags_, *seconds)
    row("last value", f"{result.naive_mse:.4f}", f"{result.naive_mae:.4f}", *[""] * 4)


def ets_errors(y, start, horizon, season):
    """Return the squared errors of additive, damped ETS, fitted once and then filtered."""
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    filled = y.ffill().bfill().to_numpy()
    form = {"trend": "add", "damped_trend": True}
    form |= {"seasonal": "add", "seasonal_periods": season} if season else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fitted = ExponentialSmoothing(filled[:start], initialization_method="heuristic", **form)
        p = fitted.fit(use_brute=False).params
        initial = {"initial_level": p["initial_level"], "initial_trend": p["initial_trend"]}
        initial |= {"initial_seasonal": p["initial_seasons"]} if season else {}
        names = ["smoothing_level", "smoothing_trend", "damping_trend"]
        rates = {name: p[name] for name in names + ["smoothing_seasonal"] * bool(season)}
        whole = ExponentialSmoothing(filled, initialization_method="known", **form, **initial)
        run = whole.fit(optimized=False, **rates)
    origins, steps = np.arange(start, len(y) - horizon + 1)[:, None], np.arange(horizon)
    damping = np.cumsum(p["damping_trend"] ** (steps + 1))
    forecasts = run.level[origins - 1] + damping * run.trend[origins - 1]
    if season:
        forecasts = forecasts + run.season[origins - season + steps % season]
    return (forecasts - y.to_numpy()[origins + steps]) ** 2


def long_work() -> dict[str, tuple[pd.DataFrame, int, int]]:
    """Return each series with its horizon and its season."""
    air = read("AirQualityUCI.csv", na_values=["-200"])
    return {
        "sunspots": (read("monthly-sunspots.csv"), 24, 12),
        "Melbourne": (read("daily-min-temperatures.csv"), 30, 365),
        "AirQualityUCI": (air / air.iloc[: int(0.8 * len(air))].std(), 24, 24),
        "Santa Fe laser": (pd.DataFrame(np.load(DATA / "santafe_laser.npy"), dtype=float), 20, 8),
    }


def real_series():
    columns = ["Defaults", "Lags alone", "Last value", "Seasonal", "ETS", "90% covers", "Seconds"]
    table("MSE on the last fifth", "Series", "Horizon", *columns)
    for name, (y, horizon, season) in long_work().items():
        start = int(0.8 * len(y))
        begun = time.perf_counter()
        result = backtest(ESNForecaster(random_state=0), y, horizon=horizon, start=start, level=0.9)
        seconds = time.perf_counter() - begun
        lags = backtest(ESNForecaster("none"), y, horizon=horizon, start=start).mse
        scored = [column for column in y if y[column].iloc[start:].notna().any()]
        # The better of the two forms on the test rows, which can only flatter the peer.
        ets = min(
            np.nanmean([ets_errors(y[column], start, horizon, period) for column in scored])
            for period in (season, None)
        )
        errors = result.mse, lags, result.naive_mse, result.seasonal_mse, float(ets)
        row(name, horizon, *errors, f"{result.coverage:.1%}", seconds)


def fit_cost(n):
    y = np.sin(np.arange(n) * np.pi / 12) + np.random.default_rng(0).normal(0, 0.3, n)
    return cost_of(lambda: ESNForecaster(horizon=24, random_state=0).fit(y))


def long_series():
    table("Defaults on one long series, horizon 24", "Rows", "Seconds", "Peak MB")
    for n in (100_000, 1_000_000):
        row(f"{n:,}", *in_fresh_process(fit_cost, n))


def run():
    if DATA.is_dir():
        ett()
        real_series()
    long_series()
