"""Each compiled update against the NumPy version, after every row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echolift as el
from reference import prototypes as ref

pytestmark = pytest.mark.kernel


def close(found, expected):
    assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize(("shape", "d"), [((1, 5), 1), ((9, 8), 3)])
def test_online_map_and_its_votes(rng, topology, shape, d):
    X, y = rng.normal(size=(120, d)), rng.integers(3, size=120)
    centers = rng.normal(size=(np.prod(shape), d))
    votes = np.tile(np.eye(3)[y[0]], (len(centers), 1))
    shared = {"topology": topology, "init": centers.copy(), "n_steps": 100, "radius": (3, 0.3)}
    plain, voting = el.SOM(shape, **shared), el.SOMClassifier(shape, standardize=False, **shared)
    for t, x in enumerate(X):
        plain.partial_fit([x])
        voting.partial_fit([x], y[[t]], classes=[0, 1, 2])
        rate, radius = ref.geometric((0.5, 0.02), t, 100), ref.geometric((3, 0.3), t, 100)
        ref.som_step(centers, plain.positions_, x, rate, radius, votes, np.eye(3)[y[t]])
        close(plain.cluster_centers_, centers)
        close(voting.cluster_centers_, centers)
        close(voting.unit_proba_, votes)


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_batch_map(rng, topology):
    X, centers = rng.normal(size=(80, 3)), rng.normal(size=(20, 3))
    model = el.SOM(
        (4, 5), topology=topology, algorithm="batch", init=centers, radius=(2, 0.5), n_steps=240
    ).fit(X)
    for radius in (2, 1, 0.5):
        centers = ref.som_batch(centers, model.positions_, X, radius)
    close(model.cluster_centers_, centers)


@pytest.mark.parametrize("k", [2, 7, 70])
def test_neural_gas(rng, k):
    X = rng.normal(size=(400, 3))
    model = el.NeuralGas(k, reach=(8, 0.05), max_age=(2, 6), n_steps=350, random_state=0)
    model.partial_fit(X[:100])
    twin = ref.Graph(model.cluster_centers_)
    twin.set_age(*model.network_.edges.T)
    for t in range(100, 400):
        model.partial_fit(X[[t]])
        now = (ref.geometric(ends, t, 350) for ends in [(0.3, 0.05), (8, 0.05), (2, 6)])
        twin.gas_step(X[t], *now)
        close(model.cluster_centers_, twin.centers)
        assert_array_equal(model.edges_, twin.edges())


@pytest.mark.parametrize("rule", ["lvq1", "lvq2.1", "glvq"])
def test_lvq(rng, rule):
    y = np.arange(400) % 3
    X = rng.normal(size=(400, 4)) + y[:, None] / 2
    model = el.LVQClassifier(
        12, rule=rule, learning_rate=(0.3, 0.05), n_steps=300, standardize=False, random_state=0
    ).partial_fit(X[:150], y[:150])
    centers, reach = model.cluster_centers_, 2 * np.sqrt(X[:150].var(axis=0).sum())
    for t in range(150, 400):
        model.partial_fit(X[[t]], y[[t]])
        rate = ref.geometric((0.3, 0.05), t, 300)
        ref.lvq_step(centers, model.prototype_labels_, X[t], y[t], rule, rate, 0.2, 5, reach)
        close(model.cluster_centers_, centers)


GROWTH = {"max_units": 40, "insert_every": 5, "error_decay": 0.98, "n_steps": 400}
RBF = GROWTH | {"standardize": False, "utility_ratio": 300}


@pytest.mark.parametrize(
    ("model", "structure", "first"),
    [
        (el.GrowingNeuralGas(max_age=4, utility_ratio=300, **GROWTH), "gas", 2),
        (el.GrowingCellStructures(dimension=1, utility_ratio=300, **GROWTH), "cells", 2),
        (el.GrowingCellStructures(utility_ratio=300, **GROWTH), "cells", 3),
        (el.GrowingCellStructures(dimension=3, utility_ratio=300, **GROWTH), "cells", 4),
        (el.DynamicCellStructures(max_age=90, **GROWTH), "dynamic", 2),
        (el.GrowingRBFRegressor(structure="gas", max_age=4, **RBF), "gas", 2),
        (el.GrowingRBFRegressor(structure="cells", **RBF), "cells", 3),
        (el.GrowingRBFRegressor(structure="dynamic", max_age=90, **RBF), "dynamic", 2),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else value,
)
def test_growth(rng, model, structure, first):
    X = rng.normal(size=(500, 3))
    X[300:] += 3
    supervised = isinstance(model, el.GrowingRBFRegressor)
    Y = np.sin(X[:, :2] * 2) if supervised else [None] * len(X)
    twin = ref.Growing(model, structure, X[:first], Y[:first] if supervised else None)
    for rows in [range(first), *([t] for t in range(first, len(X)))]:
        model.partial_fit(X[rows], Y[rows] if supervised else None)
        for t in rows:
            twin.step(X[t], Y[t])
        close(model.cluster_centers_, twin.centers)
        close(model.errors_, twin.error)
        assert_array_equal(model.edges_, twin.edges())
        if supervised:
            close(model.coef_.T, twin.weights)
            close(model.widths_, twin.widths)
    assert twin.removed > 0
    if supervised:
        close(model.predict(X[:50]), [twin.activations(x) @ twin.weights for x in X[:50]])
