import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgWarning
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from echolift import RLS, ELMRegressor, ESNRegressor, RBFRegressor, Reservoir, Ridge
from reference.ridge import ridge

SOLVERS = ["cholesky", "qr"]


def problem(rng, rows, features, targets=2):
    X = rng.normal(size=(rows, features)) + rng.normal(size=features)
    return X, X @ rng.normal(size=(features, targets)) + 3 + rng.normal(size=(rows, targets))


@parametrize_with_checks([Ridge(), Ridge(0.0), Ridge(0.5, solver="cholesky")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.kernel
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(1500, 45), (20, 45), (45, 45), (46, 45), (1, 3), (9, 1)])
@pytest.mark.parametrize("alpha", [0.0, 0.3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_matches_numpy(rng, solver, shape, alpha, fit_intercept):
    X, y = problem(rng, *shape)
    weights = rng.uniform(0.1, 2, len(X))
    model = Ridge(alpha, solver=solver, fit_intercept=fit_intercept).fit(X, y, weights)
    coef, intercept = ridge(X, y, alpha, weights, fit_intercept)
    assert_allclose(model.coef_, coef, atol=1e-7)
    assert_allclose(model.intercept_, intercept, atol=1e-7)


@pytest.mark.kernel
@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("shape", [(500, 301), (2000, 130)])
def test_both_ways_of_sharing_the_gram_matrix_match_scikit_learn(rng, threads, shape):
    X, y = problem(rng, *shape)
    with threadpool_limits(threads, "openmp"):
        model = Ridge(2.0).fit(X, y)
    assert_allclose(model.coef_, linear_model.Ridge(2.0).fit(X, y).coef_, atol=1e-10)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("alpha", [0.1, "auto"])
def test_chunks_equal_one_call(rng, solver, alpha):
    X, y = problem(rng, 300, 40)
    model = Ridge(alpha, solver=solver)
    for part in np.split(np.arange(300), [1, 10, 39, 100]):
        model.partial_fit(X[part], y[part])
    whole = Ridge(alpha, solver=solver).fit(X, y)
    assert_array_equal(model.alpha_, whole.alpha_)
    assert_allclose(model.predict(X), whole.predict(X), atol=1e-10)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rows", [20, 400])
def test_large_offsets_do_not_cancel(rng, solver, rows):
    X, y = (np.round(a * 1024) / 1024 for a in problem(rng, rows, 40))
    plain = Ridge(0.1, solver=solver).fit(X, y)
    assert_allclose(Ridge(0.1, solver=solver).fit(X + 1e9, y + 1e9).coef_, plain.coef_, atol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_dependent_and_constant_columns_get_the_smallest_weights(rng, solver):
    x = rng.normal(size=200)
    model = Ridge(0, solver=solver).fit(np.c_[x, x, np.full(200, 0.1)], 2 * x + 1)
    assert_allclose(model.coef_, [1, 1, 0], atol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rows", [30, 300])
def test_path_equals_separate_fits(rng, solver, rows):
    X, y = problem(rng, rows, 50)
    alphas = [1e-3, 1.0, 100.0]
    coefs, intercepts = Ridge(alphas, solver=solver).fit(X, y[:, 0]).path(alphas)
    for alpha, coef, intercept in zip(alphas, coefs, intercepts, strict=True):
        expected = ridge(X, y[:, 0], alpha)
        assert_allclose(coef, expected[0], atol=1e-9)
        assert_allclose(intercept, expected[1], atol=1e-8)


@pytest.mark.parametrize("rows", [40, 60, 62, 80, 600])
def test_auto_is_near_the_best_alpha_on_new_rows(rows):
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows + 1000, 60)) / np.arange(1, 61)
        y = X @ rng.normal(size=60) + 0.3 * rng.normal(size=len(X))
        model = Ridge().fit(X[:rows], y[:rows])
        coefs, intercepts = model.path(model.alphas_)
        best = ((X[rows:] @ coefs.T + intercepts - y[rows:, None]) ** 2).mean(axis=0).min()
        ratios.append(((model.predict(X[rows:]) - y[rows:]) ** 2).mean() / best)
    assert np.median(ratios) < 1.15
    assert max(ratios) < 2


@pytest.mark.parametrize("features", [3, 50])
def test_auto_fits_exact_data_whatever_the_units(rng, features):
    scales = np.r_[1e8, np.ones(features - 1)]
    X = rng.normal(size=(200, features))
    y = X.sum(axis=1)
    assert_allclose(Ridge().fit(X * scales, y).predict(X * scales), y, atol=1e-5)


@pytest.mark.parametrize("features", [2, 50])
def test_constant_data_gives_the_mean(features):
    model = Ridge().fit(np.ones((80, features)), np.arange(80.0))
    assert_allclose(model.predict(np.zeros((1, features))), 39.5)


def test_an_alpha_lost_in_rounding_warns_and_still_fits(rng):
    X = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 60)) * 1e6
    with pytest.warns(LinAlgWarning, match="solver='qr'"):
        model = Ridge(1e-8).fit(X, X[:, 0])
    assert model.score(X, X[:, 0]) > 1 - 1e-12


