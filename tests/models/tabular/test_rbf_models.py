import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import KFold, cross_val_score, train_test_split

import echolift
from echolift import LMS, RLS, KMeans, RBFClassifier, RBFRegressor, Ridge, datasets
from echolift.expansions.rbf.features import KERNELS
from echolift.models.tabular.breadth import TrialRows
from echolift.models.tabular.refinement import error_and_gradient
from reference import layers as reference


@pytest.mark.kernel
@pytest.mark.parametrize("outputs", [1, 3, 9])
def test_fit_and_predict_match_numpy(rng, outputs):
    X, y = rng.normal(size=(301, 4)) * [1, 10, 100, 1000], rng.normal(size=(301, outputs))
    model = RBFRegressor(centers=X[:41], width=1.5, readout=Ridge(0.1)).fit(X, y)
    Z = X / X.std(axis=0)
    expected = reference.ridge_fitted_values(reference.radial(Z, Z[:41], 1.5), y, 0.1)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-10)
    np.testing.assert_allclose(model.centers_, X[:41], atol=1e-11)


@pytest.mark.parametrize("kernel", KERNELS)
def test_interpolation_matches_scipy(rng, kernel):
    X, y, new = rng.normal(size=(30, 3)), rng.normal(size=30), rng.normal(size=(20, 3))
    model = RBFRegressor(centers="all", width=0.8, kernel=kernel, standardize=False)
    model.set_params(readout=Ridge(0, fit_intercept=False)).fit(X, y)
    epsilon = 1 / 0.8 / (np.sqrt(2) if kernel == "gaussian" else 1)
    peer = RBFInterpolator(X, y, kernel=kernel, epsilon=epsilon, degree=-1)
    np.testing.assert_allclose(model.predict(new), peer(new), atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("d", [1, 2])
def test_all_interpolates_noise_exactly_and_smooth_data_closely(rng, kernel, d):
    X, new, noise = rng.uniform(-1, 1, (150, d)), rng.uniform(-0.8, 0.8, (99, d)), rng.random(150)
    model = RBFRegressor(centers="all", kernel=kernel)
    np.testing.assert_allclose(model.fit(X, noise).predict(X), noise, atol=1e-6)
    model.fit(X, np.sin(3 * X[:, 0]))
    np.testing.assert_allclose(model.predict(new), np.sin(3 * new[:, 0]), atol=0.01)


def test_duplicates_are_averaged():
    model = RBFRegressor(centers="all").fit([[0], [1], [1], [2]], [0, 1, 3, 4])
    np.testing.assert_allclose(model.predict([[0], [1], [2]]), [0, 2, 4], atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("normalize", [False, True])
def test_gradient_matches_finite_differences(rng, kernel, normalize):
    sample = TrialRows(rng.normal(size=(40, 2)), rng.normal(size=(40, 2)), rng.random(40))
    centers, widths = rng.normal(size=(5, 2)), rng.uniform(0.5, 1, 5)
    shift, stretch = rng.normal(size=(5, 2)), rng.normal(size=5)

    def at(t):
        layer = centers + t * shift, widths * np.exp(t * stretch)
        return error_and_gradient(*layer, kernel, normalize, sample, 0.01)

    slope = (at(0)[1] * shift).sum() + at(0)[2] @ stretch
    assert slope == pytest.approx((at(1e-6)[0] - at(-1e-6)[0]) / 2e-6, rel=1e-5)


def test_refinement_helps_on_new_rows():
    X, y = make_friedman1(1200, 5, noise=0.3, random_state=0)
    models = [RBFRegressor(15, refine_steps=n, random_state=0) for n in (0, 40)]
    plain, refined = (1 - m.fit(X[:600], y[:600]).score(X[600:], y[600:]) for m in models)
    assert refined < plain / 3


@pytest.mark.parametrize(("distance", "width", "most"), [(-5, 2.6, 3), (-6, 2.4, 15)])
def test_double_moon(distance, width, most):
    errors = []
    for seed in range(10):
        X, y = datasets.double_moon(3000, distance=distance, random_state=seed)
        model = RBFClassifier(20, width=width, readout=RLS(), standardize=False, random_state=seed)
        errors.append((model.fit(X[:1000], y[:1000]).predict(X[1000:]) != y[1000:]).sum())
    assert np.mean(errors) <= most


def test_defaults_on_shapes():
    X, y = datasets.xor()
    assert RBFClassifier(random_state=0).fit(X, y).score(X, y) == 1
    model = RBFClassifier(random_state=0).fit(*datasets.two_spirals())
    assert model.score(*datasets.two_spirals(770)) > 0.99
    X, y = datasets.double_moon(3000, distance=-4, random_state=0)
    assert RBFClassifier(30, readout=LMS(), random_state=0).fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize("centers", ["kmeans", KMeans(60)])
def test_moving_centres_do_not_spoil_the_readout(centers):
    X, y = make_friedman1(9000, 5, noise=0.3, random_state=0)
    model = RBFRegressor(60, centers=centers, random_state=0).fit(X[:1000], y[:1000])
    start, score = model.centers_, model.score(X[8000:], y[8000:])
    for rows in np.split(np.arange(1000, 8000), 35):
        model.partial_fit(X[rows], y[rows])
    assert not np.array_equal(model.centers_, start)
    assert model.score(X[8000:], y[8000:]) > score


def test_centres_follow_a_drift_when_the_readout_forgets(rng):
    X = rng.normal(size=(6000, 2))
    X[2000:, 0] += 8
    y = np.sin(X[:, 0]) * np.cos(X[:, 1])
    model = RBFRegressor(40, readout=RLS(forgetting=0.995), random_state=0).fit(X[:2000], y[:2000])
    for rows in np.split(np.arange(2000, 5000), 30):
        model.partial_fit(X[rows], y[rows])
    assert model.centers_[:, 0].min() > 4 and model.score(X[5000:], y[5000:]) > 0.95


def test_pendigits(shared_data):
    train, test = (
        np.loadtxt(shared_data / f"pendigits.{e}", delimiter=",") for e in ("tra", "tes")
    )
    model = RBFClassifier(500, random_state=0).fit(train[:, :-1], train[:, -1])
    assert model.score(test[:, :-1], test[:, -1]) >= 0.975


def test_concrete(shared_data):
    table = np.loadtxt(shared_data / "concrete.csv", delimiter=";", skiprows=1)
    folds, model = KFold(5, shuffle=True, random_state=0), RBFRegressor(300, random_state=0)
    assert cross_val_score(model, table[:, :-1], table[:, -1], cv=folds).mean() >= 0.85


@pytest.mark.parametrize("width", ["auto", "graph"])
@pytest.mark.parametrize(
    "name", ["GrowingNeuralGas", "GrowingCellStructures", "DynamicCellStructures"]
)
def test_centres_follow_a_learner_that_gains_and_loses_units(rng, name, width):
    def batch(shift, n=500):
        X = rng.uniform(-1, 1, (n, 2)) + shift
        return X, np.sin(2 * X[:, 0]) + np.cos(2 * X[:, 1])

    learner, readout = getattr(echolift, name)(30), RLS(forgetting=0.995)
    model = RBFRegressor(centers=learner, width=width, readout=readout, random_state=0)
    count = len(model.fit(*batch(0, 3000)).centers_)
    for shift in np.linspace(0, 8, 30):
        model.partial_fit(*batch(shift))
    assert len(model.centers_) == count and model.score(*batch(8)) > 0.8


def test_a_supervised_learner_of_centres_survives_a_late_class(rng):
    X = rng.normal(size=(3000, 2))
    y = (X[:, 0] > 0) + 1 * (X[:, 1] > 1)
    model = RBFClassifier(centers=echolift.LVQClassifier(), random_state=0)
    model.partial_fit(X[y < 2], y[y < 2], classes=[0, 1, 2])
    model.partial_fit(X[y == 2], y[y == 2]).partial_fit(X, y)
    assert (model.predict(X[y == 2]) == 2).mean() > 0.5


def test_scikit_learns_digits():
    X, new, y, truth = train_test_split(*load_digits(return_X_y=True), random_state=0)
    assert RBFClassifier(500, random_state=0).fit(X, y).score(new, truth) >= 0.975


def test_a_friedman_problem_in_uneven_units():
    X, y = make_friedman1(1000, 8, noise=1, random_state=0)
    folds, model = KFold(3, shuffle=True, random_state=0), RBFRegressor(300, random_state=0)
    assert cross_val_score(model, X * np.logspace(-2, 3, 8), y, cv=folds).mean() >= 0.9
