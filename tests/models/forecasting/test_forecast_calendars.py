import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

import echolift
from echolift import backtest
from echolift.models.forecasting import holidays as holiday_inputs
from echolift.models.forecasting.panel import Grid
from echolift.tables import find_step


def noisy(values, index):
    return pd.Series(values + np.random.default_rng(0).normal(0, 0.5, len(index)), index)


def shop(start, end):
    index = pd.date_range(start, end, freq="h", tz="Europe/Berlin")
    return noisy(np.where((index.hour >= 8) & (index.hour <= 18), 100, 20), index)


def as_long(series):
    rows = series.rename("y").rename_axis("ds").reset_index()
    return pd.concat([rows.assign(unique_id="a"), rows[5:].assign(unique_id="b")])


SPRING, AUTUMN = shop("2024-03-10", "2024-04-03"), shop("2024-10-06", "2024-10-30")
HOURS, DAYS = pd.date_range("2024-01-01", periods=700, freq="h"), pd.date_range("2024", periods=130)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-01-01", periods=120, freq="bh"),
        pd.bdate_range("2024", periods=120, freq="C", weekmask="Mon Tue Wed Thu Fri Sat"),
        pd.bdate_range("2024", periods=120, freq="C", holidays=["2024-02-01", "2024-06-10"]),
        pd.date_range("2015", periods=120, freq="WOM-3FRI"),
        HOURS[(HOURS.hour >= 9) & (HOURS.hour < 18) & (HOURS.day_of_week < 6)],
        DAYS[DAYS.day_of_week < 6],
        pd.date_range("2023-01-20", periods=315, tz="Europe/Vienna").tz_convert("UTC"),
        pd.date_range("2021-01-04", periods=171, freq="7D").strftime("%G%V").astype(int),
    ],
)
def test_forecasts_have_the_next_times_of_the_calendar(make, index, tmp_path):
    exog = pd.Series(np.random.default_rng(1).normal(size=len(index)), index)
    y = noisy(50 + 3 * exog.to_numpy(), index)
    model = make().fit(y.iloc[:-20], exog).update(y.iloc[-20:-15], exog)
    echolift.save(model, tmp_path / "model")
    model = echolift.load(tmp_path / "model")
    for forecast in (
        model.forecast(15, exog=exog),
        model.forecast(15, history=y.iloc[:-15], exog=exog),
    ):
        assert list(forecast.index) == list(index[-15:])
        np.testing.assert_allclose(forecast, y.iloc[-15:], atol=3)
    assert list(model.fitted_values().index) == list(index[:-20])


def test_a_long_table_is_not_forecast_on_closed_days(make):
    index = DAYS[DAYS.day_of_week < 6]
    y = noisy(20 + 5.0 * index.day_of_week.to_numpy(), index)
    forecast = make().fit(as_long(y[:-8])).forecast(8)
    assert list(forecast["ds"]) == 2 * list(index[-8:])
    np.testing.assert_allclose(forecast["y"], np.tile(y[-8:], 2), atol=2.5)


def test_a_holiday_in_the_calendar_does_not_shift_the_week(make):
    closed = ["2024-02-01", "2024-03-12", "2024-05-24", "2024-06-10"]
    index = pd.bdate_range("2024", periods=120, freq="C", holidays=closed)
    y = noisy(20 + 10.0 * index.day_of_week.to_numpy(), index)
    np.testing.assert_allclose(make().fit(y[:-12]).forecast(12), y[-12:], atol=4)


@pytest.mark.parametrize("y", [SPRING, AUTUMN], ids=["spring", "autumn"])
@pytest.mark.parametrize("back", [80, 50])
def test_seasons_follow_the_wall_clock(make, y, back):
    settings = {"lags": 48} if "lags" in make().get_params() else {}
    model = make(**settings).fit(y[:-back])
    forecast = model.forecast(48)
    assert list(forecast.index) == list(y.index[-back:][:48])
    np.testing.assert_allclose(forecast, y[forecast.index], atol=8)
    np.testing.assert_allclose(model.sample(48, 50).median(axis=1), forecast, atol=8)
    assert model.residuals()[-40:].abs().max() < 20
    long = make(**settings).fit(as_long(y[:-back])).forecast(48)
    np.testing.assert_allclose(long["y"], np.tile(y[forecast.index], 2), atol=8)
    result = backtest(make(**settings), y, horizon=12, start=-100)
    assert np.abs(result.predictions - result.actuals).max() < 10


