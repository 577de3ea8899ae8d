import os
import pickle
import signal
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import echolift
from echolift import RLS, ESNRegressor, Reservoir, Ridge
from echolift.distributed import fit

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("dask.distributed")


def esn(reservoir=None, **options):
    reservoir = reservoir or Reservoir(40, leak_rate=0.5, noise=1e-3)
    return ESNRegressor(reservoir, Ridge(0.01), random_state=0, **{"washout": 25, **options})


def series(rng, steps=4000):
    X = rng.normal(size=(steps, 2))
    return X, np.roll(X[:, 0], 2) * X[:, 1]


def assert_same(model, X, y, probe):
    local = clone(model).fit(X, y)
    assert_allclose(model.predict(probe), local.predict(probe), atol=1e-8)
    if isinstance(model, ESNRegressor):
        assert_allclose(model.drift_sums_, local.drift_sums_)
    model.partial_fit(probe, probe[:, 0])
    assert_allclose(
        model.predict(probe), local.partial_fit(probe, probe[:, 0]).predict(probe), atol=1e-8
    )


@pytest.mark.parametrize("chunks", [1000, ((10, 20, 0, 1500, 5, 2465), 1)])
@pytest.mark.parametrize("feedback", [0, 0.05])
def test_one_series_in_chunks(rng, chunks, feedback):
    X, y = series(rng)
    y[900:2100] = np.nan
    model = fit(esn(feedback_scaling=feedback), da.from_array(X, chunks), da.from_array(y, 700))
    assert_same(model, X, y, X[:200])


def test_a_reservoir_that_never_forgets_runs_in_order(rng):
    X, y = series(rng)
    X[0] = 100, -100
    latches = Reservoir(weights=3 * np.eye(40), input_scaling=0.05)
    assert_same(fit(esn(latches), da.from_array(X, 500), y), X, y, X[:200])


def test_many_sequences(rng):
    X, y = map(list, zip(*(series(rng, n) for n in rng.integers(30, 900, 20)), strict=True))
    assert_same(fit(esn(), [da.from_array(X[0], 20), *X[1:]], y), X, y, X[0])
    X, y = rng.normal(size=(12, 50, 2)), rng.normal(size=(12, 50))
    assert_same(fit(esn(), da.from_array(X, (5, 20, 1)), y), X, y, X[0])


@pytest.mark.parametrize("solver", ["cholesky", "qr"])
@pytest.mark.parametrize("chunks", [(3, 4, 200, 10, 83), (5, 5, 5)])
def test_statistics_merge_in_every_form(rng, solver, chunks):
    X = rng.normal(size=(sum(chunks), 20)) + np.linspace(0, 30, sum(chunks))[:, None]
    model = fit(Ridge(0.1, solver=solver), da.from_array(X, (chunks, 7)), X[:, 1] ** 2)
    assert_same(model, X, X[:, 1] ** 2, X[:9])


@pytest.mark.parametrize("kind", ["RBFRegressor", "ELMRegressor", "RBFClassifier", "ELMClassifier"])
def test_rbf_and_elm_models(rng, kind):
    X = rng.normal(size=(600, 3))
    y = np.where(X[:, 0] > X[:, 1] ** 2, "in", "out") if "Classifier" in kind else np.sin(X[:, 0])
    model = getattr(echolift, kind)(20, readout=Ridge(0.01), random_state=0)
    method = "predict_proba" if "Classifier" in kind else "predict"
    expected = getattr(clone(model).fit(X, y), method)(X)
    fit(model, da.from_array(X, 170), da.from_array(y, 250))
    assert_allclose(getattr(model, method)(X), expected, atol=1e-7)


def test_a_failure_names_its_row_and_changes_nothing(rng):
    X, y = series(rng)
    model = esn().fit(X, y)
    before = pickle.dumps(model)
    X[3456, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3456, column 1"):
        fit(model, da.from_array(X, 500), y)
    with pytest.raises(ValueError, match=r"X\[6\] contains NaN at row 456"):
        fit(model, np.split(X, 8), np.split(y, 8))
    with pytest.raises(ValueError, match=r"y has shape \(5,\)"):
        fit(model, X, y[:5])
    with pytest.raises(ValueError, match="same columns"):
        fit(model, [X[:900], X[:900, :1]], [y[:900], y[:900]])
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="needs a Ridge readout"):
        fit(esn().set_params(readout=RLS()), X[:100], y[:100])
    with pytest.raises(ValueError, match="got KMeans"):
        fit(echolift.KMeans(), X, y)


def test_a_missing_extra_says_how_to_install_it(rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask", None)
    with pytest.raises(ImportError, match=r"pip install 'echolift\[dask\]'"):
        fit(esn(), *series(rng))


def test_two_workers_and_the_death_of_one(rng, tmp_path):
    X, y = series(rng, 8000)
    died, parent = str(tmp_path / "died"), os.getpid()

    def kill_this_worker_once(block, block_id=None):
        if block_id[0] == 5 and os.getpid() != parent and not os.path.exists(died):
            os.mkdir(died)
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    with (
        distributed.LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        ExitStack() as workers,
    ):
        # Without a nanny, as closing a cluster amid the restart of a worker can hang.
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        command += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        for _ in range(2):
            workers.callback(workers.enter_context(subprocess.Popen(command)).kill)
        client.wait_for_workers(2, timeout=120)
        chunked = da.from_array(X, (1000, 2))
        assert_same(fit(esn(), chunked, y, client=client), X, y, X[:200])
        fatal = chunked.map_blocks(kill_this_worker_once, meta=X[:0])
        assert_same(fit(esn(), fatal, y, client=client), X, y, X[:200])
    assert os.path.exists(died)
