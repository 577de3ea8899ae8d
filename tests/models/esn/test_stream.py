import copy
import pickle
import runpy
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from comparisons import assert_same_shape_and_close
from echolift import (
    LMS,
    NVAR,
    RLS,
    DeepReservoir,
    ESNRegressor,
    LiquidStateMachine,
    Reservoir,
    Ridge,
    load,
    save,
)
from reference import online as reference


@pytest.fixture
def data(rng):
    X = rng.uniform(-1, 1, (300, 2))
    return X, 0.5 + 0.3 * np.c_[X[:, 0] * np.roll(X[:, 1], 1), np.roll(X[:, 0], 2)]


def network(readout=None, units=20, dtype="float64", **options):
    reservoir = Reservoir(units, leak_rate=0.8, dtype=dtype)
    readout = readout or RLS(0.1, forgetting=0.995)
    return ESNRegressor(reservoir, readout, random_state=0, **options)


OPTIONS = [
    {},
    {"units": 140, "washout": 9},
    {"units": 140, "feedback_scaling": 0.3},
    {"readout": LMS(), "feedback_scaling": 0.3, "output_activation": "sigmoid"},
    {"square_states": True, "include_input": False, "output_activation": "tanh"},
    {"dtype": "float32", "feedback_scaling": 0.3},
]


@pytest.mark.kernel
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("delay", [0, 1, 45])
def test_learns_as_the_reference_does(data, options, delay):
    X, y = data
    model = network(**options).fit(X, y)
    y[[3, 100, 101]], y[200, 1] = np.nan, np.nan
    expected, readout = reference.stream(model, X, y, delay)
    stream = model.stream("zero", delay=delay)
    cuts = [1, 2, 130, 131, 134]
    found = np.concatenate(list(map(stream.learn, np.split(X, cuts), np.split(y, cuts))))
    tolerance = 1e-4 if "dtype" in options else 1e-9
    assert found.dtype == options.get("dtype", "float64")
    np.testing.assert_allclose(found, expected, atol=tolerance)
    np.testing.assert_allclose(stream.readout_.coef_, readout.coef_, atol=tolerance)
    np.testing.assert_allclose(stream.readout_.intercept_, readout.intercept_, atol=tolerance)


@pytest.mark.parametrize("options", [*OPTIONS, {"readout": Ridge(0.1)}])
@pytest.mark.parametrize("start", [None, "last", "array"])
def test_step_and_run_equal_predict(data, options, start):
    X, y = data
    model = network(**options).fit(X, y)
    start = model.state_ / 2 if start == "array" else start
    stream = model.stream(start)
    found = np.array([*map(stream.step, X[:50]), *stream.run(X[50:])])
    tolerance = 1e-5 if "dtype" in options else 1e-12
    assert_same_shape_and_close(found, model.predict(X, start), atol=tolerance)
    np.testing.assert_array_equal(stream.reset().run(X), found)
    assert stream.n_steps_ == 300


@pytest.mark.parametrize(
    "expansion", [NVAR(), DeepReservoir([Reservoir(10), Reservoir(10)]), LiquidStateMachine()]
)
def test_any_expansion_streams_and_resumes(data, expansion, tmp_path):
    X, y = np.abs(data[0]).round(), data[1]
    model = ESNRegressor(expansion, RLS(1.0), random_state=0)
    stream = model.stream()
    stream.learn(X[:111], y[:111])
    stream = through_file(stream, tmp_path / "stream")
    stream.learn(X[111:], y[111:])
    expected = model.fit(X, y).predict(X[:20], "last")
    np.testing.assert_allclose([stream.step(u) for u in X[:20]], expected, atol=1e-8)


def test_a_long_run_still_serves_late_labels(data, rng):
    model = network().fit(*data)
    X = rng.uniform(-1, 1, (6000, 2))
    whole, parts = model.stream(delay=5), model.stream(delay=5)
    pieces = [parts.run(piece) for piece in np.split(X, 6)]
    np.testing.assert_allclose(whole.run(X), np.concatenate(pieces), atol=1e-11)
    for stream in (whole, parts):
        stream.teach([0.1, 0.2], age=5)
    np.testing.assert_allclose(whole.learn(*data), parts.learn(*data), atol=1e-10)


