import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from echolift import AutoForecaster, adapters

checks = pytest.importorskip("sktime.utils.estimator_checks")
base = pytest.importorskip("sktime.forecasting.base")
MODEL = AutoForecaster(horizon=4, random_state=0)


@pytest.fixture
def y(rng):
    values = 20 + 3 * np.sin(np.arange(80) * np.pi / 6) + rng.normal(0, 0.3, 80)
    return pd.Series(values, pd.period_range("2010-01", periods=80, freq="M"), name="sales")


@checks.parametrize_with_checks([adapters.SktimeForecaster])
def test_the_checks_of_sktime(obj, test_name):
    checks.check_estimator(obj, tests_to_run=test_name, raise_exceptions=True, verbose=False)


def test_the_numbers_are_the_forecasters(y):
    adapter, model = adapters.SktimeForecaster(MODEL).fit(y), clone(MODEL).fit(y)
    expected = pd.concat([model.fitted_values()[-1:], model.forecast(4).iloc[[1, 3]]])
    pd.testing.assert_series_equal(adapter.predict([0, 2, 4]), expected)
    bounds = adapter.predict_interval([1, 2, 3, 4], coverage=0.8)
    assert_allclose(bounds, np.transpose(model.forecast_interval(4, level=0.8)))


def test_update_moves_on_with_or_without_fitting(y, rng):
    X = pd.DataFrame({"price": rng.normal(size=80)}, y.index)
    adapter = adapters.SktimeForecaster(MODEL).fit(y[:60], X[:60], fh=[1, 2, 3, 4])
    adapter.update(y[60:70], X[60:70], update_params=False)
    expected = clone(MODEL).fit(y[:60], X[:60]).forecast(4, history=y[:70], exog=X[:74])
    assert_allclose(adapter.predict(X=X[70:74]), expected)
    expected = clone(MODEL).fit(y[:76], X[:76]).forecast(4, exog=X[76:])
    assert_allclose(adapter.update(y[70:76], X[70:76]).predict(X=X[76:]), expected)
    with pytest.raises(ValueError, match="no row for 2016-08"):
        adapter.predict(X=X[76:79])


def test_a_panel_shares_one_model(y):
    parts = {"a": y.to_frame(), "b": 2 * y[:70].to_frame()}
    result = adapters.SktimeForecaster(MODEL).fit(pd.concat(parts)).predict([1, 2, 3, 4])
    expected = clone(MODEL).fit(list(parts.values())).forecast(4)
    pd.testing.assert_frame_equal(result, pd.concat(dict(zip(parts, expected, strict=True))))


def line(times):
    """Return a nearly straight line, which rises by one at each of the times."""
    noise = np.random.default_rng(0).normal(0, 1e-3, len(times))
    return pd.DataFrame({"y": 100.0 + np.arange(len(times)) + noise}, times)


@pytest.mark.parametrize("freq", ["D", "B", "W", "MS", "ME", "QS", "h", "15min"])
@pytest.mark.parametrize("shape", ["even", "ragged", "gaps", "hierarchy"])
@pytest.mark.filterwarnings("ignore:.*ended before the others")
def test_a_panel_of_dates_needs_no_frequency(freq, shape):
    whole = line(pd.date_range("2020-01-06", periods=63, freq=freq))
    parts = {"a": whole[:60], "b": whole[5:55] if shape == "ragged" else whole[:60]}
    if shape == "gaps":
        parts = {key: part.drop(part.index[[20, 21, 57]]) for key, part in parts.items()}
    table = pd.concat(parts, names=["id", "time"]).reset_index().assign(top="all")
    panel = table.set_index(["top"] * (shape == "hierarchy") + ["id", "time"])[["y"]]
    adapter = adapters.SktimeForecaster(AutoForecaster(season=1)).fit(panel, fh=[1, 3])
    expected = whole.iloc[[60, 62, 55, 57] if shape == "ragged" else [60, 62] * 2]
    found = adapter.predict()
    assert list(found.index.get_level_values("time")) == list(expected.index)
    assert_allclose(found, expected, atol=0.3)
    assert adapter.predict_interval().index.equals(found.index)
    assert_allclose(adapter.predict(whole.index[[60, 62]])[:2], found[:2])
    dates = base.ForecastingHorizon(whole.index[[60, 62]], is_relative=False)
    assert adapter.fit(panel, fh=dates).predict_interval().notna().all(axis=None)


@pytest.mark.parametrize("step", [1, 5])
@pytest.mark.parametrize("gaps", [[], [20, 21, 22, 56, 57, 58]])
@pytest.mark.parametrize("periods", [False, True])
def test_the_horizon_counts_steps_of_the_index(step, gaps, periods, rng):
    times = pd.Index(7 + step * np.arange(64))
    whole = line(pd.PeriodIndex.from_ordinals(times, freq="D") if periods else times)
    y = whole[:60].drop(whole.index[gaps])
    adapter = adapters.SktimeForecaster().fit(y)
    found = adapter.predict([-4 * step, 1, 2 * step, 4 * step])
    assert list(found.index) == [whole.index[55], y.index[-1] + 1, *whole.index[[61, 63]]]
    assert_allclose(found.y, [155, 159 + 1 / step, 161, 163], atol=0.3)
    absolute = base.ForecastingHorizon(whole.index[[61, 63]], is_relative=False)
    assert_allclose(adapter.predict(absolute), found[2:])
    X = pd.DataFrame({"price": rng.normal(size=64)}, whole.index)
    sales = whole + 5 * X.to_numpy()
    adapter.fit(sales.loc[y.index[:-1]], X.loc[y.index[:-1]])
    adapter.update(sales.loc[y.index[-1:]], X.loc[y.index[-1:]], update_params=False)
    assert_allclose(adapter.predict(absolute, X[60:]), sales.iloc[[61, 63]], atol=1)


def test_calendars_that_sktime_cannot_name_are_continued():
    days = pd.date_range("2024-01-01", periods=72, freq="D")
    months = pd.period_range("2018-01", periods=62, freq="M").strftime("%Y%m").astype(int)
    for whole in line(days[days.dayofweek < 6]), line(months):
        found = adapters.SktimeForecaster().fit(whole[:60]).predict([1, 2])
        pd.testing.assert_frame_equal(found, whole[60:], atol=0.3, check_freq=False)


def test_evaluate_takes_a_panel_of_dates():
    from sktime.forecasting.model_evaluation import evaluate
    from sktime.split import ExpandingWindowSplitter

    whole = line(pd.date_range("2020", periods=60, freq="MS"))
    panel = pd.concat({"a": whole, "b": 2 * whole}, names=["id", "time"])
    splitter = ExpandingWindowSplitter([1, 2, 3], initial_window=50, step_length=4)
    scores = evaluate(adapters.SktimeForecaster(), splitter, panel, error_score="raise")
    assert scores.iloc[:, 0].max() < 0.01
