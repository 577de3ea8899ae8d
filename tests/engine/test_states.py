import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from threadpoolctl import threadpool_limits

from echolift import Reservoir
from echolift._core import runtime
from reference.reservoir import states

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("name", "exact", "top"), [("tanh", np.tanh, 30), ("sigmoid", expit, 8)])
def test_activations_are_within_a_few_ulp(rng, dtype, name, exact, top):
    sizes = np.r_[rng.uniform(0, top, 50_000), 10 ** rng.uniform(-30, 0, 50_001), 0]
    values = np.r_[sizes, -sizes].astype(dtype)
    expected = exact(values.astype(np.longdouble))
    runtime.activate(name, values)
    assert (np.abs(values - expected) <= 8 * np.spacing(np.abs(expected).astype(dtype))).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_tanh_at_the_extremes(dtype):
    values = np.array([np.inf, -np.inf, 1e30, np.nan], dtype)
    runtime.activate("tanh", values)
    assert_array_equal(values, [1, -1, 1, np.nan])


@pytest.mark.parametrize("activation", ["tanh", "identity", "relu", "sigmoid"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 1e-4)])
@pytest.mark.parametrize(("units", "density"), [(1, None), (37, None), (70, 1.0)])
@pytest.mark.parametrize("steps", [50, 1501])
def test_matches_numpy(rng, activation, dtype, tolerance, units, density, steps):
    X = rng.normal(size=(steps, 3))
    reservoir = Reservoir(
        units, density=density, activation=activation, leak_rate=0.7, dtype=dtype, random_state=0
    )
    start = rng.normal(size=units)
    found = reservoir.fit(X).transform(X, start)
    assert found.dtype == dtype
    assert_allclose(found, states(reservoir, X, start), atol=tolerance)


@pytest.mark.parametrize(("units", "steps"), [(90, 30), (90, 1000), (12_000, 5)])
def test_uneven_rows_and_wide_indices(rng, units, steps):
    rows = (units * rng.random(8 * units) ** 3).astype(int)
    values = rng.normal(size=len(rows)) / 10
    W = sparse.coo_array((values, (rows, rng.integers(units, size=len(rows)))), (units, units))
    X = rng.normal(size=(8, steps, 2))
    reservoir = Reservoir(weights=W, random_state=0).fit(X)
    assert_allclose(reservoir.transform(X)[5], states(reservoir, X[5]), atol=1e-12)
    assert_allclose(reservoir.transform(X[5]), states(reservoir, X[5]), atol=1e-12)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("radius", "leak", "scale"), [(0.9, 1, 1), (0.9, 0.3, 1), (0.99, 0.1, 0.1), (1.0, 0.01, 0.01)]
)
def test_seams_hold_however_slowly_it_forgets(rng, threads, radius, leak, scale):
    X = rng.normal(size=(6000, 1))
    reservoir = Reservoir(
        60,
        spectral_radius=radius,
        leak_rate=leak,
        input_scaling=scale,
        bias_scaling=0,
        random_state=1,
    ).fit(X)
    with threadpool_limits(threads):
        assert_allclose(reservoir.transform(X), states(reservoir, X), atol=1e-11)


def test_latches_remember_through_quiet_stretches(rng):
    X = np.zeros((9000, 1))
    X[[3, 2500, 2510, 7000], 0] = 9, -9, 9, -9
    X[4000:5000] = rng.normal(size=(1000, 1)) * 5
    reservoir = Reservoir(weights=2 * np.eye(20), bias_scaling=0, random_state=0).fit(X)
    expected = states(reservoir, X)
    assert np.abs(expected[2000]).min() > 0.9
    assert_allclose(reservoir.transform(X), expected, atol=1e-10)


@pytest.mark.parametrize("density", [None, 1.0])
def test_a_chaotic_reservoir_gives_the_same_bits_however_it_is_run(rng, density):
    X = rng.normal(size=(4000, 1)) * 0.01
    reservoir = Reservoir(
        100, spectral_radius=3, bias_scaling=0, density=density, random_state=0
    ).fit(X)
    chunks = [reservoir.transform(X[:500])]
    for start in range(500, 4000, 500):
        chunks.append(reservoir.transform(X[start : start + 500], chunks[-1][-1]))
    whole = reservoir.transform(X)
    assert np.abs(reservoir.transform(X, np.full(100, 1e-9)) - whole).max() > 0.5
    assert_array_equal(whole, np.vstack(chunks))
    assert_array_equal(reservoir.transform([X] * 16)[9], whole)


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_sequences_equals_separate_runs(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(
        "echolift._utils.runtime.BLOCK_BYTES", int(rng.choice([800, 40_000, 1 << 25]))
    )
    lengths = (3000 ** rng.random(rng.integers(2, 25))).astype(int)
    X = [rng.normal(size=(length, 2)) for length in lengths]
    starts = rng.normal(size=(len(X), 21))
    reservoir = Reservoir(21, leak_rate=rng.uniform(0.05, 1), random_state=seed).fit(X)
    for found, sequence, start in zip(reservoir.transform(X, starts), X, starts, strict=True):
        assert_allclose(found, states(reservoir, sequence, start), atol=1e-11)
    assert_allclose(reservoir.transform(X)[-1], states(reservoir, X[-1]), atol=1e-11)


@pytest.mark.parametrize(("radius", "leak", "scale"), [(0.9, 1, 1), (0.99, 0.1, 0.1)])
def test_matches_reservoirpy(rng, radius, leak, scale):
    nodes = pytest.importorskip("reservoirpy.nodes")
    X = rng.normal(size=(3000, 2))
    ours = Reservoir(
        100, spectral_radius=radius, leak_rate=leak, input_scaling=scale, random_state=0
    ).fit(X)
    peer = nodes.Reservoir(W=ours.weights_, Win=ours.input_weights_, bias=ours.bias_, lr=leak)
    assert_allclose(ours.transform(X), peer.run(X), atol=1e-10)


@pytest.mark.parametrize("activation", ["identity", "relu"])
def test_overflow_is_an_error(activation):
    X = np.ones((3000, 1))
    reservoir = Reservoir(weights=[[2.0]], input_weights=[[1]], bias=[0], activation=activation)
    with pytest.raises(ValueError, match="overflowed at row 1023"):
        reservoir.fit(X).transform([X, X[:5]])


def test_a_tiny_unit_is_not_lost_beside_a_large_one():
    X = np.zeros((6000, 1))
    X[0] = 1e-18
    reservoir = Reservoir(weights=np.diag([0, 1.01]), input_weights=[[0], [1]], bias=[1, 0]).fit(X)
    assert reservoir.transform(X)[-1, 1] > 0.1
    assert_allclose(reservoir.transform(X), states(reservoir, X), atol=1e-10)
