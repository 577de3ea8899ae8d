"""What echolift assumes of other software, and of the machine."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import threadpoolctl
from numpy.testing import assert_allclose
from scipy.linalg import lapack
from sklearn import linear_model

import echolift as el
from echolift._core import _cpu, runtime
from echolift._utils.runtime import memory_limit, one_blas_thread
from processes import python

X = np.random.default_rng(0).normal(size=(200, 2))
Y = X[:, 0] * X[:, 1]
linux = pytest.mark.skipif(sys.platform != "linux" or not runtime.openmp, reason="needs libgomp")


def test_least_squares_needs_no_recent_scipy(monkeypatch):
    monkeypatch.delattr(lapack, "dtrcon", raising=False)
    assert_allclose(el.Ridge(0).fit(X, X @ [1, 2]).coef_, [1, 2])


@linux
def test_the_hold_reaches_scipys_blas():
    with one_blas_thread():
        pools = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    assert {pool["num_threads"] for pool in pools} == {1}
    with open("/proc/self/maps") as maps:
        loaded = {line.split()[-1] for line in maps if "openblas" in line.rpartition("/")[2]}
    assert loaded <= {os.path.realpath(pool["filepath"]) for pool in pools}


@linux
@pytest.mark.parametrize("first", ["", "import sklearn.cluster;"])
@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
def test_binding_threads_keeps_their_number(first, binding):
    code = first + "from echolift._core import runtime; print(runtime.max_threads())"
    free, bound = (python(code, OMP_NUM_THREADS="", **env) for env in ({}, binding))
    assert (
        bound.communicate(timeout=300)[0].split()[-1]
        == free.communicate(timeout=300)[0].split()[-1]
    )


def assert_a_child_finishes_after(runtime, **environment):
    code = f"""
        import ctypes, os, signal
        body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda data: None)
        ctypes.CDLL("{runtime}").GOMP_parallel(body, None, 2, 0)
        if not os.fork():
            signal.alarm(120)
            import numpy as np, echolift
            echolift.Reservoir(200).fit_transform(np.ones((20_000, 1)))
            print("finished", flush=True)
            os._exit(0)
        os.wait()
    """
    assert (
        "finished" in python(code, OMP_NUM_THREADS="2", **environment).communicate(timeout=300)[0]
    )


@linux
def test_a_child_that_imports_after_its_parent_used_openmp_finishes():
    assert_a_child_finishes_after("libgomp.so.1")


@linux
def test_the_fork_guard_knows_the_runtime_of_a_repaired_wheel(tmp_path):
    """auditwheel renames libgomp, which is done here to copies, with a name of the same length."""
    package = shutil.copytree(Path(el.__file__).parent, tmp_path / "echolift")
    pools = threadpoolctl.ThreadpoolController().select(prefix="libgomp").info()
    system = [Path(p["filepath"]) for p in pools if "libgomp.so" in p["filepath"]]
    if not system or not list(package.glob("_core/*.so")):
        pytest.skip("this is no plain installation")
    copies = {path: path for path in package.glob("_core/*.so")}
    for source, copy in (copies | {system[0]: tmp_path / "libgomp-a.so"}).items():
        copy.write_bytes(source.read_bytes().replace(b"libgomp.so.1\0", b"libgomp-a.so\0"))
    paths = dict.fromkeys(["PYTHONPATH", "LD_LIBRARY_PATH"], str(tmp_path))
    assert_a_child_finishes_after("libgomp-a.so", **paths)


def test_wheels_are_tested_without_packages_that_lag_behind_python():
    settings = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
    assert "test-extras" not in settings
    assert re.findall("test-requires = (.*)", settings) == ['["hypothesis", "pytest"]']


@pytest.mark.parametrize(
    "name",
    [
        "LinearRegression",
        "Ridge",
        "RidgeCV",
        "Lasso",
        "LassoCV",
        "ElasticNet",
        "Lars",
        "HuberRegressor",
        "BayesianRidge",
        "ARDRegression",
        "SGDRegressor",
        "PoissonRegressor",
        "GammaRegressor",
        "RANSACRegressor",
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_linear_models_of_scikit_learn_are_known(name):
    model = el.ELMRegressor(9, readout=getattr(linear_model, name)(), random_state=0)
    readout = model.fit(X, np.exp(X[:, 0])).readout_
    assert readout.is_linear == (not name.startswith(("Poisson", "Gamma", "RANSAC")))
    if readout.is_linear:
        features, (coef, intercept) = np.eye(readout.n_features_in_), readout.linear_weights()
        assert_allclose(coef[0] + intercept, readout.estimator_.predict(features))


def test_a_subclass_with_its_own_predict_is_not_linear():
    class Clipped(linear_model.Ridge):
        def predict(self, X):
            return super().predict(X).clip(0)

    assert not el.ELMRegressor(9, readout=Clipped()).fit(X, Y).readout_.is_linear


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("reservoir__n_units", list(np.arange(1, 4))),
        ("reservoir__n_units", np.arange(1, 4)),
        ("reservoir__leak_rate", list(np.linspace(0.2, 1, 3))),
        ("reservoir__leak_rate", list(np.float32([0.1, 0.2, 0.3]))),
        ("reservoir", [el.Reservoir(3), el.Reservoir(4), el.NVAR()]),
    ],
)
def test_a_grid_tries_the_values_that_it_names(name, values):
    sampler = pytest.importorskip("optuna").samplers.GridSampler({name: values[:2]})
    result = el.tune(el.ESNRegressor(), X, Y, space={name: values}, sampler=sampler, n_trials=9)
    assert len(result.trials) == 2
    assert set(result.trials[name]) == set(values[:2])


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": "2000"}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "2000", "memory.max": "9000"}),
        ("5:cpu:/x\n4:memory:/a", {"memory/a/memory.limit_in_bytes": "2000"}),
        ("4:memory,hugetlb:/docker/unseen", {"memory/memory.limit_in_bytes": "2000"}),
    ],
)
def test_the_memory_limit_is_found_in_any_control_group(tmp_path, groups, files):
    assert memory_limit.__wrapped__(tmp_path) > 10**8
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory_limit.__wrapped__(tmp_path) == 2000


@pytest.mark.parametrize(("word", "bit"), [(0, 22), (0, 29), (2, 5), (1, 8), (3, 2)])
def test_a_hidden_feature_rules_out_its_level(word, bit):
    """These are MOVBE, F16C, LZCNT, BMI2 and the saving of wide registers."""
    words = [2**32 - 1] * 4
    assert _cpu.sets_for(*words).split()[0] == "x86-64-v4"
    words[word] -= 1 << bit
    assert _cpu.sets_for(*words) == "baseline"


def test_a_dask_worker_has_one_openmp_thread_and_still_uses_its_cores():
    distributed = pytest.importorskip("distributed")
    settings = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    model = el.ESNRegressor(el.Reservoir(10), el.Ridge(1.0), random_state=0)
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        assert client.submit(os.getenv, "OMP_NUM_THREADS").result() == os.getenv(
            "OMP_NUM_THREADS", "1"
        )
        found = el.distributed.fit(model, [X] * 4, [Y] * 4, client=client).predict(X)
    assert_allclose(found, model.fit([X] * 4, [Y] * 4).predict(X), atol=1e-9)


@pytest.mark.parametrize("name", ["GridSampler", "BruteForceSampler"])
def test_a_sampler_that_lists_its_trials_ends_the_search(name):
    samplers = pytest.importorskip("optuna").samplers
    grid = {"reservoir__leak_rate": [0.3, 0.6], "reservoir__n_units": [5, 9]}
    sampler = samplers.GridSampler(grid) if name == "GridSampler" else samplers.BruteForceSampler()
    for space in [grid] + [grid | {"reservoir__leak_rate": (0.1, 1)}] * (name == "GridSampler"):
        trials = el.tune(el.ESNRegressor(), X, Y, space=space, sampler=sampler, n_trials=9).trials
        assert sorted(map(tuple, trials[list(grid)].values)) == [
            (0.3, 5),
            (0.3, 9),
            (0.6, 5),
            (0.6, 9),
        ]


def test_a_zone_comes_back_from_the_same_library(tmp_path):
    from zoneinfo import ZoneInfo

    for zone in ("Europe/Berlin", ZoneInfo("Europe/Berlin")):
        y = pd.Series(Y[:40] + 9, pd.date_range("2024-03-01", periods=40, tz=zone))
        el.save(el.AutoForecaster(3).fit(y), tmp_path / "model")
        assert pd.concat([y, el.load(tmp_path / "model").forecast(3)]).index.dtype == y.index.dtype


@pytest.mark.parametrize(
    "model", [el.Ridge(), el.ELMRegressor(9), el.ESNRegressor(el.Reservoir(9))]
)
def test_a_dask_array_of_unknown_length_is_read(model):
    arrays = pytest.importorskip("dask.array")
    kept = arrays.from_array(Y > 0, 64)
    lazy = [arrays.from_array(values, 64)[kept] for values in (X, Y)]
    model = sklearn.clone(model).set_params(
        **{"random_state": 0} if hasattr(model, "random_state") else {}
    )
    found = model.fit(*lazy).predict(lazy[0])
    assert_allclose(found, model.fit(X[Y > 0], Y[Y > 0]).predict(X[Y > 0]), atol=1e-9)


def test_a_request_for_metadata_is_saved(tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = el.RBFRegressor(5, readout=el.Ridge().set_fit_request(sample_weight=True))
        model.set_fit_request(sample_weight="w").fit(X, Y)
    el.save(model, tmp_path / "model")
    loaded = el.load(tmp_path / "model")
    assert loaded.get_metadata_routing().fit.requests == {"sample_weight": "w"}
    assert_allclose(loaded.predict(X), model.predict(X))


def test_many_sequences_stay_arrays_when_output_is_pandas():
    expected = el.Reservoir(4, random_state=0).fit_transform(X)
    with sklearn.config_context(transform_output="pandas"):
        reservoir = el.Reservoir(4, random_state=0)
        assert_allclose(reservoir.fit_transform([X[:9], X])[1], expected)
        assert reservoir.transform(np.array([X, X])).shape == (2, 200, 4)
        assert list(reservoir.transform(X))[:2] == ["reservoir0", "reservoir1"]
        assert el.ESNFeatures(reservoir).fit_transform([X[:9], X]).shape == (2, 16)
