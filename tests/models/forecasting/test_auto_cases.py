"""Series on which a forecaster with hand-set rules goes wrong, and their right forecasts."""

import numpy as np
import pandas as pd
import pytest

from echolift import AutoForecaster, datasets

close = np.testing.assert_allclose


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def dated(values, freq):
    return pd.Series(values, pd.date_range("2020-01-01", periods=len(values), freq=freq), float)


@pytest.mark.parametrize(
    ("freq", "n", "outage", "horizon"), [("D", 640, (285, 318), 30), ("W", 91, (41, 46), 6)]
)
def test_one_event_is_not_a_season(rng, freq, n, outage, horizon):
    y = rng.normal(size=n)
    y[slice(*outage)] -= 30
    assert AutoForecaster(horizon).fit(dated(y, freq)).forecast(horizon).abs().mean() < 3


@pytest.mark.parametrize("with_dates", [True, False])
def test_a_day_of_minutes_does_not_drift_away(rng, with_dates):
    y = 100 + 50 * np.sin(np.arange(8 * 1440) * np.pi / 720) + rng.normal(0, 5, 8 * 1440)
    model = AutoForecaster(1440).fit(dated(y[:-1440], "min") if with_dates else y[:-1440])
    assert np.abs(model.forecast(1440) - y[-1440:]).mean() < 5.5


@pytest.mark.parametrize("learnt", [24, 400, 720])
def test_a_long_horizon_has_no_seam(rng, learnt):
    t = np.arange(6000)
    y = (
        20
        + 5 * np.sin(t * np.pi / 12)
        + rng.normal(0, 0.1, 6000).cumsum()
        + rng.normal(0, 0.3, 6000)
    )
    forecast = AutoForecaster(learnt).fit(dated(y, "h")).forecast(720).to_numpy()
    # The day and the week both cancel over 168 rows. A jump does not.
    assert np.abs(np.diff(forecast[168:] - forecast[:-168]))[24:].max() < 0.3


def test_a_chaotic_series_stays_within_its_range():
    y = datasets.lorenz(3000)[:, 0]
    forecast = AutoForecaster().fit(y).forecast(6000)
    assert y.min() <= forecast.min() and forecast.max() <= y.max()


def test_a_trend_does_not_outlive_its_evidence(rng):
    y = np.r_[np.linspace(100, 1000, 30), np.full(20, 1000)] + rng.normal(0, 32, 50)
    close(AutoForecaster(24).fit(dated(y, "MS")).forecast(24), 1000, atol=150)


def test_bounds_that_always_held_are_kept(rng):
    sun = np.maximum(np.sin((np.arange(2160) % 24 - 6) * np.pi / 12), 0).round(9)
    y = np.minimum(6000 * sun * rng.uniform(0.5, 1, 90).repeat(24), 5000)
    model = AutoForecaster(48).fit(dated(y, "h"))
    assert (model.forecast(48)[sun[:48] == 0] == 0).all()
    assert model.forecast_quantiles(48, 0.9999).to_numpy().max() == 5000
    raised = AutoForecaster(48).fit(dated(y + 70, "h"))
    assert (raised.forecast(48)[sun[:48] == 0] == 70).all()


def test_a_stock_out_does_not_become_the_level(rng):
    y = rng.poisson(40, 365)
    usual = np.ptp(AutoForecaster(7).fit(dated(y, "D")).forecast_interval(7), axis=0)
    y[-2:] = 0
    model = AutoForecaster(7).fit(dated(y, "D"))
    close(model.forecast(7), 40, atol=8)
    assert np.ptp(model.forecast_interval(7), axis=0)[0] > 1.2 * usual[0]


@pytest.mark.parametrize("noise", [0, 2])
def test_a_yearly_peak_keeps_its_date(rng, noise):
    days = pd.date_range("2020-01-01", "2025-02-28")
    truth = pd.Series(np.where((days.month == 2) & (days.day == 14), 500.0, 100), days)
    model = AutoForecaster(28).fit((truth + rng.normal(0, noise, len(days)))[:-28])
    close(model.forecast(28), truth[-28:], rtol=0.1)


