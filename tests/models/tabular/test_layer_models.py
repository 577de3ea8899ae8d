"""What RBF networks and ELMs share."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_iris, load_wine, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import echolift
from echolift import (
    LMS,
    RLS,
    ELMClassifier,
    ELMFeatures,
    ELMRegressor,
    KMeans,
    RBFClassifier,
    RBFFeatures,
    RBFRegressor,
    Ridge,
)
from echolift._utils import runtime
from echolift.models.tabular.breadth import TrialRows, left_out_trial

regressors = pytest.mark.parametrize("Model", [RBFRegressor, ELMRegressor])
classifiers = pytest.mark.parametrize("Model", [RBFClassifier, ELMClassifier])


def smooth(rng, n):
    X = rng.normal(size=(n, 3))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.05, n)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "Model", [RBFFeatures, RBFRegressor, RBFClassifier, ELMFeatures, ELMRegressor, ELMClassifier]
)
def test_scikit_learn_contract(Model):
    check_estimator(Model())


@pytest.mark.parametrize("k", [4, 11, 20])
def test_left_out_error_matches_refitting(rng, k):
    H, y, w = rng.normal(size=(12, k)), rng.normal(size=12), rng.uniform(0.5, 2, 12)
    fits = (Ridge(0.3).fit(*(np.delete(a, i, 0) for a in (H, y, w))) for i in range(12))
    misses = np.array([fit.predict(H)[i] for i, fit in enumerate(fits)]) - y
    expected = w @ misses**2 / (w @ (y - np.average(y, weights=w)) ** 2)
    assert left_out_trial(H, TrialRows(H, y[:, None], w), 0.3).error == pytest.approx(expected)


@classifiers
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_defaults_keep_up_with_svc(Model, load):
    X, y = load(return_X_y=True)
    folds = KFold(5, shuffle=True, random_state=0)
    peer = cross_val_score(make_pipeline(StandardScaler(), SVC()), X, y, cv=folds).mean()
    assert cross_val_score(Model(random_state=0), X, y, cv=folds).mean() > peer - 0.03


@regressors
def test_defaults_do_not_fit_noise(Model):
    assert (
        cross_val_score(Model(random_state=0), *load_diabetes(return_X_y=True), cv=3).mean() > 0.45
    )


@classifiers
def test_probabilities_beat_a_linear_model(Model):
    X, y = make_classification(1500, 6, n_informative=4, n_classes=3, random_state=0)
    losses = [
        log_loss(y[700:], model.fit(X[:700], y[:700]).predict_proba(X[700:]))
        for model in (Model(100, random_state=0), LogisticRegression())
    ]
    assert losses[0] < 0.8 * losses[1]


@classifiers
def test_a_single_class(Model, rng):
    X = rng.normal(size=(20, 2))
    model = Model().fit(X, ["a"] * 20)
    assert set(model.predict(X)) == {"a"} and (model.predict_proba(X) == 1).all()


@regressors
def test_units_offsets_and_constant_columns(Model, rng):
    X, y = smooth(rng, 300)
    X[:, 2] = 7
    plain = Model(30, random_state=0).fit(X, y).predict(X)
    shifted = Model(30, random_state=0).fit(X + 1e9, y + 1e9).predict(X + 1e9)
    np.testing.assert_allclose(shifted - 1e9, plain, atol=1e-4)
    for unit in (1e300, 1e-300):
        found = Model(30, random_state=0).fit(X * unit, y).predict(X * unit)
        np.testing.assert_allclose(found, plain, atol=1e-6)


@regressors
@pytest.mark.parametrize("n", [1, 2, 30])
def test_equal_rows_give_their_mean(Model, n):
    model = Model().fit(np.ones((n, 2)), np.arange(n))
    np.testing.assert_allclose(model.predict([[1, 1], [2, 0]]), (n - 1) / 2, atol=1e-6)


@regressors
def test_layouts_storage_and_threads_agree(Model, rng, monkeypatch):
    X, y = smooth(rng, 1500)
    X = (X * 100).round()
    expected = Model(40, random_state=0).fit(X, y).predict(X)

    class Stored:
        shape, dtype, chunks = X.shape, X.dtype, (100, 3)

        def __getitem__(self, rows):
            assert isinstance(rows, slice)
            return X[rows]

    monkeypatch.setattr(runtime, "BLOCK_BYTES", 40_000)
    forms = X.astype(int), X.astype("float32"), np.asfortranarray(X), pd.DataFrame(X), Stored()
    for threads, data in enumerate(forms):
        with threadpool_limits(1 + threads % 2):
            found = Model(40, random_state=0).fit(data, y).predict(data)
        np.testing.assert_allclose(found, expected, atol=1e-4)


@regressors
def test_the_feature_matrix_is_never_whole(Model, rng, monkeypatch):
    X, y = smooth(rng, 100_000)
    monkeypatch.setattr(runtime, "BLOCK_BYTES", 1 << 20)
    tracemalloc.start()
    try:
        Model(100, random_state=0).fit(X, y).predict(X)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@regressors
def test_a_short_stream_equals_one_fit(Model, rng):
    X, y = smooth(rng, 600)
    model = Model(30, random_state=0)
    for rows in np.split(np.arange(600), [1, 100, 350]):
        model.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(model.predict(X), Model(30, random_state=0).fit(X, y).predict(X))


@classifiers
def test_learning_a_row_at_a_time(Model, monkeypatch):
    monkeypatch.setattr("echolift.models.tabular.base.WARM_UP_ROWS", 300)
    X, y = echolift.datasets.double_moon(900, distance=-4, random_state=0)
    X, names = X * 1000 + 5e4, np.array(["up", "down"])[y]
    model = Model(40, readout=RLS(), random_state=0)
    for i in range(400):
        model.partial_fit(X[i : i + 1], names[i : i + 1], classes=["up", "down"])
    assert model.score(X[400:], names[400:]) > 0.98
    assert model.kept_ is None and model.n_samples_seen_ == 400


@regressors
def test_a_large_batch_ends_the_warm_up(Model, rng):
    X, y = smooth(rng, 2600)
    model = Model(60, random_state=0).partial_fit(X[:5], y[:5]).partial_fit(X[5:], y[5:])
    assert model.kept_ is None and model.n_samples_seen_ == 2600 and model.score(X, y) > 0.95


@pytest.mark.parametrize("Model", [RBFRegressor, ELMRegressor, RBFClassifier, ELMClassifier])
@pytest.mark.parametrize("readout", [None, RLS(), LMS()])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_a_loaded_model_goes_on_and_a_refusal_changes_nothing(Model, readout, first, rng, tmp_path):
    X, y = smooth(rng, 200)
    y = (y > 0).astype(int)
    model = getattr(Model(12, readout=readout, random_state=0), first)(X[:100], y[:100])
    echolift.save(model, tmp_path / "model")
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="NaN at row 0, column 1"):
        model.partial_fit([[0, np.nan, 0]], [1])
    with pytest.raises(ValueError):
        model.partial_fit(X, np.column_stack([y, y]))
    assert pickle.dumps(model) == before
    loaded = echolift.load(tmp_path / "model").partial_fit(X[100:], y[100:])
    assert np.array_equal(loaded.predict(X), model.partial_fit(X[100:], y[100:]).predict(X))


@regressors
def test_bad_input(Model, rng):
    X, y = smooth(rng, 50)
    with pytest.raises(ValueError, match="too large at row 1, column 2"):
        Model(5).fit(X, y).predict([[0, 0, 0], [0, 0, 1e300]])
    with pytest.raises(ValueError, match="diverged.*learning_rate=1000"):
        Model(20, readout=LMS(1000, normalized=False)).fit(*smooth(rng, 500))
    with pytest.raises(ValueError, match="readout="):
        Model(readout="ridge").fit(X, y)
    with pytest.raises(ValueError, match="alpha=None"):
        Model(readout=Ridge(None)).fit(X, y)
    with pytest.raises(MemoryError, match="GB"):
        Model(10**6).fit(np.zeros((10**6, 1)), np.zeros(10**6))


def test_pipelines_searches_and_pandas():
    X, y = load_iris(return_X_y=True, as_frame=True)
    for features in (RBFFeatures(5), ELMFeatures(3, include_input=True), KMeans(4)):
        out = features.set_output(transform="pandas").fit_transform(X[::-1])
        assert out.columns[0] == type(features).__name__.lower() + "0" and out.index[0] == 149
    steps = make_pipeline(ELMFeatures(20, random_state=0), RBFClassifier(random_state=0))
    grid = {"rbfclassifier__n_centers": [1, 20]}
    search = GridSearchCV(steps.set_output(transform="pandas"), grid, cv=3, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"rbfclassifier__n_centers": 20} and search.best_score_ > 0.9


def test_verbose_shows_bars(rng, capsys):
    RBFRegressor(5, refine_steps=2, verbose=True).fit(*smooth(rng, 50))
    shown = capsys.readouterr().err
    assert "refining" in shown and "50/50" in shown


@regressors
def test_a_later_batch_of_no_weight_teaches_nothing(rng, Model):
    X, y = smooth(rng, 60)
    model = Model(10, random_state=0).partial_fit(X, y)
    before = model.predict(X)
    assert np.array_equal(model.partial_fit(X, -y, np.zeros(60)).predict(X), before)


@pytest.mark.parametrize("kind", [RBFClassifier, ELMClassifier])
def test_the_default_grows_with_the_hard_rows_of_a_large_table(kind, rng):
    X, hard = make_classification(
        8000, 10, n_informative=10, n_redundant=0, n_classes=20, class_sep=1.3, random_state=0
    )
    grown, fixed = (kind(n, random_state=0).fit(X[:6000], hard[:6000]) for n in (None, 500))
    assert (grown.features_.n_placed, fixed.features_.n_placed) == (1000, 500)
    assert grown.score(X[6000:], hard[6000:]) > fixed.score(X[6000:], hard[6000:]) + 0.003
    assert kind(random_state=0).fit(X, X[:, 0] > 0).features_.n_placed == 500


@pytest.mark.parametrize("kind", [RBFRegressor, ELMRegressor])
def test_a_column_that_wakes_up_has_no_unit(kind, rng):
    X = np.c_[rng.normal(size=6000), (np.arange(6000) >= 3000) & (rng.random(6000) < 0.5)]
    y = np.sin(X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 6000)
    found = []
    for unit in (1, 1000):
        model = kind(50, readout=RLS(), random_state=0)
        for start in range(0, 5500, 500):
            model.partial_fit(X[start : start + 500] * [1, unit], y[start : start + 500])
        found.append(model.predict(X[5500:] * [1, unit]))
    assert np.sqrt(np.mean((found[1] - y[5500:]) ** 2)) < 0.25
    np.testing.assert_allclose(*found, atol=1e-6)
