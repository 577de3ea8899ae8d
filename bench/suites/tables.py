"""Long tables: from a file to a file, growth with the number of series, past inputs and Dask."""

import importlib.util
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import echolift
from bench.measure import DATA, best_times, row, table
from echolift import AutoForecaster, backtest, cli, distributed
from echolift.tables import read_series

HORIZON, DAYS = 28, 730
WEATHER = ["DEWP", "TEMP", "PRES", "cbwd", "Iws", "Is", "Ir"]


def daily_sales(n_series: int) -> pd.DataFrame:
    """Return counts of many sizes, with weekly and yearly seasons and a drifting level."""
    rng, days = np.random.default_rng(0), np.arange(DAYS)
    logs = rng.normal(4, 1, (n_series, 1)) + rng.normal(0, 0.01, (n_series, DAYS)).cumsum(axis=1)
    logs += rng.normal(0, 0.2, (n_series, 7))[:, days % 7]
    logs += 0.2 * np.sin(2 * np.pi * (days / 365 + rng.random((n_series, 1))))
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"item{i}" for i in range(n_series)], DAYS),
            "ds": np.tile(pd.date_range("2023", periods=DAYS), n_series),
            "y": rng.poisson(np.exp(logs)).ravel().astype(float),
        }
    )


def model(**settings: Any) -> AutoForecaster:
    return AutoForecaster(HORIZON, random_state=0, **settings)


def file_to_file(folder: Path, n_series: int, n_sampled: int) -> None:
    sales, source, target = daily_sales(n_series), folder / "in.parquet", folder / "out.parquet"
    sales.to_parquet(source)
    arrays = list(sales.y.to_numpy().reshape(n_series, DAYS))
    # Arrays have no calendar, so they are told the seasons that are found with one.
    seasons = model().fit(sales).seasons_

    def from_list() -> None:
        model(season=seasons).fit(arrays).forecast(HORIZON)

    def command() -> None:
        if cli.main(["forecast", str(source), "-H", str(HORIZON), "-o", str(target)]):
            raise RuntimeError("the command failed")

    seconds = best_times({"command": command, "list": from_list}, 2)
    result = pd.read_parquet(target)
    seconds |= best_times(
        {"read": partial(pd.read_parquet, source), "write": partial(result.to_parquet, target)}
    )
    table(f"{n_series:,} daily series of two years, Parquet to Parquet", "Work", "Result", "Target")
    row("seconds for the command with its verdict, not counting imports", seconds["command"], "")
    # Only dated series follow the calendar's phases, as the command does.
    dated = [pd.Series(y, pd.DatetimeIndex(sales.ds[:DAYS])) for y in arrays]
    difference = np.abs(result.y / np.concatenate(model().fit(dated).forecast(HORIZON)) - 1).max()
    row("largest relative difference from a list of dated Series", float(difference), 0)
    floor = seconds["list"] + seconds["read"] + seconds["write"]
    row("time over that of the list, reading and writing", seconds["command"] / floor, 1.5)
    if importlib.util.find_spec("statsforecast"):
        from statsforecast import StatsForecast
        from statsforecast.models import AutoETS

        peer = StatsForecast([AutoETS(season_length=7)], freq="D", n_jobs=2)
        sample = sales[: n_sampled * DAYS]
        ets = best_times({"ets": partial(peer.forecast, HORIZON, sample)}, 1)["ets"]
        work = f"times faster than AutoETS on 2 processes, scaled from {n_sampled} series"
        row(work, ets * n_series / n_sampled / seconds["command"], 20)


def costs(folder: Path, n_series: int) -> dict[str, float]:
    sales, fitted, path = daily_sales(n_series), model(), folder / "model"
    work = {
        "fit": partial(fitted.fit, sales),
        "forecast": partial(fitted.forecast, HORIZON),
        "backtest": partial(backtest, model(), sales, horizon=HORIZON, n_windows=2),
        "save": partial(echolift.save, fitted, path),
        "load": partial(echolift.load, path),
    }
    return best_times(work, 2)


def growth(folder: Path, n_series: int) -> None:
    sizes = n_series, 10 * n_series
    few, many = (costs(folder, size) for size in sizes)
    table("Ten times the series", "Work", *(f"Seconds for {n:,}" for n in sizes), "Ratio")
    for name in few:
        row(name, few[name], many[name], many[name] / few[name])


def past_inputs(n_rows: int | None = None) -> None:
    if not (path := DATA / "pollution.csv").exists():
        return
    frame = read_series(path, columns="pm2.5", inputs=WEATHER).frame[:n_rows]
    title = "Beijing PM2.5, 24 hours ahead from every 25th hour of the last fifth"
    table(title, "Past inputs", "RMSE", "MAE", "MASE", "RMSE of the last value")
    for name, past in ("none", None), ("the weather and wind direction", frame[WEATHER]):
        result = backtest(
            AutoForecaster(random_state=0),
            frame["pm2.5"],
            horizon=24,
            start=0.8,
            stride=25,
            past=past,
        )
        row(name, result.mse**0.5, result.mae, result.mase, result.naive_mse**0.5)


def on_dask(n_series: int) -> None:
    import dask.dataframe as dd
    from dask.distributed import Client

    sales, kept = daily_sales(n_series), {}

    def local() -> None:
        kept["local"] = model().fit(sales).forecast(HORIZON)

    def on_workers() -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the model holds")
            fitted = distributed.fit(model(), frame)
        kept["Dask"] = distributed.forecast(fitted, HORIZON, frame).compute()

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        frame = dd.from_pandas(sales, chunksize=DAYS * -(-n_series // 8)).persist()
        seconds = best_times({"local": local, "Dask": on_workers}, 1)
    ours, theirs = (result.set_index(["unique_id", "ds"]).y for result in kept.values())
    table(f"{n_series:,} series on 2 Dask workers", "Work", "Result")
    row("largest relative difference from the local forecast", (theirs / ours - 1).abs().max())
    for name, taken in seconds.items():
        row(f"seconds to fit and forecast, {name}", taken)


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file_to_file(Path(folder), 10_000, 200)
        growth(Path(folder), 3000)
    past_inputs()
    on_dask(10_000)
