"""What each learner is for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split

import echolift as el
from echolift.datasets import two_spirals


def ring_square_line(rng, n=500):
    angle = rng.uniform(0, 2 * np.pi, n)
    ring = np.c_[np.cos(angle), np.sin(angle)] * rng.uniform(0.9, 1.1, (n, 1))
    line = np.c_[rng.uniform(-1, 3, n), np.full(n, 2.0)]
    return np.r_[ring, rng.random((n, 2)) + [2, -0.5], line], np.arange(3).repeat(n)


@pytest.mark.parametrize("seed", range(3))
def test_two_spirals(seed):
    model = el.GrowingRBFClassifier(random_state=seed).fit(*two_spirals())
    assert len(model.cluster_centers_) == 150
    assert model.score(*two_spirals()) == 1
    assert model.score(*two_spirals(770)) >= 0.99


def test_the_delta_rule_alone_learns_the_spirals():
    model = el.GrowingRBFClassifier(refit=False, random_state=0).fit(*two_spirals())
    assert model.score(*two_spirals(770)) >= 0.98


def test_units_go_where_the_output_is_hard(rng):
    X = rng.uniform(-1, 1, (3000, 1))
    y = np.where(X[:, 0] > 0, np.sin(20 * X[:, 0]), 0) + 1e9
    model = el.GrowingRBFRegressor(40, random_state=0).fit(X, y)
    assert (model.cluster_centers_ > 0).mean() > 0.6
    assert model.score(X, y) > 0.99
    assert model.partial_fit(X[:100], y[:100]).score(X, y) > 0.9


@pytest.mark.parametrize("learner", [el.GrowingNeuralGas, el.DynamicCellStructures, el.NeuralGas])
@pytest.mark.parametrize("seed", range(3))
def test_one_component_a_shape(learner, seed):
    X, shape = ring_square_line(np.random.default_rng(seed))
    model = learner(random_state=seed).fit(X)
    assert len(set(zip(shape, model.components_[model.predict(X)], strict=True))) == 3
    assert model.components_.max() == 2
    assert len(model.cluster_centers_) <= 100


@pytest.mark.parametrize(
    "learner", [el.GrowingNeuralGas, el.GrowingCellStructures, el.DynamicCellStructures]
)
@pytest.mark.parametrize("path", [np.full(30, 5.0), np.r_[np.linspace(0, 3, 20), [3] * 10]])
def test_a_moving_distribution_is_followed(rng, learner, path):
    model = learner(50).partial_fit(X := rng.random((10_000, 2)))
    settled = model.quantization_error(X)
    for shift in path:
        model.partial_fit(X := rng.random((1000, 2)) + shift)
    assert model.quantization_error(X) < 1.3 * settled
    assert cdist(model.cluster_centers_, X).min(axis=1).max() < 0.3


def test_without_utility_units_are_stranded(rng):
    model = el.GrowingNeuralGas(50, utility_ratio=None).partial_fit(rng.random((10_000, 2)))
    model.partial_fit(rng.random((30_000, 2)) + 5)
    assert (model.cluster_centers_[:, 0] < 2).sum() > 25


@pytest.mark.parametrize("algorithm", ["online", "batch"])
@pytest.mark.parametrize(("topology", "n_edges"), [("rectangular", 82), ("hexagonal", 117)])
def test_a_map_unfolds(rng, algorithm, topology, n_edges):
    X = rng.random((2000, 2)) * [4, 3]
    model = el.SOM((6, 8), topology=topology, algorithm=algorithm, random_state=0).fit(X)
    distances, places = cdist(X, model.cluster_centers_), model.positions_
    first, second = distances.argsort(axis=1)[:, :2].T
    apart = np.linalg.norm(places[first] - places[second], axis=1) > 1.5
    assert model.topographic_error(X) == apart.mean() < 0.05
    assert model.quantization_error(X) == pytest.approx(distances.min(axis=1).mean())
    assert model.quantization_error(X) < 0.21
    joined = np.isclose(cdist(places, places), 1)
    assert_array_equal(model.edges_, np.argwhere(np.triu(joined)))
    assert len(model.edges_) == n_edges
    lengths = cdist(model.cluster_centers_, model.cluster_centers_)
    assert_allclose(model.u_matrix_, lengths.mean(axis=1, where=joined).reshape(6, 8))


def test_coincident_prototypes_part(rng):
    X = rng.random((1000, 2))
    model = el.SOM((5, 5), init=np.zeros((25, 2)), random_state=0).fit(X)
    assert model.quantization_error(X) < 0.1


@pytest.mark.parametrize("learner", [el.SOMClassifier, el.LVQClassifier, el.GrowingRBFClassifier])
def test_unscaled_columns(learner):
    X, y = load_wine(return_X_y=True)
    assert learner(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.88


@pytest.mark.parametrize("rule", ["lvq1", "lvq2.1", "glvq"])
def test_lvq_stays_near_classes_that_overlap(rng, rule):
    X, y = rng.normal(size=(500, 2)), rng.integers(10, size=500)
    model = el.LVQClassifier(2, rule=rule, learning_rate=0.5, random_state=0).fit(X, y)
    assert np.abs(model.cluster_centers_).max() < 10


def test_lvq_takes_up_a_class_that_comes_late(rng):
    X, y = rng.normal(size=(400, 2)), np.array(["a", "b"]).repeat(200)
    X[200:] += 6
    model = el.LVQClassifier(3).partial_fit(X[:200], y[:200], classes=["a", "b"])
    assert set(model.predict(X)) == {"a"}
    assert model.partial_fit(X[200:], y[200:]).score(X, y) > 0.99
    assert list(model.prototype_labels_) == list("aaabbb")


@pytest.mark.parametrize("rule", ["lvq1", "lvq2.1", "glvq"])
def test_lvq_on_pendigits(shared_data, rule):
    train, test = (
        np.loadtxt(shared_data / f"pendigits.{e}", delimiter=",") for e in ("tra", "tes")
    )
    model = el.LVQClassifier(10, rule=rule, random_state=0).fit(train[:, :-1], train[:, -1])
    assert model.score(test[:, :-1], test[:, -1]) >= 0.94


@pytest.mark.parametrize("rule", ["lvq1", "lvq2.1", "glvq"])
def test_lvq_on_scikit_learns_digits(rule):
    X, new, y, truth = train_test_split(*load_digits(return_X_y=True), random_state=0)
    assert el.LVQClassifier(10, rule=rule, random_state=0).fit(X, y).score(new, truth) >= 0.94
