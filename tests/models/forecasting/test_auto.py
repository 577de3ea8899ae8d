"""AutoForecaster, on series whose future is known."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest

from echolift import AutoForecaster, ESNForecaster, backtest, datasets, load, save
from echolift.models.forecasting.auto import training_sample

close = np.testing.assert_allclose
MEAN_SIZE = np.sqrt(2 / np.pi)  # of a standard normal number


def wave(n, period):
    return np.sin(2 * np.pi * np.arange(n) / period)


def mae(forecast, truth):
    return np.abs(np.asarray(forecast) - truth).mean()


def sales(rng, count, n):
    """Growing monthly series, each with a level and a season of its own."""
    seasons = rng.normal(0, 0.15, (count, 12))[:, np.arange(n) % 12]
    walk = rng.normal(0.004, 0.015, (count, n)).cumsum(axis=1)
    return np.exp(rng.normal(5, 2, (count, 1)) + walk + seasons + rng.normal(0, 0.03, (count, n)))


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 8, 13, 25])
@pytest.mark.filterwarnings("ignore:there are fewer")
def test_any_length_works(rng, n):
    model = AutoForecaster(season=12).fit(50 + rng.normal(size=n))
    lower, upper = model.forecast_interval(30)
    close(model.forecast(3), 50, atol=3)  # deviations of the noise
    assert (lower < model.forecast(30)).all() and (model.forecast(30) < upper).all()
    assert upper.max() < 500 and model.fitted_values().shape == (n,)


@pytest.mark.parametrize("value", [0, 7.5, -3, 1e300, 1e-300])
def test_a_constant_stays(value):
    model = AutoForecaster().fit(np.full(300, value))
    close([model.forecast(5), *model.forecast_interval(5)], value, rtol=1e-12)


@pytest.mark.parametrize("n", [24, 60, 400])
@pytest.mark.parametrize("start", [10, -200, 1e9])
def test_a_clean_line_and_season_go_on(n, start):
    truth = start + 0.5 * np.arange(n + 12) + 4 * wave(n + 12, 12)
    forecast = AutoForecaster(season=12).fit(truth[:n]).forecast(12)
    assert mae(forecast, truth[n:]) < 0.5 / 2  # A line that is one row late is off by twice this.


@pytest.mark.parametrize("factor", [1e-200, 3.7, 1e200])
def test_scaling_a_series_scales_its_forecast(rng, factor):
    y = sales(rng, 1, 240)[0]
    plain, scaled = (AutoForecaster(12).fit(y * f).forecast_interval(12) for f in (1, factor))
    close(np.divide(scaled, factor), plain, rtol=1e-4)


@pytest.mark.parametrize(("period", "n"), [(4, 40), (7, 100), (12, 72), (17, 300), (24, 240)])
def test_a_season_is_found_without_dates(rng, period, n):
    noise = rng.normal(size=(10, n)) + 0.3 * rng.normal(size=(10, n)).cumsum(axis=1)
    found = [AutoForecaster().fit(20 + 3 * wave(n, period) + own).seasons_ for own in noise]
    assert found.count([period]) >= 9


def test_a_year_of_two_cycles_brings_no_further_season(rng):
    logs = rng.normal(0, 0.2, (64, 7))[:, np.arange(730) % 7] + 0.2 * wave(730, 365)
    logs += 4 + rng.normal(0, 0.01, (64, 730)).cumsum(axis=1)
    series = list(rng.poisson(np.exp(logs)).astype(float))
    days = pd.date_range("2022", periods=730)
    assert AutoForecaster().fit([pd.Series(y, days) for y in series]).seasons_ == [7, 365]


def test_noise_has_no_season(rng):
    series = [rng.normal(size=120).cumsum() if i % 2 else rng.normal(size=120) for i in range(20)]
    assert sum(len(AutoForecaster(40).fit(y).seasons_) for y in series) <= 0.05 * len(series)
    assert AutoForecaster(40).fit(series).seasons_ == []


@pytest.mark.parametrize("season", ["auto", (24, 168), [168, 24, 1]])
def test_several_seasons_at_once(rng, season):
    hours = np.arange(1344 + 168)
    truth = 100 + 20 * wave(len(hours), 24) * np.where(hours // 24 % 7 < 5, 1, 0.2)
    model = AutoForecaster(48, season=season).fit(truth[:1344] + rng.normal(0, 2, 1344))
    assert model.seasons_ == [24, 168]
    mean_of_weeks = MEAN_SIZE * 2 / np.sqrt(8)
    assert mae(model.forecast(168), truth[1344:]) < 2 * mean_of_weeks


@pytest.mark.parametrize("slope", [0, 0.02, 0.2])
def test_a_far_forecast_stays_near_a_line(rng, slope):
    """It is within half a deviation of the noise, where the least-squares line is within 0.11."""
    truth = 100 + slope * np.arange(600)
    series = list(truth[:400] + rng.normal(0, 2, (30, 400)))
    assert mae(AutoForecaster(6, season=1).fit(series).forecast(200), truth[400:]) < 1


def test_gaps_are_bridged_and_a_last_one_moves_the_origin(rng):
    truth = 100 + np.arange(132) + 20 * wave(132, 12)
    y = np.where(rng.random(120) < 0.2, np.nan, truth[:120] + rng.normal(size=120))
    y[:5], y[40:55], y[113], y[114:] = np.nan, np.nan, truth[113], np.nan
    model = AutoForecaster(12, season=12).fit(y)
    assert mae(model.forecast(12), truth[120:]) < MEAN_SIZE  # less than the noise of one row
    close(model.forecast(6), model.forecast(12, history=y[:114])[6:])


def test_a_column_that_stopped_long_ago_gets_a_wide_forecast(rng):
    y = 50 + rng.normal(size=(1500, 2)).cumsum(axis=0) / 5
    y[200:, 1] = np.nan
    model = AutoForecaster(6, season=1).fit(y[:1400]).update(y[1400:])
    lower, upper = model.forecast_interval(6)
    close(model.forecast(6)[:, 1], y[199, 1], atol=5)
    steps_from_last_value = np.arange(1, 7)[:, None] + [0, 1300]
    true_widths = 2 * 1.645 * np.sqrt(steps_from_last_value) / 5
    close(np.log2((upper - lower) / true_widths), 0, atol=1)
    close(model.forecast(6, history=y), model.forecast(6))


def test_intermittent_demand_gets_its_mean(rng):
    rates = rng.uniform(0.1, 1, (300, 1))
    y = rng.poisson(rates, (300, 60)) * rng.integers(1, 4, (300, 60))
    model = AutoForecaster(12).fit(list(y[:, :48]))
    forecasts = np.array(model.forecast(12))
    standard_error = y[:, :48].std() / np.sqrt(y[:, :48].size)
    assert forecasts.min() > 0 and abs(forecasts.mean() - 2 * rates.mean()) < 3 * standard_error
    assert np.mean((forecasts - 2 * rates) ** 2) < 0.15
    lower, upper = map(np.array, model.forecast_interval(12, level=0.9))
    assert 0.86 < np.mean((lower <= y[:, 48:]) & (y[:, 48:] <= upper)) < 0.97
    assert model.outliers_.empty


def test_many_series_show_what_the_prior_cannot_know(rng):
    y = rng.normal(size=(300, 90))
    for t in range(5, 90):
        y[:, t] -= 0.9 * y[:, t - 5]
    together = AutoForecaster(5, season=1).fit(list(y[:, :85]))
    alone = AutoForecaster(5, season=1).fit(y[0, :15])
    assert (together.members_, alone.members_) == (["prior", "own rows"], ["prior"])
    best = mae(-0.9 * y[:, 80:85], y[:, 85:])
    assert mae(together.forecast(5), y[:, 85:]) < 1.05 * best
    assert mae(alone.forecast(5, history=list(y[:, :85])), y[:, 85:]) > 1.6
    unaided = AutoForecaster(5, season=1, prior=False).fit(list(y[:, :85]))
    assert unaided.members_ == ["own rows"] and mae(unaided.forecast(5), y[:, 85:]) < 1.05 * best


def test_a_sample_of_the_series_is_learnt_and_each_is_forecast_from_its_own_rows(rng, monkeypatch):
    monkeypatch.setattr("echolift.models.forecasting.auto.forecaster._MOST_SERIES", 40)
    y = list(sales(rng, 100, 60))
    whole = AutoForecaster(6).fit(y)
    sampled = AutoForecaster(6).fit([y[i] for i in training_sample(100)])
    close(sampled.forecast(6, history=y), whole.forecast(6), rtol=1e-9)
    close(whole.forecast(6, history=y[7]), whole.forecast(6)[7], rtol=1e-9)


def test_a_deterministic_series_gets_a_network():
    y = datasets.mackey_glass(1330)
    model = AutoForecaster(30).fit(y[:1300])
    alone = ESNForecaster(horizon=30, random_state=0).fit(y[:1300])
    assert "network" in model.members_
    assert mae(model.forecast(30), y[1300:]) < mae(alone.forecast(30), y[1300:])


def test_a_column_that_follows_another_is_forecast_from_it(rng):
    lead = rng.normal(size=703)
    y = np.column_stack([lead[3:], lead[:-3] + rng.normal(0, 0.05, 700)])
    result = backtest(AutoForecaster(), y, horizon=3, start=600)
    assert result.by_column["mse"].iloc[1] < 2 * 0.05**2


@pytest.mark.parametrize("form", ["added", "multiplied", "delayed", "nonlinear"])
def test_inputs_known_ahead(rng, form):
    """A Kalman filter that knows the effects errs by 0.54 at one step, with bounds 3.3 apart."""
    x = rng.normal(size=(314, 2))
    base = 100 + 10 * wave(314, 7) + 0.3 * rng.normal(size=314).cumsum()
    truth = {
        "added": base + 8 * x[:, 0],
        "multiplied": base * np.exp(0.4 * x[:, 0]),
        "delayed": base + 8 * np.roll(x[:, 0], 1),
        "nonlinear": base + 8 * np.abs(x[:, 0]),
    }[form]
    model = AutoForecaster(14).fit(truth[:300] + rng.normal(0, 0.5, 300), x[:300])
    forecast = model.forecast(14, exog=x[300:])
    assert mae(forecast, truth[300:]) < 2
    lower, upper = model.forecast_interval(14, exog=x[300:])
    assert (lower < forecast).all() and np.mean(upper - lower) < 2.5 * 3.3
    assert np.nanmean(np.abs(model.residuals()[30:])) < 1.25 * 0.54


def test_each_series_has_an_effect_of_its_own(rng):
    x, lifts = (rng.random((40, 110)) < 0.2).astype(float), rng.uniform(0, 1, (40, 1))
    truth = rng.uniform(10, 1000, (40, 1)) * (1 + lifts * x)
    y = truth * rng.normal(1, 0.02, truth.shape)
    model = AutoForecaster(10).fit(list(y[:, :100]), list(x[:, :100]))
    ratios = model.forecast(10, exog=list(x[:, 100:])) / truth[:, 100:]
    assert mae(ratios, 1) < 0.02 / np.sqrt(20)  # the standard error of a series' 20 events


@pytest.mark.parametrize(("count", "n"), [(1, 600), (80, 60)])
def test_past_inputs_are_used(rng, count, n):
    x = rng.normal(size=(count, n + 1))
    y = 50 + 5 * x[:, :-1] + rng.normal(size=(count, n))
    result = backtest(AutoForecaster(), list(y), horizon=1, start=n * 5 // 6, past=list(x[:, 1:]))
    assert result.mse < 2  # The noise alone gives 1, and with no inputs it is 26.


def test_quantiles_paths_and_intervals_agree(rng):
    y = 100 * np.exp(rng.normal(0, 0.1, (80, 2)).cumsum(axis=0))
    model = AutoForecaster(12).fit(y)
    levels = np.r_[1e-6, np.linspace(0.05, 0.95, 19), 1 - 1e-6]
    quantiles = model.forecast_quantiles(12, levels)
    assert (np.diff(quantiles, axis=0) >= 0).all() and quantiles.min() >= 0
    close(model.forecast_interval(12, level=0.8), quantiles[[2, 18]])
    assert (quantiles[19] - quantiles[10] > quantiles[10] - quantiles[1])[-1].all()
    paths = model.sample(12, 4000, random_state=0)
    close(
        (paths <= quantiles[[2, 10, 18], None]).mean(axis=1).mean(axis=1).T,
        [[0.1, 0.5, 0.9]] * 2,
        atol=0.02,
    )
    close(np.corrcoef(paths[:, 10, 0], paths[:, 11, 0])[0, 1], np.sqrt(11 / 12), atol=0.03)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_intervals_hold_their_level_alone_and_together(rng, level):
    y = sales(rng, 150, 84)
    together = AutoForecaster(12, season=12).fit(list(y[:, :72])).forecast_interval(12, level=level)
    models = (AutoForecaster(12, season=12).fit(row[:72]) for row in y)
    alone = zip(*(model.forecast_interval(12, level=level) for model in models), strict=True)
    # The 12 errors of a series are related, and count as three.
    margin = 2 * np.sqrt(level * (1 - level) / (3 * len(y)))
    for lower, upper in together, alone:
        assert abs(np.mean((lower <= y[:, 72:]) & (y[:, 72:] <= upper)) - level) < margin


def test_fitted_values_are_one_step_forecasts(rng):
    y = pd.Series(sales(rng, 1, 60)[0], pd.date_range("2020-01", periods=60, freq="MS"))
    model = AutoForecaster(6).fit(y)
    fitted = model.fitted_values()
    close(fitted.iloc[50], model.forecast(1, history=y[:50]).iloc[0])
    close(model.residuals()[1:], (y - fitted)[1:])
    assert np.isnan(fitted.iloc[0])


def test_updates_saving_and_learning(rng, tmp_path):
    x = rng.normal(size=706)
    y = 50 + 5 * wave(706, 12) + 2 * x + rng.normal(size=706)
    y[650] = 400
    model = AutoForecaster(6).fit(y[:400], x[:400])
    save(model, tmp_path / "model")
    pieces, learner = load(tmp_path / "model"), copy.deepcopy(model)
    expected = model.forecast_interval(6, history=y[:700], exog=x)
    for rows in np.array_split(np.arange(400, 700), 23):
        pieces.update(y[rows], x[rows])
    close(pieces.forecast_interval(6, exog=x[700:]), expected, rtol=1e-9)
    assert pieces.outliers_["row"].tolist() == [650]
    learner.update(y[400:500], x[400:500]).update(y[500:700], x[500:700], learn=True)
    refitted = AutoForecaster(6).fit(y[:700], x[:700])
    close(learner.forecast(6, exog=x[700:]), refitted.forecast(6, exog=x[700:]), rtol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_odd_series_give_finite_ordered_forecasts(seed):
    rng = np.random.default_rng(seed)
    panel = []
    for _ in range(rng.choice([1, 3, 40])):
        n = int(rng.choice([1, 2, 7, 30, 260]))
        y = rng.choice([rng.standard_cauchy(n), rng.poisson(0.3, n), np.arange(n) ** 3, np.ones(n)])
        y = np.where(
            rng.random(n) < rng.choice([0, 0.5]), np.nan, y * 10.0 ** rng.integers(-99, 99)
        )
        panel.append(np.r_[1.0, y])
    exog = [rng.normal(size=len(y)) for y in panel] if seed % 2 else None
    future = [rng.normal(size=200) for _ in panel] if seed % 2 else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        model = AutoForecaster(season=[(), 7, (2, 500)][seed % 3]).fit(panel, exog)
        lower, upper = model.forecast_interval(200, exog=future)
    assert np.isfinite([lower, upper]).all() and np.less_equal(lower, upper).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"season": 0}, "season=0"),
        ({"season": [12, 2.5]}, "season=2.5"),
        ({"season": "monthly"}, "season='monthly'"),
        ({"season": 10**12}, "season=1000000000000 needs"),
        ({"horizon": 0}, "horizon=0"),
        ({"prior": "yes"}, "prior='yes'"),
        ({"random_state": -1}, "random_state=-1"),
    ],
)
def test_bad_settings_are_named(settings, message):
    model = AutoForecaster(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(np.arange(30.0))
    assert not model.__sklearn_is_fitted__()


@pytest.mark.parametrize(("name", "ets"), [("m3_quarterly", 1.143), ("tourism_yearly", 2.790)])
def test_it_beats_ets_in_competitions(shared_data, name, ets):
    with np.load(shared_data / "competitions" / f"{name}.npz") as data:
        h, m = int(data["h"]), int(data["m"])
        series = np.split(data["values"], np.cumsum(data["lengths"])[:-1])
    forecasts = AutoForecaster(h, season=m).fit([y[:-h] for y in series]).forecast(h)
    scaled = [
        mae(f, y[-h:]) / mae(y[m:-h], y[: -h - m]) for f, y in zip(forecasts, series, strict=True)
    ]
    assert np.mean(scaled) < ets


@pytest.mark.parametrize(("m", "h", "n"), [(1, 6, 25), (4, 8, 44), (12, 18, 100)])
def test_it_nears_the_true_model_of_smoothing_series(m, h, n, rng):
    """The series follow ETS(A, Ad, A), whose own forecasts no method can beat on average."""
    level, slope = np.full(300, 1000.0), rng.normal(0, 3, 300)
    seasons, values = rng.normal(0, 30, (m, 300)) * (m > 1), []
    smoothing = rng.uniform(0.2, 0.8, 300)
    for t in range(n + h):
        if t == n:
            damped = np.cumsum(0.95 ** np.arange(1, h + 1))[:, None]
            best = level + damped * slope + seasons[np.arange(n, n + h) % m]
        shock, slope = rng.normal(0, 10, 300), 0.95 * slope
        values.append(level + slope + seasons[t % m] + shock)
        level, slope = level + slope + smoothing * shock, slope + 0.05 * shock
        seasons[t % m] += 0.1 * shock * (m > 1)
    forecasts = AutoForecaster(h, season=m).fit(list(np.transpose(values[:n]))).forecast(h)
    assert mae(np.transpose(forecasts), values[n:]) < 1.05 * mae(best, values[n:])
