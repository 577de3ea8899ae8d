"""No backtest learns anything from its origins on, in any series or column."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift import AutoForecaster, backtest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DAYS = pd.date_range("2024-01-01", periods=120)
SPANS = {"early": (0, 70), "whole": (0, 100), "late": (30, 100), "short": (5, 93), "new": (88, 100)}


def shops(rng):
    parts = []
    for k, (key, span) in enumerate(SPANS.items()):
        days = DAYS[slice(*span)]
        promo, rain = rng.random(len(days)) < 0.2, rng.normal(size=len(days))
        y = rng.poisson(3 + k + 6 * promo + 3 * (days.day_of_week == 5)).astype(float)
        columns = {"y": y, "promo": 1.0 * promo, "rain": rain, "revenue": 2.5 * y, "blank": np.nan}
        others = {"size": k, "region": "ab"[k % 2], "wind": rng.choice(["N", "S"], len(days))}
        parts.append(pd.DataFrame({"unique_id": key, "ds": days} | columns | others))
    return pd.concat(parts, ignore_index=True)


def spoilt(table, origin, rng):
    """Change every value from a date on, but for the promotions."""
    table, later = table.copy(), table["ds"] >= origin
    for name in ("y", "rain", "revenue", "blank"):
        table.loc[later, name] = rng.choice([-50, 0, 1e4, np.nan], later.sum())
    table.loc[later, "size"] = 99
    for name in ("region", "wind"):
        table.loc[later, name] = rng.choice(["S", "b", "unheard of"], later.sum())
    return table


@pytest.mark.parametrize("absent", ["missing", "zero"])
@pytest.mark.parametrize(
    "options",
    [
        {"n_windows": 3},
        {"n_windows": 3, "refit": "each"},
        {"start": "2024-03-26", "stride": 4},
        {"start": -15, "stride": 5, "refit": "each"},
        {"start": 0.85, "stride": 3},
    ],
)
def test_no_value_from_an_origin_on_changes_the_forecast_from_it(make, rng, options, absent):
    table = shops(rng)
    plan = table.set_index(["unique_id", "ds"])["promo"].unstack(fill_value=0).stack()
    plan = plan.reset_index(name="promo")
    table = table[(table["y"] > 2) | (table["ds"] == DAYS[99])]

    def forecasts(rows):
        model, exog = make(absent=absent), ["promo"]
        if absent == "zero":
            rows, exog = rows.drop(columns="promo"), plan
        return backtest(model, rows, horizon=5, exog=exog, level=0.8, **options).to_frame()

    first, columns = forecasts(table), ["forecast", "lower", "upper"]
    origins = sorted(set(first["origin"]))
    assert origins[0] == DAYS[85] and "new" in set(first["series"])
    for origin in origins[0], origins[-1]:
        second = forecasts(spoilt(table, origin, rng))
        before = [own[own["origin"] <= origin][columns] for own in (first, second)]
        assert_array_equal(*before)


def test_undated_series_do_not_leak_either(make, rng):
    y, past = ([rng.normal(20, 1, n) for n in (60, 90)] for _ in range(2))
    model = make().fit(y, past=past)

    def forecasts(change):
        own, inputs = ([np.r_[x[:-4], x[-4:] + change] for x in part] for part in (y, past))
        result = backtest(model, own, past=inputs, horizon=4, n_windows=2)
        assert result.forecaster is not model and list(result.origins) == [52, 56, 82, 86]
        return result.predictions

    assert_array_equal(forecasts(0), forecasts(-100))


@pytest.mark.parametrize("refit", [None, "each"])
def test_a_backtest_is_what_a_fit_at_that_date_would_have_forecast(make, rng, refit):
    table = shops(rng).drop(columns="blank").query("unique_id != 'new'")
    past, future = ["rain", "revenue", "wind"], table[["unique_id", "ds", "promo"]]
    result = backtest(make(), table, horizon=7, n_windows=1, exog="promo", refit=refit)
    assert list(result.by_series.index) == ["late", "whole"]
    model = make(horizon=7).fit(table[table["ds"] < DAYS[93]], past=past)
    ended = pd.concat(pd.DataFrame({"unique_id": key, "ds": DAYS, "promo": 0}) for key in SPANS)
    exog = pd.concat([future, ended]).drop_duplicates(["unique_id", "ds"])
    wanted = model.forecast(7, exog=exog).query("unique_id in ['late', 'whole']")
    assert_allclose(result.predictions.ravel(), wanted["y"], rtol=1e-5)


@pytest.mark.parametrize("times", [DAYS, np.arange(120)])
def test_one_series_does_not_teach_another_its_future(make, rng, times):
    promo = np.isin(np.arange(120), [75, 78])
    table = pd.concat(
        pd.DataFrame({"unique_id": n, "ds": times, "y": 100 + 50 * promo, "promo": promo})[:n]
        for n in (80, 120)
    )
    table["y"] += rng.normal(0, 0.5, 200)
    with pytest.warns(UserWarning, match="series 80 left out"):
        result = backtest(make(), table, horizon=7, n_windows=1, exog=["promo"])
    assert list(result.origins) == [times[113]]
    early = table[table["ds"] < times[80]]
    assert backtest(make(), early, horizon=7, n_windows=1, exog="promo").mae == pytest.approx(
        14.8, abs=0.5
    )


def test_a_column_is_known_ahead_only_if_it_is_named(make, rng):
    y = rng.poisson(20, 600)
    table = pd.DataFrame({"ds": pd.date_range("2020", periods=600), "y": y, "revenue": 2.5 * y})
    fitted, options = make().fit(table[:400]), {"horizon": 7, "start": 400, "season": 1}
    for model in make(), fitted:
        assert backtest(model, table, **options).mase == pytest.approx(0.7, abs=0.1)
    named = backtest(fitted, table, exog=["revenue"], **options)
    assert named.forecaster is fitted and named.mase < 0.2
    with pytest.raises(ValueError, match=r"takes 'revenue' as known ahead.*exog=\['revenue'\]"):
        backtest(fitted, table, refit=False, **options)


@pytest.mark.parametrize(
    ("named", "past"),
    [
        ({}, ["promo", "rain"]),
        ({"exog": "promo"}, ["rain"]),
        ({"past": "rain"}, ["rain", "promo"]),
        ({"exog": "promo", "past": []}, []),
        ({"exog": []}, []),
    ],
)
def test_what_becomes_of_further_columns(rng, named, past):
    table = shops(rng)[["unique_id", "ds", "y", "promo", "rain"]].assign(paid=DAYS[0])
    model = backtest(AutoForecaster(), table, horizon=3, n_windows=1, **named).forecaster
    assert (model.rows_.joined.form.input_names("past") or []) == past


def test_dates_decide_what_a_model_has_learnt(make, monthly):
    model, options = make().fit({"a": monthly[:150], "b": monthly[:200]}), {"horizon": 3}
    rounded = {"a": monthly.round(), "other": 2 * monthly}
    assert backtest(model, rounded, start=200, **options).forecaster is model
    honest = backtest(make(), rounded, start=199, **options)
    assert_array_equal(
        backtest(model, rounded, start=199, **options).predictions, honest.predictions
    )
    with pytest.raises(ValueError, match="has learnt the rows up to 2016-08-01"):
        backtest(model, rounded, start=199, refit=False, **options)
    model.update({"a": monthly[150:210]}, learn=False)
    assert backtest(model, rounded, start=200, **options).forecaster is model
    model.update({"a": monthly[210:212]}, learn=True)
    assert backtest(model, rounded, start=211, **options).forecaster is not model
    assert (
        backtest(model, [monthly.to_numpy()], start=100, refit=False, **options).forecaster is model
    )


def test_series_with_other_steps_learn_nothing_after_the_first_origin(rng):
    weeks = [pd.date_range(day, periods=60, freq="7D") for day in ("2023-01-02", "2023-01-05")]
    y = [pd.Series(rng.normal(9, 1, len(times)), times) for times in (*weeks, DAYS[:53])]
    result = backtest(AutoForecaster(), y, horizon=4, n_windows=1)
    assert list(result.origins) == [weeks[0][-4], weeks[1][-4], DAYS[49]]
    assert max(own.index[-1] for own in result.forecaster.labels_) < weeks[0][-4]


@pytest.mark.parametrize("exog", [None, []])
def test_a_further_column_does_not_stand_in_for_an_unnamed_input(make, rng, exog):
    table = pd.DataFrame({"unique_id": "a", "ds": DAYS, "y": rng.normal(20, 3, 120)})
    model = make().fit(table[:90], 2.5 * table[["y"]][:90].to_numpy())
    table["revenue"] = 2.5 * table["y"]
    assert backtest(model, table, exog=exog, horizon=5, n_windows=4).mase > 0.4
    with pytest.raises(ValueError, match="would leak.*name them in exog"):
        backtest(model, table, exog=exog, horizon=5, n_windows=4, refit=False)


def test_a_named_input_that_was_constant_before_the_origin_is_warned_of(make, rng):
    table = pd.DataFrame({"unique_id": "a", "ds": DAYS, "y": rng.normal(20, 3, 120)})
    with pytest.warns(UserWarning, match="'promo' never varied.*2024-04-26"):
        backtest(make(), table.assign(promo=DAYS[115] < DAYS), exog="promo", horizon=5, n_windows=1)
