"""Laws that hold for any input. They guard against faults that would give no error."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import echolift as el
from echolift._utils.scaling import ColumnScaler
from echolift.tables import read_series, write_table

quick = settings(max_examples=12, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**32 - 1)
FORECASTERS = pytest.mark.parametrize(
    "make",
    [
        lambda: el.AutoForecaster(4, season=6, random_state=0),
        lambda: el.ESNForecaster(el.Reservoir(10), el.Ridge(1.0), horizon=4, random_state=0),
    ],
    ids=["auto", "esn"],
)


def seasonal(seed, n=72):
    rng, t = np.random.default_rng(seed), np.arange(n)
    level = 50 + rng.uniform(-0.1, 0.3) * t + rng.uniform(0, 9) * np.sin(t * np.pi / 3)
    return level + rng.normal(0, 1, n)


def long_table(seed):
    rng, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=76)
    table = pd.DataFrame({"unique_id": np.repeat(["a", "b", "c"], 76), "ds": np.tile(days, 3)})
    table["price"], table["heat"] = rng.normal(size=(2, len(table)))
    table["y"] = np.concatenate([seasonal(seed + i, 76) for i in range(3)]) - 3 * table["price"]
    past = table["ds"] < days[72]
    return table[past], table[~past].drop(columns="y")


@FORECASTERS
@quick
@given(seeds, st.permutations(["unique_id", "ds", "price", "heat", "y"]))
def test_the_order_of_a_long_tables_rows_and_columns_changes_nothing(make, seed, columns):
    def forecast(past, future):
        found = make().fit(past, exog=["price", "heat"]).forecast(4, exog=future)
        return found.sort_values(["unique_id", "ds"])["y"]

    past, future = long_table(seed)
    mixed = past.sample(frac=1, random_state=seed)[columns]
    later = future.sample(frac=1, random_state=seed)[[c for c in columns if c != "y"]]
    assert_allclose(forecast(mixed, later), forecast(past, future), rtol=1e-5)


@quick
@given(seeds, st.permutations(["a", "b", "c"]))
def test_the_order_of_named_targets_and_histories_changes_nothing(seed, order):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 3)), columns=["a", "b", "c"])
    X, y = frame[:-1], frame[1:]
    model = el.ESNRegressor(el.Reservoir(8), el.Ridge(1.0), random_state=0).fit(X, y)
    assert model.score(X, y[order]) == model.score(X, y)
    assert_allclose(model.generate(3, history=frame[order]), model.generate(3, history=frame))


@FORECASTERS
@quick
@given(seeds, st.floats(-12, 12))
def test_scaling_a_series_scales_its_forecast(make, seed, exponent):
    y, factor = seasonal(seed), 10**exponent
    plain, scaled = make().fit(y), make().fit(factor * y)
    assert_allclose(scaled.forecast(4) / factor, plain.forecast(4), rtol=1e-4)
    assert_allclose(
        np.divide(scaled.forecast_interval(4), factor), plain.forecast_interval(4), 1e-4
    )


@FORECASTERS
@quick
@given(seeds, st.sets(st.integers(1, 23), max_size=5))
def test_cutting_an_update_into_chunks_changes_nothing(make, seed, cuts):
    y = seasonal(seed, 96)
    whole, parts = make().fit(y[:72]).update(y[72:]), make().fit(y[:72])
    for chunk in np.split(y[72:], sorted(cuts)):
        parts.update(chunk)
    assert_allclose(parts.forecast(4), whole.forecast(4), rtol=1e-6)


@quick
@given(seeds, st.sets(st.integers(1, 59), max_size=5), st.booleans())
def test_cutting_a_fit_into_chunks_changes_nothing(seed, cuts, online):
    X, y, weights = np.random.default_rng(seed).uniform(0.1, 1, (3, 60, 1))
    settings = {"washout": 7, "feedback_scaling": 0.2, "input_noise": 0.1, "random_state": seed}
    whole, parts = (
        el.ESNRegressor(
            el.Reservoir(8, noise=0.01), (el.RLS if online else el.Ridge)(0.1), **settings
        )
        for _ in range(2)
    )
    for rows in np.split(np.arange(60), sorted(cuts)):
        parts.partial_fit(X[rows], y[rows], weights[rows, 0])
    assert_allclose(parts.generate(3), whole.fit(X, y, weights[:, 0]).generate(3), atol=1e-9)


@quick
@given(seeds, st.floats(-100, 100), st.floats(-1e6, 1e6))
def test_standardising_inverts(seed, exponent, offset):
    X = 10**exponent * (offset + np.random.default_rng(seed).normal(size=(20, 3)) * [1, 0, 1e-3])
    scaler = ColumnScaler(3).updated(X[:7]).updated(X[7:])
    assert_allclose(scaler.invert(scaler.apply(X)), X, rtol=1e-9)


@quick
@given(seeds, st.sampled_from(["identity", "tanh", "sigmoid"]))
def test_an_output_activation_inverts(seed, activation):
    X = np.random.default_rng(seed).normal(size=(6, 1))
    y = 0.5 + 0.49 * np.sin(9 * X)
    model = el.ESNRegressor(
        el.Reservoir(30), el.Ridge(0.0), output_activation=activation, random_state=0
    )
    assert_allclose(model.fit(X, y).predict(X, "zero"), y, atol=1e-7)


times = st.builds(
    lambda start, freq, zone: pd.date_range(start, periods=34, freq=freq, tz=zone, name="time"),
    st.dates(pd.Timestamp("1990").date(), pd.Timestamp("2030").date()),
    st.sampled_from(["15min", "h", "6h", "D", "B", "W-WED", "MS", "ME", "QS", "YE"]),
    st.sampled_from([None, "UTC", "Europe/Berlin", "America/New_York"]),
)


@settings(quick, max_examples=40)
@given(times)
def test_a_time_axis_survives_saving_and_goes_on(tmp_path_factory, index):
    path = tmp_path_factory.mktemp("axes") / "model"
    bare = pd.DatetimeIndex(index[:30], freq=None)
    el.save(el.AutoForecaster(4, season=1).fit(pd.Series(seasonal(0, 30), bare)), path)
    found = el.load(path).forecast(4).index
    assert list(found) == list(index[30:]) and bare.append(found).dtype == index.dtype


@settings(quick, max_examples=40)
@given(times, seeds)
def test_a_time_axis_survives_a_file(tmp_path_factory, index, seed):
    path, frame = (
        tmp_path_factory.mktemp("axes") / "y.csv",
        pd.DataFrame({"y": seasonal(seed, 34)}, index),
    )
    write_table(frame, path)
    found = read_series(path).frame
    stamps = found.index.to_timestamp() if isinstance(found.index, pd.PeriodIndex) else found.index
    # Local midnights are read as dates.
    assert list(stamps) == list(index if stamps.tz else index.tz_localize(None))
    assert_allclose(found["y"], frame["y"], rtol=1e-6)
