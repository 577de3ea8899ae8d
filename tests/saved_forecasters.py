"""Forecasters in the harder states, as `persistence/fixtures/v2/forecasters` holds them.

Commit 1b0cc6a wrote that folder by running this file. Never write it again.
"""

from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

import echolift as el

FOLDER = Path(__file__).parent / "persistence/fixtures/v2/forecasters"
HORIZON = 5


class Case(NamedTuple):
    """`rows(start, stop)` gives some rows of the data. `fit` takes those before the first cut."""

    rows: Any
    cuts: list[int]  # The last two bound the rows of an update after opening.
    settings: dict[str, Any] = {}
    keywords: dict[str, Any] = {}
    future: Any = None


def wave(n_rows, period, seed=0):
    t = np.arange(n_rows)
    return 20 + seed + 3 * np.sin(2 * np.pi * t / period) + 0.3 * np.sin((t + seed) ** 1.7)


def sales():
    days, t = pd.date_range("2024-01-01", periods=90, unit="us"), np.arange(90)
    parts = []
    for k, shop in enumerate(["007", "s2", "s10"]):
        promo, rain = np.array(["none", "tv", "flyer"])[(t * t + k) % 5 % 3], np.cos(t**1.3 + k)
        y = wave(90, 7, k) + 4 * (promo == "tv") + np.roll(rain, 2)
        columns = {"unique_id": shop, "ds": days, "y": y, "promo": promo, "rain": rain}
        parts.append(pd.DataFrame(columns | {"region": "north" if k else "south"})[4 * k :])
    return pd.concat(parts)


def sales_rows(start, stop):
    """One shop has no rows from 66 on, so that later updates leave it out."""
    table = sales()
    kept = (table.index >= start) & (table.index < stop)
    return table[kept & ((table["unique_id"] != "s2") | (table.index < 66))]


def dict_rows(start, stop):
    months = pd.date_range("2015-01", periods=80, freq="MS", unit="us")
    weeks = pd.date_range("2020-01-05", periods=80, freq="W", unit="us")
    own = {("a", 1): months, ("b", 2): weeks}
    return {
        key: pd.Series(wave(80, 12, key[1]), times, name=key[0])[start:stop]
        for key, times in own.items()
    }


def polars_rows(start, stop):
    import polars as pl

    table = sales_rows(start, stop)[["unique_id", "ds", "y"]]
    return pl.from_pandas(table).cast({"ds": pl.Date, "unique_id": pl.Categorical})


def series_rows(times, period, spike):
    y = pd.Series(wave(len(times), period), times, name="load")
    y.iloc[spike] = 90
    return lambda start, stop: y[start:stop]


def hours(start):
    return pd.date_range(start, periods=170, freq="h", tz=ZoneInfo("Europe/Berlin"), unit="us")


def list_rows(start, stop):
    return [np.c_[wave(200, 12, k), -wave(200, 6, k)][start:stop] for k in range(2)]


CASES = {
    "table": Case(sales_rows, [60, 66, 67, 75, 78], keywords={"past": "rain"}, future=sales()),
    "dict": Case(dict_rows, [60, 63, 66]),
    "polars": Case(polars_rows, [60, 70, 73]),
    "holidays": Case(
        series_rows(pd.date_range("2024-02-01", periods=120, unit="us"), 7, 40),
        [80, 88, 95],
        {"holidays": "DE"},
    ),
    # The clocks change at row 122.
    "spring": Case(series_rows(hours("2024-03-26"), 24, 135), [110, 120, 150, 153]),
    "autumn": Case(series_rows(hours("2024-10-22"), 24, 135), [110, 123, 124, 150, 153]),
    "list": Case(list_rows, [60, 61, 62, 150, 153]),
}


def unfitted(kind, case):
    if kind == "AutoForecaster":
        return el.AutoForecaster(HORIZON, **case.settings)
    return el.ESNForecaster(el.Reservoir(4), horizon=3, lags=7, random_state=0, **case.settings)


def fitted(kind, case, **settings):
    model = unfitted(kind, case).set_params(**settings)
    model.fit(case.rows(0, case.cuts[0]), **case.keywords)
    for turn, span in enumerate(zip(case.cuts[:-2], case.cuts[1:-1], strict=True)):
        model.update(case.rows(*span), learn=turn == 0)
    return model


def numbers(result):
    if isinstance(result, dict | list):
        parts = result.values() if isinstance(result, dict) else result
        return np.concatenate([numbers(part) for part in parts])
    return np.ravel(result["y"] if "y" in getattr(result, "columns", ()) else result)


def outputs(model, case):
    """Return what the model says now, and after some more rows."""
    results = [model.forecast(HORIZON, exog=case.future), model.fitted_values()]
    results += model.forecast_interval(HORIZON, exog=case.future)
    model.update(case.rows(*case.cuts[-2:]), learn=False)
    results += [model.forecast(HORIZON, exog=case.future), model.outliers_["row"].to_numpy()]
    return numbers(results)


if __name__ == "__main__":
    from dataclasses import replace

    from echolift.models.forecasting.auto.pretraining import train_prior

    # The shipped prior would add 700 kB to each file, in weights that are never read.
    prior = train_prior(3000, n_units=4)
    prior = replace(prior, anchors=prior.anchors[:, :4])
    FOLDER.mkdir()
    expected = {}
    for name, case in CASES.items():
        auto, model = fitted("AutoForecaster", case, prior=prior), fitted("ESNForecaster", case)
        for own in (auto, model):
            el.save(own, FOLDER / f"{type(own).__name__}-{name}.echolift")
        expected[name] = outputs(model, case)
    np.savez(FOLDER / "outputs.npz", **expected)
