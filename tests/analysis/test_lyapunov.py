import pickle

import numpy as np
import pytest

from echolift import ESNRegressor, Reservoir, Ridge, lyapunov_exponent
from echolift.datasets import henon, lorenz
from reference.analysis import exponents, jacobians


def trained(series, n_units=100, scaling=0.3, alpha=1e-10, **others):
    reservoir = Reservoir(n_units, spectral_radius=0.1, input_scaling=scaling, **others)
    model = ESNRegressor(reservoir, Ridge(alpha), washout=100, random_state=0)
    return model.fit(series[:-1], series[1:])


@pytest.mark.kernel
@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu"])
@pytest.mark.parametrize("k", [1, 2, 11])
def test_matches_the_product_of_jacobians(rng, activation, k):
    X = rng.normal(size=(1500, 2))
    reservoir = Reservoir(11, leak_rate=0.6, activation=activation, random_state=0).fit(X)
    expected = exponents(jacobians(reservoir, X), 500)[:k]
    np.testing.assert_allclose(
        lyapunov_exponent(reservoir, X, k=k, washout=500), expected, atol=2e-3
    )


@pytest.mark.parametrize("radius", [0.01, 0.5, 0.95, 1.0, 3.0])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_linear_reservoir_gives_the_log_of_its_radius(rng, radius, dtype):
    X = rng.normal(size=(5000, 1))
    settings = {"spectral_radius": radius, "activation": "identity", "dtype": dtype}
    reservoir = Reservoir(50, **settings, random_state=0).fit(X)
    before = pickle.dumps(reservoir)
    assert lyapunov_exponent(reservoir, X) == pytest.approx(np.log(radius), abs=1e-3)
    assert pickle.dumps(reservoir) == before


@pytest.mark.kernel
def test_an_expansion_that_runs_only_in_float32(rng, monkeypatch):
    X = rng.normal(size=(1500, 2))
    reservoir = Reservoir(40, dtype="float32", random_state=0).fit(X)
    expected = lyapunov_exponent(reservoir, X, k=4)
    monkeypatch.setattr(Reservoir, "for_perturbations", lambda self, open_loop: self)
    np.testing.assert_allclose(lyapunov_exponent(reservoir, X, k=4), expected, atol=2e-3)


def test_input_tames_a_chaotic_reservoir(rng):
    reservoir, u = Reservoir(200, spectral_radius=2.5, random_state=0), rng.normal(size=1000)
    assert lyapunov_exponent(reservoir, 0 * u) > 0 > lyapunov_exponent(reservoir, 30 * u)


def test_a_perturbation_leaves_a_delay_line(rng):
    assert lyapunov_exponent(Reservoir(10, topology="delay_line"), rng.normal(size=99)) == -np.inf


def test_sequences_count_by_their_lengths(rng):
    reservoir, a, b = Reservoir(20, random_state=0), rng.normal(size=(300, 1)), np.ones((100, 1))
    apart = 0.75 * lyapunov_exponent(reservoir, a) + 0.25 * lyapunov_exponent(reservoir, b)
    assert lyapunov_exponent(reservoir, [a, b]) == pytest.approx(apart)


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_a_model_of_lorenz_has_its_spectrum_in_any_units(unit):
    series = (lorenz(5000) - [0, 0, 24]) / 8 * unit
    found = lyapunov_exponent(trained(series, scaling=0.3 / unit), k=3, dt=0.02, n_steps=40_000)
    assert found[0] == pytest.approx(0.9056, rel=0.05)
    assert abs(found[1]) < 0.01
    assert found[2] == pytest.approx(-14.57, rel=0.05)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_model_of_henon_has_its_exponent(dtype):
    model = trained(henon(3000), 50, 1.0, 1e-6, dtype=dtype)
    assert lyapunov_exponent(model, n_steps=30_000) == pytest.approx(0.419, abs=0.01)


@pytest.mark.kernel
def test_feedback_is_part_of_a_driven_model(rng):
    X = rng.normal(size=(1500, 1))
    model = ESNRegressor(
        Reservoir(12), Ridge(1.0, fit_intercept=False), feedback_scaling=0.5, include_input=False
    )
    model.set_params(random_state=0).fit(X, np.convolve(X[:, 0], [0.3] * 5)[:1500])
    loop = np.outer(model.feedback_weights_, model.readout_.coef_)
    expected = exponents(jacobians(model.reservoir_, X, loop), 500)[:5]
    np.testing.assert_allclose(lyapunov_exponent(model, X, k=5, washout=500), expected, atol=2e-3)


def test_bad_requests_are_refused(rng):
    X = rng.normal(size=(2000, 2))
    growing = Reservoir(weights=2 * np.eye(3), bias=np.ones(3), activation="relu")
    for subject, given, options, message in [
        (Reservoir(5), None, {}, "X is needed"),
        (Reservoir(5), X, {"k": 6}, "only 5"),
        (Reservoir(5), X, {"washout": 2000}, "washout=2000"),
        (Reservoir(5), X, {"n_steps": 10}, "n_steps=10"),
        (Reservoir(5), X * np.nan, {}, "NaN at row 0"),
        (Reservoir(5).fit(X), X[:, :1], {}, "expecting 2"),
        (growing, X, {}, "diverged"),
        (ESNRegressor(), None, {}, "not fitted"),
        (ESNRegressor(Reservoir(5)).fit(X, X[:, 0]), None, {}, "give X"),
    ]:
        with pytest.raises(ValueError, match=message):
            lyapunov_exponent(subject, given, **options)
