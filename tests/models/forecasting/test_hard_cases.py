"""Series that mislead forecasters. Every forecaster must get them right with its defaults."""

import copy

import numpy as np
import pandas as pd
import pytest

from echolift import RLS, AutoForecaster, ESNForecaster, Reservoir, Ridge, backtest

FORECASTERS = [ESNForecaster, AutoForecaster]
close = np.testing.assert_allclose


@pytest.fixture(params=FORECASTERS, ids=lambda cls: cls.__name__)
def make(request):
    return lambda **settings: request.param(random_state=0, **settings)


@pytest.fixture(params=range(3))
def noise(request):
    """Draws Gaussian noise of a given deviation."""
    rng = np.random.default_rng(request.param)
    return lambda deviation, n: rng.normal(0, deviation, n)


def dated(values, freq):
    return pd.Series(values, pd.date_range("2015-01-04", periods=len(values), freq=freq))


def wave(n, period):
    return np.sin(2 * np.pi * np.arange(n) / period)


def mae(forecast, truth):
    return np.abs(np.asarray(forecast) - truth).mean()


@pytest.mark.parametrize("back", [30, 220, 715])
def test_one_bad_reading_is_set_aside_and_reported(make, noise, back):
    truth = 1200 + 800 * wave(744, 24)
    y = dated(truth[:720] + noise(80, 720), "h")
    y.iloc[-back] = 350_000
    model = make().fit(y)
    assert mae(model.forecast(24), truth[720:]) < 100
    found = model.outliers_.set_index("time").loc[y.index[-back]]
    assert (found["row"], found["value"]) == (720 - back, 350_000)
    assert abs(found["expected"] - truth[720 - back]) < 500


def test_a_past_dip_leaves_the_season(make, noise):
    truth = 1000 * (1 + 0.25 * wave(108, 12))
    y = truth[:96] * (1 + noise(0.03, 96))
    y[62:68] *= 0.3
    assert mae(make().fit(dated(y, "MS")).forecast(12), truth[96:]) < 50


@pytest.mark.parametrize("way", ["fit", "update", "history"])
def test_a_last_spike_is_no_trend(make, noise, way):
    y = dated(20 + noise(2, 48), "W")
    y.iloc[-1] = 100
    model = make().fit(y if way == "fit" else y[:40])
    if way == "update":
        model.update(y[40:])
    forecast = model.forecast(8, history=y if way == "history" else None)
    close(forecast[2:], 20, atol=8)
    assert forecast.max() < 100


@pytest.mark.parametrize(("before", "after"), [(100, 30), (30, 100)])
def test_a_step_is_no_drift(make, noise, before, after):
    y = np.r_[np.full(40, before), np.full(20, after)] + noise(3, 60)
    model = make().fit(dated(y, "MS"))
    close(model.forecast(12), after, atol=8)
    assert not model.outliers_["row"].between(40, 42).any()


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_short_decay_does_not_explode(make, unit):
    y = unit * np.array([100, 90, 80, 70, 60, 50, 40, 30, 22, 16, 12, 10])
    close(make().fit(y).forecast(6) / unit, 7.5, atol=7.5)


def test_positive_data_stay_positive(make, noise):
    y = dated(np.maximum(np.linspace(300, 15, 60) + noise(8, 60), 1), "MS")
    model = make().fit(y)
    assert model.forecast_interval(12)[0].min() >= 0
    assert model.sample(12, 50, random_state=0).min(axis=None) >= 0
    assert make(nonnegative=False).fit(y).forecast_interval(12)[0].min() < 0


@pytest.mark.parametrize("deviation", [2, 10])
def test_a_floor_goes_with_its_evidence(make, noise, deviation):
    y = np.abs(5 + noise(deviation, 200))
    y[[20, 90]] = 0
    model = make().fit(y).update(-30 + noise(2, 100))
    close(model.forecast(6), -30, atol=5)
    lower, upper = model.forecast_interval(6)
    assert (lower < -30).all()
    assert (upper > -30).all()


@pytest.mark.parametrize("fall", [1, 60], ids=["at once", "gradually"])
def test_logarithms_are_inverted_at_any_level(make, noise, fall):
    truth = 200 * np.exp(0.005 * np.arange(506)) * (1 + 0.2 * wave(506, 12))
    truth[300:] /= 30 ** np.minimum(np.arange(1, 207) / fall, 1)
    y = truth * (1 + noise(0.02, 506))
    model = make().fit(y[:300]).update(y[300:494])
    assert mae(model.forecast(12), truth[494:]) < 0.1 * truth[494:].mean()


