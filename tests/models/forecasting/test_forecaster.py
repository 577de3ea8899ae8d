import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import echolift
from echolift import LMS, RLS, ESNForecaster, Reservoir, Ridge, load, save
from echolift.datasets import mackey_glass

T = np.arange(330.0)
close = np.testing.assert_allclose


@pytest.mark.parametrize(
    ("y", "tolerance"),
    [
        (np.sin(T / 3), 1e-3),
        (3 + 0.5 * T, 1e-6),
        (50 - 0.2 * T + np.sin(T / 3), 0.01),
        (1.01**T, 0.05),
        (1e9 + np.sin(T / 3), 1e-3),
        (np.c_[T + np.sin(T), -T + np.cos(T / 2)], 0.05),
    ],
    ids=["sine", "line", "falling", "exponential", "offset", "two trends"],
)
def test_defaults_continue_simple_series(y, tolerance):
    close(ESNForecaster(random_state=0).fit(y[:300]).forecast(30), y[300:], 0, tolerance)


def test_the_reservoir_forecasts_chaos_that_lags_cannot():
    y = mackey_glass(1540)[:, 0]
    errors = [
        np.abs(
            ESNForecaster(r, lags=8, log=False, random_state=0).fit(y[:1500]).forecast(40)
            - y[1500:]
        )
        for r in (None, "none")
    ]
    assert errors[0].max() < 0.02 < errors[1].max()


@pytest.mark.parametrize("constant", [0.0, 0.1, -7e200])
def test_a_constant_stays_constant(small, constant):
    model = ESNForecaster(random_state=0).fit(np.full(40, constant))
    for values in (model.forecast(50), *model.forecast_interval(50)):
        assert (values == constant).all()
    mixed = small().fit(np.c_[np.sin(T), np.full(len(T), constant)])
    assert (mixed.forecast(5)[:, 1] == constant).all()


@pytest.mark.parametrize("factor", [2.0**-900, 2.0**900])
def test_units_do_not_matter(small, monthly, factor):
    close(small().fit(monthly * factor).forecast(6) / factor, small().fit(monthly).forecast(6))


def test_counts_do_not_go_negative(small, rng):
    lower, _ = small().fit(rng.poisson(0.7, 200)).forecast_interval(5)
    assert (lower == 0).all()


def test_pandas_in_gives_pandas_out(small, monthly):
    model = small().fit(monthly)
    forecast = model.forecast(3)
    assert forecast.name == "sales"
    assert list(forecast.index) == list(pd.date_range("2020", periods=3, freq="MS"))
    close(small().fit(monthly[::-1]).forecast(3), forecast)
    frame = pd.DataFrame({"a": monthly, "b": -monthly}).to_period("M")
    model = small().fit(frame)
    pd.testing.assert_frame_equal(model.forecast(2, history=frame[["b", "a"]]), model.forecast(2))
    assert str(model.forecast(1).index[0]) == "2020-01"


def test_absent_rows_are_missing_values(small, monthly):
    holed = monthly.copy()
    holed.iloc[[30, 31, 100, 237]] = np.nan
    forecast = small().fit(holed).forecast(6)
    pd.testing.assert_series_equal(small().fit(holed.dropna()).forecast(6), forecast)
    close(forecast, small().fit(monthly).forecast(6), atol=0.5)


