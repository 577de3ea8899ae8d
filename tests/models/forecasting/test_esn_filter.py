"""What ESNForecaster takes out of a series, and what it leaves alone."""

import numpy as np
import pandas as pd
import pytest

from echolift import ESNForecaster, load, save
from echolift._core.preparation import measure_filters, run_filters
from echolift.datasets import henon, lorenz, mackey_glass
from echolift.models.forecasting.esn.options import filter_season, list_options, seasons_of
from panels import read_panel

close = np.testing.assert_allclose


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: mackey_glass(2000),
        lambda rng: lorenz(2000),
        lambda rng: henon(2000),
        lambda rng: np.sign(np.sin(np.arange(2000) / 9.3)),
        lambda rng: rng.poisson(0.1, 2000),
        lambda rng: rng.normal(size=2000).cumsum(),
    ],
    ids=["Mackey-Glass", "Lorenz", "Henon", "square wave", "rare demand", "random walk"],
)
def test_a_sound_series_is_left_as_it_is(rng, make):
    panel = read_panel(make(rng))
    past = panel.cut(np.array([1000]))
    filters = measure_filters(past, filter_season(past, seasons_of(past, "auto")), None)
    np.testing.assert_array_equal(run_filters(panel, filters, past.lengths)[0], panel.values)


def test_an_outlier_is_withdrawn_when_it_proves_a_step(small, monthly, tmp_path):
    y = pd.DataFrame({"a": monthly, "b": monthly})
    y.iloc[230:, 1] += 50
    y.iloc[100, 0] = -40
    model = small(trend="local").fit(y[:229]).update(y[229:232])
    assert list(model.outliers_["column"]) == ["a", "b", "b"]
    assert list(model.outliers_["time"]) == list(y.index[[100, 230, 231]])
    save(model, tmp_path / "model")
    model = load(tmp_path / "model").update(y[232:234])
    assert list(model.outliers_["row"]) == [100]
    close(model.forecast(6), y[234:], atol=2)
    close(model.forecast(6, history=y[:234]), model.forecast(6))


@pytest.mark.parametrize(("trend", "level"), [("auto", 8), ("none", 0)])
def test_only_a_level_that_was_chosen_for_the_user_gives_way(small, rng, trend, level):
    model = small(trend=trend, lags=1, reservoir="none").fit(rng.normal(size=600))
    assert model.trend_ == "none"
    model.update(np.minimum(np.arange(300) / 20, 8) + rng.normal(size=300))
    close(model.forecast(5)[-1], level, atol=1)


def test_skewed_errors_give_skewed_intervals(small, rng):
    model = small(horizon=2).fit(rng.exponential(size=2000) - 5)
    low, middle, high = model.forecast_quantiles(2, [0.05, 0.5, 0.95])
    assert (high - middle > 2 * (middle - low)).all()


def test_a_calendar_adds_no_lags_that_the_values_do_not_need(rng):
    y = np.sin(np.arange(20_000) * np.pi / 12) + rng.normal(0, 0.3, 20_000)
    dated = pd.Series(y, pd.date_range("2020", periods=len(y), freq="5min"))
    lags = [
        list_options(ESNForecaster(), panel, seasons_of(panel, "auto"), None).values["lags"]
        for panel in map(read_panel, (y, dated))
    ]
    assert lags[0] == lags[1]
    assert max(lags[0]) < 200
