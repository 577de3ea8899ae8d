import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from echolift import ESNForecaster, backtest, plot
from echolift.tables import read_series

close = np.testing.assert_allclose


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_each_origin_equals_a_forecast_from_its_past(small, monthly, rng, strategy):
    y, exog = np.c_[monthly, monthly**2], rng.normal(size=(240, 1))
    y[[204, 205, 215]] = np.nan
    model = small(strategy=strategy)
    result = backtest(model, y, horizon=6, start=200, stride=5, exog=exog, level=0.8)
    assert list(result.origins) == list(range(200, 235, 5))
    fitted = small(strategy=strategy, horizon=6).fit(y[:200], exog[:200])
    for i, origin in enumerate(result.origins):
        given = {"history": y[:origin], "exog": exog[: origin + 6]}
        close(result.predictions[i], fitted.forecast(6, **given))
        close(result.lower[i], fitted.forecast_interval(6, level=0.8, **given)[0])
    assert not hasattr(model, "readout_")


def test_scores_follow_their_definitions(small, monthly):
    result = backtest(small(), monthly, horizon=15, start="2017-01")
    y, origins, steps = monthly.to_numpy(), np.arange(204, 226)[:, None], np.arange(15)
    truth = y[origins + steps]
    close(result.actuals, truth)
    close(result.mse, np.mean((result.predictions - truth) ** 2))
    close(result.by_horizon.mae, np.abs(result.predictions - truth).mean(axis=0))
    close(result.naive_mse, np.mean((y[origins - 1] - truth) ** 2))
    close(result.seasonal_mse, np.mean((y[origins - 12 + steps % 12] - truth) ** 2))
    assert result.mse < result.seasonal_mse < result.naive_mse
    line = result.to_frame().iloc[16]
    assert (line.origin, line.horizon) == (pd.Timestamp("2017-02"), 2)
    assert (line.actual, line.forecast) == (monthly[line.time], result.predictions[1, 1])


def test_rows_that_were_learnt_are_not_scored(small, monthly):
    honest = small(horizon=3).fit(monthly[:200])
    result = backtest(honest, monthly, horizon=3, start=200)
    assert result.forecaster is honest
    for seen in (monthly, monthly[50:220]):
        leaky = small(horizon=3).fit(seen)
        close(backtest(leaky, monthly, horizon=3, start=-40).predictions, result.predictions)
    with pytest.raises(ValueError, match="refit=False would leak: .* up to 2018-04-01"):
        backtest(leaky, monthly, horizon=3, start=200, refit=False)


def test_many_series(small, monthly):
    result = backtest(small(), [monthly, 2 * monthly[-100:]], horizon=2, start=-10)
    assert result.predictions.shape == (18, 2)
    close(result.predictions, result.actuals, atol=2)
    assert list(result.to_frame().series.unique()) == [0, 1]


@pytest.mark.parametrize("memory", [0.0, 0.8, 1.0])
def test_intervals_cover_what_they_claim(small, rng, memory):
    y = lfilter([1], [1, -memory], rng.normal(size=4000))
    result = backtest(small(), y, horizon=5, start=0.5, level=0.9)
    assert 0.86 < result.coverage < 0.94
    assert result.mse < 1.05 * result.naive_mse


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 239}, "leaves 1 rows"),
        ({"start": 4}, "before start=4.*at least 18"),
        ({"start": 1.5}, "start=1.5"),
        ({"start": "soon"}, "not a time"),
        ({"start": 200, "stride": 0}, "stride=0"),
        ({"start": 200, "level": 90}, "level=90"),
    ],
)
def test_mistakes_are_named(small, monthly, options, message):
    with pytest.raises(ValueError, match=message):
        backtest(small(lags=11), monthly, horizon=2, **options)


def test_defaults_beat_both_baselines_on_sunspots(shared_data):
    y = read_series(shared_data / "monthly-sunspots.csv").frame
    result = backtest(ESNForecaster(random_state=0), y, horizon=24, start=0.8)
    assert result.mse < min(result.naive_mse, result.seasonal_mse)


def test_plots_draw_the_numbers(small, monthly, rng):
    pytest.importorskip("matplotlib").use("agg")
    result = backtest(small(), monthly, horizon=4, start=200)
    close(plot.backtest(result, metric="mae").lines[1].get_ydata(), result.by_horizon.naive_mae)
    forecast, bounds = result.forecaster.forecast(4), result.forecaster.forecast_interval(4)
    ax = plot.forecast(monthly[:200], forecast.rename("$a_$"), *bounds)
    ax.figure.canvas.draw()
    close(ax.lines[-1].get_ydata(), forecast)
    assert len(plot.forecast(np.ones((9, 7)), np.ones((1, 7)))) == 7
    states = rng.normal(size=(30, 5))
    close(plot.states(states, n_units=2).lines[1].get_ydata(), states[:, 1])
    close(plot.states(states, kind="image").images[0].get_array(), states.T)
    pytest.importorskip("matplotlib.pyplot").close("all")


def test_a_column_that_starts_late_is_not_called_empty(small, monthly):
    frame = pd.DataFrame({"old": monthly, "new": monthly[220:]})
    with pytest.raises(ValueError, match="'new' has no values before start=200"):
        backtest(small(), frame, horizon=3, start=200)


def test_plotting_a_model_as_a_backtest_is_refused(small):
    with pytest.raises(ValueError, match=r"must come from echolift\.backtest"):
        plot.backtest(small())


def test_defaults_beat_both_baselines_on_an_irregular_cycle(rng):
    phase = np.cumsum(2 * np.pi / 130 * (1 + 0.25 * np.sin(np.arange(2400) / 170)))
    y = rng.gamma(20, (5 + 100 * np.sin(phase / 2) ** 2) / 20)
    result = backtest(ESNForecaster(random_state=0), y, horizon=24, start=0.8)
    assert result.mse < 0.5 * result.naive_mse and result.mse < 1.2 * np.var(y[-480:]) / 3
