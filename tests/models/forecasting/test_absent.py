"""Times without a row: missing values, or no sale."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from echolift import AutoForecaster, backtest

DAYS = pd.date_range("2024-01-01", periods=300)
KEYS = ["unique_id", "ds"]


def table(values, times=DAYS):
    ids = np.arange(len(values)).repeat(len(times))
    return pd.DataFrame(
        {"unique_id": ids, "ds": np.tile(times, len(values)), "y": np.ravel(values)}
    )


@pytest.fixture
def sales(rng):
    counts = rng.poisson(0.3, (20, 300))
    counts[:, 0] = counts[0, -1] = 1
    return table(counts)


def log(rows):
    return rows[rows["y"] > 0]


def test_days_without_sales_are_zeros(make, sales):
    model = make(absent="zero").fit(log(sales))
    assert_frame_equal(model.forecast(7), make().fit(sales).forecast(7))
    assert model.forecast(7)["y"].mean() == pytest.approx(0.3, abs=0.04)
    assert_frame_equal(model.forecast(7, history=log(sales)), model.forecast(7, history=sales))
    assert list(model.forecast_totals(2)["ds"]) == list(pd.date_range("2024-10-27", periods=2))
    found, wanted = (
        backtest(make(absent="zero"), rows, horizon=7, n_windows=2) for rows in (log(sales), sales)
    )
    assert_frame_equal(found.to_frame(), wanted.to_frame())


def test_a_nightly_batch_moves_the_origin_of_every_series(make, sales):
    early, late = sales[sales["ds"] < DAYS[295]], sales[sales["ds"] >= DAYS[295]]
    model, whole = make(absent="zero").fit(early), make().fit(early).update(late)
    for _, day in late.groupby("ds"):
        model.update(log(day))
    assert_frame_equal(model.forecast(3), whole.forecast(3))


def test_a_series_starts_at_its_first_row_and_a_blank_stays_missing():
    y = {"a": pd.Series([2, np.nan, 1], DAYS[[0, 1, 3]]), "b": pd.Series(1.0, DAYS[[2, 4, 6]])}
    rows = AutoForecaster(1, absent="zero").fit(y).rows_.joined
    assert_array_equal(rows.values[:, 0], [2, np.nan, 0, 1, 0, 0, 0, 1, 0, 1, 0, 1])


def test_the_inputs_of_a_day_without_sales(sales, rng):
    sales["heat"], sales["size"] = np.tile(rng.normal(size=300), 20), sales["unique_id"] % 3
    sales["price"] = rng.uniform(1, 9, 6000)
    rows = AutoForecaster(3, absent="zero").fit(log(sales), past=["price"]).rows_.joined
    assert rows.form.input_names("static") == ["size"]
    open_days = sales["ds"].isin(log(sales)["ds"])
    assert_array_equal(rows.exog[open_days, 0], sales["heat"][open_days])
    assert_array_equal(rows.past[:, 0], sales["price"].where(sales["y"] > 0).ffill())

    prices, early = sales[[*KEYS, "price"]], sales["ds"] < DAYS[290]
    model = AutoForecaster(3, absent="zero").fit(log(sales[early])[[*KEYS, "y"]], prices)
    model.update(log(sales[~early])[[*KEYS, "y"]], prices)
    assert_array_equal(model.rows_.joined.exog[:, 0], sales["price"])


@pytest.mark.parametrize(
    "convert",
    [
        log,
        lambda rows: log(rows).assign(y=lambda f: f["y"] * (1.99 + f["unique_id"])),
        lambda rows: log(rows).assign(y=lambda f: f["y"].mask(np.arange(len(f)) % 30 == 0, -1)),
        lambda rows: log(rows).assign(y=lambda f: f["y"] * np.where(f.index % 3, 2.49, 1.99)),
        lambda rows: log(rows).assign(y=lambda f: f["y"] * np.where(f.index % 3, 2, 5)),
        lambda rows: log(rows[:300]).set_index("ds")["y"],
        lambda rows: {k: own.set_index("ds")["y"] for k, own in log(rows).groupby("unique_id")},
    ],
)
def test_a_log_of_sales_is_asked_about(make, sales, convert):
    with pytest.raises(ValueError, match="log of sales.*absent='zero'.*absent='missing'"):
        make().fit(convert(sales))
    with pytest.raises(ValueError, match="log of sales"):
        backtest(make(), convert(sales), horizon=3, n_windows=1)
    assert np.nanmean(make(absent="missing").fit(convert(sales)).rows_.joined.values) > 1


@pytest.mark.parametrize(
    "kind", ["readings", "whole readings", "skewed", "signed", "outages", "closed", "zeros"]
)
def test_other_gaps_are_not_asked_about(rng, kind):
    values, kept = rng.normal(60, 9, (5, 300)), rng.random((5, 300)) < 0.7
    if kind == "whole readings":
        values = values.round()
    elif kind == "skewed":
        values = (1 + rng.gamma(2, 2, values.shape)).round(1)
    elif kind == "signed":
        values = rng.choice([-2, -1, 1, 2], values.shape)
    elif kind == "outages":
        values = rng.integers(1, 4, values.shape)
        kept = (np.arange(300) - 30 * np.arange(5)[:, None]) // 40 != 2
    elif kind == "closed":
        values, kept = 1 + rng.poisson(0.5, values.shape), np.tile(kept[0], (5, 1))
    elif kind == "zeros":
        values = rng.poisson(1, values.shape)
    AutoForecaster(3).fit(table(values)[kept.ravel()])


def test_walmart_is_not_asked_about_and_its_ended_series_are_named(shared_data):
    rows = pd.read_csv(shared_data / "walmart.csv.gz", parse_dates=["Date"]).iloc[:, :4]
    names = {"id_col": ["Store", "Dept"], "target_col": "Weekly_Sales"}
    with pytest.warns(UserWarning, match=r"\(1, 47\).* and 36 more ended before the others"):
        AutoForecaster(2).fit(rows, **names).forecast(2)
    assert AutoForecaster(2, absent="zero").fit(rows, **names).forecast(1)["Date"].nunique() == 1


def test_ended_series_are_named(make, rng, recwarn):
    rows = table(rng.normal(9, 1, (3, 60)), DAYS[:60]).drop(index=range(110, 120))
    assert (make(absent="zero").fit(rows).forecast(1)["ds"] == DAYS[60]).all()
    make().fit([own["y"] for _, own in rows.groupby("unique_id")]).forecast(1)
    assert not recwarn
    with pytest.warns(UserWarning, match="series 1 ended before the others") as caught:
        make().fit(rows).forecast(3)
    assert caught[0].filename == __file__


def test_a_wrong_setting_is_named(make, monthly):
    with pytest.raises(ValueError, match="absent='none'"):
        make(absent="none").fit(monthly)


def test_a_new_item_that_sells_once_a_week_still_has_a_row_a_day(sales):
    model = AutoForecaster(2, absent="zero").fit(log(sales))
    model.update(pd.DataFrame({"unique_id": 99, "ds": DAYS[-50::7], "y": 1}))
    assert model.forecast(2)["ds"].nunique() == 2


def test_a_known_input_is_not_guessed_for_days_without_sales(make, sales, rng):
    rows, message = log(sales.assign(x=rng.normal(size=6000))), r"'x' varies.*separate.*exog=\[\]"
    with pytest.raises(ValueError, match=message):
        make(absent="zero").fit(rows)
    with pytest.raises(ValueError, match=message):
        backtest(make(absent="zero"), rows, exog=["x"], horizon=3, n_windows=1)
    model = make(absent="zero").fit(rows.assign(x=1.0))
    with pytest.raises(ValueError, match=message):
        model.update(rows, learn=True)


def test_inputs_do_not_tell_of_sales(rng):
    sales = table(rng.poisson(0.7, (20, 300))).assign(x=rng.normal(size=6000))
    model, options = AutoForecaster(absent="zero"), {"horizon": 7, "n_windows": 8}
    best = sales["y"][sales["ds"] >= DAYS[-56]].var()
    known = backtest(model, log(sales)[[*KEYS, "y"]], exog=sales[[*KEYS, "x"]], **options)
    past = backtest(model, log(sales), past=["x"], **options)
    assert [known.mse, past.mse] == pytest.approx([best, best], rel=0.04)


def test_a_promotion_is_learnt_from_a_complete_table(rng):
    promo = rng.random((20, 300)) < 0.3
    counts = rng.poisson(0.3 + 0.6 * promo)
    counts[:, 0] = counts[0, 289] = 1
    sales = table(counts).assign(promo=promo.ravel())
    early, plan = sales[sales["ds"] < DAYS[290]], sales[[*KEYS, "promo"]]
    model = AutoForecaster(10, absent="zero").fit(log(early)[[*KEYS, "y"]], plan)
    found = model.forecast(10, exog=plan)
    assert_frame_equal(found, AutoForecaster(10).fit(early).forecast(10, exog=plan))
    usual, promoted = found.merge(plan).groupby("promo")["y"].mean()
    assert promoted / usual == pytest.approx(3, rel=0.2)

    model.update(log(sales)).update(sales[-1:].assign(ds=DAYS[-1] + pd.Timedelta(days=30)))
    with pytest.raises(ValueError, match="'promo' varies"):
        model.forecast(1, exog=plan)
