"""Every layer and cost, against NumPy and against finite differences."""

import numpy as np
import pytest

from echolift._core.numerics import Objective
from echolift.neural import stack
from reference.neural import ACTIVATIONS, forward, row_costs

pytestmark = pytest.mark.kernel

TANH = ("activation", "tanh", 1.0)
BODIES = {
    "single": [("input", 1, 1, 5)],
    **{
        name: [("input", 1, 1, 5), ("dense", 7), ("activation", name, 1.3), ("dense", 4), TANH]
        for name in ACTIVATIONS
    },
    "dropout": [("input", 1, 1, 5), ("dense", 6), TANH, ("dropout", 0.5)],
    **{
        f"image, max={maximum}": [
            *[("input", 5, 4, 2), ("convolution", 3, 3, 3), TANH, ("pooling", 2, 3, maximum)],
            *[("convolution", 2, 2, 4), TANH],
        ]
        for maximum in (True, False)
    },
    "sequence": [("input", 1, 9, 2), ("convolution", 3, 1, 1), ("convolution", 2, 1, 4), TANH],
}
COSTS = {
    "quadratic": (False, 1.0, 3),
    "sign": (False, 0.3, 2),
    "softmax": (True, 1.0, 3),
    "logistic": (True, 1.0, 1),
}


def problem(layers, cost, rng, n=11):
    cross_entropy, gamma, width = COSTS[cost]
    layers = [*layers, ("dense", width)]
    network = stack.build(layers)
    X = rng.normal(size=(n, np.prod(layers[0][1:])))
    targets = given = rng.normal(size=(n, width))
    if cross_entropy:
        given = rng.integers(max(width, 2), size=(n, 1)).astype(float)
        targets = given if width == 1 else np.eye(width)[given[:, 0].astype(int)]
    shares = rng.uniform(0.5, 1.5, n)

    def expected(weights):
        coefs, intercepts = stack.split_weights(network, weights)
        costs = row_costs(forward(layers, coefs, intercepts, X), targets, cross_entropy, gamma)
        return (shares @ costs + 0.7 * sum((coef**2).sum() for coef in coefs) / 2) / n

    objective = Objective(network, stack.TrainingRows(X, given, shares), cross_entropy, 0.7, gamma)
    return objective, stack.initial_weights(network, rng), expected


def difference(function, weights, direction, step=1e-6):
    return (function(weights + step * direction) - function(weights - step * direction)) / (
        2 * step
    )


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("body", BODIES)
def test_gradients_and_hessian_products_match_finite_differences(body, cost, rng):
    objective, weights, expected = problem(BODIES[body], cost, rng)
    value, gradient = objective.value_and_gradient(weights)
    assert value == pytest.approx(expected(weights), rel=1e-13)
    numeric = [difference(objective.value, weights, axis) for axis in np.eye(len(weights))]
    np.testing.assert_allclose(gradient, numeric, atol=1e-8)

    direction = rng.normal(size=len(weights))
    numeric = difference(lambda w: objective.value_and_gradient(w)[1], weights, direction)
    np.testing.assert_allclose(objective.hessian_product(weights, direction), numeric, atol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_any_sizes_of_layers_and_batches(seed):
    rng = np.random.default_rng(seed)
    d, first, second = (int(size) for size in rng.integers(1, 300, 3))
    layers = [("input", 1, 1, d), ("dense", first), TANH, ("dense", second), TANH]
    n = [1, 257, 600][seed] if seed < 3 else int(rng.integers(2, 40))
    objective, weights, expected = problem(layers, "softmax", rng, n)
    value, gradient = objective.value_and_gradient(weights)
    direction = rng.normal(size=len(weights))
    assert value == pytest.approx(expected(weights), rel=1e-12)
    assert gradient @ direction == pytest.approx(difference(expected, weights, direction), abs=1e-6)


@pytest.mark.parametrize("cost", COSTS)
def test_the_diagonal_is_exact_where_units_do_not_interact(cost, rng):
    # The output layer's always is, and so is every layer's under one output with no error.
    objective, weights, _ = problem(BODIES["tanh"], cost, rng)
    diagonal = objective.hessian_diagonal(weights)
    exact = np.diag([objective.hessian_product(weights, axis) for axis in np.eye(len(weights))])
    last = 5 * COSTS[cost][2]
    np.testing.assert_allclose(diagonal[-last:], exact[-last:], rtol=1e-12)

    layers = [("input", 1, 1, 3), ("dense", 4), ("activation", "erf", 2.0), ("dense", 1)]
    network, X = stack.build(layers), rng.normal(size=(9, 3))
    weights = stack.initial_weights(network, rng)
    y = forward(layers, *stack.split_weights(network, weights), X)
    objective = Objective(network, stack.TrainingRows(X, y, np.ones(9)), False)
    diagonal = objective.hessian_diagonal(weights)
    exact = np.diag([objective.hessian_product(weights, axis) for axis in np.eye(len(weights))])
    np.testing.assert_allclose(diagonal, exact, atol=1e-13)


def test_arrays_that_do_not_fit_are_refused(rng):
    objective, weights, _ = problem(BODIES["single"], "softmax", rng)
    with pytest.raises(ValueError, match="number of values"):
        objective.value(weights[:-1])
    objective.examples.targets[0] = 3
    with pytest.raises(ValueError, match="targets do not fit"):
        objective.value(weights)