@pytest.mark.parametrize("y", [SPRING, AUTUMN], ids=["spring", "autumn"])
def test_updates_cross_a_clock_change_row_by_row(make, y):
    first, second = make().fit(y[:-75]), make().fit(y[:-75])
    for row in range(-75, -65):
        first.update(y[row : row + 1], learn=False)
        assert first.forecast(1).index[0] == y.index[row + 1]
    assert_series_equal(first.forecast(24), second.update(y[-75:-65], learn=False).forecast(24))


@pytest.mark.parametrize("y", [SPRING, AUTUMN], ids=["spring", "autumn"])
def test_outliers_after_a_clock_change_are_reported_at_their_times(make, y):
    y = y.mask(y.index.isin(y.index[[-45, -10]]), 5000)
    found = make().fit(y[:-20]).update(y[-20:]).outliers_.query("value == 5000")
    assert list(found["time"]) == list(y.index[found["row"]]) == list(y.index[[-45, -10]])


def test_a_repeated_autumn_hour_asks_for_the_zone(make):
    for y in (AUTUMN.tz_localize(None), as_long(AUTUMN.tz_localize(None))):
        with pytest.raises(ValueError, match="2024-10-27 02:00:00.*tz_localize"):
            make().fit(y)


def test_arrow_backed_times(make, monthly):
    pytest.importorskip("pyarrow")
    arrow = monthly.set_axis(monthly.index.astype("timestamp[us][pyarrow]"))
    arrow = arrow.astype("double[pyarrow]")
    forecasts = (make().fit(y[:-3]).update(y[-3:]).forecast(3) for y in (arrow, monthly))
    assert_series_equal(*forecasts, check_index_type=False)


def test_public_holidays_are_inputs(make, tmp_path):
    german = pytest.importorskip("holidays").country_holidays("DE", years=range(2021, 2025))
    index = pd.date_range("2021", "2024-10-08")
    y = noisy(np.where(index.isin(pd.to_datetime(list(german))), 10, 50), index)
    echolift.save(make(holidays="DE").fit(y[:-20]).update(y[-20:-10]), tmp_path / "model")
    model = echolift.load(tmp_path / "model")
    np.testing.assert_allclose(model.forecast(10), y[-10:], atol=6)
    np.testing.assert_allclose(model.forecast(10, history=y[:-10]), y[-10:], atol=6)
    assert backtest(make(holidays="DE"), y, horizon=10, n_windows=1).mae < 2


@pytest.mark.parametrize(
    ("code", "index", "counts"),
    [
        ("US-CA", pd.date_range("2023-03-30", periods=3), [0, 1, 0]),
        ("us", pd.date_range("2023-03-30", periods=3), [0, 0, 0]),
        (
            "DE",
            pd.date_range("2024-10-02 23:00", periods=3, freq="h", tz="Europe/Berlin"),
            [0, 1, 1],
        ),
        ("DE", pd.date_range("2024-12-16", periods=3, freq="7D"), [0, 2, 1]),
        ("DE", pd.date_range("2024-04-30", periods=3, freq="ME"), [1, 3, 0]),
        ("DE", pd.period_range("2024-04", periods=3, freq="M"), [1, 3, 0]),
        ("DE", pd.Index([202411, 202412, 202501]), [0, 2, 1]),
    ],
)
def test_holidays_are_counted_per_row(code, index, counts):
    pytest.importorskip("holidays")
    assert list(holiday_inputs.Holidays(code).counts(Grid(index, find_step(index)))[:, 1]) == counts


@pytest.mark.parametrize(
    ("code", "dated", "message"),
    [
        ("Atlantis", True, "holidays='Atlantis' is not known; give an ISO 3166 code"),
        ("DE-XX", True, "the regions of DE are .*BY"),
        (True, True, "holidays must be None or a country's code"),
        ("DE", False, "holidays='DE' needs series with dates"),
    ],
)
def test_bad_holidays_are_refused(make, monthly, code, dated, message):
    pytest.importorskip("holidays")
    with pytest.raises(ValueError, match=message):
        make(holidays=code).fit(monthly if dated else monthly.to_numpy())


def test_the_missing_extra_is_named(make, monthly, monkeypatch):
    monkeypatch.setitem(sys.modules, "holidays", None)
    with pytest.raises(ImportError, match=r"pip install 'echolift\[holidays\]'"):
        make(holidays="NZ").fit(monthly)
