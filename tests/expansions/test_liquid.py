import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from echolift import ESNClassifier, LiquidStateMachine, datasets, plot
from reference import expansions as reference

TRAINS = datasets.jittered_spikes(1, duration=150, rate=40, random_state=0)[0][0]


@pytest.mark.kernel
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"grid": (7, 3), "dt": 0.3, "delay_scaling": 8, "membrane_tau": 3.0},
        {"grid": (4, 4, 4), "dynamic_synapses": False, "refractory": (1, 0), "delay_scaling": 0},
        {"grid": (5, 3, 2), "encoding": "current", "row_duration": 2, "background_current": 15.2},
    ],
)
def test_spikes_and_features_match_numpy(rng, params):
    liquid = LiquidStateMachine(random_state=1, **params)
    X = TRAINS if liquid.encoding == "spikes" else rng.normal(size=(100, 2))
    features, spikes = reference.liquid(liquid.fit(X), X)
    assert len(spikes) > 50
    assert_allclose(np.column_stack(liquid.spikes(X)), spikes)
    assert_allclose(liquid.transform(X), features, atol=1e-10)


@pytest.mark.parametrize("current", [15.1, 16, 20, 60])
def test_one_neuron_fires_at_its_analytic_rate(current):
    X = np.zeros((1000, 1))
    neuron = LiquidStateMachine((1,), background_current=current, dt=0.01).fit(X)
    period = 3 + 30 * np.log((current - 13.5) / (current - 15))
    assert_allclose(np.diff(neuron.spikes(X).times), period + 0.005, atol=0.005)
    assert len(neuron.spikes(X).times) >= 1000 // (period + 0.01)


def test_it_is_silent_without_input():
    X = np.zeros((200, 1))
    liquid = LiquidStateMachine(random_state=0).fit(X)
    assert liquid.spikes(X).times.size == 0 and not liquid.transform(X).any()


def test_wiring_falls_with_distance_and_follows_the_kinds():
    liquid = LiquidStateMachine((12, 12, 10), random_state=0).fit(TRAINS)
    kinds = liquid.inhibitory_.astype(int)
    assert kinds.mean() == 0.2
    assert_array_equal(liquid.weights_ < 0, liquid.inhibitory_[liquid.sources_])
    assert_array_equal((liquid.input_weights_ > 0).mean(axis=0), 0.3)
    points = np.argwhere(np.ones(liquid.grid))
    squared = cdist(points, points, "sqeuclidean").astype(int)
    chance = np.array([[0.3, 0.2], [0.4, 0.1]])[np.ix_(kinds, kinds)] * np.exp(-squared / 4)
    np.fill_diagonal(chance, 0)
    groups = 4 * np.minimum(squared, 15) + 2 * kinds[:, None] + kinds
    expected = np.bincount(groups.ravel(), chance.ravel())
    found = np.bincount(groups[liquid.sources_, liquid.targets_], minlength=len(expected))
    assert (np.abs(found - expected) <= 4 * np.sqrt(expected)).all()


def test_a_large_liquid_is_wired_without_visiting_every_pair():
    liquid = LiquidStateMachine((50, 30, 20), random_state=0).fit(TRAINS)
    assert 9 < len(liquid.sources_) / 30_000 < 13


def test_jittered_templates_are_told_apart():
    X, y = datasets.jittered_spikes(200, duration=200, random_state=0)
    model = ESNClassifier(LiquidStateMachine(), random_state=0).fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > 0.9


def test_templates_differ_only_in_timing():
    X, y = datasets.jittered_spikes(30, n_classes=3, jitter=0, random_state=0)
    assert X.shape == (30, 500, 4) and list(np.bincount(y)) == [10, 10, 10]
    assert [len(np.unique(X[y == k], axis=0)) for k in range(3)] == [1, 1, 1]
    assert len(np.unique(X, axis=0)) == 3
    assert (datasets.jittered_spikes(30, jitter=900)[0].sum(axis=1) == 10).all()
    lone = datasets.jittered_spikes(500, n_classes=1, rate=1, random_state=0)[0]
    assert np.median(lone.argmax(axis=1).std(axis=0)) == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("scale", [1, 1e6, 1e300])
def test_any_finite_state_gives_finite_features(rng, scale):
    liquid = LiquidStateMachine(random_state=0).fit(TRAINS)
    state = rng.normal(size=liquid.compile().state_size) * scale
    assert np.isfinite(liquid.transform(TRAINS, state)).all()


def test_overflowing_currents_are_reported():
    liquid = LiquidStateMachine(random_state=0).fit(TRAINS)
    for method in (liquid.transform, liquid.spikes):
        with pytest.raises(ValueError, match="overflowed"):
            method(np.full((5, 4), 1e308))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"grid": 135}, "grid=135"),
        ({"grid": (3, 0)}, "grid=0"),
        ({"grid": (1000,) * 3}, "memory"),
        ({"grid": (10**18,) * 2}, "may have"),
        ({"grid": (10**200,) * 2}, "grid is too large"),
        ({"grid": (45, 45, 45), "reach": 100}, "lower reach"),
        ({"encoding": "rate"}, "encoding='rate'"),
        ({"dt": 1e-300}, "dt=1e-300"),
        ({"delay_scaling": 1e300}, "delay_scaling"),
        ({"refractory": 2}, "refractory=2"),
        ({"membrane_tau": 0}, "membrane_tau=0"),
        ({"inhibitory_fraction": 20}, "inhibitory_fraction=20"),
    ],
)
def test_bad_parameters_are_named(bad, message):
    with pytest.raises(ValueError, match=message):
        LiquidStateMachine(**bad).fit(TRAINS)


def test_the_raster_marks_every_spike():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    liquid = LiquidStateMachine(random_state=0).fit(TRAINS)
    excitatory, inhibitory, given = plot.raster(liquid, TRAINS, ax=figure.subplots()).lines
    marks = np.vstack([excitatory.get_xydata(), inhibitory.get_xydata()])
    assert sorted(map(tuple, marks)) == list(zip(*liquid.spikes(TRAINS), strict=True))
    assert liquid.inhibitory_[inhibitory.get_ydata()].all()
    assert len(given.get_xdata()) == np.count_nonzero(TRAINS)
