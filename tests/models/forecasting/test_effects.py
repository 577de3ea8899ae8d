"""The effects of inputs and holidays, and the explanation of a forecast."""

import warnings

import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

from echolift import AutoForecaster, load, save
from echolift.models.forecasting.holidays import Holidays
from echolift.models.forecasting.panel import Grid
from echolift.tables import find_step

close = np.testing.assert_allclose


def mae(forecast, truth):
    return np.abs(np.asarray(forecast) - truth).mean()


def test_useless_inputs_do_no_harm(rng):
    y = 100 + rng.normal(size=(20, 112)).cumsum(axis=1) + 5 * np.sin(np.arange(112) * np.pi / 3.5)
    x = np.dstack(
        [rng.normal(size=y.shape).cumsum(axis=1), rng.random(y.shape), rng.random(y.shape) < 0.1]
    )
    plain = AutoForecaster(12).fit(list(y[:, :100])).forecast(12)
    model = AutoForecaster(12).fit(list(y[:, :100]), list(x[:, :100]))
    assert mae(model.forecast(12, exog=list(x[:, 100:])), y[:, 100:]) < 1.03 * mae(
        plain, y[:, 100:]
    )


def test_markdowns_do_no_harm(shared_data):
    table = pd.read_csv(shared_data / "walmart.csv.gz", parse_dates=["Date"]).fillna(0)
    table = table[table.groupby(["Store", "Dept"])["Date"].transform("size") == 143]
    train, test = table[table.Date <= "2012-01-27"], table[table.Date > "2012-01-27"]
    names = {"id_col": ["Store", "Dept"], "time_col": "Date", "target_col": "Weekly_Sales"}
    errors = []
    for inputs in [], [f"MarkDown{k}" for k in range(1, 6)]:
        forecast = (
            AutoForecaster(13)
            .fit(train, inputs, **names)
            .forecast(13, exog=test if inputs else None)
        )
        both = forecast.merge(test, on=["Store", "Dept", "Date"])
        errors.append(mae(both.Weekly_Sales_x, both.Weekly_Sales_y))
    assert errors[1] < 1.03 * errors[0]


