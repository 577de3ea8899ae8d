"""Results have the same bits on any number of threads, more than this machine has among them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

import echolift as el
from echolift._core import _openmp, runtime

pytestmark = pytest.mark.kernel


def record(n):
    return el.datasets.narma(n, order=2, random_state=0)


def network(units, n, readout=None, *, reservoir=None, **options):
    X, y = record(n)
    reservoir = reservoir or el.Reservoir(units)
    model = el.ESNRegressor(reservoir, readout, random_state=0, **options).fit(X, y)
    return [model.readout_.coef_, model.predict(X), model.transform(X[:1500])]


def many_sequences(count, **options):
    X, y = record(100 * count + 900)
    cuts = np.arange(1, count) * 100
    inputs, targets = np.split(X, cuts), np.split(y, cuts)
    model = el.ESNRegressor(el.Reservoir(120), random_state=0, **options).fit(inputs, targets)
    return model.predict(inputs)


def free_runs():
    series = el.datasets.lorenz(3001)
    model = el.ESNRegressor(el.Reservoir(200), washout=100, random_state=0)
    model.fit(series[:-1], series[1:])
    return [model.generate(500), *model.generate(300, history=np.split(series[:2400], 12))]


def wrong_starts():
    series = el.datasets.mackey_glass(2001).reshape(-1, 1)
    targets = np.hstack([np.roll(series, 4 * i - 1) for i in range(3)])
    model = el.ESNRegressor(washout=100, random_state=0).fit(series[:1800], targets[:1800])
    return model.transform([series[k : k + 117] for k in range(137, 1800, 73)])


def classifier():
    X = np.random.default_rng(0).normal(size=(90, 60, 2))
    return [el.ESNClassifier(random_state=0).fit(X, X[:, -1, 0] > 0).predict_proba(X)]


def table(model):
    X = np.random.default_rng(0).normal(size=(4000, 5))
    return [model.fit(X, np.sin(X).sum(axis=1)).predict(X)]


def small_tables():
    rng, found = np.random.default_rng(0), []
    for features in range(10, 100, 9):
        for rows in features // 2, 400:
            X, y = rng.normal(size=(rows, features)), rng.normal(size=(rows, 30))
            found += [el.Ridge(solver=solver).fit(X, y).coef_ for solver in ("cholesky", "qr")]
    return found


def seasonal():
    return np.sin(np.arange(3000) * np.pi / 12) + record(3000)[1]


CASES = {
    "few rows": lambda: network(400, 400),
    "short": lambda: network(300, 1200),
    "long": lambda: network(60, 150_000),
    "float32": lambda: network(0, 9000, reservoir=el.Reservoir(200, dtype="float32")),
    "deep": lambda: network(0, 5000, reservoir=el.DeepReservoir([el.Reservoir(80)] * 2)),
    "qr": lambda: network(300, 2000, el.Ridge(solver="qr")),
    "conjugate gradients": lambda: network(100, 40_000, el.Ridge(1e-3, solver="cg")),
    "huber": lambda: network(100, 5000, el.Ridge(loss="huber")),
    "leave one out": lambda: network(150, 2000, el.Ridge(criterion="loo")),
    "five sequences": lambda: many_sequences(5),
    "many sequences": lambda: many_sequences(150, feedback_scaling=0.1),
    "free runs": free_runs,
    "wrong starts": wrong_starts,
    "classifier": classifier,
    "rbf": lambda: table(el.RBFRegressor(150, random_state=0)),
    "elm": lambda: table(el.ELMRegressor(200, readout=el.Ridge(1, solver="cg"), random_state=0)),
    "small tables": small_tables,
    "memory": lambda: [el.memory_capacity(el.Reservoir(60), random_state=0).per_delay],
    "forecaster": lambda: [el.ESNForecaster(random_state=0).fit(seasonal()).forecast(24)],
    "automatic": lambda: [el.AutoForecaster(random_state=0).fit(seasonal()).forecast(24)],
}


@pytest.fixture
def no_quota():
    runtime.set_cpu_quota(64)
    yield
    runtime.set_cpu_quota(_openmp.usable_cpus())


@pytest.mark.parametrize("case", CASES)
def test_the_number_of_threads_changes_no_bit(no_quota, case):
    results = []
    for threads in 1, 2, 5:
        with threadpool_limits(threads, "openmp"), threadpool_limits(min(threads, 2), "blas"):
            assert runtime.max_threads() == threads or not runtime.openmp
            results.append(np.concatenate([np.ravel(part) for part in CASES[case]()]))
    assert np.isfinite(results[0]).all()
    assert_array_equal(results[1], results[0])
    assert_array_equal(results[2], results[0])
