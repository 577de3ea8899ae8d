import numpy as np
import pytest

from echolift import RLS, ELMFeatures, ELMRegressor, Ridge
from reference import layers as reference


@pytest.mark.kernel
@pytest.mark.parametrize("activation", reference.ACTIVATIONS)
@pytest.mark.parametrize("include_input", [False, True])
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (500, 5, 61), (55, 200, 170)])
def test_features_match_numpy(rng, activation, include_input, n, d, k):
    X = rng.normal(size=(n, d))
    model = ELMFeatures(k, activation=activation, include_input=include_input).fit(X)
    expected = reference.projection(X, model.input_weights_, model.bias_, activation, include_input)
    np.testing.assert_allclose(model.transform(X), expected, atol=1e-13)


@pytest.mark.kernel
def test_fit_and_predict_match_numpy(rng):
    X, y = rng.normal(5, 3, (200, 4)), rng.normal(size=(200, 6))
    model = ELMRegressor(30, include_input=True, readout=Ridge(0.1), random_state=0).fit(X, y)
    layer, Z = model.features_, (X - X.mean(axis=0)) / X.std(axis=0)
    H = reference.projection(Z, layer.input_weights_, layer.bias_, "tanh", True)
    np.testing.assert_allclose(
        model.predict(X), reference.ridge_fitted_values(H, y, 0.1), atol=1e-9
    )


def test_the_seed_fixes_the_layer_and_the_scaling_scales_it():
    X = np.zeros((1, 25))
    one, two = (ELMFeatures(input_scaling=s, random_state=7).fit(X) for s in (1, 2))
    np.testing.assert_allclose(two.input_weights_, 2 * one.input_weights_)
    assert np.linalg.norm(one.input_weights_, axis=1).mean() == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("readout", [Ridge(0.01), RLS(0.01)])
def test_any_chunks_equal_one_ridge_fit_without_standardising(rng, readout):
    X, y = rng.normal(size=(3000, 3)), rng.normal(size=3000)
    model = ELMRegressor(25, readout=readout, standardize=False, random_state=0)
    for rows in np.split(np.arange(3000), [1, 300, 301, 2100, 2500]):
        model.partial_fit(X[rows], y[rows])
    H = ELMFeatures(25, random_state=0).fit_transform(X)
    np.testing.assert_allclose(
        model.predict(X), reference.ridge_fitted_values(H, y, 0.01), atol=1e-8
    )


def test_sinc():
    errors = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, new = rng.uniform(-10, 10, (2, 5000, 1))
        y = np.sinc(X[:, 0] / np.pi) + rng.uniform(-0.2, 0.2, 5000)
        model = ELMRegressor(20, activation="sigmoid", random_state=seed).fit(X, y)
        errors.append(np.sqrt(np.mean((model.predict(new) - np.sinc(new[:, 0] / np.pi)) ** 2)))
    assert np.mean(errors) < 0.008


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_units", 0), ("activation", "step"), ("input_scaling", 0), ("include_input", 2)],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"{name}={value!r}"):
        ELMRegressor(**{name: value}).fit([[0], [1]], [0, 1])