def correct_digits(model, certified):
    found = np.r_[model.intercept_, model.coef_]
    return -np.log10(np.abs(found / certified - 1).max() + 1e-16)


def test_a_quintic_keeps_eight_digits():
    X = np.arange(21.0)[:, None] ** np.arange(1, 6)
    assert correct_digits(Ridge(0).fit(X, 1 + X.sum(axis=1)), np.ones(6)) >= 8


@pytest.mark.parametrize(("name", "digits"), [("Longley", 10), ("Norris", 10), ("Wampler1", 8)])
def test_nist_certified_coefficients(shared_data, name, digits):
    path = shared_data / f"{name}.dat"
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)", path.read_text(), re.M), dtype=float)
    data = np.loadtxt(path, skiprows=60)
    X = data[:, 1:] ** np.arange(1, 6) if name == "Wampler1" else data[:, 1:]
    assert correct_digits(Ridge(0).fit(X, data[:, 0]), certified) >= digits


def test_every_kind_of_array_gives_the_same_fit(rng, tmp_path):
    X, y = rng.integers(-9, 9, (100, 40)), rng.integers(-9, 9, 100)
    expected = Ridge(1.0).fit(X.astype(float), y.astype(float)).coef_
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    strided = np.repeat(X, 2, axis=1).astype(">f4")[:, ::2]
    for variant in X, np.asfortranarray(X), strided, mapped, pd.DataFrame(X), X.tolist():
        assert_array_equal(Ridge(1.0).fit(variant, y).coef_, expected)


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN at row 10, column 2"), (1e200, "overflow")]
)
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_bad_value_leaves_the_model_as_it_was(rng, value, message, solver):
    X, y = problem(rng, 50, 4)
    model = Ridge(1.0, solver=solver).fit(X, y)
    bad = X.copy()
    bad[10, 2] = value
    for method in model.fit, model.partial_fit:
        with pytest.raises(ValueError, match=message):
            method(bad, y)
    expected = Ridge(1.0).fit(np.r_[X, X], np.r_[y, y]).coef_
    assert_allclose(model.partial_fit(X, y).coef_, expected)


@pytest.mark.parametrize(
    "parameters",
    [{"alpha": -1}, {"alpha": "best"}, {"alpha": []}, {"solver": "lu"}, {"fit_intercept": "no"}],
)
def test_bad_parameters_are_named(rng, parameters):
    ((name, value),) = parameters.items()
    with pytest.raises(ValueError, match=re.escape(f"{name}={value!r}")):
        Ridge(**parameters).fit(*problem(rng, 10, 2))


