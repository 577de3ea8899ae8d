"""Lazy arguments whose rows come in another order at each run still stay in pairs."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import echolift as el
from public_api import exports, is_ours, members

pl = pytest.importorskip("polars")
dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

_rng = np.random.default_rng(0)
A = _rng.normal(size=4000)
# A third of the rows are wrong, and have no weight.
WRONG = np.arange(4000) % 3 == 0
COLUMNS = {"k": _rng.permutation(4000), "a": A, "y": 3 * A, "up": 1 * (A > 0)}
COLUMNS |= {"spoilt": np.where(WRONG, -3 * A, 3 * A), "w": 1.0 * ~WRONG}


def shuffled():
    return dd.from_pandas(pd.DataFrame(COLUMNS), 8).shuffle("k")


def merged():
    keys = dd.from_pandas(pd.DataFrame({"k": np.arange(4000), "z": 0}), 7)
    return dd.from_pandas(pd.DataFrame(COLUMNS), 8).merge(keys, on="k", broadcast=False)


def grouped():
    return pl.LazyFrame(COLUMNS).group_by("k").agg(pl.all().first())


@pytest.fixture(params=[shuffled, merged, grouped])
def pick(request):
    """Select lazy columns of one table. Dask gives a series for all but the inputs."""
    table = request.param()
    if isinstance(table, pl.LazyFrame):
        return table.select
    return lambda name: table[[name]] if name == "a" else table[name]


def esn():
    return el.ESNRegressor(el.Reservoir(10, spectral_radius=0.01), washout=0, random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        el.Ridge(),
        el.RLS(),
        el.ELMRegressor(20, random_state=0),
        el.MLPRegressor(solver="adam", learning_rate_init=0.05, max_iter=5, random_state=0),
        esn(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_regressors(pick, model):
    for method in "fit", "partial_fit":
        own = getattr(clone(model), method)(pick("a"), pick("spoilt"), sample_weight=pick("w"))
        assert own.score(pick("a"), y=pick("spoilt"), sample_weight=pick("w")) > 0.9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("kind", [el.ELMClassifier, el.LVQClassifier, el.Perceptron])
def test_classifiers(pick, kind):
    assert kind(random_state=0).fit(pick("a"), pick("up")).score(pick("a"), pick("up")) > 0.9


def test_lists_of_sequences_tune_and_forecasts(pick):
    assert esn().fit([pick("a")], [pick("y")]).score([pick("a")], [pick("y")]) > 0.99
    pytest.importorskip("optuna")
    best = el.tune(el.ELMRegressor(20), pick("a"), pick("y"), n_trials=1).best_estimator
    assert best.score(pick("a"), pick("y")) > 0.99


def test_a_series_and_its_inputs():
    table = grouped().head(300)
    model = el.ESNForecaster(el.Reservoir(5), horizon=1, random_state=0)
    model.fit(table.select("y"), table.select("a"))
    assert_allclose(model.forecast(1, exog=pl.DataFrame({"a": [1.0]})), 3, atol=0.2)


def test_every_public_method_that_takes_rows_twice_pairs_them():
    rows = {"X", "U", "y", "sample_weight", "exog", "past", "history"}
    for cls in filter(inspect.isclass, exports().values()):
        for name, owner in members(cls).items() if cls.__name__ != "StatsForecastModel" else ():
            method = getattr(cls, name, None)
            ours = is_ours(owner) and inspect.isfunction(method) and name != "fit_transform"
            if ours and len(rows & {*inspect.signature(method).parameters}) > 1:
                inspect.unwrap(method, stop=(seen := []).append)
                assert "paired" in [own.__code__.co_name for own in seen], (cls, name)


@pytest.mark.parametrize("model", [el.Ridge(), el.ELMRegressor(20, random_state=0), esn()])
def test_a_distributed_fit(pick, model):
    assert el.distributed.fit(clone(model), pick("a"), pick("y")).score(pick("a"), pick("y")) > 0.99


def test_a_cluster_shuffles_in_its_own_way():
    distributed = pytest.importorskip("dask.distributed")
    with distributed.Client(processes=False, n_workers=2, dashboard_address=None):
        for table in shuffled(), merged():
            for fit in el.Ridge.fit, el.distributed.fit:
                assert_allclose(fit(el.Ridge(0), table[["a"]], table["y"]).coef_, 3)


@pytest.mark.parametrize("fit", [el.Ridge.fit, el.distributed.fit])
def test_arrays_from_a_shuffled_frame(fit):
    table = shuffled()
    rows = table[["a", "y"]].to_dask_array(lengths=True)
    model = fit(el.Ridge(0), rows[:, :1], rows[:, 1])
    assert_allclose(model.coef_, 3)
    assert_allclose(np.sort(model.predict(rows[:, :1])), np.sort(3 * A))
    with pytest.raises(ValueError, match=r"shuffles its rows anew.*persist"):
        fit(el.Ridge(0), table[["a"]].values, table["y"].values)
    kept = table.persist()
    assert_allclose(fit(el.Ridge(0), kept[["a"]].values, kept["y"].values).coef_, 3)


def test_frames_in_a_fixed_order_stay_lazy_in_a_distributed_fit(monkeypatch):
    monkeypatch.delattr("dask.persist")
    table = dd.from_pandas(pd.DataFrame(COLUMNS), 8)
    assert_allclose(el.distributed.fit(el.Ridge(0), table[["a"]], table["y"]).coef_, 3)


def test_rows_that_cannot_be_paired_are_refused(pick):
    with pytest.raises(ValueError, match="another order at each run"):
        make_pipeline(el.ELMFeatures(5), el.Ridge()).fit(pick(["a"]), pick("y"))


def test_an_unseeded_shuffle_is_refused_and_steady_rows_are_not():
    table = pl.LazyFrame(COLUMNS)
    drawn = table.sort(pl.int_range(pl.len()).shuffle())
    with pytest.raises(ValueError, match="another order at each run"):
        el.Ridge().fit(drawn.select("a"), drawn.select("y"))
    assert_allclose(el.Ridge().fit(table.select("a"), COLUMNS["y"]).coef_, 3, 1e-3)
