import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import ortho_group

from echolift import Reservoir, spectral_radius


def dense_radius(W):
    return np.abs(np.linalg.eigvals(W.toarray() if sparse.issparse(W) else W)).max()


@pytest.mark.parametrize("seed", range(20))
def test_the_radius_asked_for_is_met(seed):
    density = [None, 0.005, 0.5][seed % 3]
    weights = Reservoir(300, density=density, random_state=seed).fit([[0.0]]).weights_
    assert dense_radius(weights) == pytest.approx(0.9, abs=1e-8)


def ring(weights):
    n = len(weights)
    return sparse.coo_array((weights, (np.arange(n), (np.arange(n) + 1) % n))).tocsr()


@pytest.mark.parametrize("n", [1, 100, 100_000])
def test_a_ring_with_unequal_weights(rng, n):
    weights = rng.uniform(0.5, 1.5, n) * rng.choice([-1, 1], n)
    assert spectral_radius(ring(weights)) == pytest.approx(np.exp(np.log(abs(weights)).mean()))


def test_triangular_matrices(rng):
    strict = np.triu(rng.normal(size=(300, 300)), 1)
    assert spectral_radius(strict) == 0
    assert spectral_radius(strict - 0.25 * np.eye(300)) == pytest.approx(0.25)


def awkward(rng):
    block = rng.normal(size=(70, 70))
    yield ortho_group.rvs(150, random_state=0)
    yield np.block([[0 * block, block], [block.T, 0 * block]])
    yield ring(rng.uniform(0.9, 1.1, 150)) + sparse.coo_array(([0.1], ([3], [77])), (150, 150))
    yield np.ones((150, 150))
    yield np.outer(np.ones(128), np.tile([1, -1], 64)) + 0.5 * np.eye(128)
    yield sparse.diags_array([np.ones(199), np.ones(199)], offsets=[-1, 1])
    yield sparse.block_diag([rng.normal(size=(k, k)) for k in [2, 3, 3, 110, 2, 110, 1]])
    yield rng.normal(size=(120, 120)) * 1e200
    yield rng.normal(size=(120, 120)) * 1e-200
    scales = 10 ** rng.uniform(-4, 4, 120)
    yield rng.normal(size=(120, 120)) * scales / scales[:, None]


@pytest.mark.parametrize("W", list(awkward(np.random.default_rng(0))))
def test_awkward_matrices(W):
    assert spectral_radius(W) == pytest.approx(dense_radius(W), rel=1e-6, abs=0)


@pytest.mark.parametrize("n", [60, 400])
@pytest.mark.parametrize("back", [0.5, -0.05])
def test_a_delay_line_with_backward_links(n, back):
    W = sparse.diags_array([np.ones(n - 1), np.full(n - 1, back)], offsets=[-1, 1])
    assert spectral_radius(W) == pytest.approx(2 * abs(back) ** 0.5 * np.cos(np.pi / (n + 1)))


@pytest.mark.parametrize("scale", [1e-300, 1e-150, 1e150, 1e300])
@pytest.mark.parametrize("n", [2, 20, 60])
def test_the_radius_follows_any_scale(rng, n, scale):
    W = rng.normal(size=(n, n))
    assert spectral_radius(W * scale) / scale == pytest.approx(dense_radius(W), rel=1e-8)


def test_a_delay_line_that_feeds_other_units(rng):
    line = sparse.diags_array([np.ones(299), np.full(299, 0.05)], offsets=[-1, 1]).toarray()
    W = np.block([[line, np.zeros((300, 5))], [rng.normal(size=(5, 300)), np.zeros((5, 5))]])
    assert spectral_radius(W) == pytest.approx(2 * 0.05**0.5 * np.cos(np.pi / 301))


def test_small_patterns_match_numpy_on_each_strong_part(rng):
    found = []
    for n, density in zip(rng.integers(1, 12, 400), rng.uniform(0.1, 0.6, 400), strict=True):
        W = rng.normal(size=(n, n)) * (rng.random((n, n)) < density)
        count, labels = connected_components(sparse.csr_array(W), connection="strong")
        expected = max(dense_radius(W[labels == k][:, labels == k]) for k in range(count))
        assert spectral_radius(W) == pytest.approx(expected, rel=1e-9)
        found.append(count == 1)
    assert 100 < sum(found) < 300
