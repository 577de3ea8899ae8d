import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echolift as el
from reference.reservoir import states


@pytest.mark.kernel
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
@pytest.mark.parametrize("n_units", [5, 16, 33, 100, 257])
def test_one_trajectory_and_many_match_numpy(n_units, dtype, tolerance, rng):
    U = rng.normal(size=(60, 3))
    reservoir = el.Reservoir(
        n_units, topology="bundled", leak_rate=0.7, dtype=dtype, random_state=0
    )
    alone = reservoir.fit_transform(U)
    assert_allclose(alone, states(reservoir, U), atol=tolerance)
    assert_array_equal(reservoir.transform([U] * 70)[41], alone)


def test_adjacent_units_read_adjacent_units():
    W = (
        el.Reservoir(100, topology="bundled", random_state=0)
        .fit(np.zeros((1, 1)))
        .weights_.toarray()
    )
    assert (W != 0).sum(axis=1).tolist() == [10] * 100
    for unit in range(100):
        assert_array_equal(W[unit] != 0, np.roll(W[unit - unit % 16] != 0, unit % 16))
    assert np.abs(np.linalg.eigvals(W)).max() == pytest.approx(0.9, abs=1e-6)


@pytest.mark.kernel
def test_a_seed_gives_the_same_matrix_on_every_cpu():
    W = el.Reservoir(300, topology="bundled", random_state=7).fit(np.zeros((1, 1))).weights_
    assert (W.indices[:3].tolist(), W.data[:2].tolist()) == (
        [9, 39, 60],
        [-0.4194820344959208, 0.34766424140002417],
    )


def test_it_remembers_as_much_as_a_random_reservoir():
    def capacity(topology):
        drawn = (el.Reservoir(100, topology=topology, random_state=seed) for seed in range(10))
        return np.median([el.memory_capacity(r, n_steps=5000, random_state=0).total for r in drawn])

    assert capacity("bundled") > 0.9 * capacity("random")