def test_a_slope_goes_with_its_evidence(make, noise):
    y = np.minimum(0.1 * np.arange(23_000), 50) + noise(1, 23_000)
    model = make(horizon=12).fit(y[:500])
    result = backtest(model, y, horizon=12, start=20_000, stride=7, level=0.9, refit=False)
    assert abs(result.predictions.mean() - 50) < 0.2
    assert 0.8 < result.coverage < 0.97
    assert result.mse < 1.2  # The noise alone gives 1.
    close(model.update(y[500:]).forecast(12), 50, atol=0.6)  # The old slope would add 1.2.


def after_a_steady_price(model, seed):
    """Forecast sales of 30, which no price affects, at a price far from the two that were seen."""
    sales = np.random.default_rng(seed).poisson(30, 200)
    price = pd.DataFrame({"price": np.full(200, 49.9)})
    price.iloc[[40, 90, 150]] = 49.8
    return model.fit(sales, price).forecast(7, exog=pd.DataFrame({"price": np.full(7, 54.9)}))


def test_an_input_far_from_its_training_range_is_named(make):
    with pytest.warns(UserWarning, match="'price' of exog is 54.9, far outside"):
        after_a_steady_price(make(), 0)


@pytest.mark.filterwarnings("ignore:column 'price'")
@pytest.mark.parametrize("seed", range(3))
def test_an_input_that_hardly_varied_is_not_trusted(make, seed, request):
    if isinstance(model := make(), ESNForecaster):
        request.applymarker(pytest.mark.xfail(reason="it only warns", strict=True))
    # The mean of 200 such counts has a standard error of 0.4.
    close(after_a_steady_price(model, seed), 30, atol=2)


def test_a_rare_input_explains_its_spikes(make, noise):
    promotion = np.isin(np.arange(306), [50, 120, 190, 260, 303]).astype(float)
    y = 50 + 100 * promotion + noise(2, 306)
    forecast = make(horizon=6).fit(y[:300], promotion[:300]).forecast(6, exog=promotion[300:])
    close(forecast, y[300:], atol=25)


def test_intervals_of_many_short_series_hold_their_level(make, noise):
    y = 100 + noise(1, (400, 40)).cumsum(axis=1) + noise(1, (400, 40))
    lower, upper = make(horizon=8).fit(list(y[:, :32])).forecast_interval(8, level=0.8)
    assert abs(np.mean((lower <= y[:, 32:]) & (y[:, 32:] <= upper)) - 0.8) < 0.05


def test_one_series_does_not_sink_a_panel(make, noise):
    truth = 50 + 10 * wave(126, 12)
    y = [truth[:120] + noise(1, 120), np.full(60, np.nan), np.array([7.0, 9.0, 8.0])]
    with pytest.warns(UserWarning, match=r"no values in y\[1\].*y\[2\]"):
        model = make().fit(y)
    good, empty, short = model.forecast(6)
    assert mae(good, truth[120:]) < 2
    assert np.isnan(empty).all()
    close(short, 8)


def test_chunks_do_not_change_the_answer(make, noise):
    y = 50 + 10 * wave(280, 12) + noise(1, 280)
    y[[210, 279]], y[230], y[250:] = 500, np.nan, y[250:] + 100
    whole = make().fit(y[:200])
    pieces = copy.deepcopy(whole)
    for part in np.split(y[200:], [1, 10, 11, 30, 51, 52, 53, 79]):
        pieces.update(part)
    close(pieces.forecast_interval(6), whole.update(y[200:]).forecast_interval(6), rtol=1e-9)


def test_a_backtest_sees_no_later_row(make, noise):
    y = 50 + 10 * wave(260, 12) + noise(1, 260)
    y[229] = 200
    other = np.r_[y[:230], y[230:] + 150]
    first, second = (backtest(make(), z, horizon=4, start=200, level=0.8) for z in (y, other))
    close(first.predictions[:31], second.predictions[:31], rtol=1e-9)
    close(first.upper[:31], second.upper[:31], rtol=1e-9)


@pytest.mark.parametrize("readout", [RLS(), Ridge(1.0)], ids=["RLS", "Ridge"])
@pytest.mark.parametrize("n_series", [1, 2])
def test_training_noise_does_not_depend_on_chunks(small, rng, readout, n_series):
    y = wave(280, 12) + rng.normal(0, 0.1, (n_series, 280))
    settings = {"reservoir": Reservoir(20, noise=0.01), "horizon": 3, "strategy": "direct"}
    whole = small(readout=readout, **settings).fit(list(y[:, :200]))
    pieces = copy.deepcopy(whole)
    for row in range(200, 280):
        pieces.update(list(y[:, row, None]), learn=True)
    close(pieces.forecast(6), whole.update(list(y[:, 200:]), learn=True).forecast(6), atol=1e-8)
