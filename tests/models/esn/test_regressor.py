import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from echolift import ESNRegressor, Reservoir, Ridge
from echolift._utils import runtime
from reference.reservoir import closed_loop, states
from reference.ridge import ridge
from temporal_checks import rows_are_time


def esn(noise=0.0, **options):
    return ESNRegressor(
        Reservoir(40, leak_rate=0.6, noise=noise), Ridge(0.01), random_state=0, **options
    )


def task(rng, steps=300):
    X = rng.uniform(-1, 1, (steps, 2))
    return X, 0.45 + 0.4 * np.c_[np.roll(X[:, 0], 2) * X[:, 1], np.roll(X[:, 1], 1)]


@pytest.mark.filterwarnings("ignore:the input saturates")
@parametrize_with_checks(
    [ESNRegressor(), ESNRegressor(Reservoir(20))], expected_failed_checks=rows_are_time
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.kernel
@pytest.mark.parametrize("steps", [200, 1300])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"include_input": False, "output_activation": "tanh"},
        {"square_states": True, "feedback_scaling": 0.3},
    ],
)
def test_matches_numpy(rng, options, steps):
    X, y = task(rng, steps)
    model = esn(washout=20, **options).fit(X, y)
    fed = None
    if model.feedback_scaling:
        fed = np.vstack([[0, 0], y[:-1]]) @ model.feedback_weights_.T
    x = states(model.reservoir_, X, extra=fed)
    features = np.hstack([x] + [x**2] * model.square_states + [X] * model.include_input)
    linear = np.arctanh(y) if model.output_activation == "tanh" else y
    assert_allclose(model.readout_.coef_, ridge(features[20:], linear[20:], 0.01)[0], atol=1e-8)
    assert_allclose(model.state_, x[-1], atol=1e-12)

    cold, warm = closed_loop(model, 0 * x[0], 0 * y[0], X), closed_loop(model, x[-1], y[-1], X)
    assert_allclose(model.predict(X, "zero"), cold, atol=1e-9)
    assert_allclose(model.predict(X, "last"), warm, atol=1e-9)
    assert_allclose(model.predict([X] * 11, "last")[7], warm, atol=1e-9)
    assert_allclose(model.generate(20), closed_loop(model, x[-1], y[-1], [None] * 20), atol=1e-8)


@pytest.mark.parametrize("cuts", [[100], [1, 7, 30, 31, 299]])
@pytest.mark.parametrize("options", [{}, {"feedback_scaling": 0.5, "noise": 0.01}])
def test_chunks_equal_one_call(rng, cuts, options):
    X, y = task(rng)
    y[[30, 99, 100, 150], 0] = np.nan
    model = esn(washout=30, **options)
    for rows in np.split(np.arange(300), cuts):
        model.partial_fit(X[rows], y[rows])
    whole = esn(washout=30, **options).fit(X, y)
    assert_allclose(model.state_, whole.state_, atol=1e-13)
    assert_allclose(model.predict(X), whole.predict(X), atol=1e-9)


@pytest.mark.parametrize("block", [1 << 25, 1000, 40 * 42 * 8])
def test_windows_and_batches_of_sequences_do_not_matter(rng, monkeypatch, block):
    X, y = map(list, zip(*(task(rng, n) for n in [40, 900, 8, 12, 40]), strict=True))
    options = {"washout": 5, "feedback_scaling": 0.4, "noise": 0.01}
    whole = esn(**options).fit(X, y)
    expected = [whole.predict(sequence) for sequence in X]
    monkeypatch.setattr(runtime, "BLOCK_BYTES", block)
    parts = esn(**options).partial_fit(X[:2], y[:2]).partial_fit(X[2:], y[2:])
    assert_allclose(np.vstack(parts.predict(X)), np.vstack(expected), atol=1e-9)
    assert_allclose(parts.generate(200), whole.generate(200), atol=1e-7)


def test_sequences_each_start_from_zero_and_wash_out(rng):
    X, y = rng.normal(size=(9, 30, 2)), rng.normal(size=(9, 30))
    model = esn(washout=4).fit(X, y)
    features = np.vstack([np.c_[states(model.reservoir_, part), part][4:] for part in X])
    assert_allclose(model.readout_.coef_, ridge(features, y[:, 4:].ravel(), 0.01)[0], atol=1e-8)
    assert model.predict(X).shape == (9, 30)
    assert model.score(X, y) == pytest.approx(model.score(list(X), list(y)))


def test_a_nan_target_advances_the_state_and_teaches_nothing(rng):
    X, y = task(rng)
    y[::3, 1] = np.nan
    model = esn().fit(X, y)
    features, known = np.c_[states(model.reservoir_, X), X], ~np.isnan(y[:, 1])
    assert_allclose(model.readout_.coef_, ridge(features[known], y[known], 0.01)[0], atol=1e-8)