def test_a_million_features_are_refused_with_the_memory_needed():
    with pytest.raises(MemoryError, match="8,000 GB"):
        Ridge().fit(np.zeros((2, 1_000_000)), [0, 1])


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rows", [40, 2000])
@pytest.mark.parametrize("scale", [1e7, 1e16])
def test_small_columns_survive_beside_many_large_ones(rng, solver, rows, scale):
    X = rng.normal(size=(rows, 50))
    y = X[:, -1] + 0.01 * rng.normal(size=rows)
    X[:, :30] *= scale
    X[:, 30:42] = 5
    model = Ridge(solver=solver).fit(X, y)
    coef, intercept = (values[0] for values in model.path([1e-6]))
    assert_allclose(X @ coef + intercept, y, atol=0.05)
    if rows > 50:
        assert model.score(X, y) > 0.999
        assert_allclose(coef, Ridge(1e-6).fit(X, y).coef_, rtol=1e-6, atol=1e-30)


def test_columns_that_differ_only_by_rounding_share_the_weight(rng):
    celsius = rng.normal(15, 1, 200)
    assert_allclose(Ridge(0).fit(np.c_[celsius, celsius + 273.15], celsius).coef_, 0.5)


def test_many_targets_on_few_rows_stay_small(rng):
    X, y = problem(rng, 50, 10, targets=20_000)
    model = Ridge(1.0).fit(X, y)
    assert model.statistics_.matrix.nbytes < 2 * y.nbytes
    assert_allclose(model.coef_, ridge(X, y, 1.0)[0], atol=1e-9)


def test_extreme_values_and_empty_chunks(rng):
    X, y = problem(rng, 50, 4)
    model = Ridge(1.0).fit(X, y * 1e10)
    coef = model.coef_
    assert_allclose(model.partial_fit(X, y, np.zeros(50)).coef_, coef)
    with pytest.raises(ValueError, match="so large that the prediction"):
        model.predict(X * 1e300)
    assert np.isfinite(Ridge().fit(X * 1e-200, y).coef_).all()


def test_exact_coefficients_of_ill_conditioned_problems(rng):
    """A quintic like NIST's Wampler1, and trends like its Longley, solved in fractions."""
    powers = np.arange(21.0)[:, None] ** np.arange(1, 6)
    assert correct_digits(Ridge(0).fit(powers, 1 + powers.sum(axis=1)), np.ones(6)) >= 8
    t = np.arange(16)[:, None]
    table = t * [1, 20_000, 1400, 700] + [1947, 230_000, 107_000, 60_000]
    table += rng.integers(-300, 300, (16, 4)) * [0, 1, 1, 1]
    Z = np.vectorize(Fraction, otypes=[object])(np.c_[np.ones(16, int), table].astype(object))
    system = Z[:, :-1].T @ Z
    for i in range(4):
        system[i] = system[i] / system[i, i]
        system -= np.outer(system[:, i] * (np.arange(4) != i), system[i])
    assert (
        correct_digits(Ridge(0).fit(table[:, :3], table[:, 3]), system[:, -1].astype(float)) >= 10
    )


@pytest.mark.kernel
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rows", [1, 30, 400])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_cautious_weights_are_those_of_a_large_alpha(rng, solver, rows, fit_intercept):
    X, y = problem(rng, rows, 45)
    weights = rng.uniform(0.1, 2, rows)
    model = Ridge(1e-6, solver=solver, fit_intercept=fit_intercept).fit(X, y, weights)
    size = weights @ (X - np.average(X, 0, weights) * fit_intercept) ** 2
    coef, intercept = ridge(X, y, 1e-3 * size.sum() + 1e-9, weights, fit_intercept)
    residuals = np.sqrt(np.average((X @ coef.T + intercept - y) ** 2, 0, weights))
    for found, expected in zip(model.cautious_weights(), (coef, intercept, residuals), strict=True):
        assert_allclose(found, expected, atol=1e-3)


def test_a_copy_takes_another_alpha_and_keeps_the_parameter(rng):
    X, y = problem(rng, 200, 40)
    model = Ridge().fit(X, y)
    model = model.with_alpha(30.0)
    assert (model.alpha, model.alpha_) == ("auto", 30.0)
    assert_allclose(model.predict(X), Ridge(30.0).fit(X, y).predict(X))


