"""Series that mislead a single network."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

from echolift import ESNForecaster, backtest, load, save
from echolift.datasets import lorenz

close = np.testing.assert_allclose


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def fit(y, exog=None, **settings):
    return ESNForecaster(random_state=0, **settings).fit(y, exog)


def dated(values, freq):
    return pd.Series(values, pd.date_range("2020", periods=len(values), freq=freq))


def solar(rng, n_days):
    hours = np.arange(24 * n_days) % 24
    daylight = np.maximum(np.sin((hours - 6) * np.pi / 12), 0).round(9)
    return 5000 * daylight * rng.uniform(0.3, 1, n_days).repeat(24)


@pytest.mark.parametrize(("freq", "days"), [("D", 1), ("W", 7)])
def test_one_event_is_no_season(rng, freq, days):
    y = rng.normal(size=640 // days)
    y[285 // days : 318 // days] -= 30
    close(fit(dated(y, freq)).forecast(30 // days), 0, atol=1.5)


def test_a_far_forecast_keeps_its_cycle():
    t, rng = np.arange(8 * 1440), np.random.default_rng(0)
    y = 100 + 50 * np.sin(2 * np.pi * t / 1440) + rng.normal(0, 5, len(t))
    assert np.abs(fit(dated(y[:-1440], "min")).forecast(1440) - y[-1440:]).mean() < 5.5


def test_a_direct_forecast_has_no_seam_where_it_feeds_back(small, rng):
    y = 5 * np.sin(np.arange(3000) * np.pi / 12) + rng.normal(0, 0.2, 3000).cumsum()
    model = small(lags=48, horizon=100, strategy="direct").fit(y + rng.normal(size=3000))
    forecast = model.forecast(720)
    assert np.abs(np.diff(forecast[24:] - forecast[:-24])).max() < 1  # the deviation of the noise


@pytest.mark.filterwarnings("ignore:the forecast diverges")
def test_a_chaotic_series_stays_in_its_range():
    y = lorenz(2000)[:, 0]
    assert np.abs(fit(y).forecast(6000)).max() < 1.05 * np.abs(y).max()


def test_the_mean_stands_in_for_a_bounded_series_that_escapes(small):
    y = 5 + np.sin(np.arange(300) / 3)
    model = small(reservoir="none", lags=2, trend="none", strategy="recursive").fit(y)
    model.readout_.coef_ *= 1.1
    with pytest.warns(RuntimeWarning, match="diverges from step .* its mean stands in"):
        forecast = model.forecast(50_000)
    assert y.min() <= forecast.min() < forecast.max() <= y.max()
    close(forecast[-1], y.mean())


def test_a_trend_ends_with_its_evidence(rng):
    y = dated(1000 * np.minimum(np.arange(1, 51) / 30, 1) + rng.normal(0, 32, 50), "MS")
    model = fit(y)
    close(model.forecast(24), 1000, atol=150)
    close(model.forecast(24, history=y[30:]), 1000, atol=150)


def test_a_phase_that_was_always_at_a_bound_stays_there(small, rng, tmp_path):
    y = solar(rng, 92)
    save(small(lags=48).fit(dated(y[:2160], "h")), tmp_path / "model")
    model, night = load(tmp_path / "model"), y[2160:] == 0
    for values in (model.forecast(48), *model.forecast_interval(48)):
        assert (values[night] == 0).all()
    assert (model.forecast(48)[y[2160:] > 1500] > 1000).all()
    late = model.forecast(48, history=dated(y[5:2160], "h"))
    assert (late[night] == 0).all()


@pytest.mark.filterwarnings("ignore:the forecast diverges")
def test_a_capacity_holds_until_it_is_crossed(small, rng):
    y = 90 + 25 * np.sin(np.arange(700) * np.pi / 12) + rng.normal(0, 4, 700)
    y[:650] = np.minimum(y[:650], 100)
    model = small(lags=24).fit(y[:600])
    assert model.forecast_interval(48)[1].max() == 100
    upper = backtest(model, y, horizon=24, start=600, level=0.9, refit=False).upper.max(axis=1)
    crossed = (y > 100).argmax()
    assert list(upper > 100) == list(np.arange(600, 677) > crossed)
    assert model.update(y[600:]).forecast_interval(48)[1].max() > 100


def test_a_plateau_is_no_capacity(small, rng):
    y = np.r_[rng.poisson(5, 100), np.zeros(15)].cumsum()
    assert small().fit(y).forecast_interval(10)[1].max() > y.max()


def test_a_stock_out_is_not_the_level(rng):
    y = np.r_[rng.poisson(40, 363), 0, 0]
    model = fit(dated(y, "D"))
    close(model.forecast(7).mean(), 40, atol=3)
    assert list(model.outliers_["row"]) == [363, 364]


def test_a_peak_on_a_date_is_learnt_from_an_input(small):
    """Lags count rows, so across a leap year only an input can tell the network the date."""
    days = pd.date_range("2020", "2025-02-28")
    flag = pd.Series(1.0 * ((days.month == 2) & (days.day == 14)), days)
    y = 100 + 400 * flag
    close(small().fit(y[:-28], flag).forecast(28, exog=flag), y[-28:], atol=5)


def test_a_short_cycle_is_continued():
    close(fit(np.tile([10, 20, 30, 40], 3)).forecast(8), np.tile([10, 20, 30, 40], 2), atol=0.1)


def test_a_long_last_gap_widens_the_interval(small):
    walks = np.random.default_rng(0).normal(size=(15, 600)).cumsum(axis=1)
    walks[:, -150:] = np.nan
    widths = [np.ptp(small().fit(y).forecast_interval(1)) for y in walks]
    # 90% of a unit walk's values after 151 steps lie within 40. One series tells that only roughly.
    assert 28 < np.median(widths) < 55
    assert min(widths) > 12


def test_a_gap_counts_however_it_arrives(small, rng):
    y = np.c_[rng.normal(size=(500, 2)).cumsum(axis=0)]
    y[430:, 1] = np.nan
    model = small(horizon=4, strategy="direct").fit(y[:400])
    expected = model.forecast_interval(4, history=y)
    for part in np.split(y[400:], [29, 31, 32, 80]):
        model.update(part)
    close(model.forecast_interval(4), expected)
    fresh, stale = np.ptp(expected, axis=0)[0]
    assert stale > 3 * fresh


@pytest.mark.parametrize("readout", [None, KNeighborsRegressor()], ids=["Ridge", "neighbours"])
@pytest.mark.parametrize("with_past", [False, True])
def test_a_short_forecast_is_the_start_of_a_long_one(small, rng, readout, with_past):
    exog, past = rng.normal(size=(2, 330))
    y = 2 * exog + np.roll(past, 1) + rng.normal(size=330)
    model = small(horizon=6, strategy="direct", readout=readout)
    model.fit(y[:300], exog[:300], past=past[:300] if with_past else None)
    longest = model.forecast(14, exog=exog[300:314])
    for horizon in (1, 2, 6, 7):
        close(model.forecast(horizon, exog=exog[300 : 300 + horizon]), longest[:horizon])
    rows = {"exog": exog[:302], "past": past[:302] if with_past else None}
    close(backtest(model, y[:302], horizon=2, start=300, **rows).predictions[0], longest[:2])


def test_a_dip_before_an_input_does_not_bias_its_effect(small, rng):
    promotion = 1.0 * (rng.random(1007) < 0.15)
    promotion[1000:] = [0, 0, 1, 0, 0, 0, 0]
    y = 50 + 20 * promotion - 10 * np.roll(promotion, -1) + rng.normal(size=1007)
    model = small(horizon=6, strategy="direct").fit(y[:1000], promotion[:1000])
    close(model.forecast(6, exog=promotion[1000:1006])[2], 70, atol=4)


@pytest.mark.parametrize("role", ["exog", "past"])
def test_one_bad_input_value_is_set_aside_and_reported(small, rng, role):
    price = rng.uniform(5, 15, 132)
    y = 100 - 3 * price + rng.normal(0, 0.5, 132)
    bad, future = np.where(np.arange(120) == 60, -9999, price[:120]), None
    if role == "exog":
        future = price[120:]
    clean = small(horizon=12).fit(y[:120], **{role: price[:120]}).forecast(12, exog=future)
    with pytest.warns(UserWarning, match=f"column 0 of {role} is -9999 at row 60 of y") as caught:
        model = small(horizon=12).fit(y[:120], **{role: bad})
    assert [warning.filename for warning in caught] == [__file__]
    errors = [
        np.sqrt(np.mean((own - y[120:]) ** 2)) for own in (clean, model.forecast(12, exog=future))
    ]
    assert errors[1] < 1.1 * errors[0] + 0.2


def test_a_series_that_lacks_an_input_goes_without_it(small, rng):
    prices = rng.normal(size=(4, 206))
    y = 50 + 3 * prices * [[1], [1], [1], [0]] + rng.normal(0, 0.3, prices.shape)
    prices[3] = np.nan
    model = small(horizon=6).fit(list(y[:, :200]), list(prices[:, :200]))
    close(model.forecast(6, exog=list(np.nan_to_num(prices[:, 200:]))), y[:, 200:], atol=1.2)
