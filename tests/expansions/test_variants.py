"""Edge-of-stability networks, intrinsic plasticity, and the finer settings of a reservoir."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import Ridge as SklearnRidge

import echolift as el

U = np.random.default_rng(0).normal(size=(300, 2))


def matrices(reservoir):
    return reservoir.weights_.toarray(), reservoir.input_weights_, reservoir.bias_


@pytest.mark.kernel
@pytest.mark.parametrize("n_units", [7, 50])
def test_es2n_and_leaks_per_unit_match_numpy(n_units):
    edge = el.ES2N(n_units, proximity=0.2, random_state=0).fit(U)
    turn, rates = edge.orthogonal_weights_.toarray(), np.linspace(0.05, 1, n_units)
    assert_allclose(turn @ turn.T, np.eye(n_units), atol=1e-12)
    leaky = el.Reservoir(n_units, leak_rate=rates, random_state=0).fit(U)
    for reservoir, carry, leak in (edge, turn, 0.2), (leaky, np.eye(n_units), rates):
        (W, W_in, b), x = matrices(reservoir), np.zeros(n_units)
        expected = [x := (1 - leak) * (carry @ x) + leak * np.tanh(W @ x + W_in @ u + b) for u in U]
        assert_allclose(reservoir.transform(U), expected, atol=1e-12)
        assert_allclose(reservoir.transform([U] * 20)[13], expected, atol=1e-12)


@pytest.mark.kernel
@pytest.mark.parametrize(("activation", "f"), [("tanh", np.tanh), ("sigmoid", expit)])
def test_plasticity_matches_numpy(activation, f):
    mu, variance, rate, leak = 0.1, 0.04, 1e-3, 0.6
    model = el.IPReservoir(40, mean=mu, learning_rate=rate, leak_rate=leak, activation=activation)
    (W, W_in, b), (x, r, offset), gain = matrices(model.fit(U)), np.zeros((3, 40)), np.ones(40)
    for u in U:
        r = (1 - leak) * r + leak * (W @ x + W_in @ u + b)
        x = f(gain * r + offset)
        pull = (mu - x * (2 * variance + 1 - x**2 + mu * x)) / variance
        pull = pull if activation == "tanh" else 1 - (2 + 1 / mu) * x + x**2 / mu
        gain, offset = gain + rate * (1 / gain + pull * r), offset + rate * pull
    assert_allclose([model.gains_, model.offsets_], [gain, offset], atol=1e-11)
    x, r = np.zeros((2, 40))
    for u, found in zip(U, model.transform([U] * 9)[4], strict=True):
        r = (1 - leak) * r + leak * (W @ x + W_in @ u + b)
        assert_allclose(x := f(gain * r + offset), found, atol=1e-10)


def test_both_match_reservoirpy():
    nodes = pytest.importorskip("reservoirpy.nodes")
    edge = el.ES2N(30, proximity=0.3, random_state=0).fit(U)
    given = dict(zip(["W", "Win", "bias"], matrices(edge), strict=True))
    if hasattr(nodes, "ES2N"):
        peer = nodes.ES2N(proximity=0.3, O=edge.orthogonal_weights_.toarray(), **given)
        assert_allclose(edge.transform(U), peer.run(U), atol=1e-12)
    plastic = el.IPReservoir(30, n_epochs=3, leak_rate=0.5, random_state=0).fit(U)
    peer = nodes.IPReservoir(lr=0.5, mu=0.0, sigma=0.2, learning_rate=5e-4, epochs=3, **given).fit(
        U
    )
    assert_allclose([plastic.gains_, plastic.offsets_], [peer.a, peer.b], atol=1e-10)
    peer.reset()
    assert_allclose(plastic.transform(U), peer.run(U), atol=1e-10)


@pytest.mark.parametrize("reservoir", [el.ES2N(60, proximity=0.7), el.IPReservoir(60)])
def test_they_serve_in_models(reservoir):
    X, y = el.datasets.narma(1500, order=2, random_state=0)
    model = el.ESNRegressor(reservoir, el.Ridge(1e-4), washout=50, random_state=0)
    found = model.fit(X[:1200], y[:1200]).predict(X[1200:])
    alone = clone(reservoir).set_params(random_state=0).fit(X[:1200])
    features = np.hstack([alone.transform(X), X])
    expected = SklearnRidge(1e-4).fit(features[50:1200], y[50:1200]).predict(features[1200:])
    assert_allclose(found, expected, atol=1e-7)
    assert model.score(X[1200:], y[1200:]) > 0.8
    assert el.lyapunov_exponent(model.reservoir_, X) < 0


def test_sparse_input_weights_are_some_of_the_dense_ones():
    dense, thin = (el.Reservoir(50, input_density=d, random_state=0).fit(U) for d in (1.0, 0.1))
    kept = thin.input_weights_ != 0
    assert kept.sum(axis=0).tolist() == [5, 5] and (kept[:, 0] != kept[:, 1]).any()
    assert_array_equal(thin.input_weights_[kept], dense.input_weights_[kept])


@pytest.mark.parametrize(
    ("given", "ignored"),
    [
        ({"weights": 3 * np.eye(4)}, {"spectral_radius": 0.5}),
        ({"weights": np.eye(4)}, {"density": 0.5}),
        ({"input_weights": np.ones((4, 2))}, {"input_scaling": [1, 2]}),
        ({"bias": 0.0}, {"bias_scaling": 1.0}),
    ],
)
def test_an_ignored_setting_is_pointed_out(given, ignored):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        expected = el.Reservoir(4, random_state=0, **given).fit_transform(U)
    with pytest.warns(UserWarning, match=next(iter(ignored))):
        found = el.Reservoir(4, random_state=0, **given, **ignored).fit_transform(U)
    assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("reservoir", "message"),
    [
        (el.Reservoir(4, leak_rate=[0.5] * 3), r"leak_rate has shape \(3,\)"),
        (el.Reservoir(2, leak_rate=[0.5, 2]), "leak_rate=2"),
        (el.Reservoir(4, input_density=0), "input_density=0"),
        (el.ES2N(4, proximity=0), "proximity=0"),
        (el.ES2N(4, orthogonal_weights=np.eye(3)), "4 units"),
        (el.IPReservoir(4, activation="relu"), "activation='relu'"),
        (el.IPReservoir(4, learning_rate=1e308), "diverged"),
    ],
)
def test_bad_settings_are_named(reservoir, message):
    with pytest.raises(ValueError, match=message):
        reservoir.fit(U)