@pytest.mark.parametrize("delay", [0, 4])
def test_step_then_teach_is_learn(data, delay):
    X, y = data
    stream = network(feedback_scaling=0.3).fit(X, y).stream(delay=delay)
    expected = stream.copy().learn(X, y)
    for t in range(300):
        np.testing.assert_allclose(stream.step(X[t]), expected[t], atol=1e-10)
        if t >= delay:
            stream.teach(list(y[t]), age=delay)
    with pytest.raises(ValueError, match=f"delay={delay}.*age=5"):
        stream.teach(y[0], age=5)
    with pytest.raises(ValueError, match="0 steps"):
        stream.reset().teach(y[0])


@pytest.mark.parametrize("options", OPTIONS[:5])
def test_an_unfitted_model_learns_what_fit_does(data, options):
    X, y = data[0], data[1][:, 0]
    model = network(**options)
    stream = model.stream()
    with pytest.raises(NotFittedError, match="learn"):
        stream.step(X[0])
    assert stream.learn(X, y).shape == (300,)
    assert not hasattr(model, "readout_")
    model.fit(X, y)
    assert_same_shape_and_close(stream.readout_.coef_, model.readout_.coef_, atol=1e-9)
    np.testing.assert_allclose(stream.state_, model.state_, atol=1e-12)


def test_goes_on_from_training_that_ended_inside_the_washout(data):
    X, y = data
    stream = network(washout=30).partial_fit(X[:10], y[:10]).stream("last")
    stream.learn(X[10:], y[10:])
    expected = network(washout=30).fit(X, y).readout_.coef_
    np.testing.assert_allclose(stream.readout_.coef_, expected, atol=1e-10)


def test_the_model_and_its_streams_are_independent(data):
    model = network().fit(*data)
    before, stream = pickle.dumps(model), model.stream()
    twins = [stream.copy(), copy.copy(stream)]
    expected = stream.learn(*data)
    assert pickle.dumps(model) == before
    model.partial_fit(*data)
    for twin in twins:
        np.testing.assert_array_equal(twin.learn(*data), expected)


def through_file(stream, path):
    save(stream, path)
    return load(path)


def through_mapped_file(stream, path):
    joblib.dump(stream, path)
    return joblib.load(path, mmap_mode="r")


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(
    "restart",
    [
        through_file,
        through_mapped_file,
        lambda stream, _: pickle.loads(pickle.dumps(stream)),
        lambda stream, _: copy.deepcopy(stream),
    ],
)
def test_a_restart_changes_no_bit(data, options, restart, tmp_path):
    X, y = data
    stream = restart(network(**options).stream(delay=7), tmp_path / "new")
    stream.learn(X[:50], y[:50])
    resumed = restart(stream, tmp_path / "running")
    np.testing.assert_array_equal(resumed.learn(X[50:], y[50:]), stream.learn(X[50:], y[50:]))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("history", lambda a: a[:3]),
        ("state", np.float32),
        ("fed_back", lambda a: a * np.nan),
        ("clock", lambda a: a - 5),
    ],
)
def test_a_damaged_file_is_refused(data, tmp_path, name, damage):
    stream = network().fit(*data).stream(delay=3).copy()
    setattr(stream._trajectory, name, damage(getattr(stream._trajectory, name)))
    with pytest.raises(ValueError, match=f"{name}|finite"):
        through_file(stream, tmp_path / "stream")


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize(
    ("options", "where", "value", "message"),
    [
        ({}, "X", np.nan, "NaN at row {}, column 1"),
        ({}, "X", 1e300, "overflowed at row {}"),
        ({"dtype": "float32"}, "X", 1e60, "too large for float32, at row {}"),
        ({}, "y", np.inf, "infinity at row {}"),
        ({}, "y", 1e300, "row {} reach 1e.300"),
        ({"dtype": "float32", "feedback_scaling": 1}, "y", 1e60, "float32, at row {}"),
        ({"output_activation": "tanh"}, "y", 1.0, "between -1 and 1.*row {}"),
        ({"readout": LMS(0.01, normalized=False)}, "X", 1e9, "diverged at row {}"),
    ],
)
def test_a_bad_sample_changes_nothing(data, rows, options, where, value, message):
    stream = network(**options).stream(guard="readout" not in options and "auto")
    stream.learn(*data)
    twin = stream.copy()
    bad = {"X": data[0][:rows].copy(), "y": data[1][:rows].copy()}
    bad[where][-1, 1] = value
    with pytest.raises(ValueError, match=message.format(rows - 1)):
        stream.learn(**bad)
    if "readout" not in options:
        with pytest.raises(ValueError, match=message.format(0)):
            (stream.step if where == "X" else stream.teach)(bad[where][-1])
    for each in (stream, twin):
        each.teach(data[1][0])
    np.testing.assert_array_equal(stream.learn(*data), twin.learn(*data))


