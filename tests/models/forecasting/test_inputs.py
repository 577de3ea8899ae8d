import numpy as np
import pandas as pd
import pytest

from echolift import backtest


def test_inputs_of_past_rows_are_not_taken_for_the_future(small, monthly, rng):
    y, exog = monthly.to_numpy(), rng.normal(size=260)
    model = small().fit(y, exog[:240])
    for wrong in (exog[:240], exog[:243], exog):
        with pytest.raises(ValueError, match="give only the 3 future rows"):
            model.forecast(3, exog=wrong)
    np.testing.assert_array_equal(
        model.forecast(3, exog=exog[240:]), model.forecast(3, exog=exog[240:243])
    )
    with pytest.raises(ValueError, match="exog must be a series"):
        model.forecast(3, history=y, exog=5)


def test_a_history_must_have_the_models_step(small, monthly):
    model = small().fit(monthly)
    with pytest.raises(ValueError, match="every 1 month, but history has one every 1 quarter"):
        model.forecast(3, history=monthly[::3])
    with pytest.raises(ValueError, match="every 1 month, but y has one every 1 quarter"):
        backtest(model, monthly[::3], horizon=3, start=0.5, refit=False)
    gappy = monthly.drop(monthly.index[[5, 100, 101]])
    assert model.forecast(3, history=gappy).index.equals(model.forecast(3).index)


def test_dated_rows_update_an_undated_model_in_order(small, monthly):
    first, second = (
        small().fit(monthly.to_numpy()[:200]).update(rows).forecast(3)
        for rows in (monthly[200:], monthly[200:][::-1])
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("value", ["a", pd.Timestamp("2020"), pd.Period("2020-01"), 1j])
def test_a_column_that_is_not_numeric_is_named(small, monthly, value):
    with pytest.raises(ValueError, match="column 'note' of y must hold only numbers"):
        small().fit(monthly.to_frame().assign(note=value))


@pytest.mark.parametrize("freq", ["MS", "ME", "D", "B", "W", "h", "15min"])
@pytest.mark.parametrize("horizon", [1, 4])
def test_future_dates_keep_the_frequency(small, monthly, freq, horizon):
    index = pd.date_range("2020", periods=60 + horizon, freq=freq)
    forecast = small().fit(monthly[:60].set_axis(index[:60])).forecast(horizon)
    assert forecast.index.equals(index[60:])
    assert forecast.index.freq == index.freq


def test_update_takes_one_number(small, monthly, rng):
    exog = rng.normal(size=(243, 2))
    first, second = (
        small().fit(monthly[:239], exog[:239]).update(*row).forecast(3, exog=exog[240:])
        for row in ((monthly.iloc[239], exog[239]), (monthly[239:], exog[239:240]))
    )
    pd.testing.assert_series_equal(first, second)


def test_a_numpy_integer_is_the_same_seed(small, monthly):
    first, second = (small(random_state=s).fit(monthly).forecast(3) for s in (3, np.int64(3)))
    pd.testing.assert_series_equal(first, second)
