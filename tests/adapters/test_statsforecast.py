import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from echolift import AutoForecaster, ESNForecaster, Reservoir, backtest
from echolift.adapters import StatsForecastModel

FORECASTERS = [
    AutoForecaster(horizon=6, season=12, random_state=0),
    ESNForecaster(Reservoir(20), horizon=6, lags=12, log=False, season=12, random_state=0),
]
pytestmark = pytest.mark.parametrize("forecaster", FORECASTERS, ids=["auto", "esn"])


@pytest.fixture
def table(rng):
    price = rng.normal(size=(2, 90))
    y = 20 + 3 * np.sin(np.arange(90) * np.pi / 6) + 2 * price + rng.normal(0, 0.3, (2, 90))
    times = np.tile(pd.date_range("2010", periods=90, freq="MS"), 2)
    ids = np.repeat(["a", "b"], 90)
    return pd.DataFrame({"unique_id": ids, "ds": times, "y": y.ravel(), "price": price.ravel()})


def inside(forecaster, **options):
    library = pytest.importorskip("statsforecast")
    naive = pytest.importorskip("statsforecast.models").Naive()
    return library.StatsForecast([naive, StatsForecastModel(forecaster, **options)], freq="MS")


def test_bounds_run_from_lowest_to_highest(forecaster, table):
    y = table.y.to_numpy()[:90]
    result = StatsForecastModel(forecaster).forecast(y, 6, level=[95, 80])
    assert list(result) == ["mean", "lo-95", "lo-80", "hi-80", "hi-95"]
    assert_allclose(result["lo-80"], clone(forecaster).fit(y).forecast_interval(6, level=0.8)[0])
    assert not hasattr(forecaster, "horizon_")


def test_forecast_and_fit_predict_equal_the_forecaster(forecaster, table):
    past, future = table[table.ds < "2017"], table[table.ds >= "2017"].drop(columns="y")
    runner, own = inside(forecaster), past[past.unique_id == "b"]
    model = clone(forecaster).fit(own.y.to_numpy(), own[["price"]].to_numpy())
    exog = future[["price"]].to_numpy()[6:]
    direct = runner.forecast(6, past, X_df=future, level=[80], fitted=True)
    assert_allclose(runner.forecast_fitted_values().echolift[84:], model.fitted_values())
    for result in direct, runner.fit(past).predict(6, X_df=future, level=[80]):
        assert_allclose(result.echolift[6:], model.forecast(6, exog=exog))
        upper = model.forecast_interval(6, level=0.8, exog=exog)[1]
        assert_allclose(result["echolift-hi-80"][6:], upper)


@pytest.mark.parametrize("refit", [True, False])
def test_cross_validation(forecaster, table, refit):
    runner = inside(forecaster, uses_exog=False, alias="ours")
    result = runner.cross_validation(6, table, 2, 6, level=[80, 95], refit=refit, fitted=True)
    y = table.y.to_numpy()[:90]
    expected = backtest(forecaster, y, horizon=6, n_windows=2, refit="each" if refit else True)
    assert_allclose(result.ours[:12], expected.predictions.ravel(), rtol=1e-9 if refit else 0.05)
    ordered = result[["ours-lo-95", "ours-lo-80", "ours", "ours-hi-80", "ours-hi-95"]]
    assert (np.diff(ordered) > 0).all()
    assert runner.cross_validation_fitted_values().ours.iloc[-10:].notna().all()