def test_a_failed_first_call_leaves_the_stream_unfitted(data):
    stream = network().stream()
    with pytest.raises(ValueError, match="too large"):
        stream.learn(np.zeros((5, 3)), np.full(5, 1e300))
    np.testing.assert_array_equal(stream.learn(*data), network().stream().learn(*data))


def test_ctrl_c_changes_nothing(data, rng):
    stream = network(units=300).fit(*data).stream(delay=2)
    twin, X = stream.copy(), rng.uniform(-1, 1, (2_000_000, 2))
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            stream.learn(X, X)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    np.testing.assert_array_equal(stream.learn(*data), twin.learn(*data))


def test_threads_take_turns(data):
    stream = network(units=140).fit(*data).stream()
    twin = stream.copy()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: stream.learn(*data), range(8)))
    for _ in range(8):
        twin.learn(*data)
    np.testing.assert_array_equal(stream.readout_.coef_, twin.readout_.coef_)


def test_step_takes_any_form_of_one_row(data):
    stream = network().fit(data[0][:, :1], data[1][:, 0]).stream()
    forms = [1.0, 1, [1], np.float32(1), np.ones(1), np.ones((1, 1)), pd.Series([1.0])]
    (output,) = {stream.reset().step(u) for u in forms}
    assert output.shape == ()
    with pytest.raises(ValueError, match=r"1 values; got shape \(2,\)"):
        stream.step(np.ones(2))
    with pytest.raises(ValueError, match="string"):
        stream.step("one")


def test_column_names_are_checked(data):
    X = pd.DataFrame(data[0], columns=["a", "b"])
    stream = network().fit(X, data[1]).stream()
    np.testing.assert_array_equal(stream.copy().step(X.iloc[0]), stream.run(X[:1])[0])
    for call, swapped in [(stream.run, X[["b", "a"]]), (stream.step, X[["b", "a"]].iloc[0])]:
        with pytest.raises(ValueError, match="same order"):
            call(swapped)


def test_mistakes_are_named(data):
    X, y = data
    with pytest.raises(ValueError, match="RLS or LMS"):
        network(Ridge()).fit(X, y).stream().learn(X, y)
    with pytest.raises(NotFittedError, match="fit the model first"):
        ESNRegressor().stream()
    model = network().fit(X, y)
    with pytest.raises(ValueError, match="delay=-1"):
        model.stream(delay=-1)
    with pytest.raises(MemoryError, match="GB"):
        model.stream(delay=10**13)
    with pytest.raises(ValueError, match="initial_state='warm'"):
        model.stream("warm")
    with pytest.raises(ValueError, match="one sequence"):
        model.stream().run([X, X])
    with pytest.raises(ValueError, match="1 columns.*2"):
        model.stream().learn(X[:1], y[:1, 0])


def test_the_example_shows_that_forgetting_tracks_the_channel(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "errors.png")])
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "channel_equalisation.py"))
    tracking, fixed, _ = (float(w[:-1]) for w in capsys.readouterr().out.split() if "%" in w)
    assert tracking < 2 < 10 < fixed
    assert (tmp_path / "errors.png").stat().st_size


def test_a_stream_leaves_behind_the_rows_that_partial_fit_needs(rng):
    X, y = rng.normal(1000, 50, (900, 1)), rng.normal(size=900)
    model = ESNRegressor(Reservoir(20), lags=3, random_state=0).fit(X, y)
    for live in model.stream(), model.fleet(2):
        assert X[500].tobytes() not in pickle.dumps(live)
    assert X[500].tobytes() in pickle.dumps(model)