def two_outputs(rng, rows, features):
    X, coef = rng.normal(size=(rows, features)), rng.normal(size=(features, 2))
    return X, X @ coef + rng.normal(size=(rows, 2)) * [0.01, 3]


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((200, 100), {}),
        ((130, 100), {}),
        ((200, 100), {"solver": "qr"}),
        ((200, 100), {"criterion": "loo"}),
        ((200, 100), {"criterion": "gcv"}),
        ((200, 100), {"alpha": [1e-4, 1e-2, 1, 10]}),
        ((400, 100), {"loss": "huber", "tol": 1e-12}),
        ((4000, 50), {"solver": "cg", "tol": 1e-12}),
    ],
)
def test_a_noisy_output_does_not_spoil_a_clean_one(rng, shape, options):
    X, y = two_outputs(rng, *shape)
    both = Ridge(**options).fit(X, y)
    assert both.alpha_[0] < both.alpha_[1] / 100 and both.scores_.shape == both.alphas_.shape
    for j in range(2):
        alone = Ridge(**options).fit(X, y[:, j])
        assert isinstance(alone.alpha_, float)
        assert_allclose(both.coef_[j], alone.coef_, atol=[1e-4, 1e-2][j])


@pytest.mark.parametrize(
    "model",
    [
        ELMRegressor(random_state=0),
        RBFRegressor(random_state=0),
        ESNRegressor(Reservoir(100, random_state=0)),
    ],
)
def test_models_give_each_output_its_own_alpha(rng, model):
    X = rng.uniform(-1, 1, (1400, 2))
    clean = np.sin(2 * X[:, 0]) * X[:, 1]
    y = clean[:, None] + rng.normal(size=(1400, 2)) * [0.01, 3]
    both = model.fit(X[:400], y[:400]).predict(X)[400:, 0]
    assert model.readout_.alpha_[0] < model.readout_.alpha_[1] / 100
    alone = model.fit(X[:400], y[:400, 0]).predict(X)[400:]
    # The outputs share a layer's breadth, but that leaves the clean one within its own noise.
    assert np.std(both - clean[400:]) < max(0.01, 1.1 * np.std(alone - clean[400:]))


@pytest.mark.parametrize("shape", [(60, 50), (400, 50), (400, 5)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_one_hot_targets_and_a_given_alpha_keep_one_alpha(rng, shape, fit_intercept):
    X, y = two_outputs(rng, *shape)
    labels = np.eye(3)[np.digitize(y[:, 0], [-1, 2])]
    assert isinstance(Ridge(fit_intercept=fit_intercept).fit(X, labels).alpha_, float)
    assert Ridge(2.0, fit_intercept=fit_intercept).fit(X, y).alpha_ == 2.0


def test_what_reads_alpha_takes_one_per_output(rng):
    X, y = two_outputs(rng, 200, 40)
    model, online = Ridge().fit(X, y), RLS()
    online.take_over(model)
    assert_allclose(online.predict(X), model.predict(X), atol=1e-6)
    assert_array_equal(Ridge(model.alpha_).fit(X, y).alpha_, model.alpha_)
    assert model.shared_alpha() == model.alphas_[model.scores_.argmin()]
    model = model.with_alpha(np.array([1.0, 50.0]))
    assert_allclose(model.coef_[1], Ridge(50.0).fit(X, y[:, 1]).coef_)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((300, 200), {}),
        ((220, 200), {}),
        ((60, 20), {}),
        ((200, 20), {}),
        ((300, 200), {"criterion": "gcv"}),
        ((300, 200), {"criterion": "loo"}),
        ((300, 100), {"loss": "huber"}),
        ((3000, 40), {"solver": "cg"}),
    ],
)
@pytest.mark.parametrize("size", [1e-3, 7, 100])
def test_the_size_of_the_weights_does_not_change_the_model(rng, shape, options, size):
    X = rng.normal(size=shape)
    y = X @ rng.normal(size=shape[1]) / np.sqrt(shape[1]) + rng.normal(size=len(X))
    for weights in np.ones(len(X)), rng.uniform(0.2, 2, len(X)):
        plain, scaled = (Ridge(**options).fit(X, y, w) for w in (weights, size * weights))
        assert scaled.alpha_ == pytest.approx(size * plain.alpha_)
        assert_allclose(scaled.coef_, plain.coef_, atol=1e-6)
