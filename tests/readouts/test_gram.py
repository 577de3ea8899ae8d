"""The Gram kernel and the Cholesky solver that is built on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from echolift import Ridge
from echolift._core import ridge as core
from echolift.readouts.ridge.dense import solve_shifted

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("width", [1, 2, 3, 5, 12, 13, 25, 97, 145, 301])
def test_the_kernel_agrees_with_numpy(rng, width):
    Z = rng.normal(size=(700, width))
    for height in {1, (width + 1) // 2, width}:
        gram = np.ones((height, width))
        core.add_gram_of_rows(Z, gram, None)
        assert_allclose(gram, 1 + np.triu(Z.T @ Z)[:height], atol=1e-10)


@pytest.mark.parametrize("n", [0, 1, 16, 17, 50, 400])
@pytest.mark.parametrize("n_targets", [1, 30])
def test_the_solver_agrees_with_numpy(rng, n, n_targets):
    X, products = rng.normal(size=(n, n)), rng.normal(size=(n, n_targets))
    expected = np.linalg.solve(X.T @ X + 0.1 * np.eye(n), products)
    assert_allclose(solve_shifted(np.triu(X.T @ X), products, 0.1), expected, atol=1e-9)
    assert n == 0 or solve_shifted(-X.T @ X, products, 0.0) is None


def test_the_number_of_threads_changes_no_bit(rng):
    X, y = rng.normal(size=(3000, 500)), rng.normal(size=3000)
    with threadpool_limits(1):
        alone = Ridge(1.0).fit(X, y)
    assert_array_equal(Ridge(1.0).fit(X, y).coef_, alone.coef_)
