import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift import BPDC, NVAR, Reservoir, datasets, load, save
from reference import expansions as reference


def small(activation="tanh", dt=0.6, **params):
    reservoir = Reservoir(21, spectral_radius=0.7, leak_rate=dt, activation=activation)
    return BPDC(reservoir, **{"feedback_scaling": 0.2, "random_state": 0, **params})


@pytest.fixture
def task(rng):
    X = rng.normal(size=(300, 2))
    return X, np.tanh(np.c_[X[:, 0] + np.roll(X[:, 1], 1), X.prod(axis=1), np.roll(X[:, 0], 2)])


@pytest.mark.kernel
@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu", "identity"])
@pytest.mark.parametrize(("dt", "direct"), [(1.0, True), (0.4, False)])
def test_learning_matches_numpy(task, activation, dt, direct):
    X, Y = task
    Y[50:53, 1] = Y[80] = np.nan
    model = small(activation, dt, include_input=direct, fit_intercept=direct)
    outputs = model.learn(X, Y)
    expected, weights = reference.bpdc(model, X, Y)
    assert_allclose(outputs, expected, atol=1e-8)
    assert_allclose(model.output_weights_, weights, atol=1e-8)
    assert np.abs(reference.bpdc(model, X, Y, recurrent_term=False)[1] - weights).max() > 1e-4


def test_it_learns_mackey_glass_online():
    series = (datasets.mackey_glass(10_001) - 0.93) / 0.23
    errors = BPDC(random_state=0).learn(series[:-1], series[1:]) - series[1:]
    early, late = np.mean(errors[:500] ** 2), np.mean(errors[-500:] ** 2)
    assert late < early / 10 and late < np.mean(np.diff(series, axis=0) ** 2) / 5


def test_outputs_come_from_before_the_target(rng):
    X, y = rng.normal(size=(2, 2000, 1))
    assert np.mean((small(learning_rate=1.0).learn(X, y) - y) ** 2) > 0.95 * y.var()


def test_chunks_and_a_saved_model_continue_exactly(task, tmp_path):
    X, Y = task
    whole, model = small(), small()
    expected, first = whole.learn(X, Y), model.learn(X[:101], Y[:101])
    save(model, tmp_path / "model")
    model = load(tmp_path / "model")
    assert_array_equal(np.vstack([first, model.learn(X[101:], Y[101:])]), expected)
    assert_array_equal(model.output_weights_, whole.output_weights_)
    assert_array_equal(model.fit(X, Y).output_weights_, whole.output_weights_)


def test_predict_is_learning_without_targets(task, rng):
    model = small().fit(*task)
    X, before = rng.normal(size=(30_000, 2)), pickle.dumps(model)
    warm, cold = model.predict(X), model.predict(X, "zero")
    assert pickle.dumps(model) == before
    unknown = np.full((len(X), 3), np.nan)
    assert_allclose(model.learn(X, unknown), warm, atol=1e-11)
    for outputs in model.learn([X[:9], X[:5]], [unknown[:9], unknown[:5]]):
        assert_allclose(outputs, cold[: len(outputs)], atol=1e-11)


@pytest.mark.parametrize(("x", "y"), [(1e300, 0), (0, 1e300), (np.nan, 0)])
def test_a_bad_row_leaves_the_model_as_it_was(task, x, y):
    X, Y = task
    model = small().fit(X, Y)
    before = pickle.dumps(model)
    X[10], Y[10] = x, y
    with pytest.raises(ValueError, match="row 1[01]"):
        model.partial_fit(X, Y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "bad",
    [
        {"learning_rate": 1000},
        {"epsilon": 0},
        {"reservoir": NVAR()},
        {"reservoir": Reservoir(5, noise=0.1)},
        {"reservoir": Reservoir(5, dtype="float32")},
    ],
)
def test_bad_parameters_are_named(task, bad):
    with pytest.raises(ValueError, match=f"got {next(iter(bad))}="):
        BPDC(**bad).fit(*task)
