"""A planner's job: inputs and holidays, useless inputs, bands for totals, and nightly updates."""

import importlib.util
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bench.measure import DATA, best_times, row, table, threads
from echolift import AutoForecaster, backtest

INPUTS = ["Temperature", "Holiday"]
# The lags of LightGBM, in hours. None is under a day, so one model serves every step.
LAGS = {
    "a week of days": range(24, 169, 24),
    "a day of hours too": [*range(24, 48), *range(48, 169, 24)],
}
WALMART = {"id_col": ["Store", "Dept"], "time_col": "Date", "target_col": "Weekly_Sales"}
TOURISM = {"id_col": ["State", "Region", "Purpose"], "time_col": "date_time", "target_col": "Trips"}
MARKDOWNS = [f"MarkDown{number}" for number in range(1, 6)]


def victoria_hours() -> pd.DataFrame:
    frame = pd.read_csv(DATA / "vic_electricity.csv")
    frame.index = pd.to_datetime(frame["Time"]).dt.tz_convert("Australia/Melbourne")
    return frame[["Demand", *INPUTS]].astype(float).resample("h").mean()


def tree_features(hours: pd.DataFrame, lags: Any) -> pd.DataFrame:
    calendar = {name: getattr(hours.index, name) for name in ("hour", "dayofweek", "dayofyear")}
    earlier = {f"lag{lag}": hours["Demand"].shift(lag) for lag in lags}
    return hours[INPUTS].assign(**calendar, **earlier)


def victoria() -> None:
    """Fit on 2012 and 2013, and forecast each 24 hours of 2014, given temperature and holidays."""
    hours = victoria_hours()
    y, n = hours["Demand"], int(np.sum(hours.index.year < 2014))
    fits: dict[str, Callable[[], Any]] = {
        "AutoForecaster": partial(AutoForecaster(24).fit, y.iloc[:n], hours[INPUTS].iloc[:n])
    }
    result = backtest(
        fits["AutoForecaster"](), y, horizon=24, start=n, stride=24, exog=hours[INPUTS]
    )
    forecasts = {"AutoForecaster": result.predictions.ravel()}
    if importlib.util.find_spec("lightgbm"):
        from lightgbm import LGBMRegressor

        for kind, lags in LAGS.items():
            name, X = f"LightGBM, {kind}", tree_features(hours, lags)
            trees = LGBMRegressor(n_jobs=threads(), verbose=-1)
            fits[name] = partial(trees.fit, X.iloc[:n], y.iloc[:n])
            forecasts[name] = fits[name]().predict(X.iloc[n:])
    table("Victoria's load, a day ahead", "Model", "MAE, MW", "On holidays", "Seconds to fit")
    for name, seconds in best_times(fits).items():
        errors = (y.iloc[n:] - forecasts[name]).abs()
        row(name, errors.mean(), errors[hours["Holiday"] > 0].mean(), seconds)


def complete(frame: pd.DataFrame, names: dict[str, Any], since: Any) -> pd.DataFrame:
    """Return the series that have every row from this date on."""
    late = frame[names["time_col"]] >= since
    counts = late.groupby([frame[key] for key in names["id_col"]]).transform("sum")
    return frame[counts == counts.max()]


def markdowns(sales: pd.DataFrame) -> None:
    """They begin eleven weeks before the cut, and a blank is read as none."""
    cut, keys = pd.Timestamp("2012-01-27"), [*WALMART["id_col"], "Date"]
    sales = complete(sales[sales["Date"] <= cut + pd.Timedelta(weeks=13)], WALMART, cut).fillna(0)
    past, future = sales[sales["Date"] <= cut], sales[sales["Date"] > cut]
    truth = future.set_index(keys)["Weekly_Sales"]
    table(f"Walmart, {len(truth) // 13} series, 13 weeks from {cut.date()}", "Inputs", "WAPE, %")
    for name, inputs in ("none", []), ("markdowns", MARKDOWNS):
        model = AutoForecaster(13).fit(past[[*keys, "Weekly_Sales", *inputs]], **WALMART)
        found = model.forecast(13, exog=future[keys + inputs] if inputs else None)
        errors = found.set_index(keys)["Weekly_Sales"] - truth
        row(name, 100 * errors.abs().sum(skipna=False) / truth.abs().sum())


def totals_held(frame: pd.DataFrame, names: dict[str, Any], by: str, horizon: int) -> list[float]:
    """Return the share of totals within their 90% bands, from six origins half a horizon apart."""
    when, target = names["time_col"], names["target_col"]
    frame = complete(frame, names, frame[when].min())[[*names["id_col"], when, target]]
    truth, dates, shares = frame.groupby([by, when])[target].sum(), np.unique(frame[when]), []
    for back in horizon + horizon // 2 * np.arange(6)[::-1]:
        model = AutoForecaster(horizon).fit(frame[frame[when] < dates[-back]], **names)
        bands = model.forecast_totals(horizon, by=by, quantiles=[0.05, 0.95]).set_index([by, when])
        held = truth.loc[bands.index].between(bands[f"{target}_0.05"], bands[f"{target}_0.95"])
        shares.append(float(held.mean()))
    return shares


def totals(sales: pd.DataFrame) -> None:
    if not hasattr(AutoForecaster, "forecast_totals"):
        print("\nThis installation has no forecast_totals.")
        return
    trips = pd.read_csv(DATA / "australia_tourism.csv", parse_dates=["date_time"])
    work = {
        "Walmart's stores, 13 weeks": (sales, WALMART, "Store", 13),
        "tourism's states, 8 quarters": (trips, TOURISM, "State", 8),
    }
    table("90% bands for totals", "Totals", "Hold", "From each origin")
    for name, arguments in work.items():
        shares = totals_held(*arguments)
        row(name, f"{np.mean(shares):.1%}", ", ".join(f"{share:.0%}" for share in shares))


def update_seconds(n_series: int, n_rows: int = 36, n_updates: int = 50) -> np.ndarray:
    """Return the times of updates that each bring one row of another series."""
    months = pd.date_range("2020", periods=n_rows + 1, freq="MS")
    values = np.random.default_rng(0).gamma(20, size=n_series * n_rows)
    ids, dates = np.arange(n_series).repeat(n_rows), np.tile(months[:-1], n_series)
    model = AutoForecaster(6).fit(pd.DataFrame({"unique_id": ids, "ds": dates, "y": values}))
    seconds = []
    for series in range(0, n_series, n_series // n_updates):
        new = pd.DataFrame({"unique_id": [series], "ds": months[-1:], "y": 20.0})
        begun = time.perf_counter()
        model.update(new)
        seconds.append(time.perf_counter() - begun)
    return np.array(seconds)


def updates(sizes: tuple[int, int] = (1000, 100_000)) -> None:
    few, many = (1000 * update_seconds(size) for size in sizes)
    table("An update of one row", "Of 50", *(f"ms among {n:,} series" for n in sizes), "Ratio")
    for name, summary in ("median", np.median), ("mean", np.mean), ("slowest", np.max):
        row(name, summary(few), summary(many), summary(many) / summary(few))


def run() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if DATA.is_dir():
            sales = pd.read_csv(DATA / "walmart.csv.gz", parse_dates=["Date"])
            victoria()
            markdowns(sales)
            totals(sales)
        updates()
