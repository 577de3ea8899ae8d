"""The compiled random numbers are those of NumPy, which drew the matrices of earlier releases."""

import numpy as np
import pytest
from numpy.random import SeedSequence
from numpy.testing import assert_allclose, assert_array_equal

from echolift import Reservoir
from echolift._core import wiring
from echolift._utils.seeds import first_seed, seed_words
from echolift.expansions.reservoir.topologies import LAWS
from reference import wiring as reference

SEEDS = [0, 7, 2**32 - 1, 2**32, 2**64 + 5, 2**128 - 1, 2**128, 3**200]


def assert_same_links(seed, distribution, n, bundle, total):
    expected = reference.links(np.random.default_rng(seed), distribution, n, bundle, total)
    found = wiring.draw_links(seed_words(seed), LAWS[distribution], n, bundle, total, None)
    for part, known in zip(found, (expected.indptr, expected.indices, expected.data), strict=True):
        assert_array_equal(part, known)


@pytest.mark.parametrize("distribution", LAWS)
@pytest.mark.parametrize("bundle", [1, 16])
def test_links_of_any_size_and_density(rng, distribution, bundle):
    for n in [1, 2, 8, 15, 16, 17, *rng.integers(1, 300, 30).tolist()]:
        most = n * -(-n // bundle)
        for total in 0, 1, most, int(most * rng.random() ** 3):
            assert_same_links(int(rng.integers(2**63)), distribution, n, bundle, total)


@pytest.mark.parametrize(("n", "spare"), [(10_000, 5000), (10_001, 200), (10_001, 201)])
def test_spare_links_on_both_sides_of_numpys_change_of_method(n, spare):
    assert_same_links(1, "uniform", n, 1, 2 * n + spare)


@pytest.mark.parametrize("distribution", LAWS)
@pytest.mark.parametrize("seed", SEEDS)
def test_each_matrix_has_a_spawned_stream(seed, distribution):
    settings = {"input_scaling": [2, 0.5, 1], "input_density": 0.3, "distribution": distribution}
    found = Reservoir(90, **settings, random_state=seed).fit(np.ones((2, 3)))
    for_links, for_inputs, for_bias = np.random.default_rng(seed).spawn(3)
    W = reference.links(for_links, distribution, 90, 1, 900).toarray()
    assert_allclose(found.weights_.toarray(), 0.9 * W / np.abs(np.linalg.eigvals(W)).max(), 1e-9)
    inputs = reference.columns(for_inputs, distribution, 90, [2, 0.5, 1], 27)
    assert_array_equal(found.input_weights_, inputs)
    assert_array_equal(found.bias_, 0.5 * reference.weights(for_bias, distribution, 90))
    assert found.seed_ == first_seed(seed) == np.random.default_rng(seed).integers(2**31)


@pytest.mark.parametrize("seed", [5, [1, 2], [2**40, 0, 3], np.arange(6)])
def test_build_takes_a_generator_that_has_been_spawned_and_has_children(seed):
    given, same = (np.random.default_rng(SeedSequence(seed, spawn_key=(0, 2**40))) for _ in "ab")
    given.spawn(2)
    (reservoir := Reservoir(20)).build(1, given)
    assert_array_equal(reservoir.bias_, 0.5 * same.spawn(5)[4].uniform(-1, 1, 20))


@pytest.mark.parametrize("distribution", LAWS)
def test_a_draw_of_many_parts_is_one_stream(distribution):
    scales = [1.0] * 1100
    found = wiring.draw_rows(seed_words(3), LAWS[distribution], 1000, scales, 900, None)
    expected = reference.columns(np.random.default_rng(3), distribution, 1000, scales, 900)
    assert_array_equal(found.T, expected)
