"""AutoForecaster on long series, beside ESNForecaster and MSTL, and on very many series."""

import importlib.util
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from bench.measure import DATA, best_times, cost_of, in_fresh_process, row, table
from bench.suites.forecast import TEST, TRAIN, ett_series, long_work, read
from echolift import AutoForecaster, ESNForecaster, backtest


def errors() -> None:
    table("MSE with defaults", "Series", "AutoForecaster", "ESNForecaster", "Ratio", "90% covers")
    work = {name: (y, h, int(0.8 * len(y)), None) for name, (y, h, _) in long_work().items()}
    work["ETTh1"] = ett_series(), 96, TEST, TRAIN
    for name, (y, horizon, start, n_learnt) in work.items():
        models = (make(horizon=horizon, random_state=0) for make in (AutoForecaster, ESNForecaster))
        auto, network = (
            backtest(
                model.fit(y.iloc[: n_learnt or start]),
                y,
                horizon=horizon,
                start=start,
                level=0.9,
                refit=False,
            )
            for model in models
        )
        row(
            name,
            f"{auto.mse:.4g}",
            f"{network.mse:.4g}",
            auto.mse / network.mse,
            f"{auto.coverage:.1%}",
        )


def hours(y: pd.Series) -> None:
    work: dict[str, Callable[[], object]] = {
        "AutoForecaster": lambda: AutoForecaster(24).fit(y).forecast(24),
        "ESNForecaster": lambda: ESNForecaster(horizon=24, random_state=0).fit(y).forecast(24),
    }
    if importlib.util.find_spec("statsforecast"):
        from statsforecast.models import MSTL

        work["MSTL"] = lambda: MSTL([24, 168]).forecast(y.to_numpy(), 24)
    seconds = best_times(work, 2)
    table(f"{len(y):,} hours of load, horizon 24", "Model", "Seconds", "Over AutoForecaster")
    for name, taken in seconds.items():
        row(name, taken, taken / seconds["AutoForecaster"])


def monthly_cost(n_series: int) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    logs = rng.normal(0, 0.03, (n_series, 96)).cumsum(axis=1) + rng.normal(0, 0.05, (n_series, 96))
    series = list(np.exp(5 + logs + np.tile(rng.normal(0, 0.1, (n_series, 12)), 8)))
    return cost_of(lambda: AutoForecaster(18).fit(series).forecast(18))


def many_series() -> None:
    table("Monthly series of 8 years, horizon 18", "Series", "Seconds", "Peak MB beyond the data")
    for n_series in (10_000, 100_000):
        row(f"{n_series:,}", *in_fresh_process(monthly_cost, n_series))


def run() -> None:
    if DATA.is_dir():
        hours(read("ETTh1.csv")["HUFL"].iloc[:5000])
    many_series()
    if DATA.is_dir():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            errors()
