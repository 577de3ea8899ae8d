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


@pytest.mark.parametrize("conformal", [False, True])
def test_mstl_takes_it_for_the_trend(forecaster, table, conformal):
    library = pytest.importorskip("statsforecast")
    intervals = library.utils.ConformalIntervals(h=6) if conformal else None
    trend = StatsForecastModel(forecaster, season_length=1)
    model = library.models.MSTL(12, trend, prediction_intervals=intervals)
    runner, table = library.StatsForecast([model], freq="MS"), table.drop(columns="price")
    direct = runner.forecast(6, table, level=[80], fitted=True)
    y = table.y.to_numpy()[:90]
    parts = library.mstl.mstl(y, [12])
    alone = trend.forecast((parts.trend + parts.remainder).to_numpy(), 6, level=[80])
    assert_allclose(direct["MSTL-hi-80"][:6], alone["hi-80"] + parts.seasonal[-12:-6])
    results = [direct, runner.fit(table).predict(6, level=[80])]
    results += [runner.cross_validation(6, table, 2, level=[80], refit=r) for r in (True, False)]
    for result in results:
        assert (np.diff(result[["MSTL-lo-80", "MSTL", "MSTL-hi-80"]]) > 0).all()


def test_simulate_gives_the_forecasters_paths(forecaster, table):
    past, future = table[table.ds < "2017"], table[table.ds >= "2017"].drop(columns="y")
    first, again = (inside(forecaster).simulate(6, past, future, 5, seed=1) for _ in range(2))
    assert len(first) == 2 * 6 * 5
    assert_allclose(first.echolift, again.echolift)
    y, X = table.y.to_numpy()[:84], table[["price"]].to_numpy()[:90]
    expected = clone(forecaster).fit(y, X[:84]).sample(6, 5, exog=X[84:], random_state=3)
    model = StatsForecastModel(forecaster)
    assert_allclose(model.simulate(6, 5, y, X[:84], X[84:], seed=3), expected)
    assert_allclose(model.fit(y, X[:84]).simulate(6, 5, X_future=X[84:], seed=3), expected)


def test_conformal_settings_leave_the_intervals_alone(forecaster, table):
    runner = inside(forecaster, uses_exog=False)
    intervals = pytest.importorskip("statsforecast.utils").ConformalIntervals(h=6)
    plain = runner.cross_validation(6, table, level=[80])
    found = runner.cross_validation(6, table, level=[80], prediction_intervals=intervals)
    assert_allclose(found["echolift-hi-80"], plain["echolift-hi-80"])