def test_a_flag_changes_the_shape_of_its_day(rng):
    hours = pd.date_range("2022-01-03", periods=24 * 731, freq="h")
    flag = pd.Series(np.isin(np.arange(len(hours)) // 24, [*rng.choice(730, 25), 730]), hours)
    working = (hours.hour >= 8) & (hours.hour < 18) & (hours.dayofweek < 5) & ~flag
    y = 100 + 50 * working + rng.normal(size=len(hours))
    close(AutoForecaster(24).fit(y[:-24], flag).forecast(24, exog=flag), 100, atol=3)


def test_an_effect_may_be_nonlinear_and_depend_on_the_hour(rng):
    hours = pd.date_range("2023-01-01", periods=24 * 200, freq="h")
    heat = pd.Series(
        20 + 6 * np.convolve(rng.normal(size=len(hours) + 8), np.ones(9) / 3, "valid"), hours
    )
    truth = (
        100 + 3 * (heat - 22).clip(0) * (1 - np.cos(hours.hour * np.pi / 12)) + (16 - heat).clip(0)
    )
    y = truth + rng.normal(size=len(hours))
    model = AutoForecaster(24).fit(y[:-240], heat)
    assert mae(model.forecast(240, exog=heat), truth[-240:]) < 0.2 * truth.std()


def test_a_curve_levels_off_beyond_its_ends(rng):
    heat = rng.uniform(10, 40, 2000)
    y = 100 + (heat - 25).clip(0) ** 2 + rng.normal(size=2000)
    forecast = AutoForecaster(2).fit(y, heat).forecast(2, exog=np.array([38, 50]))
    assert abs(forecast[0] - 269) < 10 and 325 < forecast[1] < 325 * 3.25**0.1 + 2


def test_each_holiday_has_its_own_effect(rng, tmp_path):
    pytest.importorskip("holidays")
    days = pd.date_range("2019-12-01", "2024-12-04")
    friday = (days.month == 11) & (days.dayofweek == 4) & (days.day >= 23) & (days.day <= 29)
    truth = pd.Series(np.where(friday, 440.0, 110), days)
    save(
        AutoForecaster(14, holidays="US").fit(rng.normal(0, 3, len(days) - 14) + truth[:-14]),
        tmp_path / "m",
    )
    model = load(tmp_path / "m")
    close(model.forecast(14), truth[-14:], rtol=0.04)
    close(model.explain(14)["holidays"], truth[-14:] - 110, atol=15)


@pytest.mark.parametrize(("freq", "before"), [("W-MON", 6), ("W", 0), ("W-SAT", 1)])
def test_a_moving_feast_in_weekly_rows(rng, freq, before):
    pytest.importorskip("holidays")
    weeks = pd.date_range("2018-01-01", "2024-05-01", freq=freq)
    feasts = pd.DatetimeIndex([easter(year) for year in range(2018, 2025)]) - pd.Timedelta(
        days=before
    )
    truth = pd.Series(np.where(weeks.isin(feasts), 200.0, 100), weeks)
    model = AutoForecaster(12, holidays="GB").fit((truth + rng.normal(0, 3, len(weeks)))[:-12])
    close(model.forecast(12), truth[-12:], rtol=0.05)


def test_a_moving_feast_in_monthly_rows(rng):
    pytest.importorskip("holidays")
    months = pd.date_range("2000-01", "2024-06", freq="MS")
    fridays = pd.DatetimeIndex([easter(year) for year in range(2000, 2025)]) - pd.Timedelta(days=2)
    truth = pd.Series(np.where(months.to_period().isin(fridays.to_period("M")), 130.0, 100), months)
    model = AutoForecaster(6, holidays="GB").fit((truth + rng.normal(0, 2, len(months)))[:-6])
    close(model.forecast(6), truth[-6:], rtol=0.04)


@pytest.mark.parametrize(
    ("freq", "start", "counts"),
    [
        ("W", "2024-12-22", [0, 2, 1]),
        ("W-FRI", "2024-12-20", [0, 2, 1]),
        ("W-MON", "2024-12-16", [0, 2, 1]),
        ("QE", "2024-06-30", [4, 0, 3]),
        ("QS", "2024-04-01", [4, 0, 3]),
    ],
)
def test_a_period_has_its_own_holidays_whichever_end_labels_it(freq, start, counts):
    pytest.importorskip("holidays")
    index = pd.date_range(start, periods=3, freq=freq)
    assert Holidays("DE").counts(Grid(index, find_step(index)))[:, 1].tolist() == counts


def test_only_years_without_known_holidays_are_warned_of(rng):
    pytest.importorskip("holidays", minversion="0.70")

    def fit(code, start):
        AutoForecaster(holidays=code).fit(
            pd.Series(rng.normal(size=200), pd.date_range(start, periods=200))
        )

    with pytest.warns(UserWarning, match="holidays of 'ES' are known for 2008"):
        fit("ES", "2005")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit("IN", "2024")


def test_prices_of_any_size_have_one_elasticity(rng):
    usual = np.linspace(1, 55, 60)[:, None]
    prices = usual * rng.choice([1, 0.9, 0.8, 0.7], (60, 200), p=[0.7, 0.1, 0.1, 0.1])
    y = rng.poisson(rng.uniform(20, 500, (60, 1)) * (prices / usual) ** -2)
    model = AutoForecaster(7).fit(list(y), list(prices))
    full, cut = (model.forecast(7, exog=list(np.tile(k * usual, 7))) for k in (1, 0.8))
    close(np.divide(cut, full), 1.5625, atol=0.03)
    with pytest.warns(UserWarning, match="is 0, far outside"):
        assert np.divide(model.forecast(7, exog=[np.zeros(7)] * 60), full).max() < 10


def test_an_input_at_zero_stops_sales(rng):
    stock = np.ones(365)
    stock[[100, 200, -2, -1]] = 0
    model = AutoForecaster(7).fit(rng.poisson(40, 365) * stock, stock)
    close(model.forecast(7, exog=np.ones(7)), 40, atol=5)
    close(model.forecast(7, exog=np.zeros(7)), 0, atol=4)


def test_a_promotion_scales_intermittent_demand(rng):
    promo = rng.random((100, 300)) < 0.15
    model = AutoForecaster(7).fit(list(rng.poisson(0.3 * (1 + 2 * promo))), list(promo))
    means = [np.mean(model.forecast(7, exog=[np.full(7, k)] * 100)) for k in (0, 1)]
    close(means, [0.3, 0.9], rtol=0.1)


def test_one_bad_input_is_reported_and_does_no_harm(rng):
    price = pd.Series(rng.normal(10, 1, 134), pd.date_range("2024", periods=134), name="price")
    y = 100 - 5 * price + rng.normal(0, 0.5, 134)
    price.iloc[50] = -9999
    with pytest.warns(UserWarning, match=r"'price' of exog is -9999 at row 50 \(2024-02-20"):
        model = AutoForecaster(14).fit(y[:120], price)
    assert np.sqrt(np.mean((model.forecast(14, exog=price) - y[120:]) ** 2)) < 0.7


@pytest.mark.parametrize("rows", [[115], [75, 78], range(5, 120, 9)])
@pytest.mark.parametrize("off", [0, np.nan])
def test_a_flag_may_be_rare_and_blank_when_it_is_off(rng, rows, off):
    flag = np.isin(np.arange(120), rows)
    model = AutoForecaster(3).fit(100 + 50 * flag + rng.normal(size=120), np.where(flag, 1, off))
    close(model.forecast(3, exog=np.array([0, 0, 1])), [100, 100, 150], atol=4)


@pytest.fixture
def shops(rng):
    days = pd.date_range("2023", periods=307)
    table = pd.DataFrame({"unique_id": np.repeat(["a", "b"], 307), "ds": np.tile(days, 2)})
    table["promo"] = rng.choice(["none", "tv"], 614, p=[0.7, 0.3])
    table["heat"], table["noise"] = rng.normal(size=(2, 614))
    weekend = 14 * (table.ds.dt.dayofweek > 4) - 4
    parts = {
        "level": 100,
        "season": weekend,
        "promo": 30 * (table.promo == "tv"),
        "heat": 5 * table.heat,
    }
    table["y"] = sum(parts.values()) + rng.normal(0, 0.3, 614)
    later = table.ds >= days[300]
    return table[~later], table[later].drop(columns="y"), pd.DataFrame(parts)[later]


def test_the_parts_are_right_and_add_up(shops):
    train, future, truth = shops
    model = AutoForecaster(7).fit(train)
    parts, forecast = model.explain(7, exog=future), model.forecast(7, exog=future)
    assert list(parts) == [
        "unique_id",
        "ds",
        "level",
        "season",
        "promo",
        "heat",
        "noise",
        "holidays",
        "rest",
    ]
    pd.testing.assert_frame_equal(parts.iloc[:, :2], forecast.iloc[:, :2])
    close(parts.iloc[:, 2:].sum(axis=1), forecast.y, rtol=1e-12)
    close(parts[list(truth)], truth, atol=1.5)
    close(parts[["noise", "holidays", "rest"]], 0, atol=0.5)


@pytest.mark.parametrize("form", ["array", "series", "frame", "list", "dict", "zoned"])
def test_every_form_of_series_is_explained(monthly, form):
    hours = pd.date_range("2024-10-17", periods=240, freq="h", tz="Europe/Berlin")
    y = {
        "array": monthly.to_numpy(),
        "series": monthly,
        "frame": pd.DataFrame({"a": monthly, "b": -monthly}),
        "list": [monthly, monthly[:100]],
        "dict": {"b": monthly.to_numpy(), "a": 2 * monthly.to_numpy()},
        "zoned": monthly.set_axis(hours),
    }[form]
    model = AutoForecaster().fit(y)
    forecast = model.forecast(8)
    forecast = (
        list(forecast.values()) if form == "dict" else forecast.T if form == "frame" else forecast
    )
    close(model.explain(8).sum(axis=1), np.ravel(forecast), rtol=1e-12)
    close(model.explain(8, history=y), model.explain(8))


def test_the_plot_shows_each_part_of_one_series(shops):
    pytest.importorskip("matplotlib").use("agg")
    from echolift import plot

    train, future = (table.rename(columns={"heat": "$heat_$"}) for table in shops[:2])
    parts = AutoForecaster(7).fit(train).explain(7, exog=future)
    ax = plot.explanation(parts[::-1].sort_values("ds"), series="a")
    ax.figure.canvas.draw()
    names = {text.get_text() for text in ax.get_legend().texts}
    assert {"season", "promo", r"\$heat_\$", "level", "forecast"} <= names
    close(ax.lines[-1].get_ydata(), parts.iloc[:7, 2:].sum(axis=1))
    polars = pytest.importorskip("polars")
    close(
        plot.explanation(polars.from_pandas(parts)).lines[-1].get_ydata(), ax.lines[-1].get_ydata()
    )
    with pytest.raises(ValueError, match="among the names 'a', 'b'"):
        plot.explanation(parts, series="c")
    pytest.importorskip("matplotlib.pyplot").close("all")