def test_noise_acts_in_training_only(rng):
    X, y = task(rng, 2000)
    noisy, clean = esn(noise=0.01).fit(X, y), esn().fit(X, y)
    assert 1e-3 < np.std(noisy.state_ - clean.state_) < 3e-2
    assert_array_equal(noisy.reservoir_.transform(X), clean.reservoir_.transform(X))


def test_nothing_leaks_between_calls_threads_or_copies(rng):
    X, y = task(rng, 3000)
    model = esn(feedback_scaling=0.1).fit(X, y)
    first = model.predict(X)
    model.generate(10)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict, [X] * 8))
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model.fit(X, y)
    for result in results + [other.predict(X) for other in copies]:
        assert_array_equal(result, first)


def test_a_failed_call_leaves_the_model_as_it_was(rng):
    X, y = task(rng)
    model = esn(output_activation="sigmoid").fit(X, y)
    before = pickle.dumps(model)
    bad = X.copy()
    bad[10, 1] = np.nan
    for inputs, targets, message in [
        (bad, y, "X contains NaN at row 10, column 1"),
        (X, y * np.inf, "y contains infinity"),
        (X, y + 1, "strictly between 0 and 1"),
        (X, y[:-1], "X has 300 rows, but y has 299"),
        ([X, X], [y, y[:5]], r"y\[1\] has 5"),
    ]:
        for method in model.fit, model.partial_fit:
            with pytest.raises(ValueError, match=message):
                method(inputs, targets)
    with pytest.raises(ValueError, match="y has 1 columns"):
        model.partial_fit(X, y[:, 0])
    assert pickle.dumps(model) == before


def test_mistakes_are_named(rng):
    X, y = task(rng)
    with pytest.raises(ValueError, match="washout=300 .* 300 rows"):
        esn(washout=300).fit(X, y)
    with pytest.raises(NotFittedError, match="washout=300"):
        esn(washout=300).partial_fit(X, y).predict(X)
    with pytest.raises(ValueError, match="X has 1 features"):
        esn().fit(X, y).predict(X[:, :1])
    with pytest.raises(ValueError, match="initial_state='first'"):
        esn().fit(X, y).predict(X, "first")
    with pytest.raises(ValueError, match="1 outputs and 2 inputs"):
        esn().fit(X, y[:, 0]).generate(5)
    with pytest.raises(MemoryError, match="8,000 GB"):
        ESNRegressor(Reservoir(1_000_000)).fit(X, y)
    with pytest.warns(UserWarning, match="saturates"):
        esn(standardize=False).fit(X + 100, y)


def test_every_kind_of_array_gives_the_same_model(rng, tmp_path):
    X, y = rng.integers(-2, 3, (200, 2)), rng.integers(-9, 9, 200)
    expected = esn().fit(X * 1.0, y * 1.0).predict(X * 1.0)
    np.save(tmp_path / "X.npy", X * 1.0)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    frame = pd.DataFrame(X, columns=["a", "b"])
    for variant in X, np.asfortranarray(X * 1.0), np.repeat(X, 2, 0)[::2], mapped, frame:
        assert_array_equal(esn().fit(variant, pd.Series(y)).predict(variant), expected)


def test_float32(rng):
    X, y = task(rng, 2000)
    model = esn().set_params(reservoir__dtype="float32").fit(X, y)
    assert model.state_.dtype == model.predict(X).dtype == np.float32
    assert_allclose(model.predict(X), esn().fit(X, y).predict(X), atol=1e-4)


def test_grid_search_scores_warm():
    series = np.sin(np.arange(601) / 5)[:, None]
    grid = {"initial_state": ["zero", "last"], "reservoir__n_units": [30]}
    search = GridSearchCV(ESNRegressor(washout=50, random_state=0), grid, cv=TimeSeriesSplit(3))
    cold, warm = search.fit(series[:-1], series[1:]).cv_results_["mean_test_score"]
    assert 1 - warm < 1e-8 < 1 - cold


def test_generate_continues_a_history(rng):
    series = np.sin(np.arange(700) / 5)[:, None]
    model = esn(washout=50, feedback_scaling=0.1).fit(series[:399], series[1:400])
    assert_allclose(model.generate(30, history=series[:400]), model.generate(30), atol=1e-10)
    assert_allclose(model.generate(30, history=series[411:670]), series[670:], atol=0.02)


def test_generate_goes_on_when_the_last_target_is_missing():
    series = pd.DataFrame({"value": np.sin(np.arange(450) / 5)})
    known = series[:400]
    model = esn(washout=50).fit(known, known["value"].shift(-1))
    assert_allclose(model.generate(49), series["value"][401:], atol=0.02)
