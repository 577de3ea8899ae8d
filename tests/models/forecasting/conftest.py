import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from echolift import AutoForecaster, ESNForecaster, Reservoir


@pytest.fixture(autouse=True)
def one_blas_thread():
    """The matrices here are too small to gain from threads."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture
def small():
    """Makes a forecaster with little left to choose."""

    def make(**settings):
        fixed = {"reservoir": Reservoir(20), "lags": 12, "log": False, "random_state": 0}
        return ESNForecaster(**fixed | settings)

    return make


@pytest.fixture(params=["ESNForecaster", "AutoForecaster"])
def make(request, small):
    """Makes a quick forecaster of each kind."""
    if request.param == "AutoForecaster":
        return lambda **settings: AutoForecaster(random_state=0, **settings)
    fixed = {"lags": 14, "trend": "local", "strategy": "recursive"}
    return lambda **settings: small(**fixed | settings)


@pytest.fixture
def monthly(rng):
    t = np.arange(240)
    values = 10 + 0.02 * t + 2 * np.sin(t * np.pi / 6) + rng.normal(0, 0.2, len(t))
    return pd.Series(values, pd.date_range("2000", periods=len(t), freq="MS"), name="sales")