def test_sparse_and_late_columns_do_not_spoil_the_rest(small, rng):
    truth = np.sin(T[:, None] * np.pi / 6 + np.arange(4))
    y = truth[:324].copy()
    y[rng.random(324) < 0.3, 1] = np.nan
    y[30:, 2] = y[:300, 3] = np.nan
    model = small().fit(y)
    close(model.forecast(6)[:, :2], truth[324:, :2], atol=0.15)
    assert np.isfinite(model.forecast_interval(6)).all()


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
@pytest.mark.parametrize("trend", ["none", "local", "difference", "seasonal"])
def test_update_and_history_agree_in_any_chunks(small, monthly, strategy, trend):
    y = pd.DataFrame({"a": monthly, "b": monthly**2})
    y.iloc[[199, 200, 210]] = np.nan
    model = small(horizon=5, strategy=strategy, trend=trend, readout=Ridge(1.0)).fit(y[:200])
    expected = model.forecast(12, history=y), *model.forecast_interval(12, history=y)
    for rows in (slice(200, 202), slice(202, 203), slice(203, 210), slice(211, None)):
        model.update(y[rows])
    for got, wanted in zip(
        (model.forecast(12), *model.forecast_interval(12)), expected, strict=True
    ):
        pd.testing.assert_frame_equal(got, wanted, rtol=1e-9, check_freq=False)


@pytest.mark.parametrize("readout", [Ridge(1.0), RLS(1.0, forgetting=0.99), LMS()])
def test_learning_does_not_depend_on_chunks(small, monthly, readout):
    y = np.c_[monthly, monthly**2]
    model = small(horizon=4, strategy="direct", readout=readout, channels="shared").fit(y[:200])
    whole, before = pickle.loads(pickle.dumps(model)), model.readout_.coef_
    whole.update(y[200:], learn=True)
    for part in np.split(y[200:], [1, 3, 20]):
        model.update(part, learn=True)
    assert not np.allclose(model.readout_.coef_, before)
    close(model.forecast(6), whole.forecast(6), rtol=1e-7)


