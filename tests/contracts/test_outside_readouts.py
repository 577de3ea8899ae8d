"""Scikit-learn's estimators, and a class written from docs/extending.md, as readouts."""

import pickle

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

import echolift as el
from echolift.base import ContractError, Readout

close = np.testing.assert_allclose
SERIES = np.column_stack([np.sin(np.arange(401) / 4), np.cos(np.arange(401) / 7)])
X, Y = SERIES[:-1], SERIES[1:]
LABELS = np.array(["low", "mid", "top"])[np.digitize(X.sum(axis=1), [-0.5, 0.5])]


class Centred(Readout):
    """Ridge regression with an intercept, from sums."""

    def __init__(self, alpha=0.01):
        self.alpha = alpha

    def learn_blocks(self, blocks, resume):
        n = blocks.n_features
        sums = self.sums_ if resume else 0
        for features, targets, weights in blocks.read():
            rows = np.column_stack([features, np.ones(len(features)), targets])
            sums = sums + (rows.T * (1 if weights is None else weights)) @ rows
        penalty = np.diag([self.alpha] * n + [0])
        solution = np.linalg.solve(sums[: n + 1, : n + 1] + penalty, sums[: n + 1, n + 1 :])
        self.sums_ = sums
        self.set_weights(solution[:n].T, solution[n], blocks.target_shape)


# A pipeline hides that it is linear, so it takes the path of any other regressor.
LIKE_RIDGE = [linear_model.Ridge(0.01), make_pipeline(linear_model.Ridge(0.01)), Centred()]
like_ridge = pytest.mark.parametrize("readout", LIKE_RIDGE, ids=lambda r: type(r).__name__)


def esn(readout, **options):
    options = {"washout": 20, "initial_state": "zero", "random_state": 0} | options
    return el.ESNRegressor(el.Reservoir(20), readout, **options)


@like_ridge
@pytest.mark.parametrize(
    "options",
    [{}, {"feedback_scaling": 0.1, "square_states": True}, {"output_activation": "tanh"}],
    ids=["plain", "feedback", "tanh"],
)
def test_an_esn_equals_one_with_our_ridge(readout, options):
    ours, theirs = (esn(r, **options).fit(X / 2, Y / 2) for r in (el.Ridge(0.01), readout))
    many = [X[:30], X[50:60], X[5:99], X[:3], X[7:40]]
    close(np.vstack(theirs.predict(many)), np.vstack(ours.predict(many)), atol=1e-6)
    close(theirs.generate(60), ours.generate(60), atol=1e-6)
    close(theirs.generate(5, history=X[:50]), ours.generate(5, history=X[:50]), atol=1e-6)
    stream = theirs.stream()
    steps = [stream.step(row) for row in X[:5]]
    close(np.vstack([steps, stream.run(X[5:40])]), ours.predict(X[:40]), atol=1e-6)
    close(pickle.loads(pickle.dumps(theirs)).predict(X), theirs.predict(X))


@like_ridge
def test_many_sequences_gaps_and_one_target(readout):
    y = np.where(np.arange(400) % 9, Y[:, 0], np.nan)
    data = [X[:150], X[150:]], [y[:150], y[150:]]
    found = esn(readout).fit(*data).predict(X)
    assert found.shape == (400,)
    close(found, esn(el.Ridge(0.01)).fit(*data).predict(X), atol=1e-6)


@like_ridge
@pytest.mark.parametrize("kind", [el.RBFRegressor, el.ELMRegressor, el.RBFClassifier])
def test_models_of_tables(kind, readout):
    options = {"input_scaling": 1.0} if kind is el.ELMRegressor else {"width": 1.0}
    y, method = (LABELS, "predict_proba") if kind is el.RBFClassifier else (Y, "predict")
    ours, theirs = (
        kind(15, readout=r, random_state=0, **options).fit(X, y) for r in (el.Ridge(0.01), readout)
    )
    close(getattr(theirs, method)(X), getattr(ours, method)(X), atol=1e-6)


@like_ridge
@pytest.mark.parametrize("strategy", ["recursive", "direct"])
def test_the_forecaster(readout, strategy):
    options = {
        "horizon": 6,
        "strategy": strategy,
        "lags": 4,
        "trend": "local",
        "log": False,
        "random_state": 0,
    }
    ours, theirs = (
        el.ESNForecaster(el.Reservoir(10), r, **options).fit(SERIES[:, 0])
        for r in (el.Ridge(0.01), readout)
    )
    close(theirs.forecast_interval(9), ours.forecast_interval(9), atol=1e-6)


