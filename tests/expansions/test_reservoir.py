import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from echolift import Reservoir
from temporal_checks import rows_are_time

X = np.random.default_rng(0).normal(size=(20, 2))


@parametrize_with_checks([Reservoir(20)], expected_failed_checks=rows_are_time)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_seed_fixes_everything():
    first, again, other = (Reservoir(200, random_state=seed).fit(X) for seed in (7, 7, 8))
    assert_array_equal(first.weights_.toarray(), again.weights_.toarray())
    assert_array_equal(first.transform(X), again.transform(X))
    assert not np.allclose(first.transform(X), other.transform(X))


@pytest.mark.parametrize(("density", "links"), [(None, 2000), (0.0125, 500), (0.5, 20_000)])
def test_density(density, links):
    weights = Reservoir(200, density=density, random_state=0).fit(X).weights_
    assert np.count_nonzero(weights.toarray()) == links


def test_scales_and_distributions():
    uniform = Reservoir(2000, input_scaling=[2, 0], bias_scaling=0.1, random_state=0).fit(X)
    assert_allclose(np.abs(uniform.input_weights_).max(axis=0), [2, 0], rtol=0.01)
    assert_allclose(np.abs(uniform.bias_).max(), 0.1, rtol=0.01)
    gaussian = Reservoir(2000, input_scaling=2, distribution="gaussian", random_state=0).fit(X)
    assert_allclose(gaussian.input_weights_.std(), 2, rtol=0.05)


@pytest.mark.parametrize("form", [np.array, sparse.csc_matrix, sparse.coo_array, np.ndarray.tolist])
def test_own_matrices_are_used_as_given(form):
    W, W_in, b = np.array([[0, 10], [-0.012, 1.1]]), np.eye(2), np.array([0.1, 0.2])
    found = Reservoir(weights=form(W), input_weights=W_in, bias=b).fit_transform(X)
    assert_allclose(found[1], np.tanh(W @ np.tanh(X[0] + b) + X[1] + b))


def test_a_sparse_reservoir_without_loops_names_density():
    refused = 0
    for seed in range(20):
        try:
            weights = Reservoir(50, density=0.01, random_state=seed).fit(X).weights_
        except ValueError as error:
            assert "density=0.01" in str(error)
            refused += 1
        else:
            assert_allclose(np.abs(np.linalg.eigvals(weights.toarray())).max(), 0.9)
    assert 0 < refused < 20


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_units": 0},
        {"n_units": 2.5},
        {"leak_rate": 5},
        {"leak_rate": 0},
        {"spectral_radius": float("nan")},
        {"density": 2},
        {"input_scaling": [1, 2, 3]},
        {"input_scaling": "big"},
        {"bias_scaling": -1},
        {"activation": "softmax"},
        {"topology": "torus"},
        {"noise": -1},
        {"dtype": "int8"},
        {"random_state": "seven"},
    ],
)
def test_bad_parameters_are_named(parameters):
    ((name, value),) = parameters.items()
    with pytest.raises(ValueError, match=re.escape(f"{name}={value!r}")):
        Reservoir(**parameters).fit(X)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"weights": np.ones((3, 4))}, "weights must be a real square"),
        ({"weights": sparse.csr_array([[0, 1], [np.nan, 0]])}, "row 1, column 0"),
        ({"input_weights": np.ones((5, 3))}, r"input_weights has shape \(5, 3\)"),
        ({"bias": np.ones(4)}, r"bias has shape \(4,\)"),
    ],
)
def test_bad_matrices_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        Reservoir(5, **parameters).fit(X)


def test_bad_sequences_are_named():
    reservoir = Reservoir(5, dtype="float32").fit(X)
    for bad, message in [
        ([X, X[:0]], r"X\[1\] is an empty"),
        ([X, X[:, :1]], r"X\[1\] has shape \(20, 1\)"),
        (np.stack([X, X * np.nan]), r"X\[1\] contains NaN at row 0, column 0"),
        (X * 1e100, "too large for float32"),
    ]:
        with pytest.raises(ValueError, match=message):
            reservoir.transform(bad)
    with pytest.raises(ValueError, match=r"initial_state .* shape \(4,\)"):
        reservoir.transform(X, np.ones(4))


def test_requests_that_cannot_fit_are_refused():
    with pytest.raises(MemoryError, match="GB"):
        Reservoir(1_000_000, density=0.5).fit(X)