@pytest.mark.parametrize("noise", [0, 2])
def test_a_yearly_peak_keeps_its_iso_week(rng, noise):
    weeks = pd.date_range("2011-01-03", periods=572, freq="W-MON")
    truth = pd.Series(np.where(weeks.isocalendar().week == 51, 250.0, 100), weeks)
    model = AutoForecaster(52).fit((truth + rng.normal(0, noise, 572))[:-52])
    close(model.forecast(52), truth[-52:], rtol=0.05)


@pytest.mark.parametrize("freq", ["D", "B"])
def test_a_peak_keeps_its_place_in_the_month(rng, freq):
    days = pd.date_range("2022-01-01", "2023-10-31", freq=freq)
    last = np.diff(days.month, append=11) != 0
    truth = pd.Series(np.where(last, 150.0, 100), days)
    model = AutoForecaster(45).fit((truth + rng.normal(0, 2, len(days)))[:-45])
    close(model.forecast(45), truth[-45:], rtol=0.1)


def test_a_short_cycle_is_found():
    close(
        AutoForecaster().fit(np.tile([10.0, 20, 30, 40], 3)).forecast(8),
        [10, 20, 30, 40] * 2,
        atol=0.5,
    )


def test_a_long_last_gap_widens_the_interval(rng):
    y = np.r_[rng.normal(size=600).cumsum(), np.full(150, np.nan)]
    assert 20 < np.ptp(AutoForecaster().fit(y).forecast_interval(1), axis=0)[0] < 80


def test_a_short_forecast_is_the_start_of_a_long_one(rng):
    x = rng.normal(size=306)
    model = AutoForecaster(6).fit(50 + 3 * x[:300] + rng.normal(size=300), x[:300])
    close(model.forecast(2, exog=x[300:302]), model.forecast(6, exog=x[300:])[:2], rtol=1e-12)


def test_days_that_are_always_closed_are_not_intermittent(rng):
    y = dated(rng.poisson(30, 280), "D")
    y[y.index.dayofweek > 4] = 0
    forecast = AutoForecaster().fit(y).forecast(14)
    close(forecast, np.where(forecast.index.dayofweek > 4, 0, 30), rtol=0.15)


@pytest.mark.parametrize("value", [-3.0, 0.0, 1e-300, 1e300])
@pytest.mark.filterwarnings("ignore:there are fewer")
def test_one_row_is_enough(value):
    model = AutoForecaster().fit(np.array([value]))
    quantiles = model.forecast_quantiles(3, [0.1, 0.5, 0.9])
    close([model.forecast(3), quantiles[1]], value)
    assert np.isfinite(quantiles).all() and (np.diff(quantiles, axis=0) >= 0).all()


@pytest.mark.parametrize("period", [30, 31, 60, 91])
def test_a_cycle_of_rows_is_not_taken_for_the_month(rng, period):
    truth = 100 + 20 * np.resize(rng.normal(size=period), 400)
    series = [dated(truth[:370] + rng.normal(size=370), "D") for _ in range(70)]
    assert np.abs(np.array(AutoForecaster(30).fit(series).forecast(30)) - truth[370:]).mean() < 1.5


@pytest.mark.parametrize("start", ["2022", "2018"])
def test_a_monthly_peak_is_not_counted_again_as_a_yearly_one(rng, start):
    days = pd.date_range(start, "2024-06-20")
    y = pd.Series(100 + 200 * days.is_month_end + rng.normal(size=len(days)), days)
    close(AutoForecaster(30).fit(y).forecast(10), [100] * 9 + [300], rtol=0.05)


@pytest.mark.parametrize("sales", [[5], [1, 3, 10], [4, 9, 12, 20]])
def test_a_launch_does_not_run_away(sales):
    assert AutoForecaster(24).fit(np.r_[np.zeros(30), sales]).forecast(24).max() < 4 * sales[-1]


@pytest.mark.parametrize(("freq", "sold", "unsold"), [("MS", 48, 12), ("D", 365, 60)])
def test_a_discontinued_item_stays_so(rng, freq, sold, unsold):
    y = dated(np.r_[rng.poisson(40, sold), np.zeros(unsold)], freq)
    assert AutoForecaster(unsold).fit(y).forecast(unsold).max() < 4


def test_a_fourth_season_is_named_and_left_out(rng):
    with pytest.warns(UserWarning, match=r"so not \[12\]"):
        model = AutoForecaster(season=[5, 7, 12, 24]).fit(rng.normal(size=100))
    assert model.seasons_ == [5, 7, 24]
