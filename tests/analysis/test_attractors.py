import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import echolift as el

ORBIT, OTHER = (el.datasets.lorenz(30_000, random_state=seed) for seed in (0, 1))


def test_valid_time_ends_at_the_first_miss():
    truth = ORBIT[:100]
    runs = np.array([truth] * 3)
    runs[1, 40] += 0.31 * truth.std(axis=0)
    runs[2, 7, 1] = np.nan
    assert el.valid_time(runs, np.array([truth] * 3), dt=0.5).tolist() == [50, 20, 3.5]
    assert el.valid_time(runs[1], truth, threshold=0.32) == 100
    frame = pd.DataFrame(truth, columns=["x", "y", "z"])
    assert el.valid_time(frame[["z", "x", "y"]], frame) == 100
    with pytest.raises(ValueError, match=r"\(99, 3\).*\(100, 3\)"):
        el.valid_time(truth[1:], truth)


def test_the_distance_sees_place_and_motion_but_not_timing(rng):
    same = el.attractor_distance(OTHER, ORBIT)
    assert el.attractor_distance(ORBIT, ORBIT) == 0 < same < 0.08
    assert el.attractor_distance(1e3 * OTHER + 5, 1e3 * ORBIT + 5) == pytest.approx(same)
    assert el.attractor_distance(np.tile(ORBIT.mean(axis=0), (50, 1)), ORBIT) == pytest.approx(
        0.75, abs=0.05
    )
    assert el.attractor_distance(rng.permutation(ORBIT), ORBIT) > 1
    assert el.attractor_distance(OTHER[OTHER[:, 0] > 0], ORBIT) > 3 * same
    assert el.attractor_distance(np.vstack([OTHER, [np.nan] * 3]), ORBIT) == np.inf


def test_recorded_states_have_their_reservoirs_memory(rng):
    reservoir, inputs = el.Reservoir(20, random_state=0), rng.uniform(-1, 1, (30_000, 1))
    recorded = el.memory_capacity(reservoir.fit_transform(inputs), inputs=7 + 3 * inputs[:, 0])
    assert_allclose(
        recorded.per_delay, el.memory_capacity(reservoir, random_state=1).per_delay, atol=0.04
    )
    line = np.column_stack([np.roll(inputs[:, 0], k) for k in range(6)])
    assert el.memory_capacity(pd.DataFrame(line), inputs=inputs).total == pytest.approx(5, abs=0.01)
    with pytest.warns(UserWarning, match="correlation of 0.[45]"):
        el.memory_capacity(line, inputs=line[:, 0] + line[:, 1])
    with pytest.raises(ValueError, match="30000 rows, but inputs has 10"):
        el.memory_capacity(line, inputs=inputs[:10])