def test_a_refused_update_changes_nothing(small, monthly):
    model = small().fit(monthly)
    before = model.forecast(3)
    for rows, message in [
        (pd.concat([monthly[-1:], monthly[-1:] + 1]), "two different rows for 2019-12-01"),
        (np.ones((2, 2)), "2 columns"),
        ([1, np.inf], "infinity at row 1"),
        ([1e300], "too far"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.update(rows)
    pd.testing.assert_series_equal(model.forecast(3), before)
    with pytest.raises(ValueError, match="it has 5 rows, and the model needs 12"):
        model.forecast(3, history=monthly[:5])
    assert model.update([12.0, 13.0]).forecast(1).index[0] == pd.Timestamp("2020-03")


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
def test_future_inputs_are_used(small, rng, strategy):
    exog = rng.normal(size=(308, 1))
    y = 5 + 2 * exog[:, 0] + np.roll(exog[:, 0], 1)
    model = small(horizon=8, strategy=strategy).fit(y[:300], exog[:300])
    close(model.forecast(8, exog=exog[300:]), y[300:], atol=0.05)
    close(model.forecast(3, exog=exog[300:]), y[300:303], atol=0.05)
    close(model.forecast(8, history=y[:250], exog=exog[:258]), y[250:258], atol=0.05)
    with pytest.raises(ValueError, match="give it for the 8 future rows"):
        model.forecast(8)
    with pytest.raises(ValueError, match="exog has 3 rows"):
        model.forecast(8, exog=exog[:3])


def test_inputs_are_matched_by_date(small, monthly, rng):
    exog = pd.DataFrame({"price": rng.normal(size=240)}, monthly.index)
    model = small().fit((monthly + exog.price)[:230], exog[::-1])
    close(model.forecast(4, exog=exog), model.forecast(4, exog=exog[230:234].to_numpy()))
    with pytest.raises(ValueError, match="no row for 2020-01-01"):
        model.forecast(11, exog=exog)


def test_auto_joins_columns_when_one_leads(small, rng):
    leader = rng.normal(size=403)
    y = np.c_[leader[3:], leader[:-3]]
    model = small(horizon=3).fit(y[:-3])
    assert model.channels_ == "joint"
    close(model.forecast(3)[:, 1], y[-3:, 1], atol=0.1)


def test_many_series_share_one_model(small):
    full = [k * 10 + k * np.sin(T[: 60 * k] / 3 + k) for k in (1, 2, 3)]
    model = small().fit([y[:-5] for y in full])
    for forecast, y in zip(model.forecast(5), full, strict=True):
        close(forecast, y[-5:], atol=0.05)
    new = 500 + 20 * np.sin(T / 3)
    close(model.forecast(5, history=new[:-5]), new[-5:], atol=1)
    assert len(model.update([y[-5:] for y in full]).forecast_interval(2)[0]) == 3


@pytest.mark.parametrize(
    "make",
    [
        lambda: Reservoir(20, dtype="float32", noise=1e-3),
        lambda: echolift.DeepReservoir([Reservoir(10), Reservoir(10)]),
        lambda: echolift.NVAR(),
        lambda: echolift.LiquidStateMachine(),
    ],
    ids=["float32", "deep", "nvar", "liquid"],
)
def test_any_expansion_works_and_survives_saving(small, monthly, make, tmp_path):
    model = small(reservoir=make(), strategy="recursive", trend="local", horizon=3)
    model.fit(monthly[:220])
    close(model.forecast(6), monthly[220:226], atol=1)
    close(model.forecast(6, history=monthly[:220]), model.forecast(6), rtol=1e-5)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model").update(monthly[220:])
    close(loaded.forecast_interval(6), model.update(monthly[220:]).forecast_interval(6))


def test_given_parts_are_honoured(small, monthly):
    model = small(readout=Ridge(0.3), reservoir=Reservoir(7, leak_rate=0.4)).fit(monthly)
    assert (model.readout_.alpha_, model.gain_, model.reservoir_.leak_rate) == (0.3, 1, 0.4)
    assert small(readout=Ridge([0.5, 1e9])).fit(monthly).readout_.alpha_ in (0.5, 1e9)
    two = Reservoir(10, input_scaling=[0.1, 0.2])
    assert small(reservoir=two).fit(np.c_[monthly, -monthly]).channels_ == "joint"
    assert clone(ESNForecaster()).set_params(reservoir__n_units=9).reservoir.n_units == 9


def test_a_diverging_run_is_reported(small):
    model = small(reservoir="none", lags=2, trend="none", strategy="recursive")
    model.fit((-1.05) ** np.arange(100))
    with pytest.warns(RuntimeWarning, match="diverges from step"):
        model.forecast(200)
    with pytest.raises(ValueError, match="diverged and overflowed at step"):
        model.forecast(20_000)


@pytest.mark.parametrize("settings", [{}, {"lags": 30}, {"strategy": "direct", "horizon": 20}])
def test_the_stated_number_of_rows_is_enough(rng, settings):
    with pytest.raises(ValueError, match=r"too short.* 3 rows") as caught:
        ESNForecaster(**settings).fit([1, 2, 3])
    needed = int(str(caught.value).split("at least ")[1].split()[0])
    model = ESNForecaster(**settings, random_state=0).fit(rng.normal(size=needed))
    lower, upper = model.forecast_interval(25)
    assert (lower < upper).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 0}, "horizon=0"),
        ({"strategy": "both"}, "strategy='both'"),
        ({"lags": -1}, "lags=-1"),
        ({"log": True}, "positive values"),
        ({"reservoir": Reservoir(leak_rate=5)}, "leak_rate=5"),
        ({"reservoir": Reservoir(10**6)}, "GB"),
        ({"reservoir": "none", "lags": 0}, "nothing to see"),
    ],
)
def test_mistakes_are_named(settings, message):
    model = ESNForecaster(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(np.sin(T))
    with pytest.raises(NotFittedError):
        model.forecast(1)


def test_memory_does_not_grow_with_rows_times_features(small, rng):
    model = small(readout=LMS(), lags=400, trend="none", strategy="recursive", horizon=1)
    y = rng.normal(size=100_000)
    tracemalloc.start()
    model.fit(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * y.nbytes * 420
