import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from echolift import AutoForecaster, adapters

checks = pytest.importorskip("sktime.utils.estimator_checks")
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