def test_a_regressor_that_is_not_linear_or_has_one_output():
    model = esn(KNeighborsRegressor(1)).fit(X, Y)
    close(model.predict(X)[20:], Y[20:])
    assert esn(SVR()).fit(X, Y).score(X, Y) > 0.95
    # A generalised linear model has a coef_, which is not its prediction.
    model = esn(linear_model.PoissonRegressor(), include_input=False).fit(X, 2 + Y[:, 0])
    states = model.reservoir_.transform(X)
    close(model.predict(X), np.exp(states @ model.readout_.coef_ + model.readout_.intercept_))


@pytest.mark.parametrize(
    "readout",
    [
        linear_model.LogisticRegression(class_weight={"low": 2}),
        SVC(),
        SVC(decision_function_shape="ovo"),
        RandomForestClassifier(5),
    ],
    ids=repr,
)
@pytest.mark.parametrize("labels", [LABELS, np.where(LABELS == "low", "low", "rest")], ids="32")
def test_a_classifier_gives_its_own_answers(readout, labels):
    model = el.ELMClassifier(15, readout=readout, random_state=0).fit(X, labels)
    fitted = model.readout_.estimator_
    features = model.features_.transform(model.scaler_.apply(X))
    assert (model.predict(X) == fitted.predict(features)).all()
    if hasattr(fitted, "predict_proba"):
        close(model.predict_proba(X), fitted.predict_proba(features), atol=1e-12)
    close(clone(model).fit(X, labels).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("readout", [linear_model.LogisticRegression(), SVC(), Centred()], ids=repr)
def test_the_sequence_classifier(readout, rng):
    labels = np.arange(40) % 2
    sequences = [np.sin(np.arange(30) * (0.3 + k)) + 0.1 * rng.normal(size=30) for k in labels]
    model = el.ESNClassifier(el.Reservoir(15), readout, random_state=0)
    assert model.fit(sequences[:30], labels[:30]).score(sequences[30:], labels[30:]) == 1
    assert el.tune(model, sequences, labels, n_trials=2).trials["accuracy"].max() > 0.9


@pytest.mark.parametrize("readout", [KNeighborsRegressor(), Centred()], ids=repr)
def test_tune_scores_what_a_user_would(readout):
    result = el.tune(esn(readout), X, Y, space={})
    misses = [
        esn(readout).fit(X[train], Y[train]).predict(X[test], "last") - Y[test]
        for train, test in TimeSeriesSplit(3).split(X)
    ]
    assert result.best_error == pytest.approx(np.mean(np.square(misses)))


def test_tune_reaches_the_readouts_of_models_of_tables():
    model = el.ELMRegressor(15, readout=linear_model.Ridge(), random_state=0)
    assert el.tune(model, X, Y, space={"readout__alpha": [1e6, 1e-3]}, n_trials=8).best_params == {
        "readout__alpha": 1e-3
    }
    fixed = el.ELMRegressor(15, input_scaling=1.0, readout=el.Ridge(0.1), random_state=0)
    by_path = el.tune(fixed, X, Y, space={}, alphas=[0.1])
    by_fits = el.tune(fixed.set_params(readout=linear_model.Ridge(0.1)), X, Y, space={})
    assert by_path.best_error == pytest.approx(by_fits.best_error)
    result = el.tune(el.RBFClassifier(15, readout=SVC()), X, LABELS, n_trials=1)
    assert result.metric == "log loss" and result.trials["accuracy"][0] > 0.9


def test_partial_fit():
    parts = esn(Centred()).partial_fit(X[:100], Y[:100]).partial_fit(X[100:], Y[100:])
    close(parts.predict(X), esn(Centred()).fit(X, Y).predict(X), atol=1e-8)
    model = esn(linear_model.SGDRegressor()).partial_fit(X, Y[:, 0])
    before = model.score(X, Y[:, 0])
    assert model.partial_fit(X, Y[:, 0]).score(X, Y[:, 0]) > before
    model = el.ELMClassifier(15, readout=linear_model.SGDClassifier(), random_state=0)
    model.partial_fit(X[LABELS != "top"], LABELS[LABELS != "top"], classes=LABELS)
    assert "top" in model.partial_fit(X, LABELS).predict(X)
    for model in esn(SVR()), esn(SVR()).fit(X, Y), el.ELMRegressor(readout=SVR()):
        with pytest.raises(ContractError, match=r"SVR\.partial_fit is missing"):
            model.partial_fit(X, Y)


@pytest.mark.parametrize(
    "wrap", [make_pipeline, lambda inner: GridSearchCV(inner, {}, cv=2)], ids=["pipeline", "search"]
)
def test_weights_reach_a_wrapped_estimator(wrap):
    model, inner = el.ELMRegressor(8, random_state=0), linear_model.Ridge()
    plain, wrapped = (
        model.set_params(readout=readout).fit(X, Y[:, 0], np.exp(3 * X[:, 0])).predict(X)
        for readout in (inner, wrap(inner))
    )
    close(wrapped, plain)


@pytest.mark.parametrize("readout", [el.Ridge(loss="huber"), el.Ridge(criterion="loo")], ids=repr)
def test_a_ridge_that_rereads_its_rows(readout):
    for model in esn(readout), el.ELMRegressor(5, readout=readout):
        with pytest.raises(ValueError, match="partial_fit is not possible with Ridge"):
            model.partial_fit(X, Y)
        assert not model.__sklearn_is_fitted__()
        with pytest.raises(ValueError, match="one pass.*loss='huber' and criterion='loo'"):
            el.distributed.fit(model, X, Y)
    model = el.ESNForecaster(el.Reservoir(10), readout, lags=4, trend="none", random_state=0)
    close(model.fit(X[:200, 0]).forecast(3), X[200:203, 0], atol=0.02)


class Faulty(RegressorMixin, BaseEstimator):
    def __init__(self, answer=None):
        self.answer = answer

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.answer(X)


class Forgetful(Readout):
    def learn_blocks(self, blocks, resume):
        pass


class Narrow(Readout):
    def learn_blocks(self, blocks, resume):
        self.set_weights(np.zeros((1, 3)), np.zeros(1), blocks.target_shape)


class Idle(Readout):
    pass


@pytest.mark.parametrize(
    ("readout", "message"),
    [
        (Faulty(lambda X: np.zeros((len(X), 3))), r"Faulty\.predict returned the shape \(1, 3\)"),
        (Faulty(lambda X: np.full(len(X), np.nan)), r"Faulty\.predict returned NaN"),
        (Faulty(lambda X: None), r"Faulty\.predict must return real numbers"),
        (el.ELMFeatures(), r"ELMFeatures\.predict is missing"),
        (Forgetful(), r"Forgetful\.learn_blocks must call set_weights"),
        (Narrow(), r"Narrow\.learn_blocks.* shape \(1, 3\)"),
        (Idle(), r"Idle\.learn_blocks is missing"),
    ],
)
def test_a_broken_contract_is_named(readout, message):
    for model in esn(readout), el.ELMRegressor(5, readout=readout):
        with pytest.raises(ContractError, match=message):
            model.fit(X, Y[:, 0])
        assert not model.__sklearn_is_fitted__()


def test_a_failed_step_leaves_the_stream_as_it_was():
    model = esn(Faulty(lambda X: np.where(X[:, -1] > 5, np.nan, X[:, 0]))).fit(X, Y[:, 0])
    stream = model.stream()
    stream.run(X[:9])
    for call in lambda: stream.step([0.0, 9.0]), lambda: stream.run(np.r_[X[:3], [[0, 9]]]):
        with pytest.raises(ContractError, match=r"Faulty\.predict"):
            call()
    close(stream.step(X[9]), model.predict(X[:10])[-1])


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="SVC is a classifier"):
        esn(SVC()).fit(X, Y)
    with pytest.raises(ValueError, match=r"KNeighborsRegressor\.fit takes no sample_weight"):
        el.ELMRegressor(5, readout=KNeighborsRegressor()).fit(X, Y, np.arange(400))
    for readout in SVR(), Centred():
        with pytest.raises(TypeError, match="use pickle"):
            el.save(esn(readout).fit(X, Y), tmp_path / "model")
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr("echolift._utils.runtime.memory_limit", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"SVR on 400 rows of 1,000,002 features needs 6\.4 GB"):
        el.ESNRegressor(el.Reservoir(10**6), SVR()).fit(X, Y)
