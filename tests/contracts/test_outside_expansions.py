"""Classes written from docs/extending.md, transformers and Python activations as expansions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.kernel_approximation import RBFSampler
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

import echolift as el
from echolift.base import ContractError, Expansion

pytestmark = pytest.mark.kernel
close = np.testing.assert_allclose
SERIES = np.column_stack([np.sin(np.arange(201) / 4), np.cos(np.arange(201) / 7)])
X, Y = SERIES[:-1], SERIES[1:]
GIVEN = np.random.default_rng(0)
W, W_IN = GIVEN.normal(size=(12, 12)) / 6, GIVEN.normal(size=(12, 2)) / 2


class Plain(Expansion):
    """A tanh reservoir whose state also counts its steps, which the readout does not see."""

    def build(self, n_inputs, rng):
        return 13

    def step(self, state, u):
        return np.r_[np.tanh(W @ state[:12] + W_IN @ u), state[12] + 1]

    def features_of(self, state):
        return state[:12]


class Drawn(Expansion):
    def __init__(self, leak_rate=0.5, random_state=None):
        self.leak_rate = leak_rate
        self.random_state = random_state

    def build(self, n_inputs, rng):
        self.weights_ = rng.normal(size=(15, n_inputs))
        return 15

    def step(self, state, u):
        state += self.leak_rate * (np.tanh(self.weights_ @ u) - state)
        return state


def compiled(**options):
    return el.Reservoir(weights=W, input_weights=W_IN, bias=0, **options)


def deep(first):
    return el.DeepReservoir([first, el.Reservoir(9, random_state=1)], input_to_all=True)


TWINS = {
    "class": (Plain(), compiled()),
    "activation": (compiled(activation=np.tanh, leak_rate=0.7), compiled(leak_rate=0.7)),
    "transformer": (PolynomialFeatures(include_bias=False), el.NVAR(1)),
    "deep class": (deep(Plain()), deep(compiled())),
    "deep transformer": (deep(PolynomialFeatures(include_bias=False)), deep(el.NVAR(1))),
}
twins = pytest.mark.parametrize("pair", TWINS.values(), ids=TWINS)


@twins
def test_the_regressor_equals_one_with_a_compiled_twin(pair, monkeypatch):
    monkeypatch.setattr("echolift._utils.runtime.BLOCK_BYTES", 8000)
    data = [X[:120], X[120:]], [Y[:120], Y[120:]]
    theirs, ours = (el.ESNRegressor(part, el.Ridge(0.01), washout=9).fit(*data) for part in pair)
    close(theirs.predict(X, "last"), ours.predict(X, "last"), atol=1e-8)
    close(theirs.generate(30), ours.generate(30), atol=1e-7)
    stream = theirs.stream()
    close([stream.step(row) for row in X[:9]], ours.predict(X[:9]), atol=1e-8)
    close(pickle.loads(pickle.dumps(theirs)).predict(X), theirs.predict(X))
    theirs, ours = (el.tune(el.ESNRegressor(p), X, Y, space={}, alphas=[0.1]) for p in pair)
    assert theirs.best_error == pytest.approx(ours.best_error)
    theirs, ours = (el.ESNRegressor(part, el.RLS()).stream().learn(X, Y) for part in pair)
    close(theirs, ours, atol=1e-7)


@twins
def test_the_classifier_and_the_forecaster_too(pair):
    sequences, labels = [X[i : i + 10 + i % 7] for i in range(0, 180, 9)], np.arange(20) % 2
    theirs, ours = (
        el.ESNClassifier(part, el.Ridge(1.0), pooling="combined").fit(sequences, labels)
        for part in pair
    )
    close(theirs.predict_proba(sequences), ours.predict_proba(sequences), atol=1e-7)
    options = {
        "horizon": 3,
        "strategy": "recursive",
        "lags": 2,
        "trend": "none",
        "channels": "joint",
    }
    theirs, ours = (el.ESNForecaster(part, el.Ridge(0.1), **options).fit(X) for part in pair)
    close(theirs.forecast(8), ours.forecast(8), atol=1e-7)


def test_the_measures():
    for measure in (
        lambda part: el.lyapunov_exponent(part, X),
        lambda part: el.memory_capacity(part.fit(X), n_steps=1000, random_state=0).total,
    ):
        assert measure(compiled(activation=np.tanh)) == pytest.approx(measure(compiled()), 1e-4)
    assert el.lyapunov_exponent(Drawn(), X) == pytest.approx(np.log(0.5), abs=1e-4)
    report = el.echo_state_report(Drawn(), X)
    assert report.converged and not report.certified
    assert el.echo_state_report(PCA(), X).certified


def test_a_python_activation_takes_feedback_noise_and_float32():
    options = {"noise": 0.01, "dtype": "float32", "random_state": 0}
    theirs, ours = (
        el.ESNRegressor(el.Reservoir(13, activation=f, **options), feedback_scaling=0.1).fit(X, Y)
        for f in (np.tanh, "tanh")
    )
    close(theirs.predict(X), ours.predict(X), atol=1e-3)
    softmax = el.Reservoir(5, activation=lambda x: np.exp(x) / np.exp(x).sum())
    close(softmax.fit_transform(X).sum(axis=1), 1)


@pytest.mark.parametrize("part", [Drawn(), RBFSampler(n_components=9)], ids=repr)
def test_the_model_seeds_the_part(part):
    first, same, other = (
        el.ESNRegressor(part, random_state=seed).fit(X, Y).predict(X) for seed in (0, 0, 1)
    )
    assert (first == same).all() and (first != other).any()
    assert part.random_state is None


def test_a_transformer_learns_from_the_layers_below():
    layers = [StandardScaler(), compiled(), PCA(3)]
    model = el.DeepReservoir(layers, features="last").fit([X[:80], X[80:]])
    scaled = StandardScaler().fit_transform(X)
    states = compiled().fit_transform([scaled[:80], scaled[80:]])
    close(model.transform(X[:80]), PCA(3).fit(np.vstack(states)).transform(states[0]), atol=1e-10)
    assert model.reservoirs_[2].components_.shape == (3, 12)
    assert model.set_params(reservoirs__2__n_components=4).fit(X).n_features_out_ == 4
    assert layers[2].n_components == 3


def test_a_transformer_gets_targets_and_names():
    y = np.where(np.arange(200) % 5, 3 * X[:, 1] + X[:, 0] / 9, np.nan)
    model = el.ESNRegressor(SelectKBest(f_regression, k=1)).fit(X, y)
    close(model.reservoir_.transform(X), X[:, 1:])
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = el.ESNRegressor(make_column_transformer(("passthrough", ["b"])), include_input=False)
    assert model.fit(frame, X[:, 1]).score(frame, X[:, 1]) > 0.999
    assert el.tune(model, frame, X[:, 1]).best_error < 1e-6


def test_a_classifier_shows_a_transformer_the_names_of_its_channels():
    labels = np.arange(12) % 2
    frames = [pd.DataFrame({"a": X[i : i + 5, 0], "b": labels[i] - 0.5}) for i in range(12)]
    model = el.ESNClassifier(make_column_transformer(("passthrough", ["b"])))
    assert model.fit(frames, labels).score(frames, labels) == 1
    assert el.tune(model, frames, labels, n_trials=1).trials["accuracy"][0] == 1


def test_a_forecaster_shows_a_supervised_transformer_the_next_values():
    noise, cause = np.random.default_rng(0).normal(size=(2, 150))
    options = {"lags": 1, "trend": "none", "strategy": "recursive"}
    model = el.ESNForecaster(SelectKBest(f_regression, k=1), **options)
    model.fit(3 * cause, np.column_stack([noise, cause]))
    assert model.reservoir_.estimator_.get_support().tolist() == [False, False, True]


def test_tune_draws_whole_numbers_for_a_part_without_annotations():
    space = {"reservoir__n_components": (3, 9), "reservoir__gamma": (1, 2)}
    found = el.tune(el.ESNRegressor(RBFSampler()), X, Y, space=space, n_trials=3, random_state=0)
    assert found.trials["reservoir__n_components"].isin(range(3, 10)).all()
    assert (found.trials["reservoir__gamma"] % 1).any() and not found.trials["failure"].any()


def test_our_own_layers_are_expansions_that_can_be_saved(tmp_path):
    model = el.ESNRegressor(el.DeepReservoir([el.RBFFeatures(6), el.Reservoir(9)])).fit(X, Y)
    el.save(model, tmp_path / "model")
    close(el.load(tmp_path / "model").predict(X), model.predict(X))


def faulty(**methods):
    return type("Faulty", (Drawn,), methods)()


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (faulty(step=lambda self, state, u: state[1:]), r"Faulty\.step returned the shape \(14,\)"),
        (faulty(step=lambda self, state, u: state + np.nan), r"Faulty\.step returned NaN"),
        (faulty(step=lambda self, state, u: None), r"Faulty\.step must return real numbers"),
        (faulty(step=Expansion.step), r"Faulty\.step is missing"),
        (faulty(build=Expansion.build), r"Faulty\.build is missing"),
        (faulty(build=lambda self, n, rng: None), r"Faulty\.build must return the size"),
        (faulty(features_of=lambda self, state: state[state > 0]), r"Faulty\.features_of"),
        (type("Faulty", (el.Reservoir,), {"step": id})(), r"Faulty\.step would never be called"),
        (type("Faulty", (), {"step": id})(), r"Faulty\.step .* derives from"),
        (el.Ridge(), r"Ridge\.transform is missing"),
        (FunctionTransformer(lambda X: X * np.nan), r"FunctionTransformer\.transform returned NaN"),
        (FunctionTransformer(lambda X: X[:1]), r"FunctionTransformer\.transform returned the sh"),
        (make_pipeline(PCA(), el.Reservoir(5)), r"Pipeline\.transform must treat each row by"),
        (FunctionTransformer(lambda X: X - X.mean(axis=0)), "depends on the other rows"),
        (el.Reservoir(5, activation=np.sum), r"Reservoir\.activation, sum, returned the shape"),
    ],
)
def test_a_broken_contract_is_named(part, message):
    model = el.ESNRegressor(part)
    with pytest.raises(ContractError, match=message):
        model.fit(X, Y)
    assert not model.__sklearn_is_fitted__()


def test_refusals(tmp_path):
    with pytest.raises(ContractError, match=r"Faulty\.step returned the shape"):
        el.tune(el.ESNRegressor(faulty(step=lambda self, state, u: state[1:])), X, Y)
    with pytest.raises(ValueError, match="PCA takes no feedback"):
        el.ESNRegressor(PCA(), feedback_scaling=1.0).fit(X, Y)
    with pytest.raises(ValueError, match="a named activation"):
        el.BPDC(el.Reservoir(5, activation=np.sin)).fit(X, Y)
    with pytest.raises(ValueError, match="cannot be fitted in pieces"):
        el.distributed.fit(el.ESNRegressor(PCA()), X, Y)
    for part in Plain(), PCA(), el.Reservoir(5, activation=np.sin):
        with pytest.raises(TypeError, match="use pickle"):
            el.save(el.ESNRegressor(part).fit(X, Y), tmp_path / "model")
